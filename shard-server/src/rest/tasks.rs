//! `_tasks` and `_rethrottle`.

use serde_json::{Map, Value, json};
use skerry_model::api::{DEFAULT_ADMIN_TIMEOUT, invalid_request};
use skerry_model::{ApiError, ErrorKind};
use skerry_node::NodeTasks;
use skerry_node::tasks::{TaskAction, TaskId, TaskReport, TaskRequest};

use super::by_query::per_second;
use super::state::node_json;
use super::{Reply, Request};

#[derive(Clone, Copy)]
enum Grouping {
    Nodes,
    Parents,
    None,
}

pub async fn get(mut request: Request) -> Result<Reply, ApiError> {
    let task = ask(&mut request, TaskAction::Report).await?.into_iter().map(|(_, tasks)| tasks).next();
    let task = task.transpose()?.into_iter().flatten().next().ok_or_else(|| invalid_request("task id is missing"))?;
    let mut json = json!({ "completed": task.outcome.is_some(), "task": task_json(&task, true) });
    match task.outcome {
        Some(Ok(response)) => json["response"] = response.body,
        Some(Err(error)) => json["error"] = error.to_json(),
        None => {}
    }
    Ok(request.with_figures(json))
}

pub async fn list(mut request: Request) -> Result<Reply, ApiError> {
    let is_detailed = request.params.flag("detailed")?;
    act(request, TaskAction::Report, is_detailed).await
}

pub async fn cancel(request: Request) -> Result<Reply, ApiError> {
    act(request, TaskAction::Cancel, false).await
}

pub async fn rethrottle(mut request: Request) -> Result<Reply, ApiError> {
    let rate = per_second(&mut request.params)?.ok_or_else(|| invalid_request("requests_per_second is missing"))?;
    act(request, TaskAction::Throttle(rate), true).await
}

async fn act(mut request: Request, action: TaskAction, is_detailed: bool) -> Result<Reply, ApiError> {
    let groupings = [("nodes", Grouping::Nodes), ("parents", Grouping::Parents), ("none", Grouping::None)];
    let grouping = request.params.choice("group_by", &groupings)?.unwrap_or(Grouping::Nodes);
    let (mut nodes, mut all, mut failures) = (Map::new(), Map::new(), Vec::new());
    for (node, tasks) in ask(&mut request, action).await? {
        match tasks {
            Ok(tasks) if tasks.is_empty() => {}
            Ok(tasks) => {
                let shown: Map<_, _> = tasks.iter().map(|it| (it.id.to_string(), task_json(it, is_detailed))).collect();
                all.extend(shown.clone());
                nodes.entry(node.id.to_string()).or_insert_with(|| node_json(&node))["tasks"] = shown.into();
            }
            Err(error) => {
                failures.push(json!({ "type": "failed_node_exception", "reason": error.reason, "node_id": node.id }))
            }
        }
    }
    let mut json = match grouping {
        Grouping::Nodes => json!({ "nodes": nodes }),
        Grouping::Parents => json!({ "tasks": all }),
        Grouping::None => json!({ "tasks": all.into_values().collect::<Value>() }),
    };
    if !failures.is_empty() {
        json["node_failures"] = failures.into();
    }
    Ok(request.with_figures(json))
}

pub async fn ask(request: &mut Request, action: TaskAction) -> Result<Vec<NodeTasks>, ApiError> {
    let id = Some(&request.path.id).filter(|id| !id.is_empty()).map(|id| id.parse::<TaskId>()).transpose()?;
    let params = &mut request.params;
    let limit = params.duration("timeout")?.unwrap_or(DEFAULT_ADMIN_TIMEOUT);
    let wait = params.flag("wait_for_completion")?.then_some(limit);
    let (tasks, nodes) =
        (TaskRequest { action, id, actions: params.list("actions"), wait, owner: None }, params.list("nodes"));
    // Slices run within their task, so none has a parent.
    let wants_children = params.text("parent_task_id").is_some();
    let node = request.node()?;
    let answers =
        if wants_children { Vec::new() } else { node.tasks(&tasks, &nodes, request.opaque_id.clone()).await? };
    match answers.iter().flat_map(|(_, tasks)| tasks.iter().flatten()).find(|task| task.outcome.is_none()) {
        Some(task) if wait.is_some() => {
            Err(ErrorKind::Timeout.because(format!("Timed out waiting for completion of task [{}]", task.id)))
        }
        _ => Ok(answers),
    }
}

fn task_json(task: &TaskReport, is_detailed: bool) -> Value {
    let mut json = json!({
        "node": task.id.node,
        "id": task.id.number,
        "type": "transport",
        "action": task.label.action,
        "start_time_in_millis": task.started_ms,
        "running_time_in_nanos": task.running_time.as_nanos() as u64,
        "cancellable": task.label.is_cancellable,
        "cancelled": task.is_cancelled,
        "headers": task.label.opaque_id.iter().map(|id| ("X-Opaque-Id", id.as_str())).collect::<Value>(),
    });
    if is_detailed {
        json["description"] = task.label.description.as_str().into();
    }
    if is_detailed && !task.status.is_null() {
        json["status"] = task.status.clone();
    }
    json
}
