//! Tests that break Kubernetes itself, and so have it to themselves.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use skerry_e2e::{Cluster, Connection, Faults, History, Load, is_long_run, operator, run, wait_for};

/// The load goes on for this long after a fault, to see the cluster come together again.
const AFTERMATH: Duration = Duration::from_secs(3);
/// Longer than a Lease lasts, so that a failover caused by the API's return would have happened.
const API_RETURN: Duration = Duration::from_secs(8);
/// Enough ids to fall on all three shards.
const PROBES: u32 = 12;

/// The Kubernetes nodes of the three pods, as a fault begins.
struct Hosts {
    master: String,
    follower: String,
    /// Never the target of a fault.
    bystander: String,
    bystander_pod: String,
}

impl Hosts {
    fn of(cluster: &Cluster, service: &Connection) -> Self {
        let mut hosts = cluster.pods("/spec/nodeName");
        assert_eq!(hosts.values().collect::<BTreeSet<_>>().len(), 3, "each pod needs a Kubernetes node of its own");
        let master = hosts.remove(&service.master()).unwrap();
        let ((_, follower), (bystander_pod, bystander)) = (hosts.pop_first().unwrap(), hosts.pop_first().unwrap());
        Self { master, follower, bystander, bystander_pod }
    }
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    FollowerFromPeers,
    MasterFromPeers,
    LinkBetweenFollowers,
    LinkToMaster,
    MasterFromApi,
    MasterNodeLost,
}

impl Fault {
    fn inject(self, faults: &mut Faults, Hosts { master, follower, bystander, .. }: &Hosts) {
        match self {
            Self::FollowerFromPeers => faults.partition(follower, &[master, bystander]),
            Self::MasterFromPeers => faults.partition(master, &[follower, bystander]),
            Self::LinkBetweenFollowers => faults.partition(follower, &[bystander]),
            Self::LinkToMaster => faults.partition(follower, &[master]),
            Self::MasterFromApi => faults.cut_from_api(master),
            Self::MasterNodeLost => faults.kill(master),
        }
    }
}

#[test]
#[ignore = "needs Kubernetes and a way to break it"]
fn no_partition_outage_lost_node_or_drain_loses_a_write() {
    let cluster = Cluster::start_alone("faults");
    operator::scale(0);
    let mut faults = Faults::from_environment();
    // First, since primaries go on moving for a while after any other fault.
    an_outage_of_the_api_moves_nothing(
        &cluster,
        &mut faults,
        Duration::from_secs(if is_long_run() { 120 } else { 12 }),
    );
    for fault in [
        Fault::FollowerFromPeers,
        Fault::MasterFromPeers,
        Fault::LinkBetweenFollowers,
        Fault::LinkToMaster,
        Fault::MasterFromApi,
        Fault::MasterNodeLost,
    ] {
        survive(&cluster, &mut faults, fault, Duration::from_secs(if is_long_run() { 30 } else { 7 }));
    }

    operator::scale(1);
    cluster.await_reason("searchcluster/demo", "Ready");
    drains_fail_no_request(&cluster);
}

/// Dropping it lets the Kubernetes node take pods again.
struct Cordon(String);

impl Drop for Cordon {
    fn drop(&mut self) {
        run(&format!("kubectl uncordon {}", self.0));
    }
}

/// The pods' volumes are local disks, so a drained pod has nowhere to go unless it gives its volume up.
fn drains_fail_no_request(cluster: &Cluster) {
    let (index, service) = ("drained", cluster.connect());
    History::create_index(&service, index);
    let hosts = Hosts::of(cluster, &service);
    let history = History::through_service(cluster, Load::patient(index));
    let drain = |host: &str, timeout: u32| {
        let flags = format!("--pod-selector=skerry.dev/cluster --delete-emptydir-data --timeout={timeout}s");
        (Cordon(host.into()), cluster.try_kubectl(&format!("drain {host} {flags}"), ""))
    };

    let (first, drained) = drain(&hosts.master, 120);
    drained.unwrap();
    let (second, refused) = drain(&hosts.follower, 4);
    assert!(
        refused.is_err() && cluster.pods("/spec/nodeName").values().any(|host| *host == hosts.follower),
        "a second pod cannot go while it has the only copies"
    );
    drop(second);

    cluster.edit_pool("storage", json!({ "size": "1Gi", "replaceAfter": "1s" }));
    cluster.await_reason("searchcluster/demo", "Ready");
    assert!(!cluster.pods("/spec/nodeName").values().any(|host| *host == hosts.master));
    drop(first);

    // That pod now shares a host, so draining it takes two evictions, with the shards catching up in between.
    let mut hosts: Vec<_> = cluster.pods("/spec/nodeName").into_values().collect();
    hosts.sort();
    let crowded = hosts.windows(2).find(|pair| pair[0] == pair[1]).unwrap()[0].clone();
    let (cordon, drained) = drain(&crowded, 120);
    drained.unwrap();
    cluster.await_reason("searchcluster/demo", "Ready");
    drop(cordon);
    history.expect_unnoticed("kubectl drain");
    service.call(&format!("DELETE /{index}"), "");
}

fn survive(cluster: &Cluster, faults: &mut Faults, fault: Fault, length: Duration) {
    let (index, service) = (format!("{fault:?}").to_lowercase(), cluster.connect());
    History::create_index(&service, &index);
    let hosts = Hosts::of(cluster, &service);
    let bystander = cluster.connect_to_pod(&hosts.bystander_pod);
    // A node that is cut from the API is cut from this process too, so its clients have to be on another node.
    let launcher = if let Fault::MasterFromApi = fault { faults.on_node(&hosts.bystander) } else { String::new() };
    let history = History::on_pods(cluster, &launcher, Load::impatient(&index));

    fault.inject(faults, &hosts);
    let start = Instant::now();
    // With one link down, a shard whose primary is beyond it may stay out of this pod's reach.
    if !matches!(fault, Fault::LinkBetweenFollowers) {
        wait_for(&format!("writes to go on during {fault:?}"), || primary_terms(&bystander, &index));
    }
    thread::sleep(length.saturating_sub(start.elapsed()));
    faults.mend().unwrap();
    thread::sleep(AFTERMATH);

    history.expect_clean(&format!("{fault:?}"));
    bystander.await_green();
    bystander.call(&format!("DELETE /{index}"), "");
    // Kubernetes goes on showing a restarted pod's old address for a while.
    wait_for("Kubernetes to know where the pods are", || {
        let nodes = bystander.try_call("GET /_cat/nodes?format=json&h=name,ip", "")?;
        let addresses = cluster.pods("/status/podIP");
        let is_known = |node: &Value| node["ip"] == addresses[node["name"].as_str().unwrap()];
        if nodes.as_array().unwrap().iter().all(is_known) { Ok(()) } else { Err(format!("{addresses:?}")) }
    });
    cluster.kubectl("wait --for=condition=Ready pods --all --timeout=120s");
}

fn an_outage_of_the_api_moves_nothing(cluster: &Cluster, faults: &mut Faults, length: Duration) {
    let (index, service) = ("history", cluster.connect());
    History::create_index(&service, index);
    let hosts = Hosts::of(cluster, &service);
    // The Service would drop pods that are well, because Kubernetes takes their silent nodes for dead.
    let pod = cluster.connect_to_pod(&hosts.bystander_pod);
    let arrangement =
        || (cluster.lease_holder(), pod.master(), pod.placement(index), primary_terms(&pod, index).unwrap());
    let launcher = faults.on_node(&hosts.bystander);
    let history = History::on_pods(cluster, &launcher, Load::patient(index));
    let before = arrangement();

    for host in [&hosts.follower, &hosts.bystander, &hosts.master] {
        faults.cut_from_api(host);
    }
    thread::sleep(length);
    faults.mend().unwrap();
    thread::sleep(API_RETURN);

    history.expect_unnoticed("the API's outage");
    assert_eq!(arrangement(), before);
    // The master can write to the API again.
    pod.create_index("afterwards", 1, json!({}));
    pod.call(&format!("DELETE /{index},afterwards"), "");
    cluster.kubectl("wait --for=condition=Ready pods --all --timeout=120s");
}

/// Writes to every shard, and returns the term of each write.
fn primary_terms(connection: &Connection, index: &str) -> Result<Vec<Value>, String> {
    let write =
        |id| Ok(connection.try_call(&format!("PUT /{index}/_doc/term-{id}?timeout=2s"), "{}")?["_primary_term"].take());
    (0..PROBES).map(write).collect()
}
