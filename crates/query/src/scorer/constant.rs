//! Scorers that give every match the same score.

use std::sync::Arc;

use skerry_engine::{FieldDocs, Level};

use super::{Batch, BoxedScorer, Doc, Gap, NO_FLOOR, NO_MATCH, Scorer, Window, verdict};
use crate::bits::{Bits, count_bits};

/// Below this share of documents, leaping from one that has a field to the next beats asking of each.
const SPARSE_DENSITY: f32 = 0.1;

/// Matches everything, and scores 0.
pub struct AllScorer;

impl Scorer for AllScorer {
    fn first_possible(&mut self, from: Doc) -> Doc {
        from
    }

    fn density(&mut self, _: Window, _: f32) -> f32 {
        1.0
    }

    fn collect(&mut self, window: Window, _: f32, out: &mut Batch) {
        out.docs.clear();
        out.docs.extend(window.start..window.end);
        out.score_all(0.0);
    }

    fn probe(&mut self, _: &[Doc], scores: &mut [f32]) {
        scores.fill(0.0);
    }
}

/// Matches documents that were found beforehand, and scores 0.
pub struct BitsScorer(Arc<Bits>, Gap);

impl BitsScorer {
    pub fn boxed<'a>(bits: impl Into<Arc<Bits>>) -> BoxedScorer<'a> {
        Box::new(Self(bits.into(), Gap::default()))
    }
}

impl Scorer for BitsScorer {
    fn first_possible(&mut self, from: Doc) -> Doc {
        self.1.end_from(from, || self.0.first_from(from))
    }

    fn density(&mut self, window: Window, _: f32) -> f32 {
        self.0.count(window) as f32 / window.len() as f32
    }

    fn collect(&mut self, window: Window, _: f32, out: &mut Batch) {
        out.docs.clear();
        self.0.append_to(window, &mut out.docs);
        out.score_all(0.0);
    }

    fn probe(&mut self, docs: &[Doc], scores: &mut [f32]) {
        docs.iter().zip(scores).for_each(|(&doc, score)| *score = verdict(self.0.contains(doc)));
    }
}

/// Matches the documents of one nested object, and scores 0.
pub struct LevelScorer(Level, Gap);

impl LevelScorer {
    pub fn boxed<'a>(level: Level) -> BoxedScorer<'a> {
        Box::new(Self(level, Gap::default()))
    }
}

impl Scorer for LevelScorer {
    fn first_possible(&mut self, from: Doc) -> Doc {
        self.1.end_from(from, || self.0.parent_of(from))
    }

    fn density(&mut self, window: Window, _: f32) -> f32 {
        self.0.words().map_or(1.0, |words| count_bits(words, window) as f32 / window.len() as f32)
    }

    fn collect(&mut self, window: Window, _: f32, out: &mut Batch) {
        out.docs.clear();
        out.docs.extend(self.0.within(window.start..window.end));
        out.score_all(0.0);
    }

    fn probe(&mut self, docs: &[Doc], scores: &mut [f32]) {
        docs.iter().zip(scores).for_each(|(&doc, score)| *score = verdict(self.0.contains(doc)));
    }
}

/// Matches the documents that have a field, and scores 0.
pub struct ExistsScorer<'a> {
    pub docs: &'a FieldDocs,
    pub density: f32,
}

impl Scorer for ExistsScorer<'_> {
    fn first_possible(&mut self, from: Doc) -> Doc {
        self.docs.next_from(from)
    }

    fn density(&mut self, _: Window, _: f32) -> f32 {
        self.density
    }

    fn collect(&mut self, window: Window, _: f32, out: &mut Batch) {
        out.docs.clear();
        if self.density < SPARSE_DENSITY {
            let docs = std::iter::successors(Some(self.docs.next_from(window.start)), |&doc| {
                (doc + 1 < window.end).then(|| self.docs.next_from(doc + 1))
            });
            out.docs.extend(docs.take_while(|&doc| doc < window.end));
        } else {
            out.docs.extend((window.start..window.end).filter(|&doc| self.docs.contains(doc)));
        }
        out.score_all(0.0);
    }

    fn probe(&mut self, docs: &[Doc], scores: &mut [f32]) {
        docs.iter().zip(scores).for_each(|(&doc, score)| *score = verdict(self.docs.contains(doc)));
    }
}

/// Gives `score` to the matches of a filter.
pub struct ConstantScorer<'a> {
    pub filter: BoxedScorer<'a>,
    pub score: f32,
}

impl Scorer for ConstantScorer<'_> {
    fn first_possible(&mut self, from: Doc) -> Doc {
        self.filter.first_possible(from)
    }

    fn bound(&mut self, _: Window) -> f32 {
        self.score
    }

    fn density(&mut self, window: Window, _: f32) -> f32 {
        self.filter.density(window, NO_FLOOR)
    }

    fn collect(&mut self, window: Window, _: f32, out: &mut Batch) {
        self.filter.collect(window, NO_FLOOR, out);
        out.scores.fill(self.score);
    }

    fn probe(&mut self, docs: &[Doc], scores: &mut [f32]) {
        self.filter.probe(docs, scores);
        scores.iter_mut().filter(|score| **score != NO_MATCH).for_each(|score| *score = self.score);
    }

    fn rewind(&mut self) {
        self.filter.rewind();
    }
}
