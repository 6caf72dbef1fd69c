//! What a shard's log holds. A shard's segments are a function of its committed log.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{MappingVersion, Position, SeqNo, Term};

/// Names one log entry among all that any copy ever held: one term has one primary, which writes each position once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LogPoint {
    pub term: Term,
    pub position: Position,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogEntry {
    pub point: LogPoint,
    pub operation: Operation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operation {
    /// A primary's first entry. Committing it commits everything before it.
    TermMarker,
    Change(Change),
    /// The target of a reshard holds its share of a source shard's log up to this position.
    Followed {
        source: u32,
        through: Position,
    },
}

/// A document's new state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub id: String,
    pub routing: Option<String>,
    pub stamp: Stamp,
    /// Whether a live document had this id. When none had, the engine need not look for one to delete.
    pub replaces: bool,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// The `_source`, byte for byte, and the mapping that accepted it.
    Source { source: Bytes, mapping_version: MappingVersion },
    /// The primary's wall clock starts the `gc_deletes` period, in which the id keeps its version.
    Deleted { at_ms: u64 },
}

/// What clients see of a document's history: `_version`, `_seq_no` and `_primary_term`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub version: u64,
    pub seq_no: SeqNo,
    pub primary_term: Term,
}

/// The last thing that happened to an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Latest {
    pub stamp: Stamp,
    /// When it was deleted, if it was.
    pub deleted_at_ms: Option<u64>,
}

/// A live document, as a GET returns it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredDocument {
    pub routing: Option<String>,
    pub stamp: Stamp,
    pub source: Bytes,
}

impl LogEntry {
    pub fn change(&self) -> Option<&Change> {
        match &self.operation {
            Operation::Change(change) => Some(change),
            Operation::TermMarker | Operation::Followed { .. } => None,
        }
    }

    pub fn followed(&self) -> Option<(u32, Position)> {
        match self.operation {
            Operation::Followed { source, through } => Some((source, through)),
            Operation::TermMarker | Operation::Change(_) => None,
        }
    }

    /// Roughly what the entry costs in memory, for the bounds on queues.
    pub fn weight_bytes(&self) -> u64 {
        let payload = self.change().map_or(0, |change| change.id.len() + change.source().map_or(0, Bytes::len));
        (size_of::<Self>() + payload) as u64
    }
}

impl Change {
    pub fn source(&self) -> Option<&Bytes> {
        match &self.content {
            Content::Source { source, .. } => Some(source),
            Content::Deleted { .. } => None,
        }
    }

    /// The value that decides which shard it belongs to.
    pub fn routed_by(&self) -> &str {
        self.routing.as_deref().unwrap_or(&self.id)
    }

    pub fn latest(&self) -> Latest {
        let deleted_at_ms = match self.content {
            Content::Deleted { at_ms } => Some(at_ms),
            Content::Source { .. } => None,
        };
        Latest { stamp: self.stamp, deleted_at_ms }
    }

    pub fn document(&self) -> Option<StoredDocument> {
        let source = self.source()?.clone();
        Some(StoredDocument { routing: self.routing.clone(), stamp: self.stamp, source })
    }
}

/// The term of every entry in a log, in a few numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TermHistory {
    /// The last entry that the log no longer holds, or zero.
    base: LogPoint,
    /// The last entry of each term after `base`, in order.
    ends: Vec<LogPoint>,
}

impl TermHistory {
    pub fn starting_after(base: LogPoint) -> Self {
        Self { base, ends: Vec::new() }
    }

    pub fn base(&self) -> LogPoint {
        self.base
    }

    pub fn last(&self) -> LogPoint {
        self.ends.last().copied().unwrap_or(self.base)
    }

    /// The point at a position from `base` to `last`.
    pub fn point_at(&self, position: Position) -> Option<LogPoint> {
        if position <= self.base.position {
            return (position == self.base.position).then_some(self.base);
        }
        let end = self.ends.iter().find(|end| position <= end.position)?;
        Some(LogPoint { term: end.term, position })
    }

    pub fn holds(&self, point: LogPoint) -> bool {
        self.point_at(point.position) == Some(point)
    }

    /// The last position at which both logs are known to hold the same entry, and so the same history before it.
    pub fn last_shared(&self, other: &Self) -> Option<Position> {
        let ends = [self, other].into_iter().flat_map(|log| log.ends.iter().chain([&log.base]));
        ends.filter(|&&end| self.holds(end) && other.holds(end)).map(|end| end.position).max()
    }

    pub fn push(&mut self, point: LogPoint) {
        match self.ends.last_mut() {
            Some(end) if end.term == point.term => *end = point,
            _ => self.ends.push(point),
        }
    }

    /// Forgets the entries after a position that the log holds.
    pub fn truncate_after(&mut self, position: Position) {
        if let Some(last) = self.point_at(position) {
            self.ends.retain(|end| end.position < position);
            if last != self.base {
                self.push(last);
            }
        }
    }

    /// Forgets the entries up to a position that the log holds.
    pub fn trim_through(&mut self, position: Position) {
        if let Some(base) = self.point_at(position) {
            self.base = base;
            self.ends.retain(|end| end.position > position);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(terms: &[u64]) -> TermHistory {
        let mut history = TermHistory::default();
        for (position, &term) in (1..).zip(terms) {
            history.push(LogPoint { term: Term(term), position: Position(position) });
        }
        history
    }

    #[test]
    fn logs_share_everything_up_to_their_first_difference() {
        for (case, ours, theirs, shared) in [
            ("equal", &[1, 1, 2][..], &[1, 1, 2][..], 3),
            ("one is shorter", &[1, 1], &[1, 1, 1, 2], 2),
            ("an old primary wrote on", &[1, 1, 1, 1], &[1, 1, 2], 2),
            ("each has a term that the other lacks", &[1, 2, 2], &[1, 1, 3], 1),
            ("nothing in common", &[1], &[2], 0),
        ] {
            assert_eq!(log(ours).last_shared(&log(theirs)), Some(Position(shared)), "{case}");
            assert_eq!(log(theirs).last_shared(&log(ours)), Some(Position(shared)), "{case}, mirrored");
        }
    }

    #[test]
    fn a_log_trimmed_past_the_end_of_another_shares_nothing_that_can_be_shown() {
        let mut ahead = log(&[1, 1, 2, 2]);
        ahead.trim_through(Position(3));
        assert_eq!(ahead.last_shared(&log(&[1, 1])), None);
        assert_eq!(ahead.last_shared(&log(&[1, 1, 2])), Some(Position(3)));
    }

    #[test]
    fn truncating_leaves_the_history_of_the_shorter_log() {
        let terms = [1, 1, 2, 2, 4];
        for keep in 0..=terms.len() {
            let mut history = log(&terms);
            history.truncate_after(Position(keep as u64));
            assert_eq!(history, log(&terms[..keep]));
        }
    }
}
