//! Writing and reading documents by id. A single write is a bulk of one, and a single read a multi-get of one.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{DEFAULT_WRITE_TIMEOUT, Preference};
use crate::document::SourceFilter;
use crate::log::Stamp;
use crate::settings::ActiveShards;
use crate::write::{Action, Condition, RefreshPolicy, WriteResult};
use crate::{ApiError, ErrorKind, SeqNo, Term};

pub const MAX_ID_BYTES: usize = 512;

#[derive(Clone, Debug, PartialEq)]
pub struct WriteItem {
    /// Shared, since the items of a bulk mostly name the same index.
    pub index: Arc<str>,
    /// `None`: the node makes one up.
    pub id: Option<String>,
    pub routing: Option<String>,
    pub versioning: Versioning,
    pub action: Action,
    /// Applied to the `_source` that an update returns.
    pub source_filter: Option<Arc<SourceFilter>>,
    /// `index` must be an alias, or a data stream, so that a typo creates no index.
    pub require_alias: bool,
    pub require_data_stream: bool,
    /// Runs in place of the index's default pipeline. `_none` runs neither.
    pub pipeline: Option<Arc<str>>,
}

/// A write's version options as the client gave them. [`WriteItem::condition`] checks that they fit together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Versioning {
    pub version: Option<i64>,
    pub version_type: VersionType,
    pub if_seq_no: Option<i64>,
    pub if_primary_term: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum VersionType {
    #[default]
    Internal,
    External,
    ExternalGte,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WriteOptions {
    pub refresh: RefreshPolicy,
    /// `None`: each index's own setting.
    pub wait_for_active_shards: Option<ActiveShards>,
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BulkResponse {
    pub took_ms: u64,
    /// How long pipelines took, if any ran.
    pub ingest_took_ms: Option<u64>,
    /// In the order of the request.
    pub items: Vec<WriteOutcome>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WriteOutcome {
    pub index: Arc<str>,
    pub id: String,
    pub action: ActionKind,
    pub result: Result<Acknowledged, ApiError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionKind {
    Index,
    Create,
    Update,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Acknowledged {
    pub result: WriteResult,
    pub stamp: Stamp,
    /// The filtered `_source`, when an update asked for it.
    pub source: Option<Bytes>,
    /// How many copies the shard should have, and how many hold the write. Both are zero for a no-op.
    pub copies_wanted: u32,
    pub copies_written: u32,
    pub forced_refresh: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GetItem {
    pub index: Arc<str>,
    pub id: String,
    pub routing: Option<String>,
    /// The read fails with a conflict unless the document has this version.
    pub version: Option<u64>,
    pub source_filter: SourceFilter,
    /// Names of fields that the mapping stores, or patterns.
    pub stored_fields: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GetOptions {
    /// Whether writes are seen before they are refreshed.
    pub realtime: bool,
    /// Whether the shard is refreshed first.
    pub refresh: bool,
    pub preference: Preference,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GetOutcome {
    pub index: Arc<str>,
    pub id: String,
    pub result: Result<Option<FoundDocument>, ApiError>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FoundDocument {
    pub routing: Option<String>,
    pub stamp: Stamp,
    /// `None` if the filter leaves none.
    pub source: Option<Bytes>,
    /// The stored fields that were asked for and have values.
    pub fields: serde_json::Map<String, serde_json::Value>,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self { refresh: RefreshPolicy::No, wait_for_active_shards: None, timeout: DEFAULT_WRITE_TIMEOUT }
    }
}

impl Default for GetOptions {
    fn default() -> Self {
        Self { realtime: true, refresh: false, preference: Preference::default() }
    }
}

impl GetItem {
    pub fn new(index: impl Into<Arc<str>>, id: impl Into<String>) -> Self {
        Self {
            index: index.into(),
            id: id.into(),
            routing: None,
            version: None,
            source_filter: SourceFilter::default(),
            stored_fields: Vec::new(),
        }
    }
}

impl ActionKind {
    pub fn of(action: &Action) -> Self {
        match action {
            Action::Index(_) => Self::Index,
            Action::Create(_) => Self::Create,
            Action::Update(_) => Self::Update,
            Action::Delete => Self::Delete,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Index => "index",
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

impl FromStr for VersionType {
    type Err = ApiError;

    fn from_str(text: &str) -> Result<Self, ApiError> {
        match text {
            "internal" => Ok(Self::Internal),
            "external" | "external_gt" => Ok(Self::External),
            "external_gte" => Ok(Self::ExternalGte),
            _ => Err(ErrorKind::IllegalArgument.because(format!("No version type match [{text}]"))),
        }
    }
}

/// The error for a request whose parts do not fit together.
pub fn invalid_request(problem: impl std::fmt::Display) -> ApiError {
    ErrorKind::Validation.because(format!("Validation Failed: 1: {problem};"))
}

impl WriteItem {
    pub fn new(index: impl Into<Arc<str>>, id: Option<String>, action: Action) -> Self {
        Self {
            index: index.into(),
            id,
            routing: None,
            versioning: Versioning::default(),
            action,
            source_filter: None,
            require_alias: false,
            require_data_stream: false,
            pipeline: None,
        }
    }

    /// Checks all that can be checked without the index, and says what the write requires of its document.
    pub fn condition(&self) -> Result<Condition, ApiError> {
        let kind = ActionKind::of(&self.action);
        if self.index.is_empty() {
            return Err(invalid_request("index is missing"));
        }
        let condition = self.versioning.condition(kind)?;
        match (&self.id, kind) {
            (Some(id), _) if id.len() > MAX_ID_BYTES => Err(invalid_request(format_args!(
                "id [{}...] is too long, must be no longer than {MAX_ID_BYTES} bytes but was: {}",
                &id[..id.floor_char_boundary(64)],
                id.len()
            ))),
            (Some(id), _) if !id.is_empty() => self.check_upsert(condition),
            (_, ActionKind::Update | ActionKind::Delete) => Err(invalid_request("id is missing")),
            (Some(_), _) => Err(empty_id()),
            (None, _) if condition == Condition::None => Ok(condition),
            (None, _) => Err(invalid_request("an id must be provided if version type or value are set")),
        }
    }

    fn check_upsert(&self, condition: Condition) -> Result<Condition, ApiError> {
        match &self.action {
            Action::Update(update) if update.upsert.is_some() && condition != Condition::None => {
                Err(invalid_request("compare and write operations can not be used with upsert"))
            }
            _ => Ok(condition),
        }
    }

    /// Whether a mistake in this item fails it alone, as an empty id does, rather than the whole bulk.
    pub fn fails_alone(error: &ApiError) -> bool {
        *error == empty_id()
    }
}

fn empty_id() -> ApiError {
    ErrorKind::IllegalArgument.because("if _id is specified it must not be empty")
}

impl Versioning {
    fn condition(self, kind: ActionKind) -> Result<Condition, ApiError> {
        match (kind, self.version_condition()?, self.sequence_condition()?) {
            (_, None, None) => Ok(Condition::None),
            (ActionKind::Create, Some(_), _) => {
                Err(invalid_request("create operations only support internal versioning, use index instead"))
            }
            (ActionKind::Create, _, Some(_)) => {
                Err(invalid_request("create operations do not support compare and set. use index instead"))
            }
            (ActionKind::Update, Some(_), _) => Err(invalid_request(
                "update requests do not support versioning. Please use `if_seq_no` and `if_primary_term` instead",
            )),
            (_, Some(_), Some(_)) => Err(invalid_request("compare and write operations can not use versioning")),
            (_, Some(condition), None) | (_, None, Some(condition)) => Ok(condition),
        }
    }

    fn version_condition(self) -> Result<Option<Condition>, ApiError> {
        let (condition, name): (fn(u64) -> Condition, _) = match (self.version_type, self.version) {
            (VersionType::Internal, None) => return Ok(None),
            (VersionType::Internal, Some(_)) => {
                return Err(invalid_request(
                    "internal versioning can not be used for optimistic concurrency control. \
                     Please use `if_seq_no` and `if_primary_term` instead",
                ));
            }
            (VersionType::External, _) => (Condition::VersionAbove, "EXTERNAL"),
            (VersionType::ExternalGte, _) => (Condition::VersionAtLeast, "EXTERNAL_GTE"),
        };
        let version =
            self.version.ok_or_else(|| invalid_request(format_args!("version type [{name}] needs a version")))?;
        let illegal = |_| invalid_request(format_args!("illegal version value [{version}] for version type [{name}]"));
        Ok(Some(condition(u64::try_from(version).map_err(illegal)?)))
    }

    fn sequence_condition(self) -> Result<Option<Condition>, ApiError> {
        let unsigned = |what: &str, number: i64| {
            u64::try_from(number)
                .map_err(|_| ErrorKind::IllegalArgument.because(format!("{what} must be non negative. got [{number}]")))
        };
        let seq_no = self.if_seq_no.map(|number| unsigned("sequence numbers", number)).transpose()?;
        match (seq_no, unsigned("primary term", self.if_primary_term.unwrap_or(0))?) {
            (None, 0) => Ok(None),
            (None, term) => Err(invalid_request(format_args!("ifSeqNo is unassigned, but primary term is [{term}]"))),
            (Some(_), 0) => Err(invalid_request("ifSeqNo is set, but primary term is [0]")),
            (Some(seq_no), term) => Ok(Some(Condition::Unchanged { seq_no: SeqNo(seq_no), primary_term: Term(term) })),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::write::Update;

    const NONE: Versioning =
        Versioning { version: None, version_type: VersionType::Internal, if_seq_no: None, if_primary_term: None };
    const EXTERNAL: Versioning = Versioning { version: Some(5), version_type: VersionType::External, ..NONE };
    const UNCHANGED: Versioning = Versioning { if_seq_no: Some(0), if_primary_term: Some(1), ..NONE };

    fn condition(id: Option<&str>, action: Action, versioning: Versioning) -> Result<Condition, ApiError> {
        WriteItem { versioning, ..WriteItem::new("i", id.map(str::to_owned), action) }.condition()
    }

    fn index() -> Action {
        Action::Index(Bytes::new())
    }

    fn update(upsert: Option<Bytes>) -> Action {
        Action::Update(Update { doc: Bytes::new(), upsert, detect_noop: true, return_source: false })
    }

    #[test]
    fn options_that_fit_become_one_condition() {
        let unchanged = Condition::Unchanged { seq_no: SeqNo(0), primary_term: Term(1) };
        assert_eq!(condition(None, index(), NONE), Ok(Condition::None));
        assert_eq!(condition(Some(&"x".repeat(MAX_ID_BYTES)), index(), NONE), Ok(Condition::None));
        assert_eq!(condition(Some("1"), Action::Delete, EXTERNAL), Ok(Condition::VersionAbove(5)));
        assert_eq!(condition(Some("1"), update(None), UNCHANGED), Ok(unchanged));
    }

    #[test]
    fn options_that_do_not_fit_are_refused_with_the_reason() {
        let long = "é".repeat(MAX_ID_BYTES / 2 + 1);
        let id = Some("1");
        for (id, action, versioning, reason) in [
            (Some(long.as_str()), index(), NONE, "but was: 514"),
            (Some(""), index(), NONE, "must not be empty"),
            (None, Action::Delete, NONE, "id is missing"),
            (None, index(), EXTERNAL, "an id must be provided"),
            (id, index(), Versioning { version: Some(1), ..NONE }, "internal versioning can not"),
            (id, index(), Versioning { version: None, ..EXTERNAL }, "needs a version"),
            (id, index(), Versioning { version: Some(-1), ..EXTERNAL }, "illegal version value [-1]"),
            (id, index(), Versioning { if_seq_no: Some(1), ..NONE }, "primary term is [0]"),
            (id, index(), Versioning { if_primary_term: Some(1), ..NONE }, "ifSeqNo is unassigned"),
            (id, index(), Versioning { if_seq_no: Some(-4), ..UNCHANGED }, "non negative"),
            (
                id,
                index(),
                Versioning { if_seq_no: Some(0), if_primary_term: Some(1), ..EXTERNAL },
                "can not use versioning",
            ),
            (id, Action::Create(Bytes::new()), EXTERNAL, "only support internal versioning"),
            (id, Action::Create(Bytes::new()), UNCHANGED, "do not support compare and set"),
            (id, update(None), EXTERNAL, "do not support versioning"),
            (id, update(Some(Bytes::new())), UNCHANGED, "can not be used with upsert"),
        ] {
            let error = condition(id, action, versioning).unwrap_err();
            assert!(error.reason.contains(reason) && error.status().0 == 400, "{error} should say {reason}");
        }
    }
}
