//! A node's side of its session with the master. Every node has one, the master's own included.

use std::collections::BTreeSet;

use skerry_model::NodeId;

use super::context::Context;
use super::message::{Body, Heartbeat, Pulse, ToMaster, ToMember, Update};
use super::requests::Requests;
use super::timing::{QUIET, SILENCE};
use super::usage::Usage;
use super::volume::{Saved, Volume};
use crate::state::{NodeInfo, Record, RecordKey};
use crate::store::Holder;
use crate::time::Moment;

pub(super) struct Follower {
    pub volume: Volume,
    pub requests: Requests,
    pub usage: Usage,
    info: NodeInfo,
    target: Option<Target>,
    /// In real time.
    attached_until: Moment,
    /// It has followed a master in this run, so its view of the other nodes is recent.
    is_warm: bool,
}

/// The master that the node follows, or tries to.
struct Target {
    master: Holder,
    heard_at: Moment,
    needs_welcome: bool,
    session: Option<Session>,
}

#[derive(Default)]
struct Session {
    received: u64,
    acknowledged: u64,
    master_clock: Moment,
    /// The records of which this node holds more than the master does.
    ahead: BTreeSet<RecordKey>,
    /// A pulse counts only once everything that the master had by then is shown.
    pending_pulse: Option<Pulse>,
    is_attached_once: bool,
    is_master_stalled: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Served,
    /// The master is heard, but cannot write the changes that wait.
    Stalled,
    Lost,
}

impl Follower {
    pub fn new(info: NodeInfo, saved: Saved) -> Self {
        let (volume, requests, usage) = (Volume::new(saved), Requests::default(), Usage::default());
        Self { volume, requests, usage, info, target: None, attached_until: Moment::default(), is_warm: false }
    }

    pub fn info(&self) -> &NodeInfo {
        &self.info
    }

    pub fn is_warm(&self) -> bool {
        self.is_warm
    }

    pub fn attached_until(&self) -> Moment {
        self.attached_until
    }

    pub fn has_caught_up(&self) -> bool {
        self.session().is_some_and(|session| session.is_attached_once)
    }

    /// The master that it follows or tries to, and when that was last heard or first tried.
    pub fn target(&self) -> Option<(Holder, Moment)> {
        self.target.as_ref().map(|target| (target.master, target.heard_at))
    }

    /// The master with which it has a session.
    pub fn master(&self) -> Option<Holder> {
        self.session().and(self.target()).map(|(master, _)| master)
    }

    fn session(&self) -> Option<&Session> {
        self.target.as_ref()?.session.as_ref()
    }

    pub fn standing(&self, now: Moment) -> Standing {
        match self.target().zip(self.session()) {
            Some(((_, heard_at), _)) if now.since(heard_at) >= QUIET => Standing::Lost,
            Some((_, session)) if session.is_master_stalled => Standing::Stalled,
            Some(_) => Standing::Served,
            None => Standing::Lost,
        }
    }

    /// The other nodes that it knows of.
    pub fn peers(&self, me: NodeId) -> impl Iterator<Item = (Holder, &NodeInfo)> {
        let others = self.volume.state().nodes.iter().filter(move |(node, _)| **node != me);
        others.map(|(&node, info)| (info.holder(node), info))
    }

    /// Joins a master, unless it already has.
    pub fn follow(&mut self, master: Holder, cx: &mut Context) {
        if self.target.as_ref().is_none_or(|target| target.master != master) {
            self.target = Some(Target { master, heard_at: cx.now, needs_welcome: true, session: None });
        }
        if self.session().is_none() {
            self.join(cx);
        }
    }

    pub fn forget_master(&mut self) {
        self.target = None;
    }

    pub fn end_session(&mut self) {
        if let Some(target) = &mut self.target {
            (target.session, target.needs_welcome) = (None, true);
        }
    }

    pub fn change_info(&mut self, change: impl FnOnce(&mut NodeInfo), cx: &mut Context) {
        let before = self.info.clone();
        change(&mut self.info);
        if self.info != before {
            self.join(cx);
        }
    }

    /// Sends nothing without a session: the next one starts with all that matters.
    pub fn tell_master(&self, body: Option<ToMaster>, cx: &mut Context) {
        if let Some((master, body)) = self.master().zip(body) {
            cx.send(master, Body::ToMaster(body));
        }
    }

    fn join(&mut self, cx: &mut Context) {
        let is_muted = self.is_muted(cx);
        let Some(target) = &mut self.target else { return };
        target.needs_welcome = true;
        if !is_muted {
            let revisions = self.volume.records().iter().map(|record| (record.key(), record.revision())).collect();
            cx.send(target.master, Body::ToMaster(ToMaster::Join { info: Box::new(self.info.clone()), revisions }));
        }
    }

    /// A node that cannot store records cannot act on them, so others should take its work.
    fn is_muted(&self, cx: &Context) -> bool {
        self.volume.is_stuck(cx.now) && self.peers(cx.me.node).any(|(_, peer)| peer.is_live())
    }

    pub fn on_message(&mut self, sender: Holder, message: ToMember, cx: &mut Context) {
        let Some(target) = self.target.as_mut().filter(|target| target.master == sender) else { return };
        let received = target.session.as_ref().map(|session| session.received);
        let is_whole = !target.needs_welcome;
        match (message, received) {
            (ToMember::Welcome { update, sent, lacking }, _) if received.is_none_or(|last| last <= update.version) => {
                (target.needs_welcome, target.heard_at) = (false, cx.now);
                let session = target.session.get_or_insert_default();
                session.master_clock = session.master_clock.max(sent);
                session.ahead = lacking.into_iter().collect();
                self.on_welcome(sender, update, cx);
            }
            (ToMember::Update(update), Some(last)) if update.version == last + 1 => self.take(update, cx),
            (ToMember::Update(update), Some(last)) if update.version > last && is_whole => self.join(cx),
            (ToMember::Pulse(pulse), Some(_)) => self.on_pulse(pulse, cx),
            (ToMember::Answer { id, result, version }, Some(last)) if version <= last => {
                self.requests.on_answer(id, result, (cx.epoch, version));
            }
            (ToMember::Dropped, Some(_)) => {
                self.attached_until = Moment::default();
                self.end_session();
                self.join(cx);
            }
            _ => {}
        }
    }

    fn on_welcome(&mut self, master: Holder, update: Update, cx: &mut Context) {
        self.is_warm = true;
        self.take(update, cx);
        for report in self.usage.everything() {
            self.tell_master(Some(report), cx);
        }
        self.send_heartbeat(cx);
        self.requests.resend_all(master, cx);
    }

    fn take(&mut self, update: Update, cx: &Context) {
        let Some(session) = self.target.as_mut().and_then(|target| target.session.as_mut()) else { return };
        session.received = update.version;
        for record in update.records {
            let key = record.key();
            if self.volume.accept(record) {
                session.ahead.remove(&key);
            } else {
                session.ahead.insert(key);
            }
        }
        if let Some(nodes) = update.nodes {
            self.volume.set_nodes(nodes);
        }
        self.volume.mark((cx.epoch, update.version));
    }

    fn on_pulse(&mut self, pulse: Pulse, cx: &mut Context) {
        let Some(Target { heard_at, needs_welcome, session: Some(session), .. }) = &mut self.target else { return };
        *heard_at = cx.now;
        session.master_clock = session.master_clock.max(pulse.sent);
        session.is_master_stalled = pulse.is_stalled;
        if pulse.is_sure && session.pending_pulse.is_none() {
            session.pending_pulse = Some(pulse);
        }
        if pulse.version > session.received && !*needs_welcome {
            self.join(cx);
        }
    }

    fn send_heartbeat(&mut self, cx: &mut Context) {
        let (is_muted, (epoch, version)) = (self.is_muted(cx), self.volume.shown());
        let Some(Target { master, session: Some(session), .. }) = &mut self.target else { return };
        session.acknowledged = if epoch == cx.epoch { version } else { 0 };
        if !is_muted {
            let newer = offers(&self.volume, &mut session.ahead);
            let heartbeat =
                Heartbeat { sent: cx.real_now, echo: session.master_clock, shown: session.acknowledged, newer };
            cx.send(*master, Body::ToMaster(ToMaster::Heartbeat(heartbeat)));
        }
    }

    pub fn on_tick(&mut self, cx: &mut Context) {
        self.send_heartbeat(cx);
        if self.target.as_ref().is_some_and(|target| target.needs_welcome) {
            self.join(cx);
        }
        self.requests.on_tick(self.master().filter(|_| self.standing(cx.now) != Standing::Lost), cx);
    }

    /// Draws the consequences of what is now on disk.
    pub fn advance(&mut self, cx: &mut Context) {
        let shown = self.volume.shown();
        let Some(session) = self.target.as_mut().and_then(|target| target.session.as_mut()) else { return };
        if let Some(pulse) = session.pending_pulse.take_if(|pulse| (cx.epoch, pulse.version) <= shown) {
            self.attached_until = self.attached_until.max(pulse.echo + SILENCE);
            session.is_attached_once = true;
        }
        if shown > (cx.epoch, session.acknowledged) {
            self.send_heartbeat(cx);
        }
    }

    /// Hands the state, and then the answers that it bears out, to the rest of the node.
    pub fn flush(&mut self, cx: &mut Context) {
        let is_heard = self.target().is_some_and(|(_, heard_at)| cx.now.since(heard_at) < SILENCE);
        self.volume.set_master(self.master().filter(|_| is_heard).map(|master| master.node), cx.epoch);
        self.volume.flush(cx);
        self.requests.deliver(self.volume.shown(), cx);
    }
}

/// The records that the master should have from this node. A record that the catalog does not name is not one.
fn offers(volume: &Volume, ahead: &mut BTreeSet<RecordKey>) -> Vec<Record> {
    if ahead.is_empty() {
        return Vec::new();
    }
    let named: BTreeSet<_> = volume.records().catalog().named_keys().collect();
    ahead.retain(|key| *key == RecordKey::Catalog || named.contains(key));
    ahead.iter().filter_map(|key| volume.records().get(*key)).cloned().collect()
}
