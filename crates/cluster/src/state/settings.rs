//! The settings of the whole cluster.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::settings::{AllocationRules, FlatSettings, flatten_settings};
use skerry_model::units::{parse_bytes, parse_duration};
use skerry_model::{ApiError, ErrorKind};

use super::{DiskLevel, DiskUsage};

const GIB: u64 = 1 << 30;

/// What `include_defaults` shows.
const DEFAULTS: [(&str, &str); 23] = [
    ("action.auto_create_index", "true"),
    ("action.destructive_requires_name", "false"),
    ("cluster.max_shards_per_node", "5000"),
    ("cluster.routing.allocation.enable", "all"),
    ("cluster.routing.rebalance.enable", "all"),
    ("cluster.routing.allocation.cluster_concurrent_rebalance", "2"),
    ("cluster.routing.allocation.node_concurrent_recoveries", "4"),
    ("cluster.routing.allocation.disk.threshold_enabled", "true"),
    ("cluster.routing.allocation.disk.watermark.low", "85%"),
    ("cluster.routing.allocation.disk.watermark.high", "90%"),
    ("cluster.routing.allocation.disk.watermark.low.max_headroom", "200gb"),
    ("cluster.routing.allocation.disk.watermark.high.max_headroom", "150gb"),
    ("cluster.routing.allocation.disk.watermark.flood_stage", "95%"),
    ("cluster.routing.allocation.disk.watermark.flood_stage.max_headroom", "1gb"),
    ("indices.lifecycle.enabled", "true"),
    ("indices.lifecycle.poll_interval", "10m"),
    ("indices.recovery.max_bytes_per_sec", "40mb"),
    ("search.default_keep_alive", "5m"),
    ("search.max_keep_alive", "24h"),
    ("search.max_open_scroll_context", "500"),
    ("search.max_open_pit_context", "1000"),
    ("search.max_buckets", "65536"),
    ("slm.enabled", "true"),
];

/// The body of `PUT _cluster/settings`, by dotted names. None restores a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SettingsUpdate {
    pub persistent: Vec<(String, Option<String>)>,
    pub transient: Vec<(String, Option<String>)>,
}

impl SettingsUpdate {
    pub fn parse(body: &Value) -> Result<Self, ApiError> {
        let mut update = Self::default();
        for (section, settings) in body.as_object().into_iter().flatten() {
            let changes = match section.as_str() {
                "persistent" => &mut update.persistent,
                "transient" => &mut update.transient,
                _ => return Err(invalid(format!("unknown field [{section}]: expected persistent or transient"))),
            };
            changes.extend(flatten_settings(settings)?);
        }
        if update.persistent.is_empty() && update.transient.is_empty() {
            return Err(ErrorKind::Validation.because("Validation Failed: 1: no settings to update;"));
        }
        Ok(update)
    }
}

/// The settings as they were given. A transient one outranks a persistent one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredSettings {
    pub persistent: FlatSettings,
    pub transient: FlatSettings,
}

impl StoredSettings {
    pub fn effective(&self) -> ClusterSettings {
        let mut settings = ClusterSettings::default();
        for (name, text) in self.persistent.iter().chain(&self.transient) {
            // Every value was checked when it was stored, so only a later release's setting can fail here.
            let _ = settings.set(name, text);
        }
        settings
    }

    /// The settings that were not given.
    pub fn defaults(&self) -> FlatSettings {
        let is_given = |name| self.persistent.contains_key(name) || self.transient.contains_key(name);
        DEFAULTS
            .into_iter()
            .filter(|(name, _)| !is_given(*name))
            .map(|(name, text)| (name.into(), text.into()))
            .collect()
    }

    pub(crate) fn updated(&self, update: &SettingsUpdate) -> Result<Self, ApiError> {
        let updated = Self {
            persistent: with_changes(&self.persistent, &update.persistent)?,
            transient: with_changes(&self.transient, &update.transient)?,
        };
        let ClusterSettings { low_watermark, high_watermark, .. } = updated.effective();
        let is_inverted = match (low_watermark.limit, high_watermark.limit) {
            (Limit::UsedShare(low), Limit::UsedShare(high)) => low > high,
            (Limit::FreeBytes(low), Limit::FreeBytes(high)) => low < high,
            _ => false,
        };
        if is_inverted {
            return Err(invalid("the low disk watermark must not be past the high disk watermark".to_owned()));
        }
        Ok(updated)
    }
}

fn with_changes(given: &FlatSettings, changes: &[(String, Option<String>)]) -> Result<FlatSettings, ApiError> {
    let mut given = given.clone();
    for (name, text) in changes {
        match text {
            Some(text) => {
                ClusterSettings::default().set(name, text)?;
                given.insert(name.clone(), text.clone());
            }
            None => given.retain(|given, _| !skerry_model::names::wildcard_match(name, given)),
        }
    }
    Ok(given)
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClusterSettings {
    pub rules: AllocationRules,
    pub allocation: Allocation,
    pub rebalance: Rebalance,
    /// How many copies may be moving at once, in the whole cluster.
    pub concurrent_moves: u32,
    /// How many copies one node may be building at once.
    pub concurrent_recoveries: u32,
    pub watermarks_enabled: bool,
    pub low_watermark: Watermark,
    pub high_watermark: Watermark,
    pub flood_stage: Watermark,
    /// For each node. Zero is no limit.
    pub recovery_bytes_per_second: u64,
    /// How long a scroll or a point in time is kept unused, if the request does not say, and at most.
    pub default_keep_alive: Duration,
    pub max_keep_alive: Duration,
    /// How many of each may be open on one node.
    pub max_open_scrolls: u32,
    pub max_open_points_in_time: u32,
    pub max_buckets: u32,
    /// How many copies the indices may want, for each data node.
    pub max_shards_per_node: u32,
    /// `true`, `false`, or patterns of which each may start with `+` or `-`.
    pub auto_create_index: String,
    /// Whether deleting, closing and blocking refuse patterns.
    pub destructive_requires_name: bool,
    pub runs_lifecycles: bool,
    pub runs_snapshot_policies: bool,
    pub lifecycle_poll_interval: Duration,
}

/// Which new copies may be placed. Promotion never depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocation {
    All,
    Primaries,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rebalance {
    pub primaries: bool,
    pub replicas: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Watermark {
    limit: Limit,
    /// A share of a very large disk is more room than anyone needs to keep free.
    default_headroom_bytes: Option<u64>,
    given_headroom_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    UsedShare(f64),
    FreeBytes(u64),
}

impl Watermark {
    fn by_default(used_share: f64, headroom_bytes: u64) -> Self {
        let limit = Limit::UsedShare(used_share);
        Self { limit, default_headroom_bytes: Some(headroom_bytes), given_headroom_bytes: None }
    }

    /// How much of a disk must stay free.
    pub fn free_bytes(&self, total_bytes: u64) -> u64 {
        let headroom = self.given_headroom_bytes.or(self.default_headroom_bytes).unwrap_or(u64::MAX);
        match self.limit {
            Limit::UsedShare(share) => headroom.min((total_bytes as f64 * (1.0 - share)) as u64),
            Limit::FreeBytes(bytes) => bytes,
        }
    }

    /// Takes `85%`, `0.85` or `500mb`. As in Elasticsearch, a share that was given has no cap by default.
    fn set_limit(&mut self, name: &str, text: &str) -> Result<(), ApiError> {
        let share = text.strip_suffix('%').map_or(text.parse(), |percent| percent.parse().map(|n: f64| n / 100.0));
        self.limit = match share {
            Ok(share) if (0.0..=1.0).contains(&share) => Limit::UsedShare(share),
            Ok(_) => return Err(unparsable(name, text, "a share from 0% to 100%, or a size")),
            Err(_) => Limit::FreeBytes(parse_bytes(name, text)?),
        };
        self.default_headroom_bytes = None;
        Ok(())
    }

    fn set_headroom(&mut self, name: &str, text: &str) -> Result<(), ApiError> {
        self.given_headroom_bytes = Some(if text == "-1" { u64::MAX } else { parse_bytes(name, text)? });
        Ok(())
    }
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self {
            rules: AllocationRules::default(),
            allocation: Allocation::All,
            rebalance: Rebalance { primaries: true, replicas: true },
            concurrent_moves: 2,
            concurrent_recoveries: 4,
            watermarks_enabled: true,
            low_watermark: Watermark::by_default(0.85, 200 * GIB),
            high_watermark: Watermark::by_default(0.90, 150 * GIB),
            flood_stage: Watermark::by_default(0.95, GIB),
            recovery_bytes_per_second: 40 << 20,
            default_keep_alive: Duration::from_mins(5),
            max_keep_alive: Duration::from_hours(24),
            max_open_scrolls: 500,
            max_open_points_in_time: 1000,
            max_buckets: 65_536,
            max_shards_per_node: 5000,
            auto_create_index: "true".to_owned(),
            destructive_requires_name: false,
            runs_lifecycles: true,
            runs_snapshot_policies: true,
            lifecycle_poll_interval: Duration::from_mins(10),
        }
    }
}

impl ClusterSettings {
    pub fn disk_level(&self, disk: DiskUsage) -> DiskLevel {
        let is_past = |watermark: &Watermark| {
            self.watermarks_enabled && disk.available_bytes < watermark.free_bytes(disk.total_bytes)
        };
        if is_past(&self.flood_stage) {
            DiskLevel::PastFloodStage
        } else if is_past(&self.high_watermark) {
            DiskLevel::PastHighWatermark
        } else if is_past(&self.low_watermark) {
            DiskLevel::PastLowWatermark
        } else {
            DiskLevel::Roomy
        }
    }

    fn set(&mut self, name: &str, text: &str) -> Result<(), ApiError> {
        match name.strip_prefix("cluster.routing.").unwrap_or_default() {
            "allocation.enable" => self.allocation = parse_allocation(name, text)?,
            "rebalance.enable" => self.rebalance = parse_rebalance(name, text)?,
            "allocation.cluster_concurrent_rebalance" => self.concurrent_moves = parse_bound(name, text)?,
            "allocation.node_concurrent_recoveries" => self.concurrent_recoveries = parse_bound(name, text)?,
            "allocation.disk.threshold_enabled" => {
                self.watermarks_enabled = text.parse().map_err(|_| unparsable(name, text, "true or false"))?;
            }
            "allocation.disk.watermark.low" => self.low_watermark.set_limit(name, text)?,
            "allocation.disk.watermark.high" => self.high_watermark.set_limit(name, text)?,
            "allocation.disk.watermark.low.max_headroom" => self.low_watermark.set_headroom(name, text)?,
            "allocation.disk.watermark.high.max_headroom" => self.high_watermark.set_headroom(name, text)?,
            "allocation.disk.watermark.flood_stage" => self.flood_stage.set_limit(name, text)?,
            "allocation.disk.watermark.flood_stage.max_headroom" => self.flood_stage.set_headroom(name, text)?,
            // Copies are always spread over both.
            "allocation.awareness.attributes" => {
                if !text.split(',').all(|attribute| matches!(attribute.trim(), "zone" | "k8s_node_name" | "")) {
                    return Err(unparsable(name, text, "zone or k8s_node_name"));
                }
            }
            rule if let Some(rule) = rule.strip_prefix("allocation.").filter(|rule| is_cluster_rule(rule)) => {
                self.rules.set(rule, name, text)?;
            }
            _ if name == "search.default_keep_alive" => self.default_keep_alive = parse_duration(name, text)?,
            _ if name == "search.max_keep_alive" => self.max_keep_alive = parse_duration(name, text)?,
            _ if name == "search.max_open_scroll_context" => self.max_open_scrolls = parse_bound(name, text)?,
            _ if name == "search.max_open_pit_context" => self.max_open_points_in_time = parse_bound(name, text)?,
            _ if name == "cluster.max_shards_per_node" => self.max_shards_per_node = parse_bound(name, text)?,
            _ if name == "search.max_buckets" => self.max_buckets = parse_bound(name, text)?,
            _ if name == "action.auto_create_index" => text.clone_into(&mut self.auto_create_index),
            _ if name == "action.destructive_requires_name" => {
                self.destructive_requires_name = text.parse().map_err(|_| unparsable(name, text, "true or false"))?;
            }
            _ if name == "indices.lifecycle.enabled" => {
                self.runs_lifecycles = text.parse().map_err(|_| unparsable(name, text, "true or false"))?;
            }
            _ if name == "slm.enabled" => {
                self.runs_snapshot_policies = text.parse().map_err(|_| unparsable(name, text, "true or false"))?;
            }
            _ if name == "indices.lifecycle.poll_interval" => {
                let interval = Some(parse_duration(name, text)?).filter(|interval| interval.as_secs() > 0);
                self.lifecycle_poll_interval = interval.ok_or_else(|| unparsable(name, text, "1s or more"))?;
            }
            _ if name == "indices.recovery.max_bytes_per_sec" => {
                self.recovery_bytes_per_second = if text == "-1" { 0 } else { parse_bytes(name, text)? };
            }
            _ => return Err(invalid(format!("setting [{name}], not recognized: Skerry does not support it"))),
        }
        Ok(())
    }
}

fn is_cluster_rule(rule: &str) -> bool {
    let kind = rule.split('.').next();
    matches!(kind, Some("require" | "include" | "exclude" | "total_shards_per_node")) && !rule.ends_with("_preference")
}

fn parse_allocation(name: &str, text: &str) -> Result<Allocation, ApiError> {
    match text.to_ascii_lowercase().as_str() {
        "all" => Ok(Allocation::All),
        "primaries" | "new_primaries" => Ok(Allocation::Primaries),
        "none" => Ok(Allocation::None),
        _ => Err(unparsable(name, text, "all, primaries, new_primaries or none")),
    }
}

fn parse_rebalance(name: &str, text: &str) -> Result<Rebalance, ApiError> {
    let (primaries, replicas) = match text.to_ascii_lowercase().as_str() {
        "all" => (true, true),
        "primaries" => (true, false),
        "replicas" => (false, true),
        "none" => (false, false),
        _ => return Err(unparsable(name, text, "all, primaries, replicas or none")),
    };
    Ok(Rebalance { primaries, replicas })
}

fn parse_bound(name: &str, text: &str) -> Result<u32, ApiError> {
    match text {
        "-1" => Ok(u32::MAX),
        _ => text.parse().map_err(|_| unparsable(name, text, "a count, or -1 for no limit")),
    }
}

fn unparsable(name: &str, text: &str, expected: &str) -> ApiError {
    invalid(format!("Failed to parse value [{text}] for setting [{name}]: expected {expected}"))
}

fn invalid(reason: String) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}
