//! Scrolls and points in time: searches of snapshots that nodes hold for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::future::join_all;
use skerry_dsl::{PointInTime, SearchRequest, SearchResponse, ShardSummary, TrackTotalHits};
use skerry_model::api::{Preference, Purpose, SearchScope};
use skerry_model::units::format_duration;
use skerry_model::{ApiError, ErrorKind, NodeId};
use skerry_search::Ranked;
use skerry_transport::Call;

use super::run::{Run, check_failures, locate};
use super::{ids_of, pick, sum_statistics};
use crate::Node;
use crate::coordinator::across_reshards;
use crate::coordinator::in_request_order;
use crate::coordinator::reads::{Answers, Setback, per_shard};
use crate::serving::calls::{AdvanceContext, GatherStatistics, HoldShards, KeepRecord, LoadRecord, PerShard};
use crate::serving::calls::{QueryShards, ReleaseContexts, Search, SearchId, SearchedShard};
use crate::serving::contexts::{ContextId, ContextRecord, Scroll, Terms, missing};

/// What a client holds: the node that keeps a context's record, and the context's id.
#[derive(Clone, Copy)]
struct Handle {
    home: NodeId,
    id: ContextId,
}

impl Handle {
    fn encode(self) -> String {
        URL_SAFE_NO_PAD.encode([&self.home.0.to_be_bytes()[..], self.id.as_bytes()].concat())
    }

    fn decode(text: &str) -> Result<Self, ApiError> {
        let decoded = URL_SAFE_NO_PAD.decode(text).ok().and_then(|bytes| {
            let (home, id) = bytes.split_first_chunk()?;
            Some(Self { home: NodeId(u64::from_be_bytes(*home)), id: ContextId::from_slice(id).ok()? })
        });
        decoded.ok_or_else(|| illegal(format!("Cannot parse the id of a scroll or a point in time: [{text:.100}]")))
    }
}

/// Releases a context on some nodes when it is dropped, unless a client was given its id.
struct Unclaimed<'a> {
    node: &'a Node,
    id: ContextId,
    holders: parking_lot::Mutex<BTreeSet<NodeId>>,
}

impl Drop for Unclaimed<'_> {
    fn drop(&mut self) {
        let (node, id, holders) = (self.node.clone(), self.id, std::mem::take(self.holders.get_mut()));
        if let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| !holders.is_empty()) {
            runtime.spawn(async move { node.release_on(holders, ReleaseContexts::One(id)).await });
        }
    }
}

impl Node {
    /// Returns the first page of a scroll, with its id. Every page comes from the shards as they are now.
    pub async fn open_scroll(
        &self,
        scope: &SearchScope,
        request: Arc<SearchRequest>,
        keep_alive: Option<Duration>,
    ) -> Result<SearchResponse, ApiError> {
        let started = Instant::now();
        let request = self.prepare(scope, request, true).await?;
        let (mut record, unclaimed) = across_reshards(|| self.hold(scope, Some(&request), keep_alive)).await?;
        let first = SearchRequest { track_total_hits: TrackTotalHits::All, ..(*request).clone() };
        let mut search = Search { context: Some((record.terms.id, None)), ..self.new_search(scope, Arc::new(first)) };
        self.share_statistics(&record, &mut search).await;
        let (mut response, mut last_hits) = self.search_held(&record, &search, scope.allow_partial_results).await?;

        record.shards.iter_mut().for_each(|shard| shard.scope.after = last_hits.remove(&shard.ordinal));
        let (aggregations, suggest, track_total_hits) = (Vec::new(), Vec::new(), TrackTotalHits::Off);
        search.request = Arc::new(SearchRequest { aggregations, suggest, track_total_hits, ..(*request).clone() });
        let (total, max_score) = (response.hits.total, response.hits.max_score);
        record.scroll = Some(Scroll { search, allow_partial_results: scope.allow_partial_results, total, max_score });
        response.scroll_id = Some(self.keep(record, unclaimed).await?.encode());
        response.took_ms = self.count_search(started);
        Ok(response)
    }

    /// The next page, which is empty at the end. `keep_alive` replaces the time for which the scroll is kept unused.
    pub async fn continue_scroll(&self, id: &str, keep_alive: Option<Duration>) -> Result<SearchResponse, ApiError> {
        let (started, handle) = (Instant::now(), Handle::decode(id)?);
        self.check_keep_alive(keep_alive)?;
        let as_search = |error: ApiError| match error.kind {
            ErrorKind::SearchContextMissing => {
                ErrorKind::SearchPhaseExecution.because("all shards failed").caused_by(error)
            }
            _ => error,
        };
        let record = self.load_readable(handle).await.map_err(as_search)?;
        let scroll =
            record.scroll.as_ref().ok_or_else(|| illegal("the id is that of a point in time, not of a scroll"))?;
        let search = Search {
            context: Some((handle.id, keep_alive)),
            opaque_id: self.opaque_id().cloned(),
            ..scroll.search.clone()
        };
        let (mut response, last_hits) = self.search_held(&record, &search, scroll.allow_partial_results).await?;
        self.ask(handle.home, AdvanceContext { context: handle.id, keep_alive, last_hits })
            .await
            .map_err(|_| missing())?;
        (response.hits.total, response.hits.max_score) = (scroll.total, scroll.max_score);
        (response.scroll_id, response.took_ms) = (Some(id.to_owned()), self.count_search(started));
        Ok(response)
    }

    /// Returns its id, which searches name in [`SearchRequest::point_in_time`].
    pub async fn open_point_in_time(
        &self,
        scope: &SearchScope,
        keep_alive: Duration,
    ) -> Result<(String, ShardSummary), ApiError> {
        let (record, unclaimed) = across_reshards(|| self.hold(scope, None, Some(keep_alive))).await?;
        let (total, failures) = (record.shards.len() as u32, failures_of(&record));
        let shards = ShardSummary { total, successful: total - failures.len() as u32, skipped: 0, failures };
        Ok((self.keep(record, unclaimed).await?.encode(), shards))
    }

    /// Closes a scroll or a point in time. Returns how many shards that freed, or `None` if there is no such context.
    pub async fn close_context(&self, id: &str) -> Result<Option<u32>, ApiError> {
        let handle = Handle::decode(id)?;
        let Some(record) = self.load(handle).await else { return Ok(None) };
        let holders = record.holders.values().flatten().copied().chain([handle.home]).collect();
        Ok(Some(self.release_on(holders, ReleaseContexts::One(handle.id)).await))
    }

    /// Closes all the caller's scrolls, and returns how many shards that freed.
    pub async fn close_scrolls(&self) -> u32 {
        let nodes = self.0.control.state().live_nodes().map(|(id, _)| id).collect();
        self.release_on(nodes, ReleaseContexts::Scrolls(self.owner())).await
    }

    pub(super) async fn search_point_in_time(
        &self,
        scope: &SearchScope,
        request: Arc<SearchRequest>,
        PointInTime { id, keep_alive }: PointInTime,
    ) -> Result<SearchResponse, ApiError> {
        if !scope.indices.expressions.is_empty()
            || !scope.routing.is_empty()
            || scope.preference != Preference::default()
        {
            let reason =
                "Validation Failed: 1: [indices], [routing] and [preference] cannot be used with point in time;";
            return Err(ErrorKind::Validation.because(reason));
        }
        self.check_keep_alive(keep_alive)?;
        let handle = Handle::decode(&id)?;
        let mut record = self.load_readable(handle).await?;
        if record.scroll.is_some() {
            return Err(illegal("the id is that of a scroll, not of a point in time"));
        }
        if keep_alive.is_some() {
            let advance = AdvanceContext { context: handle.id, keep_alive, last_hits: BTreeMap::new() };
            self.ask(handle.home, advance).await.map_err(|_| missing())?;
        }
        self.apply_request(&self.0.control.state(), scope, &request, &mut record.shards)?;
        let mut search = Search { context: Some((handle.id, keep_alive)), ..self.new_search(scope, request) };
        self.share_statistics(&record, &mut search).await;
        let (response, _) = self.search_held(&record, &search, scope.allow_partial_results).await?;
        Ok(SearchResponse { point_in_time_id: Some(id), ..response })
    }

    /// Has one copy of each shard hold its snapshot, for a `scroll` or else for a point in time.
    async fn hold(
        &self,
        scope: &SearchScope,
        scroll: Option<&SearchRequest>,
        keep_alive: Option<Duration>,
    ) -> Result<(ContextRecord, Unclaimed<'_>), ApiError> {
        self.check_keep_alive(keep_alive)?;
        let (state, read) = (self.state_for_searching(scope).await?, self.read(&scope.preference.copies));
        let mut shards = self.searched_shards(&state, &read, scope).await?;
        scroll.map_or(Ok(()), |request| self.apply_request(&state, scope, request, &mut shards))?;
        let names =
            self.resolver(&state).names(&scope.indices, Purpose::Read)?.into_iter().map(str::to_owned).collect();
        let settings = state.catalog.settings.effective();
        let terms = Terms {
            id: ContextId::new_v4(),
            owner: self.owner(),
            is_scroll: scroll.is_some(),
            keep_alive: keep_alive.unwrap_or(settings.default_keep_alive),
            max_open: if scroll.is_some() { settings.max_open_scrolls } else { settings.max_open_points_in_time },
        };
        let unclaimed = Unclaimed { node: self, id: terms.id, holders: Default::default() };
        let ask = |node, at: &[usize]| {
            unclaimed.holders.lock().insert(node);
            self.ask(node, HoldShards { terms: terms.clone(), shards: at.iter().map(|&at| shards[at].id).collect() })
        };
        let answers = read.from(&ids_of(&shards), ask).await;
        let holders = shards.iter().zip(answers).map(|(shard, answer)| (shard.ordinal, answer.map(|(node, ())| node)));
        let record =
            ContextRecord { terms, names: Arc::new(names), holders: Arc::new(holders.collect()), shards, scroll: None };
        check_failures(&failures_of(&record), record.shards.len(), scope.allow_partial_results)?;
        Ok((record, unclaimed))
    }

    /// The record goes to a node that the context needs anyway, so that it outlives this one.
    async fn keep(&self, record: ContextRecord, mut unclaimed: Unclaimed<'_>) -> Result<Handle, ApiError> {
        let (here, id) = (self.0.control.node_id(), record.terms.id);
        let holders: BTreeSet<_> = record.holders.values().flatten().copied().collect();
        let home = holders.first().copied().filter(|_| !holders.contains(&here)).unwrap_or(here);
        self.ask(home, KeepRecord(record)).await.map_err(|error| Setback::from(error).into_error())??;
        unclaimed.holders.get_mut().retain(|node| !holders.contains(node) && *node != home);
        Ok(Handle { home, id })
    }

    /// Another caller's context is as good as absent.
    async fn load(&self, handle: Handle) -> Option<ContextRecord> {
        let is_known = handle.home == self.0.control.node_id() || self.0.control.state().is_live(handle.home);
        let record = if is_known { self.ask(handle.home, LoadRecord(handle.id)).await.ok()? } else { None };
        record.filter(|record| record.terms.owner == self.owner())
    }

    async fn load_readable(&self, handle: Handle) -> Result<ContextRecord, ApiError> {
        let (record, state) = (self.load(handle).await.ok_or_else(missing)?, self.0.control.state());
        record.names.iter().try_for_each(|name| self.resolver(&state).check(name, Purpose::Read))?;
        Ok(record)
    }

    async fn share_statistics(&self, record: &ContextRecord, search: &mut Search) {
        if search.request.shares_statistics {
            let answers =
                self.ask_holders(record, |_, shards| GatherStatistics { search: search.clone(), shards }).await;
            search.statistics = Some(sum_statistics(answers));
        }
    }

    /// Also returns the last hit of each shard that gave the page some.
    async fn search_held(
        &self,
        record: &ContextRecord,
        search: &Search,
        allow_partial: bool,
    ) -> Result<(SearchResponse, BTreeMap<u32, Ranked>), ApiError> {
        let mut run = Run::new(self, Search { id: SearchId(fastrand::u64(..)), ..search.clone() }, &record.shards);
        let answers = self.ask_holders(record, |node, shards| QueryShards { search: run.visiting(node), shards }).await;
        let merged = run.merge(answers, allow_partial).await?;
        let (mut last_hits, fetched) = (merged.page.last_hits(), run.fetch(&merged, None).await);
        run.check(&merged, &fetched, allow_partial)?;
        // The hits that could not be fetched are offered again on the next page.
        last_hits.retain(|ordinal, _| fetched.contains_key(ordinal));
        Ok((merged.into_response(fetched, record.shards.len(), std::mem::take(&mut run.failures)), last_hits))
    }

    /// One call for each node that holds some of the record's shards. No other copy can stand in for one.
    async fn ask_holders<T, C: Call<Reply = PerShard<T>>>(
        &self,
        record: &ContextRecord,
        call: impl Fn(NodeId, Vec<SearchedShard>) -> C,
    ) -> Answers<T> {
        let (state, mut by_node, mut answers) = (self.0.control.state(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (position, shard) in record.shards.iter().enumerate() {
            match &record.holders[&shard.ordinal] {
                Ok(_) if state.is_deleted(shard.id.index) => answers.push((position, Err(missing()))),
                Ok(node) => by_node.entry(*node).or_default().push(position),
                Err(error) => answers.push((position, Err(error.clone()))),
            }
        }
        let replies =
            join_all(by_node.iter().map(|(&node, at)| self.ask(node, call(node, pick(&record.shards, at))))).await;
        for ((node, positions), reply) in by_node.into_iter().zip(replies) {
            let replies = per_shard(reply, positions.len()).into_iter();
            answers.extend(
                positions.into_iter().zip(replies.map(|it| it.map(|it| (node, it)).map_err(Setback::into_error))),
            );
        }
        in_request_order(answers)
    }

    async fn release_on(&self, nodes: BTreeSet<NodeId>, which: ReleaseContexts) -> u32 {
        join_all(nodes.into_iter().map(|node| self.ask(node, which.clone()))).await.into_iter().flatten().sum()
    }

    fn check_keep_alive(&self, keep_alive: Option<Duration>) -> Result<(), ApiError> {
        let limit = self.0.control.state().catalog.settings.effective().max_keep_alive;
        let Some(asked) = keep_alive.filter(|&asked| asked > limit) else { return Ok(()) };
        let (asked, limit) = (format_duration(asked), format_duration(limit));
        Err(illegal(format!(
            "Keep alive for request ({asked}) is too large. It must be less than ({limit}). This limit can be set by \
             changing the [search.max_keep_alive] cluster level setting."
        )))
    }
}

fn failures_of(record: &ContextRecord) -> Vec<ApiError> {
    record
        .shards
        .iter()
        .filter_map(|shard| Some(locate(shard, record.holders[&shard.ordinal].clone().err()?)))
        .collect()
}

fn illegal(reason: impl Into<String>) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}
