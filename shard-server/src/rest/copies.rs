//! What the copies of indices hold and how they came by it: `_segments`, `_recovery` and `_shard_stores`.

use serde_json::{Map, Value, json};
use skerry_model::ApiError;
use skerry_node::reports::{CopyReport, CopyState, HealthStatus, IndexStats};
use skerry_node::shards::{Recovery, RecoverySource, SegmentDetails};

use super::cat::ip_of;
use super::indices::shards_json;
use super::params::choose;
use super::state::node_json;
use super::{Reply, Request};

/// An object with a member for each shard of which something is shown.
pub fn by_shard(index: &IndexStats, show: impl Fn(&[CopyReport]) -> Option<Value>) -> Map<String, Value> {
    let shards = index.copies.chunk_by(|one, other| one.shard == other.shard);
    shards.filter_map(|copies| Some((copies[0].shard.to_string(), show(copies)?))).collect()
}

pub fn routing_json(copy: &CopyReport) -> Value {
    json!({
        "state": copy.state.name(),
        "primary": copy.primary,
        "node": copy.node.as_ref().map(|node| node.id),
        "relocating_node": if let CopyState::Relocating { to } = copy.state { Some(to) } else { None },
    })
}

pub async fn segments(mut request: Request) -> Result<Reply, ApiError> {
    // It asks for Lucene's internals.
    request.params.ignore(&["verbose"]);
    let indices = request.indices()?;
    let stats = request.node()?.copy_details(&indices).await?;
    let segment = |it: &SegmentDetails| {
        let json =
            json!({ "num_docs": it.docs, "deleted_docs": it.deleted_docs, "size_in_bytes": it.bytes, "search": true });
        (it.name.clone(), json)
    };
    let copy = |copy: &CopyReport| {
        let segments = &copy.details.as_ref()?.segments;
        Some(json!({
            "routing": routing_json(copy),
            "num_search_segments": segments.len(),
            "segments": segments.iter().map(segment).collect::<Value>(),
        }))
    };
    let shown = |index| json!({ "shards": by_shard(index, |copies| Some(copies.iter().filter_map(copy).collect())) });
    let indices: Value = stats.indices.iter().map(|index| (&index.index.name, shown(index))).collect();
    Ok(request.with_figures(json!({ "_shards": shards_json(&stats.shards), "indices": indices })))
}

pub async fn recovery(mut request: Request) -> Result<Reply, ApiError> {
    request.params.only("detailed", "false")?;
    let (indices, active_only) = (request.indices()?, request.params.flag("active_only")?);
    let mut json = Map::new();
    for index in request.node()?.copy_details(&indices).await?.indices {
        let recoveries = index.copies.iter().filter_map(|copy| Some((copy, copy.details.as_ref()?.recovery)));
        let wanted = recoveries.filter(|(_, recovery)| !active_only || recovery.finished_ms.is_none());
        let shards: Vec<_> = wanted.map(|(copy, recovery)| recovery_json(copy, recovery)).collect();
        json.extend((!shards.is_empty()).then(|| (index.index.name.clone(), json!({ "shards": shards }))));
    }
    Ok(request.with_figures(json.into()))
}

fn recovery_json(copy: &CopyReport, Recovery { source, started_ms, finished_ms, files, reused }: Recovery) -> Value {
    let target = copy.node.as_ref().map(|node| json!({ "id": node.id, "ip": ip_of(node), "name": node.info.name }));
    let mut json = json!({
        "id": copy.shard,
        "type": source,
        "stage": if finished_ms.is_some() { "DONE" } else { "INDEX" },
        "primary": copy.primary,
        "start_time_in_millis": started_ms,
        "target": target,
        "index": {
            "size": {
                "total_in_bytes": files.bytes,
                "reused_in_bytes": reused.bytes,
                "recovered_in_bytes": files.bytes - reused.bytes,
            },
            "files": { "total": files.files, "reused": reused.files, "recovered": files.files - reused.files },
        },
    });
    // Only what is copied from elsewhere is throttled.
    if matches!(source, RecoverySource::EmptyStore | RecoverySource::ExistingStore) {
        json["index"]["source_throttle_time_in_millis"] = 0.into();
        json["index"]["target_throttle_time_in_millis"] = 0.into();
    }
    if let Some(finished_ms) = finished_ms {
        json["stop_time_in_millis"] = finished_ms.into();
        json["total_time_in_millis"] = finished_ms.saturating_sub(started_ms).into();
        json["index"]["size"]["percent"] = "100.0%".into();
        json["index"]["files"]["percent"] = "100.0%".into();
    }
    json
}

pub async fn shard_stores(mut request: Request) -> Result<Reply, ApiError> {
    use HealthStatus::{Green, Red, Yellow};
    let choices: [(_, &[_]); 4] =
        [("green", &[Green]), ("yellow", &[Yellow]), ("red", &[Red]), ("all", &[Green, Yellow, Red])];
    let (indices, names) = (request.indices()?, request.params.list("status"));
    let wanted = names.iter().map(|name| choose("status", name, &choices)).collect::<Result<Vec<_>, _>>()?.concat();
    let store = |copy: &CopyReport| {
        let node = copy.node.as_ref()?;
        Some(
            json!({ node.id.to_string(): node_json(node), "allocation": if copy.primary { "primary" } else { "replica" } }),
        )
    };
    let stores = |copies: &[CopyReport]| {
        let inactive = copies.iter().filter(|copy| !copy.state.is_active());
        let health = inactive.map(|copy| if copy.primary { Red } else { Yellow }).max().unwrap_or(Green);
        let is_wanted = if wanted.is_empty() { health != Green } else { wanted.contains(&health) };
        is_wanted.then(|| json!({ "stores": copies.iter().filter_map(store).collect::<Value>() }))
    };
    let indices = request.node()?.cluster_view(&indices).await?.indices;
    let shown = indices.iter().map(|index| (&index.index.name, by_shard(index, stores)));
    let shown =
        shown.filter(|(_, shards)| !shards.is_empty()).map(|(name, shards)| (name, json!({ "shards": shards })));
    Ok(Reply::json(&json!({ "indices": shown.collect::<Value>() })))
}
