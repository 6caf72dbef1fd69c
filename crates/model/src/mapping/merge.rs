//! Merges the JSON of `PUT _mapping` into a mapping.

use serde_json::{Map, Value};

use super::parameters::{expected, one_or_many, parameter_conflict, parse_flag, parse_names, unsupported};
use super::{Dynamic, FieldId, Mapping, Node, Object, Template};
use super::{check_new_path, push_name, split_key, type_conflict, unparsable};
use crate::dates::DateFormat;
use crate::document::SourceFilter;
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
        if *self != Self::default() {
            self.root.object.check_update(ROOT, merged.root.object)?;
            if merged.root.source != self.root.source {
                return Err(ErrorKind::IllegalArgument.because("the [_source] mapping can't be updated"));
            }
        }
        merged.put_properties("", &json["properties"])?;
        merged.check(settings)?;
        Ok(merged)
    }

    fn put_root_parameter(&mut self, name: &str, json: &Value) -> Result<(), ApiError> {
        let root = &mut self.root;
        match name {
            "properties" => {}
            "dynamic" | "enabled" | "subobjects" => root.object.set(ROOT, name, json)?,
            "date_detection" => root.date_detection = Some(parse_flag(ROOT, name, json)?),
            "numeric_detection" => root.numeric_detection = Some(parse_flag(ROOT, name, json)?),
            "dynamic_date_formats" => {
                let formats = parse_names(ROOT, name, json)?;
                root.date_formats = Some(formats.iter().map(|text| DateFormat::parse(text)).collect::<Result<_, _>>()?);
            }
            "dynamic_templates" => root.templates = Some(parse_templates(json)?),
            "_meta" => root.meta = Some(as_object(ROOT, name, json)?.clone()),
            "_routing" => match (root.routing_required, only_flag(name, "required", json)?) {
                (true, Some(false)) => return Err(parameter_conflict(name, "required", "true", "false")),
                (was_required, required) => root.routing_required = required.unwrap_or(was_required),
            },
            "_source" => root.source = parse_source(json)?,
            "_data_stream_timestamp" => root.timestamp_required = only_flag(name, "enabled", json)? == Some(true),
            "_field_names" if only_flag(name, "enabled", json)? != Some(false) => {}
            "runtime" if json.as_object().is_some_and(Map::is_empty) => {}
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
        let is_flat = self.enclosing(&format!("{parent}.")).1.flat;
        let (name, rest) = split_key(key).map(|split| if is_flat { (key, None) } else { split })?;
        let path = child_path(parent, name)?;
        if let Some(rest) = rest {
            self.put_object(&path, &Map::new())?;
            return self.put_property(&path, rest, json);
        }
        let definition = as_object(parent, key, json)?;
        let type_name = definition.get("type").map(|name| name.as_str().unwrap_or_default());
        let has_contents = ["properties", "enabled", "dynamic"].iter().any(|name| definition.contains_key(*name));
        match type_name.or(has_contents.then_some("object")) {
            Some("object") if is_flat && definition.keys().all(|name| name == "type" || name == "properties") => {
                self.put_properties(&path, &json["properties"])
            }
            Some("object" | "nested") if is_flat => Err(unsupported(&path, "an object within subobjects: false")),
            Some("object" | "nested") => self.put_object(&path, definition),
            Some("alias") => self.put_alias(&path, definition),
            _ => self.put_field(&path, None, definition),
        }
    }

    fn put_object(&mut self, path: &str, definition: &Map<String, Value>) -> Result<(), ApiError> {
        let old = match self.node(path) {
            Some(Node::Object(object)) => Some(object),
            Some(other) => return Err(type_conflict(path, self.type_name(other), "object")),
            None => None,
        };
        let mut object: Object = old.unwrap_or_default();
        definition.iter().try_for_each(|(name, json)| object.set(path, name, json))?;
        if !object.nested && (object.include_in_parent.is_some() || object.include_in_root.is_some()) {
            return Err(unsupported(path, "include_in_parent or include_in_root without type: nested"));
        }
        old.map_or(Ok(()), |old| old.check_update(path, object))?;
        self.nodes.insert(path.to_owned(), Node::Object(object));
        definition.get("properties").map_or(Ok(()), |properties| self.put_properties(path, properties))
    }

    fn put_alias(&mut self, path: &str, definition: &Map<String, Value>) -> Result<(), ApiError> {
        if let Some(other) = self.node(path).filter(|node| *node != Node::Alias) {
            return Err(type_conflict(path, self.type_name(other), "alias"));
        }
        if let Some(other) = definition.keys().find(|name| *name != "type" && *name != "path") {
            return Err(unsupported(path, other));
        }
        let target = definition.get("path").and_then(Value::as_str);
        let target =
            target.ok_or_else(|| unparsable(format!("The [path] property must be specified for field [{path}].")))?;
        self.add_alias(path.to_owned(), target.to_owned());
        Ok(())
    }

    fn put_field(&mut self, path: &str, parent: Option<FieldId>, given: &Map<String, Value>) -> Result<(), ApiError> {
        let mut definition = given.clone();
        let multi_fields = definition.shift_remove("fields").unwrap_or_default();
        let id = match self.node(path) {
            Some(Node::Field(id)) if self.fields[id.index()].shingles.is_none() => {
                self.redefine_field(id, definition).map(|()| id)?
            }
            Some(other) => {
                let new = definition.get("type").and_then(Value::as_str).unwrap_or_default();
                return Err(type_conflict(path, self.type_name(other), new));
            }
            None => self.add_field(path, parent, definition)?,
        };
        for (name, json) in entries(path, "fields", &multi_fields)? {
            if name.is_empty() || name.contains('.') {
                return Err(unparsable(format!(
                    "Field name [{name}] which is a multi field of [{path}] cannot be empty or contain '.'"
                )));
            }
            self.put_field(&child_path(path, name)?, Some(id), as_object(path, name, json)?)?;
        }
        Ok(())
    }

    fn type_name(&self, node: Node) -> &'static str {
        match node {
            Node::Field(id) => self.fields[id.index()].type_name,
            Node::Object(_) => "object",
            Node::Alias => "alias",
        }
    }
}

impl Object {
    fn set(&mut self, path: &str, name: &str, json: &Value) -> Result<(), ApiError> {
        match name {
            "properties" | "synthetic_source_keep" => {}
            "type" => self.nested = json == "nested",
            "dynamic" => self.dynamic = Some(parse_dynamic(path, json)?),
            "enabled" => self.disabled = !parse_flag(path, name, json)?,
            "subobjects" => self.flat = !parse_flag(path, name, json)?,
            "include_in_parent" => self.include_in_parent = Some(parse_flag(path, name, json)?),
            "include_in_root" => self.include_in_root = Some(parse_flag(path, name, json)?),
            _ => return Err(unsupported(path, name)),
        }
        Ok(())
    }

    /// Only `dynamic` can change.
    fn check_update(self, path: &str, new: Self) -> Result<(), ApiError> {
        let fixed = |object: Self| {
            [
                ("enabled", object.disabled),
                ("subobjects", object.flat),
                ("include_in_parent", object.include_in_parent == Some(true)),
                ("include_in_root", object.include_in_root == Some(true)),
            ]
        };
        let reason = match fixed(self).into_iter().zip(fixed(new)).find(|(old, new)| old != new) {
            _ if self.nested && !new.nested => {
                format!("cannot change object mapping [{path}] from nested to non-nested")
            }
            _ if new.nested && !self.nested => {
                format!("cannot change object mapping [{path}] from non-nested to nested")
            }
            Some(((name, _), _)) => format!("the [{name}] parameter can't be updated for the object mapping [{path}]"),
            None => return Ok(()),
        };
        Err(ErrorKind::IllegalArgument.because(reason))
    }
}

fn parse_templates(json: &Value) -> Result<Vec<Template>, ApiError> {
    if !json.is_array() {
        return Err(expected(ROOT, "dynamic_templates", "an array of named objects", json));
    }
    let templates = one_or_many(json).iter().cloned().map(Template::try_from).collect::<Result<Vec<_>, _>>()?;
    templates.iter().try_for_each(|template| template.sample().map(drop)).map(|()| templates)
}

fn parse_source(json: &Value) -> Result<SourceFilter, ApiError> {
    const NAME: &str = "_source";
    let mut filter = SourceFilter::default();
    for (name, json) in entries(ROOT, NAME, json)? {
        match name.as_str() {
            "enabled" => filter.disabled = !parse_flag(NAME, name, json)?,
            "includes" => filter.includes = parse_names(NAME, name, json)?,
            "excludes" => filter.excludes = parse_names(NAME, name, json)?,
            "mode" if json == "stored" => {}
            _ => return Err(unsupported(NAME, name)),
        }
    }
    Ok(filter)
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
        Some("strict_allow_templates") => Ok(Dynamic::RefuseWithoutTemplate),
        Some("false_allow_templates") => Ok(Dynamic::IgnoreWithoutTemplate),
        Some(other) if other.parse::<bool>().is_err() => Err(unsupported(path, &format!("dynamic: {other}"))),
        _ => Ok(if parse_flag(path, "dynamic", json)? { Dynamic::Add } else { Dynamic::Ignore }),
    }
}
