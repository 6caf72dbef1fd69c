//! The `completion` type: its parameters, and the suggestions that a document gives it.

use serde_json::{Value, json};

use super::parameters::{Parameters, expected, one_or_many, unsupported};
use crate::geo::{GeoPoint, MAX_GEOHASH_LENGTH, distance_meters, geohash_length_around};
use crate::source::Scalar;
use crate::{ApiError, ErrorKind};

const MAX_CONTEXTS: usize = 10;
/// They separate the parts of a suggestion's term.
const RESERVED: [char; 3] = ['\0', '\u{1e}', '\u{1f}'];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CompletionOptions {
    pub preserve_separators: bool,
    pub preserve_position_increments: bool,
    pub max_input_length: u32,
    pub contexts: Vec<CompletionContext>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CompletionContext {
    pub name: String,
    /// Another field of the document, whose values are contexts too.
    pub path: Option<String>,
    /// Present if the contexts are places, which are kept as geohashes.
    pub geohash_length: Option<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suggestion {
    pub input: String,
    pub weight: u32,
    /// Each context's name and value.
    pub contexts: Vec<(String, String)>,
}

impl CompletionOptions {
    pub(super) fn read(parameters: &mut Parameters<'_>) -> Result<Self, ApiError> {
        let mut flag = |name| {
            let flag = parameters.flag(name, true)?;
            parameters.show(name, flag);
            Ok::<_, ApiError>(flag)
        };
        let (preserve_separators, preserve_position_increments) =
            (flag("preserve_separators")?, flag("preserve_position_increments")?);
        let max_input_length = parameters.count("max_input_length", 1, i32::MAX as u32)?.unwrap_or(50);
        parameters.show("max_input_length", max_input_length);
        let given = parameters.take("contexts").unwrap_or_else(|| json!([]));
        let contexts = one_or_many(&given).iter().map(|json| CompletionContext::read(parameters.path, json));
        let contexts = contexts.collect::<Result<Vec<_>, _>>()?;
        if contexts.len() > MAX_CONTEXTS {
            return Err(unsupported(parameters.path, &format!("more than {MAX_CONTEXTS} contexts")));
        }
        if !contexts.is_empty() {
            parameters.show("contexts", contexts.iter().map(CompletionContext::to_json).collect::<Value>());
        }
        Ok(Self { preserve_separators, preserve_position_increments, max_input_length, contexts })
    }

    /// Reads one value of a document: a text, or an object with `input`, `weight` and `contexts`. Returns the inputs,
    /// and a suggestion with all but its input.
    pub(crate) fn read_value(&self, json: &Value) -> Result<(Vec<String>, Suggestion), ApiError> {
        let mut inputs = if json.is_object() { &[] } else { one_or_many(json) };
        let mut shared = Suggestion { input: String::new(), weight: 1, contexts: Vec::new() };
        for (name, value) in json.as_object().into_iter().flatten() {
            match name.as_str() {
                "input" => inputs = one_or_many(value),
                "weight" => shared.weight = parse_weight(value)?,
                "contexts" => shared.contexts = self.given_contexts(value)?,
                _ => {
                    return Err(invalid(format!(
                        "unknown field name [{name}], must be one of [input, weight, contexts]"
                    )));
                }
            }
        }
        let shortened = |input| {
            let text = text_of(input)?;
            match text.chars().find(|symbol| RESERVED.contains(symbol)) {
                Some(reserved) => {
                    Err(invalid(format!("an input cannot contain the reserved character [{reserved:?}]")))
                }
                None => Ok(text.chars().take(self.max_input_length as usize).collect()),
            }
        };
        Ok((inputs.iter().map(shortened).collect::<Result<_, _>>()?, shared))
    }

    fn given_contexts(&self, json: &Value) -> Result<Vec<(String, String)>, ApiError> {
        let mut found = Vec::new();
        for (name, values) in json.as_object().ok_or_else(|| invalid("[contexts] must be an object".to_owned()))? {
            let context = self.contexts.iter().find(|context| context.name == *name);
            let context = context.ok_or_else(|| invalid(format!("Unknown context name [{name}]")))?;
            let is_one_point = context.geohash_length.is_some() && values[0].is_number();
            for value in if is_one_point { std::slice::from_ref(values) } else { one_or_many(values) } {
                let value = match context.geohash_length {
                    Some(length) => GeoPoint::parse(value)?.geohash(length),
                    None => text_of(value)?,
                };
                found.push((name.clone(), value));
            }
        }
        Ok(found)
    }
}

impl CompletionContext {
    fn read(field: &str, json: &Value) -> Result<Self, ApiError> {
        let given = json.as_object().ok_or_else(|| expected(field, "contexts", "a list of objects", json))?;
        let mut parameters = Parameters::new(field, given.clone());
        let name = parameters.text("name")?.filter(|name| !name.contains(RESERVED));
        let name = name.ok_or_else(|| parameters.missing("contexts.name"))?;
        let path = parameters.text("path")?;
        let geohash_length = match parameters.text("type")?.unwrap_or_default().to_lowercase().as_str() {
            "category" => None,
            "geo" => {
                let text = parameters.text("precision")?.unwrap_or_else(|| "6".to_owned());
                let length = text.parse().ok().or_else(|| distance_meters(&text).map(geohash_length_around));
                let length = length.filter(|length| (1..=MAX_GEOHASH_LENGTH).contains(length));
                Some(length.ok_or_else(|| expected(field, "precision", "from 1 to 12, or a distance", &text))?)
            }
            other => return Err(expected(field, "contexts.type", "category or geo", &other)),
        };
        parameters.finish("completion").map(|_| Self { name, path, geohash_length })
    }

    fn to_json(&self) -> Value {
        let mut json = match self.geohash_length {
            Some(length) => json!({"name": self.name, "type": "GEO", "precision": length}),
            None => json!({"name": self.name, "type": "CATEGORY"}),
        };
        if let Some(path) = &self.path {
            json["path"] = path.as_str().into();
        }
        json
    }
}

fn parse_weight(json: &Value) -> Result<u32, ApiError> {
    let weight = text_of(json)?.parse::<i32>().ok().and_then(|weight| weight.try_into().ok());
    weight.ok_or_else(|| invalid(format!("weight must be an integer from 0 to {}, not [{json}]", i32::MAX)))
}

fn text_of(json: &Value) -> Result<String, ApiError> {
    Scalar::single(json).map(|scalar| scalar.text.into_owned())
}

fn invalid(reason: String) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}
