//! Planned changes fail no request that comes through the Service, even if the operator dies in the middle of them.

use std::collections::BTreeMap;
use std::env;
use std::time::Instant;

use serde_json::json;
use skerry_e2e::{Cluster, History, Load, operator, setting, wait_for};

const DEMO: &str = "searchcluster/demo";
/// It runs, but holds no `skerry`.
const BROKEN_IMAGE: &str = "curlimages/curl:8.11.1";

#[test]
#[ignore = "needs Kubernetes and the history checker"]
fn scaling_rolling_and_rotating_fail_no_request() {
    let cluster = Cluster::start("day-two");
    History::create_index(&cluster.connect(), "history");
    let history = History::through_service(&cluster, Load::patient("history"));
    type Step = fn(&Cluster);
    let steps: [(&str, Step); 6] = [
        ("3 to 4 pods", grow),
        ("4 to 2 pods", shrink),
        ("a change of resources", change_resources),
        ("a broken image and its repair", break_image),
        ("a change of image", change_image),
        ("a rotation of the certificate", rotate_certificate),
    ];
    for (name, step) in steps {
        let start = Instant::now();
        step(&cluster);
        cluster.await_reason(DEMO, "Ready");
        println!("{name} took {:.0?}", start.elapsed());
    }
    history.expect_unnoticed("scaling, rolls and a rotation");
}

fn identities(cluster: &Cluster) -> BTreeMap<String, String> {
    cluster.pods("/metadata/uid")
}

fn grow(cluster: &Cluster) {
    cluster.edit_pool("replicas", json!(4));
    let service = cluster.connect();
    wait_for("the new pod to get a shard", || {
        let copies = service.placement("history");
        let has_one = copies.iter().any(|copy| copy.node.as_deref() == Some("demo-data-3") && copy.state == "STARTED");
        if has_one { Ok(()) } else { Err(format!("{copies:?}")) }
    });
}

fn shrink(cluster: &Cluster) {
    cluster.edit_pool("replicas", json!(1));
    assert!(cluster.await_reason(DEMO, "ChangeRefused").contains("would not fit"));

    // The throttle keeps the drain going until the operator has been killed.
    let service = cluster.connect();
    let throttle = |rate| json!({ "persistent": { "indices.recovery.max_bytes_per_sec": rate } }).to_string();
    service.call("PUT /_cluster/settings", &throttle(json!("20kb")));
    cluster.edit_pool("replicas", json!(2));
    let generation = cluster.get(DEMO)["metadata"]["generation"].take();
    cluster.kubectl(&format!("wait {DEMO} --for=jsonpath={{.status.observedGeneration}}={generation} --timeout=120s"));
    operator::kill();
    service.call("PUT /_cluster/settings", &throttle(json!(null)));
    cluster.await_reason(DEMO, "Ready");
    service.await_green_with(2);
    assert_eq!(identities(cluster).len(), 2);
}

fn change_resources(cluster: &Cluster) {
    let before = identities(cluster);
    cluster.edit_pool("resources", json!({ "requests": { "cpu": "20m" } }));
    wait_for("the first pod to go", || if identities(cluster) == before { Err("none has".into()) } else { Ok(()) });
    operator::kill();
    cluster.await_reason(DEMO, "Ready");
    assert!(cluster.pods("/spec/containers/0/resources/requests/cpu").values().all(|cpu| cpu == "20m"));
}

fn break_image(cluster: &Cluster) {
    let before = identities(cluster);
    cluster.edit(DEMO, json!({ "image": BROKEN_IMAGE }));
    wait_for("the roll to stall", || {
        let message = cluster.await_reason(DEMO, "PodsNotReady");
        if message.contains("CrashLoopBackOff") || message.contains("Error") { Ok(()) } else { Err(message) }
    });
    cluster.edit(DEMO, json!({ "image": null }));
    cluster.await_reason(DEMO, "Ready");
    let replaced = identities(cluster).into_iter().filter(|(pod, uid)| before[pod] != *uid);
    assert_eq!(replaced.count(), 1);
}

fn change_image(cluster: &Cluster) {
    let next = env::var("SKERRY_E2E_NEXT_IMAGE");
    let next = next.unwrap_or_else(|_| format!("docker.io/library/{}", setting("SKERRY_E2E_IMAGE")));
    cluster.edit(DEMO, json!({ "image": next }));
    cluster.await_reason(DEMO, "Ready");
    assert!(cluster.pods("/spec/containers/0/image").values().all(|image| *image == next));
}

fn rotate_certificate(cluster: &Cluster) {
    let before = identities(cluster);
    let pods: Vec<_> = before.keys().map(|pod| cluster.connect_to_pod(pod)).collect();
    let old = wait_for("a certificate", || pods[0].certificate());
    cluster.edit(DEMO, json!({ "tls": { "certificateLifetime": "2d" } }));
    for pod in &pods {
        wait_for("a new certificate", || if pod.certificate()? == old { Err("the old one".into()) } else { Ok(()) });
    }
    assert_eq!(identities(cluster), before);
}
