//! Why a copy is where it is, or nowhere, in plain words.

use skerry_model::NodeId;

use crate::state::{ClusterState, CopyStatus, IndexRecord, ShardRecord};

#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    /// What holds the copy up, and what will or could end that.
    pub summary: String,
    /// One for each live node but the copy's own.
    pub nodes: Vec<NodeVerdict>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeVerdict {
    pub node: NodeId,
    pub can_hold: bool,
    pub reason: String,
}

/// Explains one of the shard's [`copy_statuses`](ClusterState::copy_statuses).
pub fn explain(_state: &ClusterState, _index: &IndexRecord, _shard: &ShardRecord, _copy: CopyStatus) -> Explanation {
    todo!()
}
