//! What taking a node away would cost: for a moment (a restart), or for good (a drain).

use std::collections::BTreeMap;

use skerry_model::units::format_bytes;
use skerry_model::{CopyId, NodeId};

use super::{Fleet, Placer};
use crate::state::{Allocation, ClusterState, IndexRecord, Presence, ShardRecord};

/// What depends on the node, or the past nodes, of one name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Disruption {
    pub is_live: bool,
    pub is_draining: bool,
    pub version: String,
    /// Read-only copies do not count.
    pub copies: u32,
    /// Shards that would stop serving with the node, and will not once another copy is in sync.
    pub blocked_by: Vec<Dependent>,
    /// Shards that would stop serving with the node however long it waits.
    pub downtime: Vec<Dependent>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dependent {
    pub index: String,
    pub shard: u32,
    pub reason: String,
}

/// By node name.
pub fn disruptions(state: &ClusterState) -> BTreeMap<String, Disruption> {
    let fleet = Fleet::of(state);
    let mut found = BTreeMap::<String, Disruption>::new();
    for info in state.nodes.values() {
        let disruption = found.entry(info.name.clone()).or_default();
        if !disruption.is_live {
            (disruption.is_live, disruption.version) = (info.is_live(), info.version.clone());
        }
    }
    for name in &state.catalog.draining {
        found.entry(name.clone()).or_default().is_draining = true;
    }
    for index in state.indices_by_name() {
        // A target that stops is built again, so it blocks nothing. But it will be the index once it is whole.
        for (_, shard) in index.target().into_iter().flat_map(IndexRecord::shards) {
            shard.copies.values().for_each(|copy| found.entry(fleet.name(copy.node)).or_default().copies += 1);
        }
        for (id, shard) in index.shards() {
            for (&copy, record) in &shard.copies {
                let disruption = found.entry(fleet.name(record.node)).or_default();
                disruption.copies += 1;
                if !fleet.is_live(record.node) || !is_indispensable(&fleet, shard, copy) {
                    continue;
                }
                let (list, reason) = match second_copy(&fleet, index, shard, copy) {
                    Some(reason) => (&mut disruption.blocked_by, reason),
                    None => (&mut disruption.downtime, "the shard can have no other copy".to_owned()),
                };
                list.push(Dependent { index: index.name.clone(), shard: id.number, reason });
            }
        }
    }
    found
}

fn is_indispensable(fleet: &Fleet, shard: &ShardRecord, copy: CopyId) -> bool {
    let can_take_over = |other: &CopyId| {
        *other != copy && shard.copies.get(other).is_some_and(|other| fleet.presence(other.node) == Presence::Live)
    };
    shard.in_sync.contains(&copy) && (fleet.catalog.doubts(shard) || !shard.in_sync.iter().any(can_take_over))
}

/// What stands between the shard and a second copy that could lead, unless none is to be expected.
fn second_copy(fleet: &Fleet, index: &IndexRecord, shard: &ShardRecord, copy: CopyId) -> Option<String> {
    if fleet.catalog.doubts(shard) {
        return Some("its record is being restored from the volumes".to_owned());
    }
    let others = shard.copies.iter().filter(|(other, _)| **other != copy);
    let Some((_, other)) = others.max_by_key(|(_, other)| fleet.is_live(other.node)) else {
        let has_place = fleet.sites.keys().any(|&node| fleet.obstacle(node, shard, &index.settings).is_none());
        let is_due = index.wanted_copies() > 1 && has_place && fleet.settings.allocation == Allocation::All;
        return is_due.then(|| "its replica is about to be built".to_owned());
    };
    let condition = match fleet.presence(other.node) {
        Presence::Live => "is still catching up",
        Presence::Leaving => "is shutting down",
        Presence::Gone => "is not in the cluster",
    };
    Some(format!("its other copy, on node [{}], {condition}", fleet.name(other.node)))
}

impl Placer {
    /// Why the nodes that the fleet's catalog drains cannot be emptied, if they cannot.
    pub fn drain_obstacle(&self, fleet: &Fleet) -> Option<String> {
        let is_draining = |node: NodeId| fleet.catalog.draining.contains(&fleet.name(node));
        let (mut bytes, mut takers) = (0, BTreeMap::new());
        for index in self.indices.values() {
            let shards = index.shards().filter(|(_, shard)| shard.copies.values().any(|copy| is_draining(copy.node)));
            for (id, shard) in shards {
                if fleet.settings.allocation != Allocation::All {
                    return Some("the setting cluster.routing.allocation.enable forbids moving copies".to_owned());
                }
                let can_hold = |node: &NodeId| match fleet.unfitness(*node, &index.settings) {
                    None if shard.copy_on(*node).is_some() => true,
                    _ => fleet.obstacle(*node, shard, &index.settings).is_none(),
                };
                let places: Vec<_> = fleet.sites.keys().copied().filter(can_hold).collect();
                let needed = index.settings.auto_expand_replicas.map_or(index.wanted_copies(), |n| n.min as usize + 1);
                if places.len() < needed {
                    return Some(format!(
                        "index [{}] needs {needed} copies of each shard, and {} of the other nodes can hold one",
                        index.name,
                        places.len()
                    ));
                }
                let leaving = shard.copies.values().filter(|copy| is_draining(copy.node)).count();
                bytes += self.sizes.of(id) * leaving as u64;
                takers.extend(places.into_iter().map(|node| (node, fleet.room_bytes(node))));
            }
        }
        let room = takers.into_values().fold(0, u64::saturating_add);
        (bytes > room).then(|| {
            let (bytes, room) = (format_bytes(bytes), format_bytes(room));
            format!("{bytes} must move, and the other nodes have {room} below their high disk watermark")
        })
    }
}
