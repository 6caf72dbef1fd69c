//! The master's part: when to seal, lift the seal, switch, start a target afresh, or give up.

use std::collections::BTreeMap;
use std::time::Duration;

use skerry_model::IndexUuid;

use super::commands::{abort, end, rebuild};
use crate::placement::Fleet;
use crate::state::{DiskLevel, Ending, IndexRecord, Reshard, Seal, ShardRecord, Stage};
use crate::time::Moment;

/// How long requests may be held for a switch. It doubles with every second failure, for clusters that are slow.
const FIRST_SEAL_LIMIT: Duration = Duration::from_millis(350);
/// Less than a read will wait.
const LAST_SEAL_LIMIT: Duration = Duration::from_secs(3);
/// The pause before the next seal is this many times the limit, so that requests flow for most of the time.
const PAUSE_FACTOR: u32 = 4;
const MAX_FAILED_SEALS: u32 = 30;

/// When this master first saw the present seal of each index that is being resharded.
#[derive(Default)]
pub(crate) struct Steering(BTreeMap<IndexUuid, (Seal, Moment)>);

impl Steering {
    /// Moves the reshard on, and says when to look again even if nothing changes.
    pub fn steer(&mut self, index: &mut IndexRecord, fleet: &Fleet) -> Option<Moment> {
        if index.layout.shards.iter().all(|shard| !shard.in_sync.is_empty()) {
            (index.origin, index.restoring) = (None, None);
        }
        if index.all_shards().all(|(_, shard)| fleet.can_trust(shard)) {
            mend(index, fleet);
            self.move_seal(index, fleet);
        } else if is_stranded(index, fleet) {
            abort(index, "the cluster's state was restored while a node with a part of the new layout was away");
        }
        let due = self.due(index, fleet.now);
        if due.is_none() {
            self.0.remove(&index.uuid);
        }
        due.filter(|due| *due > fleet.now)
    }

    /// When the seal should be lifted, or the next may come.
    fn due(&mut self, index: &IndexRecord, now: Moment) -> Option<Moment> {
        let (seal, failures) = (index.seal(), index.reshard.as_ref()?.failed_seals);
        let seen = self.0.entry(index.uuid).or_insert((seal, now));
        if seen.0 != seal {
            *seen = (seal, now);
        }
        let limit = LAST_SEAL_LIMIT.min(FIRST_SEAL_LIMIT * (1 << (failures / 2).min(8)));
        let wait = match (seal.holds(), failures) {
            (true, _) => limit,
            (false, 0) => Duration::ZERO,
            (false, _) => limit * PAUSE_FACTOR,
        };
        Some(seen.1 + wait)
    }

    fn move_seal(&mut self, index: &mut IndexRecord, fleet: &Fleet) {
        let is_due = self.due(index, fleet.now).is_some_and(|due| due <= fleet.now);
        let (seal, is_sound) = (index.seal(), is_sound(index, fleet));
        let Some(Reshard { stages, failed_seals, .. }) = &mut index.reshard else { return };
        let slowest = stages.iter().copied().min().unwrap_or(Stage::Behind);
        match (seal.holds(), slowest) {
            (true, Stage::Complete) if is_sound => switch(index),
            (true, _) if is_due && *failed_seals >= MAX_FAILED_SEALS => {
                abort(index, "the cluster is too busy to switch layouts without holding requests for seconds");
            }
            (true, _) if is_due || !is_sound || slowest == Stage::Behind => {
                stages.fill(Stage::Behind);
                *failed_seals += 1;
                index.set_seal(Seal { is_lifted: true, ..seal });
            }
            (false, Stage::CaughtUp) if is_due && is_sound => {
                index.set_seal(Seal { number: seal.number + 1, is_lifted: false });
            }
            _ => {}
        }
    }
}

/// Whether only a target's doubt holds the reshard up, and may never end. The sources' witnesses would know of a
/// seal, and without one there was no switch, so the target can be given up.
fn is_stranded(index: &IndexRecord, fleet: &Fleet) -> bool {
    let is_away = |node| !fleet.is_live(node) && !fleet.awaits(node);
    let is_stuck = |shard: &ShardRecord| fleet.catalog.doubts(shard) && fleet.witnesses(shard).any(is_away);
    !index.seal().holds()
        && index.shards().all(|(_, shard)| fleet.can_trust(shard))
        && index.all_shards().any(|(_, shard)| is_stuck(shard))
}

/// Starts afresh the targets whose documents are out of reach, and gives up before a disk fills.
fn mend(index: &mut IndexRecord, fleet: &Fleet) {
    let Some(reshard) = &index.reshard else { return };
    let targets = &reshard.target.layout.shards;
    let mut holders = targets.iter().flat_map(|shard| shard.copies.values()).filter_map(|copy| fleet.info(copy.node));
    if let Some(full) = holders.find(|node| node.is_live() && node.disk >= DiskLevel::PastHighWatermark) {
        return abort(index, &format!("the disk of node [{}] is past the high watermark", full.name));
    }
    let is_lost = |shard: &ShardRecord| {
        let mut holders = shard.in_sync.iter().filter_map(|copy| shard.copies.get(copy));
        !shard.in_sync.is_empty() && !holders.any(|copy| fleet.is_live(copy.node))
    };
    let lost: Vec<usize> = (0..targets.len()).filter(|&number| is_lost(&targets[number])).collect();
    lost.into_iter().for_each(|number| rebuild(index, number));
}

/// Whether the switch can be quick, and leaves the documents with as many copies as they have now.
fn is_sound(index: &IndexRecord, fleet: &Fleet) -> bool {
    let Some(Reshard { target, .. }) = &index.reshard else { return false };
    let live_in_sync = |shard: &ShardRecord| {
        shard.copies.iter().filter(|(id, copy)| shard.in_sync.contains(id) && fleet.is_live(copy.node)).count()
    };
    let needed = index.layout.shards.iter().map(live_in_sync).fold(target.wanted_copies(), usize::min).max(1);
    index.all_shards().all(|(_, shard)| fleet.has_live_primary(shard) && shard.successor.is_none())
        && target.layout.shards.iter().all(|shard| live_in_sync(shard) >= needed)
}

fn switch(index: &mut IndexRecord) {
    let highest_source_term = index.highest_term();
    let Some(target) = end(index, Ending::Switched) else { return };
    index.mapping_version = index.mapping_version.next();
    (index.settings, index.mapping, index.layout) = (target.settings, target.mapping, target.layout);
    for shard in &mut index.layout.shards {
        if let Some(primary) = shard.primary.filter(|_| shard.term <= highest_source_term) {
            shard.term = highest_source_term;
            shard.grant(primary.copy, primary.run);
        }
    }
}
