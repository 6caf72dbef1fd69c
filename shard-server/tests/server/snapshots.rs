use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::{Server, eventually};

const WAIT: &str = "?wait_for_completion=true";

fn documents(count: u64) -> impl Iterator<Item = Value> {
    (0..count).map(|number| json!({"number": number, "text": format!("word{number} common")}))
}

async fn register(server: &Server, name: &str, settings: Value) {
    server.send(&format!("PUT /_snapshot/{name}"), json!({"type": "fs", "settings": settings})).await.ok();
}

/// With a repository `r`, and 100 documents in three shards of `books`.
async fn start() -> Server {
    let server = Server::start().await;
    register(&server, "r", json!({"location": "r"})).await;
    server.send("PUT /books", json!({"settings": {"number_of_shards": 3}, "aliases": {"shelf": {}}})).await.ok();
    server.load("books", documents(100)).await;
    server
}

async fn take(server: &Server, name: &str) {
    assert_eq!(server.call(&format!("PUT /_snapshot/r/{name}{WAIT}")).await.ok()["snapshot"]["state"], "SUCCESS");
}

async fn restore_as(server: &Server, snapshot: &str, name: &str) -> Value {
    let body =
        json!({"indices": "books", "rename_pattern": "books", "rename_replacement": name, "include_aliases": false});
    server.send(&format!("POST /_snapshot/r/{snapshot}/_restore{WAIT}"), body).await.ok()["snapshot"]["shards"].take()
}

fn root(server: &Server) -> PathBuf {
    server.directory.path().join("data/snapshots")
}

fn files(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test]
async fn a_restored_index_has_its_documents_versions_and_routing_and_takes_writes() {
    let mut server = start().await;
    server.send("POST /books/_reshard", json!({"number_of_shards": 5})).await.ok();
    server.send("PUT /books/_doc/1", json!({"text": "never refreshed"})).await.ok();
    server.send("PUT /books/_doc/x?routing=far", json!({"new": "field"})).await.ok();
    server.call("DELETE /books/_doc/2").await.ok();
    take(&server, "s").await;
    server.call("DELETE /books/_doc/3").await.ok();

    assert_eq!(restore_as(&server, "s", "copy").await["successful"], 5);
    server.crash_and_restart().await;
    for id in ["1", "50", "x?routing=far"] {
        let mut original = server.call(&format!("GET /books/_doc/{id}")).await.ok();
        original["_index"] = "copy".into();
        assert_eq!(server.call(&format!("GET /copy/_doc/{id}")).await.ok(), original);
    }
    assert_eq!(server.call("GET /copy/_count?q=new:field").await.ok()["count"], 1);
    assert_eq!(server.send("PUT /copy/_doc/1?refresh", json!({"later": 1})).await.ok()["_version"], 3);
    assert_eq!(server.count("copy").await, 100);
}

#[tokio::test]
async fn snapshots_share_files_and_deleting_one_harms_no_other() {
    let server = start().await;
    take(&server, "a").await;
    server.send("PUT /books/_doc/more", json!({})).await.ok();
    take(&server, "b").await;
    let stats = server.call("GET /_snapshot/r/b/_status").await.ok()["snapshots"][0]["stats"].take();
    assert_eq!((&stats["incremental"]["file_count"], &stats["total"]["file_count"]), (&json!(2), &json!(5)));
    server.call("PUT /_snapshot/r/b").await.refused(400, "already exists");
    server.send("PUT /_snapshot/r/b/_clone/c", json!({"indices": "books"})).await.ok();

    server.call("DELETE /_snapshot/r/a,b").await.ok();
    restore_as(&server, "c", "copy").await;
    assert_eq!(server.count("copy").await, 101);
    server.call("DELETE /_snapshot/r/c").await.ok();
    for folder in ["files", "contents", "snapshots"] {
        assert_eq!(files(&root(&server).join("r").join(folder)), [""; 0].map(PathBuf::from));
    }
}

#[tokio::test]
async fn only_a_closed_index_is_replaced_and_it_keeps_its_aliases() {
    let server = start().await;
    take(&server, "s").await;
    server.call("PUT /books/_alias/later").await.ok();
    server.send("POST /books/_delete_by_query?refresh", json!({"query": {"match_all": {}}})).await.ok();
    let restore = format!("POST /_snapshot/r/s/_restore{WAIT}");
    server.call(&restore).await.refused(400, "open index with same name");
    server.call("POST /books/_close").await.ok();
    server.send(&restore, json!({"index_settings": {"number_of_shards": 2}})).await.refused(400, "number_of_shards");
    server.send(&restore, json!({"index_settings": {"refresh_interval": "5s"}})).await.ok();
    assert_eq!([server.count("shelf").await, server.count("later").await], [100, 100]);
    assert!(server.call("GET /books/_settings").await.text.contains("5s"));
}

#[tokio::test]
async fn a_new_cluster_gets_streams_templates_and_pipelines() {
    let old = start().await;
    old.send("PUT /_ingest/pipeline/mark", json!({"processors": [{"set": {"field": "marked", "value": 1}}]}))
        .await
        .ok();
    let settings = json!({"settings": {"default_pipeline": "mark"}});
    old.send("PUT /_index_template/t", json!({"index_patterns": "logs", "data_stream": {}, "template": settings}))
        .await
        .ok();
    let event = json!({"@timestamp": "2027-01-02"});
    old.send("POST /logs/_doc", event.clone()).await.ok();
    old.call("POST /logs/_rollover").await.ok();
    take(&old, "s").await;

    let new = Server::start_with(&["--snapshot-root", root(&old).to_str().unwrap()]).await;
    register(&new, "r", json!({"location": "r", "readonly": true})).await;
    new.call("DELETE /_snapshot/r/s").await.refused(400, "read-only");
    new.send(&format!("POST /_snapshot/r/s/_restore{WAIT}"), json!({"include_global_state": true})).await.ok();
    assert!(new.send("POST /logs/_doc?refresh", event).await.ok()["_index"].as_str().unwrap().ends_with("000002"));
    assert_eq!(new.call("GET /logs/_count?q=marked:1").await.ok()["count"], 2);
    assert_eq!(new.count("shelf").await, 100);
}

#[tokio::test]
async fn a_damaged_or_missing_file_is_named_and_never_served() {
    let server = start().await;
    take(&server, "s").await;
    let file = files(&root(&server).join("r/files")).remove(0);
    let mut bytes = fs::read(&file).unwrap();
    bytes[40] ^= 1;
    fs::write(&file, bytes).unwrap();
    let shards = restore_as(&server, "s", "copy").await;
    assert!(shards["failed"] == 1 && shards["failures"].to_string().contains("is damaged"), "{shards}");
    server.call("DELETE /_snapshot/r/s").await.refused(409, "being restored");

    fs::remove_file(file).unwrap();
    server.call("POST /books/_close").await.ok();
    server.call("POST /_snapshot/r/s/_restore").await.refused(500, "is missing");
    server.call("POST /books/_open").await.ok();
    assert_eq!(server.count("books").await, 100);
}

#[tokio::test]
async fn a_snapshot_that_is_killed_or_deleted_while_it_runs_leaves_the_repository_sound() {
    let mut server = start().await;
    take(&server, "good").await;
    let (stored, kept) = (root(&server).join("r/files"), files(&root(&server).join("r/files")).len());
    server.load("books", documents(200)).await;
    register(&server, "slow", json!({"location": "r", "max_snapshot_bytes_per_sec": "1b"})).await;

    // A node's first file waits for no turn.
    server.crash_and_restart().await;
    server.call("PUT /_snapshot/slow/killed").await.ok();
    eventually("a file is copied", async || (files(&stored).len() > kept).then_some(())).await;
    assert_eq!(server.call("GET /_snapshot/r/_current").await.ok()["snapshots"][0]["state"], "IN_PROGRESS");
    server.call("POST /_snapshot/r/_cleanup").await.refused(409, "while a snapshot runs");
    server.crash_and_restart().await;
    assert_eq!(server.call("GET /_snapshot/r/killed").await.ok()["snapshots"][0]["state"], "FAILED");
    server.call("POST /_snapshot/r/killed/_restore").await.refused(400, "has failed");

    server.call("PUT /_snapshot/slow/deleted").await.ok();
    server.call("DELETE /_snapshot/slow/deleted").await.ok();
    assert_eq!(server.call("GET /_cat/snapshots/r?h=id,status").await.text, "good   SUCCESS\nkilled FAILED\n");
    take(&server, "next").await;
    for (snapshot, count) in [("good", 100), ("next", 200)] {
        restore_as(&server, snapshot, snapshot).await;
        assert_eq!(server.count(snapshot).await, count);
    }
}

#[tokio::test]
async fn a_policy_takes_snapshots_on_its_schedule_and_expires_only_its_own() {
    let server = start().await;
    take(&server, "by-hand").await;
    let policy = |repository| json!({"schedule": "* * * * * ?", "name": "<auto-{now/d}>", "repository": repository, "retention": {"max_count": 1}});
    server.send("PUT /_slm/policy/p", policy("nowhere")).await.refused(400, "no such repository");
    server.send("PUT /_slm/policy/p", policy("r")).await.ok();
    let has_expired = async || {
        let shown = server.call("GET /_slm/policy/p").await.ok()["p"].take();
        (shown["stats"]["snapshots_deleted"].as_u64() > Some(0)).then_some(shown)
    };
    let shown = eventually("a snapshot expires", has_expired).await;
    assert!(shown["last_success"]["snapshot_name"].as_str().unwrap().starts_with("auto-20"), "{shown}");
    server.call("POST /_slm/stop").await.ok();
    let is_settled = async || (server.call("GET /_snapshot/r/_all").await.ok()["total"] == 2).then_some(());
    eventually("one of its own is left", is_settled).await;
    server.call("GET /_snapshot/r/by-hand").await.ok();
}
