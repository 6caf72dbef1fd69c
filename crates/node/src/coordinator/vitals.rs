//! Choosing nodes, and asking them how they are.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures::future::join_all;
use skerry_cluster::state::ClusterState;
use skerry_model::api::{CopyStats, Purpose};
use skerry_model::memory::REQUEST_MEMORY;
use skerry_model::names::wildcard_match;
use skerry_model::{ApiError, ErrorKind, IndexUuid, NodeId};
use skerry_transport::Call;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::health::node_report;
use super::{READ_PATIENCE, node_name, wall_clock_ms};
use crate::Node;
use crate::reports::{NodeReport, Role};
use crate::serving::calls::MeasureCopies;
use crate::vitals::{CacheVitals, CopyVitals, HostMeter, HttpPort, PendingChange, RequestMemory, TakeVitals, Vitals};

/// What one node has told, or why it did not.
pub type NodeAnswer<T> = (NodeReport, Result<T, ApiError>);

impl Node {
    /// Lets this node be asked for its vitals and its history, from now until it shuts down.
    pub fn serve_vitals(&self, data_dir: PathBuf, http: Arc<HttpPort>) {
        self.serve_history(data_dir.clone());
        let (node, meter) = (self.unrestricted(), Arc::new(HostMeter::start()));
        self.0
            .transport
            .on_call(move |_, _: TakeVitals| node.clone().take_vitals(meter.clone(), data_dir.clone(), http.clone()));
    }

    /// Without those that a reshard is still building.
    pub(super) async fn own_copies(&self) -> Vec<(IndexUuid, CopyVitals)> {
        let (state, here) = (self.0.control.state(), self.0.control.node_id());
        let measured = self.ask(here, MeasureCopies(state.indices.keys().copied().collect())).await;
        let describe = |CopyStats { shard, figures }| {
            let index = state.indices.get(&shard.index).filter(|index| index.shard_id(shard.number) == shard)?;
            let primary = state.live_primary(state.shard(shard)?) == Some(here);
            Some((shard.index, CopyVitals { index: Some(index.name.clone()), shard: shard.number, primary, figures }))
        };
        measured.unwrap_or_default().into_iter().filter_map(describe).collect()
    }

    async fn take_vitals(self, meter: Arc<HostMeter>, data_dir: PathBuf, http: Arc<HttpPort>) -> Vitals {
        let (copies, dir) = (self.own_copies().await.into_iter().map(|(_, copy)| copy).collect(), data_dir.clone());
        let host = spawn_blocking(move || meter.measure(&dir)).await.unwrap_or_default();
        let (events, filters) = (*self.0.records.events.lock(), skerry_search::filter_cache_figures());
        Vitals {
            taken_ms: wall_clock_ms(),
            host,
            data_dir,
            http_address: http.address,
            open_connections: http.open.load(Relaxed),
            opened_connections: http.opened.load(Relaxed),
            pools: self.0.pools.vitals(),
            copies,
            pending: self.pending_changes(),
            ingest: self.ingest_figures(),
            request_memory: RequestMemory {
                limit_bytes: REQUEST_MEMORY.limit_bytes() as u64,
                used_bytes: REQUEST_MEMORY.used_bytes() as u64,
                refusals: REQUEST_MEMORY.refusals(),
            },
            events,
            filter_cache: CacheVitals { hits: filters.hits, misses: filters.misses, bytes: filters.bytes },
        }
    }

    /// Those that this node has asked for.
    pub fn pending_changes(&self) -> Vec<PendingChange> {
        self.0.control.pending()
    }

    /// It needs no master.
    pub async fn own_vitals(&self) -> Result<Vitals, ApiError> {
        let state = self.0.control.state();
        let vitals = self.ask_briefly(&state, self.0.control.node_id(), TakeVitals).await;
        vitals.map(|vitals| self.as_permitted(&state, vitals))
    }

    pub async fn vitals(&self, selectors: &[String]) -> Result<Vec<NodeAnswer<Vitals>>, ApiError> {
        let state = self.current_state().await?;
        let answers = self.ask_each(&state, selectors, TakeVitals).await.into_iter();
        Ok(answers.map(|(node, vitals)| (node, vitals.map(|vitals| self.as_permitted(&state, vitals)))).collect())
    }

    fn as_permitted(&self, state: &ClusterState, mut vitals: Vitals) -> Vitals {
        for copy in &mut vitals.copies {
            copy.index.take_if(|name| self.resolver(state).check(name.as_str(), Purpose::Monitor).is_err());
        }
        vitals
    }

    /// Asks the nodes that the selectors choose, or with none every node.
    pub(super) async fn ask_each<C: Call + Clone>(
        &self,
        state: &ClusterState,
        selectors: &[String],
        call: C,
    ) -> Vec<NodeAnswer<C::Reply>> {
        let nodes = self.select_nodes(state, selectors);
        let calls: Vec<_> = nodes.iter().map(|node| self.ask_briefly(state, node.id, call.clone())).collect();
        nodes.into_iter().zip(join_all(calls).await).collect()
    }

    async fn ask_briefly<C: Call>(&self, state: &ClusterState, node: NodeId, call: C) -> Result<C::Reply, ApiError> {
        let reply = timeout(READ_PATIENCE, self.ask(node, call)).await.ok().and_then(Result::ok);
        reply.ok_or_else(|| {
            ErrorKind::NoShardAvailable.because(format!("node [{}] did not answer", node_name(state, node)))
        })
    }

    /// The live nodes that the selectors choose, by name.
    pub(super) fn select_nodes(&self, state: &ClusterState, selectors: &[String]) -> Vec<NodeReport> {
        let live = state.live_nodes().filter_map(|(id, _)| node_report(state, id));
        let mut nodes: Vec<_> = live.filter(|node| is_chosen(node, self.0.control.node_id(), selectors)).collect();
        nodes.sort_by(|one, other| one.info.name.cmp(&other.info.name));
        nodes
    }
}

/// Each selector adds nodes or, as `data:false` does, takes them away again.
fn is_chosen(node: &NodeReport, here: NodeId, selectors: &[String]) -> bool {
    let verdict = |selector: &String| match selector.strip_suffix(":false") {
        Some(role) => has_role(&node.info.roles, role).then_some(false),
        None => fits(node, here, selector).then_some(true),
    };
    selectors.iter().rev().find_map(verdict).unwrap_or(selectors.is_empty())
}

fn fits(node: &NodeReport, here: NodeId, selector: &str) -> bool {
    let info = &node.info;
    let is_like = |pattern: &str, value: Option<&str>| value.is_some_and(|value| wildcard_match(pattern, value));
    match (selector, selector.split_once(':')) {
        ("_all", _) => true,
        ("_local", _) => node.id == here,
        ("_master", _) => node.is_master,
        (_, Some((role, "true"))) => has_role(&info.roles, role),
        (_, Some(("zone", pattern))) => is_like(pattern, info.zone.as_deref()),
        (_, Some(("tier", pattern))) => is_like(pattern, info.tier.as_deref()),
        (_, Some(("host", pattern))) => is_like(pattern, info.host.as_deref()),
        _ => {
            let (id, ip) = (node.id.to_string(), info.address.map(|address| address.ip().to_string()));
            let names = [Some(info.name.as_str()), Some(id.as_str()), ip.as_deref(), info.host.as_deref()];
            names.into_iter().any(|name| is_like(selector, name))
        }
    }
}

fn has_role(roles: &BTreeSet<Role>, name: &str) -> bool {
    roles.iter().any(|role| role.name() == name) || (name == "coordinating_only" && roles.is_empty())
}
