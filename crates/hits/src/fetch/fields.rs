//! `fields` and `stored_fields`, whose values come from the source.

use std::borrow::Cow;

use serde_json::{Map, Value, json};
use skerry_analysis::Schema;
use skerry_dsl::{FetchOptions, FieldRequest, Hit, HitDetails};
use skerry_engine::Segment;
use skerry_model::ApiError;
use skerry_model::dates::DateFormat;
use skerry_model::geo::GeoPoint;
use skerry_model::mapping::{Field, FieldKind, Mapping};
use skerry_model::names::wildcard_match;
use skerry_query::{Doc, ShardContext};

use super::source::{at_path, flatten, values_of};
use crate::illegal;

const METADATA: [&str; 6] = ["_id", "_index", "_routing", "_ignored", "_version", "_seq_no"];

pub(super) type NamedValues = Vec<(String, Vec<Value>)>;

pub(super) struct Fields<'a> {
    schema: &'a Schema,
    stored: Vec<Wanted<'a>>,
    mapped: Vec<Wanted<'a>>,
    /// The patterns that also bring what the mapping lacks.
    unmapped: Vec<String>,
    metadata: Vec<&'static str>,
}

struct Wanted<'a> {
    /// The field's own, or that of an alias for it.
    name: String,
    field: Cow<'a, Field>,
    format: Format,
}

enum Format {
    Usual,
    Date(DateFormat),
    WellKnownText,
}

/// The fields that a name or a pattern stands for.
pub(crate) fn fields_named<'m>(pattern: &str, mapping: &'m Mapping) -> Vec<(String, Cow<'m, Field>)> {
    if !pattern.contains('*') {
        return mapping.resolve(pattern).map(|field| (pattern.to_owned(), field)).into_iter().collect();
    }
    mapping.fields_matching(pattern).into_iter().map(|(name, field)| (name.to_owned(), Cow::Borrowed(field))).collect()
}

impl<'a> Fields<'a> {
    pub fn new(options: &FetchOptions, shard: &ShardContext<'a>) -> Result<Self, ApiError> {
        let (schema, mapping) = (shard.schema, &*shard.schema.mapping);
        let mut fields =
            Self { schema, stored: Vec::new(), mapped: Vec::new(), unmapped: Vec::new(), metadata: Vec::new() };
        let stored = options.stored_fields.iter().flatten().flat_map(|pattern| fields_named(pattern, mapping));
        for (name, field) in stored.filter(|(_, field)| field.store) {
            replace(&mut fields.stored, Wanted { name, field, format: Format::Usual });
        }
        for request in &options.fields {
            if let Some(name) = METADATA.into_iter().find(|name| *name == request.pattern) {
                fields.metadata.push(name);
                continue;
            }
            for (name, field) in fields_named(&request.pattern, mapping) {
                let format = Format::of(request, &field)?;
                replace(&mut fields.mapped, Wanted { name, field, format });
            }
            fields.unmapped.extend(request.include_unmapped.then(|| request.pattern.clone()));
        }
        if mapping.source_filter().disabled && !fields.mapped.is_empty() {
            let index = shard.index_name;
            return Err(illegal(format!(
                "Unable to retrieve the requested [fields] since _source is disabled in [{index}]"
            )));
        }
        Ok(fields)
    }

    pub fn needs_source(&self) -> bool {
        !(self.stored.is_empty() && self.mapped.is_empty() && self.unmapped.is_empty())
    }

    /// `shown` is the part of the `whole` source that the mapping lets clients see.
    pub fn read(&self, shown: &Value, whole: &Value) -> NamedValues {
        let mut found = self.read_level(&self.mapped.iter().collect::<Vec<_>>(), None, shown);
        for wanted in &self.stored {
            if found.iter().all(|(name, _)| *name != wanted.name) {
                found.push((wanted.name.clone(), self.values(wanted, whole)));
            }
        }
        if !self.unmapped.is_empty() {
            self.read_unmapped(shown, "", &mut found);
        }
        found.retain(|(_, values)| !values.is_empty());
        found
    }

    /// The values in the nested objects below `level` stay together, as one object for each.
    fn read_level(&self, wanted: &[&Wanted], level: Option<&str>, source: &Value) -> NamedValues {
        let mapping = &self.schema.mapping;
        let relative =
            |name: &str| level.and_then(|it| name.strip_prefix(it)?.strip_prefix('.')).unwrap_or(name).to_owned();
        let (mut found, mut lists) = (Vec::new(), Vec::<(&str, Vec<&Wanted>)>::new());
        for &wanted in wanted {
            let around = std::iter::successors(wanted.field.nested.as_deref(), |path| mapping.nested_parent(path));
            match around.take_while(|path| Some(*path) != level).last() {
                None => found.push((relative(&wanted.name), self.values(wanted, source))),
                Some(path) => match lists.iter_mut().find(|(other, _)| *other == path) {
                    Some((_, inside)) => inside.push(wanted),
                    None => lists.push((path, vec![wanted])),
                },
            }
        }
        for (path, inside) in lists {
            let (mut arrays, mut objects) = (Vec::new(), Vec::new());
            at_path(source, path, &mut arrays);
            arrays.into_iter().for_each(|array| flatten(array, &|_| false, &mut objects));
            let objects = objects.into_iter().map(|object| {
                let members = self.read_level(&inside, Some(path), &json!({ path: object }));
                members.into_iter().map(|(name, values)| (name, values.into())).collect::<Map<_, _>>()
            });
            found.push((relative(path), objects.filter(|object| !object.is_empty()).map(Value::Object).collect()));
        }
        found.retain(|(_, values)| !values.is_empty());
        found
    }

    fn values(&self, Wanted { field, format, .. }: &Wanted, source: &Value) -> Vec<Value> {
        let shown = values_of(field, &self.schema.mapping, source).into_iter().filter_map(|value| match format {
            Format::Usual => field.source_value(value, None),
            Format::Date(format) => field.source_value(value, Some(format)),
            Format::WellKnownText => {
                GeoPoint::parse(value).ok().map(|it| format!("POINT ({:?} {:?})", it.lon, it.lat).into())
            }
        });
        let normalized = |value| match value {
            Value::String(text) if field.normalizer.is_some() => self.schema.analyzer(field).normalize(&text).into(),
            value => value,
        };
        shown.map(normalized).collect()
    }

    fn read_unmapped(&self, value: &Value, path: &str, found: &mut NamedValues) {
        match value {
            _ if self.schema.mapping.field(path).is_some() || self.schema.mapping.is_nested(path) => {}
            Value::Array(elements) => elements.iter().for_each(|element| self.read_unmapped(element, path, found)),
            Value::Object(members) => {
                let dot = if path.is_empty() { "" } else { "." };
                members
                    .iter()
                    .for_each(|(name, member)| self.read_unmapped(member, &format!("{path}{dot}{name}"), found));
            }
            Value::Null => {}
            _ if !self.unmapped.iter().any(|pattern| wildcard_match(pattern, path)) => {}
            _ => match found.iter_mut().rfind(|(name, _)| name == path) {
                Some((_, values)) => values.push(value.clone()),
                None => found.push((path.to_owned(), vec![value.clone()])),
            },
        }
    }

    pub fn add_metadata(
        &self,
        hit: &Hit,
        segment: &Segment,
        root: Doc,
        details: &mut HitDetails,
    ) -> Result<(), ApiError> {
        for &name in &self.metadata {
            let values: Vec<Value> = match name {
                "_id" => vec![hit.id.as_str().into()],
                "_index" => vec![hit.index.as_str().into()],
                "_routing" => hit.routing.iter().map(|routing| routing.as_str().into()).collect(),
                "_ignored" => details.ignored.iter().map(|field| field.as_str().into()).collect(),
                "_version" => vec![segment.stamp(root)?.version.into()],
                _ => vec![segment.stamp(root)?.seq_no.0.into()],
            };
            if !values.is_empty() && details.fields.iter().all(|(other, _)| other != name) {
                details.fields.push((name.to_owned(), values));
            }
        }
        Ok(())
    }
}

/// Of two requests for a field, the last counts.
fn replace<'a>(all: &mut Vec<Wanted<'a>>, wanted: Wanted<'a>) {
    all.retain(|other| other.name != wanted.name);
    all.push(wanted);
}

impl Format {
    fn of(request: &FieldRequest, field: &Field) -> Result<Self, ApiError> {
        match (request.format.as_deref(), &field.kind) {
            (None, _) | (Some("geojson"), FieldKind::GeoPoint) => Ok(Self::Usual),
            (Some("wkt"), FieldKind::GeoPoint) => Ok(Self::WellKnownText),
            (Some(format), FieldKind::Range(element)) if element.date_format().is_some() => {
                DateFormat::parse(format).map(Self::Date)
            }
            (Some(format), kind) if kind.date_format().is_some() => DateFormat::parse(format).map(Self::Date),
            (Some(format), _) => Err(illegal(format!(
                "Field [{}] of type [{}] doesn't support the format [{format}]",
                field.path, field.type_name
            ))),
        }
    }
}

/// The `stored_fields` of a document that is read by its id.
pub fn stored_fields(patterns: &[String], source: &[u8], mapping: &Mapping) -> serde_json::Map<String, Value> {
    let named = patterns.iter().flat_map(|pattern| fields_named(pattern, mapping));
    let stored: Vec<_> = named.filter(|(_, field)| field.store).collect();
    let source = if stored.is_empty() { Value::Null } else { serde_json::from_slice(source).unwrap_or_default() };
    let read = |(name, field): (String, Cow<Field>)| {
        let values = values_of(&field, mapping, &source).into_iter().filter_map(|it| field.source_value(it, None));
        Some((name, Value::from_iter(values))).filter(|(_, values)| values.get(0).is_some())
    };
    stored.into_iter().filter_map(read).collect()
}
