//! Converts between the values in searches and their answers, and the encoding of [numeric](FieldKind::is_numeric) kinds.

use std::cmp::Ordering;
use std::ops::{Bound, RangeInclusive};

use serde_json::Value;

use super::number::{Truncated, parse_boolean};
use super::{FieldKind, NumberKind, decode_f64, decode_i64, encode_f64, encode_i64};
use crate::dates::{DateContext, Rounding, Zone};
use crate::source::{Scalar, ScalarKind};
use crate::{ApiError, ErrorKind};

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
        scalar(literal)?;
        self.range(Bound::Included(literal), Bound::Included(literal), dates)
    }

    /// Encodes a `search_after` or `missing` value. It takes back whatever `sort_value` gives, even for the
    /// extremes that stand for a missing value.
    pub fn encode(&self, literal: &Value, dates: &DateContext<'_>) -> Result<u64, ApiError> {
        match (self, literal.as_i64()) {
            (Self::Number(kind), _) if self.is_floating() => kind.parse_floating(&scalar(literal)?).map(encode_f64),
            (_, Some(integer)) => Ok(encode_i64(integer)),
            (Self::Number(_), None) => Ok(encode_i64(NumberKind::Long.parse_integer(&scalar(literal)?.text)?.whole)),
            (_, None) => Ok(self.nearest(literal, Rounding::Down, dates)?.encoded),
        }
    }

    /// A value as a hit's `sort` shows it. Dates are milliseconds, and booleans 0 or 1.
    pub fn sort_value(&self, encoded: u64) -> Value {
        match self {
            // By way of its shortest digits, so that the float 1.1 does not show as 1.100000023841858.
            Self::Number(NumberKind::Float) => {
                let float = decode_f64(encoded) as f32;
                floating_json(float.to_string().parse().unwrap_or(float.into()))
            }
            _ => self.bucket_key(encoded),
        }
    }

    /// A value as a bucket's `key` shows it: like `sort_value`, but with floats widened to doubles.
    pub fn bucket_key(&self, encoded: u64) -> Value {
        if self.is_floating() { floating_json(decode_f64(encoded)) } else { decode_i64(encoded).into() }
    }

    /// A bucket's `key_as_string`, which dates and booleans have.
    pub fn key_as_string(&self, encoded: u64) -> Option<String> {
        match self {
            Self::Date(format) => Some(format.format(decode_i64(encoded), &Zone::default())),
            Self::Boolean => Some((decode_i64(encoded) != 0).to_string()),
            Self::Text | Self::Keyword | Self::Number(_) => None,
        }
    }

    fn nearest(&self, literal: &Value, rounding: Rounding, dates: &DateContext<'_>) -> Result<Nearest, ApiError> {
        let value = scalar(literal)?;
        let encoded = match self {
            Self::Number(kind) if self.is_floating() => encode_f64(kind.parse_finite(&value)?),
            Self::Number(kind) => {
                // Elasticsearch searches bytes and shorts as integers.
                let searched_as = if *kind == NumberKind::Long { *kind } else { NumberKind::Integer };
                let Truncated { whole, rest } = searched_as.parse_integer(&value.text)?;
                return Ok(Nearest { encoded: encode_i64(whole), literal_is: rest });
            }
            Self::Boolean => parse_boolean(&value.text)?,
            Self::Date(format) => {
                let millis = dates.evaluate(&value.text, format, rounding);
                // A number that the field's format cannot read is milliseconds.
                let may_be_millis = value.kind == ScalarKind::Integer && dates.format.is_none();
                encode_i64(millis.or_else(|error| literal.as_i64().filter(|_| may_be_millis).ok_or(error))?)
            }
            Self::Text | Self::Keyword => return Err(self.not_numeric()),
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

fn scalar(literal: &Value) -> Result<Scalar<'_>, ApiError> {
    let refuse = || ErrorKind::IllegalArgument.because(format!("expected a single value, not [{literal}]"));
    Scalar::from_json(literal).ok_or_else(refuse)
}

/// JSON has no infinities, so they are written as strings.
fn floating_json(number: f64) -> Value {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ => number.into(),
    }
}
