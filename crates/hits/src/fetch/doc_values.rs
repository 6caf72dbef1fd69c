//! `docvalue_fields`, whose values come from columns.

use std::borrow::Cow;

use serde_json::Value;
use skerry_dsl::{DecimalFormat, FieldRequest};
use skerry_engine::Segment;
use skerry_model::ApiError;
use skerry_model::dates::{DateFormat, Zone};
use skerry_model::geo::GeoPoint;
use skerry_model::mapping::{Field, FieldKind, decode_i64};
use skerry_query::columns::field_with_values;
use skerry_query::{Doc, ShardContext};

use super::fields::{NamedValues, fields_named};
use crate::{illegal, limits};

pub(super) struct DocValueField<'a> {
    name: String,
    field: Cow<'a, Field>,
    dates: Option<DateFormat>,
    decimals: Option<DecimalFormat>,
}

impl<'a> DocValueField<'a> {
    pub fn all(requests: &[FieldRequest], shard: &ShardContext<'a>) -> Result<Vec<Self>, ApiError> {
        let (mapping, mut all) = (&*shard.schema.mapping, Vec::new());
        for request in requests {
            for (name, field) in fields_named(&request.pattern, mapping) {
                // A pattern means only the fields that have such values.
                if field.doc_values || !request.pattern.contains('*') {
                    field_with_values(mapping, &name, "[docvalue_fields]")?;
                    all.push(Self::new(name, field, request.format.as_deref())?);
                }
            }
        }
        if let count @ 1.. = all.len().max(requests.len()) as u64 {
            limits::check(
                "number of docvalue_fields",
                count,
                &shard.schema.settings,
                "index.max_docvalue_fields_search",
            )?;
        }
        Ok(all)
    }

    fn new(name: String, field: Cow<'a, Field>, format: Option<&str>) -> Result<Self, ApiError> {
        let (dates, decimals) = match (format, &field.kind) {
            (None, _) => (None, None),
            (Some(format), FieldKind::Number(_)) => (None, Some(DecimalFormat::parse(format)?)),
            (Some(format), kind) if kind.date_format().is_some() => (Some(DateFormat::parse(format)?), None),
            _ => {
                return Err(illegal(format!(
                    "Field [{name}] of type [{}] does not support custom formats",
                    field.type_name
                )));
            }
        };
        Ok(Self { name, field, dates, decimals })
    }

    /// Replaces what the source gave for the field.
    pub fn add_to(&self, found: &mut NamedValues, segment: &Segment, doc: Doc) -> Result<(), ApiError> {
        let Some(reader) = segment.field(&*self.field)? else { return Ok(()) };
        let stored: Vec<u64> =
            segment.column(&*self.field)?.into_iter().flat_map(|column| column.values_of(doc)).collect();
        let (kind, mut values) = (&self.field.kind, Vec::new());
        if kind.has_ordinals() {
            reader.terms_of_ordinals(&stored, |term| values.push(kind.term_text(term).into()))?;
        } else {
            values.extend(stored.into_iter().map(|encoded| self.show(encoded)));
        }
        if !values.is_empty() {
            found.retain(|(name, _)| *name != self.name);
            found.push((self.name.clone(), values));
        }
        Ok(())
    }

    fn show(&self, encoded: u64) -> Value {
        match (&self.field.kind, &self.decimals) {
            (kind, Some(decimals)) => decimals.format(kind.as_f64(encoded)).into(),
            (FieldKind::Boolean, _) => (decode_i64(encoded) != 0).into(),
            (FieldKind::GeoPoint, _) => {
                let GeoPoint { lat, lon } = GeoPoint::decode(encoded);
                format!("{lat:?}, {lon:?}").into()
            }
            (kind, _) => {
                let date = kind.format_date(encoded, self.dates.as_ref(), &Zone::UTC);
                date.map_or_else(|| kind.bucket_key(encoded), Value::from)
            }
        }
    }
}
