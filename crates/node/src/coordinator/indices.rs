//! Creating, describing, changing and deleting indices.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::Value;
use skerry_cluster::command::Command;
use skerry_cluster::state::{ClusterState, IndexRecord};
use skerry_model::api::{CreateIndex, IndexCreated, IndexDescription, IndexSelector, Purpose, invalid_request};
use skerry_model::mapping::Mapping;
use skerry_model::names::validate_index_name;
use skerry_model::settings::{ActiveShards, IndexSettings, flatten_settings};
use skerry_model::{ApiError, ErrorKind};

use super::{waiting, wall_clock_ms};
use crate::Node;

/// Those that return a `bool` say whether every live node has acknowledged the change.
impl Node {
    pub async fn create_index(&self, request: CreateIndex) -> Result<IndexCreated, ApiError> {
        let acknowledged = self.submit_creation(&request).await?;
        let is_active = |state: &ClusterState| {
            let index = state.index_named(&request.name)?;
            Some(has_active_copies(state, index, request.wait_for_active_shards))
        };
        // An index that is deleted meanwhile is waited for no longer.
        waiting::within(request.timeout, self.0.control.watch(), |state| is_active(state) != Some(false)).await;
        Ok(IndexCreated {
            name: request.name.clone(),
            acknowledged,
            shards_acknowledged: is_active(&self.0.control.state()) == Some(true),
        })
    }

    pub(super) async fn submit_creation(&self, request: &CreateIndex) -> Result<bool, ApiError> {
        self.submit(creation(request, wall_clock_ms())?, request.master_timeout).await
    }

    /// Serves GET and HEAD of an index, of its mapping and of its settings.
    pub async fn describe_indices(&self, indices: &IndexSelector) -> Result<Vec<IndexDescription>, ApiError> {
        let state = self.current_state().await?;
        let indices = self.resolver(&state).indices(indices, Purpose::ViewMetadata)?;
        Ok(indices.iter().map(|index| describe(&state, index)).collect())
    }

    pub async fn delete_indices(&self, indices: &IndexSelector, timeout: Duration) -> Result<bool, ApiError> {
        // Elsewhere no name means every index, which is too much to delete by omission.
        if indices.expressions.is_empty() {
            return Err(invalid_request("index / indices is missing"));
        }
        let indices = self.resolver(&*self.state_within(timeout).await?).indices(indices, Purpose::DeleteIndex)?;
        if indices.is_empty() {
            return Ok(true);
        }
        self.submit(Command::DeleteIndices(indices.iter().map(|index| index.uuid).collect()), timeout).await
    }

    pub async fn put_mapping(
        &self,
        indices: &IndexSelector,
        mapping: &Value,
        timeout: Duration,
    ) -> Result<bool, ApiError> {
        self.change_each(indices, timeout, |index| {
            index.mapping.merged(mapping, &index.settings)?;
            Ok(Command::PutMapping { index: index.uuid, mapping: mapping.clone() })
        })
        .await
    }

    /// With `preserve_existing`, a setting that an index already has keeps its value.
    pub async fn put_settings(
        &self,
        indices: &IndexSelector,
        settings: &Value,
        preserve_existing: bool,
        timeout: Duration,
    ) -> Result<bool, ApiError> {
        let given = flatten_settings(settings)?;
        if given.is_empty() {
            return Err(invalid_request("no settings to update"));
        }
        self.change_each(indices, timeout, |index| {
            let exists = |name: &str| index.settings.given().keys().any(|had| unprefixed(had) == unprefixed(name));
            let changes = given.iter().filter(|(name, _)| !(preserve_existing && exists(name)));
            let settings: Value = changes.map(|(name, text)| (name.clone(), text.clone())).collect();
            index.settings.updated(&settings)?;
            Ok(Command::UpdateSettings { index: index.uuid, settings })
        })
        .await
    }

    /// Each index has its own record. So that a mistake changes none of them, `plan` tries the change on all first.
    async fn change_each(
        &self,
        indices: &IndexSelector,
        timeout: Duration,
        plan: impl Fn(&IndexRecord) -> Result<Command, ApiError>,
    ) -> Result<bool, ApiError> {
        let indices =
            self.resolver(&*self.state_within(timeout).await?).indices(&indices.expecting_some(), Purpose::Manage)?;
        let commands = indices.iter().map(|index| plan(index)).collect::<Result<Vec<_>, _>>()?;
        let outcomes = join_all(commands.into_iter().map(|command| self.submit(command, timeout))).await;
        outcomes.into_iter().try_fold(true, |all, acknowledged| Ok(acknowledged? && all))
    }

    pub(super) async fn submit(&self, command: Command, timeout: Duration) -> Result<bool, ApiError> {
        Ok(self.0.control.submit(command, timeout).await?.acknowledged)
    }
}

fn creation(request: &CreateIndex, created_ms: u64) -> Result<Command, ApiError> {
    validate_index_name(&request.name)?;
    let settings = IndexSettings::parse(&request.settings)?;
    let mapping = Mapping::default().merged(&request.mappings, &settings)?;
    let copies = settings.number_of_replicas.saturating_add(1);
    let awaited = request.wait_for_active_shards.map_or(0, |wanted| wanted.required(copies));
    if awaited > copies && settings.auto_expand_replicas.is_none() {
        return Err(ErrorKind::IllegalArgument.because(format!(
            "invalid wait_for_active_shards[{awaited}]: cannot be greater than number of shard copies [{copies}]"
        )));
    }
    Ok(Command::CreateIndex {
        name: request.name.clone(),
        settings: settings.into(),
        mapping: mapping.into(),
        created_ms,
        changes: Vec::new(),
        origin: None,
    })
}

fn has_active_copies(state: &ClusterState, index: &IndexRecord, wanted: Option<ActiveShards>) -> bool {
    let needed = wanted.unwrap_or(index.settings.wait_for_active_shards).required(index.wanted_copies() as u32);
    index.layout.shards.iter().all(|shard| state.shard_health(index, shard).active >= needed)
}

fn unprefixed(setting: &str) -> &str {
    setting.strip_prefix("index.").unwrap_or(setting)
}

pub(super) fn describe(state: &ClusterState, index: &IndexRecord) -> IndexDescription {
    IndexDescription {
        name: index.name.clone(),
        uuid: index.uuid,
        created_ms: index.created_ms,
        settings: Arc::clone(&index.settings),
        mapping: Arc::clone(&index.mapping),
        closed: index.closed,
        aliases: state.catalog.aliases_of(&index.name).map(|(name, alias)| (name.clone(), alias.clone())).collect(),
        data_stream: state.catalog.stream_of(&index.name).cloned(),
    }
}
