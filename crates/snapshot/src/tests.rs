use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use skerry_cluster::state::DataStream;
use skerry_model::manifest::FileRef;
use skerry_model::{IndexUuid, SnapshotId};
use tempfile::TempDir;

use super::*;

const INDEX: IndexUuid = IndexUuid(1);
const DAY_MS: u64 = 86_400_000;

async fn open(root: &TempDir, settings: Value) -> Result<Repository, String> {
    let (settings, _) = RepositorySettings::parse(&json!({"type": "fs", "settings": settings})).unwrap();
    Repository::open(settings, Some(root.path())).await.map_err(|error| error.to_string())
}

fn begun(number: u64) -> Begun {
    let (id, name, task, version) = (SnapshotId(number.into()), format!("s{number}"), String::new(), String::new());
    Begun { id, name, started_ms: number, task, version, has_cluster_state: false, metadata: None }
}

fn contents(files: Vec<StoredFile>) -> IndexContents {
    IndexContents {
        created_ms: 0,
        settings: Arc::default(),
        mapping: Arc::default(),
        aliases: BTreeMap::new(),
        routing_shards: 1024,
        shards: vec![Some(ShardContents { manifest: Arc::default(), files })],
    }
}

fn success(names: &[&str]) -> Ended {
    let indices = names.iter().map(|&name| (name.to_owned(), IndexSummary::awaiting(INDEX, 1))).collect();
    Ended { state: State::Success, indices, ..Ended::default() }
}

/// Takes over the files of the newest usable snapshot, and adds one. Nothing is ended.
async fn start(repository: &Repository, number: u64) -> SnapshotId {
    let (id, others) = (begun(number).id, repository.begin(&begun(number)).await.unwrap());
    let mut files = Vec::new();
    if let Some(base) = others.iter().rfind(|other| other.usable().is_some()) {
        files.extend(repository.index(base.begun.id, INDEX).await.unwrap().files().skip(number as usize % 2).cloned());
    }
    let own = StoredFile { file: FileRef { name: format!("{number}.seg"), length: 3, checksum: 0 }, copied_by: id };
    repository.put_part(&own, 0, "abc".into()).await.unwrap();
    files.push(own);
    repository.put_index(id, INDEX, &contents(files)).await.unwrap();
    id
}

#[tokio::test]
async fn however_snapshots_deletions_and_sweeps_interleave_every_usable_snapshot_is_whole() {
    for seed in 0..8 {
        let (root, mut random) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(seed));
        let (repository, mut running) = (open(&root, json!({"location": "r"})).await.unwrap(), Vec::new());
        for number in 1..40 {
            match random.u8(..6) {
                0 | 1 => running.push(start(&repository, number).await),
                2 | 3 if !running.is_empty() => {
                    let id = running.swap_remove(random.usize(..running.len()));
                    repository.end(id, success(&["a"])).await.unwrap();
                }
                4 => _ = repository.sweep(0, async |_| true).await.unwrap(),
                _ => match random.choice(repository.snapshots().await.unwrap()) {
                    Some(snapshot) => repository.delete(snapshot.begun.id).await.unwrap(),
                    None => continue,
                },
            }
            let inventory = repository.inventory().await.unwrap();
            for snapshot in repository.snapshots().await.unwrap().iter().filter(|it| it.usable().is_some()) {
                let index = repository.index(snapshot.begun.id, INDEX).await.unwrap();
                assert_eq!(index.files().try_for_each(|file| inventory.check(file)), Ok(()), "seed {seed}");
            }
        }
    }
}

#[tokio::test]
async fn a_sweep_frees_all_that_deleted_snapshots_held_and_nothing_else() {
    let root = TempDir::new().unwrap();
    let repository = open(&root, json!({"location": "r"})).await.unwrap();
    let inner = open(&root, json!({"location": "r/files"})).await.unwrap();
    for repository in [&repository, &inner] {
        repository.end(start(repository, 1).await, success(&["a"])).await.unwrap();
    }
    std::fs::write(root.path().join("r/files/notes.txt"), "mine").unwrap();
    assert_eq!(repository.sweep(0, async |_| true).await.unwrap().unwrap().files, 0);
    repository.delete(begun(1).id).await.unwrap();
    assert_eq!(repository.sweep(0, async |_| false).await.unwrap(), None);
    assert_eq!(repository.sweep(0, async |_| true).await.unwrap().unwrap().files, 3);
    assert!(root.path().join("r/files/notes.txt").exists());
    assert_eq!(inner.index(begun(1).id, INDEX).await.unwrap().files().count(), 1);
}

#[tokio::test]
async fn a_file_repository_stays_inside_its_root() {
    let (root, elsewhere) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    std::os::unix::fs::symlink(elsewhere.path(), root.path().join("link")).unwrap();
    for location in ["../out".into(), "a/../../out".into(), "link/out".into(), elsewhere.path().join("out")] {
        let refusal = open(&root, json!({ "location": location })).await.err().unwrap();
        assert!(refusal.contains("outside the snapshot root"), "{refusal}");
    }
    assert_eq!(std::fs::read_dir(elsewhere.path()).unwrap().count(), 0);
    assert!(open(&root, json!({"location": root.path().join("in/side")})).await.is_ok());
}

#[test]
fn settings_that_would_be_ignored_or_leak_are_refused_by_name() {
    for (kind, settings, fault) in [
        ("gcs", json!({}), "[gcs]"),
        ("fs", json!({}), "[location]"),
        ("s3", json!({"bucket": "b", "secret_key": "hunter2"}), "[secret_key]"),
        ("s3", json!({"bucket": "b", "endpoint": "https://me:hunter2@host"}), "[endpoint]"),
        ("s3", json!({"bucket": "b/../c"}), "[bucket]"),
        ("s3", json!({"bucket": "b", "storage_class": "glacier"}), "[storage_class]"),
    ] {
        let error = RepositorySettings::parse(&json!({"type": kind, "settings": settings})).unwrap_err();
        assert!(error.reason.contains(fault) && !error.reason.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_stream_is_selected_with_its_indices_and_renamed_with_them() {
    let mut snapshot = success(&["plain", ".ds-logs-1", ".ds-logs-2"]);
    let stream = DataStream { indices: vec![".ds-logs-1".into(), ".ds-logs-2".into()], ..DataStream::default() };
    snapshot.streams.insert("logs".into(), StoredStream { stream, aliases: BTreeMap::new() });
    for (wanted, indices, streams) in
        [("", 3, 1), ("logs", 2, 1), ("*,-logs", 1, 0), (".ds-logs-1", 1, 0), ("-*", 0, 0)]
    {
        let wanted = RestoreOptions::parse(&json!({ "indices": wanted })).unwrap().indices;
        let selection = Selection::of(&snapshot, &wanted, false).unwrap();
        assert_eq!((selection.indices.len(), selection.streams.len()), (indices, streams), "{wanted:?}");
    }
    let options = RestoreOptions::parse(&json!({"rename_pattern": "(.+)", "rename_replacement": "$1_old"})).unwrap();
    assert_eq!(options.stream("logs", &snapshot.streams["logs"]).unwrap().0, "logs_old");
    assert_eq!(options.index(".ds-logs-1", &contents(Vec::new())).unwrap().name, ".ds-logs-1_old");
}

fn policy(schedule: &str, retention: Value) -> Policy {
    Policy::parse(&json!({"schedule": schedule, "name": "n", "repository": "r", "retention": retention})).unwrap()
}

#[test]
fn a_schedule_is_quartz_cron_in_utc_or_an_interval() {
    // 1970 began on a Thursday, and Quartz's day 1 is Sunday.
    for (schedule, next_ms) in
        [("0 30 1 * * ?", 5_400_000), ("0 0 0 ? * 1", 3 * DAY_MS), ("0 0/15 * * * ?", 900_000), ("2h", 7_200_001)]
    {
        assert_eq!(policy(schedule, json!({})).next_after(1), Some(next_ms), "{schedule}");
    }
}

#[test]
fn retention_never_costs_the_last_good_snapshot() {
    use State::*;
    for (retention, states, expected) in [
        (json!({}), &[Success, Failed, Success][..], ""),
        (json!({"max_count": 2}), &[Success, Success, Failed, Success, Failed, InProgress], "s2 s0"),
        (json!({"expire_after": "1d"}), &[Success, Success, Partial, Failed], "s3 s0"),
        (json!({"expire_after": "1d", "min_count": 2}), &[Success, Partial, Success, Success], "s1 s0"),
        (json!({"expire_after": "9d"}), &[Success, Failed, Success], ""),
    ] {
        let snapshot =
            |(number, &state)| Snapshot { begun: begun(number), ended: Some(Ended { state, ..Ended::default() }) };
        let own: Vec<_> = (0..).zip(states).map(snapshot).collect();
        let expired = policy("1h", retention.clone()).expired(&own, 2 * DAY_MS);
        assert_eq!(
            expired.iter().map(|it| it.begun.name.as_str()).collect::<Vec<_>>().join(" "),
            expected,
            "{retention}"
        );
    }
}
