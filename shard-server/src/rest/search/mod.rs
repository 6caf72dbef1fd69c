//! `_search` and `_count`, and the endpoints around them.

pub mod capabilities;
pub mod inspect;
pub mod multi;
pub mod paging;

use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use skerry_dsl::{JsonOptions, Query, SearchRequest, SearchResponse, TrackTotalHits, UrlQuery};
use skerry_model::api::SearchScope;
use skerry_model::{ApiError, ErrorKind};

use super::params::invalid;
use super::{Params, Reply, Request};

/// These tune how Elasticsearch goes about a search, and do not change what it finds.
const TUNING: [&str; 2] = ["max_concurrent_shard_requests", "ccs_minimize_roundtrips"];
/// The parameters that mean what the same key of a body does.
const AS_IN_BODY: [&str; 6] = ["from", "size", "terminate_after", "timeout", "min_score", "track_total_hits"];
const FLAGS_AS_IN_BODY: [&str; 4] = ["track_scores", "version", "seq_no_primary_term", "explain"];

pub async fn search(mut request: Request) -> Result<Reply, ApiError> {
    let scope = scope(&mut request)?;
    let options = json_options(&mut request.params)?;
    let mut search = parse_search(&request.json()?, options)?;
    apply_params(&mut search, &mut request.params)?;
    check_total_as_int(&search, options)?;
    let response = match request.params.duration("scroll")? {
        None => request.node()?.search(&scope, Arc::new(search)).await?,
        keep_alive => Box::pin(request.node()?.open_scroll(&scope, Arc::new(search), keep_alive)).await?,
    };
    Ok(reply(&response, options))
}

fn reply(response: &SearchResponse, options: JsonOptions) -> Reply {
    Reply::object(response.expected_bytes(), |answer| response.write_members(options, answer))
}

fn json_options(params: &mut Params) -> Result<JsonOptions, ApiError> {
    Ok(JsonOptions {
        total_hits_as_int: params.flag("rest_total_hits_as_int")?,
        typed_keys: params.flag("typed_keys")?,
        named_query_scores: params.flag("include_named_queries_score")?,
    })
}

fn parse_search(body: &Value, options: JsonOptions) -> Result<SearchRequest, ApiError> {
    let mut search = SearchRequest::parse(body)?;
    if options.total_hits_as_int && body.get("track_total_hits").is_none() {
        search.track_total_hits = TrackTotalHits::All;
    }
    Ok(search)
}

fn check_total_as_int(search: &SearchRequest, options: JsonOptions) -> Result<(), ApiError> {
    match search.track_total_hits {
        TrackTotalHits::UpTo(limit) if options.total_hits_as_int => Err(ErrorKind::IllegalArgument.because(format!(
            "[rest_total_hits_as_int] cannot be used if the tracking of total hits is not accurate, got {limit}"
        ))),
        _ => Ok(()),
    }
}

/// A parameter outranks the body, but for sort keys, which are added to the body's.
pub fn apply_params(search: &mut SearchRequest, params: &mut Params) -> Result<(), ApiError> {
    if params.is_empty() {
        return Ok(());
    }
    apply_execution_params(search, params)?;
    if let Some(query) = url_query(params)? {
        search.query = query;
    }
    for name in AS_IN_BODY {
        let value = params.text(name).map(|text| if text.is_empty() { true.into() } else { text.into() });
        value.map_or(Ok(()), |value| search.set(name, &value))?;
    }
    for name in FLAGS_AS_IN_BODY {
        params.boolean(name)?.map_or(Ok(()), |flag| search.set(name, &flag.into()))?;
    }
    apply_fetch_params(search, params)?;
    for key in params.list("sort") {
        search
            .set("sort", &key.rsplit_once(':').map_or_else(|| json!(key), |(field, order)| json!({ field: order })))?;
    }
    if let Some(field) = params.text("suggest_field") {
        let (size, mode) = (params.text("suggest_size"), params.text("suggest_mode"));
        let term = json!({"field": field, "size": size.as_deref().unwrap_or("5"), "suggest_mode": mode.as_deref().unwrap_or("missing")});
        search.set("suggest", &json!({ field: {"text": params.text("suggest_text"), "term": term} }))?;
    }
    Ok(())
}

/// The parameters that a line of `_msearch` may have too.
fn apply_execution_params(search: &mut SearchRequest, params: &mut Params) -> Result<(), ApiError> {
    params.ignore(&TUNING);
    let types = [("query_then_fetch", false), ("dfs_query_then_fetch", true)];
    search.shares_statistics = params.choice("search_type", &types)?.unwrap_or(false);
    search.request_cache = params.boolean("request_cache")?;
    search.pre_filter_shard_size = at_least(params, "pre_filter_shard_size", 1)?;
    at_least(params, "batched_reduce_size", 2).map(drop)
}

fn apply_fetch_params(search: &mut SearchRequest, params: &mut Params) -> Result<(), ApiError> {
    search.fetch.source = params.source_filter().or(search.fetch.source.take());
    for name in ["stored_fields", "docvalue_fields", "stats"] {
        params.text(name).map_or(Ok(()), |text| search.set(name, &super::params::split_list(&text).into()))?;
    }
    Ok(())
}

fn at_least(params: &mut Params, name: &str, least: u32) -> Result<Option<u32>, ApiError> {
    match params.number::<u32>(name)? {
        Some(number) if number < least => Err(invalid(name, &number.to_string(), &format!("at least {least}"))),
        number => Ok(number),
    }
}

/// `q`, with the parameters that say how to read it.
pub fn url_query(params: &mut Params) -> Result<Option<Query>, ApiError> {
    let Some(q) = params.text("q") else { return Ok(None) };
    let [df, default_operator, analyzer] = ["df", "default_operator", "analyzer"].map(|name| params.text(name));
    Query::from_url(UrlQuery {
        q: &q,
        df: df.as_deref(),
        default_operator: default_operator.as_deref(),
        analyzer: analyzer.as_deref(),
        lenient: params.boolean("lenient")?,
        analyze_wildcard: params.flag("analyze_wildcard")?,
    })
    .map(Some)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct QueryBody {
    query: Option<Value>,
}

impl QueryBody {
    fn parse(self) -> Result<Option<Query>, ApiError> {
        self.query.as_ref().map(Query::parse).transpose()
    }
}

/// The query of an endpoint that takes nothing else.
fn only_query(request: &mut Request) -> Result<Option<Query>, ApiError> {
    let in_body = request.json::<QueryBody>()?.parse()?;
    Ok(url_query(&mut request.params)?.or(in_body))
}

pub async fn count(mut request: Request) -> Result<Reply, ApiError> {
    let scope = scope(&mut request)?;
    let mut search = SearchRequest::counting(only_query(&mut request)?.unwrap_or_default());
    for name in ["min_score", "terminate_after"] {
        request.params.text(name).map_or(Ok(()), |text| search.set(name, &text.into()))?;
    }
    let response = request.node()?.search(&scope, Arc::new(search)).await?;
    Ok(Reply::object(0, |answer| {
        answer.put_some("terminated_early", &response.terminated_early);
        answer.put("count", &matches(&response));
        response.shards.write_json(answer.key("_shards"));
    }))
}

pub fn matches(response: &SearchResponse) -> u64 {
    response.hits.total.map_or(0, |total| total.value)
}

pub fn scope(request: &mut Request) -> Result<SearchScope, ApiError> {
    Ok(SearchScope { text: request.search_text(), ..scope_of(&request.path.index, &mut request.params)? })
}

fn scope_of(indices: &str, params: &mut Params) -> Result<SearchScope, ApiError> {
    Ok(SearchScope {
        indices: params.selector(indices)?,
        routing: params.list("routing"),
        preference: params.parsed("preference")?.unwrap_or_default(),
        allow_partial_results: params.boolean("allow_partial_search_results")?.unwrap_or(true),
        text: Bytes::new(),
    })
}
