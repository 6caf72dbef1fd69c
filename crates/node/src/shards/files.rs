//! Copies the files of a manifest from the primary to a follower.

use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use skerry_cluster::replication::Fault;
use skerry_engine::Snapshot;
use skerry_model::manifest::{FileRef, Manifest, ManifestId};
use skerry_model::{NodeId, ShardId};
use skerry_transport::{Call, Lane, Message, Peer, Transport};
use tokio::time::{Instant, sleep, sleep_until, timeout};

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
    let offered = copy.step(|running, _| Ok(running.machine.offered(fetch.manifest).cloned()))??;
    let file = offered.0.file(&fetch.file)?;
    let rest = file.get(usize::try_from(fetch.offset).ok()?..)?;
    // Copied here, so that no async thread waits for a page of the mapped file.
    Some(Bytes::copy_from_slice(&rest[..rest.len().min(CHUNK_BYTES)]))
}

enum Failure {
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
    let source = Source { copy, peer, manifest: manifest.id };
    let (pools, store, wanted) = (&copy.context.pools, copy.store.clone(), manifest.clone());
    for file in pools.disk.run(move || store.missing(&wanted)).await.map_err(not_fetched)? {
        source.fetch(file).await?;
    }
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

struct Source<'a> {
    copy: &'a Arc<LiveCopy>,
    peer: Peer,
    manifest: ManifestId,
}

impl Source<'_> {
    async fn fetch(&self, file: FileRef) -> Result<(), Failure> {
        let (copy, pool) = (self.copy, &self.copy.context.pools.disk);
        let (mut incoming, mut offset) = (None, 0);
        loop {
            let chunk = self.chunk(&file, offset).await?;
            offset += chunk.len() as u64;
            let is_last = offset >= file.length || chunk.is_empty();
            let (copy, file) = (copy.clone(), file.clone());
            let keep = move || {
                let mut incoming = incoming.unwrap_or_else(|| copy.store.receive(&file));
                incoming.write(&chunk)?;
                copy.step(|running, _| {
                    running.machine.on_fetched(chunk.len() as u64);
                    Ok(())
                });
                if is_last { incoming.finish().map(|()| None) } else { Ok(Some(incoming)) }
            };
            incoming = match pool.run(keep).await.map_err(not_fetched)? {
                Ok(None) => return Ok(()),
                Ok(unfinished) => unfinished,
                Err(error) if error.is_damage() => {
                    self.copy.context.transport.send(&self.peer, VerifyFiles(self.copy.key.shard));
                    return Err(not_fetched(error));
                }
                Err(error) => return Err(error.into()),
            };
        }
    }

    async fn chunk(&self, file: &FileRef, offset: u64) -> Result<Bytes, Failure> {
        let fetch = FetchChunk { shard: self.copy.key.shard, manifest: self.manifest, file: file.clone(), offset };
        let call = self.copy.context.transport.call(&self.peer, fetch);
        let deposed = self.copy.term_ends(self.manifest.term);
        let reply = tokio::select! {
            reply = timeout(FETCH_TIMEOUT, call) => reply.map_err(not_fetched)?.map_err(not_fetched)?,
            // A frozen primary must not hold up the manifests of its successor.
            () = deposed => return Err(not_fetched("there is a new primary")),
        };
        let chunk = reply.ok_or_else(|| not_fetched("the primary no longer offers them"))?;
        self.throttle(chunk.len()).await;
        Ok(chunk)
    }

    /// Recoveries share the node's allowance. A copy that is in sync is not held back: refreshes wait for it.
    async fn throttle(&self, bytes: usize) {
        let context = &self.copy.context;
        let rate = context.control.state().catalog.settings.effective().recovery_bytes_per_second;
        if rate == 0 || self.copy.summary().is_in_sync {
            return;
        }
        let turn = {
            let mut paid_until = context.recovery_paid_until.lock();
            let turn = Instant::now().max(*paid_until);
            *paid_until = turn + Duration::from_secs_f64(bytes as f64 / rate as f64);
            turn
        };
        sleep_until(turn).await;
    }
}
