//! Which node is best for a copy, and when a better one is worth a move.

use skerry_model::{CopyId, NodeId, ShardId};

use super::Planner;
use super::copies::staying;
use super::tally::Load;
use crate::state::{Allocation, CopyRecord, DiskLevel, NodeInfo, Presence, ShardRecord};

/// What it costs to have a copy on a node. Less is better, and each field outweighs all that follow it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    /// Only a shard's first copy is ever placed on a disk that is past a watermark.
    disk: DiskLevel,
    crowding: Crowding,
    /// `weight` in whole copies, so that a few bytes do not decide.
    rounded_weight: i64,
    leading: (i64, i64),
    weight: i64,
    pub node: NodeId,
}

/// How many others a copy would share a failure, or its index's work, with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Crowding {
    copies_on_host: usize,
    copies_in_zone: usize,
    shards_of_index: i64,
}

impl Planner<'_> {
    pub(super) fn load(&self, node: NodeId) -> Load {
        self.elsewhere.load(node).plus(self.siblings.load(node), 1)
    }

    /// The cost of a new copy on the node, or of having the copy `moving` there.
    pub(super) fn cost(&self, node: NodeId, shard: &ShardRecord, moving: Option<CopyId>) -> Cost {
        let info = self.fleet.info(node);
        let sharing = |place: fn(&NodeInfo) -> Option<&String>| {
            let Some(here) = info.and_then(place) else { return 0 };
            let others = staying(shard).filter(|(copy, _)| Some(*copy) != moving);
            others.filter(|(_, other)| self.fleet.info(other.node).and_then(place) == Some(here)).count()
        };
        let crowding = Crowding {
            copies_on_host: sharing(|info| info.host.as_ref()),
            copies_in_zone: sharing(|info| info.zone.as_ref()),
            shards_of_index: self.siblings.load(node).copies,
        };
        let (load, unit) = (self.load(node), self.sizes.copy_weight());
        let weight = load.copies * unit + load.bytes;
        let disk = info.map(|info| info.disk).unwrap_or_default();
        Cost { disk, crowding, rounded_weight: (weight + unit / 2) / unit, leading: self.leading(node), weight, node }
    }

    /// Every node that may take a copy of the shard.
    pub(super) fn candidates(
        &self,
        id: ShardId,
        shard: &ShardRecord,
        moving: Option<CopyId>,
    ) -> impl Iterator<Item = Cost> {
        let failure = shard.last_failure.as_ref().filter(|_| self.cautions.barred.contains_key(&id));
        let is_open = move |node: &NodeId| {
            self.fleet.obstacle(*node, shard, &self.settings).is_none()
                && self.is_below_limits(*node)
                && failure.is_none_or(|failure| failure.node != *node)
                && (shard.copies.is_empty() || self.has_room(*node, self.sizes.of(id)))
        };
        self.fleet.sites.keys().copied().filter(is_open).map(move |node| self.cost(node, shard, moving))
    }

    /// Whether the disk stays short of the high watermark with this copy and those already on their way.
    fn has_room(&self, node: NodeId, bytes: u64) -> bool {
        bytes + self.load(node).building_bytes as u64 <= self.fleet.room_bytes(node)
    }

    fn is_below_limits(&self, node: NodeId) -> bool {
        let is_below = |limit: Option<u32>, load: Load| limit.is_none_or(|limit| load.copies < i64::from(limit));
        is_below(self.settings.allocation.total_shards_per_node, self.siblings.load(node))
            && is_below(self.fleet.settings.rules.total_shards_per_node, self.load(node))
    }

    /// Whether a copy should leave its node, whatever the balance.
    pub(super) fn must_leave(&self, node: NodeId) -> bool {
        self.fleet.info(node).is_some_and(|info| info.disk >= DiskLevel::PastHighWatermark)
            || self.fleet.unfitness(node, &self.settings).is_some()
            || !self.is_below_limits(node)
    }

    /// A copy of an empty shard costs nothing to build.
    pub(super) fn can_start_building(&self, node: NodeId, shard: &ShardRecord) -> bool {
        shard.in_sync.is_empty() || self.load(node).building < i64::from(self.fleet.settings.concurrent_recoveries)
    }

    /// The best node that is clearly better than the copy's own. The margin keeps growing shards from wandering.
    fn better_place(&self, id: ShardId, shard: &ShardRecord, copy: CopyId) -> Option<Cost> {
        let here = self.cost(shard.copies[&copy].node, shard, Some(copy));
        let margin = self.sizes.copy_weight() / 2;
        let is_better = |there: &Cost| (there.crowding, there.weight + margin) < (here.crowding, here.weight);
        self.candidates(id, shard, Some(copy)).filter(is_better).min()
    }

    /// Placing one copy at a time can corner the last ones. This mends that before anything is built.
    pub(super) fn reseat_new_copies(&mut self, id: ShardId, shard: &mut ShardRecord) {
        let is_new_replica = |copy: &CopyId| self.new_copies.contains(copy) && !shard.is_primary(*copy);
        for copy in shard.copies.keys().copied().filter(is_new_replica).collect::<Vec<_>>() {
            let better = self.better_place(id, shard, copy);
            if let Some(better) = better.filter(|better| self.can_start_building(better.node, shard)) {
                shard.copies.insert(copy, CopyRecord::on(better.node));
            }
        }
    }

    pub(super) fn rebalance(&mut self, id: ShardId, shard: &mut ShardRecord) {
        if !self.is_at_rest(shard) {
            return;
        }
        match self.wanted_move(id, shard) {
            Some((copy, to)) if self.can_start_move(copy, to, shard) => start_move(shard, copy, to, self.rng),
            Some(_) => self.is_blocked = true,
            None => {
                self.is_blocked |= shard.copies.values().any(|copy| self.must_leave(copy.node));
                if self.fleet.settings.rebalance.primaries {
                    self.spread_primary(shard);
                }
            }
        }
    }

    fn is_at_rest(&self, shard: &ShardRecord) -> bool {
        let is_sound = |(copy, record): (&CopyId, &CopyRecord)| {
            shard.in_sync.contains(copy)
                && record.replaces.is_none()
                && self.fleet.presence(record.node) == Presence::Live
        };
        !self.fleet.awaits_anyone()
            && self.fleet.has_live_primary(shard)
            && shard.successor.is_none()
            && shard.copies.iter().all(is_sound)
    }

    fn can_start_move(&self, copy: CopyId, to: NodeId, shard: &ShardRecord) -> bool {
        let moves = self.elsewhere.moves + self.siblings.moves;
        let has_turn = moves < i64::from(self.fleet.settings.concurrent_moves);
        (has_turn || self.must_leave(shard.copies[&copy].node)) && self.can_start_building(to, shard)
    }

    /// The copy that most needs to move, and where to.
    fn wanted_move(&self, id: ShardId, shard: &ShardRecord) -> Option<(CopyId, NodeId)> {
        let settings = &self.fleet.settings;
        let wishes = shard.copies.iter().filter_map(|(&copy, record)| {
            let must_go = self.must_leave(record.node);
            let is_replica = !shard.is_primary(copy);
            let may_go = if is_replica { settings.rebalance.replicas } else { settings.rebalance.primaries };
            let there = match (must_go, may_go) {
                (true, _) => self.candidates(id, shard, Some(copy)).min()?,
                (false, true) => self.better_place(id, shard, copy)?,
                (false, false) => return None,
            };
            let here = self.cost(record.node, shard, Some(copy));
            Some(((must_go, here.crowding, here.rounded_weight, is_replica), copy, there.node))
        });
        wishes.max().filter(|_| settings.allocation == Allocation::All).map(|(_, copy, to)| (copy, to))
    }
}

pub(super) fn start_move(shard: &mut ShardRecord, copy: CopyId, to: NodeId, rng: &mut fastrand::Rng) {
    shard.copies.insert(CopyId(rng.u64(..)), CopyRecord { replaces: Some(copy), ..CopyRecord::on(to) });
}
