//! Real processes under the history checker, which are killed, frozen and stopped, and whose files are damaged.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use skerry_e2e::{History, Load, Processes, wait_for};

/// For the load to do some work between two faults.
const LULL: Duration = Duration::from_secs(1);
/// Longer than it takes for a silent node to be replaced.
const FREEZE: Duration = Duration::from_secs(7);

#[test]
#[ignore = "needs the history checker"]
fn a_laptop_node_loses_nothing_when_it_is_killed_five_times() {
    let mut node = Processes::laptop();
    node.connect(0).call("PUT /history", r#"{"settings": {"number_of_shards": 3}}"#);
    let history = History::on_processes(&node, Load::impatient("history"));
    for _ in 0..5 {
        sleep(2 * LULL);
        node.stop(0, "KILL");
        node.start(0);
    }
    sleep(LULL);
    history.expect_clean("five kills of a laptop node");
}

/// Gives each member its turn at a fault, the master first.
fn each_in_turn(members: &mut Processes, index: &str, fault: impl Fn(&mut Processes, usize)) {
    let connection = members.connect(0);
    History::create_index(&connection, index);
    let master = connection.master().trim_start_matches("node-").parse::<usize>().unwrap();
    let history = History::on_processes(members, Load::impatient(index));
    for node in (master..master + 3).map(|turn| turn % 3) {
        sleep(LULL);
        fault(members, node);
        members.connect(node).await_green();
    }
    sleep(LULL);
    history.expect_clean(index);
    connection.call(&format!("DELETE /{index}"), "");
}

#[test]
#[ignore = "needs Kubernetes"]
fn members_lose_nothing_when_each_is_killed_frozen_and_stopped() {
    let mut members = Processes::members("signals");
    for signal in ["KILL", "TERM"] {
        each_in_turn(&mut members, &format!("sig{}", signal.to_lowercase()), |members, node| {
            members.stop(node, signal);
            sleep(2 * LULL);
            members.start(node);
        });
    }
    each_in_turn(&mut members, "sigstop", |members, node| {
        members.signal(node, "STOP");
        sleep(FREEZE);
        members.signal(node, "CONT");
        sleep(LULL);
    });
}

/// The largest segment file of each copy on a node.
fn segment_files(data_dir: &Path) -> Vec<PathBuf> {
    let entries = |directory: PathBuf| fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let largest = |copy: PathBuf| entries(copy.join("segments")).max_by_key(|file| file.metadata().unwrap().len());
    entries(data_dir.join("shards")).filter_map(largest).collect()
}

fn flip_a_byte_in_each(files: &[PathBuf]) {
    for path in files {
        let (bytes, file) = (fs::read(path).unwrap(), fs::File::options().write(true).open(path).unwrap());
        file.write_all_at(&[!bytes[bytes.len() / 2]], bytes.len() as u64 / 2).unwrap();
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_copy_with_a_flipped_byte_or_an_emptied_volume_is_rebuilt() {
    const DOCUMENTS: usize = 15_000;
    let mut members = Processes::members("damage");
    let connection = members.connect(0);
    connection.create_index("kept", 2, json!({}));
    connection.load(
        "kept",
        &(0..DOCUMENTS).map(|n| json!({ "text": format!("number {n}") }).to_string()).collect::<Vec<_>>(),
    );
    connection.call("POST /kept/_flush", "");
    let expect_rebuilt = |members: &Processes, node: usize, damaged: &[PathBuf]| {
        assert_eq!(damaged.len(), 3);
        wait_for("the damaged files to go", || {
            damaged.iter().find(|file| file.exists()).map_or(Ok(()), |file| Err(format!("{file:?}")))
        });
        let local = members.connect(node);
        local.await_green();
        assert_eq!(local.call("GET /kept/_count?preference=_only_local", "")["count"], DOCUMENTS);
    };

    members.stop(0, "TERM");
    let while_down = segment_files(&members.data_dir(0));
    flip_a_byte_in_each(&while_down);
    members.start(0);
    expect_rebuilt(&members, 0, &while_down);

    let while_running = segment_files(&members.data_dir(1));
    flip_a_byte_in_each(&while_running);
    expect_rebuilt(&members, 1, &while_running);

    members.stop(2, "KILL");
    let emptied = segment_files(&members.data_dir(2));
    fs::remove_dir_all(members.data_dir(2)).unwrap();
    members.start(2);
    expect_rebuilt(&members, 2, &emptied);
}
