//! Stands in for the engine's writer: it folds the entries that it is given into new segments.

use std::rc::Rc;
use std::sync::Arc;

use skerry_model::Term;
use skerry_model::log::{LogEntry, Operation};
use skerry_model::manifest::ManifestId;

use crate::disk::Contents;

pub struct Indexer {
    term: Term,
    published: Contents,
    buffered: Vec<LogEntry>,
}

impl Indexer {
    pub fn new(term: Term, base: Contents) -> Self {
        Self { term, published: base, buffered: Vec::new() }
    }

    pub fn apply(&mut self, entries: Vec<LogEntry>) {
        self.buffered.extend(entries);
    }

    pub fn refresh(&mut self) -> Contents {
        let manifest = Arc::make_mut(&mut self.published.manifest);
        for entry in self.buffered.drain(..) {
            assert_eq!(entry.point.position, manifest.point.position.next(), "invariant 6: indexed out of order");
            manifest.point = entry.point;
            manifest.followed.extend(entry.followed());
            if let Operation::Change(change) = entry.operation {
                manifest.next_seq_no = change.stamp.seq_no.next().max(manifest.next_seq_no);
                Rc::make_mut(&mut self.published.documents).insert(change.id.clone(), change);
            }
        }
        self.merge()
    }

    /// The same documents under a new manifest.
    pub fn merge(&mut self) -> Contents {
        let manifest = Arc::make_mut(&mut self.published.manifest);
        manifest.id = ManifestId { term: self.term, generation: manifest.id.generation + 1 };
        self.published.clone()
    }
}
