//! A pass over a `SearchConfig`. One thing that the cluster rejects does not hold up the others.

mod kinds;
mod plan;

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::events::EventType;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use skerry_kubernetes::{DeletionPolicy, SearchConfig, SearchConfigStatus, SecretKey};

use self::kinds::{SETTINGS, USERS};
use self::plan::{Item, Task, plan};
use crate::admin::{Admin, Failure, without_line_break};
use crate::conditions::{self, Conditions, Obstacle, READY, Verdict, event, list, obstacle};
use crate::context::{Context, Error, Managed, interval_after, is_deleted};
use crate::drift::digest;

impl Managed for SearchConfig {
    async fn pass(&self, context: &Context) -> Result<Option<Duration>, Error> {
        let deletes = self.spec.deletion_policy != Some(DeletionPolicy::Retain);
        if !is_deleted(self) {
            context.set_finalizer(self, deletes).await?;
        } else if !(deletes && context.owes_deletion(self, &self.spec.cluster).await?) {
            return context.set_finalizer(self, false).await.map(|()| None);
        }
        let earlier = self.status.clone().unwrap_or_default();
        let mut applied = earlier.applied.clone();
        let verdict = match context.admin(self, &self.spec.cluster) {
            Ok(admin) => Pass { context, config: self, admin, applied: &mut applied }.run().await,
            Err(obstacle) => Err(obstacle),
        };
        if is_deleted(self) && applied.is_empty() {
            return context.set_finalizer(self, false).await.map(|()| None);
        }
        if context.is_premature(&verdict) && earlier.applied == applied {
            return Ok(interval_after(&verdict));
        }
        let generation = self.metadata.generation;
        let conditions = Conditions { earlier: &earlier.conditions, generation, now: Timestamp::now() };
        let conditions = vec![conditions.judge(READY, &verdict, "the cluster holds what the spec declares")];
        let status = SearchConfigStatus { observed_generation: generation, conditions, applied };
        if status != earlier {
            context.write_status(self, &status).await?;
        }
        if let Some(event) = conditions::transition(&earlier.conditions, &status.conditions) {
            context.record(self, event).await;
        }
        Ok(interval_after(&verdict))
    }
}

struct Pass<'a> {
    context: &'a Context,
    config: &'a SearchConfig,
    admin: Admin,
    applied: &'a mut BTreeMap<String, String>,
}

impl Pass<'_> {
    async fn run(mut self) -> Verdict {
        let config = self.config;
        let siblings = self.context.configs.state_filter(|other| {
            let is_beside = other.namespace() == config.namespace() && other.spec.cluster == config.spec.cluster;
            is_beside && other.metadata.name != config.metadata.name
        });
        let mut obstacles = Vec::new();
        for (item, task) in plan(config, &siblings) {
            let done = match task {
                Ok(Task::Ensure(definition)) => self.ensure(&item, definition).await,
                Ok(Task::Delete) => self.delete(&item).await,
                Ok(Task::Forget) => {
                    self.applied.remove(&item.to_string());
                    continue;
                }
                Err(obstacle) => Err(obstacle),
            };
            match done {
                Err(obstacle) if obstacle.reason == "ClusterNotReady" => return Err(obstacle),
                done => obstacles.extend(done.err()),
            }
        }
        let Some(reason) = obstacles.first().map(|first| first.reason) else { return Ok(()) };
        obstacle(reason, list(&obstacles.into_iter().map(|obstacle| obstacle.message).collect::<Vec<_>>()))
    }

    async fn ensure(&mut self, item: &Item, mut definition: Value) -> Verdict {
        let failed = |failure: Failure| failure.to_obstacle(&format!("put {item}"));
        let user = self.config.spec.users.get(&item.name).filter(|_| item.kind.field == USERS);
        let mut is_current =
            self.applied.get(&item.to_string()) == Some(&self.fingerprint(item, &definition).await.map_err(failed)?);
        let declared = definition.clone();
        if let Some((user, body)) = user.zip(definition.as_object_mut()) {
            let password = self.password(&user.password_secret_ref).await?;
            // Logging in shows whether the password is current, so no trace of it has to be kept.
            if is_current && user.enabled != Some(false) {
                is_current = self.admin.accepts_login(&item.name, &password).await.map_err(failed)?;
            }
            body.remove("passwordSecretRef");
            body.insert("password".into(), password.into());
        }
        if is_current {
            return Ok(());
        }
        self.put(item, definition).await.map_err(failed)?;
        self.context.record_write(self.config, event(EventType::Normal, "Updated", &format!("put {item}"))).await;
        // Noted at once, so that it is deleted when it leaves the spec even if the next call fails.
        self.applied.entry(item.to_string()).or_default();
        let fingerprint = self.fingerprint(item, &declared).await.map_err(failed)?;
        self.applied.insert(item.to_string(), fingerprint);
        Ok(())
    }

    async fn delete(&mut self, item: &Item) -> Verdict {
        let deleted = match item.kind.field {
            SETTINGS => self.put(item, Value::Null).await,
            _ => self.admin.delete(&item.kind.path(&item.name)).await,
        };
        deleted.map_err(|failure| failure.to_obstacle(&format!("delete {item}")))?;
        self.applied.remove(&item.to_string());
        self.context.record_write(self.config, event(EventType::Normal, "Deleted", &format!("delete {item}"))).await;
        Ok(())
    }

    async fn put(&self, item: &Item, definition: Value) -> Result<(), Failure> {
        let body = match item.kind.field {
            SETTINGS => json!({ "persistent": { &item.name: definition } }),
            _ => definition,
        };
        self.admin.put(&item.kind.path(&item.name), &body).await.map(drop)
    }

    /// Changes when the spec's definition or the cluster's does. The cluster rewrites what it is given, so the two
    /// cannot be compared with each other.
    async fn fingerprint(&self, item: &Item, declared: &Value) -> Result<String, Failure> {
        let answer = self.admin.find(&item.kind.path(&item.name)).await?.unwrap_or_default();
        Ok(digest(&json!([declared, item.kind.definition_in(&answer, &item.name)])))
    }

    async fn password(&self, SecretKey { name, key }: &SecretKey) -> Result<String, Obstacle> {
        let missing = |message| Obstacle::new("SecretMissing", message);
        let namespace = self.config.namespace().unwrap_or_default();
        let secret = Api::<Secret>::namespaced(self.context.client.clone(), &namespace).get_opt(name).await;
        let secret = secret.map_err(|error| missing(format!("cannot read Secret {name}: {error}")))?;
        let entry = secret.and_then(|secret| String::from_utf8(secret.data?.remove(key)?.0).ok());
        let password = entry.ok_or_else(|| missing(format!("there is no Secret {name} with the entry {key}")))?;
        Ok(without_line_break(&password).to_owned())
    }
}
