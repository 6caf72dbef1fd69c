use super::FieldKind;
use crate::ApiError;
use crate::dates::DateContext;
use serde_json::Value;
use std::ops::{Bound, RangeInclusive};

const SIGN: u64 = 1 << 63;

/// Integers, dates and booleans (0 and 1), so that unsigned order is their order.
pub fn encode_i64(value: i64) -> u64 {
    value as u64 ^ SIGN
}
pub fn decode_i64(encoded: u64) -> i64 {
    (encoded ^ SIGN) as i64
}
/// Doubles, and floats widened to doubles.
pub fn encode_f64(value: f64) -> u64 {
    let bits = value.to_bits();
    if bits & SIGN == 0 { bits ^ SIGN } else { !bits }
}
pub fn decode_f64(encoded: u64) -> f64 {
    f64::from_bits(if encoded & SIGN == 0 { !encoded } else { encoded ^ SIGN })
}

/// These are for kinds that are [numeric](FieldKind::is_numeric).
impl FieldKind {
    /// The encoded values that a `range` query matches, or `None` if there can be none. A null bound is no bound.
    pub fn range(
        &self,
        _lower: Bound<&Value>,
        _upper: Bound<&Value>,
        _dates: &DateContext,
    ) -> Result<Option<RangeInclusive<u64>>, ApiError> {
        todo!()
    }
    /// The encoded values that a `term` query matches: one, or none (1.5 in a long), or a span (a whole day).
    pub fn term_range(&self, _literal: &Value, _dates: &DateContext) -> Result<Option<RangeInclusive<u64>>, ApiError> {
        todo!()
    }
    /// Encodes a `search_after` or `missing` value. It takes back whatever `sort_value` gives.
    pub fn encode(&self, _literal: &Value, _dates: &DateContext) -> Result<u64, ApiError> {
        todo!()
    }
    /// A value as a hit's `sort` shows it. Dates are milliseconds, and booleans 0 or 1.
    pub fn sort_value(&self, _encoded: u64) -> Value {
        todo!()
    }
    /// A value as a bucket's `key` shows it: like `sort_value`, but with floats widened to doubles.
    pub fn bucket_key(&self, _encoded: u64) -> Value {
        todo!()
    }
    /// A bucket's `key_as_string`, which dates and booleans have.
    pub fn key_as_string(&self, _encoded: u64) -> Option<String> {
        todo!()
    }
}
