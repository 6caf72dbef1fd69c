//! Counts matches without a scorer, where that is quicker. Then the search is free to skip what cannot rank.

use skerry_engine::{Segment, Term};

use super::Node;
use crate::bits::Bits;
use crate::clause::Filter;
use crate::scorer::{ColumnScorer, Doc, NO_FLOOR, Window};

/// How many documents are counted between two checks of the limit.
const COUNTING_WINDOW: Doc = 16_384;
/// Terms that are in fewer than one document in this many are as quickly scored as counted.
const MIN_COUNTED_ONE_IN: u64 = 256;

impl<'a> Node<'a> {
    /// The nodes of which any one makes this a match.
    fn alternatives(&self) -> Option<&[Self]> {
        match self {
            Self::Bool(bool) if bool.is_disjunction() => Some(&bool.optional),
            Self::DisMax(nodes, _) => Some(nodes),
            Self::Constant(inner, _) => Some(std::slice::from_ref(inner)),
            Self::Function(function) if function.scoring.min_score == NO_FLOOR => {
                Some(std::slice::from_ref(&function.query))
            }
            _ => None,
        }
    }

    /// A number of top-level matches that the segment is sure to have, from its statistics alone.
    pub fn least_count(&self, number: usize, segment: &Segment) -> u32 {
        match self {
            Self::Filter(Filter::All, _) => segment.live_docs(),
            Self::Term(term, _) => term.by_segment[number]
                .map_or(0, |term| term.doc_freq().saturating_sub(segment.max_doc() - segment.live_docs())),
            _ => self
                .alternatives()
                .into_iter()
                .flatten()
                .map(|node| node.least_count(number, segment))
                .max()
                .unwrap_or(0),
        }
    }

    /// The segment's top-level matches, or some number of them above `limit`. `None` if they are best counted while
    /// they are scored.
    pub fn quick_count(&self, number: usize, segment: &Segment, limit: u64) -> Option<u64> {
        let least = u64::from(self.least_count(number, segment));
        if least > limit || least == u64::from(segment.live_docs()) {
            return Some(least);
        }
        if let Self::Filter(Filter::Numbers(field, set), _) = self {
            let column = segment.field(&**field).ok()??.column().filter(|_| segment.alive().is_none())?;
            return ColumnScorer::new(column, set.clone(), segment.max_doc()).count(limit);
        }
        let mut terms = Vec::new();
        self.union_terms(number, &mut terms)?;
        let postings: u64 = terms.iter().map(|term| u64::from(term.doc_freq())).sum();
        if terms.len() <= 1 && segment.alive().is_none() {
            return Some(postings);
        }
        (postings * MIN_COUNTED_ONE_IN >= segment.max_doc().into()).then(|| count_union(&terms, segment, limit))
    }

    /// `None` unless it matches just the documents that have any of some terms.
    fn union_terms(&self, number: usize, terms: &mut Vec<Term<'a>>) -> Option<()> {
        let Self::Term(term, _) = self else {
            return self.alternatives()?.iter().try_for_each(|node| node.union_terms(number, terms));
        };
        terms.extend(term.by_segment[number]);
        Some(())
    }
}

fn count_union(terms: &[Term], segment: &Segment, limit: u64) -> u64 {
    let mut postings: Vec<_> = terms.iter().map(Term::postings).collect();
    let (mut bits, mut count) = (Bits::new(COUNTING_WINDOW.min(segment.max_doc())), 0);
    for window in (Window { start: 0, end: segment.max_doc() }).split(COUNTING_WINDOW) {
        postings.iter_mut().for_each(|postings| bits.insert_postings(postings, window.start, window.end));
        count += u64::from(bits.drain_count(segment.alive().map(|words| &words[window.start as usize / 64..])));
        if count > limit {
            break;
        }
    }
    count
}
