//! What must hold between one write of a record and the next.

use std::collections::BTreeSet;

use skerry_cluster::state::{Record, ShardRecord};

use super::{Audit, Checker};

impl Checker {
    /// A master's compare-and-swap has replaced `old`.
    pub fn on_recorded(&mut self, old: Option<&Record>, new: &Record) {
        if let Some(old) = old {
            let (old, new) = (old.revision(), new.revision());
            assert!(new.counter > old.counter, "invariant 1: a record's counter went from {old:?} to {new:?}");
            assert!(new.epoch >= old.epoch, "invariant 1: an older master wrote {new:?} over {old:?}");
        }
        match new {
            Record::Catalog(catalog) => {
                self.deleted.extend(catalog.tombstones.keys());
                self.audits.retain(|shard, _| !self.deleted.contains(&shard.index));
            }
            Record::Resource(_) => {}
            Record::Index(index) => {
                for (shard, record) in index.all_shards() {
                    assert_well_formed(record);
                    let before = if let Some(Record::Index(old)) = old {
                        old.with_layout(shard.layout).and_then(|old| old.shard(shard))
                    } else {
                        None
                    };
                    if let (Some(before), false) = (before, self.audit_is_waived(shard.index)) {
                        assert_may_follow(before, record);
                    }
                }
                self.check_switch(index);
                self.on_index_known(index);
                let current = index.shards().filter(|(shard, _)| self.is_current(*shard));
                let shards = current.filter_map(|(shard, _)| self.audits.get(&shard));
                shards.for_each(Audit::assert_committed_is_durable);
            }
        }
    }

    /// A node has fsynced `new` in place of `old`.
    pub fn on_persisted(&mut self, old: Option<&Record>, new: &Record) {
        let Record::Index(new) = new else { return };
        if let Some(Record::Index(old)) = old {
            let shards = old.all_shards().filter_map(|(id, old)| Some((old, new.with_layout(id.layout)?.shard(id)?)));
            let mut pairs = shards.map(|(old, new)| (super::age(old), super::age(new)));
            let goes_on = pairs.all(|(old, new)| old <= new)
                && old.mapping_version <= new.mapping_version
                && (old.layout.id <= new.layout.id || old.confirmed_after() < new.confirmed_after());
            assert!(goes_on, "invariant 3: a volume's record went back from {old:?} to {new:?}");
        }
        self.on_index_known(new);
    }
}

fn assert_well_formed(record: &ShardRecord) {
    let nodes: BTreeSet<_> = record.copies.values().map(|copy| copy.node).collect();
    assert_eq!(nodes.len(), record.copies.len(), "two copies of a shard are on one node: {record:?}");
    if let Some(primary) = record.primary {
        let may_lead = record.in_sync.is_empty() || record.in_sync.contains(&primary.copy);
        assert!(may_lead, "invariant 5: the primary is not in sync: {record:?}");
    }
}

fn assert_may_follow(old: &ShardRecord, new: &ShardRecord) {
    let keeps_primary = new.primary.is_none() || new.primary == old.primary;
    let has_own_term = new.term > old.term || (new.term == old.term && keeps_primary);
    assert!(has_own_term, "invariant 5: a primary with no new term, from {old:?} to {new:?}");
    let keeps_set = new.in_sync_version == old.in_sync_version && new.in_sync == old.in_sync;
    let has_own_version = new.in_sync_version > old.in_sync_version || keeps_set;
    assert!(has_own_version, "invariant 5: an in-sync set with no new version, from {old:?} to {new:?}");
}
