use serde_json::{Value, json};
use skerry_e2e::operator::CHART;
use skerry_e2e::{Cluster, run, wait_for};

fn pool(name: &str, field: &str, value: Value) -> Value {
    json!({ "name": name, "replicas": 1, field: value })
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_api_takes_the_examples_and_refuses_mistakes_by_name() {
    let cluster = Cluster::prepare("validation");
    cluster.kubectl("apply --dry-run=server -f manifests/examples");
    cluster.kubectl("apply --dry-run=server -k manifests/kustomize/production");
    let namespace = &cluster.namespace;
    let values =
        format!("watchNamespace={namespace},networkPolicy.enabled=true,networkPolicy.clusterNamespaces[0]={namespace}");
    let rendering = run(&format!("helm template other {CHART} -n {namespace} --set {values}"));
    cluster.try_kubectl("apply --dry-run=server -f -", &rendering).unwrap();

    let refuses = |kind, name: &str, spec: Value, expected: &str| {
        let refusal = cluster.try_apply("--dry-run=server", kind, name, &spec).unwrap_err();
        assert!(refusal.contains(expected), "{refusal}");
    };
    let (with, plain) = (|field, value| json!([pool("data", field, value)]), json!({ "name": "data", "replicas": 1 }));
    for (name, pools, expected) in [
        ("demo", with("roles", json!(["data"])), "needs the master role"),
        ("demo", with("roles", json!(["master"])), "needs the data role"),
        ("demo", with("roles", json!(["master", "data", "search"])), "the data role or the search role"),
        ("demo", with("searchIndices", json!(["logs-*"])), "needs the search role"),
        ("demo", with("storage", json!({ "size": "1GB" })), "storage.size"),
        ("demo", json!([plain, plain]), "Duplicate value"),
        ("my.demo", json!([plain]), "hold no dot"),
        (&"x".repeat(48), json!([plain]), "51 characters"),
    ] {
        refuses("SearchCluster", name, json!({ "nodePools": pools }), expected);
    }
    cluster.try_apply("", "SearchIndex", "early", &json!({ "cluster": "demo" })).unwrap();
    for (name, spec, expected) in [
        ("new", json!({ "cluster": "demo", "primaries": 2, "targetShardSize": "1Gi" }), "either primaries or"),
        ("new", json!({ "cluster": "demo", "primaries": 0 }), "spec.primaries"),
        ("new", json!({ "cluster": "demo", "indexName": "logs-*" }), "spec.indexName"),
        ("new", json!({ "cluster": "demo", "indexName": "_all" }), "spec.indexName"),
        ("early", json!({ "cluster": "other" }), "cluster cannot be changed"),
        ("early", json!({ "cluster": "demo", "indexName": "late" }), "indexName cannot be changed"),
    ] {
        refuses("SearchIndex", name, spec, expected);
    }
    let user = json!({ "password": "in Git", "passwordSecretRef": { "name": "ann" }, "roles": [] });
    refuses("SearchConfig", "new", json!({ "cluster": "demo", "users": { "ann": user } }), "unknown field");
    assert!(cluster.await_reason("searchindex/early", "ClusterNotReady").contains("no SearchCluster demo"));
}

#[test]
#[ignore = "needs Kubernetes"]
fn one_pod_rolls_and_hands_its_shards_to_pools_that_replace_it() {
    let cluster = Cluster::prepare("pools");
    let change = |pools: Value, reason| {
        cluster.try_apply("", "SearchCluster", "demo", &json!({ "nodePools": pools })).unwrap();
        cluster.await_reason("searchcluster/demo", reason)
    };
    let small = pool("all", "storage", json!({ "size": "1024Mi" }));

    cluster.kubectl("create service clusterip demo --tcp=80");
    assert!(change(json!([small]), "NameConflict").contains("Service demo already exists"));
    assert_eq!(cluster.get("service/demo")["spec"]["ports"][0]["port"], 80);
    cluster.kubectl("delete service demo");
    change(json!([small]), "Ready");
    let service = cluster.connect();
    service.await_green_with(1);
    service.call("PUT /kept", r#"{"settings": {"number_of_shards": 2, "number_of_replicas": 0}}"#);
    service.load("kept", &["{}"; 50]);

    let mut larger = pool("all", "storage", json!({ "size": "2Gi" }));
    larger["resources"] = json!({ "requests": { "cpu": "0.01" } });
    change(json!([larger]), "Ready");
    assert_eq!(cluster.get("persistentvolumeclaim/data-demo-all-0")["status"]["capacity"]["storage"], "2Gi");
    assert!(cluster.kubectl("get events --field-selector reason=Downtime").contains("[kept][0]"));

    let tier = |name| json!({ "name": name, "replicas": 1, "roles": ["data"], "tier": name });
    change(json!([pool("masters", "roles", json!(["master"])), tier("hot"), tier("warm")]), "Ready");
    assert_eq!((cluster.list("statefulsets").len(), cluster.connect().master()), (3, "demo-masters-0".into()));
    has_the_zones_of_its_hosts(&cluster);
    let service = cluster.connect();
    assert_eq!(service.count("kept"), 50);
    service.call("PUT /kept/_settings", r#"{"index.routing.allocation.include._tier_preference": "data_warm"}"#);
    wait_for("the shards to reach the warm tier", || {
        let copies = service.placement("kept");
        let is_warm = copies.iter().all(|copy| copy.node.as_deref() == Some("demo-warm-0"));
        if is_warm { Ok(()) } else { Err(format!("{copies:?}")) }
    });
    wait_for("the drained volume to be deleted", || {
        let claims = cluster.kubectl("get persistentvolumeclaims");
        if claims.contains("demo-all") { Err(claims) } else { Ok(()) }
    });
}

fn has_the_zones_of_its_hosts(cluster: &Cluster) {
    let zone = "/metadata/labels/topology.kubernetes.io~1zone";
    let zone_of = |host| {
        cluster.get(&format!("node/{host}")).pointer(zone).and_then(Value::as_str).unwrap_or_default().to_owned()
    };
    let hosts = cluster.pods("/spec/nodeName");
    assert_eq!(cluster.pods(zone), hosts.into_iter().map(|(pod, host)| (pod, zone_of(host))).collect());
}
