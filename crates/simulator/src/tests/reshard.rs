//! Stories about resharding. At each switch the checker compares every document of the new layout with the old.

use skerry_cluster::command::Command;
use skerry_cluster::control::Event;
use skerry_cluster::reshard::{Plan, ReshardCommand};
use skerry_cluster::state::{DiskUsage, Ending, Reshard, Stage};

use super::*;
use crate::node::Input;
use crate::workload::DOCUMENTS;

fn pair_of_shards() -> Setup {
    Setup::plain(3, 2, 1)
}

impl Simulation {
    fn reshard(&mut self, host: HostId, shards: u32) {
        let plan = Plan { shards: Some(shards), ..Plan::default() };
        self.submit(host, Command::Reshard(self.index().uuid, ReshardCommand::Start(plan)));
    }

    fn reach(&mut self, phase: fn(&IndexRecord, &Reshard) -> bool) {
        let is_there = |index: IndexRecord| index.reshard.as_ref().is_some_and(|reshard| phase(&index, reshard));
        assert!(self.run_until(10 * SECOND, |now| is_there(now.index())));
    }

    fn ending(&self) -> (Ending, usize) {
        (self.index().last_reshard.unwrap().ending, self.index().layout.shards.len())
    }

    /// Sends a write of each document to its shard in the given layout.
    fn write_all(&mut self, host: HostId, index: &IndexRecord, action: &Action) -> Vec<RequestId> {
        let requests = DOCUMENTS.iter().map(|id| {
            let shard = index.shard_id(index.layout.division().shard_of(id));
            Request { shard, kind: change(id, action.clone(), Condition::None), only_local: false }
        });
        requests.map(|request| self.request(host, request)).collect()
    }
}

#[test]
fn updates_and_deletes_during_the_copy_reach_the_new_layout_and_writes_hardly_stall() {
    story(pair_of_shards, |cluster| {
        cluster.reshard(0, 3);
        let mut acknowledged = Vec::new();
        for action in [Action::Index(source(0, 0)), Action::Delete].iter().cycle().take(80) {
            acknowledged.push(cluster.write_all(0, &cluster.state_of(0).indices[&cluster.index().uuid], action)[0]);
            cluster.run_for(Duration::from_millis(20));
        }
        let moments = acknowledged.iter().filter_map(|id| match cluster.world.exchanges[id.0].answer {
            Some((at, Answer::Written(_))) => Some(at),
            _ => None,
        });
        assert!(moments.collect::<Vec<_>>().windows(2).all(|pair| pair[1].saturating_sub(pair[0]) < SECOND / 2));
        assert_eq!(cluster.ending(), (Ending::Switched, 3));
    });
}

#[test]
fn a_reshard_ends_well_whichever_member_dies_in_whichever_phase() {
    let phases: [fn(&IndexRecord, &Reshard) -> bool; 4] = [
        |_, _| true,
        |_, reshard| reshard.target.shards().any(|(_, shard)| !shard.in_sync.is_empty()),
        |index, _| index.seal().holds(),
        |_, reshard| reshard.stages.contains(&Stage::Complete),
    ];
    for (phase, victim) in phases.into_iter().flat_map(|phase| (0..3).map(move |victim| (phase, victim))) {
        story(pair_of_shards, |cluster| {
            cluster.write_all(0, &cluster.index(), &Action::Index(source(0, 0)));
            cluster.reshard(0, 3);
            cluster.reach(phase);
            cluster.inflict(Fault::Kill(victim));
            cluster.run_for(SECOND);
            cluster.settle();
            assert_eq!(cluster.ending(), (Ending::Switched, 3));
        });
    }
}

#[test]
fn a_write_that_was_routed_by_the_old_layout_is_refused_after_the_switch() {
    story(pair_of_shards, |cluster| {
        let old = cluster.index();
        cluster.reshard(0, 1);
        cluster.reach(|index, _| index.seal().holds());
        // The nodes have yet to hear of the switch.
        cluster.run_until(SECOND, |now| now.index().reshard.is_none());
        for id in (0..3).flat_map(|host| cluster.write_all(host, &old, &Action::Delete)).collect::<Vec<_>>() {
            assert!(matches!(cluster.answer_to(id), Answer::Refused(_)));
        }
        assert_eq!(cluster.ending(), (Ending::Switched, 1));
    });
}

#[test]
fn a_second_count_is_refused_and_a_filling_disk_aborts_with_the_old_layout_whole() {
    story(pair_of_shards, |cluster| {
        cluster.write_all(0, &cluster.index(), &Action::Index(source(0, 0)));
        cluster.reshard(0, 3);
        cluster.reshard(0, 1);
        cluster.inflict(Fault::SlowDisk(Some(1)));
        cluster.run_for(SECOND / 10);
        assert_eq!(cluster.index().target().unwrap().layout.shards.len(), 3);
        let disk =
            |available_bytes| Input::Control(Event::DiskMeasured(DiskUsage { total_bytes: 100, available_bytes }));
        cluster.deliver(1, disk(7));
        cluster.run_for(SECOND);
        cluster.deliver(1, disk(90));
        assert!(matches!(cluster.ending(), (Ending::Aborted(reason), 2) if reason.contains("[h1]")));
    });
}
