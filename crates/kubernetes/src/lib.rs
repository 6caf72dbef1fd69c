//! Skerry's resource types, and the Lease and state store in the Kubernetes API.

#![allow(clippy::duplicated_attributes, reason = "two printed columns may have the same type")]

mod schemas;
mod search_cluster;
mod search_config;
mod search_index;
mod search_state;
mod stores;

pub use search_cluster::{
    NodePool, PoolRole, Resources, SearchCluster, SearchClusterSpec, SearchClusterStatus, Storage, Tls,
};
pub use search_config::{SearchConfig, SearchConfigSpec, SearchConfigStatus, SecretKey, User};
pub use search_index::{
    AppliedIndex, DeletionPolicy, IndexFigures, ReshardAttempt, SearchIndex, SearchIndexSpec, SearchIndexStatus,
};
pub use search_state::{SearchState, SearchStateSpec};
pub use stores::{CredentialsSecret, stores};
