//! Each document's `_id`, and a hash table from id to document.
//!
//! The table is probed linearly. A slot is zero, or holds the document's number plus one in its low bits and part
//! of the hash in the rest, so that a miss seldom reads an id.

use std::sync::Arc;

use skerry_storage::Result;
use tantivy::columnar::ColumnValues;
use tantivy::directory::OwnedBytes;

use super::DocId;
use super::column::{open_numbers, write_offsets};
use super::sections::{SectionWriter, Sections, Tag, WHOLE_FILE};

const BYTES: Tag = *b"ids ";
const OFFSETS: Tag = *b"idof";
const TABLE: Tag = *b"idtb";

/// An id that is hashed once, to be looked for in many segments.
#[derive(Clone, Copy)]
pub struct HashedId<'a> {
    bytes: &'a [u8],
    hash: u64,
}

impl<'a> HashedId<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, hash: xxhash_rust::xxh3::xxh3_64(bytes) }
    }

    /// The slot that holds this id and its document, or else the empty slot where it would go.
    #[inline]
    fn probe<'b>(self, slots: &[[u8; 4]], docs: DocId, id_of: impl Fn(DocId) -> &'b [u8]) -> (usize, Option<DocId>) {
        let mut index = (((self.hash >> 32) * slots.len() as u64) >> 32) as usize;
        loop {
            let slot = u32::from_le_bytes(slots[index]);
            let Some(doc) = (slot & doc_mask(docs)).checked_sub(1) else { return (index, None) };
            if slot == self.slot(doc, docs) && id_of(doc) == self.bytes {
                return (index, Some(doc));
            }
            index = if index + 1 == slots.len() { 0 } else { index + 1 };
        }
    }

    #[inline]
    fn slot(self, doc: DocId, docs: DocId) -> u32 {
        self.hash as u32 & !doc_mask(docs) | (doc + 1)
    }
}

#[inline]
fn doc_mask(docs: DocId) -> u32 {
    (docs + 1).next_power_of_two() - 1
}

/// Ids in the order of their documents. A nested document's is empty, and cannot be looked up.
pub struct IdList {
    bytes: Vec<u8>,
    offsets: Vec<u64>,
}

impl Default for IdList {
    fn default() -> Self {
        Self { bytes: Vec::new(), offsets: vec![0] }
    }
}

impl IdList {
    pub fn len(&self) -> DocId {
        self.offsets.len() as DocId - 1
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len() + self.len() as usize * size_of::<u64>()
    }

    pub fn push(&mut self, id: &[u8]) {
        self.bytes.extend_from_slice(id);
        self.offsets.push(self.bytes.len() as u64);
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|doc| self.get(doc))
    }

    fn get(&self, doc: DocId) -> &[u8] {
        &self.bytes[self.offsets[doc as usize] as usize..self.offsets[doc as usize + 1] as usize]
    }

    /// The table leads to each id's last document. Returns the earlier ones.
    pub fn write(&self, out: &mut SectionWriter) -> Result<Vec<DocId>> {
        let (mut slots, mut replaced) = (vec![[0; 4]; self.len() as usize * 7 / 4 + 1], Vec::new());
        for (doc, id) in (0..).zip(self.iter().map(HashedId::new)).filter(|(_, id)| !id.bytes.is_empty()) {
            let (index, earlier) = id.probe(&slots, self.len(), |doc| self.get(doc));
            slots[index] = id.slot(doc, self.len()).to_le_bytes();
            replaced.extend(earlier);
        }
        out.put_section(WHOLE_FILE, BYTES, &self.bytes)?;
        write_offsets(out, WHOLE_FILE, OFFSETS, &self.offsets)?;
        out.put_section(WHOLE_FILE, TABLE, slots.as_flattened())?;
        Ok(replaced)
    }
}

pub struct Ids {
    bytes: OwnedBytes,
    offsets: Arc<dyn ColumnValues>,
    table: OwnedBytes,
    len: DocId,
}

impl Ids {
    pub fn open(sections: &Sections) -> Result<Self> {
        let offsets = open_numbers(sections, sections.require(WHOLE_FILE, OFFSETS)?)?;
        let (bytes, table) = (sections.require(WHOLE_FILE, BYTES)?, sections.require(WHOLE_FILE, TABLE)?);
        Ok(Self { bytes, len: offsets.num_vals() - 1, offsets, table })
    }

    #[inline]
    pub fn len(&self) -> DocId {
        self.len
    }

    pub fn get(&self, doc: DocId) -> &[u8] {
        &self.bytes[self.offsets.get_val(doc) as usize..self.offsets.get_val(doc + 1) as usize]
    }

    #[inline]
    pub fn find(&self, id: HashedId) -> Option<DocId> {
        id.probe(self.table.as_chunks().0, self.len, |doc| self.get(doc)).1
    }
}
