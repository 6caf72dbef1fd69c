use serde_json::{Value, json};

use crate::harness::{Server, eventually};

async fn with_numbers(count: u64) -> Server {
    let server = Server::start().await;
    server.send("PUT /from", json!({"settings": {"number_of_shards": 3}})).await.ok();
    server.load("from", (1..=count).map(|n| json!({"n": n}))).await;
    server
}

/// Starts a task that stalls after its first batch, and returns its id.
async fn stalled(server: &Server, path: &str, body: Value) -> String {
    let line = format!("POST {path}wait_for_completion=false&requests_per_second=0.001");
    let id = server.send(&line, body).await.ok()["task"].as_str().unwrap().to_owned();
    eventually("the task is throttled", async || {
        let status = server.call(&format!("GET /_tasks/{id}")).await.ok()["task"]["status"].take();
        (status["throttled_until_millis"] != 0).then_some(())
    })
    .await;
    id
}

#[tokio::test]
async fn slices_copy_each_match_once_with_its_routing_and_version() {
    let server = with_numbers(100).await;
    server.send("PUT /from/_doc/odd?routing=r&version=7&version_type=external&refresh", json!({"n": 99})).await.ok();
    let source = json!({"index": "from", "size": 7, "query": {"range": {"n": {"gt": 20}}}});
    let reindex = json!({"source": source, "dest": {"index": "to", "version_type": "external"}});
    assert_eq!(server.send("POST /_reindex?slices=4&refresh", reindex.clone()).await.ok()["created"], 81);
    assert_eq!(server.count("to").await, 81);
    let odd = server.call("GET /to/_doc/odd?routing=r").await.ok();
    assert_eq!((&odd["_routing"], &odd["_version"]), (&json!("r"), &json!(7)));

    let again = server.send("POST /_reindex", reindex).await;
    assert_eq!((again.status, &again.json["version_conflicts"]), (409, &json!(7)));
    let circle = json!({"source": {"index": "fr*"}, "dest": {"index": "from"}});
    server.send("POST /_reindex", circle).await.refused(400, "cannot write into an index its reading from");
    assert_eq!(server.call("GET /_stats/search").await.ok()["_all"]["total"]["search"]["open_contexts"], 0);
}

#[tokio::test]
async fn a_document_that_changed_since_the_search_is_left_alone() {
    let server = with_numbers(10).await;
    let everything = json!({"query": {"match_all": {}}, "sort": "n", "conflicts": "proceed"});
    let id = stalled(&server, "/from/_delete_by_query?scroll_size=2&refresh&", everything).await;
    server.send("PUT /from/_doc/9", json!({"n": "90"})).await.ok();
    server.call(&format!("GET /_tasks/{id}?wait_for_completion&timeout=1ms")).await.refused(408, "timeout_exception");
    server.call(&format!("POST /_delete_by_query/{id}/_rethrottle?requests_per_second=-1")).await.ok();
    let response = server.call(&format!("GET /_tasks/{id}?wait_for_completion")).await.ok()["response"].take();
    assert_eq!((&response["deleted"], &response["version_conflicts"]), (&json!(9), &json!(1)));
    assert_eq!(server.call("GET /from/_search").await.ok()["hits"]["hits"][0]["_source"], json!({"n": "90"}));
}

#[tokio::test]
async fn a_cancelled_task_stops_and_tells_how_far_it_came() {
    let server = with_numbers(10).await;
    let id = stalled(&server, "/from/_update_by_query?scroll_size=3&", json!({})).await;
    let listed = server.call("GET /_tasks?actions=*byquery&detailed&group_by=parents").await.ok();
    assert_eq!(listed["tasks"][&id]["description"], "update-by-query [from]");
    server.call(&format!("POST /_tasks/{id}/_cancel?wait_for_completion")).await.ok();
    let response = server.call(&format!("GET /_tasks/{id}")).await.ok()["response"].take();
    assert_eq!([&response["total"], &response["updated"]], [10, 3]);
    assert_eq!(response["canceled"], "by user request");
    assert_eq!(server.call("GET /_tasks?actions=*byquery").await.ok(), json!({"nodes": {}}));
}

#[tokio::test]
async fn conflicts_do_not_count_towards_max_docs() {
    let server = with_numbers(10).await;
    server.load("to", [json!({}), json!({}), json!({})]).await;
    let (source, dest) = (json!({"index": "from", "sort": "n"}), json!({"index": "to", "op_type": "create"}));
    let reindex = json!({"source": source, "dest": dest, "conflicts": "proceed", "max_docs": 4});
    let response = server.send("POST /_reindex", reindex).await.ok();
    assert_eq!([&response["created"], &response["version_conflicts"]], [4, 3]);
}
