//! URL parameters. A handler takes out those that it honours, and any that is left over is refused by name.

use std::str::FromStr;
use std::time::Duration;

use skerry_model::api::IndexSelector;
use skerry_model::document::SourceFilter;
use skerry_model::{ApiError, ErrorKind, units};

#[derive(Clone, Default)]
pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn parse(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds parameters that outrank those before them.
    pub fn extend(&mut self, more: impl Iterator<Item = (String, String)>) {
        self.0.extend(more);
    }

    /// A list of indices, with the parameters that say how to resolve them.
    pub fn selector(&mut self, indices: &str) -> Result<IndexSelector, ApiError> {
        self.ignore(&["ignore_throttled"]);
        Ok(IndexSelector {
            ignore_unavailable: self.flag("ignore_unavailable")?,
            allow_no_indices: self.boolean("allow_no_indices")?,
            expand_wildcards: self.parsed("expand_wildcards")?,
            ..IndexSelector::list(indices)
        })
    }

    /// Of a repeated parameter, the last counts.
    pub fn text(&mut self, name: &str) -> Option<String> {
        self.0.extract_if(.., |(key, _)| key == name).last().map(|(_, value)| value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| key == name)
    }

    pub fn list(&mut self, name: &str) -> Vec<String> {
        self.text(name).map_or_else(Vec::new, |text| split_list(&text))
    }

    pub fn number<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, ApiError> {
        self.text(name).map(|text| number(name, &text)).transpose()
    }

    pub fn parsed<T: FromStr<Err = ApiError>>(&mut self, name: &str) -> Result<Option<T>, ApiError> {
        self.text(name).map(|text| text.parse()).transpose()
    }

    pub fn duration(&mut self, name: &str) -> Result<Option<Duration>, ApiError> {
        self.text(name).map(|text| units::parse_duration(name, &text)).transpose()
    }

    pub fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, ApiError> {
        self.text(name).map(|text| choose(name, &text, choices)).transpose()
    }

    /// A parameter with no value, as in `?pretty`, is true.
    pub fn boolean(&mut self, name: &str) -> Result<Option<bool>, ApiError> {
        self.choice(name, &[("true", true), ("false", false), ("", true)])
    }

    pub fn flag(&mut self, name: &str) -> Result<bool, ApiError> {
        Ok(self.boolean(name)?.unwrap_or(false))
    }

    /// Accepts a parameter only with a value that asks for what Skerry does anyway.
    pub fn only(&mut self, name: &str, supported: &str) -> Result<(), ApiError> {
        match self.text(name) {
            Some(value) if value != supported => Err(unsupported(&format!("[{name}={value}]"))),
            _ => Ok(()),
        }
    }

    /// Accepts parameters that cannot change the result.
    pub fn ignore(&mut self, names: &[&str]) {
        self.0.retain(|(key, _)| !names.contains(&key.as_str()));
    }

    /// `_source`, `_source_includes` and `_source_excludes`, if any was given.
    pub fn source_filter(&mut self) -> Option<SourceFilter> {
        let source = self.text("_source");
        let (mut includes, excludes) = (self.list("_source_includes"), self.list("_source_excludes"));
        match source.as_deref() {
            None if includes.is_empty() && excludes.is_empty() => return None,
            Some(fields) if includes.is_empty() && !matches!(fields, "true" | "false") => includes = split_list(fields),
            _ => {}
        }
        Some(SourceFilter { disabled: source.as_deref() == Some("false"), includes, excludes })
    }

    pub fn refuse_the_rest(&self, path: &str) -> Result<(), ApiError> {
        if self.0.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = self.0.iter().map(|(name, _)| format!("[{name}]")).collect();
        let reason = format!("request [{path}] contains unrecognized or unsupported parameter: {}", names.join(", "));
        Err(ErrorKind::IllegalArgument.because(reason))
    }
}

pub fn split_list(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

pub fn number<T: FromStr>(name: &str, text: &str) -> Result<T, ApiError> {
    text.parse().map_err(|_| invalid(name, text, "a whole number, and not negative"))
}

pub fn choose<T: Copy>(name: &str, text: &str, choices: &[(&str, T)]) -> Result<T, ApiError> {
    let chosen = choices.iter().find(|(choice, _)| choice.eq_ignore_ascii_case(text));
    chosen.map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(choice, _)| *choice).filter(|choice| !choice.is_empty()).collect();
        invalid(name, text, &format!("one of [{}]", names.join(", ")))
    })
}

pub fn invalid(name: &str, value: &str, expected: &str) -> ApiError {
    ErrorKind::IllegalArgument.because(format!("failed to parse [{name}] with value [{value}]: it must be {expected}"))
}

pub fn unsupported(what: &str) -> ApiError {
    ErrorKind::IllegalArgument.because(format!("Skerry does not support {what}"))
}
