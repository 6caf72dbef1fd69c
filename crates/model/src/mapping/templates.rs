//! Dynamic templates, which choose the definition of a new field by its name and its first value.

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::parameters::{Parameters, expected, parse_names};
use super::{DynamicKind, Mapping, split_path, unparsable};
use crate::ApiError;
use crate::names::wildcard_match;

const DETECTED_TYPES: [&str; 8] = ["*", "object", "string", "long", "double", "boolean", "date", "binary"];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Value", try_from = "Value")]
pub(crate) struct Template {
    /// As it was given: an object whose one key is the template's name.
    json: Value,
    names: Condition,
    paths: Condition,
    types: Condition,
    mapping: Map<String, Value>,
}

#[derive(Clone, Debug)]
struct Condition {
    /// Empty lets anything pass.
    wanted: Vec<Pattern>,
    unwanted: Vec<Pattern>,
}

#[derive(Clone, Debug)]
enum Pattern {
    Wildcard(String),
    Regex(Regex),
}

impl Template {
    fn name(&self) -> &str {
        self.json.as_object().and_then(|named| named.keys().next()).map_or("", String::as_str)
    }

    pub fn depends_on_name(&self) -> bool {
        self.json.to_string().contains("{name}")
    }

    /// A mapping with one field from this template. It fails if the template could define none, whatever the value.
    pub fn sample(&self) -> Result<Mapping, ApiError> {
        use DynamicKind::*;
        let mut failure = None;
        for kind in [Text, Long, Float, Boolean, Date(None), Object] {
            if self.types.passes(kind.detected_type()) {
                let mut sample = Mapping::default();
                match sample.put_property("", "field", &self.definition("field", &kind)) {
                    Ok(()) => return Ok(sample),
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
        }
        let Some(cause) = failure else { return Ok(Mapping::default()) };
        Err(unparsable(format!("dynamic template [{}] has invalid content: {cause}", self.name())).caused_by(cause))
    }

    pub fn matches(&self, path: &str, kind: &DynamicKind) -> bool {
        // A template without conditions is meant to be asked for by name.
        let conditions = [&self.names, &self.paths, &self.types];
        conditions.iter().any(|condition| !condition.wanted.is_empty() || !condition.unwanted.is_empty())
            && self.types.passes(kind.detected_type())
            && self.names.passes(split_path(path).1)
            && self.paths.passes(path)
    }

    pub fn definition(&self, path: &str, kind: &DynamicKind) -> Value {
        let fill = |text: &str| {
            let text = text.replace("{dynamic_type}", kind.type_name()).replace("{dynamicType}", kind.type_name());
            text.replace("{name}", split_path(path).1)
        };
        let mut definition = filled(&self.mapping.clone().into(), &fill);
        if definition["type"].is_null() {
            definition["type"] = kind.type_name().into();
        }
        if let DynamicKind::Date(Some(format)) = kind
            && definition["type"] == "date"
            && definition["format"].is_null()
        {
            definition["format"] = format.as_str().into();
        }
        definition
    }
}

fn filled(json: &Value, fill: &impl Fn(&str) -> String) -> Value {
    match json {
        Value::String(text) => fill(text).into(),
        Value::Array(elements) => elements.iter().map(|element| filled(element, fill)).collect(),
        Value::Object(members) => members.iter().map(|(key, value)| (fill(key), filled(value, fill))).collect(),
        _ => json.clone(),
    }
}

impl Condition {
    fn read(parameters: &mut Parameters<'_>, names: [&str; 2], is_regex: bool) -> Result<Self, ApiError> {
        let [wanted, unwanted] = names.map(|name| {
            let texts = parameters.take(name).map_or(Ok(Vec::new()), |json| parse_names(parameters.path, name, &json));
            let pattern = |text: String| match is_regex {
                _ if name.ends_with("type") && !DETECTED_TYPES.contains(&text.as_str()) => {
                    Err(expected(parameters.path, name, &format!("one of {DETECTED_TYPES:?}"), &text))
                }
                true => Regex::new(&format!("^(?:{text})$"))
                    .map(Pattern::Regex)
                    .map_err(|_| expected(parameters.path, name, "a regular expression", &text)),
                false => Ok(Pattern::Wildcard(text)),
            };
            texts?.into_iter().map(pattern).collect::<Result<Vec<_>, _>>()
        });
        Ok(Self { wanted: wanted?, unwanted: unwanted? })
    }

    fn passes(&self, text: &str) -> bool {
        let fits = |pattern: &Pattern| match pattern {
            Pattern::Wildcard(pattern) => wildcard_match(pattern, text),
            Pattern::Regex(regex) => regex.is_match(text),
        };
        (self.wanted.is_empty() || self.wanted.iter().any(fits)) && !self.unwanted.iter().any(fits)
    }
}

impl TryFrom<Value> for Template {
    type Error = ApiError;

    fn try_from(json: Value) -> Result<Self, ApiError> {
        let only = json.as_object().filter(|named| named.len() == 1).and_then(|named| named.iter().next());
        let Some((name, Value::Object(body))) = only else {
            return Err(unparsable("each of [dynamic_templates] must be an object with one named template".to_owned()));
        };
        let mut parameters = Parameters::new(name, body.clone());
        let is_regex = parameters.choice("match_pattern", &["simple", "regex"])? == "regex";
        let names = Condition::read(&mut parameters, ["match", "unmatch"], is_regex)?;
        let paths = Condition::read(&mut parameters, ["path_match", "path_unmatch"], is_regex)?;
        let types = Condition::read(&mut parameters, ["match_mapping_type", "unmatch_mapping_type"], false)?;
        let (mapping, missing) = (parameters.take("mapping"), parameters.missing("mapping"));
        parameters.finish("dynamic template")?;
        let Some(Value::Object(mapping)) = mapping else { return Err(missing) };
        Ok(Self { json, names, paths, types, mapping })
    }
}

impl From<Template> for Value {
    fn from(template: Template) -> Self {
        template.json
    }
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}
