//! The frame of every file in a store: sections, then a table that names them, then a footer.
//!
//! A reader ignores sections that it does not know, so a later release can add some without a new format number.

use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;
use skerry_model::mapping::FieldId;
use skerry_storage::codec::{put_varint, take_array, take_u32, take_varint};
use skerry_storage::{Error, Result};
use tantivy::directory::OwnedBytes;

use crate::files::{FileWriter, SealedFile};

const MAGIC: [u8; 4] = *b"SKSG";
const FORMAT: u32 = 1;
/// The table's length, the format and the magic.
const FOOTER_BYTES: usize = 12;

/// A section's name.
pub type Tag = [u8; 4];

/// The owner of the sections that belong to no field.
pub const WHOLE_FILE: FieldId = FieldId(1 << 31);

pub struct SectionWriter {
    pub file: FileWriter,
    /// For each section: its tag, field and length.
    table: Vec<u8>,
    section_start: u64,
}

impl SectionWriter {
    /// Whatever the file already holds becomes part of the first section.
    pub fn new(file: FileWriter) -> Self {
        Self { file, table: Vec::new(), section_start: 0 }
    }

    pub fn put_section(&mut self, field: FieldId, tag: Tag, bytes: &[u8]) -> Result<()> {
        self.file.put(bytes).map(|()| self.end_section(field, tag))
    }

    /// Names what has been written since the last section ended.
    pub fn end_section(&mut self, field: FieldId, tag: Tag) {
        let end = self.file.position();
        self.table.extend(tag);
        self.table.extend(field.0.to_le_bytes());
        put_varint(&mut self.table, end - std::mem::replace(&mut self.section_start, end));
    }

    pub fn finish(mut self) -> Result<Arc<SealedFile>> {
        self.file.put(&self.table)?;
        self.file.put([(self.table.len() as u32).to_le_bytes(), FORMAT.to_le_bytes(), MAGIC].as_flattened())?;
        self.file.finish()
    }
}

/// Opens only files whose checksum is right.
pub struct Sections {
    pub file: Arc<SealedFile>,
    bytes: OwnedBytes,
    /// Sorted.
    table: Box<[Section]>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Section {
    field: FieldId,
    tag: Tag,
    start: usize,
    end: usize,
}

impl Sections {
    pub fn open(file: Arc<SealedFile>) -> Result<Self> {
        let (body, table_bytes, format) = split_footer(&file.bytes).ok_or_else(|| file.damaged("it has no footer"))?;
        Error::check_format(&file.path, format, FORMAT)?;
        let table = parse_table(body, table_bytes).ok_or_else(|| file.damaged("its table of sections is wrong"))?;
        Ok(Self { bytes: OwnedBytes::new(StableBytes(file.bytes.clone())), file, table })
    }

    pub fn get(&self, field: FieldId, tag: Tag) -> Option<OwnedBytes> {
        let index = self.table.binary_search_by_key(&(field, tag), |section| (section.field, section.tag)).ok()?;
        Some(self.bytes.slice(self.table[index].start..self.table[index].end))
    }

    pub fn require(&self, field: FieldId, tag: Tag) -> Result<OwnedBytes> {
        self.get(field, tag).ok_or_else(|| self.file.damaged(format!("it lacks a [{}] section", tag.escape_ascii())))
    }

    /// The fields that have a section with this tag, in order.
    pub fn fields_with(&self, tag: Tag) -> impl Iterator<Item = FieldId> {
        self.table.iter().filter(move |section| section.tag == tag).map(|section| section.field)
    }
}

fn split_footer(bytes: &[u8]) -> Option<(&[u8], usize, u32)> {
    let (body, mut footer) = bytes.split_at_checked(bytes.len().checked_sub(FOOTER_BYTES)?)?;
    let (table_bytes, format) = (take_u32(&mut footer)?, take_u32(&mut footer)?);
    (footer == MAGIC).then_some((body, table_bytes as usize, format))
}

fn parse_table(body: &[u8], table_bytes: usize) -> Option<Box<[Section]>> {
    let (contents, mut input) = body.split_at(body.len().checked_sub(table_bytes)?);
    let (mut table, mut start) = (Vec::new(), 0usize);
    while !input.is_empty() {
        let (tag, field) = (take_array(&mut input)?, FieldId(take_u32(&mut input)?));
        let end = start.checked_add(take_varint(&mut input)? as usize)?;
        table.push(Section { field, tag, start, end });
        start = end;
    }
    table.sort_unstable();
    (start == contents.len()).then(|| table.into())
}

/// Lets tantivy's readers share a file's bytes.
struct StableBytes(Bytes);

impl Deref for StableBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

// SAFETY: a `Bytes` only points to its contents, so moving it does not move them, and nothing here changes it.
#[expect(unsafe_code, reason = "`bytes` does not declare this itself")]
unsafe impl stable_deref_trait::StableDeref for StableBytes {}
