//! Documents that a compound query may yet match, with the scores that they have gathered so far.

use super::{Batch, Doc, NO_FLOOR, NO_MATCH, Scorer};

/// Scores add up in `f64` and are rounded once, as in Lucene, so that the order of clauses does not matter.
#[derive(Default)]
pub(super) struct Candidates {
    pub docs: Vec<Doc>,
    pub sums: Vec<f64>,
    probed: Vec<f32>,
}

impl Candidates {
    pub fn start_from(&mut self, batch: &mut Batch) {
        std::mem::swap(&mut self.docs, &mut batch.docs);
        self.sums.clear();
        self.sums.extend(batch.scores.iter().copied().map(f64::from));
    }

    pub fn start_unscored(&mut self, docs: &[Doc]) {
        docs.clone_into(&mut self.docs);
        self.sums.clear();
        self.sums.resize(docs.len(), 0.0);
    }

    /// Changes each candidate's sum by what a clause says of it, which is its score or `NO_MATCH`.
    pub fn combine(&mut self, clause: &mut dyn Scorer, addend: impl Fn(f32) -> f32) {
        self.probed.resize(self.docs.len(), NO_MATCH);
        if !self.docs.is_empty() {
            clause.probe(&self.docs, &mut self.probed);
        }
        for (sum, &score) in self.sums.iter_mut().zip(&self.probed) {
            *sum += f64::from(addend(score));
        }
    }

    /// What the clause last combined said of each candidate.
    pub fn probed(&self) -> &[f32] {
        &self.probed
    }

    /// Drops the candidates that were ruled out, and those that `headroom` more would not lift above the floor.
    pub fn prune(&mut self, headroom: f64, floor: f32) {
        let mut kept = 0;
        for index in 0..self.docs.len() {
            let (doc, sum) = (self.docs[index], self.sums[index]);
            (self.docs[kept], self.sums[kept]) = (doc, sum);
            kept += usize::from((sum + headroom) as f32 > floor);
        }
        self.docs.truncate(kept);
        self.sums.truncate(kept);
    }

    pub fn finish(&mut self, floor: f32, out: &mut Batch) {
        self.prune(0.0, floor);
        std::mem::swap(&mut self.docs, &mut out.docs);
        out.scores.clear();
        out.scores.extend(self.sums.iter().map(|&sum| sum as f32));
    }

    /// Answers a probe of `docs`, among which the candidates are.
    pub fn answer(&self, docs: &[Doc], scores: &mut [f32]) {
        let mut survivors = self.docs.iter().zip(&self.sums).peekable();
        for (doc, score) in docs.iter().zip(scores) {
            *score = survivors.next_if(|&(survivor, _)| survivor == doc).map_or(NO_MATCH, |(_, &sum)| sum as f32);
        }
    }
}

/// A bound on the sum of some clauses' scores, less one clause's.
pub(super) fn without(total: f64, bound: f64) -> f64 {
    /// Beyond this, the other clauses' share may have been lost in rounding.
    const MAX_EXACT_TOTAL: f64 = 1e8;
    if total > MAX_EXACT_TOTAL { total } else { (total - bound).max(0.0) }
}

/// What one clause must score for a document to pass `floor`, if the other clauses add at most `others`.
pub(super) fn floor_for_clause(floor: f32, others: f64) -> f32 {
    /// Covers the rounding of the sum, and of this difference.
    const SLACK: f64 = 1e-6;
    if others == 0.0 || floor == NO_FLOOR {
        return floor;
    }
    (f64::from(floor) - others - SLACK * (f64::from(floor.abs()) + others)) as f32
}
