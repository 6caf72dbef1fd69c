//! [`ShardCopy`]: takes events and requests, keeps the role that the shard's record gives it, and emits effects.

use std::collections::BTreeSet;

use skerry_model::log::StoredDocument;
use skerry_model::manifest::{Manifest, ManifestId};
use skerry_model::write::RefreshPolicy;
use skerry_model::{CopyId, NodeId, Position, RunId, Term};

use super::follower::Follower;
use super::local::Local;
use super::policy::TICK;
use super::primary::Leader;
use super::waiters::Wait;
use super::{Batch, CopyLog, Effect, Fault, Message, Outcome, Policy, Refusal, Segments, Ticket};
use crate::state::{Primary, ShardChange, ShardRecord};
use crate::time::Moment;

#[derive(Clone, Copy, Debug)]
pub struct Identity {
    pub copy: CopyId,
    /// The run of the node, to which the master grants terms.
    pub node_run: RunId,
    /// Drawn afresh each time that the copy is opened.
    pub run: RunId,
    /// The highest term that an earlier opening in this `node_run` may have led. Entries that it sent and did not
    /// fsync are forgotten, so leading that term again could write one position twice.
    pub spent_term: Term,
}

/// What both roles work on.
pub(super) struct Core<L: CopyLog, S> {
    pub me: Identity,
    /// The highest term seen in a record, a message or the log. Messages of older terms are refused.
    pub term: Term,
    pub record: ShardRecord,
    /// The nodes in `record` that the master takes for dead.
    pub dead: BTreeSet<NodeId>,
    pub policy: Policy,
    pub local: Local<L, S>,
    pub effects: Vec<Effect<L, S>>,
}

impl<L: CopyLog, S> Core<L, S> {
    pub fn is_in_sync(&self) -> bool {
        self.record.in_sync.contains(&self.me.copy)
    }

    /// Why the primary must finish its requests and take no more.
    pub fn pause(&self) -> Option<Refusal> {
        self.record.seal.holds().then_some(Refusal::Sealed).or(self.record.successor.map(|_| Refusal::HandingOver))
    }

    fn is_searchable(&self) -> bool {
        self.local.caught_up
            && !self.record.seal.holds()
            && (self.is_in_sync() || self.record.search_copies.contains_key(&self.me.copy))
    }
}

/// Where a realtime GET finds a document.
pub enum Lookup<S> {
    Found(Option<StoredDocument>),
    /// The caller reads it from these segments, without holding up the copy.
    InSegments(S),
}

impl<S: Segments> Lookup<S> {
    pub fn read(self, id: &str) -> Result<Option<StoredDocument>, Fault> {
        match self {
            Self::Found(document) => Ok(document),
            Self::InSegments(segments) => segments.document(id),
        }
    }
}

/// After any call, the driver carries out [`ShardCopy::take_effects`] and arranges a call of
/// [`ShardCopy::on_deadline`] at [`ShardCopy::next_deadline`]. After a [`Fault`] it drops the copy, and every
/// request that still waits is abandoned.
pub struct ShardCopy<L: CopyLog, S> {
    pub(super) core: Core<L, S>,
    pub(super) leader: Option<Leader<S>>,
    follower: Follower,
    awaiting_flush: Vec<(Ticket, ManifestId)>,
    next_tick: Option<Moment>,
}

impl<L: CopyLog, S: Segments> ShardCopy<L, S> {
    /// Opens a copy on a log that is durable to its end and its flushed segments. The next call must be
    /// `on_record`, with a record at least as new as any that this node has acted on.
    pub fn open(me: Identity, log: L, segments: S) -> Result<Self, Fault> {
        let local = Local::open(log, segments)?;
        let core = Core {
            me,
            term: local.tail.last().term,
            record: ShardRecord::default(),
            dead: BTreeSet::new(),
            policy: Policy::default(),
            local,
            effects: Vec::new(),
        };
        Ok(Self { core, leader: None, follower: Follower::default(), awaiting_flush: Vec::new(), next_tick: None })
    }

    pub fn take_effects(&mut self) -> Vec<Effect<L, S>> {
        std::mem::take(&mut self.core.effects)
    }

    /// `None` for an idle copy.
    pub fn next_deadline(&self) -> Option<Moment> {
        let refresh_due = self.leader.as_ref().and_then(Leader::refresh_due);
        [self.next_tick, refresh_due, self.core.local.flush_due()].into_iter().flatten().min()
    }

    /// The shard's record, the liveness of its nodes or the index's settings have changed.
    pub fn on_record(
        &mut self,
        now: Moment,
        record: ShardRecord,
        dead: BTreeSet<NodeId>,
        policy: Policy,
    ) -> Result<(), Fault> {
        self.observe_term(record.term);
        let is_newly_sealed = record.seal.holds() && record.seal != self.core.record.seal;
        (self.core.record, self.core.dead, self.core.policy) = (record, dead, policy);
        if is_newly_sealed {
            self.follower.report(&mut self.core);
        }
        if !self.is_named_primary() {
            self.step_down();
        } else if self.leader.is_none() && self.may_start_term() {
            self.core.me.spent_term = self.core.term;
            self.leader = Some(Leader::start(&mut self.core)?);
        }
        match &mut self.leader {
            Some(leader) => leader.on_record(&self.core),
            None => self.seek_role(),
        }
        self.advance(now)
    }

    fn is_named_primary(&self) -> bool {
        self.core.record.primary == Some(Primary { copy: self.core.me.copy, run: self.core.me.node_run })
    }

    fn may_start_term(&self) -> bool {
        let Core { me, term, record, local, .. } = &self.core;
        record.term == *term && *term > me.spent_term && *term > local.tail.last().term
    }

    /// Whether the record grants this copy a term that it cannot use. One that has heard of a newer term from
    /// elsewhere waits for a newer record instead: its own in-sync set is out of date.
    fn needs_new_term(&self) -> bool {
        let Core { term, record, local, .. } = &self.core;
        self.leader.is_none() && self.is_named_primary() && *term == record.term.max(local.tail.last().term)
    }

    fn seek_role(&mut self) {
        if self.needs_new_term() {
            let renewal = ShardChange::RenewTerm { term: self.core.record.term, seen: self.core.term };
            self.core.effects.push(Effect::Ask(renewal));
        } else {
            self.follower.greet(&mut self.core);
        }
    }

    fn observe_term(&mut self, term: Term) {
        if term > self.core.term {
            self.core.term = term;
            self.step_down();
            self.follower.on_new_term();
        }
    }

    fn step_down(&mut self) {
        if let Some(leader) = self.leader.take() {
            leader.stop(&mut self.core);
        }
    }

    pub fn on_message(&mut self, now: Moment, node: NodeId, copy: CopyId, message: Message) -> Result<(), Fault> {
        match message {
            Message::Status(status) => {
                self.observe_term(status.term);
                if let Some(leader) = &mut self.leader {
                    leader.on_status(&self.core, copy, &status)?;
                }
            }
            Message::Append(append) if self.follow(append.term, node, copy) => {
                self.follower.on_append(&mut self.core, append)?;
            }
            Message::Offer(offer) if self.follow(offer.term, node, copy) => {
                self.follower.on_offer(&mut self.core, node, offer)?;
            }
            // The status shows a deposed primary the newer term.
            Message::Append(_) | Message::Offer(_) => self.follower.report_to(&mut self.core, node, copy),
        }
        self.advance(now)
    }

    /// Takes a sender for the primary, unless its term is over.
    fn follow(&mut self, term: Term, node: NodeId, copy: CopyId) -> bool {
        self.observe_term(term);
        let is_primary = term == self.core.term && self.leader.is_none();
        if is_primary {
            self.follower.follow(node, copy);
        }
        is_primary
    }

    pub fn on_deadline(&mut self, now: Moment) -> Result<(), Fault> {
        if self.next_tick.take_if(|tick| *tick <= now).is_some() {
            match &mut self.leader {
                Some(leader) => leader.on_tick(&mut self.core),
                None => self.seek_role(),
            }
        }
        self.advance(now)
    }

    pub fn on_synced(&mut self, now: Moment) -> Result<(), Fault> {
        self.core.local.on_synced();
        self.follower.report(&mut self.core);
        self.advance(now)
    }

    /// An indexer has new segments: the answer to an [`Effect::Refresh`], or a merge that it finished.
    pub fn on_published(&mut self, now: Moment, segments: S) -> Result<(), Fault> {
        if let Some(leader) = &mut self.leader {
            leader.on_published(&mut self.core, segments);
        }
        self.advance(now)
    }

    pub fn on_flushed(&mut self, now: Moment, manifest: &Manifest) -> Result<(), Fault> {
        self.core.local.on_flushed(manifest, &self.core.policy)?;
        self.advance(now)
    }

    /// An [`Effect::Install`] has got further.
    pub fn on_fetched(&mut self, bytes: u64) {
        self.follower.on_fetched(bytes);
    }

    /// An [`Effect::Install`] has ended, with `None` if the files could not be fetched.
    pub fn on_installed(&mut self, now: Moment, segments: Option<S>) -> Result<(), Fault> {
        // A copy promoted meanwhile has an indexer on its own segments, and keeps to those.
        let segments = segments.filter(|_| self.leader.is_none());
        self.follower.on_installed(&mut self.core, segments)?;
        self.advance(now)
    }

    /// Does whatever has become possible.
    fn advance(&mut self, now: Moment) -> Result<(), Fault> {
        let needs_tick = match &mut self.leader {
            Some(leader) => leader.advance(&mut self.core, now),
            None => {
                self.core.local.tail.drop_through(self.core.local.published());
                self.needs_new_term() || self.follower.needs_to_greet(&self.core)
            }
        };
        self.next_tick = needs_tick.then(|| self.next_tick.unwrap_or(now + TICK));

        let Core { local, effects, policy, .. } = &mut self.core;
        let flushed = self.awaiting_flush.extract_if(.., |(_, manifest)| local.is_flushed(*manifest));
        effects.extend(flushed.map(|(ticket, _)| Effect::Answer(ticket, Outcome::Confirmed)));
        if !self.awaiting_flush.is_empty() {
            local.hasten_flush(now);
        }
        effects.extend(local.sync()?);
        effects.extend(local.flush_if_due(now, policy));
        Ok(())
    }

    /// Logs what `fill` stages, if this copy is the primary of the term that the request was routed by. What
    /// `fill` returns may be told to the client only once `ticket` is confirmed, even if nothing was staged.
    pub fn write<T>(
        &mut self,
        now: Moment,
        term: Term,
        refresh: RefreshPolicy,
        ticket: Ticket,
        fill: impl FnOnce(&mut Batch<L, S>) -> Result<T, Fault>,
    ) -> Result<Result<T, Refusal>, Fault> {
        let Some(leader) = self.leader.as_mut().filter(|_| term == self.core.term) else {
            return Ok(Err(Refusal::NotPrimary));
        };
        if let Some(refusal) = leader.refusal(&self.core) {
            return Ok(Err(refusal));
        }
        let before = self.core.local.last();
        let filled = fill(&mut Batch::new(&mut self.core, &mut leader.next_seq_no))?;
        self.core.local.write_out()?;
        let last = self.core.local.last();
        // Committing an entry shows that no newer primary had started. An answer without one needs a round for that.
        let round = if last == before { leader.start_round() } else { 0 };
        leader.wait(Wait { ticket, position: last, round, refresh });
        self.advance(now)?;
        Ok(Ok(filled))
    }

    /// Confirms `ticket` once every searchable copy serves all that is committed now.
    pub fn refresh(&mut self, now: Moment, ticket: Ticket) -> Result<Result<(), Refusal>, Fault> {
        let Some(leader) = &mut self.leader else { return Ok(Err(Refusal::NotPrimary)) };
        if let Some(refusal) = self.core.pause() {
            return Ok(Err(refusal));
        }
        let (position, round) = (self.core.local.commit, leader.start_round());
        leader.wait(Wait { ticket, position, round, refresh: RefreshPolicy::Immediate });
        self.advance(now).map(Ok)
    }

    /// Confirms `ticket` once the segments that this copy serves now are durable.
    pub fn flush(&mut self, now: Moment, ticket: Ticket) -> Result<(), Fault> {
        self.awaiting_flush.push((ticket, self.core.local.manifest().id));
        self.advance(now)
    }

    /// Frees memory for the node, by refreshing and flushing early.
    pub fn shed_memory(&mut self, now: Moment) -> Result<(), Fault> {
        if let Some(leader) = &mut self.leader {
            leader.hasten_refresh(now);
        }
        self.core.local.hasten_flush(now);
        self.advance(now)
    }

    /// A realtime GET of these ids, or with none a check before a search. `attached` says whether this node has
    /// heard from its master lately. What it returns may be told to the client only once `ticket` is confirmed.
    pub fn read(
        &mut self,
        now: Moment,
        ids: &[String],
        attached: bool,
        ticket: Ticket,
    ) -> Result<Result<Vec<Lookup<S>>, Refusal>, Fault> {
        let local = &self.core.local;
        let mut position = Position(0);
        let look_up = |id: &String| match local.tail.newest(id) {
            Some((at, change)) => {
                position = position.max(at);
                Lookup::Found(change.document())
            }
            None => Lookup::InSegments(local.segments.clone()),
        };
        let found = ids.iter().map(look_up).collect();
        match &mut self.leader {
            _ if self.core.record.seal.holds() => return Ok(Err(Refusal::Sealed)),
            Some(leader) if !attached && leader.is_held_up() => return Ok(Err(Refusal::CutOff)),
            Some(leader) => {
                // Without word from the master, only its followers can show that it is still the primary.
                let round = if attached { 0 } else { leader.start_round() };
                leader.wait(Wait { ticket, position, round, refresh: RefreshPolicy::No });
            }
            None if !attached => return Ok(Err(Refusal::CutOff)),
            None if !self.core.is_searchable() => return Ok(Err(Refusal::NotCaughtUp)),
            None if !ids.is_empty() && !self.core.is_in_sync() => return Ok(Err(Refusal::AskPrimary)),
            None if position > local.commit => return Ok(Err(Refusal::AskPrimary)),
            None => self.core.effects.push(Effect::Answer(ticket, Outcome::Confirmed)),
        }
        self.advance(now)?;
        Ok(Ok(found))
    }

    /// Whether searches may use [`ShardCopy::segments`].
    pub fn is_searchable(&self) -> bool {
        self.core.is_searchable()
    }

    pub fn segments(&self) -> &S {
        &self.core.local.segments
    }

    /// The segments of a manifest that a follower is fetching.
    pub fn offered(&self, manifest: ManifestId) -> Option<&S> {
        self.leader.as_ref()?.offered(manifest)
    }

    pub fn term(&self) -> Term {
        self.core.term
    }

    /// On a primary, how many entries the follower that is furthest behind has yet to fsync.
    pub fn replication_lag(&self) -> u64 {
        let least = self.leader.as_ref().and_then(Leader::least_matched);
        least.map_or(0, |matched| self.core.local.last().0.saturating_sub(matched.0))
    }

    pub fn is_primary(&self) -> bool {
        self.leader.is_some()
    }

    pub fn is_in_sync(&self) -> bool {
        self.core.is_in_sync()
    }

    /// Whether the tail is within its bound. The driver holds writes back while it is not.
    pub fn has_room(&self) -> bool {
        let tail = &self.core.local.tail;
        tail.bytes_after(tail.base()) < self.core.policy.max_tail_bytes
    }

    /// The weight of the entries that are in memory, in the tail or in segments that were never flushed.
    pub fn held_bytes(&self) -> u64 {
        self.core.local.held_bytes()
    }

    /// The position up to which this copy knows its log to be committed.
    pub fn commit(&self) -> Position {
        self.core.local.commit
    }

    pub fn log(&self) -> &L {
        &self.core.local.log
    }
}
