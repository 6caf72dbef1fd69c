//! One index's record.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skerry_model::mapping::Mapping;
use skerry_model::settings::IndexSettings;
use skerry_model::{IndexUuid, LayoutId, MappingVersion, ShardId};

use super::{RecentRequests, Revision, ShardRecord};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexRecord {
    pub uuid: IndexUuid,
    pub name: String,
    pub revision: Revision,
    pub created_ms: u64,
    pub settings: Arc<IndexSettings>,
    pub mapping: Arc<Mapping>,
    pub mapping_version: MappingVersion,
    pub layout: Layout,
    /// A closed index keeps its copies, and refuses reads and writes.
    pub closed: bool,
    pub recent_requests: RecentRequests,
}

/// One division of an index into shards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub id: LayoutId,
    /// By shard number.
    pub shards: Vec<ShardRecord>,
}

impl IndexRecord {
    /// A record that was never written, whose shards have no copies yet.
    pub fn new(uuid: IndexUuid, name: String, settings: IndexSettings, mapping: Mapping, created_ms: u64) -> Self {
        let shards = vec![ShardRecord::default(); settings.number_of_shards as usize];
        Self {
            uuid,
            name,
            revision: Revision::default(),
            created_ms,
            settings: Arc::new(settings),
            mapping: Arc::new(mapping),
            mapping_version: MappingVersion(1),
            layout: Layout { id: LayoutId::default(), shards },
            closed: false,
            recent_requests: RecentRequests::default(),
        }
    }

    pub fn shard_id(&self, number: u32) -> ShardId {
        ShardId { index: self.uuid, layout: self.layout.id, number }
    }

    pub fn shard(&self, id: ShardId) -> Option<&ShardRecord> {
        self.layout.shards.get(id.number as usize).filter(|_| id == self.shard_id(id.number))
    }

    pub fn shards(&self) -> impl Iterator<Item = (ShardId, &ShardRecord)> {
        (0..).zip(&self.layout.shards).map(|(number, shard)| (self.shard_id(number), shard))
    }

    /// How many copies each shard should have, its primary included.
    pub fn wanted_copies(&self) -> usize {
        1 + self.settings.number_of_replicas as usize
    }

    /// Whether an edited clone is still what it was cloned from. It does not walk the mapping.
    pub(crate) fn is_same_as(&self, original: &IndexRecord) -> bool {
        Arc::ptr_eq(&self.mapping, &original.mapping)
            && Arc::ptr_eq(&self.settings, &original.settings)
            && (&self.name, &self.layout) == (&original.name, &original.layout)
            && self.closed == original.closed
    }

    pub(crate) fn covers(&self, other: &IndexRecord) -> bool {
        self.revision.can_follow(other.revision)
            && self.mapping_version >= other.mapping_version
            && self.layout.shards.iter().zip(&other.layout.shards).all(|(this, other)| this.covers(other))
    }

    /// All that two histories know: the newer mapping, and for each shard the later record of it.
    pub(crate) fn merged(&self, other: &IndexRecord) -> IndexRecord {
        let (longer, shorter) =
            if self.revision.counter >= other.revision.counter { (self, other) } else { (other, self) };
        let mut merged = longer.clone();
        if shorter.mapping_version > longer.mapping_version {
            merged.mapping = shorter.mapping.clone();
            merged.mapping_version = shorter.mapping_version;
        }
        for (shard, other) in merged.layout.shards.iter_mut().zip(&shorter.layout.shards) {
            let in_sync_version = shard.in_sync_version.max(other.in_sync_version);
            if (other.term, other.in_sync_version) > (shard.term, shard.in_sync_version) {
                shard.clone_from(other);
            }
            shard.in_sync_version = in_sync_version;
        }
        merged
    }
}
