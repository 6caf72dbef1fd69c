//! What copies say to each other, and what a copy asks of its driver.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skerry_model::log::{LogEntry, LogPoint, TermHistory};
use skerry_model::manifest::{Manifest, ManifestId};
use skerry_model::{CopyId, NodeId, Position, RunId, Term};

use super::CopyLog;
use crate::state::{Seal, ShardChange};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    Append(Append),
    Offer(Offer),
    Status(Status),
}

/// The primary's entries after `previous`. With none, it asks for a status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Append {
    pub term: Term,
    pub previous: LogPoint,
    pub entries: Vec<LogEntry>,
    pub commit: Position,
    /// Echoed by the follower, to show that it had seen no newer term once this round began.
    pub round: u64,
}

/// A manifest whose files the primary holds ready to be fetched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub term: Term,
    /// The follower's run. An offer made to an earlier one may be older than what that run has served.
    pub run: RunId,
    pub manifest: Arc<Manifest>,
}

/// All that a follower has to say. Each is complete, so none depends on the arrival of another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub term: Term,
    pub run: RunId,
    /// Its tail, whose base is the point of its manifest.
    pub tail: TermHistory,
    pub durable: Position,
    pub committed: LogPoint,
    pub round: u64,
    pub manifest: ManifestId,
    /// Whether this run has had a manifest from a primary.
    pub caught_up: bool,
    /// Rises while a long fetch gets further.
    pub fetched_bytes: u64,
    /// As its record has it.
    pub seal: Seal,
}

/// Names a request that waits for an [`Effect::Answer`]. The driver chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// What the request saw and logged is committed: its answer may be given.
    Confirmed,
    /// Its answer must not be given. What it logged may yet be committed, or may not.
    Abandoned,
}

/// Why a copy did not take a request. Nothing was logged, so it is safe to try again, here or elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("this copy is not the primary that the request was routed to")]
    NotPrimary,
    #[error("the primary is handing over to another copy")]
    HandingOver,
    #[error("the primary is waiting for the master to record which copies are in sync")]
    WaitingForMaster,
    #[error("this copy has not caught up with its primary")]
    NotCaughtUp,
    #[error("this copy does not know whether the document's last write is committed")]
    AskPrimary,
    #[error("this node is cut off from its cluster")]
    CutOff,
    #[error("the index is switching to a new layout")]
    Sealed,
    #[error("the log no longer reaches back that far")]
    Trimmed,
}

/// Work for the driver. Messages, and the three effects that feed the indexer, are carried out in order.
pub enum Effect<L: CopyLog, S> {
    Send {
        node: NodeId,
        copy: CopyId,
        message: Message,
    },
    Ask(ShardChange),
    Answer(Ticket, Outcome),
    /// Run it, then call `on_synced`.
    Sync(L::Syncer),
    /// Start an indexer on these segments, or with `None` drop it with all that it has not published.
    SetIndexer(Option<(Term, S)>),
    /// Give these committed entries to the indexer.
    Index(Vec<LogEntry>),
    /// Have the indexer publish all that it was given, then call `on_published`.
    Refresh,
    /// Make these segments durable, then call `on_flushed`.
    Flush(S),
    /// Fetch the files of `manifest` that `current` lacks, and flush them if `flush`. Then call `on_installed`.
    Install {
        from: NodeId,
        manifest: Arc<Manifest>,
        current: S,
        flush: bool,
    },
}
