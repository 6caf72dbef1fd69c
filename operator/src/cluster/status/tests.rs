use serde_json::json;

use super::*;
use crate::cluster::fixtures::{World, day, demo};
use crate::cluster::names::Kind;

#[test]
fn a_cluster_whose_pods_have_all_joined_is_ready() {
    let status = World::running(&demo()).status(&demo());
    assert!(status.conditions.iter().all(|it| it.status == "True" && it.observed_generation == Some(1)));
    assert_eq!((status.master.as_deref(), status.health.as_deref()), (Some("demo-data-0"), Some("green")));
    assert_eq!((status.pods, status.joined_pods), (3, 3));
}

#[test]
fn a_cluster_that_is_not_ready_says_why() {
    type Fault = fn(&mut World);
    let cases: [(Fault, &str, &str); 8] = [
        (|world| drop(world.observed.pods.remove("demo-data-2")), "PodsNotReady", "demo-data-2 (not created)"),
        (|world| world.strand("demo-data-2"), "PodsNotReady", "demo-data-2 (Unschedulable)"),
        (|world| drop(world.report().members.pop()), "PodsNotJoined", "demo-data-2"),
        (|world| world.pod("demo-data-2").ip = Some([10, 9, 9, 9].into()), "PodsNotJoined", "demo-data-2"),
        (|world| world.report = Err("503".into()), "NoMaster", "503"),
        (|world| world.pod("demo-data-1").revision.clear(), "Updating", "replacing demo-data-1"),
        (
            |world| world.object(Kind::StatefulSet, "demo-data")["metadata"]["generation"] = json!(2),
            "Updating",
            "StatefulSet",
        ),
        (|world| world.object(Kind::Service, "demo")["metadata"] = json!({}), "NameConflict", "Service demo"),
    ];
    for (fault, reason, detail) in cases {
        let mut world = World::running(&demo());
        fault(&mut world);
        let status = world.status(&demo());
        let ready = conditions::ready(&status.conditions).unwrap();
        assert_eq!((ready.status.as_str(), ready.reason.as_str()), ("False", reason));
        assert!(ready.message.contains(detail), "{}", ready.message);
    }
}

#[test]
fn the_status_of_a_settled_cluster_does_not_change_with_time() {
    let (mut world, mut cluster) = (World::running(&demo()), demo());
    cluster.status = Some(world.status(&cluster));
    world.now = day(1);
    assert_eq!(Some(world.status(&cluster)), cluster.status);
}

#[test]
fn an_unready_pod_is_a_warning_only_once_the_cluster_has_been_ready() {
    let story = |earlier: &SearchClusterStatus, status| -> Vec<_> {
        events(earlier, status).into_iter().map(|event| (event.type_, event.reason)).collect()
    };
    let mut world = World::running(&demo());
    let ready = world.status(&demo());
    world.strand("demo-data-2");
    let unready = world.status(&demo());
    assert_eq!(story(&ready, &unready), [(EventType::Warning, "PodsNotReady".into())]);
    let starting = ["MasterElected", "HealthChanged", "PodsNotReady"].map(|reason| (EventType::Normal, reason.into()));
    assert_eq!(story(&SearchClusterStatus::default(), &unready), starting);
}
