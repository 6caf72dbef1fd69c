//! Taking a snapshot, and cloning one: a task on the node that was asked.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use skerry_cluster::state::{ClusterState, IndexRecord, ResourceKind};
use skerry_model::alias::Aliases;
use skerry_model::api::Purpose;
use skerry_model::names::validate_snapshot_name;
use skerry_model::{ApiError, ErrorKind, IndexUuid, ShardId, SnapshotId};
use skerry_snapshot::{
    Begun, ClusterContents, Ended, IndexContents, IndexSummary, Repository, Selection, ShardContents, ShardFailure,
    Snapshot, State, StoredFile, StoredStream, TakeOptions,
};
use tokio::sync::oneshot;

use super::find_usable;
use crate::Node;
use crate::coordinator::resolve::evaluated;
use crate::coordinator::waiting::{self, Retries};
use crate::coordinator::{READ_PATIENCE, wall_clock_ms};
use crate::shards::ShardError;
use crate::shards::archive::StoreShard;
use crate::tasks::{Controls, TaskLabel, TaskResponse};

/// Users, roles and keys are left out: restoring them would grant rights, and their hashes are not in the state.
const CLUSTER_RESOURCES: [ResourceKind; 6] = [
    ResourceKind::Plugin,
    ResourceKind::Pipeline,
    ResourceKind::LifecyclePolicy,
    ResourceKind::ComponentTemplate,
    ResourceKind::IndexTemplate,
    ResourceKind::LegacyTemplate,
];
const INDICES_AT_ONCE: usize = 8;
/// How long a shard may be without a primary before the snapshot does without it.
const SHARD_PATIENCE: Duration = Duration::from_secs(60);
/// How often a shard's copying may be cut short.
const MAX_SHARD_ATTEMPTS: usize = 5;

/// A snapshot that has begun.
struct Taking {
    node: Node,
    repository: Repository,
    id: SnapshotId,
    /// The repository's other snapshots at its start, oldest first.
    others: Vec<Snapshot>,
    progress: Arc<Mutex<Ended>>,
}

enum Source {
    Cluster {
        contents: Option<ClusterContents>,
        missing_primaries: Vec<String>,
    },
    /// The name of a snapshot, and which of its indices to take.
    Snapshot {
        name: String,
        indices: Vec<String>,
    },
}

/// What is known of a snapshot before it begins.
struct Draft {
    name: String,
    metadata: Option<Value>,
    source: Source,
    progress: Ended,
}

impl Node {
    /// Returns once the snapshot has begun, with the means to wait for its end.
    pub async fn take_snapshot(
        &self,
        repository: &str,
        name: &str,
        options: TakeOptions,
    ) -> Result<impl Future<Output = Result<Snapshot, ApiError>> + use<>, ApiError> {
        let state = self.current_state().await?;
        let resolver = self.resolver(&state);
        let indices = resolver.indices(&options.indices, Purpose::Monitor)?;
        let names = resolver.names(&options.indices, Purpose::Monitor)?;
        let mut progress = Ended { streams: streams_among(&state, names.into_iter(), &indices), ..Ended::default() };
        progress.indices = indices.iter().map(|index| (index.name.clone(), awaiting(index))).collect();
        let lacks_a_primary = |index: &&Arc<IndexRecord>| {
            !options.partial && index.layout.shards.iter().any(|shard| state.live_primary(shard).is_none())
        };
        let source = Source::Cluster {
            contents: options.include_global_state.then(|| cluster_contents(&state)),
            missing_primaries: indices.iter().filter(lacks_a_primary).map(|index| index.name.clone()).collect(),
        };
        let draft =
            Draft { name: evaluated(name)?.into_owned(), metadata: options.metadata.map(Into::into), source, progress };
        self.begin(repository.to_owned(), draft).await
    }

    /// Makes a snapshot of some of another's indices, which shares all their files.
    pub async fn clone_snapshot(
        &self,
        repository: &str,
        of: &str,
        name: &str,
        indices: Vec<String>,
    ) -> Result<(), ApiError> {
        let snapshots = self.repository(repository).await?.snapshots().await?;
        Selection::of(find_usable(repository, &snapshots, of)?.1, &indices, false)?;
        let source = Source::Snapshot { name: of.to_owned(), indices };
        let draft = Draft { name: name.to_owned(), metadata: None, source, progress: Ended::default() };
        let reason = self.begin(repository.to_owned(), draft).await?.await?.ended.and_then(|ended| ended.reason);
        reason.map_or(Ok(()), |reason| Err(ErrorKind::Repository.because(reason)))
    }

    async fn begin(
        &self,
        repository_name: String,
        Draft { name, metadata, source, progress }: Draft,
    ) -> Result<impl Future<Output = Result<Snapshot, ApiError>> + use<>, ApiError> {
        validate_snapshot_name(&name)?;
        let repository = self.repository(&repository_name).await?;
        let label = TaskLabel {
            action: "cluster:admin/snapshot/create".to_owned(),
            description: format!("snapshot [{repository_name}:{name}]"),
            opaque_id: None,
            is_cancellable: true,
        };
        let (progress, controls, started_ms) = (Arc::new(Mutex::new(progress)), Controls::default(), wall_clock_ms());
        let (shown, cancelled) = (progress.clone(), controls.cancelled.clone());
        let task = self.0.tasks.begin(label, self.owner(), started_ms, controls, move || json!(*shown.lock()))?;
        let begun = Begun {
            id: SnapshotId(uuid::Uuid::new_v4().as_u128()),
            name,
            started_ms,
            task: task.id().to_string(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            has_cluster_state: matches!(source, Source::Cluster { contents: Some(_), .. }),
            metadata,
        };
        let others = repository.begin(&begun).await?;
        let taking = Taking { node: self.unrestricted(), repository, id: begun.id, others, progress };
        let (sender, ended) = oneshot::channel();
        task.spawn(async move {
            let filled = cancelled.run_until_cancelled(taking.fill(&repository_name, source)).await;
            let ended = taking.end(filled.unwrap_or_else(|| Err("it was cancelled".to_owned()))).await;
            sender.send(ended.clone()).ok();
            ended.map(|ended| TaskResponse { status: 200, body: json!({ "state": ended.state }) })
        });
        let lost = || ErrorKind::Internal.because("the snapshot's task has stopped");
        Ok(async move { Ok(Snapshot { begun, ended: Some(ended.await.map_err(|_| lost())??) }) })
    }
}

impl Taking {
    async fn fill(&self, repository_name: &str, source: Source) -> Result<(), String> {
        let filled = match source {
            Source::Cluster { missing_primaries, .. } if !missing_primaries.is_empty() => {
                return Err(format!("Indices don't have primary shards {missing_primaries:?}"));
            }
            Source::Cluster { contents, .. } => self.store_cluster(contents).await,
            Source::Snapshot { name, indices } => self.share(repository_name, &name, &indices).await,
        };
        filled.map_err(|error| error.to_string())
    }

    async fn end(&self, filled: Result<(), String>) -> Result<Ended, ApiError> {
        let mut ended = self.progress.lock().clone();
        let is_whole = ended.indices.values().all(|index| index.failures.is_empty());
        (ended.state, ended.ended_ms) = (if is_whole { State::Success } else { State::Partial }, wall_clock_ms());
        let ended = filled.map_or_else(|reason| Ended::failed(reason, wall_clock_ms()), |()| ended);
        let ended = self.repository.end(self.id, ended).await?;
        ended.reason.iter().for_each(|why| tracing::warn!(snapshot = %self.id, why, "a snapshot has failed"));
        // Whoever deleted a snapshot meanwhile has left its files, and so has a snapshot that was interrupted.
        let now = self.repository.snapshots().await.unwrap_or_default();
        let is_settled = |other: &Snapshot| now.iter().any(|it| it.begun.id == other.begun.id && it.ended.is_some());
        if ended.state != State::Success || !self.others.iter().all(is_settled) {
            self.node.tidy(&self.repository).await;
        }
        Ok(ended)
    }

    async fn share(&self, repository_name: &str, name: &str, indices: &[String]) -> Result<(), ApiError> {
        let (begun, ended) = find_usable(repository_name, &self.others, name)?;
        let Selection { mut indices, streams } = Selection::of(ended, indices, false)?;
        for index in indices.values_mut() {
            let contents = self.repository.index(begun.id, index.uuid).await?;
            index.added = self.repository.put_index(self.id, index.uuid, &contents).await?;
        }
        *self.progress.lock() = Ended { indices, streams, ..Ended::default() };
        Ok(())
    }

    async fn store_cluster(&self, contents: Option<ClusterContents>) -> Result<(), ApiError> {
        if let Some(contents) = contents {
            self.repository.put_cluster(self.id, &contents).await?;
        }
        let indices = self.progress.lock().indices.clone();
        let stores: Vec<_> = indices.into_iter().map(|(name, index)| self.store_index(name, index.uuid)).collect();
        stream::iter(stores).buffer_unordered(INDICES_AT_ONCE).try_collect::<()>().await?;
        let Ended { indices, streams, .. } = &mut *self.progress.lock();
        streams.retain(|_, StoredStream { stream, .. }| {
            stream.indices.retain(|index| indices.contains_key(index));
            !stream.indices.is_empty()
        });
        Ok(())
    }

    /// An index that is deleted meanwhile is left out, and one that is resharded is taken again.
    async fn store_index(&self, name: String, uuid: IndexUuid) -> Result<(), ApiError> {
        let stored = self.stored_files(&name).await;
        while let Some(index) = self.node.0.control.state().indices.get(&uuid).cloned() {
            self.progress.lock().indices.insert(name.clone(), awaiting(&index));
            let known = |id: ShardId| stored.get(&id.number).cloned().unwrap_or_default();
            let stores: Vec<_> = index.shards().map(|(id, _)| self.store_shard(&name, id, known(id))).collect();
            let shards = join_all(stores).await;
            // A primary may have had a newer mapping than this node has yet.
            let needed = shards.iter().flatten().map(|shard| shard.manifest.mapping_version).max().unwrap_or_default();
            let has_mapping =
                |state: &ClusterState| state.indices.get(&uuid).is_none_or(|it| it.mapping_version >= needed);
            if !waiting::within(READ_PATIENCE, self.node.watch_state(), has_mapping).await {
                return Err(crate::coordinator::no_master());
            }
            let state = self.node.0.control.state();
            if let Some(index) = state.indices.get(&uuid).filter(|now| now.layout.id == index.layout.id) {
                let contents = IndexContents {
                    created_ms: index.created_ms,
                    settings: index.settings.clone(),
                    mapping: index.mapping.clone(),
                    aliases: aliases_of(&state, &name),
                    routing_shards: index.layout.routing_shards,
                    shards,
                };
                let written = self.repository.put_index(self.id, uuid, &contents).await?;
                self.progress.lock().indices.entry(name).and_modify(|summary| summary.add(written));
                return Ok(());
            }
        }
        self.progress.lock().indices.remove(&name);
        Ok(())
    }

    /// By shard, the files in the newest snapshot of an index of this name. If it cannot be read, all are copied.
    async fn stored_files(&self, name: &str) -> HashMap<u32, Vec<StoredFile>> {
        let newest = self.others.iter().rev().find_map(|it| Some((it.begun.id, it.usable()?.indices.get(name)?.uuid)));
        let Some((snapshot, index)) = newest else { return HashMap::new() };
        let shards = self.repository.index(snapshot, index).await.map(|index| index.shards).unwrap_or_default();
        (0..).zip(shards).filter_map(|(number, shard)| Some((number, shard?.files))).collect()
    }

    async fn store_shard(&self, index: &str, shard: ShardId, stored: Vec<StoredFile>) -> Option<ShardContents> {
        let call = StoreShard { shard, repository: self.repository.settings.clone(), snapshot: self.id, stored };
        let result = self.ask_primary(call).await;
        let mut progress = self.progress.lock();
        let summary = progress.indices.get_mut(index)?;
        let result = result.inspect(|contents| summary.count(contents, self.id));
        result.map_err(|reason| summary.failures.push(ShardFailure { shard: shard.number, reason })).ok()
    }

    /// Follows the shard through failovers and moves.
    async fn ask_primary(&self, call: StoreShard) -> Result<ShardContents, String> {
        let mut obstacle = String::new();
        for _ in 0..MAX_SHARD_ATTEMPTS {
            let mut retries = Retries::new(self.node.watch_state(), SHARD_PATIENCE);
            loop {
                let state = retries.state();
                obstacle = match state.live_primary(state.shard(call.shard).ok_or("the shard is gone")?) {
                    None => "primary shard is not allocated".to_owned(),
                    Some(node) => match self.node.ask(node, call.clone()).await {
                        Ok(Ok(contents)) => return Ok(contents),
                        Ok(Err(ShardError::Failed(error))) => return Err(error.to_string()),
                        Ok(Err(ShardError::Refused(why))) => why,
                        Err(error) => error.to_string(),
                    },
                };
                // The time that went into copying does not count as waiting.
                if retries.remaining().is_zero() {
                    break;
                } else if !retries.pause().await || retries.remaining().is_zero() {
                    return Err(obstacle);
                }
            }
        }
        Err(obstacle)
    }
}

fn awaiting(index: &IndexRecord) -> IndexSummary {
    IndexSummary::awaiting(index.uuid, index.layout.shards.len() as u32)
}

fn aliases_of(state: &ClusterState, target: &str) -> Aliases {
    state.catalog.aliases_of(target).map(|(name, alias)| (name.clone(), alias.clone())).collect()
}

/// The data streams that were selected, by their own name or an alias, and of which some index was.
fn streams_among<'a>(
    state: &'a ClusterState,
    names: impl Iterator<Item = &'a str>,
    indices: &[Arc<IndexRecord>],
) -> BTreeMap<String, StoredStream> {
    let targets =
        |name: &'a str| state.catalog.aliases.get(name).into_iter().flatten().map(|(target, _)| target.as_str());
    let streams =
        names.flat_map(|name| targets(name).chain([name])).filter_map(|it| state.catalog.streams.get_key_value(it));
    let wanted = streams.filter(|(_, stream)| indices.iter().any(|index| stream.indices.contains(&index.name)));
    wanted
        .map(|(name, stream)| (name.clone(), StoredStream { stream: stream.clone(), aliases: aliases_of(state, name) }))
        .collect()
}

fn cluster_contents(state: &ClusterState) -> ClusterContents {
    let of_kind = |kind| state.resources(kind).map(move |(name, stored)| (kind, name.to_owned(), stored.body.clone()));
    let resources = CLUSTER_RESOURCES.into_iter().flat_map(of_kind).collect();
    ClusterContents { settings: state.catalog.settings.persistent.clone(), resources }
}

/// A repository may have been written by anyone.
pub(super) fn is_restorable(kind: ResourceKind) -> bool {
    CLUSTER_RESOURCES.contains(&kind)
}
