//! The Kubernetes objects that a `SearchCluster` asks for, as the JSON to apply.

mod access;
mod overlay;
mod pool;
mod services;

use std::collections::BTreeMap;

use kube::{Resource, ResourceExt};
use serde_json::{Value, json};
use skerry_kubernetes::SearchCluster;

pub use self::pool::{Shape, serves_clients};
use crate::cluster::credentials::Credentials;
use crate::cluster::names::{CLUSTER_LABEL, Key, Names};
use crate::drift::digest;

const DIGEST_ANNOTATION: &str = "skerry.dev/applied-digest";

/// What a disruption budget lets an eviction do.
#[derive(Debug, PartialEq, Eq)]
pub struct Budget {
    pub pods: Vec<String>,
    pub may_lose_one: bool,
}

pub fn wanted(
    cluster: &SearchCluster,
    credentials: &Credentials,
    default_image: &str,
    pools: &[Shape],
    budget: &Budget,
) -> BTreeMap<Key, Value> {
    let names = Names::of(cluster);
    let shared = pool::Shared {
        names: &names,
        image: cluster.spec.image.as_deref().unwrap_or(default_image),
        image_pull_secrets: &cluster.spec.image_pull_secrets,
    };
    let pools = pools.iter().map(|shape| (names.stateful_set(&shape.pool), pool::stateful_set(&shared, shape)));
    let mut objects = BTreeMap::from_iter(pools);
    objects.extend(access::secrets(&names, credentials));
    objects.extend(access::permissions(&names));
    objects.extend(services::services(&names));
    objects.insert(names.budget(), disruption_budget(budget));
    // The nodes write the content of these two.
    objects.extend([names.lease(), names.hashes_secret()].map(|key| (key, json!({}))));
    for (key, object) in &mut objects {
        identify(object, key, cluster);
    }
    objects
}

/// The pods are named, so that one that returns is not counted before the operator has seen its shards.
fn disruption_budget(Budget { pods, may_lose_one }: &Budget) -> Value {
    let named = json!({ "key": "statefulset.kubernetes.io/pod-name", "operator": "In", "values": pods });
    json!({ "spec": {
        "selector": { "matchExpressions": [named] },
        "minAvailable": pods.len().saturating_sub(usize::from(*may_lose_one)),
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }})
}

/// Adds what every object has: its type, name, labels and owner, and the digest of its content.
fn identify(object: &mut Value, key: &Key, cluster: &SearchCluster) {
    let resource = key.kind.resource();
    object["apiVersion"] = json!(resource.api_version);
    object["kind"] = json!(resource.kind);
    let metadata = &mut object["metadata"];
    metadata["name"] = json!(key.name);
    label(&mut metadata["labels"], &cluster.name_any());
    // The users' passwords outlive the cluster, as its volumes do.
    if *key != Names::of(cluster).hashes_secret() {
        metadata["ownerReferences"] = json!([{
            "apiVersion": SearchCluster::api_version(&()),
            "kind": SearchCluster::kind(&()),
            "name": cluster.name_any(),
            "uid": cluster.uid(),
            "controller": true,
        }]);
    }
    // A Secret's digest shows in `kubectl describe`, so it covers only the names of the entries.
    let entries = object["data"].as_object().map(|data| json!(data.keys().collect::<Vec<_>>()));
    object["metadata"]["annotations"][DIGEST_ANNOTATION] = json!(digest(entries.as_ref().unwrap_or(object)));
}

fn label(labels: &mut Value, cluster: &str) {
    labels[CLUSTER_LABEL] = json!(cluster);
    labels["app.kubernetes.io/name"] = json!("skerry");
    labels["app.kubernetes.io/instance"] = json!(cluster);
    labels["app.kubernetes.io/managed-by"] = json!("skerry-operator");
}
