use serde_json::{Value, json};
use skerry_kubernetes::SearchIndexSpec;

use super::live::Reshard;
use super::plan::*;
use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

/// The spec of the index that [`settled`] describes, with these fields replaced.
fn spec(edits: Value) -> SearchIndexSpec {
    let mut spec = json!({
        "cluster": "demo",
        "primaries": 3,
        "replicas": 1,
        "settings": { "max_result_window": 500 },
        "mappings": { "properties": { "title": { "type": "text" }, "year": { "type": "long" } } },
        "aliases": { "all": { "routing": "x" } },
    });
    spec.as_object_mut().unwrap().extend(edits.as_object().unwrap().clone());
    serde_json::from_value(spec).unwrap()
}

fn settled() -> (Live, AppliedIndex) {
    let settings = json!({ "index.number_of_replicas": "1", "index.max_result_window": "500", "index.uuid": "u" });
    let live = Live {
        settings: serde_json::from_value(settings).unwrap(),
        mappings: json!({ "properties": {
            "found": { "type": "date" }, "title": { "type": "text" }, "year": { "type": "long" },
        }}),
        aliases: json!({ "all": { "index_routing": "x", "search_routing": "x" }, "by-hand": {} }),
        primaries: 3,
        primary_bytes: Some(10 << 30),
        ..Live::default()
    };
    let (spec, mut applied) = (spec(json!({})), AppliedIndex::default());
    note_settings(&mut applied, &spec);
    note_mappings(&mut applied, &spec, &live);
    note_aliases(&mut applied, &spec, &live);
    (live, applied)
}

#[test]
fn each_edit_yields_the_smallest_change() {
    let settings = |json| Changes { settings: serde_json::from_value(json).unwrap(), ..Changes::default() };
    let mappings = |mappings| Changes { mappings, ..Changes::default() };
    let primaries = |count| Changes { primaries: Some(count), ..Changes::default() };
    let fields = |fields: Value| json!({ "mappings": { "properties": fields } });
    let (text, long) = (json!({ "type": "text" }), json!({ "type": "long" }));
    let renaming = vec![json!({ "remove": { "alias": "all" } }), json!({ "add": { "alias": "every" } })];
    for (edits, expected) in [
        (json!({}), Changes::default()),
        (json!({ "settings": { "index": { "max_result_window": "500" } } }), Changes::default()),
        (json!({ "primaries": null, "replicas": null, "mappings": null }), Changes::default()),
        (json!({ "replicas": 2 }), settings(json!({ "index.number_of_replicas": 2 }))),
        (json!({ "settings": null }), settings(json!({ "index.max_result_window": null }))),
        (fields(json!({ "title": text, "year": long, "body": text })), mappings(MappingChange::Put)),
        (fields(json!({ "title": text })), mappings(MappingChange::RemoveFields(["year".to_owned()].into()))),
        (json!({ "aliases": { "every": {} } }), Changes { aliases: renaming, ..Changes::default() }),
        (json!({ "primaries": 5 }), primaries(5)),
        (json!({ "primaries": null, "targetShardSize": "4Gi" }), Changes::default()),
        (json!({ "primaries": null, "targetShardSize": "3Gi" }), primaries(7)),
        (json!({ "primaries": null, "targetShardSize": "1Ki" }), primaries(1024)),
    ] {
        let (live, applied) = settled();
        assert_eq!(changes(&spec(edits.clone()), &live, &applied), expected, "{edits}");
    }
}

#[test]
fn what_rest_changes_of_the_spec_is_put_back() {
    let (mut live, applied) = settled();
    live.settings["index.max_result_window"] = json!("9");
    live.mappings["properties"]["year"]["coerce"] = json!(false);
    live.aliases["all"].take();
    let found = changes(&spec(json!({})), &live, &applied);
    assert_eq!(json!(found.settings), json!({ "index.max_result_window": 500 }));
    assert_eq!(found.mappings, MappingChange::Put);
    assert_eq!(found.aliases, [json!({ "add": { "routing": "x", "alias": "all" } })]);
}

#[test]
fn a_change_of_count_alone_sends_no_mapping_so_that_nothing_is_analysed_again() {
    let ((live, applied), spec) = (settled(), spec(json!({ "primaries": 5 })));
    let request = reshard_request(&spec, &live, changes(&spec, &live, &applied));
    assert_eq!(request, Some(json!({ "number_of_shards": 5 })));
    assert_eq!(reshard_request(&spec, &live, Changes::default()), None);
}

#[test]
fn a_removed_field_that_documents_bring_back_is_removed_only_once() {
    let ((mut live, mut applied), spec) = (settled(), spec(json!({ "mappings": { "properties": {} } })));
    let request = reshard_request(&spec, &live, changes(&spec, &live, &applied));
    assert_eq!(request, Some(json!({ "mappings": { "properties": { "found": { "type": "date" } } } })));
    applied.reshard = next_attempt(&spec, &live, &applied, at(0)).ok();
    live.reshard.phase = "done".into();
    note_finished_reshard(&mut applied, &spec, &live);
    assert_eq!(changes(&spec, &live, &applied).mappings, MappingChange::Put);
}

#[test]
fn a_running_reindex_is_cancelled_only_if_it_leads_elsewhere() {
    let (mut live, mut applied) = settled();
    applied.reshard = next_attempt(&spec(json!({ "primaries": 5 })), &live, &applied, at(0)).ok();
    live.reshard = Reshard { phase: "building".into(), to_shards: Some(5), ..Reshard::default() };
    for (edits, expected, expected_without_status) in [
        (json!({ "primaries": 5 }), false, false),
        (json!({ "primaries": 5, "replicas": 2, "aliases": {} }), false, false),
        (json!({ "primaries": 3 }), true, true),
        (json!({ "primaries": 5, "settings": { "analysis.analyzer.default.type": "simple" } }), true, false),
    ] {
        let is_outdated = |applied| is_reshard_outdated(&spec(edits.clone()), &live, applied);
        assert_eq!(
            (is_outdated(&applied), is_outdated(&AppliedIndex::default())),
            (expected, expected_without_status),
            "{edits}"
        );
    }
}

#[test]
fn an_aborted_reindex_is_tried_again_ever_later_unless_the_spec_changes() {
    let ((mut live, mut applied), five) = (settled(), spec(json!({ "primaries": 5 })));
    live.reshard = Reshard { phase: "aborted".into(), reason: Some("[7] does not fit".into()), ..Reshard::default() };
    let mut starts = Vec::new();
    for second in 0..200 {
        match next_attempt(&five, &live, &applied, at(second)) {
            Ok(attempt) => (applied.reshard, ()) = (Some(attempt), starts.push(second)),
            Err(waiting) => assert!(waiting.reason == "ReshardAborted" && waiting.message.contains("[7] does not fit")),
        }
    }
    assert_eq!(starts, [0, 15, 45, 105]);
    assert_eq!(next_attempt(&spec(json!({ "primaries": 6 })), &live, &applied, at(200)).unwrap().number, 1);
}

#[test]
fn mistakes_in_opaque_json_are_named() {
    for (edits, expected) in [
        (json!({ "settings": { "number_of_shards": 2 } }), "spec.primaries"),
        (json!({ "settings": { "index": { "number_of_replicas": 2 } } }), "spec.replicas"),
        (json!({ "aliases": { "a*": {} } }), "[a*]"),
    ] {
        assert!(check(&spec(edits)).unwrap_err().message.contains(expected), "{expected}");
    }
}

#[test]
fn growing_figures_reach_the_status_at_a_bounded_rate() {
    let mut index = SearchIndex::new("articles", spec(json!({})));
    let mut shown = |second, documents| {
        let figures = IndexFigures { documents: Some(documents), ..IndexFigures::default() };
        let status = status(&index, &Ok(()), AppliedIndex::default(), figures, at(second));
        let is_written = index.status.replace(status.clone()) != Some(status.clone());
        (status.figures.documents.unwrap(), is_written)
    };
    assert_eq!([shown(0, 1), shown(1, 2), shown(2, 3), shown(60, 3)], [(1, true), (1, false), (3, true), (3, false)]);
}
