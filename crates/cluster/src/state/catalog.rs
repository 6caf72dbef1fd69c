//! The record of names. Writing it is the commit point of creating or deleting an index, an alias, a data
//! stream or a resource.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skerry_model::IndexUuid;

use super::{
    AliasTargets, DataStream, RecentRequests, RecordKey, ResourceId, ResourceKind, ResourceNames, Revision,
    ShardRecord, StoredSettings,
};

/// A node that was away for more deletions than this keeps the forgotten indices' files, as unknown data.
const MAX_TOMBSTONES: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalog {
    pub revision: Revision,
    /// Empty until the first master has written the catalog.
    pub cluster_uuid: String,
    pub names: BTreeMap<String, IndexUuid>,
    pub aliases: BTreeMap<String, AliasTargets>,
    /// The counter of the write that last changed each alias, which tells whose version two histories keep.
    pub aliases_changed: BTreeMap<String, u64>,
    pub streams: BTreeMap<String, DataStream>,
    pub resources: ResourceNames,
    /// Deleted indices, each with the counter of the write that deleted it.
    pub tombstones: BTreeMap<IndexUuid, u64>,
    /// Tombstones up to this counter were dropped, so an older catalog is no proof that an index should exist.
    pub forgotten_through: u64,
    /// How often the store was found to have lost records that a volume held.
    pub restorations: u64,
    pub settings: StoredSettings,
    /// The names of the nodes that are being emptied.
    pub draining: BTreeSet<String>,
    pub recent_requests: RecentRequests,
}

impl Catalog {
    /// Whether the shard's record may be older than one on a volume that has not reported yet.
    pub fn doubts(&self, shard: &ShardRecord) -> bool {
        shard.confirmed_after < self.restorations
    }

    /// Deletes indices, in the write that follows this revision.
    pub(crate) fn bury(&mut self, indices: &[IndexUuid]) {
        let counter = self.revision.counter + 1;
        self.tombstones.extend(indices.iter().map(|&uuid| (uuid, counter)));
        self.names.retain(|_, uuid| !self.tombstones.contains_key(uuid));
        self.drop_dangling_names();
        self.forgotten_through = self.forgotten_through.max(forget_oldest(&mut self.tombstones));
    }

    /// Points a resource's name at a record, or at none, in the write that follows this revision.
    pub(crate) fn set_resource(&mut self, kind: ResourceKind, name: &str, id: Option<ResourceId>) {
        self.resources.set(kind, name, id, self.revision.counter + 1);
        self.forgotten_through = self.forgotten_through.max(forget_oldest(&mut self.resources.retired));
    }

    /// Notes that the write that follows this revision changes these aliases.
    pub(super) fn touch_aliases<'a>(&mut self, names: impl Iterator<Item = &'a String>) {
        let counter = self.revision.counter + 1;
        self.aliases_changed.extend(names.map(|name| (name.clone(), counter)));
        self.forgotten_through = self.forgotten_through.max(forget_oldest(&mut self.aliases_changed));
    }

    /// Whether it lacks the change to an alias that the write with this counter made.
    pub(super) fn is_behind_on(&self, alias: &str, counter: u64) -> bool {
        counter > self.forgotten_through && self.aliases_changed.get(alias).is_none_or(|&own| own < counter)
    }

    /// The records that it names.
    pub(crate) fn named_keys(&self) -> impl Iterator<Item = RecordKey> {
        self.names.values().copied().map(RecordKey::Index).chain(self.resources.ids().map(RecordKey::Resource))
    }

    pub(crate) fn covers(&self, other: &Catalog) -> bool {
        // An equal revision proves nothing: two histories that were merged keep the revision of one.
        if other.revision.counter < self.forgotten_through {
            return true;
        }
        let is_buried = |uuid| self.tombstones.contains_key(uuid);
        self.revision.can_follow(other.revision)
            && self.restorations >= other.restorations
            && other.tombstones.iter().all(|(uuid, &counter)| is_buried(uuid) || counter <= self.forgotten_through)
            && other.aliases_changed.iter().all(|(name, &counter)| !self.is_behind_on(name, counter))
            && self.resources.covers(&other.resources, self.forgotten_through)
            && other.names.iter().all(|(name, uuid)| is_buried(uuid) || self.has(name, *uuid))
    }

    fn has(&self, name: &str, uuid: IndexUuid) -> bool {
        self.names.get(name) == Some(&uuid) || self.name_of(uuid).is_some()
    }

    pub(crate) fn name_of(&self, uuid: IndexUuid) -> Option<&String> {
        self.names.iter().find(|(_, named)| **named == uuid).map(|(name, _)| name)
    }

    /// All that two histories know. If each has its own index of some name, the longer history keeps the name.
    pub(crate) fn merged(&self, other: &Catalog) -> Catalog {
        let (longer, shorter) =
            if self.revision.counter >= other.revision.counter { (self, other) } else { (other, self) };
        let mut merged = longer.clone();
        if longer.covers(shorter) {
            return merged;
        }
        merged.revision = self.revision.merged(other.revision);
        // A master with an empty volume starts a history of its own, which may even grow longer than the true one.
        if longer.cluster_uuid != shorter.cluster_uuid && longer.names.len() < shorter.names.len() {
            (merged.cluster_uuid, merged.settings) = (shorter.cluster_uuid.clone(), shorter.settings.clone());
        }
        merged.restorations = longer.restorations.max(shorter.restorations);
        merged.tombstones.extend(&shorter.tombstones);
        merged.names.retain(|_, uuid| !merged.tombstones.contains_key(uuid));
        for (name, &uuid) in &shorter.names {
            if !merged.tombstones.contains_key(&uuid) && !merged.has(name, uuid) {
                let is_taken = merged.knows(name);
                merged.names.insert(if is_taken { format!("recovered-{uuid}") } else { name.clone() }, uuid);
            }
        }
        merged.absorb_names(shorter, |index| !longer.knows(index));
        merged.resources.absorb(&shorter.resources, merged.revision.counter + 1);
        merged
    }
}

/// Drops the oldest tombstones, and returns the newest counter among them. Those of one write go together, and those
/// of the last write always stay.
fn forget_oldest<K: Ord>(tombstones: &mut BTreeMap<K, u64>) -> u64 {
    let mut counters: Vec<u64> = tombstones.values().copied().collect();
    counters.sort_unstable();
    let Some(&oldest_kept) = counters.iter().rev().nth(MAX_TOMBSTONES - 1) else { return 0 };
    tombstones.retain(|_, counter| *counter >= oldest_kept);
    counters.into_iter().rfind(|&counter| counter < oldest_kept).unwrap_or(0)
}
