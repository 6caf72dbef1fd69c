//! `skerry.v1.Search`.

use std::sync::Arc;

use serde_json::Value;
use skerry_dsl::{Aggregation, Hit, Order, Scalar, SearchRequest, SearchResponse, Sort, TrackTotalHits};
use skerry_model::ApiError;
use skerry_model::api::{IndexSelector, SearchScope};
use skerry_model::log::Stamp;
use skerry_proto::v1::search_server::Search;
use skerry_proto::v1::{self, sort_value};
use tonic::Request;

use super::query::{named, query};
use super::{Answer, Services, answer, convert};

#[tonic::async_trait]
impl Search for Services {
    async fn search(&self, request: Request<v1::SearchRequest>) -> Answer<v1::SearchResponse> {
        let mut given = request.into_inner();
        answer(async {
            let indices = convert::selector(std::mem::take(&mut given.indices), given.index_options);
            let scope = scope(indices, given.shard_options.take())?;
            self.node.search(&scope, Arc::new(search_request(given)?)).await.map(search_response)
        })
        .await
    }

    async fn count(&self, request: Request<v1::CountRequest>) -> Answer<v1::CountResponse> {
        let given = request.into_inner();
        answer(async {
            let scope = scope(convert::selector(given.indices, given.index_options), given.shard_options)?;
            let counting = SearchRequest::counting(query(given.query.unwrap_or_default())?);
            let response = self.node.search(&scope, Arc::new(counting)).await?;
            let count = response.total.map_or(0, |total| total.value);
            Ok(v1::CountResponse { count, shards: Some(convert::shards(response.shards)) })
        })
        .await
    }
}

fn scope(indices: IndexSelector, options: Option<v1::ShardOptions>) -> Result<SearchScope, ApiError> {
    let v1::ShardOptions { routing, preference, allow_partial_results } = options.unwrap_or_default();
    let allow_partial_results = allow_partial_results.unwrap_or(true);
    Ok(SearchScope { indices, routing, preference: preference.parse()?, allow_partial_results })
}

fn search_request(given: v1::SearchRequest) -> Result<SearchRequest, ApiError> {
    let mut search = SearchRequest::parse(&convert::json("json", &given.json)?)?;
    search.query = given.query.map_or(Ok(search.query), query)?;
    search.from = given.from.unwrap_or(search.from);
    search.size = given.size.unwrap_or(search.size);
    search.source = given.source.map_or(search.source, convert::source_filter);
    // A hit has a whole stamp or none.
    let with_stamps = given.with_stamps || search.version || search.seq_no_primary_term;
    (search.version, search.seq_no_primary_term) = (with_stamps, with_stamps);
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
    Ok(search)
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
        Some(sort_value::Value::Number(number)) => Scalar::Double(number).to_json(),
        Some(sort_value::Value::Text(text)) => text.into(),
    }
}

fn search_response(response: SearchResponse) -> v1::SearchResponse {
    v1::SearchResponse {
        took_ms: response.took_ms,
        timed_out: response.timed_out,
        aggregations: response.aggregations_json(),
        shards: Some(convert::shards(response.shards)),
        total: response.total.map(|total| v1::Total { value: total.value, exact: total.is_exact }),
        max_score: response.max_score,
        hits: response.hits.into_iter().map(hit).collect(),
    }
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
    }
}

fn sort_value(scalar: Scalar) -> v1::SortValue {
    let value = match scalar {
        Scalar::Null => None,
        Scalar::Long(integer) => Some(sort_value::Value::Integer(integer)),
        Scalar::Float(number) => Some(sort_value::Value::Number(number.into())),
        Scalar::Double(number) => Some(sort_value::Value::Number(number)),
        Scalar::Text(text) => Some(sort_value::Value::Text(text)),
    };
    v1::SortValue { value }
}
