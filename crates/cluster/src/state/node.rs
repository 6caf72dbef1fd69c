//! What the cluster knows of a node. It is never stored in the Kubernetes API, so nodes come and go without it.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use skerry_model::names::wildcard_match;
use skerry_model::settings::{NodeAttribute, plain_tier};
use skerry_model::{NodeId, RunId};

use crate::store::Holder;

/// Rises with every release that writes log entries or segments which the one before it cannot read.
const FILE_FORMAT: u32 = 1;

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
    /// Patterns for the indices of which a `search` node holds read-only copies.
    pub search_indices: Vec<String>,
    /// Its release, for people.
    pub version: String,
    /// The format that it writes, and the newest that it reads.
    pub file_format: u32,
    pub presence: Presence,
    pub disk: DiskLevel,
}

impl NodeInfo {
    /// A live node with the default roles, in no particular place.
    pub fn new(name: String, address: Option<SocketAddr>, run: RunId) -> Self {
        Self {
            name,
            address,
            run,
            roles: Role::DEFAULT.into(),
            zone: None,
            host: None,
            tier: None,
            search_indices: Vec::new(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            file_format: FILE_FORMAT,
            presence: Presence::Live,
            disk: DiskLevel::Roomy,
        }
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

    /// Whether it wants a read-only copy of the index. A data node holds only copies that count.
    pub(crate) fn searches(&self, index: &str) -> bool {
        self.has(Role::Search)
            && !self.has(Role::Data)
            && self.search_indices.iter().any(|pattern| wildcard_match(pattern, index))
    }

    /// As in Elasticsearch, a node of no particular tier is in all, and `content` is wherever data may be.
    pub(crate) fn is_in_tier(&self, tier: &str) -> bool {
        tier == "content" || self.tier.as_deref().is_none_or(|own| plain_tier(own) == tier)
    }

    pub(crate) fn attribute(&self, id: NodeId, attribute: NodeAttribute) -> Option<String> {
        match attribute {
            NodeAttribute::Name => Some(self.name.clone()),
            NodeAttribute::Id => Some(id.to_string()),
            NodeAttribute::Host => self.host.clone(),
            NodeAttribute::Ip => self.address.map(|address| address.ip().to_string()),
            NodeAttribute::Tier => self.tier.as_deref().map(|tier| plain_tier(tier).to_owned()),
            NodeAttribute::Zone => self.zone.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Master,
    Data,
    Ingest,
    Search,
}

impl Role {
    pub const ALL: [Role; 4] = [Role::Master, Role::Data, Role::Ingest, Role::Search];
    pub const DEFAULT: [Role; 3] = [Role::Master, Role::Data, Role::Ingest];

    pub fn name(self) -> &'static str {
        match self {
            Role::Master => "master",
            Role::Data => "data",
            Role::Ingest => "ingest",
            Role::Search => "search",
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
    /// The shards that it holds take no writes.
    PastFloodStage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiskUsage {
    pub total_bytes: u64,
    pub available_bytes: u64,
}
