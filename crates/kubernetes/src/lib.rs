//! Skerry's resource types, and the Lease and state store in the Kubernetes API.

mod search_cluster;
mod search_state;
mod stores;

pub use search_cluster::{
    NodePool, PoolRole, Resources, SearchCluster, SearchClusterSpec, SearchClusterStatus, Storage,
};
pub use search_state::{SearchState, SearchStateSpec};
pub use stores::{CredentialsSecret, stores};
