//! Requests to change one document, and their answers.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::log::Stamp;
use crate::{SeqNo, Term};

/// One write as its shard's primary receives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Write {
    pub id: String,
    /// The coordinator made the id up, so no document has it and the primary need not look.
    pub id_is_generated: bool,
    pub routing: Option<String>,
    pub condition: Condition,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Index(Bytes),
    /// Indexes a document only if no live one has the id.
    Create(Bytes),
    Update(Update),
    Delete,
}

impl Action {
    /// The JSON that it carries.
    pub fn texts(&self) -> impl Iterator<Item = &Bytes> {
        let texts = match self {
            Self::Index(source) | Self::Create(source) => [Some(source), None],
            Self::Update(update) => [Some(&update.doc), update.upsert.as_ref()],
            Self::Delete => [None, None],
        };
        texts.into_iter().flatten()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Update {
    /// A JSON object to merge into the document.
    pub doc: Bytes,
    /// What to index when there is no document.
    pub upsert: Option<Bytes>,
    pub detect_noop: bool,
    /// Whether the answer carries the resulting `_source`.
    pub return_source: bool,
}

/// What must be true of the document for a write to happen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Condition {
    #[default]
    None,
    /// `if_seq_no` with `if_primary_term`.
    Unchanged { seq_no: SeqNo, primary_term: Term },
    /// `version_type=external`: this version is above the document's, and becomes its version.
    VersionAbove(u64),
    /// `version_type=external_gte`.
    VersionAtLeast(u64),
}

/// When a write's answer comes, relative to the write becoming searchable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RefreshPolicy {
    #[default]
    No,
    Immediate,
    WaitFor,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub result: WriteResult,
    pub stamp: Stamp,
    /// Present when an update asked for it.
    pub source: Option<Bytes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteResult {
    Created,
    Updated,
    Deleted,
    NotFound,
    Noop,
}
