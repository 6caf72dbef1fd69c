//! When a copy refreshes, flushes and gives up, and how much it holds in memory.

use std::time::Duration;

use skerry_model::LayoutId;

use crate::state::IndexRecord;

const MIB: u64 = 1 << 20;
/// A target that falls further behind a source than this is built again.
const MAX_KEPT_LOG_BYTES: u64 = 4096 * MIB;

/// Retries are counted in ticks and not in elapsed time, so a process that was paused blames nobody on waking.
pub(super) const TICK: Duration = Duration::from_millis(250);
/// The first tick may come at once, so the second is the first that proves a wait.
pub(super) const RESEND_TICKS: u32 = 2;
/// How often a request to the master is repeated, and how long writes are still logged while one holds them up.
pub(super) const ASK_AGAIN_TICKS: u32 = 4;
/// A follower that says nothing for this long leaves the in-sync set.
pub(super) const SILENT_TICKS: u32 = 12;
/// A follower that answers but gets no further for this long leaves it too, and held requests are given up.
pub(super) const STALLED_TICKS: u32 = 120;
/// With more `refresh=wait_for` requests than this, the refresh comes early.
pub(super) const MAX_WAITING_FOR_REFRESH: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// How long a committed write may stay unsearchable. `None` waits for a request or for `refresh_bytes`.
    pub refresh_interval: Option<Duration>,
    /// How long a deleted id keeps its version.
    pub gc_deletes: Duration,
    /// How long a manifest may stay in memory alone.
    pub flush_delay: Duration,
    /// Committed entries gather up to this size before the indexer is woken for them.
    pub index_bytes: u64,
    /// A refresh comes early once the segments lack this much.
    pub refresh_bytes: u64,
    /// A flush comes early once this much is in segments that were never flushed. It bounds replay at a restart.
    pub flush_bytes: u64,
    /// The primary takes no write while any copy that counts lacks this much in its segments. It bounds promotion.
    pub max_tail_bytes: u64,
    /// The most tail that is kept for a recovering follower.
    pub max_pinned_bytes: u64,
    /// The size of one message of entries.
    pub append_bytes: u64,
    /// The most that is sent to a follower and not yet acknowledged. One that lags by less may start to count.
    pub window_bytes: u64,
    /// A log below this size is not trimmed, for the sake of a reshard's targets.
    pub kept_log_bytes: u64,
}

impl Policy {
    /// For a shard of one of the index's layouts.
    pub fn of(index: &IndexRecord, layout: LayoutId) -> Self {
        let usual = Self { gc_deletes: index.settings.gc_deletes, ..Self::default() };
        if layout != index.layout.id {
            // Whatever the settings, a target keeps little for the refresh that requests will wait for.
            return usual;
        }
        let kept_log_bytes = if index.reshard.is_some() { MAX_KEPT_LOG_BYTES } else { 0 };
        Self { refresh_interval: index.settings.refresh_interval, kept_log_bytes, ..usual }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            refresh_interval: Some(Duration::from_secs(1)),
            gc_deletes: Duration::from_secs(60),
            flush_delay: Duration::from_secs(60),
            index_bytes: MIB / 4,
            refresh_bytes: 32 * MIB,
            flush_bytes: 64 * MIB,
            max_tail_bytes: 96 * MIB,
            max_pinned_bytes: 64 * MIB,
            append_bytes: MIB,
            window_bytes: 8 * MIB,
            kept_log_bytes: 0,
        }
    }
}
