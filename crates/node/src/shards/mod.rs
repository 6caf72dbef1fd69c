//! This node's shard copies: it opens those that the cluster state gives it, and drives their state machines.

pub(crate) mod archive;
mod checker;
mod context;
mod details;
mod directory;
mod disk;
mod files;
mod following;
mod indexer;
mod lending;
mod live_copy;
mod merging;
mod pace;
mod registry;
mod restoring;
mod seeding;
mod serial;
mod supervisor;
mod upkeep;
mod writes;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use skerry_analysis::Schema;
use skerry_cluster::replication::{Fault, Refusal};
use skerry_engine::Snapshot;
use skerry_model::api::CopyStats;
use skerry_model::log::StoredDocument;
use skerry_model::write::{RefreshPolicy, Write, Written};
use skerry_model::{ApiError, ErrorKind, ShardId, Term};
use skerry_transport::Transport;

use self::context::Context;
pub use self::details::{CopyDetails, FileCount, Recovery, RecoverySource, SegmentDetails};
use self::live_copy::{LiveCopy, Replicate, within_budget};
pub use self::merging::MergeGoal;
use self::registry::Registry;
use crate::control::Control;
use crate::pools::Pools;
use crate::repositories::Repositories;
use crate::vitals::SlowLog;

/// Writes to one shard, in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShardWrite {
    pub shard: ShardId,
    /// The term that the coordinator routed by. Any other primary refuses the request.
    pub term: Term,
    pub writes: Vec<Write>,
    pub refresh: RefreshPolicy,
    #[serde(default)]
    pub opaque_id: Option<Arc<str>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ShardWritten {
    pub results: Vec<Result<Written, ApiError>>,
    pub copies_in_sync: u32,
}

#[derive(Clone)]
pub struct ShardReader {
    pub snapshot: Arc<Snapshot>,
    pub schema: Arc<Schema>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum ShardError {
    /// Nothing was logged: try another copy, or this one again after the state has changed.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Failed(#[from] ApiError),
}

impl From<Refusal> for ShardError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.to_string())
    }
}

impl ShardError {
    fn closed() -> Self {
        Self::Refused("this copy has been closed".to_owned())
    }

    fn unknown_outcome() -> Self {
        let reason = "the write was logged, and its primary could not confirm it: it may or may not be applied";
        Self::Failed(ErrorKind::UnknownOutcome.because(reason))
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Shards {
    context: Arc<Context>,
    registry: Arc<Registry>,
}

impl Shards {
    /// Returns at once: copies open in the background, and requests wait a little for them.
    pub(crate) async fn start(
        data_dir: &Path,
        control: Control,
        transport: Transport,
        pools: Pools,
        repositories: Repositories,
    ) -> Result<Self, ApiError> {
        let context = Arc::new(Context::new(data_dir, control, transport, pools, repositories));
        let registry = Registry::start(context.clone()).await?;
        let copies = Arc::downgrade(&registry);
        context.transport.on_message(move |node, message: Replicate| {
            if let Some(copy) = copies.upgrade().and_then(|copies| copies.open_copy(message.shard)) {
                copy.deliver(node, message);
            }
        });
        files::serve(&context.transport, Arc::downgrade(&registry));
        lending::serve(&context.transport, Arc::downgrade(&registry));
        archive::serve(&context, Arc::downgrade(&registry));
        upkeep::start(&context, &registry);
        Ok(Self { context, registry })
    }

    /// Flushes and closes every copy.
    pub async fn close(&self) {
        // A flush only shortens the next start: the log has everything.
        futures::future::join_all(self.registry.open_copies().iter().map(LiveCopy::flush)).await;
        self.context.stopping.cancel();
        self.context.tasks.close();
        self.context.tasks.wait().await;
    }

    pub async fn write(&self, request: ShardWrite) -> Result<ShardWritten, ShardError> {
        writes::write(self.registry.copy(request.shard).await?, request).await
    }

    pub async fn get(
        &self,
        shard: ShardId,
        ids: Vec<String>,
        realtime: bool,
    ) -> Result<Vec<Option<StoredDocument>>, ShardError> {
        let copy = self.registry.copy(shard).await?;
        let (reading, started) = (copy.clone(), Instant::now());
        let found = if realtime {
            let (found, confirmation) = self.context.pools.search.run(move || reading.read(&ids)).await??;
            confirmation.wait().await?;
            found
        } else {
            let snapshot = copy.searchable().await?;
            let read = move || within_budget(ids.iter().map(|id| reading.checked(snapshot.get(id))));
            self.context.pools.search.run(read).await??
        };
        copy.counters.gets.add(started.elapsed());
        let hits = found.iter().flatten().count();
        copy.counters.found.fetch_add(hits as u64, Relaxed);
        copy.counters.missed.fetch_add((found.len() - hits) as u64, Relaxed);
        Ok(found)
    }

    pub async fn reader(&self, shard: ShardId) -> Result<ShardReader, ShardError> {
        let snapshot = self.registry.copy(shard).await?.searchable().await?;
        // Taken second, so that it is at least as new as the segments.
        Ok(ShardReader { snapshot, schema: self.context.schema(shard).ok_or_else(ShardError::closed)? })
    }

    /// On the primary. Returns once every searchable copy serves all that was acknowledged before the call.
    pub async fn refresh(&self, shard: ShardId) -> Result<(), ShardError> {
        self.registry.copy(shard).await?.refresh().await
    }

    pub async fn flush(&self, shard: ShardId) -> Result<(), ShardError> {
        let copy = self.registry.copy(shard).await?;
        if copy.summary().is_primary {
            copy.refresh().await?;
        }
        copy.flush().await
    }

    pub(crate) fn slow_log(&self) -> &SlowLog {
        &self.context.slow_log
    }

    pub fn stats(&self) -> Vec<CopyStats> {
        let copies = self.registry.open_copies();
        let (open, seeded) =
            (copies.iter().map(|copy| (copy.key.shard, copy.figures())), self.context.seeded.lock().clone());
        open.chain(seeded).map(|(shard, figures)| CopyStats { shard, figures }).collect()
    }

    /// Takes a copy out of service, to be rebuilt from a healthy one.
    pub fn report_damage(&self, shard: ShardId, reason: String) {
        if let Some(copy) = self.registry.open_copy(shard) {
            copy.post(move |_, _| Err(Fault::Damaged(reason)));
        }
    }
}
