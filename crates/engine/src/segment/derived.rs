//! What is worked out from a field's terms on first use, rather than stored: a column, and the reader of each key.

use std::ops::Bound;
use std::sync::OnceLock;

use skerry_model::mapping::{Field, FieldId, FieldKind, feature_of_code};
use skerry_storage::Result;

use super::terms::Terms;
use super::{Column, ColumnRows, DocId, END, FieldReader};

/// Which field to read. A [`Field`] may stand for one key of a `flattened` or `rank_features` field.
#[derive(Clone, Copy)]
pub struct FieldAddress<'a> {
    pub(crate) id: FieldId,
    pub(crate) key: Option<&'a str>,
    pub(super) is_feature: bool,
}

impl From<FieldId> for FieldAddress<'_> {
    fn from(id: FieldId) -> Self {
        Self { id, key: None, is_feature: false }
    }
}

impl<'a> From<&'a Field> for FieldAddress<'a> {
    fn from(field: &'a Field) -> Self {
        Self {
            id: field.id,
            key: field.key.as_deref(),
            is_feature: matches!(field.kind, FieldKind::RankFeature { .. }),
        }
    }
}

impl<'a> From<&'a std::borrow::Cow<'_, Field>> for FieldAddress<'a> {
    fn from(field: &'a std::borrow::Cow<'_, Field>) -> Self {
        Self::from(&**field)
    }
}

/// The keys that a segment's field has, sorted, each with its reader once that is made.
pub struct Keys(Vec<(Vec<u8>, OnceLock<Box<FieldReader>>)>);

impl Keys {
    pub fn of(terms: &Terms) -> Self {
        let (mut keys, mut from) = (Vec::new(), Vec::new());
        loop {
            let mut cursor = terms.range(Bound::Included(&from), Bound::Unbounded, None);
            let Some(key) = cursor.advance().and_then(|_| cursor.key().split(|&byte| byte == 0).next()) else {
                return Self(keys);
            };
            keys.push((key.to_vec(), OnceLock::new()));
            from = [key, &[1]].concat();
        }
    }

    pub fn reader(&self, key: &str, is_feature: bool, terms: &Terms, max_doc: DocId) -> Result<Option<&FieldReader>> {
        let Ok(index) = self.0.binary_search_by_key(&key.as_bytes(), |(key, _)| key) else { return Ok(None) };
        let make = || {
            let terms = terms.of_key(key.as_bytes());
            let feature = |term: &[u8]| term.first_chunk().map_or(0, |&code| feature_of_code(u16::from_be_bytes(code)));
            let column = uninvert(&terms, max_doc, |ordinal, term| if is_feature { feature(term) } else { ordinal })?;
            Ok(Box::new(FieldReader::of_column(column, (!is_feature).then_some(terms))))
        };
        get_or_try_init(&self.0[index].1, make).map(|reader| Some(&**reader))
    }
}

/// Builds a column from postings. Each term's value, from its ordinal and bytes, must be above the last one's.
pub fn uninvert(terms: &Terms, max_doc: DocId, value_of: impl Fn(u64, &[u8]) -> u64) -> Result<Column> {
    let (mut cursor, mut pairs, mut ordinal) = (terms.range(Bound::Unbounded, Bound::Unbounded, None), Vec::new(), 0);
    while let Some(term) = cursor.advance() {
        let (value, mut postings) = (value_of(ordinal, cursor.key()), term.postings());
        while postings.doc() != END {
            pairs.extend(postings.docs().iter().map(|&doc| (doc, value)));
            postings.next_block();
        }
        ordinal += 1;
    }
    pairs.sort_unstable();
    let (mut docs, mut rows) = (Vec::new(), ColumnRows::default());
    for of_doc in pairs.chunk_by(|a, b| a.0 == b.0) {
        docs.push(of_doc[0].0);
        rows.push(of_doc.iter().map(|&(_, value)| value));
    }
    terms.checked(rows.into_column(&docs, max_doc))
}

pub fn get_or_try_init<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
