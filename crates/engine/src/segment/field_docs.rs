//! Which documents have a field.

use std::io;

use tantivy::columnar::column_index::{
    OptionalIndex, SerializableColumnIndex, SerializableOptionalIndex, Set, open_column_index, serialize_column_index,
};
use tantivy::columnar::{ColumnIndex, Version};
use tantivy::directory::OwnedBytes;

use super::sections::Tag;
use super::{DocId, END};

pub const TAG: Tag = *b"docs";

/// The documents that have a value in a field, even one without tokens, and deleted ones too.
/// A document's rank is its place among them.
#[derive(Clone)]
pub struct FieldDocs {
    /// `None` if every document has the field.
    sparse: Option<OptionalIndex>,
    max_doc: DocId,
}

impl FieldDocs {
    pub(super) fn encode(docs: &[DocId], max_doc: DocId) -> io::Result<OwnedBytes> {
        let index = if docs.len() == max_doc as usize {
            SerializableColumnIndex::Full
        } else {
            let non_null_row_ids = Box::new(docs);
            SerializableColumnIndex::Optional(SerializableOptionalIndex { non_null_row_ids, num_rows: max_doc })
        };
        let mut bytes = Vec::new();
        serialize_column_index(index, &mut bytes)?;
        Ok(OwnedBytes::new(bytes))
    }

    pub(super) fn open(bytes: OwnedBytes, max_doc: DocId) -> io::Result<Self> {
        match open_column_index(bytes, Version::V2)? {
            ColumnIndex::Full => Ok(Self { sparse: None, max_doc }),
            ColumnIndex::Optional(index) => Ok(Self { sparse: Some(index), max_doc }),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Whether every document of the segment has the field.
    #[inline]
    pub fn is_all(&self) -> bool {
        self.sparse.is_none()
    }

    pub(super) fn max_doc(&self) -> DocId {
        self.max_doc
    }

    pub fn count(&self) -> u32 {
        self.sparse.as_ref().map_or(self.max_doc, OptionalIndex::num_non_nulls)
    }

    #[inline]
    pub fn contains(&self, doc: DocId) -> bool {
        self.sparse.as_ref().is_none_or(|index| index.contains(doc))
    }

    /// The first document at or after this one, or [`END`].
    pub fn next_from(&self, doc: DocId) -> DocId {
        match &self.sparse {
            Some(index) => index.next_non_null_doc(doc).unwrap_or(END),
            None if doc < self.max_doc => doc,
            None => END,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = DocId> {
        let all = 0..if self.is_all() { self.max_doc } else { 0 };
        all.chain(self.sparse.iter().flat_map(OptionalIndex::iter_non_null_docs))
    }

    #[inline]
    pub(super) fn rank_of(&self, doc: DocId) -> Option<u32> {
        self.sparse.as_ref().map_or(Some(doc), |index| index.rank_if_exists(doc))
    }

    /// How many come before a document, which may be past the end of the segment.
    pub(super) fn count_before(&self, doc: DocId) -> u32 {
        if doc >= self.max_doc { self.count() } else { self.sparse.as_ref().map_or(doc, |index| index.rank(doc)) }
    }

    /// Replaces ascending ranks with their documents.
    pub(super) fn select(&self, ranks: &mut [u32]) {
        if let Some(index) = &self.sparse {
            index.select_batch(ranks);
        }
    }
}
