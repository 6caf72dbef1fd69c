//! A document on its way through a pipeline, and the paths that lead into it.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::api::{VersionType, Versioning};
use skerry_model::dates::{DateFormat, Zone};

use crate::{Object, Result, illegal};

/// Below the depth at which JSON is no longer read back.
const MAX_DEPTH: usize = 100;
/// What processors may add to one document in all, on top of some multiple of its size.
pub(crate) const MAX_GROWTH_BYTES: usize = 64 << 20;
const GROWTH_FACTOR: usize = 16;

pub(crate) const METADATA: [&str; 7] =
    ["_index", "_id", "_routing", "_version", "_version_type", "_if_seq_no", "_if_primary_term"];

/// What a pipeline can read and change of a write, besides its source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    pub index: String,
    pub id: Option<String>,
    pub routing: Option<String>,
    pub versioning: Versioning,
}

#[derive(Clone, Debug)]
pub(crate) struct Path {
    text: String,
    root: Root,
    keys: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
enum Root {
    Source,
    Ingest,
    /// By its position in [`METADATA`].
    Metadata(usize),
}

impl Path {
    pub fn parse(text: &str) -> Result<Self> {
        if let Some(position) = METADATA.iter().position(|name| *name == text) {
            return Ok(Self { text: text.to_owned(), root: Root::Metadata(position), keys: Vec::new() });
        }
        let (root, rest) = match text.strip_prefix("_ingest.") {
            Some(rest) => (Root::Ingest, rest),
            None => (Root::Source, text.strip_prefix("_source.").unwrap_or(text)),
        };
        let keys: Vec<_> = rest.split('.').take(MAX_DEPTH + 1).map(str::to_owned).collect();
        if rest.is_empty() || keys.len() > MAX_DEPTH {
            return Err(illegal(format!("path [{text:.200}] is not valid")));
        }
        Ok(Self { text: text.to_owned(), root, keys })
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.text.strip_prefix(&other.text).is_some_and(|rest| rest.starts_with('.'))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub(crate) struct Document {
    /// An object.
    pub source: Value,
    /// The object `_ingest`.
    pub ingest: Value,
    /// In the order of [`METADATA`]. Null is absent.
    pub metadata: [Value; 7],
    pub now_ms: i64,
    room_bytes: usize,
}

impl Document {
    pub fn new(metadata: Metadata, source: Object, source_bytes: usize, now_ms: i64) -> Self {
        let Metadata { index, id, routing, versioning } = metadata;
        let version_type = match versioning.version_type {
            VersionType::Internal => None,
            VersionType::External => Some("external"),
            VersionType::ExternalGte => Some("external_gte"),
        };
        let timestamp = DateFormat::default().format(now_ms, &Zone::UTC);
        Self {
            source: source.into(),
            ingest: Object::from_iter([("timestamp".to_owned(), timestamp.into())]).into(),
            metadata: [
                index.into(),
                id.into(),
                routing.into(),
                versioning.version.into(),
                version_type.into(),
                versioning.if_seq_no.into(),
                versioning.if_primary_term.into(),
            ],
            now_ms,
            room_bytes: MAX_GROWTH_BYTES + GROWTH_FACTOR * source_bytes,
        }
    }

    pub fn index(&self) -> Cow<'_, str> {
        text_of(&self.metadata[0])
    }

    pub fn set_index(&mut self, name: String) {
        self.metadata[0] = name.into();
    }

    pub fn written_metadata(&self) -> Result<Metadata> {
        let text = |at: usize| Some(&self.metadata[at]).filter(|value| !value.is_null()).map(text_of);
        let number = |at: usize| {
            let refuse = |_| illegal(format!("[{}] must be a whole number", METADATA[at]));
            text(at).map(|text| text.parse().map_err(refuse)).transpose()
        };
        Ok(Metadata {
            index: text(0).ok_or_else(|| illegal("a pipeline removed [_index]"))?.into_owned(),
            id: text(1).map(Cow::into_owned),
            routing: text(2).map(Cow::into_owned),
            versioning: Versioning {
                version: number(3)?,
                version_type: text(4).map(|name| name.parse()).transpose()?.unwrap_or_default(),
                if_seq_no: number(5)?,
                if_primary_term: number(6)?,
            },
        })
    }

    /// Sets or removes a member of `_ingest`, and returns what it was.
    pub fn swap_ingest(&mut self, name: &str, value: Option<Value>) -> Option<Value> {
        let members = self.ingest.as_object_mut()?;
        match value {
            Some(value) => members.insert(name.to_owned(), value),
            None => members.shift_remove(name),
        }
    }

    pub fn get(&self, path: &Path) -> Option<&Value> {
        let root = match path.root {
            Root::Source => &self.source,
            Root::Ingest => &self.ingest,
            Root::Metadata(at) => return Some(&self.metadata[at]).filter(|value| !value.is_null()),
        };
        path.keys.iter().try_fold(root, |value, key| match value {
            Value::Array(elements) => elements.get(key.parse::<usize>().ok()?),
            _ => value.get(key),
        })
    }

    pub fn get_mut(&mut self, path: &Path) -> Option<&mut Value> {
        path.keys.iter().try_fold(self.root_mut(path), |value, key| child_mut(value, key))
    }

    fn root_mut(&mut self, path: &Path) -> &mut Value {
        match path.root {
            Root::Source => &mut self.source,
            Root::Ingest => &mut self.ingest,
            Root::Metadata(at) => &mut self.metadata[at],
        }
    }

    /// Makes the objects that lead to the field, if they are missing.
    pub fn set(&mut self, path: &Path, value: Value) -> Result<()> {
        self.charge(&value, path.keys.len())?;
        *self.slot(path)? = value;
        Ok(())
    }

    /// Counts a value against the limits, before it is put at this depth.
    pub fn charge(&mut self, value: &Value, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(illegal(format!("the pipeline nests the document more than {MAX_DEPTH} deep")));
        }
        let bytes = size_of::<Value>() + value.as_str().map_or(0, str::len);
        self.spend(bytes)?;
        match value {
            Value::Array(elements) => elements.iter().try_for_each(|element| self.charge(element, depth + 1)),
            Value::Object(members) => members.iter().try_for_each(|(name, member)| {
                self.spend(name.len())?;
                self.charge(member, depth + 1)
            }),
            _ => Ok(()),
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.room_bytes = self.room_bytes.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }

    fn slot(&mut self, path: &Path) -> Result<&mut Value> {
        let mut value = self.root_mut(path);
        for key in &path.keys {
            if value.is_null() {
                *value = Object::new().into();
            }
            let kind = kind_of(value);
            value = match value {
                Value::Object(members) => members.entry(key).or_insert(Value::Null),
                other => child_mut(other, key).ok_or_else(|| {
                    illegal(format!("cannot set [{key}] in a value of type [{kind}] as part of path [{path}]"))
                })?,
            };
        }
        Ok(value)
    }

    /// Makes the field an array, if it is not one, and adds to it.
    pub fn append(&mut self, path: &Path, added: Vec<Value>, allows_duplicates: bool) -> Result<()> {
        added.iter().try_for_each(|value| self.charge(value, path.keys.len() + 1))?;
        let existed = self.get(path).is_some();
        let slot = self.slot(path)?;
        if !slot.is_array() {
            if existed && !allows_duplicates && added.iter().all(|value| value == slot) {
                return Ok(());
            }
            *slot = existed.then(|| slot.take()).into_iter().collect();
        }
        if let Value::Array(elements) = slot {
            for value in added {
                if allows_duplicates || !elements.contains(&value) {
                    elements.push(value);
                }
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, path: &Path) -> Option<Value> {
        let root = self.root_mut(path);
        let Some((last, parents)) = path.keys.split_last() else { return Some(root.take()).filter(|it| !it.is_null()) };
        match parents.iter().try_fold(root, |value, key| child_mut(value, key))? {
            Value::Object(members) => members.shift_remove(last),
            Value::Array(elements) => last.parse().ok().filter(|&at| at < elements.len()).map(|at| elements.remove(at)),
            _ => None,
        }
    }
}

fn child_mut<'a>(value: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    match value {
        Value::Array(elements) => elements.get_mut(key.parse::<usize>().ok()?),
        _ => value.get_mut(key),
    }
}

pub(crate) fn too_large() -> skerry_model::ApiError {
    illegal("the pipeline makes the document too large")
}

/// A string as it is, and anything else as JSON.
pub(crate) fn text_of(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

pub(crate) fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
