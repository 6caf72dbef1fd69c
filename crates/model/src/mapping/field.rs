//! One mapped field: its type and parameters.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::FieldKind;
use crate::source::Scalar;

/// A field's number within its mapping. Numbers count from 0 and are never reused, so segments can store them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FieldId(pub u32);

impl FieldId {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Where a `flattened` or `rank_features` field keeps its values by key: in terms of the key, a zero byte and
    /// the value.
    #[must_use]
    pub fn keyed(self) -> Self {
        Self(self.0 | 1 << 30)
    }
}

/// The fields that no mapping declares. Their numbers count down from the highest, and their columns hold plain
/// numbers. A nested document has its root's version, sequence number, term and routing hash.
pub mod metadata {
    use super::FieldId;

    pub const VERSION: FieldId = FieldId(u32::MAX);
    pub const SEQ_NO: FieldId = FieldId(u32::MAX - 1);
    pub const PRIMARY_TERM: FieldId = FieldId(u32::MAX - 2);
    /// The routing hash, as an unsigned 32-bit number.
    pub const ROUTING_HASH: FieldId = FieldId(u32::MAX - 3);
    /// Terms, in documents that were given a routing value.
    pub const ROUTING: FieldId = FieldId(u32::MAX - 4);
    /// When a tombstone's document was deleted, in milliseconds.
    pub const DELETED_AT: FieldId = FieldId(u32::MAX - 5);
    /// Terms: the names of the fields whose values were left out as malformed.
    pub const IGNORED: FieldId = FieldId(u32::MAX - 6);
    /// How many documents this one stands for in a bucket, where that is not 1.
    pub const DOC_COUNT: FieldId = FieldId(u32::MAX - 7);
    /// Terms, in nested documents alone: the full name of the nested object.
    pub const NESTED_PATH: FieldId = FieldId(u32::MAX - 8);
}

/// A field that holds values, as opposed to an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// All the keys of one `flattened` or `rank_features` field share a number. Their paths tell them apart.
    pub id: FieldId,
    /// The full dotted name, such as `user.name.keyword`.
    pub path: String,
    /// Which key of a `flattened` or `rank_features` field this stands for.
    pub key: Option<String>,
    pub kind: FieldKind,
    /// The `type` in the mapping.
    pub type_name: &'static str,
    /// The `index` parameter.
    pub indexed: bool,
    /// Whether the field can be sorted and aggregated on. Text needs `fielddata` for that.
    pub doc_values: bool,
    /// Whether `stored_fields` returns the field. Its values come from the source.
    pub store: bool,
    /// Whether scores take the field's length into account. It can be turned off later, but never on.
    pub norms: bool,
    pub index_options: IndexOptions,
    /// The positions left empty between the values of an array, so that phrases do not span them.
    pub position_increment_gap: u32,
    pub analyzer: Option<String>,
    pub search_analyzer: Option<String>,
    pub search_quote_analyzer: Option<String>,
    pub normalizer: Option<String>,
    pub similarity: Option<String>,
    pub shingles: Option<Shingles>,
    pub split_queries_on_whitespace: bool,
    pub ignore_above: Option<u32>,
    /// The fields that index this one's values in other ways.
    pub multi_fields: Vec<FieldId>,
    /// For a multi-field, the field whose values it takes.
    pub parent: Option<FieldId>,
    pub copy_to: Vec<String>,
    /// The full name of the nearest nested object around the field.
    pub nested: Option<String>,
    pub(crate) null_value: Option<Scalar<'static>>,
    /// `None` follows the index's setting, as does `ignore_malformed`.
    pub(crate) coerce: Option<bool>,
    pub(crate) ignore_malformed: Option<bool>,
    pub(crate) form: Form,
    /// The parameters as `GET _mapping` shows them, less `fields`. All of the above derive from these.
    pub(super) definition: Map<String, Value>,
}

/// How a subfield of `search_as_you_type` joins the words that its analyzer gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shingles {
    pub size: u8,
    /// Whether every beginning of each shingle is indexed.
    pub prefixes: bool,
}

/// What a document may give as a field's value, where the kind does not tell.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Form {
    Plain,
    /// A text, whose tokens are counted.
    TokenCount,
    /// The one value that every document has. The first document to give one decides it, if the mapping does not.
    Constant(Option<String>),
    Flattened {
        depth_limit: u32,
    },
    /// A point without a third coordinate.
    FlatPoint,
}

/// What postings record. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IndexOptions {
    Docs,
    Freqs,
    Positions,
}

impl Field {
    /// A field with nothing given but its type.
    pub(super) fn plain(id: FieldId, path: &str, kind: FieldKind) -> Self {
        Self {
            id,
            path: path.to_owned(),
            key: None,
            type_name: kind.name(),
            kind,
            indexed: true,
            doc_values: true,
            store: false,
            norms: false,
            index_options: IndexOptions::Docs,
            position_increment_gap: 0,
            analyzer: None,
            search_analyzer: None,
            search_quote_analyzer: None,
            normalizer: None,
            similarity: None,
            shingles: None,
            split_queries_on_whitespace: false,
            ignore_above: None,
            multi_fields: Vec::new(),
            parent: None,
            copy_to: Vec::new(),
            nested: None,
            null_value: None,
            coerce: None,
            ignore_malformed: None,
            form: Form::Plain,
            definition: Map::new(),
        }
    }

    pub fn meta(&self) -> Option<&Map<String, Value>> {
        self.parameter("meta")?.as_object()
    }

    /// A parameter as `GET _mapping` shows it. One that has its default is mostly absent.
    pub fn parameter(&self, name: &str) -> Option<&Value> {
        self.definition.get(name)
    }

    /// Doc values are enough to search by, except in text.
    pub fn is_searchable(&self) -> bool {
        self.indexed || (self.doc_values && !matches!(self.kind, FieldKind::Text | FieldKind::Binary))
    }

    /// Whether segments say which documents have it.
    pub fn is_recorded(&self) -> bool {
        self.indexed || self.doc_values || self.kind == FieldKind::Binary
    }

    pub fn is_flattened(&self) -> bool {
        matches!(self.form, Form::Flattened { .. })
    }

    /// Whether the field holds keys of its own, which the mapping does not list.
    pub fn has_keys(&self) -> bool {
        self.is_flattened() || matches!(self.kind, FieldKind::RankFeatures { .. })
    }

    /// Whether an object in a source is one value of the field.
    pub fn takes_objects(&self) -> bool {
        self.has_keys() || matches!(self.kind, FieldKind::GeoPoint | FieldKind::Range(_) | FieldKind::Completion(_))
    }

    /// The value of a `constant_keyword`, once it has one.
    pub fn constant(&self) -> Option<&str> {
        if let Form::Constant(value) = &self.form { value.as_deref() } else { None }
    }

    /// For a `token_count`: whether the places of removed words count too.
    pub fn counts_removed_words(&self) -> bool {
        self.parameter("enable_position_increments").is_none()
    }

    /// `ignore_above` counts UTF-16 code units, as Java does. There are never more of those than bytes.
    pub(crate) fn is_too_long(&self, text: &str) -> bool {
        self.ignore_above.is_some_and(|limit| {
            text.len() > limit as usize && (text.is_ascii() || text.encode_utf16().nth(limit as usize).is_some())
        })
    }
}
