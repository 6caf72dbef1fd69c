//! The length of a field in each document, in one byte, rounded as Lucene rounds it.

use tantivy::directory::OwnedBytes;
use tantivy::fieldnorm::FieldNormReader;

use super::sections::Tag;
use super::{DocId, FieldDocs};

pub const TAG: Tag = *b"norm";
/// A field that at least one document in this many has gets a byte for every document, which is quicker to read.
const DENSE_ONE_IN: usize = 8;

pub fn norm_of_length(tokens: u32) -> u8 {
    FieldNormReader::fieldnorm_to_id(tokens)
}

/// Rises with the norm.
pub fn length_of_norm(norm: u8) -> u32 {
    FieldNormReader::id_to_fieldnorm(norm)
}

pub struct Norms {
    pub(super) bytes: OwnedBytes,
    /// Present if the bytes go by rank among these documents.
    sparse: Option<FieldDocs>,
}

impl Norms {
    /// Lays out one norm for each of the given documents.
    pub(super) fn encode(norms: Vec<u8>, docs: &[DocId], max_doc: DocId) -> OwnedBytes {
        if norms.len() == max_doc as usize || norms.len() * DENSE_ONE_IN < max_doc as usize {
            return OwnedBytes::new(norms);
        }
        let mut dense = vec![0; max_doc as usize];
        docs.iter().zip(norms).for_each(|(&doc, norm)| dense[doc as usize] = norm);
        OwnedBytes::new(dense)
    }

    pub(super) fn open(bytes: OwnedBytes, docs: &FieldDocs, max_doc: DocId) -> Self {
        Self { sparse: (bytes.len() < max_doc as usize).then(|| docs.clone()), bytes }
    }

    /// Zero if the document has no tokens in the field.
    #[inline]
    pub fn get(&self, doc: DocId) -> u8 {
        match &self.sparse {
            None => self.bytes[doc as usize],
            Some(docs) => docs.rank_of(doc).map_or(0, |rank| self.bytes[rank as usize]),
        }
    }

    /// Every document's norm, unless the field is rare.
    #[inline]
    pub fn dense(&self) -> Option<&[u8]> {
        self.sparse.is_none().then(|| self.bytes.as_slice())
    }
}
