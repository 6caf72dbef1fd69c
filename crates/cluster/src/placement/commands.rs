//! The changes to a shard that its copies, or a person, ask for.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use skerry_model::settings::IndexSettings;
use skerry_model::{ApiError, CopyId, ErrorKind, NodeId, ShardId, Term};

use super::balance::start_move;
use super::fleet::Obstacle;
use super::{Fleet, Placer};
use crate::command::StartFrom;
use crate::state::{CopyRecord, Failure, IndexRecord, Role, ShardChange, ShardRecord};

/// The wait before a third try on a node that lost the copy twice. It doubles with each further loss.
const FIRST_REBUILD_DELAY: Duration = Duration::from_secs(2);
const MAX_REBUILD_DELAY: Duration = Duration::from_secs(300);
/// For how long a node whose primary resigned is not asked to lead again.
const RESIGNATION_PERIOD: Duration = Duration::from_secs(60);
/// A record has a size limit, and a reason comes from an error message.
const MAX_REASON_CHARS: usize = 300;

impl Placer {
    /// A change that comes late, or twice, does nothing.
    pub fn change_shard(&mut self, index: &mut IndexRecord, id: ShardId, change: &ShardChange, fleet: &Fleet) {
        let Some(mut shard) = index.shard(id).cloned() else { return };
        let current = shard.primary.map(|primary| (shard.term, primary));
        let leader = |term: &Term| current.filter(|(current, _)| current == term).map(|(_, primary)| primary);
        match change {
            ShardChange::SetInSync { term, version, members } => {
                if leader(term).is_some_and(|primary| members.contains(&primary.copy)) {
                    set_in_sync(&mut shard, *version, members);
                }
            }
            ShardChange::HandOver { term, to } => {
                let run = shard.copies.get(to).and_then(|copy| fleet.reported_run(copy.node));
                if let Some((_, run)) = leader(term).zip(run)
                    && shard.successor == Some(*to)
                    && shard.in_sync.contains(to)
                {
                    shard.grant(*to, run);
                }
            }
            ShardChange::RenewTerm { term, seen } => {
                if let Some(primary) = leader(term) {
                    shard.term = shard.term.max(*seen);
                    shard.grant(primary.copy, primary.run);
                }
            }
            ShardChange::Lost { copy, reason } => self.lose(id, &mut shard, *copy, reason, fleet),
            ShardChange::Resign { term, .. } => {
                if let Some((_, node)) = leader(term).zip(shard.primary_node()) {
                    self.distrust(node, fleet.now + RESIGNATION_PERIOD);
                    if let Some(heir) = self.planner(index, fleet, &mut Rng::with_seed(0)).steadiest_heir(&shard) {
                        shard.grant(heir.copy, heir.run);
                    }
                }
            }
        }
        index.layout.shards[id.number as usize] = shard;
    }

    fn lose(&mut self, id: ShardId, shard: &mut ShardRecord, copy: CopyId, reason: &str, fleet: &Fleet) {
        let node = shard.copies.get(&copy).map(|copy| copy.node);
        shard.retire(copy, true);
        let Some(node) = node else { return };
        let earlier = shard.last_failure.as_ref().filter(|failure| failure.node == node).map_or(0, |last| last.count);
        let reason = reason.chars().take(MAX_REASON_CHARS).collect();
        shard.last_failure = Some(Failure { node, count: earlier + 1, reason });
        if let Some(doublings) = earlier.checked_sub(1) {
            let until = fleet.now + MAX_REBUILD_DELAY.min(FIRST_REBUILD_DELAY * (1 << doublings.min(16)));
            self.cautions.barred.insert(id, until);
            self.alarms.insert((until, Some(id.index)));
        }
    }
}

fn set_in_sync(shard: &mut ShardRecord, version: u64, members: &BTreeSet<CopyId>) {
    if version != shard.in_sync_version {
        return;
    }
    shard.in_sync = members.iter().copied().filter(|copy| shard.copies.contains_key(copy)).collect();
    shard.in_sync_version += 1;
    let is_in_sync_on = |node| shard.copy_on(node).is_some_and(|copy| shard.in_sync.contains(&copy));
    if shard.last_failure.as_ref().is_some_and(|failure| is_in_sync_on(failure.node)) {
        shard.last_failure = None;
    }
}

impl Fleet<'_> {
    pub fn accept_data_loss(
        &self,
        shard: &mut ShardRecord,
        node: NodeId,
        start_from: StartFrom,
        rng: &mut Rng,
    ) -> Result<(), ApiError> {
        let name = self.name(node);
        if self.has_live_primary(shard) && !self.catalog.doubts(shard) {
            return Err(refusal("the shard's primary is already assigned, so there is no loss to accept"));
        }
        let run = self.reported_run(node).ok_or_else(|| refusal(format!("node [{name}] is not in the cluster")))?;
        let copy = match start_from {
            StartFrom::StaleCopy => {
                stale_copy_on(shard, node).ok_or_else(|| refusal(format!("node [{name}] has no copy of the shard")))?
            }
            StartFrom::Empty if self.info(node).is_some_and(|info| info.has(Role::Data)) => CopyId(rng.u64(..)),
            StartFrom::Empty => return Err(cannot_take(&name, Obstacle::NoDataRole)),
        };
        // The other copies may hold writes that this one lacks, so none of them can follow it.
        for other in shard.holders().map(|(other, _)| other).filter(|other| *other != copy).collect::<Vec<_>>() {
            shard.retire(other, false);
        }
        shard.retired.retain(|retired| retired.copy != copy);
        shard.copies.insert(copy, CopyRecord::on(node));
        shard.in_sync = (start_from == StartFrom::StaleCopy).then_some(copy).into_iter().collect();
        shard.in_sync_version += 1;
        shard.confirmed_after = self.catalog.restorations;
        shard.grant(copy, run);
        Ok(())
    }

    pub fn move_copy(
        &self,
        shard: &mut ShardRecord,
        index: &IndexSettings,
        from: NodeId,
        to: NodeId,
        rng: &mut Rng,
    ) -> Result<(), ApiError> {
        let source = self.name(from);
        let copy = shard.copy_on(from).ok_or_else(|| refusal(format!("node [{source}] has no copy of the shard")))?;
        if shard.replacement_of(copy).is_some() || shard.copies[&copy].replaces.is_some() {
            return Err(refusal(format!("the copy on node [{source}] is already moving")));
        }
        if !(shard.in_sync.contains(&copy) && self.is_live(from) && self.has_live_primary(shard)) {
            return Err(refusal(format!("the copy on node [{source}] is not started")));
        }
        if let Some(obstacle) = self.obstacle(to, shard, index) {
            return Err(cannot_take(&self.name(to), obstacle));
        }
        start_move(shard, copy, to, rng);
        Ok(())
    }
}

/// The newest undamaged copy that the node was ever given.
pub(super) fn stale_copy_on(shard: &ShardRecord, node: NodeId) -> Option<CopyId> {
    let retired = shard.retired.iter().rfind(|retired| retired.node == node).filter(|retired| !retired.lost);
    shard.copy_on(node).or(retired.map(|retired| retired.copy))
}

fn cannot_take(name: &str, obstacle: Obstacle) -> ApiError {
    refusal(format!("node [{name}] cannot take the copy: {obstacle}"))
}

fn refusal(reason: impl Into<String>) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}
