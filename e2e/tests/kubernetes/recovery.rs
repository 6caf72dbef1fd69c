//! The volumes are enough to bring a cluster back, and the other pods are enough to bring a volume back.

use serde_json::{Value, json};
use skerry_e2e::{Cluster, wait_for};

const DOCUMENTS: usize = 500;

fn fill(cluster: &Cluster, index: &str) {
    let documents: Vec<_> = (0..DOCUMENTS).map(|number| json!({ "number": number }).to_string()).collect();
    let service = cluster.connect();
    service.create_index(index, 1, json!({}));
    service.load(index, &documents);
}

/// Checks that the indices hold their documents and take writes.
#[track_caller]
fn expect_whole(cluster: &Cluster, indices: &[&str]) {
    let service = cluster.connect();
    for index in indices {
        assert_eq!(service.count(index), DOCUMENTS, "{index}");
        wait_for("a write", || service.try_call(&format!("PUT /{index}/_doc/probe"), "{}"));
        service.call(&format!("DELETE /{index}/_doc/probe?refresh=true"), "");
    }
    service.await_green();
}

/// Deletes everything but the volumes.
fn delete_objects(cluster: &Cluster) {
    cluster.kubectl("delete searchindices,searchclusters --all");
    cluster.kubectl("wait --for=delete pods --all --timeout=120s");
    cluster.kubectl("delete searchstates,leases --all");
}

#[test]
#[ignore = "needs Kubernetes"]
fn everything_returns_after_the_loss_of_a_volume_or_of_the_apis_records() {
    let cluster = Cluster::start("recovery");
    fill(&cluster, "early");
    cluster.try_apply("", "SearchIndex", "early", &json!({ "cluster": "demo", "primaries": 3 })).unwrap();
    cluster.await_reason("searchindex/early", "Ready");
    a_pod_that_comes_back_with_an_empty_volume_is_filled_again(&cluster);
    let mut backup = cluster.list("searchstates");

    // While the cluster runs.
    cluster.kubectl("delete searchstates,leases --all");
    wait_for("the records to return", || {
        let records = cluster.list("searchstates").len();
        if records == backup.len() { Ok(()) } else { Err(format!("{records} of {}", backup.len())) }
    });
    expect_whole(&cluster, &["early"]);

    // While it is down.
    delete_objects(&cluster);
    cluster.apply_demo();
    expect_whole(&cluster, &["early"]);
    fill(&cluster, "late");

    // The backup has earlier terms, and does not know of the later index.
    delete_objects(&cluster);
    for record in &mut backup {
        record["metadata"]["resourceVersion"] = Value::Null;
    }
    cluster
        .try_kubectl("create -f -", &json!({ "apiVersion": "v1", "kind": "List", "items": backup }).to_string())
        .unwrap();
    cluster.apply_demo();
    expect_whole(&cluster, &["early", "late"]);
}

fn a_pod_that_comes_back_with_an_empty_volume_is_filled_again(cluster: &Cluster) {
    let pod = cluster.connect().master();
    let claim = format!("persistentvolumeclaim/data-{pod}");
    let volume = cluster.get(&claim)["spec"]["volumeName"].take();
    cluster.kubectl(&format!("delete {claim} pod/{pod}"));
    wait_for("the pod to return", || {
        cluster.try_kubectl(&format!("wait --for=condition=Ready pod/{pod} --timeout=5s"), "")
    });
    assert_ne!(cluster.get(&claim)["spec"]["volumeName"], volume);

    let service = cluster.connect_to_pod(&pod);
    wait_for("the pod to hold its share", || {
        service.await_green();
        let copies = service.placement("early");
        let held = copies.iter().filter(|copy| copy.node.as_ref() == Some(&pod)).count();
        if held == 2 { Ok(()) } else { Err(format!("{copies:?}")) }
    });
    wait_for("each document to have two copies", || {
        let stats = service.try_call("GET /early/_stats", "")?["_all"]["total"]["docs"].take();
        if stats["count"] == 2 * DOCUMENTS { Ok(()) } else { Err(stats.to_string()) }
    });
    expect_whole(cluster, &["early"]);
}
