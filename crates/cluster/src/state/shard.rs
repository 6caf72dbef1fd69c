//! One shard's part of its index's record, and the changes that its copies may ask for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skerry_model::{CopyId, NodeId, RunId, Term};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShardRecord {
    /// Rises whenever `primary` is set.
    pub term: Term,
    pub primary: Option<Primary>,
    /// The copy that the primary should hand over to, once its writes in flight are done.
    pub successor: Option<CopyId>,
    /// Every copy that a node should hold, whether in sync or still recovering.
    pub copies: BTreeMap<CopyId, CopyRecord>,
    /// The copies that hold every acknowledged write. It is empty only while the shard holds none: the first
    /// primary adds itself before it commits anything. Only a primary adds to it.
    pub in_sync: BTreeSet<CopyId>,
    /// Rises with every change to `in_sync`, and with every add that is abandoned.
    pub in_sync_version: u64,
}

/// A term is granted to one run of one node: after a restart the copy needs a new term to lead again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Primary {
    pub copy: CopyId,
    pub run: RunId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopyRecord {
    pub node: NodeId,
}

/// What a copy asks of the master. It learns the outcome from the next record, and asks again until it does, so
/// each of these may arrive late or twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ShardChange {
    /// The primary of `term` replaces the in-sync set of `version`. The version rises even if the set is the
    /// same, which is how an add is abandoned. Members that are no longer in `copies` are left out.
    SetInSync { term: Term, version: u64, members: BTreeSet<CopyId> },
    /// The primary of `term` has no write in flight, and takes no more until the record changes.
    HandOver { term: Term, to: CopyId },
    /// The primary of `term` has lost its memory of that term, or has seen `seen` in a log. It needs a term
    /// above both.
    RenewTerm { term: Term, seen: Term },
    /// The copy's files are damaged or gone. It must never lead or count again.
    Lost { copy: CopyId, reason: String },
    /// The primary of `term` cannot write to its disk for now. Another in-sync copy should lead, if there is one.
    Resign { term: Term, reason: String },
}

impl ShardRecord {
    pub fn primary_node(&self) -> Option<NodeId> {
        Some(self.copies.get(&self.primary?.copy)?.node)
    }

    pub fn copy_on(&self, node: NodeId) -> Option<CopyId> {
        self.copies.iter().find(|(_, copy)| copy.node == node).map(|(&id, _)| id)
    }
}
