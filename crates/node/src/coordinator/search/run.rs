//! One pass through both phases of a search over several shards.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use parking_lot::Mutex;
use skerry_dsl::Hit;
use skerry_model::{ApiError, ErrorKind, NodeId};
use skerry_search::{DocAddress, Merged, ShardResult};
use skerry_transport::CallError;

use crate::Node;
use crate::coordinator::reads::{Answers, Read, Setback, per_shard};
use crate::serving::calls::{FetchHits, ReleaseSearch, Search, SearchedShard};

/// Merging up to this many hits takes less than handing them to another thread would.
const MAX_HITS_MERGED_IN_PLACE: usize = 1_000;

/// However it ends, the snapshots that it made nodes hold are released.
pub(super) struct Run<'a> {
    node: &'a Node,
    search: Search,
    shards: &'a [SearchedShard],
    holders: Mutex<BTreeSet<NodeId>>,
    /// Each shard that answered, and from which node, by its ordinal.
    sources: BTreeMap<u32, (&'a SearchedShard, NodeId)>,
    pub failures: Vec<ApiError>,
    /// The nodes whose fetch failed in a way that another copy might not.
    pub unreliable: Vec<NodeId>,
}

type Wanted = Vec<(u32, Vec<DocAddress>)>;

impl<'a> Run<'a> {
    pub fn new(node: &'a Node, search: Search, shards: &'a [SearchedShard]) -> Self {
        let (holders, sources) = (Mutex::default(), BTreeMap::new());
        Self { node, search, shards, holders, sources, failures: Vec::new(), unreliable: Vec::new() }
    }

    /// What to tell a node that is about to be queried.
    pub fn visiting(&self, node: NodeId) -> Search {
        if self.search.request.size > 0 {
            self.holders.lock().insert(node);
        }
        self.search.clone()
    }

    /// Takes the answer of each shard to the query.
    pub async fn merge(&mut self, answers: Answers<ShardResult>, allow_partial: bool) -> Result<Merged, ApiError> {
        let mut results = Vec::with_capacity(answers.len());
        for (shard, answer) in self.shards.iter().zip(answers) {
            match answer {
                Ok((node, result)) => {
                    self.sources.insert(shard.ordinal, (shard, node));
                    results.push(result);
                }
                Err(error) => self.failures.push(locate(shard, error)),
            }
        }
        check_failures(&self.failures, self.shards.len(), allow_partial)?;
        let request = self.search.request.clone();
        let hits = (request.from as usize + request.size as usize).saturating_mul(results.len());
        if hits <= MAX_HITS_MERGED_IN_PLACE && request.aggregations.is_empty() {
            return skerry_search::merge(&request, results);
        }
        self.node.0.pools.search.run(move || skerry_search::merge(&request, results)).await?
    }

    /// With a `rerun`, which says what other copies there are, it does not wait long for a silent node.
    pub async fn fetch(&mut self, merged: &Merged, rerun: Option<&Read<'_>>) -> BTreeMap<u32, Vec<Hit>> {
        let mut by_node = BTreeMap::<NodeId, Wanted>::new();
        for (ordinal, addresses) in merged.page.addresses() {
            by_node.entry(self.sources[&ordinal].1).or_default().push((ordinal, addresses));
        }
        let replies = join_all(by_node.into_iter().map(|(node, hits)| self.fetch_from(node, hits, rerun))).await;
        let mut fetched = BTreeMap::new();
        for (ordinal, answer) in replies.into_iter().flatten() {
            match (answer, self.sources[&ordinal]) {
                (Ok(hits), _) => drop(fetched.insert(ordinal, hits)),
                (Err(setback), (shard, node)) => {
                    self.unreliable.extend((!matches!(setback, Setback::Mistake(_))).then_some(node));
                    self.failures.push(locate(shard, setback.into_error()));
                }
            }
        }
        fetched
    }

    /// Whether to answer despite the failures. A request that no shard could fetch by is at fault, not partly answered.
    pub fn check(
        &self,
        merged: &Merged,
        fetched: &BTreeMap<u32, Vec<Hit>>,
        allow_partial: bool,
    ) -> Result<(), ApiError> {
        let is_mistaken = fetched.is_empty() && self.unreliable.is_empty() && !merged.page.addresses().is_empty();
        check_failures(&self.failures, self.shards.len(), allow_partial && !is_mistaken)
    }

    async fn fetch_from(
        &self,
        node: NodeId,
        hits: Wanted,
        rerun: Option<&Read<'_>>,
    ) -> Vec<(u32, Result<Vec<Hit>, Setback>)> {
        let ordinals: Vec<u32> = hits.iter().map(|&(ordinal, _)| ordinal).collect();
        let silence = async {
            match rerun.filter(|read| self.can_do_without(read, node, &ordinals)) {
                Some(read) => read.until_silent(node).await,
                None => std::future::pending().await,
            }
        };
        let reply = tokio::select! {
            biased;
            reply = self.node.ask(node, FetchHits { search: self.search.id, hits }) => reply,
            _ = silence => Err(CallError::Unknown("the node has gone silent".to_owned())),
        };
        if reply.is_ok() {
            self.holders.lock().remove(&node);
        }
        let answers = per_shard(reply, ordinals.len());
        ordinals.into_iter().zip(answers).collect()
    }

    fn can_do_without(&self, read: &Read, node: NodeId, ordinals: &[u32]) -> bool {
        let state = self.node.0.control.state();
        let chooser = read.chooser(&state);
        let has_another_copy = |ordinal| chooser.nodes(self.sources[ordinal].0.id).any(|other| other != node);
        node != chooser.local && ordinals.iter().all(has_another_copy)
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

pub(super) fn locate(shard: &SearchedShard, error: ApiError) -> ApiError {
    error.in_index(&shard.index_name).in_shard(shard.id.number)
}

pub(super) fn check_failures(failures: &[ApiError], shards: usize, allow_partial: bool) -> Result<(), ApiError> {
    let may_be_partial = allow_partial && !failures.iter().any(|failure| failure.kind == ErrorKind::LayoutReplaced);
    let is_tolerable = failures.is_empty() || (may_be_partial && failures.len() < shards);
    if is_tolerable { Ok(()) } else { Err(search_failed(failures, shards)) }
}

/// The cause gives the status. A mistake in the request comes first, since trying again will not cure it.
pub(super) fn search_failed(failures: &[ApiError], shards: usize) -> ApiError {
    if let Some(replaced) = failures.iter().find(|failure| failure.kind == ErrorKind::LayoutReplaced) {
        return replaced.clone();
    }
    let reason = if failures.len() == shards { "all shards failed" } else { "Partial shards failure" };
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
