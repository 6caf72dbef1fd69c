//! Lays a user's pod template over the operator's, as `kubectl patch` would.

use serde_json::Value;

/// Objects are merged, and a null removes a field. The lists that [`merge_key`] knows are merged item by item, and any
/// other list is replaced.
pub fn overlay(base: &mut Value, given: &Value) {
    let (Some(fields), Some(given)) = (base.as_object_mut(), given.as_object()) else { return *base = given.clone() };
    for (name, given) in given {
        match (fields.get_mut(name), given, merge_key(name)) {
            (_, Value::Null, _) => drop(fields.shift_remove(name)),
            (Some(Value::Array(items)), Value::Array(given), Some(key)) => overlay_items(name, items, given, key),
            (Some(field), ..) => overlay(field, given),
            (None, ..) => drop(fields.insert(name.clone(), given.clone())),
        }
    }
}

fn overlay_items(list: &str, items: &mut Vec<Value>, given: &[Value], key: &str) {
    for given in given {
        match items.iter_mut().find(|item| item[key] == given[key]) {
            // Each of these has exactly one source, so two cannot be merged.
            Some(item) if matches!(list, "env" | "volumes") => item.clone_from(given),
            Some(item) => overlay(item, given),
            None => items.push(given.clone()),
        }
    }
}

fn merge_key(list: &str) -> Option<&'static str> {
    match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" => Some("name"),
        "volumeMounts" => Some("mountPath"),
        "ports" => Some("containerPort"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn named_items_are_merged_and_other_lists_replaced() {
        let mut base = json!({
            "containers": [{ "name": "skerry", "args": ["a"], "env": [{ "name": "A", "valueFrom": {} }], "image": "i" }],
            "affinity": { "podAntiAffinity": {} },
        });
        let given = json!({
            "containers": [{ "name": "app" }, { "name": "skerry", "args": ["b"], "env": [{ "name": "A", "value": "1" }] }],
            "affinity": null,
            "nodeSelector": { "disk": "fast" },
        });
        overlay(&mut base, &given);
        let server = json!({ "name": "skerry", "args": ["b"], "env": [{ "name": "A", "value": "1" }], "image": "i" });
        assert_eq!(base, json!({ "containers": [server, { "name": "app" }], "nodeSelector": { "disk": "fast" } }));
    }
}
