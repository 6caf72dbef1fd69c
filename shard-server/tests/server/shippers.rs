//! Replays what log shippers send when they start and when they ship.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::harness::{Answer, Server};

const BULK: &str = "POST /_bulk?filter_path=errors,items.*.error,items.*.status";

async fn greet(server: &Server) {
    let root = server.call("GET /").await;
    assert_eq!(root.headers["x-elastic-product"], "Elasticsearch");
    assert!(root.ok()["version"]["number"].as_str().unwrap().starts_with("8."));
    assert_eq!(server.call("GET /_license?human=false").await.ok()["license"]["status"], "active");
    assert_eq!(server.call("GET /_xpack").await.ok()["features"]["ilm"]["enabled"], true);
}

/// Shippers put a thing only if asking for it gives 404.
async fn ensure(server: &Server, method: &str, path: &str, body: Value) {
    assert_eq!(server.call(&format!("{method} {path}")).await.status, 404, "{path}");
    server.send(&format!("PUT {path}"), body).await.ok();
    server.call(&format!("{method} {path}")).await.ok();
}

async fn ship(server: &Server, line: &str, action: Value, events: &[Value]) -> Answer {
    let mut body = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    for event in events {
        write!(body, "{action}\n{event}\n").unwrap();
    }
    let request =
        server.request(line).header("content-type", "application/x-ndjson").header("content-encoding", "gzip");
    Answer::to(request.body(body.finish().unwrap())).await
}

fn event() -> Value {
    json!({"@timestamp": "2027-01-02T03:04:05.678Z", "message": "started", "labels": {"a": "b"}, "agent": {"type": "shipper"}})
}

#[tokio::test]
async fn filebeat_sets_up_its_data_stream_and_ships() {
    let server = Server::start().await;
    greet(&server).await;
    let rollover = json!({"max_age": "30d", "max_primary_shard_size": "50gb"});
    ensure(
        &server,
        "GET",
        "/_ilm/policy/filebeat",
        json!({"policy": {"phases": {"hot": {"actions": {"rollover": rollover}}}}}),
    )
    .await;
    let template = json!({
        "index_patterns": ["filebeat-8.19.0"], "data_stream": {}, "priority": 150,
        "template": {
            "settings": {"index": {
                "lifecycle": {"name": "filebeat"}, "mapping": {"total_fields": {"limit": 12500}}, "refresh_interval": "5s",
                "max_docvalue_fields_search": 200, "query": {"default_field": ["message", "fields.*"]},
            }},
            "mappings": {
                "_meta": {"beat": "filebeat"}, "date_detection": false,
                "dynamic_templates": [{"strings": {"match_mapping_type": "string", "mapping": {"type": "keyword", "ignore_above": 1024}}}],
                "properties": {
                    "@timestamp": {"type": "date"}, "message": {"type": "match_only_text"}, "labels": {"type": "flattened"},
                    "agent": {"properties": {"type": {"type": "constant_keyword"}}},
                },
            },
        },
    });
    ensure(&server, "HEAD", "/_index_template/filebeat-8.19.0", template).await;
    ensure(&server, "GET", "/_data_stream/filebeat-8.19.0", json!({})).await;

    let answer = ship(&server, BULK, json!({"create": {"_index": "filebeat-8.19.0", "_id": "1"}}), &[event(), event()])
        .await
        .ok();
    assert_eq!(
        (&answer["items"][0], &answer["items"][1]["create"]["status"]),
        (&json!({"create": {"status": 201}}), &json!(409))
    );
}

#[tokio::test]
async fn logstash_sets_up_its_rollover_alias_and_ships() {
    let server = Server::start().await;
    server.call("HEAD /").await.ok();
    greet(&server).await;
    let lifecycle =
        json!({"index.lifecycle.name": "logstash-policy", "index.lifecycle.rollover_alias": "ecs-logstash"});
    let template = json!({"index_patterns": "ecs-logstash-*", "priority": 200, "template": {"settings": lifecycle}});
    ensure(&server, "HEAD", "/_index_template/ecs-logstash", template).await;
    assert_eq!(server.call("HEAD /_alias/ecs-logstash").await.status, 404);
    let alias = json!({"aliases": {"ecs-logstash": {"is_write_index": true}}});
    server.send("PUT /%3Cecs-logstash-%7Bnow%2Fd%7D-000001%3E", alias).await.ok();
    let actions = json!({"rollover": {"max_size": "50gb", "max_age": "30d"}});
    ensure(
        &server,
        "GET",
        "/_ilm/policy/logstash-policy",
        json!({"policy": {"phases": {"hot": {"actions": actions}}}}),
    )
    .await;

    for (action, index) in [("index", "ecs-logstash"), ("create", "logs-generic-default")] {
        let answer =
            ship(&server, BULK, json!({action: {"_id": null, "_index": index, "routing": null}}), &[event()]).await;
        assert_eq!(answer.ok(), json!({"errors": false, "items": [{action: {"status": 201}}]}));
    }
}

#[tokio::test]
async fn fluent_bit_ships_with_a_type_and_a_pipeline() {
    let server = Server::start().await;
    server.send("PUT /_ingest/pipeline/p", json!({"processors": [{"uppercase": {"field": "message"}}]})).await.ok();
    let action = json!({"create": {"_index": "fluent-bit", "_type": "_doc"}});
    let answer = ship(&server, "POST /_bulk/?pipeline=p", action, &[event()]).await;
    assert!(answer.text.contains(r#""errors":false,"items":["#), "{}", answer.text);
    let id = answer.json["items"][0]["create"]["_id"].as_str().unwrap();
    assert_eq!(server.call(&format!("GET /fluent-bit/_source/{id}")).await.ok()["message"], "STARTED");
}
