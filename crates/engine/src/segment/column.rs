//! A field's values by document: numbers in their mapping's encoding, or the ordinals of keywords.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use skerry_model::mapping::FieldId;
use skerry_storage::{AtPath, Result};
use tantivy::columnar::ColumnValues;
use tantivy::columnar::column_values::{CodecType, load_u64_based_column_values, serialize_u64_based_column_values};
use tantivy::directory::OwnedBytes;

use super::sections::{SectionWriter, Sections, Tag};
use super::{DocId, FieldDocs, SortedRows, sorted};

const VALUES: Tag = *b"vals";
const STARTS: Tag = *b"strt";
const BOUNDS: Tag = *b"mnmx";

/// A column keeps its least and greatest value for each run of this many documents.
pub const BOUNDS_BLOCK_DOCS: DocId = 512;
/// Sparser columns are quick to scan whole, and their bounds would outweigh them.
const MIN_VALUES_PER_BOUND: usize = 16;

/// Values lie in rows, in the order of their documents. A document's own values ascend, and its keywords are distinct.
pub struct Column {
    docs: FieldDocs,
    /// The first row for each rank, and then the number of rows. `None` if no document has two values.
    starts: Option<Arc<dyn ColumnValues>>,
    values: Arc<dyn ColumnValues>,
    bounds: Option<OwnedBytes>,
    sorted: Option<OwnedBytes>,
}

impl Column {
    pub(super) fn open(sections: &Sections, id: FieldId, docs: &FieldDocs) -> Result<Option<Self>> {
        let open = |tag| sections.get(id, tag).map(|bytes| open_numbers(sections, bytes)).transpose();
        let Some(values) = open(VALUES)? else { return Ok(None) };
        let (bounds, sorted) = (sections.get(id, BOUNDS), sections.get(id, sorted::TAG));
        Ok(Some(Self { docs: docs.clone(), starts: open(STARTS)?, values, bounds, sorted }))
    }

    pub fn docs(&self) -> &FieldDocs {
        &self.docs
    }

    #[inline]
    pub fn is_multi_valued(&self) -> bool {
        self.starts.is_some()
    }

    /// The values by row.
    #[inline]
    pub fn values(&self) -> &dyn ColumnValues {
        &*self.values
    }

    /// The values by document, if every document has exactly one.
    #[inline]
    pub fn dense(&self) -> Option<&dyn ColumnValues> {
        (self.docs.is_all() && !self.is_multi_valued()).then(|| self.values())
    }

    pub fn min(&self) -> u64 {
        self.values.min_value()
    }

    pub fn max(&self) -> u64 {
        self.values.max_value()
    }

    #[inline]
    pub fn rows(&self, doc: DocId) -> Range<u32> {
        self.docs.rank_of(doc).map_or(0..0, |rank| self.first_row(rank)..self.first_row(rank + 1))
    }

    /// The rows of a run of documents, which may reach past the end of the segment.
    pub fn rows_of_run(&self, docs: Range<DocId>) -> Range<u32> {
        self.first_row(self.docs.count_before(docs.start))..self.first_row(self.docs.count_before(docs.end))
    }

    #[inline]
    pub(crate) fn first_row(&self, rank: u32) -> u32 {
        self.starts.as_ref().map_or(rank, |starts| starts.get_val(rank) as u32)
    }

    #[inline]
    pub fn values_of(&self, doc: DocId) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator {
        self.rows(doc).map(|row| self.values.get_val(row))
    }

    /// The document's least value.
    #[inline]
    pub fn first(&self, doc: DocId) -> Option<u64> {
        self.docs.rank_of(doc).map(|rank| self.values.get_val(self.first_row(rank)))
    }

    /// A range that holds every value in one block of [`BOUNDS_BLOCK_DOCS`] documents. If it is empty, so is the block.
    #[inline]
    pub fn block_bounds(&self, block: u32) -> RangeInclusive<u64> {
        let Some(bounds) = &self.bounds else { return self.min()..=self.max() };
        let bound = |index: u32| u64::from_le_bytes(bounds.as_chunks().0[index as usize]);
        bound(2 * block)..=bound(2 * block + 1)
    }

    /// Replaces `out` with the documents of a run that have a value in a range, in order. It reads every row of the run.
    pub fn docs_in_range(&self, values: RangeInclusive<u64>, docs: Range<DocId>, out: &mut Vec<DocId>) {
        out.clear();
        // tantivy takes a range below the least value to include that value.
        let values = self.min().max(*values.start())..=self.max().min(*values.end());
        let rows = self.rows_of_run(docs.clone());
        if values.is_empty() || rows.is_empty() {
            return;
        }
        self.values.get_row_ids_for_value_range(values, rows, out);
        self.docs_of_rows(docs.start, out);
    }

    /// The rows of one run of [`SORTED_RUN_ROWS`](super::SORTED_RUN_ROWS), if the column has them sorted.
    pub fn sorted_run(&self, run: u32) -> Option<SortedRows<'_>> {
        self.sorted.as_ref().map(|index| SortedRows::of_run(self.values(), index, run))
    }

    /// Replaces ascending rows with their documents, each once. None of those is before `first`.
    pub fn docs_of_rows(&self, first: DocId, out: &mut Vec<u32>) {
        if self.is_multi_valued() {
            let mut rank = self.docs.count_before(first);
            for row in out.iter_mut() {
                while self.first_row(rank + 1) <= *row {
                    rank += 1;
                }
                *row = rank;
            }
            out.dedup();
        }
        self.docs.select(out);
    }
}

/// A column being built, one document at a time. Each must bring at least one value.
#[derive(Default)]
pub struct ColumnRows {
    /// Each document's first row, and then the number of rows. Empty for as long as each has had one value.
    starts: Vec<u64>,
    values: Vec<u64>,
    scratch: Vec<u64>,
}

impl ColumnRows {
    /// Takes values that already ascend.
    #[inline]
    pub fn push(&mut self, values: impl Iterator<Item = u64>) {
        let start = self.values.len();
        self.values.extend(values);
        if self.starts.is_empty() && self.values.len() > start + 1 {
            self.starts.extend(0..=start as u64);
        }
        if !self.starts.is_empty() {
            self.starts.push(self.values.len() as u64);
        }
    }

    /// Takes a run of documents that have one value each.
    pub fn push_each(&mut self, values: impl Iterator<Item = u64>) {
        let start = self.values.len() as u64;
        self.values.extend(values);
        if !self.starts.is_empty() {
            self.starts.extend(start + 1..=self.values.len() as u64);
        }
    }

    #[inline]
    pub fn push_sorted(&mut self, values: impl Iterator<Item = u64>) {
        let start = self.values.len();
        self.push(values);
        self.values[start..].sort_unstable();
    }

    #[inline]
    pub fn push_distinct(&mut self, values: impl ExactSizeIterator<Item = u64>) {
        if values.len() == 1 {
            return self.push(values);
        }
        let mut distinct = std::mem::take(&mut self.scratch);
        distinct.extend(values);
        distinct.sort_unstable();
        distinct.dedup();
        self.push(distinct.drain(..));
        self.scratch = distinct;
    }

    /// The column as it would be read back, without a file.
    pub(super) fn into_column(self, docs: &[DocId], max_doc: DocId) -> std::io::Result<Column> {
        let pack = |numbers: &[u64]| {
            let mut bytes = Vec::new();
            serialize_u64_based_column_values(&numbers, &[CodecType::Bitpacked], &mut bytes)?;
            load_u64_based_column_values(OwnedBytes::new(bytes))
        };
        let starts = (self.values.len() > docs.len()).then(|| pack(&self.starts)).transpose()?;
        let docs = FieldDocs::open(FieldDocs::encode(docs, max_doc)?, max_doc)?;
        Ok(Column { docs, starts, values: pack(&self.values)?, bounds: None, sorted: None })
    }

    pub(super) fn write_sorted(&self, out: &mut SectionWriter, id: FieldId) -> Result<()> {
        sorted::write(&self.values, out, id)
    }

    pub(super) fn write(&self, out: &mut SectionWriter, id: FieldId, docs: &[DocId], max_doc: DocId) -> Result<()> {
        write_numbers(out, id, VALUES, &self.values, &[CodecType::Bitpacked])?;
        if self.values.len() > docs.len() {
            write_offsets(out, id, STARTS, &self.starts)?;
        }
        let blocks = max_doc.div_ceil(BOUNDS_BLOCK_DOCS);
        if blocks > 1 && self.values.len() >= blocks as usize * MIN_VALUES_PER_BOUND {
            let first_row = |block| {
                let rank = docs.partition_point(|&doc| doc < block * BOUNDS_BLOCK_DOCS);
                self.starts.get(rank).map_or(rank, |&start| start as usize)
            };
            for block in 0..blocks {
                let values = self.values[first_row(block)..first_row(block + 1)].iter();
                let (min, max) = values.fold((u64::MAX, 0), |(min, max), &value| (value.min(min), value.max(max)));
                out.file.put([min.to_le_bytes(), max.to_le_bytes()].as_flattened())?;
            }
            out.end_section(id, BOUNDS);
        }
        Ok(())
    }
}

/// Writes numbers that ascend at a fairly even rate.
pub fn write_offsets(out: &mut SectionWriter, id: FieldId, tag: Tag, offsets: &[u64]) -> Result<()> {
    write_numbers(out, id, tag, offsets, &[CodecType::Bitpacked, CodecType::Linear])
}

fn write_numbers(out: &mut SectionWriter, id: FieldId, tag: Tag, numbers: &[u64], codecs: &[CodecType]) -> Result<()> {
    serialize_u64_based_column_values(&numbers, codecs, &mut out.file).at(out.file.path())?;
    out.end_section(id, tag);
    Ok(())
}

pub fn open_numbers(sections: &Sections, bytes: OwnedBytes) -> Result<Arc<dyn ColumnValues>> {
    load_u64_based_column_values(bytes).map_err(|error| sections.file.damaged(error))
}
