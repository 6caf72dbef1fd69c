//! Converts between the values in searches and their answers, and the encoding of [numeric](FieldKind::is_numeric) kinds.

use std::cmp::Ordering;
use std::ops::{Bound, RangeInclusive};

use serde_json::Value;

use super::number::{Truncated, parse_boolean};
use super::{FieldKind, NumberKind, decode_f64, decode_i64, encode_f64, encode_i64};
use crate::ApiError;
use crate::dates::{DateContext, DateFormat, Instant, Rounding, Zone};
use crate::source::Scalar;

impl FieldKind {
    /// The encoded values that a `range` query matches, or `None` if there can be none. A null bound is no bound.
    pub fn range(
        &self,
        lower: Bound<&Value>,
        upper: Bound<&Value>,
        dates: &DateContext<'_>,
    ) -> Result<Option<RangeInclusive<u64>>, ApiError> {
        let least = match lower {
            Bound::Unbounded | Bound::Included(Value::Null) | Bound::Excluded(Value::Null) => Some(u64::MIN),
            Bound::Included(literal) => self.nearest(literal, Rounding::Down, dates).map(Nearest::at_least)?,
            Bound::Excluded(literal) => self.nearest(literal, Rounding::Up, dates).map(Nearest::above)?,
        };
        let most = match upper {
            Bound::Unbounded | Bound::Included(Value::Null) | Bound::Excluded(Value::Null) => Some(u64::MAX),
            Bound::Included(literal) => self.nearest(literal, Rounding::Up, dates).map(Nearest::at_most)?,
            Bound::Excluded(literal) => self.nearest(literal, Rounding::Down, dates).map(Nearest::below)?,
        };
        Ok(least.zip(most).map(|(least, most)| least..=most).filter(|range| !range.is_empty()))
    }

    /// The encoded values that a `term` query matches: one, or none (1.5 in a long), or a span (a whole day).
    pub fn term_range(
        &self,
        literal: &Value,
        dates: &DateContext<'_>,
    ) -> Result<Option<RangeInclusive<u64>>, ApiError> {
        // To `range`, a null would mean every value.
        Scalar::single(literal)?;
        if *self == Self::Number(NumberKind::HalfFloat) {
            return self.nearest(literal, Rounding::Down, dates).map(|half| Some(half.encoded..=half.encoded));
        }
        self.range(Bound::Included(literal), Bound::Included(literal), dates)
    }

    /// Encodes a `search_after` or `missing` value. It takes back whatever `sort_value` gives, even for the
    /// extremes that stand for a missing value.
    pub fn encode(&self, literal: &Value, dates: &DateContext<'_>) -> Result<u64, ApiError> {
        let value = Scalar::single(literal)?;
        match (self, literal.as_i64()) {
            // A sort shows a scaled float as a double, which may be any that `missing` gave.
            (Self::Number(NumberKind::ScaledFloat(_)), _) => NumberKind::Double.parse_floating(&value).map(encode_f64),
            (Self::Number(NumberKind::HalfFloat), _) => NumberKind::Float.parse_floating(&value).map(encode_f64),
            (Self::Number(kind), _) if self.is_floating() => kind.parse_floating(&value).map(encode_f64),
            (Self::Number(kind @ NumberKind::UnsignedLong), _) => Ok(kind.parse_integer(&value.text)?.encoded),
            (_, Some(integer)) => Ok(encode_i64(integer)),
            (Self::Number(_), None) => Ok(NumberKind::Long.parse_integer(&value.text)?.encoded),
            (_, None) => Ok(self.nearest(literal, Rounding::Down, dates)?.encoded),
        }
    }

    /// A value as a hit's `sort` shows it. Dates are in their own unit, and booleans 0 or 1.
    pub fn sort_value(&self, encoded: u64) -> Value {
        match self {
            // By way of its shortest digits, so that the float 1.1 does not show as 1.100000023841858.
            Self::Number(NumberKind::Float | NumberKind::HalfFloat) => {
                let float = decode_f64(encoded) as f32;
                floating_json(float.to_string().parse().unwrap_or(float.into()))
            }
            Self::DateNanos(_) => decode_i64(encoded).into(),
            _ => self.bucket_key(encoded),
        }
    }

    /// As [`sort_value`](Self::sort_value), but a boolean is `true` or `false`.
    pub fn plain_value(&self, encoded: u64) -> Value {
        if *self == Self::Boolean { (decode_i64(encoded) != 0).into() } else { self.sort_value(encoded) }
    }

    /// A value as a bucket's `key` shows it: floats are widened to doubles, and all dates are milliseconds.
    pub fn bucket_key(&self, encoded: u64) -> Value {
        match self {
            Self::Number(NumberKind::UnsignedLong) => encoded.into(),
            _ if self.is_floating() => floating_json(decode_f64(encoded)),
            _ => self.millis(encoded).into(),
        }
    }

    /// A value as metrics see it. All dates are milliseconds.
    #[inline]
    pub fn as_f64(&self, encoded: u64) -> f64 {
        match self {
            Self::Number(NumberKind::UnsignedLong) => encoded as f64,
            _ if self.is_floating() => decode_f64(encoded),
            _ => self.millis(encoded) as f64,
        }
    }

    /// A date of either resolution in milliseconds, or a signed integer as it is.
    #[inline]
    pub fn millis(&self, encoded: u64) -> i64 {
        if let Self::DateNanos(_) = self { Instant::of_nanos(decode_i64(encoded)).millis } else { decode_i64(encoded) }
    }

    /// Writes a date in the given format, or else the field's. `None` for any other kind.
    pub fn format_date(&self, encoded: u64, format: Option<&DateFormat>, zone: &Zone) -> Option<String> {
        let number = decode_i64(encoded);
        let instant =
            if let Self::DateNanos(_) = self { Instant::of_nanos(number) } else { Instant::of_millis(number) };
        self.date_format().map(|own| format.unwrap_or(own).write(instant, zone))
    }

    /// A bucket's `key_as_string`, which dates and booleans have.
    pub fn key_as_string(&self, encoded: u64) -> Option<String> {
        match self {
            Self::Boolean => Some((decode_i64(encoded) != 0).to_string()),
            _ => self.format_date(encoded, None, &Zone::UTC),
        }
    }

    fn nearest(&self, literal: &Value, rounding: Rounding, dates: &DateContext<'_>) -> Result<Nearest, ApiError> {
        let value = Scalar::single(literal)?;
        let instant = |format| {
            // A number that the field's format cannot read is milliseconds.
            let millis = literal.as_i64().filter(|_| dates.format.is_none()).map(Instant::of_millis);
            dates.instant(&value.text, format, rounding).or_else(|error| millis.ok_or(error))
        };
        let encoded = match self {
            Self::Number(kind @ NumberKind::HalfFloat) => {
                // As in Elasticsearch, a bound is not rounded to a half float.
                let (bound, half) = (NumberKind::Float.parse_finite(&value)?, kind.parse_floating(&value)?);
                return Ok(Nearest { encoded: encode_f64(half), literal_is: bound.total_cmp(&half) });
            }
            Self::Number(kind) if self.is_floating() => encode_f64(kind.parse_finite(&value)?),
            Self::Number(NumberKind::UnsignedLong) if value.text.parse().is_ok_and(|number: f64| number < 0.0) => {
                return Ok(Nearest { encoded: 0, literal_is: Ordering::Less });
            }
            Self::Number(kind) => {
                // Elasticsearch searches bytes and shorts as integers.
                let searched_as =
                    if matches!(kind, NumberKind::Byte | NumberKind::Short) { NumberKind::Integer } else { *kind };
                let Truncated { encoded, rest } = searched_as.parse_integer(&value.text)?;
                return Ok(Nearest { encoded, literal_is: rest });
            }
            Self::Boolean => parse_boolean(&value.text)?,
            Self::Date(format) => encode_i64(instant(format)?.millis),
            Self::DateNanos(format) => {
                let instant = instant(format)?;
                encode_i64(instant.nanos().unwrap_or(if instant.millis < 0 { i64::MIN } else { i64::MAX }))
            }
            _ => return Err(self.not_numeric()),
        };
        Ok(Nearest { encoded, literal_is: Ordering::Equal })
    }
}

/// An encoded value with no other between it and a literal.
struct Nearest {
    encoded: u64,
    literal_is: Ordering,
}

impl Nearest {
    fn at_least(self) -> Option<u64> {
        self.encoded.checked_add(self.literal_is.is_gt().into())
    }

    fn above(self) -> Option<u64> {
        self.encoded.checked_add(self.literal_is.is_ge().into())
    }

    fn at_most(self) -> Option<u64> {
        self.encoded.checked_sub(self.literal_is.is_lt().into())
    }

    fn below(self) -> Option<u64> {
        self.encoded.checked_sub(self.literal_is.is_le().into())
    }
}

/// JSON has no infinities, so they are written as strings.
fn floating_json(number: f64) -> Value {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ => number.into(),
    }
}
