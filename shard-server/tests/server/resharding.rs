//! Resharding a live index.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::harness::{BINARY, Server, eventually};

/// Holds a reshard in its first phase.
const CRAWLING: u64 = 1;

async fn loaded(shards: u32, documents: u64) -> Server {
    let server = Server::start().await;
    server.send("PUT /i", json!({"settings": {"number_of_shards": shards}})).await.ok();
    server.load("i", (1..=documents).map(|n| json!({"n": n, "text": "Running foxes"}))).await;
    server
}

async fn start_slowly(server: &Server, mut body: Value) {
    body["max_bytes_per_second"] = CRAWLING.into();
    assert_eq!(server.send("POST /i/_reshard?wait_for_completion=false", body).await.ok()["phase"], "building");
}

async fn let_finish(server: &Server) -> Value {
    server.send("POST /i/_reshard/_rethrottle", json!({"max_bytes_per_second": -1})).await.ok();
    eventually("the reshard ends", async || {
        let status = server.call("GET /i/_reshard").await.ok();
        matches!(status["phase"].as_str(), Some("done" | "aborted")).then_some(status)
    })
    .await
}

async fn shards(server: &Server) -> Value {
    server.call("GET /i/_settings").await.ok()["i"]["settings"]["index"]["number_of_shards"].clone()
}

async fn only_these_copies_remain(server: &Server, copies: usize) {
    let listed = || std::fs::read_dir(server.directory.path().join("data/shards")).unwrap().count();
    eventually("the other layout is deleted", async || (listed() == copies).then_some(())).await;
}

/// Writes, deletes and reads back ids of its own until it is told to stop, and returns what should be there.
async fn work(server: &Server, seed: u64, stop: &AtomicBool) -> BTreeMap<String, Value> {
    let (mut rng, mut expected) = (fastrand::Rng::with_seed(seed), BTreeMap::<String, Value>::new());
    while !stop.load(Relaxed) {
        let id = format!("{seed}-{}", rng.u32(..20));
        let path = format!("/i/_doc/{id}");
        let unchanged = |it: &Value| format!("?if_seq_no={}&if_primary_term={}", it["_seq_no"], it["_primary_term"]);
        let condition = expected.get(&id).map(unchanged).unwrap_or_default();
        if !condition.is_empty() && rng.bool() {
            server.call(&format!("DELETE {path}{condition}")).await.ok();
            expected.remove(&id);
        } else {
            let written = server.send(&format!("PUT {path}{condition}"), json!({"n": 0})).await.ok();
            expected.insert(id.clone(), written);
        }
        let found = server.call(&format!("GET {path}")).await;
        assert_eq!(found.status, if expected.contains_key(&id) { 200 } else { 404 }, "{}", found.text);
        assert_eq!(found.json["_version"], expected.get(&id).map_or(Value::Null, |it| it["_version"].clone()));
        assert_eq!(server.call("GET /i/_count?q=n:>0").await.ok()["count"], 300);
    }
    expected
}

#[tokio::test]
async fn no_request_fails_and_no_write_is_lost_while_the_count_changes() {
    let (server, stop) = (loaded(3, 300).await, AtomicBool::new(false));
    let reshard = async {
        for count in [5, 2, 7, 1] {
            let status = server.send("POST /i/_reshard", json!({"number_of_shards": count})).await.ok();
            assert_eq!((&status["phase"], &status["to_shards"]), (&json!("done"), &json!(count)));
        }
        stop.store(true, Relaxed);
    };
    let ((), expected) =
        tokio::join!(reshard, futures::future::join_all((0..3).map(|seed| work(&server, seed, &stop))));
    server.call("POST /i/_refresh").await.ok();
    assert_eq!(server.count("i").await, 300 + expected.iter().map(BTreeMap::len).sum::<usize>() as u64);
    for (id, written) in expected.iter().flatten() {
        let found = server.call(&format!("GET /i/_doc/{id}")).await.ok();
        assert!(["_version", "_seq_no", "_primary_term"].iter().all(|key| found[key] == written[key]), "{found}");
    }
    only_these_copies_remain(&server, 1).await;
}

#[tokio::test]
async fn changes_made_during_the_build_and_recent_deletions_carry_over() {
    let server = loaded(2, 10).await;
    server.send("PUT /i/_doc/early?version=9&version_type=external", json!({})).await.ok();
    server.call("DELETE /i/_doc/early?version=10&version_type=external").await.ok();
    server.send("PUT /i/_doc/routed?routing=r", json!({"pets": [{"name": "Rex"}]})).await.ok();
    start_slowly(&server, json!({"number_of_shards": 3})).await;
    server.send("POST /i/_update/1", json!({"doc": {"added": "later"}})).await.ok();
    server.call("DELETE /i/_doc/2").await.ok();
    assert_eq!(let_finish(&server).await["phase"], "done");

    assert_eq!(server.count("i").await, 10);
    assert_eq!(server.call("GET /i/_count?q=added:later").await.ok()["count"], 1);
    assert_eq!(server.call("GET /i/_doc/routed?routing=r").await.ok()["_routing"], "r");
    server.send("PUT /i/_doc/early?version=5&version_type=external", json!({})).await.refused(409, "[10]");
    assert_eq!(server.send("PUT /i/_doc/2", json!({})).await.ok()["_version"], 3);
}

#[tokio::test]
async fn a_new_analyzer_and_a_new_type_apply_to_old_and_new_documents() {
    let server = loaded(1, 20).await;
    let properties = json!({"text": {"type": "text", "analyzer": "english"}, "n": {"type": "keyword"}});
    start_slowly(&server, json!({"mappings": {"properties": properties}})).await;
    server.send("PUT /i/_doc/new?refresh", json!({"text": "runs", "unseen": true})).await.ok();
    assert_eq!(server.call("GET /i/_count?q=text:run").await.ok()["count"], 0);
    assert_eq!(let_finish(&server).await["phase"], "done");
    for (query, count) in [("text:run", 21), ("n:1*", 11), ("unseen:true", 1)] {
        assert_eq!(server.call(&format!("GET /i/_count?q={query}")).await.ok()["count"], count, "{query}");
    }
}

#[tokio::test]
async fn a_document_that_the_new_layout_cannot_hold_aborts_the_reshard_and_is_named() {
    let server = loaded(4, 1).await;
    let numeric = json!({"mappings": {"properties": {"text": {"type": "long"}}}});
    server.send("POST /i/_reshard", numeric).await.refused(400, "rejects document [1]");

    let mut created = 0;
    for routing in ["a", "b", "c", "d", "e"] {
        let written = server.send(&format!("PUT /i/_doc/twin?routing={routing}&refresh"), json!({})).await.ok();
        created += u64::from(written["result"] == "created");
    }
    server.send("POST /i/_reshard", json!({"number_of_shards": 1})).await.refused(400, "[twin] exists under two");
    assert_eq!((shards(&server).await, server.count("i").await), (json!("4"), 1 + created));
    only_these_copies_remain(&server, 4).await;
}

#[tokio::test]
async fn a_second_reshard_is_refused_until_the_first_is_cancelled() {
    let server = loaded(2, 10).await;
    start_slowly(&server, json!({"number_of_shards": 6})).await;
    server.send("POST /i/_reshard", json!({"number_of_shards": 3})).await.refused(409, "already being resharded");
    server.call("DELETE /i/_reshard").await.ok();
    assert_eq!(server.call("GET /i/_reshard").await.ok()["phase"], "cancelled");
    only_these_copies_remain(&server, 2).await;
    server.send("POST /i/_reshard", json!({"number_of_shards": 3})).await.ok();
    assert_eq!((shards(&server).await, server.count("i").await), (json!("3"), 10));
}

#[tokio::test]
async fn a_reshard_resumes_after_a_crash() {
    let mut server = loaded(2, 50).await;
    start_slowly(&server, json!({"number_of_shards": 3})).await;
    server.send("PUT /i/_doc/before", json!({})).await.ok();
    server.crash_and_restart().await;
    server.send("PUT /i/_doc/after", json!({})).await.ok();
    assert_eq!(let_finish(&server).await["phase"], "done");
    server.crash_and_restart().await;
    assert_eq!((shards(&server).await, server.count("i").await), (json!("3"), 52));
}

#[tokio::test]
async fn a_reshard_does_not_start_without_room_and_stops_when_the_disk_fills() {
    let server = loaded(2, 10).await;
    start_slowly(&server, json!({"number_of_shards": 3})).await;
    let full = json!({"cluster.routing.allocation.disk.watermark": {"low": "0%", "high": "0%"}});
    server.send("PUT /_cluster/settings", json!({"persistent": full})).await.ok();
    let aborted = async || server.call("GET /i/_reshard").await.ok()["reason"].as_str().map(str::to_owned);
    assert!(eventually("the reshard is aborted", aborted).await.contains("past the high watermark"));
    server.send("POST /i/_reshard", json!({"number_of_shards": 3})).await.refused(400, "of disk");
    assert_eq!(server.count("i").await, 10);
}

#[tokio::test]
async fn the_command_line_reshards_and_says_so() {
    let server = loaded(1, 10).await;
    let output = Command::new(BINARY).args(["reshard", "i", "--shards=4", "--url", &server.http]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "[i] went from 1 to 4 shards, with 10 documents.\n");
}

#[tokio::test]
async fn an_open_scroll_finishes_on_the_old_layout() {
    let server = loaded(3, 30).await;
    let first = server.send("POST /i/_search?scroll=1m", json!({"size": 10, "sort": ["n"]})).await.ok();
    server.send("POST /i/_reshard", json!({"number_of_shards": 2})).await.ok();
    only_these_copies_remain(&server, 2).await;
    let next = server.send("POST /_search/scroll", json!({"scroll_id": first["_scroll_id"]})).await.ok();
    assert_eq!(next["hits"]["hits"][0]["_source"]["n"], 11);
}

#[tokio::test]
async fn split_shrink_and_clone_make_new_indices_of_a_blocked_one() {
    let server = loaded(2, 40).await;
    let count = |shards: u32| json!({"settings": {"index.number_of_shards": shards, "index.blocks.write": null}});
    server.send("PUT /i/_split/split", count(6)).await.refused(400, "index.blocks.write");
    server.send("PUT /i/_settings", json!({"index.blocks.write": true})).await.ok();
    server.send("PUT /i/_split/split", count(1)).await.refused(400, "more than");
    for (operation, shards) in [("split", 6), ("shrink", 1), ("clone", 2)] {
        server.send(&format!("PUT /i/_{operation}/{operation}"), count(shards)).await.ok();
        assert_eq!(server.count(operation).await, 40);
        assert_eq!(server.send(&format!("PUT /{operation}/_doc/7"), json!({})).await.ok()["_version"], 2);
    }
}
