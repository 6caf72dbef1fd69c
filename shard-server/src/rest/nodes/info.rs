//! `_nodes`: what does not change while a node runs.

use std::net::SocketAddr;

use serde_json::{Value, json};
use skerry_model::ApiError;
use skerry_node::reports::NodeReport;
use skerry_node::vitals::{PoolVitals, Vitals};

use super::{Sections, Survey};
use crate::rest::cat::ip_of;
use crate::rest::{Reply, Request};

const SECTIONS: &str = "_none settings os process jvm thread_pool transport http plugins ingest aggregations indices remote_cluster_server";

pub async fn info(mut request: Request) -> Result<Reply, ApiError> {
    // `/_nodes/http` names a section, and `/_nodes/data-1` a node.
    if request.path.names.is_empty() && Sections::parse(&request.path.id, SECTIONS).is_ok() {
        request.path.names = std::mem::take(&mut request.path.id);
    }
    let (wanted, flat) = (Sections::parse(&request.path.names, SECTIONS)?, request.params.flag("flat_settings")?);
    let survey = Survey::take(&mut request).await?;
    let json = survey.by_node(|node, vitals| {
        let mut members = vec![
            ("version", json!(request.reported_version())),
            ("build_flavor", json!("default")),
            ("skerry_version", json!(node.info.version)),
        ];
        let settings = [
            ("cluster", "name", json!(survey.cluster_name)),
            ("node", "name", json!(node.info.name)),
            ("path", "data", json!(vitals.data_dir.to_string_lossy())),
        ];
        let setting = |(group, name, value): (&str, &str, Value)| match flat {
            true => (format!("{group}.{name}"), value),
            false => (group.to_owned(), json!({ name: value })),
        };
        let all = [("settings", settings.into_iter().map(setting).collect::<Value>())];
        members.extend(all.into_iter().chain(sections(node, vitals)).filter(|(name, _)| wanted.has(name)));
        members
    });
    Ok(request.with_figures(json))
}

fn sections(node: &NodeReport, vitals: &Vitals) -> [(&'static str, Value); 6] {
    let (host, bound) = (&vitals.host, vitals.http_address);
    let published = if bound.ip().is_unspecified() { SocketAddr::new(ip_of(node), bound.port()) } else { bound };
    let pool = |pool: &PoolVitals| {
        (pool.name.clone(), json!({ "type": "fixed", "size": pool.threads, "queue_size": pool.max_queued }))
    };
    let os = json!({
        "name": host.os,
        "arch": host.arch,
        "available_processors": host.processors,
        "allocated_processors": host.processors,
    });
    [
        ("os", os),
        ("process", json!({ "id": host.pid })),
        ("thread_pool", vitals.pools.iter().map(pool).collect()),
        ("transport", json!({ "publish_address": node.info.address })),
        ("http", json!({ "bound_address": [bound], "publish_address": published })),
        ("plugins", json!([])),
    ]
}
