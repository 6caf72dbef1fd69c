//! Reads the parameters of a definition one by one, and words what is wrong with them.

use serde_json::{Map, Value};

use super::unparsable;
use crate::source::Scalar;
use crate::{ApiError, ErrorKind};

/// A definition as it is being read. Each parameter moves from `unread` to `shown`, in its normal form.
pub(super) struct Parameters<'a> {
    pub path: &'a str,
    unread: Map<String, Value>,
    shown: Map<String, Value>,
}

impl<'a> Parameters<'a> {
    pub fn new(path: &'a str, definition: Map<String, Value>) -> Self {
        Self { path, unread: definition, shown: Map::new() }
    }

    /// A null counts as not given.
    pub fn take(&mut self, name: &str) -> Option<Value> {
        self.unread.shift_remove(name).filter(|json| !json.is_null())
    }

    pub fn show(&mut self, name: &str, value: impl Into<Value>) {
        self.shown.insert(name.to_owned(), value.into());
    }

    /// Takes a single value without showing it.
    pub fn text(&mut self, name: &str) -> Result<Option<String>, ApiError> {
        let Some(json) = self.take(name) else { return Ok(None) };
        let scalar = Scalar::from_json(&json).ok_or_else(|| expected(self.path, name, "a single value", &json))?;
        Ok(Some(scalar.text.into_owned()))
    }

    pub fn name(&mut self, name: &str) -> Result<Option<String>, ApiError> {
        Ok(self.text(name)?.inspect(|text| self.show(name, text.as_str())))
    }

    /// The first option is the default.
    pub fn choice(&mut self, name: &str, options: &[&'static str]) -> Result<&'static str, ApiError> {
        let Some(text) = self.text(name)?.filter(|text| text != options[0]) else { return Ok(options[0]) };
        let chosen = options.iter().find(|option| **option == text);
        let chosen = chosen.ok_or_else(|| expected(self.path, name, &format!("one of {options:?}"), &text))?;
        self.show(name, text);
        Ok(chosen)
    }

    pub fn flag(&mut self, name: &str, default: bool) -> Result<bool, ApiError> {
        let flag = self.explicit_flag(name)?.unwrap_or(default);
        if flag == default {
            self.shown.shift_remove(name);
        }
        Ok(flag)
    }

    /// A flag that is shown whenever it is given.
    pub fn explicit_flag(&mut self, name: &str) -> Result<Option<bool>, ApiError> {
        let flag = self.take(name).map(|json| parse_flag(self.path, name, &json)).transpose()?;
        Ok(flag.inspect(|flag| self.show(name, *flag)))
    }

    pub fn count(&mut self, name: &str, least: u32, most: u32) -> Result<Option<u32>, ApiError> {
        let Some(text) = self.text(name)? else { return Ok(None) };
        let count = text.parse().ok().filter(|count| (least..=most).contains(count));
        let count = count.ok_or_else(|| expected(self.path, name, &format!("from {least} to {most}"), &text))?;
        self.show(name, count);
        Ok(Some(count))
    }

    /// Refuses whatever is left, unless it only describes the field or spells out what Skerry does anyway.
    pub fn finish(mut self, type_name: &str) -> Result<Map<String, Value>, ApiError> {
        for (name, json) in self.unread {
            let text = Scalar::from_json(&json).map(|scalar| scalar.text.into_owned());
            match (name.as_str(), text.as_deref()) {
                ("meta", _) if !json.as_object().is_some_and(|meta| meta.values().all(Value::is_string)) => {
                    return Err(expected(self.path, &name, "an object of strings", &json));
                }
                ("meta" | "time_series_dimension" | "time_series_metric" | "synthetic_source_keep", _) => {
                    self.shown.insert(name, json);
                }
                ("store" | "doc_values" | "fielddata" | "norms", Some("false")) | ("boost", Some("1" | "1.0")) => {}
                _ => {
                    return Err(unparsable(format!(
                        "unknown parameter [{name}] on mapper [{}] of type [{type_name}]: Skerry does not support it",
                        self.path
                    )));
                }
            }
        }
        Ok(self.shown)
    }

    pub fn invalid(&self, name: &str, cause: ApiError) -> ApiError {
        unparsable(format!("Error parsing [{name}] on field [{}]: {cause}", self.path)).caused_by(cause)
    }

    pub fn missing(&self, name: &str) -> ApiError {
        unparsable(format!("Field [{}] misses required parameter [{name}]", self.path))
    }
}

pub(super) fn parse_flag(path: &str, name: &str, json: &Value) -> Result<bool, ApiError> {
    let flag = json.as_bool().or_else(|| json.as_str()?.parse().ok());
    flag.ok_or_else(|| expected(path, name, "true or false", json))
}

/// Reads one string, or a list of them.
pub(super) fn parse_names(path: &str, name: &str, json: &Value) -> Result<Vec<String>, ApiError> {
    let names: Option<_> = one_or_many(json).iter().map(|name| name.as_str().map(str::to_owned)).collect();
    names.ok_or_else(|| expected(path, name, "a string or a list of strings", json))
}

pub(crate) fn one_or_many(json: &Value) -> &[Value] {
    json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice)
}

pub(super) fn expected(path: &str, name: &str, wanted: &str, found: &impl std::fmt::Display) -> ApiError {
    unparsable(format!("[{name}] on mapper [{path}] must be {wanted}, not [{found}]"))
}

pub(super) fn unsupported(path: &str, what: &str) -> ApiError {
    unparsable(format!("Skerry does not support [{what}] on mapper [{path}]"))
}

pub(super) fn parameter_conflict(path: &str, name: &str, from: &str, to: &str) -> ApiError {
    ErrorKind::IllegalArgument.because(format!(
        "Mapper for [{path}] conflicts with existing mapper:\n\tCannot update parameter [{name}] from [{from}] to [{to}]"
    ))
}
