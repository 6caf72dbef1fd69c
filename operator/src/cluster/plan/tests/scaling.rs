use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use skerry_kubernetes::SearchCluster;

use super::*;
use crate::cluster::report::Shard;

fn with_replicas(count: i32) -> SearchCluster {
    demo_with("replicas", json!(count))
}

#[test]
fn a_pod_and_then_its_volume_go_only_once_it_is_empty() {
    let mut world = World::running(&demo());
    world.holdings("demo-data-2").example = Some(Shard { index: "logs".into(), shard: 4, reason: None });
    assert_eq!(world.pass(&with_replicas(2)), NOTHING);
    let waiting = "Draining: demo-data-2 still holds 2 shard copies, such as [logs][4]";
    assert_eq!(why_not_ready(&mut world, &with_replicas(2)), waiting);
    assert_eq!(
        notable(world.settle(&with_replicas(2))),
        [
            "mark PersistentVolumeClaim data-demo-data-2 as drained",
            "update StatefulSet demo-data",
            "delete PersistentVolumeClaim data-demo-data-2",
        ]
    );
}

#[test]
fn without_fresh_proof_a_pod_stays() {
    type Doubt = fn(&mut World);
    let cases: [(Doubt, &str); 3] = [
        (|world| world.report = Err("503".into()), "NoMaster"),
        (|world| world.report().drain_refusal = Some("[logs] needs 3 pods".into()), "ChangeRefused: demo-data-2 stays"),
        (
            |world| {
                world.strand("demo-data-2");
                world.report().health = "red".into();
            },
            "Draining: demo-data-2 is away",
        ),
    ];
    for (doubt, expected) in cases {
        let mut world = World::running(&demo());
        world.holdings("demo-data-2").copies = 0;
        doubt(&mut world);
        assert_eq!(notable(world.pass(&with_replicas(2))), NOTHING, "{expected}");
        assert!(why_not_ready(&mut world, &with_replicas(2)).starts_with(expected), "{expected}");
    }
}

#[test]
fn a_drain_is_cancelled_by_the_spec_alone_and_growth_does_not_wait_for_it() {
    let mut world = World::running(&demo());
    world.pass(&with_replicas(1));
    assert!(world.holdings("demo-data-1").draining);
    world.observed.claims.get_mut("data-demo-data-2").unwrap().is_marked_drained = true;
    let expected = ["keep PersistentVolumeClaim data-demo-data-2", "update StatefulSet demo-data"];
    assert_eq!(world.pass(&with_replicas(4)), expected);
    assert!(world.report().nodes.values().all(|node| !node.draining));
}

#[test]
fn a_pool_is_replaced_by_another_only_once_that_has_joined() {
    let with = |masters| {
        cluster(
            "demo",
            json!([{ "name": masters, "replicas": 1, "roles": ["master"] }, { "name": "data", "replicas": 1, "roles": ["data"] }]),
        )
    };
    let mut world = World::running(&with("old"));
    assert_eq!(notable(world.pass(&with("new"))), ["create StatefulSet demo-new"]);
    assert!(world.settle(&with("new")).contains(&"delete StatefulSet demo-old".into()));
}

#[test]
fn a_pool_that_never_got_a_volume_goes_without_a_master() {
    let mut world = World::running(&with_replicas(1));
    world.strand("demo-data-0");
    world.observed.claims.get_mut("data-demo-data-0").unwrap().capacity_bytes = None;
    world.report = Err("no pod is ready".into());
    assert!(world.pass(&demo_with("name", json!("mended"))).contains(&"delete StatefulSet demo-data".into()));
}

#[test]
fn volumes_grow_in_place_and_refuse_any_other_change() {
    let storage = |storage| demo_with("storage", storage);
    let mut world = World::running(&demo());
    assert_eq!(world.settle(&storage(json!({ "size": "1024Mi" }))), NOTHING);
    let expansions = (0..3).map(|pod| format!("expand PersistentVolumeClaim data-demo-data-{pod} to 2Gi"));
    assert!(world.settle(&storage(json!({ "size": "2Gi" }))).into_iter().eq(expansions));
    for (storage, expected) in [
        (demo(), "a volume cannot shrink"),
        (storage(json!({ "size": "2Gi", "storageClassName": "fast" })), "add a pool with the new storage"),
    ] {
        assert_eq!(world.settle(&storage), NOTHING);
        assert!(why_not_ready(&mut world, &storage).contains(expected), "{expected}");
    }
}

#[test]
fn a_lost_volume_is_replaced_only_when_asked_overdue_and_not_needed() {
    let replaced = ["delete PersistentVolumeClaim data-demo-data-1", "delete Pod demo-data-1"];
    for (after, health, expected) in [
        (json!("2h"), "yellow", &replaced[..]),
        (json!(null), "yellow", &[]),
        (json!("2d"), "yellow", &[]),
        (json!("2h"), "red", &[]),
    ] {
        let cluster = demo_with("storage", json!({ "size": "1Gi", "replaceAfter": after }));
        let mut world = World::running(&cluster);
        world.strand("demo-data-1");
        (world.now, world.report().health) = (day(1), health.into());
        assert_eq!(notable(world.pass(&cluster)), expected, "{after} {health}");
    }
}

fn any_cluster() -> impl Strategy<Value = SearchCluster> {
    let pool = (0..4, subsequence(vec!["master", "data", "ingest"], 0..=3));
    let pools = proptest::collection::btree_map(select(vec!["a", "b", "c"]), pool, 1..=3);
    let pools = pools.prop_filter("the API refuses it", |pools| {
        ["master", "data"]
            .iter()
            .all(|role| pools.values().any(|(replicas, roles)| *replicas > 0 && roles.contains(role)))
    });
    pools.prop_map(|pools| {
        let pool = |(name, (replicas, roles))| json!({ "name": name, "replicas": replicas, "roles": roles, "storage": { "size": "1Gi" } });
        cluster("demo", pools.into_iter().map(pool).collect())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 48, ..ProptestConfig::default() })]

    #[test]
    fn specs_that_interrupt_each_other_lose_no_shard_and_the_last_is_reached(
        specs in proptest::collection::vec((any_cluster(), 1..6), 1..5),
    ) {
        let mut world = World::empty();
        for (cluster, passes) in &specs {
            for _ in 0..*passes {
                let holders: Vec<_> = world.report().nodes.iter().filter(|(_, node)| node.copies > 0).map(|(name, _)| name.clone()).collect();
                world.pass(cluster);
                for pod in holders {
                    prop_assert!(world.observed.pods.get(&pod).is_some_and(|pod| pod.holds_data), "{pod}");
                    prop_assert!(!world.observed.claims[&format!("data-{pod}")].is_marked_drained, "{pod}");
                }
                world.report().nodes.values_mut().filter(|node| node.draining).for_each(|node| node.copies = node.copies.saturating_sub(1));
            }
        }
        let (last, _) = specs.last().unwrap();
        world.settle(last);
        let verdict = why_not_ready(&mut world, last);
        prop_assert!(verdict.starts_with("Ready"), "{verdict}");
        prop_assert_eq!(world.observed.claims.len(), world.observed.pods.len());
    }
}
