use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::harness::{Answer, Server};

#[tokio::test]
async fn elastic_clients_get_the_headers_and_the_version_that_they_look_for() {
    let server = Server::start_with(&["--reported-version", "9.2.0"]).await;
    let vendor = "application/vnd.elasticsearch+json; compatible-with=9";
    let about = Answer::to(server.request("GET /").header("accept", vendor).header("x-opaque-id", "me")).await;
    assert_eq!(about.headers["content-type"], "application/vnd.elasticsearch+json;compatible-with=9");
    assert_eq!(about.headers["x-opaque-id"], "me");
    assert_eq!(about.ok()["version"]["number"], "9.2.0");
    assert_eq!(server.call("GET /missing").await.headers["x-elastic-product"], "Elasticsearch");

    let table = |accepted| Answer::to(server.request("GET /_cat/nodes?h=name").header("accept", accepted));
    assert_eq!(table(format!("text/plain,{vendor}")).await.text, "local\n");
    assert_eq!(table(vendor.to_owned()).await.ok(), json!([{"name": "local"}]));
}

#[tokio::test]
async fn a_shippers_bulk_may_be_gzipped_typed_and_loosely_spaced() {
    let server = Server::start().await;
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    let action = r#"{"create":{"_index":"logs","_type":"_doc"}}"#;
    write!(packed, "{action}\n{{}}\n\n{action}\r\n{{}}").unwrap();
    let request = server.request("POST /_bulk/?filter_path=errors,items.*.status").body(packed.finish().unwrap());
    let request = request.header("content-type", "application/json; charset=utf-8").header("content-encoding", "gzip");
    let item = r#"{"create":{"status":201}}"#;
    assert_eq!(Answer::to(request).await.text, format!(r#"{{"errors":false,"items":[{item},{item}]}}"#));
}

#[tokio::test]
async fn only_a_get_may_have_its_body_in_the_url() {
    let server = Server::start().await;
    server.load("i", [json!({"n": 1}), json!({"n": 2})]).await;
    let source = r#"source={"query":{"term":{"n":2}}}&source_content_type=application/json"#;
    assert_eq!(server.call(&format!("GET /i/_count?{source}")).await.ok()["count"], 1);
    assert_eq!(server.call(&format!("POST /i/_delete_by_query?{source}")).await.status, 400);
}

#[tokio::test]
async fn what_is_not_understood_is_refused_by_name() {
    let server = Server::start().await;
    server.call("PUT /i?colour=red").await.refused(400, "[colour]");
    server.send("PUT /i", json!({"setings": {}})).await.refused(400, "setings");
    server.call("GET /_ml/info").await.refused(400, "Skerry does not have this endpoint");
    server.call("DELETE /_search").await.refused(405, "allowed");
    let form = server.request("PUT /i").header("content-type", "text/plain").body("{}");
    Answer::to(form).await.refused(406, "text/plain");
    assert_eq!(server.call("HEAD /i").await.status, 404);
}
