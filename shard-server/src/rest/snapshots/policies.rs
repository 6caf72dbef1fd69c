//! `_slm`.

use serde_json::{Value, json};
use skerry_model::ApiError;
use skerry_snapshot::{PolicyStats, StoredPolicy};

use super::shown::date;
use crate::rest::params::split_list;
use crate::rest::{Reply, Request, lifecycle};

pub async fn put(mut request: Request) -> Result<Reply, ApiError> {
    let (body, timeout) = (request.required_json()?, request.change_timeout()?);
    request.node()?.put_snapshot_policy(&request.path.id, body, timeout).await.map(Reply::acknowledged)
}

pub async fn get(mut request: Request) -> Result<Reply, ApiError> {
    request.change_timeout()?;
    let policies = request.node()?.snapshot_policies(&split_list(&request.path.id)).await?;
    Ok(Reply::json(&policies.iter().map(|(id, stored)| (id, shown(id, stored))).collect()))
}

fn shown(id: &str, stored: &StoredPolicy) -> Value {
    let mut json = json!({
        "version": stored.version,
        "modified_date": date(stored.modified_ms),
        "modified_date_millis": stored.modified_ms,
        "policy": stored.policy,
        "last_success": stored.last_success,
        "last_failure": stored.last_failure,
        "next_execution": stored.due_ms().and_then(date),
        "next_execution_millis": stored.due_ms(),
        "stats": stats_json(id, stored.stats),
    });
    json.as_object_mut().into_iter().for_each(|members| members.retain(|_, member| !member.is_null()));
    json
}

fn stats_json(id: &str, stats: PolicyStats) -> Value {
    let mut json = json!(stats);
    json["policy"] = id.into();
    json
}

pub async fn delete(mut request: Request) -> Result<Reply, ApiError> {
    let timeout = request.change_timeout()?;
    request.node()?.delete_snapshot_policy(&request.path.id, timeout).await.map(Reply::acknowledged)
}

pub async fn execute(mut request: Request) -> Result<Reply, ApiError> {
    request.change_timeout()?;
    Ok(Reply::json(&json!({"snapshot_name": request.node()?.execute_snapshot_policy(&request.path.id).await?})))
}

pub async fn apply_retention(mut request: Request) -> Result<Reply, ApiError> {
    request.change_timeout()?;
    request.node()?.apply_retention().await.map(|()| Reply::acknowledged(true))
}

pub async fn set_running<const RUNS: bool>(request: Request) -> Result<Reply, ApiError> {
    lifecycle::switch(request, "slm.enabled", RUNS).await
}

pub async fn status(request: Request) -> Result<Reply, ApiError> {
    Ok(lifecycle::operation_mode(request.node()?.cluster_settings().await?.effective().runs_snapshot_policies))
}

/// Of the policies that exist now.
pub async fn stats(request: Request) -> Result<Reply, ApiError> {
    let policies = request.node()?.snapshot_policies(&[]).await?;
    let total = |count: fn(PolicyStats) -> u64| policies.iter().map(|(_, stored)| count(stored.stats)).sum::<u64>();
    Ok(Reply::json(&json!({
        "total_snapshots_taken": total(|it| it.snapshots_taken),
        "total_snapshots_failed": total(|it| it.snapshots_failed),
        "total_snapshots_deleted": total(|it| it.snapshots_deleted),
        "total_snapshot_deletion_failures": total(|it| it.snapshot_deletion_failures),
        "policy_stats": policies.iter().map(|(id, stored)| stats_json(id, stored.stats)).collect::<Value>(),
    })))
}
