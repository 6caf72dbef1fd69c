//! The settings, mappings and aliases of an index or a template, and the pieces that can be left out of them.

use serde_json::{Map, Value, json};
use skerry_model::names::wildcard_match;

/// These describe the source's machines or version, and would be untrue of Skerry.
const OF_THE_SOURCE: [&str; 12] = [
    "index.uuid",
    "index.history.uuid",
    "index.version.*",
    "index.routing.allocation.*",
    "index.resize.*",
    "index.shrink.*",
    "index.store.*",
    "index.remote_store.*",
    "index.replication.*",
    "index.data_path",
    "index.verified_*",
    "index.blocks.read_only_allow_delete",
];

/// One setting, field, dynamic template, alias or the like.
#[derive(Debug)]
pub struct Piece {
    /// As in `field [address.city]`.
    pub label: String,
    pub role: Role,
    pub path: Vec<String>,
    pub value: Value,
}

/// In an order in which a piece depends only on earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Foundation,
    Setting,
    AnalysisStep,
    Analyzer,
    Field,
    FieldAlias,
    DynamicTemplate,
    Other,
}

pub fn members(json: &Value) -> impl Iterator<Item = (&String, &Value)> {
    json.as_object().into_iter().flatten()
}

pub fn elements(json: &Value) -> impl Iterator<Item = &Value> {
    json.as_array().into_iter().flatten()
}

/// By their dotted names, without those of the source. An analyzer or the like stays one object.
pub fn portable_settings(nested: &Value) -> Map<String, Value> {
    let mut settings = Map::new();
    let mut unvisited: Vec<_> = members(nested).map(|(name, value)| (name.clone(), value)).collect();
    while let Some((name, value)) = unvisited.pop() {
        let is_definition = ["index.analysis.*.*", "index.similarity.*"].iter().any(|it| wildcard_match(it, &name));
        if value.is_object() && !is_definition {
            unvisited.extend(members(value).map(|(key, value)| (format!("{name}.{key}"), value)));
        } else if !OF_THE_SOURCE.iter().any(|pattern| wildcard_match(pattern, &name)) {
            settings.insert(name, value.clone());
        }
    }
    settings.sort_keys();
    settings
}

/// Putting them all into an empty object gives the content again. Its settings must be by their dotted names.
pub fn pieces(content: &Value) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (section, value) in members(content) {
        let piece = |role, kind, name: &str, value: &Value| Piece {
            label: format!("{kind} [{name}]"),
            role,
            path: vec![section.clone(), name.to_owned()],
            value: value.clone(),
        };
        match section.as_str() {
            "settings" => pieces.extend(members(value).map(|(name, it)| piece(role_of(name), "setting", name, it))),
            "aliases" => pieces.extend(members(value).map(|(name, it)| piece(Role::Other, "alias", name, it))),
            "mappings" => {
                for (name, it) in members(value) {
                    match name.as_str() {
                        "properties" => add_fields(&mut pieces, &[section.clone(), name.clone()], "", it),
                        "dynamic_templates" => pieces.extend(elements(it).map(|template| {
                            let own_name = members(template).next().map_or("", |(name, _)| name);
                            let label = format!("dynamic template [{own_name}]");
                            Piece { label, ..piece(Role::DynamicTemplate, "", name, template) }
                        })),
                        "subobjects" => pieces.push(piece(Role::Foundation, "mapping parameter", name, it)),
                        _ => pieces.push(piece(Role::Other, "mapping parameter", name, it)),
                    }
                }
            }
            _ => pieces.push(Piece { path: vec![section.clone()], ..piece(Role::Other, "option", section, value) }),
        }
    }
    pieces.sort_by_key(|piece| piece.role);
    pieces
}

fn role_of(setting: &str) -> Role {
    match setting.strip_prefix("index.analysis.") {
        Some(rest) if rest.starts_with("analyzer") || rest.starts_with("normalizer") => Role::Analyzer,
        Some(_) => Role::AnalysisStep,
        None if setting == "index.number_of_shards" => Role::Foundation,
        None => Role::Setting,
    }
}

/// Each comes without the fields inside it, which follow it.
fn add_fields(pieces: &mut Vec<Piece>, parent: &[String], prefix: &str, fields: &Value) {
    const INSIDES: [&str; 2] = ["properties", "fields"];
    for (name, definition) in members(fields) {
        let path = [parent, std::slice::from_ref(name)].concat();
        let emptied = |(key, value): (&String, &Value)| {
            (key.clone(), if INSIDES.contains(&key.as_str()) { json!({}) } else { value.clone() })
        };
        pieces.push(Piece {
            label: format!("field [{prefix}{name}]"),
            role: if definition["type"] == "alias" { Role::FieldAlias } else { Role::Field },
            path: path.clone(),
            value: members(definition).map(emptied).collect(),
        });
        for key in INSIDES {
            add_fields(pieces, &[&path[..], &[key.to_owned()]].concat(), &format!("{prefix}{name}."), &definition[key]);
        }
    }
}

impl Piece {
    pub fn put_into(&self, content: &mut Value) {
        let place = self.path.iter().fold(content, |parent, key| &mut parent[key]);
        match place {
            _ if self.role != Role::DynamicTemplate => *place = self.value.clone(),
            Value::Array(earlier) => earlier.push(self.value.clone()),
            _ => *place = json!([self.value]),
        }
    }

    /// For a field that documents hold, a mapping that takes any value and indexes none.
    pub fn stand_in(&self) -> Option<Self> {
        let is_held = self.role == Role::Field && self.path.iter().rev().nth(1).is_some_and(|key| key == "properties");
        let value = json!({ "type": "object", "enabled": false });
        is_held.then(|| Self { label: self.label.clone(), role: self.role, path: self.path.clone(), value })
    }
}
