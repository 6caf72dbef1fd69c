use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::Server;

#[tokio::test]
async fn an_alias_confines_searches_to_its_filter_and_routes_writes() {
    let server = Server::start().await;
    let aliases = json!({"red": {"filter": {"term": {"colour": "red"}}}, "mine": {"routing": "me"}});
    server.send("PUT /paints", json!({"settings": {"number_of_shards": 4}, "aliases": aliases})).await.ok();
    server.load("paints", ["red", "red", "tan"].map(|colour| json!({"colour": colour}))).await;
    assert_eq!((server.count("red").await, server.count("red,paints").await), (2, 3));

    assert_eq!(server.send("PUT /mine/_doc/9", json!({})).await.ok()["_index"], "paints");
    assert_eq!(server.call("GET /mine/_doc/9").await.ok()["_routing"], "me");
    assert_eq!(server.call("GET /mine/_search").await.ok()["_shards"]["total"], 1);
    server.send("PUT /mine/_doc/9?routing=you", json!({})).await.refused(400, "index routing");
    server.send("PUT /typo/_doc/1?require_alias", json!({})).await.refused(404, "require_alias");
    server.send("PUT /paints/_alias/bad", json!({"filter": {"nope": {}}})).await.refused(400, "filter");
}

#[tokio::test]
async fn actions_take_effect_together_or_not_at_all() {
    let mut server = Server::start().await;
    server.load("old", [json!({})]).await;
    server.load("new", [json!({}), json!({})]).await;
    let act = async |actions: Value| server.send("POST /_aliases", json!({"actions": actions})).await;
    let writer = |index| json!({"add": {"index": index, "alias": "w", "is_write_index": true}});
    act(json!([writer("old"), writer("new")])).await.refused(400, "more than one write index");
    act(json!([writer("old"), {"remove": {"index": "*", "alias": "x", "must_exist": true}}])).await.refused(404, "[x]");
    assert_eq!(server.call("HEAD /_alias/w").await.status, 404);

    act(json!([{"add": {"index": "new", "alias": "old"}}, {"remove_index": {"index": "old"}}])).await.ok();
    server.call("PUT /old").await.refused(400, "already exists as alias");
    server.call("DELETE /old").await.refused(400, "matches an alias");
    server.crash_and_restart().await;
    assert_eq!(server.call("GET /_alias").await.ok(), json!({"new": {"aliases": {"old": {}}}}));
    server.call("DELETE /new").await.ok();
    server.call("GET /old/_count").await.refused(404, "index_not_found_exception");
}

#[tokio::test]
async fn of_rollovers_that_race_none_leaves_the_alias_with_two_write_indices() {
    let server = Server::start().await;
    let first = json!({"aliases": {"logs": {"is_write_index": true}}});
    let first = server.send("PUT /%3Clogs-%7Bnow%7Byyyy%7D%7D-1%3E", first).await.ok();
    server.load("logs", [json!({})]).await;
    let early = server.send("POST /logs/_rollover", json!({"conditions": {"max_docs": 1, "min_age": "1d"}})).await.ok();
    assert_eq!(early["conditions"], json!({"[max_docs: 1]": true, "[min_age: 1d]": false}));
    assert_eq!((&early["rolled_over"], &early["old_index"]), (&json!(false), &first["index"]));
    assert!(early["new_index"].as_str().unwrap().ends_with("-000002"));

    let roll =
        async |n| server.send(&format!("POST /logs/_rollover/next-{n}"), json!({"conditions": {"max_docs": 1}})).await;
    let answers = join_all((0..8).map(roll)).await;
    assert_eq!(answers.iter().filter(|answer| answer.json["rolled_over"] == true).count(), 1);
    assert_eq!(server.call("GET /_all").await.ok().as_object().unwrap().len(), 2);
    server.load("logs", [json!({})]).await;
    assert_eq!(server.count("logs").await, 2);
}
