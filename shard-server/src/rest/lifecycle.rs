//! `_ilm`, and the endpoints at which shippers ask whether they may use it.

use serde_json::{Value, json};
use skerry_cluster::state::SettingsUpdate;
use skerry_model::ApiError;

use super::params::split_list;
use super::{Reply, Request};

pub async fn put_policy(mut request: Request) -> Result<Reply, ApiError> {
    let (body, timeout): (Value, _) = (request.required_json()?, request.change_timeout()?);
    request.node()?.put_lifecycle_policy(&request.path.id, &body, timeout).await.map(Reply::acknowledged)
}

pub async fn get_policies(mut request: Request) -> Result<Reply, ApiError> {
    request.change_timeout()?;
    Ok(Reply::json(&request.node()?.lifecycle_policies(&split_list(&request.path.id)).await?.into()))
}

pub async fn delete_policy(mut request: Request) -> Result<Reply, ApiError> {
    let timeout = request.change_timeout()?;
    request.node()?.delete_lifecycle_policy(&request.path.id, timeout).await.map(Reply::acknowledged)
}

pub async fn explain(mut request: Request) -> Result<Reply, ApiError> {
    request.master_timeout()?;
    let (only_managed, only_errors) = (request.params.flag("only_managed")?, request.params.flag("only_errors")?);
    let indices = request.indices()?;
    let mut found = request.node()?.explain_lifecycle(&indices).await?;
    found.retain(|_, index| (!only_managed || index["managed"] == true) && (!only_errors || index["step"] == "ERROR"));
    Ok(Reply::json(&json!({ "indices": found })))
}

pub async fn remove(mut request: Request) -> Result<Reply, ApiError> {
    let (indices, timeout) = (request.indices()?, request.change_timeout()?);
    request.node()?.remove_lifecycle(&indices, timeout).await?;
    Ok(Reply::json(&json!({"has_failures": false, "failed_indexes": []})))
}

pub async fn set_running<const RUNS: bool>(request: Request) -> Result<Reply, ApiError> {
    switch(request, "indices.lifecycle.enabled", RUNS).await
}

/// Changes a cluster setting that is true by default.
pub async fn switch(mut request: Request, setting: &str, is_on: bool) -> Result<Reply, ApiError> {
    let persistent = vec![(setting.to_owned(), (!is_on).then(|| "false".to_owned()))];
    let (update, timeout) = (SettingsUpdate { persistent, transient: Vec::new() }, request.change_timeout()?);
    request.node()?.put_cluster_settings(update, timeout).await.map(Reply::acknowledged)
}

pub async fn status(request: Request) -> Result<Reply, ApiError> {
    Ok(operation_mode(request.node()?.cluster_settings().await?.effective().runs_lifecycles))
}

pub fn operation_mode(runs: bool) -> Reply {
    Reply::json(&json!({"operation_mode": if runs { "RUNNING" } else { "STOPPED" }}))
}

/// Skerry needs no licence. Shippers start only if they find an active one, and `basic` is the kind that is free.
pub async fn license(mut request: Request) -> Result<Reply, ApiError> {
    request.params.ignore(&["local", "accept_enterprise", "categories"]);
    let about = request.node()?.about();
    let license = json!({
        "status": "active",
        "uid": about.cluster_uuid,
        "type": "basic",
        "mode": "basic",
        "issued_to": about.cluster_name,
        "issuer": "skerry",
    });
    let mut json = json!({ "license": license });
    if request.first_segment() == "_xpack" {
        let feature = |has| json!({"available": has, "enabled": has});
        json["features"] = json!({"ilm": feature(true), "slm": feature(true), "data_streams": feature(true), "monitoring": feature(false), "ml": feature(false)});
    }
    Ok(Reply::json(&json))
}
