//! One open copy: its state machine behind a lock, and the carrying out of that machine's effects.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skerry_cluster::command::Command;
use skerry_cluster::replication::{self, Effect, Fault, Outcome, Refusal, ShardCopy, Ticket};
use skerry_cluster::state::ShardChange;
use skerry_cluster::time::Moment;
use skerry_engine::{Snapshot, Store};
use skerry_model::api::Figures;
use skerry_model::document::ParsedDocument;
use skerry_model::log::{LogEntry, StoredDocument};
use skerry_model::memory::Reservation;
use skerry_model::{CopyId, NodeId, Position, ShardId, Term};
use skerry_transport::{Lane, Message};
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::context::Context;
use super::details::{Opening, Seeding};
use super::directory::CopyKey;
use super::disk::{DiskLog, DiskSegments, fault};
use super::indexer::Indexer;
use super::serial::Serial;
use super::{ShardError, files};
use crate::pools::Pool;
use crate::vitals::Tally;

/// Messages beyond this are dropped, and sent again. The primary's window bounds their bytes.
const MAX_INBOX: usize = 4096;
/// The state machine repeats a request before this runs out.
const ASK_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a request waits for a copy to take up the role that the coordinator has seen it given.
pub(super) const ROLE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) type Machine = ShardCopy<DiskLog, DiskSegments>;

#[derive(Serialize, Deserialize)]
pub(super) struct Replicate {
    pub shard: ShardId,
    from: CopyId,
    to: CopyId,
    message: replication::Message,
}

impl Message for Replicate {
    const NAME: &'static str = "shard.replicate";
    const LANE: Lane = Lane::Replication;
}

/// What the async threads may know of a copy without taking its lock.
#[derive(Clone)]
pub(super) struct Summary {
    pub term: Term,
    pub is_primary: bool,
    pub is_in_sync: bool,
    pub is_searchable: bool,
    pub has_room: bool,
    pub snapshot: Arc<Snapshot>,
    pub held_bytes: u64,
    pub log_entries: u64,
    log_bytes: u64,
    replication_lag: u64,
}

impl Summary {
    fn of(machine: &Machine) -> Self {
        let log = &machine.log().0;
        Self {
            term: machine.term(),
            is_primary: machine.is_primary(),
            is_in_sync: machine.is_in_sync(),
            is_searchable: machine.is_searchable(),
            has_room: machine.has_room(),
            snapshot: machine.segments().0.clone(),
            held_bytes: machine.held_bytes(),
            log_entries: log.history().last().position.0 - log.history().base().position.0,
            log_bytes: log.size_bytes(),
            replication_lag: machine.replication_lag(),
        }
    }

    fn awaited(&self) -> (Term, bool, bool, bool) {
        (self.term, self.is_primary, self.is_searchable, self.has_room)
    }
}

/// Counted since the copy was opened.
#[derive(Default)]
pub(super) struct Counters {
    pub indexed: AtomicU64,
    pub deleted: AtomicU64,
    pub noops: AtomicU64,
    pub found: AtomicU64,
    pub missed: AtomicU64,
    pub writes: Tally,
    pub gets: Tally,
    pub refreshes: Tally,
    pub flushes: Tally,
    pub merges: Tally,
    pub fsyncs: Tally,
}

/// What the lock guards.
pub(super) struct Running {
    pub machine: Machine,
    /// Documents that were parsed to check them, kept for the indexer until they are committed.
    pub parsed: VecDeque<(Position, ParsedDocument)>,
    indexer: Option<Arc<Indexer>>,
    answers: HashMap<Ticket, oneshot::Sender<Outcome>>,
    tickets_issued: u64,
}

/// Says whether a request's answer may be given.
pub(super) struct Confirmation(oneshot::Receiver<Outcome>);

impl Confirmation {
    /// The refusal is true only of a request that logged nothing.
    pub async fn wait(self) -> Result<(), ShardError> {
        match self.0.await {
            Ok(Outcome::Confirmed) => Ok(()),
            _ => Err(ShardError::Refused("this copy could not confirm that it is still the primary".to_owned())),
        }
    }
}

pub(super) struct LiveCopy {
    pub key: CopyKey,
    pub context: Arc<Context>,
    pub store: Arc<Store>,
    pub counters: Counters,
    pub opening: Opening,
    /// The weight of the committed entries that wait for the indexer.
    pub backlog_bytes: watch::Sender<u64>,
    /// When the state machine next wants to be woken. It is moved only earlier: a needless wake costs less.
    pub deadline: watch::Sender<Option<Moment>>,
    pub closed: CancellationToken,
    /// Why it closed, if it was not told to.
    pub fault: OnceLock<Fault>,
    running: Mutex<Option<Running>>,
    summary: watch::Sender<Summary>,
    inbox: Serial,
    /// Shows that no job can touch the copy's files any more.
    _on_release: DropGuard,
}

impl LiveCopy {
    pub fn new(
        context: Arc<Context>,
        key: CopyKey,
        machine: Machine,
        store: Arc<Store>,
        seeding: Option<Seeding>,
        released: DropGuard,
    ) -> Self {
        let summary = Summary::of(&machine);
        context.memory.adjust(0, summary.held_bytes);
        let running =
            Running { machine, parsed: VecDeque::new(), indexer: None, answers: HashMap::new(), tickets_issued: 0 };
        Self {
            key,
            store,
            counters: Counters::default(),
            opening: Opening::of(&summary, seeding),
            backlog_bytes: watch::Sender::new(0),
            deadline: watch::Sender::new(None),
            closed: CancellationToken::new(),
            fault: OnceLock::new(),
            running: Mutex::new(Some(running)),
            summary: watch::Sender::new(summary),
            inbox: Serial::new(context.pools.disk.clone()),
            context,
            _on_release: released,
        }
    }

    /// Gives the state machine an event and carries out its effects. It blocks, and gives `None` if the copy is
    /// closed or this closed it.
    pub fn step<T>(self: &Arc<Self>, event: impl FnOnce(&mut Running, Moment) -> Result<T, Fault>) -> Option<T> {
        let mut guard = self.running.lock();
        let running = guard.as_mut()?;
        let stepped = without_panic(|| {
            let value = event(running, self.context.now())?;
            self.show(&running.machine);
            for effect in running.machine.take_effects() {
                self.perform(running, effect);
            }
            Ok(value)
        });
        stepped.map_err(|fault| self.shut(&mut guard, Some(fault))).ok()
    }

    /// [`step`](Self::step) for the async threads. Events keep their order.
    pub fn post(self: &Arc<Self>, event: impl FnOnce(&mut Machine, Moment) -> Result<(), Fault> + Send + 'static) {
        let copy = self.clone();
        self.inbox.push(move || _ = copy.step(|running, now| event(&mut running.machine, now)));
    }

    /// [`step`](Self::step) for a request that waits for its ticket.
    pub fn request<T>(
        self: &Arc<Self>,
        request: impl FnOnce(&mut Running, Moment, Ticket) -> Result<Result<T, Refusal>, Fault>,
    ) -> Option<Result<(T, Confirmation), Refusal>> {
        self.step(|running, now| {
            running.tickets_issued += 1;
            let ticket = Ticket(running.tickets_issued);
            Ok(request(running, now, ticket)?.map(|value| {
                let (answer, confirmation) = oneshot::channel();
                running.answers.insert(ticket, answer);
                (value, Confirmation(confirmation))
            }))
        })
    }

    /// Only a primary has one. It blocks.
    pub fn indexer(&self) -> Option<Arc<Indexer>> {
        self.running.lock().as_ref()?.indexer.clone()
    }

    /// Runs a job that works on the copy's files without its lock. Its fault closes the copy.
    pub fn run(&self, job: impl FnOnce() -> Result<(), Fault>) {
        if !self.closed.is_cancelled()
            && let Err(fault) = without_panic(job)
        {
            self.close(Some(fault));
        }
    }

    pub fn run_on(self: &Arc<Self>, pool: &Pool, job: impl FnOnce(&Arc<Self>) -> Result<(), Fault> + Send + 'static) {
        let copy = self.clone();
        pool.spawn(move || copy.run(|| job(&copy)));
    }

    /// Abandons every request that waits. It blocks.
    pub fn close(&self, fault: Option<Fault>) {
        self.shut(&mut self.running.lock(), fault);
    }

    fn shut(&self, running: &mut Option<Running>, fault: Option<Fault>) {
        let Some(running) = running.take() else { return };
        running.indexer.inspect(|indexer| indexer.stop());
        if let Some(fault) = fault {
            self.fault.get_or_init(|| fault);
        }
        self.closed.cancel();
        self.summary.send_modify(|summary| {
            self.context.memory.adjust(summary.held_bytes, 0);
            (summary.is_primary, summary.is_searchable) = (false, false);
        });
    }

    /// Comes before the effects, so that a search that follows an answer sees what the answer promised.
    fn show(&self, machine: &Machine) {
        self.summary.send_if_modified(|summary| {
            let before = std::mem::replace(summary, Summary::of(machine));
            self.context.memory.adjust(before.held_bytes, summary.held_bytes);
            self.opening.observe(summary);
            before.awaited() != summary.awaited()
        });
        if let Some(wanted) = machine.next_deadline() {
            self.deadline.send_if_modified(|armed| {
                let is_earlier = armed.is_none_or(|armed| wanted < armed);
                *armed = if is_earlier { Some(wanted) } else { *armed };
                is_earlier
            });
        }
    }

    fn perform(self: &Arc<Self>, running: &mut Running, effect: Effect<DiskLog, DiskSegments>) {
        let Context { pools, transport, .. } = &*self.context;
        match effect {
            Effect::Send { node, copy, message } => {
                if let Some(peer) = self.context.peer(node) {
                    transport.send(&peer, Replicate { shard: self.key.shard, from: self.key.copy, to: copy, message });
                }
            }
            Effect::Ask(change) => self.ask(change),
            Effect::Answer(ticket, outcome) => _ = running.answers.remove(&ticket).map(|answer| answer.send(outcome)),
            Effect::Sync(syncer) => self.run_on(&pools.disk, |copy| {
                copy.counters.fsyncs.time(|| syncer.sync()).map_err(fault)?;
                copy.step(|running, now| running.machine.on_synced(now));
                Ok(())
            }),
            Effect::SetIndexer(start) => {
                running.parsed.clear();
                let started = start.map(|(term, base)| Indexer::new(self, base.0, term));
                std::mem::replace(&mut running.indexer, started).inspect(|stopped| stopped.stop());
            }
            Effect::Index(entries) => {
                let with_document = |entry: LogEntry| {
                    let parsed = running.parsed.pop_front_if(|(position, _)| *position == entry.point.position);
                    (entry, parsed.map(|(_, document)| document))
                };
                let entries = entries.into_iter().map(with_document).collect();
                if let Some(indexer) = &running.indexer {
                    indexer.apply(self, entries);
                }
            }
            Effect::Refresh => running.indexer.iter().for_each(|indexer| indexer.refresh(self)),
            Effect::Flush(segments) => self.run_on(&pools.upkeep, move |copy| {
                copy.counters.flushes.time(|| copy.store.flush(&segments.0)).map_err(fault)?;
                copy.step(|running, now| running.machine.on_flushed(now, segments.0.manifest()));
                Ok(())
            }),
            Effect::Install { from, manifest, current, flush } => {
                self.context.spawn(&self.closed, files::install(self.clone(), from, manifest, current.0, flush));
            }
        }
    }

    fn ask(&self, change: ShardChange) {
        let (control, shard) = (self.context.control.clone(), self.key.shard);
        self.context.spawn(&self.closed, async move {
            if let Err(error) = control.submit(Command::Shard(shard, change), ASK_TIMEOUT).await {
                tracing::debug!(%shard, %error, "the master has not recorded a change");
            }
        });
    }

    pub fn deliver(self: &Arc<Self>, node: NodeId, Replicate { from, to, message, .. }: Replicate) {
        if to == self.key.copy && self.inbox.waiting() < MAX_INBOX {
            self.post(move |machine, now| machine.on_message(now, node, from, message));
        }
    }

    pub fn summary(&self) -> watch::Ref<'_, Summary> {
        self.summary.borrow()
    }

    /// Waits until the summary is as wanted or the copy has closed, and says whether that came in time.
    pub async fn settles(&self, limit: Duration, is_wanted: impl Fn(&Summary) -> bool) -> bool {
        let is_settled = |summary: &Summary| is_wanted(summary) || self.closed.is_cancelled();
        is_settled(&self.summary()) || timeout(limit, self.summary.subscribe().wait_for(is_settled)).await.is_ok()
    }

    pub async fn term_ends(&self, term: Term) {
        self.summary.subscribe().wait_for(|summary| summary.term > term).await.ok();
    }

    /// Closes the copy if reading it has failed, and has the request try another.
    pub fn checked<T>(&self, read: skerry_storage::Result<T>) -> Result<T, ShardError> {
        read.map_err(|error| self.refuse_for(fault(error)))
    }

    fn refuse_for(&self, fault: Fault) -> ShardError {
        let refusal = ShardError::Refused(fault.to_string());
        self.close(Some(fault));
        refusal
    }

    /// A realtime GET. It blocks.
    pub fn read(self: &Arc<Self>, ids: &[String]) -> Result<(Vec<Option<StoredDocument>>, Confirmation), ShardError> {
        let attached = self.context.control.is_attached();
        let read = self.request(|running, now, ticket| running.machine.read(now, ids, attached, ticket));
        let (lookups, confirmation) = read.ok_or_else(ShardError::closed)??;
        let read =
            |(lookup, id): (replication::Lookup<_>, &String)| lookup.read(id).map_err(|fault| self.refuse_for(fault));
        Ok((within_budget(lookups.into_iter().zip(ids).map(read))?, confirmation))
    }

    pub async fn searchable(self: &Arc<Self>) -> Result<Arc<Snapshot>, ShardError> {
        // A primary that has just started is about to publish, and there may be no other copy to ask.
        self.settles(ROLE_TIMEOUT, |summary| summary.is_searchable || !summary.is_primary).await;
        if !self.context.control.is_attached() {
            self.confirmed(|machine, now, ticket| Ok(machine.read(now, &[], false, ticket)?.map(drop))).await?;
        }
        let summary = self.summary();
        if summary.is_searchable { Ok(summary.snapshot.clone()) } else { Err(Refusal::NotCaughtUp.into()) }
    }

    pub async fn refresh(self: &Arc<Self>) -> Result<(), ShardError> {
        self.confirmed(Machine::refresh).await
    }

    pub async fn flush(self: &Arc<Self>) -> Result<(), ShardError> {
        self.confirmed(|machine, now, ticket| machine.flush(now, ticket).map(Ok)).await
    }

    /// Makes a request that logs nothing and has no answer but its confirmation.
    async fn confirmed(
        self: &Arc<Self>,
        request: impl FnOnce(&mut Machine, Moment, Ticket) -> Result<Result<(), Refusal>, Fault> + Send + 'static,
    ) -> Result<(), ShardError> {
        let copy = self.clone();
        let job = move || copy.request(|running, now, ticket| request(&mut running.machine, now, ticket));
        let ((), confirmation) = self.context.pools.write.run(job).await?.ok_or_else(ShardError::closed)??;
        confirmation.wait().await
    }

    pub fn figures(&self) -> Figures {
        let (summary, counters) = (self.summary().clone(), &self.counters);
        let stats = summary.snapshot.stats();
        Figures {
            docs: stats.docs,
            deleted_docs: stats.deleted_docs,
            segments: stats.segments,
            store_bytes: stats.bytes,
            log_operations: summary.log_entries,
            log_bytes: summary.log_bytes,
            index_total: counters.indexed.load(Relaxed),
            delete_total: counters.deleted.load(Relaxed),
            noop_update_total: counters.noops.load(Relaxed),
            get_found_total: counters.found.load(Relaxed),
            get_missing_total: counters.missed.load(Relaxed),
            index_micros: counters.writes.micros(),
            get_micros: counters.gets.micros(),
            refresh_total: counters.refreshes.count(),
            refresh_micros: counters.refreshes.micros(),
            flush_total: counters.flushes.count(),
            flush_micros: counters.flushes.micros(),
            merge_total: counters.merges.count(),
            merge_micros: counters.merges.micros(),
            fsync_total: counters.fsyncs.count(),
            fsync_micros: counters.fsyncs.micros(),
            recovering: u64::from(!summary.is_searchable),
            replication_lag: summary.replication_lag,
            ..Figures::default()
        }
    }
}

/// Reads documents for as long as the node has room for them and for their answer.
pub(super) fn within_budget(
    reads: impl Iterator<Item = Result<Option<StoredDocument>, ShardError>>,
) -> Result<Vec<Option<StoredDocument>>, ShardError> {
    let memory = Reservation::default();
    let draw = |found: Option<StoredDocument>| {
        memory.grow(found.as_ref().map_or(0, |document| 2 * document.source.len()))?;
        Ok(found)
    };
    reads.map(|found| found.and_then(draw)).collect()
}

/// A bug leaves the copy's memory in doubt and its files sound, so it is opened again like after a disk error.
pub(super) fn without_panic<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    let panicked = || Fault::Unavailable("it panicked: see the node's log".to_owned());
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(panicked()))
}
