//! Finds a field's values in a parsed `_source`, where a path may be spelt with objects, dotted names or both.

use serde_json::Value;
use skerry_model::mapping::{Field, FieldKind, Mapping};

/// Appends what stands at a path. An array that stands there is one value.
pub fn at_path<'v>(value: &'v Value, path: &str, found: &mut Vec<&'v Value>) {
    match value {
        Value::Array(elements) => elements.iter().for_each(|element| at_path(element, path, found)),
        Value::Object(members) => {
            for (name, member) in members {
                match path.strip_prefix(name.as_str()) {
                    Some("") => found.push(member),
                    Some(rest) if rest.starts_with('.') => at_path(member, &rest[1..], found),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// Takes arrays apart, unless `is_one` says that an array is a value.
pub fn flatten<'v>(value: &'v Value, is_one: &impl Fn(&[Value]) -> bool, found: &mut Vec<&'v Value>) {
    match value {
        Value::Array(elements) if !is_one(elements) => elements.iter().for_each(|it| flatten(it, is_one, found)),
        _ => found.push(value),
    }
}

/// Each value that the field was given, by its own path or through others.
pub fn values_of<'v>(field: &Field, mapping: &Mapping, source: &'v Value) -> Vec<&'v Value> {
    let (mut found, mut values) = (Vec::new(), Vec::new());
    mapping.source_paths(field).into_iter().for_each(|path| at_path(source, path, &mut found));
    let is_point =
        |elements: &[Value]| field.kind == FieldKind::GeoPoint && elements.first().is_some_and(Value::is_number);
    found.into_iter().for_each(|value| flatten(value, &is_point, &mut values));
    values
}
