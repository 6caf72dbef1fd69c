use skerry_kubernetes::SearchCluster;

use super::*;
use crate::cluster::report::Shard;

fn with_image(mut cluster: SearchCluster, image: &str) -> SearchCluster {
    cluster.spec.image = Some(image.into());
    cluster
}

fn logs(reason: Option<&str>) -> Vec<Shard> {
    vec![Shard { index: "logs".into(), shard: 0, reason: reason.map(String::from) }]
}

#[test]
fn a_roll_takes_one_pod_in_each_pass_and_the_master_last_whatever_the_colour() {
    let (mut world, next) = (World::running(&demo()), with_image(demo(), "skerry:next"));
    (world.report().members[0].master, world.report().members[1].master) = ("-".into(), "*".into());
    world.report().health = "yellow".into();
    for expected in
        ["update StatefulSet demo-data", "evict Pod demo-data-2", "evict Pod demo-data-0", "evict Pod demo-data-1"]
    {
        assert_eq!(notable(world.pass(&next)), [expected]);
    }
    assert_eq!(notable(world.settle(&next)), NOTHING);
}

#[test]
fn a_roll_waits_for_a_shard_and_names_it_but_growth_does_not_wait_for_the_roll() {
    let (mut world, next) = (World::running(&demo()), with_image(demo(), "skerry:next"));
    world.holdings("demo-data-1").blocked_by = logs(Some("its replica is recovering"));
    assert_eq!(notable(world.settle(&next)), ["update StatefulSet demo-data"]);
    let expected = "WaitingForShard: demo-data-1 cannot stop yet because of shard [logs][0]: its replica is recovering";
    assert_eq!(why_not_ready(&mut world, &next), expected);
    let larger = with_image(demo_with("replicas", json!(4)), "skerry:next");
    assert_eq!(notable(world.settle(&larger)), ["update StatefulSet demo-data"]);
    assert_eq!(world.observed.pods.len(), 4);
}

#[test]
fn a_broken_image_stops_at_one_pod_and_reverting_repairs_it() {
    let (mut world, broken) = (World::running(&demo()), with_image(demo(), BROKEN_IMAGE));
    assert_eq!(notable(world.settle(&broken)), ["update StatefulSet demo-data", "evict Pod demo-data-2"]);
    assert_eq!(why_not_ready(&mut world, &broken), "PodsNotReady: waiting for demo-data-2 (ImagePullBackOff)");
    world.holdings("demo-data-1").blocked_by = logs(None);
    assert_eq!(notable(world.settle(&demo())), ["update StatefulSet demo-data", "delete Pod demo-data-2"]);
}

#[test]
fn outdated_pods_that_run_but_have_not_joined_go_one_at_a_time() {
    let (mut world, next) = (World::running(&demo()), with_image(demo(), "skerry:next"));
    world.pass(&next);
    world.report().members.truncate(1);
    assert_eq!(notable(world.clone().pass(&next)), ["delete Pod demo-data-1"]);
    world.pod("demo-data-1").is_terminating = true;
    assert_eq!(notable(world.pass(&next)), NOTHING);
}

#[test]
fn a_cluster_of_one_rolls_and_tells_of_its_downtime() {
    let one = demo_with("replicas", json!(1));
    let mut world = World::running(&one);
    world.holdings("demo-data-0").downtime = logs(None);
    let expected = ["update StatefulSet demo-data", "evict Pod demo-data-0, the only one with [logs][0]"];
    assert_eq!(notable(world.settle(&with_image(one, "skerry:next"))), expected);
}

#[test]
fn the_budget_allows_one_eviction_whenever_that_is_safe() {
    type Event = fn(&mut World);
    let cases: [(&str, Event, usize, usize); 7] = [
        ("all is well", |_| {}, 3, 2),
        ("a shard has no replica, by choice", |world| world.holdings("demo-data-1").downtime = logs(None), 3, 2),
        ("a replica is catching up", |world| world.holdings("demo-data-1").blocked_by = logs(None), 3, 3),
        ("a pod is stopping", |world| world.pod("demo-data-1").is_terminating = true, 3, 3),
        ("nothing is known", |world| world.report = Err("503".into()), 3, 3),
        ("a pod is away, and its shards are safe", |world| world.strand("demo-data-2"), 2, 1),
        (
            "one master is left",
            |world| ["demo-data-1", "demo-data-2"].into_iter().for_each(|pod| world.strand(pod)),
            1,
            1,
        ),
    ];
    for (case, event, pods, min_available) in cases {
        let mut world = World::running(&demo());
        event(&mut world);
        world.pass(&demo());
        let spec = &world.object(Kind::PodDisruptionBudget, "demo")["spec"];
        let named = spec["selector"]["matchExpressions"][0]["values"].as_array().unwrap();
        assert_eq!((named.len(), &spec["minAvailable"]), (pods, &json!(min_available)), "{case}");
    }
}
