//! Chooses the parts of `_source` that an answer carries.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::write_value;
use crate::mapping::push_name;
use crate::names::wildcard_match;
use crate::source::{Reader, Token};
use crate::{ApiError, ErrorKind};

/// Which parts of `_source` an answer carries. The default is all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFilter {
    /// `_source: false`.
    pub disabled: bool,
    /// Full names, with wildcards. An object brings all that is inside it. Empty means everything.
    pub includes: Vec<String>,
    /// These win over `includes`.
    pub excludes: Vec<String>,
}

impl SourceFilter {
    /// Reads the `_source` of a request body: a boolean, a pattern, a list, or `includes` and `excludes`.
    pub fn parse(json: &Value) -> Result<Self, ApiError> {
        let mut filter = Self::default();
        match json {
            Value::Bool(enabled) => filter.disabled = !enabled,
            Value::Object(lists) => {
                for (name, list) in lists {
                    match name.as_str() {
                        "includes" | "include" => filter.includes = parse_patterns(list)?,
                        "excludes" | "exclude" => filter.excludes = parse_patterns(list)?,
                        _ => return Err(ErrorKind::Parsing.because(format!("Unknown key [{name}] in [_source]"))),
                    }
                }
            }
            _ => filter.includes = parse_patterns(json)?,
        }
        Ok(filter)
    }

    /// Filters a stored source. `None` if the answer is to have no `_source`.
    pub fn apply(&self, source: &Bytes) -> Option<Bytes> {
        if self.disabled {
            return None;
        }
        if self.includes.is_empty() && self.excludes.is_empty() {
            return Some(source.clone());
        }
        let (includes, excludes) = (Patterns::new(&self.includes), Patterns::new(&self.excludes));
        let mut copier = Copier { includes, excludes, path: String::new(), out: Vec::new() };
        // A stored source is always JSON: it was checked when it was indexed.
        Reader::read_object(source, |reader| copier.object(reader, self.includes.is_empty())).ok()?;
        Some(copier.out.into())
    }
}

fn parse_patterns(json: &Value) -> Result<Vec<String>, ApiError> {
    let list = json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice);
    let patterns: Option<_> = list.iter().map(|pattern| pattern.as_str().map(str::to_owned)).collect();
    patterns.ok_or_else(|| ErrorKind::Parsing.because(format!("[_source] takes field names, not [{json}]")))
}

/// Each pattern, and beside it one for whatever is inside what it names.
struct Patterns<'a>(Vec<(&'a str, String)>);

impl<'a> Patterns<'a> {
    fn new(patterns: &'a [String]) -> Self {
        Self(patterns.iter().map(|pattern| (pattern.as_str(), format!("{pattern}.*"))).collect())
    }

    fn cover(&self, path: &str) -> bool {
        self.0.iter().any(|(itself, inside)| wildcard_match(itself, path) || wildcard_match(inside, path))
    }

    fn may_reach_into(&self, path: &str) -> bool {
        self.0.iter().any(|(pattern, _)| {
            let is_below = pattern.strip_prefix(path).is_some_and(|rest| rest.starts_with('.'));
            is_below || pattern.split_once('*').is_some_and(|(before_star, _)| path.starts_with(before_star))
        })
    }
}

/// Copies what passes the filter. Each step writes its output, and takes it back if nothing in it was wanted.
struct Copier<'a> {
    includes: Patterns<'a>,
    excludes: Patterns<'a>,
    path: String,
    out: Vec<u8>,
}

/// What copying a value came to.
#[derive(Clone, Copy, PartialEq)]
enum Copied {
    Something,
    EmptyContainer,
    Nothing,
}

impl Copier<'_> {
    fn value(&mut self, reader: &mut Reader<'_>, is_included: bool) -> Result<Copied, ApiError> {
        let is_whole = is_included && !self.excludes.may_reach_into(&self.path);
        if reader.is_at_container() && !is_whole {
            return match reader.token()? {
                Token::Object => self.object(reader, is_included),
                _ => self.array(reader, is_included),
            };
        }
        let raw = reader.raw_value()?;
        if !is_included {
            return Ok(Copied::Nothing);
        }
        self.out.extend_from_slice(raw.as_bytes());
        Ok(Copied::Something)
    }

    fn object(&mut self, reader: &mut Reader<'_>, is_included: bool) -> Result<Copied, ApiError> {
        self.out.push(b'{');
        reader.members(|reader, key| {
            let parent_length = self.path.len();
            push_name(&mut self.path, key);
            if self.excludes.cover(&self.path) {
                reader.raw_value()?;
            } else {
                self.item(reader, Some(key), is_included || self.includes.cover(&self.path))?;
            }
            self.path.truncate(parent_length);
            Ok(())
        })?;
        Ok(self.close(b'}'))
    }

    fn array(&mut self, reader: &mut Reader<'_>, is_included: bool) -> Result<Copied, ApiError> {
        self.out.push(b'[');
        reader.elements(|reader| self.item(reader, None, is_included))?;
        Ok(self.close(b']'))
    }

    /// Copies a member or an element, with a comma after it.
    fn item(&mut self, reader: &mut Reader<'_>, key: Option<&str>, is_included: bool) -> Result<(), ApiError> {
        let start = self.out.len();
        if let Some(key) = key {
            write_value(key, &mut self.out);
            self.out.push(b':');
        }
        match self.value(reader, is_included)? {
            Copied::Something => self.out.push(b','),
            Copied::EmptyContainer if is_included && key.is_some() => self.out.push(b','),
            Copied::EmptyContainer | Copied::Nothing => self.out.truncate(start),
        }
        Ok(())
    }

    fn close(&mut self, closer: u8) -> Copied {
        let had_items = self.out.pop_if(|last| *last == b',').is_some();
        self.out.push(closer);
        if had_items { Copied::Something } else { Copied::EmptyContainer }
    }
}
