//! The body of a search.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::params::Param;
use crate::{Aggregation, MAX_AGGREGATIONS, Order, Query, Sort, SortKey};
use skerry_model::document::SourceFilter;
use skerry_model::{ApiError, ErrorKind};

/// How many keys a sort may have.
pub const MAX_SORT_KEYS: usize = 64;

const UNSUPPORTED_KEYS: &str = "collapse docvalue_fields ext fields highlight indices_boost knn min_score pit \
    post_filter rank rescore retriever runtime_mappings script_fields slice stats stored_fields suggest \
    terminate_after timeout";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchRequest {
    pub query: Query,
    pub from: u32,
    pub size: u32,
    /// Empty means by relevance.
    pub sort: Vec<Sort>,
    /// The sort values of the hit after which the page starts.
    pub search_after: Option<Vec<Value>>,
    pub track_total_hits: TrackTotalHits,
    /// Computes scores even though the sort does not need them.
    pub track_scores: bool,
    pub source: SourceFilter,
    pub version: bool,
    pub seq_no_primary_term: bool,
    pub aggregations: Vec<Aggregation>,
}

/// How far matches are counted. Past that, a search skips documents that cannot reach the page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TrackTotalHits {
    Off,
    UpTo(u32),
    All,
}

impl Default for TrackTotalHits {
    fn default() -> Self {
        Self::UpTo(10_000)
    }
}

impl TrackTotalHits {
    /// Takes a boolean or a number, or either as a string.
    pub fn parse(value: &Value) -> Result<Self, ApiError> {
        let param = Param::new("search", "track_total_hits", value);
        match param.flag() {
            Ok(true) => Ok(Self::All),
            Ok(false) => Ok(Self::Off),
            Err(_) => match param.number()? {
                -1.0 => Ok(Self::Off),
                ..0.0 => Err(ErrorKind::IllegalArgument
                    .because(format!("[track_total_hits] parameter must be positive or equals to -1, got {value}"))),
                _ => param.count().map(|limit| if limit == i32::MAX as u32 { Self::All } else { Self::UpTo(limit) }),
            },
        }
    }
}

impl Default for SearchRequest {
    fn default() -> Self {
        Self {
            query: Query::default(),
            from: 0,
            size: 10,
            sort: Vec::new(),
            search_after: None,
            track_total_hits: TrackTotalHits::default(),
            track_scores: false,
            source: SourceFilter::default(),
            version: false,
            seq_no_primary_term: false,
            aggregations: Vec::new(),
        }
    }
}

impl SearchRequest {
    /// The search whose total is the answer to `_count`.
    pub fn counting(query: Query) -> Self {
        Self { query, size: 0, track_total_hits: TrackTotalHits::All, ..Self::default() }
    }

    pub fn parse(body: &Value) -> Result<Self, ApiError> {
        let mut request = Self::default();
        for param in Param::new("search", "body", body).members_of("search")? {
            match param.name {
                "query" => request.query = Query::parse(param.value)?,
                "from" => request.from = param.count()?,
                "size" => request.size = param.count()?,
                "sort" => request.sort = Sort::parse_list(param.value)?,
                "search_after" => request.search_after = Some(parse_search_after(param)?),
                "track_total_hits" => request.track_total_hits = TrackTotalHits::parse(param.value)?,
                "track_scores" => request.track_scores = param.flag()?,
                "_source" => request.source = SourceFilter::parse(param.value)?,
                "version" => request.version = param.flag()?,
                "seq_no_primary_term" => request.seq_no_primary_term = param.flag()?,
                "aggs" | "aggregations" => request.aggregations.extend(Aggregation::parse_all(param.value)?),
                "explain" | "profile" => param.must_be(false)?,
                _ => return Err(param.refuse(UNSUPPORTED_KEYS)),
            }
        }
        Ok(request)
    }

    /// Checks what needs no mapping. It is apart from `parse`, since URL parameters and gRPC also make requests.
    pub fn validate(&self) -> Result<(), ApiError> {
        let refuse = |reason: String| Err(ErrorKind::IllegalArgument.because(reason));
        self.query.validate(1)?;
        if self.sort.len() > MAX_SORT_KEYS {
            return refuse(format!("[sort] has more keys than the limit of [{MAX_SORT_KEYS}]"));
        }
        if let Some(after) = &self.search_after {
            if self.from > 0 {
                return refuse("[from] parameter must be set to 0 when [search_after] is used".to_owned());
            }
            if self.sort.is_empty() || after.len() != self.sort.len() {
                return refuse(format!(
                    "[search_after] has {} value(s) but [sort] has {}",
                    after.len(),
                    self.sort.len()
                ));
            }
        }
        if Aggregation::count(&self.aggregations) > MAX_AGGREGATIONS {
            return refuse(format!("the search has more aggregations than the limit of [{MAX_AGGREGATIONS}]"));
        }
        self.aggregations.iter().try_for_each(Aggregation::validate)
    }

    /// Whether hits go by descending score alone, and so carry no sort values.
    pub fn sorts_by_relevance(&self) -> bool {
        matches!(self.sort[..], [] | [Sort { key: SortKey::Score, order: Order::Descending }])
    }
}

fn parse_search_after(param: Param) -> Result<Vec<Value>, ApiError> {
    match param.value {
        Value::Array(values) if !values.iter().any(|value| value.is_array() || value.is_object()) => Ok(values.clone()),
        _ => Err(param.expected("an array of the last hit's sort values")),
    }
}
