use serde_json::json;

use crate::harness::Server;

#[tokio::test]
async fn a_new_index_is_made_of_components_then_its_template_then_the_request() {
    let mut server = Server::start().await;
    let part = |shards, field: &str| json!({"settings": {"number_of_shards": shards}, "mappings": {"properties": {field: {"type": "keyword"}}}});
    server.send("PUT /_component_template/base", json!({"template": part(9, "replaced")})).await.ok();
    server.send("PUT /_component_template/base", json!({"template": part(2, "a")})).await.ok();
    let mut own = part(3, "b");
    own["aliases"] = json!({"{index}-view": {}});
    let template = json!({"index_patterns": "logs-*", "priority": 5, "composed_of": ["base"], "template": own});
    server.send("PUT /_index_template/logs", template).await.ok();
    server.send("PUT /_index_template/low", json!({"index_patterns": "l*", "template": part(4, "low")})).await.ok();
    server.send("PUT /_template/old", json!({"index_patterns": "*", "settings": {"number_of_shards": 5}})).await.ok();
    server.crash_and_restart().await;

    let simulated = server.call("POST /_index_template/_simulate_index/logs-1").await.ok();
    server.send("PUT /logs-1/_doc/1", json!({})).await.ok();
    server.send("PUT /logs-2", part(1, "c")).await.ok();
    server.call("PUT /other").await.ok();
    let indices = server.call("GET /_all").await.ok();
    let shards =
        ["logs-1", "logs-2", "other"].map(|name| indices[name]["settings"]["index"]["number_of_shards"].clone());
    assert_eq!(shards, ["3", "1", "5"]);
    assert!(indices["logs-2"]["mappings"]["properties"].as_object().unwrap().keys().eq(["a", "b", "c"]));
    assert_eq!(indices["logs-1"]["aliases"], json!({"logs-1-view": {}}));
    assert_eq!(simulated["template"]["mappings"], indices["logs-1"]["mappings"]);
    assert_eq!([0, 1].map(|at| simulated["overlapping"][at]["name"].clone()), ["old", "low"]);
}

#[tokio::test]
async fn a_change_that_would_break_a_template_is_refused() {
    let server = Server::start().await;
    server.send("PUT /_component_template/base", json!({"template": {}})).await.ok();
    server.send("PUT /_index_template/a", json!({"index_patterns": "a*", "composed_of": ["base"]})).await.ok();
    for (line, body, telling) in [
        ("PUT /_index_template/b", json!({"index_patterns": "*b"}), "same priority"),
        ("PUT /_index_template/b", json!({"index_patterns": "b*", "composed_of": ["nope"]}), "[nope]"),
        ("PUT /_index_template/b", json!({"index_patterns": "b*", "template": {"settings": {"x": 1}}}), "[index.x]"),
        ("PUT /_index_template/a?create", json!({"index_patterns": "a*"}), "already exists"),
        (
            "PUT /_component_template/base",
            json!({"template": {"mappings": {"properties": {"f": {"type": "x"}}}}}),
            "[x]",
        ),
        ("DELETE /_component_template/base", json!({}), "in use by index template [a]"),
    ] {
        server.send(line, body).await.refused(400, telling);
    }
    server.call("DELETE /_index_template/a").await.ok();
    server.call("DELETE /_component_template/b*").await.ok();
    server.call("GET /_component_template/base").await.refused(404, "resource_not_found_exception");
}
