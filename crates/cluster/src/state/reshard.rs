//! The part of an index's record that says how its new layout is getting on.

use serde::{Deserialize, Serialize};
use skerry_model::routing::Division;
use skerry_model::{IndexUuid, LayoutId, MappingVersion, ShardId, SnapshotId};

use super::IndexRecord;

/// A new layout that is being built beside the one in use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reshard {
    /// The index as the switch will leave it.
    pub target: Box<IndexRecord>,
    /// By target shard.
    pub stages: Vec<Stage>,
    pub started_ms: u64,
    /// How fast each node may read the sources' segments. Zero is no limit.
    pub bytes_per_second: u64,
    /// How often a target was started afresh.
    pub rebuilds: u32,
    /// How many seals were lifted before every target was complete.
    pub failed_seals: u32,
}

/// How far a target has got since the last seal was lifted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Behind,
    /// It serves all but the sources' last moments, so a seal would be brief.
    CaughtUp,
    /// It has committed, and serves, all that the sealed sources hold.
    Complete,
}

/// Where the first documents of an index's shards come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub index: IndexUuid,
    pub layout: LayoutId,
    pub division: Division,
    /// The origin's, when its mapping was taken over.
    pub mapping_version: MappingVersion,
    /// Whether the origin's segments are of no use but for their `_source`.
    pub reanalyse: bool,
}

impl Origin {
    pub fn shard(&self, number: u32) -> ShardId {
        ShardId { index: self.index, layout: self.layout, number }
    }
}

/// The index of a snapshot whose files an index's shards start with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restoring {
    pub repository: String,
    pub snapshot: SnapshotId,
    pub index: IndexUuid,
    pub routing_shards: u32,
}

/// What a new index starts with, unless it starts empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FirstDocuments {
    OfIndex(Origin),
    OfSnapshot(Restoring),
}

/// While it holds, a shard takes no request: its layout may have been replaced. Seals are ordered in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seal {
    pub number: u64,
    pub is_lifted: bool,
}

impl Default for Seal {
    fn default() -> Self {
        Self { number: 0, is_lifted: true }
    }
}

impl Seal {
    pub fn holds(self) -> bool {
        !self.is_lifted
    }

    pub(crate) fn is_first(&self) -> bool {
        *self == Self::default()
    }
}

/// The last reshard that has ended. It proves that every layout up to its own, but the one in use, may be deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EndedReshard {
    pub layout: LayoutId,
    pub from_shards: u32,
    pub to_shards: u32,
    pub ending: Ending,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Switched,
    Cancelled,
    Aborted(String),
}
