//! Each limit of docs/limits.md lets a request just within it pass, and refuses one past it by name.

use std::io::Write;

use flate2::write::GzEncoder;
use futures::{TryStreamExt, stream};
use serde_json::{Value, json};
use skerry_proto::{Client, v1};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::Code;

use crate::harness::{Answer, Server, eventually};

/// Opens a connection, and sends this much of a request.
async fn begin(server: &Server, text: &str) -> TcpStream {
    let mut connection = TcpStream::connect(server.http.trim_start_matches("http://")).await.unwrap();
    connection.write_all(text.as_bytes()).await.unwrap();
    connection
}

fn head(line: &str, length: usize) -> String {
    format!("{line} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n")
}

/// All that the server sends until it closes the connection.
async fn rest_of(mut connection: TcpStream) -> String {
    let mut bytes = Vec::new();
    // A connection that is closed with unread bytes is reset.
    connection.read_to_end(&mut bytes).await.ok();
    String::from_utf8_lossy(&bytes).into_owned()
}

async fn node_figure(server: &Server, pointer: &str) -> u64 {
    let nodes = server.call("GET /_nodes/stats").await.ok()["nodes"].take();
    nodes.as_object().unwrap().values().next().unwrap().pointer(pointer).unwrap().as_u64().unwrap()
}

async fn until_drawn(server: &Server, is_wanted: impl Fn(u64) -> bool) {
    let drawn = async || node_figure(server, "/breakers/request/estimated_size_in_bytes").await;
    eventually("the memory drawn is as expected", async || is_wanted(drawn().await).then_some(())).await;
}

/// A document of about this many KiB that costs little to index.
fn padded(kibibytes: usize) -> Value {
    json!({"padding": "x".repeat(kibibytes << 10)})
}

async fn with_little_memory() -> Server {
    let server = Server::start_with(&["--request-memory=8mb"]).await;
    server.send("PUT /i", json!({"mappings": {"dynamic": false}})).await.ok();
    server
}

fn grpc_bulk(documents: usize, document: &Value) -> v1::BulkRequest {
    let put = v1::Operation { action: Some(v1::operation::Action::Put(document.to_string())), ..Default::default() };
    v1::BulkRequest { index: "i".into(), operations: vec![put; documents], options: None }
}

#[tokio::test]
async fn the_shape_of_a_request_is_bounded() {
    let server = Server::start().await;
    server.load("i", [json!({"text": "a", "n": 1})]).await;
    let nested = |depth, inner: Value, wrap: fn(Value) -> Value| (1..depth).fold(inner, |inner, _| wrap(inner));
    let search = "POST /i/_search";
    /// A request, its body by size, a size within the limit, one past it, and what the refusal names.
    type Case<'a> = (&'a str, &'a dyn Fn(usize) -> Value, usize, usize, &'a str);
    let cases: [Case; 9] = [
        ("PUT /i/_doc/2", &|n| json!({"n": nested(n, json!(1), |it| json!([it]))}), 100, 101, "100 deep"),
        (
            search,
            &|n| json!({"query": nested(n, json!({"match_all": {}}), |it| json!({"bool": {"must": it}}))}),
            30,
            31,
            "[30]",
        ),
        (
            search,
            &|n| json!({"query": {"match": {"text": (0..n).map(|it| format!("{it} ")).collect::<String>()}}}),
            4000,
            4097,
            "4096",
        ),
        (
            search,
            &|n| json!({"query": {"terms": {"n": (0..n).collect::<Vec<_>>()}}}),
            65_536,
            65_537,
            "max_terms_count",
        ),
        (search, &|n| json!({"query": {"regexp": {"text": "a".repeat(n)}}}), 200, 1001, "max_regex_length"),
        (search, &|n| json!({"query": {"regexp": {"text": format!("[ab]*a[ab]{{{n}}}")}}}), 5, 30, "states"),
        (search, &|n| json!({"from": n, "size": 0}), 10_000, 10_001, "max_result_window"),
        (
            search,
            &|n| json!({"aggs": {"a": {"histogram": {"field": "n", "interval": 1, "extended_bounds": {"min": 1, "max": n}}}}}),
            65_536,
            65_537,
            "max_buckets",
        ),
        ("PUT /wide/_doc/1", &|n| (0..n).map(|it| (format!("f{it}"), it)).collect(), 1000, 1001, "total fields [1000]"),
    ];
    for (line, body, within, past, name) in cases {
        server.send(line, body(within)).await.ok();
        server.send(line, body(past)).await.refused(400, name);
    }
    let deep = format!("{{\"query\":{}", "[".repeat(100_000));
    Answer::to(server.request(search).header("content-type", "application/json").body(deep)).await.refused(400, "128");
}

#[tokio::test]
async fn shards_and_scrolls_are_bounded() {
    let server = Server::start().await;
    let limits = json!({"cluster.max_shards_per_node": 3, "search.max_open_scroll_context": 1});
    server.send("PUT /_cluster/settings", json!({"persistent": limits})).await.ok();
    server.send("PUT /a", json!({"settings": {"number_of_shards": 2}})).await.ok();
    server.send("PUT /b", json!({"settings": {"number_of_shards": 2}})).await.refused(400, "max_shards_per_node");
    server.send("PUT /b/_doc/1", json!({})).await.ok();
    server.send("PUT /c/_doc/1", json!({})).await.refused(400, "max_shards_per_node");
    server.send("POST /b/_reshard", json!({"number_of_shards": 2})).await.refused(400, "max_shards_per_node");

    server.call("GET /b/_search?scroll=10m").await.ok();
    server.call("GET /b/_search?scroll=10m").await.refused(429, "max_open_scroll_context");
}

#[tokio::test]
async fn a_body_is_bounded_as_it_is_announced_and_as_it_is_unpacked() {
    let server = Server::start_with(&["--request-memory=64mb"]).await;
    let answer = rest_of(begin(&server, &head("POST /_bulk", (100 << 20) + 1)).await).await;
    assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("[100mb]"), "{answer}");
    let answer = rest_of(begin(&server, &format!("GET / HTTP/1.1\r\nPadding: {}", "x".repeat(96 << 10))).await).await;
    assert!(answer.starts_with("HTTP/1.1 431"), "{answer}");

    let mut mebibyte = GzEncoder::new(Vec::new(), flate2::Compression::best());
    mebibyte.write_all(&vec![b'x'; 1 << 20]).unwrap();
    let request = server.request("POST /_bulk").header("content-type", "application/json");
    let gibibyte = request.header("content-encoding", "gzip").body(mebibyte.finish().unwrap().repeat(1024));
    Answer::to(gibibyte).await.refused(413, "--request-memory");
    until_drawn(&server, |bytes| bytes == 0).await;
}

#[tokio::test]
async fn a_bulk_is_refused_with_429_while_others_have_the_memory_and_passes_afterwards() {
    let server = with_little_memory().await;
    let grpc = Client::connect(server.grpc.clone()).await.unwrap();
    let bulk = async || server.send_lines("POST /i/_bulk?refresh", [json!({"index": {}}), padded(1000)]).await;
    let hog = begin(&server, &(head("POST /i/_bulk", 1600 << 10) + &"x".repeat(1500 << 10))).await;
    until_drawn(&server, |bytes| bytes > 5900 << 10).await;

    bulk().await.refused(429, "es_rejected_execution_exception");
    // Like most shippers, this one sends all of its body before it reads.
    let mut blunt = begin(&server, &(head("POST /i/_bulk", 20 << 20) + &"x".repeat(20 << 20))).await;
    blunt.write_all(head("POST /i/_bulk", 1 << 20).as_bytes()).await.unwrap();
    let answers = rest_of(blunt).await;
    assert!(answers.starts_with("HTTP/1.1 413") && answers.contains("HTTP/1.1 429"), "{answers}");
    let refusal = grpc.documents().bulk(grpc_bulk(1, &padded(1000))).await.unwrap_err();
    assert!(refusal.code() == Code::ResourceExhausted && refusal.message().contains("--request-memory"), "{refusal}");
    server.send("PUT /i/_doc/small", padded(100)).await.ok();

    drop(hog);
    until_drawn(&server, |bytes| bytes == 0).await;
    assert_eq!(bulk().await.ok()["errors"], false);
    assert_eq!(server.count("i").await, 2);
    assert_eq!(node_figure(&server, "/breakers/request/tripped").await, 4);
}

#[tokio::test]
async fn a_request_is_weighed_by_what_it_is_parsed_into() {
    let server = with_little_memory().await;
    let tiny = std::iter::repeat_n([json!({"index": {}}), json!({})], 10_000).flatten();
    server.send_lines("POST /i/_bulk", tiny).await.refused(413, "--request-memory");
    server.send("POST /i/_search", json!({"sort": vec![0; 100_000]})).await.refused(413, "--request-memory");

    let grpc = Client::connect(server.grpc.clone()).await.unwrap();
    let refusal = grpc.documents().bulk(grpc_bulk(20_000, &json!({}))).await.unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    // A stream draws for one message at a time.
    let answers = grpc.documents().stream_bulk(stream::iter(vec![grpc_bulk(1, &padded(500)); 8])).await.unwrap();
    assert_eq!(answers.into_inner().try_collect::<Vec<_>>().await.unwrap().len(), 8);
}

#[tokio::test]
async fn an_answer_draws_on_the_memory_too() {
    let server = with_little_memory().await;
    for id in 0..10 {
        server.send(&format!("PUT /i/_doc/{id}?refresh"), padded(500)).await.ok();
    }
    server.call("GET /i/_search?size=2").await.ok();
    server.call("GET /i/_search?filter_path=took").await.refused(413, "--request-memory");
    let documents = server.send("GET /i/_mget", json!({"ids": vec![1; 100]})).await.ok();
    assert_eq!(documents["docs"][99]["error"]["type"], "content_too_long_exception");
    let searches = std::iter::repeat_n([json!({}), json!({"size": 1})], 20).flatten();
    let answers = server.send_lines("GET /i/_msearch?max_concurrent_searches=1", searches).await.ok();
    assert_eq!(answers["responses"][0]["status"], 200);
    assert!(answers["responses"][19]["error"].to_string().contains("--request-memory"));
}

#[tokio::test]
async fn a_connection_past_the_limit_is_told_so_and_probes_still_pass() {
    let server = Server::start_with(&["--max-connections=1"]).await;
    let mut first = begin(&server, &head("GET /", 0)).await;
    first.read_u8().await.unwrap();
    server.call("GET /").await.refused(429, "--max-connections");
    server.call("GET /_skerry/live").await.ok();
    drop(first);
    eventually("there is room", async || (server.call("GET /").await.status == 200).then_some(())).await;
}

#[tokio::test]
async fn a_client_that_stalls_is_given_up_on() {
    let server = Server::start_with(&["--client-timeout=1s"]).await;
    let silent = begin(&server, "").await;
    let mut in_later_headers = begin(&server, &head("GET /", 0)).await;
    in_later_headers.read_u8().await.unwrap();
    in_later_headers.write_all(b"GET / HTTP/1.1\r\nHo").await.unwrap();
    let in_body = begin(&server, &(head("POST /_bulk", 100) + "{")).await;
    assert_eq!(rest_of(silent).await, "");
    assert_eq!(rest_of(in_later_headers).await.matches("200 OK").count(), 1);
    let answer = rest_of(in_body).await;
    assert!(answer.starts_with("HTTP/1.1 408") && answer.contains("--client-timeout"), "{answer}");
}

#[tokio::test]
async fn a_client_that_hangs_up_cancels_its_search() {
    let server = Server::start().await;
    let words = |document| (0..100).map(|word| format!("w{document}x{word}y ")).collect::<String>();
    server.load("i", (0..300).map(|document| json!({"text": words(document)}))).await;
    // Each pattern reads every word, which takes very long in all.
    let patterns: Vec<_> = (0..3000).map(|it| json!({"wildcard": {"text": format!("*{it}?*z")}})).collect();
    let body = json!({"query": {"bool": {"should": patterns}}}).to_string();
    let connection = begin(&server, &(head("POST /i/_search", body.len()) + &body)).await;

    let searches = async |wanted| (node_figure(&server, "/thread_pool/search/active").await == wanted).then_some(());
    eventually("the search runs", async || searches(1).await).await;
    drop(connection);
    eventually("the search ends", async || searches(0).await).await;
    assert_eq!(node_figure(&server, "/indices/search/query_cancelled_total").await, 1, "it ran to its end");
}
