//! The examples of indices, configs and sidecars, applied before their cluster and their Secrets exist.

use serde_json::{Value, json};
use skerry_e2e::{Cluster, Connection, operator, wait_for};

const INDEX: &str = "searchindex/articles";
const CONFIG: &str = "searchconfig/logs";

#[test]
#[ignore = "needs Kubernetes"]
fn resources_in_any_order_are_reached_kept_and_then_left_alone() {
    let cluster = Cluster::prepare("gitops");
    for example in ["index", "config", "sidecar"] {
        cluster.kubectl(&format!("apply -f manifests/examples/{example}.yaml"));
    }
    cluster.put_secret("web", json!({ "password": "the web's password" }));
    assert!(cluster.await_reason(CONFIG, "SecretMissing").contains("no Secret shipper"));
    cluster.put_secret("shipper", json!({ "password": "first password\n" }));
    for resource in ["searchcluster/demo", INDEX, CONFIG, "searchconfig/web"] {
        cluster.await_reason(resource, "Ready");
    }
    let admin = cluster.connect();
    the_sidecar_sees_new_writes(&cluster, &admin);
    the_user_follows_its_secret(&cluster);
    a_bad_mapping_is_a_condition(&cluster, &admin);
    a_settled_cluster_is_left_alone(&cluster);
    the_users_own_certificate_is_served(&cluster);
    deleting_follows_each_policy(&cluster, &cluster.connect());
    let metrics = wait_for("the operator's metrics", operator::metrics);
    assert!(metrics.contains("skerry_operator_leader 1"), "{metrics}");
}

fn the_sidecar_sees_new_writes(cluster: &Cluster, admin: &Connection) {
    for word in ["first", "second"] {
        admin.call("PUT /published/_doc/1", &json!({ "body": format!("the {word} sidecar"), "found": 1 }).to_string());
        wait_for("the application to find the write", || {
            let line = cluster.try_kubectl("logs demo-web-0 -c web --tail=1", "")?;
            if line.contains(&format!("the {word} sidecar")) { Ok(()) } else { Err(line) }
        });
    }
}

fn the_user_follows_its_secret(cluster: &Cluster) {
    let mut shipper = cluster.connect();
    shipper.login = Some("shipper:first password".into());
    wait_for("the user's first write", || shipper.try_call("PUT /logs-web/_doc/1", "{}"));
    shipper.await_status("GET /articles/_count", 403);
    cluster.put_secret("shipper", json!({ "password": "second password" }));
    cluster.kubectl(&format!("annotate {CONFIG} look=now"));
    shipper.login = Some("shipper:second password".into());
    wait_for("the new password to work", || shipper.try_call("GET /logs-web/_count", ""));
    let everything = cluster.kubectl("get skerry,searchstates,events -o json") + &cluster.kubectl("logs demo-data-0");
    assert!(!everything.contains("second password"));
}

fn a_bad_mapping_is_a_condition(cluster: &Cluster, admin: &Connection) {
    assert_eq!(
        admin.call("GET /_cat/indices/logs-web?format=json", "")[0]["pri"],
        "2",
        "the template gave it two primaries"
    );
    let year = |kind| json!({ "mappings": { "properties": { "year": { "type": kind } } } });
    cluster.edit(INDEX, year("lnog"));
    assert!(cluster.await_reason(INDEX, "Rejected").contains("lnog"));
    assert_eq!(admin.count("articles"), 1);
    cluster.edit(INDEX, year("long"));
    cluster.await_reason(INDEX, "Ready");
    let fields = admin.call("GET /articles/_mapping", "")["articles"]["mappings"]["properties"].take();
    assert_eq!([&fields["year"]["type"], &fields["found"]["type"]], ["long", "long"]);
    assert_eq!(admin.call("GET /articles/_reshard", "")["phase"], "none", "an added field needs no reindex");
}

/// Every write makes an event, even one that changes nothing. Each resource shows its pass by mending something.
fn a_settled_cluster_is_left_alone(cluster: &Cluster) {
    let writes = || -> Vec<String> {
        let events = cluster.list("events");
        let is_write = |event: &&Value| {
            event["reportingComponent"] == "skerry-operator"
                && ["Created", "Updated"].iter().any(|it| event["reason"] == *it)
        };
        let repeats = |event: &Value| event["series"]["count"].as_u64().unwrap_or(1) as usize;
        events
            .iter()
            .filter(is_write)
            .flat_map(|it| vec![it["message"].as_str().unwrap().to_owned(); repeats(it)])
            .collect()
    };
    let admin = cluster.connect();
    admin.await_green_with(4);
    let before = writes();
    cluster.kubectl("delete service demo-nodes");
    admin.call("PUT /articles/_settings", r#"{"refresh_interval": "9s"}"#);
    admin.call("DELETE /_index_template/logs", "");
    cluster.kubectl("annotate skerry --all --overwrite look=again");
    wait_for("three writes and no other", || {
        let mut new = writes();
        // A budget follows every shard that is being built.
        new.retain(|write| !write.contains("PodDisruptionBudget"));
        for old in &before {
            new.iter().position(|write| write == old).map(|at| new.remove(at));
        }
        new.sort();
        let expected = ["create Service demo-nodes", "put indexTemplates/logs", "update the settings"];
        if new == expected { Ok(()) } else { Err(format!("{new:?}")) }
    });
}

fn the_users_own_certificate_is_served(cluster: &Cluster) {
    let names = [format!("demo.{}.svc", cluster.namespace), "127.0.0.1".into()];
    let own = rcgen::generate_simple_self_signed(names).unwrap();
    let (certificate, key) = (own.cert.pem(), own.signing_key.serialize_pem());
    cluster.put_secret("own", json!({ "tls.crt": certificate, "tls.key": key, "ca.crt": certificate }));
    cluster.edit("searchcluster/demo", json!({ "tls": { "secretName": "own" } }));
    cluster.await_reason("searchcluster/demo", "Ready");
    assert!(cluster.secret("demo-admin", "ca.crt").contains(&certificate));
    let service = cluster.connect();
    let is_shown = || if service.certificate()? == **own.cert.der() { Ok(()) } else { Err("another".into()) };
    wait_for("the user's certificate", is_shown);
}

fn deleting_follows_each_policy(cluster: &Cluster, admin: &Connection) {
    let spec = json!({ "cluster": "demo", "indexName": "logs-web", "deletionPolicy": "Delete" });
    cluster.try_apply("", "SearchIndex", "adopted", &spec).unwrap();
    cluster.await_reason("searchindex/adopted", "Ready");
    cluster.kubectl(&format!("delete searchindex/adopted {INDEX} {CONFIG} --timeout=120s"));
    for (path, status) in [
        ("/articles", 200),
        ("/logs-web", 404),
        ("/_security/user/shipper", 404),
        ("/_component_template/timestamped", 404),
    ] {
        admin.await_status(&format!("GET {path}"), status);
    }
}
