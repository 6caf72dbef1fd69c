//! `_stats`. It has only the figures that Skerry measures.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use skerry_model::ApiError;
use skerry_model::api::Figures;
use skerry_node::reports::{CopyReport, IndexStats};

use super::copies::{by_shard, routing_json};
use super::indices::shards_json;
use super::params::{invalid, split_list};
use super::{Params, Reply, Request};
use skerry_model::names::is_listed;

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

/// Elasticsearch has these too. They may be asked for, and are left out.
const NOT_MEASURED: [&str; 9] = [
    "bulk",
    "completion",
    "dense_vector",
    "fielddata",
    "mappings",
    "query_cache",
    "shard_stats",
    "sparse_vector",
    "warmer",
];

pub async fn stats(mut request: Request) -> Result<Reply, ApiError> {
    let metrics = Metrics::parse(&request.path.names, request.params.list("groups"))?;
    let level = Level::take(&mut request.params)?.unwrap_or(Level::Indices);
    request.params.ignore(&["forbid_closed_indices", "include_unloaded_segments"]);
    let indices = request.indices()?;
    let stats = match metrics.groups.is_empty() {
        true => request.node()?.stats(&indices).await?,
        false => request.node()?.copy_details(&indices).await?,
    };
    let all: Vec<_> = stats.indices.iter().flat_map(|index| &index.copies).collect();
    let mut json = json!({ "_shards": shards_json(&stats.shards), "_all": metrics.sums(json!({}), all) });
    if level >= Level::Indices {
        json["indices"] = stats.indices.iter().map(|it| (&it.index.name, index_json(it, &metrics, level))).collect();
    }
    Ok(request.with_figures(json))
}

fn index_json(stats: &IndexStats, metrics: &Metrics, level: Level) -> Value {
    let status = if stats.index.closed { "close" } else { "open" };
    let head = json!({ "uuid": stats.index.uuid, "health": stats.health.name(), "status": status });
    let mut json = metrics.sums(head, stats.copies.iter().collect());
    if level == Level::Shards {
        let shard = |copies: &[CopyReport]| Some(copies.iter().filter_map(|copy| copy_json(copy, metrics)).collect());
        json["shards"] = by_shard(stats, shard).into();
    }
    json
}

fn copy_json(copy: &CopyReport, metrics: &Metrics) -> Option<Value> {
    let mut json = copy.figures.map(|_| metrics.json(&[copy]))?;
    json["routing"] = routing_json(copy);
    Some(json)
}

pub struct Metrics {
    /// The sections that were asked for. None at all means every one.
    sections: Vec<String>,
    /// Patterns of the search groups to show.
    groups: Vec<String>,
}

impl Metrics {
    pub fn parse(list: &str, groups: Vec<String>) -> Result<Self, ApiError> {
        let names = split_list(list).into_iter().filter(|name| name != "_all");
        let names: Vec<_> = names.map(|name| if name == "merge" { "merges".to_owned() } else { name }).collect();
        let known = sections(Figures::default()).map(|(name, _)| name);
        match names.iter().find(|name| !known.contains(&name.as_str()) && !NOT_MEASURED.contains(&name.as_str())) {
            Some(unknown) => Err(invalid("metric", unknown, &format!("one of [{}]", known.join(", ")))),
            None => Ok(Self { sections: names, groups }),
        }
    }

    fn sums(&self, mut json: Value, copies: Vec<&CopyReport>) -> Value {
        json["primaries"] = self.json(&copies.iter().copied().filter(|copy| copy.primary).collect::<Vec<_>>());
        json["total"] = self.json(&copies);
        json
    }

    pub fn of(&self, figures: Figures) -> Value {
        let is_wanted = |name: &str| self.sections.is_empty() || self.sections.iter().any(|wanted| wanted == name);
        sections(figures).into_iter().filter(|(name, _)| is_wanted(name)).collect()
    }

    fn json(&self, copies: &[&CopyReport]) -> Value {
        let mut json = self.of(copies.iter().filter_map(|copy| copy.figures).sum());
        let mut groups = BTreeMap::<_, Figures>::new();
        for (name, figures) in copies.iter().flat_map(|copy| &copy.details).flat_map(|it| &it.search_groups) {
            *groups.entry(name).or_default() += *figures;
        }
        groups.retain(|name, _| is_listed(&self.groups, name));
        if let Some(search) = json.get_mut("search").filter(|_| !groups.is_empty()) {
            search["groups"] = groups.into_iter().map(|(name, figures)| (name, searches(figures))).collect();
        }
        json
    }
}

fn searches(figures: Figures) -> Value {
    json!({
        "query_total": figures.query_total,
        "query_time_in_millis": figures.query_micros / 1000,
        "fetch_total": figures.fetch_total,
        "fetch_time_in_millis": figures.fetch_micros / 1000,
    })
}

fn sections(figures: Figures) -> [(&'static str, Value); 12] {
    let indexing = json!({
        "index_total": figures.index_total,
        "index_time_in_millis": figures.index_micros / 1000,
        "delete_total": figures.delete_total,
        "noop_update_total": figures.noop_update_total,
    });
    let get = json!({
        "total": figures.get_found_total + figures.get_missing_total,
        "time_in_millis": figures.get_micros / 1000,
        "exists_total": figures.get_found_total,
        "missing_total": figures.get_missing_total,
    });
    let timed = |total: u64, micros: u64| json!({ "total": total, "total_time_in_millis": micros / 1000 });
    let request_cache = json!({ "hit_count": figures.request_cache_hits, "miss_count": figures.request_cache_misses });
    let mut search = searches(figures);
    search["query_cancelled_total"] = figures.query_cancelled_total.into();
    search["open_contexts"] = figures.open_contexts.into();
    [
        ("docs", json!({ "count": figures.docs, "deleted": figures.deleted_docs })),
        ("store", json!({ "size_in_bytes": figures.store_bytes })),
        ("indexing", indexing),
        ("get", get),
        ("search", search),
        ("merges", timed(figures.merge_total, figures.merge_micros)),
        ("refresh", timed(figures.refresh_total, figures.refresh_micros)),
        ("flush", timed(figures.flush_total, figures.flush_micros)),
        ("request_cache", request_cache),
        ("segments", json!({ "count": figures.segments })),
        ("recovery", json!({ "current_as_target": figures.recovering })),
        ("translog", json!({ "operations": figures.log_operations, "size_in_bytes": figures.log_bytes })),
    ]
}
