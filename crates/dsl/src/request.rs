//! The body of a search.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::params::{Param, required};
use crate::{Aggregation, BoolQuery, Collapse, FetchOptions, Query, QueryKind, Rescore, Sort, SortKey, Suggester};
use skerry_model::units::parse_optional_duration;
use skerry_model::{ApiError, ErrorKind};

const UNSUPPORTED_KEYS: &str = "derived ext knn rank retriever runtime_mappings search_pipeline sub_searches";
/// How many rescorers a search may have.
const MAX_RESCORERS: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchRequest {
    pub query: Query,
    /// Narrows the hits, but not what aggregations see.
    pub post_filter: Option<Query>,
    pub min_score: Option<f32>,
    pub slice: Option<Slice>,
    pub from: u32,
    pub size: u32,
    /// Empty means by relevance.
    pub sort: Vec<Sort>,
    /// The sort values of the hit after which the page starts.
    pub search_after: Option<Vec<Value>>,
    pub collapse: Option<Collapse>,
    pub rescore: Vec<Rescore>,
    /// Names and patterns, of which the first that covers an index gives its boost.
    pub indices_boost: Vec<(String, f32)>,
    pub track_total_hits: TrackTotalHits,
    /// Computes scores even though the sort does not need them.
    pub track_scores: bool,
    pub fetch: FetchOptions,
    pub aggregations: Vec<Aggregation>,
    /// How many buckets they may have in all. The coordinator sets it from `search.max_buckets`.
    pub max_buckets: usize,
    pub suggest: Vec<Suggester>,
    /// How many matches each shard looks at.
    pub terminate_after: Option<u32>,
    /// How long each shard may search before it answers with what it has.
    pub timeout: Option<Duration>,
    pub point_in_time: Option<PointInTime>,
    /// `dfs_query_then_fetch`: every shard scores with the statistics of all.
    pub shares_statistics: bool,
    /// `None` leaves it to each index.
    pub request_cache: Option<bool>,
    /// Over more shards than this, those that cannot match are reported as skipped.
    pub pre_filter_shard_size: Option<u32>,
    /// The groups of `_stats` that it counts towards.
    pub stats_groups: Vec<String>,
}

/// One of `max` disjoint parts of the matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    pub id: u32,
    pub max: u32,
    /// The number field whose values divide the documents. By default their ids do.
    pub field: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PointInTime {
    pub id: String,
    pub keep_alive: Option<Duration>,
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
            post_filter: None,
            min_score: None,
            slice: None,
            from: 0,
            size: 10,
            sort: Vec::new(),
            search_after: None,
            collapse: None,
            rescore: Vec::new(),
            indices_boost: Vec::new(),
            track_total_hits: TrackTotalHits::default(),
            track_scores: false,
            fetch: FetchOptions::default(),
            aggregations: Vec::new(),
            max_buckets: crate::MAX_BUCKETS,
            suggest: Vec::new(),
            terminate_after: None,
            timeout: None,
            point_in_time: None,
            shares_statistics: false,
            request_cache: None,
            pre_filter_shard_size: None,
            stats_groups: Vec::new(),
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
            request.set_param(param)?;
        }
        // A request for suggestions alone has no hits.
        if !request.suggest.is_empty() && request.aggregations.is_empty() && body.get("query").is_none() {
            request.query = QueryKind::MatchNone.into();
        }
        Ok(request)
    }

    /// Sets what a body would have under one key.
    pub fn set(&mut self, name: &str, value: &Value) -> Result<(), ApiError> {
        self.set_param(Param::new("search", name, value))
    }

    fn set_param(&mut self, param: Param) -> Result<(), ApiError> {
        match param.name {
            "query" => self.query = Query::parse(param.value)?,
            "post_filter" => self.post_filter = Some(Query::parse(param.value)?),
            "min_score" => self.min_score = Some(param.number()? as f32),
            "slice" => self.slice = Some(Slice::parse(param)?),
            "from" => self.from = param.count()?,
            "size" => self.size = param.count()?,
            "sort" => self.sort.extend(Sort::parse_list(param.value)?),
            "search_after" => self.search_after = Some(parse_search_after(param)?),
            "collapse" => self.collapse = Collapse::parse(param)?,
            "rescore" => self.rescore = param.elements().map(Rescore::parse).collect::<Result<_, _>>()?,
            "indices_boost" => self.indices_boost = parse_indices_boost(param)?,
            "track_total_hits" => self.track_total_hits = TrackTotalHits::parse(param.value)?,
            "track_scores" => self.track_scores = param.flag()?,
            "aggs" | "aggregations" => self.aggregations.extend(Aggregation::parse_all(param.value)?),
            "suggest" => self.suggest = Suggester::parse_all(param)?,
            "terminate_after" => self.terminate_after = Some(param.count()?).filter(|&limit| limit > 0),
            "timeout" => self.timeout = parse_optional_duration(param.name, &param.text()?)?,
            "pit" => self.point_in_time = Some(PointInTime::parse(param)?),
            "stats" => self.stats_groups = param.elements().map(|group| group.text()).collect::<Result<_, _>>()?,
            "profile" => param.must_be(false)?,
            "ext" | "runtime_mappings" if param.object()?.is_empty() => {}
            _ if self.fetch.set(param)? => {}
            _ => return Err(param.refuse(UNSUPPORTED_KEYS)),
        }
        Ok(())
    }

    /// Checks what needs no mapping. It is apart from `parse`, since URL parameters and gRPC also make requests.
    pub fn validate(&self) -> Result<(), ApiError> {
        self.queries().try_for_each(|query| query.validate(1))?;
        self.queries().try_for_each(Query::validate_inner_hits)?;
        Sort::validate_list(&self.sort)?;
        self.fetch.validate()?;
        self.collapse.iter().flat_map(|collapse| &collapse.inner_hits).try_for_each(|inner| inner.validate())?;
        if let Some(conflict) = self.conflict() {
            return Err(ErrorKind::IllegalArgument.because(conflict));
        }
        match &self.search_after {
            Some(after) if self.sort.is_empty() || after.len() != self.sort.len() => Err(ErrorKind::IllegalArgument
                .because(format!("[search_after] has {} value(s) but [sort] has {}", after.len(), self.sort.len()))),
            _ => Aggregation::validate_all(&self.aggregations),
        }
    }

    fn conflict(&self) -> Option<&'static str> {
        let (is_after, is_rescored) = (self.search_after.is_some(), !self.rescore.is_empty());
        let pages_groups = |collapse: &Collapse| matches!(&self.sort[..], [only] if only.key.name() == collapse.field);
        [
            (is_after && self.from > 0, "[from] parameter must be set to 0 when [search_after] is used"),
            (is_rescored && !Sort::is_relevance(&self.sort), "Cannot use [sort] option in conjunction with [rescore]."),
            (is_rescored && is_after, "cannot use [search_after] in conjunction with [rescore]"),
            (is_rescored && self.collapse.is_some(), "cannot use [collapse] in conjunction with [rescore]"),
            (self.rescore.len() > MAX_RESCORERS, "[rescore] has more rescorers than the limit of [64]"),
            (
                is_after && self.collapse.as_ref().is_some_and(|collapse| !pages_groups(collapse)),
                "Cannot use [collapse] in conjunction with [search_after] unless the search is sorted on the same \
                 field. Multiple sort fields are not allowed.",
            ),
        ]
        .into_iter()
        .find_map(|(applies, reason)| applies.then_some(reason))
    }

    /// Checks what depends on whether the search opens a scroll.
    pub fn validate_paging(&self, is_scroll: bool) -> Result<(), ApiError> {
        let (scroll, has_pit) = (is_scroll, self.point_in_time.is_some());
        let by_shard_doc = self.sort.iter().any(|sort| sort.key == SortKey::ShardDoc);
        let faults = [
            (scroll && has_pit, "using [point in time] is not allowed in a scroll context"),
            (scroll && self.from > 0, "using [from] is not allowed in a scroll context"),
            (scroll && self.size == 0, "[size] cannot be [0] in a scroll context"),
            (scroll && !self.rescore.is_empty(), "using [rescore] is not allowed in a scroll context"),
            (scroll && self.collapse.is_some(), "cannot use `collapse` in a scroll context"),
            (scroll && self.search_after.is_some(), "[search_after] cannot be used in a scroll context"),
            (scroll && self.request_cache == Some(true), "[request_cache] cannot be used in a scroll context"),
            (
                scroll && self.track_total_hits == TrackTotalHits::Off,
                "disabling [track_total_hits] is not allowed in a scroll context",
            ),
            (
                !scroll && !has_pit && self.slice.is_some(),
                "[slice] can only be used with [scroll] or [point-in-time] requests",
            ),
            (!has_pit && by_shard_doc, "[_shard_doc] sort field cannot be used without [point in time]"),
        ];
        faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, reason)| {
            Err(ErrorKind::Validation.because(format!("Validation Failed: 1: {reason};")))
        })
    }

    /// The queries that choose and score hits.
    pub fn queries(&self) -> impl Iterator<Item = &Query> {
        let rescoring = self.rescore.iter().map(|rescore| &rescore.query);
        [&self.query].into_iter().chain(&self.post_filter).chain(rescoring)
    }

    /// Also the filters of aggregations.
    pub fn queries_mut(&mut self) -> impl Iterator<Item = &mut Query> {
        let rescoring = self.rescore.iter_mut().map(|rescore| &mut rescore.query);
        let filters = Aggregation::queries_mut(&mut self.aggregations);
        [&mut self.query].into_iter().chain(&mut self.post_filter).chain(rescoring).chain(filters)
    }
}

impl Query {
    /// Matches what the filter does too, with the same scores.
    #[must_use]
    pub fn filtered(self, filter: Query) -> Self {
        QueryKind::Bool(BoolQuery { must: vec![self], filter: vec![filter], ..BoolQuery::default() }).into()
    }
}

impl Slice {
    fn parse(body: Param) -> Result<Self, ApiError> {
        let (mut id, mut max, mut field) = (None, None, None);
        for param in body.members_of("slice")? {
            match param.name {
                "id" => id = Some(param.count()?),
                "max" => max = Some(param.count()?),
                "field" => field = Some(param.text()?).filter(|field| field != "_id"),
                _ => return Err(param.refuse("")),
            }
        }
        let (id, max) = (required(id, "slice", "id")?, required(max, "slice", "max")?);
        if max < 2 || id >= max {
            let reason = format!("[max] of [slice] must be greater than 1 and than [id], found [{max}] and [{id}]");
            return Err(ErrorKind::IllegalArgument.because(reason));
        }
        Ok(Self { id, max, field })
    }
}

impl PointInTime {
    fn parse(body: Param) -> Result<Self, ApiError> {
        let (mut id, mut keep_alive) = (None, None);
        for param in body.members_of("pit")? {
            match param.name {
                "id" => id = Some(param.text()?),
                "keep_alive" => keep_alive = parse_optional_duration(param.name, &param.text()?)?,
                _ => return Err(param.refuse("")),
            }
        }
        Ok(Self { id: required(id, "pit", "id")?, keep_alive })
    }
}

fn parse_search_after(param: Param) -> Result<Vec<Value>, ApiError> {
    match param.value {
        Value::Array(values) if !values.iter().any(|value| value.is_array() || value.is_object()) => Ok(values.clone()),
        _ => Err(param.expected("an array of the last hit's sort values")),
    }
}

fn parse_indices_boost(list: Param) -> Result<Vec<(String, f32)>, ApiError> {
    let mut boosts = Vec::new();
    for element in list.elements() {
        for boost in element.members_of("indices_boost")? {
            match boost.number()? as f32 {
                factor @ 0.0..f32::INFINITY => boosts.push((boost.name.to_owned(), factor)),
                _ => return Err(boost.expected("finite and not negative")),
            }
        }
    }
    Ok(boosts)
}
