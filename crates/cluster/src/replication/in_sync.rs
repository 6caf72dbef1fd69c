//! Which copies the primary waits for, and the changes to the in-sync set that it asks of the master.
//!
//! A copy counts from before it is added until after its removal is recorded. So whichever requests the master
//! has applied, every copy that it could promote holds every committed entry.

use std::collections::{BTreeMap, BTreeSet};

use skerry_model::{CopyId, Position};

use super::copy::Core;
use super::progress::Progress;
use super::{CopyLog, Segments};
use crate::state::{ShardChange, ShardRecord};

#[derive(Default)]
pub(super) struct Membership {
    /// Copies that count but are not yet in the set, each with the position that the primary served when it
    /// began to: refreshes up to there did not wait for it.
    joining: BTreeMap<CopyId, Position>,
    /// Every member of every request made against `version`. Any of those may yet be applied.
    proposed: BTreeSet<CopyId>,
    version: u64,
}

impl Membership {
    pub fn on_record(&mut self, record: &ShardRecord) {
        if record.in_sync_version != self.version {
            self.version = record.in_sync_version;
            self.proposed.clear();
        }
        self.proposed.retain(|copy| record.copies.contains_key(copy));
        self.joining.retain(|copy, _| record.copies.contains_key(copy) && !record.in_sync.contains(copy));
    }

    pub fn counts(&self, record: &ShardRecord, copy: CopyId) -> bool {
        record.in_sync.contains(&copy) || self.proposed.contains(&copy) || self.joining.contains_key(&copy)
    }

    /// Lets followers that are close start to count, and returns the change to ask for, if one is needed.
    pub fn plan<L: CopyLog, S: Segments>(
        &mut self,
        core: &Core<L, S>,
        followers: &BTreeMap<CopyId, Progress<S>>,
        round: u64,
        marker: Position,
    ) -> Option<ShardChange> {
        // Until then, what this copy knows to be committed and served may be less than an earlier primary promised.
        let may_add = core.local.published() >= marker;
        let mut members = BTreeSet::from([core.me.copy]);
        for (&copy, follower) in followers.iter().filter(|(copy, _)| core.record.copies.contains_key(copy)) {
            if follower.has_failed(core, round) {
                self.joining.remove(&copy);
            } else if core.record.in_sync.contains(&copy) || (may_add && self.is_ready_to_add(core, copy, follower)) {
                members.insert(copy);
            }
        }
        // Asking for the set as it stands raises its version, which voids an add that may still be on its way.
        if members == core.record.in_sync && self.proposed.is_subset(&members) {
            return None;
        }
        self.proposed.extend(&members);
        Some(ShardChange::SetInSync { term: core.term, version: self.version, members })
    }

    fn is_ready_to_add<L: CopyLog, S: Segments>(
        &mut self,
        core: &Core<L, S>,
        copy: CopyId,
        follower: &Progress<S>,
    ) -> bool {
        if follower.is_close(core) && !follower.is_dead(core) {
            self.joining.entry(copy).or_insert(core.local.published());
        }
        let serves_enough = self.joining.get(&copy).is_some_and(|&published| follower.served >= published);
        serves_enough && !core.record.copies[&copy].overdue && follower.matched >= core.local.commit
    }
}
