//! What a node tells of itself, for `_nodes`, `_cat` and `/metrics`.

mod cgroup;
mod history;
mod host;
mod pressure;
mod slow_log;
mod tally;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
pub use skerry_cluster::state::DiskUsage;
use skerry_model::IndexUuid;
use skerry_model::api::Figures;
use skerry_transport::{Call, Lane};

pub(crate) use self::history::History;
pub use self::history::{IndexSample, Requests, SAMPLE_INTERVAL, Sample};
pub use self::host::{Host, Memory, memory};
pub(crate) use self::host::{HostMeter, disk_usage};
pub use self::pressure::watch_memory;
pub use self::slow_log::{SlowEntry, SlowKind};
pub(crate) use self::slow_log::{SlowLog, SlowWork};
pub(crate) use self::tally::Tally;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TakeVitals;

impl Call for TakeVitals {
    const NAME: &'static str = "node/vitals";
    const LANE: Lane = Lane::Request;
    type Reply = Vitals;
}

/// With the figures of these indices, or else of all, even those that are gone.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ReadHistory(pub Option<BTreeSet<IndexUuid>>);

impl Call for ReadHistory {
    const NAME: &'static str = "node/history";
    const LANE: Lane = Lane::Request;
    type Reply = Vec<Sample>;
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ReadSlowLog;

impl Call for ReadSlowLog {
    const NAME: &'static str = "node/slow_log";
    const LANE: Lane = Lane::Request;
    type Reply = Vec<SlowEntry>;
}

/// What a node keeps of its own past.
#[derive(Default)]
pub(crate) struct Records {
    /// Clients' requests that it has coordinated.
    pub writes: Tally,
    pub searches: Tally,
    pub history: parking_lot::Mutex<History>,
    pub events: parking_lot::Mutex<Events>,
}

/// What a node has seen happen to the cluster since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Events {
    pub elections: u64,
    pub reshards_done: u64,
    pub reshards_cancelled: u64,
    pub reshards_aborted: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vitals {
    pub taken_ms: u64,
    pub host: Host,
    pub data_dir: PathBuf,
    pub http_address: SocketAddr,
    pub open_connections: u64,
    pub opened_connections: u64,
    pub pools: Vec<PoolVitals>,
    /// Without those that a reshard is still building.
    pub copies: Vec<CopyVitals>,
    pub pending: Vec<PendingChange>,
    /// What its pipelines have done, as `_nodes/stats` shows it.
    pub ingest: serde_json::Value,
    #[serde(default)]
    pub request_memory: RequestMemory,
    #[serde(default)]
    pub events: Events,
    #[serde(default)]
    pub filter_cache: CacheVitals,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CacheVitals {
    pub hits: u64,
    pub misses: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RequestMemory {
    pub limit_bytes: u64,
    pub used_bytes: u64,
    pub refusals: u64,
}

impl Vitals {
    pub fn figures(&self) -> Figures {
        self.copies.iter().map(|copy| copy.figures).sum()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopyVitals {
    /// `None` if the caller may not monitor it.
    pub index: Option<String>,
    pub shard: u32,
    pub primary: bool,
    pub figures: Figures,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PoolVitals {
    pub name: String,
    pub threads: u64,
    pub max_queued: u64,
    pub queued: u64,
    pub active: u64,
    pub completed: u64,
    pub rejected: u64,
}

/// A change of the cluster's state that a node has asked for, and that the master has not yet answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingChange {
    /// Counts the changes that its node has asked for.
    pub number: u64,
    pub kind: String,
    pub waited_ms: u64,
}

/// The port on which REST is served.
pub struct HttpPort {
    pub(crate) address: SocketAddr,
    pub(crate) open: AtomicU64,
    pub(crate) opened: AtomicU64,
}

/// Counts as open until it is dropped.
pub struct OpenConnection(Arc<HttpPort>);

impl HttpPort {
    pub fn new(address: SocketAddr) -> Arc<Self> {
        Arc::new(Self { address, open: AtomicU64::new(0), opened: AtomicU64::new(0) })
    }

    pub fn connection(self: &Arc<Self>) -> OpenConnection {
        self.opened.fetch_add(1, Relaxed);
        self.open.fetch_add(1, Relaxed);
        OpenConnection(self.clone())
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        self.0.open.fetch_sub(1, Relaxed);
    }
}
