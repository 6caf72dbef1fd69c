//! Reads one key's cells in one segment.

use std::ops::RangeInclusive;
use std::rc::Rc;

use skerry_dsl::{Order, SortMode, SortValue};
use skerry_engine::{BOUNDS_BLOCK_DOCS, Column};
use skerry_model::ApiError;
use skerry_model::mapping::{encode_f64, encode_i64};
use skerry_query::columns::read_dense;
use skerry_query::{Doc, ShardContext};

use super::dictionary::{Dictionary, IdOrder};
use super::key::{Key, Source};
use super::nested::Children;
use crate::illegal;

/// Terms are this far apart. In between go those that the segment lacks: the sort's `missing` value, and the terms on
/// either side of it.
const TERM_SPACING: u64 = 4;

pub(crate) struct KeyReader<'a> {
    key: Rc<Key<'a>>,
    column: Option<&'a Column>,
    dictionary: Dictionary<'a>,
    children: Option<Children<'a>>,
    /// How many documents the segments before this one have.
    base: Doc,
    /// Turns values, which ascend, into cells and back.
    flip: u64,
    /// The value of a document that has none.
    missing: u64,
    several: Vec<u64>,
    /// The encoded points that may be near enough to be of use.
    near: RangeInclusive<u64>,
}

impl<'a> KeyReader<'a> {
    pub fn new(key: Rc<Key<'a>>, shard: &ShardContext<'a>, number: usize, base: Doc) -> Result<Self, ApiError> {
        let segment = &shard.snapshot.segments()[number];
        let field = if let Source::Field(field) = &key.source { segment.field(&**field)? } else { None };
        let dictionary = match key.source {
            Source::Id => Dictionary::Ids(segment, IdOrder::of(shard, number)?),
            Source::Index => Dictionary::Only(shard.index_name),
            _ => field.map_or(Dictionary::Empty, Dictionary::Field),
        };
        let children = key.descent.as_ref().map(|descent| descent.within(shard, number)).transpose()?;
        let flip = if key.order == Order::Descending { u64::MAX } else { 0 };
        let column = if let Source::Field(field) = &key.source { segment.column(&**field)? } else { None };
        let mut reader =
            Self { key, column, dictionary, children, base, flip, missing: 0, several: Vec::new(), near: 0..=u64::MAX };
        reader.missing = reader.cell_of(&reader.key.missing) ^ flip;
        Ok(reader)
    }

    /// Lets [`Self::read`] give any cell above this one to a document whose own is, which spares working out distances.
    pub fn ignore_beyond(&mut self, greatest: u64) {
        self.near = self.key.points_within(greatest).unwrap_or(0..=u64::MAX);
    }

    /// Replaces `out` with the cells of strictly ascending documents.
    pub fn read(&mut self, docs: &[Doc], scores: &[f32], out: &mut Vec<u64>) -> Result<(), ApiError> {
        out.clear();
        match (&self.key.source, &self.dictionary, self.column) {
            (Source::Score, ..) => out.extend(scores.iter().map(|&score| encode_f64(score.into()))),
            (&Source::Doc(offset), ..) => {
                out.extend(docs.iter().map(|&doc| encode_i64(offset + i64::from(self.base + doc))))
            }
            (_, Dictionary::Ids(_, order), _) => {
                out.extend(docs.iter().map(|&doc| spaced(order.ordinals[doc as usize].into())))
            }
            (_, Dictionary::Only(_), _) => out.resize(docs.len(), spaced(0)),
            (.., None) => out.resize(docs.len(), self.missing),
            (.., Some(column)) => self.read_column(column, docs, out)?,
        }
        out.iter_mut().for_each(|value| *value ^= self.flip);
        Ok(())
    }

    fn read_column(&mut self, column: &Column, docs: &[Doc], out: &mut Vec<u64>) -> Result<(), ApiError> {
        let key = &*self.key;
        let (has_terms, is_uncast) = (!key.kind.is_numeric(), key.is_uncast());
        let value = |stored| match (has_terms, is_uncast) {
            (true, _) => spaced(stored),
            (false, true) => stored,
            (false, false) => key.cast(stored),
        };
        let takes_least = key.mode == SortMode::Min && key.follows_column() && !key.is_group;
        let is_direct = self.children.is_none() && key.distance.is_none();
        if let Some(dense) = column.dense().filter(|_| is_direct) {
            read_dense(dense, docs, out);
            out.iter_mut().for_each(|stored| *stored = value(*stored));
            return Ok(());
        }
        if is_direct && (takes_least || !column.is_multi_valued()) {
            out.extend(docs.iter().map(|&doc| column.first(doc).map_or(self.missing, value)));
            return Ok(());
        }
        let is_one_point = key.distance.is_some() && self.children.is_none() && !column.is_multi_valued();
        for &doc in docs {
            if is_one_point && column.first(doc).is_some_and(|point| !self.near.contains(&point)) {
                out.push(u64::MAX);
                continue;
            }
            self.several.clear();
            let mut add = |stored| {
                if has_terms { self.several.push(spaced(stored)) } else { key.expand(stored, &mut self.several) }
            };
            match &mut self.children {
                Some(children) => {
                    children.of(doc).into_iter().flat_map(|child| column.values_of(child)).for_each(&mut add)
                }
                None => column.values_of(doc).for_each(&mut add),
            }
            if key.is_group && self.several.len() > 1 {
                return Err(illegal("failed to collapse: the collapse field must be single valued"));
            }
            out.push(if self.several.is_empty() { self.missing } else { key.combine(&mut self.several) });
        }
        Ok(())
    }

    /// A range that holds the cells of a block of [`BOUNDS_BLOCK_DOCS`] documents, or with `None` those of all.
    pub fn bounds(&self, block: Option<u32>) -> RangeInclusive<u64> {
        let (least, greatest) = match (&self.key.source, self.column) {
            (&Source::Doc(offset), _) => {
                let start = offset + i64::from(self.base + block.unwrap_or(0) * BOUNDS_BLOCK_DOCS);
                (encode_i64(start), encode_i64(start + i64::from(block.map_or(Doc::MAX, |_| BOUNDS_BLOCK_DOCS))))
            }
            (Source::Unmapped | Source::Field(_), None) => (self.missing, self.missing),
            (Source::Field(_), Some(column)) if self.key.follows_column() => {
                let stored = block.map_or_else(|| column.min()..=column.max(), |block| column.block_bounds(block));
                let value = |&stored| if self.key.kind.is_numeric() { self.key.cast(stored) } else { spaced(stored) };
                match (stored.is_empty(), column.docs().is_all()) {
                    (true, _) => (self.missing, self.missing),
                    (false, true) => (value(stored.start()), value(stored.end())),
                    (false, false) => (value(stored.start()).min(self.missing), value(stored.end()).max(self.missing)),
                }
            }
            _ => (0, u64::MAX),
        };
        if self.flip == 0 { least..=greatest } else { !greatest..=!least }
    }

    /// A cell that sorts among this segment's as the value does among theirs.
    pub fn cell_of(&self, value: &SortValue) -> u64 {
        let ascending = match *value {
            SortValue::Null if self.key.is_null_greatest => u64::MAX,
            SortValue::Null => 0,
            SortValue::Long(number) | SortValue::Formatted(number, _) => encode_i64(number),
            SortValue::Unsigned(number) => number,
            SortValue::Float(number) => encode_f64(number.into()),
            SortValue::Double(number) => encode_f64(number),
            SortValue::Text(ref text) => self.place_of(text.as_bytes(), value),
            SortValue::Ip(address) => self.place_of(&address.octets(), value),
        };
        ascending ^ self.flip
    }

    fn place_of(&self, term: &[u8], value: &SortValue) -> u64 {
        let ordinals = self.dictionary.locate(term);
        let side_of_missing = super::compare_values(value, &self.key.missing) as i64;
        spaced(ordinals.start).wrapping_add_signed(if ordinals.is_empty() { side_of_missing - 2 } else { 0 })
    }

    /// The value of a cell that was read.
    pub fn value_of(&self, cell: u64) -> Result<SortValue, ApiError> {
        Ok(match cell ^ self.flip {
            value if value == self.missing && matches!(self.key.source, Source::Field(_) | Source::Unmapped) => {
                self.key.missing.clone()
            }
            value if self.key.kind.is_numeric() => self.key.number(value),
            value => self.key.term(self.dictionary.term(value / TERM_SPACING - 1)?),
        })
    }
}

fn spaced(ordinal: u64) -> u64 {
    (ordinal + 1) * TERM_SPACING
}
