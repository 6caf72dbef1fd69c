//! `_cluster/stats` and `_cluster/pending_tasks`: all nodes together.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};
use skerry_model::ApiError;
use skerry_model::api::Figures;
use skerry_node::reports::Role;
use skerry_node::vitals::{DiskUsage, Host, Memory, PendingChange};

use super::stats::{disk_json, memory_json};
use super::{Survey, drop_nulls};
use crate::rest::{Reply, Request};

pub async fn cluster_stats(mut request: Request) -> Result<Reply, ApiError> {
    request.params.ignore(&["flat_settings", "include_remotes"]);
    let survey = Survey::take(&mut request).await?;
    let state = request.node()?.current_state().await?;
    let copies = || survey.answers.iter().flat_map(|(_, vitals)| &vitals.copies);
    let primaries = || copies().filter(|copy| copy.primary);
    let all: Figures = copies().map(|copy| copy.figures).sum();
    let once: Figures = primaries().map(|copy| copy.figures).sum();

    let mut json = survey.head();
    json["cluster_uuid"] = json!(state.catalog.cluster_uuid);
    json["timestamp"] = json!(Timestamp::now().as_millisecond());
    json["status"] = json!(state.health().status.name());
    json["indices"] = json!({
        "count": state.indices.len(),
        "shards": { "total": copies().count(), "primaries": primaries().count() },
        "docs": { "count": once.docs, "deleted": once.deleted_docs },
        "store": { "size_in_bytes": all.store_bytes },
        "segments": { "count": all.segments },
    });
    json["nodes"] = nodes(&survey, request.reported_version());
    drop_nulls(&mut json);
    Ok(request.with_figures(json))
}

fn nodes(survey: &Survey, reported_version: &str) -> Value {
    let infos = || survey.answers.iter().map(|(node, _)| &node.info);
    let without_roles = infos().filter(|info| info.roles.is_empty()).count();
    let mut count = json!({ "total": infos().count(), "coordinating_only": without_roles });
    for role in Role::ALL {
        count[role.name()] = infos().filter(|info| info.has(role)).count().into();
    }
    let sum = |figure: fn(&Host) -> Option<u64>| -> Option<u64> {
        survey.answers.iter().map(|(_, vitals)| figure(&vitals.host)).sum()
    };
    let memory = sum(|host| Some(host.memory?.total_bytes)).zip(sum(|host| Some(host.memory?.used_bytes)));
    let memory = memory.map(|(total_bytes, used_bytes)| memory_json(Memory { total_bytes, used_bytes }));
    let disk = sum(|host| Some(host.disk?.total_bytes)).zip(sum(|host| Some(host.disk?.available_bytes)));
    let disk = disk.map(|(total_bytes, available_bytes)| disk_json(DiskUsage { total_bytes, available_bytes }));
    let (processors, cpu_percent) = (sum(|host| Some(host.processors)), sum(|host| host.cpu_percent));
    let versions: BTreeSet<_> = infos().map(|info| &info.version).collect();
    json!({
        "count": count,
        "versions": [reported_version],
        "skerry_versions": versions,
        "os": { "available_processors": processors, "allocated_processors": processors, "mem": memory },
        "process": { "cpu": { "percent": cpu_percent } },
        "fs": disk,
    })
}

/// Those of every node that answers, the oldest first.
pub async fn pending_changes(request: &mut Request) -> Result<Vec<PendingChange>, ApiError> {
    let answers = Survey::take(request).await?.answers;
    let mut changes: Vec<_> = answers.into_iter().flat_map(|(_, vitals)| vitals.pending).collect();
    changes.sort_by_key(|change| Reverse(change.waited_ms));
    Ok(changes)
}

pub async fn pending_tasks(mut request: Request) -> Result<Reply, ApiError> {
    request.reads_local_state()?;
    // Changes have no priorities: the master takes them as they come.
    let task = |change: PendingChange| {
        json!({
            "insert_order": change.number,
            "priority": "NORMAL",
            "source": change.kind,
            "time_in_queue_millis": change.waited_ms,
        })
    };
    let tasks: Value = pending_changes(&mut request).await?.into_iter().map(task).collect();
    Ok(request.with_figures(json!({ "tasks": tasks })))
}
