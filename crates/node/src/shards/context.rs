//! What all of a node's copies share.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::{Mutex, RwLock};
use skerry_analysis::Schema;
use skerry_cluster::time::Moment;
use skerry_model::api::Figures;
use skerry_model::{IndexUuid, LayoutId, NodeId, ShardId};
use skerry_transport::{Peer, Transport};
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::directory::Directories;
use super::lending::Loans;
use super::pace::Pace;
use crate::control::Control;
use crate::pools::Pools;
use crate::repositories::Repositories;
use crate::vitals::{self, SlowLog};

/// Each holds one part of a file in memory.
const MAX_UPLOADS: usize = 3;
const MAX_HELD_BYTES: u64 = 256 << 20;
/// Of the node's memory. The indexer's buffers, requests and searches need the rest.
const HELD_SHARE_OF_LIMIT: u64 = 6;

pub(super) struct Context {
    pub control: Control,
    pub transport: Transport,
    pub pools: Pools,
    pub directories: Directories,
    pub memory: MemoryBudget,
    pub slow_log: SlowLog,
    pub recovery_pace: Pace,
    pub repositories: Repositories,
    /// Turns to copy a shard to a repository.
    pub uploads: Semaphore,
    pub upload_pace: Pace,
    pub restore_pace: Pace,
    pub loans: Loans,
    /// Turns to build a shard from others.
    pub builds: Semaphore,
    pub build_throttle: tokio::sync::Mutex<()>,
    /// What the builds under way have made so far.
    pub seeded: Mutex<HashMap<ShardId, Figures>>,
    pub stopping: CancellationToken,
    pub tasks: TaskTracker,
    runtime: Handle,
    started: Instant,
    schemas: RwLock<HashMap<(IndexUuid, LayoutId), Arc<Schema>>>,
}

impl Context {
    pub fn new(
        data_dir: &Path,
        control: Control,
        transport: Transport,
        pools: Pools,
        repositories: Repositories,
    ) -> Self {
        Self {
            control,
            transport,
            upload_pace: Pace::new(),
            restore_pace: Pace::new(),
            loans: Loans::default(),
            builds: Semaphore::new(pools.merge.threads()),
            build_throttle: tokio::sync::Mutex::default(),
            seeded: Mutex::default(),
            pools,
            directories: Directories::new(data_dir),
            memory: MemoryBudget::new(),
            slow_log: SlowLog::default(),
            recovery_pace: Pace::new(),
            repositories,
            uploads: Semaphore::new(MAX_UPLOADS),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            runtime: Handle::current(),
            started: Instant::now(),
            schemas: RwLock::default(),
        }
    }

    pub fn now(&self) -> Moment {
        Moment(self.started.elapsed())
    }

    pub fn instant(&self, moment: Moment) -> Instant {
        self.started + moment.0
    }

    /// Runs a task until it ends or `until` is cancelled. It may be called from any thread.
    pub fn spawn(&self, until: &CancellationToken, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn_on(until.clone().run_until_cancelled_owned(task), &self.runtime);
    }

    pub fn peer(&self, node: NodeId) -> Option<Peer> {
        if node == self.control.node_id() {
            return Some(self.transport.local_peer());
        }
        Some(Peer { id: Some(node), address: self.control.state().nodes.get(&node)?.address? })
    }

    /// The shard's schema as this node's state has it now, unless its layout is gone.
    pub fn schema(&self, shard: ShardId) -> Option<Arc<Schema>> {
        let (state, index) = (self.control.state(), (shard.index, shard.layout));
        let record = state.index_of(shard)?;
        let is_current = |schema: &&Arc<Schema>| {
            schema.version == record.mapping_version
                && Arc::ptr_eq(&schema.mapping, &record.mapping)
                && Arc::ptr_eq(&schema.settings, &record.settings)
        };
        if let Some(schema) = self.schemas.read().get(&index).filter(is_current) {
            return Some(schema.clone());
        }
        let schema = Arc::new(Schema::new(record.mapping_version, record.mapping.clone(), record.settings.clone()));
        self.schemas.write().insert(index, schema.clone());
        Some(schema)
    }

    pub fn forget_schema(&self, shard: ShardId) {
        self.schemas.write().remove(&(shard.index, shard.layout));
    }
}

pub(super) fn wall_clock_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// Bounds the writes that all copies together hold in memory, however many shards there are.
pub(super) struct MemoryBudget {
    limit_bytes: u64,
    held_bytes: AtomicU64,
    exceeded: Notify,
}

impl MemoryBudget {
    fn new() -> Self {
        let share = vitals::memory().map_or(u64::MAX, |memory| memory.total_bytes / HELD_SHARE_OF_LIMIT);
        Self { limit_bytes: share.min(MAX_HELD_BYTES), held_bytes: 0.into(), exceeded: Notify::new() }
    }

    /// One copy's share has changed.
    pub fn adjust(&self, from_bytes: u64, to_bytes: u64) {
        self.held_bytes.fetch_add(to_bytes.wrapping_sub(from_bytes), Ordering::Relaxed);
        if to_bytes > from_bytes && self.is_exceeded() {
            self.exceeded.notify_one();
        }
    }

    fn is_exceeded(&self) -> bool {
        self.held_bytes.load(Ordering::Relaxed) > self.limit_bytes
    }

    pub async fn exceeded(&self) {
        while !self.is_exceeded() {
            self.exceeded.notified().await;
        }
    }
}
