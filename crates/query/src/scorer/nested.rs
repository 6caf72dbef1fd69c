//! The documents that have a matching nested document. Those lie just before their parent.

use skerry_dsl::NestedScoreMode;
use skerry_engine::Level;

use super::{Batch, BoxedScorer, Doc, END, MAX_WINDOW, NO_FLOOR, NO_MATCH, Scorer, Window};

pub struct NestedScorer<'a> {
    /// Matches only documents of the nested object.
    children: BoxedScorer<'a>,
    parents: Level,
    mode: NestedScoreMode,
    max_doc: Doc,
    batch: Batch,
    /// For each parent found, what its children's scores come to and how many they are.
    tallies: Vec<(Doc, f64, u32)>,
}

impl<'a> NestedScorer<'a> {
    pub fn new(children: BoxedScorer<'a>, parents: Level, mode: NestedScoreMode, max_doc: Doc) -> Self {
        Self { children, parents, mode, max_doc, batch: Batch::default(), tallies: Vec::new() }
    }

    /// Tallies the children of the parents from `first` to `last`.
    fn tally(&mut self, first: Doc, last: Doc) {
        self.tallies.clear();
        let children = Window { start: self.parents.descendants(first).start, end: last };
        for window in children.split(MAX_WINDOW).filter(|window| !window.is_empty()) {
            self.children.collect(window, NO_FLOOR, &mut self.batch);
            for (&child, &score) in self.batch.docs.iter().zip(&self.batch.scores) {
                let score = f64::from(score);
                let Some((_, value, count)) = self.tallies.last_mut().filter(|(parent, ..)| child < *parent) else {
                    self.tallies.push((self.parents.parent_of(child), score, 1));
                    continue;
                };
                *count += 1;
                *value = match self.mode {
                    NestedScoreMode::Max => value.max(score),
                    NestedScoreMode::Min => value.min(score),
                    NestedScoreMode::Avg | NestedScoreMode::Sum | NestedScoreMode::None => *value + score,
                };
            }
        }
    }

    fn score(&self, &(_, value, count): &(Doc, f64, u32)) -> f32 {
        (if self.mode == NestedScoreMode::Avg { value / f64::from(count) } else { value }) as f32
    }
}

impl Scorer for NestedScorer<'_> {
    fn first_possible(&mut self, from: Doc) -> Doc {
        let parent = if from < self.max_doc { self.parents.parent_of(from) } else { END };
        let child =
            if parent == END { END } else { self.children.first_possible(self.parents.descendants(parent).start) };
        if child < self.max_doc { self.parents.parent_of(child).max(parent) } else { END }
    }

    fn bound(&mut self, _: Window) -> f32 {
        if self.mode == NestedScoreMode::None { 0.0 } else { f32::INFINITY }
    }

    fn density(&mut self, window: Window, _: f32) -> f32 {
        self.children.density(window, NO_FLOOR).max(f32::MIN_POSITIVE)
    }

    fn collect(&mut self, window: Window, _: f32, out: &mut Batch) {
        out.clear();
        let first = self.parents.parent_of(window.start);
        if let Some(last) = (first..window.end).rev().find(|&doc| self.parents.contains(doc)) {
            self.tally(first, last);
            out.docs.extend(self.tallies.iter().map(|(parent, ..)| parent));
            out.scores.extend(self.tallies.iter().map(|tally| self.score(tally)));
        }
    }

    fn probe(&mut self, docs: &[Doc], scores: &mut [f32]) {
        for (&doc, score) in docs.iter().zip(scores) {
            *score = NO_MATCH;
            if self.parents.contains(doc) {
                self.tally(doc, doc);
                *score = self.tallies.first().map_or(NO_MATCH, |tally| self.score(tally));
            }
        }
    }

    fn rewind(&mut self) {
        self.children.rewind();
    }
}
