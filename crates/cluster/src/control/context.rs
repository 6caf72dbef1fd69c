//! What every part of the control plane shares while it handles an event: the time, and the way out.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;

use super::message::{Body, Message, ToMember};
use super::{CallId, Effect};
use crate::state::Epoch;
use crate::store::{Holder, LeaseCall, StateCall};
use crate::time::Moment;

pub(super) struct Context {
    pub me: Holder,
    /// The highest that this node knows of. It leads or follows in no other.
    pub epoch: Epoch,
    /// The time for which the process has run, by which others are judged.
    pub now: Moment,
    /// The time with its pauses, by which the node judges its own knowledge.
    pub real_now: Moment,
    /// True once in each tick.
    pub is_tick: bool,
    pub rng: Rng,
    pub effects: Vec<Effect>,
    /// The master's own node is a member like any other, whose messages need no network.
    pub to_self: VecDeque<Message>,
    calls: u64,
}

impl Context {
    pub fn new(me: Holder, epoch: Epoch, now: Moment, seed: u64) -> Self {
        let (effects, to_self, rng) = (Vec::new(), VecDeque::new(), Rng::with_seed(seed));
        Self { me, epoch, now, real_now: now, is_tick: false, rng, effects, to_self, calls: 0 }
    }

    pub fn send(&mut self, to: Holder, body: Body) {
        let message = Message { sender: self.me, epoch: self.epoch, body };
        if to.node == self.me.node {
            self.to_self.push_back(message);
        } else if let Some(address) = to.address {
            self.effects.push(Effect::Send { to: to.node, address, message });
        }
    }

    pub fn tell(&mut self, member: Holder, body: ToMember) {
        self.send(member, Body::ToMember(member.run, body));
    }

    pub fn call_lease(&mut self, call: LeaseCall, timeout: Duration) -> CallId {
        self.calls += 1;
        self.effects.push(Effect::CallLease { id: CallId(self.calls), call, timeout });
        CallId(self.calls)
    }

    pub fn call_state(&mut self, call: StateCall, timeout: Duration) -> CallId {
        self.calls += 1;
        self.effects.push(Effect::CallState { id: CallId(self.calls), call, timeout });
        CallId(self.calls)
    }

    pub fn inform(&mut self, text: String) {
        self.effects.push(Effect::Inform(text));
    }

    pub fn warn(&mut self, text: String) {
        self.effects.push(Effect::Warn(text));
    }
}
