use serde_json::{Value, json};

use crate::harness::Server;

#[tokio::test]
async fn a_document_is_written_read_updated_and_deleted() {
    let server = Server::start().await;
    let created = server.send("PUT /ferns/_doc/a%2F1", json!({"name": "royal", "height": 2})).await;
    assert_eq!((created.status, &created.json["result"]), (201, &json!("created")));
    assert_eq!(created.headers["location"], "/ferns/_doc/a%2F1");
    server.send("PUT /ferns/_create/a%2F1", json!({})).await.refused(409, "version_conflict_engine_exception");

    let update = json!({"doc": {"height": 3}});
    assert_eq!(server.send("POST /ferns/_update/a%2F1", update.clone()).await.ok()["_version"], 2);
    assert_eq!(server.send("POST /ferns/_update/a%2F1", update.clone()).await.ok()["result"], "noop");
    server.send("POST /ferns/_update/b", update).await.refused(404, "document_missing_exception");
    assert_eq!(server.call("GET /ferns/_source/a%2F1").await.ok(), json!({"name": "royal", "height": 3}));
    assert_eq!(server.call("GET /ferns/_doc/a%2F1?_source=name").await.ok()["_source"], json!({"name": "royal"}));

    assert_eq!(server.call("DELETE /ferns/_doc/a%2F1").await.ok()["result"], "deleted");
    assert_eq!(server.call("HEAD /ferns/_doc/a%2F1").await.status, 404);
    server.call("GET /mosses/_doc/1").await.refused(404, "index_not_found_exception");
}

#[tokio::test]
async fn a_stale_write_is_refused() {
    let server = Server::start().await;
    let first = server.send("PUT /i/_doc/1", json!({})).await.ok();
    let unchanged = format!("PUT /i/_doc/1?if_seq_no={}&if_primary_term={}", first["_seq_no"], first["_primary_term"]);
    server.send(&unchanged, json!({})).await.ok();
    server.send(&unchanged, json!({})).await.refused(409, "version_conflict_engine_exception");
    for (version, kind, status) in [(5, "external", 201), (5, "external", 409), (5, "external_gte", 200)] {
        let line = format!("PUT /i/_doc/2?version={version}&version_type={kind}");
        assert_eq!(server.send(&line, json!({})).await.status, status, "{line}");
    }
}

#[tokio::test]
async fn the_items_of_a_bulk_fail_alone_and_are_answered_in_order() {
    let server = Server::start().await;
    let index = json!({"settings": {"number_of_shards": 3}, "mappings": {"properties": {"n": {"type": "long"}}}});
    server.send("PUT /i", index).await.ok();
    let lines = json!([
        {"index": {"_id": 1}}, {"n": 1},
        {"create": {"_id": "1"}}, {"n": 2},
        {"index": {"_id": "2"}}, {"n": "two"},
        {"update": {"_id": "3"}}, {"doc": {"n": 3}, "doc_as_upsert": true},
        {"delete": {"_id": "4"}},
        {"index": {"_index": "Bad"}}, {},
    ]);
    let answer = server.send_lines("POST /i/_bulk", lines.as_array().unwrap().clone()).await.ok();
    let status = |item: &Value| item.as_object().unwrap().values().next().unwrap()["status"].clone();
    assert_eq!(
        answer["items"].as_array().unwrap().iter().map(status).collect::<Vec<_>>(),
        [201, 409, 400, 201, 404, 400]
    );

    let docs = server.send("POST /i/_mget", json!({"ids": ["3", "2", "1"]})).await.ok();
    assert_eq!([0, 1, 2].map(|at| docs["docs"][at]["_source"]["n"].as_u64()), [Some(3), None, Some(1)]);
}

#[tokio::test]
async fn acknowledged_writes_survive_a_crash() {
    let mut server = Server::start().await;
    server.send("PUT /i", json!({"settings": {"number_of_shards": 3}})).await.ok();
    server.load("i", (0..50).map(|n| json!({"n": n}))).await;
    server.call("POST /i/_flush").await.ok();
    server.call("DELETE /i/_doc/7").await.ok();
    server.crash_and_restart().await;
    server.call("GET /_cluster/health?wait_for_status=yellow").await.ok();
    server.call("POST /i/_refresh").await.ok();
    assert_eq!(server.call("GET /i/_stats").await.ok()["_all"]["primaries"]["docs"]["count"], 49);
}
