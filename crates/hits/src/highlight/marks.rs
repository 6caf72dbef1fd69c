//! Finds the tokens of a text that a query's words and phrases match.

use std::ops::Range;

use foldhash::HashMap;
use skerry_analysis::{Analyzer, Scratch};
use skerry_query::{Sought, Word};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Mark {
    pub span: Range<usize>,
    /// Which of the query's words and phrases it matches, and at which place in it.
    pub sought: usize,
    pub place: usize,
    pub boost: f32,
    /// Whether it is the word that directly follows another of the same phrase.
    pub continues: bool,
}

pub(super) struct Marker<'a> {
    analyzer: &'a Analyzer,
    sought: Vec<Sought>,
    /// For each term, and for each pattern: which of `sought` wants it, and at which place.
    terms: HashMap<String, Vec<(usize, usize)>>,
    patterns: Vec<(Word, usize, usize)>,
}

/// A token that fits a place of a phrase.
struct Occurrence {
    sought: usize,
    place: usize,
    position: i64,
    /// Where an exact phrase would start. The words of a sloppy one may come in any order, so each has its own position.
    start: i64,
    span: Range<usize>,
}

impl<'a> Marker<'a> {
    pub fn new(analyzer: &'a Analyzer, sought: Vec<Sought>) -> Self {
        let (mut terms, mut patterns) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        for (number, phrase) in sought.iter().enumerate() {
            for (place, (_, words)) in phrase.places.iter().enumerate() {
                for word in words {
                    match word {
                        Word::Term(term) => terms.entry(term.clone()).or_default().push((number, place)),
                        pattern => patterns.push((pattern.clone(), number, place)),
                    }
                }
            }
        }
        Self { analyzer, sought, terms, patterns }
    }

    pub fn is_empty(&self) -> bool {
        self.sought.is_empty()
    }

    /// Appends the marks, and passes on where every token is. Both are in bytes.
    pub fn mark(&self, text: &str, marks: &mut Vec<Mark>, mut each_token: impl FnMut(Range<usize>)) {
        let mut found = Vec::new();
        self.analyzer.analyze(text, &mut Scratch::default(), |token| {
            let by_pattern = self.patterns.iter().filter(|(pattern, ..)| pattern.matches(token.text));
            let by_term = self.terms.get(token.text).into_iter().flatten().copied();
            for (sought, place) in by_term.chain(by_pattern.map(|&(_, sought, place)| (sought, place))) {
                let Sought { places, slop, .. } = &self.sought[sought];
                let position = i64::from(token.position);
                let start = position - if *slop == 0 { i64::from(places[place].0) } else { 0 };
                found.push(Occurrence { sought, place, position, start, span: token.offsets.clone() });
            }
            each_token(token.offsets);
        });
        found.sort_by_key(|occurrence| (occurrence.sought, occurrence.start, occurrence.place));
        found.chunk_by(|a, b| a.sought == b.sought).for_each(|run| self.mark_phrase(run, marks));
    }

    /// Slides a window of the phrase's slop over its occurrences, and marks those of each window that has every place.
    fn mark_phrase(&self, found: &[Occurrence], marks: &mut Vec<Mark>) {
        let Sought { places, slop, boost, .. } = &self.sought[found[0].sought];
        let (mut counts, mut lacking) = (vec![0_u32; places.len()], places.len());
        let width = if *slop == 0 { 0 } else { i64::from(*slop) + i64::from(places[places.len() - 1].0) };
        let (mut first, mut unmarked) = (0, 0);
        for (last, newest) in found.iter().enumerate() {
            lacking -= usize::from(counts[newest.place] == 0);
            counts[newest.place] += 1;
            while found[first].start + width < newest.start {
                counts[found[first].place] -= 1;
                lacking += usize::from(counts[found[first].place] == 0);
                first += 1;
            }
            if lacking == 0 {
                for at in first.max(unmarked)..=last {
                    let Occurrence { sought, place, position, span, .. } = &found[at];
                    let continues =
                        at > first && (found[at - 1].position + 1, found[at - 1].place + 1) == (*position, *place);
                    marks.push(Mark { span: span.clone(), sought: *sought, place: *place, boost: *boost, continues });
                }
                unmarked = last + 1;
            }
        }
    }
}
