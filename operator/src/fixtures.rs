//! Clusters for tests, and a Kubernetes API that is a map.

use std::net::Ipv4Addr;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use skerry_kubernetes::SearchCluster;

use crate::credentials::Credentials;
use crate::names::Names;
use crate::observe::{Observed, ObservedPod};
use crate::plan::{Plan, Step, plan};

pub fn day(number: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + number * 86_400).unwrap()
}

pub fn cluster(name: &str, pools: Value) -> SearchCluster {
    let metadata = json!({ "name": name, "namespace": "shop", "uid": format!("uid-of-{name}"), "generation": 1 });
    serde_json::from_value(json!({ "metadata": metadata, "spec": { "nodePools": pools } })).unwrap()
}

pub fn demo() -> SearchCluster {
    cluster("demo", json!([{ "name": "data", "replicas": 3, "storage": { "size": "1Gi" } }]))
}

pub fn plan_on(day_number: i64, cluster: &SearchCluster, observed: &Observed) -> Plan {
    let credentials = Credentials::renew(&Names::of(cluster), observed, "cluster.local", day(day_number)).unwrap();
    plan(cluster, observed, &credentials, "skerry:default")
}

pub fn take_steps(plan: Plan, observed: &mut Observed) {
    for step in plan.steps {
        match step {
            Step::Create { key, object } | Step::Update { key, object, .. } => {
                drop(observed.objects.insert(key, object))
            }
            Step::Delete { key, .. } => drop(observed.objects.remove(&key)),
            Step::SetZone { pod, .. } => observed.pods.get_mut(&pod).unwrap().has_zone = true,
        }
    }
}

/// What there is to see once `cluster` has been applied and all its pods are ready.
pub fn running(cluster: &SearchCluster) -> Observed {
    let names = Names::of(cluster);
    let mut observed = Observed::default();
    take_steps(plan_on(0, cluster, &observed), &mut observed);
    for pool in &cluster.spec.node_pools {
        let set = observed.objects.get_mut(&names.stateful_set(pool)).unwrap();
        set["status"] = json!({ "replicas": pool.replicas, "updatedReplicas": pool.replicas });
        for name in names.pods(pool) {
            let ip = Ipv4Addr::new(10, 0, 0, observed.pods.len() as u8).into();
            observed.pods.insert(name, ObservedPod { ip: Some(ip), is_ready: true, ..ObservedPod::default() });
        }
    }
    observed
}
