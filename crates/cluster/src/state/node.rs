//! What the cluster knows of a node. It is never stored in the Kubernetes API, so nodes come and go without it.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use skerry_model::{NodeId, RunId};

use crate::store::Holder;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeInfo {
    pub name: String,
    /// Where its transport listens. A laptop node has none.
    pub address: Option<SocketAddr>,
    pub run: RunId,
    /// With none, the node only coordinates.
    pub roles: BTreeSet<Role>,
    pub zone: Option<String>,
    /// The Kubernetes node that it runs on.
    pub host: Option<String>,
    pub tier: Option<String>,
    pub presence: Presence,
    pub disk: DiskLevel,
}

impl NodeInfo {
    /// A live node with every role, in no particular place.
    pub fn new(name: String, address: Option<SocketAddr>, run: RunId) -> Self {
        let (presence, disk) = (Presence::Live, DiskLevel::Roomy);
        Self { name, address, run, roles: Role::ALL.into(), zone: None, host: None, tier: None, presence, disk }
    }

    pub(crate) fn holder(&self, node: NodeId) -> Holder {
        Holder { node, run: self.run, address: self.address }
    }

    pub fn is_live(&self) -> bool {
        self.presence != Presence::Gone
    }

    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Master,
    Data,
    Ingest,
}

impl Role {
    pub const ALL: [Role; 3] = [Role::Master, Role::Data, Role::Ingest];

    pub fn name(self) -> &'static str {
        match self {
            Role::Master => "master",
            Role::Data => "data",
            Role::Ingest => "ingest",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Live,
    /// It still serves, but is shutting down: it gives up its primaries and takes no new work.
    Leaving,
    Gone,
}

/// How full a node's disk is, against the watermarks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiskLevel {
    #[default]
    Roomy,
    /// It gets no more copies.
    PastLowWatermark,
    /// Its copies move away.
    PastHighWatermark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiskUsage {
    pub total_bytes: u64,
    pub available_bytes: u64,
}
