use serde_json::json;

use super::*;

#[test]
fn settings_may_be_nested_dotted_or_unprefixed() {
    let expected =
        IndexSettings::parse(&json!({"index.number_of_shards": "3", "index.refresh_interval": "5s"})).unwrap();
    assert_eq!((expected.number_of_shards, expected.number_of_routing_shards), (3, 768));
    assert_eq!(expected.refresh_interval, Some(Duration::from_secs(5)));
    for json in [
        json!({"index": {"number_of_shards": 3, "refresh_interval": "5s"}}),
        json!({"number_of_shards": 3, "index": {"refresh_interval": "5s"}}),
    ] {
        assert_eq!(IndexSettings::parse(&json).unwrap(), expected);
    }
}

#[test]
fn settings_are_shown_as_text_with_the_counts_always_present() {
    let settings = IndexSettings::parse(&json!({"mapping.total_fields.limit": 5})).unwrap();
    let index =
        json!({"mapping": {"total_fields": {"limit": "5"}}, "number_of_replicas": "1", "number_of_shards": "1"});
    assert_eq!(settings.to_json(false), json!({"index": index}));
    assert_eq!(settings.to_json(true)["index.mapping.total_fields.limit"], "5");
}

#[test]
fn an_update_keeps_other_settings_and_null_restores_a_default() {
    let settings = IndexSettings::parse(&json!({"number_of_replicas": 0, "refresh_interval": -1})).unwrap();
    let updated = settings.updated(&json!({"settings": {"index": {"number_of_replicas": null}}})).unwrap();
    assert_eq!((updated.number_of_replicas, updated.refresh_interval), (1, None));
    assert_eq!(updated.updated(&json!({"refresh_interval": null})).unwrap(), IndexSettings::default());
}

#[test]
fn an_update_must_change_something_that_can_change() {
    let settings = IndexSettings::default();
    assert_eq!(settings.updated(&json!({})).unwrap_err().kind, ErrorKind::Validation);
    assert!(settings.updated(&json!({"number_of_shards": 2})).unwrap_err().reason.contains("non dynamic"));
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    for (json, expected) in [
        (json!({"number_of_shards": 0}), "[index.number_of_shards] must be >= 1"),
        (json!({"number_of_shards": 1025}), "must be <= 1024"),
        (json!({"number_of_replicas": "two"}), "[two] for setting [index.number_of_replicas]"),
        (json!({"number_of_shards": 3, "number_of_routing_shards": 4}), "must be a multiple"),
        (json!({"refresh_interval": 5}), "[index.refresh_interval]"),
        (json!({"auto_expand_replicas": "2-1"}), "[index.auto_expand_replicas]"),
        (json!({"write.wait_for_active_shards": 3}), "number of shard copies [2]"),
        (json!({"translog": {"durability": "never"}}), "must be one of [request, async]"),
        (json!({"colour": {"of": ["a"]}}), "unknown setting [index.colour.of]"),
        (json!({"a.b": 1, "a": {"b": 2}}), "duplicate settings key [a.b]"),
        (json!([]), "must be an object"),
    ] {
        let error = IndexSettings::parse(&json).unwrap_err();
        assert_eq!(error.kind, ErrorKind::IllegalArgument);
        assert!(error.reason.contains(expected), "{json}: {error}");
    }
}

#[test]
fn auto_expanded_replicas_follow_the_nodes_within_bounds() {
    let replicas = |text| [0, 1, 3, 9].map(|nodes| AutoExpandReplicas::parse(text).unwrap().unwrap().replicas(nodes));
    assert_eq!(replicas("0-all"), [0, 0, 2, 8]);
    assert_eq!(replicas("1-3"), [1, 1, 2, 3]);
}

#[test]
fn settings_survive_the_wire() {
    let settings = IndexSettings::parse(&json!({"number_of_shards": 5, "auto_expand_replicas": "0-1"})).unwrap();
    let wire = rmp_serde::to_vec_named(&settings).unwrap();
    assert_eq!(rmp_serde::from_slice::<IndexSettings>(&wire).unwrap(), settings);
}
