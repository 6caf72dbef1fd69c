use serde_json::{Value, json};

use crate::harness::{Server, eventually};

async fn start(phases: Value) -> Server {
    let server = Server::start().await;
    server.send("PUT /_cluster/settings", json!({"persistent": {"indices.lifecycle.poll_interval": "1s"}})).await.ok();
    server.send("PUT /_ilm/policy/p", json!({"policy": {"phases": phases}})).await.ok();
    server
}

async fn until_explained(server: &Server, index: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    let explain = async || server.call(&format!("GET /{index}/_ilm/explain")).await.ok()["indices"][index].take();
    eventually("the index moves on", async || Some(explain().await).filter(&wanted)).await
}

#[tokio::test]
async fn a_stream_rolls_over_cools_and_expires() {
    let mut phases = json!({
        "hot": {"actions": {"rollover": {"max_docs": 2}}},
        "warm": {"actions": {"readonly": {}, "forcemerge": {"max_num_segments": 1}}},
        "delete": {"min_age": "1d", "actions": {"delete": {}}},
    });
    let mut server = start(phases.clone()).await;
    let template =
        json!({"index_patterns": "logs", "data_stream": {}, "template": {"settings": {"lifecycle.name": "p"}}});
    server.send("PUT /_index_template/logs", template).await.ok();
    let event = || json!({"@timestamp": "2027-01-02T00:00:00Z"});
    let first = server.send("POST /logs/_doc?refresh", event()).await.ok()["_index"].as_str().unwrap().to_owned();
    server.send("POST /logs/_doc?refresh", event()).await.ok();

    until_explained(&server, &first, |it| it["phase"] == "warm" && it["step"] == "complete").await;
    let settings = server.call(&format!("GET /{first}/_settings?flat_settings")).await.text;
    assert!(settings.contains(r#""data_warm,"#) && settings.contains(r#""index.blocks.write":"true""#), "{settings}");
    assert_eq!(server.call(&format!("GET /{first}/_stats")).await.ok()["_all"]["primaries"]["segments"]["count"], 1);
    assert_ne!(server.send("POST /logs/_doc?refresh", event()).await.ok()["_index"], first);
    server.call("DELETE /_ilm/policy/p").await.refused(400, "in use");

    server.crash_and_restart().await;
    phases["delete"]["min_age"] = "1ms".into();
    server.send("PUT /_ilm/policy/p", json!({"policy": {"phases": phases}})).await.ok();
    eventually("it expires", async || (server.call(&format!("GET /{first}")).await.status == 404).then_some(())).await;
    assert_eq!(server.count("logs").await, 1);
}

#[tokio::test]
async fn an_index_that_cannot_roll_over_says_why_and_is_kept() {
    let server =
        start(json!({"hot": {"actions": {"rollover": {"max_docs": 1}}}, "delete": {"actions": {"delete": {}}}})).await;
    server
        .send("PUT /logs-000001", json!({"settings": {"lifecycle": {"name": "p", "rollover_alias": "logs"}}}))
        .await
        .ok();
    server.load("logs-000001", [json!({})]).await;
    let explained = until_explained(&server, "logs-000001", |it| it["step"] == "ERROR").await;
    assert!(explained["step_info"]["reason"].as_str().unwrap().contains("rollover_alias"));

    server.call("PUT /logs-000001/_alias/logs").await.ok();
    eventually("it expires", async || (server.call("GET /logs-000001").await.status == 404).then_some(())).await;
    assert_eq!(server.send("POST /logs/_doc", json!({})).await.ok()["_index"], "logs-000002");
}
