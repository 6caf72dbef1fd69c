//! Stores lifecycle policies and, while this node is master, does what [`crate::lifecycle`] decides.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde_json::{Map, Value, json};
use skerry_cluster::command::Command;
use skerry_cluster::state::{ClusterState, IndexRecord, Replacing, ResourceKind};
use skerry_model::api::{CreateIndex, DEFAULT_ADMIN_TIMEOUT, IndexSelector, Purpose};
use skerry_model::dates::{DateFormat, Zone};
use skerry_model::units::format_duration;
use skerry_model::{ApiError, ErrorKind, IndexUuid};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::wall_clock_ms;
use crate::lifecycle::{
    FAILURE, POLICY, PROGRESS, Policy, ROLLED_OVER_MS, Work, decide, origin_ms, policy_name, progress,
};
use crate::node::Parts;
use crate::shards::MergeGoal;
use crate::{Node, Rollover};

const KIND: ResourceKind = ResourceKind::LifecyclePolicy;
/// More than a policy can have.
const MAX_STEPS_IN_A_PASS: usize = 32;
const MAX_CONCURRENT_STEPS: usize = 8;
const ATTACHMENT_POLL: Duration = Duration::from_secs(1);

/// Merges take long, so they queue apart, where they hold up no rollover.
struct Turns {
    merge: Semaphore,
    other: Semaphore,
}

impl Node {
    /// The body is `{"policy": ...}`.
    pub async fn put_lifecycle_policy(&self, name: &str, body: &Value, timeout: Duration) -> Result<bool, ApiError> {
        if body.as_object().is_none_or(|members| !members.keys().eq(["policy"])) {
            return Err(ErrorKind::Parse.because("the body must have [policy], and nothing else"));
        }
        Policy::parse(&body["policy"])?;
        let state = self.state_within(timeout).await?;
        let old = state.resource(KIND, name).map_or(&Value::Null, |stored| &stored.body);
        if old["policy"] == body["policy"] {
            return Ok(true);
        }
        let version = old["version"].as_u64().unwrap_or(0) + 1;
        let modified = DateFormat::default().format(wall_clock_ms() as i64, &Zone::UTC);
        let stored = json!({"version": version, "modified_date": modified, "policy": body["policy"]});
        self.put_resource(KIND, name, stored, Replacing::Anything, timeout).await
    }

    /// Each by its name. No pattern means all.
    pub async fn lifecycle_policies(&self, patterns: &[String]) -> Result<Map<String, Value>, ApiError> {
        let found = self.resources(KIND, patterns).await?;
        if let Some(name) = patterns.iter().find(|name| !name.contains('*') && !found.iter().any(|it| it.0 == **name)) {
            return Err(not_found(name));
        }
        Ok(found.into_iter().map(|(name, stored)| (name, stored.body.clone())).collect())
    }

    pub async fn delete_lifecycle_policy(&self, name: &str, timeout: Duration) -> Result<bool, ApiError> {
        let state = self.state_within(timeout).await?;
        state.resource(KIND, name).ok_or_else(|| not_found(name))?;
        match state.indices.values().filter(|index| policy_name(index) == Some(name)).count() {
            0 => self.delete_resources(KIND, vec![name.to_owned()], timeout).await,
            users => Err(ErrorKind::IllegalArgument.because(format!("policy [{name}] is in use by {users} indices"))),
        }
    }

    /// Where each index is in its policy, by its name.
    pub async fn explain_lifecycle(&self, indices: &IndexSelector) -> Result<Map<String, Value>, ApiError> {
        let state = self.current_state().await?;
        let indices = self.resolver(&state).indices(indices, Purpose::ViewMetadata)?;
        Ok(indices.iter().map(|index| (index.name.clone(), explained(index, &state, wall_clock_ms()))).collect())
    }

    pub async fn remove_lifecycle(&self, indices: &IndexSelector, timeout: Duration) -> Result<bool, ApiError> {
        let names = [POLICY, PROGRESS, ROLLED_OVER_MS, FAILURE, "index.lifecycle.rollover_alias"];
        let settings = names.into_iter().map(|name| (name, Value::Null)).collect();
        Ok(self.put_settings(indices, &settings, false, timeout).await?.acknowledged)
    }

    /// Takes an index as far as it can go now, and records why if a step fails.
    async fn advance(self, uuid: IndexUuid, turns: Arc<Turns>) {
        for _ in 0..MAX_STEPS_IN_A_PASS {
            let failure = match self.take_step(uuid, &turns).await {
                Ok(true) => continue,
                Ok(false) => None,
                Err(error) => Some(error.to_string()),
            };
            let state = self.0.control.state();
            if let Some(index) = state.indices.get(&uuid).filter(|it| it.settings.text(FAILURE) != failure.as_deref()) {
                failure.iter().for_each(|why| tracing::warn!(index = index.name, why, "a lifecycle step failed"));
                // The next pass tries again.
                self.configure(uuid, json!({ FAILURE: failure })).await.ok();
            }
            return;
        }
    }

    /// Says whether a step was completed.
    async fn take_step(&self, uuid: IndexUuid, turns: &Turns) -> Result<bool, ApiError> {
        let turn = turns.other.acquire().await;
        let state = self.0.control.state();
        let index = state.indices.get(&uuid).filter(|_| self.runs_lifecycles(&state));
        let Some((index, name)) = index.and_then(|index| Some((index, policy_name(index)?))) else { return Ok(false) };
        let policy = stored_policy(&state, name)?;
        let Some((step, work)) = decide(&policy, index, &state, wall_clock_ms()) else { return Ok(false) };
        let mut settings = match work {
            Work::Wait => return Ok(false),
            Work::Blocked(why) => return Err(ErrorKind::IllegalArgument.because(why)),
            Work::Configure(settings) => settings,
            Work::Rollover { target, conditions } => {
                let (target, conditions) = (target.to_owned(), conditions.to_vec());
                let request = Rollover { target, new_index: CreateIndex::named(""), conditions, dry_run: false };
                let outcome = self.rollover(&request).await?;
                if !outcome.rolled_over {
                    return Ok(false);
                }
                json!({ ROLLED_OVER_MS: wall_clock_ms() })
            }
            Work::Merge { segments } => {
                drop(turn);
                let _turn = turns.merge.acquire().await;
                let merged =
                    self.force_merge(&IndexSelector::list(&index.name), MergeGoal::AtMostSegments(segments)).await?;
                merged.failures.into_iter().next().map_or(Ok(json!({})), Err)?
            }
            Work::Delete => {
                self.resolver(&state).one(&index.name, Purpose::DeleteIndex)?;
                tracing::info!(index = index.name, policy = name, "deleting an index that has expired");
                return self.submit(Command::DeleteIndices(vec![uuid]), DEFAULT_ADMIN_TIMEOUT).await.map(|_| false);
            }
        };
        settings[PROGRESS] = format!("{}/{}", step.phase, step.action).into();
        self.configure(uuid, settings).await.map(|_| true)
    }

    async fn configure(&self, index: IndexUuid, settings: Value) -> Result<bool, ApiError> {
        self.submit(Command::UpdateSettings { index, settings }, DEFAULT_ADMIN_TIMEOUT).await
    }

    fn runs_lifecycles(&self, state: &ClusterState) -> bool {
        let control = &self.0.control;
        state.master == Some(control.node_id())
            && control.is_attached()
            && state.catalog.settings.effective().runs_lifecycles
    }
}

/// Makes a pass at each poll, and whenever the master, the settings or the set of indices changes. Ends with the node.
pub(crate) async fn run_lifecycles(parts: Weak<Parts>) {
    let turns = Arc::new(Turns { merge: Semaphore::new(1), other: Semaphore::new(MAX_CONCURRENT_STEPS) });
    let mut running = HashMap::<IndexUuid, AbortOnDropHandle<()>>::new();
    while let Some(node) = parts.upgrade().map(|parts| Node(parts, None)) {
        let (state, mut states) = (node.0.control.state(), node.watch_state());
        let is_in_charge = node.runs_lifecycles(&state);
        running.retain(|_, task| is_in_charge && !task.is_finished());
        for index in state.indices.values().filter(|index| is_in_charge && policy_name(index).is_some()) {
            let start = || AbortOnDropHandle::new(tokio::spawn(node.clone().advance(index.uuid, turns.clone())));
            running.entry(index.uuid).or_insert_with(start);
        }
        // A new master is not attached at once, and no change of state says when it is.
        let is_early = state.master == Some(node.0.control.node_id()) && !node.0.control.is_attached();
        drop(node);
        let has_changed = |now: &Arc<ClusterState>| {
            now.master != state.master
                || !Arc::ptr_eq(&now.catalog, &state.catalog)
                    && (now.catalog.settings != state.catalog.settings || now.indices.len() > state.indices.len())
        };
        let interval =
            if is_early { ATTACHMENT_POLL } else { state.catalog.settings.effective().lifecycle_poll_interval };
        if matches!(timeout(interval, states.wait_for(has_changed)).await, Ok(Err(_))) {
            return;
        }
    }
}

fn stored_policy(state: &ClusterState, name: &str) -> Result<Policy, ApiError> {
    Policy::parse(&state.resource(KIND, name).ok_or_else(|| not_found(name))?.body["policy"])
}

fn not_found(name: &str) -> ApiError {
    ErrorKind::ResourceNotFound.because(format!("Lifecycle policy not found: {name}"))
}

fn explained(index: &IndexRecord, state: &ClusterState, now_ms: u64) -> Value {
    let Some(name) = policy_name(index) else { return json!({"index": index.name, "managed": false}) };
    let policy = stored_policy(state, name);
    let next = policy.as_ref().ok().and_then(|policy| decide(policy, index, state, now_ms));
    let (phase, action) = match next {
        None | Some((_, Work::Wait)) => (progress(index).map_or("new", |(phase, _)| phase), "complete"),
        Some((step, _)) => (step.phase, step.action),
    };
    let mut json = json!({
        "index": index.name,
        "managed": true,
        "policy": name,
        "index_creation_date_millis": index.created_ms,
        "lifecycle_date_millis": origin_ms(index),
        "age": format_duration(Duration::from_millis(now_ms.saturating_sub(origin_ms(index)))),
        "phase": phase,
        "action": action,
        "step": if action == "rollover" { "check-rollover-ready" } else { action },
    });
    if let Some(reason) = index.settings.text(FAILURE) {
        json["failed_step"] = std::mem::replace(&mut json["step"], "ERROR".into());
        (json["is_auto_retryable_error"], json["step_info"]) = (true.into(), json!({ "reason": reason }));
    }
    json
}
