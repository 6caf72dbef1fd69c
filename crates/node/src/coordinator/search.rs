//! Searches: query every shard, merge, then fetch the page from the copies that gave it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use futures::future::join_all;
use parking_lot::Mutex;
use skerry_cluster::state::ClusterState;
use skerry_dsl::{SearchRequest, SearchResponse, ShardSummary};
use skerry_model::api::{Purpose, SearchScope};
use skerry_model::{ApiError, ErrorKind, NodeId, ShardId};
use skerry_search::{DocAddress, Fetched, Merged, ShardResult};
use skerry_transport::CallError;

use super::reads::{Read, Setback, per_shard};
use super::resolve::Target;
use super::{shard_for, wall_clock_ms};
use crate::Node;
use crate::serving::calls::{FetchHits, QueryShards, ReleaseSearch, Search, SearchId, SearchShard, SearchedShard};

/// Hits have addresses only within the copy that found them, so a failed fetch means searching again elsewhere.
const MAX_RUNS: usize = 3;
/// Merging up to this many hits takes less than handing them to another thread would.
const MAX_HITS_MERGED_IN_PLACE: usize = 1_000;

/// One pass through both phases. However it ends, the snapshots that it made nodes hold are released.
struct Run<'a> {
    node: &'a Node,
    read: &'a Read<'a>,
    search: Search,
    shards: &'a [SearchedShard],
    holders: Mutex<BTreeSet<NodeId>>,
    /// Which node answered for each ordinal.
    sources: BTreeMap<u32, NodeId>,
    failures: Vec<ApiError>,
    /// The nodes whose fetch failed in a way that another copy might not.
    unreliable: Vec<NodeId>,
}

type Wanted = Vec<(u32, Vec<DocAddress>)>;

impl Node {
    /// A count is a search for [`SearchRequest::counting`].
    pub async fn search(&self, scope: &SearchScope, request: Arc<SearchRequest>) -> Result<SearchResponse, ApiError> {
        let started = Instant::now();
        request.validate()?;
        let resolve = |state: &ClusterState| self.resolver(state).many(&scope.indices, Purpose::Read);
        let state = self.state_for_reading(|state| resolve(state).is_ok_and(|indices| !indices.is_empty())).await?;
        let shards = searched_shards(&resolve(&state)?, scope);
        let read = self.read(&scope.preference.copies);
        shards.iter().try_for_each(|shard| read.chooser(&state).check(&shard.index_name, shard.id))?;

        let mut response = match &shards[..] {
            [shard] => self.search_one(&read, new_search(request), shard).await?,
            _ => self.search_many(&read, request, &shards, scope.allow_partial_results).await?,
        };
        response.took_ms = started.elapsed().as_millis() as u64;
        Ok(response)
    }

    async fn search_one(
        &self,
        read: &Read<'_>,
        search: Search,
        shard: &SearchedShard,
    ) -> Result<SearchResponse, ApiError> {
        let ask = |node, _: &[usize]| self.ask(node, SearchShard { search: search.clone(), shard: shard.clone() });
        match read.from(&[shard.id], ask).await.swap_remove(0) {
            Ok((_, response)) => Ok(response),
            Err(error) => Err(search_failed(ALL_FAILED, &[shard.locate(error)])),
        }
    }

    async fn search_many(
        &self,
        read: &Read<'_>,
        request: Arc<SearchRequest>,
        shards: &[SearchedShard],
        allow_partial: bool,
    ) -> Result<SearchResponse, ApiError> {
        let (mut avoided, mut runs) = (Vec::new(), 0);
        loop {
            let mut run = Run::new(self, read, new_search(request.clone()), shards);
            runs += 1;
            let results = run.query(&avoided).await;
            check_failures(&run.failures, shards.len(), allow_partial)?;
            let merged = run.merge(results).await?;
            let fetched = run.fetch(&merged, runs < MAX_RUNS).await;
            if run.unreliable.is_empty() || runs == MAX_RUNS {
                check_failures(&run.failures, shards.len(), allow_partial)?;
                return Ok(merged.into_response(fetched, run.summary(), 0));
            }
            avoided.append(&mut run.unreliable);
        }
    }
}

impl<'a> Run<'a> {
    fn new(node: &'a Node, read: &'a Read<'a>, search: Search, shards: &'a [SearchedShard]) -> Self {
        let (holders, sources) = (Mutex::default(), BTreeMap::new());
        Self { node, read, search, shards, holders, sources, failures: Vec::new(), unreliable: Vec::new() }
    }

    async fn query(&mut self, avoided: &[NodeId]) -> Vec<ShardResult> {
        let ids: Vec<ShardId> = self.shards.iter().map(|shard| shard.id).collect();
        let ask = |node, positions: &[usize]| {
            if self.search.request.size > 0 {
                self.holders.lock().insert(node);
            }
            let shards = positions.iter().map(|&at| self.shards[at].clone()).collect();
            self.node.ask(node, QueryShards { search: self.search.clone(), shards })
        };
        let answers = self.read.avoiding(avoided, &ids, ask).await;
        let mut results = Vec::with_capacity(ids.len());
        for (shard, answer) in self.shards.iter().zip(answers) {
            match answer {
                Ok((node, result)) => {
                    self.sources.insert(shard.ordinal, node);
                    results.push(result);
                }
                Err(error) => self.failures.push(shard.locate(error)),
            }
        }
        results
    }

    async fn merge(&self, results: Vec<ShardResult>) -> Result<Merged, ApiError> {
        let request = self.search.request.clone();
        let hits = (request.from as usize + request.size as usize).saturating_mul(results.len());
        if hits <= MAX_HITS_MERGED_IN_PLACE && request.aggregations.is_empty() {
            return skerry_search::merge(&request, results);
        }
        self.node.0.pools.search.run(move || skerry_search::merge(&request, results)).await?
    }

    async fn fetch(&mut self, merged: &Merged, may_run_again: bool) -> BTreeMap<u32, Vec<Fetched>> {
        let mut by_node = BTreeMap::<NodeId, Wanted>::new();
        for (ordinal, addresses) in merged.addresses() {
            by_node.entry(self.sources[&ordinal]).or_default().push((ordinal, addresses));
        }
        let replies =
            join_all(by_node.into_iter().map(|(node, hits)| self.fetch_from(node, hits, may_run_again))).await;
        let mut fetched = BTreeMap::new();
        for (ordinal, answer) in replies.into_iter().flatten() {
            match answer {
                Ok(hits) => drop(fetched.insert(ordinal, hits)),
                Err(setback) => {
                    if !matches!(setback, Setback::Mistake(_)) {
                        self.unreliable.push(self.sources[&ordinal]);
                    }
                    self.failures.push(self.shards[ordinal as usize].locate(setback.into_error()));
                }
            }
        }
        fetched
    }

    async fn fetch_from(
        &self,
        node: NodeId,
        hits: Wanted,
        may_run_again: bool,
    ) -> Vec<(u32, Result<Vec<Fetched>, Setback>)> {
        let ordinals: Vec<u32> = hits.iter().map(|&(ordinal, _)| ordinal).collect();
        let reply = tokio::select! {
            biased;
            reply = self.node.ask(node, FetchHits { search: self.search.id, hits }) => reply,
            _ = self.read.until_silent(node), if may_run_again && self.can_do_without(node, &ordinals) => {
                Err(CallError::Unknown("the node has gone silent".to_owned()))
            }
        };
        if reply.is_ok() {
            self.holders.lock().remove(&node);
        }
        let answers = per_shard(reply, ordinals.len());
        ordinals.into_iter().zip(answers).collect()
    }

    fn can_do_without(&self, node: NodeId, ordinals: &[u32]) -> bool {
        let state = self.node.0.control.state();
        let chooser = self.read.chooser(&state);
        let has_another_copy = |&at: &u32| chooser.nodes(self.shards[at as usize].id).any(|other| other != node);
        node != chooser.local && ordinals.iter().all(has_another_copy)
    }

    fn summary(&mut self) -> ShardSummary {
        let (total, failures) = (self.shards.len() as u32, std::mem::take(&mut self.failures));
        ShardSummary { total, successful: total - failures.len() as u32, skipped: 0, failures }
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        let state = self.node.0.control.state();
        for &holder in self.holders.get_mut().iter() {
            self.node.0.transport.send(&self.node.peer(&state, holder), ReleaseSearch(self.search.id));
        }
    }
}

impl SearchedShard {
    fn locate(&self, error: ApiError) -> ApiError {
        error.in_index(&self.index_name).in_shard(self.id.number)
    }
}

fn new_search(request: Arc<SearchRequest>) -> Search {
    Search { id: SearchId(fastrand::u64(..)), request, now_ms: wall_clock_ms() }
}

/// All come from one state, so a search never mixes two layouts of an index.
fn searched_shards(targets: &[Target], scope: &SearchScope) -> Vec<SearchedShard> {
    let mut shards = Vec::new();
    for target in targets {
        let index = &target.index;
        let routed: BTreeSet<ShardId> =
            target.routing(&scope.routing).iter().map(|routing| shard_for(index, routing)).collect();
        for (id, _) in index.shards() {
            let is_preferred = scope.preference.shards.as_ref().is_none_or(|numbers| numbers.contains(&id.number));
            if is_preferred && (routed.is_empty() || routed.contains(&id)) {
                shards.push(SearchedShard { id, index_name: index.name.clone(), ordinal: shards.len() as u32 });
            }
        }
    }
    shards
}

const ALL_FAILED: &str = "all shards failed";

fn check_failures(failures: &[ApiError], shards: usize, allow_partial: bool) -> Result<(), ApiError> {
    match failures.len() {
        0 => Ok(()),
        failed if failed == shards => Err(search_failed(ALL_FAILED, failures)),
        _ if allow_partial => Ok(()),
        _ => Err(search_failed("Partial shards failure", failures)),
    }
}

/// The cause gives the status. A mistake in the request comes first, since trying again will not cure it.
fn search_failed(reason: &str, failures: &[ApiError]) -> ApiError {
    let cause = failures.iter().min_by_key(|failure| failure.status().0).cloned();
    cause.into_iter().fold(ErrorKind::SearchPhaseExecution.because(reason), ApiError::caused_by)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_fails_if_every_shard_did_or_if_partial_results_are_forbidden() {
        let (missing, mistake) = (ErrorKind::NoShardAvailable.because("gone"), ErrorKind::QueryShard.because("typo"));
        for (case, failures, allow_partial, status) in [
            ("none failed", vec![], false, 200),
            ("one is missing", vec![missing.clone()], true, 200),
            ("one is missing, and may not be", vec![missing.clone()], false, 503),
            ("both are missing", vec![missing.clone(), missing.clone()], true, 503),
            ("a mistake outranks an outage", vec![missing, mistake], true, 400),
        ] {
            let found = check_failures(&failures, 2, allow_partial).map_or_else(|error| error.status().0, |()| 200);
            assert_eq!(found, status, "{case}");
        }
    }
}
