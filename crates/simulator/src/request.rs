//! What clients ask of a shard, and what they are told.

use std::fmt;

use bytes::Bytes;
use skerry_model::log::StoredDocument;
use skerry_model::write::{Action, Condition, RefreshPolicy, Update, Write, Written};
use skerry_model::{ErrorKind, ShardId};

use crate::disk::Contents;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RequestId(pub usize);

#[derive(Clone, Debug)]
pub struct Request {
    pub shard: ShardId,
    pub kind: Kind,
    /// Only the copy on the coordinating node may answer a read.
    pub only_local: bool,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Write(Vec<Write>, RefreshPolicy),
    Get(String),
    Search,
    Refresh,
    Flush,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Written(Vec<Result<Written, ErrorKind>>),
    Document(Option<StoredDocument>, Freshness),
    Hits(Contents, Freshness),
    Done,
    /// Nothing was logged.
    Refused(String),
    /// A write that may be applied, now or later.
    Unknown,
}

/// What the checker may demand of a read. No client can see this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    Current,
    /// Its copy had left the in-sync set, and had not noticed.
    MayBeStale,
}

/// A document is the number of the write that made it, and one digit that updates change.
pub fn source(number: u64, mark: u8) -> Bytes {
    format!(r#"{{"by":{number},"mark":{mark}}}"#).into()
}

/// What a document becomes when an update made by [`set_mark`] is merged into it.
pub fn marked(source: &[u8], update: &Update) -> Bytes {
    let mut merged = source.to_vec();
    merged[source.len() - 2] = update.doc[update.doc.len() - 2];
    merged.into()
}

pub fn set_mark(mark: u8, upsert: Option<Bytes>) -> Action {
    let doc = format!(r#"{{"mark":{mark}}}"#).into();
    Action::Update(Update { doc, upsert, detect_noop: true, return_source: false })
}

pub fn write(id: &str, action: Action, condition: Condition) -> Write {
    Write { id: id.to_owned(), id_is_generated: false, routing: None, condition, action }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}
