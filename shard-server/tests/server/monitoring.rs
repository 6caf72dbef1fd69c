use std::collections::BTreeSet;
use std::process::Stdio;

use serde_json::{Value, json};
use skerry_proto::{Client, v1};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::harness::{Answer, BINARY, Server, eventually};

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
#[tokio::test]
async fn the_slow_log_keeps_what_passes_a_threshold_with_its_clients_id() {
    let server = with_three_books().await;
    let thresholds = json!({
        "search.slowlog.threshold": {"query.warn": "0ms", "fetch.info": "-1"},
        "indexing.slowlog": {"threshold.index.info": "0ms", "source": 9},
    });
    server.send("PUT /books/_settings", thresholds).await.ok();
    let tagged = |line| server.request(line).header("x-opaque-id", "by-rest");
    Answer::to(tagged("PUT /books/_doc/4").json(&json!({"title": "long"}))).await.ok();
    Answer::to(tagged("GET /books/_search").json(&json!({"size": 1}))).await.ok();
    let search =
        v1::SearchRequest { indices: vec!["books".into()], json: r#"{"size":2}"#.into(), ..Default::default() };
    let mut search = tonic::Request::new(search);
    search.metadata_mut().insert("x-opaque-id", "by-grpc".parse().unwrap());
    Client::connect(server.grpc.clone()).await.unwrap().search().search(search).await.unwrap();
    server.call("GET /books/_count?q=a").await.ok();

    let entries = only_node(&server, "GET /_nodes/slow_log?index=books").await["entries"].take();
    let shown = |entry: &Value| json!([entry["kind"], entry["level"], entry["source"], entry["opaque_id"]]);
    let expected = json!([
        ["query", "warn", "q=a", null],
        ["query", "warn", r#"{"size":2}"#, "by-grpc"],
        ["query", "warn", r#"{"size":1}"#, "by-rest"],
        ["index", "info", r#"{"title":"#, "by-rest"],
    ]);
    assert_eq!(entries.as_array().unwrap().iter().map(shown).collect::<Value>(), expected);
    assert!(server.log().lines().any(|line| line.contains("WARN") && line.contains(r#"opaque_id="by-grpc""#)));
    server.call("GET /_nodes/slow_log?index=absent").await.refused(404, "[absent]");
}

#[tokio::test]
async fn history_and_the_slow_log_show_a_user_only_their_own_indices() {
    let credentials = TempDir::new().unwrap();
    for file in ["username", "password"] {
        std::fs::write(credentials.path().join(file), "administrator").unwrap();
    }
    let mut server = Server::start_with(&["--credentials-dir", credentials.path().to_str().unwrap()]).await;
    server.login = Some(("administrator", "administrator"));
    let grants =
        json!([{"names": "read", "privileges": ["monitor", "read"]}, {"names": "seen", "privileges": "monitor"}]);
    server.send("PUT /_security/role/hers", json!({"cluster": ["monitor"], "indices": grants})).await.ok();
    server.send("PUT /_security/user/ada", json!({"password": "her-password", "roles": ["hers"]})).await.ok();
    let thresholds = json!({"settings": {"search.slowlog.threshold": {"query.warn": "0ms", "fetch.info": "-1"}}});
    for (index, docs) in [("read", 1), ("seen", 2), ("hidden", 4)] {
        server.send(&format!("PUT /{index}"), thresholds.clone()).await.ok();
        server.load(index, vec![json!({}); docs]).await;
        server.call(&format!("GET /{index}/_search?size=0")).await.ok();
    }
    let newest = async |server: &Server, query: &str| {
        only_node(server, &format!("GET /_nodes/history{query}")).await["samples"].as_array().unwrap().last().cloned()
    };
    let has_all = |sample: &Value| sample["query_total"] == 3 && sample["search_requests"] == 3;
    let all = eventually("a sample is taken", async || newest(&server, "").await.filter(has_all)).await;
    assert_eq!([&all["docs"], &all["index_total"], &all["write_requests"]], [7, 7, 3]);
    assert!(all["disk_used_in_bytes"].as_u64().unwrap() <= all["disk_total_in_bytes"].as_u64().unwrap());

    server.login = Some(("ada", "her-password"));
    assert_eq!(newest(&server, "").await.unwrap()["docs"], 3);
    assert_eq!(newest(&server, "?index=seen").await.unwrap()["docs"], 2);
    let entries = only_node(&server, "GET /_nodes/_local/slow_log").await["entries"].take();
    let shown = entries.as_array().unwrap().iter().map(|entry| json!([entry["index"], entry["source"]]));
    assert_eq!(shown.collect::<Value>(), json!([["seen", null], ["read", "size=0"]]));
    for path in ["history?index=hidden", "history?index=absent", "slow_log?index=hidden", "slow_log?index=absent"] {
        server.call(&format!("GET /_nodes/{path}")).await.refused(403, "security_exception");
    }
}

#[tokio::test]
async fn the_log_can_be_json() {
    let data = TempDir::new().unwrap();
    let mut command = Command::new(BINARY);
    command.args(["serve", "--http=127.0.0.1:0", "--grpc=127.0.0.1:0", "--log=info", "--log-format=json", "--data"]);
    let mut node = command.arg(data.path()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(node.stderr.take().unwrap()).lines();
    loop {
        let event: Value = serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap();
        if event["message"] == "serving" {
            assert_eq!((&event["level"], &event["tls"]), (&json!("INFO"), &json!(false)));
            return;
        }
    }
}

#[tokio::test]
async fn every_metric_that_the_alerts_and_the_dashboard_use_exists() {
    let server = with_three_books().await;
    server.send("PUT /_snapshot/r", json!({"type": "fs", "settings": {"location": "r"}})).await.ok();
    server.send("PUT /_slm/policy/p", json!({"schedule": "0 0 0 1 1 ?", "name": "s", "repository": "r"})).await.ok();
    server.send("POST /books/_reshard?wait_for_completion", json!({"number_of_shards": 2})).await.ok();
    let absent = v1::CountRequest { indices: vec!["absent".into()], ..Default::default() };
    Client::connect(server.grpc.clone()).await.unwrap().search().count(absent).await.unwrap_err();
    let counted = [
        r#"skerry_grpc_request_duration_seconds_count{service="skerry.v1.Search",method="Count",code="NOT_FOUND"} 1"#,
        r#"skerry_reshards_total{outcome="done"} 1"#,
        r#"skerry_snapshot_policy_failures_total{policy="p"} 0"#,
        "skerry_replication_lag_operations 0",
    ];
    let has_all = |text: &String| counted.iter().all(|line| text.lines().any(|it| it == *line));
    let text =
        eventually("all is counted", async || Some(server.call("GET /metrics").await.text).filter(has_all)).await;

    let dashboard = include_str!("../../../charts/skerry-operator/files/dashboard.json");
    serde_json::from_str::<Value>(dashboard).unwrap();
    let names = |text: &str| -> BTreeSet<String> {
        let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        words.filter(|word| word.starts_with("skerry_")).map(str::to_owned).collect()
    };
    let served = names(&text.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n"));
    let used = names(&[dashboard, include_str!("../../../charts/skerry-operator/files/alerts.yaml")].concat());
    // Linux alone tells these.
    let is_expected =
        |name: &&String| cfg!(target_os = "linux") || !(name.contains("process") || name.contains("memory"));
    assert!(used.len() > 20);
    assert_eq!(used.difference(&served).filter(is_expected).collect::<Vec<_>>(), [""; 0]);
}
