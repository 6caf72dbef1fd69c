//! What replication needs from a copy's disk: the engine in a node, memory in the simulator.

use std::sync::Arc;

use skerry_model::Position;
use skerry_model::log::{Latest, LogEntry, LogPoint, StoredDocument, TermHistory};
use skerry_model::manifest::Manifest;

/// Why a copy cannot go on. Its driver drops it, and tells the master.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The disk failed a call. What it holds may be sound, so the copy can be opened again.
    #[error("{0}")]
    Unavailable(String),
    /// The copy's files are wrong, or lack something that it acknowledged.
    #[error("{0}")]
    Damaged(String),
    /// The primary's history lacks committed operations that this copy holds. A person may want them.
    #[error("it holds committed operations that its primary lacks")]
    Diverged,
}

pub trait CopyLog {
    /// Makes durable what was appended before it was taken. It runs elsewhere, while appends go on.
    type Syncer;

    fn history(&self) -> &TermHistory;
    /// Every entry after a position that the log holds.
    fn read_after(&self, position: Position) -> Result<Vec<LogEntry>, Fault> {
        self.read_some(position, u64::MAX)
    }
    /// The first of those, up to a total weight but at least one.
    fn read_some(&self, after: Position, max_bytes: u64) -> Result<Vec<LogEntry>, Fault>;
    fn size_bytes(&self) -> u64;
    fn append(&mut self, entries: &[LogEntry]) -> Result<(), Fault>;
    fn syncer(&mut self) -> Result<Self::Syncer, Fault>;
    /// Durable on return.
    fn truncate_after(&mut self, position: Position) -> Result<(), Fault>;
    /// Empties the log, which goes on after `point`. Durable on return.
    fn reset(&mut self, point: LogPoint) -> Result<(), Fault>;
    /// Allows the entries up to a position to be dropped.
    fn trim_through(&mut self, position: Position) -> Result<(), Fault>;
}

/// The segments of one manifest. They stay readable for as long as a clone is held.
pub trait Segments: Clone {
    fn manifest(&self) -> &Arc<Manifest>;
    fn latest(&self, id: &str) -> Result<Option<Latest>, Fault>;
    fn document(&self, id: &str) -> Result<Option<StoredDocument>, Fault>;
}
