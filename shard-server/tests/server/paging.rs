//! The lives of scrolls, points in time and scans.

use serde_json::{Value, json};
use skerry_proto::{Client, v1};

use crate::harness::{Server, eventually};

async fn with_numbers(count: u32) -> Server {
    let server = Server::start().await;
    server.send("PUT /i", json!({"settings": {"number_of_shards": 3}})).await.ok();
    server.load("i", (1..=count).map(|n| json!({"n": n, "parity": n % 2}))).await;
    server
}

fn numbers(page: &Value) -> Vec<u64> {
    page["hits"]["hits"].as_array().unwrap().iter().map(|hit| hit["_source"]["n"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn a_scroll_finishes_on_its_own_snapshots_after_the_index_is_resharded() {
    let server = with_numbers(9).await;
    let first = server.call("GET /i/_search?scroll=5m&size=4&sort=n").await.ok();
    let next = json!({"scroll_id": first["_scroll_id"]});
    server.send("POST /i/_reshard?wait_for_completion", json!({"number_of_shards": 2})).await.ok();
    server.call("DELETE /i/_doc/6?refresh").await.ok();
    for expected in [vec![5, 6, 7, 8], vec![9], vec![]] {
        let page = server.send("POST /_search/scroll", next.clone()).await.ok();
        assert_eq!((numbers(&page), &page["hits"]["total"]["value"]), (expected, &json!(9)));
    }
    assert_eq!(server.send("DELETE /_search/scroll", next.clone()).await.ok()["num_freed"], 3);
    server.send("POST /_search/scroll", next).await.refused(404, "search_context_missing_exception");
}

#[tokio::test]
async fn scrolls_are_bounded_and_one_that_fails_to_open_takes_no_place() {
    let server = with_numbers(3).await;
    server.send("PUT /_cluster/settings", json!({"transient": {"search.max_open_scroll_context": 1}})).await.ok();
    server.call("GET /i/_search?scroll=2d").await.refused(400, "search.max_keep_alive");
    server.call("GET /i/_search?scroll=1h&sort=absent").await.refused(400, "No mapping found for [absent]");
    eventually("a scroll opens", async || (server.call("GET /i/_search?scroll=1h").await.status == 200).then_some(()))
        .await;
    server.call("GET /i/_search?scroll=1h").await.refused(429, "search.max_open_scroll_context");
    server.call("DELETE /_search/scroll/_all").await.ok();
    let id = server.call("GET /i/_search?scroll=1h").await.ok()["_scroll_id"].take();
    server.call("DELETE /i").await.ok();
    server
        .send("POST /_search/scroll", json!({"scroll_id": id}))
        .await
        .refused(404, "search_context_missing_exception");
    server.call("GET /_search/scroll/nonsense").await.refused(400, "Cannot parse");
}

#[tokio::test]
async fn a_point_in_time_pages_through_ties_and_sees_no_later_write() {
    let server = with_numbers(20).await;
    let id = server.call("POST /i/_pit?keep_alive=1m").await.ok()["id"].take();
    server.load("i", (0..30).map(|_| json!({"n": 99, "parity": 1}))).await;
    let (mut body, mut all) = (json!({"pit": {"id": id, "keep_alive": "1m"}, "sort": "parity", "size": 3}), Vec::new());
    loop {
        let page = server.send("POST /_search", body.clone()).await.ok();
        let Some(last) = page["hits"]["hits"].as_array().unwrap().last() else { break };
        assert_eq!(page["pit_id"], id);
        body["search_after"] = last["sort"].clone();
        all.extend(numbers(&page));
    }
    all.sort_unstable();
    assert_eq!(all, (1..=20).collect::<Vec<_>>());
    server.send("POST /i/_search", body.clone()).await.refused(400, "cannot be used with point in time");
    assert_eq!(server.send("DELETE /_pit", json!({"id": id})).await.ok()["succeeded"], true);
    server.send("POST /_search", body).await.refused(404, "search_context_missing_exception");
}

#[tokio::test]
async fn a_scan_streams_every_match_in_pages() {
    let server = with_numbers(25).await;
    let client = Client::connect(&server.grpc).await.unwrap();
    let request = v1::SearchRequest { indices: vec!["i".into()], size: Some(10), ..Default::default() };
    let (mut stream, mut pages) = (client.search().scan(request).await.unwrap().into_inner(), Vec::new());
    while let Some(page) = stream.message().await.unwrap() {
        pages.push(page.hits.into_iter().map(|hit| hit.id.parse().unwrap()).collect::<Vec<u32>>());
    }
    assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), [10, 10, 5]);
    let mut ids = pages.concat();
    ids.sort_unstable();
    assert_eq!(ids, (1..=25).collect::<Vec<_>>());
}
