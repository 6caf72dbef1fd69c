use serde_json::json;

use crate::harness::{Server, eventually};

#[tokio::test]
async fn the_only_node_may_stop_with_downtime_and_cannot_be_drained() {
    let server = Server::start().await;
    server.send("PUT /ferns/_doc/1", json!({})).await.ok();
    let name = server.call("GET /").await.ok()["name"].as_str().unwrap().to_owned();

    let drain = server.send("PUT /_cluster/drain", json!({"nodes": [name]})).await.ok();
    assert!(drain["refused"].as_str().unwrap().starts_with("index [ferns] needs 2 copies"), "{drain}");
    let drain = server.send("PUT /_cluster/drain", json!({"nodes": ["later"]})).await.ok();
    assert_eq!(drain, json!({"acknowledged": true, "refused": null}));

    let disruption = server.call("GET /_cluster/disruption").await.ok();
    let node = &disruption["nodes"][&name];
    assert_eq!((&disruption["draining"], &node["copies"]), (&json!(["later"]), &json!(1)));
    assert_eq!((&node["may_stop"], &node["downtime"][0]["index"]), (&json!(true), &json!("ferns")));
}

#[tokio::test]
async fn a_filter_that_no_node_meets_is_explained_and_can_be_lifted() {
    let server = Server::start().await;
    let requiring = |attribute: &str, value| json!({format!("index.routing.allocation.require.{attribute}"): value});
    server.send("PUT /ferns", json!({"settings": requiring("rack", json!("a"))})).await.refused(400, "a node has only");
    server.send("PUT /ferns?wait_for_active_shards=0", json!({"settings": requiring("zone", json!("a"))})).await.ok();
    let explained = server.call("GET /_cluster/allocation/explain").await.ok();
    assert!(explained["allocate_explanation"].as_str().unwrap().contains("the index's filters"), "{explained}");
    server.send("PUT /ferns/_settings", requiring("zone", json!(null))).await.ok();
    server.send("PUT /ferns/_doc/1", json!({})).await.ok();
}

#[tokio::test]
async fn a_disk_past_the_flood_stage_refuses_writes_until_there_is_room() {
    let server = Server::start().await;
    server.send("PUT /ferns/_doc/1", json!({})).await.ok();
    for (free, status) in [(json!("1000pb"), 429), (json!(null), 200)] {
        let settings = json!({"persistent": {"cluster.routing.allocation.disk.watermark.flood_stage": free}});
        server.send("PUT /_cluster/settings", settings).await.ok();
        let answers = async || (server.send("PUT /ferns/_doc/1", json!({})).await.status == status).then_some(());
        eventually("the watermark applies", answers).await;
    }
}
