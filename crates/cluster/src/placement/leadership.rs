//! Which copy leads: failover, and planned handovers.

use skerry_model::{CopyId, NodeId, RunId, ShardId};

use super::Planner;
use crate::state::{Allocation, Presence, ShardRecord};

/// A copy that could be granted a term.
#[derive(Clone, Copy)]
pub(super) struct Heir {
    pub copy: CopyId,
    pub node: NodeId,
    pub run: RunId,
}

impl Planner<'_> {
    pub(super) fn settle_primary(&mut self, id: ShardId, shard: &mut ShardRecord) {
        if !self.fleet.has_live_primary(shard) {
            return self.promote(id, shard);
        }
        let heirs: Vec<Heir> = self.willing_heirs(shard).collect();
        shard.successor.take_if(|successor| !heirs.iter().any(|heir| heir.copy == *successor));
        let is_leaving = shard.primary_node().is_some_and(|node| self.fleet.presence(node) == Presence::Leaving);
        if is_leaving && shard.successor.is_none() {
            shard.successor = heirs.iter().min_by_key(|heir| self.preference(heir.node)).map(|heir| heir.copy);
        }
    }

    fn promote(&mut self, id: ShardId, shard: &mut ShardRecord) {
        if shard.in_sync.is_empty() {
            self.ensure_first_copy(id, shard);
        }
        let rank = |heir: &Heir| {
            let is_leaving = self.fleet.presence(heir.node) == Presence::Leaving;
            // A primary that only restarted keeps its place, so that a restart of everything moves nothing.
            let is_expected = shard.successor.map_or(shard.is_primary(heir.copy), |copy| copy == heir.copy);
            (is_leaving, self.fleet.file_format(heir.node), !is_expected, self.preference(heir.node))
        };
        if let Some(heir) = self.heirs(shard).min_by_key(rank) {
            shard.grant(heir.copy, heir.run);
        }
    }

    /// A shard that holds no write has no reason to wait for a node.
    fn ensure_first_copy(&mut self, id: ShardId, shard: &mut ShardRecord) {
        for (copy, _) in shard.copies.clone().into_iter().filter(|(_, copy)| !self.fleet.is_live(copy.node)) {
            shard.retire(copy, false);
        }
        if shard.copies.is_empty() && self.fleet.settings.allocation != Allocation::None {
            self.add_copy(id, shard);
        }
    }

    /// Only an in-sync copy is sure to hold every acknowledged write. While there is none, so does every copy.
    fn heirs(&self, shard: &ShardRecord) -> impl Iterator<Item = Heir> {
        let complete = shard.copies.iter().filter(|(copy, _)| shard.in_sync.is_empty() || shard.in_sync.contains(copy));
        complete.filter_map(|(&copy, record)| {
            Some(Heir { copy, node: record.node, run: self.fleet.reported_run(record.node)? })
        })
    }

    /// The copies that a working primary could hand over to.
    pub(super) fn willing_heirs(&self, shard: &ShardRecord) -> impl Iterator<Item = Heir> {
        self.heirs(shard).filter(|heir| {
            !shard.is_primary(heir.copy)
                && shard.in_sync.contains(&heir.copy)
                && self.fleet.presence(heir.node) == Presence::Live
        })
    }

    pub(super) fn steadiest_heir(&self, shard: &ShardRecord) -> Option<Heir> {
        let oldest = shard.holders().map(|(_, node)| self.fleet.file_format(node)).min();
        let suits = |heir: &Heir| self.is_steady(heir.node) && Some(self.fleet.file_format(heir.node)) == oldest;
        self.willing_heirs(shard).filter(suits).min_by_key(|heir| self.leading(heir.node))
    }

    /// Only a primary analyses documents, so primaries are spread as carefully as copies.
    pub(super) fn spread_primary(&self, shard: &mut ShardRecord) {
        if let Some((current, heir)) = shard.primary_node().zip(self.steadiest_heir(shard))
            && self.leading(heir.node) < self.leading(current)
        {
            shard.successor = Some(heir.copy);
        }
    }

    fn is_steady(&self, node: NodeId) -> bool {
        !self.cautions.unsteady.contains_key(&node)
    }

    /// How many other primaries the node has: of this index, and in all.
    pub(super) fn leading(&self, node: NodeId) -> (i64, i64) {
        (self.siblings.load(node).primaries, self.load(node).primaries)
    }

    /// Less is better. The oldest release leads, since all the others can read what it writes.
    fn preference(&self, node: NodeId) -> (u32, bool, (i64, i64)) {
        (self.fleet.file_format(node), !self.is_steady(node), self.leading(node))
    }
}
