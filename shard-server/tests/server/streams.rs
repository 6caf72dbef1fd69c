use futures::future::join_all;
use serde_json::json;

use crate::harness::Server;

#[tokio::test]
async fn a_data_stream_is_made_by_its_first_writes_and_only_grows() {
    let server = Server::start().await;
    let template = json!({"index_patterns": "logs-*", "data_stream": {}, "template": {"aliases": {"all": {}}}});
    server.send("PUT /_index_template/logs", template).await.ok();
    let event = || json!({"@timestamp": "2027-01-02T00:00:00Z"});
    let first = join_all((0..4).map(|_| server.send("POST /logs-app/_doc?refresh", event()))).await;
    let oldest = first.into_iter().map(|answer| answer.ok()["_index"].as_str().unwrap().to_owned()).min().unwrap();
    assert!(oldest.starts_with(".ds-logs-app-") && oldest.ends_with("-000001"), "{oldest}");

    server.send("PUT /logs-app/_doc/1", event()).await.refused(400, "op_type of create");
    server.send(&format!("POST /{oldest}/_doc"), event()).await.refused(400, "backing index");
    server.send("POST /logs-app/_doc", json!({})).await.refused(400, "@timestamp");
    server.call("PUT /logs-other").await.refused(400, "data streams only");
    server.call(&format!("DELETE /{oldest}")).await.refused(400, "write index");
    server.call("DELETE /_index_template/logs").await.refused(400, "in use by data stream [logs-app]");

    let newest = server.call("POST /logs-app/_rollover").await.ok()["new_index"].take();
    assert_eq!(server.send("PUT /logs-app/_create/1?refresh", event()).await.ok()["_index"], newest);
    assert_eq!((server.count("logs-*").await, server.count("all").await), (5, 5));
    server.call(&format!("DELETE /{oldest}")).await.ok();
    let stream = server.call("GET /_data_stream/logs-app").await.ok()["data_streams"][0].take();
    assert_eq!((&stream["generation"], &stream["indices"][0]["index_name"]), (&json!(2), &newest));

    server.call("DELETE /_data_stream/logs-app").await.ok();
    let left = server.call("GET /_resolve/index/*?expand_wildcards=all").await.ok();
    assert_eq!(left, json!({"indices": [], "aliases": [], "data_streams": []}));
}
