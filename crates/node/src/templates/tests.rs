use serde_json::json;
use skerry_model::names::wildcard_match;

use super::choice::patterns_overlap;
use super::*;

fn overlaid(lower: Value, upper: Value, precedence: Precedence) -> Value {
    let mut content: Content = parse(&json!({"mappings": lower})).unwrap();
    content.overlay(parse(&json!({"mappings": upper})).unwrap(), precedence);
    content.mappings.into()
}

#[test]
fn an_upper_field_replaces_a_lower_one_unless_the_templates_are_legacy() {
    let lower = json!({"properties": {"a.b": {"type": "keyword", "ignore_above": 9}, "a.c": {"type": "long"}}});
    let upper = json!({"properties": {"a": {"properties": {"b": {"type": "wildcard"}}}}});
    let inside =
        |precedence| overlaid(lower.clone(), upper.clone(), precedence)["properties"]["a"]["properties"].take();
    assert_eq!(inside(Precedence::Composable), json!({"b": {"type": "wildcard"}, "c": {"type": "long"}}));
    assert_eq!(inside(Precedence::Legacy)["b"], json!({"type": "wildcard", "ignore_above": 9}));
}

#[test]
fn dynamic_templates_are_merged_by_name() {
    let (lower, upper) = (json!([{"a": 1}, {"b": 1}]), json!([{"c": 2}, {"a": 2}]));
    let merged = |precedence| {
        overlaid(json!({"dynamic_templates": lower}), json!({"dynamic_templates": upper}), precedence)
            ["dynamic_templates"]
            .take()
    };
    assert_eq!(merged(Precedence::Composable), json!([{"a": 2}, {"b": 1}, {"c": 2}]));
    assert_eq!(merged(Precedence::Legacy), json!([{"c": 2}, {"a": 2}, {"b": 1}]));
}

#[test]
fn a_stored_template_reads_back_as_itself() {
    let given = json!({"index_patterns": "a*", "data_stream": {"timestamp_field": {"name": "@timestamp"}}, "template": {
        "settings": {"query": {"default_field": ["a", "b"]}, "refresh_interval": null},
        "mappings": {"_doc": {"dynamic": false}},
        "aliases": {"x": {"routing": 1}},
    }});
    let stored = json!(parse::<IndexTemplate>(&given).unwrap());
    assert_eq!(stored["template"]["mappings"], json!({"dynamic": false}));
    assert_eq!(json!(parse::<IndexTemplate>(&stored).unwrap()), stored);
}

#[test]
fn patterns_overlap_exactly_when_some_name_matches_both() {
    let words = |letters: &str, longest: usize| {
        let longer = |words: &Vec<String>| {
            Some(words.iter().flat_map(|word| letters.chars().map(move |next| format!("{word}{next}"))).collect())
        };
        std::iter::successors(Some(vec![String::new()]), longer).take(longest + 1).flatten().collect::<Vec<_>>()
    };
    let (patterns, names) = (words("ab*", 3), words("ab", 6));
    for (one, other) in patterns.iter().flat_map(|one| patterns.iter().map(move |other| (one, other))) {
        let expected = names.iter().any(|name| wildcard_match(one, name) && wildcard_match(other, name));
        assert_eq!(patterns_overlap(one, other), expected, "{one} {other}");
    }
}
