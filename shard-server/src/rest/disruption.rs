//! What the operator, or a person, asks before taking a node away.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};
use skerry_model::ApiError;
use skerry_node::reports::{Dependent, Disruption};

use super::{Reply, Request};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DrainBody {
    nodes: BTreeSet<String>,
}

pub async fn drain(mut request: Request) -> Result<Reply, ApiError> {
    let (DrainBody { nodes }, timeout) = (request.required_json()?, request.change_timeout()?);
    let outcome = request.node()?.drain(nodes, timeout).await?;
    Ok(Reply::json(&json!({ "acknowledged": outcome == Ok(true), "refused": outcome.err() })))
}

pub async fn disruption(mut request: Request) -> Result<Reply, ApiError> {
    let timeout = request.change_timeout()?;
    let nodes = request.node()?.disruptions(timeout).await?;
    let draining: Vec<_> = nodes.iter().filter(|(_, node)| node.is_draining).map(|(name, _)| name).collect();
    let nodes: Value = nodes.iter().map(|(name, node)| (name, node_json(node))).collect();
    Ok(Reply::json(&json!({ "draining": draining, "nodes": nodes })))
}

fn node_json(node: &Disruption) -> Value {
    let shards = |shards: &[Dependent]| -> Value {
        shards.iter().map(|it| json!({ "index": it.index, "shard": it.shard, "reason": it.reason })).collect()
    };
    json!({
        "live": node.is_live,
        "draining": node.is_draining,
        "copies": node.copies,
        "version": node.version,
        "may_stop": node.blocked_by.is_empty(),
        "blocked_by": shards(&node.blocked_by),
        "downtime": shards(&node.downtime),
    })
}
