//! The searches and writes that took this node's copies longest, as their indices' thresholds judge.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skerry_model::settings::{MAX_LOGGED_SOURCE_BYTES, Severity};

use crate::coordinator::wall_clock_ms;

const MAX_ENTRIES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SlowKind {
    Query,
    Fetch,
    Index,
}

impl SlowKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Query => "query",
            Self::Fetch => "fetch",
            Self::Index => "index",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SlowEntry {
    pub ended_ms: u64,
    pub index: String,
    pub shard: u32,
    pub kind: SlowKind,
    pub severity: Severity,
    pub took_ms: u64,
    /// The start of the search, or of the batch's first document.
    pub source: Option<String>,
    pub opaque_id: Option<Arc<str>>,
}

/// What a copy was asked to do, and by whom.
pub(crate) struct SlowWork<'a> {
    pub index: &'a str,
    pub shard: u32,
    pub kind: SlowKind,
    pub source: &'a [u8],
    pub opaque_id: &'a Option<Arc<str>>,
}

#[derive(Default)]
pub(crate) struct SlowLog(Mutex<VecDeque<SlowEntry>>);

impl SlowLog {
    #[cold]
    pub fn record(&self, work: SlowWork, took: Duration, severity: Severity) {
        let source = &work.source[..work.source.len().min(MAX_LOGGED_SOURCE_BYTES)];
        let entry = SlowEntry {
            ended_ms: wall_clock_ms(),
            index: work.index.to_owned(),
            shard: work.shard,
            kind: work.kind,
            severity,
            took_ms: took.as_millis() as u64,
            // The cut may have split a character.
            source: source.utf8_chunks().next().map(|chunk| chunk.valid().to_owned()),
            opaque_id: work.opaque_id.clone(),
        };
        trace(&entry);
        let mut entries = self.0.lock();
        entries.truncate(MAX_ENTRIES - 1);
        entries.push_front(entry);
    }

    /// Newest first.
    pub fn entries(&self) -> Vec<SlowEntry> {
        self.0.lock().iter().cloned().collect()
    }
}

fn trace(SlowEntry { index, shard, kind, severity, took_ms, source, opaque_id, .. }: &SlowEntry) {
    let (kind, opaque_id) = (kind.name(), opaque_id.as_deref());
    macro_rules! at {
        ($level:ident) => {
            tracing::$level!(target: "slow_log", index, shard, kind, took_ms, opaque_id, source, "slow")
        };
    }
    match severity {
        Severity::Warn => at!(warn),
        Severity::Info => at!(info),
        Severity::Debug => at!(debug),
        Severity::Trace => at!(trace),
    }
}
