//! Drawn seeds, deliberate breakages, and one scripted story for each failure that has hurt a comparable system.
//! The checker judges the stories as it does any run, and each ends with the cluster healed and green.

mod control;
mod names;
mod replication;
mod reshard;

use std::time::Duration;

use fastrand::Rng;
use skerry_cluster::state::{HealthStatus, IndexRecord, ShardRecord};
use skerry_model::write::{Action, Condition, RefreshPolicy, Written};
use skerry_model::{NodeId, ShardId};

use crate::faults::Fault;
use crate::request::{Answer, Kind, Request, RequestId, source, write};
use crate::setup::Setup;
use crate::simulation::Simulation;
use crate::world::HostId;
use crate::{Options, Sabotage, run};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn drawn_faults_break_no_promise() {
    for seed in 0..100 {
        assert_eq!(run(seed, Options::default()).err(), None, "seed {seed}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(run(7, Options::default()), run(7, Options::default()));
}

#[test]
fn each_broken_invariant_is_caught() {
    for (sabotage, invariant) in [
        (Sabotage::BlindWrites, "invariant 1:"),
        (Sabotage::AcknowledgeAlone, "invariant 4:"),
        (Sabotage::SkipFsync, "invariant 4:"),
        (Sabotage::PromoteStale, "invariant 4:"),
        (Sabotage::RetryUnknown, "invariant 9:"),
        (Sabotage::ForgetDeletes, "invariants 13 and 14:"),
    ] {
        let options = Options { sabotage: Some(sabotage), trace: false };
        let is_caught = |seed| run(seed, options).is_err_and(|broken| broken.contains(invariant));
        assert!((0..500).any(is_caught), "{sabotage:?}");
    }
}

/// Tells the story under several seeds, which differ in who is master and where the copies are.
fn story(setup: impl Fn() -> Setup, tell: impl Fn(&mut Simulation)) {
    for seed in 0..3 {
        let mut cluster = Simulation::new(setup(), Rng::with_seed(seed), Options::default());
        cluster.run_for(4 * SECOND);
        assert_eq!(cluster.health(0), HealthStatus::Green);
        println!("seed {seed}");
        tell(&mut cluster);
        cluster.settle();
        assert!(!cluster.world.api.has_fooled_a_master);
    }
}

/// Three members, and one shard with one replica.
fn trio() -> Setup {
    Setup::plain(3, 1, 1)
}

fn put(id: &str) -> Kind {
    change(id, Action::Index(source(0, 0)), Condition::None)
}

fn change(id: &str, action: Action, condition: Condition) -> Kind {
    Kind::Write(vec![write(id, action, condition)], RefreshPolicy::No)
}

fn host_of(node: NodeId) -> HostId {
    (node.0 & 0xf) as HostId
}

impl Answer {
    #[track_caller]
    fn written(self) -> Written {
        match self {
            Self::Written(mut results) => results.remove(0).unwrap(),
            other => panic!("the write got {other:?}"),
        }
    }
}

impl Simulation {
    /// As the API has it.
    fn index(&self) -> IndexRecord {
        let mut records = self.world.api.store.records.values();
        IndexRecord::clone(records.find_map(|stored| stored.value.as_index()).unwrap())
    }

    fn shard(&self) -> ShardId {
        self.index().shard_id(0)
    }

    fn record(&self) -> ShardRecord {
        self.index().layout.shards[0].clone()
    }

    fn health(&self, host: HostId) -> HealthStatus {
        self.state_of(host).health().status
    }

    fn master(&self) -> HostId {
        self.masters().next().unwrap()
    }

    /// The primary's host, then those of the first shard's replicas, then the others.
    fn cast<const N: usize>(&self) -> [HostId; N] {
        let record = self.record();
        let mut nodes: Vec<_> = self.hosts.iter().map(|host| host.volume.node).collect();
        nodes.sort_by_key(|&node| (record.primary_node() != Some(node), record.copy_on(node).is_none()));
        std::array::from_fn(|place| host_of(nodes[place]))
    }

    fn isolate(&mut self, host: HostId) {
        let links = (0..self.hosts.len()).filter(|&peer| peer != host).flat_map(|peer| [(host, peer), (peer, host)]);
        self.inflict(Fault::Cut(links.collect()));
        self.inflict(Fault::CutFromApi(host, true));
    }

    fn send(&mut self, host: HostId, kind: Kind) -> RequestId {
        let only_local = matches!(kind, Kind::Get(_) | Kind::Search);
        self.request(host, Request { shard: self.shard(), kind, only_local })
    }

    fn answer_to(&mut self, id: RequestId) -> Answer {
        self.run_until(60 * SECOND, |now| now.world.exchanges[id.0].answer.is_some());
        self.world.exchanges[id.0].answer.clone().unwrap().1
    }

    /// A read is answered by the host's own copy.
    fn ask(&mut self, host: HostId, kind: Kind) -> Answer {
        let id = self.send(host, kind);
        self.answer_to(id)
    }

    fn has(&mut self, host: HostId, id: &str) -> bool {
        match self.ask(host, Kind::Get(id.to_owned())) {
            Answer::Document(found, _) => found.is_some(),
            other => panic!("the read got {other:?}"),
        }
    }

    /// Writes to every shard through `host` for a while. Returns the longest that any shard went without
    /// acknowledging a write, and how many writes failed.
    fn load(&mut self, host: HostId, span: Duration) -> (Duration, usize) {
        let (index, first, started) = (self.index(), self.world.exchanges.len(), self.world.now);
        while self.world.now < started + span {
            for (shard, _) in index.shards() {
                self.request(host, Request { shard, kind: put("load"), only_local: false });
            }
            self.run_for(Duration::from_millis(100));
        }
        let ended = self.world.now;
        self.run_for(SECOND);
        let acknowledged = self.world.exchanges[first..].iter().filter_map(|exchange| match exchange.answer {
            Some((at, Answer::Written(_))) => Some((exchange.request.shard, at)),
            _ => None,
        });
        let mut moments: Vec<_> = acknowledged.collect();
        let failed = self.world.exchanges.len() - first - moments.len();
        moments.extend(index.shards().flat_map(|(shard, _)| [(shard, started), (shard, ended)]));
        moments.sort();
        (moments.windows(2).map(|pair| pair[1].1.saturating_sub(pair[0].1)).max().unwrap(), failed)
    }
}
