//! The newest entries of a log, in memory, by position and by document id.

use std::collections::VecDeque;

use foldhash::HashMap;
use skerry_model::Position;
use skerry_model::log::{Change, LogEntry, LogPoint, TermHistory};

pub(super) struct Tail {
    history: TermHistory,
    entries: VecDeque<LogEntry>,
    /// The running total of weights at the base, then at each entry.
    totals: VecDeque<u64>,
    newest: HashMap<String, Position>,
}

impl Tail {
    pub fn starting_after(base: LogPoint) -> Self {
        Self {
            history: TermHistory::starting_after(base),
            entries: VecDeque::new(),
            totals: VecDeque::from([0]),
            newest: HashMap::default(),
        }
    }

    pub fn history(&self) -> &TermHistory {
        &self.history
    }

    pub fn base(&self) -> Position {
        self.history.base().position
    }

    pub fn last(&self) -> LogPoint {
        self.history.last()
    }

    /// How many of the entries are at or before a position.
    fn count_through(&self, position: Position) -> usize {
        (position.0.saturating_sub(self.base().0) as usize).min(self.entries.len())
    }

    pub fn bytes_between(&self, after: Position, through: Position) -> u64 {
        self.totals[self.count_through(through)].saturating_sub(self.totals[self.count_through(after)])
    }

    pub fn bytes_after(&self, position: Position) -> u64 {
        self.bytes_between(position, self.last().position)
    }

    pub fn after(&self, position: Position) -> impl Iterator<Item = &LogEntry> {
        self.entries.range(self.count_through(position)..)
    }

    /// The entries after a position, in order, without copying them.
    pub fn slices_after(&self, position: Position) -> impl Iterator<Item = &[LogEntry]> {
        let (front, back) = self.entries.as_slices();
        let skipped = self.count_through(position);
        let from_front = skipped.min(front.len());
        [&front[from_front..], &back[skipped - from_front..]].into_iter().filter(|slice| !slice.is_empty())
    }

    /// The last change to a document, and where it is.
    pub fn newest(&self, id: &str) -> Option<(Position, &Change)> {
        let position = *self.newest.get(id)?;
        Some((position, self.entries[self.count_through(position) - 1].change()?))
    }

    pub fn push(&mut self, entry: LogEntry) {
        assert_eq!(entry.point.position, self.last().position.next(), "a log has no gaps");
        if let Some(change) = entry.change() {
            self.newest.insert(change.id.clone(), entry.point.position);
        }
        self.history.push(entry.point);
        self.totals.push_back(self.totals[self.entries.len()] + entry.weight_bytes());
        self.entries.push_back(entry);
    }

    pub fn truncate_after(&mut self, position: Position) {
        // Rare, and an id's earlier change must become its newest again: rebuild.
        let kept = self.count_through(position);
        let old = std::mem::replace(self, Self::starting_after(self.history.base()));
        old.entries.into_iter().take(kept).for_each(|entry| self.push(entry));
    }

    pub fn drop_through(&mut self, position: Position) {
        let dropped = self.count_through(position);
        if dropped == 0 {
            return;
        }
        self.history.trim_through(self.entries[dropped - 1].point.position);
        self.entries.drain(..dropped);
        self.totals.drain(..dropped);
        self.newest.retain(|_, newest| *newest > position);
        if self.entries.is_empty() {
            // An idle shard keeps no memory from its last burst.
            *self = Self::starting_after(self.history.base());
        }
    }
}
