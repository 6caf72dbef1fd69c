//! What all records share. Each is changed on its own, by compare-and-swap.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skerry_model::{IndexUuid, RunId};

use super::{Catalog, IndexRecord, Resource, ResourceId};

/// Rises whenever the Lease is taken. A master that meets a higher epoch stops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Epoch(pub u64);

/// Names one write of one record. The writer tells writes apart even if the API lost its state and a counter and
/// an epoch were used twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// Zero for a record that was never written.
    pub counter: u64,
    pub epoch: Epoch,
    pub writer: Option<RunId>,
}

impl Revision {
    /// Whether this can be the same write as `other`, or a later one in the same history.
    pub(crate) fn can_follow(self, other: Revision) -> bool {
        self == other || (self.counter > other.counter && self.epoch >= other.epoch)
    }

    /// The later of the two. If their histories have parted, it is one that was never written, and that only a
    /// write which follows both can follow.
    pub(crate) fn merged(self, other: Revision) -> Revision {
        match (self.can_follow(other), other.can_follow(self)) {
            (true, _) => self,
            (false, true) => other,
            (false, false) => {
                Revision { counter: self.counter.max(other.counter), epoch: self.epoch.max(other.epoch), writer: None }
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordKey {
    Catalog,
    Index(IndexUuid),
    Resource(ResourceId),
}

impl fmt::Display for RecordKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Catalog => f.write_str("catalog"),
            Self::Index(uuid) => write!(f, "index-{uuid}"),
            Self::Resource(id) => write!(f, "resource-{id}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Catalog(Arc<Catalog>),
    Index(Arc<IndexRecord>),
    Resource(Arc<Resource>),
}

impl Record {
    pub fn key(&self) -> RecordKey {
        match self {
            Self::Catalog(_) => RecordKey::Catalog,
            Self::Index(index) => RecordKey::Index(index.uuid),
            Self::Resource(resource) => RecordKey::Resource(resource.id),
        }
    }

    pub fn revision(&self) -> Revision {
        match self {
            Self::Catalog(catalog) => catalog.revision,
            Self::Index(index) => index.revision,
            Self::Resource(resource) => resource.revision,
        }
    }

    pub fn as_catalog(&self) -> Option<&Arc<Catalog>> {
        match self {
            Self::Catalog(catalog) => Some(catalog),
            _ => None,
        }
    }

    pub fn as_index(&self) -> Option<&Arc<IndexRecord>> {
        match self {
            Self::Index(index) => Some(index),
            _ => None,
        }
    }

    pub fn as_resource(&self) -> Option<&Arc<Resource>> {
        match self {
            Self::Resource(resource) => Some(resource),
            _ => None,
        }
    }

    /// All that two histories of one record know.
    pub(crate) fn merged(&self, other: &Record) -> Record {
        match (self, other) {
            (Self::Catalog(this), Self::Catalog(other)) => Self::Catalog(Arc::new(this.merged(other))),
            (Self::Index(this), Self::Index(other)) => Self::Index(Arc::new(this.merged(other))),
            _ => self.clone(),
        }
    }

    /// Whether this knows all that `other` does, so that a node may replace `other` with it.
    pub fn covers(&self, other: &Record) -> bool {
        match (self, other) {
            (Self::Catalog(this), Self::Catalog(other)) => this.covers(other),
            (Self::Index(this), Self::Index(other)) => this.covers(other),
            (Self::Resource(this), Self::Resource(other)) => this.id == other.id,
            _ => false,
        }
    }
}

/// The last few users' commands that changed a record. A command is sent again when the master changes, and this
/// is how the next master knows that it was already carried out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RecentRequests(VecDeque<u64>);

impl RecentRequests {
    const KEPT: usize = 32;

    pub(crate) fn contains(&self, nonce: u64) -> bool {
        self.0.contains(&nonce)
    }

    pub(crate) fn push(&mut self, nonce: u64) {
        self.0.push_front(nonce);
        self.0.truncate(Self::KEPT);
    }
}
