//! Stories about the master, the Lease and the Kubernetes API. Their times are simulated, so they are exact.

use serde_json::json;
use skerry_cluster::command::Command;
use skerry_cluster::placement::disruptions;
use skerry_model::MappingVersion;

use super::*;
use crate::simulation::name_of;

fn three_shards() -> Setup {
    Setup::plain(3, 3, 1)
}

#[test]
fn writes_stall_briefly_whichever_member_fails_the_master_included() {
    type OnHost = fn(HostId) -> Fault;
    let faults: [(OnHost, u64); 4] =
        [(Fault::Kill, 300), (Fault::Terminate, 300), (Fault::Freeze, 6000), (Fault::CutPower, 6000)];
    for (fault, limit_ms) in faults {
        for victim in 0..3 {
            story(three_shards, |cluster| {
                let limit = Duration::from_millis(limit_ms);
                cluster.inflict(fault(victim));
                let (stall, failed) = cluster.load((victim + 1) % 3, limit + SECOND);
                assert!(stall <= limit, "{stall:?} after {:?}", fault(victim));
                assert!(failed == 0 || !matches!(fault(victim), Fault::Terminate(_)));
            });
        }
    }
}

#[test]
fn writes_resume_while_any_one_link_stays_cut_in_one_direction_or_both() {
    for (from, to) in [(0, 1), (1, 0), (0, 2), (2, 0), (1, 2), (2, 1)] {
        for links in [vec![(from, to)], vec![(from, to), (to, from)]].into_iter().take(if from < to { 2 } else { 1 }) {
            story(three_shards, |cluster| {
                cluster.inflict(Fault::Cut(links.clone()));
                let (stall, _) = cluster.load(3 - from - to, 9 * SECOND);
                assert!(stall <= 6 * SECOND, "{stall:?} with {links:?} cut");
            });
        }
    }
}

#[test]
fn a_brief_freeze_costs_no_copy() {
    story(trio, |cluster| {
        let ([primary, replica], copies) = (cluster.cast(), cluster.record().copies);
        cluster.inflict(Fault::Freeze(primary));
        cluster.load(replica, 10 * SECOND);
        cluster.settle();
        assert_eq!(cluster.record().copies, copies);
    });
}

#[test]
fn with_the_api_down_for_two_minutes_reads_and_writes_go_on_and_its_return_moves_nothing() {
    story(three_shards, |cluster| {
        let before = (cluster.master(), cluster.world.api.record_writes);
        cluster.inflict(Fault::ApiDown(true));
        cluster.run_for(118 * SECOND);
        assert_eq!(cluster.load(0, SECOND).1, 0);
        assert!(cluster.cast::<2>().into_iter().all(|host| cluster.has(host, "load")));
        cluster.inflict(Fault::ApiDown(false));
        cluster.run_for(60 * SECOND);
        assert_eq!((cluster.master(), cluster.world.api.record_writes), before);
    });
}

#[test]
fn with_the_api_down_and_a_replica_dead_writes_are_refused_and_can_be_tried_again() {
    story(trio, |cluster| {
        let [primary, replica] = cluster.cast();
        cluster.inflict(Fault::ApiDown(true));
        cluster.inflict(Fault::Kill(replica));
        assert_eq!(cluster.ask(primary, put("a")), Answer::Unknown);
        assert!(matches!(cluster.ask(primary, put("b")), Answer::Refused(_)));
        cluster.inflict(Fault::ApiDown(false));
        cluster.run_for(6 * SECOND);
        assert_eq!(cluster.ask(primary, put("b")).written().stamp.version, 1);
    });
}

#[test]
fn a_master_that_wakes_after_losing_the_lease_overwrites_nothing() {
    story(trio, |cluster| {
        let (old, index) = (cluster.master(), cluster.index().uuid);
        cluster.inflict(Fault::Freeze(old));
        cluster.submit(old, Command::UpdateSettings { index, settings: json!({ "refresh_interval": "5s" }) });
        cluster.run_for(8 * SECOND);
        cluster.submit((old + 1) % 3, Command::UpdateSettings { index, settings: json!({ "number_of_replicas": 2 }) });
        cluster.run_for(SECOND);
        cluster.settle();
        assert_ne!(cluster.master(), old);
        assert_eq!(cluster.index().settings.number_of_replicas, 2);
    });
}

#[test]
fn a_master_whose_calls_hang_is_replaced_once_a_change_waits() {
    story(trio, |cluster| {
        let old = cluster.master();
        cluster.inflict(Fault::CutFromApi(old, true));
        cluster.run_for(20 * SECOND);
        assert_eq!(cluster.master(), old);
        cluster.create_index("other");
        cluster.run_for(10 * SECOND);
        assert_ne!(cluster.master(), old);
    });
}

#[test]
fn an_in_sync_set_from_an_old_backup_promotes_nobody() {
    story(trio, |cluster| {
        let [primary, replica, other] = cluster.cast();
        cluster.inflict(Fault::BackUpApi);
        cluster.inflict(Fault::Kill(replica));
        cluster.ask(other, put("a")).written();
        cluster.run_for(SECOND);
        cluster.inflict(Fault::Kill(primary));
        cluster.inflict(Fault::Kill(other));
        cluster.inflict(Fault::RollBackApi);
        cluster.start(other);
        cluster.run_for(10 * SECOND);
        cluster.start(replica);
        cluster.run_for(90 * SECOND);
        assert_eq!(cluster.health(replica), HealthStatus::Red);
        cluster.settle();
        assert!(cluster.cast::<2>().into_iter().all(|host| cluster.has(host, "a")));
    });
}

#[test]
fn a_primary_that_never_heard_that_its_replica_took_over_cannot_restore_the_shard_alone() {
    story(
        || Setup::plain(3, 1, 0),
        |cluster| {
            let [old] = cluster.cast();
            let settings = json!({ "number_of_replicas": 1 });
            cluster.submit(old, Command::UpdateSettings { index: cluster.index().uuid, settings });
            assert!(cluster.run_until(SECOND, |now| now.record().in_sync.len() == 2));
            let [_, new, other] = cluster.cast();
            cluster.inflict(Fault::Kill(old));
            cluster.ask(new, put("a")).written();
            [Fault::Kill(new), Fault::Kill(other), Fault::WipeApi].into_iter().for_each(|it| cluster.inflict(it));
            cluster.start(old);
            cluster.run_for(10 * SECOND);
            assert!(matches!(cluster.ask(old, put("b")), Answer::Refused(_)));
            cluster.settle();
            assert!(cluster.has(old, "a"));
        },
    );
}

#[test]
fn the_volumes_alone_bring_everything_back_even_if_an_empty_node_is_master_first() {
    story(trio, |cluster| {
        let ([primary, replica, other], uuid) = (cluster.cast(), cluster.state_of(0).catalog.cluster_uuid.clone());
        cluster.ask(primary, put("a")).written();
        (0..3).for_each(|host| cluster.inflict(Fault::Kill(host)));
        cluster.inflict(Fault::WipeApi);
        cluster.inflict(Fault::EmptyVolume(other));
        for _ in 0..8 {
            cluster.inflict(Fault::Kill(other));
            cluster.start(other);
            cluster.run_for(SECOND);
        }
        cluster.settle();
        assert!(cluster.has(primary, "a") && cluster.has(replica, "a"));
        assert_eq!(cluster.state_of(other).catalog.cluster_uuid, uuid);
    });
}

#[test]
fn a_pod_that_returns_with_an_empty_disk_is_a_new_node_and_is_rebuilt_without_a_wait() {
    story(trio, |cluster| {
        let [primary, replica] = cluster.cast();
        cluster.ask(primary, put("a")).written();
        cluster.inflict(Fault::EmptyVolume(primary));
        cluster.start(primary);
        cluster.run_for(8 * SECOND);
        assert_eq!((cluster.cast(), cluster.health(replica)), ([replica], HealthStatus::Green));
        assert!(cluster.cast::<2>().into_iter().all(|host| cluster.has(host, "a")));
    });
}

#[test]
fn a_storm_of_mapping_changes_costs_a_few_writes() {
    story(trio, |cluster| {
        let index = cluster.index().uuid;
        for field in 0..100 {
            let mapping = json!({ "properties": { format!("field{field}"): { "type": "long" } } });
            cluster.submit(field % 3, Command::PutMapping { index, mapping });
        }
        cluster.run_for(SECOND);
        assert!((0..100).all(|field| cluster.index().mapping.field(&format!("field{field}")).is_some()));
        assert!(cluster.index().mapping_version <= MappingVersion(4));
    });
}

#[test]
fn a_drain_under_load_empties_the_node_and_fails_no_write() {
    story(three_shards, |cluster| {
        cluster.submit(0, Command::Drain([name_of(2)].into()));
        assert_eq!(cluster.load(0, 3 * SECOND).1, 0);
        assert_eq!(disruptions(&cluster.state_of(0))[&name_of(2)].copies, 0);

        let writes = cluster.world.api.record_writes;
        for names in [vec![2], vec![1, 2]] {
            cluster.submit(0, Command::Drain(names.into_iter().map(name_of).collect()));
            cluster.run_for(SECOND);
        }
        assert_eq!(cluster.world.api.record_writes, writes, "the first is no change, and the second would not fit");
    });
}
