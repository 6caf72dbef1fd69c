//! Creating, describing, changing and deleting indices.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use skerry_dsl::ShardSummary;
use skerry_model::ApiError;
use skerry_model::alias::Alias;
use skerry_model::api::{CreateIndex, DEFAULT_ADMIN_TIMEOUT, ExpandWildcards, IndexCreated, IndexDescription};
use skerry_model::dates::{DateFormat, Zone};
use skerry_model::mapping::{Field, FieldKind};
use skerry_model::names::wildcard_match;
use skerry_model::settings::{BLOCKS, FlatSettings, settings_json};
use skerry_node::Changed;

use super::params::{choose, split_list};
use super::reply::shard_failure_json;
use super::{Reply, Request, body};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CreateBody {
    settings: Option<Map<String, Value>>,
    mappings: Option<Map<String, Value>>,
    aliases: Option<Map<String, Value>>,
}

pub async fn create(mut request: Request) -> Result<Reply, ApiError> {
    let (name, body) = (request.path.index.clone(), request.json()?);
    let create = creation(&mut request, name, body)?;
    request.node()?.create_index(create).await.map(created)
}

pub fn created(created: IndexCreated) -> Reply {
    Reply::json(&json!({
        "acknowledged": created.acknowledged,
        "shards_acknowledged": created.shards_acknowledged,
        "index": created.name,
    }))
}

pub fn creation(request: &mut Request, name: String, body: Map<String, Value>) -> Result<CreateIndex, ApiError> {
    let CreateBody { settings, mappings, aliases } = body::from_value(body.into())?;
    Ok(CreateIndex {
        name,
        settings: settings.unwrap_or_default().into(),
        mappings: mappings.unwrap_or_default().into(),
        aliases: Alias::parse_all(&aliases.unwrap_or_default())?,
        wait_for_active_shards: request.params.parsed("wait_for_active_shards")?,
        master_timeout: request.master_timeout()?.unwrap_or(DEFAULT_ADMIN_TIMEOUT),
        timeout: request.params.duration("timeout")?.unwrap_or(DEFAULT_ADMIN_TIMEOUT),
    })
}

pub async fn open(request: Request) -> Result<Reply, ApiError> {
    set_closed(request, false).await
}

pub async fn close(request: Request) -> Result<Reply, ApiError> {
    set_closed(request, true).await
}

async fn set_closed(mut request: Request, closed: bool) -> Result<Reply, ApiError> {
    let (indices, timeout) = (request.indices()?, request.change_timeout()?);
    let wanted = request.params.text("wait_for_active_shards").filter(|text| text != "index-setting");
    let wanted = wanted.map(|text| text.parse()).transpose()?;
    let changed = request.node()?.set_closed(&indices, closed, timeout).await?;
    let are_active = request.node()?.await_active_copies(&changed, wanted, timeout).await;
    let mut json = json!({ "acknowledged": changed.acknowledged, "shards_acknowledged": are_active });
    if closed {
        json["indices"] = changed.indices.iter().map(|name| (name, json!({ "closed": true }))).collect();
    }
    Ok(Reply::json(&json))
}

pub async fn add_block(request: Request) -> Result<Reply, ApiError> {
    set_block(request, true).await
}

pub async fn remove_block(request: Request) -> Result<Reply, ApiError> {
    set_block(request, false).await
}

async fn set_block(mut request: Request, is_set: bool) -> Result<Reply, ApiError> {
    let block = choose("block", &request.path.names, &BLOCKS.map(|block| (block.name, block.name)))?;
    let (indices, timeout) = (request.indices()?, request.change_timeout()?);
    let Changed { indices, acknowledged } = request.node()?.set_block(&indices, (block, is_set), timeout).await?;
    let result = if is_set { "blocked" } else { "unblocked" };
    let indices: Value = indices.iter().map(|name| json!({ "name": name, result: true })).collect();
    Ok(Reply::json(&json!({ "acknowledged": acknowledged, "shards_acknowledged": acknowledged, "indices": indices })))
}

pub async fn delete(mut request: Request) -> Result<Reply, ApiError> {
    let (indices, timeout) = (request.indices()?, request.change_timeout()?);
    request.node()?.delete_indices(&indices, timeout).await.map(Reply::acknowledged)
}

pub async fn put_mapping(mut request: Request) -> Result<Reply, ApiError> {
    let (indices, timeout, mapping) = (request.indices()?, request.change_timeout()?, request.required_json()?);
    let write_index_only = request.params.flag("write_index_only")?;
    let indices = if write_index_only { request.node()?.write_indices(&indices).await? } else { indices };
    request.node()?.put_mapping(&indices, &mapping, timeout).await.map(Reply::acknowledged)
}

pub async fn put_settings(mut request: Request) -> Result<Reply, ApiError> {
    let (indices, timeout, settings) = (request.indices()?, request.change_timeout()?, request.required_json()?);
    let preserve_existing = request.params.flag("preserve_existing")?;
    request.params.ignore(&["flat_settings"]);
    request.params.only("reopen", "false")?;
    let changed = request.node()?.put_settings(&indices, &settings, preserve_existing, timeout).await?;
    Ok(Reply::acknowledged(changed.acknowledged))
}

pub async fn exists(mut request: Request) -> Result<Reply, ApiError> {
    request.params.ignore(&["flat_settings", "include_defaults"]);
    request.reads_local_state()?;
    let indices = request.indices()?.expecting_some();
    request.node()?.describe_indices(&indices).await.map(|_| Reply::json(&json!({})))
}

pub async fn get(mut request: Request) -> Result<Reply, ApiError> {
    let (view, features) = (SettingsView::of(&mut request)?, request.params.list("features"));
    for feature in &features {
        choose("features", feature, &[("aliases", ()), ("mappings", ()), ("settings", ())])?;
    }
    describe(request, ExpandWildcards::OPEN, |index| {
        let mut json = json!({ "aliases": index.aliases, "mappings": index.mapping.to_json() });
        view.add_to(&mut json, index);
        for (feature, shown) in json.as_object_mut()? {
            if !features.is_empty() && !features.contains(feature) {
                *shown = json!({});
            }
        }
        if let Some(stream) = &index.data_stream {
            json["data_stream"] = stream.as_str().into();
        }
        Some(json)
    })
    .await
}

pub async fn get_mapping(request: Request) -> Result<Reply, ApiError> {
    describe(request, ExpandWildcards::OPEN, |index| Some(json!({ "mappings": index.mapping.to_json() }))).await
}

pub async fn get_field_mapping(mut request: Request) -> Result<Reply, ApiError> {
    let (patterns, with_defaults) = (split_list(&request.path.names), request.params.flag("include_defaults")?);
    describe(request, ExpandWildcards::OPEN, |index| {
        let entry = |(path, field): (&str, &Field)| {
            let mut shown = index.mapping.field_json(path)?;
            if with_defaults && path == field.path {
                add_defaults(shown.as_object_mut()?, field);
            }
            Some((path.to_owned(), json!({ "full_name": path, "mapping": { path.rsplit('.').next()?: shown } })))
        };
        let fields = patterns.iter().flat_map(|pattern| index.mapping.fields_matching(pattern));
        Some(json!({ "mappings": fields.filter_map(entry).collect::<Value>() }))
    })
    .await
}

fn add_defaults(shown: &mut Map<String, Value>, field: &Field) {
    let mut defaults = vec![("index", json!(field.indexed)), ("store", json!(field.store))];
    if field.kind == FieldKind::Text {
        let gap = field.position_increment_gap;
        defaults.extend([("analyzer", json!("default")), ("norms", json!(field.norms))]);
        defaults.extend([("position_increment_gap", json!(gap)), ("fielddata", json!(field.doc_values))]);
    } else {
        defaults.push(("doc_values", json!(field.doc_values)));
    }
    for (name, value) in defaults {
        shown.entry(name).or_insert(value);
    }
}

pub async fn get_settings(mut request: Request) -> Result<Reply, ApiError> {
    let view = SettingsView::of(&mut request)?;
    describe(request, ExpandWildcards::VISIBLE, |index| {
        let mut json = json!({});
        view.add_to(&mut json, index).then_some(json)
    })
    .await
}

async fn describe(
    mut request: Request,
    by_default: ExpandWildcards,
    show: impl Fn(&IndexDescription) -> Option<Value>,
) -> Result<Reply, ApiError> {
    request.reads_local_state()?;
    let indices = request.indices()?.expanding(by_default);
    let described = request.node()?.describe_indices(&indices).await?;
    Ok(Reply::json(&described.iter().filter_map(|index| Some((index.name.clone(), show(index)?))).collect()))
}

/// A version such as 8.19.0 in the form of Elasticsearch's settings, 8190099.
fn version_id(version: &str) -> String {
    let parts = version.split(['.', '-']).map(|part| part.parse::<u64>().unwrap_or(0).min(99)).chain([0; 2]).take(3);
    parts.chain([99]).fold(0, |id, part| id * 100 + part).to_string()
}

struct SettingsView {
    patterns: Vec<String>,
    flat: bool,
    with_defaults: bool,
    human: bool,
    version: String,
}

impl SettingsView {
    fn of(request: &mut Request) -> Result<Self, ApiError> {
        let (flat, with_defaults) = (request.params.flag("flat_settings")?, request.params.flag("include_defaults")?);
        let (human, version) = (request.human, request.reported_version().to_owned());
        Ok(Self { patterns: split_list(&request.path.names), flat, with_defaults, human, version })
    }

    /// Returns whether any setting is shown.
    fn add_to(&self, json: &mut Value, index: &IndexDescription) -> bool {
        let mut shown = index.shown_settings();
        shown.insert("index.version.created".to_owned(), version_id(&self.version));
        if self.human {
            let created = DateFormat::default().format(index.created_ms.cast_signed(), &Zone::UTC);
            shown.insert("index.creation_date_string".to_owned(), created);
            shown.insert("index.version.created_string".to_owned(), self.version.clone());
        }
        let given = self.wanted(shown);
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

pub fn shards_json(shards: &ShardSummary) -> Value {
    let mut json = json!({ "total": shards.total, "successful": shards.successful, "failed": shards.failures.len() });
    if !shards.failures.is_empty() {
        json["failures"] = shards.failures.iter().map(shard_failure_json).collect();
    }
    json
}
