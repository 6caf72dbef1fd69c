//! `_reshard`, and `_split`, `_shrink` and `_clone`.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use skerry_model::ApiError;
use skerry_model::units::parse_rate;
use skerry_node::Resize;
use skerry_node::reports::{ReshardPlan, ReshardStatus};

use super::{Reply, Request, indices};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StartBody {
    number_of_shards: Option<u32>,
    settings: Map<String, Value>,
    mappings: Option<Map<String, Value>>,
    max_bytes_per_second: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ThrottleBody {
    max_bytes_per_second: Value,
}

pub async fn start(mut request: Request) -> Result<Reply, ApiError> {
    let StartBody { number_of_shards, settings, mappings, max_bytes_per_second } = request.required_json()?;
    let plan = ReshardPlan {
        shards: number_of_shards,
        settings: settings.into(),
        mappings: mappings.map(Into::into),
        bytes_per_second: rate(&max_bytes_per_second)?,
        ..ReshardPlan::default()
    };
    let wait = request.params.boolean("wait_for_completion")?.unwrap_or(true);
    request.node()?.reshard(&request.path.index, plan, wait).await.map(reply)
}

pub async fn status(request: Request) -> Result<Reply, ApiError> {
    request.node()?.reshard_status(&request.path.index).await.map(reply)
}

pub async fn throttle(mut request: Request) -> Result<Reply, ApiError> {
    let ThrottleBody { max_bytes_per_second } = request.required_json()?;
    request.node()?.throttle_reshard(&request.path.index, rate(&max_bytes_per_second)?).await.map(Reply::acknowledged)
}

pub async fn cancel(request: Request) -> Result<Reply, ApiError> {
    request.node()?.cancel_reshard(&request.path.index).await.map(Reply::acknowledged)
}

pub async fn split(request: Request) -> Result<Reply, ApiError> {
    resize(request, Resize::Split).await
}

pub async fn shrink(request: Request) -> Result<Reply, ApiError> {
    resize(request, Resize::Shrink).await
}

pub async fn clone(request: Request) -> Result<Reply, ApiError> {
    resize(request, Resize::Clone).await
}

async fn resize(mut request: Request, resize: Resize) -> Result<Reply, ApiError> {
    request.params.only("copy_settings", "true")?;
    let (name, body) = (request.path.names.clone(), request.json()?);
    let create = indices::creation(&mut request, name, body)?;
    request.node()?.resize(&request.path.index, resize, create).await.map(indices::created)
}

fn rate(given: &Value) -> Result<u64, ApiError> {
    match given {
        Value::Null => Ok(0),
        Value::String(text) => parse_rate("max_bytes_per_second", text),
        other => parse_rate("max_bytes_per_second", &other.to_string()),
    }
}

fn reply(status: ReshardStatus) -> Reply {
    let mut json = json!({
        "phase": status.phase.name(),
        "from_shards": status.from_shards,
        "to_shards": status.to_shards,
        "documents": status.documents,
        "bytes": status.bytes,
    });
    if let Some(reason) = status.phase.reason() {
        json["reason"] = reason.into();
    }
    if let Some(left) = status.time_left {
        json["time_left_in_millis"] = (left.as_millis() as u64).into();
    }
    Reply::json(&json)
}
