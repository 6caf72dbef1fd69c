//! A shard's documents as of one log position.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use parking_lot::Mutex;
use skerry_model::log::{Latest, StoredDocument};
use skerry_model::manifest::{FileRef, Manifest};
use skerry_model::mapping::FieldId;
use skerry_storage::Result;

use crate::files::SealedFile;
use crate::segment::{DocId, FieldAddress, HashedId, Segment};
use crate::tombstones::Tombstones;

/// The opened files of a manifest. It stays readable for as long as it is held. The default is an empty shard.
#[derive(Default)]
pub struct Snapshot {
    manifest: Arc<Manifest>,
    segments: Vec<Segment>,
    pub(crate) tombstones: Tombstones,
    derived: Mutex<HashMap<DerivedKey, Arc<DerivedSlot>>>,
}

/// A field, perhaps one key of it, and what is derived from it.
type DerivedKey = (FieldId, Option<String>, TypeId);

/// Locked while its value is built, so that it is built once.
type DerivedSlot = Mutex<Option<Arc<dyn Any + Send + Sync>>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SnapshotStats {
    /// Nested documents count too, here and in `deleted_docs`.
    pub docs: u64,
    pub deleted_docs: u64,
    pub segments: u64,
    pub bytes: u64,
    /// The part of `bytes` that a flush would have to make durable.
    pub unflushed_bytes: u64,
}

impl Snapshot {
    /// Lists the given files in the manifest, in place of any that it has.
    pub(crate) fn new(mut manifest: Manifest, segments: Vec<Segment>, tombstones: Tombstones) -> Self {
        manifest.segments = segments.iter().map(Segment::reference).collect();
        manifest.tombstones = tombstones.files().map(|file| file.reference.clone()).collect();
        Self { manifest: Arc::new(manifest), segments, tombstones, derived: Mutex::default() }
    }

    pub(crate) fn open(
        manifest: Arc<Manifest>,
        similar: &Self,
        find: impl Fn(&FileRef) -> Result<Arc<SealedFile>>,
    ) -> Result<Self> {
        let segments = manifest.segments.iter().map(|segment| Segment::open(segment, &similar.segments, &find));
        let segments = segments.collect::<Result<_>>()?;
        let tombstones = Tombstones::open(&manifest.tombstones, &similar.tombstones, &find)?;
        Ok(Self { manifest, segments, tombstones, derived: Mutex::default() })
    }

    pub fn manifest(&self) -> &Arc<Manifest> {
        &self.manifest
    }

    /// Oldest documents first. Each segment has at least one live document.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The id's live document or else its last deletion, which is kept for at least `gc_deletes`.
    pub fn latest(&self, id: &str) -> Result<Option<Latest>> {
        let id = HashedId::new(id.as_bytes());
        match self.find(id) {
            Some((segment, doc)) => Ok(Some(Latest { stamp: segment.stamp(doc)?, deleted_at_ms: None })),
            None => self.tombstones.latest(id),
        }
    }

    pub fn get(&self, id: &str) -> Result<Option<StoredDocument>> {
        let Some((segment, doc)) = self.find(HashedId::new(id.as_bytes())) else { return Ok(None) };
        let stored = segment.stored()?.get(doc)?;
        Ok(Some(StoredDocument { routing: stored.routing, stamp: segment.stamp(doc)?, source: stored.source }))
    }

    fn find(&self, id: HashedId) -> Option<(&Segment, DocId)> {
        self.segments.iter().find_map(|segment| Some((segment, segment.find_hashed(id)?)))
    }

    /// A value that is computed from one field on first use, and kept with the snapshot.
    pub fn derived<'a, T: Any + Send + Sync, E>(
        &self,
        field: impl Into<FieldAddress<'a>>,
        build: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let FieldAddress { id, key, .. } = field.into();
        let slot = self.derived.lock().entry((id, key.map(str::to_owned), TypeId::of::<T>())).or_default().clone();
        let mut slot = slot.lock();
        match slot.clone().and_then(|value| value.downcast().ok()) {
            Some(value) => Ok(value),
            None => build().map(Arc::new).inspect(|value| *slot = Some(value.clone())),
        }
    }

    /// The contents of one of the manifest's files, to send to another copy.
    pub fn file(&self, file: &FileRef) -> Option<Bytes> {
        self.files().find(|held| held.reference == *file).map(|held| held.bytes.clone())
    }

    /// Checks every file against its checksum again.
    pub fn verify(&self) -> Result<()> {
        self.files().try_for_each(|file| file.verify())
    }

    pub fn stats(&self) -> SnapshotStats {
        let unflushed = self.files().filter(|file| !file.durable.load(Ordering::Relaxed));
        SnapshotStats {
            docs: self.segments.iter().map(|segment| u64::from(segment.kept_docs())).sum(),
            deleted_docs: self.segments.iter().map(|segment| u64::from(segment.deleted_docs())).sum(),
            segments: self.segments.len() as u64,
            bytes: self.files().map(|file| file.reference.length).sum(),
            unflushed_bytes: unflushed.map(|file| file.reference.length).sum(),
        }
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Arc<SealedFile>> {
        self.segments.iter().flat_map(Segment::files).chain(self.tombstones.files())
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Snapshot").field(&self.manifest.id).field(&self.manifest.point).finish()
    }
}
