//! The answer to a search.

use std::net::Ipv6Addr;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AggregationResult, Explanation};
use skerry_model::{ApiError, SeqNo, Term};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SearchResponse {
    pub took_ms: u64,
    pub timed_out: bool,
    /// Present if the search had `terminate_after`.
    pub terminated_early: Option<bool>,
    pub scroll_id: Option<String>,
    pub point_in_time_id: Option<String>,
    pub shards: ShardSummary,
    pub hits: Hits,
    pub aggregations: Vec<AggregationResult>,
    pub suggestions: Vec<Suggestion>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShardSummary {
    pub total: u32,
    pub successful: u32,
    pub skipped: u32,
    /// Each names its index and shard.
    pub failures: Vec<ApiError>,
}

/// One page of hits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hits {
    /// Absent when `track_total_hits` is off.
    pub total: Option<TotalHits>,
    pub max_score: Option<f32>,
    pub hits: Vec<Hit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TotalHits {
    pub value: u64,
    /// False when counting stopped at `value`, and more documents match.
    pub is_exact: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub index: String,
    /// Empty with `stored_fields: _none_`.
    pub id: String,
    pub routing: Option<String>,
    pub score: Option<f32>,
    pub version: Option<u64>,
    pub seq_no_primary_term: Option<(SeqNo, Term)>,
    pub source: Option<Bytes>,
    /// Empty when hits go by relevance.
    pub sort: Vec<SortValue>,
    /// Absent from most hits, which keeps them small.
    pub details: Option<Box<HitDetails>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HitDetails {
    /// For a nested document, the way to it from its root: the name of each list, and a place in it.
    pub nested: Vec<(String, u32)>,
    /// The fields that had a value which was not indexed.
    pub ignored: Vec<String>,
    pub fields: Vec<(String, Vec<Value>)>,
    pub highlight: Vec<(String, Vec<String>)>,
    /// Each with its score.
    pub matched_queries: Vec<(String, f32)>,
    pub explanation: Option<Explanation>,
    /// The shard's number and the node's id, which come with an explanation.
    pub origin: Option<(u32, String)>,
    pub inner_hits: Vec<(String, Hits)>,
}

impl Hit {
    pub fn details_mut(&mut self) -> &mut HitDetails {
        self.details.get_or_insert_default()
    }
}

/// One of the values that a hit was sorted by. Booleans are 0 or 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SortValue {
    /// A keyword or an address that the hit lacks.
    Null,
    Long(i64),
    Unsigned(u64),
    Float(f32),
    Double(f64),
    Text(String),
    Ip(Ipv6Addr),
    /// A date, and how the sort's `format` writes it.
    Formatted(i64, String),
}

/// What one suggester found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suggestion {
    pub name: String,
    pub is_completion: bool,
    pub entries: Vec<SuggestionEntry>,
}

/// A part of the suggester's text, whose place is given in UTF-16 units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SuggestionEntry {
    pub text: String,
    pub offset: u32,
    pub length: u32,
    pub options: Vec<SuggestionOption>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SuggestionOption {
    pub text: String,
    pub score: f32,
    /// How many documents have a suggested word.
    pub freq: u64,
    /// The document that a completion comes from.
    pub hit: Option<Hit>,
    /// The names and values of the contexts in which a completion matched.
    pub contexts: Vec<(String, Vec<String>)>,
}

impl SortValue {
    /// JSON has no infinities, which stand for missing floats, so they become strings that `search_after` takes back.
    pub fn to_json(&self) -> Value {
        match *self {
            Self::Null => Value::Null,
            Self::Long(number) => number.into(),
            Self::Unsigned(number) => number.into(),
            // By way of its shortest decimal form, so that 0.1 does not become 0.10000000149011612.
            Self::Float(number) => Self::Double(number.to_string().parse().unwrap_or(number.into())).to_json(),
            Self::Double(f64::INFINITY) => "Infinity".into(),
            Self::Double(f64::NEG_INFINITY) => "-Infinity".into(),
            Self::Double(number) => number.into(),
            Self::Text(ref text) | Self::Formatted(_, ref text) => text.as_str().into(),
            Self::Ip(address) => address.to_canonical().to_string().into(),
        }
    }
}
