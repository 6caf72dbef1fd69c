//! Clauses that must all match, with perhaps one that only adds to the score and one that must not match.

use super::candidates::{Candidates, floor_for_clause, without};
use super::{Batch, BoxedScorer, Doc, END, NO_FLOOR, NO_MATCH, Scorer, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Required,
    Optional,
    Excluded,
}

/// In each window the sparsest clause proposes documents, and the others leap to them.
pub struct Conjunction<'a> {
    clauses: Vec<Clause<'a>>,
    candidates: Candidates,
}

struct Clause<'a> {
    scorer: BoxedScorer<'a>,
    role: Role,
    /// In the current window.
    bound: f64,
    /// In the current window. Infinite for a clause that cannot lead.
    density: f32,
}

impl<'a> Conjunction<'a> {
    /// At least one clause is required, and at most one optional.
    pub fn new(clauses: impl IntoIterator<Item = (Role, BoxedScorer<'a>)>) -> Self {
        let clause = |(role, scorer)| Clause { scorer, role, bound: 0.0, density: 0.0 };
        Self { clauses: clauses.into_iter().map(clause).collect(), candidates: Candidates::default() }
    }

    /// Puts the clauses in the order in which to ask them, and returns the sum of their bounds.
    fn arrange(&mut self, window: Window, floor: f32) -> f64 {
        for clause in &mut self.clauses {
            let is_needed = floor != NO_FLOOR && clause.role != Role::Excluded;
            clause.bound = if is_needed { clause.scorer.bound(window).into() } else { 0.0 };
        }
        let total: f64 = self.clauses.iter().map(|clause| clause.bound).sum();
        for clause in &mut self.clauses {
            let own_floor = floor_for_clause(floor, without(total, clause.bound));
            // Once the others cannot pass the floor without it, an optional clause is as good as required.
            let can_lead = clause.role == Role::Required || (clause.role == Role::Optional && own_floor >= 0.0);
            clause.density = if can_lead { clause.scorer.density(window, own_floor) } else { f32::INFINITY };
        }
        self.clauses.sort_by(|a, b| a.density.total_cmp(&b.density));
        total
    }
}

impl Clause<'_> {
    fn apply(&mut self, candidates: &mut Candidates) {
        let scorer = &mut *self.scorer;
        match self.role {
            Role::Required => candidates.combine(scorer, |score| score),
            Role::Optional => candidates.combine(scorer, |score| score.max(0.0)),
            Role::Excluded => candidates.combine(scorer, |score| if score == NO_MATCH { 0.0 } else { NO_MATCH }),
        }
    }
}

impl Scorer for Conjunction<'_> {
    fn first_possible(&mut self, from: Doc) -> Doc {
        let required = self.clauses.iter_mut().filter(|clause| clause.role == Role::Required);
        required.fold(from, |from, clause| if from == END { END } else { clause.scorer.first_possible(from) })
    }

    fn bound(&mut self, window: Window) -> f32 {
        let scoring = self.clauses.iter_mut().filter(|clause| clause.role != Role::Excluded);
        scoring.map(|clause| f64::from(clause.scorer.bound(window))).sum::<f64>() as f32
    }

    fn density(&mut self, window: Window, floor: f32) -> f32 {
        self.arrange(window, floor);
        self.clauses[0].density
    }

    fn collect(&mut self, window: Window, floor: f32, out: &mut Batch) {
        let mut headroom = self.arrange(window, floor);
        let Some((lead, others)) = self.clauses.split_first_mut() else { return };
        headroom = without(headroom, lead.bound);
        lead.scorer.collect(window, floor_for_clause(floor, headroom), out);
        self.candidates.start_from(out);
        for (index, clause) in others.iter_mut().enumerate() {
            if index > 0 || floor != NO_FLOOR {
                self.candidates.prune(headroom, floor);
            }
            clause.apply(&mut self.candidates);
            headroom = without(headroom, clause.bound);
        }
        self.candidates.finish(floor, out);
    }

    fn probe(&mut self, docs: &[Doc], scores: &mut [f32]) {
        self.arrange(Window::around(docs), NO_FLOOR);
        self.candidates.start_unscored(docs);
        for clause in &mut self.clauses {
            clause.apply(&mut self.candidates);
            self.candidates.prune(0.0, NO_FLOOR);
        }
        self.candidates.answer(docs, scores);
    }

    fn rewind(&mut self) {
        self.clauses.iter_mut().for_each(|clause| clause.scorer.rewind());
    }
}
