//! The answer to a search.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use skerry_model::{ApiError, SeqNo, Term};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SearchResponse {
    pub took_ms: u64,
    pub timed_out: bool,
    pub shards: ShardSummary,
    /// Absent when `track_total_hits` is off.
    pub total: Option<TotalHits>,
    pub max_score: Option<f32>,
    pub hits: Vec<Hit>,
    pub aggregations: Vec<AggregationResult>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShardSummary {
    pub total: u32,
    pub successful: u32,
    pub skipped: u32,
    /// Each names its index and shard.
    pub failures: Vec<ApiError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TotalHits {
    pub value: u64,
    /// False when counting stopped at `value`, and more documents match.
    pub is_exact: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub index: String,
    pub id: String,
    pub routing: Option<String>,
    pub score: Option<f32>,
    pub version: Option<u64>,
    pub seq_no_primary_term: Option<(SeqNo, Term)>,
    pub source: Option<Bytes>,
    /// Empty when hits go by relevance.
    pub sort: Vec<Scalar>,
}

/// A sort value, or the key of a bucket. Dates are milliseconds, and booleans 0 or 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scalar {
    /// A keyword that a hit lacks.
    Null,
    Long(i64),
    Float(f32),
    Double(f64),
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AggregationResult {
    pub name: String,
    pub meta: Option<Value>,
    pub value: AggregationValue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AggregationValue {
    Terms(TermsResult),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TermsResult {
    pub key_type: KeyType,
    /// The most documents that a term left out of `buckets` can have, or -1 if the order allows no bound.
    pub doc_count_error_upper_bound: i64,
    pub sum_other_doc_count: u64,
    pub buckets: Vec<Bucket>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyType {
    Text,
    Long,
    Double,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    pub key: Scalar,
    /// Present for dates and booleans.
    pub key_as_string: Option<String>,
    pub doc_count: u64,
    /// Present when `show_term_doc_count_error` asked for it.
    pub doc_count_error_upper_bound: Option<i64>,
    pub aggregations: Vec<AggregationResult>,
}

impl Scalar {
    /// JSON has no infinities, which stand for missing floats, so they become strings that `search_after` takes back.
    pub fn to_json(&self) -> Value {
        match *self {
            Self::Null => Value::Null,
            Self::Long(number) => number.into(),
            // By way of its shortest decimal form, so that 0.1 does not become 0.10000000149011612.
            Self::Float(number) => Self::Double(number.to_string().parse().unwrap_or(number.into())).to_json(),
            Self::Double(f64::INFINITY) => "Infinity".into(),
            Self::Double(f64::NEG_INFINITY) => "-Infinity".into(),
            Self::Double(number) => number.into(),
            Self::Text(ref text) => text.as_str().into(),
        }
    }
}
