//! Numbers, booleans and dates are all indexed as a `u64` that sorts as they do.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::{FieldKind, NumberKind};
use crate::source::{Scalar, ScalarKind};
use crate::{ApiError, ErrorKind};

const SIGN: u64 = 1 << 63;

/// Encodes an integer, a date, or a boolean as 0 or 1.
pub fn encode_i64(value: i64) -> u64 {
    value as u64 ^ SIGN
}

pub fn decode_i64(encoded: u64) -> i64 {
    (encoded ^ SIGN) as i64
}

/// Encodes a double, or a float widened to one. As in Lucene, -0.0 is less than 0.0.
pub fn encode_f64(value: f64) -> u64 {
    let bits = value.to_bits();
    if bits & SIGN == 0 { bits ^ SIGN } else { !bits }
}

pub fn decode_f64(encoded: u64) -> f64 {
    f64::from_bits(if encoded & SIGN == 0 { !encoded } else { encoded ^ SIGN })
}

impl FieldKind {
    /// Encodes a document's value. To coerce is to take numbers from strings, and integers from fractions.
    pub(crate) fn encode_scalar(&self, value: &Scalar<'_>, coerce: bool) -> Result<u64, ApiError> {
        let text = &*value.text;
        match self {
            Self::Number(_) if !coerce && value.kind == ScalarKind::String => {
                Err(invalid(text, "is a string, and [coerce] is false"))
            }
            Self::Number(kind) if self.is_floating() => kind.parse_finite(value).map(encode_f64),
            Self::Number(kind) => match kind.parse_integer(text)? {
                Truncated { rest, .. } if rest.is_ne() && !coerce => Err(invalid(text, "has a decimal part")),
                Truncated { encoded, .. } => Ok(encoded),
            },
            Self::Boolean if text.is_empty() => Ok(encode_i64(0)),
            Self::Boolean => parse_boolean(text),
            Self::Date(format) => format.millis(text).map(encode_i64),
            Self::DateNanos(format) => match format.instant(text)?.nanos() {
                Some(nanos @ 0..) => Ok(encode_i64(nanos)),
                _ => Err(invalid(text, "is not between 1970 and 2262, which is all that nanoseconds can hold")),
            },
            _ => Err(self.not_numeric()),
        }
    }

    pub(super) fn not_numeric(&self) -> ApiError {
        ErrorKind::IllegalArgument.because(format!("a field of type [{}] holds no numbers", self.name()))
    }
}

/// A number cut towards zero.
pub(super) struct Truncated {
    pub encoded: u64,
    /// How the number compares with its whole part.
    pub rest: Ordering,
}

impl NumberKind {
    pub(super) fn parse_integer(self, text: &str) -> Result<Truncated, ApiError> {
        let (whole, rest) = match text.parse::<i64>() {
            Ok(whole) => (whole.into(), Ordering::Equal),
            Err(_) => truncate(text).ok_or_else(|| invalid(text, "is not a number"))?,
        };
        let (range, name) = self.integer_range();
        if !range.contains(&whole) {
            return Err(invalid(text, &format!("is out of range for {name}")));
        }
        Ok(Truncated {
            encoded: if self == Self::UnsignedLong { whole as u64 } else { encode_i64(whole as i64) },
            rest,
        })
    }

    fn integer_range(self) -> (RangeInclusive<i128>, &'static str) {
        match self {
            Self::Byte => (i8::MIN.into()..=i8::MAX.into(), "a byte"),
            Self::Short => (i16::MIN.into()..=i16::MAX.into(), "a short"),
            Self::Integer => (i32::MIN.into()..=i32::MAX.into(), "an integer"),
            Self::UnsignedLong => (0..=u64::MAX.into(), "an unsigned long"),
            _ => (i64::MIN.into()..=i64::MAX.into(), "a long"),
        }
    }

    /// Rounds to this kind's precision.
    pub(super) fn parse_floating(self, value: &Scalar<'_>) -> Result<f64, ApiError> {
        let text = value.text.trim();
        let number = match self {
            Self::Float => text.parse::<f32>().map(f64::from),
            Self::HalfFloat => text.parse().map(|float| half::f16::from_f32(float).to_f64()),
            // Halves round up, as in Java. Elasticsearch multiplies by the inverse, which shows in the last digit.
            Self::ScaledFloat(factor) => {
                text.parse().map(|number: f64| (number * factor + 0.5).floor() * factor.recip())
            }
            _ => text.parse(),
        };
        let number = number.ok().filter(|number| !number.is_nan()).ok_or_else(|| invalid(text, "is not a number"))?;
        // The integer -0 is plain zero.
        Ok(if value.kind == ScalarKind::Integer { number + 0.0 } else { number })
    }

    pub(super) fn parse_finite(self, value: &Scalar<'_>) -> Result<f64, ApiError> {
        let number = self.parse_floating(value)?;
        let name = || FieldKind::Number(self).name();
        let refuse = || invalid(&value.text, &format!("is out of range: [{}] supports only finite values", name()));
        if number.is_finite() { Ok(number) } else { Err(refuse()) }
    }
}

/// Goes through a double only when there is an exponent, since a double cannot hold every long.
fn truncate(text: &str) -> Option<(i128, Ordering)> {
    let number = text.parse::<f64>().ok().filter(|number| !number.is_nan())?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if let Ok(whole) = whole.parse()
        && fraction.bytes().all(|digit| digit.is_ascii_digit())
    {
        let sign = if number.is_sign_negative() { Ordering::Less } else { Ordering::Greater };
        return Some((whole, if fraction.bytes().all(|digit| digit == b'0') { Ordering::Equal } else { sign }));
    }
    Some((number as i128, number.total_cmp(&number.trunc())))
}

pub(super) fn parse_boolean(text: &str) -> Result<u64, ApiError> {
    let flag: bool = text.parse().map_err(|_| invalid(text, "is not a boolean: only [true] or [false] are allowed"))?;
    Ok(encode_i64(flag.into()))
}

pub(super) fn invalid(text: &str, fault: &str) -> ApiError {
    ErrorKind::IllegalArgument.because(format!("Value [{text:.100}] {fault}"))
}
