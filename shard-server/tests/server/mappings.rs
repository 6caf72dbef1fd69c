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

#[tokio::test]
async fn a_half_float_rounds_a_term_but_not_a_bound() {
    let server = Server::start().await;
    server.send("PUT /things", json!({"mappings": {"properties": {"n": {"type": "half_float"}}}})).await.ok();
    server.load("things", [json!({"n": 1.658})]).await;
    for query in [json!({"term": {"n": 1.658}}), json!({"range": {"n": {"gt": 1.658}}})] {
        assert_eq!(server.send("POST /things/_count", json!({"query": query})).await.ok()["count"], 1, "{query}");
    }
}

#[tokio::test]
async fn an_excluded_nested_query_has_no_inner_hits() {
    let server = Server::start().await;
    server.send("PUT /things", json!({"mappings": {"properties": {"items": {"type": "nested"}}}})).await.ok();
    server.load("things", [json!({"items": [{"n": 1}]})]).await;
    let excluded = json!({"nested": {"path": "items", "query": {"term": {"items.n": 2}}, "inner_hits": {}}});
    let answer = server.send("POST /things/_search", json!({"query": {"bool": {"must_not": excluded}}})).await.ok();
    assert_eq!(answer["hits"]["hits"][0]["_id"], "1");
    assert_eq!(answer["hits"]["hits"][0].get("inner_hits"), None);
}

#[tokio::test]
async fn only_a_word_that_ends_the_text_is_a_prefix() {
    let server = Server::start().await;
    server.load("things", [json!({"text": "over"})]).await;
    for (text, count) in [("ov", 1), ("ov ", 0)] {
        let query = json!({"query": {"match_bool_prefix": {"text": text}}});
        assert_eq!(server.send("POST /things/_count", query).await.ok()["count"], count, "{text:?}");
    }
}
