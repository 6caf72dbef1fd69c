//! The other end of [`crate::coordinator`]: answers its calls from this node's shard copies.

mod cache;
pub(crate) mod calls;
pub(crate) mod contexts;
mod figures;
mod held;
mod search;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use parking_lot::Mutex;
use skerry_model::api::CopyStats;
use skerry_model::log::StoredDocument;
use skerry_model::memory::{DOCUMENTS, REQUEST_MEMORY, Reservation};
use skerry_model::{ApiError, NodeId, ShardId};
use skerry_transport::{Call, Transport};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use self::cache::ResultCache;
use self::calls::{
    AdvanceContext, ClearCaches, DescribeCopies, FlushShards, GetDocuments, KeepRecord, LoadRecord, MeasureCopies,
    MergeShards, PerShard, Ping, RefreshShards, ReleaseSearch,
};
use self::contexts::Contexts;
use self::figures::SearchFigures;
use self::held::Held;
use self::search::OpenShard;
use crate::control::Control;
use crate::pools::Pools;
use crate::request_span;
use crate::shards::{CopyDetails, ShardError, ShardReader, ShardWrite, ShardWritten, Shards};

const UPKEEP_INTERVAL: Duration = Duration::from_secs(10);

struct Server {
    control: Control,
    shards: Shards,
    pools: Pools,
    held: Mutex<Held<OpenShard>>,
    contexts: Mutex<Contexts<ShardReader>>,
    results: ResultCache,
    /// What searches have cost each copy. The copies count everything else themselves.
    search_figures: Mutex<HashMap<ShardId, SearchFigures>>,
    /// Held while a copy is checked for damage, so that failing searches cannot occupy the pool with checks.
    verifying: Mutex<()>,
}

/// Registers the handlers. The task that it returns tidies up after searches.
pub(crate) fn start(transport: &Transport, control: Control, shards: Shards, pools: Pools) -> AbortOnDropHandle<()> {
    let (held, search_figures, verifying) = (Mutex::new(Held::new()), Mutex::default(), Mutex::default());
    let (contexts, results) = (Mutex::new(Contexts::new()), ResultCache::new());
    let server = Arc::new(Server { control, shards, pools, held, contexts, results, search_figures, verifying });

    serve(transport, &server, Server::write);
    serve(transport, &server, async |server, _, call: GetDocuments| server.get(call).await);
    serve(transport, &server, async |server, _, RefreshShards(ids)| {
        join_all(ids.into_iter().map(|id| server.shards.refresh(id))).await
    });
    serve(transport, &server, async |server, _, FlushShards(ids)| {
        join_all(ids.into_iter().map(|id| server.shards.flush(id))).await
    });
    serve(transport, &server, async |server, _, call: MeasureCopies| server.measure(&call));
    serve(transport, &server, async |server, _, call: DescribeCopies| server.describe(&call));
    serve(transport, &server, async |server, _, MergeShards(ids, goal)| {
        // One at a time, since each needs room for a second copy of its shard.
        let mut results = Vec::new();
        for id in ids {
            results.push(server.shards.force_merge(id, goal).await);
        }
        results
    });
    serve(transport, &server, async |server, _, ClearCaches(ids)| {
        server.results.forget(&ids);
        skerry_search::clear_filter_cache();
        vec![Ok(()); ids.len()]
    });
    serve(transport, &server, Server::search_shard);
    serve(transport, &server, Server::query_shards);
    serve(transport, &server, Server::fetch_hits);
    serve(transport, &server, Server::gather_statistics);
    serve(transport, &server, Server::explain_hit);
    serve(transport, &server, Server::describe_query);
    serve(transport, &server, Server::hold_shards);
    serve(transport, &server, async |server, _, KeepRecord(record)| {
        server.contexts.lock().keep(record, Instant::now())
    });
    serve(transport, &server, async |server, _, LoadRecord(id)| server.contexts.lock().record(id, Instant::now()));
    serve(transport, &server, async |server, _, call: AdvanceContext| {
        server.contexts.lock().advance(call, Instant::now())
    });
    serve(transport, &server, async |server, _, call| {
        let released = server.contexts.lock().release(&call);
        released.len() as u32
    });
    transport.on_call(async |_, Ping| ());
    let releasing = server.clone();
    transport.on_message(move |from, ReleaseSearch(search)| {
        let released = releasing.held.lock().release((from, search));
        drop(released);
    });

    AbortOnDropHandle::new(tokio::spawn(server.keep_tidy()))
}

fn serve<C: Call, F>(
    transport: &Transport,
    server: &Arc<Server>,
    handler: impl Fn(Arc<Server>, NodeId, C) -> F + Send + Sync + 'static,
) where
    F: Future<Output = C::Reply> + Send + 'static,
{
    let server = server.clone();
    transport.on_call(move |from, call| handler(server.clone(), from, call));
}

impl Server {
    async fn write(self: Arc<Self>, from: NodeId, write: ShardWrite) -> Result<ShardWritten, ShardError> {
        // This node's own clients have drawn on the budget already.
        let _memory = (from != self.control.node_id()).then(|| reserve_for(&write)).transpose()?;
        let span = request_span(write.opaque_id.as_deref());
        self.shards.write(write).instrument(span).await
    }

    async fn get(&self, call: GetDocuments) -> PerShard<Vec<Option<StoredDocument>>> {
        join_all(call.ids.into_iter().map(|(shard, ids)| self.shards.get(shard, ids, call.realtime))).await
    }

    fn measure(&self, MeasureCopies(indices): &MeasureCopies) -> Vec<CopyStats> {
        let mut copies = self.shards.stats();
        copies.retain(|copy| indices.contains(&copy.shard.index));
        let searches = self.search_figures.lock();
        for copy in &mut copies {
            copy.figures += searches.get(&copy.shard).map(|figures| figures.total).unwrap_or_default();
            copy.figures.open_contexts = self.contexts.lock().holding(copy.shard) as u64;
        }
        copies
    }

    fn describe(&self, DescribeCopies(indices): &DescribeCopies) -> Vec<(ShardId, CopyDetails)> {
        let mut copies = self.shards.details(|index| indices.contains(&index));
        let searches = self.search_figures.lock();
        for (shard, details) in &mut copies {
            details.search_groups = searches.get(shard).map(|figures| figures.groups.clone()).unwrap_or_default();
        }
        copies
    }

    async fn keep_tidy(self: Arc<Self>) {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            let (state, here) = (self.control.state(), self.control.node_id());
            self.held.lock().expire(Instant::now(), |node| state.is_live(node));
            let expired = self.contexts.lock().expire(Instant::now(), |index| state.is_deleted(index));
            drop(expired);
            let is_here = |id| state.shard(id).is_some_and(|shard| shard.any_copy_on(here).is_some());
            self.search_figures.lock().retain(|&id, _| is_here(id));
        }
    }
}

/// However small this node's budget is, it takes one batch at a time: its coordinator had room for it.
fn reserve_for(write: &ShardWrite) -> Result<Reservation, ApiError> {
    let texts = write.writes.iter().flat_map(|write| write.action.texts());
    let bytes = write.writes.len() * DOCUMENTS.item_bytes() + texts.map(|text| DOCUMENTS.of(text)).sum::<usize>();
    Reservation::of(bytes.min(REQUEST_MEMORY.limit_bytes() / 2))
}
