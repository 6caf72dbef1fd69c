//! Stores pipelines and plugins, and sends a bulk's documents through the pipelines that apply to them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::future::join_all;
use serde_json::{Map, Value, json};
use skerry_cluster::state::{ClusterState, Replacing, ResourceKind, Role};
use skerry_ingest::{Catalog, Event, IndexPipelines, Metadata, NO_PIPELINE, Pipeline, Plugin};
use skerry_model::api::WriteItem;
use skerry_model::write::{Action, Condition};
use skerry_model::{ApiError, ErrorKind};

use super::bulk::purpose;
use super::resolve::{Resolver, evaluated};
use super::wall_clock_ms;
use crate::Node;
use crate::ingest::{RunPipelines, module_in};
use crate::templates::Library;

/// A bulk is split among threads, but into no shares smaller than this.
const MIN_SHARE_DOCS: usize = 128;

#[derive(Default)]
pub(super) struct Ingested {
    pub took_ms: Option<u64>,
    /// The positions of the items that a pipeline dropped. Their conditions are errors, so they are not written.
    pub dropped: Vec<usize>,
}

impl Node {
    /// With `if_version`, only a pipeline of that `version` is replaced.
    pub async fn put_pipeline(
        &self,
        name: &str,
        mut body: Value,
        if_version: Option<i64>,
        timeout: Duration,
    ) -> Result<bool, ApiError> {
        let (state, mut replacing) = (self.state_within(timeout).await?, Replacing::Anything);
        let (given, id) = (body.clone(), name.to_owned());
        let pipeline = self.0.pools.ingest.run(move || Pipeline::compile(&id, &given)).await??;
        pipeline.check_plugins(|plugin| state.resource(ResourceKind::Plugin, plugin).is_some())?;
        if name == NO_PIPELINE {
            return Err(illegal(format!("[{NO_PIPELINE}] cannot name a pipeline")));
        }
        if let Some(version) = if_version {
            let stored = state.resource(ResourceKind::Pipeline, name).filter(|it| it.body["version"] == version);
            let conflict = || illegal(format!("version conflict: pipeline [{name}] does not have version [{version}]"));
            replacing = Replacing::Version(stored.ok_or_else(conflict)?.id);
            if body["version"].is_null() {
                body["version"] = version.saturating_add(1).into();
            }
        }
        self.put_resource(ResourceKind::Pipeline, name, body, replacing, timeout).await
    }

    /// Each by its name. No pattern means all.
    pub async fn pipelines(&self, patterns: &[String]) -> Result<Map<String, Value>, ApiError> {
        let found = self.resources(ResourceKind::Pipeline, patterns).await?;
        Ok(found.into_iter().map(|(name, stored)| (name, stored.body.clone())).collect())
    }

    pub async fn delete_pipelines(&self, pattern: &str, timeout: Duration) -> Result<bool, ApiError> {
        let found = self.resources(ResourceKind::Pipeline, &[pattern.to_owned()]).await?;
        if found.is_empty() && pattern != "*" {
            return Err(ErrorKind::ResourceNotFound.because(format!("pipeline [{pattern}] is missing")));
        }
        self.delete_resources(ResourceKind::Pipeline, found.into_iter().map(|(name, _)| name).collect(), timeout).await
    }

    pub async fn simulate_pipeline(
        &self,
        name: Option<String>,
        body: Value,
        is_verbose: bool,
    ) -> Result<Value, ApiError> {
        self.current_state().await?;
        let now_ms = wall_clock_ms() as i64;
        let simulation = self
            .0
            .ingester
            .with_catalog(move |it| skerry_ingest::simulate(name.as_deref(), body, is_verbose, it, now_ms));
        simulation.await?
    }

    pub fn ingest_figures(&self) -> Value {
        self.0.ingester.figures()
    }

    pub async fn put_plugin(&self, name: &str, body: Value, timeout: Duration) -> Result<bool, ApiError> {
        let id = name.to_owned();
        let check = move || Plugin::compile(&id, &module_in(&body)?).map(|_| body);
        let body = self.0.pools.ingest.run(check).await??;
        self.put_resource(ResourceKind::Plugin, name, body, Replacing::Anything, timeout).await
    }

    /// The size and checksum of each, by its name.
    pub async fn plugins(&self, patterns: &[String]) -> Result<Map<String, Value>, ApiError> {
        let found = self.resources(ResourceKind::Plugin, patterns).await?;
        let described = |body: &Value| {
            module_in(body).map(|module| json!({"size_in_bytes": module.len(), "sha256": Plugin::checksum(&module)}))
        };
        self.0
            .pools
            .ingest
            .run(move || found.into_iter().map(|(name, it)| Ok((name, described(&it.body)?))).collect())
            .await?
    }

    pub async fn delete_plugin(&self, name: &str, timeout: Duration) -> Result<bool, ApiError> {
        let (state, plugin) = (self.state_within(timeout).await?, name.to_owned());
        if state.resource(ResourceKind::Plugin, name).is_none() {
            return Err(ErrorKind::ResourceNotFound.because(format!("plugin [{name}] is missing")));
        }
        let user = self.0.ingester.with_catalog(move |stored| {
            let uses =
                |name: &&str| stored.pipeline(name).ok().flatten().is_some_and(|it| it.plugins.contains(&plugin));
            state.resources(ResourceKind::Pipeline).map(|(name, _)| name).find(uses).map(str::to_owned)
        });
        if let Some(user) = user.await? {
            return Err(illegal(format!("plugin [{name}] is in use by pipeline [{user}]")));
        }
        self.delete_resources(ResourceKind::Plugin, vec![name.to_owned()], timeout).await
    }

    /// Replaces each item with what its pipelines make of it. A failure takes the place of its condition.
    pub(super) async fn ingest(
        &self,
        items: &mut [WriteItem],
        conditions: &mut [Result<Condition, ApiError>],
        timeout: Duration,
    ) -> Ingested {
        let (positions, mut events) = self.events_in(items, conditions, timeout).await;
        if events.is_empty() {
            return Ingested::default();
        }
        let (started, mut dropped) = (Instant::now(), Vec::new());
        let share = events.len().div_ceil(self.0.pools.ingest.threads()).max(MIN_SHARE_DOCS);
        let shares: Vec<Vec<_>> = positions.chunks(share).map(|it| events.drain(..it.len()).collect()).collect();
        let results = join_all(shares.into_iter().map(|share| self.run_pipelines(share))).await;
        for (position, result) in positions.into_iter().zip(results.into_iter().flatten()) {
            conditions[position] = match result {
                Ok(Some(event)) => rewrite(&mut items[position], event),
                Ok(None) => {
                    dropped.push(position);
                    Err(illegal("a pipeline dropped the document".to_owned()))
                }
                Err(error) => Err(error),
            };
        }
        Ingested { took_ms: Some(started.elapsed().as_millis() as u64), dropped }
    }

    /// The documents that have a pipeline, and their positions.
    async fn events_in(
        &self,
        items: &mut [WriteItem],
        conditions: &mut [Result<Condition, ApiError>],
        timeout: Duration,
    ) -> (Vec<usize>, Vec<(Event, IndexPipelines)>) {
        let mut state = self.0.control.state();
        let is_known = |state: &ClusterState, name: &str| evaluated(name).is_ok_and(|name| state.catalog.knows(&name));
        // A node that is behind must not take an index for missing, and so pass its pipelines over.
        let mut behind = None;
        if !self.0.control.is_attached() && !items.iter().all(|item| is_known(&state, &item.index)) {
            behind = self.state_within(timeout).await.map(|current| state = current).err();
        }
        let (resolver, mut by_index) = (self.resolver(&state), HashMap::new());
        let (mut positions, mut events) = (Vec::new(), Vec::new());
        for (position, (item, condition)) in items.iter_mut().zip(conditions).enumerate() {
            if condition.is_err() || source_of(&mut item.action).is_none() {
                continue;
            }
            let own = by_index.entry(item.index.clone()).or_insert_with(|| match &behind {
                Some(error) if !is_known(&state, &item.index) => Err(error.clone()),
                _ => pipelines_of(&state, &item.index),
            });
            if item.pipeline.is_none() && own.as_ref().is_ok_and(|own| *own == IndexPipelines::default()) {
                continue;
            }
            match evaluated(&item.index).and_then(|name| resolver.check(&name, purpose(item))).and(own.clone()) {
                Ok(IndexPipelines { first, last }) => {
                    let first = item.pipeline.clone().or(first).filter(|name| **name != *NO_PIPELINE);
                    if first.is_some() || last.is_some() {
                        positions.push(position);
                        events.push((event_of(item), IndexPipelines { first, last }));
                    }
                }
                Err(error) => *condition = Err(error),
            }
        }
        (positions, events)
    }

    /// Runs them here, if this is an ingest node. Pipelines change nothing, so any failure to run them can be retried.
    async fn run_pipelines(&self, events: Vec<(Event, IndexPipelines)>) -> Vec<Result<Option<Event>, ApiError>> {
        let (state, here, count) = (self.0.control.state(), self.0.control.node_id(), events.len());
        let nodes: Vec<_> = state.live_nodes().filter(|(_, it)| it.has(Role::Ingest)).map(|(id, _)| id).collect();
        let chosen = if nodes.contains(&here) { Some(here) } else { fastrand::choice(nodes) };
        let reply = match chosen {
            Some(node) => self.ask(node, RunPipelines(events)).await.map_err(|error| error.to_string()),
            None => Err("no live node has the ingest role".to_owned()),
        };
        let reply =
            reply.unwrap_or_else(|why| Err(ErrorKind::Rejected.because(format!("cannot run pipelines: {why}"))));
        reply.unwrap_or_else(|error| vec![Err(error); count])
    }
}

/// Those of the index that a write to this name goes to, or else of the templates that would apply to it.
pub(crate) fn pipelines_of(state: &ClusterState, name: &str) -> Result<IndexPipelines, ApiError> {
    const SETTINGS: [&str; 2] = ["index.default_pipeline", "index.final_pipeline"];
    let named = |text: Option<&str>| text.filter(|text| !matches!(*text, NO_PIPELINE | "")).map(Arc::<str>::from);
    let (name, library) = (evaluated(name)?, Library::of(state));
    let [first, last] = if state.catalog.knows(&name) {
        let index = Resolver { state, permit: None }.write_index(&name)?.index;
        SETTINGS.map(|setting| named(index.settings.text(setting)))
    } else {
        let content = match library.winner(&name, false)? {
            Some((_, template)) => library.composed(&template)?,
            None => library.legacy(&name, false)?,
        };
        SETTINGS.map(|setting| named(content.settings.get(setting).and_then(Option::as_deref)))
    };
    Ok(IndexPipelines { first, last })
}

/// Of an update, pipelines see only the document that it would insert.
fn source_of(action: &mut Action) -> Option<&mut Bytes> {
    match action {
        Action::Index(source) | Action::Create(source) => Some(source),
        Action::Update(update) => update.upsert.as_mut(),
        Action::Delete => None,
    }
}

fn event_of(item: &mut WriteItem) -> Event {
    let (index, id, routing) = (item.index.to_string(), item.id.clone(), item.routing.clone());
    let source = source_of(&mut item.action).map(std::mem::take).unwrap_or_default();
    Event { metadata: Metadata { index, id, routing, versioning: item.versioning }, source }
}

fn rewrite(item: &mut WriteItem, Event { metadata, source }: Event) -> Result<Condition, ApiError> {
    if let Some(slot) = source_of(&mut item.action) {
        *slot = source;
    }
    if !matches!(item.action, Action::Update(_)) {
        (item.id, item.routing, item.versioning) = (metadata.id, metadata.routing, metadata.versioning);
        if *item.index != *metadata.index {
            item.index = metadata.index.into();
        }
    }
    item.condition()
}

fn illegal(reason: String) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}
