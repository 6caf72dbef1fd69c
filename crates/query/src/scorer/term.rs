//! One term.

use skerry_engine::{BLOCK_DOCS, Norms, Postings, Term};

use super::{Batch, Doc, MAX_WINDOW, NO_MATCH, Scorer, Window};
use crate::bm25::Bm25;

/// Over more blocks than this, a window's own bound is seldom much below the whole term's.
const MAX_BOUNDED_BLOCKS: usize = 8;
/// Seeking a document costs about as much as passing over this many postings.
const POSTINGS_PER_SEEK: f32 = 4.0;
/// Fewer documents do not pay for clearing a table of the window.
const MIN_TABULATED_DOCS: usize = 48;

/// A term's postings, and bounds on the impacts in them.
pub struct Cursor<'a> {
    term: Term<'a>,
    pub postings: Postings<'a>,
    /// The last block that was bounded, and its bound. A rare term's block spans many windows.
    bounded_block: Option<(usize, f32)>,
    whole_bound: Option<f32>,
}

impl<'a> Cursor<'a> {
    pub fn new(term: Term<'a>) -> Self {
        Self { term, postings: term.postings(), bounded_block: None, whole_bound: None }
    }

    pub fn rewind(&mut self) {
        self.postings = self.term.postings();
    }

    pub fn max_impact(&mut self, window: Window, bm25: &Bm25) -> f32 {
        let first = self.postings.block_of(window.start);
        // Seeking within the block that is already unpacked is free, and may show the window to be empty.
        if first == self.postings.block() && self.postings.seek(window.start) >= window.end {
            return 0.0;
        }
        if self.postings.block_last_doc(first + MAX_BOUNDED_BLOCKS) < window.end {
            let whole = || self.postings.max_score(|freq, norm| bm25.impact(freq as f32, norm));
            return *self.whole_bound.get_or_insert_with(whole);
        }
        let mut bound = 0.0;
        for block in first.. {
            bound = self.block_impact(block, bm25).max(bound);
            if self.postings.block_last_doc(block) + 1 >= window.end {
                break;
            }
        }
        bound
    }

    fn block_impact(&mut self, block: usize, bm25: &Bm25) -> f32 {
        let bound = match self.bounded_block {
            Some((bounded, bound)) if bounded == block => bound,
            _ if block >= self.postings.block_count() => return 0.0,
            _ => self.postings.block_max_score(block, |freq, norm| bm25.impact(freq as f32, norm)),
        };
        self.bounded_block = Some((block, bound));
        bound
    }

    /// The start of the first block that can score above the floor, or a document past the window.
    fn first_competitive(&mut self, window: Window, floor: f32, bm25: &Bm25) -> Doc {
        let (mut from, mut block) = (window.start, self.postings.block_of(window.start));
        while from < window.end && bm25.score_of_impact(self.block_impact(block, bm25)) <= floor {
            from = self.postings.block_last_doc(block) + 1;
            block += 1;
        }
        from
    }
}

#[inline]
pub fn norm_of(norms: Option<&Norms>, doc: Doc) -> u8 {
    norms.map_or(1, |norms| norms.get(doc))
}

pub struct TermScorer<'a> {
    cursor: Cursor<'a>,
    norms: Option<&'a Norms>,
    /// Absent in a filter.
    bm25: Option<Bm25>,
    density: f32,
    /// Compound scorers ask for one window's bound several times.
    bounded: (Window, f32),
}

impl<'a> TermScorer<'a> {
    pub fn new(term: Term<'a>, norms: Option<&'a Norms>, bm25: Option<Bm25>, max_doc: Doc) -> Self {
        let density = term.doc_freq() as f32 / max_doc as f32;
        Self { cursor: Cursor::new(term), norms, bm25, density, bounded: Default::default() }
    }

    /// Appends the current block's documents before `end`, with their impacts, and returns where to go on.
    fn take_block(&mut self, end: Doc, out: &mut Batch) -> Doc {
        let postings = &mut self.cursor.postings;
        let last = postings.block_last_doc(postings.block());
        let count = if last < end { postings.docs().len() } else { postings.docs().partition_point(|&doc| doc < end) };
        out.docs.extend_from_slice(&postings.docs()[..count]);
        if let Some(bm25) = &self.bm25 {
            let (docs, freqs) = postings.docs_and_freqs();
            let pairs = docs[..count].iter().zip(freqs);
            match self.norms.and_then(Norms::dense) {
                Some(norms) => {
                    out.scores.extend(pairs.map(|(&doc, &freq)| bm25.impact(freq as f32, norms[doc as usize])))
                }
                None => {
                    out.scores.extend(pairs.map(|(&doc, &freq)| bm25.impact(freq as f32, norm_of(self.norms, doc))))
                }
            }
        }
        last + 1
    }

    /// Probes many documents by looking each posting up among them, which takes no branch that depends on the data.
    fn probe_by_postings(&mut self, docs: &[Doc], scores: &mut [f32]) {
        let (window, postings) = (Window::around(docs), &mut self.cursor.postings);
        let offset = |doc: Doc| ((doc - window.start) % MAX_WINDOW) as usize;
        // By offset in the window, one more than the document's place.
        let mut places = [0_u16; MAX_WINDOW as usize];
        docs.iter().zip(1..).for_each(|(&doc, place)| places[offset(doc)] = place);
        scores.fill(NO_MATCH);
        let mut hits = [0_u8; BLOCK_DOCS];
        postings.seek(window.start);
        while postings.doc() < window.end {
            let (count, mut found) = (postings.docs().partition_point(|&doc| doc < window.end), 0);
            for (index, &doc) in postings.docs()[..count].iter().enumerate() {
                hits[found % BLOCK_DOCS] = index as u8;
                found += usize::from(places[offset(doc)] > 0);
            }
            let (hits, place) =
                (hits[..found].iter().map(|&hit| usize::from(hit)), |doc| places[offset(doc)] as usize - 1);
            match &self.bm25 {
                Some(bm25) if found > 0 => {
                    let (docs, freqs) = postings.docs_and_freqs();
                    let score = |hit: usize| bm25.score(freqs[hit] as f32, norm_of(self.norms, docs[hit]));
                    hits.for_each(|hit| scores[place(docs[hit])] = score(hit));
                }
                _ => hits.for_each(|hit| scores[place(postings.docs()[hit])] = 0.0),
            }
            postings.advance_by(count);
        }
    }
}

impl Scorer for TermScorer<'_> {
    fn first_possible(&mut self, from: Doc) -> Doc {
        self.cursor.postings.seek(from)
    }

    fn bound(&mut self, window: Window) -> f32 {
        if let Some(bm25) = self.bm25.as_ref().filter(|_| self.bounded.0 != window) {
            self.bounded = (window, bm25.score_of_impact(self.cursor.max_impact(window, bm25)));
        }
        self.bounded.1
    }

    fn density(&mut self, _: Window, _: f32) -> f32 {
        self.density
    }

    fn collect(&mut self, window: Window, floor: f32, out: &mut Batch) {
        out.clear();
        let mut start = window.start;
        while start < window.end {
            if let Some(bm25) = self.bm25.as_ref().filter(|_| floor > 0.0) {
                start = self.cursor.first_competitive(Window { start, ..window }, floor, bm25);
            }
            if start >= window.end || self.cursor.postings.seek(start) >= window.end {
                break;
            }
            start = self.take_block(window.end, out);
        }
        // The divisions have a loop of their own, which the compiler vectorises.
        match &self.bm25 {
            Some(bm25) => out.scores.iter_mut().for_each(|impact| *impact = bm25.score_of_impact(*impact)),
            None => out.score_all(0.0),
        }
    }

    fn probe(&mut self, docs: &[Doc], scores: &mut [f32]) {
        let postings = self.density * Window::around(docs).len() as f32;
        if docs.len() >= MIN_TABULATED_DOCS && postings < docs.len() as f32 * POSTINGS_PER_SEEK {
            return self.probe_by_postings(docs, scores);
        }
        let postings = &mut self.cursor.postings;
        for (&doc, score) in docs.iter().zip(scores) {
            *score = match &self.bm25 {
                _ if postings.seek(doc) != doc => NO_MATCH,
                Some(bm25) => bm25.score(postings.freq() as f32, norm_of(self.norms, doc)),
                None => 0.0,
            };
        }
    }

    fn rewind(&mut self) {
        self.cursor.rewind();
        self.bounded = Default::default();
    }
}
