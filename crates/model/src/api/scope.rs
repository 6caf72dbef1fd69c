//! Which indices a request is for, and which of their shards and copies.

use std::collections::BTreeSet;
use std::str::FromStr;

use bytes::Bytes;

use crate::settings::Use;
use crate::{ApiError, ErrorKind};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IndexSelector {
    /// Names, patterns with `*`, `_all`, and exclusions that start with `-`. None at all means every index.
    pub expressions: Vec<String>,
    /// Whether a name that is missing or closed is skipped rather than refused.
    pub ignore_unavailable: bool,
    /// Whether it is fine that a pattern matches nothing, or that nothing is selected. `None`: the operation's default.
    pub allow_no_indices: Option<bool>,
    /// `None`: the operation's default.
    pub expand_wildcards: Option<ExpandWildcards>,
}

impl IndexSelector {
    /// Reads a comma-separated list.
    pub fn list(expressions: &str) -> Self {
        let expressions = expressions.split(',').filter(|part| !part.is_empty()).map(str::to_owned).collect();
        Self { expressions, ..Self::default() }
    }

    /// For an operation to which, unless the request says otherwise, selecting nothing is an error.
    #[must_use]
    pub fn expecting_some(&self) -> Self {
        Self { allow_no_indices: self.allow_no_indices.or(Some(false)), ..self.clone() }
    }

    /// For an operation whose patterns, unless the request says otherwise, match these.
    #[must_use]
    pub fn expanding(&self, by_default: ExpandWildcards) -> Self {
        Self { expand_wildcards: self.expand_wildcards.or(Some(by_default)), ..self.clone() }
    }
}

/// Which indices a pattern may match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExpandWildcards {
    pub open: bool,
    pub closed: bool,
    pub hidden: bool,
}

impl ExpandWildcards {
    pub const NONE: Self = Self { open: false, closed: false, hidden: false };
    pub const OPEN: Self = Self { open: true, ..Self::NONE };
    pub const CLOSED: Self = Self { closed: true, ..Self::NONE };
    pub const VISIBLE: Self = Self { open: true, closed: true, hidden: false };
    pub const ALL: Self = Self { hidden: true, ..Self::VISIBLE };
}

impl FromStr for ExpandWildcards {
    type Err = ApiError;

    fn from_str(list: &str) -> Result<Self, ApiError> {
        list.split(',').try_fold(Self::NONE, |so_far, word| match word {
            "open" => Ok(Self { open: true, ..so_far }),
            "closed" => Ok(Self { closed: true, ..so_far }),
            "hidden" => Ok(Self { hidden: true, ..so_far }),
            "all" => Ok(Self::ALL),
            "none" => Ok(Self::NONE),
            _ => Err(ErrorKind::IllegalArgument.because(format!("No valid expand wildcard value [{word}]"))),
        })
    }
}

/// What a request does with the indices that it names. Each is one of Elasticsearch's index privileges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Read,
    /// Adds a document and overwrites none.
    CreateDocument,
    /// Writes or updates a document.
    Index,
    DeleteDocument,
    ViewMetadata,
    Monitor,
    /// Refreshes, flushes or merges.
    Maintain,
    /// Changes settings, mappings or aliases, opens, closes or rolls over.
    Manage,
    CreateIndex,
    /// Creates an index or a data stream by writing to it.
    AutoCreate,
    DeleteIndex,
}

impl Purpose {
    pub fn is_write(self) -> bool {
        matches!(self, Self::CreateDocument | Self::Index | Self::DeleteDocument)
    }

    pub fn needs_open_index(self) -> bool {
        self.is_write() || matches!(self, Self::Read | Self::Maintain)
    }

    /// What its patterns match by default.
    pub fn expands(self) -> ExpandWildcards {
        if matches!(self, Self::Manage | Self::DeleteIndex) { ExpandWildcards::VISIBLE } else { ExpandWildcards::OPEN }
    }

    /// What a block must forbid to stop it. Managing checks for itself, since it is also how a block is lifted.
    pub fn blockable_use(self) -> Option<Use> {
        match self {
            Self::Read => Some(Use::Read),
            Self::CreateDocument | Self::Index | Self::DeleteDocument => Some(Use::Write),
            Self::ViewMetadata => Some(Use::ReadMetadata),
            Self::DeleteIndex => Some(Use::WriteMetadata),
            Self::Monitor | Self::Maintain | Self::Manage | Self::CreateIndex | Self::AutoCreate => None,
        }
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
    /// The search as its client wrote it, for the slow log. It may be empty.
    pub text: Bytes,
}

impl Default for SearchScope {
    fn default() -> Self {
        IndexSelector::default().into()
    }
}

impl From<IndexSelector> for SearchScope {
    fn from(indices: IndexSelector) -> Self {
        let (routing, preference) = (Vec::new(), Preference::default());
        Self { indices, routing, preference, allow_partial_results: true, text: Bytes::new() }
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
