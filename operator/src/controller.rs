//! While this process is the leader, runs a pass over each resource when it changes, and at intervals besides.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use kube::core::PartialObjectMeta;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::events::Recorder;
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use skerry_kubernetes::{SearchCluster, SearchConfig, SearchIndex};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::cluster::CLUSTER_LABEL;
use crate::context::{Context, Error, Managed, OPERATOR, Settings};
use crate::directory::Directory;
use crate::election::Elector;
use crate::monitoring::{self, Metrics};

const ERROR_INTERVAL: Duration = Duration::from_secs(5);
/// A request can hang for as long as the API is unreachable.
const PASS_TIMEOUT: Duration = Duration::from_secs(120);
/// Gathers the burst of changes that starting pods make into one pass.
const DEBOUNCE: Duration = Duration::from_millis(200);
const MAX_CONCURRENT_PASSES: u16 = 16;

/// Runs until SIGTERM or SIGINT.
pub async fn run(client: Client, settings: Settings) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listener = TcpListener::bind(settings.monitoring).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", settings.monitoring))?;
    let metrics = Arc::new(Metrics::default());
    let mut elector = Elector::new(client.clone(), &settings.lease, &settings.identity);
    let lead_whenever_elected = async {
        loop {
            elector.win().await;
            tracing::info!("this operator is the leader");
            metrics.is_leader.set(1);
            tokio::select! {
                () = elector.hold() => tracing::warn!("this operator is no longer the leader"),
                () = control(client.clone(), settings.clone(), metrics.clone()) => {}
            }
            metrics.is_leader.set(0);
        }
    };
    tokio::select! {
        () = lead_whenever_elected => {}
        stopped = monitoring::serve(listener, metrics.clone()) => stopped?,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    elector.resign().await;
    Ok(())
}

/// Dropping the future ends every pass.
async fn control(client: Client, settings: Settings, metrics: Arc<Metrics>) {
    let (all, labelled) = (watcher::Config::default, || watcher::Config::default().labels(CLUSTER_LABEL));
    let clusters = Controller::new(watched::<PartialObjectMeta<SearchCluster>>(&client, &settings), all())
        .watches(watched::<PartialObjectMeta<StatefulSet>>(&client, &settings), labelled(), cluster_of)
        .watches(watched::<PartialObjectMeta<Pod>>(&client, &settings), labelled(), cluster_of);
    let indices = Controller::new(watched::<SearchIndex>(&client, &settings), all());
    let configs = Controller::new(watched::<SearchConfig>(&client, &settings), all());
    let context = Arc::new(Context {
        recorder: Recorder::new(client.clone(), OPERATOR.into()),
        client,
        settings,
        metrics,
        directory: Directory::default(),
        elected_at: Instant::now(),
        clusters: clusters.store(),
        indices: indices.store(),
        configs: configs.store(),
    });
    tokio::join!(
        follow::<SearchCluster, _>(clusters, context.clone()),
        follow::<SearchIndex, _>(indices, context.clone()),
        follow::<SearchConfig, _>(configs, context),
    );
}

fn watched<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(
    client: &Client,
    settings: &Settings,
) -> Api<K> {
    match &settings.namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    }
}

fn cluster_of(object: impl ResourceExt) -> Option<ObjectRef<PartialObjectMeta<SearchCluster>>> {
    Some(ObjectRef::new(object.labels().get(CLUSTER_LABEL)?).within(&object.namespace()?))
}

async fn follow<K: Managed, Watched>(controller: Controller<Watched>, context: Arc<Context>)
where
    Watched: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    let reconcile = |watched: Arc<Watched>, context| {
        reconcile::<K>(watched.namespace().unwrap_or_default(), watched.name_any(), context)
    };
    controller
        .with_config(controller::Config::default().debounce(DEBOUNCE).concurrency(MAX_CONCURRENT_PASSES))
        .run(reconcile, |_, error, _| retry(error), context)
        .for_each(async |result| {
            if let Err(controller::Error::QueueError(error)) = result {
                tracing::warn!(%error, "a watch failed");
            }
        })
        .await;
}

async fn reconcile<K: Managed>(namespace: String, name: String, context: Arc<Context>) -> Result<Action, Error> {
    let pass = async {
        // A cached spec could undo a newer one, or bring back the objects of a deleted resource.
        let api = Api::<K>::namespaced(context.client.clone(), &namespace);
        match api.get_opt(&name).await.map_err(Error::Observe)? {
            Some(resource) => resource.pass(&context).await,
            None => Ok(None),
        }
    };
    let start = Instant::now();
    let next = tokio::time::timeout(PASS_TIMEOUT, pass).await.unwrap_or(Err(Error::TimedOut));
    context.metrics.count_pass::<K>(start.elapsed(), !matches!(next, Ok(_) | Err(Error::Outdated)));
    Ok(next?.map_or_else(Action::await_change, Action::requeue))
}

fn retry(error: &Error) -> Action {
    if let Error::Outdated = error {
        return Action::requeue(DEBOUNCE);
    }
    tracing::warn!(%error, "a pass failed");
    Action::requeue(ERROR_INTERVAL)
}
