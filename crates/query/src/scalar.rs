//! Values that leave a shard: decoding them, and comparing those of shards with different mappings.

use std::borrow::Cow;
use std::cmp::Ordering;

use serde_json::Value;
use skerry_dsl::Scalar;
use skerry_model::mapping::{FieldKind, decode_f64, decode_i64};

pub fn decode(kind: &FieldKind, encoded: u64) -> Scalar {
    if kind.is_floating() { Scalar::Double(decode_f64(encoded)) } else { Scalar::Long(decode_i64(encoded)) }
}

pub fn text(term: Vec<u8>) -> Scalar {
    Scalar::Text(String::from_utf8(term).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

pub fn as_double(scalar: &Scalar) -> Option<f64> {
    match *scalar {
        Scalar::Long(number) => Some(number as f64),
        Scalar::Float(number) => Some(number.into()),
        Scalar::Double(number) => Some(number),
        Scalar::Null | Scalar::Text(_) => None,
    }
}

/// Compares two texts, or two numbers of any types.
pub fn compare(a: &Scalar, b: &Scalar) -> Ordering {
    // Longs that round to one double are told apart by what the rounding lost, which keeps the order total.
    let lost =
        |scalar: &Scalar| if let Scalar::Long(long) = *scalar { i128::from(long) - long as f64 as i128 } else { 0 };
    match (a, b) {
        (Scalar::Text(a), Scalar::Text(b)) => a.cmp(b),
        (Scalar::Long(a), Scalar::Long(b)) => a.cmp(b),
        _ => {
            let [x, y] = [a, b].map(|scalar| as_double(scalar).unwrap_or(f64::NAN));
            x.total_cmp(&y).then_with(|| lost(a).cmp(&lost(b)))
        }
    }
}

/// A literal as a term: numbers and booleans are taken as they were written.
pub fn literal_text(literal: &Value) -> Cow<'_, str> {
    literal.as_str().map_or_else(|| literal.to_string().into(), Cow::Borrowed)
}
