//! The stamps of recently deleted ids. Each file is a segment with ids and columns only, and expires as a whole.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use skerry_model::Term;
use skerry_model::log::Latest;
use skerry_model::manifest::{FileRef, SegmentRef};
use skerry_storage::Result;

use crate::files::{Files, SealedFile};
use crate::merge::merge_segments;
use crate::segment::{DocId, HashedId, Segment, metadata};

pub const EXTENSION: &str = "tomb";
/// Files are joined during a refresh, so only up to a size that takes a few milliseconds.
const MAX_JOINED_ROWS: DocId = 1 << 16;

/// Oldest first.
#[derive(Clone, Default)]
pub struct Tombstones(Vec<Segment>);

impl Tombstones {
    pub fn open(files: &[FileRef], similar: &Self, find: impl Fn(&FileRef) -> Result<Arc<SealedFile>>) -> Result<Self> {
        let open = |file: &FileRef| Segment::open(&SegmentRef { file: file.clone(), deletes: None }, &similar.0, &find);
        files.iter().map(open).collect::<Result<_>>().map(Self)
    }

    pub fn tables(&self) -> &[Segment] {
        &self.0
    }

    pub fn files(&self) -> impl Iterator<Item = &Arc<SealedFile>> {
        self.0.iter().flat_map(Segment::files)
    }

    pub fn latest(&self, id: HashedId) -> Result<Option<Latest>> {
        let found = self.0.iter().rev().find_map(|table| Some((table, table.find_hashed(id)?)));
        let Some((table, row)) = found else { return Ok(None) };
        let deleted_at_ms = table.metadata(metadata::DELETED_AT)?.first(row);
        Ok(Some(Latest { stamp: table.stamp(row)?, deleted_at_ms }))
    }

    /// Drops only the oldest files, so that an id's earlier deletion can never outlive a later one.
    pub fn expire_before(&mut self, time_ms: u64) -> Result<()> {
        while let Some(oldest) = self.0.first()
            && oldest.metadata(metadata::DELETED_AT)?.max() < time_ms
        {
            self.0.remove(0);
        }
        Ok(())
    }

    /// Adds a file, and joins it with recent ones of a like size to keep their number logarithmic.
    pub fn push(&mut self, table: Segment, files: &Arc<Files>, term: Term) -> Result<()> {
        let (mut rows, mut first) = (table.max_doc(), self.0.len());
        while let Some(older) = self.0[..first].last().map(Segment::max_doc)
            && older < 2 * rows
            && rows + older <= MAX_JOINED_ROWS
        {
            (rows, first) = (rows + older, first - 1);
        }
        self.0.push(table);
        if first + 1 < self.0.len() {
            let joined = merge_segments(&self.0[first..], files.create(term, EXTENSION), &AtomicBool::new(false))?;
            self.0.splice(first.., [joined]);
        }
        Ok(())
    }
}
