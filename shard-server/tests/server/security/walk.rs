//! A user with every privilege on `logs-*`, who may also monitor the cluster, tries every route and every RPC.
//!
//! Both lists come from the server's own tables. An endpoint that refuses every request here as malformed fails the
//! test, so a new one that needs a new body must add it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use prost::Message;
use prost::encoding::bytes::encode;
use prost_types::FileDescriptorSet;
use serde_json::{Value, json};
use skerry_proto::v1::PointInTime;
use tonic::transport::{Channel, Endpoint};
use tower::ServiceExt;

use super::{ADMIN_PASSWORD, PASSWORD, add_user, as_ada, guarded};
use crate::harness::Server;

/// Every name that the user must not learn has this in it.
const HIDDEN: &str = "payroll";
/// So do the hidden index's field and its document.
const CONTENT: &str = "salar";
/// Put in the place of [`HIDDEN`], this names nothing, and must get the same answers.
const ABSENT: &str = "nothere";
const NAMES: [&str; 7] = ["payroll", "payroll-alias", "logs-1,payroll", "*", "_all", "pay*", "logs-1"];

async fn prepare(server: &Server) {
    add_user(server, json!({"cluster": ["monitor"], "indices": [{"names": "logs-*", "privileges": "all"}]})).await;
    server.load(HIDDEN, vec![json!({"salary": "salaried", "key": "salaried"}); 2]).await;
    let template = json!({"index_patterns": ["payroll-2*"], "data_stream": {}});
    server.send("PUT /_index_template/payroll-template", template).await.ok();
    server.call("PUT /_data_stream/payroll-2030").await.ok();
    server.call("PUT /payroll/_alias/payroll-alias").await.ok();
    restore_logs(server).await;
}

/// The user's own index is also behind an alias that is not theirs.
async fn restore_logs(server: &Server) {
    server.call("DELETE /logs-*?expand_wildcards=all").await.ok();
    server.load("logs-1", [json!({"key": "plain"})]).await;
    server.call("PUT /logs-1/_alias/payroll-and-logs").await.ok();
}

async fn hidden_state(server: &Server) -> [Value; 2] {
    [server.call("GET /payroll,payroll-2*").await.ok(), server.call("GET /payroll/_doc/1").await.ok()]
}

fn check_tells_nothing(request: &str, answer: &str) {
    assert!(!answer.contains(CONTENT), "{request} reads the hidden index: {answer}");
    assert!(request.contains(HIDDEN) || !answer.contains(HIDDEN), "{request} names the hidden index: {answer}");
}

/// Each method and path of the route table, but HEAD where it shares GET's handler.
fn routes() -> Vec<String> {
    let source = include_str!("../../../src/rest/routes.rs");
    let table = source.split_once("    routes! {").unwrap().1.split_once("});").unwrap().0;
    let mut routes = Vec::new();
    for entry in table.split(",\n").filter_map(|entry| Some(entry.split_once("=>")?.0)) {
        let method = entry.split_whitespace().next().unwrap();
        routes.extend(entry.split('"').skip(1).step_by(2).map(|path| format!("{method} {path}")));
    }
    routes
}

/// What might make an endpoint reach for the index `@`, or for a search that the administrator has left open.
fn bodies(scroll: &Value, point_in_time: &Value) -> Vec<String> {
    let lines = |lines: [Value; 2]| format!("{}\n{}\n", lines[0], lines[1]);
    let objects = [
        json!({"query": {"terms": {"key": {"index": "@", "id": "1", "path": "key"}}}}),
        json!({"query": {"more_like_this": {"like": [{"_index": "@", "_id": "1"}], "min_term_freq": 1}}}),
        json!({"aggs": {"indices": {"terms": {"field": "_index", "min_doc_count": 0}}}, "indices_boost": [{"@": 2}]}),
        json!({"query": {"match_all": {}}}),
        json!({"docs": [{"_index": "@", "_id": "1"}]}),
        json!({"doc": {"key": "changed"}}),
        json!({"properties": {"added": {"type": "long"}}}),
        json!({"index": {"max_result_window": 7}}),
        json!({"number_of_shards": 2}),
        json!({"text": "a"}),
        json!({"max_bytes_per_second": "1mb"}),
        json!({"aliases": {"@": {}}}),
        json!({"index": "@", "alias": "logs-stolen"}),
        json!({"actions": [{"add": {"index": "@", "alias": "logs-stolen"}}]}),
        json!({"actions": [{"add": {"index": "logs-1", "alias": "@"}}]}),
        json!({"actions": [{"remove_index": {"index": "@"}}]}),
        json!({"actions": [{"add_backing_index": {"data_stream": "logs-stream", "index": "@"}}]}),
        json!({"source": {"index": "@"}, "dest": {"index": "logs-copy"}}),
        json!({"cluster": [], "index": [{"names": ["@"], "privileges": ["read"]}]}),
        json!({"password": PASSWORD}),
        json!({"scroll_id": scroll}),
        json!({"pit": {"id": point_in_time}}),
        json!({"id": point_in_time}),
    ];
    let others = [
        String::new(),
        lines([json!({"index": {"_index": "@", "_id": "1"}}), json!({})]),
        lines([json!({"index": "@"}), json!({})]),
    ];
    others.into_iter().chain(objects.iter().map(Value::to_string)).collect()
}

/// The parameters without which some endpoints do nothing.
fn query_for(route: &str) -> &'static str {
    let needs = [
        ("/_tasks", "?detailed"),
        ("/tasks", "?detailed"),
        ("_nodes/stats", "?level=shards"),
        ("_pit", "?keep_alive=1m"),
        ("_field_caps", "?fields=*"),
        ("}/_rethrottle", "?requests_per_second=1"),
    ];
    needs.iter().find(|(end, _)| route.ends_with(end) && !route.starts_with("DELETE")).map_or("", |(_, query)| query)
}

#[tokio::test]
async fn no_route_shows_or_changes_an_index_beyond_the_users_patterns() {
    let (server, _credentials) = guarded(&[]).await;
    prepare(&server).await;
    let before = hidden_state(&server).await;
    let scroll = server.call("GET /payroll/_search?scroll=10m").await.ok()["_scroll_id"].take();
    let point_in_time = server.call("POST /payroll/_pit?keep_alive=10m").await.ok()["id"].take();
    let copy = json!({"source": {"index": HIDDEN, "size": 1}, "dest": {"index": "payroll-copy"}});
    let task = server.send("POST /_reindex?wait_for_completion=false&requests_per_second=0.001", copy).await.ok();
    let (routes, bodies) = (routes(), bodies(&scroll, &point_in_time));
    assert!(routes.len() > 100);

    let mut never_understood = Vec::new();
    for route in &routes {
        let id = if route.contains("_tasks") { task["task"].as_str().unwrap() } else { "1" };
        let second = if route.contains("_block") {
            "write"
        } else if route.contains("stats") || route.contains("state") {
            "_all"
        } else {
            "@"
        };
        let filled =
            ["{nodes}", "{sections}", "{figures}"].iter().fold(route.clone(), |it, part| it.replace(part, "_all"));
        let line = filled
            .replace("{index}", "@")
            .replace("{id}", id)
            .replace("{user}", "admin")
            .replace("{repository}", "backups")
            .replace("{snapshot}", "nightly")
            .replace("{names}", second)
            + query_for(route);
        let (mut is_understood, mut has_changed) = (false, false);
        for body in &bodies {
            for name in if line.contains('@') || body.contains('@') { &NAMES[..] } else { &NAMES[..1] } {
                let (line, body) = (line.replace('@', name), body.replace('@', name));
                let answer = as_ada(&server, &line, &body).await;
                let request = format!("{line} {body}");
                check_tells_nothing(&request, &answer.text);
                assert!(answer.status < 500, "{request}: {}", answer.text);
                is_understood |= answer.status != 400;
                has_changed |= answer.status < 300 && !line.starts_with("GET");
                if request.contains(HIDDEN) && answer.status != 201 {
                    let twin = as_ada(&server, &line.replace(HIDDEN, ABSENT), &body.replace(HIDDEN, ABSENT)).await;
                    let shape = |text: &str| text.replace(ABSENT, HIDDEN).replace(char::is_numeric, "");
                    assert_eq!((answer.status, shape(&answer.text)), (twin.status, shape(&twin.text)), "{request}");
                }
                if answer.status == 400 && *name == HIDDEN {
                    // This body is for another endpoint.
                    break;
                }
            }
        }
        never_understood.extend((!is_understood).then_some(route));
        if has_changed {
            restore_logs(&server).await;
        }
    }
    assert_eq!(never_understood, [""; 0]);
    assert_eq!(hidden_state(&server).await, before);
    server.send("POST /_search/scroll", json!({"scroll_id": scroll})).await.ok();
    server.send("POST /_search", json!({"pit": {"id": point_in_time}})).await.ok();
    assert_eq!(as_ada(&server, "GET /_count", "").await.ok()["count"], 1);
}

/// A message that names the index wherever it can, with the least else that a call needs.
fn message_naming(index: &str, files: &FileDescriptorSet, type_name: &str, depth: usize) -> Vec<u8> {
    let mut messages = files.file.iter().flat_map(|file| &file.message_type);
    let Some(message) = messages.find(|message| type_name == format!(".skerry.v1.{}", message.name())) else {
        return Vec::new();
    };
    let mut encoded = Vec::new();
    for field in &message.field {
        let value = match (field.name(), field.type_name()) {
            ("index" | "indices", "") => index.into(),
            ("id" | "texts", "") => "1".into(),
            ("put", "") => "{}".into(),
            ("mappings", "") => "{}".into(),
            ("timeout", "") => "100ms".into(),
            ("keep_alive", "") => "1m".into(),
            ("json", "") if type_name.ends_with("IndicesRequest") => r#"{"max_result_window": 7}"#.into(),
            (_, inner) if !inner.is_empty() && depth < 2 => message_naming(index, files, inner, depth + 1),
            _ => Vec::new(),
        };
        let is_telling = field.type_name().is_empty() || String::from_utf8_lossy(&value).contains(index);
        if (!value.is_empty() && is_telling) || field.name() == "remove_index" {
            encode(field.number() as u32, &value, &mut encoded);
        }
    }
    encoded
}

/// The call's status code, and all that came back, as text.
async fn call(channel: &Channel, login: &str, path: &str, message: Vec<u8>) -> (tonic::Code, String) {
    let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let request = http::Request::post(path)
        .header("content-type", "application/grpc")
        .header("authorization", format!("Basic {}", BASE64_STANDARD.encode(login)))
        .body(tonic::body::Body::new(Full::new(Bytes::from(frame))));
    let (head, body) = channel.clone().oneshot(request.unwrap()).await.unwrap().into_parts();
    let body = body.collect().await.unwrap();
    let status = tonic::Status::from_header_map(body.trailers().unwrap_or(&head.headers)).unwrap();
    (status.code(), format!("{} {}", status.message(), String::from_utf8_lossy(&body.to_bytes())))
}

#[tokio::test]
async fn no_rpc_shows_or_changes_an_index_beyond_the_users_patterns() {
    let (server, _credentials) = guarded(&[]).await;
    prepare(&server).await;
    let before = hidden_state(&server).await;
    let point_in_time = server.call("POST /payroll/_pit?keep_alive=10m").await.ok()["id"].take();
    let channel = Endpoint::from_shared(server.grpc.clone()).unwrap().connect().await.unwrap();
    let files = FileDescriptorSet::decode(skerry_proto::FILE_DESCRIPTOR_SET).unwrap();
    let (ada, admin) = (format!("ada:{PASSWORD}"), format!("admin:{ADMIN_PASSWORD}"));

    let mut never_understood = Vec::new();
    for service in files.file.iter().flat_map(|file| &file.service) {
        for method in &service.method {
            let path = format!("/skerry.v1.{}/{}", service.name(), method.name());
            let message = |index: &str| match method.input_type() {
                ".skerry.v1.PointInTime" => PointInTime { id: point_in_time.as_str().unwrap().into() }.encode_to_vec(),
                input => message_naming(index, &files, input, 0),
            };
            assert_eq!(call(&channel, "", &path, Vec::new()).await.0, tonic::Code::Unauthenticated, "{path}");
            let (code, _) = call(&channel, &admin, &path, Vec::new()).await;
            assert_ne!(code, tonic::Code::PermissionDenied, "{path} has no rule");
            let mut is_understood = false;
            for name in NAMES {
                let (code, text) = call(&channel, &ada, &path, message(name)).await;
                check_tells_nothing(&format!("{path} {name}"), &text);
                is_understood |= code != tonic::Code::InvalidArgument;
                if name.contains(HIDDEN) {
                    let (twin_code, twin_text) =
                        call(&channel, &ada, &path, message(&name.replace(HIDDEN, ABSENT))).await;
                    let shape =
                        |text: &str| text.replace(ABSENT, HIDDEN).replace(|it: char| !it.is_ascii_lowercase(), "");
                    assert_eq!(code, twin_code, "{path} {name}");
                    assert!(!text.contains(HIDDEN) || shape(&text) == shape(&twin_text), "{path}: {text}, {twin_text}");
                }
            }
            never_understood.extend((!is_understood).then_some(path));
            restore_logs(&server).await;
        }
    }
    assert_eq!(never_understood, [""; 0]);
    assert_eq!(hidden_state(&server).await, before);
    server.send("POST /_search", json!({"pit": {"id": point_in_time}})).await.ok();
    assert_eq!(call(&channel, &admin, "/skerry.v1.Admin/Unlisted", Vec::new()).await.0, tonic::Code::PermissionDenied);
}
