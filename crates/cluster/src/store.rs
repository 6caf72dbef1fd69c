//! What the control plane needs of Kubernetes: records and a Lease, each changed by compare-and-swap.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skerry_model::{NodeId, RunId};

use crate::state::{Epoch, Record, RecordKey};

/// The store's own name for one write of one object. It can only be compared for equality.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(pub String);

#[derive(Clone, Debug, PartialEq)]
pub struct Stored<T> {
    pub value: T,
    pub version: Version,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lease {
    pub holder: Option<Holder>,
    /// For people.
    pub holder_name: String,
    pub epoch: Epoch,
    /// How many nodes the holder hears, itself included.
    pub party: u32,
}

/// One run of one node, and where to find it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub node: NodeId,
    pub run: RunId,
    pub address: Option<SocketAddr>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    /// There was no answer, or one that may be different next time. A write may have happened, or may yet.
    #[error("{0}")]
    Unavailable(String),
    /// The write did not happen and never will: the record is too large.
    #[error("{0}")]
    Refused(String),
}

/// A write is conditional on `expected`, where None means that the object must not exist.
#[derive(Clone, Debug, PartialEq)]
pub enum LeaseCall {
    Read,
    Write { lease: Lease, expected: Option<Version> },
}

/// The Lease as it is after the call. A caller tells from its content whether a write won.
pub type LeaseReply = Result<Option<Stored<Lease>>, StoreError>;

#[derive(Clone, Debug, PartialEq)]
pub enum StateCall {
    List,
    Read(RecordKey),
    Write { record: Record, expected: Option<Version> },
    Delete { key: RecordKey, expected: Version },
}

/// The records that the call concerns, as they are after it. A caller tells from the revision whether a write won.
pub type StateReply = Result<Vec<Stored<Record>>, StoreError>;

pub type Reply<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Reads are never from a cache.
pub trait LeaseStore: Send + Sync {
    fn call(&self, call: LeaseCall, timeout: Duration) -> Reply<'_, LeaseReply>;
}

/// Reads are never from a cache.
pub trait StateStore: Send + Sync {
    fn call(&self, call: StateCall, timeout: Duration) -> Reply<'_, StateReply>;
}

/// What the members of one cluster share.
#[derive(Clone)]
pub struct Stores {
    pub lease: Arc<dyn LeaseStore>,
    pub state: Arc<dyn StateStore>,
}

/// Both stores in memory: those of a laptop node, which fills them from its volume, and of a simulation.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    pub lease: Option<Stored<Lease>>,
    pub records: BTreeMap<RecordKey, Stored<Record>>,
    writes: u64,
}

impl MemoryStore {
    pub fn holding(records: impl IntoIterator<Item = Record>) -> Self {
        let mut store = Self::default();
        for record in records {
            store.call_state(StateCall::Write { record, expected: None });
        }
        store
    }

    pub fn call_lease(&mut self, call: LeaseCall) -> Option<Stored<Lease>> {
        if let LeaseCall::Write { lease, expected } = call
            && self.lease.as_ref().map(|stored| &stored.version) == expected.as_ref()
        {
            self.lease = Some(self.stamp(lease));
        }
        self.lease.clone()
    }

    pub fn call_state(&mut self, call: StateCall) -> Vec<Stored<Record>> {
        let key = match call {
            StateCall::List => return self.records.values().cloned().collect(),
            StateCall::Read(key) => key,
            StateCall::Write { record, expected } => {
                let key = record.key();
                if self.version_of(key) == expected.as_ref() {
                    let stored = self.stamp(record);
                    self.records.insert(key, stored);
                }
                key
            }
            StateCall::Delete { key, expected } => {
                if self.version_of(key) == Some(&expected) {
                    self.records.remove(&key);
                }
                key
            }
        };
        self.records.get(&key).cloned().into_iter().collect()
    }

    fn version_of(&self, key: RecordKey) -> Option<&Version> {
        self.records.get(&key).map(|stored| &stored.version)
    }

    fn stamp<T>(&mut self, value: T) -> Stored<T> {
        self.writes += 1;
        Stored { value, version: Version(self.writes.to_string()) }
    }
}
