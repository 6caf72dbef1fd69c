//! A stream of logs, declared in a `SearchConfig`, passes through a plugin, rolls over, cools and expires.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use skerry_e2e::{Cluster, Connection, setting, wait_for};

const CONFIG: &str = "searchconfig/logs";

fn config(expires_after: &str) -> Value {
    let module = BASE64_STANDARD.encode(fs::read(setting("SKERRY_E2E_PLUGIN")).unwrap());
    let phases = json!({
        "hot": {"actions": {"rollover": {"max_docs": 30}}},
        "warm": {"actions": {}},
        "delete": {"min_age": expires_after, "actions": {"delete": {}}},
    });
    let settings = json!({"number_of_replicas": 0, "lifecycle.name": "logs", "default_pipeline": "clean"});
    json!({
        "cluster": "demo",
        "settings": {"indices.lifecycle.poll_interval": "1s"},
        "snapshotRepositories": {"local": {"type": "fs", "settings": {"location": "local", "readonly": true}}},
        "snapshotPolicies": {"never": {"schedule": "9000d", "name": "never", "repository": "local"}},
        "lifecyclePolicies": {"logs": {"policy": {"phases": phases}}},
        "plugins": {"filter_word": {"module": module}},
        "pipelines": {"clean": {"processors": [{"filter_word": {"field": "message", "word": "secret"}}]}},
        "indexTemplates": {"logs": {"index_patterns": ["logs"], "data_stream": {}, "template": {"settings": settings}}},
    })
}

fn await_pool(service: &Connection, index: &str, pool: &str) {
    wait_for(&format!("{index} to be in the pool {pool}"), || {
        let copies = service.placement(index);
        let is_there = copies[0].state == "STARTED" && copies[0].node.as_ref().is_some_and(|node| node.contains(pool));
        if is_there { Ok(()) } else { Err(format!("{copies:?}")) }
    });
}

/// Searches until told to stop, and returns the answers that were not complete.
fn keep_searching(service: &Connection, is_done: &AtomicBool) -> Vec<String> {
    let mut faults = Vec::new();
    while !is_done.load(SeqCst) {
        match service.try_call("GET /logs/_search?q=message:kept&allow_partial_search_results=false", "") {
            Ok(answer) if answer["hits"]["total"]["value"].as_u64() >= Some(1) => {}
            other => faults.push(format!("{other:?}")),
        }
        thread::sleep(Duration::from_millis(20));
    }
    faults
}

/// Sets a flag however the test ends.
struct Finally<'a>(&'a AtomicBool);

impl Drop for Finally<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
#[ignore = "needs Kubernetes and the example plugin"]
fn a_stream_rolls_over_moves_to_the_warm_pool_and_expires_while_searches_go_on() {
    let cluster = Cluster::prepare("logs");
    let root = json!({"name": "skerry", "env": [{"name": "SKERRY_SNAPSHOT_ROOT", "value": "/data/snapshots"}]});
    let pool = |tier, replicas| {
        let template = json!({"spec": {"containers": [root]}});
        json!({"name": tier, "tier": tier, "replicas": replicas, "storage": {"size": "1Gi"}, "podTemplate": template})
    };
    cluster.try_apply("", "SearchCluster", "demo", &json!({"nodePools": [pool("hot", 2), pool("warm", 1)]})).unwrap();
    cluster.try_apply("--server-side", "SearchConfig", "logs", &config("1d")).unwrap();
    cluster.await_reason("searchcluster/demo", "Ready");
    cluster.await_reason(CONFIG, "Ready");
    let service = cluster.connect();
    service.await_green();
    assert_eq!(service.call("GET /_slm/policy/never", "")["never"]["policy"]["repository"], "local");

    let event = json!({"@timestamp": "2027-01-02T00:00:00Z", "message": "a secret kept"}).to_string();
    let pods = ["demo-hot-0", "demo-hot-1", "demo-warm-0"].map(|pod| cluster.connect_to_pod(pod));
    let write = |pod: &Connection| pod.call("POST /logs/_doc?refresh", &event)["_index"].as_str().unwrap().to_owned();
    let first = write(&pods[0]);
    await_pool(&service, &first, "hot");
    let (searcher, is_done) = (cluster.connect(), AtomicBool::new(false));
    let faults = thread::scope(|scope| {
        let (searching, finally) = (scope.spawn(|| keep_searching(&searcher, &is_done)), Finally(&is_done));
        pods.iter().cycle().take(29).for_each(|pod| drop(write(pod)));
        assert_eq!(service.call("GET /logs/_count?q=message:secret", "")["count"], 0);
        await_pool(&service, &first, "warm");
        assert_eq!(service.count(&first), 30);

        let second = write(&pods[2]);
        await_pool(&service, &second, "hot");
        cluster.try_apply("--server-side", "SearchConfig", "logs", &config("1s")).unwrap();
        service.await_status(&format!("GET /{first}"), 404);
        drop(finally);
        searching.join().unwrap()
    });
    assert_eq!((service.count("logs"), faults), (1, Vec::new()));
}
