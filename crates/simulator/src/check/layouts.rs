//! What must hold when an index goes from one layout to the next.

use skerry_cluster::state::IndexRecord;
use skerry_model::log::Change;
use skerry_model::{IndexUuid, LayoutId, ShardId};

use super::Checker;
use crate::coverage::Path;

impl Checker {
    /// By the newest record that anyone can act on.
    fn layout_of(&self, index: IndexUuid) -> LayoutId {
        self.indices.get(&index).map(|index| index.layout.id).unwrap_or_default()
    }

    pub(super) fn is_current(&self, shard: ShardId) -> bool {
        shard.layout == self.layout_of(shard.index)
    }

    pub(super) fn is_replaced(&self, shard: ShardId) -> bool {
        shard.layout < self.layout_of(shard.index)
    }

    /// Whether the shard is of the index's layout, or of the one that it is building.
    pub(super) fn is_wanted(&self, shard: ShardId) -> bool {
        self.indices.get(&shard.index).is_none_or(|index| index.with_layout(shard.layout).is_some())
    }

    pub(super) fn note_layouts(&mut self, index: &IndexRecord) {
        if self.indices.get(&index.uuid).is_none_or(|known| {
            known.compare_layouts(index).then(known.confirmed_after().cmp(&index.confirmed_after())).is_lt()
        }) {
            self.indices.insert(index.uuid, index.clone());
        }
    }

    /// If this record is a switch, each target must hold exactly what its sources have committed, and serve it.
    pub(super) fn check_switch(&mut self, new: &IndexRecord) {
        let Some(old) = self.indices.get(&new.uuid).filter(|old| old.layout.id < new.layout.id) else { return };
        if self.audit_is_waived(new.uuid) {
            return;
        }
        self.coverage.hit(Path::LayoutSwitched);
        let sources = old.shards().filter_map(|(id, _)| self.audits.get(&id));
        let promised: Vec<Change> = sources.flat_map(|source| source.ledger.last_changes()).cloned().collect();
        let highest_term = promised.iter().map(|change| change.stamp.primary_term).max().unwrap_or_default();
        for (id, record) in new.shards() {
            let target = self.audits.entry(id).or_default();
            let is_here = |change: &&Change| new.layout.division().shard_of(change.routed_by()) == id.number;
            let essence = |change: &Change| (change.id.clone(), change.stamp, change.source().cloned());
            let mut due: Vec<_> = promised.iter().filter(is_here).map(essence).collect();
            due.sort_by(|one, other| one.0.cmp(&other.0));
            let held: Vec<_> = target.ledger.last_changes().map(essence).collect();
            assert_eq!(held, due, "invariants 13 and 14: {id} differs from its sources at the switch");
            assert!(record.term > highest_term, "invariant 13: {id} starts in term {}", record.term);
            target.history.promise_all(&target.ledger);
        }
    }
}
