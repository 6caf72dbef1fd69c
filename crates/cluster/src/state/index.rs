//! One index's record.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skerry_model::mapping::Mapping;
use skerry_model::routing::Division;
use skerry_model::settings::IndexSettings;
use skerry_model::{IndexUuid, LayoutId, MappingVersion, ShardId, Term};

use super::{
    Catalog, EndedReshard, FirstDocuments, Origin, RecentRequests, Reshard, Restoring, Revision, Seal, ShardRecord,
};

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
    /// Set until every shard has taken its first documents from there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// Likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restoring: Option<Restoring>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reshard: Option<Reshard>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_reshard: Option<EndedReshard>,
}

/// One division of an index into shards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub id: LayoutId,
    /// The same in every layout of an index.
    pub routing_shards: u32,
    /// By shard number.
    pub shards: Vec<ShardRecord>,
}

impl Layout {
    pub fn division(&self) -> Division {
        Division { routing_shards: self.routing_shards, shards: self.shards.len() as u32 }
    }
}

impl IndexRecord {
    /// A record that was never written, whose shards have no copies yet.
    pub fn new(uuid: IndexUuid, name: String, settings: IndexSettings, mapping: Mapping, created_ms: u64) -> Self {
        let shards = vec![ShardRecord::default(); settings.number_of_shards as usize];
        let layout = Layout { id: LayoutId::default(), routing_shards: settings.number_of_routing_shards, shards };
        Self {
            uuid,
            name,
            revision: Revision::default(),
            created_ms,
            settings: Arc::new(settings),
            mapping: Arc::new(mapping),
            mapping_version: MappingVersion(1),
            layout,
            closed: false,
            recent_requests: RecentRequests::default(),
            origin: None,
            restoring: None,
            reshard: None,
            last_reshard: None,
        }
    }

    /// Has a new record's shards start with documents, which keep the routing that placed them.
    #[must_use]
    pub fn starting_with(mut self, documents: Option<FirstDocuments>) -> Self {
        match documents {
            Some(FirstDocuments::OfIndex(origin)) => {
                (self.layout.routing_shards, self.origin) = (origin.division.routing_shards, Some(origin));
            }
            Some(FirstDocuments::OfSnapshot(restoring)) => {
                (self.layout.routing_shards, self.restoring) = (restoring.routing_shards, Some(restoring));
            }
            None => {}
        }
        self
    }

    /// Whether some shard has yet to take its first documents.
    pub fn is_being_seeded(&self) -> bool {
        self.origin.is_some() || self.restoring.is_some()
    }

    pub fn as_origin(&self) -> Origin {
        let (division, mapping_version) = (self.layout.division(), self.mapping_version);
        Origin { index: self.uuid, layout: self.layout.id, division, mapping_version, reanalyse: false }
    }

    /// Such a shard has one copy, which must be built before it is opened.
    pub fn awaits_seed(&self, shard: &ShardRecord) -> bool {
        self.is_being_seeded() && shard.in_sync.is_empty()
    }

    /// The index as its reshard will leave it.
    pub fn target(&self) -> Option<&IndexRecord> {
        self.reshard.as_ref().map(|reshard| &*reshard.target)
    }

    pub(crate) fn target_mut(&mut self) -> Option<&mut IndexRecord> {
        self.reshard.as_mut().map(|reshard| &mut *reshard.target)
    }

    pub(crate) fn is_target_in_doubt(&self, catalog: &Catalog) -> bool {
        self.target().is_some_and(|target| target.layout.shards.iter().any(|shard| catalog.doubts(shard)))
    }

    /// The index as it is, and then as its reshard will leave it.
    pub fn versions(&self) -> impl Iterator<Item = &IndexRecord> {
        std::iter::once(self).chain(self.target())
    }

    pub fn with_layout(&self, id: LayoutId) -> Option<&IndexRecord> {
        self.versions().find(|index| index.layout.id == id)
    }

    pub(crate) fn with_layout_mut(&mut self, id: LayoutId) -> Option<&mut IndexRecord> {
        if self.layout.id == id { Some(self) } else { self.target_mut().filter(|target| target.layout.id == id) }
    }

    /// The last that was started, whatever became of it.
    pub fn newest_layout(&self) -> LayoutId {
        let ended = self.last_reshard.as_ref().map(|ended| ended.layout);
        self.versions().map(|index| index.layout.id).chain(ended).max().unwrap_or_default()
    }

    /// All shards of a layout are sealed together.
    pub fn seal(&self) -> Seal {
        self.layout.shards.iter().map(|shard| shard.seal).max().unwrap_or_default()
    }

    pub(crate) fn set_seal(&mut self, seal: Seal) {
        self.layout.shards.iter_mut().for_each(|shard| shard.seal = seal);
    }

    pub(crate) fn highest_term(&self) -> Term {
        self.layout.shards.iter().map(|shard| shard.term).max().unwrap_or_default()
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

    /// Those of a layout that is being built too.
    pub fn all_shards(&self) -> impl Iterator<Item = (ShardId, &ShardRecord)> {
        self.versions().flat_map(IndexRecord::shards)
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
            && (self.closed, &self.restoring) == (original.closed, &original.restoring)
            && (&self.origin, &self.reshard, &self.last_reshard)
                == (&original.origin, &original.reshard, &original.last_reshard)
    }

    /// Rises when a reshard starts and when it ends. Records of one era have the same layouts.
    fn era(&self) -> (LayoutId, bool) {
        (self.newest_layout(), self.reshard.is_none())
    }

    /// The last restoration after which all of the record was known to be the newest that anyone had acted on.
    pub fn confirmed_after(&self) -> u64 {
        self.all_shards().map(|(_, shard)| shard.confirmed_after).min().unwrap_or(0)
    }

    /// Whose layouts are the later. A switch that the store lost before any copy acted on it never happened, and a
    /// record that was confirmed since outranks it.
    pub fn compare_layouts(&self, other: &IndexRecord) -> Ordering {
        let confirmed = self.confirmed_after().cmp(&other.confirmed_after());
        let confirmed = if self.layout.id == other.layout.id { Ordering::Equal } else { confirmed };
        confirmed.then(self.era().cmp(&other.era()))
    }

    pub(crate) fn covers(&self, other: &IndexRecord) -> bool {
        let covers_shard = |(id, theirs): (ShardId, &ShardRecord)| {
            self.with_layout(id.layout).and_then(|it| it.shard(id)).is_none_or(|own| own.covers(theirs))
        };
        self.revision.can_follow(other.revision)
            && self.mapping_version >= other.mapping_version
            && self.compare_layouts(other).is_ge()
            && other.all_shards().all(covers_shard)
    }

    /// All that two histories know: the later layouts, the newer mapping, and for each shard the later record of it.
    pub(crate) fn merged(&self, other: &IndexRecord) -> IndexRecord {
        let order = self.compare_layouts(other).then(self.revision.counter.cmp(&other.revision.counter));
        let (later, earlier) = if order.is_ge() { (self, other) } else { (other, self) };
        let mut merged = IndexRecord { revision: self.revision.merged(other.revision), ..later.clone() };
        for earlier in earlier.versions() {
            if let Some(merged) = merged.with_layout_mut(earlier.layout.id) {
                merged.absorb(earlier);
            }
        }
        merged.mapping_version = merged.mapping_version.max(earlier.mapping_version);
        merged
    }

    /// Takes what is newer from another record of the same layout.
    fn absorb(&mut self, other: &IndexRecord) {
        if other.mapping_version > self.mapping_version {
            (self.mapping, self.mapping_version) = (other.mapping.clone(), other.mapping_version);
        }
        for (shard, other) in self.layout.shards.iter_mut().zip(&other.layout.shards) {
            *shard = shard.merged(other);
        }
    }
}
