use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::{Answer, BINARY, Server};

async fn with_three_books() -> Server {
    let server = Server::start().await;
    server.load("books", vec![json!({"title": "a"}); 3]).await;
    server
}

async fn only_node(server: &Server, line: &str) -> Value {
    let answer = server.call(line).await.ok();
    assert_eq!(answer["_nodes"], json!({"total": 1, "successful": 1, "failed": 0}));
    answer["nodes"].as_object().unwrap().values().next().unwrap().clone()
}

#[tokio::test]
async fn a_node_tells_what_it_holds_and_has_done() {
    let server = with_three_books().await;
    let node = only_node(&server, "GET /_nodes/stats?level=indices").await;
    assert_eq!(node["indices"]["indexing"]["index_total"], 3);
    assert_eq!(node["indices"]["indices"]["books"]["docs"]["count"], 3);
    assert_eq!(node["thread_pool"]["write"]["rejected"], 0);
    for figure in ["/fs/total/total_in_bytes", "/http/current_open", "/thread_pool/write/threads"] {
        assert!(node.pointer(figure).unwrap().as_u64().unwrap() > 0, "{figure}");
    }
    assert_eq!(node.get("jvm"), None);

    let node = only_node(&server, "GET /_nodes/_local/stats/indices/docs").await;
    assert_eq!((&node["indices"], node.get("fs")), (&json!({"docs": {"count": 3, "deleted": 0}}), None));
    server.call("GET /_nodes/stats/nonsense").await.refused(400, "[nonsense]");

    let address = only_node(&server, "GET /_nodes/http").await["http"]["publish_address"].take();
    assert_eq!(format!("http://{}", address.as_str().unwrap()), server.http);
    let cluster = server.call("GET /_cluster/stats").await.ok();
    assert_eq!((&cluster["indices"]["docs"]["count"], &cluster["nodes"]["count"]["data"]), (&json!(3), &json!(1)));
}

#[tokio::test]
async fn selectors_add_nodes_and_take_them_away() {
    let server = Server::start().await;
    for (selectors, chosen) in
        [("_master", 1), ("loc*", 1), ("data:true", 1), ("other", 0), ("_all,data:false", 0), ("zone:*", 0)]
    {
        assert_eq!(
            server.call(&format!("GET /_nodes/{selectors}")).await.ok()["_nodes"]["total"],
            chosen,
            "{selectors}"
        );
    }
}

#[tokio::test]
async fn the_tables_show_copies_segments_and_pools() {
    let server = with_three_books().await;
    for (table, text) in [
        ("allocation?h=shards,node", "1 local\n"),
        ("segments?h=index,docs.count", "books 3\n"),
        ("recovery/books?h=type,stage", "empty_store done\n"),
        ("thread_pool/sea*?h=name,rejected", "search 0\n"),
    ] {
        let answer = server.call(&format!("GET /_cat/{table}")).await;
        assert!(answer.text.starts_with(text), "{table}: {}", answer.text);
    }
}

#[tokio::test]
async fn metrics_count_requests_by_route_and_name_no_index() {
    let server = with_three_books().await;
    server.call("GET /books/_search").await.ok();
    server.call("GET /books/_nonsense").await.refused(400, "no handler");
    let text = server.call("GET /metrics").await.text;
    for line in [
        r#"skerry_http_request_duration_seconds_count{method="GET",route="/{index}/_search",status="2xx"} 1"#,
        r#"skerry_http_request_duration_seconds_count{method="other",route="other",status="4xx"} 1"#,
        r#"skerry_writes_total{operation="index"} 3"#,
        r#"skerry_pool_rejected_jobs_total{pool="write"} 0"#,
        r#"skerry_cluster_shards{state="started"} 1"#,
        "skerry_documents 3",
    ] {
        assert!(text.lines().any(|it| it == line), "{line} is not in {text}");
    }
    assert!(!text.contains("books"));
}

#[tokio::test]
async fn an_index_named_metrics_can_still_be_read() {
    let server = Server::start().await;
    server.call("PUT /metrics").await.ok();
    let as_json = server.request("GET /metrics").header("accept", "application/json");
    assert!(Answer::to(as_json).await.ok()["metrics"].is_object());
    assert!(server.call("GET /metrics?pretty").await.ok()["metrics"].is_object());
}

#[tokio::test]
async fn status_prints_health_nodes_and_indices() {
    let server = with_three_books().await;
    let output = Command::new(BINARY).args(["status", "--url", &server.http]).output().await.unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{text}");
    for start in ["Cluster skerry is ", "local ", "books "] {
        assert!(text.lines().any(|line| line.starts_with(start)), "{text}");
    }
}
