//! A plan's live matches in one segment.

use skerry_engine::Segment;

use crate::Interrupt;
use crate::bits::has_bit;
use crate::scorer::{Batch, BoxedScorer, Doc, MAX_WINDOW, NO_FLOOR, NO_MATCH, Window};

/// The first windows are small, so that a search for the best hits soon has a floor to skip by.
const FIRST_WINDOW: Doc = 256;

/// Documents come in ascending order, each with its score. A *floor* is a score that a match must exceed to be of
/// use: those that do not are left out, mostly without being looked at. With [`NO_FLOOR`], every match comes.
pub struct Matches<'a> {
    scorer: BoxedScorer<'a>,
    segment: &'a Segment,
    interrupt: &'a Interrupt,
    /// The scorer has passed the documents before this one.
    position: Doc,
    is_nested: bool,
    window_size: Doc,
}

impl<'a> Matches<'a> {
    pub(crate) fn new(
        scorer: BoxedScorer<'a>,
        segment: &'a Segment,
        interrupt: &'a Interrupt,
        is_nested: bool,
    ) -> Self {
        Self { scorer, segment, interrupt, position: 0, is_nested, window_size: FIRST_WINDOW }
    }

    /// Replaces `out` with the next matches, from one to [`MAX_WINDOW`] of them. False at the end of the segment,
    /// and once the search is interrupted.
    pub fn next(&mut self, floor: f32, out: &mut Batch) -> bool {
        let max_doc = self.segment.max_doc();
        while self.position < max_doc && !self.interrupt.should_stop() {
            let start = self.scorer.first_possible(self.position);
            if start >= max_doc {
                break;
            }
            self.collect(Window { start, end: max_doc.min(start + self.window_size) }, floor, out);
            self.window_size = MAX_WINDOW.min(self.window_size * 2);
            if !out.docs.is_empty() {
                return true;
            }
        }
        self.position = max_doc;
        out.clear();
        false
    }

    /// Replaces `out` with the matches in a window of the segment, of at most [`MAX_WINDOW`] documents. Windows may
    /// come in any order, but ascending ones are quickest. [`Self::next`] goes on after the last.
    pub fn collect(&mut self, window: Window, floor: f32, out: &mut Batch) {
        out.clear();
        if window.is_empty() {
            return;
        }
        self.move_over(window);
        if floor != NO_FLOOR && self.scorer.bound(window) <= floor {
            return;
        }
        self.scorer.collect(window, floor, out);
        match self.segment.alive() {
            None if floor == NO_FLOOR => {}
            None => out.retain(|_, score| score > floor),
            Some(_) if self.is_nested => out.retain(|doc, score| score > floor && self.segment.is_kept(doc)),
            Some(alive) => out.retain(|doc, score| (score > floor) & has_bit(alive, doc)),
        }
        self.interrupt.inspect(&out.scores);
    }

    /// Replaces `scores` with the score of each of some strictly ascending documents, or [`NO_MATCH`]. Calls may come
    /// in any order, but ascending ones are quickest.
    pub fn probe(&mut self, docs: &[Doc], scores: &mut Vec<f32>) {
        scores.clear();
        scores.resize(docs.len(), NO_MATCH);
        if !docs.is_empty() {
            self.move_over(Window::around(docs));
            crate::scorer::probe_all(&mut *self.scorer, docs, scores);
        }
        if let Some(alive) = self.segment.alive() {
            let is_live = |doc| if self.is_nested { self.segment.is_kept(doc) } else { has_bit(alive, doc) };
            docs.iter().zip(&mut *scores).filter(|(doc, _)| !is_live(**doc)).for_each(|(_, score)| *score = NO_MATCH);
        }
        self.interrupt.inspect(scores);
    }

    /// Makes [`Self::next`] start from this document, which may be an earlier one.
    pub fn seek(&mut self, doc: Doc) {
        self.move_over(Window { start: doc, end: doc });
    }

    fn move_over(&mut self, window: Window) {
        if window.start < self.position {
            self.scorer.rewind();
        }
        self.position = window.end;
    }
}
