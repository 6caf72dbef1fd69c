//! Creating, describing, changing and deleting indices.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use skerry_dsl::ShardSummary;
use skerry_model::ApiError;
use skerry_model::api::{CreateIndex, DEFAULT_ADMIN_TIMEOUT, IndexDescription, IndexSelector};
use skerry_model::names::wildcard_match;
use skerry_model::settings::{FlatSettings, settings_json};

use super::params::{split_list, unsupported};
use super::reply::shard_failure_json;
use super::{Reply, Request};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CreateBody {
    settings: Map<String, Value>,
    mappings: Map<String, Value>,
    aliases: Map<String, Value>,
}

pub async fn create(mut request: Request) -> Result<Reply, ApiError> {
    let CreateBody { settings, mappings, aliases } = request.json()?;
    if !aliases.is_empty() {
        return Err(unsupported("[aliases]"));
    }
    let create = CreateIndex {
        name: request.path.index.clone(),
        settings: settings.into(),
        mappings: mappings.into(),
        aliases: skerry_model::alias::Alias::parse_all(&aliases)?,
        wait_for_active_shards: request.params.parsed("wait_for_active_shards")?,
        master_timeout: request.master_timeout()?.unwrap_or(DEFAULT_ADMIN_TIMEOUT),
        timeout: request.params.duration("timeout")?.unwrap_or(DEFAULT_ADMIN_TIMEOUT),
    };
    let created = request.node()?.create_index(create).await?;
    Ok(Reply::json(&json!({
        "acknowledged": created.acknowledged,
        "shards_acknowledged": created.shards_acknowledged,
        "index": request.path.index,
    })))
}

pub async fn delete(mut request: Request) -> Result<Reply, ApiError> {
    let (indices, timeout) = (request.indices()?, request.change_timeout()?);
    request.node()?.delete_indices(&indices, timeout).await.map(Reply::acknowledged)
}

pub async fn put_mapping(mut request: Request) -> Result<Reply, ApiError> {
    let (indices, timeout, mapping) = (request.indices()?, request.change_timeout()?, request.required_json()?);
    request.node()?.put_mapping(&indices, &mapping, timeout).await.map(Reply::acknowledged)
}

pub async fn put_settings(mut request: Request) -> Result<Reply, ApiError> {
    let (indices, timeout, settings) = (request.indices()?, request.change_timeout()?, request.required_json()?);
    let preserve_existing = request.params.flag("preserve_existing")?;
    request.params.ignore(&["flat_settings"]);
    request.node()?.put_settings(&indices, &settings, preserve_existing, timeout).await.map(Reply::acknowledged)
}

pub async fn exists(mut request: Request) -> Result<Reply, ApiError> {
    request.params.ignore(&["flat_settings", "include_defaults"]);
    request.reads_local_state()?;
    let indices = request.indices()?;
    let indices = IndexSelector { allow_no_indices: indices.allow_no_indices.or(Some(false)), ..indices };
    request.node()?.describe_indices(&indices).await.map(|_| Reply::json(&json!({})))
}

pub async fn get(mut request: Request) -> Result<Reply, ApiError> {
    let view = SettingsView::of(&mut request)?;
    describe(request, |index| {
        let mut json = json!({ "aliases": {}, "mappings": index.mapping.to_json() });
        view.add_to(&mut json, index);
        Some(json)
    })
    .await
}

pub async fn get_mapping(request: Request) -> Result<Reply, ApiError> {
    describe(request, |index| Some(json!({ "mappings": index.mapping.to_json() }))).await
}

pub async fn get_settings(mut request: Request) -> Result<Reply, ApiError> {
    let view = SettingsView::of(&mut request)?;
    describe(request, |index| {
        let mut json = json!({});
        view.add_to(&mut json, index).then_some(json)
    })
    .await
}

async fn describe(mut request: Request, show: impl Fn(&IndexDescription) -> Option<Value>) -> Result<Reply, ApiError> {
    request.reads_local_state()?;
    let indices = request.indices()?;
    let described = request.node()?.describe_indices(&indices).await?;
    Ok(Reply::json(&described.iter().filter_map(|index| Some((index.name.clone(), show(index)?))).collect()))
}

struct SettingsView {
    patterns: Vec<String>,
    flat: bool,
    with_defaults: bool,
}

impl SettingsView {
    fn of(request: &mut Request) -> Result<Self, ApiError> {
        let (flat, with_defaults) = (request.params.flag("flat_settings")?, request.params.flag("include_defaults")?);
        Ok(Self { patterns: split_list(&request.path.names), flat, with_defaults })
    }

    /// Returns whether any setting is shown.
    fn add_to(&self, json: &mut Value, index: &IndexDescription) -> bool {
        let given = self.wanted(index.shown_settings());
        json["settings"] = settings_json(&given, self.flat);
        let defaults = self.with_defaults.then(|| self.wanted(index.settings.defaults()));
        if let Some(defaults) = &defaults {
            json["defaults"] = settings_json(defaults, self.flat);
        }
        !given.is_empty() || defaults.is_some_and(|defaults| !defaults.is_empty())
    }

    fn wanted(&self, mut settings: FlatSettings) -> FlatSettings {
        let is_wanted = |name: &str| self.patterns.iter().any(|it| it == "_all" || wildcard_match(it, name));
        settings.retain(|name, _| self.patterns.is_empty() || is_wanted(name));
        settings
    }
}

pub async fn refresh(mut request: Request) -> Result<Reply, ApiError> {
    let indices = request.indices()?;
    let shards = request.node()?.refresh(&indices).await?;
    Ok(Reply::json(&json!({ "_shards": shards_json(&shards) })))
}

pub async fn flush(mut request: Request) -> Result<Reply, ApiError> {
    // A flush always covers every write before it, which is the most that these can ask.
    request.params.ignore(&["force", "wait_if_ongoing"]);
    let indices = request.indices()?;
    let shards = request.node()?.flush(&indices).await?;
    Ok(Reply::json(&json!({ "_shards": shards_json(&shards) })))
}

pub fn shards_json(shards: &ShardSummary) -> Value {
    let mut json = json!({ "total": shards.total, "successful": shards.successful, "failed": shards.failures.len() });
    if !shards.failures.is_empty() {
        json["failures"] = shards.failures.iter().map(shard_failure_json).collect();
    }
    json
}
