use std::collections::BTreeSet;
use std::fs;
use std::time::Instant;

use serde_json::{Value, json};
use skerry_e2e::operator::install_time;
use skerry_e2e::{Cluster, Connection, setting, wait_for};

#[test]
#[ignore = "needs Kubernetes"]
fn a_new_cluster_takes_a_corpus_serves_it_and_outlives_its_master() {
    let corpus = fs::read_to_string(setting("SKERRY_E2E_CORPUS")).unwrap();
    let documents: Vec<_> = corpus.lines().collect();
    let first: Value = serde_json::from_str(documents[0]).unwrap();
    let text = first["body"].as_str().expect("the corpus's documents have a body");

    let cluster = Cluster::prepare("quick-start");
    let start = Instant::now();
    cluster.apply_demo();
    println!("helm install took {:.1?}, and kubectl apply {:.1?} until Ready", install_time(), start.elapsed());

    // With no replicas, whatever comes back after a restart comes from the pod's own volume.
    let mut service = cluster.connect();
    service.create_index("articles", 0, json!({ "body": { "type": "text" } }));
    let pods: BTreeSet<_> = service.placement("articles").into_iter().filter_map(|copy| copy.node).collect();
    assert_eq!(pods, cluster.pods("/metadata/name").into_keys().collect());

    let start = Instant::now();
    service.load("articles", &documents);
    println!("{} documents took {:.1?} to load", documents.len(), start.elapsed());
    assert_eq!(service.count("articles"), documents.len());

    let hits = search_over_rest(&service, text);
    assert!(hits.iter().any(|hit| hit["_source"] == first), "a document is found by its own text");
    // A merge between two searches may reorder hits of equal score.
    wait_for("REST and gRPC to agree", || {
        let answers = [ids(&search_over_grpc(&service, text)?, "id"), ids(&search_over_rest(&service, text), "_id")];
        if answers[0] == answers[1] { Ok(()) } else { Err(format!("{answers:?}")) }
    });
    refuses_strangers(&mut service, text);

    let (master, holder) = (service.master(), cluster.lease_holder());
    cluster.kubectl(&format!("delete pod {master}"));
    wait_for("the Lease to move", || match cluster.lease_holder() {
        Value::String(now) if !now.is_empty() && now != holder => Ok(()),
        now => Err(now.to_string()),
    });
    wait_for("the status to name another master", || {
        let status = cluster.get("searchcluster/demo")["status"].take();
        let is_back = status["master"].is_string() && status["joinedPods"] == 3 && status["health"] == "green";
        if is_back && status["master"] != master { Ok(()) } else { Err(status.to_string()) }
    });
    let service = cluster.connect();
    assert_eq!(service.count("articles"), documents.len());
    assert!(search_over_rest(&service, text).iter().any(|hit| hit["_source"] == first));
}

fn search_over_rest(service: &Connection, text: &str) -> Vec<Value> {
    let mut answer =
        service.call("POST /articles/_search", &json!({ "query": { "match": { "body": text } } }).to_string());
    serde_json::from_value(answer["hits"]["hits"].take()).unwrap()
}

fn search_over_grpc(service: &Connection, text: &str) -> Result<Vec<Value>, String> {
    let request = json!({ "indices": ["articles"], "query": { "match": { "field": "body", "query": text } } });
    Ok(serde_json::from_value(service.grpc("skerry.v1.Search/Search", &request)?["hits"].take()).unwrap())
}

fn ids(hits: &[Value], field: &str) -> Vec<String> {
    hits.iter().map(|hit| hit[field].as_str().unwrap().to_owned()).collect()
}

fn refuses_strangers(service: &mut Connection, text: &str) {
    let admin = service.login.take();
    for login in [None, Some("admin:wrong".to_owned())] {
        service.login = login;
        for request in ["GET /", "GET /articles/_search"] {
            service.await_status(request, 401);
        }
        let refusal = search_over_grpc(service, text).unwrap_err();
        assert!(refusal.contains("Unauthenticated"), "{refusal}");
    }
    service.login = admin;
}
