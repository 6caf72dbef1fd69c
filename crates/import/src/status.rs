//! `skerry status`: the cluster's health, its nodes and its indices.

use anyhow::{Context, Result};
use bytes::Bytes;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use crate::summary::printable;
use crate::{Client, Connection};

const NODES: &str = "name,node.role,master,ip,cpu,ram.percent,disk.used_percent,disk.avail,uptime";
const INDICES: &str = "index,health,status,pri,rep,docs.count,store.size";

#[derive(Deserialize)]
struct Health {
    cluster_name: String,
    status: String,
    active_shards: u64,
    relocating_shards: u64,
    initializing_shards: u64,
    unassigned_shards: u64,
}

/// Returns what to tell the user.
pub async fn status(connection: &Connection) -> Result<String> {
    let client = Client::new(connection)?;
    let health =
        client.with_parameters(&[("timeout", "5s")]).json(Method::GET, &["_cluster", "health"], &json!({})).await?;
    let health: Health = serde_json::from_value(health).context("the server's answer is not a cluster's health")?;
    let mut text = format!(
        "Cluster {} is {}. Shard copies: {} active, {} moving, {} being built, {} unassigned.\n",
        health.cluster_name,
        health.status,
        health.active_shards,
        health.relocating_shards,
        health.initializing_shards,
        health.unassigned_shards,
    );
    if health.unassigned_shards > 0 {
        text += "GET /_cluster/allocation/explain says why a copy is unassigned.\n";
    }
    for (table, columns, order) in [("nodes", NODES, "name"), ("indices", INDICES, "index")] {
        let client = client.with_parameters(&[("v", "true"), ("h", columns), ("s", order)]);
        let answer = client.request(Method::GET, &["_cat", table], Bytes::new()).await?;
        text.push('\n');
        text.push_str(&String::from_utf8_lossy(&answer.success()?));
    }
    Ok(printable(&text))
}
