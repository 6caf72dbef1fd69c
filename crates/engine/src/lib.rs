//! The segments of one shard copy: writing, merging, flushing and copying them. Everything here blocks.
//!
//! A primary's [`Writer`] turns committed log entries into [`Snapshot`]s, which never change. The [`Store`] makes
//! a snapshot durable, or assembles one from another copy's files.

mod buffer;
mod completion;
mod files;
mod merge;
mod seed;
mod segment;
mod snapshot;
mod store;
mod tombstones;
mod writer;

pub use completion::{CompletionEntry, completion_key};
pub use merge::{Merge, Merged};
pub use seed::Seed;
pub use segment::{
    BLOCK_DOCS, BOUNDS_BLOCK_DOCS, Column, DocId, END, FieldAddress, FieldDocs, FieldReader, FieldStatistics, Level,
    Norms, Postings, SORTED_RUN_ROWS, Segment, SortedRows, Stored, StoredReader, Term, TermCursor, length_of_norm,
    metadata,
};
pub use skerry_storage::{Error, Result};
pub use snapshot::{Snapshot, SnapshotStats};
pub use store::{Incoming, Store};
pub use tantivy::columnar::ColumnValues;
pub use writer::Writer;
