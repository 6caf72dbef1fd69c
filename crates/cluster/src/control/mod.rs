//! One node's control plane: it elects a master, follows it, and is it when its turn comes.
//!
//! [`ControlPlane`] makes every decision. Its driver feeds it [`Event`]s and performs the [`Effect`]s, in order.

mod context;
mod departure;
mod election;
mod follower;
mod master;
mod message;
mod requests;
#[cfg(test)]
mod tests;
mod timing;
mod usage;
mod volume;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skerry_model::{ApiError, NodeId, ShardId};

pub use message::Message;
pub use requests::timed_out;
pub use volume::Saved;

use crate::command::{Command, Outcome};
use crate::state::{ClusterState, DiskUsage, Epoch, NodeInfo, Presence};
use crate::store::{Holder, LeaseCall, LeaseReply, StateCall, StateReply};
use crate::time::Moment;
use context::Context;
use departure::{Departure, Step};
use election::{Election, Victory};
use follower::{Follower, Standing};
use master::Master;
use message::{Body, ToMaster};
use timing::Clock;

/// Names a submitted command. The driver picks it, and never the same twice in one run.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RequestId(pub u64);

/// Ties a store's reply to its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(u64);

#[derive(Clone, Debug)]
pub enum Event {
    /// The time of [`ControlPlane::next_deadline`] has come.
    Timer,
    Received(Message),
    /// Nothing listens at the address, or another node does.
    Refused {
        node: NodeId,
        address: SocketAddr,
    },
    LeaseReply(CallId, LeaseReply),
    StateReply(CallId, StateReply),
    /// The last [`Effect::Persist`] is durable, or failed for this reason.
    Persisted(Result<(), String>),
    /// Is answered exactly once, by the first tick after its timeout.
    Submit {
        id: RequestId,
        command: Command,
        timeout: Duration,
    },
    DiskMeasured(DiskUsage),
    /// The size in bytes of every copy on this node.
    CopiesMeasured(BTreeMap<ShardId, u64>),
    ZoneChanged(Option<String>),
    /// Hands over the node's primaries and the Lease. [`Effect::Left`] follows.
    Leave,
    /// Says goodbye. The control plane ignores every later event.
    Stop,
}

#[derive(Clone, Debug)]
pub enum Effect {
    Send {
        to: NodeId,
        address: SocketAddr,
        message: Message,
    },
    /// Every call needs exactly one reply, within its timeout.
    CallLease {
        id: CallId,
        call: LeaseCall,
        timeout: Duration,
    },
    CallState {
        id: CallId,
        call: StateCall,
        timeout: Duration,
    },
    /// Stores a change on the volume, all of it or none, and replies with [`Event::Persisted`]. There is only one
    /// at a time. [`Saved::combined`] gives what the volume then holds.
    Persist(Saved),
    /// The state that the rest of the node acts on from now.
    Show(Arc<ClusterState>),
    Answer {
        id: RequestId,
        result: Result<Outcome, ApiError>,
    },
    Left,
    /// For the log.
    Inform(String),
    Warn(String),
}

pub struct ControlPlane {
    cx: Context,
    clock: Clock,
    follower: Follower,
    election: Election,
    master: Option<Master>,
    departure: Option<Departure>,
    is_stopped: bool,
}

impl ControlPlane {
    /// Its first event, which should be a [`Event::Timer`], shows the state that was saved.
    pub fn new(node: NodeId, info: NodeInfo, saved: Saved, seed: u64, now: Moment) -> Self {
        let epoch = saved.records.iter().map(|record| record.revision().epoch).max().unwrap_or_default();
        Self {
            cx: Context::new(info.holder(node), epoch, now, seed),
            clock: Clock::starting_at(now),
            follower: Follower::new(info, saved),
            election: Election::default(),
            master: None,
            departure: None,
            is_stopped: false,
        }
    }

    pub fn next_deadline(&self) -> Moment {
        self.clock.next_tick()
    }

    /// From this moment the node may have missed changes, unless it hears from a working master again.
    pub fn attached_until(&self) -> Moment {
        match &self.master {
            Some(master) if self.follower.has_caught_up() => master.sure_until(),
            _ => self.follower.attached_until(),
        }
    }

    pub fn handle(&mut self, now: Moment, event: Event) -> Vec<Effect> {
        self.cx.real_now = now;
        let is_tick;
        (self.cx.now, is_tick) = self.clock.read(now);
        if self.is_stopped {
            return Vec::new();
        }
        self.on_event(event);
        if !self.is_stopped {
            self.settle(is_tick);
        }
        std::mem::take(&mut self.cx.effects)
    }

    fn on_event(&mut self, event: Event) {
        let (cx, follower) = (&mut self.cx, &mut self.follower);
        match event {
            Event::Timer => {}
            Event::Received(message) => self.on_message(message),
            Event::Refused { node, address } => self.on_refused(node, address),
            Event::LeaseReply(id, reply) => self.on_lease_reply(id, reply),
            Event::StateReply(id, reply) => {
                if let Some(epoch) = self.master.as_mut().and_then(|master| master.on_state_reply(id, reply, cx)) {
                    self.learn_of(epoch);
                }
            }
            Event::Persisted(result) => follower.volume.on_persisted(result, cx),
            Event::Submit { id, command, timeout } => {
                let master = follower.master();
                follower.requests.submit(id, command, timeout, master, cx);
            }
            Event::DiskMeasured(disk) => {
                let report = follower.usage.on_disk(disk);
                follower.tell_master(report, cx);
            }
            Event::CopiesMeasured(sizes) => {
                let report = follower.usage.on_sizes(sizes);
                follower.tell_master(report, cx);
            }
            Event::ZoneChanged(zone) => follower.change_info(|info| info.zone = zone, cx),
            Event::Leave => {
                self.departure.get_or_insert(Departure::new(cx.now));
                follower.change_info(|info| info.presence = Presence::Leaving, cx);
            }
            Event::Stop => {
                follower.tell_master(Some(ToMaster::Goodbye), cx);
                self.is_stopped = true;
            }
        }
    }

    /// Lets every part act, until none has anything more to say to another.
    fn settle(&mut self, is_tick: bool) {
        self.cx.is_tick = is_tick;
        if is_tick {
            self.follower.on_tick(&mut self.cx);
        }
        loop {
            while let Some(message) = self.cx.to_self.pop_front() {
                self.on_message(message);
            }
            self.advance_departure();
            match &mut self.master {
                Some(master) => master.advance(&mut self.cx),
                None => self.election.advance(&self.follower, &mut self.cx),
            }
            self.follower.advance(&mut self.cx);
            self.cx.is_tick = false;
            if self.cx.to_self.is_empty() {
                break;
            }
        }
        self.cx.is_tick = is_tick;
        self.follower.flush(&mut self.cx);
    }

    fn advance_departure(&mut self) {
        match self.departure.as_mut().map(|departure| departure.next_step(&self.follower, &self.cx)) {
            Some(Step::ReleaseLease) => self.master.iter_mut().for_each(Master::release),
            Some(Step::Done) => {
                self.departure = None;
                self.cx.effects.push(Effect::Left);
            }
            Some(Step::Wait) | None => {}
        }
    }

    fn on_message(&mut self, Message { sender, epoch, body }: Message) {
        self.learn_of(epoch);
        let (is_current, cx) = (epoch == self.cx.epoch, &mut self.cx);
        match body {
            Body::Seeking => self.on_seeking(sender, is_current),
            Body::MasterIs(master) if is_current => {
                self.election.note_opinion(sender.node, true, cx.now);
                self.try_master(master);
            }
            Body::ToMember(run, body) if is_current && run == cx.me.run => self.follower.on_message(sender, body, cx),
            Body::ToMaster(body) if is_current => {
                if let Some(master) = &mut self.master {
                    master.on_message(sender, body, cx);
                }
            }
            Body::ToMaster(_) => self.point_to_master(sender),
            Body::MasterIs(_) | Body::ToMember(..) => {}
        }
    }

    fn on_seeking(&mut self, sender: Holder, is_current: bool) {
        self.election.note_opinion(sender.node, false, self.cx.now);
        if is_current && self.follower.master() == Some(sender) {
            self.follower.forget_master();
            self.election.restart();
        }
        self.point_to_master(sender);
    }

    fn point_to_master(&mut self, peer: Holder) {
        let heard = self.follower.master().filter(|_| self.follower.standing(self.cx.now) != Standing::Lost);
        if let Some(master) = self.master.as_ref().map(|_| self.cx.me).or(heard) {
            self.cx.send(peer, Body::MasterIs(master));
        }
    }

    fn try_master(&mut self, master: Holder) {
        let is_lost = self.follower.standing(self.cx.now) == Standing::Lost;
        if is_lost && self.master.is_none() && master.node != self.cx.me.node {
            self.follower.follow(master, &mut self.cx);
        }
    }

    fn on_refused(&mut self, node: NodeId, address: SocketAddr) {
        if let Some(master) = &mut self.master {
            master.on_refused(node, address, &mut self.cx);
        } else if let Some((master, _)) = self.follower.target()
            && (master.node, master.address) == (node, Some(address))
        {
            self.follower.end_session();
            self.election.note_refusal(master);
        }
    }

    fn on_lease_reply(&mut self, id: CallId, reply: LeaseReply) {
        if let Some(master) = self.master.as_mut().filter(|master| master.awaits(id)) {
            if !master.keeps_lease(reply, &mut self.cx) {
                self.step_down();
            }
            return;
        }
        let Some(lease) = self.election.on_reply(id, reply, &mut self.cx) else { return };
        self.learn_of(lease.value.epoch);
        match (self.election.victory(&lease, &self.cx), lease.value.holder) {
            (Some(victory), _) => self.take_office(victory),
            (None, Some(holder)) if lease.value.epoch == self.cx.epoch => self.try_master(holder),
            // The holder has not heard of the epoch on this node's volume, and must take a higher one.
            (None, Some(holder)) if holder.node != self.cx.me.node => self.cx.send(holder, Body::Seeking),
            (None, _) => {}
        }
    }

    /// A higher epoch ends whatever the node did in a lower one.
    fn learn_of(&mut self, epoch: Epoch) {
        if epoch > self.cx.epoch {
            self.cx.epoch = epoch;
            if self.master.is_some() {
                self.step_down();
            }
            self.follower.forget_master();
        }
    }

    fn take_office(&mut self, victory: Victory) {
        let cx = &mut self.cx;
        cx.inform(format!("this node is the master, in epoch {}", cx.epoch.0));
        self.master = Some(Master::new(victory, &self.follower, cx));
        self.election.restart();
        for (peer, _) in self.follower.peers(cx.me.node) {
            cx.send(peer, Body::MasterIs(cx.me));
        }
        self.follower.follow(cx.me, cx);
    }

    fn step_down(&mut self) {
        self.cx.inform("this node is no longer the master".to_owned());
        self.master = None;
        self.follower.forget_master();
        self.election.note_deposed(self.cx.now);
        self.election.restart();
    }
}
