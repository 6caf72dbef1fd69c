//! Reads what a pass decides on, from the API itself: a watch's cache can be stale, or move backwards.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{Node, PersistentVolumeClaim, Pod};
use kube::api::{DynamicObject, ListParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use skerry_kubernetes::SearchCluster;

use crate::names::{CLUSTER_LABEL, Key, Kind, Names, POOL_LABEL, ZONE_LABEL};

#[derive(Clone, Default)]
pub struct Observed {
    /// The objects that have the names the cluster needs, whoever owns them, and every StatefulSet with its label.
    pub objects: BTreeMap<Key, Value>,
    pub pods: BTreeMap<String, ObservedPod>,
    /// The zones of the Kubernetes nodes whose pods have none yet.
    pub zones: BTreeMap<String, String>,
    /// The namespace's volume claims that belong to other clusters, with the name of each one's cluster.
    pub foreign_claims: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default)]
pub struct ObservedPod {
    pub uid: String,
    pub host: Option<String>,
    pub ip: Option<IpAddr>,
    pub has_zone: bool,
    pub is_ready: bool,
    /// Kubernetes' word for what keeps the pod from running, such as `Unschedulable` or `ImagePullBackOff`.
    pub obstacle: Option<String>,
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
    let (objects, pods, foreign_claims) = futures::try_join!(
        objects(client, &names, names.all(&cluster.spec.node_pools), &ours),
        pods(client, &names, &ours),
        foreign_claims(client, &names),
    )?;
    let zones = zones(client, &pods).await?;
    Ok(Observed { objects, pods, zones, foreign_claims })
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

async fn pods(client: &Client, names: &Names, ours: &ListParams) -> kube::Result<BTreeMap<String, ObservedPod>> {
    let pods = Api::<Pod>::namespaced(client.clone(), &names.namespace).list(ours).await?;
    Ok(pods.into_iter().map(|pod| (pod.name_any(), summarize(pod))).collect())
}

fn summarize(pod: Pod) -> ObservedPod {
    let (uid, has_zone) = (pod.uid().unwrap_or_default(), pod.labels().contains_key(ZONE_LABEL));
    let status = pod.status.unwrap_or_default();
    let conditions = status.conditions.unwrap_or_default();
    let condition = |name: &str| conditions.iter().find(|condition| condition.type_ == name);
    let terminating = pod.metadata.deletion_timestamp.map(|_| "Terminating".to_owned());
    let unscheduled = condition("PodScheduled").and_then(|condition| condition.reason.clone());
    let mut containers = status.container_statuses.into_iter().flatten();
    let waiting = containers.find_map(|container| container.state?.waiting?.reason);
    ObservedPod {
        uid,
        host: pod.spec.and_then(|spec| spec.node_name),
        ip: status.pod_ip.and_then(|ip| ip.parse().ok()),
        has_zone,
        is_ready: terminating.is_none() && condition("Ready").is_some_and(|condition| condition.status == "True"),
        obstacle: terminating.or(unscheduled).or(waiting),
    }
}

async fn zones(client: &Client, pods: &BTreeMap<String, ObservedPod>) -> kube::Result<BTreeMap<String, String>> {
    let hosts: BTreeSet<_> = pods.values().filter(|pod| !pod.has_zone).filter_map(|pod| pod.host.as_ref()).collect();
    let api = Api::<Node>::all(client.clone());
    let nodes = try_join_all(hosts.into_iter().map(|host| api.get_metadata_opt(host))).await?;
    Ok(nodes
        .iter()
        .flatten()
        .filter_map(|node| Some((node.name_any(), node.labels().get(ZONE_LABEL)?.clone())))
        .collect())
}

async fn foreign_claims(client: &Client, names: &Names) -> kube::Result<BTreeMap<String, String>> {
    let others = ListParams::default().labels(&format!("{CLUSTER_LABEL},{CLUSTER_LABEL}!={}", names.cluster));
    let claims =
        Api::<PersistentVolumeClaim>::namespaced(client.clone(), &names.namespace).list_metadata(&others).await?;
    Ok(claims.iter().filter_map(|claim| Some((claim.name_any(), claim.labels().get(CLUSTER_LABEL)?.clone()))).collect())
}
