//! One shard's part of its index's record, and the changes that its copies may ask for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skerry_model::{CopyId, NodeId, RunId, Term};

use super::Seal;

/// A node that returns after its copy has dropped off this list keeps the files, as unknown data.
const MAX_RETIRED: usize = 16;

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
    /// Read-only copies on `search` nodes. They follow the primary, which never waits for them, and they never lead.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub search_copies: BTreeMap<CopyId, NodeId>,
    /// Copies that were taken out of `copies`, oldest first. Only this record lets a node delete one's files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<RetiredCopy>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<Failure>,
    /// The catalog's `restorations` when this record was last known to be the newest.
    pub confirmed_after: u64,
    #[serde(default, skip_serializing_if = "Seal::is_first")]
    pub seal: Seal,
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
    /// The copy that is moving here. It is retired once this one is in sync.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<CopyId>,
    /// Its node has been gone for longer than the grace period, so another copy should take its place. It is not
    /// added to the in-sync set.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overdue: bool,
}

impl CopyRecord {
    pub fn on(node: NodeId) -> Self {
        Self { node, replaces: None, overdue: false }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RetiredCopy {
    pub copy: CopyId,
    pub node: NodeId,
    /// Its files are damaged or gone, so not even a person can make it lead.
    pub lost: bool,
}

/// The last copy that was lost, until one has been rebuilt on that node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub node: NodeId,
    /// How many in a row were lost there.
    pub count: u32,
    pub reason: String,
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

    /// Every copy and its node, read-only ones included.
    pub fn holders(&self) -> impl Iterator<Item = (CopyId, NodeId)> {
        let read_only = self.search_copies.iter().map(|(&id, &node)| (id, node));
        self.copies.iter().map(|(&id, copy)| (id, copy.node)).chain(read_only)
    }

    /// The copy that the node should hold, even a read-only one.
    pub fn any_copy_on(&self, node: NodeId) -> Option<CopyId> {
        self.holders().find(|(_, holder)| *holder == node).map(|(id, _)| id)
    }

    /// The nodes of which at least one holds any later record of the shard that was ever acted on. A copy that is
    /// not in sync here may have been added and promoted since, without the others ever hearing of it.
    pub fn witnesses(&self) -> impl Iterator<Item = NodeId> {
        self.copies.iter().filter(|(id, copy)| self.in_sync.contains(id) || !copy.overdue).map(|(_, copy)| copy.node)
    }

    pub fn is_primary(&self, copy: CopyId) -> bool {
        self.primary.is_some_and(|primary| primary.copy == copy)
    }

    pub fn has_retired(&self, copy: CopyId) -> bool {
        self.retired.iter().any(|retired| retired.copy == copy)
    }

    /// The copy that `copy` is moving to.
    pub fn replacement_of(&self, copy: CopyId) -> Option<CopyId> {
        self.copies.iter().find(|(_, record)| record.replaces == Some(copy)).map(|(&id, _)| id)
    }

    pub(crate) fn covers(&self, other: &ShardRecord) -> bool {
        self.confirmed_after >= other.confirmed_after
            && self.term >= other.term
            && self.in_sync_version >= other.in_sync_version
            && self.seal >= other.seal
    }

    /// The later of two records, under a term and a version that neither history has used for something else.
    pub(crate) fn merged(&self, other: &ShardRecord) -> ShardRecord {
        // What the witnesses had not seen when they confirmed a record was never acted on, however high its term.
        let age = |record: &ShardRecord| (record.confirmed_after, record.term, record.in_sync_version);
        let (later, earlier) = if age(other) > age(self) { (other, self) } else { (self, other) };
        let unused = earlier.in_sync_version + u64::from(earlier.in_sync != later.in_sync);
        let has_rival = later.primary.zip(earlier.primary).is_some_and(|(one, other)| one != other);
        let is_contested = earlier.term > later.term || (earlier.term == later.term && has_rival);
        ShardRecord {
            term: if is_contested { earlier.term.next() } else { later.term },
            in_sync_version: later.in_sync_version.max(unused),
            seal: self.seal.max(other.seal),
            ..later.clone()
        }
    }

    /// Starts a new term.
    pub(crate) fn grant(&mut self, copy: CopyId, run: RunId) {
        self.term = self.term.next();
        self.primary = Some(Primary { copy, run });
        self.successor = None;
    }

    /// Takes a copy out of the shard. The last in-sync copy stays in `in_sync`, to show that writes are missing.
    pub(crate) fn retire(&mut self, copy: CopyId, lost: bool) {
        if let Some(node) = self.search_copies.remove(&copy) {
            return self.remember(RetiredCopy { copy, node, lost: true });
        }
        let Some(record) = self.copies.remove(&copy) else { return };
        if self.in_sync.len() > 1 && self.in_sync.remove(&copy) {
            self.in_sync_version += 1;
        }
        self.primary.take_if(|primary| primary.copy == copy);
        self.successor.take_if(|successor| *successor == copy || self.primary.is_none());
        for other in self.copies.values_mut() {
            other.replaces.take_if(|replaced| *replaced == copy);
        }
        self.remember(RetiredCopy { copy, node: record.node, lost });
    }

    fn remember(&mut self, retired: RetiredCopy) {
        let node = retired.node;
        self.retired.push(retired);
        if self.retired.len() > MAX_RETIRED {
            // A copy that fails again and again must not push out the record of every other node.
            let same_node = self.retired.iter().position(|retired| retired.node == node).filter(|&at| at < MAX_RETIRED);
            let useless = self.retired[..MAX_RETIRED].iter().position(|retired| retired.lost);
            self.retired.remove(same_node.or(useless).unwrap_or(0));
        }
    }
}
