//! The inner hits of collapsed hits, each of which is a search of its own.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use skerry_dsl::{Collapse, Hit, InnerHits, Query, SearchRequest, SearchResponse, TrackTotalHits};
use skerry_model::ApiError;
use skerry_model::api::SearchScope;

use crate::Node;

const MAX_CONCURRENT_GROUPS: usize = 8;

impl Node {
    pub(super) async fn expand_groups(
        &self,
        scope: &SearchScope,
        request: &SearchRequest,
        collapse: &Collapse,
        response: &mut SearchResponse,
    ) -> Result<(), ApiError> {
        // A group that lacked a shard's documents could not say so, unless the outer search already does.
        let scope = &SearchScope { allow_partial_results: !response.shards.failures.is_empty(), ..scope.clone() };
        let expansions: Vec<_> =
            response.hits.hits.iter_mut().map(|hit| self.expand(scope, request, collapse, hit)).collect();
        stream::iter(expansions).buffer_unordered(MAX_CONCURRENT_GROUPS).try_collect().await
    }

    async fn expand(
        &self,
        scope: &SearchScope,
        request: &SearchRequest,
        collapse: &Collapse,
        hit: &mut Hit,
    ) -> Result<(), ApiError> {
        let details = hit.details_mut();
        let value =
            details.fields.iter().find(|(name, _)| *name == collapse.field).and_then(|(_, values)| values.first());
        let members = members_of(&collapse.field, value)?;
        for inner in &collapse.inner_hits {
            let found = self.search_prepared(scope, Arc::new(group_search(request, members.clone(), inner))).await?;
            details.inner_hits.push((inner.name.clone().unwrap_or_else(|| collapse.field.clone()), found.hits));
        }
        Ok(())
    }
}

fn members_of(field: &str, value: Option<&Value>) -> Result<Query, ApiError> {
    Query::parse(&match value {
        Some(value) => json!({"term": {field: value}}),
        None => json!({"bool": {"must_not": {"exists": {"field": field}}}}),
    })
}

fn group_search(outer: &SearchRequest, members: Query, inner: &InnerHits) -> SearchRequest {
    let InnerHits { name: _, from, size, sort, track_scores, fetch, collapse } = inner.clone();
    SearchRequest {
        query: outer.query.clone().filtered(members),
        post_filter: outer.post_filter.clone(),
        min_score: outer.min_score,
        indices_boost: outer.indices_boost.clone(),
        point_in_time: outer.point_in_time.clone(),
        shares_statistics: outer.shares_statistics,
        track_total_hits: TrackTotalHits::All,
        from,
        size,
        sort,
        track_scores,
        fetch,
        collapse,
        ..SearchRequest::default()
    }
}
