//! Finds and scores a query's matches in one segment, a window of documents at a time.
//!
//! Working on batches keeps dynamic dispatch out of the inner loops. Scorers only move forward: each call is about
//! documents after those that `collect` or `probe` last covered.

mod candidates;
mod column;
mod conjunction;
mod constant;
mod dis_max;
mod disjunction;
mod nested;
mod occurrences;
mod phrase;
mod rescored;
mod sloppy;
mod sorted;
mod term;

pub use column::{ColumnScorer, ValueSet};
pub use conjunction::{Conjunction, Role};
pub use constant::{AllScorer, BitsScorer, ConstantScorer, ExistsScorer, LevelScorer};
pub use dis_max::DisMax;
pub use disjunction::Disjunction;
pub use nested::NestedScorer;
pub use occurrences::Union;
pub use phrase::PhraseScorer;
pub use rescored::{Helpers, Rescored};
pub use term::{Cursor, TermScorer, norm_of};

pub use skerry_engine::{DocId as Doc, END};

pub type BoxedScorer<'a> = Box<dyn Scorer + 'a>;

/// Few enough documents that a window's buffers stay in the processor's cache.
pub const MAX_WINDOW: Doc = 4096;
/// The floor that every match is above.
pub const NO_FLOOR: f32 = f32::NEG_INFINITY;
/// The score of a document that does not match. It absorbs whatever is added to it, and passes no floor.
pub const NO_MATCH: f32 = f32::NEG_INFINITY;

pub trait Scorer {
    /// No document from `from` up to the one returned matches. That one need not match either.
    fn first_possible(&mut self, from: Doc) -> Doc;

    /// No document in the window scores more. The default suits a filter.
    fn bound(&mut self, _window: Window) -> f32 {
        0.0
    }

    /// Roughly what share of the window's documents `collect` would have to look at. Zero means none.
    fn density(&mut self, window: Window, floor: f32) -> f32;

    /// Replaces `out` with the window's matches, deleted documents included.
    /// A match that scores no more than `floor` may be left out, or given too low a score.
    fn collect(&mut self, window: Window, floor: f32, out: &mut Batch);

    /// Writes the score of each of `docs`, or `NO_MATCH`. They ascend, lie in one window, and are at least one.
    fn probe(&mut self, docs: &[Doc], scores: &mut [f32]);

    /// Goes back to the start of the segment.
    fn rewind(&mut self) {}
}

/// The documents from `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub start: Doc,
    pub end: Doc,
}

impl Window {
    /// The smallest window around ascending documents.
    pub fn around(docs: &[Doc]) -> Self {
        docs.first().zip(docs.last()).map_or_else(Self::default, |(&start, &last)| Self { start, end: last + 1 })
    }

    /// The window that strictly ascending documents fill, if they leave no gaps.
    pub fn filled_by(docs: &[Doc]) -> Option<Self> {
        Some(Self::around(docs)).filter(|window| window.len() == docs.len())
    }

    pub fn overlap(self, other: Self) -> Self {
        let start = self.start.max(other.start);
        Self { start, end: self.end.min(other.end).max(start) }
    }

    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    /// Cuts the window at the multiples of `size`.
    pub fn split(self, size: Doc) -> impl Iterator<Item = Self> {
        (self.start / size..self.end.div_ceil(size))
            .map(move |part| Self { start: self.start.max(part * size), end: self.end.min(part * size + size) })
    }
}

/// Ascending documents, with a score for each.
#[derive(Debug, Default)]
pub struct Batch {
    pub docs: Vec<Doc>,
    pub scores: Vec<f32>,
}

impl Batch {
    pub fn clear(&mut self) {
        self.docs.clear();
        self.scores.clear();
    }

    pub fn score_all(&mut self, score: f32) {
        self.scores.clear();
        self.scores.resize(self.docs.len(), score);
    }

    pub fn retain(&mut self, keep: impl Fn(Doc, f32) -> bool) {
        let mut kept = 0;
        for index in 0..self.docs.len() {
            let (doc, score) = (self.docs[index], self.scores[index]);
            (self.docs[kept], self.scores[kept]) = (doc, score);
            kept += usize::from(keep(doc, score));
        }
        self.docs.truncate(kept);
        self.scores.truncate(kept);
    }
}

/// The last answer of a `first_possible` that searches, so that a long empty stretch is crossed only once.
#[derive(Clone, Copy, Default)]
struct Gap(Window);

impl Gap {
    fn end_from(&mut self, from: Doc, search: impl FnOnce() -> Doc) -> Doc {
        if !(self.0.start..self.0.end).contains(&from) {
            self.0 = Window { start: from, end: search() };
        }
        self.0.end
    }
}

/// Probes ascending documents that may lie in many windows.
pub fn probe_all(scorer: &mut dyn Scorer, docs: &[Doc], scores: &mut [f32]) {
    let mut first = 0;
    while let Some(&start) = docs.get(first) {
        let end = first + docs[first..].partition_point(|&doc| doc - start < MAX_WINDOW);
        scorer.probe(&docs[first..end], &mut scores[first..end]);
        first = end;
    }
}

/// What a scorer that does not rank says of a document.
fn verdict(matches: bool) -> f32 {
    if matches { 0.0 } else { NO_MATCH }
}
