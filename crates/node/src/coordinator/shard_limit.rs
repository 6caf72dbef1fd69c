//! `cluster.max_shards_per_node`. Each copy costs memory and file handles even when it is idle.

use skerry_cluster::command::Command;
use skerry_cluster::reshard::ReshardCommand;
use skerry_cluster::state::{ClusterState, Role};
use skerry_model::settings::IndexSettings;
use skerry_model::{ApiError, ErrorKind};

/// Requests that pass at the same moment may together end a little above the limit.
pub(super) fn check(state: &ClusterState, command: &Command) -> Result<(), ApiError> {
    // Nodes that are away for a moment count, or a restart would stop indices from being created.
    let nodes = state.nodes.values().filter(|node| node.has(Role::Data)).count().max(1) as u64;
    let added = match command {
        Command::CreateIndex { settings, .. } => copies(settings, nodes),
        Command::UpdateSettings { index, settings } if let Some(index) = state.indices.get(index) => {
            let wanted = index.settings.updated(settings).map_or(0, |updated| copies(&updated, nodes));
            wanted.saturating_sub(copies(&index.settings, nodes))
        }
        Command::Reshard(index, ReshardCommand::Start(plan)) if let Some(index) = state.indices.get(index) => {
            copies(&plan.target_of(index)?.settings, nodes).saturating_sub(copies(&index.settings, nodes))
        }
        _ => 0,
    };
    if added == 0 {
        return Ok(());
    }
    let had: u64 = state.indices.values().map(|index| copies(&index.settings, nodes)).sum();
    let limit = u64::from(state.catalog.settings.effective().max_shards_per_node) * nodes;
    if had + added <= limit {
        return Ok(());
    }
    Err(ErrorKind::IllegalArgument.because(format!(
        "Validation Failed: 1: this action would add [{added}] shards, but this cluster currently has \
         [{had}]/[{limit}] maximum shards open: see [cluster.max_shards_per_node];"
    )))
}

/// A replica for which there is no node costs nothing.
fn copies(settings: &IndexSettings, nodes: u64) -> u64 {
    let replicas =
        settings.auto_expand_replicas.map_or(settings.number_of_replicas, |range| range.replicas(nodes as u32));
    u64::from(settings.number_of_shards) * (u64::from(replicas) + 1).min(nodes)
}
