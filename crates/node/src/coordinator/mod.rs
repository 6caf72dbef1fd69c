//! Any node coordinates any request: it resolves index names, finds the shard copies, calls their nodes, tries
//! again where that is safe, and puts the answer together. Each file adds its operations to [`Node`].

mod aliases;
mod allocation;
mod analyze;
mod bulk;
mod by_query;
mod copies;
mod creation;
mod get;
mod health;
mod history;
mod ids;
mod indices;
mod lifecycle;
mod load;
mod lookups;
mod maintenance;
mod pipelines;
mod primary;
mod reads;
mod rerouting;
mod reshard;
mod resize;
mod resolve;
mod resources;
mod rollover;
mod search;
mod shard_limit;
mod snapshots;
mod streams;
mod tasks;
mod templates;
mod vitals;
mod waiting;

#[cfg(test)]
mod fixtures;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use skerry_cluster::state::{ClusterState, IndexRecord};
use skerry_model::{ApiError, ErrorKind, NodeId, ShardId};
use skerry_transport::{Call, CallError, Peer};

pub use self::aliases::{AliasAction, ResolvedNames};
pub use self::by_query::{ByQuery, Change, Destination};
pub(crate) use self::ids::IdGenerator;
pub use self::indices::Changed;
pub(crate) use self::lifecycle::run_lifecycles;
pub(crate) use self::load::Loads;
pub(crate) use self::pipelines::pipelines_of;
pub use self::resize::Resize;
pub use self::resolve::Permit;
pub use self::rollover::{RolledOver, Rollover, RolloverCondition};
pub use self::search::{IndexRoutes, PlannedQuery, SearchRoutes};
pub use self::snapshots::Restored;
pub(crate) use self::snapshots::run_snapshot_policies;
pub use self::streams::{BackingChange, StreamDescription};
pub use self::tasks::NodeTasks;
pub use self::vitals::NodeAnswer;
use crate::Node;

/// How long a read waits for trouble to pass, such as a change of master or a copy that is still opening.
const READ_PATIENCE: Duration = Duration::from_secs(5);

impl Node {
    /// The state, provided that this node is not known to be behind.
    pub async fn current_state(&self) -> Result<Arc<ClusterState>, ApiError> {
        self.state_within(READ_PATIENCE).await
    }

    /// A node that may be behind can still route a read, since each copy judges for itself whether it may answer.
    /// What it must not do is say that an index does not exist.
    pub async fn state_for_reading(
        &self,
        knows: impl Fn(&ClusterState) -> bool,
    ) -> Result<Arc<ClusterState>, ApiError> {
        let state = self.0.control.state();
        if self.0.control.is_attached() || knows(&state) { Ok(state) } else { self.current_state().await }
    }

    pub fn watch_state(&self) -> tokio::sync::watch::Receiver<Arc<ClusterState>> {
        self.0.control.watch()
    }

    async fn state_within(&self, timeout: Duration) -> Result<Arc<ClusterState>, ApiError> {
        let control = &self.0.control;
        if control.is_attached() || control.attached(timeout).await { Ok(control.state()) } else { Err(no_master()) }
    }

    fn peer(&self, state: &ClusterState, node: NodeId) -> Peer {
        let address = state.nodes.get(&node).and_then(|info| info.address);
        Peer { id: Some(node), address: address.unwrap_or(self.0.transport.local_peer().address) }
    }

    /// Calls a node, and waits for as long as the cluster counts that run of it as live.
    async fn ask<C: Call>(&self, node: NodeId, call: C) -> Result<C::Reply, CallError> {
        let state = self.0.control.state();
        let peer = self.peer(&state, node);
        let reply = self.0.transport.call(&peer, call);
        if node == self.0.control.node_id() {
            return reply.await;
        }
        tokio::select! {
            biased;
            reply = reply => reply,
            () = waiting::until_gone(self.0.control.watch(), node) => {
                Err(CallError::Unknown(format!("node [{}] has left the cluster", node_name(&state, node))))
            }
        }
    }
}

fn no_master() -> ApiError {
    ErrorKind::MasterNotDiscovered
        .because("this node has not heard from a master lately, so what it knows may be stale")
}

fn node_name(state: &ClusterState, node: NodeId) -> String {
    state.nodes.get(&node).map_or_else(|| node.to_string(), |info| info.name.clone())
}

/// The shard that holds the documents with this routing value.
fn shard_for(index: &IndexRecord, routing: &str) -> ShardId {
    index.shard_id(index.layout.division().shard_of(routing))
}

/// The shard that holds a document. As in Elasticsearch, an empty routing value is none.
fn shard_for_document(index: &IndexRecord, id: &str, routing: Option<&str>) -> Result<ShardId, ApiError> {
    match routing.filter(|routing| !routing.is_empty()) {
        None if index.mapping.routing_required() => {
            let reason = format!("routing is required for [{}]/[{id}]", index.name);
            Err(ErrorKind::RoutingMissing.because(reason).in_index(&index.name))
        }
        routing => Ok(shard_for(index, routing.unwrap_or(id))),
    }
}

/// The error of a request to a shard that its index has moved on from. Nothing was done, so it is routed again.
fn layout_replaced() -> ApiError {
    ErrorKind::LayoutReplaced.because("the index was resharded during the request")
}

fn is_replaced<T>(result: &Result<T, ApiError>) -> bool {
    result.as_ref().is_err_and(|error| error.kind == ErrorKind::LayoutReplaced)
}

/// Makes a read again, by the newer state, if a layout that it was routed by is replaced under it.
async fn across_reshards<T, F: Future<Output = Result<T, ApiError>>>(read: impl Fn() -> F) -> Result<T, ApiError> {
    loop {
        let result = read().await;
        if !is_replaced(&result) {
            return result;
        }
    }
}

/// Says where an error arose.
fn located(error: ApiError, index: &IndexRecord, shard: ShardId) -> ApiError {
    error.in_index(&index.name).in_shard(shard.number)
}

/// Puts answers that came back by shard into the order of their request.
fn in_request_order<T>(mut answers: Vec<(usize, T)>) -> Vec<T> {
    answers.sort_by_key(|&(position, _)| position);
    answers.into_iter().map(|(_, answer)| answer).collect()
}

pub(crate) fn wall_clock_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}
