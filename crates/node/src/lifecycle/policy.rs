//! Reads a policy into the steps that an index takes, in order.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use skerry_model::settings::IndexSettings;
use skerry_model::units::parse_duration;
use skerry_model::{ApiError, ErrorKind};

use crate::RolloverCondition;

pub(super) const TIER_PREFERENCE: &str = "index.routing.allocation.include._tier_preference";
const PHASES: [&str; 4] = ["hot", "warm", "cold", "delete"];
/// In the order in which they run, each with the phases that may have it.
const ACTIONS: [(&str, &[&str]); 7] = [
    ("set_priority", &["hot", "warm", "cold"]),
    ("allocate", &["warm", "cold"]),
    ("migrate", &["hot", "warm", "cold"]),
    ("rollover", &["hot"]),
    ("readonly", &["hot", "warm", "cold"]),
    ("forcemerge", &["hot", "warm"]),
    ("delete", &["delete"]),
];

type Object = Map<String, Value>;

#[derive(Debug)]
pub(crate) struct Policy {
    pub steps: Vec<Step>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Step {
    pub phase: &'static str,
    pub action: &'static str,
    pub min_age: Duration,
    pub(super) deed: Deed,
}

#[derive(Debug, PartialEq)]
pub(super) enum Deed {
    Configure(Value),
    ForbidWrites,
    Rollover(Vec<RolloverCondition>),
    Merge(usize),
    Delete,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    phases: Object,
    _meta: Option<Object>,
    #[serde(rename = "deprecated")]
    _deprecated: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Phase {
    min_age: Option<String>,
    #[serde(default)]
    actions: Object,
}

/// Where a step comes among all that any policy can have.
pub(super) fn rank(phase: &str, action: &str) -> Option<(usize, usize)> {
    PHASES.iter().position(|it| *it == phase).zip(ACTIONS.iter().position(|it| it.0 == action))
}

impl Policy {
    pub fn parse(json: &Value) -> Result<Self, ApiError> {
        let Given { phases, .. } = read("policy", json)?;
        if let Some(name) = phases.keys().find(|name| !PHASES.contains(&name.as_str())) {
            return Err(illegal(format!("Skerry does not support the phase [{name}], only {PHASES:?}")));
        }
        let (mut steps, mut earlier_age) = (Vec::new(), Duration::ZERO);
        for (phase, json) in PHASES.into_iter().filter_map(|phase| Some((phase, phases.get(phase)?))) {
            let Phase { min_age, mut actions } = read(phase, json)?;
            let min_age = parse_duration("min_age", min_age.as_deref().unwrap_or("0"))?;
            if !min_age.is_zero() && min_age < earlier_age {
                return Err(illegal(format!("the [min_age] of phase [{phase}] is less than an earlier phase's")));
            }
            earlier_age = earlier_age.max(min_age);
            if phase != "delete" {
                actions.entry("migrate").or_insert(json!({}));
            }
            let needs_rollover =
                ["readonly", "forcemerge"].into_iter().find(|it| phase == "hot" && actions.contains_key(*it));
            if let Some(action) = needs_rollover.filter(|_| !actions.contains_key("rollover")) {
                return Err(illegal(format!("[{action}] in the hot phase needs [rollover]")));
            }
            for (action, _) in ACTIONS.into_iter().filter(|(_, phases)| phases.contains(&phase)) {
                if let Some(options) = actions.shift_remove(action) {
                    steps.push(Step { phase, action, min_age, deed: Deed::parse(phase, action, &options)? });
                }
            }
            if let Some(action) = actions.keys().next() {
                return Err(illegal(format!("Skerry does not support the action [{action}] in phase [{phase}]")));
            }
        }
        Ok(Self { steps })
    }
}

impl Deed {
    fn parse(phase: &str, action: &str, options: &Value) -> Result<Self, ApiError> {
        let mut options: Object = read(action, options)?;
        let mut take = |name: &str| options.shift_remove(name).unwrap_or_default();
        let deed = match action {
            "set_priority" => Self::Configure(json!({"index.priority": take("priority")})),
            "allocate" => {
                let mut settings = Object::new();
                for name in ["number_of_replicas", "total_shards_per_node", "include", "exclude", "require"] {
                    let prefix = if name == "number_of_replicas" { "index" } else { "index.routing.allocation" };
                    let value = Some(take(name)).filter(|value| !value.is_null() && *value != json!({}));
                    settings.extend(value.map(|value| (format!("{prefix}.{name}"), value)));
                }
                Self::Configure(settings.into())
            }
            "migrate" => Self::Configure(match (read::<Option<bool>>("enabled", &take("enabled"))?, phase) {
                (Some(false), _) => json!({}),
                (_, "hot") => json!({TIER_PREFERENCE: "data_hot,data_warm,data_cold"}),
                (_, "warm") => json!({TIER_PREFERENCE: "data_warm,data_hot,data_cold"}),
                _ => json!({TIER_PREFERENCE: "data_cold,data_warm,data_hot"}),
            }),
            "rollover" => {
                // An empty index is not rolled over, unless the policy asks for that.
                if !options.contains_key("min_primary_shard_docs") {
                    options.entry("min_docs").or_insert(1.into());
                }
                Self::Rollover(RolloverCondition::parse_all(&std::mem::take(&mut options))?)
            }
            "readonly" => Self::ForbidWrites,
            "forcemerge" => {
                // There is one codec.
                take("index_codec");
                Self::Merge(read::<std::num::NonZeroUsize>("max_num_segments", &take("max_num_segments"))?.get())
            }
            _ => {
                // No index has one.
                take("delete_searchable_snapshot");
                Self::Delete
            }
        };
        if let Some(name) = options.keys().next() {
            return Err(illegal(format!("[{action}] has no option [{name}]")));
        } else if let Self::Configure(settings) = &deed {
            IndexSettings::parse(settings)?;
        }
        Ok(deed)
    }
}

fn read<T: DeserializeOwned>(name: &str, json: &Value) -> Result<T, ApiError> {
    T::deserialize(json).map_err(|error| ErrorKind::Parse.because(format!("[{name}]: {error}")))
}

fn illegal(reason: String) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}
