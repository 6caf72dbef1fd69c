//! How much each node holds.

use std::collections::BTreeMap;

use skerry_model::{IndexUuid, NodeId, ShardId};

use crate::state::{IndexRecord, ShardRecord};

/// Below this, the number of copies matters more than their size.
const MIN_COPY_WEIGHT_BYTES: i64 = 256 << 20;

#[derive(Default)]
pub(super) struct Sizes {
    bytes: BTreeMap<ShardId, u64>,
    mean_bytes: i64,
}

impl Sizes {
    pub fn update(&mut self, sizes: impl IntoIterator<Item = (ShardId, u64)>, exists: impl Fn(IndexUuid) -> bool) {
        self.bytes.extend(sizes);
        self.bytes.retain(|shard, _| exists(shard.index));
        self.mean_bytes = (self.bytes.values().sum::<u64>() / self.bytes.len().max(1) as u64) as i64;
    }

    pub fn of(&self, shard: ShardId) -> u64 {
        self.bytes.get(&shard).copied().unwrap_or(0)
    }

    /// What a copy weighs before its own bytes are added. With the mean, count and size weigh the same.
    pub fn copy_weight(&self) -> i64 {
        self.mean_bytes.max(MIN_COPY_WEIGHT_BYTES)
    }

    pub fn tally_of(&self, index: &IndexRecord) -> Tally {
        let mut tally = Tally::default();
        for (id, shard) in index.all_shards() {
            tally.count(shard, self.of(id), 1);
        }
        tally
    }
}

/// A copy or a primary that is moving counts where it is going.
#[derive(Clone, Default)]
pub(super) struct Tally {
    loads: BTreeMap<NodeId, Load>,
    pub moves: i64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub copies: i64,
    pub bytes: i64,
    pub primaries: i64,
    /// Copies that are not in sync yet, and their bytes.
    pub building: i64,
    pub building_bytes: i64,
}

impl Load {
    pub fn plus(self, other: Load, times: i64) -> Load {
        Load {
            copies: self.copies + times * other.copies,
            bytes: self.bytes + times * other.bytes,
            primaries: self.primaries + times * other.primaries,
            building: self.building + times * other.building,
            building_bytes: self.building_bytes + times * other.building_bytes,
        }
    }
}

impl Tally {
    pub fn load(&self, node: NodeId) -> Load {
        self.loads.get(&node).copied().unwrap_or_default()
    }

    pub fn copies(&self) -> i64 {
        self.loads.values().map(|load| load.copies).sum()
    }

    pub fn builds_less_than(&self, other: &Tally) -> bool {
        other.loads.iter().any(|(&node, load)| self.load(node).building < load.building)
    }

    pub fn add(&mut self, other: &Tally) {
        self.combine(other, 1);
    }

    pub fn subtract(&mut self, other: &Tally) {
        self.combine(other, -1);
    }

    fn combine(&mut self, other: &Tally, times: i64) {
        self.moves += times * other.moves;
        for (&node, &load) in &other.loads {
            self.shift(node, load, times);
        }
    }

    /// Counts a shard in (`times` is 1) or out (-1).
    pub fn count(&mut self, shard: &ShardRecord, bytes: u64, times: i64) {
        let leader = shard.successor.or(shard.primary.map(|primary| primary.copy));
        let leader = leader.map(|copy| shard.replacement_of(copy).unwrap_or(copy));
        for (&id, copy) in shard.copies.iter().filter(|(id, _)| shard.replacement_of(**id).is_none()) {
            let building = i64::from(!shard.in_sync.is_empty() && !shard.in_sync.contains(&id));
            let (bytes, primaries) = (bytes as i64, i64::from(leader == Some(id)));
            let load = Load { copies: 1, bytes, primaries, building, building_bytes: building * bytes };
            self.shift(copy.node, load, times);
            self.moves += times * i64::from(copy.replaces.is_some());
        }
    }

    fn shift(&mut self, node: NodeId, by: Load, times: i64) {
        let load = self.load(node).plus(by, times);
        if load.copies == 0 {
            self.loads.remove(&node);
        } else {
            self.loads.insert(node, load);
        }
    }
}
