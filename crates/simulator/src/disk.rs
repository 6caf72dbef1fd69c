//! One copy's files in memory: a log that loses what was not fsynced, and the last flushed segments.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use skerry_cluster::replication::{CopyLog, Fault, Segments};
use skerry_model::Position;
use skerry_model::log::{Change, Latest, LogEntry, LogPoint, StoredDocument, TermHistory};
use skerry_model::manifest::Manifest;

/// What the files of one manifest hold: the last change to each id, deletes included.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    pub manifest: Arc<Manifest>,
    pub documents: Rc<BTreeMap<String, Change>>,
    /// Tells apart the times that a reshard's target was built. It is zero for any other shard.
    pub seed: u64,
}

impl Contents {
    pub fn position(&self) -> Position {
        self.manifest.point.position
    }
}

#[derive(Default)]
struct Files {
    base: LogPoint,
    entries: VecDeque<LogEntry>,
    synced: Position,
    /// Rises whenever the log is cut, which ends the reach of an fsync that began before.
    cuts: u64,
    flushed: Contents,
    damaged: bool,
    /// How many more calls succeed, once the disk has begun to fail.
    calls_left: Option<u32>,
}

impl Files {
    fn last(&self) -> Position {
        self.entries.back().map_or(self.base, |entry| entry.point).position
    }

    fn count_through(&self, position: Position) -> usize {
        (position.0.saturating_sub(self.base.position.0) as usize).min(self.entries.len())
    }

    fn cut_after(&mut self, position: Position) {
        self.entries.truncate(self.count_through(position));
        self.synced = self.last();
        self.cuts += 1;
    }

    fn attempt(&mut self) -> Result<(), Fault> {
        match &mut self.calls_left {
            Some(0) => return Err(Fault::Unavailable("the disk failed".to_owned())),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(())
    }

    fn assert_log_meets_segments(&self) {
        let (base, flushed) = (self.base.position, self.flushed.position());
        assert!(
            base <= flushed,
            "invariant 10: a log was trimmed to {base}, and its flushed segments end at {flushed}"
        );
    }
}

/// A handle on the files, which outlive the process that opened them.
#[derive(Clone, Default)]
pub struct Disk(Rc<RefCell<Files>>);

impl Disk {
    /// Fsyncs what the log still holds, as opening a real one does.
    pub fn open(&self) -> Result<(MemoryLog, MemorySegments), Fault> {
        self.verify()?;
        let mut files = self.0.borrow_mut();
        files.attempt()?;
        files.synced = files.last();
        let mut history = TermHistory::starting_after(files.base);
        files.entries.iter().for_each(|entry| history.push(entry.point));
        Ok((MemoryLog { disk: self.clone(), history }, self.holding(files.flushed.clone())))
    }

    pub fn holding(&self, contents: Contents) -> MemorySegments {
        MemorySegments { disk: self.clone(), contents }
    }

    pub fn flush(&self, contents: &Contents) -> Result<(), Fault> {
        let mut files = self.0.borrow_mut();
        files.attempt()?;
        if contents.manifest.id > files.flushed.manifest.id {
            let (from, to) = (files.flushed.position(), contents.position());
            assert!(from <= to, "invariant 6: a flushed manifest fell from {from} to {to}");
            files.flushed = contents.clone();
        }
        Ok(())
    }

    pub fn verify(&self) -> Result<(), Fault> {
        if self.is_damaged() { Err(Fault::Damaged("a checksum is wrong".to_owned())) } else { Ok(()) }
    }

    /// Drops any suffix of what was not fsynced, and returns whether that was anything.
    pub fn lose_unsynced(&self, rng: &mut Rng) -> bool {
        let mut files = self.0.borrow_mut();
        let last = files.last();
        let kept = Position(rng.u64(files.synced.0..=last.0));
        files.cut_after(kept);
        kept < last
    }

    pub fn damage(&self) {
        self.0.borrow_mut().damaged = true;
    }

    pub fn is_damaged(&self) -> bool {
        self.0.borrow().damaged
    }

    /// With `None`, the disk works again.
    pub fn fail_after(&self, calls: Option<u32>) {
        self.0.borrow_mut().calls_left = calls;
    }

    pub fn entries_after(&self, position: Position) -> Vec<LogEntry> {
        let files = self.0.borrow();
        files.entries.range(files.count_through(position)..).cloned().collect()
    }

    pub fn weight_of_changes_after(&self, position: Position) -> u64 {
        let files = self.0.borrow();
        let entries = files.entries.range(files.count_through(position)..);
        entries.filter(|entry| entry.change().is_some()).map(LogEntry::weight_bytes).sum()
    }

    /// Whether a committed entry would be here after a loss of power.
    pub fn keeps(&self, point: LogPoint) -> bool {
        let files = self.0.borrow();
        let logged = || files.entries.get(files.count_through(point.position).checked_sub(1)?);
        point.position <= files.flushed.position()
            || (point.position <= files.synced && logged().is_some_and(|entry| entry.point == point))
    }
}

pub struct MemoryLog {
    disk: Disk,
    history: TermHistory,
}

pub struct Syncer {
    disk: Disk,
    through: Position,
    cuts: u64,
}

impl Syncer {
    pub fn sync(self) -> Result<(), Fault> {
        let mut files = self.disk.0.borrow_mut();
        files.attempt()?;
        if files.cuts == self.cuts {
            files.synced = files.synced.max(self.through);
        }
        Ok(())
    }
}

impl MemoryLog {
    fn change(&self, change: impl FnOnce(&mut Files)) -> Result<(), Fault> {
        let mut files = self.disk.0.borrow_mut();
        files.attempt()?;
        change(&mut files);
        files.assert_log_meets_segments();
        Ok(())
    }

    /// Rises whenever the log is rolled back or reset.
    pub fn cuts(&self) -> u64 {
        self.disk.0.borrow().cuts
    }
}

impl CopyLog for MemoryLog {
    type Syncer = Syncer;

    fn history(&self) -> &TermHistory {
        &self.history
    }

    fn read_some(&self, after: Position, max_bytes: u64) -> Result<Vec<LogEntry>, Fault> {
        let (mut entries, mut bytes) = (self.disk.entries_after(after), 0);
        entries.retain(|entry| {
            let has_room = bytes < max_bytes;
            bytes += entry.weight_bytes();
            has_room
        });
        Ok(entries)
    }

    fn size_bytes(&self) -> u64 {
        self.disk.weight_of_changes_after(Position(0))
    }

    fn append(&mut self, entries: &[LogEntry]) -> Result<(), Fault> {
        for entry in entries {
            let (last, point) = (self.history.last(), entry.point);
            assert!(point.position == last.position.next() && point.term >= last.term, "{point:?} follows {last:?}");
            self.change(|files| files.entries.push_back(entry.clone()))?;
            self.history.push(point);
        }
        Ok(())
    }

    fn syncer(&mut self) -> Result<Syncer, Fault> {
        Ok(Syncer { disk: self.disk.clone(), through: self.history.last().position, cuts: self.cuts() })
    }

    fn truncate_after(&mut self, position: Position) -> Result<(), Fault> {
        self.history.truncate_after(position);
        self.change(|files| files.cut_after(position))
    }

    fn reset(&mut self, point: LogPoint) -> Result<(), Fault> {
        self.history = TermHistory::starting_after(point);
        self.change(|files| {
            files.base = point;
            files.cut_after(point.position);
        })
    }

    fn trim_through(&mut self, position: Position) -> Result<(), Fault> {
        self.history.trim_through(position);
        self.change(|files| {
            files.entries.drain(..files.count_through(position));
            files.base = self.history.base();
            files.synced = files.synced.max(files.base.position);
        })
    }
}

#[derive(Clone)]
pub struct MemorySegments {
    pub disk: Disk,
    pub contents: Contents,
}

impl MemorySegments {
    fn change(&self, id: &str) -> Result<Option<&Change>, Fault> {
        self.disk.verify()?;
        Ok(self.contents.documents.get(id))
    }
}

impl Segments for MemorySegments {
    fn manifest(&self) -> &Arc<Manifest> {
        &self.contents.manifest
    }

    fn latest(&self, id: &str) -> Result<Option<Latest>, Fault> {
        Ok(self.change(id)?.map(Change::latest))
    }

    fn document(&self, id: &str) -> Result<Option<StoredDocument>, Fault> {
        Ok(self.change(id)?.and_then(Change::document))
    }
}
