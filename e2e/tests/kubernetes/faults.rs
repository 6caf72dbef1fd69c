//! With the operator stopped, no fault of the network or of a node loses an acknowledged write.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use skerry_e2e::{Cluster, Connection, Faults, History, wait_for};

/// The load goes on for this long after a fault, to see the cluster come together again.
const AFTERMATH: Duration = Duration::from_secs(4);
const API_OUTAGE: Duration = Duration::from_secs(120);
/// Longer than a Lease lasts, so that a failover caused by the API's return would have happened.
const API_RETURN: Duration = Duration::from_secs(15);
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
fn partitions_and_the_loss_of_a_node_lose_nothing() {
    let cluster = Cluster::start_alone("partitions");
    let mut faults = Faults::from_environment();
    for (fault, seconds) in [
        (Fault::FollowerFromPeers, 8),
        (Fault::MasterFromPeers, 12),
        (Fault::LinkBetweenFollowers, 8),
        (Fault::LinkToMaster, 8),
        (Fault::MasterFromApi, 12),
        (Fault::MasterNodeLost, 12),
    ] {
        survive(&cluster, &mut faults, fault, Duration::from_secs(seconds));
    }
}

fn survive(cluster: &Cluster, faults: &mut Faults, fault: Fault, length: Duration) {
    let (index, service) = (format!("{fault:?}").to_lowercase(), cluster.connect());
    History::create_index(&service, &index);
    let hosts = Hosts::of(cluster, &service);
    let bystander = cluster.connect_to_pod(&hosts.bystander_pod);
    // A node that is cut from the API is cut from this process too, so its clients have to be on another node.
    let launcher = if let Fault::MasterFromApi = fault { faults.on_node(&hosts.bystander) } else { String::new() };
    let history = History::start(cluster, &service, &launcher, &index, length + AFTERMATH, Duration::from_secs(1));

    fault.inject(faults, &hosts);
    let start = Instant::now();
    // With one link down, a shard whose primary is beyond it may stay out of this pod's reach.
    if !matches!(fault, Fault::LinkBetweenFollowers) {
        wait_for(&format!("writes to go on during {fault:?}"), || primary_terms(&bystander, &index));
    }
    thread::sleep(length.saturating_sub(start.elapsed()));
    faults.mend().unwrap();

    history.expect_clean(&format!("{fault:?}"));
    bystander.await_green();
    bystander.call(&format!("DELETE /{index}"), "");
}

#[test]
#[ignore = "needs Kubernetes and a way to break it"]
fn two_minutes_without_the_api_fail_no_request_and_move_nothing() {
    let cluster = Cluster::start_alone("api-outage");
    let mut faults = Faults::from_environment();
    let (index, service) = ("history", cluster.connect());
    History::create_index(&service, index);
    let hosts = Hosts::of(&cluster, &service);
    // The Service would drop pods that are well, because Kubernetes takes their silent nodes for dead.
    let pod = cluster.connect_to_pod(&hosts.bystander_pod);
    let arrangement =
        || (cluster.lease_holder(), pod.master(), pod.placement(index), primary_terms(&pod, index).unwrap());
    let launcher = faults.on_node(&hosts.bystander);
    let history =
        History::start(&cluster, &service, &launcher, index, API_OUTAGE + API_RETURN, Duration::from_secs(20));
    let before = arrangement();

    for host in [&hosts.follower, &hosts.bystander, &hosts.master] {
        faults.cut_from_api(host);
    }
    thread::sleep(API_OUTAGE);
    faults.mend().unwrap();

    let figures = history.expect_clean("the API's outage");
    assert_eq!([&figures["failed_writes"], &figures["failed_searches"], &figures["stale_reads"]], [0; 3]);
    assert_eq!(arrangement(), before);
    // The master can write to the API again.
    pod.create_index("afterwards", 1, serde_json::json!({}));
}

/// Writes to every shard, and returns the term of each write.
fn primary_terms(connection: &Connection, index: &str) -> Result<Vec<Value>, String> {
    let write =
        |id| Ok(connection.try_call(&format!("PUT /{index}/_doc/term-{id}?timeout=2s"), "{}")?["_primary_term"].take());
    (0..PROBES).map(write).collect()
}
