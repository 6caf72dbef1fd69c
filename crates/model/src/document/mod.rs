//! A document's source: parsing it against a mapping, merging an update into it, and filtering it.
use crate::ApiError;
use crate::mapping::{DynamicFields, FieldId, Mapping};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug)]
pub enum Parsed {
    Document(ParsedDocument),
    /// The mapping must first grow by these fields. Then the document is to be parsed again.
    NeedsFields(DynamicFields),
}

/// A document's values, checked so that indexing them cannot fail.
#[derive(Clone, Debug, Default)]
pub struct ParsedDocument {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldValue<'a> {
    /// To be analysed.
    Text(&'a str),
    /// One term, of at most 32,766 bytes. It may be empty.
    Keyword(&'a [u8]),
    /// A number, boolean or date, in an encoding that keeps their order.
    Number(u64),
}

impl ParsedDocument {
    /// The values in document order, each followed by its multi-fields'. A field's values need not be adjacent.
    pub fn values(&self) -> impl Iterator<Item = (FieldId, FieldValue<'_>)> {
        std::iter::empty()
    }
}

pub fn parse_document(_mapping: &Mapping, _source: &Bytes) -> Result<Parsed, ApiError> {
    todo!()
}
pub fn reparse_document(_mapping: &Mapping, _source: &Bytes) -> ParsedDocument {
    todo!()
}
/// `None` if the update changes nothing.
pub fn merge_source(_current: &[u8], _partial: &[u8]) -> Result<Option<Bytes>, ApiError> {
    todo!()
}

/// Which parts of `_source` an answer carries. The default is all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFilter {
    /// `_source: false`.
    pub disabled: bool,
    pub includes: Vec<String>,
    pub excludes: Vec<String>,
}
impl SourceFilter {
    /// Reads the `_source` of a request body: a boolean, a pattern, a list, or `includes` and `excludes`.
    pub fn parse(_json: &Value) -> Result<Self, ApiError> {
        todo!()
    }
    /// `None` if the answer is to have no `_source`.
    pub fn apply(&self, source: &Bytes) -> Option<Bytes> {
        Some(source.clone())
    }
}
