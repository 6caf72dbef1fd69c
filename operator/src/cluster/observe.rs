//! Reads what a pass decides on, from the API itself: a watch's cache can be stale, or move backwards.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{Node, PersistentVolumeClaim, Pod};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DynamicObject, ListParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use skerry_kubernetes::SearchCluster;

use super::names::{
    CLUSTER_LABEL, CREDENTIALS_ANNOTATION, DATA_LABEL, DRAINED_ANNOTATION, Key, Kind, Names, POOL_LABEL, ZONE_LABEL,
};
use crate::context::is_deleted;
use crate::drift::amount;

#[derive(Clone, Default)]
pub struct Observed {
    /// The objects that have the names the cluster needs, whoever owns them, and every StatefulSet with its label.
    pub objects: BTreeMap<Key, Value>,
    pub pods: BTreeMap<String, ObservedPod>,
    /// The cluster's volume claims, but for those that are being deleted.
    pub claims: BTreeMap<String, ObservedClaim>,
    /// The namespace's volume claims that belong to other clusters, with the name of each one's cluster.
    pub foreign_claims: BTreeMap<String, String>,
    /// The zones of the Kubernetes nodes whose pods have none yet.
    pub zones: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default)]
pub struct ObservedPod {
    pub uid: String,
    /// The StatefulSet's name for the template that it was made from.
    pub revision: String,
    pub host: Option<String>,
    pub ip: Option<IpAddr>,
    pub has_zone: bool,
    pub holds_data: bool,
    pub credentials_fingerprint: Option<String>,
    pub is_ready: bool,
    pub is_terminating: bool,
    pub unschedulable_since: Option<Timestamp>,
    /// Kubernetes' word for what keeps the pod from running, such as `Unschedulable` or `ImagePullBackOff`.
    pub obstacle: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ObservedClaim {
    pub version: String,
    pub requested_bytes: f64,
    /// None until it has a volume.
    pub capacity_bytes: Option<f64>,
    pub is_marked_drained: bool,
}

impl Observed {
    /// One entry of a Secret, unless it is missing, empty or not text.
    pub fn secret(&self, secret: &Key, entry: &str) -> Option<String> {
        let encoded = self.objects.get(secret)?["data"][entry].as_str()?;
        String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().filter(|text| !text.is_empty())
    }

    pub fn stateful_sets(&self) -> impl Iterator<Item = (&Key, &Value)> {
        self.objects.iter().filter(|(key, _)| key.kind == Kind::StatefulSet)
    }
}

pub fn api(client: &Client, names: &Names, kind: Kind) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), &names.namespace, &kind.resource())
}

pub async fn observe(client: &Client, cluster: &SearchCluster) -> kube::Result<Observed> {
    let names = Names::of(cluster);
    let ours = ListParams::default().labels(&format!("{CLUSTER_LABEL}={},{POOL_LABEL}", names.cluster));
    let mut keys = names.all(&cluster.spec.node_pools);
    let own_certificate = cluster.spec.tls.iter().filter_map(|tls| tls.secret_name.clone());
    keys.extend(own_certificate.map(|name| Key { kind: Kind::Secret, name }));
    let labelled = ListParams::default().labels(CLUSTER_LABEL);
    let claims = Api::<PersistentVolumeClaim>::namespaced(client.clone(), &names.namespace);
    let pods = Api::<Pod>::namespaced(client.clone(), &names.namespace);
    let (objects, pods, claims) =
        futures::try_join!(objects(client, &names, keys, &ours), pods.list(&ours), claims.list(&labelled))?;

    let pods = pods.into_iter().map(|pod| (pod.name_any(), summarize_pod(pod))).collect();
    let mut observed = Observed { objects, zones: zones(client, &pods).await?, pods, ..Observed::default() };
    for claim in claims {
        match claim.labels().get(CLUSTER_LABEL).filter(|owner| **owner != names.cluster) {
            Some(owner) => drop(observed.foreign_claims.insert(claim.name_any(), owner.clone())),
            None if is_deleted(&claim) => {}
            None => drop(observed.claims.insert(claim.name_any(), summarize_claim(claim))),
        }
    }
    Ok(observed)
}

async fn objects(
    client: &Client,
    names: &Names,
    keys: Vec<Key>,
    ours: &ListParams,
) -> kube::Result<BTreeMap<Key, Value>> {
    let sets = api(client, names, Kind::StatefulSet).list(ours).await?;
    let sets = sets.into_iter().map(|set| (Key { kind: Kind::StatefulSet, name: set.name_any() }, set));
    let named = keys.into_iter().map(|key| async move {
        let object = api(client, names, key.kind).get_opt(&key.name).await?;
        Ok::<_, kube::Error>(object.map(|object| (key, object)))
    });
    let named = try_join_all(named).await?.into_iter().flatten();
    Ok(sets.chain(named).map(|(key, object)| (key, json!(object))).collect())
}

fn summarize_pod(mut pod: Pod) -> ObservedPod {
    let (status, is_terminating) = (pod.status.take().unwrap_or_default(), is_deleted(&pod));
    let conditions = status.conditions.unwrap_or_default();
    let condition = |name: &str| conditions.iter().find(|condition| condition.type_ == name);
    let unscheduled = condition("PodScheduled").filter(|condition| condition.status == "False");
    let mut containers = [status.init_container_statuses, status.container_statuses].into_iter().flatten().flatten();
    let waiting = containers.find_map(|container| container.state?.waiting?.reason);
    let unschedulable = unscheduled.filter(|condition| condition.reason.as_deref() == Some("Unschedulable"));
    ObservedPod {
        uid: pod.uid().unwrap_or_default(),
        revision: pod.labels().get("controller-revision-hash").cloned().unwrap_or_default(),
        ip: status.pod_ip.and_then(|ip| ip.parse().ok()),
        has_zone: pod.labels().contains_key(ZONE_LABEL),
        holds_data: pod.labels().get(DATA_LABEL).is_none_or(|holds| holds != "false"),
        credentials_fingerprint: pod.annotations().get(CREDENTIALS_ANNOTATION).cloned(),
        is_ready: !is_terminating && condition("Ready").is_some_and(|condition| condition.status == "True"),
        is_terminating,
        unschedulable_since: unschedulable.and_then(|condition| Some(condition.last_transition_time.as_ref()?.0)),
        obstacle: is_terminating
            .then(|| "Terminating".into())
            .or(unscheduled.and_then(|it| it.reason.clone()))
            .or(waiting),
        host: pod.spec.and_then(|spec| spec.node_name),
    }
}

fn summarize_claim(claim: PersistentVolumeClaim) -> ObservedClaim {
    let storage = |quantities: Option<BTreeMap<String, Quantity>>| amount(&quantities?.get("storage")?.0);
    ObservedClaim {
        version: claim.resource_version().unwrap_or_default(),
        is_marked_drained: claim.annotations().contains_key(DRAINED_ANNOTATION),
        requested_bytes: storage(claim.spec.and_then(|spec| spec.resources?.requests)).unwrap_or_default(),
        capacity_bytes: storage(claim.status.and_then(|status| status.capacity)),
    }
}

async fn zones(client: &Client, pods: &BTreeMap<String, ObservedPod>) -> kube::Result<BTreeMap<String, String>> {
    let hosts: BTreeSet<_> = pods.values().filter(|pod| !pod.has_zone).filter_map(|pod| pod.host.as_ref()).collect();
    let api = Api::<Node>::all(client.clone());
    let nodes = match try_join_all(hosts.into_iter().map(|host| api.get_metadata_opt(host))).await {
        // An operator that is confined to one namespace may not be allowed to read nodes.
        Err(kube::Error::Api(status)) if status.code == 403 => Vec::new(),
        nodes => nodes?,
    };
    let zone =
        |node: &kube::core::PartialObjectMeta<Node>| Some((node.name_any(), node.labels().get(ZONE_LABEL)?.clone()));
    Ok(nodes.iter().flatten().filter_map(zone).collect())
}
