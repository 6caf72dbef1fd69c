//! Why a copy is where it is, or nowhere, in plain words.

use skerry_model::NodeId;
use skerry_model::units::format_duration;

use super::Fleet;
use super::commands::stale_copy_on;
use crate::state::{Allocation, ClusterState, CopyState, CopyStatus, IndexRecord, ShardRecord};

const ACCEPTING_LOSS: &str = "To go on without the missing writes, use POST /_cluster/reroute with \
    allocate_stale_primary or allocate_empty_primary, and accept_data_loss.";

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
pub fn explain(state: &ClusterState, index: &IndexRecord, shard: &ShardRecord, copy: CopyStatus) -> Explanation {
    let fleet = Fleet::of(state);
    let needs_data = copy.primary && copy.node.is_none() && !shard.in_sync.is_empty();
    let others = state.live_nodes().map(|(node, _)| node).filter(|node| Some(*node) != copy.node);
    let nodes: Vec<_> = others
        .map(|node| if needs_data { verdict_on_data(shard, node) } else { verdict_on_room(&fleet, index, shard, node) })
        .collect();
    let summary = match copy.state {
        _ if state.catalog.doubts(shard) => describe_doubt(&fleet, shard),
        CopyState::Started => "The copy is started and holds every acknowledged write.".to_owned(),
        CopyState::Relocating { to } => {
            format!("The copy is moving to node [{}], and serves meanwhile.", fleet.name(to))
        }
        CopyState::Initializing if copy.primary => "The primary is starting.".to_owned(),
        CopyState::Initializing => "The copy is catching up with its primary.".to_owned(),
        CopyState::Unassigned { .. } if needs_data => describe_missing_data(&fleet, shard),
        CopyState::Unassigned { .. } if !copy.primary && !fleet.has_live_primary(shard) => {
            "A replica is built from its primary, and the shard has none.".to_owned()
        }
        CopyState::Unassigned { delayed: true } => format!(
            "Its node has left: {}. It has {} to return (index.unassigned.node_left.delayed_timeout) before the copy \
             is rebuilt elsewhere.",
            absent(&fleet, shard.copies.values().filter(|copy| !copy.overdue).map(|copy| copy.node)),
            format_duration(index.settings.node_left_delayed_timeout),
        ),
        CopyState::Unassigned { delayed: false } => describe_missing_room(&fleet, shard, copy.primary, &nodes),
    };
    Explanation { summary, nodes }
}

fn verdict_on_room(fleet: &Fleet, index: &IndexRecord, shard: &ShardRecord, node: NodeId) -> NodeVerdict {
    let obstacle = fleet.obstacle(node, shard, &index.settings);
    let reason = obstacle.map_or_else(|| "it can take the copy".to_owned(), |obstacle| obstacle.to_string());
    NodeVerdict { node, can_hold: obstacle.is_none(), reason }
}

fn verdict_on_data(shard: &ShardRecord, node: NodeId) -> NodeVerdict {
    let (can_hold, reason) = match stale_copy_on(shard, node) {
        Some(copy) if shard.in_sync.contains(&copy) => (true, "it holds an in-sync copy"),
        Some(_) => (false, "its copy is stale: it may lack acknowledged writes"),
        None => (false, "it holds no usable copy"),
    };
    NodeVerdict { node, can_hold, reason: reason.to_owned() }
}

fn describe_doubt(fleet: &Fleet, shard: &ShardRecord) -> String {
    format!(
        "The cluster's state was restored from its volumes, and a node that has not reported may hold a newer record \
         of this shard: {}. Bring it back. {ACCEPTING_LOSS}",
        absent(fleet, fleet.witnesses(shard)),
    )
}

fn describe_missing_data(fleet: &Fleet, shard: &ShardRecord) -> String {
    let holders = || shard.in_sync.iter().filter_map(|copy| shard.copies.get(copy)).map(|copy| copy.node);
    if holders().any(|node| fleet.is_live(node)) {
        return "An in-sync copy is about to be promoted. That needs a master that reaches the Kubernetes API.".into();
    }
    match (holders().next(), &shard.last_failure) {
        (None, Some(failure)) => format!(
            "The last copy that held every acknowledged write was lost on node [{}]: {}. {ACCEPTING_LOSS}",
            fleet.name(failure.node),
            failure.reason,
        ),
        _ => format!(
            "Every copy that holds all acknowledged writes is on a node that has left: {}. The shard serves again \
             when one returns with its volume. {ACCEPTING_LOSS}",
            absent(fleet, holders()),
        ),
    }
}

fn describe_missing_room(fleet: &Fleet, shard: &ShardRecord, is_primary: bool, nodes: &[NodeVerdict]) -> String {
    let allocation = fleet.settings.allocation;
    if allocation == Allocation::None || (allocation == Allocation::Primaries && !is_primary) {
        return "The setting cluster.routing.allocation.enable forbids placing this copy.".to_owned();
    }
    if !nodes.iter().any(|verdict| verdict.can_hold) {
        let reasons = nodes.iter().map(|verdict| format!("[{}]: {}", fleet.name(verdict.node), verdict.reason));
        let advice = if is_primary { "" } else { ", or lower index.number_of_replicas" };
        let reasons = reasons.collect::<Vec<_>>().join("; ");
        return format!("No node can take the copy ({reasons}). Add a data node with room{advice}.");
    }
    match &shard.last_failure {
        Some(failure) if failure.count > 1 => format!(
            "The copy was lost {} times in a row on node [{}], and is tried again after a growing pause: {}",
            failure.count,
            fleet.name(failure.node),
            failure.reason,
        ),
        _ => "The copy waits for other recoveries to finish (cluster.routing.allocation.node_concurrent_recoveries), \
              for a disk that it fits on below the high watermark, or for a node below its total_shards_per_node."
            .to_owned(),
    }
}

/// The names of those of the nodes that are not live.
fn absent(fleet: &Fleet, nodes: impl Iterator<Item = NodeId>) -> String {
    let names: Vec<_> = nodes.filter(|node| !fleet.is_live(*node)).map(|node| fleet.name(node)).collect();
    format!("[{}]", names.join(", "))
}
