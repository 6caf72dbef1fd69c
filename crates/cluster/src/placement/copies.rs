//! Keeps each shard at its number of copies. A copy goes only once the one that replaces it is in sync.

use skerry_model::{CopyId, NodeId, ShardId};

use super::Planner;
use super::leadership::Heir;
use crate::state::{Allocation, CopyRecord, Presence, ShardRecord};

impl Planner<'_> {
    pub(super) fn settle_copies(&mut self, id: ShardId, shard: &mut ShardRecord) {
        // Without a primary nothing can be built, and every copy may yet be needed. A shard that awaits its seed
        // has no second copy, so that an empty one is never promoted.
        if !self.fleet.has_live_primary(shard) || (self.starts_from_seed && shard.in_sync.is_empty()) {
            return;
        }
        self.mark_overdue(shard);
        self.settle_moves(shard);
        self.retire_surplus(shard);
        if self.fleet.settings.allocation == Allocation::All {
            while staying(shard).count() < self.wanted_copies && self.add_copy(id, shard) {}
        }
    }

    fn mark_overdue(&mut self, shard: &mut ShardRecord) {
        for (id, copy) in &mut shard.copies {
            let overdue = !self.fleet.is_live(copy.node) && (copy.overdue || !self.waits_for(copy.node));
            // A request to add it may still be on its way.
            shard.in_sync_version += u64::from(overdue && !copy.overdue && !shard.in_sync.contains(id));
            copy.overdue = overdue;
        }
    }

    /// Whether a node that is gone still has time to return. The index is looked at again when that ends.
    pub(super) fn waits_for(&mut self, node: NodeId) -> bool {
        let ends = self.fleet.grace_ends(node, self.settings.node_left_delayed_timeout);
        let waits = self.fleet.now < ends;
        if waits {
            self.grace_ends = Some(self.grace_ends.map_or(ends, |other| other.min(ends)));
        }
        waits
    }

    fn settle_moves(&self, shard: &mut ShardRecord) {
        let moves: Vec<_> =
            shard.copies.iter().filter_map(|(&id, copy)| Some((copy.replaces?, id, copy.node))).collect();
        for (source, target, node) in moves {
            if self.fleet.presence(node) != Presence::Live && !shard.is_primary(target) {
                shard.retire(target, false);
            } else if !shard.in_sync.contains(&target) {
                continue;
            } else if !shard.is_primary(source) {
                shard.retire(source, false);
            } else if self.fleet.reported_run(node).is_some() {
                // A target on a newer release must not lead copies that cannot read its files.
                let rank = |heir: &Heir| (self.fleet.file_format(heir.node), heir.copy != target);
                shard.successor = self.willing_heirs(shard).min_by_key(rank).map(|heir| heir.copy);
            }
        }
    }

    fn retire_surplus(&self, shard: &mut ShardRecord) {
        while staying(shard).count() > self.wanted_copies {
            let replicas = staying(shard).filter(|(copy, _)| !shard.is_primary(*copy));
            let least_useful = replicas.max_by_key(|(copy, record)| {
                let is_behind = !shard.in_sync.contains(copy);
                (
                    !self.fleet.is_live(record.node),
                    is_behind,
                    self.must_leave(record.node),
                    self.cost(record.node, shard, Some(*copy)),
                )
            });
            let Some((copy, _)) = least_useful else { break };
            shard.retire(copy, false);
        }
        if staying(shard).filter(|(copy, _)| shard.in_sync.contains(copy)).count() >= self.wanted_copies {
            for (copy, _) in shard.copies.clone().into_iter().filter(|(_, record)| record.overdue) {
                shard.retire(copy, false);
            }
        }
    }

    /// Says whether there was a place for it.
    pub(super) fn add_copy(&mut self, id: ShardId, shard: &mut ShardRecord) -> bool {
        let best = self.candidates(id, shard, None).min();
        // The best node is worth waiting for: a copy built on another would only have to move.
        let Some(best) = best.filter(|best| self.can_start_building(best.node, shard)) else {
            self.is_blocked = true;
            return false;
        };
        let copy = CopyId(self.rng.u64(..));
        shard.copies.insert(copy, CopyRecord::on(best.node));
        self.new_copies.insert(copy);
        true
    }
}

/// The copies that are neither moving away nor given up on.
pub(super) fn staying(shard: &ShardRecord) -> impl Iterator<Item = (CopyId, &CopyRecord)> {
    let copies = shard.copies.iter().map(|(&id, record)| (id, record));
    copies.filter(|(id, record)| !record.overdue && shard.replacement_of(*id).is_none())
}
