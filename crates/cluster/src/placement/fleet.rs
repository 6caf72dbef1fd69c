//! The nodes as placement sees them, and the rules that no balance can outweigh.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use skerry_model::settings::IndexSettings;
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
pub(crate) enum Obstacle {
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
    #[error("it is being drained")]
    Draining,
    #[error("the cluster's filters rule it out (cluster.routing.allocation.require, include and exclude)")]
    ClusterFilter,
    #[error("the index's filters rule it out (index.routing.allocation.require, include and exclude)")]
    IndexFilter,
    #[error("it is not in the first tier that has a node (index.routing.allocation.include._tier_preference)")]
    OtherTier,
    #[error("its release is too old to read the primary's files")]
    OlderFormat,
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

    pub(crate) fn info(&self, node: NodeId) -> Option<&'a NodeInfo> {
        self.sites.get(&node).map(|site| site.info)
    }

    pub(super) fn name(&self, node: NodeId) -> String {
        self.info(node).map_or_else(|| node.to_string(), |info| info.name.clone())
    }

    pub(super) fn presence(&self, node: NodeId) -> Presence {
        self.info(node).map_or(Presence::Gone, |info| info.presence)
    }

    pub(crate) fn is_live(&self, node: NodeId) -> bool {
        self.presence(node) != Presence::Gone
    }

    /// The run that can be granted a term on this node.
    pub(super) fn reported_run(&self, node: NodeId) -> Option<RunId> {
        self.sites.get(&node).filter(|site| site.reported && site.info.is_live()).map(|site| site.info.run)
    }

    pub(crate) fn has_live_primary(&self, shard: &ShardRecord) -> bool {
        let info = shard.primary_node().and_then(|node| self.info(node));
        info.zip(shard.primary).is_some_and(|(info, primary)| info.is_live() && info.run == primary.run)
    }

    pub(super) fn awaits_anyone(&self) -> bool {
        self.sites.values().any(|site| site.awaited)
    }

    /// Another node has this one's name, so its pod came back with a new volume and it will never return.
    fn is_superseded(&self, node: NodeId) -> bool {
        let name = self.info(node).map(|info| &info.name);
        self.sites.iter().any(|(&id, site)| id != node && site.info.is_live() && Some(&site.info.name) == name)
    }

    /// Whether the node may be about to report.
    pub(crate) fn awaits(&self, node: NodeId) -> bool {
        self.sites.get(&node).map_or(self.awaits_strangers, |site| site.awaited)
    }

    /// Whether a decision can rest on this record of the shard.
    pub(crate) fn can_trust(&self, shard: &ShardRecord) -> bool {
        !self.catalog.doubts(shard) && !shard.copies.values().any(|copy| self.awaits(copy.node))
    }

    /// Ends the doubt about each shard whose witnesses have all reported.
    pub fn confirm(&self, index: &mut IndexRecord) {
        for shard in &mut index.layout.shards {
            if self.catalog.doubts(shard) && self.witnesses(shard).all(|node| self.reported_run(node).is_some()) {
                shard.confirmed_after = self.catalog.restorations;
            }
        }
        // A target is built again without its old copies' knowledge, but never switched to without the sources'.
        if !index.layout.shards.iter().any(|shard| self.catalog.doubts(shard)) {
            index.target_mut().into_iter().for_each(|target| self.confirm(target));
        }
    }

    /// A shard's first copy is replaced without its knowledge, so until one is in sync any data node may know more.
    pub(crate) fn witnesses(&self, shard: &ShardRecord) -> impl Iterator<Item = NodeId> {
        let is_starting = shard.in_sync.is_empty() && !shard.copies.is_empty();
        let may_know = |(node, site): &(&NodeId, &Site)| site.info.has(Role::Data) && !self.is_superseded(**node);
        let others = self.sites.iter().filter(|site| is_starting && may_know(site)).map(|(&node, _)| node);
        others.chain(shard.witnesses()).collect::<BTreeSet<_>>().into_iter()
    }

    /// Why a live node should hold none of the index, not even what it has.
    pub(crate) fn unfitness(&self, node: NodeId, index: &IndexSettings) -> Option<Obstacle> {
        let preferred = &index.allocation.tier_preference;
        let has_node = |tier: &&String| {
            self.sites.iter().any(|(&id, site)| site.info.is_in_tier(tier) && self.exclusion(id, index).is_none())
        };
        let is_in_tier =
            || preferred.iter().find(has_node).zip(self.info(node)).is_some_and(|(tier, info)| info.is_in_tier(tier));
        self.exclusion(node, index).or_else(|| (!preferred.is_empty() && !is_in_tier()).then_some(Obstacle::OtherTier))
    }

    fn exclusion(&self, node: NodeId, index: &IndexSettings) -> Option<Obstacle> {
        let Some(info) = self.info(node).filter(|info| info.is_live()) else { return Some(Obstacle::Absent) };
        let attribute = |attribute| info.attribute(node, attribute);
        first_that_applies([
            (!info.has(Role::Data), Obstacle::NoDataRole),
            (self.catalog.draining.contains(&info.name), Obstacle::Draining),
            (!self.settings.rules.admit(attribute), Obstacle::ClusterFilter),
            (!index.allocation.admit(attribute), Obstacle::IndexFilter),
        ])
    }

    pub(super) fn file_format(&self, node: NodeId) -> u32 {
        self.info(node).map_or(0, |info| info.file_format)
    }

    /// How much the node can take before it passes the high watermark. One that has not said has no limit.
    pub(crate) fn room_bytes(&self, node: NodeId) -> u64 {
        let reserve = |disk: DiskUsage| self.settings.high_watermark.free_bytes(disk.total_bytes);
        let disk = self.sites.get(&node).and_then(|site| site.disk).filter(|_| self.settings.watermarks_enabled);
        disk.map_or(u64::MAX, |disk| disk.available_bytes.saturating_sub(reserve(disk)))
    }

    /// When a node that is gone has had its time to return.
    pub(super) fn grace_ends(&self, node: NodeId, grace: Duration) -> Moment {
        let gone_at = self.sites.get(&node).map_or(self.started_at, |site| site.gone_at);
        if self.is_superseded(node) || self.catalog.draining.contains(&self.name(node)) {
            gone_at
        } else {
            gone_at + grace
        }
    }

    /// A full disk does not stop a shard's first copy: an index that cannot be written at all helps nobody.
    pub(super) fn obstacle(&self, node: NodeId, shard: &ShardRecord, index: &IndexSettings) -> Option<Obstacle> {
        let Some(info) = self.info(node).filter(|info| info.is_live()) else { return Some(Obstacle::Absent) };
        let written = shard.primary_node().map_or(0, |primary| self.file_format(primary));
        self.unfitness(node, index).or(first_that_applies([
            (shard.any_copy_on(node).is_some(), Obstacle::HoldsCopy),
            (info.presence == Presence::Leaving, Obstacle::Leaving),
            (info.disk != DiskLevel::Roomy && !shard.copies.is_empty(), Obstacle::DiskFull),
            (info.file_format < written, Obstacle::OlderFormat),
        ]))
    }
}

fn first_that_applies<const N: usize>(obstacles: [(bool, Obstacle); N]) -> Option<Obstacle> {
    obstacles.into_iter().find_map(|(applies, obstacle)| applies.then_some(obstacle))
}
