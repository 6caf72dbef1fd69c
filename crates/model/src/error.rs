//! The errors that clients see, and the one table that gives each its codes.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// An error in Elasticsearch's shape. It is boxed, so that results stay small.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(transparent)]
#[error("{}", .0.reason)]
pub struct ApiError(Box<ErrorDetail>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ErrorDetail {
    pub kind: ErrorKind,
    /// Names the cause, for a person.
    pub reason: String,
    pub index: Option<String>,
    pub shard: Option<u32>,
    pub cause: Option<ApiError>,
    /// More members of its JSON, such as which processor failed.
    pub notes: Vec<(String, String)>,
}

impl ApiError {
    pub fn new(kind: ErrorKind, reason: impl Into<String>) -> Self {
        Self(Box::new(ErrorDetail {
            kind,
            reason: reason.into(),
            index: None,
            shard: None,
            cause: None,
            notes: Vec::new(),
        }))
    }

    pub fn index_not_found(name: &str) -> Self {
        ErrorKind::IndexNotFound.because(format!("no such index [{name}]")).in_index(name)
    }

    #[must_use]
    pub fn in_index(mut self, name: &str) -> Self {
        self.0.index = Some(name.to_owned());
        self
    }

    #[must_use]
    pub fn in_shard(mut self, number: u32) -> Self {
        self.0.shard = Some(number);
        self
    }

    #[must_use]
    pub fn caused_by(mut self, cause: ApiError) -> Self {
        self.0.cause = Some(cause);
        self
    }

    /// Adds a member to its JSON, unless it has one of that name.
    #[must_use]
    pub fn noting(mut self, name: &str, text: &str) -> Self {
        if self.note(name).is_none() {
            self.0.notes.push((name.to_owned(), text.to_owned()));
        }
        self
    }

    pub fn note(&self, name: &str) -> Option<&str> {
        self.notes.iter().find(|(other, _)| other == name).map(|(_, text)| text.as_str())
    }

    /// The HTTP status and gRPC code. A failed search takes those of the shard failure behind it.
    pub fn status(&self) -> (u16, RpcCode) {
        match (self.kind, &self.cause) {
            (ErrorKind::SearchPhaseExecution, Some(cause)) => cause.status(),
            (kind, _) => (kind.codes().0, kind.codes().1),
        }
    }

    /// The error as it appears within a REST answer.
    pub fn to_json(&self) -> Value {
        let mut json = json!({"type": self.kind.type_name(), "reason": self.reason});
        if let Some(index) = &self.index {
            json["index"] = index.as_str().into();
        }
        if let Some(shard) = self.shard {
            json["shard"] = shard.to_string().into();
        }
        for (name, text) in &self.notes {
            json[name] = text.as_str().into();
        }
        if let Some(cause) = &self.cause {
            json["caused_by"] = cause.to_json();
        }
        json
    }
}

impl std::ops::Deref for ApiError {
    type Target = ErrorDetail;

    fn deref(&self) -> &ErrorDetail {
        &self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// A request that is well formed but makes no sense, or asks for something that Skerry lacks.
    IllegalArgument,
    Validation,
    /// A request body that is not what the endpoint takes.
    Parse,
    /// A body that is not JSON.
    MalformedJson,
    /// A search body that is not the query DSL.
    Parsing,
    MapperParsing,
    StrictDynamicMapping,
    QueryShard,
    TooManyBuckets,
    InvalidIndexName,
    IndexAlreadyExists,
    IndexClosed,
    InvalidAliasName,
    InvalidIndexTemplate,
    /// One of the `index.blocks` settings forbids it.
    Blocked,
    /// The same, by a block that is expected to be lifted.
    BlockedForNow,
    AliasesNotFound,
    IndexTemplateMissing,
    RoutingMissing,
    Unauthenticated,
    Forbidden,
    MethodNotAllowed,
    MediaType,
    IndexNotFound,
    ShardNotFound,
    /// The index was resharded under the request, which its coordinator routes again.
    LayoutReplaced,
    ReshardInProgress,
    DocumentMissing,
    ResourceNotFound,
    SearchContextMissing,
    RepositoryMissing,
    /// A repository cannot be reached, or what it holds is damaged.
    Repository,
    SnapshotMissing,
    InvalidSnapshotName,
    /// A restore needs the snapshot or the repository.
    SnapshotInUse,
    SnapshotRestore,
    VersionConflict,
    TooLarge,
    /// The node is overloaded. Nothing was done, and the client should try again later.
    Rejected,
    SearchPhaseExecution,
    /// No copy of the shard took the write. It was not applied.
    UnavailableShards,
    /// The write may or may not have been applied.
    UnknownOutcome,
    NoShardAvailable,
    MasterNotDiscovered,
    /// The master did not record a change in time. It may still.
    ClusterEventTimeout,
    /// What was waited for did not happen in time. It goes on.
    Timeout,
    /// Such as a pipeline that calls itself.
    IllegalState,
    FailProcessor,
    DissectPattern,
    DissectMismatch,
    Internal,
}

/// The gRPC status codes that Skerry uses, with their numbers on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RpcCode {
    Unknown = 2,
    InvalidArgument = 3,
    NotFound = 5,
    AlreadyExists = 6,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    Aborted = 10,
    Internal = 13,
    Unavailable = 14,
    Unauthenticated = 16,
}

impl ErrorKind {
    pub fn because(self, reason: impl Into<String>) -> ApiError {
        ApiError::new(self, reason)
    }

    /// The `type` of the error in a REST answer.
    pub fn type_name(self) -> &'static str {
        self.codes().2
    }

    fn codes(self) -> (u16, RpcCode, &'static str) {
        use RpcCode::*;
        match self {
            Self::IllegalArgument => (400, InvalidArgument, "illegal_argument_exception"),
            Self::Validation => (400, InvalidArgument, "action_request_validation_exception"),
            Self::Parse => (400, InvalidArgument, "parse_exception"),
            Self::MalformedJson => (400, InvalidArgument, "x_content_parse_exception"),
            Self::Parsing => (400, InvalidArgument, "parsing_exception"),
            Self::MapperParsing => (400, InvalidArgument, "mapper_parsing_exception"),
            Self::StrictDynamicMapping => (400, InvalidArgument, "strict_dynamic_mapping_exception"),
            Self::QueryShard => (400, InvalidArgument, "query_shard_exception"),
            Self::TooManyBuckets => (400, InvalidArgument, "too_many_buckets_exception"),
            Self::InvalidIndexName => (400, InvalidArgument, "invalid_index_name_exception"),
            Self::IndexAlreadyExists => (400, AlreadyExists, "resource_already_exists_exception"),
            Self::IndexClosed => (400, InvalidArgument, "index_closed_exception"),
            Self::InvalidAliasName => (400, InvalidArgument, "invalid_alias_name_exception"),
            Self::InvalidIndexTemplate => (400, InvalidArgument, "invalid_index_template_exception"),
            Self::Blocked => (403, PermissionDenied, "cluster_block_exception"),
            Self::BlockedForNow => (429, ResourceExhausted, "cluster_block_exception"),
            Self::AliasesNotFound => (404, NotFound, "aliases_not_found_exception"),
            Self::IndexTemplateMissing => (404, NotFound, "index_template_missing_exception"),
            Self::RoutingMissing => (400, InvalidArgument, "routing_missing_exception"),
            Self::Unauthenticated => (401, Unauthenticated, "security_exception"),
            Self::Forbidden => (403, PermissionDenied, "security_exception"),
            Self::MethodNotAllowed => (405, InvalidArgument, "illegal_argument_exception"),
            Self::MediaType => (406, InvalidArgument, "media_type_header_exception"),
            Self::IndexNotFound => (404, NotFound, "index_not_found_exception"),
            Self::ShardNotFound => (404, NotFound, "shard_not_found_exception"),
            Self::LayoutReplaced => (503, Unavailable, "layout_replaced_exception"),
            Self::ReshardInProgress => (409, Aborted, "reshard_in_progress_exception"),
            Self::DocumentMissing => (404, NotFound, "document_missing_exception"),
            Self::ResourceNotFound => (404, NotFound, "resource_not_found_exception"),
            Self::SearchContextMissing => (404, NotFound, "search_context_missing_exception"),
            Self::RepositoryMissing => (404, NotFound, "repository_missing_exception"),
            Self::Repository => (500, Internal, "repository_exception"),
            Self::SnapshotMissing => (404, NotFound, "snapshot_missing_exception"),
            Self::InvalidSnapshotName => (400, InvalidArgument, "invalid_snapshot_name_exception"),
            Self::SnapshotInUse => (409, Aborted, "concurrent_snapshot_execution_exception"),
            Self::SnapshotRestore => (400, InvalidArgument, "snapshot_restore_exception"),
            Self::VersionConflict => (409, Aborted, "version_conflict_engine_exception"),
            Self::TooLarge => (413, ResourceExhausted, "content_too_long_exception"),
            Self::Rejected => (429, ResourceExhausted, "es_rejected_execution_exception"),
            Self::SearchPhaseExecution => (503, Unavailable, "search_phase_execution_exception"),
            Self::UnavailableShards => (503, Unavailable, "unavailable_shards_exception"),
            Self::UnknownOutcome => (503, Unknown, "unknown_outcome_exception"),
            Self::NoShardAvailable => (503, Unavailable, "no_shard_available_action_exception"),
            Self::MasterNotDiscovered => (503, Unavailable, "master_not_discovered_exception"),
            Self::ClusterEventTimeout => (503, Unavailable, "process_cluster_event_timeout_exception"),
            Self::Timeout => (408, Unavailable, "timeout_exception"),
            Self::IllegalState => (500, Internal, "illegal_state_exception"),
            Self::FailProcessor => (500, Internal, "fail_processor_exception"),
            Self::DissectPattern => (500, InvalidArgument, "pattern_parse"),
            Self::DissectMismatch => (500, InvalidArgument, "find_match"),
            Self::Internal => (500, Internal, "internal_error"),
        }
    }
}
