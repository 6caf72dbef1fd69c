//! Compares mappings by their shape alone. What a field's definition means is for the cluster to judge.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::drift::digest;

/// Where a definition keeps the fields of an object, and the multi-fields of a leaf.
const CHILDREN: [&str; 2] = ["properties", "fields"];

/// The dotted path of every field.
pub fn paths(mappings: &Value) -> BTreeSet<String> {
    definitions(&expanded(mappings), "").into_keys().collect()
}

/// Changes when `declared` does, or when the cluster's definition of a declared field does. The cluster rewrites what
/// it is given, so the two cannot be compared with each other.
pub fn fingerprint(declared: &Value, live: &Value) -> String {
    let (declared_paths, mut shown) = (paths(declared), definitions(live, ""));
    shown.retain(|path, _| declared_paths.contains(path));
    let parameters: Vec<_> = parameters(declared).keys().map(|name| &live[name]).collect();
    digest(&json!([declared, shown, parameters]))
}

/// The whole mapping for a rolling reindex: `declared`, and whatever else the index has that is not `removed`.
pub fn rebuilt(declared: &Value, live: &Value, removed: &BTreeSet<String>) -> Value {
    let mut whole = expanded(declared);
    if let Some(whole) = whole.as_object_mut() {
        for (name, value) in parameters(live) {
            whole.entry(name).or_insert(value);
        }
    }
    carry_over(&mut whole, live, "", removed);
    whole
}

fn carry_over(wanted: &mut Value, live: &Value, parent: &str, removed: &BTreeSet<String>) {
    let kind = |definition: &Value| definition["type"].as_str().unwrap_or("object").to_owned();
    let is_container = |definition| matches!(kind(definition).as_str(), "object" | "nested");
    // The children of a field that changes its type may not fit the new one.
    if !wanted.is_object() || !(kind(wanted) == kind(live) || (is_container(wanted) && is_container(live))) {
        return;
    }
    for (group, name, definition) in children(live) {
        let path = join(parent, name);
        if removed.contains(&path) || !(wanted[group].is_object() || wanted[group].is_null()) {
            continue;
        }
        if wanted[group][name].is_null() {
            wanted[group][name] = parameters(definition).into();
        }
        carry_over(&mut wanted[group][name], definition, &path, removed);
    }
}

/// Writes `a.b` as `b` inside `a`, as the cluster does.
fn expanded(definition: &Value) -> Value {
    let Some(fields) = definition["properties"].as_object().filter(|_| definition["subobjects"] != false) else {
        return definition.clone();
    };
    let (mut plain, mut dotted) = (Map::new(), Vec::new());
    for (name, field) in fields {
        match name.split_once('.') {
            Some((first, rest)) => dotted.push((first, rest, field)),
            None => drop(plain.insert(name.clone(), field.clone())),
        }
    }
    for (first, rest, field) in dotted {
        let parent = plain.entry(first).or_insert_with(|| json!({})).as_object_mut();
        match parent.and_then(|parent| parent.entry("properties").or_insert_with(|| json!({})).as_object_mut()) {
            Some(siblings) => siblings.insert(rest.to_owned(), field.clone()),
            None => plain.insert(join(first, rest), field.clone()),
        };
    }
    let mut whole = definition.clone();
    whole["properties"] = plain.iter().map(|(name, field)| (name, expanded(field))).collect();
    whole
}

fn definitions(definition: &Value, parent: &str) -> BTreeMap<String, Map<String, Value>> {
    let mut found = BTreeMap::new();
    for (_, name, child) in children(definition) {
        let path = join(parent, name);
        found.append(&mut definitions(child, &path));
        found.insert(path, parameters(child));
    }
    found
}

fn children(definition: &Value) -> impl Iterator<Item = (&'static str, &String, &Value)> {
    CHILDREN.into_iter().flat_map(|group| {
        definition[group].as_object().into_iter().flatten().map(move |(name, child)| (group, name, child))
    })
}

fn parameters(definition: &Value) -> Map<String, Value> {
    let own = definition.as_object().into_iter().flatten().filter(|(name, _)| !CHILDREN.contains(&name.as_str()));
    own.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reindex_keeps_what_was_never_declared() {
        let (text, long, keyword) = (json!({"type": "text"}), json!({"type": "long"}), json!({"type": "keyword"}));
        let both = json!({ "type": "text", "fields": { "keyword": keyword } });
        let english = json!({ "type": "text", "analyzer": "english" });
        let object = |fields: Value| json!({ "properties": fields });
        for (case, declared, live, removed, expected) in [
            (
                "a dynamic field",
                json!({"a": keyword}),
                json!({"a": text, "b": both}),
                None,
                json!({"a": keyword, "b": both}),
            ),
            ("a removed field", json!({}), json!({"a": text, "b": long}), Some("a"), json!({"b": long})),
            ("a removed multi-field", json!({"a": text}), json!({"a": both}), Some("a.keyword"), json!({"a": text})),
            ("a removed analyzer", json!({"a": text}), json!({"a": english}), None, json!({"a": text})),
            ("a new type", json!({"a": long}), json!({"a": both}), None, json!({"a": long})),
            (
                "a dynamic multi-field",
                json!({"a": english}),
                json!({"a": both}),
                None,
                json!({"a": {"type": "text", "analyzer": "english", "fields": {"keyword": keyword}}}),
            ),
            (
                "a dotted name beside a dynamic one",
                json!({"a.b": keyword}),
                json!({"a": object(json!({"b": text, "c": long}))}),
                None,
                json!({"a": object(json!({"b": keyword, "c": long}))}),
            ),
            ("nonsense", json!({"a": 7, "a.b": 8}), json!({"a": both}), None, json!({"a": 7, "a.b": 8})),
        ] {
            let removed = removed.into_iter().map(String::from).collect();
            assert_eq!(rebuilt(&object(declared), &object(live), &removed), object(expected), "{case}");
        }
        let live = json!({ "dynamic": "false", "_routing": { "required": true } });
        let expected = json!({ "dynamic": "strict", "_routing": { "required": true } });
        assert_eq!(rebuilt(&json!({ "dynamic": "strict" }), &live, &BTreeSet::new()), expected);
    }

    #[test]
    fn a_dynamic_field_is_not_drift_but_a_changed_one_is() {
        let declared = json!({ "properties": { "a.b": { "type": "keyword" } } });
        let with = |fields: Value| fingerprint(&declared, &json!({ "properties": { "a": { "properties": fields } } }));
        let applied = with(json!({ "b": { "type": "keyword" } }));
        assert_eq!(with(json!({ "b": { "type": "keyword" }, "c": { "type": "long" } })), applied);
        assert_ne!(with(json!({ "b": { "type": "keyword", "ignore_above": 9 } })), applied);
    }
}
