//! Writes a mapping as `GET _mapping` shows it.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Mapping, Node, Object, split_path};

/// For each field or object, what is directly inside it: by name, with its full name.
type Children<'a> = BTreeMap<&'a str, BTreeMap<&'a str, (&'a str, Node)>>;

impl Mapping {
    /// The mapping as `GET _mapping` shows it under `mappings`.
    pub fn to_json(&self) -> Value {
        let mut children = Children::new();
        for (path, node) in &self.nodes {
            let (parent, name) = split_path(path);
            children.entry(parent).or_default().insert(name, (path, *node));
        }
        let root = &self.root;
        let mut shown = object_parameters(root.object);
        shown.extend(present([
            ("_meta", root.meta.clone().map(Value::from)),
            ("_routing", root.routing_required.then(|| json!({"required": true}))),
            ("date_detection", root.date_detection.map(Value::from)),
            ("numeric_detection", root.numeric_detection.map(Value::from)),
            ("properties", self.show_children("", &children)),
        ]));
        shown.into()
    }

    fn show_children(&self, parent: &str, children: &Children<'_>) -> Option<Value> {
        let inside = children.get(parent)?.iter();
        Some(inside.map(|(name, (path, node))| (*name, self.show_node(path, *node, children))).collect())
    }

    fn show_node(&self, path: &str, node: Node, children: &Children<'_>) -> Value {
        let inside = self.show_children(path, children);
        let shown = match node {
            Node::Field(id) => {
                let mut shown = self.fields[id.index()].definition.clone();
                shown.extend(present([("fields", inside)]));
                shown
            }
            Node::Object(object) => {
                let mut shown = present([("type", inside.is_none().then(|| "object".into()))]);
                shown.extend(object_parameters(object));
                shown.extend(present([("properties", inside)]));
                shown
            }
        };
        shown.into()
    }
}

fn object_parameters(object: Object) -> Map<String, Value> {
    present([
        ("dynamic", object.dynamic.map(|dynamic| json!(dynamic))),
        ("enabled", object.disabled.then_some(false.into())),
    ])
}

fn present<const N: usize>(entries: [(&str, Option<Value>); N]) -> Map<String, Value> {
    entries.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}
