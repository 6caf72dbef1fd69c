//! `_index_template`, `_component_template` and `_template`.

use serde_json::{Map, Value, json};
use skerry_model::settings::settings_json;
use skerry_model::{ApiError, ErrorKind};
use skerry_node::templates::{Simulation, TemplateKind};

use super::params::split_list;
use super::{Reply, Request};

fn kind(request: &Request) -> TemplateKind {
    match request.first_segment() {
        "_index_template" => TemplateKind::Index,
        "_component_template" => TemplateKind::Component,
        _ => TemplateKind::Legacy,
    }
}

pub async fn put(mut request: Request) -> Result<Reply, ApiError> {
    let (kind, mut body) = (kind(&request), request.required_json::<Value>()?);
    request.params.ignore(&["cause"]);
    if kind == TemplateKind::Legacy
        && let Some(order) = request.params.number::<i32>("order")?
        && body.get("order").is_none()
    {
        body["order"] = order.into();
    }
    let (must_be_new, timeout) = (request.params.flag("create")?, request.change_timeout()?);
    request
        .node()?
        .put_template((kind, &request.path.index), &body, must_be_new, timeout)
        .await
        .map(Reply::acknowledged)
}

pub async fn delete(mut request: Request) -> Result<Reply, ApiError> {
    let (patterns, timeout) = (split_list(&request.path.index), request.change_timeout()?);
    request.node()?.delete_templates(kind(&request), &patterns, timeout).await.map(Reply::acknowledged)
}

pub async fn get(mut request: Request) -> Result<Reply, ApiError> {
    request.reads_local_state()?;
    // It shows the defaults of a data stream lifecycle, which no template has.
    request.params.flag("include_defaults")?;
    let (kind, flat) = (kind(&request), request.params.flag("flat_settings")?);
    let patterns = split_list(&request.path.index);
    let found = request.node()?.templates(kind, &patterns).await?;
    let is_missing = found.is_empty() && !patterns.is_empty();
    let shown = found.into_iter().map(|(name, body)| (name, with_shown_settings(body, flat)));
    let json = match kind {
        TemplateKind::Legacy => shown.collect(),
        _ if is_missing && !request.path.index.contains('*') => {
            let reason = format!("{} matching [{}] not found", kind.name(), request.path.index);
            return Err(ErrorKind::ResourceNotFound.because(reason));
        }
        _ => {
            let key = kind.name().replace(' ', "_");
            let entries: Value = shown.map(|(name, body)| json!({ "name": name, &key: body })).collect();
            json!({ format!("{key}s"): entries })
        }
    };
    Ok(Reply::json(&json).with_status(if is_missing { 404 } else { 200 }))
}

pub fn with_shown_settings(mut body: Value, flat: bool) -> Value {
    let path = if body.get("settings").is_some() { "/settings" } else { "/template/settings" };
    if let Some(settings) = body.pointer_mut(path) {
        let given = settings.as_object().into_iter().flatten();
        let given = given.filter_map(|(name, text)| Some((name.clone(), text.as_str()?.to_owned())));
        *settings = settings_json(&given.collect(), flat);
    }
    body
}

pub async fn simulate_index(mut request: Request) -> Result<Reply, ApiError> {
    let body = simulated(&mut request)?;
    request.node()?.simulate_index(&request.path.index, body.as_ref()).await.map(simulation)
}

pub async fn simulate(mut request: Request) -> Result<Reply, ApiError> {
    let body = simulated(&mut request)?;
    let name = Some(request.path.index.as_str()).filter(|name| !name.is_empty());
    request.node()?.simulate_template(name, body.as_ref()).await.map(simulation)
}

fn simulated(request: &mut Request) -> Result<Option<Value>, ApiError> {
    request.params.ignore(&["cause", "include_defaults"]);
    request.params.only("create", "false")?;
    request.master_timeout()?;
    Ok(Some(request.json::<Map<_, _>>()?).filter(|body| !body.is_empty()).map(Value::from))
}

fn simulation(Simulation { content, overlapping }: Simulation) -> Reply {
    let Some(content) = content else { return Reply::json(&json!({})) };
    let template = json!({ "settings": content.settings, "mappings": content.mappings, "aliases": content.aliases });
    let overlapping = overlapping.iter().map(|(name, patterns)| json!({ "name": name, "index_patterns": patterns }));
    Reply::json(
        &json!({ "template": with_shown_settings(template, false), "overlapping": overlapping.collect::<Value>() }),
    )
}
