//! A document's source: parsing it against a mapping, merging an update into it, and filtering it.

mod filter;
mod parse;
mod structured;
#[cfg(test)]
mod tests;
mod update;
mod values;

use std::ops::Range;

pub use filter::SourceFilter;
pub use parse::{parse_document, reparse_document};
pub use update::merge_source;

use crate::mapping::{DynamicFields, FieldId, Suggestion, unparsable};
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
    /// The terms that are not text, end to end.
    terms: Vec<u8>,
    suggestions: Vec<(FieldId, Suggestion)>,
    values: Vec<(FieldId, StoredValue)>,
    /// Each comes after those that are nested in it.
    nested: Vec<Nested>,
}

#[derive(Clone, Debug)]
struct Nested {
    /// Where the nested object's full name is among the strings.
    path: Range<usize>,
    values: Vec<(FieldId, StoredValue)>,
}

/// A value, by where it is in the strings, the terms or the suggestions.
#[derive(Clone, Debug)]
enum StoredValue {
    Text(Range<usize>),
    Keyword(Range<usize>),
    Term(Range<usize>),
    Keyed(Range<usize>),
    Number(u64),
    Suggestion(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldValue<'a> {
    /// To be analysed, or for a keyword normalised, or for a number counted.
    Text(&'a str),
    /// One term, which may be empty.
    Term(&'a [u8]),
    /// A term that belongs under the field's [`keyed`](FieldId::keyed) number.
    Keyed(&'a [u8]),
    /// A value for a column, in the encoding of the field's kind.
    Number(u64),
    Suggestion(&'a Suggestion),
}

impl ParsedDocument {
    /// The root's values in document order, each followed by its multi-fields'. A field's values need not be
    /// adjacent, and some may be [metadata](crate::mapping::metadata).
    pub fn values(&self) -> impl Iterator<Item = (FieldId, FieldValue<'_>)> {
        self.resolve(&self.values)
    }

    /// Each nested document's path and values. It comes after those that are nested in it.
    pub fn nested(&self) -> impl Iterator<Item = (&str, impl Iterator<Item = (FieldId, FieldValue<'_>)>)> {
        self.nested.iter().map(|nested| (&self.strings[nested.path.clone()], self.resolve(&nested.values)))
    }

    fn resolve<'a>(&'a self, values: &'a [(FieldId, StoredValue)]) -> impl Iterator<Item = (FieldId, FieldValue<'a>)> {
        values.iter().map(|(field, value)| {
            let value = match value {
                StoredValue::Text(range) => FieldValue::Text(&self.strings[range.clone()]),
                StoredValue::Keyword(range) => FieldValue::Term(&self.strings.as_bytes()[range.clone()]),
                StoredValue::Term(range) => FieldValue::Term(&self.terms[range.clone()]),
                StoredValue::Keyed(range) => FieldValue::Keyed(&self.terms[range.clone()]),
                StoredValue::Number(encoded) => FieldValue::Number(*encoded),
                StoredValue::Suggestion(index) => FieldValue::Suggestion(&self.suggestions[*index].1),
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
