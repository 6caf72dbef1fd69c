//! `skerry.v1.Search`.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use serde_json::Value;
use skerry_dsl::{Aggregation, AggregationResult, Hit, JsonOptions, Order, SearchRequest, SearchResponse};
use skerry_dsl::{Sort, SortValue, Suggestion, TrackTotalHits};
use skerry_model::ApiError;
use skerry_model::api::{IndexSelector, SearchScope};
use skerry_model::json::Object;
use skerry_model::log::Stamp;
use skerry_model::units::parse_duration;
use skerry_node::Node;
use skerry_proto::v1::search_server::Search;
use skerry_proto::v1::{self, sort_value};
use tonic::{Request, Status};

use super::query::{named, query};
use super::{Answer, Services, answer, convert};

const DEFAULT_SCAN_PAGE: u32 = 1000;
/// How long a client may take over one page of a scan.
const SCAN_KEEP_ALIVE: Duration = Duration::from_mins(5);

#[tonic::async_trait]
impl Search for Services {
    type ScanStream = BoxStream<'static, Result<v1::SearchResponse, Status>>;

    async fn search(&self, request: Request<v1::SearchRequest>) -> Answer<v1::SearchResponse> {
        let mut given = request.into_inner();
        answer(async {
            let indices = convert::selector(std::mem::take(&mut given.indices), given.index_options.take())?;
            let scope = scope(indices, given.shard_options.take())?;
            let (text, search) = search_request(given)?;
            self.node.search(&SearchScope { text, ..scope }, Arc::new(search)).await.map(search_response)
        })
        .await
    }

    async fn count(&self, request: Request<v1::CountRequest>) -> Answer<v1::CountResponse> {
        let given = request.into_inner();
        answer(async {
            let scope = scope(convert::selector(given.indices, given.index_options)?, given.shard_options)?;
            let counting = SearchRequest::counting(query(given.query.unwrap_or_default())?);
            let response = self.node.search(&scope, Arc::new(counting)).await?;
            let count = response.hits.total.map_or(0, |total| total.value);
            Ok(v1::CountResponse { count, shards: Some(convert::shards(response.shards)) })
        })
        .await
    }

    async fn scan(&self, request: Request<v1::SearchRequest>) -> Answer<Self::ScanStream> {
        let mut given = request.into_inner();
        answer(async {
            let indices = convert::selector(std::mem::take(&mut given.indices), given.index_options.take())?;
            let scope = SearchScope { allow_partial_results: false, ..scope(indices, given.shard_options.take())? };
            let has_size = convert::json("json", &given.json)?.get("size").is_some();
            given.size = given.size.or((!has_size).then_some(DEFAULT_SCAN_PAGE));
            let (text, mut search) = search_request(given)?;
            if search.sort.is_empty() {
                search.sort.push(Sort::by("_doc"));
            }
            let node = self.node.clone();
            let first =
                node.open_scroll(&SearchScope { text, ..scope }, Arc::new(search), Some(SCAN_KEEP_ALIVE)).await?;
            let scan = Scan { node, id: first.scroll_id.clone().unwrap_or_default() };
            let pages = stream::once(async { Ok(first) }).chain(stream::try_unfold(scan, Scan::next_page));
            Ok(pages.map(|page| page.map(search_response).map_err(convert::status)).boxed())
        })
        .await
    }

    async fn open_point_in_time(&self, request: Request<v1::OpenPointInTimeRequest>) -> Answer<v1::PointInTime> {
        let given = request.into_inner();
        answer(async {
            let scope = scope(convert::selector(given.indices, given.index_options)?, given.shard_options)?;
            let scope = SearchScope { allow_partial_results: false, ..scope };
            let (id, _) =
                self.node.open_point_in_time(&scope, parse_duration("keep_alive", &given.keep_alive)?).await?;
            Ok(v1::PointInTime { id })
        })
        .await
    }

    async fn close_point_in_time(&self, request: Request<v1::PointInTime>) -> Answer<v1::ClosePointInTimeResponse> {
        let id = request.into_inner().id;
        answer(async { Ok(v1::ClosePointInTimeResponse { found: self.node.close_context(&id).await?.is_some() }) })
            .await
    }
}

/// A scroll, which is closed when its stream ends or its client leaves.
struct Scan {
    node: Node,
    id: String,
}

impl Scan {
    async fn next_page(self) -> Result<Option<(SearchResponse, Self)>, ApiError> {
        let page = self.node.continue_scroll(&self.id, None).await?;
        Ok((!page.hits.hits.is_empty()).then_some((page, self)))
    }
}

impl Drop for Scan {
    fn drop(&mut self) {
        let (node, id) = (self.node.clone(), std::mem::take(&mut self.id));
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { node.close_context(&id).await });
        }
    }
}

fn scope(indices: IndexSelector, options: Option<v1::ShardOptions>) -> Result<SearchScope, ApiError> {
    let v1::ShardOptions { routing, preference, allow_partial_results } = options.unwrap_or_default();
    let allow_partial_results = allow_partial_results.unwrap_or(true);
    Ok(SearchScope { indices, routing, preference: preference.parse()?, allow_partial_results, text: Bytes::new() })
}

/// Also gives the part that was written as JSON.
fn search_request(given: v1::SearchRequest) -> Result<(Bytes, SearchRequest), ApiError> {
    let mut search = SearchRequest::parse(&convert::json("json", &given.json)?)?;
    search.query = given.query.map_or(Ok(search.query), query)?;
    search.from = given.from.unwrap_or(search.from);
    search.size = given.size.unwrap_or(search.size);
    search.fetch.source = given.source.map(convert::source_filter).or(search.fetch.source);
    search.shares_statistics = given.shared_statistics;
    // A hit has a whole stamp or none.
    let with_stamps = given.with_stamps || search.fetch.version || search.fetch.seq_no_primary_term;
    (search.fetch.version, search.fetch.seq_no_primary_term) = (with_stamps, with_stamps);
    if given.exact_total {
        search.track_total_hits = TrackTotalHits::All;
    }
    if !given.sort.is_empty() {
        search.sort = given.sort.into_iter().map(sort).collect::<Result<_, _>>()?;
    }
    if !given.search_after.is_empty() {
        search.search_after = Some(given.search_after.into_iter().map(sort_value_json).collect());
    }
    if !given.aggregations.is_empty() {
        search.aggregations = Aggregation::parse_all(&convert::json("aggregations", &given.aggregations)?)?;
    }
    Ok((given.json.into(), search))
}

fn sort(given: v1::Sort) -> Result<Sort, ApiError> {
    let sort = Sort::by(&named(given.field)?);
    Ok(match convert::known("order", given.order)? {
        v1::Order::Unspecified => sort,
        v1::Order::Ascending => Sort { order: Order::Ascending, ..sort },
        v1::Order::Descending => Sort { order: Order::Descending, ..sort },
    })
}

fn sort_value_json(given: v1::SortValue) -> Value {
    match given.value {
        None => Value::Null,
        Some(sort_value::Value::Integer(integer)) => integer.into(),
        Some(sort_value::Value::Number(number)) => SortValue::Double(number).to_json(),
        Some(sort_value::Value::Unsigned(integer)) => integer.into(),
        Some(sort_value::Value::Text(text)) => text.into(),
    }
}

fn search_response(response: SearchResponse) -> v1::SearchResponse {
    let SearchResponse { aggregations, suggestions, hits, .. } = response;
    let options = JsonOptions::default();
    v1::SearchResponse {
        took_ms: response.took_ms,
        timed_out: response.timed_out,
        terminated_early: response.terminated_early == Some(true),
        aggregations: (!aggregations.is_empty())
            .then(|| json(|out| AggregationResult::write_all(&aggregations, options, out))),
        suggestions: (!suggestions.is_empty()).then(|| json(|out| Suggestion::write_all(&suggestions, options, out))),
        shards: Some(convert::shards(response.shards)),
        total: hits.total.map(|total| v1::Total { value: total.value, exact: total.is_exact }),
        max_score: hits.max_score,
        hits: hits.hits.into_iter().map(hit).collect(),
    }
}

fn json(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    convert::source(out.into())
}

fn hit(hit: Hit) -> v1::Hit {
    let stamp = hit.version.zip(hit.seq_no_primary_term);
    v1::Hit {
        index: hit.index,
        id: hit.id,
        score: hit.score,
        source: hit.source.map(convert::source),
        routing: hit.routing,
        sort: hit.sort.into_iter().map(sort_value).collect(),
        stamp: stamp.map(|(version, (seq_no, primary_term))| convert::stamp(Stamp { version, seq_no, primary_term })),
        details: hit
            .details
            .map(|it| json(|out| Object::write(out, |object| it.write(JsonOptions::default(), object)))),
    }
}

fn sort_value(value: SortValue) -> v1::SortValue {
    let value = match value {
        SortValue::Null => None,
        SortValue::Long(integer) => Some(sort_value::Value::Integer(integer)),
        SortValue::Unsigned(integer) => Some(sort_value::Value::Unsigned(integer)),
        SortValue::Float(number) => Some(sort_value::Value::Number(number.into())),
        SortValue::Double(number) => Some(sort_value::Value::Number(number)),
        SortValue::Text(text) | SortValue::Formatted(_, text) => Some(sort_value::Value::Text(text)),
        SortValue::Ip(address) => Some(sort_value::Value::Text(address.to_canonical().to_string())),
    };
    v1::SortValue { value }
}
