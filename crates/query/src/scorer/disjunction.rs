//! Clauses of which some number must match, by MaxScore.
//!
//! In each window, the clauses that cannot lift a document over the floor between them are *minor*. Only the others
//! propose documents, and minor clauses are asked about those that can still make it.

use super::candidates::{Candidates, floor_for_clause, without};
use super::{Batch, BoxedScorer, Doc, END, MAX_WINDOW, NO_FLOOR, NO_MATCH, Scorer, Window};
use crate::bits::Bits;

pub struct Disjunction<'a> {
    clauses: Vec<Clause<'a>>,
    minimum: usize,
    candidates: Candidates,
    /// By offset in the window: who was proposed, and with what sum. Both are clear between calls.
    proposed: Bits,
    sums: Vec<f64>,
    /// By offset in the window, how many clauses match. Only kept when more than one must.
    matches: Vec<u16>,
}

struct Clause<'a> {
    scorer: BoxedScorer<'a>,
    /// These two are for the current window.
    bound: f64,
    density: f32,
}

impl<'a> Disjunction<'a> {
    /// `minimum` is from 1 to the number of clauses.
    pub fn new(clauses: Vec<BoxedScorer<'a>>, minimum: usize) -> Self {
        Self {
            clauses: clauses.into_iter().map(|scorer| Clause { scorer, bound: 0.0, density: 0.0 }).collect(),
            minimum,
            candidates: Candidates::default(),
            proposed: Bits::new(MAX_WINDOW),
            sums: Vec::new(),
            matches: Vec::new(),
        }
    }

    /// Moves the minor clauses to the front, least useful first, and returns how many they are.
    fn arrange(&mut self, window: Window, floor: f32) -> usize {
        for clause in &mut self.clauses {
            clause.bound = if floor == NO_FLOOR { 0.0 } else { clause.scorer.bound(window).into() };
            clause.density = clause.scorer.density(window, NO_FLOOR).max(f32::MIN_POSITIVE);
        }
        let worth = |clause: &Clause| clause.bound / f64::from(clause.density);
        self.clauses.sort_by(|a, b| worth(a).total_cmp(&worth(b)).then(b.density.total_cmp(&a.density)));
        let mut sum = 0.0;
        let within_floor = self.clauses.iter().take_while(|clause| {
            sum += clause.bound;
            sum as f32 <= floor
        });
        // Too few clauses to make a match are minor, whatever they score.
        within_floor.count().max(self.minimum - 1)
    }

    /// Makes candidates of what the clauses from `first` on match.
    fn propose(&mut self, first: usize, window: Window, floor: f32, batch: &mut Batch) {
        let total: f64 = self.clauses.iter().map(|clause| clause.bound).sum();
        let is_alone = first + 1 == self.clauses.len();
        for clause in &mut self.clauses[first..] {
            clause.scorer.collect(window, floor_for_clause(floor, without(total, clause.bound)), batch);
            if self.minimum > 1 {
                batch.docs.iter().for_each(|doc| self.matches[(doc - window.start) as usize] += 1);
            }
            if is_alone {
                return self.candidates.start_from(batch);
            }
            self.sums.resize(self.sums.len().max(window.len()), 0.0);
            for (doc, &score) in batch.docs.iter().zip(&batch.scores) {
                self.proposed.insert(doc - window.start);
                self.sums[(doc - window.start) as usize] += f64::from(score);
            }
        }
        let Candidates { docs, sums, .. } = &mut self.candidates;
        docs.clear();
        self.proposed.drain_into(window.start, docs);
        sums.clear();
        sums.extend(docs.iter().map(|doc| std::mem::take(&mut self.sums[(doc - window.start) as usize])));
    }

    fn forget_matches(&mut self, window: Window) {
        if self.minimum > 1 {
            self.matches.clear();
            self.matches.resize(window.len(), 0);
        }
    }

    /// Counts the clause just probed, and rules out the candidates that `remaining` more cannot bring to the minimum.
    fn count_matches(&mut self, window: Window, remaining: usize) {
        for index in 0..self.candidates.docs.len() {
            let matches = &mut self.matches[(self.candidates.docs[index] - window.start) as usize];
            *matches += u16::from(self.candidates.probed()[index] != NO_MATCH);
            if usize::from(*matches) + remaining < self.minimum {
                self.candidates.sums[index] = NO_MATCH.into();
            }
        }
    }
}

impl Scorer for Disjunction<'_> {
    fn first_possible(&mut self, from: Doc) -> Doc {
        let mut first = END;
        // The densest clause is at the front, and usually settles it.
        for clause in &mut self.clauses {
            first = first.min(clause.scorer.first_possible(from));
            if first < from.saturating_add(MAX_WINDOW / 8) {
                return from;
            }
        }
        first
    }

    fn bound(&mut self, window: Window) -> f32 {
        self.clauses.iter_mut().map(|clause| f64::from(clause.scorer.bound(window))).sum::<f64>() as f32
    }

    fn density(&mut self, window: Window, floor: f32) -> f32 {
        let minor = self.arrange(window, floor);
        self.clauses[minor..].iter().map(|clause| clause.density).sum()
    }

    fn collect(&mut self, window: Window, floor: f32, out: &mut Batch) {
        let minor = self.arrange(window, floor);
        self.forget_matches(window);
        self.propose(minor, window, floor, out);
        let mut headroom: f64 = self.clauses[..minor].iter().map(|clause| clause.bound).sum();
        for index in (0..minor).rev() {
            self.candidates.prune(headroom, floor);
            self.candidates.combine(&mut *self.clauses[index].scorer, |score| score.max(0.0));
            headroom = without(headroom, self.clauses[index].bound);
            if self.minimum > 1 {
                self.count_matches(window, index);
            }
        }
        self.candidates.finish(floor, out);
    }

    fn probe(&mut self, docs: &[Doc], scores: &mut [f32]) {
        let window = Window::around(docs);
        self.forget_matches(window);
        self.candidates.start_unscored(docs);
        // Until the end, a score only tells whether some clause matches.
        scores.fill(NO_MATCH);
        for index in (0..self.clauses.len()).rev() {
            self.candidates.combine(&mut *self.clauses[index].scorer, |score| score.max(0.0));
            scores
                .iter_mut()
                .zip(self.candidates.probed())
                .for_each(|(best, &score)| *best = if score > *best { score } else { *best });
            if self.minimum > 1 {
                self.count_matches(window, index);
            }
        }
        let sums = scores.iter_mut().zip(&self.candidates.sums);
        sums.for_each(|(score, &sum)| *score = if *score == NO_MATCH { NO_MATCH } else { sum as f32 });
    }

    fn rewind(&mut self) {
        self.clauses.iter_mut().for_each(|clause| clause.scorer.rewind());
    }
}
