//! Words next to each other or within a slop, or a single word that has synonyms.

use skerry_engine::Norms;

use super::occurrences::Occurrences;
use super::sloppy::SloppyMatcher;
use super::term::norm_of;
use super::{Batch, Doc, NO_FLOOR, NO_MATCH, Scorer, Window};
use crate::bm25::Bm25;

pub struct PhraseScorer<'a, C> {
    /// One for each distinct word, rarest first.
    cursors: Vec<C>,
    /// By cursor, in the current document.
    positions: Vec<Vec<u32>>,
    matcher: Matcher,
    norms: Option<&'a Norms>,
    /// Absent in a filter.
    bm25: Option<Bm25>,
    density: f32,
}

enum Matcher {
    /// Each word as its cursor and its offset in the phrase, by cursor; and where the phrase may yet start.
    Exact {
        words: Vec<(usize, u32)>,
        starts: Vec<u32>,
    },
    Sloppy(SloppyMatcher),
    Single,
}

impl<'a, C: Occurrences> PhraseScorer<'a, C> {
    /// Each of `words` is an index into `cursors` and an offset in the phrase.
    pub fn new(
        cursors: Vec<C>,
        words: &[(usize, u32)],
        slop: u32,
        norms: Option<&'a Norms>,
        bm25: Option<Bm25>,
        max_doc: Doc,
    ) -> Self {
        let mut words = words.to_vec();
        let matcher = if words.len() == 1 {
            Matcher::Single
        } else if slop > 0 {
            Matcher::Sloppy(SloppyMatcher::new(&words, slop))
        } else {
            words.sort_unstable();
            Matcher::Exact { words, starts: Vec::new() }
        };
        let density = cursors.iter().map(C::doc_freq).min().unwrap_or(0) as f32 / max_doc as f32;
        let positions = vec![Vec::new(); cursors.len()];
        Self { cursors, positions, matcher, norms, bm25, density }
    }

    /// Says that two of the distinct words have a term in common, which cannot stand for both at once.
    pub fn share_terms(&mut self) {
        if let Matcher::Sloppy(sloppy) = &mut self.matcher {
            sloppy.share_terms = true;
        }
    }

    /// The first document from `doc` on that has every word, or one at or past `end`.
    #[inline]
    fn align(&mut self, mut doc: Doc, end: Doc) -> Doc {
        'candidate: loop {
            doc = self.cursors[0].seek(doc);
            if doc >= end {
                return doc;
            }
            for cursor in &mut self.cursors[1..] {
                let found = cursor.seek(doc);
                if found != doc {
                    doc = found;
                    if doc >= end {
                        return doc;
                    }
                    continue 'candidate;
                }
            }
            return doc;
        }
    }

    /// Scores the document that every cursor is on. Positions are read only if it could pass the floor.
    fn score(&mut self, doc: Doc, floor: f32) -> f32 {
        if let Some(bm25) = self.bm25.as_ref().filter(|_| floor > 0.0) {
            let freqs = self.cursors.iter_mut().map(|cursor| cursor.freq() as f32);
            let most = match &self.matcher {
                Matcher::Exact { .. } | Matcher::Single => freqs.fold(f32::INFINITY, f32::min),
                Matcher::Sloppy(sloppy) => freqs.fold(0.0, f32::max) * sloppy.word_count() as f32,
            };
            if bm25.score(most, norm_of(self.norms, doc)) <= floor {
                return NO_MATCH;
            }
        }
        match (self.frequency(), &self.bm25) {
            (0.0, _) => NO_MATCH,
            (frequency, Some(bm25)) => bm25.score(frequency, norm_of(self.norms, doc)),
            (_, None) => 0.0,
        }
    }

    /// How often the phrase occurs in a document.
    pub fn frequency_in(&mut self, doc: Doc) -> f32 {
        if self.align(doc, doc + 1) == doc { self.frequency() } else { 0.0 }
    }

    fn frequency(&mut self) -> f32 {
        let (words, starts) = match &mut self.matcher {
            Matcher::Exact { words, starts } => (words, starts),
            Matcher::Single => return self.cursors[0].freq() as f32,
            Matcher::Sloppy(sloppy) => {
                let all = self.cursors.iter_mut().zip(&mut self.positions);
                all.for_each(|(cursor, positions)| cursor.positions(positions));
                return sloppy.frequency(&self.positions);
            }
        };
        for (index, &(term, offset)) in words.iter().enumerate() {
            let positions = &mut self.positions[term];
            if index == 0 || words[index - 1].0 != term {
                self.cursors[term].positions(positions);
            }
            if index == 0 {
                starts.clear();
                starts.extend(positions.iter().filter_map(|position| position.checked_sub(offset)));
            } else {
                keep_followed(starts, positions, offset);
            }
            if starts.is_empty() {
                break;
            }
        }
        starts.len() as f32
    }
}

/// Keeps the starts that have one of the positions `offset` after them.
#[inline]
fn keep_followed(starts: &mut Vec<u32>, positions: &[u32], offset: u32) {
    let (mut start, mut position, mut kept) = (0, 0, 0);
    while start < starts.len() && position < positions.len() {
        let (wanted, found) = (u64::from(starts[start]) + u64::from(offset), u64::from(positions[position]));
        starts[kept] = starts[start];
        kept += usize::from(wanted == found);
        start += usize::from(wanted <= found);
        position += usize::from(found <= wanted);
    }
    starts.truncate(kept);
}

impl<C: Occurrences> Scorer for PhraseScorer<'_, C> {
    fn first_possible(&mut self, from: Doc) -> Doc {
        self.cursors[0].seek(from)
    }

    fn bound(&mut self, window: Window) -> f32 {
        let Some(bm25) = &self.bm25 else { return 0.0 };
        let impacts = self.cursors.iter_mut().map(|cursor| cursor.max_impact(window, bm25));
        let least = impacts.fold(f32::INFINITY, f32::min);
        // A sloppy phrase can occur more often than its rarest word.
        let is_unbounded = least > 0.0 && matches!(self.matcher, Matcher::Sloppy(_));
        bm25.score_of_impact(if is_unbounded { f32::INFINITY } else { least })
    }

    fn density(&mut self, _: Window, _: f32) -> f32 {
        self.density
    }

    fn collect(&mut self, window: Window, floor: f32, out: &mut Batch) {
        out.clear();
        let mut doc = self.align(window.start, window.end);
        while doc < window.end {
            let score = self.score(doc, floor);
            if score != NO_MATCH {
                out.docs.push(doc);
                out.scores.push(score);
            }
            doc = self.align(doc + 1, window.end);
        }
    }

    fn probe(&mut self, docs: &[Doc], scores: &mut [f32]) {
        for (&doc, score) in docs.iter().zip(scores) {
            *score = if self.align(doc, doc + 1) == doc { self.score(doc, NO_FLOOR) } else { NO_MATCH };
        }
    }

    fn rewind(&mut self) {
        self.cursors.iter_mut().for_each(C::rewind);
    }
}
