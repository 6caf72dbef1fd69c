use std::collections::BTreeMap;

use skerry_model::CopyId;

use super::*;
use crate::coordinator::fixtures::{A, B, C, SHARD, copy_on, healthy, with_presence, with_shard};

/// How often, of 1000 reads, each node is chosen. C is `slowdown` times as slow as the others.
fn tally(chooser: &Chooser, tried: &[NodeId], slowdown: u32) -> BTreeMap<NodeId, u32> {
    let wait = |node| Duration::from_millis(1) * if node == C { slowdown } else { 1 };
    let (mut random, mut tally) = (fastrand::Rng::with_seed(1), BTreeMap::new());
    for node in (0..1000).filter_map(|_| chooser.choose(SHARD, tried, wait, &mut random)) {
        *tally.entry(node).or_default() += 1;
    }
    tally
}

fn chosen(state: &ClusterState, preference: CopyPreference, local: NodeId, tried: &[NodeId]) -> Vec<NodeId> {
    tally(&Chooser { state, preference: &preference, local }, tried, 1).into_keys().collect()
}

#[test]
fn a_preference_narrows_or_orders_the_copies() {
    use CopyPreference::*;
    let names = || vec!["*-c".to_owned()];
    for (preference, first, after_those) in [
        (Fastest, &[A, B, C][..], &[][..]),
        (Local, &[B], &[A]),
        (OnlyLocal, &[B], &[]),
        (OnlyPrimary, &[A], &[]),
        (PrimaryFirst, &[A], &[B, C]),
        (OnlyReplicas, &[B, C], &[]),
        (ReplicasFirst, &[B, C], &[A]),
        (OnlyNodes(names()), &[C], &[]),
        (NodesFirst(names()), &[C], &[A]),
    ] {
        assert_eq!(chosen(&healthy(), preference.clone(), B, &[]), first, "{preference:?}");
        assert_eq!(chosen(&healthy(), preference.clone(), B, first), after_those, "{preference:?}");
    }
}

#[test]
fn a_session_keeps_to_one_copy_from_every_node() {
    let from = |local| chosen(&healthy(), CopyPreference::Session("user-7".to_owned()), local, &[]);
    assert!(from(A).len() == 1 && from(A) == from(B));
}

#[test]
fn reads_spread_evenly_and_seldom_meet_a_slow_node() {
    let chooser = Chooser { state: &healthy(), preference: &CopyPreference::Fastest, local: A };
    assert!(tally(&chooser, &[], 1).values().all(|count| (280..390).contains(count)));
    assert!(tally(&chooser, &[], 5)[&C] < 50);
}

#[test]
fn a_copy_that_is_stale_gone_or_leaving_is_not_chosen() {
    let stale = with_shard(healthy(), |shard| _ = shard.in_sync.remove(&copy_on(C)));
    let [gone, leaving] = [Presence::Gone, Presence::Leaving].map(|presence| with_presence(healthy(), C, presence));
    for state in [stale, gone, leaving] {
        assert_eq!(chosen(&state, CopyPreference::Fastest, C, &[]), [A, B]);
    }
}

#[test]
fn a_read_only_copy_serves_its_own_node_first_and_no_other() {
    let sidecar = NodeId(0xd);
    let state = with_shard(healthy(), |shard| _ = shard.search_copies.insert(CopyId(0xd), sidecar));
    assert_eq!(chosen(&state, CopyPreference::Fastest, sidecar, &[]), [sidecar]);
    assert_eq!(chosen(&state, CopyPreference::Fastest, sidecar, &[sidecar]), [A]);
    assert_eq!(chosen(&state, CopyPreference::Fastest, B, &[]), [A, B, C]);
}
