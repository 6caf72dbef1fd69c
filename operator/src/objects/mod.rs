//! The Kubernetes objects that a `SearchCluster` asks for, as the JSON to apply.

mod access;
mod pool;
mod services;

use std::collections::BTreeMap;

use kube::{Resource, ResourceExt};
use serde_json::{Value, json};
use skerry_kubernetes::SearchCluster;

use crate::credentials::Credentials;
use crate::drift::digest;
use crate::names::{CLUSTER_LABEL, Key, Names};

const DIGEST_ANNOTATION: &str = "skerry.dev/applied-digest";

pub fn wanted(cluster: &SearchCluster, credentials: &Credentials, default_image: &str) -> BTreeMap<Key, Value> {
    let names = Names::of(cluster);
    let shared = pool::Shared {
        names: &names,
        image: cluster.spec.image.as_deref().unwrap_or(default_image),
        image_pull_secrets: &cluster.spec.image_pull_secrets,
        credentials_fingerprint: credentials.fingerprint(),
    };
    let pools =
        cluster.spec.node_pools.iter().map(|pool| (names.stateful_set(pool), pool::stateful_set(&shared, pool)));
    let mut objects = BTreeMap::from_iter(pools);
    objects.extend(access::secrets(&names, credentials));
    objects.extend(access::permissions(&names));
    objects.extend(services::services(&names));
    // The nodes write the Lease's spec.
    objects.insert(names.lease(), json!({}));
    for (key, object) in &mut objects {
        identify(object, key, cluster);
    }
    objects
}

/// Adds what every object has: its type, name, labels and owner, and the digest of its content.
fn identify(object: &mut Value, key: &Key, cluster: &SearchCluster) {
    let resource = key.kind.resource();
    object["apiVersion"] = json!(resource.api_version);
    object["kind"] = json!(resource.kind);
    let metadata = &mut object["metadata"];
    metadata["name"] = json!(key.name);
    label(&mut metadata["labels"], &cluster.name_any());
    metadata["ownerReferences"] = json!([{
        "apiVersion": SearchCluster::api_version(&()),
        "kind": SearchCluster::kind(&()),
        "name": cluster.name_any(),
        "uid": cluster.uid(),
        "controller": true,
    }]);
    // A Secret never loses a field, and its digest would show in `kubectl describe`.
    if object.get("data").is_none() {
        object["metadata"]["annotations"][DIGEST_ANNOTATION] = json!(digest(object));
    }
}

fn label(labels: &mut Value, cluster: &str) {
    labels[CLUSTER_LABEL] = json!(cluster);
    labels["app.kubernetes.io/name"] = json!("skerry");
    labels["app.kubernetes.io/instance"] = json!(cluster);
    labels["app.kubernetes.io/managed-by"] = json!("skerry-operator");
}
