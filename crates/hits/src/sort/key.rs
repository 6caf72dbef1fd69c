//! One key of a sort, made concrete by a shard's mapping.

use std::borrow::Cow;
use std::net::Ipv6Addr;
use std::ops::RangeInclusive;

use serde_json::Value;
use skerry_dsl::{FieldSort, GeoDistance, Missing, NumericType, Order, Sort, SortKey, SortMode, SortValue};
use skerry_model::dates::{DateContext, DateFormat, Zone};
use skerry_model::geo::{EARTH_MEAN_RADIUS_METERS, GeoPoint};
use skerry_model::mapping::{Field, FieldKind, NumberKind, decode_f64, decode_i64, encode_f64, encode_i64};
use skerry_model::{ApiError, ErrorKind};
use skerry_query::ShardContext;
use skerry_query::columns::{assumed_kind, field_with_values};

use super::nested::Descent;
use crate::illegal;

const NANOS_PER_MILLI: i64 = 1_000_000;

pub(crate) struct Key<'a> {
    pub(super) source: Source<'a>,
    /// The type of the sort values, after any cast.
    pub(super) kind: FieldKind,
    pub(super) order: Order,
    pub(super) mode: SortMode,
    pub(super) missing: SortValue,
    /// Whether a null sorts as the greatest value rather than as the least.
    pub(super) is_null_greatest: bool,
    pub(super) descent: Option<Descent<'a>>,
    /// Documents must have no more than one value.
    pub(super) is_group: bool,
    pub(super) distance: Option<GeoDistance>,
    format: Option<DateFormat>,
}

#[expect(clippy::large_enum_variant, reason = "a sort has few keys, and each is behind a pointer")]
pub(super) enum Source<'a> {
    Score,
    /// The document's number in the shard, plus this.
    Doc(i64),
    Id,
    Index,
    Field(Cow<'a, Field>),
    Unmapped,
}

impl<'a> Key<'a> {
    /// `scope` is the nested path of the documents that are sorted.
    pub fn new(sort: &Sort, scope: Option<&str>, shard: &ShardContext<'a>) -> Result<Self, ApiError> {
        let long = FieldKind::Number(NumberKind::Long);
        Ok(match &sort.key {
            SortKey::Score => Self::plain(Source::Score, FieldKind::Number(NumberKind::Float), sort.order),
            SortKey::Doc => Self::plain(Source::Doc(0), long, sort.order),
            SortKey::ShardDoc => Self::plain(Source::Doc(i64::from(shard.ordinal) << 32), long, sort.order),
            SortKey::Field(field) => Self::of_field(field, sort.order, scope, shard)?,
        })
    }

    /// The key whose equal values make a group.
    pub fn of_groups(name: &str, shard: &ShardContext<'a>) -> Result<Self, ApiError> {
        let field = field_with_values(&shard.schema.mapping, name, "collapsing")?;
        let field = field.ok_or_else(|| illegal(format!("no mapping found for `{name}` in order to collapse on")))?;
        if !matches!(field.kind, FieldKind::Keyword | FieldKind::Number(_)) {
            let found = field.type_name;
            return Err(illegal(format!(
                "cannot collapse on [{name}] of type [{found}]: only keywords and numbers can"
            )));
        }
        let kind = field.kind.clone();
        Ok(Self { is_group: true, ..Self::plain(Source::Field(field), kind, Order::Ascending) })
    }

    fn plain(source: Source<'a>, kind: FieldKind, order: Order) -> Self {
        Self {
            source,
            kind,
            order,
            mode: if order == Order::Ascending { SortMode::Min } else { SortMode::Max },
            missing: SortValue::Null,
            is_null_greatest: true,
            descent: None,
            is_group: false,
            distance: None,
            format: None,
        }
    }

    fn of_field(
        sort: &FieldSort,
        order: Order,
        scope: Option<&str>,
        shard: &ShardContext<'a>,
    ) -> Result<Self, ApiError> {
        let (source, stored_kind) = find_source(sort, shard)?;
        let mut key = Self::plain(source, sorted_kind(sort, stored_kind)?, order);
        key.mode = sort.mode.unwrap_or(key.mode);
        if !key.kind.is_numeric() && !matches!(key.mode, SortMode::Min | SortMode::Max) {
            let reason = format!("[{}] holds no numbers, so its sort [mode] can only be [min] or [max]", sort.field);
            return Err(ErrorKind::QueryShard.because(reason));
        }
        if let Source::Field(_) = &key.source {
            key.descent = Descent::new(sort, scope, shard)?;
        }
        key.distance.clone_from(&sort.distance);
        key.format = match (&sort.format, key.kind.date_format()) {
            (None, _) => None,
            (Some(format), Some(_)) => Some(DateFormat::parse(format)?),
            (Some(_), None) if matches!(key.source, Source::Unmapped) => None,
            (Some(_), None) => {
                return Err(illegal(format!("[{}] is not a date, so its sort has no [format]", sort.field)));
            }
        };
        key.is_null_greatest = (sort.missing == Missing::First) == (order == Order::Descending);
        key.missing = match &sort.missing {
            Missing::Value(literal) => key.parse(literal, shard)?,
            Missing::First | Missing::Last => key.extreme(),
        };
        Ok(key)
    }

    pub fn is_number(&self) -> bool {
        self.kind.is_numeric()
    }

    pub fn is_score(&self) -> bool {
        matches!(self.source, Source::Score)
    }

    /// What stands for a missing value that is to sort first or last.
    fn extreme(&self) -> SortValue {
        use NumberKind::{Byte, Integer, Short, UnsignedLong};
        let (least, greatest) = match self.kind {
            _ if !self.kind.is_numeric() => return SortValue::Null,
            _ if self.kind.is_floating() => (encode_f64(f64::NEG_INFINITY), encode_f64(f64::INFINITY)),
            FieldKind::Number(Integer | Short | Byte) | FieldKind::Boolean => {
                (encode_i64(i32::MIN.into()), encode_i64(i32::MAX.into()))
            }
            FieldKind::Number(UnsignedLong) => (0, u64::MAX),
            _ => (encode_i64(i64::MIN), encode_i64(i64::MAX)),
        };
        self.number(if self.is_null_greatest { greatest } else { least })
    }

    /// Reads a value of `search_after` or `missing`.
    pub fn parse(&self, literal: &Value, shard: &ShardContext) -> Result<SortValue, ApiError> {
        if literal.is_null() {
            return Ok(self.extreme());
        }
        if !self.kind.is_numeric() {
            return Ok(self.term(self.kind.term(literal)?));
        }
        // No format can write the dates that stand for missing ones, so they are written as numbers.
        let extreme =
            literal.as_str().and_then(|text| text.parse().ok()).filter(|it| matches!(*it, i64::MIN | i64::MAX));
        let dates = DateContext { format: self.format.as_ref(), ..shard.dates() };
        Ok(self.number(self.kind.encode(extreme.map(Value::from).as_ref().unwrap_or(literal), &dates)?))
    }

    pub(super) fn number(&self, encoded: u64) -> SortValue {
        match self.kind {
            FieldKind::Number(NumberKind::Float | NumberKind::HalfFloat) => {
                SortValue::Float(decode_f64(encoded) as f32)
            }
            FieldKind::Number(NumberKind::UnsignedLong) => SortValue::Unsigned(encoded),
            _ if self.kind.is_floating() => SortValue::Double(decode_f64(encoded)),
            _ => SortValue::Long(decode_i64(encoded)),
        }
    }

    pub(super) fn term(&self, term: Vec<u8>) -> SortValue {
        match <[u8; 16]>::try_from(&term[..]) {
            Ok(octets) if self.kind == FieldKind::Ip => SortValue::Ip(Ipv6Addr::from(octets)),
            _ => SortValue::Text(String::from_utf8_lossy(&term).into_owned()),
        }
    }

    /// Gives a value the form in which the response has it.
    pub fn apply_format(&self, value: &mut SortValue) {
        if let (Some(format), &mut SortValue::Long(number)) = (&self.format, &mut *value) {
            let text = match number {
                i64::MIN | i64::MAX => None,
                _ => self.kind.format_date(encode_i64(number), Some(format), &Zone::UTC),
            };
            *value = SortValue::Formatted(number, text.unwrap_or_else(|| number.to_string()));
        }
    }

    /// Whether a document's key lies between its least and greatest values in the column, once they are cast.
    pub(super) fn follows_column(&self) -> bool {
        self.distance.is_none() && self.descent.is_none() && self.mode != SortMode::Sum
    }

    /// Whether numbers are sorted just as the column has them.
    pub(super) fn is_uncast(&self) -> bool {
        !matches!(&self.source, Source::Field(field) if field.kind != self.kind)
    }

    /// Turns a number in the column into the encoding of the sort's type.
    pub(super) fn cast(&self, stored: u64) -> u64 {
        let Source::Field(field) = &self.source else { return stored };
        match (&field.kind, &self.kind) {
            (FieldKind::Date(_), FieldKind::DateNanos(_)) => {
                encode_i64(decode_i64(stored).saturating_mul(NANOS_PER_MILLI))
            }
            (FieldKind::DateNanos(_), FieldKind::Date(_)) => encode_i64(decode_i64(stored).div_euclid(NANOS_PER_MILLI)),
            (from, to) if from == to => stored,
            (from, to) if to.is_floating() => encode_f64(from.as_f64(stored)),
            (FieldKind::Number(NumberKind::UnsignedLong), _) => encode_i64(stored.try_into().unwrap_or(i64::MAX)),
            (from, _) if from.is_floating() => encode_i64(decode_f64(stored) as i64),
            _ => stored,
        }
    }

    /// For the nearest to one origin: a band of latitudes, as encoded points, outside which all are beyond a value.
    pub(super) fn points_within(&self, value: u64) -> Option<RangeInclusive<u64>> {
        /// More than any rounding.
        const MARGIN_DEGREES: f64 = 1e-5;
        let distance = self.distance.as_ref().filter(|_| self.order == Order::Ascending)?;
        let ([(lat, _)], meters) = (&distance.origins[..], decode_f64(value) * distance.unit_meters) else {
            return None;
        };
        let degrees = (meters / EARTH_MEAN_RADIUS_METERS).to_degrees() + MARGIN_DEGREES;
        let corner = |lat: f64, lon| GeoPoint { lat: lat.clamp(-90.0, 90.0), lon }.encode();
        degrees.is_finite().then(|| corner(lat - degrees, -180.0)..=corner(lat + degrees, 180.0))
    }

    /// Appends the values that a number in the column stands for: itself, or a point's distance from each origin.
    pub(super) fn expand(&self, stored: u64, values: &mut Vec<u64>) {
        let Some(distance) = &self.distance else { return values.push(self.cast(stored)) };
        let point = GeoPoint::decode(stored);
        values.extend(distance.origins.iter().map(|&(lat, lon)| {
            let meters = if distance.is_plane {
                let east = (point.lon - lon).to_radians() * ((point.lat + lat) / 2.0).to_radians().cos();
                east.hypot((point.lat - lat).to_radians()) * EARTH_MEAN_RADIUS_METERS
            } else {
                point.distance_meters(GeoPoint { lat, lon })
            };
            encode_f64(meters / distance.unit_meters)
        }));
    }

    /// The one value that stands for several, of which there is at least one.
    pub(super) fn combine(&self, values: &mut [u64]) -> u64 {
        values.sort_unstable();
        let count = values.len();
        let (terms, divisor) = match self.mode {
            SortMode::Min => return values[0],
            SortMode::Max => return values[count - 1],
            SortMode::Sum => (&*values, 1),
            SortMode::Avg => (&*values, count),
            SortMode::Median => (&values[(count - 1) / 2..=count / 2], 2 - count % 2),
        };
        if self.kind.is_floating() {
            let result = terms.iter().copied().map(decode_f64).sum::<f64>() / divisor as f64;
            let is_single = matches!(self.number(0), SortValue::Float(_));
            return encode_f64(if is_single { f64::from(result as f32) } else { result });
        }
        // Both encodings of integers are the number plus a constant. Halves round up.
        let zero = if self.kind == FieldKind::Number(NumberKind::UnsignedLong) { 0 } else { i128::from(encode_i64(0)) };
        let sum: i128 = terms.iter().map(|&term| i128::from(term) - zero).sum();
        ((2 * sum + divisor as i128).div_euclid(2 * divisor as i128) + zero).clamp(0, u64::MAX.into()) as u64
    }
}

fn find_source<'a>(sort: &FieldSort, shard: &ShardContext<'a>) -> Result<(Source<'a>, FieldKind), ApiError> {
    let field = match sort.field.as_str() {
        "_id" => return Ok((Source::Id, FieldKind::Keyword)),
        "_index" => return Ok((Source::Index, FieldKind::Keyword)),
        name => field_with_values(&shard.schema.mapping, name, "sorting")?,
    };
    match (field.map(|field| (field.kind.clone(), field)), &sort.unmapped_type) {
        (Some((kind, field)), _) => Ok((Source::Field(field), kind)),
        (None, Some(_)) if sort.distance.is_some() => Ok((Source::Unmapped, FieldKind::GeoPoint)),
        (None, Some(name)) => Ok((Source::Unmapped, assumed_kind("unmapped_type", name)?)),
        (None, None) => {
            let reason = format!("No mapping found for [{}] in order to sort on", sort.field);
            Err(ErrorKind::QueryShard.because(reason))
        }
    }
}

fn sorted_kind(sort: &FieldSort, stored: FieldKind) -> Result<FieldKind, ApiError> {
    let refuse = |why: &str| Err(illegal(format!("cannot sort on [{}] of type [{}] {why}", sort.field, stored.name())));
    let format = stored.date_format().cloned().unwrap_or_default();
    match (&stored, sort.numeric_type) {
        (FieldKind::GeoPoint, _) if sort.distance.is_some() => Ok(FieldKind::Number(NumberKind::Double)),
        _ if sort.distance.is_some() => refuse("by distance: it holds no points"),
        (FieldKind::GeoPoint, _) => refuse("but by [_geo_distance]"),
        (FieldKind::Text | FieldKind::Keyword, None) => Ok(FieldKind::Keyword),
        (FieldKind::Ip, None) => Ok(stored),
        (kind, None) if kind.is_numeric() => Ok(stored),
        (_, None) => refuse("at all"),
        (kind, Some(_)) if !kind.is_numeric() => refuse("with a [numeric_type]"),
        (_, Some(NumericType::Long)) => Ok(FieldKind::Number(NumberKind::Long)),
        (_, Some(NumericType::Double)) => Ok(FieldKind::Number(NumberKind::Double)),
        (_, Some(NumericType::Date)) => Ok(FieldKind::Date(format)),
        (_, Some(NumericType::DateNanos)) => Ok(FieldKind::DateNanos(format)),
    }
}
