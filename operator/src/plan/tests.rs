use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::fixtures::{cluster, demo, plan_on, running, take_steps};

fn steps(plan: &Plan) -> Vec<String> {
    plan.steps.iter().map(Step::to_string).collect()
}

fn object<'a>(observed: &'a mut Observed, kind: Kind, name: &str) -> &'a mut Value {
    observed.objects.get_mut(&Key { kind, name: name.into() }).unwrap()
}

#[test]
fn a_new_cluster_gets_its_secrets_and_permissions_before_its_pods() {
    assert_eq!(
        steps(&plan_on(0, &demo(), &Observed::default())),
        [
            "create Secret demo-admin",
            "create Secret demo-ca",
            "create Secret demo-tls",
            "create ServiceAccount demo-node",
            "create Role demo-node",
            "create RoleBinding demo-node",
            "create Lease demo-master",
            "create Service demo",
            "create Service demo-nodes",
            "create StatefulSet demo-data",
        ]
    );
}

#[test]
fn pods_run_the_image_of_the_spec_or_else_the_operators() {
    let mut pinned = demo();
    pinned.spec.image = Some("skerry:pinned".into());
    for (cluster, image) in [(demo(), "skerry:default"), (pinned, "skerry:pinned")] {
        let set = object(&mut running(&cluster), Kind::StatefulSet, "demo-data").take();
        assert_eq!(set["spec"]["template"]["spec"]["containers"][0]["image"], image);
    }
}

#[test]
fn clients_are_not_sent_to_dedicated_masters() {
    let pool = |name, roles: &[&str]| json!({ "name": name, "replicas": 1, "roles": roles });
    let pools = json!([pool("a", &["master"]), pool("b", &["master", "data"]), pool("c", &[])]);
    let mut observed = running(&cluster("demo", pools));
    let selector = object(&mut observed, Kind::Service, "demo")["spec"]["selector"].take();
    for (set, expected) in [("demo-a", false), ("demo-b", true), ("demo-c", true)] {
        let labels = &object(&mut observed, Kind::StatefulSet, set)["spec"]["template"]["metadata"]["labels"];
        assert_eq!(covers(labels, &selector), expected, "{set}");
    }
}

#[test]
fn a_field_that_leaves_the_spec_leaves_the_pods() {
    let with = |resources| cluster("demo", json!([{ "name": "data", "replicas": 1, "resources": resources }]));
    let observed = running(&with(json!({ "limits": { "cpu": 1, "memory": "1Gi" } })));
    let plan = plan_on(0, &with(json!({ "limits": { "cpu": 1 } })), &observed);
    assert_eq!(steps(&plan), ["update StatefulSet demo-data"]);
}

#[test]
fn an_object_that_was_edited_or_deleted_is_put_back() {
    let mut observed = running(&demo());
    object(&mut observed, Kind::Role, "demo-node")["rules"][0]["verbs"] = json!(["*"]);
    observed.objects.remove(&Names::of(&demo()).service());
    assert_eq!(steps(&plan_on(0, &demo(), &observed)), ["update Role demo-node", "create Service demo"]);
}

#[test]
fn a_renewed_certificate_replaces_the_pods_and_keeps_the_password() {
    let observed = running(&demo());
    assert!(plan_on(200, &demo(), &observed).steps.is_empty());
    assert_eq!(steps(&plan_on(300, &demo(), &observed)), ["update Secret demo-tls", "update StatefulSet demo-data"]);
}

#[test]
fn a_password_that_a_person_set_is_kept_and_reaches_the_pods() {
    let mut observed = running(&demo());
    object(&mut observed, Kind::Secret, "demo-admin")["data"]["password"] = json!("Y2hvc2Vu");
    assert_eq!(steps(&plan_on(0, &demo(), &observed)), ["update StatefulSet demo-data"]);
}

#[test]
fn a_pod_is_given_the_zone_of_its_host_if_that_has_one() {
    let mut observed = running(&demo());
    for (pod, host) in [("demo-data-0", "zoned"), ("demo-data-1", "bare")] {
        observed.pods.get_mut(pod).unwrap().host = Some(host.into());
    }
    observed.zones.insert("zoned".into(), "north".into());
    assert_eq!(steps(&plan_on(0, &demo(), &observed)), ["label Pod demo-data-0 with zone north"]);
}

#[test]
fn a_change_that_would_lose_data_or_cannot_be_made_touches_no_pool() {
    let pool = || "data".to_owned();
    let storage = |field, value: &str| Refusal::StorageChanged { pool: pool(), field, value: value.into() };
    for (field, value, expected) in [
        ("replicas", json!(2), Refusal::DataPoolShrunk { pool: pool(), from: 3, to: 2 }),
        ("name", json!("renamed"), Refusal::DataPoolRemoved { pool: pool() }),
        ("roles", json!(["master"]), Refusal::DataRoleRemoved { pool: pool() }),
        ("storage", json!({ "size": "2Gi" }), storage("size", "1Gi")),
        ("storage", json!({ "size": "1Gi", "storageClassName": "fast" }), storage("storageClassName", "null")),
    ] {
        let mut changed = json!(demo().spec.node_pools[0]);
        changed[field] = value;
        let plan =
            plan_on(0, &cluster("demo", json!([changed, { "name": "extra", "replicas": 1 }])), &running(&demo()));
        assert_eq!((steps(&plan), plan.refusal), (vec![], Some(expected)));
    }
}

#[test]
fn a_pool_without_data_may_shrink_or_go() {
    let with = |extra: &[Value]| cluster("demo", json!([&[json!({ "name": "data", "replicas": 1 })], extra].concat()));
    let front = |replicas| json!({ "name": "front", "replicas": replicas, "roles": [] });
    let observed = running(&with(&[front(2)]));
    assert_eq!(steps(&plan_on(0, &with(&[front(1)]), &observed)), ["update StatefulSet demo-front"]);
    assert_eq!(steps(&plan_on(0, &with(&[]), &observed)), ["delete StatefulSet demo-front"]);
}

#[test]
fn nothing_is_written_when_a_name_is_taken() {
    let one_pool = |name, pool| cluster(name, json!([{ "name": pool, "replicas": 1 }]));
    let service = |metadata| Observed {
        objects: [(Names::of(&demo()).service(), json!({ "metadata": metadata }))].into(),
        ..Observed::default()
    };
    let controlled = json!({
        "labels": { "skerry.dev/cluster": "demo" },
        "ownerReferences": [{ "kind": "Shop", "name": "demo", "controller": true }],
    });
    let old_volume = Observed { foreign_claims: [("data-a-b-c-0".into(), "a".into())].into(), ..Observed::default() };
    for (cluster, observed, object, owner) in [
        (demo(), service(json!({})), "Service demo", "something else"),
        (demo(), service(controlled), "Service demo", "Shop demo"),
        (one_pool("demo-nodes", "data"), running(&demo()), "Service demo-nodes", "SearchCluster demo"),
        (one_pool("a-b", "c"), running(&one_pool("a", "b-c")), "StatefulSet a-b-c", "SearchCluster a"),
        (one_pool("a-b", "c"), old_volume, "PersistentVolumeClaim data-a-b-c-0", "SearchCluster a"),
    ] {
        let plan = plan_on(0, &cluster, &observed);
        let expected = Refusal::NameTaken { object: object.into(), owner: owner.into() };
        assert_eq!((steps(&plan), plan.refusal), (vec![], Some(expected)));
    }
}

#[test]
fn objects_restored_without_their_owners_are_adopted_with_their_secrets_intact() {
    let original = running(&demo());
    let mut observed = original.clone();
    for object in observed.objects.values_mut() {
        object["metadata"]["ownerReferences"].take();
    }
    take_steps(plan_on(1, &demo(), &observed), &mut observed);
    assert!(observed.objects.iter().all(|(key, object)| covers(&original.objects[key], object)));
    assert!(observed.objects.values().all(|object| object["metadata"]["ownerReferences"][0]["uid"] == "uid-of-demo"));
}

fn any_cluster() -> impl Strategy<Value = SearchCluster> {
    let pool = (0..4, subsequence(vec!["master", "data", "ingest"], 0..=3), select(vec!["1Gi", "1024Mi", "2Gi"]));
    proptest::collection::btree_map(select(vec!["a", "b", "c"]), pool, 1..=3).prop_map(|pools| {
        let pools = pools.into_iter().map(|(name, (replicas, roles, size))| {
            json!({ "name": name, "replicas": replicas, "roles": roles, "storage": { "size": size } })
        });
        cluster("demo", pools.collect())
    })
}

fn data_pods(observed: &Observed) -> Vec<(Key, i64)> {
    let holding = observed.stateful_sets().filter(|(_, set)| {
        let roles = set["spec"]["template"]["spec"]["containers"][0]["args"][1].as_str().unwrap();
        roles.strip_prefix("--roles=").unwrap().contains("data")
    });
    holding.flat_map(|(key, set)| (0..set["spec"]["replicas"].as_i64().unwrap()).map(|n| (key.clone(), n))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn any_series_of_specs_keeps_every_data_pod_and_settles_in_one_pass(specs in proptest::collection::vec(any_cluster(), 1..5)) {
        let mut observed = Observed::default();
        for cluster in &specs {
            let before = data_pods(&observed);
            take_steps(plan_on(0, cluster, &observed), &mut observed);
            let after = data_pods(&observed);
            prop_assert!(before.iter().all(|pod| after.contains(pod)));
            prop_assert_eq!(steps(&plan_on(1, cluster, &observed)), Vec::<String>::new());
        }
    }
}
