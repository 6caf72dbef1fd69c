//! The nodes as placement sees them, and the rules that no balance can outweigh.

use std::collections::BTreeMap;

use skerry_model::{NodeId, RunId};

use crate::state::{
    Catalog, ClusterSettings, ClusterState, DiskLevel, DiskUsage, IndexRecord, NodeInfo, Presence, Role, ShardRecord,
};
use crate::time::Moment;

pub(crate) struct Fleet<'a> {
    pub sites: BTreeMap<NodeId, Site<'a>>,
    pub catalog: &'a Catalog,
    pub settings: ClusterSettings,
    pub now: Moment,
    /// A node that a record names and the master has never met has been gone since this moment.
    pub started_at: Moment,
    pub awaits_strangers: bool,
}

pub(crate) struct Site<'a> {
    pub info: &'a NodeInfo,
    /// It has shown this master that it holds no newer record.
    pub reported: bool,
    /// It has not reported, but the master is new and it may be about to.
    pub awaited: bool,
    pub gone_at: Moment,
    pub disk: Option<DiskUsage>,
}

/// Why a node cannot take a copy of a shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Obstacle {
    #[error("it is not in the cluster")]
    Absent,
    #[error("it is shutting down")]
    Leaving,
    #[error("it does not have the data role")]
    NoDataRole,
    #[error("it already holds a copy of this shard")]
    HoldsCopy,
    #[error("its disk is past the low watermark (cluster.routing.allocation.disk.watermark.low)")]
    DiskFull,
}

impl<'a> Fleet<'a> {
    /// What any node can tell from its own state, with no timers and no sizes.
    pub(super) fn of(state: &'a ClusterState) -> Self {
        let site = |info: &'a NodeInfo| Site {
            info,
            reported: info.is_live(),
            awaited: false,
            gone_at: Moment::default(),
            disk: None,
        };
        Self {
            sites: state.nodes.iter().map(|(&id, info)| (id, site(info))).collect(),
            catalog: &state.catalog,
            settings: state.catalog.settings.effective(),
            now: Moment::default(),
            started_at: Moment::default(),
            awaits_strangers: false,
        }
    }

    pub(super) fn info(&self, node: NodeId) -> Option<&'a NodeInfo> {
        self.sites.get(&node).map(|site| site.info)
    }

    pub(super) fn name(&self, node: NodeId) -> String {
        self.info(node).map_or_else(|| node.to_string(), |info| info.name.clone())
    }

    pub(super) fn presence(&self, node: NodeId) -> Presence {
        self.info(node).map_or(Presence::Gone, |info| info.presence)
    }

    pub(super) fn is_live(&self, node: NodeId) -> bool {
        self.presence(node) != Presence::Gone
    }

    /// The run that can be granted a term on this node.
    pub(super) fn reported_run(&self, node: NodeId) -> Option<RunId> {
        self.sites.get(&node).filter(|site| site.reported && site.info.is_live()).map(|site| site.info.run)
    }

    pub(super) fn has_live_primary(&self, shard: &ShardRecord) -> bool {
        let info = shard.primary_node().and_then(|node| self.info(node));
        info.zip(shard.primary).is_some_and(|(info, primary)| info.is_live() && info.run == primary.run)
    }

    pub(super) fn awaits_anyone(&self) -> bool {
        self.sites.values().any(|site| site.awaited)
    }

    /// Another node has this one's name, so its pod came back with a new volume and it will never return.
    pub(super) fn is_superseded(&self, node: NodeId) -> bool {
        let name = self.info(node).map(|info| &info.name);
        self.sites.iter().any(|(&id, site)| id != node && site.info.is_live() && Some(&site.info.name) == name)
    }

    /// Whether a decision can rest on this record of the shard.
    pub(super) fn can_trust(&self, shard: &ShardRecord) -> bool {
        let is_awaited = |node| self.sites.get(&node).map_or(self.awaits_strangers, |site| site.awaited);
        !self.catalog.doubts(shard) && !shard.copies.values().any(|copy| is_awaited(copy.node))
    }

    /// Ends the doubt about each shard whose witnesses have all reported.
    pub fn confirm(&self, index: &mut IndexRecord) {
        for shard in &mut index.layout.shards {
            if self.catalog.doubts(shard) && witnesses(shard).all(|node| self.reported_run(node).is_some()) {
                shard.confirmed_after = self.catalog.restorations;
            }
        }
    }

    /// A full disk does not stop a shard's first copy: an index that cannot be written at all helps nobody.
    pub(super) fn obstacle(&self, node: NodeId, shard: &ShardRecord) -> Option<Obstacle> {
        let Some(info) = self.info(node).filter(|info| info.is_live()) else { return Some(Obstacle::Absent) };
        let obstacles = [
            (!info.has(Role::Data), Obstacle::NoDataRole),
            (shard.copy_on(node).is_some(), Obstacle::HoldsCopy),
            (info.presence == Presence::Leaving, Obstacle::Leaving),
            (info.disk != DiskLevel::Roomy && !shard.copies.is_empty(), Obstacle::DiskFull),
        ];
        obstacles.into_iter().find_map(|(applies, obstacle)| applies.then_some(obstacle))
    }
}

/// The nodes of which at least one holds any later record of the shard that was ever acted on.
pub(super) fn witnesses(shard: &ShardRecord) -> impl Iterator<Item = NodeId> {
    let counts = |copy| shard.in_sync.is_empty() || shard.in_sync.contains(copy);
    shard.copies.iter().filter(move |(id, _)| counts(*id)).map(|(_, copy)| copy.node)
}
