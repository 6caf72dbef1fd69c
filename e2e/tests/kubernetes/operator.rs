use std::collections::BTreeMap;

use serde_json::{Value, json};
use skerry_e2e::{Cluster, wait_for};

fn apply(cluster: &Cluster, flags: &str, name: &str, pools: Value) -> Result<String, String> {
    let spec = json!({ "nodePools": pools });
    let object = json!({ "apiVersion": "skerry.dev/v1alpha1", "kind": "SearchCluster", "metadata": { "name": name }, "spec": spec });
    cluster.try_kubectl(&format!("apply {flags} -f -"), &object.to_string())
}

fn data_pool(replicas: u32) -> Value {
    json!({ "name": "data", "replicas": replicas, "storage": { "size": "1024Mi" }, "resources": { "requests": { "cpu": "0.01" } } })
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_api_takes_the_examples_and_refuses_mistakes_by_name() {
    let cluster = Cluster::prepare("validation");
    cluster.kubectl("apply --dry-run=server -f manifests/examples");
    let with = |field: &str, value| json!([{ "name": "data", "replicas": 1, field: value }]);
    for (name, pools, expected) in [
        ("demo", with("podTemplate", json!({ "spec": {} })), "podTemplate is not supported"),
        ("demo", with("roles", json!(["data"])), "needs the master role"),
        ("demo", with("roles", json!(["master"])), "needs the data role"),
        ("demo", with("roles", json!(["master", "data", "search"])), "Unsupported value: \"search\""),
        ("demo", with("storage", json!({ "size": "1GB" })), "storage.size"),
        ("demo", json!([data_pool(1), data_pool(2)]), "Duplicate value"),
        ("my.demo", json!([data_pool(1)]), "hold no dot"),
        (&"x".repeat(48), json!([data_pool(1)]), "51 characters"),
    ] {
        let refusal = apply(&cluster, "--dry-run=server", name, pools).unwrap_err();
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_operator_follows_safe_changes_and_nothing_else() {
    let cluster = Cluster::prepare("changes");
    let change = |pools: Value, reason| {
        apply(&cluster, "", "demo", pools).unwrap();
        cluster.await_reason("demo", reason)
    };

    cluster.kubectl("create service clusterip demo --tcp=80");
    assert!(change(json!([data_pool(1)]), "NameConflict").contains("Service demo already exists"));
    assert_eq!(cluster.get("service/demo")["spec"]["ports"][0]["port"], 80);
    cluster.kubectl("delete service demo");

    change(json!([data_pool(2), { "name": "front", "replicas": 1, "roles": [] }]), "Ready");
    has_the_zones_of_its_hosts(&cluster);
    assert!(change(json!([data_pool(1)]), "ChangeRefused").contains("cannot shrink from 2 pods to 1"));
    assert_eq!(cluster.pods("/metadata/name").len(), 3);

    change(json!([data_pool(3)]), "Ready");
    cluster.connect().await_green();
    assert_eq!(cluster.list("statefulsets").len(), 1);
    a_settled_cluster_is_left_alone(&cluster);
}

fn has_the_zones_of_its_hosts(cluster: &Cluster) {
    let zone = "/metadata/labels/topology.kubernetes.io~1zone";
    let zone_of = |host| {
        cluster.get(&format!("node/{host}")).pointer(zone).and_then(Value::as_str).unwrap_or_default().to_owned()
    };
    let hosts = cluster.pods("/spec/nodeName");
    assert_eq!(cluster.pods(zone), hosts.into_iter().map(|(pod, host)| (pod, zone_of(host))).collect());
}

/// Every write makes an event, even one that changes nothing. Deleting an object shows when a pass has run.
fn a_settled_cluster_is_left_alone(cluster: &Cluster) {
    let writes = || -> BTreeMap<String, u64> {
        let events = cluster.list("events --field-selector involvedObject.kind=SearchCluster");
        let writes = events.iter().filter(|event| event["reason"] == "Created" || event["reason"] == "Updated");
        writes
            .map(|event| (event["message"].as_str().unwrap().into(), event["series"]["count"].as_u64().unwrap_or(1)))
            .collect()
    };
    let mut expected = writes();
    for _ in 0..2 {
        cluster.kubectl("delete service demo-nodes");
        cluster.kubectl(&format!(
            "annotate searchcluster demo --overwrite nudge={}",
            expected["created Service demo-nodes"]
        ));
        *expected.get_mut("created Service demo-nodes").unwrap() += 1;
        wait_for("one write and no other", || {
            Some(writes()).filter(|seen| *seen != expected).map_or(Ok(()), |seen| Err(format!("{seen:?}")))
        });
    }
}
