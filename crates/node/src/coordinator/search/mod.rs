//! Searches: query every shard, merge, then fetch the page from the copies that gave it.

mod collapse;
mod contexts;
mod inspect;
mod run;
mod shards;

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use skerry_cluster::state::ClusterState;
use skerry_dsl::{Query, SearchRequest, SearchResponse, Sort, SortKey};
use skerry_model::api::{Purpose, SearchScope};
use skerry_model::settings::MAX_LOGGED_SOURCE_BYTES;
use skerry_model::{ApiError, NodeId, ShardId};
use skerry_search::Statistics;

pub use self::inspect::{IndexRoutes, PlannedQuery, SearchRoutes};
use self::run::{Run, locate, search_failed};
use super::reads::Read;
use super::wall_clock_ms;
use crate::Node;
use crate::coordinator::across_reshards;
use crate::serving::calls::{GatherStatistics, QueryShards, Search, SearchId, SearchShard, SearchedShard};

/// Hits have addresses only within the copy that found them, so a failed fetch means searching again elsewhere.
const MAX_RUNS: usize = 3;

impl Node {
    /// A count is a search for [`SearchRequest::counting`].
    pub async fn search(&self, scope: &SearchScope, request: Arc<SearchRequest>) -> Result<SearchResponse, ApiError> {
        let started = Instant::now();
        let request = self.prepare(scope, request, false).await?;
        let mut response = self.search_prepared(scope, request.clone()).await?;
        if let Some(collapse) = request.collapse.as_ref().filter(|collapse| !collapse.inner_hits.is_empty()) {
            Box::pin(self.expand_groups(scope, &request, collapse, &mut response)).await?;
        }
        response.took_ms = self.count_search(started);
        Ok(response)
    }

    /// Returns how many milliseconds it took.
    fn count_search(&self, started: Instant) -> u64 {
        let took = started.elapsed();
        self.0.records.searches.add(took);
        took.as_millis() as u64
    }

    fn new_search(&self, scope: &SearchScope, request: Arc<SearchRequest>) -> Search {
        // A slice of a long text would keep all of it for as long as a scroll lasts.
        let text = scope.text.get(..MAX_LOGGED_SOURCE_BYTES).map_or_else(|| scope.text.clone(), Bytes::copy_from_slice);
        let (id, opaque_id) = (SearchId(fastrand::u64(..)), self.opaque_id().cloned());
        Search { id, request, now_ms: wall_clock_ms(), statistics: None, context: None, text, opaque_id }
    }

    /// Checks a request, and completes it with what only a coordinator knows.
    async fn prepare(
        &self,
        scope: &SearchScope,
        mut request: Arc<SearchRequest>,
        is_scroll: bool,
    ) -> Result<Arc<SearchRequest>, ApiError> {
        if wants_tie_breaker(&request) {
            Arc::make_mut(&mut request).sort.push(Sort::by("_shard_doc"));
        }
        request.validate_paging(is_scroll)?;
        request.validate()?;
        if !request.aggregations.is_empty() {
            let limit = self.0.control.state().catalog.settings.effective().max_buckets;
            Arc::make_mut(&mut request).max_buckets = limit as usize;
        }
        if request.queries().any(Query::has_lookups) || !request.aggregations.is_empty() {
            let queries: Vec<_> =
                Arc::make_mut(&mut request).queries_mut().filter(|query| query.has_lookups()).collect();
            for query in queries {
                Box::pin(self.resolve_lookups(query, &scope.indices)).await?;
            }
        }
        Ok(request)
    }

    async fn search_prepared(
        &self,
        scope: &SearchScope,
        request: Arc<SearchRequest>,
    ) -> Result<SearchResponse, ApiError> {
        match request.point_in_time.clone() {
            Some(point) => Box::pin(self.search_point_in_time(scope, request, point)).await,
            None => across_reshards(|| self.search_current(scope, request.clone())).await,
        }
    }

    /// A state that can be trusted to resolve the scope's names.
    async fn state_for_searching(&self, scope: &SearchScope) -> Result<Arc<ClusterState>, ApiError> {
        let resolve = |state: &ClusterState| self.resolver(state).many(&scope.indices, Purpose::Read);
        self.state_for_reading(|state| resolve(state).is_ok_and(|indices| !indices.is_empty())).await
    }

    /// Searches the shards as they are now.
    async fn search_current(
        &self,
        scope: &SearchScope,
        request: Arc<SearchRequest>,
    ) -> Result<SearchResponse, ApiError> {
        let state = self.state_for_searching(scope).await?;
        let read = self.read(&scope.preference.copies);
        let mut shards = self.searched_shards(&state, &read, scope).await?;
        self.apply_request(&state, scope, &request, &mut shards)?;
        let mut search = self.new_search(scope, request);
        if let [shard] = &shards[..] {
            let ask = |node, _: &[usize]| self.ask(node, SearchShard { search: search.clone(), shard: shard.clone() });
            return match read.from(&[shard.id], ask).await.swap_remove(0) {
                Ok((_, response)) => Ok(response),
                Err(error) => Err(search_failed(&[locate(shard, error)], 1)),
            };
        }
        if search.request.shares_statistics {
            let ask = |node, at: &[usize]| {
                self.ask(node, GatherStatistics { search: search.clone(), shards: pick(&shards, at) })
            };
            search.statistics = Some(sum_statistics(read.from(&ids_of(&shards), ask).await));
        }
        self.search_many(&read, search, &shards, scope.allow_partial_results).await
    }

    async fn search_many(
        &self,
        read: &Read<'_>,
        search: Search,
        shards: &[SearchedShard],
        allow_partial: bool,
    ) -> Result<SearchResponse, ApiError> {
        let (ids, mut avoided, mut runs) = (ids_of(shards), Vec::new(), 0);
        loop {
            let mut run = Run::new(self, Search { id: SearchId(fastrand::u64(..)), ..search.clone() }, shards);
            runs += 1;
            let ask = |node, at: &[usize]| {
                self.ask(node, QueryShards { search: run.visiting(node), shards: pick(shards, at) })
            };
            let answers = read.avoiding(&avoided, &ids, ask).await;
            let merged = run.merge(answers, allow_partial).await?;
            let fetched = run.fetch(&merged, (runs < MAX_RUNS).then_some(read)).await;
            if run.unreliable.is_empty() || runs == MAX_RUNS {
                run.check(&merged, &fetched, allow_partial)?;
                return Ok(merged.into_response(fetched, shards.len(), std::mem::take(&mut run.failures)));
            }
            avoided.append(&mut run.unreliable);
        }
    }
}

/// A sorted search of a point in time gets a last key that no two hits share, so that `search_after` misses none.
fn wants_tie_breaker(request: &SearchRequest) -> bool {
    request.point_in_time.is_some()
        && request.sort.last().is_some_and(|last| last.key != SortKey::ShardDoc)
        && request.search_after.as_ref().is_none_or(|after| after.len() == request.sort.len() + 1)
        && request.collapse.is_none()
        && request.rescore.is_empty()
}

fn ids_of(shards: &[SearchedShard]) -> Vec<ShardId> {
    shards.iter().map(|shard| shard.id).collect()
}

fn pick(shards: &[SearchedShard], positions: &[usize]) -> Vec<SearchedShard> {
    positions.iter().map(|&at| shards[at].clone()).collect()
}

/// A shard that fails here fails again in the query, where it is reported.
fn sum_statistics(answers: Vec<Result<(NodeId, Statistics), ApiError>>) -> Arc<Statistics> {
    let mut sum = Statistics::default();
    answers.into_iter().flatten().for_each(|(_, statistics)| sum.add(statistics));
    Arc::new(sum)
}
