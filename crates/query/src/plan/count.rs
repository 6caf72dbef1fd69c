//! Counts matches without a scorer, where that is quicker. Then the search is free to skip what cannot rank.

use skerry_engine::{Segment, Term};

use super::{Filter, Node};
use crate::bits::Bits;
use crate::scorer::{Doc, Window};

/// How many documents are counted between two checks of the limit.
const COUNTING_WINDOW: Doc = 16_384;
/// Terms that are in fewer than one document in this many are as quickly scored as counted.
const MIN_COUNTED_ONE_IN: u64 = 256;

impl<'a> Node<'a> {
    /// A number of matches that the segment is sure to have, from its statistics alone.
    pub fn least_count(&self, number: usize, segment: &Segment) -> u32 {
        match self {
            Self::Constant(Filter::All, _) => segment.live_docs(),
            Self::Term(term, _) => term.by_segment[number]
                .map_or(0, |term| term.doc_freq().saturating_sub(segment.max_doc() - segment.live_docs())),
            Self::Bool(bool) if bool.is_disjunction() => {
                bool.optional.iter().map(|clause| clause.least_count(number, segment)).max().unwrap_or(0)
            }
            _ => 0,
        }
    }

    /// The segment's matches, or some number of them above `limit`. `None` if they are best counted while scored.
    pub fn quick_count(&self, number: usize, segment: &Segment, limit: u64) -> Option<u64> {
        let clauses = match self {
            Self::Constant(Filter::All, _) => return Some(segment.live_docs().into()),
            Self::Bool(bool) if bool.is_disjunction() => &bool.optional[..],
            _ => std::slice::from_ref(self),
        };
        let mut terms = Vec::new();
        for clause in clauses {
            let Self::Term(term, _) = clause else { return None };
            terms.extend(term.by_segment[number]);
        }
        let postings: u64 = terms.iter().map(|term| u64::from(term.doc_freq())).sum();
        if terms.len() <= 1 && segment.alive().is_none() {
            return Some(postings);
        }
        (postings * MIN_COUNTED_ONE_IN >= segment.max_doc().into()).then(|| count_union(&terms, segment, limit))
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
