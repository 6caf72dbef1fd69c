//! A field's values as `fields` and `stored_fields` show them, taken from the source.

use serde_json::{Value, json};

use super::{Field, FieldKind, Form, NumberKind};
use crate::dates::{DateFormat, Zone};
use crate::geo::GeoPoint;
use crate::source::Scalar;

impl Field {
    /// One value of a source in its normal form, or `None` if the field does not index it. Only the column knows
    /// the values of a `token_count`.
    pub fn source_value(&self, json: &Value, format: Option<&DateFormat>) -> Option<Value> {
        let scalar = if json.is_null() { Some(self.null_value.clone()?) } else { Scalar::from_json(json) };
        match (&self.kind, scalar) {
            (_, _) if self.form == Form::TokenCount => None,
            (FieldKind::GeoPoint, scalar) => {
                let text = scalar.map(|scalar| Value::from(scalar.text));
                let GeoPoint { lat, lon } = GeoPoint::parse_unchecked(text.as_ref().unwrap_or(json)).ok()?.normalized();
                Some(json!({"type": "Point", "coordinates": [lon, lat]}))
            }
            (FieldKind::Range(element), None) => {
                let ends = json.as_object()?.iter();
                let end = |json| element.normal_value(&Scalar::from_json(json)?, format);
                Some(ends.filter_map(|(name, json)| Some((name.clone(), end(json)?))).collect())
            }
            (FieldKind::Completion(_) | FieldKind::RankFeatures { .. }, None) => Some(json.clone()),
            (_, None) => self.is_flattened().then(|| json.clone()),
            (_, Some(scalar)) if self.is_too_long(&scalar.text) => None,
            (kind, Some(scalar)) => kind.normal_value(&scalar, format),
        }
    }
}

impl FieldKind {
    fn normal_value(&self, scalar: &Scalar<'_>, format: Option<&DateFormat>) -> Option<Value> {
        let encoded = || self.encode_scalar(scalar, true).ok();
        match self {
            Self::Date(_) | Self::DateNanos(_) => self.format_date(encoded()?, format, &Zone::UTC).map(Value::from),
            Self::Number(NumberKind::HalfFloat) | Self::RankFeature { .. } => {
                Self::Number(NumberKind::Float).normal_value(scalar, format)
            }
            Self::Number(NumberKind::ScaledFloat(factor)) => {
                Some(((self.as_f64(encoded()?) * factor).round() / factor).into())
            }
            Self::Number(_) | Self::Boolean => Some(self.plain_value(encoded()?)),
            Self::Ip => Some(self.term_text(&super::parse_ip(&scalar.text).ok()?).into()),
            _ => Some(scalar.text.clone().into()),
        }
    }
}
