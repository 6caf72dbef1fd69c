//! `_ingest`: pipelines, their simulation, and plugins.

use serde_json::{Map, Value, json};
use skerry_model::ApiError;

use super::params::split_list;
use super::{Reply, Request};

pub async fn put_pipeline(mut request: Request) -> Result<Reply, ApiError> {
    let (body, if_version) = (request.required_json()?, request.params.number("if_version")?);
    let timeout = request.change_timeout()?;
    request.node()?.put_pipeline(&request.path.id, body, if_version, timeout).await.map(Reply::acknowledged)
}

pub async fn get_pipelines(mut request: Request) -> Result<Reply, ApiError> {
    request.reads_local_state()?;
    let is_summary = request.params.flag("summary")?;
    let mut found = request.node()?.pipelines(&split_list(&request.path.id)).await?;
    if is_summary {
        found.values_mut().for_each(|body| *body = json!({}));
    }
    Ok(listed(found, &request.path.id))
}

fn listed(found: Map<String, Value>, asked: &str) -> Reply {
    let status = if found.is_empty() && !asked.is_empty() { 404 } else { 200 };
    Reply::json(&found.into()).with_status(status)
}

pub async fn delete_pipelines(mut request: Request) -> Result<Reply, ApiError> {
    let timeout = request.change_timeout()?;
    request.node()?.delete_pipelines(&request.path.id, timeout).await.map(Reply::acknowledged)
}

pub async fn simulate(mut request: Request) -> Result<Reply, ApiError> {
    let (body, is_verbose) = (request.required_json()?, request.params.flag("verbose")?);
    let name = Some(request.path.id.clone()).filter(|name| !name.is_empty());
    Ok(Reply::json(&request.node()?.simulate_pipeline(name, body, is_verbose).await?))
}

pub async fn grok_patterns(mut request: Request) -> Result<Reply, ApiError> {
    // They are always sorted.
    request.params.flag("s")?;
    request.params.only("ecs_compatibility", "disabled")?;
    request.node()?;
    Ok(Reply::json(&json!({ "patterns": skerry_node::grok_patterns() })))
}

pub async fn put_plugin(mut request: Request) -> Result<Reply, ApiError> {
    let (body, timeout) = (request.required_json()?, request.change_timeout()?);
    request.node()?.put_plugin(&request.path.id, body, timeout).await.map(Reply::acknowledged)
}

pub async fn get_plugins(mut request: Request) -> Result<Reply, ApiError> {
    request.reads_local_state()?;
    Ok(listed(request.node()?.plugins(&split_list(&request.path.id)).await?, &request.path.id))
}

pub async fn delete_plugin(mut request: Request) -> Result<Reply, ApiError> {
    let timeout = request.change_timeout()?;
    request.node()?.delete_plugin(&request.path.id, timeout).await.map(Reply::acknowledged)
}
