//! Copies the files of a manifest from a primary: to a follower, or to a shard that is being built from them.

use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use skerry_cluster::replication::Fault;
use skerry_engine::{Snapshot, Store};
use skerry_model::manifest::{FileRef, Manifest, ManifestId};
use skerry_model::{NodeId, ShardId};
use skerry_transport::{Call, Lane, Message, Peer, Transport};
use tokio::time::{sleep, timeout};

use super::context::Context;
use super::disk::{DiskSegments, fault};
use super::live_copy::LiveCopy;
use super::registry::Registry;
use super::upkeep;

const CHUNK_BYTES: usize = 1 << 20;
/// For one chunk, and for the mapping that a manifest needs.
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
struct FetchChunk {
    shard: ShardId,
    manifest: ManifestId,
    file: FileRef,
    offset: u64,
}

impl Call for FetchChunk {
    const NAME: &'static str = "shard.fetch";
    const LANE: Lane = Lane::Files;
    /// `None` once the manifest is no longer on offer.
    type Reply = Option<Bytes>;
}

/// A file arrived with the wrong checksum, so its sender should check its own.
#[derive(Serialize, Deserialize)]
struct VerifyFiles(ShardId);

impl Message for VerifyFiles {
    const NAME: &'static str = "shard.verify";
    const LANE: Lane = Lane::Files;
}

pub(super) fn serve(transport: &Transport, registry: Weak<Registry>) {
    let open_copy = move |shard| registry.upgrade()?.open_copy(shard);
    let copy_to_verify = open_copy.clone();
    transport.on_call(move |_, fetch: FetchChunk| {
        let copy = open_copy(fetch.shard);
        async move {
            let pool = copy.as_ref()?.context.pools.disk.clone();
            pool.run(move || read_chunk(&copy?, &fetch)).await.ok()?
        }
    });
    transport.on_message(move |_, VerifyFiles(shard)| copy_to_verify(shard).iter().for_each(upkeep::verify));
}

fn read_chunk(copy: &Arc<LiveCopy>, fetch: &FetchChunk) -> Option<Bytes> {
    let offered = || Some(copy.step(|running, _| Ok(running.machine.offered(fetch.manifest).cloned()))??.0);
    let file = copy.context.loans.find(fetch.shard, fetch.manifest).or_else(offered)?.file(&fetch.file)?;
    let rest = file.get(usize::try_from(fetch.offset).ok()?..)?;
    // Copied here, so that no async thread waits for a page of the mapped file.
    Some(Bytes::copy_from_slice(&rest[..rest.len().min(CHUNK_BYTES)]))
}

pub(super) enum Failure {
    /// The primary offers the manifest again, or a newer one.
    NotFetched(String),
    Own(Fault),
}

impl From<skerry_storage::Error> for Failure {
    fn from(error: skerry_storage::Error) -> Self {
        Self::Own(fault(error))
    }
}

fn not_fetched(why: impl ToString) -> Failure {
    Failure::NotFetched(why.to_string())
}

pub(super) async fn install(
    copy: Arc<LiveCopy>,
    from: NodeId,
    manifest: Arc<Manifest>,
    current: Arc<Snapshot>,
    flush: bool,
) {
    let installed = match fetch_and_open(&copy, from, manifest, current, flush).await {
        Ok(snapshot) => Ok(Some(DiskSegments(snapshot))),
        Err(Failure::Own(fault)) => Err(fault),
        Err(Failure::NotFetched(why)) => {
            tracing::info!(shard = %copy.key.shard, why, "could not fetch the primary's segments");
            sleep(PAUSE_AFTER_FAILURE).await;
            Ok(None)
        }
    };
    copy.post(|machine, now| machine.on_installed(now, installed?));
}

async fn fetch_and_open(
    copy: &Arc<LiveCopy>,
    from: NodeId,
    manifest: Arc<Manifest>,
    current: Arc<Snapshot>,
    flush: bool,
) -> Result<Arc<Snapshot>, Failure> {
    let peer = copy.context.peer(from).ok_or_else(|| not_fetched("the primary's address is not known"))?;
    let download = Download { receiver: copy.clone(), peer, shard: copy.key.shard, manifest: manifest.id };
    tokio::select! {
        fetched = download.missing_files(&manifest) => fetched?,
        // A frozen primary must not hold up the manifests of its successor.
        () = copy.term_ends(manifest.id.term) => return Err(not_fetched("there is a new primary")),
    }
    let pools = &copy.context.pools;
    let mut states = copy.context.control.watch();
    let has_mapping = states.wait_for(|state| {
        state.indices.get(&copy.key.shard.index).is_some_and(|index| index.mapping_version >= manifest.mapping_version)
    });
    if !timeout(FETCH_TIMEOUT, has_mapping).await.is_ok_and(|state| state.is_ok()) {
        return Err(not_fetched("this node has yet to learn the mapping that they need"));
    }
    let installing = copy.clone();
    let open = move || {
        let snapshot = installing.store.install(manifest, &current)?;
        if flush {
            installing.store.flush(&snapshot)?;
        }
        Ok(snapshot)
    };
    let pool = if flush { &pools.upkeep } else { &pools.disk };
    pool.run(open).await.map_err(not_fetched)?
}

/// Whoever files are fetched for. Jobs hold it for as long as they write to its store.
pub(super) trait Receiver: Send + Sync + 'static {
    fn context(&self) -> &Context;
    fn store(&self) -> &Arc<Store>;
    /// It may block.
    fn on_fetched(self: &Arc<Self>, _bytes: u64) {}
    /// Whether it takes from the node's allowance for recoveries.
    fn is_recovering(&self) -> bool {
        false
    }
}

impl Receiver for LiveCopy {
    fn context(&self) -> &Context {
        &self.context
    }

    fn store(&self) -> &Arc<Store> {
        &self.store
    }

    fn on_fetched(self: &Arc<Self>, bytes: u64) {
        self.step(|running, _| {
            running.machine.on_fetched(bytes);
            Ok(())
        });
    }

    /// A copy that is in sync is not held back: refreshes wait for it.
    fn is_recovering(&self) -> bool {
        !self.summary().is_in_sync
    }
}

pub(super) struct Download<R> {
    pub receiver: Arc<R>,
    pub peer: Peer,
    pub shard: ShardId,
    pub manifest: ManifestId,
}

impl<R: Receiver> Download<R> {
    /// Fetches what the store lacks of the manifest, or of a part of it.
    pub async fn missing_files(&self, wanted: &Arc<Manifest>) -> Result<(), Failure> {
        let (store, wanted) = (self.receiver.store().clone(), wanted.clone());
        for file in self.receiver.context().pools.disk.run(move || store.missing(&wanted)).await.map_err(not_fetched)? {
            self.fetch(file).await?;
        }
        Ok(())
    }

    async fn fetch(&self, file: FileRef) -> Result<(), Failure> {
        let context = self.receiver.context();
        let (mut incoming, mut offset) = (None, 0);
        loop {
            let chunk = self.chunk(&file, offset).await?;
            offset += chunk.len() as u64;
            let is_last = offset >= file.length || chunk.is_empty();
            let (receiver, file) = (self.receiver.clone(), file.clone());
            let keep = move || {
                let mut incoming = incoming.unwrap_or_else(|| receiver.store().receive(&file));
                incoming.write(&chunk)?;
                receiver.on_fetched(chunk.len() as u64);
                if is_last { incoming.finish().map(|()| None) } else { Ok(Some(incoming)) }
            };
            incoming = match context.pools.disk.run(keep).await.map_err(not_fetched)? {
                Ok(None) => return Ok(()),
                Ok(unfinished) => unfinished,
                Err(error) if error.is_damage() => {
                    context.transport.send(&self.peer, VerifyFiles(self.shard));
                    return Err(not_fetched(error));
                }
                Err(error) => return Err(error.into()),
            };
        }
    }

    async fn chunk(&self, file: &FileRef, offset: u64) -> Result<Bytes, Failure> {
        let fetch = FetchChunk { shard: self.shard, manifest: self.manifest, file: file.clone(), offset };
        let reply = timeout(FETCH_TIMEOUT, self.receiver.context().transport.call(&self.peer, fetch)).await;
        let chunk = reply.map_err(not_fetched)?.map_err(not_fetched)?;
        let chunk = chunk.ok_or_else(|| not_fetched("the primary no longer offers them"))?;
        self.throttle(chunk.len()).await;
        Ok(chunk)
    }

    async fn throttle(&self, bytes: usize) {
        let context = self.receiver.context();
        let rate = || context.control.state().catalog.settings.effective().recovery_bytes_per_second;
        if self.receiver.is_recovering() {
            context.recovery_pace.take(bytes, rate).await;
        }
    }
}
