//! The bodies of requests to take and to restore a snapshot.

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use skerry_model::ApiError;
use skerry_model::api::{ExpandWildcards, IndexSelector};

use crate::{invalid, parse};

/// Elasticsearch's.
const MAX_METADATA_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct TakeOptions {
    pub indices: IndexSelector,
    pub include_global_state: bool,
    /// Whether it may start although a shard has no primary.
    pub partial: bool,
    pub metadata: Option<Map<String, Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GivenTake {
    indices: List,
    expand_wildcards: List,
    ignore_unavailable: Option<Flag>,
    allow_no_indices: Option<Flag>,
    include_global_state: Option<Flag>,
    partial: Option<Flag>,
    feature_states: List,
    metadata: Option<Map<String, Value>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RestoreOptions {
    /// Names and patterns of indices and data streams. None at all means every one.
    pub indices: Vec<String>,
    pub ignore_unavailable: bool,
    pub include_global_state: bool,
    pub include_aliases: bool,
    /// Whether a shard that the snapshot lacks starts empty.
    pub partial: bool,
    /// A regular expression, and what its matches in a name become.
    pub rename: Option<(String, String)>,
    pub rename_alias: Option<(String, String)>,
    pub index_settings: Value,
    pub ignore_index_settings: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GivenRestore {
    indices: List,
    ignore_unavailable: Option<Flag>,
    include_global_state: Option<Flag>,
    include_aliases: Option<Flag>,
    partial: Option<Flag>,
    feature_states: List,
    rename_pattern: Option<String>,
    rename_replacement: Option<String>,
    rename_alias_pattern: Option<String>,
    rename_alias_replacement: Option<String>,
    index_settings: Value,
    ignore_index_settings: List,
}

impl TakeOptions {
    pub fn parse(body: &Value) -> Result<Self, ApiError> {
        let given: GivenTake = parse(body)?;
        refuse_features(&given.feature_states)?;
        if given.metadata.as_ref().is_some_and(|it| Value::from(it.clone()).to_string().len() > MAX_METADATA_BYTES) {
            return Err(invalid(format!("[metadata] must be smaller than {MAX_METADATA_BYTES} bytes")));
        }
        let expand = given.expand_wildcards.0.join(",");
        let indices = IndexSelector {
            expressions: given.indices.0,
            ignore_unavailable: or(given.ignore_unavailable, false),
            allow_no_indices: given.allow_no_indices.map(|Flag(flag)| flag),
            expand_wildcards: Some(if expand.is_empty() { ExpandWildcards::ALL } else { expand.parse()? }),
        };
        let (include_global_state, partial) = (or(given.include_global_state, true), or(given.partial, false));
        Ok(Self { indices, include_global_state, partial, metadata: given.metadata })
    }
}

impl RestoreOptions {
    pub fn parse(body: &Value) -> Result<Self, ApiError> {
        let given: GivenRestore = parse(body)?;
        refuse_features(&given.feature_states)?;
        let both = |name: &str, pattern: Option<String>, replacement: Option<String>| match (pattern, replacement) {
            (Some(_), None) | (None, Some(_)) => {
                Err(invalid(format!("[{name}_pattern] and [{name}_replacement] go together")))
            }
            (pattern, replacement) => Ok(pattern.zip(replacement)),
        };
        Ok(Self {
            indices: given.indices.0,
            ignore_unavailable: or(given.ignore_unavailable, false),
            include_global_state: or(given.include_global_state, false),
            include_aliases: or(given.include_aliases, true),
            partial: or(given.partial, false),
            rename: both("rename", given.rename_pattern, given.rename_replacement)?,
            rename_alias: both("rename_alias", given.rename_alias_pattern, given.rename_alias_replacement)?,
            index_settings: given.index_settings,
            ignore_index_settings: given.ignore_index_settings.0,
        })
    }
}

fn refuse_features(List(features): &List) -> Result<(), ApiError> {
    let wanted = features.iter().find(|feature| *feature != "none");
    wanted.map_or(Ok(()), |it| Err(invalid(format!("Skerry has no [feature_states], such as [{it}]"))))
}

fn or(given: Option<Flag>, default: bool) -> bool {
    given.map_or(default, |Flag(flag)| flag)
}

/// A boolean, which may be quoted.
struct Flag(bool);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        let flag = json.as_bool().or_else(|| json.as_str()?.parse().ok());
        flag.map(Self).ok_or_else(|| serde::de::Error::custom(format!("expected true or false, not {json}")))
    }
}

/// An array of strings, or one string with commas.
#[derive(Default)]
struct List(Vec<String>);

impl<'de> Deserialize<'de> for List {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let joined = match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            other => Vec::<String>::deserialize(other).map_err(serde::de::Error::custom)?.join(","),
        };
        Ok(Self(joined.split(',').map(str::trim).filter(|part| !part.is_empty()).map(str::to_owned).collect()))
    }
}
