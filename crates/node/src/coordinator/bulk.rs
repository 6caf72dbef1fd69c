//! Writes: checked, given ids, split by shard, sent side by side, and answered in the order they came.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures::future::join_all;
use futures::{StreamExt, stream};
use skerry_cluster::state::{ClusterState, IndexRecord};
use skerry_model::api::{
    Acknowledged, ActionKind, BulkResponse, Purpose, WriteItem, WriteOptions, WriteOutcome, invalid_request,
};
use skerry_model::document::SourceFilter;
use skerry_model::log::Stamp;
use skerry_model::write::{Action, Condition, RefreshPolicy, Write, WriteResult, Written};
use skerry_model::{ApiError, ErrorKind, SeqNo, ShardId, Term};

use super::resolve::{Resolver, Single, evaluated};
use super::{in_request_order, located, shard_for_document, wall_clock_ms};
use crate::Node;
use crate::shards::ShardWritten;

/// How many indices one bulk asks the master for at a time.
const MAX_CONCURRENT_CREATIONS: usize = 16;

/// The answer for a document that a pipeline dropped.
const DROPPED: Acknowledged = Acknowledged {
    result: WriteResult::Noop,
    stamp: Stamp { version: 0, seq_no: SeqNo(0), primary_term: Term(0) },
    source: None,
    copies_wanted: 0,
    copies_written: 0,
    forced_refresh: false,
};

/// The writes for one shard, in the order of the request.
struct Batch {
    index: Arc<IndexRecord>,
    writes: Vec<Write>,
    slots: Vec<Slot>,
}

/// What a write's answer needs and its shard does not.
struct Slot {
    position: usize,
    index: Arc<str>,
    source_filter: Option<Arc<SourceFilter>>,
}

/// Why some of a bulk's indices could not be had.
type Unavailable = BTreeMap<Arc<str>, ApiError>;

impl Node {
    pub async fn write(&self, item: WriteItem, options: WriteOptions) -> Result<WriteOutcome, ApiError> {
        let outcome = self.bulk(vec![item], options).await?.items.pop();
        outcome.ok_or_else(|| ErrorKind::Internal.because("a write was left without an answer"))
    }

    /// Fails as a whole only if it is empty or an item is invalid, and then nothing is written.
    pub async fn bulk(&self, mut items: Vec<WriteItem>, options: WriteOptions) -> Result<BulkResponse, ApiError> {
        let started = Instant::now();
        let mut conditions = conditions(&items)?;
        let ingested = self.ingest(&mut items, &mut conditions, options.timeout).await;
        let unavailable = self.create_missing_indices(&items, &conditions, options).await;

        let (state, now_ms) = (self.0.control.state(), wall_clock_ms());
        let mut answers = Vec::with_capacity(items.len());
        let mut batches = BTreeMap::new();
        let mut finder = Finder { resolver: self.resolver(&state), unavailable, last: None };
        for (position, (item, condition)) in items.into_iter().zip(conditions).enumerate() {
            let found = condition.and_then(|condition| Ok((finder.find(&item, condition)?, condition)));
            let WriteItem { index, id, routing, action, source_filter, .. } = item;
            let id_is_generated = id.is_none();
            let id = id.unwrap_or_else(|| self.0.ids.next(now_ms));
            let mut slot = Slot { position, index, source_filter };
            let target = found.and_then(|(found, condition)| {
                slot.index = found.index_name.clone();
                let (index, routing) = (found.single.index, found.single.routing(routing)?);
                Ok((index, shard_for_document(index, &id, routing.as_deref())?, routing, condition))
            });
            match target {
                Ok((index, shard, routing, condition)) => {
                    let batch = batches.entry(shard).or_insert_with(|| Batch::new(index));
                    batch.writes.push(Write { id, id_is_generated, routing, condition, action });
                    batch.slots.push(slot);
                }
                Err(error) => answers.push(slot.answer(id, &action, Err(error))),
            }
        }

        let results = join_all(
            batches.iter().map(|(&shard, batch)| self.send_writes(&batch.index, shard, &batch.writes, options)),
        )
        .await;
        for ((shard, batch), result) in batches.into_iter().zip(results) {
            batch.answer(shard, result, options.refresh, &mut answers);
        }
        let mut items = in_request_order(answers);
        for position in ingested.dropped {
            items[position].result = Ok(DROPPED);
        }
        let took = started.elapsed();
        self.0.records.writes.add(took);
        Ok(BulkResponse { took_ms: took.as_millis() as u64, ingest_took_ms: ingested.took_ms, items })
    }

    async fn create_missing_indices(
        &self,
        items: &[WriteItem],
        conditions: &[Result<Condition, ApiError>],
        options: WriteOptions,
    ) -> Unavailable {
        let missing = missing_indices(&self.0.control.state(), items, conditions);
        if missing.is_empty() {
            return Unavailable::new();
        }
        // One wait serves them all. Without it, an index may only seem missing to a node that is behind.
        if let Err(error) = self.state_within(options.timeout).await {
            return missing.into_keys().map(|name| (name, error.clone())).collect();
        }
        let wanted = missing.into_iter().filter_map(|(name, creator)| Some((name, creator?))).collect::<Vec<_>>();
        let creations = stream::iter(wanted).map(|(name, must_be_stream): (Arc<str>, _)| async move {
            self.create_for_write(name.clone(), must_be_stream).await.err().map(|error| (name, error))
        });
        creations.buffer_unordered(MAX_CONCURRENT_CREATIONS).filter_map(std::future::ready).collect().await
    }
}

/// Each that some item calls for creating comes with whether it must be a data stream.
fn missing_indices(
    state: &ClusterState,
    items: &[WriteItem],
    conditions: &[Result<Condition, ApiError>],
) -> BTreeMap<Arc<str>, Option<bool>> {
    let mut missing = BTreeMap::<_, Option<bool>>::new();
    let mut last_found = None;
    for (item, condition) in items.iter().zip(conditions).filter(|(_, condition)| condition.is_ok()) {
        if last_found == Some(&item.index) || evaluated(&item.index).is_ok_and(|name| state.catalog.knows(&name)) {
            last_found = Some(&item.index);
        } else {
            let creator = missing.entry(item.index.clone()).or_default();
            if !item.require_alias && creates_index(&item.action, condition) {
                *creator = Some(creator.unwrap_or(true) && item.require_data_stream);
            }
        }
    }
    missing
}

fn conditions(items: &[WriteItem]) -> Result<Vec<Result<Condition, ApiError>>, ApiError> {
    if items.is_empty() {
        return Err(invalid_request("no requests added"));
    }
    let check = |item: &WriteItem| match item.condition() {
        Err(error) if !WriteItem::fails_alone(&error) => Err(error),
        condition => Ok(condition),
    };
    items.iter().map(check).collect()
}

/// A delete has nothing to put in a new index, unless it brings a version that must be remembered.
fn creates_index(action: &Action, condition: &Result<Condition, ApiError>) -> bool {
    match (action, condition) {
        (_, Err(_)) | (Action::Delete, Ok(Condition::None | Condition::Unchanged { .. })) => false,
        (_, Ok(_)) => true,
    }
}

/// Finds each item's index, and remembers the last, which is mostly that of the next item too.
struct Finder<'a> {
    resolver: Resolver<'a>,
    unavailable: Unavailable,
    last: Option<Found<'a>>,
}

struct Found<'a> {
    asked: (Arc<str>, Purpose),
    single: Single<'a>,
    index_name: Arc<str>,
    /// The data stream that the index belongs to, however it was named.
    owner: Option<&'a str>,
}

impl<'a> Finder<'a> {
    fn find(&mut self, item: &WriteItem, condition: Condition) -> Result<&Found<'a>, ApiError> {
        let found = match self.last.take().filter(|last| last.asked.0 == item.index && last.asked.1 == purpose(item)) {
            Some(last) => last,
            None => self.look_up(item)?,
        };
        let found = self.last.insert(found);
        found.check(item, condition, self.resolver.state).map(|()| &*found)
    }

    fn look_up(&self, item: &WriteItem) -> Result<Found<'a>, ApiError> {
        let single = self.resolver.one(&item.index, purpose(item)).map_err(|error| match error.kind {
            ErrorKind::IndexNotFound if item.require_alias => not_the_required("alias", &item.index),
            ErrorKind::IndexNotFound => self.unavailable.get(&item.index).cloned().unwrap_or(error),
            _ => error,
        })?;
        let name = &single.index.name;
        Ok(Found {
            asked: (item.index.clone(), purpose(item)),
            single,
            index_name: if *item.index == **name { item.index.clone() } else { name.as_str().into() },
            owner: single.stream.or_else(|| self.resolver.state.catalog.stream_of(name).map(String::as_str)),
        })
    }
}

impl Found<'_> {
    /// A data stream only grows. What it holds is changed through its indices, by a writer that has read it.
    fn check(&self, item: &WriteItem, condition: Condition, state: &ClusterState) -> Result<(), ApiError> {
        if item.require_alias && self.single.alias.is_none() {
            return Err(not_the_required("alias", &item.index));
        }
        if item.require_data_stream && self.single.stream.is_none() {
            return Err(not_the_required("data_stream", &item.index));
        }
        let Some(stream) = self.owner else { return Ok(()) };
        let allows_routing = || state.catalog.streams.get(stream).is_some_and(|stream| stream.allow_custom_routing);
        let fault = match (&item.action, self.single.stream) {
            (Action::Create(_), Some(_)) if item.routing.is_some() && !allows_routing() => "does not allow routing",
            (Action::Create(_), Some(_)) | (Action::Update(_) | Action::Delete, None) => return Ok(()),
            (_, Some(_)) => "takes only write ops with an op_type of create",
            (Action::Index(_), None) if matches!(condition, Condition::Unchanged { .. }) => return Ok(()),
            (_, None) => "takes a write to a backing index only with if_seq_no and if_primary_term",
        };
        Err(ErrorKind::IllegalArgument.because(format!("data stream [{stream}] {fault}")))
    }
}

pub(super) fn purpose(item: &WriteItem) -> Purpose {
    match item.action {
        Action::Create(_) => Purpose::CreateDocument,
        Action::Index(_) if item.id.is_none() => Purpose::CreateDocument,
        Action::Index(_) | Action::Update(_) => Purpose::Index,
        Action::Delete => Purpose::DeleteDocument,
    }
}

pub(super) fn not_the_required(what: &str, name: &str) -> ApiError {
    let reason = format!("no such index [{name}]: [require_{what}] is true, and there is no {what} of that name");
    ErrorKind::IndexNotFound.because(reason).in_index(name)
}

impl Batch {
    fn new(index: &Arc<IndexRecord>) -> Self {
        Self { index: index.clone(), writes: Vec::new(), slots: Vec::new() }
    }

    fn answer(
        self,
        shard: ShardId,
        result: Result<ShardWritten, ApiError>,
        refresh: RefreshPolicy,
        answers: &mut Vec<(usize, WriteOutcome)>,
    ) {
        let (results, copies_written) = match result {
            Ok(ShardWritten { results, copies_in_sync }) => (results, copies_in_sync),
            Err(error) => (vec![Err(error); self.writes.len()], 0),
        };
        // While a copy is moving, the shard has one more than it wants.
        let copies_wanted = copies_written.max(self.index.wanted_copies() as u32);
        let visible = self.index.mapping.source_filter();
        for ((write, slot), result) in self.writes.into_iter().zip(self.slots).zip(results) {
            let result = result
                .map(|written| Written { source: written.source.and_then(|source| visible.apply(&source)), ..written })
                .map(|written| slot.acknowledge(written, (copies_wanted, copies_written), refresh))
                .map_err(|error| located(error, &self.index, shard));
            answers.push(slot.answer(write.id, &write.action, result));
        }
    }
}

impl Slot {
    fn acknowledge(&self, written: Written, copies: (u32, u32), refresh: RefreshPolicy) -> Acknowledged {
        let Written { result, stamp, source } = written;
        let changed = result != WriteResult::Noop;
        let (copies_wanted, copies_written) = if changed { copies } else { (0, 0) };
        let source = match &self.source_filter {
            Some(filter) => source.and_then(|source| filter.apply(&source)),
            None => source,
        };
        let forced_refresh = changed && refresh == RefreshPolicy::Immediate;
        Acknowledged { result, stamp, source, copies_wanted, copies_written, forced_refresh }
    }

    fn answer(self, id: String, action: &Action, result: Result<Acknowledged, ApiError>) -> (usize, WriteOutcome) {
        (self.position, WriteOutcome { index: self.index, id, action: ActionKind::of(action), result })
    }
}
