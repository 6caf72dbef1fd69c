//! Finds a filter's matches in one segment, by postings, by column or in the cache. They all score 0.

use std::ops::{Bound, RangeInclusive};
use std::rc::Rc;
use std::sync::Arc;

use skerry_dsl::Relation;
use skerry_engine::{Column, FieldReader, Term};
use skerry_model::mapping::range_of_term;

use super::scorers::{Built, InSegment, at_least};
use crate::bits::Bits;
use crate::cache::{self, Lookup};
use crate::clause::Filter;
use crate::geo::Area;
use crate::scorer::{
    AllScorer, Batch, BitsScorer, BoxedScorer, ColumnScorer, Doc, END, ExistsScorer, Helpers, LevelScorer, MAX_WINDOW,
    NO_FLOOR, NO_MATCH, Rescored, TermScorer, ValueSet, Window,
};

/// More terms than this are quicker read whole into a set than followed side by side.
const MAX_FOLLOWED_TERMS: usize = 8;
/// A range over more keywords than this is quicker found in the column than in their postings.
const MAX_RANGE_TERMS: u64 = 1024;
/// How many terms are read between two checks of the interrupt.
const TERMS_PER_CHECK: usize = 1024;

impl<'a> InSegment<'a> {
    pub fn filter(self, filter: &Filter<'a>) -> Built<'a> {
        let is_costly = match filter {
            Filter::All | Filter::Level(_) | Filter::Exists(_) | Filter::Ids(_) => false,
            Filter::Terms(_, terms) => terms.len() > MAX_FOLLOWED_TERMS,
            _ => true,
        };
        // An interrupted search goes on to collect nothing.
        if is_costly && self.interrupt.should_stop() {
            return Ok(None);
        }
        match if is_costly { cache::look_up(filter, self.segment) } else { Lookup::Unwanted } {
            Lookup::Found(bits) => Ok(Some(BitsScorer::boxed(bits))),
            Lookup::Unwanted => self.work_out(filter),
            Lookup::Wanted(key) => {
                let Some(scorer) = self.work_out(filter)? else { return Ok(None) };
                let bits = Arc::new(self.drain(scorer));
                if !self.interrupt.has_stopped() {
                    cache::keep(key, bits.clone());
                }
                Ok(Some(BitsScorer::boxed(bits)))
            }
        }
    }

    fn drain(self, mut scorer: BoxedScorer) -> Bits {
        let (mut bits, mut batch) = (Bits::new(self.segment.max_doc()), Batch::default());
        for window in (Window { start: 0, end: self.segment.max_doc() }).split(MAX_WINDOW) {
            scorer.collect(window, NO_FLOOR, &mut batch);
            bits.insert_all(&batch.docs);
        }
        bits
    }

    fn work_out(self, filter: &Filter<'a>) -> Built<'a> {
        let segment = self.segment;
        let reader = match filter {
            Filter::All => return Ok(Some(Box::new(AllScorer))),
            Filter::Exists(fields) => {
                let readers = fields.iter().filter_map(|field| segment.field(&**field).transpose());
                return Ok(self.any_field(readers.collect::<Result<_, _>>()?));
            }
            Filter::Ids(ids) => {
                let mut bits = None;
                for doc in ids.iter().filter_map(|id| segment.find(id)) {
                    bits.get_or_insert_with(|| Bits::new(segment.max_doc())).insert(doc);
                }
                return Ok(bits.map(BitsScorer::boxed));
            }
            Filter::Level(path) => return Ok(Some(LevelScorer::boxed(segment.level(Some(path))?))),
            Filter::Numbers(field, _)
            | Filter::Terms(field, _)
            | Filter::TermRange(field, ..)
            | Filter::Pattern(field, _)
            | Filter::Ranges(field, ..)
            | Filter::Geo(field, _) => segment.field(&**field)?,
        };
        let Some(reader) = reader else { return Ok(None) };
        Ok(match filter {
            Filter::Numbers(_, set) => reader.column().and_then(|column| self.in_column(column, set.clone())),
            Filter::Terms(_, terms) => self.any_term(terms.iter().filter_map(|term| reader.term(term))),
            Filter::TermRange(_, lower, upper) => {
                self.term_range(reader, lower.as_ref().map(Vec::as_slice), upper.as_ref().map(Vec::as_slice))
            }
            Filter::Pattern(_, pattern) => {
                let mut scan = pattern.scan(reader);
                self.any_term(std::iter::from_fn(|| scan.advance()))
            }
            Filter::Ranges(_, range, relation) => self.ranges(reader, range, *relation),
            Filter::Geo(_, area) => reader.column().and_then(|column| self.in_area(column, area.clone())),
            Filter::All | Filter::Level(_) | Filter::Exists(_) | Filter::Ids(_) => None,
        })
    }

    fn any_field(self, readers: Vec<&'a FieldReader>) -> Option<BoxedScorer<'a>> {
        if readers.iter().any(|reader| reader.docs().is_all()) {
            return Some(Box::new(AllScorer));
        }
        let scorer = |reader: &'a FieldReader| {
            let density = reader.docs().count() as f32 / self.segment.max_doc() as f32;
            Box::new(ExistsScorer { docs: reader.docs(), density }) as _
        };
        at_least(1, readers.into_iter().map(scorer).collect())
    }

    fn in_column(self, column: &'a Column, set: Rc<ValueSet>) -> Option<BoxedScorer<'a>> {
        match set.overlapping(&(column.min()..=column.max())) {
            [] => None,
            [only] if column.docs().is_all() && only.contains(&column.min()) && only.contains(&column.max()) => {
                Some(Box::new(AllScorer))
            }
            _ => Some(Box::new(ColumnScorer::new(column, set, self.segment.max_doc()))),
        }
    }

    fn in_area(self, column: &'a Column, area: Rc<Area>) -> Option<BoxedScorer<'a>> {
        let in_band = self.in_column(column, Rc::new(ValueSet::new(vec![area.band.clone()])))?;
        let check = move |docs: &[Doc], scores: &mut [f32], _: &mut Helpers<'a>| {
            let outside =
                docs.iter().zip(scores).filter(|(doc, _)| !column.values_of(**doc).any(|point| area.contains(point)));
            outside.for_each(|(_, score)| *score = NO_MATCH);
        };
        Some(Rescored::boxed(in_band, Vec::new(), |_| 0.0, check))
    }

    fn term_range(self, reader: &'a FieldReader, lower: Bound<&[u8]>, upper: Bound<&[u8]>) -> Option<BoxedScorer<'a>> {
        let ordinals = reader.ordinals(lower, upper);
        if let Some(column) = reader.column().filter(|_| ordinals.end - ordinals.start > MAX_RANGE_TERMS) {
            return self.in_column(column, Rc::new(ValueSet::new(vec![ordinals.start..=ordinals.end - 1])));
        }
        let mut cursor = reader.terms(lower, upper);
        self.any_term(std::iter::from_fn(|| cursor.advance()))
    }

    /// The terms of a range field are in the order of their lower ends.
    fn ranges(
        self,
        reader: &'a FieldReader,
        wanted: &RangeInclusive<u128>,
        relation: Relation,
    ) -> Option<BoxedScorer<'a>> {
        let mut cursor = reader.terms(Bound::Unbounded, Bound::Unbounded);
        let held = std::iter::from_fn(|| cursor.advance().map(|term| (term, range_of_term(cursor.key()))));
        let related = held.take_while(|(_, held)| held.start() <= wanted.end()).filter(|(_, held)| match relation {
            Relation::Intersects => wanted.start() <= held.end(),
            Relation::Contains => held.start() <= wanted.start() && wanted.end() <= held.end(),
            Relation::Within => wanted.start() <= held.start() && held.end() <= wanted.end(),
        });
        self.any_term(related.map(|(term, _)| term))
    }

    fn any_term(self, mut terms: impl Iterator<Item = Term<'a>>) -> Option<BoxedScorer<'a>> {
        let max_doc = self.segment.max_doc();
        let first: Vec<_> = terms.by_ref().take(MAX_FOLLOWED_TERMS + 1).collect();
        if first.len() <= MAX_FOLLOWED_TERMS {
            let scorer = |term| Box::new(TermScorer::new(term, None, None, max_doc)) as _;
            return at_least(1, first.into_iter().map(scorer).collect());
        }
        let mut bits = Bits::new(max_doc);
        for (count, term) in first.into_iter().chain(terms).enumerate() {
            // An interrupted search goes on to collect nothing, so it does not matter that the set is incomplete.
            if count % TERMS_PER_CHECK == 0 && self.interrupt.should_stop() {
                break;
            }
            bits.insert_postings(&mut term.postings(), 0, END);
        }
        Some(BitsScorer::boxed(bits))
    }
}
