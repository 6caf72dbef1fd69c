//! How far a number, a date or a point is from an origin.

use serde_json::Value;
use skerry_model::dates::Rounding;
use skerry_model::geo::{GeoPoint, distance_meters};
use skerry_model::mapping::{Field, FieldKind};
use skerry_model::units::parse_duration;
use skerry_model::{ApiError, ErrorKind};

use crate::ShardContext;
use crate::scalar::literal_text;

/// Dates are measured in milliseconds, and points in metres.
pub enum Origin {
    Number(FieldKind, f64),
    Point(GeoPoint),
}

fn misfit(field: &Field, what: &str, text: &str) -> ApiError {
    ErrorKind::Parsing
        .because(format!("[{text:.100}] is no {what} for [{}], of type [{}]", field.path, field.type_name))
}

impl Origin {
    /// That of a date defaults to now.
    pub fn new(
        field: &Field,
        origin: Option<&Value>,
        rounding: Rounding,
        shard: &ShardContext,
    ) -> Result<Self, ApiError> {
        let text = origin.map_or("now".into(), literal_text);
        let number = match (&field.kind, origin) {
            (FieldKind::GeoPoint, Some(point)) => return GeoPoint::parse(point).map(Self::Point),
            (FieldKind::Date(format) | FieldKind::DateNanos(format), _) => {
                let millis = shard.dates().evaluate(&text, format, rounding);
                millis.or_else(|error| origin.and_then(Value::as_i64).ok_or(error))? as f64
            }
            (FieldKind::Number(_), Some(_)) => finite(&text).ok_or_else(|| misfit(field, "origin", &text))?,
            (FieldKind::Number(_) | FieldKind::GeoPoint, None) => {
                return Err(ErrorKind::Parsing.because(format!("the distance in [{}] needs an [origin]", field.path)));
            }
            _ => {
                let reason = format!("[{}] is of type [{}], not a number, date or point", field.path, field.type_name);
                return Err(ErrorKind::Parsing.because(reason));
            }
        };
        Ok(Self::Number(field.kind.clone(), number))
    }

    #[inline]
    pub fn distance(&self, encoded: u64) -> f64 {
        match self {
            Self::Number(kind, origin) => (kind.as_f64(encoded) - origin).abs(),
            Self::Point(origin) => origin.distance_meters(GeoPoint::decode(encoded)),
        }
    }
}

fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Reads a distance in the unit that the field is measured in. Only an `offset` may be zero.
pub fn span(field: &Field, name: &str, text: &str) -> Result<f64, ApiError> {
    let span = match field.kind {
        FieldKind::GeoPoint => distance_meters(text),
        FieldKind::Date(_) | FieldKind::DateNanos(_) => Some(parse_duration(name, text)?.as_nanos() as f64 / 1e6),
        _ => finite(text),
    };
    span.filter(|&span| span > 0.0 || (span == 0.0 && name == "offset")).ok_or_else(|| misfit(field, name, text))
}
