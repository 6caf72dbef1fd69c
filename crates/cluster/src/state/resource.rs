//! Named definitions, such as templates and pipelines.
//!
//! Each has a record of its own that never changes. Putting one writes a new record and then points the catalog at
//! it, so the catalog is the commit point, and a name is never seen without its definition.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Revision;

/// Each kind has its own names. The cluster stores a body without looking into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResourceKind {
    IndexTemplate,
    ComponentTemplate,
    LegacyTemplate,
    Pipeline,
    Plugin,
    LifecyclePolicy,
    SnapshotRepository,
    SnapshotPolicy,
    Role,
    User,
    ApiKey,
}

/// One version of one resource, and so a key for caching what is compiled from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ResourceId(pub u64);

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub id: ResourceId,
    pub revision: Revision,
    pub body: Value,
}

/// What a name must stand for if a put is to happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Replacing {
    Anything,
    Nothing,
    Version(ResourceId),
}

/// The catalog's part: which record each name stands for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ResourceNames {
    current: BTreeMap<ResourceKind, BTreeMap<String, ResourceId>>,
    /// Versions that were replaced or deleted, each with the counter of the write that did it.
    pub(super) retired: BTreeMap<ResourceId, u64>,
}

pub type Resources = BTreeMap<ResourceId, Arc<Resource>>;

impl ResourceNames {
    pub fn get(&self, kind: ResourceKind, name: &str) -> Option<ResourceId> {
        self.current.get(&kind)?.get(name).copied()
    }

    pub fn of_kind(&self, kind: ResourceKind) -> impl Iterator<Item = (&str, ResourceId)> {
        self.current.get(&kind).into_iter().flatten().map(|(name, &id)| (name.as_str(), id))
    }

    pub fn ids(&self) -> impl Iterator<Item = ResourceId> {
        self.current.values().flat_map(BTreeMap::values).copied()
    }

    pub(crate) fn is_retired(&self, id: ResourceId) -> bool {
        self.retired.contains_key(&id)
    }

    /// Points a name at a record, or at none, in the write with this counter.
    pub(super) fn set(&mut self, kind: ResourceKind, name: &str, id: Option<ResourceId>, counter: u64) {
        let replaced = match id {
            Some(id) => self.current.entry(kind).or_default().insert(name.to_owned(), id),
            None => self.current.get_mut(&kind).and_then(|names| names.remove(name)),
        };
        self.retired.extend(replaced.map(|replaced| (replaced, counter)));
    }

    fn entries(&self) -> impl Iterator<Item = (ResourceKind, &str, ResourceId)> {
        self.current.keys().flat_map(|&kind| self.of_kind(kind).map(move |(name, id)| (kind, name, id)))
    }

    pub(super) fn covers(&self, other: &Self, forgotten_through: u64) -> bool {
        other.retired.iter().all(|(&id, &counter)| self.is_retired(id) || counter <= forgotten_through)
            && other.entries().all(|(kind, name, id)| self.is_retired(id) || self.get(kind, name) == Some(id))
    }

    /// Adds what another history knows. If each has its own version of some name, this one's stays.
    pub(super) fn absorb(&mut self, other: &Self, counter: u64) {
        self.retired.extend(&other.retired);
        self.current.values_mut().for_each(|names| names.retain(|_, id| !self.retired.contains_key(id)));
        for (kind, name, id) in other.entries() {
            if !self.is_retired(id) && *self.current.entry(kind).or_default().entry(name.to_owned()).or_insert(id) != id
            {
                self.retired.insert(id, counter);
            }
        }
    }
}
