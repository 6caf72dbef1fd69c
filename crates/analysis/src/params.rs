//! The settings of one analyzer, tokenizer or filter.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;

use serde_json::Value;
use skerry_model::settings::flatten_settings;
use skerry_model::{ApiError, ErrorKind};

use crate::text::Words;

/// One line for each language: its name, then its words.
const STOP_WORDS: &str = include_str!("../data/stop_words.txt");

pub(crate) const ANY_COUNT: RangeInclusive<usize> = 0..=i32::MAX as usize;
pub(crate) const POSITIVE: RangeInclusive<usize> = 1..=i32::MAX as usize;

#[derive(Clone, Debug, Default)]
pub(crate) struct Params {
    /// What errors and explanations call the component.
    pub name: String,
    /// An array is held as its JSON.
    pub values: BTreeMap<String, String>,
}

pub(crate) fn invalid(reason: impl Into<String>) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}

impl Params {
    /// A component that is used by the name of its type.
    pub fn built_in(kind: &str) -> Self {
        Self { name: kind.to_owned(), values: [("type".to_owned(), kind.to_owned())].into() }
    }

    /// A component that a request defines in place.
    pub fn anonymous(json: &Value) -> Result<Self, ApiError> {
        let values: BTreeMap<_, _> =
            flatten_settings(json)?.into_iter().filter_map(|(key, text)| Some((key, text?))).collect();
        Ok(Self { name: format!("__anonymous__{}", values.get("type").map_or("", String::as_str)), values })
    }

    pub fn with(mut self, key: &str, text: &str) -> Self {
        self.values.insert(key.to_owned(), text.to_owned());
        self
    }

    pub fn error(&self, problem: impl Display) -> ApiError {
        invalid(format!("[{}] {problem}", self.name))
    }

    /// The `type`. Word lists in files are refused here, for every component alike.
    pub fn kind(&self) -> Result<&str, ApiError> {
        if let Some(key) = self.values.keys().find(|key| key.ends_with("_path") || *key == "synonyms_set") {
            return Err(self.error(format!("has [{key}], which Skerry does not support: give the list itself")));
        }
        self.required("type")
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    pub fn required(&self, key: &str) -> Result<&str, ApiError> {
        self.text(key).ok_or_else(|| self.error(format!("must have [{key}]")))
    }

    pub fn flag(&self, key: &str, default: bool) -> Result<bool, ApiError> {
        let parse =
            |text: &str| text.parse().map_err(|_| self.error(format!("[{key}] must be true or false: [{text}]")));
        self.text(key).map_or(Ok(default), parse)
    }

    pub fn number(&self, key: &str, default: usize, allowed: RangeInclusive<usize>) -> Result<usize, ApiError> {
        let Some(text) = self.text(key) else { return Ok(default) };
        text.parse().ok().filter(|number| allowed.contains(number)).ok_or_else(|| {
            self.error(format!(
                "[{key}] must be a whole number from {} to {}: [{text}]",
                allowed.start(),
                allowed.end()
            ))
        })
    }

    pub fn character(&self, key: &str, default: char) -> Result<char, ApiError> {
        let parse =
            |text: &str| text.parse().map_err(|_| self.error(format!("[{key}] must be one character: [{text}]")));
        self.text(key).map_or(Ok(default), parse)
    }

    /// An array, or text with commas.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        let text = self.text(key)?;
        let split = || text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect();
        Some(json_array(text).unwrap_or_else(split))
    }

    /// An array, or text that is one rule. Rules have commas of their own.
    pub fn rules(&self, key: &str) -> Result<Vec<String>, ApiError> {
        let text = self.required(key)?;
        Ok(json_array(text).unwrap_or_else(|| vec![text.to_owned()]))
    }

    pub fn words(&self, key: &str, ignore_case: bool) -> Result<Words, ApiError> {
        self.required(key)?;
        Ok(Words::new(self.list(key).unwrap_or_default(), ignore_case))
    }

    /// A list in which a name such as `_french_` stands for that language's stop words.
    pub fn stop_words(&self, key: &str, default: &str, ignore_case: bool) -> Result<Words, ApiError> {
        let mut words = Vec::new();
        for word in self.list(key).unwrap_or_else(|| vec![format!("_{default}_")]) {
            match word.strip_prefix('_').and_then(|name| name.strip_suffix('_')) {
                None | Some("") => words.push(word),
                Some("none") => {}
                Some(language) => {
                    let line = STOP_WORDS.lines().find_map(|line| line.strip_prefix(language)?.strip_prefix(' '));
                    let line =
                        line.ok_or_else(|| self.error(format!("Skerry does not support the stop words [{word}]")))?;
                    words.extend(line.split(' ').map(str::to_owned));
                }
            }
        }
        Ok(Words::new(words, ignore_case))
    }
}

fn json_array(text: &str) -> Option<Vec<String>> {
    let items: Vec<Value> = serde_json::from_str(text).ok()?;
    Some(items.iter().map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned)).collect())
}

/// The two sides of `from => to`.
pub(crate) fn split_rule<'a>(rule: &'a str, params: &Params) -> Result<(&'a str, &'a str), ApiError> {
    let (from, to) =
        rule.rsplit_once("=>").ok_or_else(|| params.error(format!("has a rule without [=>]: [{rule}]")))?;
    Ok((from.trim_ascii(), to.trim_ascii()))
}

/// Reads Java's escapes, such as `\n` and `\u0020`.
pub(crate) fn unescape(text: &str, params: &Params) -> Result<String, ApiError> {
    let malformed = || params.error(format!("has an invalid escape in [{text}]"));
    let (mut units, mut rest) = (Vec::new(), text.chars());
    while let Some(mut next) = rest.next() {
        if next == '\\' {
            next = match rest.next().ok_or_else(malformed)? {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                'b' => '\u{8}',
                'f' => '\u{c}',
                'u' => {
                    let digits: String = rest.by_ref().take(4).collect();
                    units.push(u16::from_str_radix(&digits, 16).map_err(|_| malformed())?);
                    continue;
                }
                other => other,
            };
        }
        units.extend_from_slice(next.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).map_err(|_| malformed())
}
