//! The objects of one repository, and the order of writes and reads that keeps them sound.
//!
//! ```text
//! snapshots/ID.begun          a snapshot exists while this does
//! snapshots/ID.ended          created once: by the snapshot's task, or by whoever declares it failed first
//! contents/ID-INDEX           one index's mapping, settings, manifests and files
//! files/ID-FILE.PART          a part of a segment file that snapshot ID copied, and that later ones may use
//! ```
//!
//! No lock and no clock is needed, even if two clusters write at once. A sweep lists the objects, then ends every
//! snapshot that is unfinished, and deletes those listed objects that no usable snapshot needs. A snapshot that begins
//! later writes only under its own id, and takes over files only from usable snapshots, which the sweep has kept.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{Error, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use skerry_model::{ApiError, ErrorKind, IndexUuid, SnapshotId};
use skerry_storage::{decode_record, encode_record};

use crate::record::{Begun, ClusterContents, Ended, IndexContents, Snapshot, StoredFile, Tally};
use crate::{RepositorySettings, invalid};

/// Part of the format. A part is held in memory, and is what a failed request costs.
pub const PART_BYTES: u64 = 8 << 20;
const REQUESTS_AT_ONCE: usize = 16;
const SNAPSHOTS: &str = "snapshots";
const CONTENTS: &str = "contents";
const FILES: &str = "files";
const PROBES: &str = "probes";

/// Cheap to clone.
#[derive(Clone)]
pub struct Repository {
    store: Arc<dyn ObjectStore>,
    pub settings: RepositorySettings,
}

impl Repository {
    /// `root` is the directory that holds this node's file repositories.
    pub async fn open(settings: RepositorySettings, root: Option<&std::path::Path>) -> Result<Self, ApiError> {
        let root = root.map(std::path::Path::to_owned);
        let open = move || Ok(Self { store: settings.open(root.as_deref())?, settings });
        tokio::task::spawn_blocking(open).await.map_err(failure)?
    }

    pub fn check_writable(&self) -> Result<(), ApiError> {
        if self.settings.is_read_only { Err(invalid("the repository is read-only")) } else { Ok(()) }
    }

    /// Oldest first.
    pub async fn snapshots(&self) -> Result<Vec<Snapshot>, ApiError> {
        let ids = self.list(SNAPSHOTS).await?.into_iter().filter_map(|it| begun_id(&it.location));
        let reads: Vec<_> = ids.map(|id| self.snapshot(id)).collect();
        let found: Vec<_> = stream::iter(reads).buffer_unordered(REQUESTS_AT_ONCE).try_collect().await?;
        let mut snapshots: Vec<Snapshot> = found.into_iter().flatten().collect();
        snapshots.sort_by(|one, other| order(&one.begun).cmp(&order(&other.begun)));
        Ok(snapshots)
    }

    /// `None` if it has been deleted.
    pub async fn snapshot(&self, id: SnapshotId) -> Result<Option<Snapshot>, ApiError> {
        let Some(begun) = self.read(&begun_path(id)).await? else { return Ok(None) };
        Ok(Some(Snapshot { begun, ended: self.read(&ended_path(id)).await? }))
    }

    /// Returns the other snapshots, from which this one may take over files.
    pub async fn begin(&self, begun: &Begun) -> Result<Vec<Snapshot>, ApiError> {
        self.check_writable()?;
        self.write(&begun_path(begun.id), begun).await?;
        let others = self.snapshots().await.and_then(|mut others| {
            others.retain(|other| other.begun.id != begun.id);
            if others.iter().all(|other| other.begun.name != begun.name) {
                return Ok(others);
            }
            let reason = format!("Invalid snapshot name [{}], snapshot with the same name already exists", begun.name);
            Err(ErrorKind::InvalidSnapshotName.because(reason))
        });
        if others.is_err() {
            self.remove(&begun_path(begun.id)).await.ok();
        }
        others
    }

    /// Records how a snapshot ended, unless that has been done, and returns what stands.
    pub async fn end(&self, id: SnapshotId, ended: Ended) -> Result<Ended, ApiError> {
        let path = ended_path(id);
        match self.store.put_opts(&path, encode(&path, &ended)?.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(ended),
            Err(Error::AlreadyExists { .. }) => self.required(&path).await,
            Err(error) => Err(failure(error)),
        }
    }

    /// Its files stay until a sweep.
    pub async fn delete(&self, id: SnapshotId) -> Result<(), ApiError> {
        self.check_writable()?;
        self.remove(&begun_path(id)).await
    }

    pub async fn index(&self, id: SnapshotId, index: IndexUuid) -> Result<IndexContents, ApiError> {
        self.required(&contents_path(id, index)).await
    }

    /// Counts the object that it writes.
    pub async fn put_index(
        &self,
        id: SnapshotId,
        index: IndexUuid,
        contents: &IndexContents,
    ) -> Result<Tally, ApiError> {
        self.write(&contents_path(id, index), contents).await
    }

    pub async fn cluster(&self, id: SnapshotId) -> Result<ClusterContents, ApiError> {
        self.required(&contents_path(id, "cluster")).await
    }

    pub async fn put_cluster(&self, id: SnapshotId, contents: &ClusterContents) -> Result<(), ApiError> {
        self.write(&contents_path(id, "cluster"), contents).await.map(drop)
    }

    pub async fn part(&self, stored: &StoredFile, number: u64) -> Result<Bytes, ApiError> {
        let path = part_path(stored, number);
        self.bytes(&path).await?.ok_or_else(|| missing(&path))
    }

    pub async fn put_part(&self, stored: &StoredFile, number: u64, bytes: Bytes) -> Result<(), ApiError> {
        self.store.put(&part_path(stored, number), bytes.into()).await.map(drop).map_err(failure)
    }

    /// The size of every part that the repository holds.
    pub async fn inventory(&self) -> Result<Inventory, ApiError> {
        Ok(Inventory(self.list(FILES).await?.into_iter().map(|it| (it.location, it.size)).collect()))
    }

    /// Deletes what no usable snapshot needs. It fails any snapshot that is still running, so the caller first makes
    /// sure that there is none: `may_proceed` is shown the snapshots, and nothing is done if it says no.
    pub async fn sweep<F: Future<Output = bool>>(
        &self,
        now_ms: u64,
        may_proceed: impl FnOnce(Vec<Snapshot>) -> F,
    ) -> Result<Option<Tally>, ApiError> {
        self.check_writable()?;
        let mut unneeded = HashMap::new();
        for folder in [FILES, CONTENTS, SNAPSHOTS] {
            let listed = self.list(folder).await?.into_iter().filter(|it| is_sweepable(&it.location));
            unneeded.extend(listed.map(|it| (it.location, it.size)));
        }
        let snapshots = self.snapshots().await?;
        if !may_proceed(snapshots.clone()).await {
            return Ok(None);
        }
        for mut snapshot in snapshots {
            if snapshot.ended.is_none() {
                snapshot.ended = Some(self.end(snapshot.begun.id, Ended::failed(INTERRUPTED, now_ms)).await?);
            }
            self.needed_by(&snapshot).await?.iter().for_each(|path| _ = unneeded.remove(path));
        }
        let freed = Tally { files: unneeded.len() as u64, bytes: unneeded.values().sum() };
        let mut deletions = self.store.delete_stream(stream::iter(unneeded.into_keys().map(Ok)).boxed());
        while let Some(deleted) = deletions.next().await {
            unless_missing(deleted)?;
        }
        Ok(Some(freed))
    }

    async fn needed_by(&self, snapshot: &Snapshot) -> Result<HashSet<Path>, ApiError> {
        let id = snapshot.begun.id;
        let mut needed = HashSet::from([ended_path(id)]);
        let Some(ended) = snapshot.usable() else { return Ok(needed) };
        needed.insert(contents_path(id, "cluster"));
        needed.extend(ended.indices.values().map(|index| contents_path(id, index.uuid)));
        let reads: Vec<_> = ended.indices.values().map(|index| self.index(id, index.uuid)).collect();
        let mut indices = stream::iter(reads).buffer_unordered(REQUESTS_AT_ONCE);
        while let Some(index) = indices.try_next().await? {
            needed.extend(index.files().flat_map(|stored| (0..stored.parts()).map(|number| part_path(stored, number))));
        }
        Ok(needed)
    }

    /// Leaves an object for the other nodes to find, and checks that the store cannot be made to create it twice.
    pub async fn put_probe(&self, probe: u64) -> Result<(), ApiError> {
        let path = probe_path(probe);
        let create = || self.store.put_opts(&path, "probe".into(), PutMode::Create.into());
        create().await.map_err(failure)?;
        match create().await {
            Err(Error::AlreadyExists { .. }) => Ok(()),
            Ok(_) => Err(failure("the store ignores If-None-Match, which snapshots rely on")),
            Err(error) => Err(failure(error)),
        }
    }

    /// With no probe, it only checks that the store answers.
    pub async fn find_probe(&self, probe: Option<u64>) -> Result<(), ApiError> {
        let Some(probe) = probe else { return self.list(SNAPSHOTS).await.map(drop) };
        let found = self.bytes(&probe_path(probe)).await?;
        found.map(drop).ok_or_else(|| failure("it does not see what another node wrote: the store is not shared"))
    }

    pub async fn remove_probe(&self, probe: u64) -> Result<(), ApiError> {
        self.remove(&probe_path(probe)).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<ObjectMeta>, ApiError> {
        self.store.list(Some(&folder.into())).try_collect().await.map_err(failure)
    }

    async fn bytes(&self, path: &Path) -> Result<Option<Bytes>, ApiError> {
        unless_missing(async { self.store.get(path).await?.bytes().await }.await)
    }

    async fn read<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>, ApiError> {
        let decode = |bytes: Bytes| decode_record(path.as_ref().as_ref(), &bytes).map_err(failure);
        self.bytes(path).await?.map(decode).transpose()
    }

    async fn required<T: DeserializeOwned>(&self, path: &Path) -> Result<T, ApiError> {
        self.read(path).await?.ok_or_else(|| missing(path))
    }

    async fn write(&self, path: &Path, value: &impl Serialize) -> Result<Tally, ApiError> {
        let encoded = encode(path, value)?;
        let written = Tally { files: 1, bytes: encoded.len() as u64 };
        self.store.put(path, encoded.into()).await.map(|_| written).map_err(failure)
    }

    async fn remove(&self, path: &Path) -> Result<(), ApiError> {
        unless_missing(self.store.delete(path).await).map(drop)
    }
}

/// Why a snapshot failed whose task is gone.
pub const INTERRUPTED: &str = "it was interrupted: its node stopped, or belongs to another cluster";

pub struct Inventory(HashMap<Path, u64>);

impl Inventory {
    /// Checks that every part of a file is there, and that they add up to it.
    pub fn check(&self, stored: &StoredFile) -> Result<(), ApiError> {
        let size = |number| self.0.get(&part_path(stored, number)).ok_or_else(|| missing(&part_path(stored, number)));
        match (0..stored.parts()).map(size).sum::<Result<u64, _>>()? {
            bytes if bytes == stored.file.length => Ok(()),
            _ => Err(failure(format!("[{}] has the wrong length", part_path(stored, 0)))),
        }
    }
}

impl StoredFile {
    pub fn parts(&self) -> u64 {
        self.file.length.div_ceil(PART_BYTES)
    }
}

fn order(begun: &Begun) -> (u64, &str) {
    (begun.started_ms, &begun.name)
}

fn begun_path(id: SnapshotId) -> Path {
    format!("{SNAPSHOTS}/{id}.begun").into()
}

fn begun_id(path: &Path) -> Option<SnapshotId> {
    path.filename()?.strip_suffix(".begun")?.parse().ok()
}

fn ended_path(id: SnapshotId) -> Path {
    format!("{SNAPSHOTS}/{id}.ended").into()
}

fn contents_path(id: SnapshotId, of: impl std::fmt::Display) -> Path {
    format!("{CONTENTS}/{id}-{of}").into()
}

fn part_path(StoredFile { file, copied_by }: &StoredFile, number: u64) -> Path {
    Path::from_iter([FILES, &format!("{copied_by}-{}.{number}", file.name)])
}

fn probe_path(probe: u64) -> Path {
    format!("{PROBES}/{probe:016x}").into()
}

/// The folders may also hold a person's files, or a repository whose location is inside this one's.
fn is_sweepable(path: &Path) -> bool {
    let id = path.filename().and_then(|name| name.get(..2 * size_of::<SnapshotId>()));
    path.parts().count() == 2 && id.is_some_and(|id| id.parse::<SnapshotId>().is_ok()) && begun_id(path).is_none()
}

fn encode(path: &Path, value: &impl Serialize) -> Result<String, ApiError> {
    encode_record(path.as_ref().as_ref(), value).map_err(failure)
}

fn unless_missing<T>(result: Result<T, Error>) -> Result<Option<T>, ApiError> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        other => other.map(Some).map_err(failure),
    }
}

fn missing(path: &Path) -> ApiError {
    failure(format!("[{path}] is missing"))
}

pub(crate) fn failure(why: impl std::fmt::Display) -> ApiError {
    ErrorKind::Repository.because(format!("cannot use the repository: {why}"))
}
