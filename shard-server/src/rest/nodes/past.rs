//! `_nodes/history` and `_nodes/slow_log`: what each node remembers.

use serde_json::{Value, json};
use skerry_model::ApiError;
use skerry_node::vitals::{SAMPLE_INTERVAL, Sample, SlowEntry};

use super::{Survey, drop_nulls};
use crate::rest::params::split_list;
use crate::rest::{Reply, Request};

pub async fn history(mut request: Request) -> Result<Reply, ApiError> {
    let (index, nodes) = (request.params.text("index"), split_list(&request.path.id));
    let node = request.node()?;
    let survey = Survey::of(node, node.history(&nodes, index.as_deref()).await?);
    let mut json = survey.listing("samples", |sample| sample_json(sample, index.is_none()));
    json["interval_in_millis"] = json!(SAMPLE_INTERVAL.as_millis() as u64);
    Ok(Reply::json(&json))
}

pub async fn slow_log(mut request: Request) -> Result<Reply, ApiError> {
    let (index, nodes) = (request.params.text("index"), split_list(&request.path.id));
    let node = request.node()?;
    Ok(Reply::json(&Survey::of(node, node.slow_log(&nodes, index.as_deref()).await?).listing("entries", entry_json)))
}

impl<T> Survey<Vec<T>> {
    fn listing(&self, key: &str, describe: impl Fn(&T) -> Value) -> Value {
        let known = |item| {
            let mut json = describe(item);
            drop_nulls(&mut json);
            json
        };
        let nodes = self.answers.iter().map(|(node, items)| {
            (node.id.to_string(), json!({ "name": node.info.name, key: items.iter().map(known).collect::<Value>() }))
        });
        let mut json = self.head();
        json["nodes"] = nodes.collect();
        json
    }
}

/// Requests are not counted by index, since one may name many.
fn sample_json(sample: &Sample, with_requests: bool) -> Value {
    let (indices, disk) = (sample.indices, sample.disk);
    let [writes, searches] = [sample.writes, sample.searches].map(|requests| with_requests.then_some(requests));
    json!({
        "timestamp": sample.taken_ms,
        "index_total": indices.map(|it| it.index_total),
        "query_total": indices.map(|it| it.query_total),
        "query_time_in_millis": indices.map(|it| it.query_micros / 1000),
        "write_requests": writes.map(|it| it.count),
        "write_time_in_millis": writes.map(|it| it.micros / 1000),
        "search_requests": searches.map(|it| it.count),
        "search_time_in_millis": searches.map(|it| it.micros / 1000),
        "docs": indices.map(|it| it.docs),
        "store_in_bytes": indices.map(|it| it.store_bytes),
        "cpu_percent": sample.cpu_percent,
        "resident_in_bytes": sample.resident_bytes,
        "disk_used_in_bytes": disk.map(|it| it.total_bytes.saturating_sub(it.available_bytes)),
        "disk_total_in_bytes": disk.map(|it| it.total_bytes),
    })
}

fn entry_json(entry: &SlowEntry) -> Value {
    json!({
        "timestamp": entry.ended_ms,
        "index": entry.index,
        "shard": entry.shard,
        "kind": entry.kind.name(),
        "level": entry.severity,
        "took_in_millis": entry.took_ms,
        "source": entry.source,
        "opaque_id": entry.opaque_id,
    })
}
