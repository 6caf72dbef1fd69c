//! Explaining where shard copies are, and moving them by hand.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use skerry_cluster::command::Command;
use skerry_cluster::placement::{Disruption, disruptions, explain};
use skerry_cluster::state::{ClusterState, CopyState, CopyStatus, IndexRecord, ShardRecord};
use skerry_model::api::Figures;
use skerry_model::{ApiError, ErrorKind, NodeId, ShardId};

use super::health::node_report;
use crate::Node;
use crate::reports::{AllocationExplanation, CopyName, CopyReport, NodeDecision, Reroute};

/// A shard, with its index.
#[derive(Clone, Copy)]
struct Shard<'a> {
    index: &'a Arc<IndexRecord>,
    id: ShardId,
    record: &'a ShardRecord,
}

impl Node {
    /// Without a name, explains the first unassigned copy, primaries before replicas.
    pub async fn explain_allocation(&self, copy: Option<&CopyName>) -> Result<AllocationExplanation, ApiError> {
        let state = self.current_state().await?;
        let (shard, status) = copy.map_or_else(|| first_unassigned(&state), |name| named_copy(&state, name))?;
        let explanation = explain(&state, shard.index, shard.record, status);
        let nodes = explanation.nodes.into_iter().filter_map(|verdict| {
            let node = node_report(&state, verdict.node)?;
            Some(NodeDecision { node, can_hold: verdict.can_hold, reason: verdict.reason })
        });
        Ok(AllocationExplanation {
            index: shard.index.name.clone(),
            copy: copy_report(&state, shard.id, status, None),
            summary: explanation.summary,
            nodes: nodes.collect(),
        })
    }

    /// Makes these the nodes that are being emptied. The inner error says why their data would not fit elsewhere.
    pub async fn drain(&self, names: BTreeSet<String>, timeout: Duration) -> Result<Result<bool, String>, ApiError> {
        match self.submit(Command::Drain(names), timeout).await {
            Err(error) if error.kind == ErrorKind::IllegalArgument => Ok(Err(error.reason.clone())),
            acknowledged => acknowledged.map(Ok),
        }
    }

    /// What depends on each node, by a state that is no older than this call.
    pub async fn disruptions(&self, timeout: Duration) -> Result<BTreeMap<String, Disruption>, ApiError> {
        self.submit(Command::Barrier, timeout).await?;
        Ok(disruptions(&*self.state_within(timeout).await?))
    }

    /// Every name is checked first. The commands then run in order, and the first that fails stops the rest.
    pub async fn reroute(&self, commands: Vec<Reroute>, timeout: Duration) -> Result<bool, ApiError> {
        let state = self.state_within(timeout).await?;
        let commands = commands.iter().map(|reroute| command(&state, reroute)).collect::<Result<Vec<_>, _>>()?;
        let mut acknowledged = true;
        for command in commands {
            acknowledged &= self.submit(command, timeout).await?;
        }
        Ok(acknowledged)
    }
}

pub(super) fn copy_report(
    state: &ClusterState,
    id: ShardId,
    status: CopyStatus,
    figures: Option<Figures>,
) -> CopyReport {
    let node = status.node.and_then(|node| node_report(state, node));
    CopyReport { shard: id.number, primary: status.primary, state: status.state, node, figures, details: None }
}

fn command(state: &ClusterState, reroute: &Reroute) -> Result<Command, ApiError> {
    match reroute {
        Reroute::Move { index, shard, from_node, to_node } => Ok(Command::MoveCopy {
            shard: named_shard(state, index, *shard)?.id,
            from: named_node(state, from_node)?,
            to: named_node(state, to_node)?,
        }),
        Reroute::AllocatePrimary { index, shard, accept_data_loss: false, .. } => Err(mistake(format!(
            "allocating a primary for [{index}][{shard}] can result in data loss. \
             Please confirm by setting the accept_data_loss parameter to true"
        ))),
        Reroute::AllocatePrimary { index, shard, node, start_from, accept_data_loss: true } => {
            Ok(Command::AcceptDataLoss {
                shard: named_shard(state, index, *shard)?.id,
                node: named_node(state, node)?,
                start_from: *start_from,
            })
        }
    }
}

fn first_unassigned(state: &ClusterState) -> Result<(Shard<'_>, CopyStatus), ApiError> {
    let shards =
        state.indices_by_name().flat_map(|index| index.shards().map(move |(id, record)| Shard { index, id, record }));
    shards
        .flat_map(|shard| state.copy_statuses(shard.index, shard.record).into_iter().map(move |status| (shard, status)))
        .filter(|(_, status)| status.node.is_none())
        .min_by_key(|(_, status)| !status.primary)
        .ok_or_else(|| {
            mistake("unable to find any unassigned shards to explain: name an index, shard and primary".into())
        })
}

fn named_copy<'a>(state: &'a ClusterState, name: &CopyName) -> Result<(Shard<'a>, CopyStatus), ApiError> {
    let shard = named_shard(state, &name.index, name.shard)?;
    let node = name.current_node.as_deref().map(|node| named_node(state, node)).transpose()?;
    let statuses = state.copy_statuses(shard.index, shard.record).into_iter();
    let status = statuses
        .filter(|status| status.primary == name.primary && (node.is_none() || status.node == node))
        .min_by_key(|status| status.state == CopyState::Started);
    let (kind, place) = (if name.primary { "primary" } else { "replica" }, node.map_or("", |_| " on that node"));
    let status = status.ok_or_else(|| mistake(format!("[{}][{}] has no {kind}{place}", name.index, name.shard)))?;
    Ok((shard, status))
}

fn named_shard<'a>(state: &'a ClusterState, index: &str, number: u32) -> Result<Shard<'a>, ApiError> {
    let index = state.index_named(index).ok_or_else(|| ApiError::index_not_found(index))?;
    let id = index.shard_id(number);
    let missing = || super::located(ErrorKind::ShardNotFound.because("no such shard"), index, id);
    Ok(Shard { index, id, record: index.shard(id).ok_or_else(missing)? })
}

fn named_node(state: &ClusterState, name: &str) -> Result<NodeId, ApiError> {
    let mut named = state.live_nodes().filter(|(id, info)| info.name == name || id.to_string() == name);
    match (named.next(), named.next()) {
        (Some((id, _)), None) => Ok(id),
        (None, _) => Err(mistake(format!("failed to resolve [{name}], no matching nodes"))),
        (Some(_), Some(_)) => Err(mistake(format!("several nodes are named [{name}]: give a node's id"))),
    }
}

fn mistake(reason: String) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}
