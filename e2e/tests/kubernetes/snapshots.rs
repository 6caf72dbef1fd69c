//! Snapshots of a cluster under load, on a real S3-compatible server.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use serde_json::{Value, json};
use skerry_e2e::{Connection, ObjectStorage, Processes, wait_for};

const LOADED: usize = 20_000;

fn state(connection: &Connection, snapshot: &str) -> Result<Value, String> {
    Ok(connection.try_call(&format!("GET /_snapshot/s3/{snapshot}"), "")?["snapshots"][0]["state"].take())
}

/// Returns how many numbered writes had been acknowledged when the snapshot began.
fn snapshot_under_load(members: &Processes, name: &str, acknowledged: &AtomicU64) -> u64 {
    let (writer, taker, is_done) = (members.connect(1), members.connect(2), AtomicBool::new(false));
    thread::scope(|scope| {
        let writing = scope.spawn(|| {
            while !is_done.load(SeqCst) {
                let number = acknowledged.load(SeqCst);
                // New fields keep coming, so the snapshot's mapping must keep up with its segments.
                let document = json!({"number": number, format!("field{}", number / 20 % 500): "text"});
                if writer.try_call(&format!("PUT /ledger/_doc/{number}"), &document.to_string()).is_ok() {
                    acknowledged.store(number + 1, SeqCst);
                }
            }
        });
        let first = acknowledged.load(SeqCst);
        while acknowledged.load(SeqCst) < first + 100 && !writing.is_finished() {
            thread::sleep(std::time::Duration::from_millis(10));
        }
        let before = acknowledged.load(SeqCst);
        let taken = taker.try_call(&format!("PUT /_snapshot/s3/{name}?wait_for_completion=true"), "");
        is_done.store(true, SeqCst);
        assert_eq!(taken.unwrap()["snapshot"]["state"], "SUCCESS");
        before
    })
}

#[test]
#[ignore = "needs Kubernetes and SeaweedFS"]
fn a_snapshot_under_load_restores_into_an_empty_cluster_and_a_killed_one_harms_nothing() {
    let (mut members, storage) = (Processes::members("snapshots"), ObjectStorage::start());
    let (connection, acknowledged) = (members.connect(1), AtomicU64::new(0));
    connection.create_index("ledger", 1, json!({"number": {"type": "long"}}));
    let filler = |tag: &str| (0..LOADED).map(|n| json!({"text": format!("{tag} {n}")}).to_string()).collect::<Vec<_>>();
    connection.load("ledger", &filler("early"));
    connection.call("PUT /_snapshot/s3", &storage.repository(json!({"base_path": "a/b"})));
    snapshot_under_load(&members, "first", &acknowledged);

    connection.load("ledger", &filler("late"));
    let slow = storage.repository(json!({"base_path": "a/b", "max_snapshot_bytes_per_sec": "1kb"}));
    connection.call("PUT /_snapshot/slow", &slow);
    members.connect(0).call("PUT /_snapshot/slow/killed", "");
    assert_eq!(state(&connection, "killed"), Ok("IN_PROGRESS".into()));
    thread::sleep(std::time::Duration::from_secs(2));
    members.stop(0, "KILL");
    members.start(0);
    connection.await_green();
    wait_for("the snapshot to show as failed", || match state(&connection, "killed")? {
        state if state == "FAILED" => Ok(()),
        state => Err(state.to_string()),
    });

    let before = snapshot_under_load(&members, "second", &acknowledged);
    connection.call("DELETE /_snapshot/s3/first,killed", "");
    assert_eq!(connection.call("POST /_snapshot/s3/_cleanup", "")["results"]["deleted_blobs"], 0);
    drop(members);

    let empty = Processes::members("restore");
    let connection = empty.connect(0);
    connection.await_green();
    connection.call("PUT /_snapshot/s3", &storage.repository(json!({"base_path": "a/b", "readonly": true})));
    let restored = connection.call("POST /_snapshot/s3/second/_restore?wait_for_completion=true", "");
    assert_eq!(restored["snapshot"]["shards"], json!({"total": 3, "failed": 0, "successful": 3}));
    connection.await_green();
    for (query, expected) in [
        (json!({"range": {"number": {"lt": before}}}), before),
        (json!({"exists": {"field": "text"}}), 2 * LOADED as u64),
    ] {
        for copies in ["_primary", "_replica"] {
            let (request, body) = (format!("POST /ledger/_count?preference={copies}"), json!({ "query": query }));
            assert_eq!(connection.call(&request, &body.to_string())["count"], expected, "{query} on {copies}");
        }
    }
    println!("all {before} single writes that were acknowledged before the snapshot are restored");
}
