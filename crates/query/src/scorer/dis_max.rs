//! Clauses of which the best counts in full, and the others by a tie breaker.

use super::candidates::{floor_for_clause, without};
use super::{Batch, BoxedScorer, Doc, END, MAX_WINDOW, NO_FLOOR, NO_MATCH, Scorer, Window};
use crate::bits::Bits;

pub struct DisMax<'a> {
    clauses: Vec<BoxedScorer<'a>>,
    tie_breaker: f64,
    /// By offset in the window, or by place in a probe. Both are clear between calls.
    proposed: Bits,
    tallies: Vec<Tally>,
    probed: Vec<f32>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    best: f32,
    others: f64,
}

impl Tally {
    #[inline]
    fn add(&mut self, score: f32) {
        self.others += f64::from(score.min(self.best));
        self.best = score.max(self.best);
    }

    #[inline]
    fn score(self, tie_breaker: f64) -> f32 {
        if tie_breaker == 0.0 { self.best } else { (f64::from(self.best) + self.others * tie_breaker) as f32 }
    }
}

impl<'a> DisMax<'a> {
    pub fn new(clauses: Vec<BoxedScorer<'a>>, tie_breaker: f32) -> Self {
        let (tie_breaker, proposed) = (tie_breaker.into(), Bits::new(MAX_WINDOW));
        Self { clauses, tie_breaker, proposed, tallies: Vec::new(), probed: Vec::new() }
    }
}

impl Scorer for DisMax<'_> {
    fn first_possible(&mut self, from: Doc) -> Doc {
        self.clauses.iter_mut().map(|clause| clause.first_possible(from)).fold(END, Doc::min)
    }

    fn bound(&mut self, window: Window) -> f32 {
        let mut tally = Tally::default();
        self.clauses.iter_mut().for_each(|clause| tally.add(clause.bound(window)));
        tally.score(self.tie_breaker)
    }

    fn density(&mut self, window: Window, floor: f32) -> f32 {
        let floor = if self.tie_breaker == 0.0 { floor } else { NO_FLOOR };
        self.clauses.iter_mut().map(|clause| clause.density(window, floor)).sum()
    }

    fn collect(&mut self, window: Window, floor: f32, out: &mut Batch) {
        let is_shared = self.tie_breaker > 0.0 && floor != NO_FLOOR;
        let total: f64 =
            self.clauses.iter_mut().filter(|_| is_shared).map(|clause| f64::from(clause.bound(window))).sum();
        for clause in &mut self.clauses {
            let bound = if floor == NO_FLOOR { 0.0 } else { clause.bound(window) };
            let floor = if is_shared { floor_for_clause(floor, without(total, bound.into())) } else { floor };
            if bound <= floor {
                continue;
            }
            clause.collect(window, floor, out);
            for (doc, &score) in out.docs.iter().zip(&out.scores).filter(|(_, score)| **score > floor) {
                let offset = doc - window.start;
                if self.tallies.len() <= offset as usize {
                    self.tallies.resize(window.len(), Tally::default());
                }
                self.proposed.insert(offset);
                self.tallies[offset as usize].add(score);
            }
        }
        out.clear();
        self.proposed.drain_into(window.start, &mut out.docs);
        let tallies = out.docs.iter().map(|doc| std::mem::take(&mut self.tallies[(doc - window.start) as usize]));
        out.scores.extend(tallies.map(|tally| tally.score(self.tie_breaker)));
    }

    fn probe(&mut self, docs: &[Doc], scores: &mut [f32]) {
        self.tallies.resize(self.tallies.len().max(docs.len()), Tally::default());
        self.probed.resize(docs.len(), NO_MATCH);
        scores.fill(NO_MATCH);
        for clause in &mut self.clauses {
            clause.probe(docs, &mut self.probed);
            for (place, &score) in self.probed.iter().enumerate().filter(|(_, score)| **score != NO_MATCH) {
                self.tallies[place].add(score);
                scores[place] = 0.0;
            }
        }
        let tallies = self.tallies.iter_mut().map(std::mem::take);
        scores.iter_mut().zip(tallies).for_each(|(score, tally)| *score += tally.score(self.tie_breaker));
    }

    fn rewind(&mut self) {
        self.clauses.iter_mut().for_each(|clause| clause.rewind());
    }
}
