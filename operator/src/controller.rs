//! Runs a pass over a `SearchCluster` when it or its pods change, and at intervals besides.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::core::PartialObjectMeta;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::events::{Event, Recorder};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Api, Client, Resource, ResourceExt};
use skerry_kubernetes::{SearchCluster, SearchClusterStatus};

use crate::apply::{take_step, write_status};
use crate::credentials::{self, Credentials};
use crate::names::{CLUSTER_LABEL, Names};
use crate::observe::observe;
use crate::plan::{Plan, Step, plan};
use crate::status::{Outcome, is_ready, status};
use crate::{events, report};

/// Health, the master and the objects that are not watched (Secrets among them) are looked at this often.
const READY_INTERVAL: Duration = Duration::from_secs(10);
/// No watch shows that a pod has joined the master.
const UNREADY_INTERVAL: Duration = Duration::from_secs(2);
const ERROR_INTERVAL: Duration = Duration::from_secs(5);
/// A request can hang for as long as the API is unreachable.
const PASS_TIMEOUT: Duration = Duration::from_secs(60);
/// Gathers the burst of changes that starting pods make into one pass.
const DEBOUNCE: Duration = Duration::from_millis(200);
const MAX_CONCURRENT_PASSES: u16 = 16;

pub struct Settings {
    /// For clusters whose spec names no image.
    pub default_image: String,
    pub cluster_domain: String,
}

/// Watches carry names alone, so that a spec that cannot be read stops only its own cluster's passes.
type Watched = PartialObjectMeta<SearchCluster>;

struct Context {
    client: Client,
    recorder: Recorder,
    settings: Settings,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot read the cluster's objects: {0}")]
    Observe(kube::Error),
    #[error(transparent)]
    Credentials(#[from] credentials::Error),
    #[error("cannot write the status: {0}")]
    Status(kube::Error),
    #[error("an object changed during the pass")]
    Outdated,
    #[error("the pass took over {PASS_TIMEOUT:?}")]
    TimedOut,
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(client: Client, settings: Settings) {
    let labelled = watcher::Config::default().labels(CLUSTER_LABEL);
    let recorder = Recorder::new(client.clone(), "skerry-operator".into());
    Controller::new(Api::<Watched>::all(client.clone()), watcher::Config::default())
        .watches(Api::<PartialObjectMeta<StatefulSet>>::all(client.clone()), labelled.clone(), cluster_of)
        .watches(Api::<PartialObjectMeta<Pod>>::all(client.clone()), labelled, cluster_of)
        .with_config(controller::Config::default().debounce(DEBOUNCE).concurrency(MAX_CONCURRENT_PASSES))
        .shutdown_on_signal()
        .run(reconcile, retry, Arc::new(Context { client, recorder, settings }))
        .for_each(async |result| {
            if let Err(controller::Error::QueueError(error)) = result {
                tracing::warn!(%error, "a watch failed");
            }
        })
        .await;
}

fn cluster_of(object: impl ResourceExt) -> Option<ObjectRef<Watched>> {
    Some(ObjectRef::new(object.labels().get(CLUSTER_LABEL)?).within(&object.namespace()?))
}

fn retry(_: Arc<Watched>, error: &Error, _: Arc<Context>) -> Action {
    if let Error::Outdated = error {
        return Action::requeue(DEBOUNCE);
    }
    tracing::warn!(%error, "the pass failed");
    Action::requeue(ERROR_INTERVAL)
}

async fn reconcile(cluster: Arc<Watched>, context: Arc<Context>) -> Result<Action, Error> {
    tokio::time::timeout(PASS_TIMEOUT, context.pass(&Names::of(&*cluster))).await.unwrap_or(Err(Error::TimedOut))
}

impl Context {
    async fn pass(&self, names: &Names) -> Result<Action, Error> {
        // A cached spec could undo a newer one, or bring back the objects of a deleted cluster.
        let clusters = Api::<SearchCluster>::namespaced(self.client.clone(), &names.namespace);
        let cluster = clusters.get_opt(&names.cluster).await.map_err(Error::Observe)?;
        let Some(cluster) = cluster.filter(|cluster| cluster.metadata.deletion_timestamp.is_none()) else {
            return Ok(Action::await_change());
        };
        let observed = observe(&self.client, &cluster).await.map_err(Error::Observe)?;
        let now = Timestamp::now();
        let credentials = Credentials::renew(names, &observed, &self.settings.cluster_domain, now)?;
        let outcome =
            self.apply(&cluster, plan(&cluster, &observed, &credentials, &self.settings.default_image)).await?;
        let report = report::ask(&names.cluster, &observed, &credentials).await;
        let status = status(&cluster, &observed, &report, &outcome, now);
        self.publish(&cluster, &status).await?;

        let is_stuck = matches!(outcome, Outcome::Refused(_) | Outcome::Failed(_));
        Ok(Action::requeue(if is_ready(&status) || is_stuck { READY_INTERVAL } else { UNREADY_INTERVAL }))
    }

    /// Takes the steps in order, up to the first that fails.
    async fn apply(&self, cluster: &SearchCluster, plan: Plan) -> Result<Outcome, Error> {
        let names = Names::of(cluster);
        for step in &plan.steps {
            let cause = match take_step(&self.client, &names, step).await {
                Ok(()) => {
                    self.record(cluster, events::of_step(step)).await;
                    continue;
                }
                Err(kube::Error::Api(status)) if status.is_conflict() => return Err(Error::Outdated),
                Err(kube::Error::Api(status)) => status.message,
                Err(error) => error.to_string(),
            };
            return Ok(Outcome::Failed(format!("cannot {step}: {cause}")));
        }
        let outcome = if plan.steps.iter().any(Step::changes_a_pool) { Outcome::Changed } else { Outcome::Settled };
        Ok(plan.refusal.map_or(outcome, Outcome::Refused))
    }

    async fn publish(&self, cluster: &SearchCluster, status: &SearchClusterStatus) -> Result<(), Error> {
        let earlier = cluster.status.clone().unwrap_or_default();
        if *status == earlier {
            return Ok(());
        }
        write_status(&self.client, cluster, status).await.map_err(|error| match error {
            kube::Error::Api(status) if status.is_conflict() => Error::Outdated,
            error => Error::Status(error),
        })?;
        for event in events::of_status(&earlier, status) {
            self.record(cluster, event).await;
        }
        Ok(())
    }

    /// An event that cannot be recorded does not fail the pass.
    async fn record(&self, cluster: &SearchCluster, event: Event) {
        tracing::info!(reason = event.reason, note = event.note);
        if let Err(error) = self.recorder.publish(&event, &cluster.object_ref(&())).await {
            tracing::warn!(%error, "cannot record an event");
        }
    }
}
