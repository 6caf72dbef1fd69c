//! What can be asked of the master.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::mapping::{DynamicFields, Mapping};
use skerry_model::settings::IndexSettings;
use skerry_model::{IndexUuid, LayoutId, NodeId, ShardId};

use crate::reshard::ReshardCommand;
use crate::state::{FirstDocuments, NameChange, Replacing, ResourceKind, SettingsUpdate, ShardChange};

/// Each command changes one record. Indices are named by UUID, so that a late command cannot touch a namesake.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// The caller has validated the name. Fails with `IndexAlreadyExists` only once that index can be seen.
    CreateIndex {
        name: String,
        settings: Box<IndexSettings>,
        mapping: Box<Mapping>,
        created_ms: u64,
        /// Made in the same step that names the index. If they delete the index that has the name, it is replaced.
        changes: Vec<NameChange>,
        documents: Option<FirstDocuments>,
    },
    /// All of them, or none.
    ChangeNames(Vec<NameChange>),
    PutResource {
        kind: ResourceKind,
        name: String,
        body: Value,
        replacing: Replacing,
    },
    DeleteResources {
        kind: ResourceKind,
        names: Vec<String>,
    },
    SetClosed {
        index: IndexUuid,
        closed: bool,
    },
    DeleteIndices(Vec<IndexUuid>),
    UpdateClusterSettings(SettingsUpdate),
    /// Replaces the names of the nodes to empty. If their copies would not fit on the others it fails with the
    /// reason, and only ends the drains that it no longer names.
    Drain(BTreeSet<String>),
    /// Changes nothing. Once it is answered, its sender's state is as new as the master's was when it arrived.
    Barrier,
    /// With the body of `PUT _mapping`.
    PutMapping {
        index: IndexUuid,
        mapping: Value,
    },
    AddDynamicFields {
        index: IndexUuid,
        layout: LayoutId,
        fields: DynamicFields,
    },
    /// With the body of `PUT _settings`.
    UpdateSettings {
        index: IndexUuid,
        settings: Value,
    },
    Reshard(IndexUuid, ReshardCommand),
    /// Succeeds also when the change came too late to apply: the record tells what became of it.
    Shard(ShardId, ShardChange),
    /// Makes a shard with no live primary serve again from `node`, and gives up the writes that it lacks.
    AcceptDataLoss {
        shard: ShardId,
        node: NodeId,
        start_from: StartFrom,
    },
    MoveCopy {
        shard: ShardId,
        from: NodeId,
        to: NodeId,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StartFrom {
    /// `allocate_stale_primary`
    StaleCopy,
    /// `allocate_empty_primary`
    Empty,
}

/// A command is recorded, and the node that sent it shows the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// False if a user's command was answered before every live node showed it.
    pub acknowledged: bool,
}

impl Command {
    /// The index whose record it changes, unless it changes the catalog.
    pub(crate) fn index(&self) -> Option<IndexUuid> {
        match self {
            Self::CreateIndex { .. } | Self::DeleteIndices(_) | Self::UpdateClusterSettings(_) => None,
            Self::Drain(_) | Self::Barrier => None,
            Self::ChangeNames(_) | Self::PutResource { .. } | Self::DeleteResources { .. } => None,
            Self::SetClosed { index, .. } | Self::Reshard(index, _) => Some(*index),
            Self::PutMapping { index, .. }
            | Self::AddDynamicFields { index, .. }
            | Self::UpdateSettings { index, .. } => Some(*index),
            Self::Shard(shard, _) | Self::AcceptDataLoss { shard, .. } | Self::MoveCopy { shard, .. } => {
                Some(shard.index)
            }
        }
    }

    /// A user's next request may go to any node, so the answer waits for them all. The cluster's own commands
    /// hold up writes, and wait for nobody.
    pub(crate) fn is_from_user(&self) -> bool {
        !matches!(
            self,
            Self::AddDynamicFields { .. }
                | Self::Shard(..)
                | Self::Barrier
                | Self::Reshard(_, ReshardCommand::Report { .. })
        )
    }
}
