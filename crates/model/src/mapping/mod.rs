//! What fields an index has, and how each is indexed.

mod checks;
mod completion;
mod definition;
mod dynamic;
mod fetch;
mod field;
mod kind;
mod literal;
mod lookup;
mod merge;
mod number;
mod parameters;
mod show;
mod templates;
mod term;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use completion::{CompletionContext, CompletionOptions, Suggestion};
pub use dynamic::DynamicFields;
pub(crate) use dynamic::DynamicKind;
pub(crate) use field::Form;
pub use field::{Field, FieldId, IndexOptions, Shingles, metadata};
pub use kind::{FieldKind, NumberKind};
pub use number::{decode_f64, decode_i64, encode_f64, encode_i64};
use templates::Template;
pub(crate) use term::{feature_code, parse_binary, parse_ip};
pub use term::{feature_of_code, ip_block, range_of_term};

pub use crate::settings::Similarity;

use crate::dates::DateFormat;
use crate::document::SourceFilter;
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
    /// Every field, alias and object by its full name.
    nodes: foldhash::HashMap<String, Node>,
    /// The full name of each alias's field.
    aliases: BTreeMap<String, String>,
    /// The `constant_keyword` fields, which a document has even if it does not say so.
    pub(crate) constants: Vec<FieldId>,
}

/// What a mapping says of the document as a whole. `None` is a parameter that was never given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Root {
    pub object: Object,
    date_detection: Option<bool>,
    numeric_detection: Option<bool>,
    date_formats: Option<Vec<DateFormat>>,
    templates: Option<Vec<Template>>,
    routing_required: bool,
    /// Each document must have one `@timestamp`.
    pub timestamp_required: bool,
    source: SourceFilter,
    meta: Option<Map<String, Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Node {
    Field(FieldId),
    Object(Object),
    Alias,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Object {
    /// `None` follows the enclosing object.
    pub dynamic: Option<Dynamic>,
    /// `enabled: false`: whatever is inside stays in `_source` alone.
    pub disabled: bool,
    /// `subobjects: false`: the dots in the names inside it make no objects.
    pub flat: bool,
    pub nested: bool,
    pub include_in_parent: Option<bool>,
    pub include_in_root: Option<bool>,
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
    #[serde(rename = "false_allow_templates")]
    IgnoreWithoutTemplate,
    #[serde(rename = "strict_allow_templates")]
    RefuseWithoutTemplate,
}

impl Mapping {
    /// A mapping from JSON as `PUT _mapping` takes it, under default settings.
    pub fn parse(json: &Value) -> Result<Self, ApiError> {
        Self::default().merged(json, &IndexSettings::default())
    }

    pub(crate) fn node(&self, path: &str) -> Option<Node> {
        self.nodes.get(path).copied()
    }

    fn object_nodes(&self) -> impl Iterator<Item = (&String, Object)> {
        self.nodes.iter().filter_map(|(path, node)| match node {
            Node::Object(object) => Some((path, *object)),
            Node::Field(_) | Node::Alias => None,
        })
    }

    /// Gives a new field the next number, and those after it to the subfields that its type brings.
    fn add_field(
        &mut self,
        path: &str,
        parent: Option<FieldId>,
        definition: Map<String, Value>,
    ) -> Result<FieldId, ApiError> {
        let (id, nested) = (self.next_id(), self.nested_parent(path).map(str::to_owned));
        self.push_field(Field { parent, nested, ..Field::define(id, path, definition)? });
        for (name, shingles) in self.fields[id.index()].shingle_fields() {
            self.push_field(self.fields[id.index()].shingle_field(self.next_id(), &name, shingles));
        }
        Ok(id)
    }

    fn next_id(&self) -> FieldId {
        FieldId(self.fields.len() as u32)
    }

    fn push_field(&mut self, field: Field) {
        self.nodes.insert(field.path.clone(), Node::Field(field.id));
        if let Some(parent) = field.parent.and_then(|parent| self.fields.get_mut(parent.index())) {
            parent.multi_fields.push(field.id);
        }
        if matches!(field.form, Form::Constant(_)) {
            self.constants.push(field.id);
        }
        self.fields.push(field);
    }

    fn redefine_field(&mut self, id: FieldId, definition: Map<String, Value>) -> Result<(), ApiError> {
        let field = self.fields[id.index()].redefined(definition)?;
        for (number, (name, shingles)) in (id.0 + 1..).zip(field.shingle_fields()) {
            self.fields[number as usize] = field.shingle_field(FieldId(number), &name, shingles);
        }
        self.fields[id.index()] = field;
        Ok(())
    }

    fn add_alias(&mut self, path: String, target: String) {
        self.nodes.insert(path.clone(), Node::Alias);
        self.aliases.insert(path, target);
    }
}

/// A mapping as it is stored and sent: only what was declared, so that the types above are free to change.
#[derive(Serialize, Deserialize)]
struct StoredMapping {
    root: Root,
    objects: BTreeMap<String, Object>,
    aliases: BTreeMap<String, String>,
    /// Each field's full name, parent and definition, in the order of their numbers.
    fields: Vec<(String, Option<FieldId>, Map<String, Value>)>,
}

impl From<Mapping> for StoredMapping {
    fn from(mapping: Mapping) -> Self {
        let objects = mapping.object_nodes().map(|(path, object)| (path.clone(), object)).collect();
        let declared = mapping.fields.into_iter().filter(|field| field.shingles.is_none());
        let fields = declared.map(|field| (field.path, field.parent, field.definition)).collect();
        Self { root: mapping.root, objects, aliases: mapping.aliases, fields }
    }
}

impl TryFrom<StoredMapping> for Mapping {
    type Error = ApiError;

    fn try_from(stored: StoredMapping) -> Result<Self, ApiError> {
        let nodes = stored.objects.into_iter().map(|(path, object)| (path, Node::Object(object))).collect();
        let mut mapping = Self { root: stored.root, nodes, ..Self::default() };
        for (path, parent, definition) in stored.fields {
            mapping.add_field(&path, parent, definition)?;
        }
        stored.aliases.into_iter().for_each(|(path, target)| mapping.add_alias(path, target));
        Ok(mapping)
    }
}

/// Splits a key such as `a.b.c` into its first name and the rest. Dots at its end count for nothing.
pub(crate) fn split_key(key: &str) -> Result<(&str, Option<&str>), ApiError> {
    match key.bytes().position(|byte| byte == b'.') {
        None if key.is_empty() => {
            let reason = "field name cannot be an empty string";
            Err(unparsable(reason.to_owned()).caused_by(ErrorKind::IllegalArgument.because(reason)))
        }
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
