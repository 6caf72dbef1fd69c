//! The primary of one term: it commits, has committed entries indexed, and keeps its followers supplied.

use std::collections::BTreeMap;

use skerry_model::log::{LogEntry, LogPoint, Operation};
use skerry_model::manifest::ManifestId;
use skerry_model::{CopyId, Position, SeqNo};

use super::copy::Core;
use super::in_sync::Membership;
use super::policy::{ASK_AGAIN_TICKS, STALLED_TICKS};
use super::progress::Progress;
use super::waiters::{Reached, Wait, Waiters};
use super::{CopyLog, Effect, Fault, Outcome, Refusal, Segments, Status};
use crate::state::ShardChange;
use crate::time::Moment;

pub(super) struct Leader<S> {
    /// The term's first entry. Nothing is answered until it is committed.
    marker: Position,
    pub next_seq_no: SeqNo,
    followers: BTreeMap<CopyId, Progress<S>>,
    membership: Membership,
    waiters: Waiters,
    /// The newest round. Rounds confirm the term without logging anything.
    round: u64,
    /// The last entry given to the indexer.
    indexed: Position,
    /// The position that the refresh under way will publish.
    refreshing: Option<Position>,
    refresh_due: Option<Moment>,
    /// The request that the master has yet to act on, and the ticks since it was sent.
    asked: Option<(ShardChange, u32)>,
    /// For how long nothing could be committed without a change to the in-sync set.
    blocked_ticks: u32,
}

impl<S: Segments> Leader<S> {
    pub fn start<L: CopyLog>(core: &mut Core<L, S>) -> Result<Self, Fault> {
        let marker = core.local.last().next();
        let point = LogPoint { term: core.term, position: marker };
        core.local.tail.push(LogEntry { point, operation: Operation::TermMarker });
        core.local.write_out()?;
        core.effects.push(Effect::SetIndexer(Some((core.term, core.local.segments.clone()))));
        Ok(Self {
            marker,
            next_seq_no: core.local.next_seq_no(),
            followers: BTreeMap::new(),
            membership: Membership::default(),
            waiters: Waiters::default(),
            round: 0,
            indexed: core.local.published(),
            refreshing: None,
            refresh_due: None,
            asked: None,
            blocked_ticks: 0,
        })
    }

    pub fn stop<L: CopyLog>(mut self, core: &mut Core<L, S>) {
        self.abandon_waiters(core);
        core.local.tail.drop_through(core.local.published());
        core.effects.push(Effect::SetIndexer(None));
    }

    fn abandon_waiters<L: CopyLog>(&mut self, core: &mut Core<L, S>) {
        core.effects.extend(self.waiters.take_all().map(|ticket| Effect::Answer(ticket, Outcome::Abandoned)));
    }

    pub fn on_record<L: CopyLog>(&mut self, core: &Core<L, S>) {
        self.membership.on_record(&core.record);
        self.followers.retain(|copy, _| core.record.holders().any(|(held, _)| held == *copy));
        for (copy, node) in core.record.holders().filter(|(copy, _)| *copy != core.me.copy) {
            self.followers.entry(copy).or_insert_with(|| Progress::new(node, copy));
        }
    }

    pub fn on_status<L: CopyLog>(&mut self, core: &Core<L, S>, from: CopyId, status: &Status) -> Result<(), Fault> {
        let Some(follower) = self.followers.get_mut(&from).filter(|_| status.term == core.term) else {
            return Ok(());
        };
        let tail = &core.local.tail;
        let lacks_committed = status.committed.position >= tail.base() && !tail.history().holds(status.committed);
        if lacks_committed && core.record.in_sync.contains(&from) {
            // Both were in sync, so this copy has lost entries. Leading on would spread the loss.
            return Err(Fault::Damaged("its log lacks entries that another copy knows to be committed".to_owned()));
        }
        follower.on_status(tail, status);
        Ok(())
    }

    pub fn on_published<L: CopyLog>(&mut self, core: &mut Core<L, S>, segments: S) {
        let manifest = segments.manifest();
        let position = manifest.point.position;
        if manifest.id.term == core.term && manifest.id > core.local.manifest().id && position >= self.marker {
            self.refreshing.take_if(|target| *target <= position);
            core.local.adopt(segments);
        }
    }

    pub fn on_tick<L: CopyLog>(&mut self, core: &mut Core<L, S>) {
        self.followers.values_mut().for_each(|follower| follower.on_tick(core, self.round));
        if let Some((_, ticks)) = &mut self.asked {
            *ticks += 1;
        }
        self.blocked_ticks = self.blocked_ticks.saturating_add(1);
        if self.blocked_ticks >= STALLED_TICKS && self.is_blocked(core) {
            self.abandon_waiters(core);
        }
    }

    pub fn refusal<L: CopyLog>(&self, core: &Core<L, S>) -> Option<Refusal> {
        if let Some(refusal) = core.pause() {
            return Some(refusal);
        }
        // A write that is refused can be tried again; one that is logged and never committed has no known outcome.
        self.is_held_up().then_some(Refusal::WaitingForMaster)
    }

    /// Whether it has waited for the master for longer than a working one takes.
    pub fn is_held_up(&self) -> bool {
        self.blocked_ticks >= ASK_AGAIN_TICKS
    }

    pub fn start_round(&mut self) -> u64 {
        self.round += 1;
        self.round
    }

    pub fn wait(&mut self, wait: Wait) {
        self.waiters.push(Wait { position: wait.position.max(self.marker), ..wait });
    }

    pub fn refresh_due(&self) -> Option<Moment> {
        self.refresh_due.filter(|_| self.refreshing.is_none())
    }

    pub fn hasten_refresh(&mut self, now: Moment) {
        self.refresh_due = Some(now);
    }

    pub fn least_matched(&self) -> Option<Position> {
        self.followers.values().map(|follower| follower.matched).min()
    }

    pub fn offered(&self, manifest: ManifestId) -> Option<&S> {
        let mut offered = self.followers.values().filter_map(|follower| follower.offered.as_ref());
        offered.find(|segments| segments.manifest().id == manifest)
    }

    /// Does whatever has become possible, and returns whether anything is left that may need another try.
    pub fn advance<L: CopyLog>(&mut self, core: &mut Core<L, S>, now: Moment) -> bool {
        let membership_change = self.membership.plan(core, &self.followers, self.round, self.marker);
        if let Some(reached) = self.reached(core) {
            // An entry of an older term is committed only by way of one of this term.
            if reached.durable >= self.marker {
                core.local.commit = core.local.commit.max(reached.durable);
            }
            let done = self.waiters.take_done(core.local.commit, reached);
            core.effects.extend(done.map(|ticket| Effect::Answer(ticket, Outcome::Confirmed)));
        }
        self.feed_indexer(core, now);
        core.local.tail.drop_through(self.no_longer_needed(core));
        for (&copy, follower) in &mut self.followers {
            let counts = self.membership.counts(&core.record, copy);
            follower.send(core, self.round, counts);
        }
        let request = membership_change.or_else(|| self.hand_over(core));
        self.ask(core, request);
        if !self.is_blocked(core) {
            self.blocked_ticks = 0;
        }
        let is_awaited = |follower: &Progress<S>| follower.is_behind(core, self.round) && !follower.is_dead(core);
        self.asked.is_some() || self.followers.values().any(is_awaited)
    }

    fn counted<L: CopyLog>(&self, core: &Core<L, S>) -> impl Iterator<Item = &Progress<S>> {
        let counted = self.followers.iter().filter(|(copy, _)| self.membership.counts(&core.record, **copy));
        counted.map(|(_, follower)| follower)
    }

    /// Whether the in-sync set holds this copy, and only copies that it can reach out to.
    fn leads_in_sync_set<L: CopyLog>(&self, core: &Core<L, S>) -> bool {
        core.is_in_sync() && core.record.in_sync.iter().all(|copy| core.record.copies.contains_key(copy))
    }

    fn is_blocked<L: CopyLog>(&self, core: &Core<L, S>) -> bool {
        !self.leads_in_sync_set(core) || self.counted(core).any(|follower| follower.has_failed(core, self.round))
    }

    fn reached<L: CopyLog>(&self, core: &Core<L, S>) -> Option<Reached> {
        let own = Reached { durable: core.local.durable, round: self.round, served: core.local.published() };
        let all = self.counted(core).fold(own, |reached, follower| Reached {
            durable: reached.durable.min(follower.matched),
            round: reached.round.min(follower.round),
            served: reached.served.min(follower.served),
        });
        self.leads_in_sync_set(core).then_some(all)
    }

    fn feed_indexer<L: CopyLog>(&mut self, core: &mut Core<L, S>, now: Moment) {
        let (commit, tail, policy) = (core.local.commit, &core.local.tail, &core.policy);
        let published = self.refreshing.unwrap_or(core.local.published());
        if commit < self.marker || commit == published {
            self.refresh_due = None;
            return;
        }
        let by_interval = policy.refresh_interval.map(|interval| now + interval);
        self.refresh_due = self.refresh_due.into_iter().chain(by_interval).min();
        let refresh = self.refreshing.is_none()
            && (published < self.marker
                || self.refresh_due.is_some_and(|due| due <= now)
                || tail.bytes_between(published, commit) >= policy.refresh_bytes
                || self.waiters.need_refresh(published, commit, core.pause().is_some()));
        if self.indexed < commit && (refresh || tail.bytes_between(self.indexed, commit) >= policy.index_bytes) {
            let committed = tail.after(self.indexed).take_while(|entry| entry.point.position <= commit);
            core.effects.push(Effect::Index(committed.cloned().collect()));
            self.indexed = commit;
        }
        if refresh {
            (self.refreshing, self.refresh_due) = (Some(commit), None);
            core.effects.push(Effect::Refresh);
        }
    }

    /// The tail is kept until the segments of every copy that counts hold it, so that its bound is theirs too.
    fn no_longer_needed<L: CopyLog>(&self, core: &Core<L, S>) -> Position {
        let tail = &core.local.tail;
        let pins = self.followers.values().filter_map(|follower| follower.pin(tail));
        let pins = pins.filter(|&pin| pin >= tail.base() && tail.bytes_after(pin) <= core.policy.max_pinned_bytes);
        let served = self.counted(core).map(|follower| follower.served.min(follower.matched));
        served.chain(pins).fold(core.local.published(), Position::min)
    }

    fn hand_over<L: CopyLog>(&self, core: &Core<L, S>) -> Option<ShardChange> {
        let to = core.record.successor?;
        self.is_still(core).then_some(ShardChange::HandOver { term: core.term, to })
    }

    fn is_still<L: CopyLog>(&self, core: &Core<L, S>) -> bool {
        self.waiters.is_empty() && core.local.commit == core.local.last()
    }

    /// Whether no copy that counts will answer a request again, unless the seal is lifted.
    pub fn is_sealed_and_still<L: CopyLog>(&self, core: &Core<L, S>) -> bool {
        let seal = core.record.seal;
        seal.holds() && self.is_still(core) && self.counted(core).all(|follower| follower.seal == seal)
    }

    fn ask<L: CopyLog>(&mut self, core: &mut Core<L, S>, request: Option<ShardChange>) {
        let is_on_its_way =
            |(asked, ticks): &(ShardChange, u32)| request.as_ref() == Some(asked) && *ticks < ASK_AGAIN_TICKS;
        if !self.asked.as_ref().is_some_and(is_on_its_way) {
            core.effects.extend(request.clone().map(Effect::Ask));
            self.asked = request.map(|request| (request, 0));
        }
    }
}
