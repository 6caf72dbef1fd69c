//! `_cluster/state`: this node's view, in Elasticsearch's shape.

use serde_json::{Map, Value, json};
use skerry_model::ApiError;
use skerry_model::api::{IndexDescription, IndexSelector};
use skerry_model::settings::settings_json;
use skerry_node::reports::{CopyReport, IndexStats, NodeReport};
use skerry_node::templates::TemplateKind;

use super::copies::{by_shard, routing_json};
use super::params::split_list;
use super::templates::with_shown_settings;
use super::{Reply, Request};

pub async fn state(mut request: Request) -> Result<Reply, ApiError> {
    request.reads_local_state()?;
    let (flat, metrics) = (request.params.flag("flat_settings")?, split_list(&request.path.names));
    let wants = |metric: &str| metrics.is_empty() || metrics.iter().any(|it| it == metric || it == "_all");
    let ignore_unavailable = request.params.boolean("ignore_unavailable")?.unwrap_or(true);
    let selector = IndexSelector { ignore_unavailable, ..request.indices()? };
    let node = request.node()?;
    let (view, nodes, about) = (node.cluster_view(&selector).await?, node.nodes().await?, node.about());
    let indices = &view.indices;

    let mut json = json!({ "cluster_name": about.cluster_name, "cluster_uuid": about.cluster_uuid });
    if wants("version") {
        json["version"] = view.version.into();
        json["state_uuid"] = format!("{}-{}", view.epoch, view.version).into();
    }
    if wants("master_node") || wants("cluster_manager_node") {
        json["master_node"] = json!(nodes.iter().find(|node| node.is_master).map(|node| node.id));
    }
    if wants("blocks") {
        let blocked: Map<_, _> =
            indices.iter().filter_map(|it| Some((it.index.name.clone(), blocks(&it.index)?))).collect();
        json["blocks"] = if blocked.is_empty() { json!({}) } else { json!({ "indices": blocked }) };
    }
    if wants("nodes") {
        json["nodes"] = nodes.iter().map(|node| (node.id.to_string(), node_json(node))).collect();
    }
    if wants("metadata") {
        let templates = async |kind| -> Result<Value, ApiError> {
            let all = node.templates(kind, &[]).await?.into_iter();
            Ok(all.map(|(name, body)| (name, with_shown_settings(body, flat))).collect())
        };
        json["metadata"] = json!({
            "cluster_uuid": about.cluster_uuid,
            "templates": templates(TemplateKind::Legacy).await?,
            "index_template": { "index_template": templates(TemplateKind::Index).await? },
            "component_template": { "component_template": templates(TemplateKind::Component).await? },
            "indices": indices.iter().map(|it| (&it.index.name, metadata(&it.index, flat))).collect::<Value>(),
        });
    }
    if wants("routing_table") {
        json["routing_table"] = json!({ "indices": indices.iter().map(routing_table).collect::<Value>() });
    }
    if wants("routing_nodes") {
        json["routing_nodes"] = routing_nodes(indices, &nodes);
    }
    Ok(Reply::json(&json))
}

fn blocks(index: &IndexDescription) -> Option<Value> {
    let closed = index.closed.then_some((4, "index closed"));
    let all = closed.into_iter().chain(index.settings.blocks.iter().map(|block| (block.id, block.description)));
    let all: Map<_, _> =
        all.map(|(id, text)| (id.to_string(), json!({ "description": text, "retryable": false }))).collect();
    (!all.is_empty()).then(|| all.into())
}

pub fn node_json(node: &NodeReport) -> Value {
    json!({
        "name": node.info.name,
        "transport_address": node.info.address,
        "roles": node.info.roles.iter().map(|role| role.name()).collect::<Value>(),
    })
}

fn metadata(index: &IndexDescription, flat: bool) -> Value {
    json!({
        "state": if index.closed { "close" } else { "open" },
        "routing_num_shards": index.settings.number_of_routing_shards,
        "settings": settings_json(&index.shown_settings(), flat),
        "mappings": { "_doc": index.mapping.to_json() },
        "aliases": index.aliases.keys().cloned().collect::<Value>(),
    })
}

fn routing(index: &IndexStats, copy: &CopyReport) -> Value {
    let mut json = routing_json(copy);
    json["shard"] = copy.shard.into();
    json["index"] = index.index.name.as_str().into();
    json
}

fn routing_table(index: &IndexStats) -> (&str, Value) {
    let shards = by_shard(index, |copies| Some(copies.iter().map(|copy| routing(index, copy)).collect()));
    (&index.index.name, json!({ "shards": shards }))
}

fn routing_nodes(indices: &[IndexStats], nodes: &[NodeReport]) -> Value {
    let on = |wanted| -> Value {
        let copies = indices.iter().flat_map(|index| index.copies.iter().map(move |copy| (index, copy)));
        let there = copies.filter(|(_, copy)| copy.node.as_ref().map(|node| node.id) == wanted);
        there.map(|(index, copy)| routing(index, copy)).collect()
    };
    let nodes: Value = nodes.iter().map(|node| (node.id.to_string(), on(Some(node.id)))).collect();
    json!({ "unassigned": on(None), "nodes": nodes })
}
