//! Aliases, and `_resolve/index`.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use skerry_model::alias::Alias;
use skerry_model::api::IndexDescription;
use skerry_model::names::is_listed;
use skerry_model::{ApiError, ErrorKind};
use skerry_node::AliasAction;
use skerry_node::templates::one_or_many;

use super::params::split_list;
use super::{Reply, Request};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Actions {
    #[serde(default)]
    actions: Vec<Action>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Add(Addition),
    Remove(Removal),
    RemoveIndex(IndexRemoval),
}

#[derive(Deserialize)]
struct Addition {
    #[serde(default, alias = "index", deserialize_with = "one_or_many")]
    indices: Vec<String>,
    #[serde(default, alias = "alias", deserialize_with = "one_or_many")]
    aliases: Vec<String>,
    #[serde(flatten)]
    terms: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Removal {
    #[serde(default, alias = "index", deserialize_with = "one_or_many")]
    indices: Vec<String>,
    #[serde(default, alias = "alias", deserialize_with = "one_or_many")]
    aliases: Vec<String>,
    must_exist: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IndexRemoval {
    #[serde(default, alias = "index", deserialize_with = "one_or_many")]
    indices: Vec<String>,
}

impl Action {
    fn checked(self) -> Result<AliasAction, ApiError> {
        Ok(match self {
            Self::Add(Addition { indices, aliases, terms }) => {
                AliasAction::Add { indices, aliases, terms: Alias::parse(&terms)? }
            }
            Self::Remove(Removal { indices, aliases, must_exist }) => {
                AliasAction::Remove { indices, aliases, must_exist }
            }
            Self::RemoveIndex(IndexRemoval { indices }) => AliasAction::RemoveIndex { indices },
        })
    }
}

pub async fn change(mut request: Request) -> Result<Reply, ApiError> {
    let Actions { actions } = request.required_json()?;
    submit(request, actions).await
}

pub async fn put(mut request: Request) -> Result<Reply, ApiError> {
    let mut addition: Addition = request.json()?;
    if addition.indices.is_empty() {
        addition.indices = split_list(&request.path.index);
    }
    if addition.aliases.is_empty() {
        addition.aliases = split_list(&request.path.names);
    }
    submit(request, vec![Action::Add(addition)]).await
}

pub async fn delete(request: Request) -> Result<Reply, ApiError> {
    let (indices, aliases) = (split_list(&request.path.index), split_list(&request.path.names));
    submit(request, vec![Action::Remove(Removal { indices, aliases, must_exist: None })]).await
}

async fn submit(mut request: Request, actions: Vec<Action>) -> Result<Reply, ApiError> {
    let actions = actions.into_iter().map(Action::checked).collect::<Result<Vec<_>, _>>()?;
    let timeout = request.change_timeout()?;
    let acknowledged = request.node()?.change_aliases(&actions, timeout).await?;
    Ok(Reply::json(&json!({ "acknowledged": acknowledged, "errors": false })))
}

pub async fn get(mut request: Request) -> Result<Reply, ApiError> {
    Ok(read(&mut request).await?.0)
}

pub async fn exists(mut request: Request) -> Result<Reply, ApiError> {
    match read(&mut request).await? {
        (reply, true) => Ok(reply),
        (_, false) => Err(ErrorKind::AliasesNotFound.because("no alias matches")),
    }
}

/// Also says whether any alias was found. A name that none has makes it a 404, which still shows the others.
async fn read(request: &mut Request) -> Result<(Reply, bool), ApiError> {
    request.reads_local_state()?;
    let (indices, patterns) = (request.indices()?, split_list(&request.path.names));
    let mut found = request.node()?.aliases(&indices).await?;
    if !patterns.is_empty() {
        found.retain(|_, aliases| {
            aliases.retain(|name, _| is_listed(&patterns, name));
            !aliases.is_empty()
        });
    }
    let names: BTreeSet<_> = found.values().flat_map(|aliases| aliases.keys()).collect();
    let is_missing = |name: &&String| !name.contains('*') && *name != "_all" && !names.contains(name);
    let is_exclusion = |at: usize| patterns[at].starts_with('-') && patterns[..at].iter().any(|it| it.contains('*'));
    let asked = patterns.iter().enumerate().filter(|&(at, name)| !is_exclusion(at) && is_listed(&patterns[at..], name));
    let mut missing: Vec<_> = asked.map(|(_, name)| name).filter(is_missing).map(String::as_str).collect();
    missing.extend(patterns.first().filter(|first| first.starts_with('-') && is_missing(first)).map(String::as_str));
    missing.sort_unstable();

    let mut json = Map::new();
    if !missing.is_empty() {
        let noun = if missing.len() == 1 { "alias" } else { "aliases" };
        json.insert("error".to_owned(), format!("{noun} [{}] missing", missing.join(",")).into());
        json.insert("status".to_owned(), 404.into());
    }
    json.extend(found.iter().map(|(index, aliases)| (index.clone(), json!({ "aliases": aliases }))));
    Ok((Reply::json(&json.into()).with_status(if missing.is_empty() { 200 } else { 404 }), !names.is_empty()))
}

pub async fn resolve(mut request: Request) -> Result<Reply, ApiError> {
    let selector = request.indices()?;
    let resolved = request.node()?.resolve_names(&selector).await?;
    let alias = |(name, indices): &(String, _)| json!({ "name": name, "indices": indices });
    let stream = |(name, indices): &(String, _)| json!({ "name": name, "backing_indices": indices, "timestamp_field": "@timestamp" });
    Ok(Reply::json(&json!({
        "indices": resolved.indices.iter().map(resolved_index).collect::<Value>(),
        "aliases": resolved.aliases.iter().map(alias).collect::<Value>(),
        "data_streams": resolved.data_streams.iter().map(stream).collect::<Value>(),
    })))
}

fn resolved_index(index: &IndexDescription) -> Value {
    let mut json = json!({ "name": index.name });
    if !index.aliases.is_empty() {
        json["aliases"] = index.aliases.keys().cloned().collect();
    }
    let attributes = [("closed", index.closed), ("hidden", index.settings.hidden), ("open", !index.closed)];
    json["attributes"] = attributes.into_iter().filter_map(|(name, holds)| holds.then_some(name)).collect();
    if let Some(stream) = &index.data_stream {
        json["data_stream"] = stream.as_str().into();
    }
    json
}
