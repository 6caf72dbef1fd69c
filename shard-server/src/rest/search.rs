//! `_search` and `_count`.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use skerry_dsl::{JsonOptions, Query, SearchRequest, SearchResponse, Sort, TrackTotalHits};
use skerry_model::api::SearchScope;
use skerry_model::{ApiError, ErrorKind};

use super::{Params, Reply, Request};
use crate::work::sized;

/// These tune how Elasticsearch goes about a search, and not what it finds.
const TUNING: [&str; 5] = [
    "request_cache",
    "batched_reduce_size",
    "max_concurrent_shard_requests",
    "pre_filter_shard_size",
    "ccs_minimize_roundtrips",
];

pub async fn search(mut request: Request) -> Result<Reply, ApiError> {
    let scope = scope(&mut request)?;
    let body: Value = request.json()?;
    let mut search = SearchRequest::parse(&body)?;
    let params = &mut request.params;
    let options = JsonOptions {
        total_hits_as_int: params.flag("rest_total_hits_as_int")?,
        typed_keys: params.flag("typed_keys")?,
    };
    if options.total_hits_as_int && body.get("track_total_hits").is_none() {
        search.track_total_hits = TrackTotalHits::All;
    }
    apply_params(&mut search, params)?;
    if options.total_hits_as_int && matches!(search.track_total_hits, TrackTotalHits::UpTo(_)) {
        let reason = "[rest_total_hits_as_int] cannot be used if the tracking of total hits is not accurate";
        return Err(ErrorKind::IllegalArgument.because(reason));
    }

    let response = request.node()?.search(&scope, Arc::new(search)).await?;
    let source_bytes = response.hits.iter().filter_map(|hit| hit.source.as_ref()).map(|source| source.len()).sum();
    let mut json = Vec::new();
    sized(source_bytes, || response.write_json(options, &mut json));
    Ok(Reply::raw_json(json))
}

/// A parameter outranks the body, but for sort keys, which are added to the body's.
fn apply_params(search: &mut SearchRequest, params: &mut Params) -> Result<(), ApiError> {
    params.ignore(&TUNING);
    params.only("search_type", "query_then_fetch")?;
    params.only("explain", "false")?;
    search.from = params.number("from")?.unwrap_or(search.from);
    search.size = params.number("size")?.unwrap_or(search.size);
    search.track_scores = params.boolean("track_scores")?.unwrap_or(search.track_scores);
    search.version = params.boolean("version")?.unwrap_or(search.version);
    search.seq_no_primary_term = params.boolean("seq_no_primary_term")?.unwrap_or(search.seq_no_primary_term);
    if let Some(text) = params.text("track_total_hits") {
        search.track_total_hits = TrackTotalHits::parse(&if text.is_empty() { true.into() } else { text.into() })?;
    }
    if let Some(filter) = params.source_filter() {
        search.source = filter;
    }
    for key in params.list("sort") {
        let json = key.rsplit_once(':').map_or_else(|| json!(key), |(field, order)| json!({ field: order }));
        search.sort.extend(Sort::parse_list(&json)?);
    }
    Ok(())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Count {
    query: Option<Value>,
}

pub async fn count(mut request: Request) -> Result<Reply, ApiError> {
    let scope = scope(&mut request)?;
    let query = request.json::<Count>()?.query.as_ref().map(Query::parse).transpose()?.unwrap_or_default();
    let response = request.node()?.search(&scope, Arc::new(SearchRequest::counting(query))).await?;
    Ok(Reply::object(0, |answer| {
        answer.put("count", &matches(&response));
        response.shards.write_json(answer.key("_shards"));
    }))
}

pub fn matches(response: &SearchResponse) -> u64 {
    response.total.map_or(0, |total| total.value)
}

fn scope(request: &mut Request) -> Result<SearchScope, ApiError> {
    Ok(SearchScope {
        indices: request.indices()?,
        routing: request.params.list("routing"),
        preference: request.params.parsed("preference")?.unwrap_or_default(),
        allow_partial_results: request.params.boolean("allow_partial_search_results")?.unwrap_or(true),
    })
}
