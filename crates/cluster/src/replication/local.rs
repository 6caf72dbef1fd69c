//! What a copy holds, whatever its role: the log, the tail and the segments, and how much of each is durable.

use skerry_model::log::{Latest, LogEntry, StoredDocument};
use skerry_model::manifest::{Manifest, ManifestId};
use skerry_model::{Position, SeqNo};

use super::tail::Tail;
use super::{CopyLog, Effect, Fault, Policy, Segments};
use crate::time::Moment;

pub(super) struct Local<L, S> {
    pub log: L,
    /// Ends where the log ends, and reaches back at least to `segments`.
    pub tail: Tail,
    pub segments: S,
    /// The log is fsynced up to here.
    pub durable: Position,
    /// The log is known to be committed up to here.
    pub commit: Position,
    /// Whether `segments` came from a primary in this run. Those found on disk may be older than it once served.
    pub caught_up: bool,
    /// What the fsync under way will make durable.
    syncing: Option<Position>,
    flushed: ManifestId,
    flushing: bool,
    flush_due: Option<Moment>,
    /// The weight of the entries that have entered `segments` since the last flush began.
    unflushed_bytes: u64,
}

impl<L: CopyLog, S: Segments> Local<L, S> {
    /// Starts from a log that is durable to its end, and the flushed segments.
    pub fn open(mut log: L, segments: S) -> Result<Self, Fault> {
        let (point, flushed) = (segments.manifest().point, segments.manifest().id);
        if log.history().base().position > point.position {
            return Err(Fault::Damaged("its log starts after its segments end".to_owned()));
        }
        if !log.history().holds(point) {
            // A recovering follower flushes a manifest first, and only then moves its log to it.
            log.reset(point)?;
        }
        let mut tail = Tail::starting_after(point);
        log.read_after(point.position)?.into_iter().for_each(|entry| tail.push(entry));
        Ok(Self {
            durable: tail.last().position,
            commit: point.position,
            caught_up: false,
            log,
            tail,
            segments,
            syncing: None,
            flushed,
            flushing: false,
            flush_due: None,
            unflushed_bytes: 0,
        })
    }

    pub fn manifest(&self) -> &Manifest {
        self.segments.manifest()
    }

    /// The position up to which this copy's segments hold the log.
    pub fn published(&self) -> Position {
        self.manifest().point.position
    }

    pub fn last(&self) -> Position {
        self.tail.last().position
    }

    pub fn next_seq_no(&self) -> SeqNo {
        let logged = self.tail.after(self.published()).filter_map(LogEntry::change);
        logged.map(|change| change.stamp.seq_no.next()).fold(self.manifest().next_seq_no, SeqNo::max)
    }

    pub fn latest(&self, id: &str) -> Result<Option<Latest>, Fault> {
        match self.tail.newest(id) {
            Some((_, change)) => Ok(Some(change.latest())),
            None => self.segments.latest(id),
        }
    }

    /// A document as the log last left it, committed or not.
    pub fn document(&self, id: &str) -> Result<Option<StoredDocument>, Fault> {
        match self.tail.newest(id) {
            Some((_, change)) => Ok(change.document()),
            None => self.segments.document(id),
        }
    }

    /// Writes to the log what has been pushed on the tail.
    pub fn write_out(&mut self) -> Result<(), Fault> {
        let written = self.log.history().last().position;
        self.tail.slices_after(written).try_for_each(|entries| self.log.append(entries))
    }

    pub fn roll_back_to(&mut self, position: Position) -> Result<(), Fault> {
        if position < self.commit {
            return Err(Fault::Diverged);
        }
        self.log.truncate_after(position)?;
        self.tail.truncate_after(position);
        self.forget_syncs_after(position);
        Ok(())
    }

    fn forget_syncs_after(&mut self, position: Position) {
        self.durable = self.durable.min(position);
        self.syncing = self.syncing.map(|target| target.min(position));
    }

    /// Serves newer segments, whose point the log holds.
    pub fn adopt(&mut self, segments: S) {
        let position = segments.manifest().point.position;
        self.unflushed_bytes += self.tail.bytes_between(self.published(), position);
        self.commit = self.commit.max(position);
        self.segments = segments;
        self.caught_up = true;
    }

    /// Drops the whole log for flushed segments that are beyond it.
    pub fn jump_to(&mut self, segments: S) -> Result<(), Fault> {
        let (point, id) = (segments.manifest().point, segments.manifest().id);
        self.log.reset(point)?;
        self.tail = Tail::starting_after(point);
        self.forget_syncs_after(point.position);
        self.adopt(segments);
        (self.durable, self.flushed, self.unflushed_bytes) = (point.position, id, 0);
        Ok(())
    }

    /// Starts an fsync unless one is under way. Whatever is appended meanwhile shares the next.
    pub fn sync(&mut self) -> Result<Option<Effect<L, S>>, Fault> {
        if self.syncing.is_some() || self.durable == self.last() {
            return Ok(None);
        }
        self.syncing = Some(self.last());
        Ok(Some(Effect::Sync(self.log.syncer()?)))
    }

    pub fn on_synced(&mut self) {
        self.durable = self.durable.max(self.syncing.take().unwrap_or_default());
    }

    pub fn flush_if_due(&mut self, now: Moment, policy: &Policy) -> Option<Effect<L, S>> {
        if self.flushing || self.flushed >= self.manifest().id {
            self.flush_due = None;
            return None;
        }
        let due = *self.flush_due.get_or_insert(now + policy.flush_delay);
        if now < due && self.unflushed_bytes < policy.flush_bytes {
            return None;
        }
        (self.flushing, self.flush_due, self.unflushed_bytes) = (true, None, 0);
        Some(Effect::Flush(self.segments.clone()))
    }

    pub fn flush_due(&self) -> Option<Moment> {
        self.flush_due
    }

    pub fn hasten_flush(&mut self, now: Moment) {
        self.flush_due = Some(now);
    }

    pub fn on_flushed(&mut self, manifest: &Manifest, policy: &Policy) -> Result<(), Fault> {
        self.flushing = false;
        if manifest.id <= self.flushed {
            return Ok(());
        }
        self.flushed = manifest.id;
        if self.log.size_bytes() < policy.kept_log_bytes {
            return Ok(());
        }
        self.log.trim_through(manifest.point.position)
    }

    pub fn is_flushed(&self, manifest: ManifestId) -> bool {
        self.flushed >= manifest
    }

    /// What the copy holds in memory that a refresh and a flush would free.
    pub fn held_bytes(&self) -> u64 {
        self.unflushed_bytes + self.tail.bytes_after(self.tail.base())
    }
}
