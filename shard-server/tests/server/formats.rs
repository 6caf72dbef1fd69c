//! Each folder of `tests/formats` is a data directory as a release left it after `kill -9`: state records, segments,
//! a log and a snapshot. Every later build must open them all, so none is ever changed.
//!
//! When a format changes, `KEEP_FORMAT=NAME` has the second test add today's.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::Server;

const KEPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");
/// More than two blocks of postings.
const DOCUMENTS: u64 = 300;

fn document(number: u64) -> Value {
    json!({
        "text": format!("running foxes {}", ["north", "south", "east"][number as usize % 3]),
        "key": format!("k{}", number % 7), "number": number * 37 % 101, "price": number as f64 / 4.0,
        "@timestamp": 1_700_000_000_000 + number * 60_000, "ip": format!("10.0.0.{}", number % 200),
        "place": [number % 90, 10], "span": {"gte": number, "lte": number + 1}, "suggest": "foxes",
        "parts": [{"size": number % 2}], "extra": {"colour": "red"},
    })
}

async fn fill(server: &Server) {
    let types = [("key", "keyword"), ("@timestamp", "date"), ("ip", "ip"), ("place", "geo_point")].into_iter();
    let types =
        types.chain([("span", "long_range"), ("suggest", "completion"), ("parts", "nested"), ("extra", "flattened")]);
    let mut properties: Value = types.map(|(name, kind)| (name, json!({ "type": kind }))).collect();
    properties["text"] = json!({"type": "text", "analyzer": "english"});
    server.send("PUT /kept", json!({"mappings": {"properties": properties}, "aliases": {"alias": {}}})).await.ok();
    server.load("kept", (1..=DOCUMENTS).map(document)).await;
    server.call("DELETE /kept/_doc/1").await.ok();
    server.send("PUT /_ingest/pipeline/p", json!({"processors": [{"set": {"field": "a", "value": 1}}]})).await.ok();
    server.send("PUT /_snapshot/r", json!({"type": "fs", "settings": {"location": "r"}})).await.ok();
    server.call("PUT /_snapshot/r/s?wait_for_completion=true").await.ok();
    server.call("POST /kept/_flush").await.ok();
    server.send("PUT /kept/_doc/logged?pipeline=p&routing=r", json!({})).await.ok();
}

async fn check(server: &Server) {
    assert_eq!(server.call("GET /alias/_doc/logged?routing=r").await.ok()["_source"], json!({"a": 1}));
    let rename = json!({"rename_pattern": "kept", "rename_replacement": "restored", "include_aliases": false});
    server.send("POST /_snapshot/r/s/_restore?wait_for_completion=true", rename).await.ok();
    let count = |holds: fn(u64) -> bool| (2..=DOCUMENTS).filter(|&number| holds(number)).count();
    for index in ["kept", "restored"] {
        assert_eq!(server.call(&format!("GET /{index}/_source/200")).await.ok(), document(200));
        for (query, expected) in [
            (json!({"match_phrase": {"text": "run fox south"}}), count(|it| it % 3 == 1)),
            (json!({"term": {"key": "k3"}}), count(|it| it % 7 == 3)),
            (json!({"range": {"number": {"lt": 10}}}), count(|it| it * 37 % 101 < 10)),
            (json!({"range": {"price": {"gt": 70}}}), count(|it| it > 280)),
            (json!({"term": {"ip": "10.0.0.0/28"}}), count(|it| it % 200 < 16)),
            (json!({"geo_distance": {"distance": "1km", "place": [5, 10]}}), count(|it| it % 90 == 5)),
            (json!({"term": {"span": 9}}), 2),
            (json!({"nested": {"path": "parts", "query": {"term": {"parts.size": 1}}}}), count(|it| it % 2 == 1)),
            (json!({"term": {"extra.colour": "red"}}), count(|_| true)),
        ] {
            let found = server.send(&format!("POST /{index}/_count"), json!({ "query": query })).await.ok();
            assert_eq!(found["count"], expected, "{query} in {index}");
        }
        let suggest = json!({"s": {"prefix": "fo", "completion": {"field": "suggest"}}});
        let search = json!({"suggest": suggest, "aggs": {"keys": {"cardinality": {"field": "key"}}}});
        let found = server.send(&format!("POST /{index}/_search"), search).await.ok();
        assert_eq!(found["suggest"]["s"][0]["options"][0]["text"], "foxes");
        assert_eq!(found["aggregations"]["keys"]["value"], 7);
    }
    server.send("PUT /kept/_doc/2?pipeline=p&refresh", document(2)).await.ok();
    server.call("POST /kept/_forcemerge?max_num_segments=1").await.ok();
    assert_eq!(server.count("kept").await, DOCUMENTS);
}

fn copy(from: &Path, to: &Path) {
    assert!(!to.exists() && Command::new("cp").arg("-R").args([from, to]).status().unwrap().success());
}

#[tokio::test]
async fn what_each_release_stored_opens_whole() {
    let kept: Vec<_> = fs::read_dir(KEPT).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!kept.is_empty());
    for stored in kept {
        let directory = TempDir::new().unwrap();
        copy(&stored, &directory.path().join("data"));
        check(&Server::start_in(directory, &[]).await).await;
    }
}

#[tokio::test]
async fn what_this_build_stores_opens_whole() {
    let mut server = Server::start().await;
    fill(&server).await;
    server.kill();
    if let Some(name) = env::var_os("KEEP_FORMAT") {
        copy(&server.directory.path().join("data"), &Path::new(KEPT).join(name));
    }
    server.crash_and_restart().await;
    check(&server).await;
}
