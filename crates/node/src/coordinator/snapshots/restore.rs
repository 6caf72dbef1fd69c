//! Restoring a snapshot: checks it, and has the master create indices whose shards fetch their own files.

use std::collections::BTreeSet;

use skerry_cluster::command::Command;
use skerry_cluster::state::{ClusterState, NameChange, Replacing, Restoring, SettingsUpdate};
use skerry_model::api::{DEFAULT_ADMIN_TIMEOUT, Purpose};
use skerry_model::{ApiError, ErrorKind, IndexUuid};
use skerry_snapshot::{ClusterContents, RestoreOptions, Selection};

use super::find_usable;
use super::take::is_restorable;
use crate::Node;
use crate::coordinator::creation::Creation;
use crate::coordinator::resolve::Resolver;
use crate::coordinator::waiting;

/// How a restore went. The shards that failed are tried again until their index is deleted.
#[derive(Debug, Default)]
pub struct Restored {
    pub indices: Vec<String>,
    pub shards: u32,
    pub failures: Vec<ApiError>,
}

impl Node {
    /// Returns once the indices exist, with the means to wait for their shards.
    pub async fn restore_snapshot(
        &self,
        repository: &str,
        name: &str,
        options: &RestoreOptions,
    ) -> Result<impl Future<Output = Restored> + use<>, ApiError> {
        let opened = self.repository(repository).await?;
        let snapshots = opened.snapshots().await?;
        let (begun, ended) = find_usable(repository, &snapshots, name)?;
        let selection = Selection::of(ended, &options.indices, options.ignore_unavailable)?;
        let (inventory, state) = (opened.inventory().await?, self.current_state().await?);
        let mut claims = Claims { resolver: self.resolver(&state), names: BTreeSet::new() };

        let mut creations = Vec::new();
        for (name, summary) in &selection.indices {
            claims.resolver.check(name, Purpose::Read)?;
            let contents = opened.index(begun.id, summary.uuid).await?;
            contents.files().try_for_each(|file| inventory.check(file))?;
            let mut index = options.index(name, &contents)?;
            let replaced = claims.claim(&index.name, &index.changes)?;
            index.changes.extend(replaced.map(NameChange::DeleteIndex));
            let (repository, routing_shards) = (repository.to_owned(), contents.routing_shards);
            let from = Restoring { repository, snapshot: begun.id, index: summary.uuid, routing_shards };
            creations.push(Creation::of_restored(index, from));
        }
        let mut stream_changes = Vec::new();
        for (name, stored) in &selection.streams {
            let (name, changes) = options.stream(name, stored)?;
            claims.claim(&name, &changes)?;
            stream_changes.extend(changes);
        }
        if options.include_global_state {
            if !begun.has_cluster_state {
                return Err(refusal(format!("[{repository}:{name}] was taken without the global state")));
            }
            self.restore_cluster(opened.cluster(begun.id).await?).await?;
        }
        let indices = self.create_all(creations, stream_changes).await?;
        Ok(self.clone().await_restored(indices))
    }

    async fn restore_cluster(&self, ClusterContents { settings, resources }: ClusterContents) -> Result<(), ApiError> {
        for (kind, name, body) in resources.into_iter().filter(|(kind, ..)| is_restorable(*kind)) {
            self.put_resource(kind, &name, body, Replacing::Anything, DEFAULT_ADMIN_TIMEOUT).await?;
        }
        let persistent = settings.into_iter().map(|(name, text)| (name, Some(text))).collect();
        self.put_cluster_settings(SettingsUpdate { persistent, transient: Vec::new() }, DEFAULT_ADMIN_TIMEOUT)
            .await
            .map(drop)
    }

    /// If one cannot be made, those that were and that replaced nothing are deleted again.
    async fn create_all(&self, creations: Vec<Creation>, streams: Vec<NameChange>) -> Result<Vec<IndexUuid>, ApiError> {
        let (mut created, mut fresh) = (Vec::new(), Vec::new());
        let create = async {
            for creation in creations {
                let (name, replaces) = (creation.name.clone(), self.0.control.state().catalog.knows(&creation.name));
                self.submit(creation.into_command(), DEFAULT_ADMIN_TIMEOUT).await?;
                let uuid = self.0.control.state().catalog.names.get(&name).copied();
                created.extend(uuid);
                fresh.extend(uuid.filter(|_| !replaces));
            }
            self.submit(Command::ChangeNames(streams), DEFAULT_ADMIN_TIMEOUT).await
        };
        let result = create.await;
        if result.is_err() {
            self.submit(Command::DeleteIndices(fresh), DEFAULT_ADMIN_TIMEOUT).await.ok();
        }
        result.map(|_| created)
    }

    async fn await_restored(self, indices: Vec<IndexUuid>) -> Restored {
        let mut restored = None;
        waiting::until(self.watch_state(), |state| {
            restored = outcome(state, &indices);
            restored.is_some()
        })
        .await;
        restored.unwrap_or_default()
    }
}

/// `None` while some shard has neither started nor failed.
fn outcome(state: &ClusterState, indices: &[IndexUuid]) -> Option<Restored> {
    let mut restored = Restored::default();
    for index in indices.iter().filter_map(|uuid| state.indices.get(uuid)) {
        restored.indices.push(index.name.clone());
        for (id, shard) in index.shards() {
            restored.shards += 1;
            if shard.in_sync.is_empty() {
                let reason = shard.last_failure.as_ref()?.reason.clone();
                restored.failures.push(refusal(reason).in_index(&index.name).in_shard(id.number));
            }
        }
    }
    Some(restored)
}

/// The names that a restore will create.
struct Claims<'a> {
    resolver: Resolver<'a>,
    names: BTreeSet<String>,
}

impl Claims<'_> {
    /// Returns the closed index that has the name, if one has.
    fn claim(&mut self, name: &str, changes: &[NameChange]) -> Result<Option<IndexUuid>, ApiError> {
        self.resolver.check(name, Purpose::Manage)?;
        changes.iter().try_for_each(|change| match change {
            NameChange::AddAlias { name, .. } => self.resolver.check(name, Purpose::Manage),
            _ => Ok(()),
        })?;
        if !self.names.insert(name.to_owned()) {
            return Err(refusal(format!("two indices would be restored as [{name}]")));
        }
        match self.resolver.state.index_named(name) {
            Some(index) if index.closed => Ok(Some(index.uuid)),
            _ if self.resolver.state.catalog.knows(name) => Err(refusal(format!(
                "cannot restore [{name}] because an open index with same name already exists in the cluster, or an \
                 alias or a data stream: close or delete it, or give [rename_pattern] and [rename_replacement]"
            ))),
            _ => Ok(None),
        }
    }
}

fn refusal(reason: String) -> ApiError {
    ErrorKind::SnapshotRestore.because(reason)
}
