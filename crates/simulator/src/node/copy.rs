//! One open copy: the real state machine, and the carrying out of its effects on a simulated disk and network.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use skerry_cluster::command::Command;
use skerry_cluster::replication::{
    Batch, Effect, Fault, Identity, Message, Outcome, Policy, Refusal, ShardCopy, Ticket,
};
use skerry_cluster::reshard::Pulled;
use skerry_cluster::state::{ShardChange, ShardRecord};
use skerry_model::manifest::{Manifest, ManifestId};
use skerry_model::write::{Write, Written};
use skerry_model::{CopyId, ErrorKind, MappingVersion, NodeId, RunId, ShardId, Term};

use super::indexer::Indexer;
use super::transfer::Following;
use super::{Context, Input};
use crate::coverage::Path;
use crate::disk::{Contents, Disk, MemoryLog, MemorySegments, Syncer};
use crate::network::{Caller, Packet};
use crate::request::{Answer, Freshness, Kind};
use crate::world::{Device, Sabotage};

const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CHUNKS: u32 = 3;

pub type Machine = ShardCopy<MemoryLog, MemorySegments>;

/// What happens to a copy after a delay. Writing and hearing of it are apart, so that a crash can come between.
pub enum Work {
    Sync(Syncer),
    Synced,
    Merge,
    Published(Contents),
    Flush(Contents),
    Flushed(Arc<Manifest>),
    /// The primary's answer to a fetch, or the end of the wait for one.
    Fetched(u64, Option<Contents>),
    Receive {
        contents: Contents,
        flush: bool,
        chunks_left: u32,
    },
    Installed(Option<Contents>),
    Follow,
    Pulled(u64, Result<Pulled, Refusal>),
    ShedMemory,
    Verify,
}

struct Fetch {
    number: u64,
    term: Term,
    flush: bool,
}

struct Waiting {
    caller: Caller,
    /// Segments for a search are taken only once it is confirmed.
    answer: Option<Answer>,
    freshness: Freshness,
    has_logged: bool,
}

pub struct OpenCopy {
    pub shard: ShardId,
    pub id: CopyId,
    /// Tells this opening's work from that of an earlier one.
    pub run: RunId,
    pub machine: Machine,
    pub disk: Disk,
    record: ShardRecord,
    indexer: Option<Indexer>,
    /// The indexer publishes in order.
    indexer_busy_until: Duration,
    fetch: Option<Fetch>,
    following: Following,
    waiting: BTreeMap<Ticket, Waiting>,
}

impl OpenCopy {
    pub fn open(cx: &mut Context, shard: ShardId, id: CopyId, disk: Disk, spent_term: Term) -> Result<Self, Fault> {
        let run = RunId(cx.world.draw_number());
        let (log, segments) = disk.open()?;
        let machine = Machine::open(Identity { copy: id, node_run: cx.run, run, spent_term }, log, segments)?;
        let (record, waiting, following) = Default::default();
        let (indexer, indexer_busy_until, fetch) = Default::default();
        Ok(Self { shard, id, run, machine, disk, record, indexer, indexer_busy_until, fetch, following, waiting })
    }

    /// Gives the copy an event, shows the checker what became of it, and carries out its effects.
    pub fn step(
        &mut self,
        cx: &mut Context,
        event: impl FnOnce(&mut Self, &mut Context) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (cuts, served) = (self.machine.log().cuts(), self.machine.segments().contents.position());
        event(self, cx)?;
        if self.machine.log().cuts() != cuts {
            let has_jumped = self.machine.segments().contents.position() != served;
            cx.hit(if has_jumped { Path::JumpToManifest } else { Path::LogRolledBack });
        }
        let mapping = cx.mapping_version(self.shard);
        cx.world.checker.on_step(self, mapping, &cx.world.policy);
        for effect in self.machine.take_effects() {
            self.perform(cx, effect)?;
        }
        // A frozen primary must not hold up the manifests of its successor.
        if self.fetch.take_if(|fetch| fetch.term < self.machine.term()).is_some() {
            self.later(cx, Duration::ZERO, Work::Installed(None));
        }
        Ok(())
    }

    pub fn close(mut self, cx: &mut Context) {
        cx.world.checker.on_closed(self.shard, self.id);
        while let Some((_, waiting)) = self.waiting.pop_first() {
            self.answer(cx, waiting, Outcome::Abandoned);
        }
    }

    pub fn on_record(&mut self, cx: &mut Context, record: &ShardRecord) -> Result<(), Fault> {
        self.record = record.clone();
        if cx.world.is_sabotaged(Sabotage::AcknowledgeAlone) && record.is_primary(self.id) {
            self.record.in_sync.retain(|copy| *copy == self.id);
            self.record.copies.retain(|copy, _| *copy == self.id || !record.in_sync.contains(copy));
        }
        // A source keeps so little of its log that a slow target sometimes finds it trimmed.
        let is_source = Policy::of(&cx.state.indices[&self.shard.index], self.shard.layout).kept_log_bytes > 0;
        let kept_log_bytes = if is_source { cx.world.policy.refresh_bytes } else { 0 };
        let policy = Policy { kept_log_bytes, ..cx.world.policy.clone() };
        self.machine.on_record(cx.now, self.record.clone(), cx.state.dead_holders(record), policy)
    }

    pub fn on_work(&mut self, cx: &mut Context, work: Work) -> Result<(), Fault> {
        match work {
            Work::Sync(_) if cx.world.is_sabotaged(Sabotage::SkipFsync) => self.soon(cx, Work::Synced),
            Work::Sync(syncer) => syncer.sync().map(|()| self.soon(cx, Work::Synced))?,
            Work::Synced => self.machine.on_synced(cx.now)?,
            Work::Merge => self.publish(cx, Indexer::merge),
            Work::Published(contents) => self.machine.on_published(cx.now, self.disk.holding(contents))?,
            Work::Flush(contents) => {
                self.disk.flush(&contents).map(|()| self.soon(cx, Work::Flushed(contents.manifest)))?
            }
            Work::Flushed(manifest) => self.machine.on_flushed(cx.now, &manifest)?,
            Work::Fetched(number, contents) => self.on_fetched(cx, number, contents),
            Work::Receive { contents, flush, chunks_left } => self.receive(cx, contents, flush, chunks_left)?,
            Work::Installed(contents) => {
                self.machine.on_installed(cx.now, contents.map(|contents| self.disk.holding(contents)))?;
            }
            Work::Follow => {
                if let Some(pause) = self.following.advance(cx, self.shard, self.run, &self.machine) {
                    self.later(cx, pause, Work::Follow);
                }
            }
            Work::Pulled(number, pulled) => {
                self.following.on_pulled(cx, self.shard, &mut self.machine, (number, pulled))?
            }
            Work::ShedMemory => self.machine.shed_memory(cx.now)?,
            Work::Verify => self.disk.verify()?,
        }
        Ok(())
    }

    fn later(&self, cx: &mut Context, delay: Duration, work: Work) {
        cx.later(delay, Input::Work { shard: self.shard, opening: self.run, work });
    }

    fn soon(&self, cx: &mut Context, work: Work) {
        self.on_device(cx, Device::Processor, work);
    }

    fn on_device(&self, cx: &mut Context, device: Device, work: Work) {
        cx.after(device, Input::Work { shard: self.shard, opening: self.run, work });
    }

    fn perform(&mut self, cx: &mut Context, effect: Effect<MemoryLog, MemorySegments>) -> Result<(), Fault> {
        match effect {
            Effect::Send { node, copy, message } => self.send(cx, node, copy, message),
            Effect::Ask(change) => self.ask(cx, change),
            Effect::Answer(ticket, outcome) if self.following.on_answer(cx, ticket, outcome) => {}
            Effect::Answer(ticket, outcome) => {
                let waiting = self.waiting.remove(&ticket).expect("a ticket is answered once");
                self.answer(cx, waiting, outcome);
            }
            Effect::Sync(syncer) => self.on_device(cx, Device::Log, Work::Sync(syncer)),
            Effect::SetIndexer(None) => self.indexer = None,
            Effect::SetIndexer(Some((term, base))) => {
                cx.hit(Path::TermStarted);
                self.indexer = Some(Indexer::new(term, base.contents));
            }
            Effect::Index(entries) => {
                // The real indexer reads the segments, to find what an entry replaces.
                self.disk.verify()?;
                self.indexer.as_mut().expect("only a primary indexes").apply(entries);
            }
            Effect::Refresh => self.publish(cx, Indexer::refresh),
            Effect::Flush(segments) => self.on_device(cx, Device::Files, Work::Flush(segments.contents)),
            Effect::Install { from, manifest, flush, .. } => self.start_fetch(cx, from, manifest.id, flush),
        }
        Ok(())
    }

    fn send(&self, cx: &mut Context, node: NodeId, to: CopyId, message: Message) {
        cx.send(node, Packet::Replicate { shard: self.shard, from: self.id, to, message });
    }

    fn ask(&self, cx: &mut Context, change: ShardChange) {
        cx.hit(match &change {
            ShardChange::SetInSync { members, .. } if *members == self.record.in_sync => Path::AddAbandoned,
            ShardChange::SetInSync { members, .. } if members.is_superset(&self.record.in_sync) => Path::AddAsked,
            ShardChange::SetInSync { .. } => Path::RemovalAsked,
            ShardChange::HandOver { .. } => Path::HandOverAsked,
            ShardChange::RenewTerm { .. } => Path::TermRenewalAsked,
            ShardChange::Lost { .. } | ShardChange::Resign { .. } => panic!("only a driver reports a fault"),
        });
        cx.commands.push(Command::Shard(self.shard, change));
    }

    fn publish(&mut self, cx: &mut Context, make: fn(&mut Indexer) -> Contents) {
        let Some(contents) = self.indexer.as_mut().map(make) else { return };
        cx.world.checker.on_indexed(self.shard, &contents);
        let done = cx.world.now + cx.world.latency(cx.host, Device::Indexer);
        self.indexer_busy_until = self.indexer_busy_until.max(done);
        self.later(cx, self.indexer_busy_until - cx.world.now, Work::Published(contents));
    }

    fn start_fetch(&mut self, cx: &mut Context, from: NodeId, manifest: ManifestId, flush: bool) {
        let number = cx.world.draw_number();
        self.fetch = Some(Fetch { number, term: manifest.term, flush });
        cx.send(from, Packet::Fetch { shard: self.shard, opening: self.run, number, manifest });
        self.later(cx, FETCH_TIMEOUT, Work::Fetched(number, None));
    }

    /// The files of a manifest on offer. Damaged ones never pass the follower's checksums, and give the damage away.
    pub fn offered(&self, manifest: ManifestId) -> Result<Option<Contents>, Fault> {
        self.disk.verify()?;
        Ok(self.machine.offered(manifest).map(|segments| segments.contents.clone()))
    }

    fn on_fetched(&mut self, cx: &mut Context, number: u64, contents: Option<Contents>) {
        let Some(Fetch { flush, .. }) = self.fetch.take_if(|fetch| fetch.number == number) else { return };
        let Some(contents) = contents else {
            cx.hit(Path::FetchFailed);
            return self.soon(cx, Work::Installed(None));
        };
        let chunks_left = cx.world.rng.u32(..MAX_CHUNKS);
        self.on_device(cx, Device::Files, Work::Receive { contents, flush, chunks_left });
    }

    fn receive(&mut self, cx: &mut Context, contents: Contents, flush: bool, chunks_left: u32) -> Result<(), Fault> {
        self.machine.on_fetched(1);
        if let Some(chunks_left) = chunks_left.checked_sub(1) {
            self.on_device(cx, Device::Files, Work::Receive { contents, flush, chunks_left });
            return Ok(());
        }
        if flush {
            self.disk.flush(&contents)?;
        }
        self.soon(cx, Work::Installed(Some(contents)));
        Ok(())
    }

    pub fn on_request(&mut self, cx: &mut Context, caller: Caller, term: Term, kind: &Kind) -> Result<(), Fault> {
        let ticket = Ticket(cx.world.draw_number());
        let is_removed = cx.world.checker.is_removed(self.shard, self.id);
        let freshness = if is_removed && cx.attached { Freshness::MayBeStale } else { Freshness::Current };
        let mut waiting = Waiting { caller, answer: Some(Answer::Done), freshness, has_logged: false };
        match self.begin(cx, ticket, term, kind, &mut waiting) {
            Ok(Ok(())) => _ = self.waiting.insert(ticket, waiting),
            Ok(Err(reason)) => cx.reply(caller, Answer::Refused(reason)),
            Err(fault) => {
                self.answer(cx, waiting, Outcome::Abandoned);
                return Err(fault);
            }
        }
        Ok(())
    }

    fn begin(
        &mut self,
        cx: &mut Context,
        ticket: Ticket,
        term: Term,
        kind: &Kind,
        waiting: &mut Waiting,
    ) -> Result<Result<(), String>, Fault> {
        let answer = match kind {
            Kind::Write(..) if !self.machine.has_room() => {
                cx.hit(Path::TailFull);
                return Ok(Err("the tail is full".to_owned()));
            }
            Kind::Write(writes, refresh) => {
                let mapping = cx.mapping_version(self.shard);
                let fill = |batch: &mut Batch<_, _>| stage(batch, writes, mapping.unwrap_or_default(), waiting);
                self.machine.write(cx.now, term, *refresh, ticket, fill)?.map(|results| Some(Answer::Written(results)))
            }
            Kind::Get(id) => match self.read(cx, std::slice::from_ref(id), ticket)? {
                Ok(mut found) => Ok(Some(Answer::Document(found.remove(0).read(id)?, waiting.freshness))),
                Err(refusal) => Err(refusal),
            },
            Kind::Search => self.read(cx, &[], ticket)?.map(|_| None),
            Kind::Refresh => self.machine.refresh(cx.now, ticket)?.map(|()| Some(Answer::Done)),
            Kind::Flush => Ok(self.machine.flush(cx.now, ticket).map(|()| Some(Answer::Done))?),
        };
        Ok(answer.map(|answer| waiting.answer = answer).map_err(|refusal| refusal.to_string()))
    }

    fn read(
        &mut self,
        cx: &mut Context,
        ids: &[String],
        ticket: Ticket,
    ) -> Result<Result<Vec<Lookup>, Refusal>, Fault> {
        let read = self.machine.read(cx.now, ids, cx.attached, ticket)?;
        if read.is_ok() && !self.machine.is_primary() {
            cx.hit(Path::ReadByFollower);
        } else if read.is_ok() && !cx.attached {
            cx.hit(Path::ReadWhileDetached);
        }
        Ok(read)
    }

    fn answer(&self, cx: &mut Context, waiting: Waiting, outcome: Outcome) {
        let answer = match (outcome, waiting.answer) {
            (Outcome::Confirmed, Some(answer)) => answer,
            (Outcome::Confirmed, None) if self.machine.is_searchable() => {
                Answer::Hits(self.machine.segments().contents.clone(), waiting.freshness)
            }
            (Outcome::Confirmed, None) => Answer::Refused(Refusal::NotCaughtUp.to_string()),
            (Outcome::Abandoned, _) => {
                cx.hit(Path::RequestAbandoned);
                if waiting.has_logged { Answer::Unknown } else { Answer::Refused("it was abandoned".to_owned()) }
            }
        };
        cx.reply(waiting.caller, answer);
    }
}

type Lookup = skerry_cluster::replication::Lookup<MemorySegments>;

fn stage(
    batch: &mut Batch<MemoryLog, MemorySegments>,
    writes: &[Write],
    mapping: MappingVersion,
    waiting: &mut Waiting,
) -> Result<Vec<Result<Written, ErrorKind>>, Fault> {
    let mut results = Vec::new();
    for write in writes {
        // The wall clock stands still, so no delete is ever forgotten.
        results.push(batch.plan(write, mapping, 0)?.map_err(|error| error.kind).map(|planned| {
            let (written, position) = batch.stage(planned);
            waiting.has_logged |= position.is_some();
            written
        }));
    }
    Ok(results)
}
