//! What fields an index has, and how each is indexed.

mod definition;
mod dynamic;
mod field;
mod literal;
mod merge;
mod number;
mod show;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use dynamic::DynamicFields;
pub(crate) use dynamic::DynamicKind;
pub use field::{AnalyzerName, Field, FieldId, FieldKind, IndexOptions, NumberKind};
pub use number::{decode_f64, decode_i64, encode_f64, encode_i64};

use crate::names::wildcard_match;
use crate::settings::IndexSettings;
use crate::{ApiError, ErrorKind};

/// The most parts that a field's full name can have, whatever `index.mapping.depth.limit` says.
pub const MAX_DEPTH: usize = 50;
const MAX_PATH_BYTES: usize = 1024;

/// Names that mean something of their own in queries and answers, so that no top-level field can have them.
const METADATA_FIELDS: [&str; 11] = [
    "_id",
    "_index",
    "_source",
    "_routing",
    "_version",
    "_seq_no",
    "_primary_term",
    "_field_names",
    "_ignored",
    "_doc_count",
    "_nested_path",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "StoredMapping", try_from = "StoredMapping")]
pub struct Mapping {
    pub(crate) root: Root,
    fields: Vec<Field>,
    /// Every field and object by its full name. Each one's parent is here too.
    nodes: foldhash::HashMap<String, Node>,
}

/// What a mapping says of the document as a whole. `None` is a parameter that was never given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Root {
    pub object: Object,
    date_detection: Option<bool>,
    numeric_detection: Option<bool>,
    routing_required: bool,
    meta: Option<Map<String, Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Node {
    Field(FieldId),
    Object(Object),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Object {
    /// `None` follows the enclosing object.
    pub dynamic: Option<Dynamic>,
    /// `enabled: false`: whatever is inside stays in `_source` alone.
    pub disabled: bool,
}

/// What becomes of a field that the mapping lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Dynamic {
    #[default]
    #[serde(rename = "true")]
    Add,
    #[serde(rename = "false")]
    Ignore,
    #[serde(rename = "strict")]
    Refuse,
}

impl Mapping {
    /// A mapping from JSON as `PUT _mapping` takes it, under default settings.
    pub fn parse(json: &Value) -> Result<Self, ApiError> {
        Self::default().merged(json, &IndexSettings::default())
    }

    /// The field or multi-field with this full name.
    pub fn field(&self, path: &str) -> Option<&Field> {
        match self.node(path)? {
            Node::Field(id) => Some(&self.fields[id.index()]),
            Node::Object(_) => None,
        }
    }

    /// Every field, in the order of their numbers: `fields()[id.index()]` has that id.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The fields that a name or wildcard pattern means to `exists`: an object stands for all the fields inside it.
    pub fn fields_within(&self, pattern: &str) -> Vec<&Field> {
        if let Some(field) = self.field(pattern) {
            return vec![field];
        }
        let inside = format!("{pattern}.*");
        let is_meant = |field: &&Field| wildcard_match(pattern, &field.path) || wildcard_match(&inside, &field.path);
        self.fields.iter().filter(is_meant).collect()
    }

    pub fn routing_required(&self) -> bool {
        self.root.routing_required
    }

    pub(crate) fn node(&self, path: &str) -> Option<Node> {
        self.nodes.get(path).copied()
    }

    fn objects(&self) -> impl Iterator<Item = (&String, Object)> {
        self.nodes.iter().filter_map(|(path, node)| match node {
            Node::Object(object) => Some((path, *object)),
            Node::Field(_) => None,
        })
    }

    /// Gives a new field the next number. If its parent is a field, it becomes one of that field's multi-fields.
    fn add_field(&mut self, path: &str, definition: Map<String, Value>) -> Result<(), ApiError> {
        let id = FieldId(self.fields.len() as u32);
        let parent = self.field(split_path(path).0).map(|parent| parent.id);
        self.fields.push(Field::define(id, path, parent, definition)?);
        self.nodes.insert(path.to_owned(), Node::Field(id));
        if let Some(parent) = parent {
            self.fields[parent.index()].multi_fields.push(id);
        }
        Ok(())
    }

    fn check_limits(&self, settings: &IndexSettings) -> Result<(), ApiError> {
        let (most_fields, most_depth) = (settings.total_fields_limit, settings.depth_limit);
        let too_deep = self.objects().map(|(path, _)| path).filter(|path| depth(path) >= most_depth as usize);
        let reason = if self.nodes.len() > most_fields as usize {
            format!("Limit of total fields [{most_fields}] has been exceeded")
        } else if let Some(path) = too_deep.min() {
            format!("Limit of mapping depth [{most_depth}] has been exceeded due to object field [{path}]")
        } else {
            return Ok(());
        };
        Err(ErrorKind::IllegalArgument.because(reason))
    }
}

/// A mapping as it is stored and sent: only what was declared, so that the types above are free to change.
#[derive(Serialize, Deserialize)]
struct StoredMapping {
    root: Root,
    objects: BTreeMap<String, Object>,
    /// Each field's full name and definition, in the order of their numbers.
    fields: Vec<(String, Map<String, Value>)>,
}

impl From<Mapping> for StoredMapping {
    fn from(mapping: Mapping) -> Self {
        let objects = mapping.objects().map(|(path, object)| (path.clone(), object)).collect();
        let fields = mapping.fields.into_iter().map(|field| (field.path, field.definition)).collect();
        Self { root: mapping.root, objects, fields }
    }
}

impl TryFrom<StoredMapping> for Mapping {
    type Error = ApiError;

    fn try_from(stored: StoredMapping) -> Result<Self, ApiError> {
        let nodes = stored.objects.into_iter().map(|(path, object)| (path, Node::Object(object))).collect();
        let mut mapping = Self { root: stored.root, fields: Vec::new(), nodes };
        for (path, definition) in stored.fields {
            mapping.add_field(&path, definition)?;
        }
        Ok(mapping)
    }
}

/// Splits a key such as `a.b.c` into its first name and the rest. Dots at its end count for nothing.
pub(crate) fn split_key(key: &str) -> Result<(&str, Option<&str>), ApiError> {
    match key.bytes().position(|byte| byte == b'.') {
        None if key.is_empty() => Err(unparsable("field name cannot be an empty string".to_owned())),
        None => Ok((key, None)),
        Some(0) => Err(unparsable(format!("field name cannot start with a dot or have two in a row: [{key}]"))),
        Some(dot) => Ok((&key[..dot], Some(key[dot + 1..].trim_end_matches('.')).filter(|rest| !rest.is_empty()))),
    }
}

/// Appends a name to a full name. The root's is empty.
pub(crate) fn push_name(path: &mut String, name: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    path.push_str(name);
}

/// The parent's full name, and the last name.
pub(crate) fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('.').unwrap_or(("", path))
}

pub(crate) fn refuse_metadata_field(path: &str) -> Result<(), ApiError> {
    if METADATA_FIELDS.contains(&path) {
        return Err(unparsable(format!("Field [{path}] is a metadata field and cannot be added inside a document")));
    }
    Ok(())
}

/// Checks the full name of a field or object that is to join a mapping.
fn check_new_path(path: &str) -> Result<(), ApiError> {
    let reason = if path.len() > MAX_PATH_BYTES {
        format!("the full name of field [{path:.100}...] is longer than {MAX_PATH_BYTES} bytes")
    } else if depth(path) > MAX_DEPTH {
        format!("Limit of mapping depth has been exceeded due to field [{path}]")
    } else {
        return refuse_metadata_field(path);
    };
    Err(ErrorKind::IllegalArgument.because(reason))
}

fn depth(path: &str) -> usize {
    path.split('.').count()
}

pub(crate) fn unparsable(reason: String) -> ApiError {
    ErrorKind::MapperParsing.because(reason)
}

/// The error for giving a name a second type.
fn type_conflict(path: &str, old: &str, new: &str) -> ApiError {
    ErrorKind::IllegalArgument.because(if old == "object" || new == "object" {
        format!("can't merge a non object mapping [{path}] with an object mapping")
    } else {
        format!("mapper [{path}] cannot be changed from type [{old}] to [{new}]")
    })
}
