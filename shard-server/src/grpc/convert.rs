//! Translations that the services share.

use std::str::FromStr;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use serde_json::Value;
use skerry_dsl::ShardSummary;
use skerry_model::api::IndexSelector;
use skerry_model::document::SourceFilter;
use skerry_model::log::Stamp;
use skerry_model::{ApiError, ErrorKind, units};
use skerry_proto::{ERROR_TYPE_KEY, v1};
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};

use crate::work::{describe, sized};

/// A status travels in a header, which clients limit to a few kilobytes.
const MAX_STATUS_MESSAGE_BYTES: usize = 2000;
#[rustfmt::skip]
const CODE_NAMES: [&str; 17] = [
    "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
    "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED",
    "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
];

pub fn status(failure: ApiError) -> Status {
    let v1::Error { code, mut reason, .. } = error(&failure);
    reason.truncate(reason.floor_char_boundary(MAX_STATUS_MESSAGE_BYTES));
    let mut status = Status::new(code.into(), reason);
    status.metadata_mut().insert(ERROR_TYPE_KEY, MetadataValue::from_static(failure.kind.type_name()));
    status
}

/// A call that has not failed by the time of its headers counts as `OK`.
pub fn code_name(headers: &HeaderMap) -> &'static str {
    let number = headers.get(Status::GRPC_STATUS).map_or(0, |code| Code::from_bytes(code.as_bytes()) as usize);
    CODE_NAMES.get(number).unwrap_or(&"UNKNOWN")
}

pub fn error(failure: &ApiError) -> v1::Error {
    let chain = std::iter::successors(Some(failure), |error| error.cause.as_ref());
    v1::Error {
        code: failure.status().1 as i32,
        r#type: failure.kind.type_name().to_owned(),
        reason: chain.map(|error| error.reason.as_str()).collect::<Vec<_>>().join(": "),
        index: failure.index.clone(),
        shard: failure.shard,
    }
}

pub fn shards(ShardSummary { total, successful, skipped, failures }: ShardSummary) -> v1::Shards {
    v1::Shards { total, successful, skipped, failures: failures.iter().map(error).collect() }
}

pub fn stamp(stamp: Stamp) -> v1::Stamp {
    v1::Stamp { version: stamp.version, seq_no: stamp.seq_no.0, primary_term: stamp.primary_term.0 }
}

/// A source was checked to be UTF-8 when it was written.
pub fn source(source: Bytes) -> String {
    String::from_utf8_lossy(&source).into_owned()
}

pub fn source_filter(v1::SourceFilter { disabled, includes, excludes }: v1::SourceFilter) -> SourceFilter {
    SourceFilter { disabled, includes, excludes }
}

pub fn selector(expressions: Vec<String>, options: Option<v1::IndexOptions>) -> Result<IndexSelector, ApiError> {
    let v1::IndexOptions { ignore_unavailable, allow_no_indices, expand_wildcards } = options.unwrap_or_default();
    Ok(IndexSelector {
        expressions,
        ignore_unavailable,
        allow_no_indices,
        expand_wildcards: parsed(&expand_wildcards)?,
    })
}

/// An empty field is the same as `{}`.
pub fn json(field: &str, text: &str) -> Result<Value, ApiError> {
    let parsed = sized(text.len(), || serde_json::from_str(if text.is_empty() { "{}" } else { text }));
    let object = parsed.map_err(|error| {
        ErrorKind::MalformedJson.because(format!("[{field}] is no JSON object: {}", describe(&error)))
    });
    object.map(Value::Object)
}

pub fn parsed<T: FromStr<Err = ApiError>>(text: &str) -> Result<Option<T>, ApiError> {
    (!text.is_empty()).then(|| text.parse()).transpose()
}

pub fn timeout(text: &str, default: Duration) -> Result<Duration, ApiError> {
    if text.is_empty() { Ok(default) } else { units::parse_duration("timeout", text) }
}

/// The generated accessors would take a number from a newer client for the default.
pub fn known<T: TryFrom<i32>>(field: &str, number: i32) -> Result<T, ApiError> {
    T::try_from(number).map_err(|_| ErrorKind::IllegalArgument.because(format!("[{field}] has no value [{number}]")))
}
