//! `_stats`. It has only the figures that Skerry measures.

use serde_json::{Value, json};
use skerry_model::ApiError;
use skerry_model::api::Figures;
use skerry_node::reports::{CopyReport, CopyState, IndexStats};

use super::indices::shards_json;
use super::params::{invalid, split_list};
use super::{Params, Reply, Request};

/// How much detail `_stats` and `_cluster/health` give.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Cluster,
    Indices,
    Shards,
}

impl Level {
    pub fn take(params: &mut Params) -> Result<Option<Self>, ApiError> {
        params.choice("level", &[("cluster", Self::Cluster), ("indices", Self::Indices), ("shards", Self::Shards)])
    }
}

pub async fn stats(mut request: Request) -> Result<Reply, ApiError> {
    let metrics = Metrics::parse(&request.path.names)?;
    let level = Level::take(&mut request.params)?.unwrap_or(Level::Indices);
    request.params.ignore(&["forbid_closed_indices", "include_unloaded_segments"]);
    let indices = request.indices()?;
    let stats = request.node()?.stats(&indices).await?;

    let sum = |figures: fn(&IndexStats) -> Figures| metrics.json(stats.indices.iter().map(figures).sum());
    let mut json = json!({
        "_shards": shards_json(&stats.shards),
        "_all": { "primaries": sum(IndexStats::primaries), "total": sum(IndexStats::total) },
    });
    if level >= Level::Indices {
        json["indices"] = stats.indices.iter().map(|it| (&it.index.name, index_json(it, &metrics, level))).collect();
    }
    Ok(Reply::json(&json))
}

fn index_json(stats: &IndexStats, metrics: &Metrics, level: Level) -> Value {
    let mut json = json!({
        "uuid": stats.index.uuid,
        "health": stats.health.name(),
        "status": if stats.index.closed { "close" } else { "open" },
        "primaries": metrics.json(stats.primaries()),
        "total": metrics.json(stats.total()),
    });
    if level == Level::Shards {
        let shard = |copies: &[CopyReport]| {
            (copies[0].shard.to_string(), copies.iter().filter_map(|copy| copy_json(copy, metrics)).collect::<Value>())
        };
        json["shards"] = stats.copies.chunk_by(|one, other| one.shard == other.shard).map(shard).collect();
    }
    json
}

fn copy_json(copy: &CopyReport, metrics: &Metrics) -> Option<Value> {
    let mut json = metrics.json(copy.figures?);
    json["routing"] = json!({
        "state": copy.state.name(),
        "primary": copy.primary,
        "node": copy.node.as_ref().map(|node| node.id),
        "relocating_node": if let CopyState::Relocating { to } = copy.state { Some(to) } else { None },
    });
    Some(json)
}

/// The sections that were asked for. None at all means every one.
struct Metrics(Vec<String>);

impl Metrics {
    fn parse(list: &str) -> Result<Self, ApiError> {
        let names = split_list(list).into_iter().filter(|name| name != "_all");
        let names: Vec<_> = names.map(|name| if name == "merge" { "merges".to_owned() } else { name }).collect();
        let known = sections(Figures::default()).map(|(name, _)| name);
        match names.iter().find(|name| !known.contains(&name.as_str())) {
            Some(unknown) => Err(invalid("metric", unknown, &format!("one of [{}]", known.join(", ")))),
            None => Ok(Self(names)),
        }
    }

    fn json(&self, figures: Figures) -> Value {
        let is_wanted = |name: &str| self.0.is_empty() || self.0.iter().any(|wanted| wanted == name);
        sections(figures).into_iter().filter(|(name, _)| is_wanted(name)).collect()
    }
}

fn sections(figures: Figures) -> [(&'static str, Value); 10] {
    let indexing = json!({
        "index_total": figures.index_total,
        "delete_total": figures.delete_total,
        "noop_update_total": figures.noop_update_total,
    });
    let get = json!({
        "total": figures.get_found_total + figures.get_missing_total,
        "exists_total": figures.get_found_total,
        "missing_total": figures.get_missing_total,
    });
    let search = json!({
        "query_total": figures.query_total,
        "query_time_in_millis": figures.query_micros / 1000,
        "fetch_total": figures.fetch_total,
        "fetch_time_in_millis": figures.fetch_micros / 1000,
    });
    [
        ("docs", json!({ "count": figures.docs, "deleted": figures.deleted_docs })),
        ("store", json!({ "size_in_bytes": figures.store_bytes })),
        ("indexing", indexing),
        ("get", get),
        ("search", search),
        ("merges", json!({ "total": figures.merge_total })),
        ("refresh", json!({ "total": figures.refresh_total })),
        ("flush", json!({ "total": figures.flush_total })),
        ("segments", json!({ "count": figures.segments })),
        ("translog", json!({ "operations": figures.log_operations, "size_in_bytes": figures.log_bytes })),
    ]
}
