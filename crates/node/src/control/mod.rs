//! Drives the control plane, and is the rest of the node's way to it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use skerry_cluster::command::{Command, Outcome};
use skerry_cluster::state::{ClusterState, Role};
use skerry_cluster::store::Stores;
use skerry_model::{ApiError, NodeId, RunId, ShardId};
use skerry_transport::Transport;
use tokio::sync::watch;

pub struct ControlConfig {
    /// Already locked by this process.
    pub data_dir: PathBuf,
    pub node_name: String,
    pub roles: BTreeSet<Role>,
    pub zone: Option<String>,
    pub host: Option<String>,
    pub tier: Option<String>,
    /// None for a laptop node, whose volume is its store.
    pub stores: Option<Stores>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Control {}

#[expect(unused_variables)]
impl Control {
    /// Returns once `state()` shows what the volume holds. A laptop node is by then its own master.
    pub async fn start(config: ControlConfig, transport: Transport) -> Result<Self, ApiError> {
        todo!()
    }

    pub fn state(&self) -> Arc<ClusterState> {
        todo!()
    }

    pub fn watch(&self) -> watch::Receiver<Arc<ClusterState>> {
        todo!()
    }

    pub fn node_id(&self) -> NodeId {
        todo!()
    }

    pub fn run_id(&self) -> RunId {
        todo!()
    }

    /// Has the master carry out a command, whichever node that is or becomes, and returns once this node's state
    /// shows the result. A command that times out may still take effect.
    pub async fn submit(&self, command: Command, timeout: Duration) -> Result<Outcome, ApiError> {
        todo!()
    }

    /// False once this node may have missed changes: it has not heard from a working master lately.
    pub fn is_attached(&self) -> bool {
        todo!()
    }

    /// Waits until [`is_attached`](Self::is_attached), and says whether it came to that in time.
    pub async fn attached(&self, timeout: Duration) -> bool {
        todo!()
    }

    /// Has the master check on a node at once.
    pub fn suspect(&self, node: NodeId) {
        todo!()
    }

    /// The size in bytes of every copy on this node, for placement.
    pub fn report_copies(&self, sizes: BTreeMap<ShardId, u64>) {
        todo!()
    }

    pub fn set_zone(&self, zone: Option<String>) {
        todo!()
    }

    /// Hands over this node's primaries and then the Lease, as far as anyone can take them. The node stays in the
    /// cluster, to finish its requests, until [`stop`](Self::stop).
    pub async fn leave(&self) {
        todo!()
    }

    /// Tells the cluster that this node is gone. Call it just before closing the shards.
    pub async fn stop(&self) {
        todo!()
    }
}
