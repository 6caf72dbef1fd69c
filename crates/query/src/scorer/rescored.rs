//! Gives another scorer's matches new scores, or drops them.

use super::{Batch, BoxedScorer, Doc, NO_FLOOR, NO_MATCH, Scorer, Window};

/// Scorers that a rescoring may probe for the documents that it is given. An absent one matches nothing.
pub type Helpers<'a> = [Option<BoxedScorer<'a>>];

pub struct Rescored<'a, R, B> {
    inner: BoxedScorer<'a>,
    helpers: Vec<Option<BoxedScorer<'a>>>,
    rescore: R,
    bound: B,
    matched: Batch,
    /// The last floor, and the inner one that it means.
    floors: (f32, f32),
}

impl<'a, R, B> Rescored<'a, R, B>
where
    R: FnMut(&[Doc], &mut [f32], &mut Helpers<'a>) + 'a,
    B: Fn(f32) -> f32 + 'a,
{
    /// `rescore` overwrites the scores of at least one match, perhaps with `NO_MATCH`. `bound` maps the inner bound,
    /// and never falls as that rises.
    pub fn boxed(
        inner: BoxedScorer<'a>,
        helpers: Vec<Option<BoxedScorer<'a>>>,
        bound: B,
        rescore: R,
    ) -> BoxedScorer<'a> {
        Box::new(Self { inner, helpers, rescore, bound, matched: Batch::default(), floors: (NO_FLOOR, NO_FLOOR) })
    }
}

impl<R, B: Fn(f32) -> f32> Rescored<'_, R, B> {
    /// The greatest inner score that cannot pass the floor. Floats that are not negative are in the order of their bits.
    fn inner_floor(&mut self, floor: f32) -> f32 {
        if floor != self.floors.0 {
            let fails = |bits: u32| bits < f32::INFINITY.to_bits() && (self.bound)(f32::from_bits(bits)) <= floor;
            let raise = |bits: u32, place: u32| if fails(bits | 1 << place) { bits | 1 << place } else { bits };
            self.floors = (floor, if fails(0) { f32::from_bits((0..31).rev().fold(0, raise)) } else { NO_FLOOR });
        }
        self.floors.1
    }
}

impl<'a, R, B> Scorer for Rescored<'a, R, B>
where
    R: FnMut(&[Doc], &mut [f32], &mut Helpers<'a>),
    B: Fn(f32) -> f32,
{
    fn first_possible(&mut self, from: Doc) -> Doc {
        self.inner.first_possible(from)
    }

    fn bound(&mut self, window: Window) -> f32 {
        (self.bound)(self.inner.bound(window))
    }

    fn density(&mut self, window: Window, floor: f32) -> f32 {
        let floor = self.inner_floor(floor);
        self.inner.density(window, floor)
    }

    fn collect(&mut self, window: Window, floor: f32, out: &mut Batch) {
        let inner_floor = self.inner_floor(floor);
        self.inner.collect(window, inner_floor, out);
        if floor != NO_FLOOR {
            out.retain(|_, score| (self.bound)(score) > floor);
        }
        if !out.docs.is_empty() {
            (self.rescore)(&out.docs, &mut out.scores, &mut self.helpers);
            out.retain(|_, score| score != NO_MATCH);
        }
    }

    fn probe(&mut self, docs: &[Doc], scores: &mut [f32]) {
        self.inner.probe(docs, scores);
        docs.clone_into(&mut self.matched.docs);
        (*scores).clone_into(&mut self.matched.scores);
        self.matched.retain(|_, score| score != NO_MATCH);
        if !self.matched.docs.is_empty() {
            (self.rescore)(&self.matched.docs, &mut self.matched.scores, &mut self.helpers);
        }
        scores
            .iter_mut()
            .filter(|score| **score != NO_MATCH)
            .zip(&self.matched.scores)
            .for_each(|(score, new)| *score = *new);
    }

    fn rewind(&mut self) {
        self.helpers.iter_mut().flatten().chain([&mut self.inner]).for_each(|scorer| scorer.rewind());
    }
}
