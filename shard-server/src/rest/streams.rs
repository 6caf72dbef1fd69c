//! `_data_stream` and `_rollover`.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use skerry_dsl::ShardSummary;
use skerry_model::ApiError;
use skerry_model::api::{IndexDescription, IndexSelector};
use skerry_node::{BackingChange, Rollover, RolloverCondition, StreamDescription};

use super::indices::{creation, shards_json};
use super::{Reply, Request};

pub async fn create(mut request: Request) -> Result<Reply, ApiError> {
    let name = request.path.index.clone();
    let stream = creation(&mut request, name, Map::new())?;
    Ok(Reply::acknowledged(request.node()?.create_data_stream(stream).await?.acknowledged))
}

pub async fn delete(mut request: Request) -> Result<Reply, ApiError> {
    let (streams, timeout) = (request.indices()?, request.change_timeout()?);
    request.node()?.delete_data_streams(&streams, timeout).await.map(Reply::acknowledged)
}

pub async fn get(mut request: Request) -> Result<Reply, ApiError> {
    request.reads_local_state()?;
    request.params.flag("include_defaults")?;
    request.params.only("verbose", "false")?;
    let streams = request.indices()?;
    let streams = request.node()?.data_streams(&streams).await?;
    Ok(Reply::json(&json!({ "data_streams": streams.iter().map(stream_json).collect::<Value>() })))
}

fn stream_json(described: &StreamDescription) -> Value {
    let StreamDescription { name, stream, indices, health, template } = described;
    let index = |index: &IndexDescription| json!({ "index_name": index.name, "index_uuid": index.uuid });
    let mut json = json!({
        "name": name,
        "timestamp_field": { "name": "@timestamp" },
        "indices": indices.iter().map(index).collect::<Value>(),
        "generation": stream.generation,
        "status": health.name().to_uppercase(),
        "template": template,
        "hidden": stream.hidden,
        "system": false,
        "allow_custom_routing": stream.allow_custom_routing,
        "replicated": false,
        "rollover_on_write": false,
    });
    if let Some(meta) = &stream.meta {
        json["_meta"] = meta.clone();
    }
    if let Some(policy) = indices.last().and_then(|index| index.settings.text("index.lifecycle.name")) {
        json["ilm_policy"] = policy.into();
    }
    json
}

pub async fn stats(mut request: Request) -> Result<Reply, ApiError> {
    let selector = request.indices()?;
    let (node, mut shards, mut streams) = (request.node()?, ShardSummary::default(), Vec::new());
    for stream in node.data_streams(&selector).await? {
        let stats = node.stats(&IndexSelector::list(&stream.name)).await?;
        shards.total += stats.shards.total;
        shards.successful += stats.shards.successful;
        shards.failures.extend(stats.shards.failures);
        streams.push(json!({
            "data_stream": stream.name,
            "backing_indices": stream.indices.len(),
            "store_size_bytes": stats.indices.iter().map(|index| index.total().store_bytes).sum::<u64>(),
            "maximum_timestamp": node.newest_timestamp(&stream).await?.unwrap_or(0),
        }));
    }
    let sum = |name: &str| streams.iter().filter_map(|stream| stream[name].as_u64()).sum::<u64>();
    Ok(request.with_figures(json!({
        "_shards": shards_json(&shards),
        "data_stream_count": streams.len(),
        "backing_indices": sum("backing_indices"),
        "total_store_size_bytes": sum("store_size_bytes"),
        "data_streams": streams,
    })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Modification {
    actions: Vec<Action>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Action {
    AddBackingIndex { data_stream: String, index: String },
    RemoveBackingIndex { data_stream: String, index: String },
}

pub async fn modify(mut request: Request) -> Result<Reply, ApiError> {
    let (Modification { actions }, timeout) = (request.required_json()?, request.change_timeout()?);
    let change = |action| match action {
        Action::AddBackingIndex { data_stream: stream, index } => BackingChange { stream, index, is_addition: true },
        Action::RemoveBackingIndex { data_stream: stream, index } => {
            BackingChange { stream, index, is_addition: false }
        }
    };
    request
        .node()?
        .modify_data_streams(actions.into_iter().map(change).collect(), timeout)
        .await
        .map(Reply::acknowledged)
}

pub async fn rollover(mut request: Request) -> Result<Reply, ApiError> {
    let mut body: Map<_, _> = request.json()?;
    let conditions = body.shift_remove("conditions").unwrap_or_else(|| json!({}));
    let conditions = RolloverCondition::parse_all(&super::body::from_value(conditions)?)?;
    request.params.only("lazy", "false")?;
    let (target, name) = (request.path.index.clone(), request.path.names.clone());
    let (new_index, dry_run) = (creation(&mut request, name, body)?, request.params.flag("dry_run")?);
    let done = request.node()?.rollover(&Rollover { target, new_index, conditions, dry_run }).await?;
    Ok(Reply::json(&json!({
        "acknowledged": done.acknowledged,
        "shards_acknowledged": done.shards_acknowledged,
        "old_index": done.old_index,
        "new_index": done.new_index,
        "rolled_over": done.rolled_over,
        "dry_run": dry_run,
        "lazy": false,
        "conditions": done.conditions.into_iter().collect::<Value>(),
    })))
}
