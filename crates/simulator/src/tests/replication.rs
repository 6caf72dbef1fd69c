//! Stories about copies: who leads, what is acknowledged, and what each serves.

use skerry_cluster::command::{Command, StartFrom};
use skerry_cluster::replication::Policy;
use skerry_cluster::state::Role;
use skerry_model::ErrorKind;

use super::*;
use crate::coverage::Path;

#[test]
fn an_isolated_primary_acknowledges_nothing_and_its_replica_takes_over() {
    story(trio, |cluster| {
        let [primary, replica] = cluster.cast();
        cluster.isolate(primary);
        assert_eq!(cluster.ask(primary, put("a")), Answer::Unknown);
        cluster.ask(replica, put("b")).written();
        assert!(matches!(cluster.ask(primary, Kind::Search), Answer::Refused(_)));
        cluster.settle();
        assert!(!cluster.has(replica, "a"));
    });
}

#[test]
fn a_frozen_primary_cannot_apply_a_request_that_waited_in_its_socket() {
    story(trio, |cluster| {
        let [primary, replica] = cluster.cast();
        cluster.inflict(Fault::Freeze(primary));
        cluster.send(replica, put("a"));
        cluster.run_for(9 * SECOND);
        cluster.ask(replica, change("a", Action::Delete, Condition::None)).written();
        cluster.settle();
        assert!(!cluster.has(replica, "a") && !cluster.has(primary, "a"));
    });
}

#[test]
fn a_primary_and_a_replica_that_cannot_hear_each_other_never_remove_each_other() {
    for is_outward in [true, false] {
        story(trio, |cluster| {
            let [primary, replica, other] = cluster.cast();
            cluster.inflict(Fault::Cut(vec![if is_outward { (primary, replica) } else { (replica, primary) }]));
            cluster.load(other, 10 * SECOND);
            assert_eq!(cluster.load(other, 2 * SECOND).1, 0);
            assert_eq!(cluster.record().in_sync.len(), 1);
        });
    }
}

#[test]
fn acknowledged_writes_survive_a_loss_of_power_everywhere() {
    story(trio, |cluster| {
        let [primary, replica] = cluster.cast();
        cluster.ask(primary, put("a")).written();
        cluster.send(primary, put("b"));
        cluster.run_for(Duration::from_millis(2));
        (0..3).for_each(|host| cluster.inflict(Fault::CutPower(host)));
        cluster.settle();
        assert!(cluster.has(primary, "a") && cluster.has(replica, "a"));
    });
}

#[test]
fn a_primary_that_closes_with_replication_in_flight_does_not_acknowledge() {
    story(trio, |cluster| {
        let [primary, replica, other] = cluster.cast();
        cluster.inflict(Fault::Cut(vec![(primary, replica)]));
        let pending = cluster.send(other, put("a"));
        cluster.run_for(Duration::from_millis(100));
        cluster.stop(primary, true);
        assert_eq!(cluster.answer_to(pending), Answer::Unknown);
    });
}

#[test]
fn a_damaged_primary_gives_way_to_its_healthy_replica_and_is_rebuilt() {
    story(trio, |cluster| {
        let [primary, replica] = cluster.cast();
        cluster.ask(primary, put("a")).written();
        cluster.inflict(Fault::DamageCopy(primary));
        cluster.ask(replica, put("b")).written();
        assert_eq!(cluster.cast(), [replica]);
        cluster.settle();
        let [first, second] = cluster.cast();
        assert!(cluster.has(first, "a") && cluster.has(second, "a"));
    });
}

#[test]
fn with_only_a_stale_copy_the_shard_stays_red_until_a_person_accepts_the_loss() {
    story(trio, |cluster| {
        let [primary, replica, other] = cluster.cast();
        cluster.ask(other, put("kept")).written();
        cluster.inflict(Fault::Kill(replica));
        cluster.ask(other, put("lost")).written();
        cluster.inflict(Fault::Kill(primary));
        cluster.start(replica);
        cluster.run_for(120 * SECOND);
        assert_eq!(cluster.health(other), HealthStatus::Red);

        let (shard, node) = (cluster.shard(), cluster.hosts[replica].volume.node);
        cluster.world.checker.forfeit(shard);
        cluster.submit(other, Command::AcceptDataLoss { shard, node, start_from: StartFrom::StaleCopy });
        cluster.run_for(SECOND);
        assert!(cluster.has(replica, "kept") && !cluster.has(replica, "lost"));
    });
}

#[test]
fn copies_that_differ_after_a_promotion_roll_back_to_the_new_primary() {
    story(
        || Setup::plain(3, 1, 2),
        |cluster| {
            let [primary, ahead, behind] = cluster.cast();
            cluster.inflict(Fault::Cut(vec![(primary, behind)]));
            cluster.send(primary, put("a"));
            cluster.run_for(Duration::from_millis(100));
            cluster.inflict(Fault::Kill(primary));
            cluster.ask(ahead, put("b")).written();
            cluster.settle();
            let found = [primary, ahead, behind].map(|host| cluster.has(host, "a"));
            assert_eq!(found, [found[0]; 3]);
            assert!(found[0] || cluster.world.checker.coverage.count(Path::LogRolledBack) > 0);
        },
    );
}

#[test]
fn a_delete_outranks_an_older_write_that_comes_later_even_after_a_failover() {
    story(trio, |cluster| {
        let [primary, replica] = cluster.cast();
        cluster.ask(replica, change("a", Action::Delete, Condition::VersionAbove(5))).written();
        cluster.ask(replica, Kind::Refresh);
        cluster.inflict(Fault::Kill(primary));
        let late = cluster.ask(replica, change("a", Action::Index(source(0, 0)), Condition::VersionAbove(4)));
        assert_eq!(late, Answer::Written(vec![Err(ErrorKind::VersionConflict)]));
    });
}

#[test]
fn a_write_whose_reply_is_lost_is_reported_as_unknown_and_applied_once() {
    story(trio, |cluster| {
        let [primary, _, other] = cluster.cast();
        cluster.inflict(Fault::Cut(vec![(primary, other)]));
        assert_eq!(cluster.ask(other, put("a")), Answer::Unknown);
        cluster.settle();
        assert_eq!(cluster.ask(other, put("a")).written().stamp.version, 2);
    });
}

#[test]
fn a_condition_from_a_deposed_primary_does_not_match_its_successors_write() {
    story(trio, |cluster| {
        let [primary, replica] = cluster.cast();
        let first = cluster.ask(primary, put("a")).written().stamp;
        cluster.isolate(primary);
        cluster.send(primary, put("a"));
        cluster.run_for(8 * SECOND);
        let second = cluster.ask(replica, put("a")).written().stamp;
        // The deposed primary gave its own write this same sequence number.
        let condition = Condition::Unchanged { seq_no: second.seq_no, primary_term: first.primary_term };
        let answer = cluster.ask(replica, change("a", Action::Delete, condition));
        assert_eq!(answer, Answer::Written(vec![Err(ErrorKind::VersionConflict)]));
    });
}

#[test]
fn a_primary_moves_under_load_without_a_failed_write() {
    story(trio, |cluster| {
        let [primary, replica, other] = cluster.cast();
        let [from, to] = [primary, other].map(|host| cluster.hosts[host].volume.node);
        cluster.submit(replica, Command::MoveCopy { shard: cluster.shard(), from, to });
        assert_eq!(cluster.load(replica, 2 * SECOND).1, 0);
        assert_eq!(cluster.cast(), [other, replica]);
    });
}

#[test]
fn a_promoted_replica_answers_nothing_until_it_has_replayed_what_its_segments_lack() {
    story(
        || Setup { policy: Policy { refresh_interval: None, ..Policy::default() }, ..trio() },
        |cluster| {
            let [primary, replica] = cluster.cast();
            cluster.ask(primary, put("a")).written();
            cluster.inflict(Fault::Kill(primary));
            while !matches!(cluster.ask(replica, Kind::Get("a".to_owned())), Answer::Document(Some(_), _)) {
                assert!(cluster.world.now < 10 * SECOND);
            }
            cluster.run_for(SECOND);
            let Answer::Hits(contents, _) = cluster.ask(replica, Kind::Search) else { panic!("it is not searchable") };
            assert!(contents.documents.contains_key("a"));
        },
    );
}

#[test]
fn after_wait_for_even_a_slow_replica_serves_the_write() {
    story(trio, |cluster| {
        let [primary, replica] = cluster.cast();
        cluster.inflict(Fault::SlowDisk(Some(replica)));
        let Kind::Write(writes, _) = put("a") else { unreachable!() };
        let pending = cluster.send(primary, Kind::Write(writes, RefreshPolicy::WaitFor));
        cluster.run_for(2 * SECOND);
        cluster.inflict(Fault::SlowDisk(None));
        cluster.answer_to(pending).written();
        let Answer::Hits(contents, _) = cluster.ask(replica, Kind::Search) else { panic!("it is not searchable") };
        assert!(contents.documents.contains_key("a"));
    });
}

#[test]
fn a_search_node_follows_the_primary_and_never_delays_a_write() {
    let with_search_node = || {
        let mut setup = trio();
        setup.roles.push([Role::Search].into());
        setup
    };
    story(with_search_node, |cluster| {
        cluster.inflict(Fault::Freeze(3));
        let (stall, failed) = cluster.load(0, 2 * SECOND);
        assert!(stall < SECOND / 5 && failed == 0, "{stall:?}");
        cluster.inflict(Fault::Thaw(3));
        cluster.run_for(2 * SECOND);
        let Answer::Hits(contents, _) = cluster.ask(3, Kind::Search) else { panic!("it is not searchable") };
        assert!(contents.documents.contains_key("load"));
        assert_eq!((cluster.record().in_sync.len(), cluster.record().search_copies.len()), (2, 1));
    });
}
