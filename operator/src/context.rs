//! What every pass has at hand, and the writes that all three kinds of resource make.

use std::fmt::Debug;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{Patch, PatchParams};
use kube::core::PartialObjectMeta;
use kube::runtime::events::{Event, Recorder};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use skerry_kubernetes::{SearchCluster, SearchConfig, SearchIndex};

use crate::admin::Admin;
use crate::conditions::{Obstacle, Verdict};
use crate::directory::Directory;
use crate::monitoring::Metrics;

pub const OPERATOR: &str = "skerry-operator";
const FINALIZER: &str = "skerry.dev/delete-from-cluster";

/// Health and the objects that are not watched (Secrets among them) are looked at this often.
const SETTLED_INTERVAL: Duration = Duration::from_secs(10);
/// No watch shows that a pod has joined the master, or that a shard has moved.
const BUSY_INTERVAL: Duration = Duration::from_secs(1);
/// How long a new leader may take to find its way to every cluster.
const WARM_UP: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Settings {
    /// For clusters whose spec names no image.
    pub default_image: String,
    pub cluster_domain: String,
    /// The only namespace to serve. None serves all.
    pub namespace: Option<String>,
    /// The Lease, in the operator's own namespace, through which its pods elect a leader.
    pub lease: String,
    /// This process's name in that Lease.
    pub identity: String,
    /// Where to serve probes and metrics.
    pub monitoring: SocketAddr,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read from the Kubernetes API: {0}")]
    Observe(kube::Error),
    #[error(transparent)]
    Credentials(#[from] crate::cluster::CredentialsError),
    #[error("cannot write to the resource: {0}")]
    Write(kube::Error),
    #[error("an object changed during the pass")]
    Outdated,
    #[error("the pass took too long")]
    TimedOut,
}

/// A kind of resource that the operator follows.
pub trait Managed:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
    /// Takes the resource a step towards its spec, and says when to look again. None waits for a change.
    fn pass(&self, context: &Context) -> impl Future<Output = Result<Option<Duration>, Error>> + Send;
}

pub fn interval_after(verdict: &Verdict) -> Option<Duration> {
    let is_busy = verdict.as_ref().is_err_and(|obstacle| !obstacle.needs_a_person());
    Some(if is_busy { BUSY_INTERVAL } else { SETTLED_INTERVAL })
}

pub fn is_deleted(resource: &impl Resource) -> bool {
    resource.meta().deletion_timestamp.is_some()
}

/// Of two resources that declare the same thing, the one with the lesser seniority has it.
pub fn seniority(resource: &impl ResourceExt) -> (Option<Time>, String) {
    (resource.creation_timestamp(), resource.name_any())
}

pub struct Context {
    pub client: Client,
    pub settings: Settings,
    pub recorder: Recorder,
    pub metrics: Arc<Metrics>,
    pub directory: Directory,
    pub elected_at: Instant,
    /// Names alone, so that a spec that cannot be read stops only its own cluster's passes.
    pub clusters: Store<PartialObjectMeta<SearchCluster>>,
    pub indices: Store<SearchIndex>,
    pub configs: Store<SearchConfig>,
}

impl Context {
    /// The way to the cluster of this name beside `resource`.
    pub fn admin(&self, resource: &impl Managed, cluster: &str) -> Result<Admin, Obstacle> {
        let waiting = |message| Obstacle::new("ClusterNotReady", message);
        let found = self.clusters.get(&ObjectRef::new(cluster).within(&resource.namespace().unwrap_or_default()));
        let uid = found.and_then(|found| found.uid());
        let uid = uid.ok_or_else(|| waiting(format!("there is no SearchCluster {cluster} in this namespace")))?;
        self.directory.get(&uid).ok_or_else(|| waiting(format!("waiting for SearchCluster {cluster}")))
    }

    /// Whether the verdict may say no more than that this operator is new, which must not unsettle a status.
    pub fn is_premature(&self, verdict: &Verdict) -> bool {
        self.elected_at.elapsed() < WARM_UP && verdict.as_ref().is_err_and(|it| it.reason == "ClusterNotReady")
    }

    /// Whether a resource that is being deleted still has to be removed from its cluster.
    pub async fn owes_deletion(&self, resource: &impl Managed, cluster: &str) -> Result<bool, Error> {
        let clusters = Api::<SearchCluster>::namespaced(self.client.clone(), &resource.namespace().unwrap_or_default());
        let found = clusters.get_metadata_opt(cluster).await.map_err(Error::Observe)?;
        Ok(has_finalizer(resource) && found.is_some_and(|cluster| !is_deleted(&cluster)))
    }

    /// Adds or removes the operator's finalizer.
    pub async fn set_finalizer<K: Managed>(&self, resource: &K, wanted: bool) -> Result<(), Error> {
        if has_finalizer(resource) == wanted {
            return Ok(());
        }
        let others = resource.finalizers().iter().map(String::as_str).filter(|name| *name != FINALIZER);
        let finalizers: Vec<_> = others.chain(wanted.then_some(FINALIZER)).collect();
        let patch = json!({ "metadata": { "resourceVersion": resource.resource_version(), "finalizers": finalizers } });
        let (api, name) = (self.api_of(resource), resource.name_any());
        api.patch_metadata(&name, &PatchParams::default(), &Patch::Merge(patch)).await.map_err(write_error)?;
        self.metrics.count_write::<K>();
        Ok(())
    }

    pub async fn write_status<K: Managed>(&self, resource: &K, status: &(impl Serialize + Sync)) -> Result<(), Error> {
        // Not on condition of the version: what a pass has applied must be recorded, even if the spec has moved on.
        let object = json!({
            "apiVersion": K::api_version(&()),
            "kind": K::kind(&()),
            "metadata": { "name": resource.name_any(), "uid": resource.uid() },
            "status": status,
        });
        let (api, params) = (self.api_of(resource), PatchParams::apply(OPERATOR).force());
        api.patch_status(&resource.name_any(), &params, &Patch::Apply(object)).await.map_err(write_error)?;
        self.metrics.count_write::<K>();
        Ok(())
    }

    /// Tells of a change that the operator has made.
    pub async fn record_write<K: Managed>(&self, resource: &K, event: Event) {
        self.metrics.count_write::<K>();
        self.record(resource, event).await;
    }

    /// An event that cannot be recorded does not fail the pass.
    pub async fn record(&self, resource: &impl Managed, event: Event) {
        tracing::info!(reason = event.reason, note = event.note);
        if let Err(error) = self.recorder.publish(&event, &resource.object_ref(&())).await {
            tracing::warn!(%error, "cannot record an event");
        }
    }

    fn api_of<K: Managed>(&self, resource: &K) -> Api<K> {
        Api::namespaced(self.client.clone(), &resource.namespace().unwrap_or_default())
    }
}

fn has_finalizer(resource: &impl ResourceExt) -> bool {
    resource.finalizers().iter().any(|name| name == FINALIZER)
}

fn write_error(error: kube::Error) -> Error {
    match error {
        kube::Error::Api(status) if status.is_conflict() || status.is_not_found() => Error::Outdated,
        error => Error::Write(error),
    }
}
