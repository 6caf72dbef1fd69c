//! One mapped field: its type and parameters.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::dates::DateFormat;
use crate::source::Scalar;
use crate::{ApiError, ErrorKind};

/// A field's number within its mapping. Numbers count from 0 and are never reused, so segments can store them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FieldId(pub u32);

impl FieldId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A field that holds values, as opposed to an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub id: FieldId,
    /// The full dotted name, such as `user.name.keyword`.
    pub path: String,
    pub kind: FieldKind,
    /// The `index` parameter.
    pub indexed: bool,
    /// Whether the field can be sorted and aggregated on. Never true of text.
    pub doc_values: bool,
    /// Whether scores take the field's length into account. It can be turned off later, but never on.
    pub norms: bool,
    pub index_options: IndexOptions,
    /// The positions left empty between the values of an array, so that phrases do not span them.
    pub position_increment_gap: u32,
    pub analyzer: AnalyzerName,
    pub search_analyzer: AnalyzerName,
    /// The fields that index this one's values in other ways.
    pub multi_fields: Vec<FieldId>,
    /// For a multi-field, the field whose values it takes.
    pub parent: Option<FieldId>,
    pub(crate) ignore_above: Option<u32>,
    pub(crate) null_value: Option<Scalar<'static>>,
    pub(crate) coerce: bool,
    /// The parameters as `GET _mapping` shows them, less `fields`. All of the above derive from these.
    pub(super) definition: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FieldKind {
    Text,
    Keyword,
    Number(NumberKind),
    Boolean,
    /// Milliseconds since 1970.
    Date(DateFormat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberKind {
    Long,
    Integer,
    Short,
    Byte,
    Double,
    Float,
}

/// What postings record. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IndexOptions {
    Docs,
    Freqs,
    Positions,
}

/// An analyzer that a mapping or a query can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnalyzerName {
    Standard,
    /// The whole text as one term.
    Keyword,
}

impl AnalyzerName {
    pub fn parse(name: &str) -> Result<Self, ApiError> {
        match name {
            "standard" | "default" => Ok(Self::Standard),
            "keyword" => Ok(Self::Keyword),
            _ => Err(ErrorKind::IllegalArgument.because(format!("Skerry does not support the analyzer [{name}]"))),
        }
    }
}

impl FieldKind {
    /// The kind with this `type`. A date has the default format.
    pub(super) fn named(name: &str) -> Option<Self> {
        use NumberKind::*;
        let numbers = [Long, Integer, Short, Byte, Double, Float].map(Self::Number);
        let others = [Self::Text, Self::Keyword, Self::Boolean, Self::Date(DateFormat::default())];
        others.into_iter().chain(numbers).find(|kind| kind.name() == name)
    }

    /// The `type` in a mapping.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Keyword => "keyword",
            Self::Number(NumberKind::Long) => "long",
            Self::Number(NumberKind::Integer) => "integer",
            Self::Number(NumberKind::Short) => "short",
            Self::Number(NumberKind::Byte) => "byte",
            Self::Number(NumberKind::Double) => "double",
            Self::Number(NumberKind::Float) => "float",
            Self::Boolean => "boolean",
            Self::Date(_) => "date",
        }
    }

    /// Whether values are [`FieldValue::Number`](crate::document::FieldValue): numbers, booleans and dates.
    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Number(_) | Self::Boolean | Self::Date(_))
    }

    /// Whether values are encoded by [`encode_f64`](super::encode_f64) and not [`encode_i64`](super::encode_i64).
    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Number(NumberKind::Double | NumberKind::Float))
    }
}
