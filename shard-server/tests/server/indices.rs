use serde_json::json;

use crate::harness::Server;

#[tokio::test]
async fn a_closed_index_refuses_requests_and_takes_new_analysis() {
    let server = Server::start().await;
    server.load("i", [json!({})]).await;
    let analysis = json!({"analysis": {"analyzer": {"whole": {"tokenizer": "keyword"}}}});
    server.send("PUT /i/_settings", analysis.clone()).await.refused(400, "for open indices");
    server.call("POST /i/_close").await.ok();
    server.call("GET /i/_doc/1").await.refused(400, "index_closed_exception");
    server.send("PUT /i/_doc/2", json!({})).await.refused(400, "index_closed_exception");
    assert_eq!(server.count("*").await, 0);
    server.send("PUT /i/_settings", analysis).await.ok();
    server.send("PUT /i/_settings", json!({"number_of_shards": 2})).await.refused(400, "fixed at creation");
    server.call("POST /*/_open").await.ok();
    server.send("PUT /i/_mapping", json!({"properties": {"t": {"type": "text", "analyzer": "whole"}}})).await.ok();
    server.send("PUT /i/_doc/2?refresh", json!({"t": "a b"})).await.ok();
    let found = server.send("POST /i/_count", json!({"query": {"term": {"t": "a b"}}})).await.ok();
    assert_eq!((&found["count"], server.count("i").await), (&json!(1), 2));
}

#[tokio::test]
async fn each_block_forbids_its_own_uses_until_it_is_lifted() {
    let server = Server::start().await;
    server.load("i", [json!({})]).await;
    for (block, expected) in [
        ("write", [200, 403, 200, 200]),
        ("read", [403, 200, 200, 200]),
        ("read_only", [200, 403, 200, 403]),
        ("read_only_allow_delete", [200, 429, 200, 200]),
        ("metadata", [200, 200, 403, 403]),
    ] {
        server.call(&format!("PUT /i/_block/{block}")).await.ok();
        let statuses = [
            server.call("GET /i/_doc/1").await.status,
            server.send("PUT /i/_doc/1", json!({})).await.status,
            server.call("GET /i/_mapping").await.status,
            server.send("PUT /i/_settings", json!({"priority": 2})).await.status,
        ];
        assert_eq!(statuses, expected, "{block}");
        server.call(&format!("DELETE /i/_block/{block}")).await.ok();
    }
}

#[tokio::test]
async fn what_an_index_shows_creates_its_twin() {
    let server = Server::start().await;
    let settings = json!({"number_of_shards": 2, "query.default_field": ["a", "b"], "codec": "best_compression"});
    server.send("PUT /a", json!({"settings": settings, "mappings": {"properties": {"n": {"type": "ip"}}}})).await.ok();
    let shown = server.call("GET /a").await.ok()["a"].take();
    server.send("PUT /b", shown.clone()).await.ok();
    let twin = server.call("GET /b").await.ok()["b"].take();
    assert_eq!(twin["mappings"], shown["mappings"]);
    assert_eq!(twin["settings"]["index"]["query"], json!({"default_field": ["a", "b"]}));
    assert_eq!(twin["settings"]["index"]["provided_name"], "b");
}

#[tokio::test]
async fn cluster_settings_can_forbid_creating_by_a_write_and_deleting_by_a_pattern() {
    let server = Server::start().await;
    let guards = json!({"action.auto_create_index": "-logs-x*,logs-*", "action.destructive_requires_name": true});
    server.send("PUT /_cluster/settings", json!({"persistent": guards})).await.ok();
    for (index, status) in [("logs-1", 201), ("logs-x", 404), ("other", 404)] {
        assert_eq!(server.send(&format!("POST /{index}/_doc"), json!({})).await.status, status, "{index}");
    }
    server.call("DELETE /logs-*").await.refused(400, "Wildcard");
    server.call("DELETE /logs-1").await.ok();
}

#[tokio::test]
async fn a_forced_merge_leaves_one_segment_without_deleted_documents() {
    let server = Server::start().await;
    for id in 0..5 {
        server.send(&format!("PUT /i/_doc/{id}?refresh"), json!({})).await.ok();
    }
    server.load("i", (0..20).map(|_| json!({}))).await;
    server.call("DELETE /i/_doc/3").await.ok();
    assert_eq!(server.call("POST /i/_forcemerge?max_num_segments=1").await.ok()["_shards"]["successful"], 1);
    let segments = server.call("GET /i/_segments").await.ok()["indices"]["i"]["shards"]["0"][0]["segments"].take();
    let counts = |segment: &serde_json::Value| [segment["num_docs"].clone(), segment["deleted_docs"].clone()];
    assert_eq!(segments.as_object().unwrap().values().map(counts).collect::<Vec<_>>(), [[20, 0]]);
}

#[tokio::test]
async fn recovery_tells_a_new_copy_from_one_that_was_on_disk() {
    let mut server = Server::start().await;
    server.load("i", [json!({})]).await;
    assert_eq!(server.call("GET /i/_recovery").await.ok()["i"]["shards"][0]["type"], "EMPTY_STORE");
    server.call("POST /i/_flush").await.ok();
    server.crash_and_restart().await;
    assert_eq!(server.count("i").await, 1);
    let recovery = server.call("GET /i/_recovery").await.ok()["i"]["shards"][0].take();
    assert_eq!([&recovery["type"], &recovery["stage"]], ["EXISTING_STORE", "DONE"]);
    assert_ne!(recovery["index"]["size"]["reused_in_bytes"], 0);
}
