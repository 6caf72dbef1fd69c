//! Stores snapshot policies and, while this node is master, runs them when they are due.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde_json::{Value, json};
use skerry_cluster::state::{ClusterState, Replacing, Resource, ResourceKind};
use skerry_model::api::DEFAULT_ADMIN_TIMEOUT;
use skerry_model::names::{is_explicit, is_listed, validate_plain_name};
use skerry_model::{ApiError, ErrorKind};
use skerry_snapshot::{Attempt, Policy, Snapshot, State, StoredPolicy};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::Node;
use crate::coordinator::wall_clock_ms;
use crate::node::Parts;

const KIND: ResourceKind = ResourceKind::SnapshotPolicy;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// The wall clock may jump.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MAX_UPDATE_ATTEMPTS: usize = 8;

impl Node {
    pub async fn put_snapshot_policy(&self, id: &str, body: Value, timeout: Duration) -> Result<bool, ApiError> {
        validate_plain_name(id)?;
        let (repository, state) = (Policy::parse(&body)?.repository, self.state_within(timeout).await?);
        if state.resource(ResourceKind::SnapshotRepository, &repository).is_none() {
            return Err(ErrorKind::IllegalArgument.because(format!("no such repository [{repository}]")));
        }
        let old = state.resource(KIND, id).map(|resource| read(resource)).unwrap_or_default();
        // Writing it again could undo a turn that the master has recorded meanwhile.
        if old.policy == body {
            return Ok(true);
        }
        let stored = StoredPolicy { version: old.version + 1, modified_ms: wall_clock_ms(), policy: body, ..old };
        self.put_resource(KIND, id, json!(stored), Replacing::Anything, timeout).await
    }

    /// No pattern means all.
    pub async fn snapshot_policies(&self, wanted: &[String]) -> Result<Vec<(String, StoredPolicy)>, ApiError> {
        let state = self.current_state().await?;
        wanted.iter().filter(|id| is_explicit(id)).try_for_each(|id| resource(&state, id).map(drop))?;
        let found = state.resources(KIND).filter(|(id, _)| is_listed(wanted, id));
        Ok(found.map(|(id, resource)| (id.to_owned(), read(resource))).collect())
    }

    /// Its snapshots stay.
    pub async fn delete_snapshot_policy(&self, id: &str, timeout: Duration) -> Result<bool, ApiError> {
        resource(&*self.state_within(timeout).await?, id)?;
        self.delete_resources(KIND, vec![id.to_owned()], timeout).await
    }

    /// Starts a snapshot now, and returns its name.
    pub async fn execute_snapshot_policy(&self, id: &str) -> Result<String, ApiError> {
        let policy = Policy::parse(&read(resource(&*self.current_state().await?, id)?).policy)?;
        let name = policy.snapshot_name(wall_clock_ms())?;
        let ending = self.unrestricted().take_snapshot(&policy.repository, &name, policy.options(id)).await;
        let refusal = ending.as_ref().err().cloned();
        tokio::spawn(self.unrestricted().conclude(id.to_owned(), policy, name.clone(), ending));
        refusal.map_or(Ok(name), Err)
    }

    /// Deletes the expired snapshots of every policy.
    pub async fn apply_retention(&self) -> Result<(), ApiError> {
        for (id, stored) in self.snapshot_policies(&[]).await? {
            self.expire(&id, &Policy::parse(&stored.policy)?).await?;
        }
        Ok(())
    }

    /// Of two masters, only the one that records the turn takes it.
    async fn take_turn(self, id: String, resource: Arc<Resource>) -> Result<(), ApiError> {
        let stored = StoredPolicy { scheduled_ms: wall_clock_ms(), ..read(&resource) };
        self.put_resource(KIND, &id, json!(stored), Replacing::Version(resource.id), DEFAULT_ADMIN_TIMEOUT).await?;
        let policy = Policy::parse(&stored.policy)?;
        let name = policy.snapshot_name(wall_clock_ms())?;
        let ending = self.take_snapshot(&policy.repository, &name, policy.options(&id)).await;
        self.conclude(id, policy, name, ending).await;
        Ok(())
    }

    /// Waits for a snapshot, records how it went, and applies the policy's retention.
    async fn conclude(
        self,
        id: String,
        policy: Policy,
        snapshot_name: String,
        ending: Result<impl Future<Output = Result<Snapshot, ApiError>>, ApiError>,
    ) {
        let start_time = wall_clock_ms();
        let details = match async { ending?.await }.await {
            Ok(snapshot) if snapshot.state() == State::Success => None,
            Ok(snapshot) => {
                Some(snapshot.ended.and_then(|it| it.reason).unwrap_or_else(|| "some shards failed".into()))
            }
            Err(error) => Some(error.to_string()),
        };
        details.iter().for_each(|why| tracing::warn!(policy = id, why, "a policy's snapshot has failed"));
        let attempt = Attempt { snapshot_name, start_time, time: wall_clock_ms(), details };
        self.update(&id, |stored| stored.record(attempt.clone())).await;
        if let Err(error) = self.expire(&id, &policy).await {
            tracing::warn!(policy = id, %error, "could not delete the snapshots that have expired");
        }
    }

    async fn expire(&self, id: &str, policy: &Policy) -> Result<(), ApiError> {
        let mut own = self.snapshots(&policy.repository, &[]).await?;
        own.retain(|snapshot| snapshot.policy() == Some(id));
        let (mut expired, state) = (policy.expired(&own, wall_clock_ms()), self.0.control.state());
        let restores = state.indices.values().filter_map(|index| index.restoring.as_ref());
        restores.for_each(|from| expired.retain(|snapshot| snapshot.begun.id != from.snapshot));
        let deleted = self.delete_from(&self.repository(&policy.repository).await?, &expired).await;
        self.update(id, |StoredPolicy { stats, .. }| match deleted {
            Ok(()) => stats.snapshots_deleted += expired.len() as u64,
            Err(_) => stats.snapshot_deletion_failures += 1,
        })
        .await;
        deleted
    }

    /// Changes a policy's history, unless the policy is gone or the master cannot be reached.
    async fn update(&self, id: &str, change: impl Fn(&mut StoredPolicy)) {
        for _ in 0..MAX_UPDATE_ATTEMPTS {
            let Some(resource) = self.0.control.state().resource(KIND, id).cloned() else { return };
            let mut stored = read(&resource);
            change(&mut stored);
            let put =
                self.put_resource(KIND, id, json!(stored), Replacing::Version(resource.id), DEFAULT_ADMIN_TIMEOUT);
            if !put.await.is_err_and(|error| error.kind == ErrorKind::VersionConflict) {
                return;
            }
        }
    }
}

/// A policy whose last snapshot is still running waits for it. Ends with the node.
pub(crate) async fn run_snapshot_policies(parts: Weak<Parts>) {
    let mut running = HashMap::<String, JoinHandle<_>>::new();
    while let Some(node) = parts.upgrade().map(|parts| Node(parts, None)) {
        let (state, mut states, control) = (node.0.control.state(), node.watch_state(), &node.0.control);
        let is_in_charge =
            state.master == Some(control.node_id()) && state.catalog.settings.effective().runs_snapshot_policies;
        running.retain(|_, task| !task.is_finished());
        let mut pause = LONGEST_PAUSE;
        for (id, resource) in state.resources(KIND).filter(|_| is_in_charge) {
            let wait_ms = read(resource).due_ms().map_or(u64::MAX, |due_ms| due_ms.saturating_sub(wall_clock_ms()));
            pause = pause.min(Duration::from_millis(wait_ms).max(SHORTEST_PAUSE));
            if wait_ms == 0 && control.is_attached() {
                let start = || tokio::spawn(node.clone().take_turn(id.to_owned(), resource.clone()));
                running.entry(id.to_owned()).or_insert_with(start);
            }
        }
        drop(node);
        let has_changed =
            |now: &Arc<ClusterState>| now.master != state.master || !Arc::ptr_eq(&now.catalog, &state.catalog);
        if matches!(timeout(pause, states.wait_for(has_changed)).await, Ok(Err(_))) {
            return;
        }
    }
}

fn resource<'a>(state: &'a ClusterState, id: &str) -> Result<&'a Arc<Resource>, ApiError> {
    let missing = || ErrorKind::ResourceNotFound.because(format!("snapshot lifecycle policy [{id}] not found"));
    state.resource(KIND, id).ok_or_else(missing)
}

fn read(resource: &Resource) -> StoredPolicy {
    serde_json::from_value(resource.body.clone()).unwrap_or_default()
}
