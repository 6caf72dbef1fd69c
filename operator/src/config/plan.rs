//! Decides what a `SearchConfig` is to put into its cluster, and to take out.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use kube::ResourceExt;
use serde_json::{Value, json};
use skerry_kubernetes::SearchConfig;

use super::kinds::{KINDS, Kind, SETTINGS};
use crate::admin::is_plain_name;
use crate::conditions::{Obstacle, obstacle};
use crate::context::{is_deleted, seniority};
use crate::drift::flat_settings;

/// One template, user or the like.
#[derive(Debug, PartialEq)]
pub struct Item {
    pub kind: &'static Kind,
    pub name: String,
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.field, self.name)
    }
}

#[derive(Debug, PartialEq)]
pub enum Task {
    /// See that the cluster holds this definition.
    Ensure(Value),
    Delete,
    /// Another config has taken it over.
    Forget,
}

/// `siblings` are the other configs of the same cluster. Things are put before, and deleted after, those that may
/// refer to them.
pub fn plan(config: &SearchConfig, siblings: &[Arc<SearchConfig>]) -> Vec<(Item, Result<Task, Obstacle>)> {
    let mut claims: BTreeMap<String, &SearchConfig> = BTreeMap::new();
    let mut by_seniority: Vec<_> = siblings.iter().map(Arc::as_ref).collect();
    by_seniority.sort_by_key(|sibling| seniority(*sibling));
    for sibling in by_seniority {
        for (item, _) in declared(sibling) {
            claims.entry(item.to_string()).or_insert(sibling);
        }
    }
    let declared = declared(config);
    let applied = config.status.iter().flat_map(|status| status.applied.keys()).filter_map(|key| key.split_once('/'));
    let applied: Vec<_> = applied.collect();
    let leftovers = KINDS.iter().rev().flat_map(|kind| {
        applied
            .iter()
            .filter(|(field, _)| *field == kind.field)
            .map(move |(_, name)| Item { kind, name: (*name).into() })
    });
    let leftovers: Vec<_> = leftovers.filter(|item| declared.iter().all(|(wanted, _)| wanted != item)).collect();

    let puts = declared.into_iter().map(|(item, definition)| {
        let task = match claims.get(&item.to_string()).filter(|owner| seniority(**owner) < seniority(config)) {
            Some(owner) => obstacle("Conflict", format!("SearchConfig {} already declares {item}", owner.name_any())),
            None if !is_plain_name(&item.name) => obstacle("Rejected", format!("{item} is not a plain name")),
            None => Ok(Task::Ensure(definition)),
        };
        (item, task)
    });
    let deletions = leftovers.into_iter().map(|item| {
        let is_ours = is_plain_name(&item.name) && !claims.contains_key(&item.to_string());
        (item, Ok(if is_ours { Task::Delete } else { Task::Forget }))
    });
    puts.chain(deletions).collect()
}

fn declared(config: &SearchConfig) -> Vec<(Item, Value)> {
    let spec = if is_deleted(config) { Value::Null } else { json!(config.spec) };
    let of_kind = |kind: &'static Kind| {
        let named = match kind.field {
            SETTINGS => flat_settings(&spec[SETTINGS]),
            field => spec[field].as_object().cloned().unwrap_or_default(),
        };
        named.into_iter().map(move |(name, definition)| (Item { kind, name }, definition))
    };
    KINDS.iter().flat_map(of_kind).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(name: &str, mut spec: Value, applied: &[&str]) -> SearchConfig {
        spec["cluster"] = json!("demo");
        let applied: BTreeMap<_, _> = applied.iter().map(|key| (key, "digest")).collect();
        let object = json!({ "metadata": { "name": name }, "spec": spec, "status": { "applied": applied } });
        serde_json::from_value(object).unwrap()
    }

    fn tasks(config: &SearchConfig, siblings: &[SearchConfig]) -> Vec<String> {
        let siblings: Vec<_> = siblings.iter().cloned().map(Arc::new).collect();
        let describe = |(item, task): (Item, Result<Task, Obstacle>)| match task {
            Ok(Task::Ensure(_)) => format!("put {item}"),
            Ok(Task::Delete) => format!("delete {item}"),
            Ok(Task::Forget) => format!("forget {item}"),
            Err(obstacle) => obstacle.message,
        };
        plan(config, &siblings).into_iter().map(describe).collect()
    }

    #[test]
    fn things_are_put_before_and_deleted_after_those_that_refer_to_them() {
        let spec = json!({
            "users": { "ann": { "passwordSecretRef": { "name": "ann" }, "roles": ["reader"] } },
            "roles": { "reader": {} },
            "indexTemplates": { "logs": {} },
            "componentTemplates": { "base": {} },
            "settings": { "indices": { "recovery.max_bytes_per_sec": "1gb" } },
        });
        assert_eq!(
            tasks(&config("a", spec, &["componentTemplates/old", "indexTemplates/old", "roles/reader"]), &[]),
            [
                "put settings/indices.recovery.max_bytes_per_sec",
                "put componentTemplates/base",
                "put indexTemplates/logs",
                "put roles/reader",
                "put users/ann",
                "delete indexTemplates/old",
                "delete componentTemplates/old",
            ]
        );
    }

    #[test]
    fn of_two_configs_the_older_has_a_thing_and_moving_it_does_not_delete_it() {
        let with = |name| config(name, json!({ "roles": { "reader": {} } }), &[]);
        assert_eq!(tasks(&with("a"), &[with("b")]), ["put roles/reader"]);
        assert_eq!(tasks(&with("b"), &[with("a")]), ["SearchConfig a already declares roles/reader"]);
        assert_eq!(tasks(&config("a", json!({}), &["roles/reader"]), &[with("b")]), ["forget roles/reader"]);
    }

    #[test]
    fn a_pattern_is_neither_put_nor_deleted() {
        let patterns = config("a", json!({ "roles": { "..": {} } }), &["indexTemplates/*"]);
        assert_eq!(tasks(&patterns, &[]), ["roles/.. is not a plain name", "forget indexTemplates/*"]);
    }

    #[test]
    fn every_field_of_the_spec_has_its_kind() {
        let crd = json!(<SearchConfig as kube::CustomResourceExt>::crd());
        let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        let fields = spec["properties"].as_object().unwrap().keys();
        let others: Vec<_> = fields.filter(|field| KINDS.iter().all(|kind| kind.field != *field)).collect();
        assert_eq!(others, ["cluster", "deletionPolicy"]);
    }
}
