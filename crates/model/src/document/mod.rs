//! A document's source: parsing it against a mapping, merging an update into it, and filtering it.

mod filter;
mod parse;
#[cfg(test)]
mod tests;
mod update;

use std::ops::Range;

pub use filter::SourceFilter;
pub use parse::{parse_document, reparse_document};
pub use update::merge_source;

use crate::mapping::{DynamicFields, FieldId, unparsable};
use crate::{ApiError, ErrorKind};

/// The longest term that Lucene can index, and so the longest that Elasticsearch accepts.
pub const MAX_TERM_BYTES: usize = 32_766;

#[derive(Debug)]
pub enum Parsed {
    Document(ParsedDocument),
    /// The mapping must first grow by these fields. Then the document is to be parsed again.
    NeedsFields(DynamicFields),
}

/// A document's values, checked so that indexing them cannot fail: no term is too long, and no field's positions
/// pass `i32::MAX`.
#[derive(Clone, Debug, Default)]
pub struct ParsedDocument {
    /// The strings among the values, end to end. A field and its multi-fields share one.
    strings: String,
    values: Vec<(FieldId, StoredValue)>,
}

#[derive(Clone, Debug)]
enum StoredValue {
    Text(Range<usize>),
    Keyword(Range<usize>),
    Number(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldValue<'a> {
    /// To be analysed.
    Text(&'a str),
    /// One term, of at most [`MAX_TERM_BYTES`]. It may be empty.
    Keyword(&'a [u8]),
    /// A number, boolean or date, in an encoding that keeps their order.
    Number(u64),
}

impl ParsedDocument {
    /// The values in document order, each followed by its multi-fields'. A field's values need not be adjacent.
    pub fn values(&self) -> impl Iterator<Item = (FieldId, FieldValue<'_>)> {
        self.values.iter().map(|(field, value)| {
            let value = match value {
                StoredValue::Text(range) => FieldValue::Text(&self.strings[range.clone()]),
                StoredValue::Keyword(range) => FieldValue::Keyword(&self.strings.as_bytes()[range.clone()]),
                StoredValue::Number(encoded) => FieldValue::Number(*encoded),
            };
            (*field, value)
        })
    }
}

/// Elasticsearch reports a source that is not JSON as a document that it failed to parse.
fn as_document_error(error: ApiError) -> ApiError {
    match error.kind {
        ErrorKind::MalformedJson => unparsable(format!("failed to parse: {error}")).caused_by(error),
        _ => error,
    }
}
