//! What the master records and every node follows.

mod catalog;
mod health;
mod index;
mod names;
mod node;
mod record;
mod reshard;
mod resource;
mod settings;
mod shard;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use skerry_model::{CopyId, IndexUuid, NodeId, ShardId};

use crate::reshard::Share;
pub use catalog::Catalog;
pub use health::{CopyState, CopyStatus, Health, HealthStatus};
pub use index::{IndexRecord, Layout};
pub use names::{AliasTargets, DataStream, NameChange};
pub use node::{DiskLevel, DiskUsage, NodeInfo, Presence, Role};
pub use record::{Epoch, RecentRequests, Record, RecordKey, Revision};
pub use reshard::{EndedReshard, Ending, FirstDocuments, Origin, Reshard, Restoring, Seal, Stage};
pub use resource::{Replacing, Resource, ResourceId, ResourceKind, ResourceNames, Resources};
pub use settings::{Allocation, ClusterSettings, Rebalance, SettingsUpdate, StoredSettings, Watermark};
pub use shard::{CopyRecord, Failure, Primary, RetiredCopy, ShardChange, ShardRecord};

/// One node's view of its cluster. Every record in it is on that node's disk, and none ever goes backwards.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterState {
    /// The epoch of the last master that this node followed.
    pub epoch: Epoch,
    /// Rises with every change that this process shows. It means nothing on another node.
    pub version: u64,
    /// The master that this node follows, if it has one.
    pub master: Option<NodeId>,
    /// The live nodes, and those that are gone but still hold copies.
    pub nodes: Arc<BTreeMap<NodeId, NodeInfo>>,
    pub catalog: Arc<Catalog>,
    /// The indices that the catalog names. A record that did not change is the same `Arc` in the next state.
    pub indices: BTreeMap<IndexUuid, Arc<IndexRecord>>,
    /// The resources that the catalog names.
    pub resources: Arc<Resources>,
}

impl ClusterState {
    pub fn resource(&self, kind: ResourceKind, name: &str) -> Option<&Arc<Resource>> {
        self.resources.get(&self.catalog.resources.get(kind, name)?)
    }

    /// Every resource of a kind, in the order of their names.
    pub fn resources(&self, kind: ResourceKind) -> impl Iterator<Item = (&str, &Arc<Resource>)> {
        self.catalog.resources.of_kind(kind).filter_map(|(name, id)| Some((name, self.resources.get(&id)?)))
    }

    pub fn index_named(&self, name: &str) -> Option<&Arc<IndexRecord>> {
        self.indices.get(self.catalog.names.get(name)?)
    }

    /// Every index, in the order of their names.
    pub fn indices_by_name(&self) -> impl Iterator<Item = &Arc<IndexRecord>> {
        self.catalog.names.values().filter_map(|uuid| self.indices.get(uuid))
    }

    pub fn shard(&self, id: ShardId) -> Option<&ShardRecord> {
        self.index_of(id)?.shard(id)
    }

    /// The settings and mapping that a shard goes by: its index's, or those of the layout that is being built.
    pub fn index_of(&self, id: ShardId) -> Option<&IndexRecord> {
        self.indices.get(&id.index)?.with_layout(id.layout)
    }

    /// Whether the index has moved on from the shard's layout.
    pub fn is_replaced(&self, id: ShardId) -> bool {
        self.indices.get(&id.index).is_some_and(|index| index.layout.id > id.layout)
    }

    pub fn awaits_seed(&self, id: ShardId) -> bool {
        self.index_of(id).zip(self.shard(id)).is_some_and(|(index, shard)| index.awaits_seed(shard))
    }

    /// Which documents a shard takes from others, if it does.
    pub fn share_of(&self, id: ShardId) -> Option<(Origin, Share)> {
        let index = self.index_of(id)?;
        index
            .origin
            .map(|origin| (origin, Share { from: origin.division, to: index.layout.division(), number: id.number }))
    }

    /// Whether the master hears the node. One that is shutting down is live until it has stopped.
    pub fn is_live(&self, node: NodeId) -> bool {
        self.nodes.get(&node).is_some_and(NodeInfo::is_live)
    }

    pub fn live_nodes(&self) -> impl Iterator<Item = (NodeId, &NodeInfo)> {
        self.nodes.iter().filter(|(_, node)| node.is_live()).map(|(&id, node)| (id, node))
    }

    /// The node that leads the shard, if the run that was granted its term is still live.
    pub fn live_primary(&self, shard: &ShardRecord) -> Option<NodeId> {
        let (id, run) = (shard.primary_node()?, shard.primary?.run);
        self.nodes.get(&id).is_some_and(|node| node.is_live() && node.run == run).then_some(id)
    }

    /// The nodes with a copy of the shard that the master takes for dead.
    pub fn dead_holders(&self, shard: &ShardRecord) -> BTreeSet<NodeId> {
        shard.holders().map(|(_, node)| node).filter(|&node| !self.is_live(node)).collect()
    }

    /// Whether the index has a tombstone. Data of an index that is merely unknown must be left alone.
    pub fn is_deleted(&self, index: IndexUuid) -> bool {
        self.catalog.tombstones.contains_key(&index)
    }

    /// Whether a node may delete a copy's files: its index is deleted, a reshard has dropped its layout, or the copy is recorded as retired and the
    /// shard is whole without it. Until then a retired copy may be the best that a person can fall back on.
    pub fn may_delete(&self, id: ShardId, copy: CopyId) -> bool {
        let is_whole = |shard: &ShardRecord| {
            self.live_primary(shard).is_some()
                && !self.catalog.doubts(shard)
                && shard.copies.iter().all(|(copy, record)| shard.in_sync.contains(copy) && self.is_live(record.node))
        };
        let has_dropped_layout = |index: &Arc<IndexRecord>| {
            id.layout <= index.newest_layout()
                && index.with_layout(id.layout).is_none()
                && !index.layout.shards.iter().any(|shard| self.catalog.doubts(shard))
        };
        self.is_deleted(id.index)
            || self.indices.get(&id.index).is_some_and(has_dropped_layout)
            || self.shard(id).is_some_and(|shard| shard.has_retired(copy) && is_whole(shard))
    }
}
