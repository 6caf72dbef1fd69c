//! `_snapshot`. In these paths `id` is the repository and `names` the snapshots.

pub mod policies;
mod shown;

use serde::Deserialize;
use serde_json::{Value, json};
use skerry_model::names::{is_explicit, is_listed};
use skerry_model::{ApiError, ErrorKind};
use skerry_node::Node;
use skerry_snapshot::{RestoreOptions, TakeOptions};

pub use self::shown::Listed;
use super::params::split_list;
use super::reply::shard_failure_json;
use super::{Reply, Request};

pub async fn put_repository(mut request: Request) -> Result<Reply, ApiError> {
    let (body, timeout): (Value, _) = (request.required_json()?, request.change_timeout()?);
    let verify = request.params.boolean("verify")?.unwrap_or(true);
    request.node()?.put_repository(&request.path.id, &body, verify, timeout).await.map(Reply::acknowledged)
}

pub async fn get_repositories(mut request: Request) -> Result<Reply, ApiError> {
    request.reads_local_state()?;
    Ok(Reply::json(&request.node()?.repositories(&split_list(&request.path.id)).await?.into()))
}

pub async fn delete_repositories(mut request: Request) -> Result<Reply, ApiError> {
    // As it is given, since an empty list would mean all.
    let (wanted, timeout) =
        (request.path.id.split(',').map(str::to_owned).collect::<Vec<_>>(), request.change_timeout()?);
    request.node()?.delete_repositories(&wanted, timeout).await.map(Reply::acknowledged)
}

pub async fn verify_repository(mut request: Request) -> Result<Reply, ApiError> {
    request.change_timeout()?;
    let nodes = request.node()?.verify_repository(&request.path.id).await?;
    let nodes: Value = nodes.iter().map(|node| (node.id.to_string(), json!({"name": node.info.name}))).collect();
    Ok(Reply::json(&json!({ "nodes": nodes })))
}

pub async fn clean_up(mut request: Request) -> Result<Reply, ApiError> {
    request.change_timeout()?;
    let freed = request.node()?.clean_up_repository(&request.path.id).await?;
    Ok(Reply::json(&json!({"results": {"deleted_bytes": freed.bytes, "deleted_blobs": freed.files}})))
}

pub async fn take(mut request: Request) -> Result<Reply, ApiError> {
    let (options, waits) = (TakeOptions::parse(&request.json()?)?, waits(&mut request)?);
    let ending = request.node()?.take_snapshot(&request.path.id, &request.path.names, options).await?;
    if !waits {
        return Ok(Reply::json(&json!({"accepted": true})));
    }
    Ok(Reply::json(&json!({"snapshot": Listed::new(&request.path.id, ending.await?).info(true)})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CloneBody {
    indices: Value,
}

pub async fn clone(mut request: Request) -> Result<Reply, ApiError> {
    let CloneBody { indices } = request.required_json()?;
    let indices = RestoreOptions::parse(&json!({ "indices": indices }))?.indices;
    request.change_timeout()?;
    let path = &request.path;
    request.node()?.clone_snapshot(&path.id, &path.names, &path.index, indices).await?;
    Ok(Reply::acknowledged(true))
}

pub async fn restore(mut request: Request) -> Result<Reply, ApiError> {
    let (options, waits) = (RestoreOptions::parse(&request.json()?)?, waits(&mut request)?);
    let ending = request.node()?.restore_snapshot(&request.path.id, &request.path.names, &options).await?;
    if !waits {
        return Ok(Reply::json(&json!({"accepted": true})));
    }
    let restored = ending.await;
    let failed = restored.failures.len() as u32;
    let mut shards = json!({"total": restored.shards, "failed": failed, "successful": restored.shards - failed});
    if failed > 0 {
        shards["failures"] = restored.failures.iter().map(shard_failure_json).collect();
    }
    Ok(Reply::json(
        &json!({"snapshot": {"snapshot": request.path.names, "indices": restored.indices, "shards": shards}}),
    ))
}

fn waits(request: &mut Request) -> Result<bool, ApiError> {
    request.master_timeout()?;
    request.params.flag("wait_for_completion")
}

pub async fn delete(mut request: Request) -> Result<Reply, ApiError> {
    waits(&mut request)?;
    request.node()?.delete_snapshots(&request.path.id, &split_list(&request.path.names)).await?;
    Ok(Reply::acknowledged(true))
}

type SortKey = fn(&Listed) -> (u64, &str);

const SORTS: [(&str, SortKey); 7] = [
    ("start_time", |it| (it.begun.started_ms, &it.begun.name)),
    ("name", |it| (0, &it.begun.name)),
    ("repository", |it| (0, &it.repository)),
    ("duration", |it| (it.duration_ms(), &it.begun.name)),
    ("index_count", |it| (it.ended.indices.len() as u64, &it.begun.name)),
    ("shard_count", |it| (it.ended.shard_counts()[0].into(), &it.begun.name)),
    ("failed_shard_count", |it| (it.ended.shard_counts()[2].into(), &it.begun.name)),
];

pub async fn get(mut request: Request) -> Result<Reply, ApiError> {
    request.master_timeout()?;
    let params = &mut request.params;
    let (ignore_unavailable, verbose) =
        (params.flag("ignore_unavailable")?, params.boolean("verbose")?.unwrap_or(true));
    let (key, descends) = (params.choice("sort", &SORTS)?, params.choice("order", &[("asc", false), ("desc", true)])?);
    let size = params.number::<i64>("size")?.and_then(|size| usize::try_from(size).ok()).unwrap_or(usize::MAX);
    let (offset, policies) = (params.number("offset")?.unwrap_or(0), params.list("slm_policy_filter"));
    let (repositories, names) = (split_list(&request.path.id), split_list(&request.path.names));

    let mut found = list(request.node()?, &repositories, &names, ignore_unavailable).await?;
    found.retain(|it| match it.begun.metadata.as_ref().and_then(|metadata| metadata["policy"].as_str()) {
        Some(policy) => is_listed(&policies, policy),
        None => policies.is_empty() || policies.iter().any(|policy| policy == "_none"),
    });
    let key = key.unwrap_or(SORTS[0].1);
    found.sort_by(
        |one, other| if descends == Some(true) { key(other).cmp(&key(one)) } else { key(one).cmp(&key(other)) },
    );
    let page: Vec<_> = found.iter().skip(offset).take(size).map(|it| it.info(verbose)).collect();
    let remaining = found.len().saturating_sub(offset).saturating_sub(page.len());
    Ok(Reply::json(&json!({"snapshots": page, "total": found.len(), "remaining": remaining})))
}

/// With no snapshot named, those that are running.
pub async fn status(mut request: Request) -> Result<Reply, ApiError> {
    request.master_timeout()?;
    let ignore_unavailable = request.params.flag("ignore_unavailable")?;
    let names = split_list(if request.path.names.is_empty() { "_current" } else { &request.path.names });
    let found = list(request.node()?, &split_list(&request.path.id), &names, ignore_unavailable).await?;
    Ok(request.with_figures(json!({"snapshots": found.iter().map(Listed::status).collect::<Value>()})))
}

/// A name must be in one of the repositories.
pub async fn list(
    node: &Node,
    repositories: &[String],
    names: &[String],
    ignore_unavailable: bool,
) -> Result<Vec<Listed>, ApiError> {
    let mut found = Vec::new();
    for (repository, _) in node.repositories(repositories).await? {
        found.extend(node.snapshots(&repository, names).await?.into_iter().map(|it| Listed::new(&repository, it)));
    }
    let is_missing = |name: &&String| is_explicit(name) && found.iter().all(|it| it.begun.name != **name);
    match names.iter().filter(|name| *name != "_current").find(is_missing).filter(|_| !ignore_unavailable) {
        Some(name) => {
            Err(ErrorKind::SnapshotMissing.because(format!("[{}:{name}] is missing", repositories.join(","))))
        }
        None => Ok(found),
    }
}
