//! The real log and segments, in the form that the replication state machine takes.

use std::sync::Arc;

use skerry_cluster::replication::{CopyLog, Fault, Segments};
use skerry_engine::Snapshot;
use skerry_model::Position;
use skerry_model::log::{Latest, LogEntry, LogPoint, StoredDocument, TermHistory};
use skerry_model::manifest::Manifest;
use skerry_storage::{Error, Log, LogSyncer};

pub(super) fn fault(error: Error) -> Fault {
    if error.is_damage() { Fault::Damaged(error.to_string()) } else { Fault::Unavailable(error.to_string()) }
}

pub(super) struct DiskLog(pub Log);

impl CopyLog for DiskLog {
    type Syncer = LogSyncer;

    fn history(&self) -> &TermHistory {
        self.0.history()
    }

    fn read_some(&self, after: Position, max_bytes: u64) -> Result<Vec<LogEntry>, Fault> {
        self.0.read(after.next(), max_bytes).map_err(fault)
    }

    fn size_bytes(&self) -> u64 {
        self.0.size_bytes()
    }

    fn append(&mut self, entries: &[LogEntry]) -> Result<(), Fault> {
        self.0.append(entries).map_err(fault)
    }

    fn syncer(&mut self) -> Result<LogSyncer, Fault> {
        Ok(self.0.syncer())
    }

    fn truncate_after(&mut self, position: Position) -> Result<(), Fault> {
        self.0.truncate_after(position).map_err(fault)
    }

    fn reset(&mut self, point: LogPoint) -> Result<(), Fault> {
        self.0.reset(point).map_err(fault)
    }

    fn trim_through(&mut self, position: Position) -> Result<(), Fault> {
        self.0.trim_through(position).map_err(fault)
    }
}

#[derive(Clone)]
pub(super) struct DiskSegments(pub Arc<Snapshot>);

impl Segments for DiskSegments {
    fn manifest(&self) -> &Arc<Manifest> {
        self.0.manifest()
    }

    fn latest(&self, id: &str) -> Result<Option<Latest>, Fault> {
        self.0.latest(id).map_err(fault)
    }

    fn document(&self, id: &str) -> Result<Option<StoredDocument>, Fault> {
        self.0.get(id).map_err(fault)
    }
}
