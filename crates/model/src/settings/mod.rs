//! An index's settings.

mod allocation;
mod blocks;
mod copies;
mod known;
mod mapping;
mod slow_log;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use allocation::{AllocationRules, NodeAttribute, plain_tier};
pub use blocks::{BLOCKS, Block, Use};
pub use copies::{ActiveShards, AutoExpandReplicas};
pub use mapping::{MappingSettings, Similarity};
pub use slow_log::{MAX_LOGGED_SOURCE_BYTES, Severity, SlowLogSettings, Thresholds};

use self::known::Changes;
use crate::names::wildcard_match;
use crate::routing::default_routing_shards;
use crate::units::{parse_duration, parse_optional_duration};
use crate::{ApiError, ErrorKind};

pub const MAX_SHARDS: u32 = 1024;
const MAX_REPLICAS: u32 = 1024;
const MAX_INTEGER: u32 = i32::MAX as u32;

/// Shown with an index's settings, but not given. They are dropped, so that what is shown can be sent back.
const ONLY_SHOWN: [&str; 2] = ["index.uuid", "index.version.*"];

const SHAPE_SEGMENTS: [&str; 4] =
    ["index.analysis.*", "index.similarity.*", "index.mapping.coerce", "index.mapping.ignore_*"];

/// What is always shown, even when it was not given.
const SHOWN_DEFAULTS: [(&str, &str); 2] = [("index.number_of_shards", "1"), ("index.number_of_replicas", "1")];

/// Settings by their full dotted names, each as the text it was given in.
pub type FlatSettings = BTreeMap<String, String>;

/// `None` restores a default.
pub type SettingChanges = BTreeMap<String, Option<String>>;

/// Only the settings as given are stored, and the typed fields derive from them. So change them with
/// [`updated`](Self::updated), never by assignment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "FlatSettings", try_from = "FlatSettings")]
pub struct IndexSettings {
    pub number_of_shards: u32,
    pub number_of_routing_shards: u32,
    pub number_of_replicas: u32,
    /// When set, it overrides `number_of_replicas`.
    pub auto_expand_replicas: Option<AutoExpandReplicas>,
    /// `None`: only on request.
    pub refresh_interval: Option<Duration>,
    /// How long a deleted document's version is remembered.
    pub gc_deletes: Duration,
    pub max_result_window: u32,
    pub max_terms_count: u32,
    pub total_fields_limit: u32,
    pub depth_limit: u32,
    pub mapping: MappingSettings,
    pub wait_for_active_shards: ActiveShards,
    /// How long the copies of a node that has left are waited for before they are rebuilt elsewhere.
    pub node_left_delayed_timeout: Duration,
    pub allocation: AllocationRules,
    /// Whether patterns pass the index over.
    pub hidden: bool,
    pub blocks: Vec<Block>,
    pub slow_log: SlowLogSettings,
    given: FlatSettings,
}

impl Default for IndexSettings {
    fn default() -> Self {
        Self {
            number_of_shards: 1,
            number_of_routing_shards: default_routing_shards(1),
            number_of_replicas: 1,
            auto_expand_replicas: None,
            refresh_interval: Some(Duration::from_secs(1)),
            gc_deletes: Duration::from_secs(60),
            max_result_window: 10_000,
            max_terms_count: 65_536,
            total_fields_limit: 1000,
            depth_limit: 20,
            mapping: MappingSettings::default(),
            wait_for_active_shards: ActiveShards::Count(1),
            node_left_delayed_timeout: Duration::from_secs(60),
            allocation: AllocationRules::default(),
            hidden: false,
            blocks: Vec::new(),
            slow_log: SlowLogSettings::default(),
            given: SHOWN_DEFAULTS.map(|(name, text)| (name.to_owned(), text.to_owned())).into(),
        }
    }
}

impl IndexSettings {
    /// Reads the `settings` of a new index: nested or dotted, with or without the `index.` prefix.
    pub fn parse(json: &Value) -> Result<Self, ApiError> {
        let mut changes = changes_in(json)?;
        changes.retain(|name, _| !ONLY_SHOWN.iter().any(|pattern| wildcard_match(pattern, name)));
        Self::default().with_changes(changes)
    }

    /// Applies the body of `PUT _settings`. A null restores a default.
    pub fn updated(&self, json: &Value) -> Result<Self, ApiError> {
        let changes = changes_in(json.get("settings").unwrap_or(json))?;
        if changes.is_empty() {
            return Err(ErrorKind::Validation.because("Validation Failed: 1: no settings to update;"));
        }
        if let Some(name) = changing(&changes, Changes::Never) {
            return Err(invalid(format!("Can't update non dynamic settings [[{name}]]: it is fixed at creation")));
        }
        self.with_changes(changes)
    }

    /// The settings of a new layout, which can take any change.
    pub fn resharded(&self, shards: Option<u32>, json: &Value) -> Result<Self, ApiError> {
        let mut changes = changes_in(json)?;
        changes.extend(shards.map(|shards| ("index.number_of_shards".to_owned(), Some(shards.to_string()))));
        // A layout has its own, of which the number of shards need not be a factor.
        let mut base = self.clone();
        base.given.remove("index.number_of_routing_shards");
        base.with_changes(changes)
    }

    /// Whether both make the same segments of the same documents.
    pub fn indexes_like(&self, other: &Self) -> bool {
        let matters =
            |(name, _): &(&String, &String)| SHAPE_SEGMENTS.iter().any(|pattern| wildcard_match(pattern, name));
        self.given.iter().filter(matters).eq(other.given.iter().filter(matters))
    }

    /// Refuses a body of `PUT _settings` that only a closed index can take.
    pub fn check_dynamic(json: &Value) -> Result<(), ApiError> {
        match changing(&changes_in(json.get("settings").unwrap_or(json))?, Changes::WhileClosed) {
            Some(name) => Err(invalid(format!("Can't update non dynamic settings [[{name}]] for open indices"))),
            None => Ok(()),
        }
    }

    /// The value of a setting, such as `index.default_pipeline`, or else its default.
    pub fn text(&self, name: &str) -> Option<&str> {
        let default = || known::find(name).ok().map(|known| known.default).filter(|text| !text.is_empty());
        self.given.get(name).map(String::as_str).or_else(default)
    }

    /// The value of a limit, such as `index.max_rescore_window`. One that has no value does not limit.
    pub fn limit(&self, name: &str) -> u32 {
        self.text(name).and_then(|text| text.parse().ok()).unwrap_or(u32::MAX)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.text(name).is_some_and(is_true)
    }

    /// The value of a setting that takes an array or a comma-separated list, such as `index.query.default_field`.
    pub fn list(&self, name: &str) -> Vec<String> {
        let split = |text: &str| text.split(',').map(|part| part.trim().to_owned()).collect();
        self.text(name).map_or_else(Vec::new, |text| serde_json::from_str(text).unwrap_or_else(|_| split(text)))
    }

    pub fn check_blocks(&self, wanted: Use, index: &str) -> Result<(), ApiError> {
        let block = self.blocks.iter().find(|block| block.forbids.contains(&wanted));
        block.map_or(Ok(()), |block| Err(block.refusal(index)))
    }

    /// The settings that were given, and the counts of shards and replicas.
    pub fn given(&self) -> &FlatSettings {
        &self.given
    }

    /// The settings that were not given.
    pub fn defaults(&self) -> FlatSettings {
        let known = known::HONOURED.iter().chain(known::WITHOUT_EFFECT).filter(|known| !known.default.is_empty());
        let defaults = known.map(|known| (format!("index.{}", known.name), known.default.to_owned()));
        defaults.filter(|(name, _)| !self.given.contains_key(name)).collect()
    }

    /// What `GET _settings` shows under `settings`.
    pub fn to_json(&self, flat: bool) -> Value {
        settings_json(&self.given, flat)
    }

    fn with_changes(&self, changes: SettingChanges) -> Result<Self, ApiError> {
        let mut given = self.given.clone();
        for (name, text) in changes {
            match text {
                Some(text) => drop(given.insert(name, text)),
                None => given.retain(|had, _| !wildcard_match(&name, had) || is_fixed(had)),
            }
        }
        given.try_into()
    }

    fn set(&mut self, name: &str, text: &str) -> Result<(), ApiError> {
        known::find(name)?.check(name, text)?;
        let integer = |range| parse_integer(name, text, range);
        match name.strip_prefix("index.").unwrap_or(name) {
            "number_of_shards" => self.number_of_shards = integer(1..=MAX_SHARDS)?,
            "number_of_routing_shards" => self.number_of_routing_shards = integer(1..=MAX_INTEGER)?,
            "number_of_replicas" => self.number_of_replicas = integer(0..=MAX_REPLICAS)?,
            "auto_expand_replicas" => self.auto_expand_replicas = AutoExpandReplicas::parse(text)?,
            "refresh_interval" => {
                self.refresh_interval = parse_optional_duration(name, text)?.filter(|interval| !interval.is_zero());
            }
            "gc_deletes" => self.gc_deletes = parse_optional_duration(name, text)?.unwrap_or_default(),
            "max_result_window" => self.max_result_window = integer(1..=MAX_INTEGER)?,
            "max_terms_count" => self.max_terms_count = integer(1..=MAX_INTEGER)?,
            "mapping.total_fields.limit" => self.total_fields_limit = integer(0..=MAX_INTEGER)?,
            "mapping.depth.limit" => self.depth_limit = integer(1..=crate::mapping::MAX_DEPTH as u32)?,
            other if other.starts_with("mapping.") || other.starts_with("similarity.") => {
                self.mapping.set(name, text)?
            }
            "write.wait_for_active_shards" => self.wait_for_active_shards = text.parse()?,
            "unassigned.node_left.delayed_timeout" => self.node_left_delayed_timeout = parse_duration(name, text)?,
            rule if let Some(rule) = rule.strip_prefix("routing.allocation.") => {
                self.allocation.set(rule, name, text)?
            }
            "creation_date" => {
                text.parse::<u64>().map_err(|_| invalid(format!("[{name}] must be in milliseconds, not [{text}]")))?;
            }
            other if other.starts_with("search.slowlog.") || other.starts_with("indexing.slowlog.") => {
                self.slow_log.set(name, text)?
            }
            "hidden" => self.hidden = is_true(text),
            other => {
                let is_set = |block: &Block| other.strip_prefix("blocks.") == Some(block.name) && is_true(text);
                self.blocks.extend(BLOCKS.into_iter().find(is_set));
            }
        }
        Ok(())
    }

    fn check_counts(&self) -> Result<(), ApiError> {
        let (shards, routing_shards) = (self.number_of_shards, self.number_of_routing_shards);
        if !routing_shards.is_multiple_of(shards) {
            return Err(invalid(format!(
                "index.number_of_routing_shards [{routing_shards}] must be a multiple of index.number_of_shards [{shards}]"
            )));
        }
        let copies = self.auto_expand_replicas.map_or(self.number_of_replicas, |range| range.replicas(u32::MAX)) + 1;
        let awaited = self.wait_for_active_shards.required(copies);
        if awaited > copies {
            return Err(invalid(format!(
                "invalid wait_for_active_shards[{awaited}]: cannot be greater than number of shard copies [{copies}]"
            )));
        }
        Ok(())
    }
}

impl TryFrom<FlatSettings> for IndexSettings {
    type Error = ApiError;

    fn try_from(given: FlatSettings) -> Result<Self, ApiError> {
        let mut settings = Self::default();
        for (name, text) in given {
            settings.set(&name, &text)?;
            settings.given.insert(name, text);
        }
        if !settings.given.contains_key("index.number_of_routing_shards") {
            settings.number_of_routing_shards = default_routing_shards(settings.number_of_shards);
        }
        settings.check_counts()?;
        Ok(settings)
    }
}

impl From<IndexSettings> for FlatSettings {
    fn from(settings: IndexSettings) -> Self {
        settings.given
    }
}

/// Gives each setting in a JSON object its dotted name, and its value as text. A null becomes `None`.
pub fn flatten_settings(json: &Value) -> Result<SettingChanges, ApiError> {
    let object = json.as_object().ok_or_else(|| invalid(format!("settings must be an object, not [{json}]")))?;
    let mut flat = BTreeMap::new();
    let mut pending: Vec<_> = object.iter().map(|(name, value)| (name.clone(), value)).collect();
    while let Some((name, value)) = pending.pop() {
        let text = match value {
            Value::Object(inner) => {
                pending.extend(inner.iter().map(|(key, value)| (format!("{name}.{key}"), value)));
                continue;
            }
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        if flat.insert(name.clone(), text).is_some() {
            return Err(invalid(format!("duplicate settings key [{name}]")));
        }
    }
    Ok(flat)
}

/// Writes settings under their dotted names if `flat`, and otherwise as nested objects.
pub fn settings_json(settings: &FlatSettings, flat: bool) -> Value {
    let mut root = Map::new();
    for (name, text) in settings {
        if flat {
            root.insert(name.clone(), shown(text));
        } else {
            insert_nested(&mut root, name, text);
        }
    }
    root.into()
}

fn insert_nested(object: &mut Map<String, Value>, name: &str, text: &str) {
    if let Some((first, rest)) = name.split_once('.')
        && let Value::Object(inner) = object.entry(first).or_insert_with(|| Map::new().into())
    {
        return insert_nested(inner, rest, text);
    }
    object.insert(name.to_owned(), shown(text));
}

/// A list is kept as its JSON text, and shown as a list of strings.
fn shown(text: &str) -> Value {
    let as_text = |element: Value| if element.is_string() { element } else { element.to_string().into() };
    match text.starts_with('[').then(|| serde_json::from_str::<Vec<Value>>(text)) {
        Some(Ok(elements)) if serde_json::to_string(&elements).is_ok_and(|written| written == text) => {
            elements.into_iter().map(as_text).collect()
        }
        _ => text.into(),
    }
}

fn is_true(text: &str) -> bool {
    text.eq_ignore_ascii_case("true")
}

fn is_fixed(name: &str) -> bool {
    known::find(name).is_ok_and(|known| known.changes == Changes::Never)
}

fn changing(changes: &SettingChanges, when: Changes) -> Option<&String> {
    changes.keys().find(|name| known::find(name).is_ok_and(|known| known.changes == when))
}

/// Gives each index setting in a JSON object its full name.
pub fn changes_in(json: &Value) -> Result<SettingChanges, ApiError> {
    if json.is_null() {
        return Ok(BTreeMap::new());
    }
    let prefixed = |name: String| if name.starts_with("index.") { name } else { format!("index.{name}") };
    Ok(flatten_settings(json)?.into_iter().map(|(name, text)| (prefixed(name), text)).collect())
}

fn parse_integer(name: &str, text: &str, range: RangeInclusive<u32>) -> Result<u32, ApiError> {
    let limit = match text.parse::<i64>() {
        Ok(number) if number < i64::from(*range.start()) => format!(" must be >= {}", range.start()),
        Ok(number) if number > i64::from(*range.end()) => format!(" must be <= {}", range.end()),
        Ok(number) => return Ok(number as u32),
        Err(_) => String::new(),
    };
    Err(invalid(format!("Failed to parse value [{text}] for setting [{name}]{limit}")))
}

fn invalid(reason: String) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}
