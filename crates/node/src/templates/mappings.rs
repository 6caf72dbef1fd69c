//! Lays one template's mappings over another's, as JSON, before either is checked.

use serde_json::{Map, Value, json};
use skerry_model::mapping::MAX_DEPTH;

type Object = Map<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precedence {
    /// An upper field replaces a lower one, and upper dynamic templates are tried last.
    Composable,
    /// An upper field adds to a lower one's parameters, and upper dynamic templates are tried first.
    Legacy,
}

pub(super) fn overlay(lower: &mut Object, upper: Object, precedence: Precedence) {
    for (key, upper) in upper {
        match (key.as_str(), lower.get_mut(&key), upper) {
            ("properties", Some(Value::Object(lower)), Value::Object(upper)) => {
                for (name, definition) in std::mem::take(lower).into_iter().chain(upper) {
                    put_property(lower, &name, definition, precedence);
                }
            }
            ("dynamic_templates", Some(Value::Array(lower)), Value::Array(upper)) => {
                overlay_dynamic_templates(lower, upper, precedence);
            }
            (_, Some(Value::Object(lower)), Value::Object(upper)) => overlay(lower, upper, precedence),
            (_, _, upper) => drop(lower.insert(key, upper)),
        }
    }
}

/// A dotted name goes into its objects, so that it meets the same field written the long way. A name that the mapping
/// will refuse is left as it is.
fn put_property(properties: &mut Object, name: &str, definition: Value, precedence: Precedence) {
    let is_sound = name.split('.').all(|part| !part.is_empty()) && name.split('.').count() <= MAX_DEPTH;
    let (name, definition) = match name.split_once('.').filter(|_| is_sound) {
        Some((first, rest)) if properties.get(first).is_none_or(is_object) => {
            (first, json!({"properties": {rest: definition}}))
        }
        _ => (name, definition),
    };
    let merges = |lower: &Value| precedence == Precedence::Legacy || (is_object(lower) && is_object(&definition));
    let lower = properties.get_mut(name).filter(|lower| merges(lower));
    match (lower, definition) {
        (Some(Value::Object(lower)), Value::Object(upper)) => overlay(lower, upper, precedence),
        (_, definition) => drop(properties.insert(name.to_owned(), definition)),
    }
}

fn is_object(definition: &Value) -> bool {
    matches!(definition.get("type").and_then(Value::as_str), None | Some("object" | "nested"))
}

fn overlay_dynamic_templates(lower: &mut Vec<Value>, upper: Vec<Value>, precedence: Precedence) {
    let name = |template: &Value| template.as_object()?.keys().next().cloned();
    let (mut first, rest) = match precedence {
        Precedence::Composable => (std::mem::take(lower), upper),
        Precedence::Legacy => (upper, std::mem::take(lower)),
    };
    let mut added = Vec::new();
    for template in rest {
        match first.iter_mut().find(|namesake| name(namesake) == name(&template)) {
            Some(namesake) if precedence == Precedence::Composable => *namesake = template,
            Some(_) => {}
            None => added.push(template),
        }
    }
    *lower = first.into_iter().chain(added).collect();
}
