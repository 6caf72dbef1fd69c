//! Merges the JSON of `PUT _mapping` into a mapping.

use serde_json::{Map, Value};

use super::definition::{expected, parameter_conflict, parse_flag, unsupported};
use super::{Dynamic, Mapping, Node, Object, check_new_path, push_name, split_key, type_conflict, unparsable};
use crate::settings::IndexSettings;
use crate::{ApiError, ErrorKind};

/// What errors call the root, which has no name of its own.
const ROOT: &str = "_doc";

impl Mapping {
    /// This mapping with the fields and parameters of `json` added. Fields keep their numbers.
    pub fn merged(&self, json: &Value, settings: &IndexSettings) -> Result<Self, ApiError> {
        let mut merged = self.clone();
        for (name, value) in entries(ROOT, "mappings", json)? {
            merged.put_root_parameter(name, value)?;
        }
        if merged.root.object.disabled != self.root.object.disabled && *self != Self::default() {
            return Err(enabled_conflict(ROOT));
        }
        merged.check_limits(settings)?;
        Ok(merged)
    }

    fn put_root_parameter(&mut self, name: &str, json: &Value) -> Result<(), ApiError> {
        match name {
            "properties" => self.put_properties("", json)?,
            "dynamic" => self.root.object.dynamic = Some(parse_dynamic(ROOT, json)?),
            "enabled" => self.root.object.disabled = !parse_flag(ROOT, name, json)?,
            "date_detection" => self.root.date_detection = Some(parse_flag(ROOT, name, json)?),
            "numeric_detection" => self.root.numeric_detection = Some(parse_flag(ROOT, name, json)?),
            "_meta" => self.root.meta = Some(as_object(ROOT, name, json)?.clone()),
            "_routing" => match (self.root.routing_required, only_flag(name, "required", json)?) {
                (true, Some(false)) => return Err(parameter_conflict(name, "required", "true", "false")),
                (was_required, required) => self.root.routing_required = required.unwrap_or(was_required),
            },
            "_source" if only_flag(name, "enabled", json)? == Some(false) => {
                return Err(unsupported(name, "enabled: false"));
            }
            "_source" => {}
            "dynamic_templates" if json.as_array().is_some_and(Vec::is_empty) => {}
            ROOT => {
                let reason = "The mapping definition cannot be nested under a type [_doc]";
                return Err(ErrorKind::IllegalArgument.because(reason));
            }
            _ => {
                return Err(unparsable(format!(
                    "Root mapping definition has unsupported parameters: Skerry does not support [{name}]"
                )));
            }
        }
        Ok(())
    }

    fn put_properties(&mut self, parent: &str, json: &Value) -> Result<(), ApiError> {
        entries(parent, "properties", json)?
            .try_for_each(|(key, definition)| self.put_property(parent, key, definition))
    }

    pub(super) fn put_property(&mut self, parent: &str, key: &str, json: &Value) -> Result<(), ApiError> {
        let (name, rest) = split_key(key)?;
        let path = child_path(parent, name)?;
        if let Some(rest) = rest {
            self.put_object(&path, &Map::new())?;
            return self.put_property(&path, rest, json);
        }
        let definition = as_object(parent, key, json)?;
        let is_object = match definition.get("type") {
            Some(kind) => kind == "object",
            None => definition.contains_key("properties") || definition.contains_key("enabled"),
        };
        if is_object { self.put_object(&path, definition) } else { self.put_field(&path, definition) }
    }

    fn put_object(&mut self, path: &str, definition: &Map<String, Value>) -> Result<(), ApiError> {
        let old = match self.node(path) {
            Some(Node::Field(id)) => return Err(type_conflict(path, self.fields[id.index()].kind.name(), "object")),
            Some(Node::Object(object)) => Some(object),
            None => None,
        };
        let mut object: Object = old.unwrap_or_default();
        for (name, json) in definition {
            match name.as_str() {
                "type" | "properties" => {}
                "dynamic" => object.dynamic = Some(parse_dynamic(path, json)?),
                "enabled" => object.disabled = !parse_flag(path, name, json)?,
                _ => return Err(unsupported(path, name)),
            }
        }
        if old.is_some_and(|old| old.disabled != object.disabled) {
            return Err(enabled_conflict(path));
        }
        self.nodes.insert(path.to_owned(), Node::Object(object));
        definition.get("properties").map_or(Ok(()), |properties| self.put_properties(path, properties))
    }

    fn put_field(&mut self, path: &str, definition: &Map<String, Value>) -> Result<(), ApiError> {
        let mut definition = definition.clone();
        let multi_fields = definition.shift_remove("fields").unwrap_or_default();
        match self.node(path) {
            Some(Node::Object(_)) => return Err(type_conflict(path, "object", "field")),
            Some(Node::Field(id)) => self.fields[id.index()].redefine(definition)?,
            None => self.add_field(path, definition)?,
        }
        for (name, json) in entries(path, "fields", &multi_fields)? {
            if name.is_empty() || name.contains('.') {
                return Err(unparsable(format!(
                    "Field name [{name}] which is a multi field of [{path}] cannot be empty or contain '.'"
                )));
            }
            self.put_field(&child_path(path, name)?, as_object(path, name, json)?)?;
        }
        Ok(())
    }
}

fn child_path(parent: &str, name: &str) -> Result<String, ApiError> {
    let mut path = parent.to_owned();
    push_name(&mut path, name);
    check_new_path(&path)?;
    Ok(path)
}

fn as_object<'a>(path: &str, name: &str, json: &'a Value) -> Result<&'a Map<String, Value>, ApiError> {
    json.as_object().ok_or_else(|| expected(if path.is_empty() { ROOT } else { path }, name, "an object", json))
}

/// The entries of an object. Null has none, and nor has `[]`, which is how PHP writes an empty object.
fn entries<'a>(
    path: &str,
    name: &str,
    json: &'a Value,
) -> Result<impl Iterator<Item = (&'a String, &'a Value)> + use<'a>, ApiError> {
    let is_empty = json.is_null() || json.as_array().is_some_and(Vec::is_empty);
    let object = if is_empty { None } else { Some(as_object(path, name, json)?) };
    Ok(object.into_iter().flatten())
}

/// Reads the definition of a metadata field that takes one flag and nothing else.
fn only_flag(path: &str, flag: &str, json: &Value) -> Result<Option<bool>, ApiError> {
    let definition = as_object(ROOT, path, json)?;
    if let Some(other) = definition.keys().find(|name| *name != flag) {
        return Err(unsupported(path, other));
    }
    definition.get(flag).map(|json| parse_flag(path, flag, json)).transpose()
}

fn parse_dynamic(path: &str, json: &Value) -> Result<Dynamic, ApiError> {
    match json.as_str() {
        Some("strict") => Ok(Dynamic::Refuse),
        Some(other) if other.parse::<bool>().is_err() => Err(unsupported(path, &format!("dynamic: {other}"))),
        _ => Ok(if parse_flag(path, "dynamic", json)? { Dynamic::Add } else { Dynamic::Ignore }),
    }
}

fn enabled_conflict(path: &str) -> ApiError {
    let reason = format!("the [enabled] parameter can't be updated for the object mapping [{path}]");
    ErrorKind::IllegalArgument.because(reason)
}
