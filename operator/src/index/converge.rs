//! Takes an index a step towards its spec. What can change in place does, and the rest waits for one rolling reindex.

use k8s_openapi::jiff::Timestamp;
use kube::runtime::events::EventType;
use reqwest::StatusCode;
use serde_json::{Value, json};
use skerry_kubernetes::{AppliedIndex, SearchIndex};

use super::live::Live;
use super::plan::{self, Changes, MappingChange};
use crate::admin::{Admin, Failure, segment, unless};
use crate::conditions::{Obstacle, Verdict, event, obstacle};
use crate::context::Context;

pub struct Convergence<'a> {
    pub context: &'a Context,
    pub admin: Admin,
    pub index: &'a SearchIndex,
    pub applied: &'a mut AppliedIndex,
}

impl Convergence<'_> {
    pub async fn create(&mut self) -> Result<Live, Obstacle> {
        let created = self.admin.put(&self.path(""), &plan::creation(&self.index.spec)).await;
        self.expect(created, "create the index", "Created").await?;
        let (spec, live) = (&self.index.spec, self.read().await?);
        *self.applied = AppliedIndex::default();
        plan::note_mappings(self.applied, spec, &live);
        plan::note_aliases(self.applied, spec, &live);
        Ok(live)
    }

    /// Keeps `live` up to date with what it changes.
    pub async fn follow_spec(&mut self, live: &mut Live) -> Verdict {
        let spec = &self.index.spec;
        if live.reshard.is_running() && plan::is_reshard_outdated(spec, live, self.applied) {
            let cancelled = self.admin.delete(&self.path("/_reshard")).await;
            self.expect(cancelled, "cancel a rolling reindex that the spec has outdated", "ReshardCancelled").await?;
            self.applied.reshard = None;
            return obstacle("Resharding", "a rolling reindex that the spec has outdated is ending");
        }
        plan::note_finished_reshard(self.applied, spec, live);
        let mut remaining = plan::changes(spec, live, self.applied);
        self.change_in_place(&mut remaining, live).await?;
        if !live.reshard.is_running() {
            let Some(request) = plan::reshard_request(spec, live, remaining) else {
                self.applied.reshard = None;
                return Ok(());
            };
            let attempt = plan::next_attempt(spec, live, self.applied, Timestamp::now())?;
            let started = self.admin.post(&self.path("/_reshard?wait_for_completion=false"), &request).await;
            self.expect(started, "start a rolling reindex", "ReshardStarted").await?;
            self.applied.reshard = Some(attempt);
            *live = self.read().await?;
        }
        obstacle("Resharding", "a rolling reindex is running")
    }

    /// Takes out of `changes` those that it makes.
    async fn change_in_place(&mut self, changes: &mut Changes, live: &mut Live) -> Verdict {
        let spec = &self.index.spec;
        if changes.settings.is_empty() || self.try_put("settings", &json!(changes.settings)).await? {
            changes.settings.clear();
            plan::note_settings(self.applied, spec);
        }
        let may_put = changes.mappings == MappingChange::Put && !live.reshard.is_running();
        if let Some(mappings) = spec.mappings.as_ref().filter(|_| may_put)
            && self.try_put("mapping", mappings).await?
        {
            (*live, changes.mappings) = (self.read().await?, MappingChange::None);
        }
        if changes.mappings == MappingChange::None {
            plan::note_mappings(self.applied, spec, live);
        }
        if !changes.aliases.is_empty() {
            let mut actions = std::mem::take(&mut changes.aliases);
            for details in actions.iter_mut().filter_map(Value::as_object_mut).flat_map(|it| it.values_mut()) {
                details["index"] = json!(self.index.index_name());
            }
            let updated = self.admin.post("/_aliases", &json!({ "actions": actions })).await;
            self.expect(updated, "update the aliases", "Updated").await?;
            live.aliases = self.read().await?.aliases;
        }
        plan::note_aliases(self.applied, spec, live);
        Ok(())
    }

    /// False if the cluster cannot make this change in place.
    async fn try_put(&self, part: &str, body: &Value) -> Result<bool, Obstacle> {
        let answer = self.admin.put(&self.path(&format!("/_{part}")), body).await;
        let Some(answer) = unless(StatusCode::BAD_REQUEST, answer).transpose() else { return Ok(false) };
        self.expect(answer, &format!("update the {part}"), "Updated").await.map(|()| true)
    }

    /// Tells of an `attempt` that succeeded in an event, and of one that failed in the condition.
    async fn expect<T>(&self, answer: Result<T, Failure>, attempt: &str, reason: &str) -> Verdict {
        answer.map_err(|failure| failure.to_obstacle(attempt))?;
        self.context.record_write(self.index, event(EventType::Normal, reason, attempt)).await;
        Ok(())
    }

    async fn read(&self) -> Result<Live, Obstacle> {
        let live = Live::read(&self.admin, &self.index.index_name()).await?;
        live.ok_or_else(|| Obstacle::new("ClusterNotReady", "the index has vanished"))
    }

    fn path(&self, rest: &str) -> String {
        format!("/{}{rest}", segment(&self.index.index_name()))
    }
}
