//! Read-only copies: each `search` node gets one of every shard of the indices that it asks for.

use skerry_model::{CopyId, NodeId, ShardId};

use super::Planner;
use crate::state::{Allocation, DiskLevel, Presence, ShardRecord};

impl Planner<'_> {
    pub(super) fn settle_search_copies(&mut self, _: ShardId, shard: &mut ShardRecord) {
        for (copy, node) in shard.search_copies.clone() {
            let stays = if self.fleet.is_live(node) { self.wants_search_copy(node) } else { self.waits_for(node) };
            if !stays {
                shard.retire(copy, true);
            }
        }
        if shard.in_sync.is_empty() || self.fleet.settings.allocation != Allocation::All {
            return;
        }
        for (&node, site) in &self.fleet.sites {
            let has_room = site.info.presence == Presence::Live && site.info.disk == DiskLevel::Roomy;
            if has_room && self.wants_search_copy(node) && shard.any_copy_on(node).is_none() {
                shard.search_copies.insert(CopyId(self.rng.u64(..)), node);
            }
        }
    }

    fn wants_search_copy(&self, node: NodeId) -> bool {
        self.fleet.info(node).is_some_and(|info| info.searches(&self.index_name))
    }
}
