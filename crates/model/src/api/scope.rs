//! Which indices a request is for, and which of their shards and copies.

use std::collections::BTreeSet;
use std::str::FromStr;

use crate::{ApiError, ErrorKind};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IndexSelector {
    /// Names, patterns with `*`, `_all`, and exclusions that start with `-`. None at all means every index.
    pub expressions: Vec<String>,
    /// Whether a name that no index has is skipped rather than refused.
    pub ignore_unavailable: bool,
    /// Whether it is fine that a pattern matches nothing, or that nothing is selected. `None`: the operation's default.
    pub allow_no_indices: Option<bool>,
    pub expand_wildcards: ExpandWildcards,
}

impl IndexSelector {
    /// Reads a comma-separated list.
    pub fn list(expressions: &str) -> Self {
        let expressions = expressions.split(',').filter(|part| !part.is_empty()).map(str::to_owned).collect();
        Self { expressions, ..Self::default() }
    }
}

/// Which indices a pattern may match. Every index is open, so patterns limited to closed ones match nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExpandWildcards {
    #[default]
    Open,
    Nothing,
}

impl FromStr for ExpandWildcards {
    type Err = ApiError;

    fn from_str(list: &str) -> Result<Self, ApiError> {
        list.split(',').try_fold(Self::Nothing, |so_far, word| match word {
            "open" | "all" => Ok(Self::Open),
            "closed" | "hidden" => Ok(so_far),
            "none" => Ok(Self::Nothing),
            _ => Err(ErrorKind::IllegalArgument.because(format!("No valid expand wildcard value [{word}]"))),
        })
    }
}

/// Where a search runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SearchScope {
    pub indices: IndexSelector,
    /// Only the shards that hold these routing values are searched. None at all means every shard.
    pub routing: Vec<String>,
    pub preference: Preference,
    /// Whether an answer may lack the shards that failed, and list them.
    pub allow_partial_results: bool,
}

impl Default for SearchScope {
    fn default() -> Self {
        IndexSelector::default().into()
    }
}

impl From<IndexSelector> for SearchScope {
    fn from(indices: IndexSelector) -> Self {
        Self { indices, routing: Vec::new(), preference: Preference::default(), allow_partial_results: true }
    }
}

/// The `preference` parameter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preference {
    /// `_shards:0,1`, which `|` joins to any other preference.
    pub shards: Option<BTreeSet<u32>>,
    pub copies: CopyPreference,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum CopyPreference {
    /// Whichever copy is likely to answer first.
    #[default]
    Fastest,
    Local,
    OnlyLocal,
    OnlyPrimary,
    PrimaryFirst,
    OnlyReplicas,
    ReplicasFirst,
    /// Nodes by id or name, with wildcards.
    OnlyNodes(Vec<String>),
    NodesFirst(Vec<String>),
    /// Requests with the same text go to the same copies.
    Session(String),
}

impl FromStr for Preference {
    type Err = ApiError;

    fn from_str(text: &str) -> Result<Self, ApiError> {
        let Some(rest) = text.strip_prefix("_shards:") else {
            return Ok(Self { shards: None, copies: text.parse()? });
        };
        let (numbers, copies) = rest.split_once('|').unwrap_or((rest, ""));
        let shards =
            numbers.split(',').map(|number| number.trim().parse()).collect::<Result<_, _>>().map_err(|_| {
                ErrorKind::IllegalArgument.because(format!("preference [_shards] takes shard numbers, not [{numbers}]"))
            })?;
        Ok(Self { shards: Some(shards), copies: copies.parse()? })
    }
}

impl FromStr for CopyPreference {
    type Err = ApiError;

    fn from_str(text: &str) -> Result<Self, ApiError> {
        let list = |nodes: &str| nodes.split(',').map(str::to_owned).collect();
        Ok(match (text, text.split_once(':')) {
            ("", _) => Self::Fastest,
            ("_local", _) => Self::Local,
            ("_only_local", _) => Self::OnlyLocal,
            ("_primary", _) => Self::OnlyPrimary,
            ("_primary_first", _) => Self::PrimaryFirst,
            ("_replica", _) => Self::OnlyReplicas,
            ("_replica_first", _) => Self::ReplicasFirst,
            (_, Some(("_only_nodes", nodes))) => Self::OnlyNodes(list(nodes)),
            (_, Some(("_prefer_nodes", nodes))) => Self::NodesFirst(list(nodes)),
            _ if !text.starts_with('_') => Self::Session(text.to_owned()),
            _ => return Err(ErrorKind::IllegalArgument.because(format!("no Preference for [{text}]"))),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preference_may_limit_shards_and_copies_at_once() {
        let parsed: Preference = "_shards:2,0|_prefer_nodes:a,b*".parse().unwrap();
        assert_eq!(parsed.shards, Some([0, 2].into()));
        assert_eq!(parsed.copies, CopyPreference::NodesFirst(vec!["a".into(), "b*".into()]));
    }

    #[test]
    fn a_misspelt_preference_is_refused_rather_than_taken_for_a_session() {
        for text in ["_locale", "_shards:", "_shards:one", "_shards:0|_nope", "_only_nodes"] {
            assert_eq!(text.parse::<Preference>().unwrap_err().kind, ErrorKind::IllegalArgument, "{text}");
        }
        assert_eq!("user:7".parse(), Ok(CopyPreference::Session("user:7".into())));
    }
}
