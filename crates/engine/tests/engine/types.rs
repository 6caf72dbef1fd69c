//! How the types that are more than terms or numbers read back.

use std::ops::Bound::{Excluded, Included, Unbounded};

use serde_json::json;
use skerry_engine::{CompletionEntry, FieldReader, Segment, completion_key};
use skerry_model::mapping::{Field, FieldKind};

use crate::history::Primary;

fn terms(reader: &FieldReader) -> Vec<Vec<u8>> {
    let mut cursor = reader.terms(Unbounded, Unbounded);
    std::iter::from_fn(|| cursor.advance().map(|_| cursor.key().to_vec())).collect()
}

/// Each document's values in the field's column, joined by commas.
fn column(segment: &Segment, field: &Field) -> Vec<String> {
    let (reader, column) = (segment.field(field).unwrap().unwrap(), segment.column(field).unwrap().unwrap());
    let text = |value| match field.kind.has_ordinals() {
        true => field.kind.term_text(&reader.term_of_ordinal(value).unwrap()).into_owned(),
        false => field.kind.sort_value(value).to_string(),
    };
    (0..segment.max_doc()).map(|doc| column.values_of(doc).map(text).collect::<Vec<_>>().join(",")).collect()
}

#[test]
fn every_type_reads_back_by_document_after_a_merge() {
    let mut primary = Primary::with_fields(&json!({
        "labels": {"type": "flattened"},
        "topics": {"type": "rank_features"},
        "words": {"type": "text", "fielddata": true, "fields": {"count": {"type": "token_count", "analyzer": "standard"}}},
        "address": {"type": "ip", "ignore_malformed": true},
        "level": {"type": "constant_keyword", "value": "debug"},
        "code": {"type": "keyword", "normalizer": "lowercase"},
    }));
    for (id, source) in (0u8..).zip([
        json!({"labels": {"a": "x", "b": {"c": [2, 1]}}, "topics": {"t": 8, "u": 1}, "address": "::ffff:1.2.3.4"}),
        json!({"labels.b.c": 1, "labels": {"b.": "y"}, "words": "Two words two", "address": "junk", "code": "Ab"}),
        json!({"topics": {"t": 0.5}, "words": "", "address": ["::1", "10.0.0.1"]}),
    ]) {
        primary.index(id, &source);
        primary.refresh();
    }
    let merge = primary.writer.plan_forced_merge(1, false).unwrap();
    let snapshot = primary.writer.finish_merge(merge.run(&false.into()).unwrap()).unwrap();
    let (segment, mapping) = (&snapshot.segments()[0], &primary.history.schema.mapping);
    for (name, expected) in [
        ("labels", ["1,2,x", "1,y", ""]),
        ("labels.b.c", ["1,2", "1", ""]),
        ("topics.t", ["8.0", "", "0.5"]),
        ("words", ["", "two,words", ""]),
        ("words.count", ["", "3", "0"]),
        ("address", ["1.2.3.4", "", "::1,10.0.0.1"]),
        ("_ignored", ["", "address", ""]),
        ("level", ["debug"; 3]),
        ("code", ["", "ab", ""]),
    ] {
        assert_eq!(column(segment, &mapping.resolve(name).unwrap()), expected, "{name}");
    }
    let key = segment.field(&mapping.resolve("labels.b.c").unwrap()).unwrap().unwrap();
    assert_eq!(terms(key), [b"1", b"2"]);
    assert_eq!(key.term(b"1").unwrap().doc_freq(), 2);
    assert_eq!(key.ordinals(Excluded(b"1"), Included(b"z")), 1..2);
    assert!(segment.field(&mapping.resolve("labels.b").unwrap()).unwrap().is_none());
}

#[test]
fn a_suggestion_has_a_term_for_each_context_under_its_analysed_input() {
    let contexts = json!([{"name": "genre", "type": "category", "path": "genre"}, {"name": "at", "type": "geo"}]);
    let suggest = json!({"type": "completion", "analyzer": "standard", "contexts": contexts});
    let mut primary = Primary::with_fields(&json!({"suggest": suggest, "genre": {"type": "keyword"}}));
    let suggestion = json!({"input": "Foo Fighters", "weight": 256, "contexts": {"at": [10.40744, 57.64911]}});
    primary.index(1, &json!({"suggest": suggestion, "genre": "rock"}));
    let (snapshot, schema) = (primary.refresh(), &primary.history.schema);
    let field = schema.mapping.field("suggest").unwrap();
    let FieldKind::Completion(options) = &field.kind else { panic!("{field:?}") };
    let key = completion_key(schema.search_analyzer(field), "FOO fighters", options);
    assert_eq!(key, b"foo\x1ffighters");
    let terms = terms(snapshot.segments()[0].field(field).unwrap().unwrap());
    let entry =
        |context| Some(CompletionEntry { key: &key, weight: 256, input: "Foo Fighters", context: Some(context) });
    let found: Vec<_> = terms.iter().map(|term| CompletionEntry::of_term(term)).collect();
    assert_eq!(found, [("at", "u4pruy"), ("genre", "rock")].map(entry));
}
