//! Finds the smallest change that takes an index to its spec.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Map, Value, json};
use skerry_kubernetes::{AppliedIndex, ReshardAttempt, SearchIndexSpec};
use skerry_model::settings::MAX_SHARDS;

use super::live::Live;
use super::mappings;
use crate::admin::is_plain_name;
use crate::conditions::{Obstacle, Verdict, obstacle};
use crate::drift::{amount, digest, flat_settings};

const SHARDS: &str = "index.number_of_shards";
const REPLICAS: &str = "index.number_of_replicas";
const AUTO_EXPAND: &str = "index.auto_expand_replicas";
/// The settings that decide what a rolling reindex writes, so that changing one outdates it.
const SHAPING_PREFIXES: [&str; 3] = ["index.analysis.", "index.similarity.", "index.sort."];
/// It doubles with each attempt: a lost pod deserves a quick retry, and a document that does not fit does not.
const FIRST_RETRY: Duration = Duration::from_secs(15);
const LONGEST_RETRY: Duration = Duration::from_secs(6 * 60 * 60);

/// The mistakes that the API cannot see in opaque JSON.
pub fn check(spec: &SearchIndexSpec) -> Verdict {
    let settings = given_settings(spec);
    let mut counts = [(SHARDS, "primaries"), (REPLICAS, "replicas")].into_iter();
    if let Some((setting, field)) = counts.find(|(setting, _)| settings.contains_key(*setting)) {
        return obstacle("Rejected", format!("give {setting} as spec.{field}, not among the settings"));
    }
    match spec.aliases.keys().find(|alias| !is_plain_name(alias)) {
        Some(alias) => obstacle("Rejected", format!("[{alias}] cannot name an alias")),
        None => Ok(()),
    }
}

/// The body of the request that creates the index.
pub fn creation(spec: &SearchIndexSpec) -> Value {
    let mut settings = settings(spec);
    settings.extend(spec.primaries.map(|primaries| (SHARDS.to_owned(), json!(primaries))));
    json!({ "settings": settings, "mappings": spec.mappings.as_ref().unwrap_or(&json!({})), "aliases": spec.aliases })
}

fn given_settings(spec: &SearchIndexSpec) -> Map<String, Value> {
    let prefixed = |name: String| if name.starts_with("index.") { name } else { format!("index.{name}") };
    let flat = spec.settings.iter().flat_map(flat_settings).filter(|(_, value)| !value.is_null());
    flat.map(|(name, value)| (prefixed(name), value)).collect()
}

fn settings(spec: &SearchIndexSpec) -> Map<String, Value> {
    let mut settings = given_settings(spec);
    let expands = settings.get(AUTO_EXPAND).is_some_and(|range| as_text(range) != "false");
    settings.extend(spec.replicas.filter(|_| !expands).map(|replicas| (REPLICAS.to_owned(), json!(replicas))));
    settings
}

/// The cluster shows every setting as text, or as a list of texts.
fn as_text(setting: &Value) -> Value {
    match setting {
        Value::Array(items) => items.iter().map(as_text).collect(),
        Value::String(_) => setting.clone(),
        other => other.to_string().into(),
    }
}

/// Where an index differs from its spec.
#[derive(Debug, Default, PartialEq)]
pub struct Changes {
    /// The settings to put. A null restores a default.
    pub settings: Map<String, Value>,
    pub mappings: MappingChange,
    /// The actions for `POST _aliases`.
    pub aliases: Vec<Value>,
    pub primaries: Option<i32>,
}

#[derive(Debug, Default, PartialEq)]
pub enum MappingChange {
    #[default]
    None,
    /// Only the cluster can tell whether it can be made in place.
    Put,
    RemoveFields(BTreeSet<String>),
}

pub fn changes(spec: &SearchIndexSpec, live: &Live, applied: &AppliedIndex) -> Changes {
    Changes {
        settings: setting_changes(spec, live, applied),
        mappings: spec.mappings.as_ref().map_or(MappingChange::None, |it| mapping_change(it, live, applied)),
        aliases: alias_changes(spec, live, applied),
        primaries: wanted_primaries(spec, live).filter(|wanted| *wanted != live.primaries),
    }
}

fn setting_changes(spec: &SearchIndexSpec, live: &Live, applied: &AppliedIndex) -> Map<String, Value> {
    let wanted = settings(spec);
    let removed =
        applied.settings.iter().filter(|name| !wanted.contains_key(*name) && live.settings.contains_key(*name));
    let mut changes: Map<_, _> = removed.map(|name| (name.clone(), Value::Null)).collect();
    changes.extend(
        wanted.into_iter().filter(|(name, value)| live.settings.get(name).map(as_text) != Some(as_text(value))),
    );
    changes
}

fn mapping_change(declared: &Value, live: &Live, applied: &AppliedIndex) -> MappingChange {
    let removed = &(&applied.fields - &mappings::paths(declared)) & &mappings::paths(&live.mappings);
    if !removed.is_empty() {
        MappingChange::RemoveFields(removed)
    } else if applied.mappings == Some(mappings::fingerprint(declared, &live.mappings)) {
        MappingChange::None
    } else {
        MappingChange::Put
    }
}

fn alias_changes(spec: &SearchIndexSpec, live: &Live, applied: &AppliedIndex) -> Vec<Value> {
    let is_removed = |alias: &&String| !spec.aliases.contains_key(*alias) && !live.aliases[*alias].is_null();
    let removals = applied.aliases.keys().filter(is_removed).map(|alias| json!({ "remove": { "alias": alias } }));
    let is_outdated = |(alias, body): &(&String, &Value)| {
        applied.aliases.get(*alias) != Some(&alias_fingerprint(body, &live.aliases[*alias]))
    };
    let additions = spec.aliases.iter().filter(is_outdated).map(|(alias, body)| {
        let mut action = body.as_object().cloned().unwrap_or_default();
        action.insert("alias".into(), json!(alias));
        json!({ "add": action })
    });
    removals.chain(additions).collect()
}

fn alias_fingerprint(declared: &Value, live: &Value) -> String {
    digest(&json!([declared, live]))
}

fn wanted_primaries(spec: &SearchIndexSpec, live: &Live) -> Option<i32> {
    let Some(target) = spec.target_shard_size.as_deref().and_then(amount) else { return spec.primaries };
    let full_shards = live.primary_bytes? as f64 / target;
    // Half full, so that an index is copied only each time that it doubles.
    (full_shards > f64::from(live.primaries)).then(|| (2.0 * full_shards).ceil().min(f64::from(MAX_SHARDS)) as i32)
}

pub fn note_settings(applied: &mut AppliedIndex, spec: &SearchIndexSpec) {
    applied.settings = given_settings(spec).into_iter().map(|(name, _)| name).collect();
}

pub fn note_mappings(applied: &mut AppliedIndex, spec: &SearchIndexSpec, live: &Live) {
    applied.fields = spec.mappings.iter().flat_map(mappings::paths).collect();
    applied.mappings = spec.mappings.as_ref().map(|declared| mappings::fingerprint(declared, &live.mappings));
}

pub fn note_aliases(applied: &mut AppliedIndex, spec: &SearchIndexSpec, live: &Live) {
    let note = |(alias, body): (&String, _)| (alias.clone(), alias_fingerprint(body, &live.aliases[alias]));
    applied.aliases = spec.aliases.iter().map(note).collect();
}

/// A reindex that has reached the spec has dropped the removed fields. Any that is back was mapped dynamically.
pub fn note_finished_reshard(applied: &mut AppliedIndex, spec: &SearchIndexSpec, live: &Live) {
    if live.reshard.phase == "done" && attempt(spec, applied).is_some() {
        applied.fields = spec.mappings.iter().flat_map(mappings::paths).collect();
    }
}

fn goal(spec: &SearchIndexSpec) -> String {
    let mut shaping = given_settings(spec);
    shaping.retain(|name, _| SHAPING_PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
    digest(&json!([spec.primaries, spec.target_shard_size, spec.mappings, shaping]))
}

/// The last attempt, if it was made for this spec.
fn attempt<'a>(spec: &SearchIndexSpec, applied: &'a AppliedIndex) -> Option<&'a ReshardAttempt> {
    applied.reshard.as_ref().filter(|attempt| attempt.goal == goal(spec))
}

/// Whether the running reindex leads somewhere other than the spec.
pub fn is_reshard_outdated(spec: &SearchIndexSpec, live: &Live, applied: &AppliedIndex) -> bool {
    let has_other_count = spec.primaries.zip(live.reshard.to_shards).is_some_and(|(wanted, coming)| wanted != coming);
    has_other_count || (applied.reshard.is_some() && attempt(spec, applied).is_none())
}

/// The request for a rolling reindex that makes the `remaining` changes, which could not be made in place.
pub fn reshard_request(spec: &SearchIndexSpec, live: &Live, remaining: Changes) -> Option<Value> {
    let mut request = Map::new();
    request.extend(remaining.primaries.map(|primaries| ("number_of_shards".to_owned(), json!(primaries))));
    if !remaining.settings.is_empty() {
        request.insert("settings".into(), remaining.settings.into());
    }
    let removed = match remaining.mappings {
        MappingChange::None => None,
        MappingChange::Put => Some(BTreeSet::new()),
        MappingChange::RemoveFields(removed) => Some(removed),
    };
    if let Some((declared, removed)) = spec.mappings.as_ref().zip(removed) {
        request.insert("mappings".into(), mappings::rebuilt(declared, &live.mappings, &removed));
    }
    (!request.is_empty()).then(|| request.into())
}

/// The attempt to make now, or why it has to wait.
pub fn next_attempt(
    spec: &SearchIndexSpec,
    live: &Live,
    applied: &AppliedIndex,
    now: Timestamp,
) -> Result<ReshardAttempt, Obstacle> {
    let last = attempt(spec, applied);
    if let Some(last) = last {
        let doublings = last.number.clamp(1, 16).unsigned_abs() - 1;
        let due = last.started_at.0.saturating_add((FIRST_RETRY * (1 << doublings)).min(LONGEST_RETRY)).unwrap_or(now);
        if now < due {
            let cause = live.reshard.reason.as_deref().unwrap_or("it did not reach the spec");
            let message = format!("the rolling reindex is {}: {cause}; it is tried again at {due}", live.reshard.phase);
            return obstacle(if live.reshard.phase == "done" { "Resharding" } else { "ReshardAborted" }, message);
        }
    }
    let number = last.map_or(1, |last| last.number.saturating_add(1));
    Ok(ReshardAttempt { goal: goal(spec), number, started_at: Time(now) })
}
