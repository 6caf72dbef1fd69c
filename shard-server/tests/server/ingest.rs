use std::process::Command;

use serde_json::{Value, json};
use skerry_proto::Client;
use skerry_proto::v1::{NamePatterns, NamedJson, SimulatePipelineRequest};

use crate::harness::{BINARY, Server};

async fn put(server: &Server, name: &str, processors: Value) {
    server.send(&format!("PUT /_ingest/pipeline/{name}"), json!({ "processors": processors })).await.ok();
}

async fn source(server: &Server, path: &str) -> Value {
    server.call(&format!("GET {path}")).await.ok()["_source"].take()
}

#[tokio::test]
async fn writes_take_the_named_or_default_pipeline_and_then_the_final_one() {
    let mut server = Server::start().await;
    for name in ["named", "default", "final"] {
        put(&server, name, json!([{"append": {"field": "ran", "value": name}}])).await;
    }
    let settings = json!({"default_pipeline": "default", "final_pipeline": "final"});
    server
        .send("PUT /_index_template/t", json!({"index_patterns": "logs", "template": {"settings": settings}}))
        .await
        .ok();
    server.crash_and_restart().await;
    for (id, query, ran) in [
        (1, "", json!(["default", "final"])),
        (2, "&pipeline=named", json!(["named", "final"])),
        (3, "&pipeline=_none", json!(["final"])),
    ] {
        server.send(&format!("PUT /logs/_doc/{id}?refresh{query}"), json!({})).await.ok();
        assert_eq!(source(&server, &format!("/logs/_doc/{id}")).await["ran"], ran);
    }
    server.send("POST /logs/_update/4", json!({"doc": {}, "doc_as_upsert": true})).await.ok();
    assert_eq!(source(&server, "/logs/_doc/4").await["ran"], json!(["default", "final"]));
    server
        .send("POST /_reindex", json!({"source": {"index": "logs"}, "dest": {"index": "copy", "pipeline": "named"}}))
        .await
        .ok();
    assert_eq!(source(&server, "/copy/_doc/3").await["ran"], json!(["final", "named"]));

    server.call("DELETE /_ingest/pipeline/final").await.ok();
    server.send("POST /logs/_doc", json!({})).await.refused(400, "[final] does not exist");
}

#[tokio::test]
async fn each_item_of_a_bulk_is_written_dropped_or_failed_alone() {
    let server = Server::start().await;
    put(&server, "p", json!([{"drop": {"if": "ctx.n == 'drop'"}}, {"convert": {"field": "n", "type": "long"}}])).await;
    let values = ["1", "drop", "x"].into_iter().cycle().take(300);
    let lines = values.flat_map(|n| [json!({"index": {}}), json!({ "n": n })]);
    let answer = server.send_lines("POST /logs/_bulk?pipeline=p&refresh", lines).await.ok();
    let statuses: Vec<_> =
        answer["items"].as_array().unwrap().iter().map(|it| it["index"]["status"].as_u64()).collect();
    assert_eq!(statuses, [201, 200, 400].map(Some).repeat(100));
    assert_eq!((&answer["items"][1]["index"]["result"], server.count("logs").await), (&json!("noop"), 100));
}

#[tokio::test]
async fn a_plugin_is_installed_replaced_and_removed_without_a_restart() {
    let server = Server::start().await;
    let file = server.directory.path().join("custom.wasm");
    let plugin = |arguments: &[&str]| {
        let output = Command::new(BINARY).arg("plugin").args(arguments).args(["--url", &server.http]).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let install = |process: &str| {
        let module = format!(
            r#"(module (memory (export "memory") 1) (data (i32.const 0) "{{\"source\":{{\"a\":1}}}}")
               (func (export "allocate") (param i32) (result i32) (i32.const 100))
               (func (export "process") (param i32 i32) (result i64) {process} (i64.const 18)))"#
        );
        std::fs::write(&file, wat::parse_str(module).unwrap()).unwrap();
        assert_eq!(plugin(&["install", file.to_str().unwrap()]), "installed custom\n");
    };
    server.send("PUT /_ingest/pipeline/p", json!({"processors": [{"custom": {}}]})).await.refused(400, "[custom]");
    install("(loop (br 0))");
    put(&server, "p", json!([{"custom": {}}])).await;
    server.send("PUT /logs/_doc/1?pipeline=p", json!({})).await.refused(400, "fuel");
    install("");
    server.send("PUT /logs/_doc/1?pipeline=p", json!({})).await.ok();
    assert_eq!(source(&server, "/logs/_doc/1").await, json!({"a": 1}));

    assert!(plugin(&["list"]).starts_with("custom\t"));
    assert!(plugin(&["remove", "custom"]).contains("in use by pipeline [p]"));
    server.call("DELETE /_ingest/pipeline/p").await.ok();
    assert_eq!([plugin(&["remove", "custom"]), plugin(&["list"])], ["removed custom\n", ""]);
}

#[tokio::test]
async fn grpc_stores_and_simulates_pipelines() {
    let server = Server::start().await;
    let mut client = Client::connect(server.grpc.clone()).await.unwrap().ingest();
    let json = json!({"processors": [{"uppercase": {"field": "f"}}]}).to_string();
    client.put_pipeline(NamedJson { name: "p".to_owned(), json: json.clone() }).await.unwrap();
    assert_eq!(client.get_pipelines(NamePatterns::default()).await.unwrap().into_inner().json["p"], json);
    let json = json!({"docs": [{"_source": {"f": "a"}}]}).to_string();
    let simulated =
        client.simulate_pipeline(SimulatePipelineRequest { name: "p".to_owned(), json, verbose: true }).await;
    assert!(simulated.unwrap().into_inner().json.contains(r#""_source":{"f":"A"}"#));
}
