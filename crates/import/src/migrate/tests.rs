use serde_json::{Value, json};

use super::catalog::Catalog;
use super::content::{pieces, portable_settings};
use super::resources::{Kind, Name, wanted};
use super::source::{Fingerprint, Page};

#[test]
fn what_is_the_systems_is_copied_only_when_it_is_asked_for() {
    let indices = [".ds-ilm-history-7-1", ".ds-logs-1", ".ds-logs-2", ".kibana", "books", "top_queries-2027"];
    let chosen = |patterns: &[String]| {
        let streams = json!([
            {"name": "logs", "indices": [{"index_name": ".ds-logs-1"}, {"index_name": ".ds-logs-2"}]},
            {"name": "ilm-history-7", "indices": [{"index_name": ".ds-ilm-history-7-1"}]},
            {"name": "unmatched", "indices": [{"index_name": ".ds-unmatched-1"}]},
        ]);
        let catalog =
            Catalog::of(indices.map(str::to_owned).into(), serde_json::from_value(streams).unwrap(), patterns);
        catalog.entries.into_iter().map(|entry| entry.name).collect::<Vec<_>>()
    };
    assert_eq!(chosen(&[]), ["logs", "books"]);
    assert_eq!(chosen(&["*".into(), ".kib*".into()]), ["logs", ".kibana", "books"]);
}

#[test]
fn a_built_in_resource_is_copied_only_when_something_needs_it() {
    let managed = json!({"managed": true});
    let mut offered = Kind::Template.listed_in(&json!({"index_templates": [
        {"name": "logs", "index_template": {"index_patterns": ["logs-*-*"], "composed_of": ["logs@s"], "_meta": managed}},
        {"name": "metrics", "index_template": {"index_patterns": ["metrics-*-*"], "_meta": managed}},
        {"name": "mine", "index_template": {"index_patterns": ["mine-*"]}},
    ]}));
    let settings = json!({"index": {"default_pipeline": "logs@p", "lifecycle": {"name": "logs"}}});
    let component = json!({"template": {"settings": settings}, "_meta": managed});
    let components = json!({"component_templates": [{"name": "logs@s", "component_template": component}]});
    offered.extend(Kind::Component.listed_in(&components));
    offered.extend(Kind::Legacy.listed_in(&json!({"security-index-template": {"index_patterns": [".security-*"]}})));
    offered.extend(Kind::Policy.listed_in(&json!({"logs": {"policy": {}}, "watch-history": {"policy": {}}})));
    offered.extend(Kind::Pipeline.listed_in(&json!({
        "logs@p": {"processors": [{"pipeline": {"name": "called"}}], "_meta": managed},
        "called": {"processors": [], "_meta": managed},
        "xpack_monitoring_7": {"processors": []},
    })));
    let chosen = |names: &[_], only_used| {
        wanted(offered.clone(), names, Vec::new(), only_used).into_keys().map(|Name(_, name)| name).collect::<Vec<_>>()
    };
    assert_eq!(chosen(&[], false), ["mine"]);
    assert_eq!(chosen(&[("mine-1", false), ("metrics-a-b", false)], true), ["mine"]);
    assert_eq!(chosen(&[("logs-a-b", true)], true), ["logs", "called", "logs@p", "logs@s", "logs"]);
}

#[test]
fn only_settings_of_the_sources_machines_and_version_are_dropped() {
    let shown = json!({"index": {
        "uuid": "u", "version": {"created": "9000099"}, "routing": {"allocation": {"require": {"rack": "a"}}},
        "sort": {"field": ["a"]}, "analysis": {"filter": {"short": {"type": "length", "max": "3"}}},
    }});
    let kept = json!({"index.sort.field": ["a"], "index.analysis.filter.short": {"type": "length", "max": "3"}});
    assert_eq!(Value::from(portable_settings(&shown)), kept);
}

#[test]
fn the_pieces_add_up_to_the_content() {
    let content = json!({
        "settings": {"index.number_of_shards": "2"},
        "aliases": {"all": {}},
        "lifecycle": {"data_retention": "7d"},
        "mappings": {"dynamic": "strict", "dynamic_templates": [{"b": {}}, {"a": {}}], "properties": {
            "a": {"type": "alias", "path": "fields.properties"},
            "fields": {"properties": {"properties": {"type": "text", "fields": {"raw": {"type": "keyword"}}}}},
        }},
    });
    let mut rebuilt = json!({});
    pieces(&content).iter().for_each(|piece| piece.put_into(&mut rebuilt));
    assert_eq!(rebuilt, content);
}

#[test]
fn a_page_that_may_lack_documents_is_an_error() {
    for (timed_out, [total, successful, failed], expected) in [
        (false, [2, 1, 1], "disk"),
        (false, [2, 1, 0], "only 1 of 2"),
        (true, [2, 2, 0], "timed out"),
        (false, [0, 0, 0], "frozen"),
    ] {
        let shards =
            json!({"total": total, "successful": successful, "failed": failed, "failures": [{"reason": "disk"}]});
        let page = json!({"timed_out": timed_out, "_shards": shards, "hits": {"total": {"value": 0}, "hits": []}});
        let error = Page::parse(page.to_string().as_bytes()).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

proptest::proptest! {
    #[test]
    fn the_parts_cover_every_seq_no_once(documents in 0..9999u64, highest_seq_no in 0..9999u64, start in 0..9999u64) {
        let parts: Vec<_> = Fingerprint { documents, highest_seq_no, seq_no_sum: 0.0 }.parts(start, 10).collect();
        assert_eq!((parts[0].from, parts[parts.len() - 1].below), (start, None));
        assert!(parts.windows(2).all(|pair| pair[0].below == Some(pair[1].from) && pair[0].from < pair[1].from));
    }
}
