//! `GET /` and `_cluster`.

use serde::Deserialize;
use serde_json::{Value, json};
use skerry_model::ApiError;
use skerry_model::api::{DEFAULT_ADMIN_TIMEOUT, invalid_request};
use skerry_model::settings::settings_json;
use skerry_node::reports::{
    CopyName, Health, HealthRequest, HealthStatus, IndexHealth, NodeDecision, Reroute, SettingsUpdate, StartFrom,
};

use super::params::unsupported;
use super::stats::Level;
use super::{Reply, Request};

pub const STATUSES: [(&str, HealthStatus); 3] =
    [("green", HealthStatus::Green), ("yellow", HealthStatus::Yellow), ("red", HealthStatus::Red)];

pub async fn about(request: Request) -> Result<Reply, ApiError> {
    let about = request.node()?.about();
    Ok(Reply::json(&json!({
        "name": about.node_name,
        "cluster_name": about.cluster_name,
        "cluster_uuid": about.cluster_uuid.as_deref().unwrap_or("_na_"),
        "version": {
            "number": request.reported_version(),
            "build_flavor": "default",
            // Typed clients refuse an answer without these.
            "build_type": "unknown",
            "build_hash": "unknown",
            "build_date": "1970-01-01T00:00:00Z",
            "build_snapshot": false,
            "lucene_version": "0.0.0",
            "minimum_wire_compatibility_version": request.reported_version(),
            "minimum_index_compatibility_version": request.reported_version(),
            "skerry_version": env!("CARGO_PKG_VERSION"),
        },
        "tagline": "You Know, for Search",
    })))
}

pub async fn health(mut request: Request) -> Result<Reply, ApiError> {
    let (indices, master_timeout) = (request.indices()?, request.master_timeout()?);
    let params = &mut request.params;
    // Changes have no priorities to wait for, and each is answered only once it has been made.
    params.ignore(&["wait_for_events"]);
    let level = Level::take(params)?.unwrap_or(Level::Cluster);
    let wanted = HealthRequest {
        indices,
        local: params.flag("local")?,
        timeout: params.duration("timeout")?.or(master_timeout).unwrap_or(DEFAULT_ADMIN_TIMEOUT),
        wait_for_status: params.choice("wait_for_status", &STATUSES)?,
        wait_for_nodes: params.parsed("wait_for_nodes")?,
        wait_for_active_shards: params.parsed("wait_for_active_shards")?,
        wait_for_no_relocating_shards: params.flag("wait_for_no_relocating_shards")?,
        wait_for_no_initializing_shards: params.flag("wait_for_no_initializing_shards")?,
    };
    let cluster = request.node()?.health(&wanted).await?;

    let head = json!({
        "cluster_name": cluster.cluster_name,
        "status": cluster.health.status.name(),
        "timed_out": cluster.timed_out,
        "number_of_nodes": cluster.nodes,
        "number_of_data_nodes": cluster.data_nodes,
        "discovered_master": cluster.has_master,
        "active_primary_shards": cluster.health.active_primaries,
    });
    let mut json = with_copy_counts(head, cluster.health);
    json["delayed_unassigned_shards"] = cluster.health.delayed_unassigned.into();
    let pending = request.node()?.pending_changes();
    json["number_of_pending_tasks"] = pending.len().into();
    // The master's records say where copies are, so it never has to ask nodes for them.
    json["number_of_in_flight_fetch"] = 0.into();
    json["task_max_waiting_in_queue_millis"] = pending.iter().map(|it| it.waited_ms).max().unwrap_or(0).into();
    json["active_shards_percent_as_number"] = cluster.active_shards_percent().into();
    if level >= Level::Indices {
        json["indices"] = cluster.indices.iter().map(|index| (&index.name, index_health(index, level))).collect();
    }
    Ok(Reply::json(&json).with_status(if cluster.timed_out { 408 } else { 200 }))
}

fn index_health(index: &IndexHealth, level: Level) -> Value {
    let head = json!({
        "status": index.health.status.name(),
        "number_of_shards": index.shards.len(),
        "number_of_replicas": index.number_of_replicas,
        "active_primary_shards": index.health.active_primaries,
    });
    let mut json = with_copy_counts(head, index.health);
    if level == Level::Shards {
        let shard = |(number, health): (usize, &Health)| {
            let head = json!({ "status": health.status.name(), "primary_active": health.active_primaries > 0 });
            (number.to_string(), with_copy_counts(head, *health))
        };
        json["shards"] = index.shards.iter().enumerate().map(shard).collect();
    }
    json
}

fn with_copy_counts(mut json: Value, health: Health) -> Value {
    json["active_shards"] = health.active.into();
    json["relocating_shards"] = health.relocating.into();
    json["initializing_shards"] = health.initializing.into();
    json["unassigned_shards"] = health.unassigned.into();
    json
}

pub async fn get_settings(mut request: Request) -> Result<Reply, ApiError> {
    let (flat, with_defaults) = (request.params.flag("flat_settings")?, request.params.flag("include_defaults")?);
    request.change_timeout()?;
    let stored = request.node()?.cluster_settings().await?;
    let mut json = json!({
        "persistent": settings_json(&stored.persistent, flat),
        "transient": settings_json(&stored.transient, flat),
    });
    if with_defaults {
        json["defaults"] = settings_json(&stored.defaults(), flat);
    }
    Ok(Reply::json(&json))
}

pub async fn put_settings(mut request: Request) -> Result<Reply, ApiError> {
    let (flat, timeout) = (request.params.flag("flat_settings")?, request.change_timeout()?);
    let update = SettingsUpdate::parse(&request.required_json()?)?;
    let echo = |changes: &[(String, Option<String>)]| {
        settings_json(&changes.iter().cloned().filter_map(|(name, text)| Some((name, text?))).collect(), flat)
    };
    let (persistent, transient) = (echo(&update.persistent), echo(&update.transient));
    let acknowledged = request.node()?.put_cluster_settings(update, timeout).await?;
    Ok(Reply::json(&json!({ "acknowledged": acknowledged, "persistent": persistent, "transient": transient })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExplainBody {
    index: Option<String>,
    shard: Option<u32>,
    primary: Option<bool>,
    current_node: Option<String>,
}

pub async fn explain_allocation(mut request: Request) -> Result<Reply, ApiError> {
    request.master_timeout()?;
    // Every node's verdict is always given.
    request.params.ignore(&["include_yes_decisions"]);
    request.params.only("include_disk_info", "false")?;
    let copy = match request.json()? {
        ExplainBody { index: None, shard: None, primary: None, current_node: None } => None,
        ExplainBody { index: Some(index), shard: Some(shard), primary: Some(primary), current_node } => {
            Some(CopyName { index, shard, primary, current_node })
        }
        _ => return Err(invalid_request("index, shard and primary must be given together")),
    };
    let explained = request.node()?.explain_allocation(copy.as_ref()).await?;

    let mut json = json!({
        "index": explained.index,
        "shard": explained.copy.shard,
        "primary": explained.copy.primary,
        "current_state": explained.copy.state.name().to_lowercase(),
    });
    match &explained.copy.node {
        Some(node) => {
            json["current_node"] = json!({ "id": node.id, "name": node.info.name });
            json["explanation"] = explained.summary.into();
        }
        None => json["allocate_explanation"] = explained.summary.into(),
    }
    json["node_allocation_decisions"] = explained.nodes.iter().map(decision_json).collect();
    Ok(Reply::json(&json))
}

fn decision_json(decision: &NodeDecision) -> Value {
    let verdict = if decision.can_hold { "yes" } else { "no" };
    json!({
        "node_id": decision.node.id,
        "node_name": decision.node.info.name,
        "node_decision": verdict,
        "deciders": [{ "decider": "placement", "decision": verdict.to_uppercase(), "explanation": decision.reason }],
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RerouteBody {
    #[serde(default)]
    commands: Vec<RerouteCommand>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum RerouteCommand {
    Move { index: String, shard: u32, from_node: String, to_node: String },
    AllocateStalePrimary(AllocatePrimary),
    AllocateEmptyPrimary(AllocatePrimary),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AllocatePrimary {
    index: String,
    shard: u32,
    node: String,
    #[serde(default)]
    accept_data_loss: bool,
}

impl From<RerouteCommand> for Reroute {
    fn from(command: RerouteCommand) -> Self {
        let (AllocatePrimary { index, shard, node, accept_data_loss }, start_from) = match command {
            RerouteCommand::Move { index, shard, from_node, to_node } => {
                return Self::Move { index, shard, from_node, to_node };
            }
            RerouteCommand::AllocateStalePrimary(allocate) => (allocate, StartFrom::StaleCopy),
            RerouteCommand::AllocateEmptyPrimary(allocate) => (allocate, StartFrom::Empty),
        };
        Self::AllocatePrimary { index, shard, node, start_from, accept_data_loss }
    }
}

pub async fn reroute(mut request: Request) -> Result<Reply, ApiError> {
    // The master never gives up on a copy, and the answer never carries the state.
    request.params.ignore(&["retry_failed", "metric"]);
    let (dry_run, explain) = (request.params.flag("dry_run")?, request.params.flag("explain")?);
    let (RerouteBody { commands }, timeout) = (request.json()?, request.change_timeout()?);
    if (dry_run || explain) && !commands.is_empty() {
        return Err(unsupported("[dry_run] or [explain] of commands: ask [/_cluster/allocation/explain]"));
    }
    let acknowledged = request.node()?.reroute(commands.into_iter().map(Reroute::from).collect(), timeout).await?;
    let mut json = json!({ "acknowledged": acknowledged });
    if explain {
        json["explanations"] = json!([]);
    }
    Ok(Reply::json(&json))
}

/// Monitoring tools ask for the remote clusters, of which Skerry has none.
pub async fn remotes(request: Request) -> Result<Reply, ApiError> {
    request.node()?;
    Ok(Reply::json(&json!({})))
}
