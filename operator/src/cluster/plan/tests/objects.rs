use base64::prelude::{BASE64_STANDARD, Engine};
use skerry_kubernetes::Tls;

use super::*;
use crate::cluster::certificates;
use crate::cluster::names::Names;
use crate::drift::covers;

fn pod_spec(cluster: &skerry_kubernetes::SearchCluster, set: &str) -> Value {
    World::running(cluster).object(Kind::StatefulSet, set)["spec"]["template"]["spec"].take()
}

#[test]
fn a_new_cluster_gets_its_secrets_and_permissions_before_its_pods() {
    assert_eq!(
        World::empty().pass(&demo()),
        [
            "create Secret demo-admin",
            "create Secret demo-ca",
            "create Secret demo-credentials",
            "create Secret demo-tls",
            "create ServiceAccount demo-node",
            "create Role demo-node",
            "create RoleBinding demo-node",
            "create Lease demo-master",
            "create Service demo",
            "create Service demo-nodes",
            "create PodDisruptionBudget demo",
            "create StatefulSet demo-data",
        ]
    );
}

#[test]
fn pods_run_the_image_of_the_spec_or_else_the_operators() {
    let mut pinned = demo();
    pinned.spec.image = Some("skerry:pinned".into());
    for (cluster, image) in [(demo(), "skerry:default"), (pinned, "skerry:pinned")] {
        assert_eq!(pod_spec(&cluster, "demo-data")["containers"][0]["image"], image);
    }
}

#[test]
fn clients_are_not_sent_to_dedicated_masters_or_to_an_applications_own_copies() {
    let pool = |name, roles: &[&str]| json!({ "name": name, "replicas": 1, "roles": roles });
    let mut application = pool("e", &["search"]);
    application["podTemplate"] = json!({ "spec": { "containers": [{ "name": "shop" }] } });
    let pools = json!([
        pool("a", &["master"]),
        pool("b", &["master", "data"]),
        pool("c", &[]),
        pool("d", &["search"]),
        application
    ]);
    let mut world = World::running(&cluster("demo", pools));
    let selector = world.object(Kind::Service, "demo")["spec"]["selector"].take();
    for (set, expected) in [("demo-a", false), ("demo-b", true), ("demo-c", true), ("demo-d", true), ("demo-e", false)]
    {
        let labels = &world.object(Kind::StatefulSet, set)["spec"]["template"]["metadata"]["labels"];
        assert_eq!(covers(labels, &selector), expected, "{set}");
    }
    assert_eq!(world.observed.claims.into_keys().collect::<Vec<_>>(), ["data-demo-a-0", "data-demo-b-0"]);
}

#[test]
fn beside_an_application_the_server_is_a_native_sidecar() {
    let template = json!({ "spec": {
        "initContainers": [{ "name": "prepare" }],
        "containers": [{ "name": "shop" }, { "name": "skerry", "env": [{ "name": "SKERRY_LOG", "value": "debug" }] }],
    }});
    let spec = pod_spec(&demo_with("podTemplate", template), "demo-data");
    assert_eq!(spec["containers"], json!([{ "name": "shop" }]));
    let expected =
        json!([{ "name": "prepare" }, { "name": "skerry", "restartPolicy": "Always", "image": "skerry:default" }]);
    assert!(covers(&spec["initContainers"], &expected), "{spec}");
    assert_eq!(spec["initContainers"][1]["env"].as_array().unwrap().last().unwrap()["value"], "debug");
}

#[test]
fn no_pod_template_takes_a_pod_out_of_its_pool() {
    for template in [
        json!({ "metadata": { "labels": { "skerry.dev/pool": "other", "skerry.dev/holds-data": "false" } } }),
        json!({ "metadata": null }),
        json!({ "metadata": 7, "spec": { "containers": [7, 8], "initContainers": "no" } }),
    ] {
        let mut world = World::running(&demo_with("podTemplate", template));
        let labels = &world.object(Kind::StatefulSet, "demo-data")["spec"]["template"]["metadata"]["labels"];
        assert_eq!([&labels["skerry.dev/pool"], &labels["skerry.dev/holds-data"]], ["data", "true"]);
    }
}

#[test]
fn a_field_that_leaves_the_spec_leaves_the_pods() {
    let mut world = World::running(&demo_with("resources", json!({ "limits": { "cpu": 1, "memory": "1Gi" } })));
    assert_eq!(
        world.pass(&demo_with("resources", json!({ "limits": { "cpu": 1 } }))),
        ["update StatefulSet demo-data"]
    );
}

#[test]
fn an_object_that_was_edited_or_deleted_is_put_back_but_the_nodes_hashes_are_left() {
    let mut world = World::running(&demo());
    world.object(Kind::Role, "demo-node")["rules"][0]["verbs"] = json!(["*"]);
    world.object(Kind::Secret, "demo-credentials")["data"] = json!({ "credentials.json": "e30=" });
    world.observed.objects.remove(&Names::of(&demo()).service());
    assert_eq!(world.settle(&demo()), ["update Role demo-node", "create Service demo"]);
}

#[test]
fn a_renewed_certificate_or_a_new_password_reaches_the_pods_without_replacing_them() {
    let refreshes = || (0..3).map(|pod| format!("refresh the Secrets of Pod demo-data-{pod}"));
    let mut world = World::running(&demo());
    world.now = day(200);
    assert_eq!(world.settle(&demo()), NOTHING);
    world.now = day(300);
    assert_eq!(world.pass(&demo()), ["update Secret demo-tls"]);
    assert!(world.settle(&demo()).into_iter().eq(refreshes()));
    world.object(Kind::Secret, "demo-admin")["data"]["password"] = json!("Y2hvc2Vu");
    assert!(world.settle(&demo()).into_iter().eq(refreshes()));
}

#[test]
fn a_users_own_certificate_is_served_until_a_usable_one_replaces_it() {
    let (mut world, mut own) = (World::running(&demo()), demo());
    own.spec.tls = Some(Tls { secret_name: Some("mine".into()), ..Tls::default() });
    assert!(why_not_ready(&mut world, &own).starts_with("SecretMissing: there is no Secret mine"));

    let [first, second] = ["first", "second"].map(|name| certificates::authority(None, name, day(0)).unwrap());
    let mut offer = |certificate: &str, key: &str| {
        let [certificate, key] = [certificate, key].map(|pem| BASE64_STANDARD.encode(pem));
        world.object(Kind::Secret, "mine")["data"] = json!({ "tls.crt": certificate, "tls.key": key });
        world.settle(&own);
        (world.observed.secret(&Names::of(&own).tls_secret(), "public.crt").unwrap(), why_not_ready(&mut world, &own))
    };
    assert_eq!(offer(&first.certificate, &first.key).0, first.certificate);
    let refusal = "ChangeRefused: cannot use Secret mine: tls.crt is not a certificate for tls.key";
    assert_eq!(offer(&second.certificate, &first.key), (first.certificate, refusal.to_owned()));
    assert_eq!(offer(&second.certificate, &second.key).0, second.certificate);
    assert_eq!(notable(world.settle(&demo())), ["update Secret demo-tls"]);
}

#[test]
fn a_pod_is_given_the_zone_of_its_host_if_that_has_one() {
    let mut world = World::running(&demo());
    world.pod("demo-data-0").host = Some("zoned".into());
    world.observed.zones.insert("zoned".into(), "north".into());
    assert_eq!(world.settle(&demo()), ["label Pod demo-data-0 with zone north"]);
}

#[test]
fn nothing_is_written_when_a_name_is_taken() {
    let one_pool = |name, pool| cluster(name, json!([{ "name": pool, "replicas": 1 }]));
    let service = |metadata| {
        let mut world = World::empty();
        world.object(Kind::Service, "demo")["metadata"] = metadata;
        world
    };
    let controlled = json!({
        "labels": { "skerry.dev/cluster": "demo" },
        "ownerReferences": [{ "kind": "Shop", "name": "demo", "controller": true }],
    });
    let mut old_volume = World::empty();
    old_volume.observed.foreign_claims.insert("data-a-b-c-0".into(), "a".into());
    for (cluster, mut world, object, owner) in [
        (demo(), service(json!({})), "Service demo", "something else"),
        (demo(), service(controlled), "Service demo", "Shop demo"),
        (one_pool("demo-nodes", "data"), World::running(&demo()), "Service demo-nodes", "SearchCluster demo"),
        (one_pool("a-b", "c"), World::running(&one_pool("a", "b-c")), "StatefulSet a-b-c", "SearchCluster a"),
        (one_pool("a-b", "c"), old_volume, "PersistentVolumeClaim data-a-b-c-0", "SearchCluster a"),
    ] {
        assert_eq!(world.pass(&cluster), NOTHING);
        let expected = format!("NameConflict: {object} already exists and belongs to {owner}");
        assert!(why_not_ready(&mut world, &cluster).starts_with(&expected), "{expected}");
    }
}

#[test]
fn objects_restored_without_their_owners_are_adopted_with_their_secrets_intact() {
    let original = World::running(&demo());
    let mut world = original.clone();
    for object in world.observed.objects.values_mut() {
        object["metadata"]["ownerReferences"].take();
    }
    world.settle(&demo());
    assert!(world.observed.objects.iter().all(|(key, object)| covers(object, &original.observed.objects[key])));
}
