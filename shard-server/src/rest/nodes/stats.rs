//! `_nodes/stats`.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use skerry_model::ApiError;
use skerry_node::vitals::{CopyVitals, DiskUsage, Memory, PoolVitals, RequestMemory, Vitals};

use super::{Sections, Survey};
use crate::rest::stats::{Level, Metrics};
use crate::rest::{Reply, Request};

const SECTIONS: &str = "indices os process jvm thread_pool fs transport http breaker script discovery ingest \
    adaptive_selection script_cache indexing_pressure repositories allocations";

pub async fn stats(mut request: Request) -> Result<Reply, ApiError> {
    let wanted = Sections::parse(&request.path.names, SECTIONS)?;
    let metrics = Metrics::parse(&request.path.index, Vec::new())?;
    let levels = [("node", Level::Cluster), ("indices", Level::Indices), ("shards", Level::Shards)];
    let level = request.params.choice("level", &levels)?.unwrap_or(Level::Cluster);
    request.params.ignore(&["include_unloaded_segments"]);
    let json = Survey::take(&mut request).await?.by_node(|_, vitals| {
        let mut members = vec![("timestamp", json!(vitals.taken_ms))];
        members.extend(wanted.has("indices").then(|| ("indices", indices(vitals, &metrics, level))));
        members.extend(
            sections(vitals)
                .into_iter()
                .filter(|(name, _)| wanted.has(if *name == "breakers" { "breaker" } else { name })),
        );
        members
    });
    Ok(request.with_figures(json))
}

fn indices(vitals: &Vitals, metrics: &Metrics, level: Level) -> Value {
    let mut json = metrics.of(vitals.figures());
    let mut by_index = BTreeMap::<&str, Vec<&CopyVitals>>::new();
    for copy in &vitals.copies {
        if let Some(index) = &copy.index {
            by_index.entry(index).or_default().push(copy);
        }
    }
    let sum = |copies: &[&CopyVitals]| metrics.of(copies.iter().map(|copy| copy.figures).sum());
    let each = |copies: &[&CopyVitals]| -> Value {
        copies.iter().map(|copy| json!({ copy.shard.to_string(): metrics.of(copy.figures) })).collect()
    };
    match level {
        Level::Cluster => {}
        Level::Indices => json["indices"] = by_index.iter().map(|(index, copies)| (*index, sum(copies))).collect(),
        Level::Shards => json["shards"] = by_index.iter().map(|(index, copies)| (*index, each(copies))).collect(),
    }
    json
}

fn sections(vitals: &Vitals) -> Vec<(&'static str, Value)> {
    let host = &vitals.host;
    let load_average = host.load_average.map(|[one, five, fifteen]| json!({ "1m": one, "5m": five, "15m": fifteen }));
    let process = json!({
        "uptime_in_millis": host.uptime_ms,
        "open_file_descriptors": host.open_files,
        "max_file_descriptors": host.max_open_files,
        "cpu": { "percent": host.cpu_percent, "total_in_millis": host.cpu_ms },
        "mem": { "resident_in_bytes": host.resident_bytes, "total_virtual_in_bytes": host.virtual_bytes },
    });
    let fs = host.disk.map(|disk| {
        let mut data = disk_json(disk);
        data["path"] = json!(vitals.data_dir.to_string_lossy());
        json!({ "total": disk_json(disk), "data": [data] })
    });
    vec![
        ("os", json!({ "cpu": { "load_average": load_average }, "mem": host.memory.map(memory_json) })),
        ("process", process),
        ("thread_pool", vitals.pools.iter().map(|pool| (pool.name.as_str(), pool_json(pool))).collect()),
        ("fs", json!(fs)),
        ("breakers", json!({ "request": request_memory_json(vitals.request_memory) })),
        ("ingest", vitals.ingest.clone()),
        ("http", json!({ "current_open": vitals.open_connections, "total_opened": vitals.opened_connections })),
    ]
}

fn request_memory_json(memory: RequestMemory) -> Value {
    json!({ "limit_size_in_bytes": memory.limit_bytes, "estimated_size_in_bytes": memory.used_bytes, "tripped": memory.refusals })
}

fn pool_json(pool: &PoolVitals) -> Value {
    json!({
        "threads": pool.threads,
        "queue": pool.queued,
        "active": pool.active,
        "rejected": pool.rejected,
        "completed": pool.completed,
    })
}

pub fn memory_json(memory: Memory) -> Value {
    json!({
        "total_in_bytes": memory.total_bytes,
        "free_in_bytes": memory.total_bytes.saturating_sub(memory.used_bytes),
        "used_in_bytes": memory.used_bytes,
        "free_percent": 100_u64.saturating_sub(memory.used_percent()),
        "used_percent": memory.used_percent(),
    })
}

pub fn disk_json(disk: DiskUsage) -> Value {
    json!({
        "total_in_bytes": disk.total_bytes,
        "free_in_bytes": disk.available_bytes,
        "available_in_bytes": disk.available_bytes,
    })
}
