//! Where one word of a phrase occurs, be it one term or any of several.

use super::term::Cursor;
use super::{Doc, END, Window};
use crate::bm25::Bm25;

pub trait Occurrences {
    fn doc_freq(&self) -> u32;

    /// Moves to the first document at or after a target.
    fn seek(&mut self, target: Doc) -> Doc;

    fn freq(&mut self) -> u32;

    /// Replaces `out` with the positions in the current document, in order.
    fn positions(&mut self, out: &mut Vec<u32>);

    fn max_impact(&mut self, window: Window, bm25: &Bm25) -> f32;

    fn rewind(&mut self);
}

impl Occurrences for Cursor<'_> {
    fn doc_freq(&self) -> u32 {
        self.postings.doc_freq()
    }

    #[inline(always)]
    fn seek(&mut self, target: Doc) -> Doc {
        self.postings.seek(target)
    }

    #[inline]
    fn freq(&mut self) -> u32 {
        self.postings.freq()
    }

    #[inline]
    fn positions(&mut self, out: &mut Vec<u32>) {
        self.postings.positions(out);
    }

    fn max_impact(&mut self, window: Window, bm25: &Bm25) -> f32 {
        Cursor::max_impact(self, window, bm25)
    }

    fn rewind(&mut self) {
        Cursor::rewind(self);
    }
}

pub struct Union<'a> {
    cursors: Vec<Cursor<'a>>,
    /// As of the last seek.
    doc: Option<Doc>,
    positions: Vec<u32>,
}

impl<'a> Union<'a> {
    pub fn new(cursors: Vec<Cursor<'a>>) -> Self {
        Self { cursors, doc: None, positions: Vec::new() }
    }
}

impl Occurrences for Union<'_> {
    fn doc_freq(&self) -> u32 {
        self.cursors.iter().map(Cursor::doc_freq).fold(0, u32::saturating_add)
    }

    fn seek(&mut self, target: Doc) -> Doc {
        let doc = self.doc.filter(|&doc| doc >= target);
        *self.doc.insert(
            doc.unwrap_or_else(|| self.cursors.iter_mut().map(|cursor| cursor.seek(target)).fold(END, Doc::min)),
        )
    }

    fn freq(&mut self) -> u32 {
        self.cursors.iter_mut().filter(|cursor| Some(cursor.postings.doc()) == self.doc).map(Cursor::freq).sum()
    }

    fn positions(&mut self, out: &mut Vec<u32>) {
        out.clear();
        for cursor in self.cursors.iter_mut().filter(|cursor| Some(cursor.postings.doc()) == self.doc) {
            cursor.positions(&mut self.positions);
            out.extend_from_slice(&self.positions);
        }
        out.sort_unstable();
    }

    fn max_impact(&mut self, window: Window, bm25: &Bm25) -> f32 {
        /// Covers the rounding of the sum.
        const SLACK: f64 = 1.0 + 1e-6;
        (SLACK * self.cursors.iter_mut().map(|cursor| f64::from(cursor.max_impact(window, bm25))).sum::<f64>()) as f32
    }

    fn rewind(&mut self) {
        self.cursors.iter_mut().for_each(Cursor::rewind);
        self.doc = None;
    }
}
