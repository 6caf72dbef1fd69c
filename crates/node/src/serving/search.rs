//! Runs the phases of a search on this node's copies.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{StreamExt, stream};
use skerry_dsl::{Explanation, Hit, SearchResponse};
use skerry_model::api::Figures;
use skerry_model::memory::Reservation;
use skerry_model::settings::Thresholds;
use skerry_model::{ApiError, ErrorKind, NodeId};
use skerry_search::{DocAddress, Interrupt, Plan, ShardContext, ShardResult, Statistics};

use super::Server;
use super::calls::{DescribeQuery, ExplainHit, FetchHits, GatherStatistics, HoldShards};
use super::calls::{PerShard, QueryShards, Search, SearchShard, SearchedShard};
use crate::request_span;
use crate::shards::{ShardError, ShardReader};
use crate::vitals::{SlowKind, SlowWork};

/// One search's view of one copy, which stays the same through both phases.
pub(super) struct OpenShard {
    pub search: Search,
    pub shard: SearchedShard,
    pub reader: ShardReader,
}

/// Stops a job once nobody waits for it, as when a client has hung up.
struct CancelOnDrop(Arc<Interrupt>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Server {
    pub(super) async fn search_shard(self: Arc<Self>, _: NodeId, call: SearchShard) -> PerShard<SearchResponse> {
        vec![self.open_and_run(call.search, call.shard, Self::query_then_fetch).await]
    }

    pub(super) async fn query_shards(self: Arc<Self>, from: NodeId, call: QueryShards) -> PerShard<ShardResult> {
        let QueryShards { search, shards } = call;
        self.a_few_at_once(shards.into_iter().map(|shard| self.query_and_hold(from, search.clone(), shard))).await
    }

    pub(super) async fn fetch_hits(self: Arc<Self>, from: NodeId, call: FetchHits) -> PerShard<Vec<Hit>> {
        let held = self.held.lock().release((from, call.search));
        let (server, shards) = (self.clone(), call.hits.len());
        let fetch_all = move || {
            let memory = Reservation::default();
            let fetch = |(ordinal, addresses): &(u32, Vec<DocAddress>)| {
                let expired = || ErrorKind::SearchContextMissing.because("the shard is no longer held for this search");
                let open = held.get(ordinal).ok_or_else(expired)?;
                let hits = server.fetch(open, addresses)?;
                memory.grow(hits.iter().filter_map(|hit| hit.source.as_ref()).map(|source| source.len()).sum())?;
                Ok(hits)
            };
            call.hits.iter().map(fetch).collect::<Vec<_>>()
        };
        let fetched = self.pools.search.run(fetch_all).await;
        let fetched = fetched.unwrap_or_else(|error| (0..shards).map(|_| Err(error.clone())).collect());
        fetched.into_iter().map(|hits| hits.map_err(ShardError::Failed)).collect()
    }

    pub(super) async fn gather_statistics(self: Arc<Self>, _: NodeId, call: GatherStatistics) -> PerShard<Statistics> {
        self.inspect(call.search, call.shards, |open, shard| Statistics::of(open.search.request.queries(), shard)).await
    }

    pub(super) async fn describe_query(self: Arc<Self>, _: NodeId, call: DescribeQuery) -> PerShard<String> {
        self.inspect(call.search, call.shards, |open, shard| {
            Ok(Plan::new(&open.shard.scope.apply(&open.search.request.query), shard, true)?.describe())
        })
        .await
    }

    pub(super) async fn explain_hit(
        self: Arc<Self>,
        _: NodeId,
        call: ExplainHit,
    ) -> PerShard<Option<(Explanation, Hit)>> {
        let ExplainHit { search, shard, id } = call;
        let explain = move |server: &Self, open: OpenShard, interrupt: &Interrupt| {
            let explain =
                |shard: &ShardContext| skerry_search::explain(&open.search.request, &open.shard.scope, shard, &id);
            server.run_phase(&open, interrupt, explain).map(|(explained, _)| explained)
        };
        vec![self.open_and_run(search, shard, explain).await]
    }

    pub(super) async fn hold_shards(self: Arc<Self>, _: NodeId, call: HoldShards) -> PerShard<()> {
        let readers = join_all(call.shards.iter().map(|&id| self.shards.reader(id))).await;
        let hold = |(&id, reader): (_, Result<_, ShardError>)| {
            Ok(self.contexts.lock().hold(&call.terms, id, reader?, Instant::now())?)
        };
        call.shards.iter().zip(readers).map(hold).collect()
    }

    async fn inspect<T: Send + 'static>(
        self: &Arc<Self>,
        search: Search,
        shards: Vec<SearchedShard>,
        look: fn(&OpenShard, &ShardContext) -> Result<T, ApiError>,
    ) -> PerShard<T> {
        let job = move |server: &Self, open: OpenShard, interrupt: &Interrupt| {
            server.run_phase(&open, interrupt, |shard| look(&open, shard)).map(|(found, _)| found)
        };
        self.a_few_at_once(shards.into_iter().map(|shard| self.open_and_run(search.clone(), shard, job))).await
    }

    /// So that one wide search neither fills the pool's queue nor starves the others.
    async fn a_few_at_once<F: Future>(&self, jobs: impl Iterator<Item = F>) -> Vec<F::Output> {
        stream::iter(jobs).buffered(self.pools.search.threads()).collect().await
    }

    /// The snapshot is held only once the job is done, so a search that was cancelled meanwhile leaves nothing.
    async fn query_and_hold(
        self: &Arc<Self>,
        from: NodeId,
        search: Search,
        shard: SearchedShard,
    ) -> Result<ShardResult, ShardError> {
        let (holder, ordinal) = ((from, search.id), shard.ordinal);
        let query = |server: &Self, open, interrupt: &Interrupt| Ok((server.query(&open, interrupt)?, open));
        let (result, open) = self.open_and_run(search, shard, query).await?;
        if result.has_hits() {
            self.held.lock().hold(holder, ordinal, open, Instant::now()).map_err(ShardError::Failed)?;
        }
        Ok(result)
    }

    async fn open_and_run<T: Send + 'static>(
        self: &Arc<Self>,
        search: Search,
        shard: SearchedShard,
        job: impl FnOnce(&Self, OpenShard, &Interrupt) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ShardError> {
        let reader = match search.context {
            Some((context, keep_alive)) => {
                self.contexts.lock().reader(context, shard.id, keep_alive, Instant::now())?
            }
            None => self.shards.reader(shard.id).await?,
        };
        let deadline = search.request.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let guard = CancelOnDrop(Arc::new(Interrupt::new(deadline)));
        let (server, open, interrupt) = (self.clone(), OpenShard { search, shard, reader }, guard.0.clone());
        self.pools.search.run(move || job(&server, open, &interrupt)).await.flatten().map_err(ShardError::Failed)
    }

    fn query_then_fetch(&self, open: OpenShard, interrupt: &Interrupt) -> Result<SearchResponse, ApiError> {
        let merged = skerry_search::merge(&open.search.request, vec![self.query(&open, interrupt)?])?;
        let mut fetched = BTreeMap::new();
        for (ordinal, addresses) in merged.page.addresses() {
            fetched.insert(ordinal, self.fetch(&open, &addresses)?);
        }
        Ok(merged.into_response(fetched, 1, Vec::new()))
    }

    fn query(&self, open: &OpenShard, interrupt: &Interrupt) -> Result<ShardResult, ApiError> {
        let query = |shard: &ShardContext| skerry_search::query_shard(&open.search.request, &open.shard.scope, shard);
        let mut figures = Figures { query_total: 1, ..Figures::default() };
        let (result, took) =
            self.run_phase(open, interrupt, |shard| self.results.answer(open, &mut figures, || query(shard)))?;
        figures.query_cancelled_total = u64::from(result.timed_out && open.search.request.timeout.is_none());
        self.count(open, Figures { query_micros: took.as_micros() as u64, ..figures });
        self.log_if_slow(open, SlowKind::Query, &open.reader.schema.settings.slow_log.query, took);
        Ok(result)
    }

    /// A search that ran out of time still gets the hits that it found, so nothing interrupts this.
    fn fetch(&self, open: &OpenShard, addresses: &[DocAddress]) -> Result<Vec<Hit>, ApiError> {
        let fetch =
            |shard: &ShardContext| skerry_search::fetch(&open.search.request, &open.shard.scope, shard, addresses);
        let (mut hits, took) = self.run_phase(open, &Interrupt::default(), fetch)?;
        for hit in hits.iter_mut().filter(|_| open.search.request.fetch.explain) {
            hit.details_mut().origin = Some((open.shard.id.number, self.control.node_id().to_string()));
        }
        self.count(open, Figures { fetch_total: 1, fetch_micros: took.as_micros() as u64, ..Figures::default() });
        self.log_if_slow(open, SlowKind::Fetch, &open.reader.schema.settings.slow_log.fetch, took);
        Ok(hits)
    }

    /// Also returns how long the phase took.
    fn run_phase<T>(
        &self,
        open: &OpenShard,
        interrupt: &Interrupt,
        phase: impl FnOnce(&ShardContext) -> Result<T, ApiError>,
    ) -> Result<(T, Duration), ApiError> {
        let OpenShard { search, shard, reader } = open;
        let (started, _span) = (Instant::now(), request_span(search.opaque_id.as_deref()).entered());
        let context = ShardContext {
            index_name: &shard.index_name,
            ordinal: shard.ordinal,
            snapshot: &reader.snapshot,
            schema: &reader.schema,
            now_ms: search.now_ms,
            statistics: search.statistics.as_deref(),
            interrupt,
        };
        // Decoders trust their input, so damage can also show as a panic.
        let result = catch_unwind(AssertUnwindSafe(|| phase(&context)))
            .unwrap_or_else(|_| Err(ErrorKind::Internal.because("the search panicked: see the node's log")));
        if result.as_ref().is_err_and(|error| error.kind == ErrorKind::Internal) {
            self.look_for_damage(open);
        }
        interrupt.check()?;
        Ok((result?, started.elapsed()))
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

    fn log_if_slow(
        &self,
        OpenShard { search, shard, .. }: &OpenShard,
        kind: SlowKind,
        limits: &Thresholds,
        took: Duration,
    ) {
        if let Some(severity) = limits.severity(took) {
            let (index, source, opaque_id) = (&shard.index_name, &search.text, &search.opaque_id);
            self.shards.slow_log().record(
                SlowWork { index, shard: shard.id.number, kind, source, opaque_id },
                took,
                severity,
            );
        }
    }

    fn count(&self, open: &OpenShard, figures: Figures) {
        self.search_figures.lock().entry(open.shard.id).or_default().add(figures, &open.search.request.stats_groups);
    }
}
