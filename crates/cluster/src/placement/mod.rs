//! Where copies go, and which of them leads.
//!
//! The [`Placer`] edits one index's record at a time. It keeps a tally of all the others, so that the work follows
//! the size of that index and not of the cluster.

mod balance;
mod commands;
mod copies;
mod disruption;
mod explain;
mod fleet;
mod leadership;
mod search_copies;
mod tally;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use serde_json::json;
use skerry_model::settings::IndexSettings;
use skerry_model::{CopyId, IndexUuid, NodeId, ShardId};

pub use disruption::{Dependent, Disruption, disruptions};
pub use explain::{Explanation, NodeVerdict, explain};
pub(crate) use fleet::{Fleet, Site};

use crate::reshard::Steering;
use crate::state::{IndexRecord, ShardRecord};
use crate::time::Moment;
use tally::{Sizes, Tally};

/// Every round that changes something improves the placement, and few are ever needed.
const MAX_ROUNDS: usize = 32;

#[derive(Default)]
pub(crate) struct Placer {
    /// The newest record of each index, written or not.
    indices: BTreeMap<IndexUuid, Arc<IndexRecord>>,
    sizes: Sizes,
    tally: Tally,
    cautions: Cautions,
    /// Indices that wait for room: on a disk, or among the recoveries and moves.
    blocked: BTreeSet<IndexUuid>,
    /// When to look at an index again, or at all of them.
    alarms: BTreeSet<(Moment, Option<IndexUuid>)>,
    due: BTreeSet<IndexUuid>,
    steering: Steering,
}

/// What went wrong lately. A new master starts without it.
#[derive(Default)]
struct Cautions {
    /// Until when a shard gets no copy on the node of its last failure.
    barred: BTreeMap<ShardId, Moment>,
    /// Until when a node is given no primary that could stay where it is.
    unsteady: BTreeMap<NodeId, Moment>,
}

impl Placer {
    /// Takes note of an index's newest record, or that it has none.
    pub fn track(&mut self, uuid: IndexUuid, record: Option<Arc<IndexRecord>>) {
        let before = self.untrack(uuid);
        let Some(record) = record else {
            return before.map_or((), |_| self.review_all());
        };
        let after = self.sizes.tally_of(&record);
        self.tally.add(&after);
        self.indices.insert(uuid, record);
        let Some(before) = before else { return };
        if after.moves < before.moves || after.copies() < before.copies() {
            self.review_all();
        } else if after.builds_less_than(&before) {
            self.review_blocked();
        }
    }

    fn untrack(&mut self, uuid: IndexUuid) -> Option<Tally> {
        let tally = self.sizes.tally_of(&*self.indices.remove(&uuid)?);
        self.tally.subtract(&tally);
        Some(tally)
    }

    pub fn forget_indices(&mut self) {
        self.indices.clear();
        self.tally = Tally::default();
    }

    pub fn resize(&mut self, sizes: impl IntoIterator<Item = (ShardId, u64)>, exists: impl Fn(IndexUuid) -> bool) {
        self.sizes.update(sizes, exists);
        self.tally = Tally::default();
        for index in self.indices.values() {
            self.tally.add(&self.sizes.tally_of(index));
        }
        self.review_all();
    }

    pub fn holds_copies(&self, node: NodeId) -> bool {
        self.tally.load(node).copies > 0
    }

    pub fn distrust(&mut self, node: NodeId, until: Moment) {
        self.cautions.unsteady.insert(node, until);
        self.alarms.insert((until, None));
    }

    pub fn review_all(&mut self) {
        self.due.extend(self.indices.keys());
    }

    pub fn review_blocked(&mut self) {
        self.due.append(&mut self.blocked);
    }

    /// The indices whose plan may have changed since it was made.
    pub fn take_due(&mut self, now: Moment) -> BTreeSet<IndexUuid> {
        while let Some(&(_, index)) = self.alarms.first().filter(|(at, _)| *at <= now) {
            self.alarms.pop_first();
            self.cautions.barred.retain(|_, until| *until > now);
            self.cautions.unsteady.retain(|_, until| *until > now);
            match index {
                Some(uuid) => self.due.extend([uuid]),
                None => self.review_all(),
            }
        }
        std::mem::take(&mut self.due)
    }

    /// Makes every change to the index's shards that can be made now.
    pub fn plan(&mut self, index: &mut IndexRecord, fleet: &Fleet, rng: &mut Rng) {
        // A promotion may be all that a reshard was waiting for, and nothing else would have it looked at again.
        for _ in 0..if index.reshard.is_some() { 2 } else { 1 } {
            self.steer_and_place(index, fleet, rng);
        }
    }

    fn steer_and_place(&mut self, index: &mut IndexRecord, fleet: &Fleet, rng: &mut Rng) {
        let alarm = self.steering.steer(index, fleet);
        self.alarms.extend(alarm.map(|at| (at, Some(index.uuid))));
        // A copy that moves leaves its log behind, which the targets need.
        self.plan_layout(index, index.reshard.is_none(), fleet, rng);
        if let Some(target) = index.target_mut() {
            self.plan_layout(target, false, fleet, rng);
        }
    }

    fn plan_layout(&mut self, index: &mut IndexRecord, may_rebalance: bool, fleet: &Fleet, rng: &mut Rng) {
        expand_replicas(index, fleet);
        let mut planner = self.planner(index, fleet, rng);
        for _ in 0..MAX_ROUNDS {
            // Primaries come first and balancing last, so that each step sees all that the one before placed.
            let steps = [
                Planner::settle_primary,
                Planner::settle_copies,
                Planner::reseat_new_copies,
                Planner::settle_search_copies,
            ];
            let changed = steps.map(|step| planner.for_each_shard(index, step));
            if !(changed.contains(&true) || (may_rebalance && planner.for_each_shard(index, Planner::rebalance))) {
                break;
            }
        }
        let Planner { is_blocked, grace_ends, .. } = planner;
        if is_blocked {
            self.blocked.insert(index.uuid);
        }
        self.alarms.extend(grace_ends.map(|at| (at, Some(index.uuid))));
    }

    fn planner<'a>(&'a self, index: &IndexRecord, fleet: &'a Fleet, rng: &'a mut Rng) -> Planner<'a> {
        let mut elsewhere = self.tally.clone();
        if let Some(tracked) = self.indices.get(&index.uuid) {
            elsewhere.subtract(&self.sizes.tally_of(tracked));
        }
        Planner {
            fleet,
            sizes: &self.sizes,
            cautions: &self.cautions,
            elsewhere,
            siblings: self.sizes.tally_of(index),
            wanted_copies: index.wanted_copies(),
            starts_from_seed: index.is_being_seeded(),
            index_name: index.name.clone(),
            settings: index.settings.clone(),
            new_copies: BTreeSet::new(),
            is_blocked: false,
            grace_ends: None,
            rng,
        }
    }
}

/// The work on one index. Its steps are in `leadership`, `copies` and `balance`.
struct Planner<'a> {
    fleet: &'a Fleet<'a>,
    sizes: &'a Sizes,
    cautions: &'a Cautions,
    /// The other indices.
    elsewhere: Tally,
    /// This index, without the shard that a step is working on.
    siblings: Tally,
    wanted_copies: usize,
    starts_from_seed: bool,
    index_name: String,
    settings: Arc<IndexSettings>,
    /// No node has heard of these yet, so they move for free.
    new_copies: BTreeSet<CopyId>,
    is_blocked: bool,
    grace_ends: Option<Moment>,
    rng: &'a mut Rng,
}

impl Planner<'_> {
    /// Runs a step on each shard whose record can be trusted, and says whether it changed any.
    fn for_each_shard(&mut self, index: &mut IndexRecord, step: fn(&mut Self, ShardId, &mut ShardRecord)) -> bool {
        let mut changed = false;
        for number in 0..index.layout.shards.len() {
            let id = index.shard_id(number as u32);
            let shard = &mut index.layout.shards[number];
            if self.fleet.can_trust(shard) {
                let before = shard.clone();
                self.siblings.count(shard, self.sizes.of(id), -1);
                step(self, id, shard);
                self.siblings.count(shard, self.sizes.of(id), 1);
                changed |= *shard != before;
            }
        }
        changed
    }
}

fn expand_replicas(index: &mut IndexRecord, fleet: &Fleet) {
    let Some(range) = index.settings.auto_expand_replicas.filter(|_| !fleet.awaits_anyone()) else { return };
    // A node that is only restarting still counts, or its copies would be dropped and built again.
    let may_return = |node| {
        !fleet.is_live(node)
            && fleet.now < fleet.grace_ends(node, index.settings.node_left_delayed_timeout)
            && index.shards().any(|(_, shard)| shard.copy_on(node).is_some())
    };
    let counts = |node: &&NodeId| fleet.unfitness(**node, &index.settings).is_none() || may_return(**node);
    let data_nodes = fleet.sites.keys().filter(counts).count();
    let replicas = range.replicas(data_nodes as u32);
    if replicas != index.settings.number_of_replicas
        && let Ok(settings) = index.settings.updated(&json!({ "number_of_replicas": replicas }))
    {
        index.settings = Arc::new(settings);
    }
}
