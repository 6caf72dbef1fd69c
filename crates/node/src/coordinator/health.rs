//! The cluster's health, nodes and settings.

use std::time::{Duration, Instant};

use skerry_cluster::command::Command;
use skerry_cluster::state::{ClusterState, IndexRecord};
use skerry_model::api::{ExpandWildcards, IndexSelector, Purpose};
use skerry_model::settings::ActiveShards;
use skerry_model::{ApiError, ErrorKind, NodeId};

use super::resolve::Resolver;
use super::{no_master, waiting};
use crate::Node;
use crate::reports::{
    ClusterHealth, Health, HealthRequest, HealthStatus, IndexHealth, NodeReport, Role, SettingsUpdate, StoredSettings,
};

impl Node {
    pub async fn health(&self, request: &HealthRequest) -> Result<ClusterHealth, ApiError> {
        let (started, control) = (Instant::now(), &self.0.control);
        let remaining = || request.timeout.saturating_sub(started.elapsed());
        if !request.local {
            self.state_within(remaining()).await?;
        }
        let mut health = Err(no_master());
        let is_settled = |state: &ClusterState| {
            health = assess(self.resolver(state), request, &self.0.cluster_name);
            !health.as_ref().is_ok_and(|health| health.timed_out)
        };
        waiting::within(remaining(), control.watch(), is_settled).await;
        if !request.local {
            self.state_within(remaining()).await?;
        }
        health.map(|health| ClusterHealth { has_master: control.is_attached(), ..health })
    }

    /// The live nodes, by name.
    pub async fn nodes(&self) -> Result<Vec<NodeReport>, ApiError> {
        let state = self.current_state().await?;
        let mut nodes: Vec<_> = state.live_nodes().filter_map(|(id, _)| node_report(&state, id)).collect();
        nodes.sort_by(|a, b| a.info.name.cmp(&b.info.name));
        Ok(nodes)
    }

    pub async fn cluster_settings(&self) -> Result<StoredSettings, ApiError> {
        Ok(self.current_state().await?.catalog.settings.clone())
    }

    pub async fn put_cluster_settings(&self, update: SettingsUpdate, timeout: Duration) -> Result<bool, ApiError> {
        self.submit(Command::UpdateClusterSettings(update), timeout).await
    }
}

pub(super) fn node_report(state: &ClusterState, id: NodeId) -> Option<NodeReport> {
    Some(NodeReport { id, is_master: state.master == Some(id), info: state.nodes.get(&id)?.clone() })
}

/// The answer, were the request to time out now. An index that does not exist yet is red, and is waited for.
fn assess(resolver: Resolver, request: &HealthRequest, cluster_name: &str) -> Result<ClusterHealth, ApiError> {
    let state = resolver.state;
    let (indices, lacks_an_index) =
        match resolver.indices(&request.indices.expanding(ExpandWildcards::ALL), Purpose::Monitor) {
            Err(error) if error.kind == ErrorKind::IndexNotFound => (Vec::new(), true),
            indices => (indices?, false),
        };
    let indices: Vec<_> = indices.iter().map(|index| index_health(state, index)).collect();
    let health = if lacks_an_index {
        Health { status: HealthStatus::Red, ..Health::default() }
    } else if request.indices == IndexSelector::default() {
        state.health()
    } else {
        indices.iter().map(|index| index.health).sum()
    };
    let nodes = state.live_nodes().count() as u32;
    Ok(ClusterHealth {
        cluster_name: cluster_name.to_owned(),
        timed_out: lacks_an_index || !is_met(request, health, nodes),
        has_master: state.master.is_some(),
        nodes,
        data_nodes: state.live_nodes().filter(|(_, node)| node.has(Role::Data)).count() as u32,
        health,
        indices,
    })
}

fn index_health(state: &ClusterState, index: &IndexRecord) -> IndexHealth {
    let shards: Vec<_> = index.layout.shards.iter().map(|shard| state.shard_health(index, shard)).collect();
    let (name, number_of_replicas) = (index.name.clone(), index.settings.number_of_replicas);
    IndexHealth { name, number_of_replicas, health: shards.iter().copied().sum(), shards }
}

fn is_met(request: &HealthRequest, health: Health, nodes: u32) -> bool {
    let has_active_shards = |wanted| match wanted {
        ActiveShards::All => health.initializing + health.unassigned == 0,
        ActiveShards::Count(count) => health.active >= count,
    };
    request.wait_for_status.is_none_or(|status| health.status <= status)
        && request.wait_for_nodes.is_none_or(|count| count.is_met_by(nodes))
        && request.wait_for_active_shards.is_none_or(has_active_shards)
        && !(request.wait_for_no_relocating_shards && health.relocating > 0)
        && !(request.wait_for_no_initializing_shards && health.initializing > 0)
}

#[cfg(test)]
mod tests {
    use skerry_cluster::state::Presence;

    use super::*;
    use crate::coordinator::fixtures::{C, healthy, with_presence};

    #[test]
    fn health_is_waited_for_until_every_condition_holds() {
        let yellow = with_presence(healthy(), C, Presence::Gone);
        let any = HealthRequest::default;
        for (request, is_met) in [
            (any(), true),
            (HealthRequest { wait_for_status: Some(HealthStatus::Yellow), ..any() }, true),
            (HealthRequest { wait_for_status: Some(HealthStatus::Green), ..any() }, false),
            (HealthRequest { wait_for_nodes: "2".parse().ok(), ..any() }, true),
            (HealthRequest { wait_for_nodes: ">2".parse().ok(), ..any() }, false),
            (HealthRequest { wait_for_active_shards: Some(ActiveShards::Count(2)), ..any() }, true),
            (HealthRequest { wait_for_active_shards: Some(ActiveShards::All), ..any() }, false),
            (HealthRequest { indices: IndexSelector::list("later"), ..any() }, false),
            (HealthRequest { indices: IndexSelector::list("later*"), ..any() }, true),
        ] {
            assert_eq!(
                assess(Resolver { state: &yellow, permit: None }, &request, "c").unwrap().timed_out,
                !is_met,
                "{request:?}"
            );
        }
    }
}
