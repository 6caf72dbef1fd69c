//! Tells the master how full this node is, but only when that has changed enough to matter.

use std::collections::BTreeMap;

use skerry_model::ShardId;

use super::message::ToMaster;
use crate::state::DiskUsage;

/// A copy is reported again when it has changed by this much, and by a tenth.
const MIN_SIZE_STEP_BYTES: u64 = 16 << 20;

/// Holds what was last worth reporting, for the next master.
#[derive(Default)]
pub(super) struct Usage {
    disk: Option<DiskUsage>,
    sizes: BTreeMap<ShardId, u64>,
}

impl Usage {
    pub fn on_disk(&mut self, disk: DiskUsage) -> Option<ToMaster> {
        let is_news = self.disk.is_none_or(|known| {
            known.total_bytes != disk.total_bytes
                || known.available_bytes.abs_diff(disk.available_bytes) > known.available_bytes / 100
        });
        is_news.then(|| ToMaster::Disk(*self.disk.insert(disk)))
    }

    pub fn on_sizes(&mut self, sizes: BTreeMap<ShardId, u64>) -> Option<ToMaster> {
        self.sizes.retain(|shard, _| sizes.contains_key(shard));
        let is_news = |(shard, bytes): &(ShardId, u64)| {
            let known = self.sizes.get(shard).copied().unwrap_or(0);
            known.abs_diff(*bytes) > MIN_SIZE_STEP_BYTES.max(known / 10)
        };
        let news: Vec<_> = sizes.into_iter().filter(is_news).collect();
        self.sizes.extend(news.iter().copied());
        (!news.is_empty()).then_some(ToMaster::Sizes(news))
    }

    pub fn everything(&self) -> impl Iterator<Item = ToMaster> + use<> {
        let sizes = (!self.sizes.is_empty()).then(|| ToMaster::Sizes(self.sizes.clone().into_iter().collect()));
        self.disk.map(ToMaster::Disk).into_iter().chain(sizes)
    }
}
