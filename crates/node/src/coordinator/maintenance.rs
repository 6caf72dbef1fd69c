//! Requests that concern every copy of some indices: refresh, flush, merging and statistics.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use skerry_cluster::state::{ClusterState, CopyStatus, IndexRecord};
use skerry_dsl::ShardSummary;
use skerry_model::api::{CopyPreference, ExpandWildcards, Figures, IndexSelector, Purpose};
use skerry_model::{ApiError, NodeId, ShardId};
use skerry_transport::{Call, CallError};
use tokio::time::timeout;

use super::allocation::copy_report;
use super::copies::has_serving_copy;
use super::indices::describe_all;
use super::reads::{Setback, per_shard};
use super::resolve::Resolver;
use super::{READ_PATIENCE, is_replaced, located};
use crate::Node;
use crate::reports::{ClusterView, IndexStats, StatsResponse};
use crate::serving::calls::{
    ClearCaches, DescribeCopies, FlushShards, MeasureCopies, MergeShards, PerShard, RefreshShards,
};
use crate::shards::MergeGoal;

/// Some indices, as one state shows them.
struct Selection {
    state: Arc<ClusterState>,
    indices: Vec<Arc<IndexRecord>>,
}

/// As in Elasticsearch, the summaries count copies, and one that is unassigned neither succeeds nor fails.
impl Node {
    pub async fn refresh(&self, indices: &IndexSelector) -> Result<ShardSummary, ApiError> {
        let selection = self.select(indices, Purpose::Maintain).await?;
        let shards = selection.serving_shards();
        let results: HashMap<_, _> = shards.iter().copied().zip(self.refresh_shards(&shards).await).collect();
        Ok(selection.summarise(|shard, _| results.get(&shard).cloned()))
    }

    pub(super) async fn refresh_shards(&self, shards: &[ShardId]) -> Vec<Result<(), ApiError>> {
        let ask =
            |node, positions: &[usize]| self.ask(node, RefreshShards(positions.iter().map(|&at| shards[at]).collect()));
        let answers = self.read(&CopyPreference::OnlyPrimary).from(shards, ask).await;
        // A new layout serves all that was acknowledged before it took over.
        answers.into_iter().map(|answer| if is_replaced(&answer) { Ok(()) } else { answer.map(drop) }).collect()
    }

    /// A replica can flush only the segments that it has been sent, so a refresh comes first.
    pub async fn flush(&self, indices: &IndexSelector) -> Result<ShardSummary, ApiError> {
        let selection = self.select(indices, Purpose::Maintain).await?;
        let shards = selection.serving_shards();
        let refreshed: HashMap<_, _> = shards.iter().copied().zip(self.refresh_shards(&shards).await).collect();
        let flushed = self.on_every_copy(&selection, FlushShards).await;
        Ok(selection
            .summarise(|shard, node| Some(refreshed.get(&shard)?.clone().and(flushed.get(&(shard, node))?.clone()))))
    }

    pub async fn force_merge(&self, indices: &IndexSelector, goal: MergeGoal) -> Result<ShardSummary, ApiError> {
        let selection = self.select(indices, Purpose::Maintain).await?;
        let shards = selection.serving_shards();
        let ask = |node, positions: &[usize]| {
            self.ask(node, MergeShards(positions.iter().map(|&at| shards[at]).collect(), goal))
        };
        let answers = self.read(&CopyPreference::OnlyPrimary).from(&shards, ask).await;
        let merged: HashMap<_, _> = shards.iter().zip(answers).collect();
        // The flush is what lets the old segments' files go.
        let flushed = self.on_every_copy(&selection, FlushShards).await;
        Ok(selection
            .summarise(|shard, node| Some(merged.get(&shard)?.clone().and(flushed.get(&(shard, node))?.clone()))))
    }

    pub async fn clear_caches(&self, indices: &IndexSelector) -> Result<ShardSummary, ApiError> {
        let selection = self.select(indices, Purpose::Maintain).await?;
        let cleared = self.on_every_copy(&selection, ClearCaches).await;
        Ok(selection.summarise(|shard, node| cleared.get(&(shard, node)).cloned()))
    }

    async fn on_every_copy<C: Call<Reply = PerShard<()>>>(
        &self,
        selection: &Selection,
        call: fn(Vec<ShardId>) -> C,
    ) -> HashMap<(ShardId, NodeId), Result<(), ApiError>> {
        let calls = selection.active_copies().into_iter().map(|(node, shards)| async move {
            let results = per_shard(self.ask(node, call(shards.clone())).await, shards.len());
            shards
                .into_iter()
                .zip(results)
                .map(move |(shard, result)| ((shard, node), result.map_err(Setback::into_error)))
        });
        join_all(calls).await.into_iter().flatten().collect()
    }

    /// [`stats`](Self::stats) with each copy's details. A node that does not answer leaves its copies without.
    pub async fn copy_details(&self, indices: &IndexSelector) -> Result<StatsResponse, ApiError> {
        let (mut stats, state) = (self.stats(indices).await?, self.0.control.state());
        let uuids: BTreeSet<_> = stats.indices.iter().map(|it| it.index.uuid).collect();
        let copies = stats.indices.iter().flat_map(|it| &it.copies);
        let nodes: BTreeSet<_> = copies.filter_map(|copy| Some(copy.node.as_ref()?.id)).collect();
        let calls = nodes.iter().map(|&node| timeout(READ_PATIENCE, self.ask(node, DescribeCopies(uuids.clone()))));
        let replies = join_all(calls).await.into_iter().map(|reply| reply.into_iter().flatten().flatten().collect());
        let mut details: HashMap<_, HashMap<_, _>> = nodes.into_iter().zip(replies).collect();
        for IndexStats { index, copies, .. } in &mut stats.indices {
            for copy in copies {
                let shard = state.indices.get(&index.uuid).map(|record| record.shard_id(copy.shard));
                copy.details = copy.node.as_ref().and_then(|node| details.get_mut(&node.id)?.remove(&shard?));
            }
        }
        Ok(stats)
    }

    /// Also serves `_cat/indices` and `_cat/shards`.
    pub async fn stats(&self, indices: &IndexSelector) -> Result<StatsResponse, ApiError> {
        let selection = self.select(indices, Purpose::Monitor).await?;
        let measurements = selection.active_copies().into_iter().map(|(node, shards)| self.measure_on(node, shards));
        let measured: HashMap<_, _> = join_all(measurements).await.into_iter().collect();
        let figures = |shard, node| match measured.get(&node)? {
            Ok(copies) => copies.get(&shard).copied().map(Ok),
            Err(error) => Some(Err(error.clone())),
        };
        let shards = selection.summarise(|shard, node| Some(figures(shard, node)?.map(drop)));
        Ok(StatsResponse { shards, indices: selection.report(|shard, node| figures(shard, node)?.ok()) })
    }

    pub async fn cluster_view(&self, indices: &IndexSelector) -> Result<ClusterView, ApiError> {
        let selection = self.select(&indices.expanding(ExpandWildcards::ALL), Purpose::Monitor).await?;
        let ClusterState { epoch, version, .. } = *selection.state;
        Ok(ClusterView { epoch: epoch.0, version, indices: selection.report(|_, _| None) })
    }

    pub(super) async fn measure_on(
        &self,
        node: NodeId,
        shards: Vec<ShardId>,
    ) -> (NodeId, Result<HashMap<ShardId, Figures>, ApiError>) {
        let indices: BTreeSet<_> = shards.iter().map(|shard| shard.index).collect();
        let reply = timeout(READ_PATIENCE, self.ask(node, MeasureCopies(indices))).await;
        let reply = reply.unwrap_or_else(|_| Err(CallError::Unknown("the node did not answer in time".to_owned())));
        let copies = reply.map_err(|error| Setback::from(error).into_error());
        (node, copies.map(|copies| copies.into_iter().map(|copy| (copy.shard, copy.figures)).collect()))
    }

    async fn select(&self, indices: &IndexSelector, purpose: Purpose) -> Result<Selection, ApiError> {
        let state = self.current_state().await?;
        Ok(Selection { indices: self.resolver(&state).indices(indices, purpose)?, state })
    }
}

impl Selection {
    fn report(&self, figures: impl Fn(ShardId, NodeId) -> Option<Figures>) -> Vec<IndexStats> {
        let copy = |(shard, status): (ShardId, CopyStatus)| {
            copy_report(&self.state, shard, status, status.node.and_then(|node| figures(shard, node)))
        };
        let stats = |(record, index): (&Arc<IndexRecord>, _)| {
            let health = self.state.index_health(record).status;
            IndexStats { index, health, copies: self.copies(record).map(copy).collect() }
        };
        // No report of figures shows an alias.
        let described = describe_all(Resolver { state: &self.state, permit: None }, &self.indices);
        self.indices.iter().zip(described).map(stats).collect()
    }

    fn serving_shards(&self) -> Vec<ShardId> {
        let shards = self.indices.iter().flat_map(|index| index.shards());
        shards.map(|(id, _)| id).filter(|&id| has_serving_copy(&self.state, id)).collect()
    }

    fn copies(&self, index: &IndexRecord) -> impl Iterator<Item = (ShardId, CopyStatus)> {
        let statuses = move |shard| self.state.copy_statuses(index, shard).into_iter();
        index.shards().flat_map(move |(id, shard)| statuses(shard).map(move |status| (id, status)))
    }

    fn active_copies(&self) -> BTreeMap<NodeId, Vec<ShardId>> {
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for (shard, status) in self.indices.iter().flat_map(|index| self.copies(index)) {
            if let Some(node) = active_node(status) {
                by_node.entry(node).or_default().push(shard);
            }
        }
        by_node
    }

    fn summarise(&self, result: impl Fn(ShardId, NodeId) -> Option<Result<(), ApiError>>) -> ShardSummary {
        let mut summary = ShardSummary::default();
        for index in &self.indices {
            for (shard, status) in self.copies(index) {
                summary.total += 1;
                match active_node(status).and_then(|node| result(shard, node)) {
                    Some(Ok(())) => summary.successful += 1,
                    Some(Err(error)) => summary.failures.push(located(error, index, shard)),
                    None => {}
                }
            }
        }
        summary
    }
}

fn active_node(status: CopyStatus) -> Option<NodeId> {
    status.node.filter(|_| status.state.is_active())
}
