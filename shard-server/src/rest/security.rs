//! `_security`: users, roles and API keys.

use serde_json::{Map, Value, json};
use skerry_access::{Accounts, KeyFilter};
use skerry_model::ApiError;

use super::params::split_list;
use super::{Reply, Request};

/// A change is in force on every live node when it is answered, so `refresh` has nothing to add.
fn accounts(request: &mut Request) -> Result<(&Accounts, &Request), ApiError> {
    request.params.ignore(&["refresh"]);
    request.node()?;
    Ok((request.access().accounts()?, request))
}

fn listed(found: Map<String, Value>) -> Reply {
    let status = if found.is_empty() { 404 } else { 200 };
    Reply::json(&found.into()).with_status(status)
}

fn deleted(found: bool) -> Reply {
    Reply::json(&json!({"found": found})).with_status(if found { 200 } else { 404 })
}

pub async fn authenticate(request: Request) -> Result<Reply, ApiError> {
    request.node()?;
    Ok(Reply::json(&request.caller.describe()))
}

pub async fn has_privileges(mut request: Request) -> Result<Reply, ApiError> {
    let question = request.required_json()?;
    request.node()?;
    Ok(Reply::json(&request.caller.has_privileges(&question)?))
}

pub async fn put_role(mut request: Request) -> Result<Reply, ApiError> {
    let role = request.required_json()?;
    let (accounts, request) = accounts(&mut request)?;
    Ok(Reply::json(&json!({"role": {"created": accounts.put_role(&request.path.names, role).await?}})))
}

pub async fn get_roles(mut request: Request) -> Result<Reply, ApiError> {
    let (accounts, request) = accounts(&mut request)?;
    accounts.roles(&split_list(&request.path.names)).await.map(listed)
}

pub async fn delete_role(mut request: Request) -> Result<Reply, ApiError> {
    let (accounts, request) = accounts(&mut request)?;
    accounts.delete_role(&request.path.names).await.map(deleted)
}

pub async fn put_user(mut request: Request) -> Result<Reply, ApiError> {
    let change = request.required_json()?;
    let (accounts, request) = accounts(&mut request)?;
    Ok(Reply::json(&json!({"created": accounts.put_user(&request.path.names, change).await?})))
}

pub async fn get_users(mut request: Request) -> Result<Reply, ApiError> {
    let (accounts, request) = accounts(&mut request)?;
    accounts.users(&split_list(&request.path.names)).await.map(listed)
}

pub async fn delete_user(mut request: Request) -> Result<Reply, ApiError> {
    let (accounts, request) = accounts(&mut request)?;
    accounts.delete_user(&request.path.names).await.map(deleted)
}

pub async fn change_password(mut request: Request) -> Result<Reply, ApiError> {
    let change = request.required_json()?;
    let (accounts, Request { caller, path, .. }) = accounts(&mut request)?;
    let name = if path.names.is_empty() { caller.name() } else { &path.names };
    accounts.change_password(caller, name, change).await.map(|()| Reply::json(&json!({})))
}

pub async fn set_enabled<const ENABLED: bool>(mut request: Request) -> Result<Reply, ApiError> {
    let (accounts, request) = accounts(&mut request)?;
    accounts.set_enabled(&request.path.names, ENABLED).await.map(|()| Reply::json(&json!({})))
}

pub async fn create_key(mut request: Request) -> Result<Reply, ApiError> {
    let new = request.required_json()?;
    let (accounts, request) = accounts(&mut request)?;
    Ok(Reply::json(&accounts.create_key(&request.caller, new).await?))
}

pub async fn get_keys(mut request: Request) -> Result<Reply, ApiError> {
    let params = &mut request.params;
    let filter = KeyFilter {
        ids: params.list("id"),
        name: params.text("name"),
        username: params.text("username"),
        owner: params.flag("owner")?,
        active_only: params.flag("active_only")?,
    };
    let (accounts, request) = accounts(&mut request)?;
    Ok(Reply::json(&accounts.keys(&request.caller, filter).await?))
}

pub async fn invalidate_keys(mut request: Request) -> Result<Reply, ApiError> {
    let filter = request.required_json()?;
    let (accounts, request) = accounts(&mut request)?;
    Ok(Reply::json(&accounts.invalidate_keys(&request.caller, filter).await?))
}
