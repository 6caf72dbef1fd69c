//! Writes a mapping as `GET _mapping` shows it.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Mapping, Node, Object};
use crate::document::SourceFilter;

/// For each object, what is directly inside it: by name, with its full name.
type Children<'a> = BTreeMap<&'a str, BTreeMap<&'a str, (&'a str, Node)>>;

impl Mapping {
    /// The mapping as `GET _mapping` shows it under `mappings`.
    pub fn to_json(&self) -> Value {
        let mut children = Children::new();
        for (path, node) in &self.nodes {
            if matches!(node, Node::Field(id) if self.fields[id.index()].parent.is_some()) {
                continue;
            }
            let parent = self.enclosing(path).0;
            children.entry(parent).or_default().insert(path[parent.len()..].trim_start_matches('.'), (path, *node));
        }
        let root = &self.root;
        let mut shown = object_parameters(root.object);
        shown.extend(present([
            ("_meta", root.meta.clone().map(Value::from)),
            ("_routing", root.routing_required.then(|| json!({"required": true}))),
            ("_source", show_source(&root.source)),
            ("_data_stream_timestamp", root.timestamp_required.then(|| json!({"enabled": true}))),
            ("dynamic_date_formats", root.date_formats.as_ref().map(|formats| json!(formats))),
            ("dynamic_templates", root.templates.as_ref().map(|templates| json!(templates))),
            ("date_detection", root.date_detection.map(Value::from)),
            ("numeric_detection", root.numeric_detection.map(Value::from)),
            ("properties", self.show_children("", &children)),
        ]));
        shown.into()
    }

    /// A field's or an alias's own part of [`to_json`](Self::to_json).
    pub fn field_json(&self, path: &str) -> Option<Value> {
        if let Some(target) = self.aliases.get(path) {
            return Some(json!({"type": "alias", "path": target}));
        }
        let field = self.field(path)?;
        let declared =
            field.multi_fields.iter().map(|id| &self.fields[id.index()]).filter(|sub| sub.shingles.is_none());
        let inside: BTreeMap<_, _> =
            declared.map(|sub| (&sub.path[path.len() + 1..], self.field_json(&sub.path))).collect();
        let mut shown = field.definition.clone();
        shown.extend(present([("fields", (!inside.is_empty()).then(|| json!(inside)))]));
        Some(shown.into())
    }

    fn show_children(&self, parent: &str, children: &Children<'_>) -> Option<Value> {
        let inside = children.get(parent)?.iter();
        Some(inside.map(|(name, (path, node))| (*name, self.show_node(path, *node, children))).collect())
    }

    fn show_node(&self, path: &str, node: Node, children: &Children<'_>) -> Value {
        let Node::Object(object) = node else { return self.field_json(path).unwrap_or_default() };
        let inside = self.show_children(path, children);
        let type_name = if object.nested { Some("nested") } else { inside.is_none().then_some("object") };
        let mut shown = present([("type", type_name.map(Value::from))]);
        shown.extend(object_parameters(object));
        shown.extend(present([("properties", inside)]));
        shown.into()
    }
}

fn object_parameters(object: Object) -> Map<String, Value> {
    present([
        ("include_in_parent", object.include_in_parent.map(Value::from)),
        ("include_in_root", object.include_in_root.map(Value::from)),
        ("dynamic", object.dynamic.map(|dynamic| json!(dynamic))),
        ("enabled", object.disabled.then_some(false.into())),
        ("subobjects", object.flat.then_some(false.into())),
    ])
}

fn show_source(filter: &SourceFilter) -> Option<Value> {
    let list = |patterns: &[String]| (!patterns.is_empty()).then(|| patterns.into());
    let shown = present([
        ("enabled", filter.disabled.then_some(false.into())),
        ("includes", list(&filter.includes)),
        ("excludes", list(&filter.excludes)),
    ]);
    (!shown.is_empty()).then(|| shown.into())
}

fn present<const N: usize>(entries: [(&str, Option<Value>); N]) -> Map<String, Value> {
    entries.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}
