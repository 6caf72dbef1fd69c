use std::collections::BTreeSet;
use std::sync::Arc;

use http::{Method, Uri};
use serde_json::{Value, json};
use skerry_model::api::Purpose;
use skerry_node::Permit;

use crate::keys::ApiKey;
use crate::role::Role;
use crate::vault::{Entries, Entry, merged};
use crate::{Access, Caller, Privilege, Rule};

fn caller(role: Value, key_role: Option<Value>) -> Caller {
    let key = key_role.map(|role| {
        let role_descriptors = [("r".to_owned(), Role::parse(role).unwrap())].into();
        ("id".to_owned(), Arc::new(ApiKey { role_descriptors, ..ApiKey::default() }))
    });
    Caller::new("u", Arc::default(), vec![Arc::new(Role::parse(role).unwrap())], key)
}

fn on(names: &str, privilege: &str) -> Value {
    json!({"indices": [{"names": names, "privileges": privilege}]})
}

#[test]
fn a_role_grants_its_privileges_on_its_patterns_and_nothing_else() {
    for (privilege, name, purpose, is_granted) in [
        ("read", "logs-1", Purpose::Read, true),
        ("read", "logs", Purpose::Read, false),
        ("read", "*", Purpose::Read, false),
        ("read", "logs-1", Purpose::Index, false),
        ("write", "logs-1", Purpose::Read, false),
        ("write", "logs-1", Purpose::AutoCreate, false),
        ("create_doc", "logs-1", Purpose::Index, false),
        ("manage", "logs-1", Purpose::Read, false),
        ("manage", "logs-1", Purpose::DeleteIndex, true),
    ] {
        let outcome = caller(on("logs-*", privilege), None).check(name, purpose);
        assert_eq!(outcome.is_ok(), is_granted, "{privilege} {name} {purpose:?}");
    }
}

#[test]
fn a_key_has_only_what_both_it_and_its_owner_are_granted() {
    let key = caller(
        on("logs-*", "all"),
        Some(json!({"cluster": ["all"], "indices": [{"names": "*", "privileges": "read"}]})),
    );
    assert!(key.check("logs-1", Purpose::Read).is_ok());
    assert!(key.check("logs-1", Purpose::Index).is_err());
    assert!(key.check("other", Purpose::Read).is_err());
    assert!(key.satisfies(Rule::Cluster(Privilege::Monitor)).is_err());
}

#[test]
fn an_endpoint_that_can_name_any_index_needs_more_than_its_cluster_privilege() {
    for (names, is_admitted) in [("logs-*", false), ("*", true)] {
        let role = json!({"cluster": ["monitor"], "indices": [{"names": names, "privileges": "monitor"}]});
        assert_eq!(caller(role, None).satisfies(Rule::Everywhere(Privilege::Monitor)).is_ok(), is_admitted);
    }
}

#[test]
fn a_role_that_would_not_do_what_it_says_is_refused() {
    for (role, fault) in [
        (json!({"indices": [{"names": "a", "privileges": "read", "query": {"match_none": {}}}]}), "[query]"),
        (json!({"indices": [{"names": "a", "privileges": "read", "field_security": {}}]}), "[field_security]"),
        (json!({"run_as": ["x"]}), "[run_as]"),
        (json!({"cluster": ["reign"]}), "[reign]"),
        (on("/a.*/", "read"), "only [*] is special"),
        (on("a", "reed"), "[reed]"),
        (json!({"indexes": []}), "indexes"),
    ] {
        let error = Role::parse(role).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
    assert!(Role::parse(Role::superuser().to_json()).is_ok());
}

#[test]
fn the_vault_restores_what_is_named_and_drops_what_has_long_been_unnamed() {
    let entry = |created_ms| Entry { hash: String::new(), created_ms };
    let entries =
        |list: &[(&str, i64)]| list.iter().map(|(id, at)| ((*id).to_owned(), entry(*at))).collect::<Entries>();
    let shared = entries(&[("named", 0), ("stale", 0), ("fresh", 999_000)]);
    let own = entries(&[("lost", 0), ("dropped", 0)]);
    let named = BTreeSet::from(["named", "lost"].map(str::to_owned));
    let ids = |entries: Entries| entries.into_keys().collect::<Vec<_>>().join(" ");
    assert_eq!(ids(merged(&shared, &own, &named, None)), "fresh lost named stale");
    assert_eq!(
        ids(merged(&shared, &own, &named, Some((&"new".to_owned(), &entry(1_000_000))))),
        "fresh lost named new"
    );
}

#[tokio::test]
async fn a_node_without_credentials_refuses_what_a_web_page_would_send() {
    for (host, others, expected) in [
        ("127.0.0.1:9200", &[][..], 200),
        ("[::1]:9200", &[], 200),
        ("LocalHost", &[], 200),
        ("localhost:9200", &[("origin", "http://localhost:9200")], 200),
        ("localhost:9200", &[("origin", "http://localhost:3000")], 403),
        ("localhost:9200", &[("origin", "null")], 403),
        ("localhost:9200", &[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "script")], 403),
        ("localhost:9200", &[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")], 200),
        ("rebound.example:9200", &[("origin", "http://rebound.example:9200")], 403),
        ("127.0.0.1.example", &[], 403),
    ] {
        let all = others.iter().copied().chain([("host", host)]);
        let headers = all.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let outcome = Access::open().authenticate(&Method::GET, &Uri::from_static("/"), &headers).await;
        assert_eq!(outcome.map_or_else(|error| error.status().0, |_| 200), expected, "{host} {others:?}");
    }
}
