//! What the primary knows of one follower, and what it sends it next.

use skerry_model::log::LogEntry;
use skerry_model::manifest::ManifestId;
use skerry_model::{CopyId, NodeId, Position, RunId};

use super::copy::Core;
use super::policy::{RESEND_TICKS, SILENT_TICKS, STALLED_TICKS};
use super::tail::Tail;
use super::{Append, CopyLog, Effect, Message, Offer, Segments, Status};
use crate::state::Seal;

pub(super) struct Progress<S> {
    node: NodeId,
    copy: CopyId,
    run: Option<RunId>,
    /// Its log is fsynced, and the same as the primary's, up to here.
    pub matched: Position,
    /// The last round that it has answered.
    pub round: u64,
    /// Its segments hold the log up to here.
    pub served: Position,
    pub caught_up: bool,
    manifest: ManifestId,
    fetched_bytes: u64,
    pub seal: Seal,
    /// The last entry sent, or `None` until a status shows where its log meets the tail.
    sent: Option<Position>,
    /// The round in the last message sent, or `None` when a message is due anyway.
    sent_round: Option<u64>,
    /// Held so that the files stay until it has them.
    pub offered: Option<S>,
    offer_is_sent: bool,
    silent_ticks: u32,
    log_stalled_ticks: u32,
    files_stalled_ticks: u32,
}

impl<S: Segments> Progress<S> {
    pub fn new(node: NodeId, copy: CopyId) -> Self {
        Self {
            node,
            copy,
            run: None,
            matched: Position(0),
            round: 0,
            served: Position(0),
            caught_up: false,
            manifest: ManifestId::default(),
            fetched_bytes: 0,
            seal: Seal::default(),
            sent: None,
            sent_round: None,
            offered: None,
            offer_is_sent: false,
            silent_ticks: 0,
            log_stalled_ticks: 0,
            files_stalled_ticks: 0,
        }
    }

    /// Takes in a status of the current term. Within one run a follower only advances, so a late one changes nothing.
    pub fn on_status(&mut self, tail: &Tail, status: &Status) {
        if self.run != Some(status.run) {
            *self = Self { run: Some(status.run), sent_round: Some(status.round), ..Self::new(self.node, self.copy) };
        }
        let shared = tail.history().last_shared(&status.tail);
        let matched = shared.unwrap_or_default().min(status.durable);
        if matched > self.matched || (matched == tail.last().position && status.round > self.round) {
            self.log_stalled_ticks = 0;
        }
        if status.manifest > self.manifest || status.fetched_bytes > self.fetched_bytes {
            self.files_stalled_ticks = 0;
        }
        self.silent_ticks = 0;
        self.sent = self.sent.max(shared);
        self.matched = self.matched.max(matched);
        self.round = self.round.max(status.round);
        self.served = self.served.max(status.tail.base().position);
        self.caught_up |= status.caught_up;
        self.seal = self.seal.max(status.seal);
        self.manifest = self.manifest.max(status.manifest);
        self.fetched_bytes = self.fetched_bytes.max(status.fetched_bytes);
        self.offered.take_if(|offered| self.caught_up && offered.manifest().id <= self.manifest);
    }

    fn lacks_entries<L: CopyLog>(&self, core: &Core<L, S>, round: u64) -> bool {
        let seal = core.record.seal;
        self.matched < core.local.last() || self.round < round || (seal.holds() && self.seal < seal)
    }

    /// Only manifests of the current term are shipped: they are beyond any that a follower has from an earlier one.
    fn lacks_segments<L: CopyLog>(&self, core: &Core<L, S>) -> bool {
        let newest = core.local.manifest().id;
        newest.term == core.term && (self.manifest < newest || !self.caught_up)
    }

    pub fn is_behind<L: CopyLog>(&self, core: &Core<L, S>, round: u64) -> bool {
        self.lacks_entries(core, round) || self.lacks_segments(core)
    }

    pub fn is_dead<L: CopyLog>(&self, core: &Core<L, S>) -> bool {
        core.dead.contains(&self.node)
    }

    /// Whether the primary should stop waiting for it. One that lacks nothing is left alone, even on a dead node.
    pub fn has_failed<L: CopyLog>(&self, core: &Core<L, S>, round: u64) -> bool {
        let stalled = self.log_stalled_ticks.max(self.files_stalled_ticks) >= STALLED_TICKS;
        self.is_behind(core, round) && (self.is_dead(core) || self.silent_ticks >= SILENT_TICKS || stalled)
    }

    /// Whether it is so little behind that writes can afford to wait for it.
    pub fn is_close<L: CopyLog>(&self, core: &Core<L, S>) -> bool {
        let tail = &core.local.tail;
        self.caught_up && self.served >= tail.base() && tail.bytes_after(self.matched) <= core.policy.window_bytes
    }

    /// While it recovers, the position from which it will follow the log.
    pub fn pin(&self, tail: &Tail) -> Option<Position> {
        let offered = self.offered.as_ref().map(|offered| offered.manifest().point.position);
        if self.sent.is_some() && self.served >= tail.base() { Some(self.served) } else { offered }
    }

    pub fn on_tick<L: CopyLog>(&mut self, core: &Core<L, S>, round: u64) {
        let count = |ticks: u32, waiting: bool| if waiting { ticks.saturating_add(1) } else { 0 };
        self.silent_ticks = count(self.silent_ticks, self.is_behind(core, round));
        self.log_stalled_ticks = count(self.log_stalled_ticks, self.lacks_entries(core, round));
        self.files_stalled_ticks = count(self.files_stalled_ticks, self.lacks_segments(core));
        if self.log_stalled_ticks >= RESEND_TICKS {
            (self.sent, self.sent_round) = (None, None);
        }
        if self.files_stalled_ticks >= RESEND_TICKS {
            self.offer_is_sent = false;
        }
        if self.silent_ticks >= SILENT_TICKS || self.is_dead(core) {
            (self.sent, self.sent_round, self.offered) = (None, None, None);
        }
    }

    /// Sends what is due. A copy that does not count gets entries only once its segments are within the tail,
    /// which bounds its own tail.
    pub fn send<L: CopyLog>(&mut self, core: &mut Core<L, S>, round: u64, counts: bool) {
        if self.is_dead(core) {
            (self.sent, self.sent_round, self.offered) = (None, None, None);
            return;
        }
        let base = core.local.tail.base();
        self.sent.take_if(|sent| *sent < base);
        if counts || self.served >= base {
            while let Some(entries) = self.next_entries(core) {
                self.append(core, entries, round);
            }
        }
        if self.sent_round.is_none_or(|sent| sent < round) {
            self.append(core, Vec::new(), round);
        }
        self.offer(core);
    }

    fn next_entries<L: CopyLog>(&self, core: &Core<L, S>) -> Option<Vec<LogEntry>> {
        let (sent, tail, policy) = (self.sent?, &core.local.tail, &core.policy);
        if sent == tail.last().position || tail.bytes_between(self.matched, sent) >= policy.window_bytes {
            return None;
        }
        let fits = |entry: &&LogEntry| {
            let position = entry.point.position;
            position == sent.next() || tail.bytes_between(sent, position) <= policy.append_bytes
        };
        Some(tail.after(sent).take_while(fits).cloned().collect())
    }

    fn append<L: CopyLog>(&mut self, core: &mut Core<L, S>, entries: Vec<LogEntry>, round: u64) {
        let tail = &core.local.tail;
        let previous = self.sent.and_then(|sent| tail.history().point_at(sent)).unwrap_or(tail.last());
        self.sent = entries.last().map(|entry| entry.point.position).or(self.sent);
        self.sent_round = Some(round);
        let append = Append { term: core.term, previous, entries, commit: core.local.commit, round };
        core.effects.push(Effect::Send { node: self.node, copy: self.copy, message: Message::Append(append) });
    }

    /// Offers one manifest at a time, so that a slow follower skips those that were published meanwhile.
    fn offer<L: CopyLog>(&mut self, core: &mut Core<L, S>) {
        let Some(run) = self.run.filter(|_| self.lacks_segments(core) && self.silent_ticks < SILENT_TICKS) else {
            return;
        };
        if self.offered.is_some() && self.offer_is_sent {
            return;
        }
        self.offer_is_sent = true;
        let manifest = self.offered.get_or_insert_with(|| core.local.segments.clone()).manifest().clone();
        let message = Message::Offer(Offer { term: core.term, run, manifest });
        core.effects.push(Effect::Send { node: self.node, copy: self.copy, message });
    }
}
