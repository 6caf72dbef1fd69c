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

    /// A window as wide as the slop starts at each occurrence. If it has every place, the first occurrence of each is
    /// marked, as in Lucene: a word that merely comes again within the slop is not.
    fn mark_phrase(&self, found: &[Occurrence], marks: &mut Vec<Mark>) {
        let Sought { places, slop, boost, .. } = &self.sought[found[0].sought];
        let (mut counts, mut lacking) = (vec![0_u32; places.len()], places.len());
        let width = if *slop == 0 { 0 } else { i64::from(*slop) + i64::from(places[places.len() - 1].0) };
        let (mut end, mut last_full, mut last_marked) = (0, None, None);
        // By place: its last occurrence, and whether that was marked.
        let mut previous = vec![None::<(usize, bool)>; places.len()];
        for (at, Occurrence { sought, place, position, start, span }) in found.iter().enumerate() {
            while let Some(next) = found.get(end).filter(|next| next.start <= start + width) {
                lacking -= usize::from(counts[next.place] == 0);
                counts[next.place] += 1;
                end += 1;
            }
            last_full = if lacking == 0 { Some(at) } else { last_full };
            let is_stacked =
                previous[*place].is_some_and(|(it, is_marked)| is_marked && found[it].position == *position);
            let is_marked = is_stacked || last_full > previous[*place].map(|(it, _)| it);
            if is_marked {
                let follows = |it: usize| (found[it].position + 1, found[it].place + 1) == (*position, *place);
                let continues = last_marked.replace(at).is_some_and(follows);
                marks.push(Mark { span: span.clone(), sought: *sought, place: *place, boost: *boost, continues });
            }
            previous[*place] = Some((at, is_marked));
            counts[*place] -= 1;
            lacking += usize::from(counts[*place] == 0);
        }
    }
}
