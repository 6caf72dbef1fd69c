//! `_refresh`, `_flush`, `_forcemerge` and `_cache/clear`.

use serde_json::{Value, json};
use skerry_dsl::ShardSummary;
use skerry_model::ApiError;
use skerry_model::api::invalid_request;
use skerry_node::shards::MergeGoal;
use skerry_node::tasks::{TaskLabel, TaskResponse};

use super::indices::shards_json;
use super::{Reply, Request};

fn summary(shards: ShardSummary) -> Value {
    json!({ "_shards": shards_json(&shards) })
}

pub async fn refresh(mut request: Request) -> Result<Reply, ApiError> {
    let indices = request.indices()?;
    Ok(Reply::json(&summary(request.node()?.refresh(&indices).await?)))
}

pub async fn flush(mut request: Request) -> Result<Reply, ApiError> {
    // A flush always covers every write before it, which is the most that these can ask.
    request.params.ignore(&["force", "wait_if_ongoing"]);
    let indices = request.indices()?;
    Ok(Reply::json(&summary(request.node()?.flush(&indices).await?)))
}

pub async fn clear_cache(mut request: Request) -> Result<Reply, ApiError> {
    // They choose among caches, and no answer depends on what a cache holds.
    request.params.ignore(&["fielddata", "fields", "query", "request"]);
    let indices = request.indices()?;
    Ok(Reply::json(&summary(request.node()?.clear_caches(&indices).await?)))
}

pub async fn force_merge(mut request: Request) -> Result<Reply, ApiError> {
    let (indices, params) = (request.indices()?, &mut request.params);
    // It always ends with a flush.
    params.flag("flush")?;
    let goal = match (params.number::<i64>("max_num_segments")?.unwrap_or(-1), params.flag("only_expunge_deletes")?) {
        (-1, false) => MergeGoal::Usual,
        (-1, true) => MergeGoal::NoDeletes,
        (count @ 1.., false) => MergeGoal::AtMostSegments(count as usize),
        _ => return Err(invalid_request("[max_num_segments] must be at least 1, and without [only_expunge_deletes]")),
    };
    let waits = params.boolean("wait_for_completion")?.unwrap_or(true);
    let (node, description) = (request.node()?.clone(), format!("Force-merge indices [{}]", request.path.index));
    let merge = async move { node.force_merge(&indices, goal).await.map(summary) };
    if waits {
        return Ok(Reply::json(&merge.await?));
    }
    let (action, opaque_id) = ("indices:admin/forcemerge".to_owned(), request.opaque_id.clone());
    let label = TaskLabel { action, description, opaque_id, is_cancellable: false };
    let id = request.node()?.spawn_task(label, async move { Ok(TaskResponse { status: 200, body: merge.await? }) })?;
    Ok(Reply::json(&json!({ "task": id.to_string() })))
}
