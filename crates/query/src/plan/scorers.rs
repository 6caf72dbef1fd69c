//! Builds a plan's scorer for one segment. There is none when nothing in the segment can match.

use std::ops::Bound;
use std::rc::Rc;

use skerry_engine::{Column, FieldReader, Result, Segment, Term};

use super::{Bool, Filter, Node};
use crate::bits::Bits;
use crate::scorer::{
    AllScorer, BitsScorer, BoxedScorer, ColumnScorer, Conjunction, ConstantScorer, Disjunction, END, ExistsScorer,
    PhraseScorer, Role, TermScorer, ValueSet,
};

/// More terms than this are quicker read whole into a set than followed side by side.
const MAX_FOLLOWED_TERMS: usize = 8;
/// A range over more keywords than this is quicker found in the column than in their postings.
const MAX_RANGE_TERMS: u64 = 1024;

type Built<'a> = Result<Option<BoxedScorer<'a>>>;

impl<'a> Node<'a> {
    /// `number` is the segment's place in the snapshot.
    pub fn scorer(&self, number: usize, segment: &'a Segment) -> Built<'a> {
        let norms = |field| Ok::<_, skerry_engine::Error>(segment.field(field)?.and_then(FieldReader::norms));
        Ok(match self {
            Self::Nothing => None,
            Self::Constant(filter, 0.0) => filter.scorer(segment)?,
            Self::Constant(filter, score) => {
                filter.scorer(segment)?.map(|filter| Box::new(ConstantScorer { filter, score: *score }) as _)
            }
            Self::Term(term, bm25) => {
                let Some(found) = term.by_segment[number] else { return Ok(None) };
                Some(Box::new(TermScorer::new(found, norms(term.field)?, bm25.clone(), segment.max_doc())))
            }
            Self::Phrase(phrase, bm25) => {
                let Some(terms) = phrase.terms.iter().map(|term| term.by_segment[number]).collect() else {
                    return Ok(None);
                };
                let norms = norms(phrase.terms[0].field)?;
                Some(Box::new(PhraseScorer::new(
                    terms,
                    &phrase.words,
                    phrase.slop,
                    norms,
                    bm25.clone(),
                    segment.max_doc(),
                )))
            }
            Self::Bool(bool) => bool.scorer(number, segment)?,
        })
    }
}

impl<'a> Bool<'a> {
    fn scorer(&self, number: usize, segment: &'a Segment) -> Built<'a> {
        let build = |plans: &[Node<'a>]| -> Result<Vec<_>> {
            plans.iter().filter_map(|plan| plan.scorer(number, segment).transpose()).collect()
        };
        let required = build(&self.required)?;
        if required.len() < self.required.len() {
            return Ok(None);
        }
        let mut clauses: Vec<_> = required.into_iter().map(|scorer| (Role::Required, scorer)).collect();
        match at_least(self.minimum.max(1), build(&self.optional)?) {
            None if self.minimum > 0 => return Ok(None),
            None => {}
            Some(optional) => {
                // Lucene rounds the sum of the required clauses before it adds that of the optional ones.
                clauses = all_of(clauses).map(|required| (Role::Required, required)).into_iter().collect();
                clauses.push((if self.minimum > 0 { Role::Required } else { Role::Optional }, optional));
            }
        }
        clauses.extend(build(&self.excluded)?.into_iter().map(|scorer| (Role::Excluded, scorer)));
        Ok(all_of(clauses))
    }
}

fn all_of(mut clauses: Vec<(Role, BoxedScorer)>) -> Option<BoxedScorer> {
    if clauses.len() < 2 { clauses.pop().map(|(_, only)| only) } else { Some(Box::new(Conjunction::new(clauses))) }
}

fn at_least(minimum: usize, mut clauses: Vec<BoxedScorer>) -> Option<BoxedScorer> {
    match clauses.len() {
        count if count < minimum => None,
        1 => clauses.pop(),
        _ => Some(Box::new(Disjunction::new(clauses, minimum))),
    }
}

impl Filter {
    fn scorer<'a>(&self, segment: &'a Segment) -> Built<'a> {
        Ok(match self {
            Self::All => Some(Box::new(AllScorer)),
            Self::Exists(fields) => {
                let readers = fields.iter().filter_map(|&field| segment.field(field).transpose());
                any_field(readers.collect::<Result<_>>()?, segment)
            }
            Self::Ids(ids) => {
                let mut bits = None;
                for doc in ids.iter().filter_map(|id| segment.find(id)) {
                    bits.get_or_insert_with(|| Bits::new(segment.max_doc())).insert(doc);
                }
                bits.map(|bits| Box::new(BitsScorer(bits)) as _)
            }
            Self::Numbers(field, set) => segment.column(*field)?.and_then(|column| in_column(column, set, segment)),
            Self::Terms(field, texts) => {
                let Some(reader) = segment.field(*field)? else { return Ok(None) };
                let terms = texts.iter().filter_map(|text| reader.term(text.as_bytes()).transpose());
                any_term(terms.collect::<Result<Vec<_>>>()?.into_iter(), segment)
            }
            Self::TermRange(field, lower, upper) => {
                let Some(reader) = segment.field(*field)? else { return Ok(None) };
                term_range(reader, lower.as_ref().map(String::as_bytes), upper.as_ref().map(String::as_bytes), segment)?
            }
        })
    }
}

fn any_field<'a>(readers: Vec<&'a FieldReader>, segment: &Segment) -> Option<BoxedScorer<'a>> {
    if readers.iter().any(|reader| reader.docs().is_all()) {
        return Some(Box::new(AllScorer));
    }
    let scorer = |reader: &'a FieldReader| {
        let density = reader.docs().count() as f32 / segment.max_doc() as f32;
        Box::new(ExistsScorer { docs: reader.docs(), density }) as _
    };
    at_least(1, readers.into_iter().map(scorer).collect())
}

fn in_column<'a>(column: &'a Column, set: &Rc<ValueSet>, segment: &Segment) -> Option<BoxedScorer<'a>> {
    let overlaps = !set.overlapping(&(column.min()..=column.max())).is_empty();
    overlaps.then(|| Box::new(ColumnScorer::new(column, set.clone(), segment.max_doc())) as _)
}

fn term_range<'a>(reader: &'a FieldReader, lower: Bound<&[u8]>, upper: Bound<&[u8]>, segment: &Segment) -> Built<'a> {
    let ordinals = reader.ordinals(lower, upper)?;
    if let Some(column) = reader.column().filter(|_| ordinals.end - ordinals.start > MAX_RANGE_TERMS) {
        return Ok(in_column(column, &Rc::new(ValueSet::new(vec![ordinals.start..=ordinals.end - 1])), segment));
    }
    let mut cursor = reader.terms(lower, upper)?;
    Ok(any_term(std::iter::from_fn(|| cursor.advance()).fuse(), segment))
}

fn any_term<'a>(mut terms: impl Iterator<Item = Term<'a>>, segment: &Segment) -> Option<BoxedScorer<'a>> {
    let first: Vec<_> = terms.by_ref().take(MAX_FOLLOWED_TERMS + 1).collect();
    if first.len() <= MAX_FOLLOWED_TERMS {
        let scorer = |term| Box::new(TermScorer::new(term, None, None, segment.max_doc())) as _;
        return at_least(1, first.into_iter().map(scorer).collect());
    }
    let mut bits = Bits::new(segment.max_doc());
    first.into_iter().chain(terms).for_each(|term| bits.insert_postings(&mut term.postings(), 0, END));
    Some(Box::new(BitsScorer(bits)))
}
