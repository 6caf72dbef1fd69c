//! Describing, changing, closing and deleting indices.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use skerry_analysis::Schema;
use skerry_cluster::command::Command;
use skerry_cluster::state::{ClusterState, IndexRecord};
use skerry_model::alias::Aliases;
use skerry_model::api::{ExpandWildcards, IndexDescription, IndexSelector, Purpose, invalid_request};
use skerry_model::settings::{ActiveShards, IndexSettings, Use, changes_in};
use skerry_model::{ApiError, ErrorKind};

use super::creation::has_active_copies;
use super::resolve::Resolver;
use super::waiting;
use crate::Node;

/// Which indices a request changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Changed {
    pub indices: Vec<String>,
    /// Whether every live node has acknowledged it.
    pub acknowledged: bool,
}

/// Those that return a `bool` say whether every live node has acknowledged the change.
impl Node {
    /// Serves GET and HEAD of an index, of its mapping and of its settings.
    pub async fn describe_indices(&self, indices: &IndexSelector) -> Result<Vec<IndexDescription>, ApiError> {
        let state = self.current_state().await?;
        let resolver = self.resolver(&state);
        Ok(describe_all(resolver, &resolver.indices(indices, Purpose::ViewMetadata)?))
    }

    pub async fn delete_indices(&self, indices: &IndexSelector, timeout: Duration) -> Result<bool, ApiError> {
        let state = self.state_within(timeout).await?;
        check_destructive(&state, indices)?;
        let indices = self.resolver(&state).indices(indices, Purpose::DeleteIndex)?;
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
        let indices = indices.expecting_some();
        let changed = self.change_each(&indices, timeout, |_, index| {
            index.settings.check_blocks(Use::WriteMetadata, &index.name)?;
            Schema::check(&index.mapping.merged(mapping, &index.settings)?, &index.settings)?;
            Ok(Some(Command::PutMapping { index: index.uuid, mapping: mapping.clone() }))
        });
        Ok(changed.await?.acknowledged)
    }

    /// The selected indices, but for each alias and data stream only its write index.
    pub async fn write_indices(&self, indices: &IndexSelector) -> Result<IndexSelector, ApiError> {
        let state = self.current_state().await?;
        let resolver = self.resolver(&state);
        let names = resolver.names(&indices.expecting_some(), Purpose::Manage)?.into_iter();
        let names = names.map(|name| Ok(resolver.write_index(name)?.index.name.clone()));
        let expressions = names.collect::<Result<Vec<_>, ApiError>>()?;
        // No name at all would mean every index.
        Ok(if expressions.is_empty() { indices.clone() } else { IndexSelector { expressions, ..indices.clone() } })
    }

    /// With `preserve_existing`, a setting that an index already has keeps its value.
    pub async fn put_settings(
        &self,
        indices: &IndexSelector,
        settings: &Value,
        preserve_existing: bool,
        timeout: Duration,
    ) -> Result<Changed, ApiError> {
        let given = changes_in(settings.get("settings").unwrap_or(settings))?;
        if given.is_empty() {
            return Err(invalid_request("no settings to update"));
        }
        self.change_each(&indices.expecting_some(), timeout, |_, index| {
            if !given.keys().all(|name| name.starts_with("index.blocks.")) {
                index.settings.check_blocks(Use::WriteMetadata, &index.name)?;
            }
            let mut changes = given.clone();
            changes.retain(|name, _| !(preserve_existing && index.settings.given().contains_key(name)));
            if changes.is_empty() {
                return Ok(None);
            }
            let settings = json!(changes);
            if !index.closed {
                IndexSettings::check_dynamic(&settings)?;
            }
            Schema::check(&index.mapping, &index.settings.updated(&settings)?)?;
            Ok(Some(Command::UpdateSettings { index: index.uuid, settings }))
        })
        .await
    }

    /// Sets or lifts one of the `index.blocks` settings.
    pub async fn set_block(
        &self,
        indices: &IndexSelector,
        (block, is_set): (&str, bool),
        timeout: Duration,
    ) -> Result<Changed, ApiError> {
        check_destructive(&*self.state_within(timeout).await?, indices)?;
        let settings = json!({ format!("index.blocks.{block}"): is_set.then_some(true) });
        self.put_settings(&indices.expanding(ExpandWildcards::OPEN), &settings, false, timeout).await
    }

    pub async fn set_closed(
        &self,
        indices: &IndexSelector,
        closed: bool,
        timeout: Duration,
    ) -> Result<Changed, ApiError> {
        check_destructive(&*self.state_within(timeout).await?, indices)?;
        let indices = indices.expanding(if closed { ExpandWildcards::OPEN } else { ExpandWildcards::CLOSED });
        self.change_each(&indices, timeout, |state, index| {
            index.settings.check_blocks(Use::WriteMetadata, &index.name)?;
            if closed && state.catalog.streams.values().any(|stream| stream.indices.last() == Some(&index.name)) {
                let reason = format!("cannot close [{}]: it is the write index of a data stream", index.name);
                return Err(ErrorKind::IllegalArgument.because(reason));
            }
            Ok(Some(Command::SetClosed { index: index.uuid, closed }))
        })
        .await
    }

    /// Whether the indices of a change had enough active copies in time. `None`: each index's own setting.
    pub async fn await_active_copies(
        &self,
        changed: &Changed,
        wanted: Option<ActiveShards>,
        timeout: Duration,
    ) -> bool {
        waiting::within(timeout, self.0.control.watch(), |state| {
            let mut indices = changed.indices.iter().filter_map(|name| state.index_named(name));
            indices.all(|index| has_active_copies(state, index, wanted))
        })
        .await
    }

    /// Each index has its own record. So that a mistake changes none of them, `plan` tries the change on all first.
    async fn change_each(
        &self,
        indices: &IndexSelector,
        timeout: Duration,
        plan: impl Fn(&ClusterState, &IndexRecord) -> Result<Option<Command>, ApiError>,
    ) -> Result<Changed, ApiError> {
        let state = self.state_within(timeout).await?;
        let indices = self.resolver(&state).indices(indices, Purpose::Manage)?;
        let commands = indices.iter().map(|index| plan(&state, index)).collect::<Result<Vec<_>, _>>()?;
        let outcomes = join_all(commands.into_iter().flatten().map(|command| self.submit(command, timeout))).await;
        let acknowledged = outcomes.into_iter().try_fold(true, |all, one| one.map(|one| one && all))?;
        Ok(Changed { indices: indices.iter().map(|index| index.name.clone()).collect(), acknowledged })
    }

    pub(super) async fn submit(&self, command: Command, timeout: Duration) -> Result<bool, ApiError> {
        super::shard_limit::check(&self.0.control.state(), &command)?;
        Ok(self.0.control.submit(command, timeout).await?.acknowledged)
    }
}

/// Elsewhere no name means every index, which is too much to destroy by omission.
pub(super) fn check_destructive(state: &ClusterState, selector: &IndexSelector) -> Result<(), ApiError> {
    if selector.expressions.is_empty() {
        return Err(invalid_request("index / indices is missing"));
    }
    let has_pattern = selector.expressions.iter().any(|given| given == "_all" || given.contains('*'));
    if has_pattern && state.catalog.settings.effective().destructive_requires_name {
        return Err(ErrorKind::IllegalArgument.because("Wildcard expressions or all indices are not allowed"));
    }
    Ok(())
}

/// With the aliases that the caller may see.
pub(super) fn describe_all(resolver: Resolver, indices: &[Arc<IndexRecord>]) -> Vec<IndexDescription> {
    let state = resolver.state;
    let describe = |index: &Arc<IndexRecord>| IndexDescription {
        name: index.name.clone(),
        uuid: index.uuid,
        created_ms: index.created_ms,
        settings: Arc::clone(&index.settings),
        mapping: Arc::clone(&index.mapping),
        closed: index.closed,
        aliases: Aliases::new(),
        data_stream: None,
    };
    let mut described: Vec<_> = indices.iter().map(describe).collect();
    let positions: HashMap<_, _> = indices.iter().map(|index| &index.name).zip(0..).collect();
    for (name, targets) in
        state.catalog.aliases.iter().filter(|(name, _)| resolver.check(name, Purpose::ViewMetadata).is_ok())
    {
        for (&at, alias) in targets.iter().filter_map(|(target, alias)| Some((positions.get(target)?, alias))) {
            described[at].aliases.insert(name.clone(), alias.clone());
        }
    }
    for (name, stream) in &state.catalog.streams {
        for &at in stream.indices.iter().filter_map(|index| positions.get(index)) {
            described[at].data_stream = Some(name.clone());
        }
    }
    described
}
