//! Runs the phases of a search on this node's copies.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, stream};
use skerry_dsl::{SearchResponse, ShardSummary};
use skerry_model::api::Figures;
use skerry_model::{ApiError, ErrorKind, NodeId, ShardId};
use skerry_search::{DocAddress, Fetched, ShardContext, ShardResult};

use super::Server;
use super::calls::{FetchHits, PerShard, QueryShards, Search, SearchShard, SearchedShard};
use crate::shards::{ShardError, ShardReader};

/// One search's view of one copy, which stays the same through both phases.
pub(super) struct OpenShard {
    search: Search,
    shard: SearchedShard,
    reader: ShardReader,
}

impl Server {
    pub(super) async fn search_shard(self: Arc<Self>, _: NodeId, call: SearchShard) -> PerShard<SearchResponse> {
        vec![self.open_and_run(call.search, call.shard, |server, open| server.query_then_fetch(&open)).await]
    }

    /// Few shards run at once, so that one wide search neither fills the pool's queue nor starves the others.
    pub(super) async fn query_shards(self: Arc<Self>, from: NodeId, call: QueryShards) -> PerShard<ShardResult> {
        let QueryShards { search, shards } = call;
        let queries = shards.into_iter().map(|shard| self.query_and_hold(from, search.clone(), shard));
        stream::iter(queries).buffered(self.pools.search.threads()).collect().await
    }

    pub(super) async fn fetch_hits(self: Arc<Self>, from: NodeId, call: FetchHits) -> PerShard<Vec<Fetched>> {
        let held = self.held.lock().release((from, call.search));
        let (server, shards) = (self.clone(), call.hits.len());
        let fetch_all = move || {
            let fetch = |(ordinal, addresses): &(u32, Vec<DocAddress>)| {
                let expired = || ErrorKind::SearchContextMissing.because("the shard is no longer held for this search");
                let open = held.get(ordinal).ok_or_else(expired)?;
                server.fetch(open, addresses)
            };
            call.hits.iter().map(fetch).collect::<Vec<_>>()
        };
        let fetched = self.pools.search.run(fetch_all).await;
        let fetched = fetched.unwrap_or_else(|error| (0..shards).map(|_| Err(error.clone())).collect());
        fetched.into_iter().map(|hits| hits.map_err(ShardError::Failed)).collect()
    }

    /// The snapshot is held only once the job is done, so a search that was cancelled meanwhile leaves nothing.
    async fn query_and_hold(
        self: &Arc<Self>,
        from: NodeId,
        search: Search,
        shard: SearchedShard,
    ) -> Result<ShardResult, ShardError> {
        let (holder, ordinal) = ((from, search.id), shard.ordinal);
        let (result, open) = self.open_and_run(search, shard, |server, open| Ok((server.query(&open)?, open))).await?;
        if result.has_hits() {
            self.held.lock().hold(holder, ordinal, open, Instant::now()).map_err(ShardError::Failed)?;
        }
        Ok(result)
    }

    async fn open_and_run<T: Send + 'static>(
        self: &Arc<Self>,
        search: Search,
        shard: SearchedShard,
        job: fn(&Server, OpenShard) -> Result<T, ApiError>,
    ) -> Result<T, ShardError> {
        let reader = self.shards.reader(shard.id).await?;
        let (server, open) = (self.clone(), OpenShard { search, shard, reader });
        self.pools.search.run(move || job(&server, open)).await.flatten().map_err(ShardError::Failed)
    }

    fn query_then_fetch(&self, open: &OpenShard) -> Result<SearchResponse, ApiError> {
        let merged = skerry_search::merge(&open.search.request, vec![self.query(open)?])?;
        let mut fetched = BTreeMap::new();
        for (ordinal, addresses) in merged.addresses() {
            fetched.insert(ordinal, self.fetch(open, &addresses)?);
        }
        Ok(merged.into_response(fetched, ShardSummary { total: 1, successful: 1, ..ShardSummary::default() }, 0))
    }

    fn query(&self, open: &OpenShard) -> Result<ShardResult, ApiError> {
        let (result, query_micros) =
            self.run_phase(open, |shard| skerry_search::query_shard(&open.search.request, shard))?;
        self.count(open.shard.id, Figures { query_total: 1, query_micros, ..Figures::default() });
        Ok(result)
    }

    fn fetch(&self, open: &OpenShard, addresses: &[DocAddress]) -> Result<Vec<Fetched>, ApiError> {
        let (hits, fetch_micros) =
            self.run_phase(open, |shard| skerry_search::fetch(&open.search.request, shard, addresses))?;
        self.count(open.shard.id, Figures { fetch_total: 1, fetch_micros, ..Figures::default() });
        Ok(hits)
    }

    /// Also returns how many microseconds the phase took.
    fn run_phase<T>(
        &self,
        open: &OpenShard,
        phase: impl FnOnce(&ShardContext) -> Result<T, ApiError>,
    ) -> Result<(T, u64), ApiError> {
        let OpenShard { search, shard, reader } = open;
        let started = Instant::now();
        let context = ShardContext {
            index_name: &shard.index_name,
            ordinal: shard.ordinal,
            snapshot: &reader.snapshot,
            schema: &reader.schema,
            now_ms: search.now_ms,
        };
        // Decoders trust their input, so damage can also show as a panic.
        let result = catch_unwind(AssertUnwindSafe(|| phase(&context)))
            .unwrap_or_else(|_| Err(ErrorKind::Internal.because("the search panicked: see the node's log")));
        if result.as_ref().is_err_and(|error| error.kind == ErrorKind::Internal) {
            self.look_for_damage(open);
        }
        Ok((result?, started.elapsed().as_micros() as u64))
    }

    /// A search that fails for no fault of its own may have met damaged files. Only their checksums can tell.
    fn look_for_damage(&self, open: &OpenShard) {
        let Some(_turn) = self.verifying.try_lock() else { return };
        if let Err(error) = open.reader.snapshot.verify()
            && error.is_damage()
        {
            self.shards.report_damage(open.shard.id, error.to_string());
        }
    }

    fn count(&self, shard: ShardId, figures: Figures) {
        *self.search_figures.lock().entry(shard).or_default() += figures;
    }
}
