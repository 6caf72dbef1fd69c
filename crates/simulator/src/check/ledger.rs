//! A shard's one true history: every entry that any copy has ever taken for committed.

use std::collections::BTreeMap;

use skerry_model::log::{Change, LogEntry, LogPoint, Operation};
use skerry_model::{Position, SeqNo};

use crate::disk::Contents;

#[derive(Default)]
pub struct Ledger {
    /// What the shard started with, if it was made from others.
    pub seed: Contents,
    entries: Vec<LogEntry>,
    changes: BTreeMap<String, Vec<Position>>,
    next_seq_no: SeqNo,
}

impl Ledger {
    pub fn starting_from(seed: Contents) -> Self {
        Self {
            entries: vec![LogEntry { point: seed.manifest.point, operation: Operation::TermMarker }],
            changes: seed.documents.keys().map(|id| (id.clone(), Vec::new())).collect(),
            next_seq_no: seed.manifest.next_seq_no,
            seed,
        }
    }

    pub fn end(&self) -> Position {
        Position(self.entries.len() as u64)
    }

    pub fn last(&self) -> LogPoint {
        self.point_at(self.end()).unwrap_or_default()
    }

    fn entry(&self, position: Position) -> Option<&LogEntry> {
        self.entries.get((position.0 as usize).checked_sub(1)?)
    }

    fn point_at(&self, position: Position) -> Option<LogPoint> {
        self.entry(position).map(|entry| entry.point)
    }

    pub fn holds(&self, point: LogPoint) -> bool {
        point == LogPoint::default() || self.point_at(point.position) == Some(point)
    }

    /// A change that `is_copied` keeps the stamp that its source gave it.
    pub fn push(&mut self, entry: LogEntry, is_copied: bool) {
        let point = entry.point;
        assert_eq!(point.position, self.end().next(), "invariant 4: the committed log has a gap");
        if let Some(change) = entry.change() {
            let stamp = (change.stamp.seq_no, change.stamp.primary_term);
            assert!(is_copied || stamp == (self.next_seq_no, point.term), "invariant 5: the wrong stamp at {point:?}");
            self.next_seq_no = self.next_seq_no.max(stamp.0.next());
            self.changes.entry(change.id.clone()).or_default().push(point.position);
        }
        self.entries.push(entry);
    }

    /// Each state that a document has had, oldest first, with the position that began it.
    pub fn states(&self, id: &str) -> impl DoubleEndedIterator<Item = (Position, Option<&Change>)> {
        let changes = self.changes.get(id).into_iter().flatten();
        let changed = changes.map(|&at| (at, self.entry(at).and_then(LogEntry::change)));
        [(Position(0), self.seed.documents.get(id))].into_iter().chain(changed)
    }

    /// In the order of their ids.
    pub fn last_changes(&self) -> impl Iterator<Item = &Change> {
        self.changes.keys().filter_map(|id| self.state_at(id, self.end()))
    }

    pub fn state_at(&self, id: &str, position: Position) -> Option<&Change> {
        self.states(id).rfind(|(at, _)| *at <= position)?.1
    }

    pub fn assert_matches(&self, contents: &Contents) {
        let point = contents.manifest.point;
        assert!(self.holds(point), "invariant 6: a manifest at {point:?}, which is not committed");
        let expected = self.changes.keys().filter_map(|id| self.state_at(id, point.position));
        assert!(expected.eq(contents.documents.values()), "invariant 6: the wrong documents at {point:?}");
    }
}
