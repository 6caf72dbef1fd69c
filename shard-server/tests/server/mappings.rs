use serde_json::json;

use crate::harness::Server;

#[tokio::test]
async fn nested_documents_and_templates_survive_a_crash_and_count_as_one() {
    let mut server = Server::start().await;
    let templates = json!([{"lists": {"match": "*_list", "mapping": {"type": "nested"}}}]);
    server.send("PUT /i", json!({"mappings": {"dynamic_templates": templates}})).await.ok();
    server.load("i", [json!({"part_list": [{"n": 1}, {"n": 2}]}), json!({"part_list": {"n": 3}})]).await;
    server.crash_and_restart().await;
    server.call("POST /i/_refresh").await.ok();
    assert_eq!(server.count("i").await, 2);
    assert_eq!(server.call("GET /i/_stats").await.ok()["_all"]["primaries"]["docs"]["count"], 5);
    let shown = server.call("GET /i/_mapping").await.ok();
    let expected = json!({"type": "nested", "properties": {"n": {"type": "long"}}});
    assert_eq!(shown["i"]["mappings"]["properties"]["part_list"], expected);
}

#[tokio::test]
async fn what_a_mapping_hides_of_the_source_is_kept_but_never_shown() {
    let server = Server::start().await;
    server.send("PUT /i", json!({"mappings": {"_source": {"excludes": ["hidden"]}}})).await.ok();
    server.send("PUT /i/_doc/1", json!({"hidden": 7, "n": 1})).await.ok();
    let updated = server.send("POST /i/_update/1?refresh&_source=true", json!({"doc": {"n": 2}})).await.ok();
    let found = server.send("POST /i/_search", json!({"query": {"term": {"hidden": 7}}})).await.ok();
    let got = server.call("GET /i/_doc/1").await.ok();
    for answer in [&updated["get"], &found["hits"]["hits"][0], &got] {
        assert_eq!(answer["_source"], json!({"n": 2}));
    }
}

#[tokio::test]
async fn a_mapping_cannot_name_an_analyzer_that_the_index_lacks() {
    let server = Server::start().await;
    let mappings = json!({"properties": {"t": {"type": "text", "analyzer": "absent"}}});
    server.send("PUT /i", json!({"mappings": mappings})).await.refused(400, "absent");
    server.call("PUT /i").await.ok();
    server.send("PUT /i/_mapping", mappings).await.refused(400, "absent");
}
