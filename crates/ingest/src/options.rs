//! The options of a pipeline or a processor. Its compiler takes out those that it honours, and the rest are refused.

use serde_json::Value;
use skerry_model::{ApiError, ErrorKind};

use crate::document::{Document, Path, kind_of, text_of};
use crate::{Object, Result, illegal};

pub(crate) struct Options(pub Object);

pub(crate) fn bad_option(name: &str, fault: impl std::fmt::Display) -> ApiError {
    ErrorKind::Parse.because(format!("[{name}] {fault}")).noting("property_name", name)
}

pub(crate) fn required<T>(name: &str, given: Option<T>) -> Result<T> {
    given.ok_or_else(|| bad_option(name, "required property is missing"))
}

impl Options {
    pub fn of(what: &str, value: Value) -> Result<Self> {
        match value {
            Value::Object(members) => Ok(Self(members)),
            other => Err(bad_option(what, format_args!("must be an object, not of type [{}]", kind_of(&other)))),
        }
    }

    pub fn value(&mut self, name: &str) -> Option<Value> {
        self.0.shift_remove(name).filter(|value| !value.is_null())
    }

    pub fn text(&mut self, name: &str) -> Result<Option<String>> {
        self.value(name).map(|value| scalar(name, &value)).transpose()
    }

    pub fn required_text(&mut self, name: &str) -> Result<String> {
        required(name, self.text(name)?)
    }

    pub fn parsed<T>(&mut self, name: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        self.text(name)?.map(|text| parse(&text).map_err(|error| bad_option(name, error))).transpose()
    }

    pub fn required<T>(&mut self, name: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        required(name, self.parsed(name, parse)?)
    }

    pub fn parsed_or<T>(&mut self, name: &str, default: &str, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
        self.parsed(name, &parse)?.map_or_else(|| parse(default), Ok)
    }

    /// One value counts as a list of one.
    pub fn list<T>(&mut self, name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<Vec<T>>> {
        let element = |value: Value| parse(&scalar(name, &value)?).map_err(|error| bad_option(name, error));
        self.value(name).map(|value| elements(value).into_iter().map(element).collect()).transpose()
    }

    pub fn texts(&mut self, name: &str) -> Result<Option<Vec<String>>> {
        self.list(name, |text| Ok(text.to_owned()))
    }

    pub fn required_list<T>(&mut self, name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
        required(name, self.list(name, parse)?.filter(|list| !list.is_empty()))
    }

    pub fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.parsed(name, |text| {
            let chosen = choices.iter().find(|(choice, _)| *choice == text).map(|(_, value)| *value);
            let names = || choices.iter().map(|(choice, _)| *choice).collect::<Vec<_>>().join(", ");
            chosen.ok_or_else(|| illegal(format!("must be one of [{}], not [{text}]", names())))
        })
    }

    pub fn flag_or(&mut self, name: &str, default: bool) -> Result<bool> {
        Ok(self.choice(name, &[("true", true), ("false", false)])?.unwrap_or(default))
    }

    pub fn flag(&mut self, name: &str) -> Result<bool> {
        self.flag_or(name, false)
    }

    /// `field` and `ignore_missing`.
    pub fn input(&mut self) -> Result<Input> {
        Ok(Input { path: self.required("field", Path::parse)?, ignores_missing: self.flag("ignore_missing")? })
    }

    /// `target_field`, which by default is the field that is read.
    pub fn target(&mut self, input: &Input) -> Result<Path> {
        Ok(self.parsed("target_field", Path::parse)?.unwrap_or_else(|| input.path.clone()))
    }

    pub fn finish(self, what: &str) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let names = self.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        Err(ErrorKind::Parse.because(format!("{what} doesn't support the configuration parameters [{names}]")))
    }
}

fn scalar(name: &str, value: &Value) -> Result<String> {
    match value {
        Value::String(_) | Value::Number(_) | Value::Bool(_) => Ok(text_of(value).into_owned()),
        _ => Err(bad_option(name, format_args!("property isn't a string, but of type [{}]", kind_of(value)))),
    }
}

pub(crate) fn elements(value: Value) -> Vec<Value> {
    match value {
        Value::Array(elements) => elements,
        one => vec![one],
    }
}

/// The field that a processor reads.
pub(crate) struct Input {
    pub path: Path,
    pub ignores_missing: bool,
}

impl Input {
    /// `None`: the processor has nothing to do.
    pub fn value<'a>(&self, document: &'a Document) -> Result<Option<&'a Value>> {
        match document.get(&self.path) {
            None | Some(Value::Null) if self.ignores_missing => Ok(None),
            None => Err(not_present(&self.path)),
            Some(Value::Null) => Err(illegal(format!("field [{}] is null, cannot process it", self.path))),
            found => Ok(found),
        }
    }

    pub fn text<'a>(&self, document: &'a Document) -> Result<Option<&'a str>> {
        self.value(document)?.map(|value| value.as_str().ok_or_else(|| self.mismatch(value, "string"))).transpose()
    }

    pub fn mismatch(&self, value: &Value, wanted: &str) -> ApiError {
        illegal(format!("field [{}] of type [{}] cannot be cast to [{wanted}]", self.path, kind_of(value)))
    }
}

pub(crate) fn not_present(path: &Path) -> ApiError {
    illegal(format!("field [{path}] not present as part of path [{path}]"))
}
