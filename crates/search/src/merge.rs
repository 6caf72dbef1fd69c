//! Merges the shards' results into one page of hits, one total, and the final aggregations and suggestions.

use std::collections::BTreeMap;

use skerry_dsl::{Hit, SearchRequest, SearchResponse, ShardSummary};
use skerry_hits::Page;
use skerry_model::ApiError;

use crate::ShardResult;

/// A search's answer, but for what must still be fetched.
#[derive(Debug)]
pub struct Merged {
    pub page: Page,
    collapsed: Option<String>,
    /// Lacks the hits, and what is known only of the shards that failed.
    response: SearchResponse,
}

pub fn merge(request: &SearchRequest, mut results: Vec<ShardResult>) -> Result<Merged, ApiError> {
    results.sort_by_key(|result| result.ordinal);
    // As in Elasticsearch, one shard always counts as searched.
    let skipped = results.iter().filter(|result| result.is_skipped).count().min(results.len().saturating_sub(1));
    let timed_out = results.iter().any(|result| result.timed_out);
    let terminated_early = request.terminate_after.map(|_| results.iter().any(|result| result.terminated_early));
    let (mut hits, mut partials, mut suggestions) = (Vec::with_capacity(results.len()), Vec::new(), Vec::new());
    for result in results {
        hits.push((result.ordinal, result.hits));
        partials.extend(result.aggregations);
        suggestions.extend(result.suggestions);
    }
    let response = SearchResponse {
        timed_out,
        terminated_early,
        shards: ShardSummary { skipped: skipped as u32, ..ShardSummary::default() },
        aggregations: if partials.is_empty() {
            Vec::new()
        } else {
            skerry_aggregation::reduce(&request.aggregations, partials, request.max_buckets)?
        },
        suggestions: skerry_hits::suggest::merge(&request.suggest, suggestions),
        ..SearchResponse::default()
    };
    let collapsed = request.collapse.as_ref().map(|collapse| collapse.field.clone());
    Ok(Merged { page: skerry_hits::merge(request, hits)?, collapsed, response })
}

impl Merged {
    /// Takes what was fetched for the page, by ordinal, and the failures among all the search's `shards`.
    pub fn into_response(
        self,
        fetched: BTreeMap<u32, Vec<Hit>>,
        shards: usize,
        failures: Vec<ApiError>,
    ) -> SearchResponse {
        let (total, successful) = (shards as u32, (shards - failures.len()) as u32);
        SearchResponse {
            hits: self.page.into_hits(fetched, self.collapsed.as_deref()),
            shards: ShardSummary { total, successful, failures, ..self.response.shards },
            ..self.response
        }
    }
}
