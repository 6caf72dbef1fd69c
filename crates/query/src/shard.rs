//! One shard, as one search sees it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use skerry_analysis::Schema;
use skerry_engine::Snapshot;
use skerry_model::ApiError;
use skerry_model::dates::DateContext;

use crate::Statistics;

/// Every phase of a search must be given the same snapshot.
#[derive(Clone, Copy)]
pub struct ShardContext<'a> {
    pub index_name: &'a str,
    /// The shard's place among all that the search covers, by index name and then number. It breaks ties.
    pub ordinal: u32,
    pub snapshot: &'a Snapshot,
    pub schema: &'a Schema,
    /// The coordinator's time, so that `now` means the same on every shard.
    pub now_ms: u64,
    /// Those of all the shards that are searched, to score with in place of this shard's own.
    pub statistics: Option<&'a Statistics>,
    pub interrupt: &'a Interrupt,
}

impl ShardContext<'_> {
    /// Reads dates in their field's own format, in UTC.
    pub fn dates(&self) -> DateContext<'static> {
        DateContext { now_ms: self.now_ms as i64, format: None, time_zone: None }
    }
}

/// Where a document is within one snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DocAddress {
    pub segment: u32,
    pub doc: u32,
}

/// Ends a search early, when it is cancelled or out of time. The default has no deadline.
#[derive(Debug, Default)]
pub struct Interrupt {
    deadline: Option<Instant>,
    is_cancelled: AtomicBool,
    has_stopped: AtomicBool,
    /// Why some document could not be scored. That only matters if it then turns out to match.
    fault: OnceLock<ApiError>,
    has_failed: AtomicBool,
}

impl Interrupt {
    pub fn new(deadline: Option<Instant>) -> Self {
        Self { deadline, ..Self::default() }
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Whether to drop the work that is left. It is cheap enough to ask for each window of documents.
    pub fn should_stop(&self) -> bool {
        let stops = self.is_cancelled.load(Ordering::Relaxed) || self.deadline.is_some_and(|end| Instant::now() >= end);
        if stops {
            self.has_stopped.store(true, Ordering::Relaxed);
        }
        stops
    }

    /// Fails if a match could not be scored, which ends the search early. Ask before using any results.
    pub fn check(&self) -> Result<(), ApiError> {
        self.fault.get().filter(|_| self.has_failed.load(Ordering::Relaxed)).cloned().map_or(Ok(()), Err)
    }

    /// Returns the score that marks a document as one that could not be scored.
    pub(crate) fn unscorable(&self, fault: ApiError) -> f32 {
        self.fault.get_or_init(|| fault);
        f32::INFINITY
    }

    /// Takes the final scores of some matches.
    pub(crate) fn inspect(&self, scores: &[f32]) {
        if self.fault.get().is_some() && scores.contains(&f32::INFINITY) {
            self.has_failed.store(true, Ordering::Relaxed);
            self.cancel();
        }
    }

    /// Whether some work was dropped, so that results are partial.
    pub fn has_stopped(&self) -> bool {
        self.has_stopped.load(Ordering::Relaxed)
    }
}
