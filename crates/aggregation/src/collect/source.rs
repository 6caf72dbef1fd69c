//! Reads a field's values for a block of documents, as numbers that sort as the values do.

use std::borrow::Cow;
use std::ops::{Bound, RangeInclusive};
use std::sync::Arc;

use serde_json::Value;
use skerry_dsl::ValuesSource;
use skerry_engine::{BOUNDS_BLOCK_DOCS, Column, SORTED_RUN_ROWS};
use skerry_model::dates::{DateContext, DateFormat};
use skerry_model::geo::GeoPoint;
use skerry_model::mapping::{Field, FieldKind, NumberKind, decode_f64, decode_i64, encode_f64, encode_i64};
use skerry_query::columns::{assumed_kind, field_with_values};

use super::Context;
use super::block::{Block, Entries, Layout};
use super::ordinals::{Ordinals, TermHashes};
use crate::format::Format;
use crate::key::Key;
use crate::partial::{Encoding, FieldShape};
use crate::{Result, invalid};

const NANOS_PER_MILLI: i64 = 1_000_000;
/// A block that spreads over more of a column's bounds is unlikely to have narrow ones.
const MAX_BOUNDS_PER_BLOCK: u32 = 4;

/// What an aggregation can work with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wants {
    /// Anything that can be counted.
    Presence,
    /// Anything whose values can be told apart.
    Identities,
    Keys,
    Numbers,
    Dates,
    Addresses,
    Points,
}

pub struct Source<'a> {
    context: Context<'a>,
    field: Option<Cow<'a, Field>>,
    pub kind: FieldKind,
    pub shape: FieldShape,
    encoding: Encoding,
    /// By segment.
    columns: Vec<Option<&'a Column>>,
    ordinals: Option<Ordinals<'a>>,
    missing: Option<u64>,
    rows: Vec<u32>,
}

impl<'a> Source<'a> {
    pub fn new(request: &ValuesSource, wants: Wants, context: Context<'a>) -> Result<Self> {
        let shard = context.shard;
        let (field, missing) = match (request.field.as_str(), wants) {
            ("_index", Wants::Keys | Wants::Identities | Wants::Presence) => (None, Some(shard.index_name.into())),
            (name, _) => (field_with_values(&shard.schema.mapping, name, "aggregating")?, request.missing.clone()),
        };
        let kind = match (&field, &request.value_type) {
            (Some(field), _) => wants.check(field)?,
            (None, Some(name)) => {
                Some(assumed_value_type(name)?).filter(|kind| wants.takes(kind)).unwrap_or(wants.usual())
            }
            (None, None) => wants.usual(),
        };
        let encoding = match kind {
            FieldKind::GeoPoint => Encoding::Point,
            FieldKind::Number(NumberKind::UnsignedLong) => Encoding::Unsigned,
            _ if kind.has_ordinals() => Encoding::Term,
            _ if kind.is_floating() => Encoding::Double,
            _ => Encoding::Long,
        };
        let segments = shard.snapshot.segments().iter();
        let columns = segments.map(|segment| field.as_deref().map_or(Ok(None), |field| Ok(segment.column(field)?)));
        let is_numbered = encoding == Encoding::Term && wants != Wants::Presence;
        let mut source = Self {
            context,
            shape: FieldShape { is_mapped: field.is_some(), encoding: None, format: format_for(&kind, request)? },
            columns: columns.collect::<Result<_>>()?,
            ordinals: is_numbered.then(|| Ordinals::new(field.as_deref(), shard.snapshot)).transpose()?,
            field,
            kind,
            encoding,
            missing: None,
            rows: Vec::new(),
        };
        source.missing = missing.map(|missing| source.encode_missing(&missing)).transpose()?;
        source.shape.encoding = (source.field.is_some() || source.missing.is_some()).then_some(source.encoding);
        Ok(source)
    }

    fn encode_missing(&mut self, literal: &Value) -> Result<u64> {
        if self.encoding == Encoding::Point {
            return Ok(GeoPoint::parse(literal)?.encode());
        }
        let key = if self.kind.date_format().is_some() { self.date_of(literal)? } else { self.key_of(literal)? };
        Ok(match (key, self.encoding) {
            (Key::Term(term), _) => self.ordinals.as_mut().map_or(0, |ordinals| ordinals.add_missing(term)),
            (key, Encoding::Long) if key == Key::Long(key.as_integer() as i64) => encode_i64(key.as_integer() as i64),
            (key, Encoding::Unsigned) if key == Key::Unsigned(key.as_integer() as u64) => key.as_integer() as u64,
            (key, _) => {
                // The field's integers cannot hold it, so they are read as doubles.
                self.encoding = Encoding::Double;
                encode_f64(key.as_f64())
            }
        })
    }

    /// The key that a request's literal stands for. A number is a date's milliseconds, whatever the format.
    pub fn key_of(&self, literal: &Value) -> Result<Key> {
        let text = skerry_query::scalar::literal_text(literal);
        match (&self.shape.format, self.encoding) {
            (_, Encoding::Term) => self.kind.term(literal).map(Key::Term),
            (Format::Date(..), _) if !literal.is_number() => self.date_of(literal),
            (Format::Boolean, _) if let Ok(flag) = text.parse::<bool>() => Ok(Key::Long(flag.into())),
            _ => (text.parse().map(Key::Long).or_else(|_| text.parse().map(Key::Unsigned)).ok())
                .or_else(|| text.parse().ok().filter(|number: &f64| !number.is_nan()).map(Key::Double))
                .ok_or_else(|| invalid(format!("[{text:.100}] is not a number"))),
        }
    }

    /// Like [`Self::key_of`], but a number is first tried against the date format.
    pub fn date_of(&self, literal: &Value) -> Result<Key> {
        let Format::Date(format, zone) = &self.shape.format else { return self.key_of(literal) };
        let whole = literal.as_f64().filter(|_| literal.is_f64()).map(|number| Value::from(number as i64));
        let dates = DateContext { time_zone: Some(zone), ..self.context.shard.dates() };
        let from = Bound::Included(whole.as_ref().unwrap_or(literal));
        let onward = FieldKind::Date(format.clone()).range(from, Bound::Unbounded, &dates)?;
        Ok(Key::Long(onward.map_or(i64::MAX, |onward| decode_i64(*onward.start()))))
    }

    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// Replaces `out` with the values of a block. Those of one document ascend.
    pub fn read(&mut self, block: &Block, out: &mut Entries) -> Result<()> {
        let Some(column) = self.columns[block.segment] else {
            out.clear();
            out.values.extend(self.missing.iter().flat_map(|&missing| block.docs.iter().map(move |_| missing)));
            out.layout = if self.missing.is_some() { Layout::OneEach } else { Layout::Listed };
            return Ok(());
        };
        out.layout = Layout::OneEach;
        if let Some(values) = column.dense() {
            out.values.resize(block.docs.len(), 0);
            if block.is_run {
                values.get_range(block.docs[0].into(), &mut out.values)
            } else {
                values.get_vals(block.docs, &mut out.values)
            }
            self.convert(block.segment, &mut out.values);
            return Ok(());
        }
        self.rows.clear();
        out.places.clear();
        for (place, &doc) in block.docs.iter().enumerate() {
            for row in column.rows(doc) {
                self.rows.push(row);
                out.places.push(place as u32);
            }
            self.context.afford_entries(self.rows.len())?;
        }
        out.values.resize(self.rows.len(), 0);
        column.values().get_vals(&self.rows, &mut out.values);
        self.convert(block.segment, &mut out.values);
        if let Some(missing) = self.missing {
            fill_gaps(out, block.docs.len(), missing);
        }
        if column.is_multi_valued() || out.values.len() < block.docs.len() {
            out.layout = Layout::Listed;
        }
        Ok(())
    }

    fn convert(&self, segment: usize, values: &mut [u64]) {
        if let Some(ordinals) = &self.ordinals {
            ordinals.translate(segment, values);
        } else if self.encoding == Encoding::Double && !self.kind.is_floating() {
            values.iter_mut().for_each(|value| *value = encode_f64(self.kind.as_f64(*value)));
        } else if let FieldKind::DateNanos(_) = self.kind {
            values.iter_mut().for_each(|value| *value = encode_i64(decode_i64(*value).div_euclid(NANOS_PER_MILLI)));
        }
    }

    /// The least and greatest value in a block, or looser bounds, if each document has one value.
    pub fn block_bounds(&self, block: &Block) -> Option<[u64; 2]> {
        let Some(column) = self.columns[block.segment] else { return self.missing.map(|missing| [missing; 2]) };
        column.dense()?;
        let [first, last] = [block.docs[0], block.docs[block.docs.len() - 1]].map(|doc| doc / BOUNDS_BLOCK_DOCS);
        let each = (last - first < MAX_BOUNDS_PER_BLOCK).then(|| (first..=last).map(|one| column.block_bounds(one)))?;
        let mut bounds = each.fold([u64::MAX, 0], |[min, max], one| [min.min(*one.start()), max.max(*one.end())]);
        self.convert(block.segment, &mut bounds);
        Some(bounds)
    }

    /// As [`Self::block_bounds`], where some of the block's documents are sure to have them.
    pub fn exact_bounds(&self, block: &Block) -> Option<[u64; 2]> {
        let is_one_block =
            block.docs.len() == BOUNDS_BLOCK_DOCS as usize && block.docs[0].is_multiple_of(BOUNDS_BLOCK_DOCS);
        self.block_bounds(block).filter(|_| block.is_run && is_one_block && self.ordinals.is_none())
    }

    /// A segment's column, unless some of its documents stand for the missing value.
    fn complete_column(&self, segment: usize) -> Option<&'a Column> {
        self.columns[segment].filter(|column| self.missing.is_none() || column.docs().is_all())
    }

    /// Each term of a segment and how many documents have it, if its dictionary tells that sooner than its column.
    pub fn term_counts(&self, segment: usize) -> Option<Vec<(u64, u64)>> {
        self.ordinals.as_ref()?.doc_freqs(segment, self.complete_column(segment)?.values().num_vals())
    }

    /// How many of a segment's documents have a number below each of some cuts, and then how many have any, if a sorted
    /// index can tell.
    pub fn counts_below(&self, segment: usize, cuts: &[f64]) -> Option<Vec<u64>> {
        /// A search of one run costs about as much as placing this many values.
        const VALUES_PER_CUT: usize = 64;
        let column = self.complete_column(segment).filter(|column| !column.is_multi_valued())?;
        let rows = column.values().num_vals();
        let runs = (0..rows.div_ceil(SORTED_RUN_ROWS)).map(|run| column.sorted_run(run)).collect::<Option<Vec<_>>>();
        let runs = runs.filter(|runs| runs.len() * cuts.len() * VALUES_PER_CUT <= rows as usize)?;
        let number = |stored| {
            let mut value = [stored];
            self.convert(segment, &mut value);
            self.encoding.number(value[0])
        };
        let below = |&cut: &f64| runs.iter().map(|run| run.count_while(|stored| number(stored) < cut) as u64).sum();
        Some(cuts.iter().map(below).chain([rows.into()]).collect())
    }

    /// A range that holds every value on the shard.
    pub fn bounds(&self) -> RangeInclusive<u64> {
        if let Some(ordinals) = &self.ordinals {
            return 0..=ordinals.count().saturating_sub(1);
        }
        let mut ends: Vec<u64> =
            self.columns.iter().flatten().flat_map(|column| [column.min(), column.max()]).collect();
        self.convert(0, &mut ends);
        ends.extend(self.missing);
        let none = encode_i64(0);
        ends.iter().copied().min().unwrap_or(none)..=ends.iter().copied().max().unwrap_or(none)
    }

    /// Every value on the shard, in order, those of deleted documents included.
    pub fn all_values(&self) -> Result<Vec<u64>> {
        if let Some(ordinals) = &self.ordinals {
            self.context.afford(ordinals.count() as usize * 8)?;
            return Ok((0..ordinals.count()).collect());
        }
        let (mut distinct, mut chunk): (foldhash::HashSet<u64>, _) = (self.missing.into_iter().collect(), Vec::new());
        for values in self.columns.iter().flatten().map(|column| column.values()) {
            for start in (0..values.num_vals()).step_by(BOUNDS_BLOCK_DOCS as usize) {
                chunk.resize(BOUNDS_BLOCK_DOCS.min(values.num_vals() - start) as usize, 0);
                values.get_range(start.into(), &mut chunk);
                self.convert(0, &mut chunk);
                distinct.extend(&chunk);
                self.context.afford(distinct.len() * 24)?;
            }
        }
        let mut all = Vec::from_iter(distinct);
        all.sort_unstable();
        Ok(all)
    }

    /// The keys of ascending, distinct values.
    pub fn keys(&self, values: &[u64]) -> Result<Vec<Key>> {
        let decode: fn(u64) -> Key = match (&self.ordinals, self.encoding) {
            (Some(ordinals), _) => return Ok(ordinals.terms(values)?.into_iter().map(Key::Term).collect()),
            (None, Encoding::Long) => |value| Key::Long(decode_i64(value)),
            (None, Encoding::Double) => |value| Key::Double(decode_f64(value)),
            (None, _) => Key::Unsigned,
        };
        Ok(values.iter().copied().map(decode).collect())
    }

    /// Replaces `out` with values as numbers. A term counts as its ordinal.
    pub fn numbers(&self, values: &[u64], out: &mut Vec<f64>) {
        out.clear();
        let encoding = self.encoding;
        out.extend(values.iter().map(|&value| encoding.number(value)));
    }

    /// Turns values into milliseconds since 1970, in the encoding of longs.
    pub fn make_instants(&self, values: &mut [u64]) {
        match self.encoding {
            Encoding::Long => {}
            Encoding::Double => values.iter_mut().for_each(|value| *value = encode_i64(decode_f64(*value) as i64)),
            _ => values.iter_mut().for_each(|value| *value = encode_i64(i64::try_from(*value).unwrap_or(i64::MAX))),
        }
    }

    pub fn first_ordinal_from(&self, term: &[u8]) -> u64 {
        self.ordinals.as_ref().map_or(0, |ordinals| ordinals.first_from(term))
    }

    pub fn term_hashes(&self) -> Result<Arc<TermHashes>> {
        let hashes = |ordinals: &Ordinals| ordinals.hashes(self.field.as_deref(), self.context.shard.snapshot);
        self.ordinals.as_ref().map_or_else(|| Ok(Arc::default()), hashes)
    }

    /// Stands for a value on every shard alike.
    #[inline]
    pub fn identity(&self, value: u64, hashes: &TermHashes) -> u64 {
        self.ordinals.as_ref().map_or(value, |ordinals| ordinals.hash(value, hashes))
    }

    pub fn has_values(&self) -> bool {
        self.missing.is_some() || self.columns.iter().any(Option::is_some)
    }
}

/// Gives the missing value to each of so many documents that has no listed one.
fn fill_gaps(entries: &mut Entries, docs: usize, missing: u64) {
    let (listed, mut cursor) = (std::mem::take(entries), 0);
    entries.layout = listed.layout;
    entries.values.reserve(docs);
    entries.places.reserve(docs);
    for place in 0..docs {
        match listed.of(place, &mut cursor) {
            [] => entries.push(place, missing),
            values => values.iter().for_each(|&value| entries.push(place, value)),
        }
    }
}

impl Encoding {
    #[inline]
    fn number(self, value: u64) -> f64 {
        match self {
            Self::Long => decode_i64(value) as f64,
            Self::Double => decode_f64(value),
            _ => value as f64,
        }
    }
}

impl Wants {
    fn takes(self, kind: &FieldKind) -> bool {
        use FieldKind::*;
        match self {
            Self::Presence | Self::Identities => true,
            Self::Keys => kind.is_numeric() || matches!(kind, Text | Keyword | Ip | Binary),
            Self::Numbers | Self::Dates => kind.is_numeric(),
            Self::Addresses => *kind == Ip,
            Self::Points => *kind == GeoPoint,
        }
    }

    fn check(self, field: &Field) -> Result<FieldKind> {
        if self.takes(&field.kind) {
            return Ok(field.kind.clone());
        }
        let needed = match self {
            Self::Presence | Self::Identities | Self::Keys => "keywords, numbers, dates, booleans or addresses",
            Self::Numbers => "numbers",
            Self::Dates => "dates",
            Self::Addresses => "IP addresses",
            Self::Points => "geo points",
        };
        let Field { path, type_name, .. } = field;
        Err(invalid(format!(
            "Field [{path}] of type [{type_name}] is not supported for this aggregation: it needs {needed}"
        )))
    }

    /// The kind of a field that the index lacks.
    fn usual(self) -> FieldKind {
        match self {
            Self::Presence | Self::Identities | Self::Keys => FieldKind::Keyword,
            Self::Numbers => FieldKind::Number(NumberKind::Double),
            Self::Dates => FieldKind::Date(DateFormat::default()),
            Self::Addresses => FieldKind::Ip,
            Self::Points => FieldKind::GeoPoint,
        }
    }
}

fn assumed_value_type(name: &str) -> Result<FieldKind> {
    assumed_kind("value_type", if matches!(name, "number" | "numeric" | "float") { "double" } else { name })
}

fn format_for(kind: &FieldKind, request: &ValuesSource) -> Result<Format> {
    let pattern = request.format.as_deref();
    Ok(match (kind, pattern) {
        (FieldKind::Date(own) | FieldKind::DateNanos(own), _) => {
            Format::Date(pattern.map_or_else(|| Ok(own.clone()), DateFormat::parse)?, request.time_zone.clone())
        }
        (FieldKind::Number(_), _) => Format::decimal(pattern)?,
        (_, Some(_)) => {
            return Err(invalid(format!(
                "Field [{}] of type [{}] does not support custom formats",
                request.field,
                kind.name()
            )));
        }
        (FieldKind::Boolean, None) => Format::Boolean,
        (FieldKind::Ip, None) => Format::Ip,
        (FieldKind::Binary, None) => Format::Binary,
        _ => Format::Raw,
    })
}
