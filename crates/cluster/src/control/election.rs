//! How a node without a working master finds one, or becomes one.
//!
//! It reads the Lease and asks its peers, side by side. Taking the Lease wrongly is never unsafe, only wasteful,
//! so each reason to take it needs a second opinion or some time.

use std::collections::BTreeMap;
use std::time::Duration;

use skerry_model::NodeId;

use super::CallId;
use super::context::Context;
use super::follower::{Follower, Standing};
use super::message::Body;
use super::timing::{DEPOSED_BACKOFF, LEASE_EXPIRY, QUIET, SILENCE, STALLED_LEASE_EXPIRY, STORE_TIMEOUT};
use crate::state::{Epoch, Presence, Role};
use crate::store::{Holder, Lease, LeaseCall, LeaseReply, Stored, Version};
use crate::time::Moment;

/// One renewal may have been on its way when the holder died. A second shows that it lives.
const RENEWALS_THAT_DISPROVE_DEATH: u32 = 2;

#[derive(Default)]
pub(super) struct Election {
    /// The call that is out, and when it was made.
    call: Option<(CallId, Moment)>,
    /// The Lease that this node has tried to write, and may have.
    claim: Option<Claim>,
    search: Option<Search>,
    /// Whether each peer last said that it hears a master, and when.
    opinions: BTreeMap<NodeId, (bool, Moment)>,
    backoff_until: Moment,
    is_api_failing: bool,
}

/// What a node has found out since it last had a working master.
#[derive(Default)]
struct Search {
    has_asked_peers: bool,
    has_read: bool,
    sighting: Option<Sighting>,
    /// The holder whose port is closed, and how often the Lease has changed since.
    refused: Option<(Holder, u32)>,
}

struct Sighting {
    lease: Option<Stored<Lease>>,
    first_seen_at: Moment,
    /// For how long the Lease is proven not to have changed.
    unchanged_for: Duration,
}

#[derive(Clone, Copy)]
struct Claim {
    epoch: Epoch,
    ousts: Option<NodeId>,
}

pub(super) struct Victory {
    pub version: Version,
    /// The last master, if it lost the Lease for being unreachable.
    pub ousted: Option<NodeId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Reason {
    Vacant,
    Unreachable,
    Stalled,
}

impl Election {
    pub fn note_opinion(&mut self, peer: NodeId, hears_master: bool, now: Moment) {
        self.opinions.insert(peer, (hears_master, now));
    }

    pub fn note_refusal(&mut self, holder: Holder) {
        let search = self.search.get_or_insert_default();
        if search.refused.is_none_or(|(refused, _)| refused != holder) {
            // Whatever was learnt before is about another master, or from before its death.
            *search = Search { refused: Some((holder, 0)), ..Search::default() };
        }
    }

    pub fn note_deposed(&mut self, now: Moment) {
        self.backoff_until = now + DEPOSED_BACKOFF;
    }

    /// Starts over, without waiting for a tick.
    pub fn restart(&mut self) {
        self.search = None;
    }

    /// The Lease that the reply shows, if it answers this election's call.
    pub fn on_reply(&mut self, id: CallId, reply: LeaseReply, cx: &mut Context) -> Option<Stored<Lease>> {
        let (_, sent_at) = self.call.take_if(|(call, _)| *call == id)?;
        if let Some(error) = reply.as_ref().err().filter(|_| !self.is_api_failing) {
            cx.warn(format!("cannot reach the Lease: {error}"));
        }
        self.is_api_failing = reply.is_err();
        if let Some(search) = &mut self.search {
            search.sight(&reply, sent_at, cx.now);
        }
        reply.ok()?
    }

    /// Whether this Lease is the one that the node claimed. Nothing newer may be known by now.
    pub fn victory(&mut self, lease: &Stored<Lease>, cx: &Context) -> Option<Victory> {
        let is_ours = lease.value.holder == Some(cx.me) && lease.value.epoch == cx.epoch;
        let claim = self.claim.take_if(|claim| is_ours && claim.epoch == cx.epoch)?;
        Some(Victory { version: lease.version.clone(), ousted: claim.ousts })
    }

    pub fn advance(&mut self, follower: &Follower, cx: &mut Context) {
        let standing = follower.standing(cx.now);
        if standing == Standing::Served {
            self.search = None;
            return;
        }
        self.opinions.retain(|_, (_, at)| cx.now.since(*at) < QUIET);
        let search = self.search.get_or_insert_default();
        if standing == Standing::Lost && (!std::mem::replace(&mut search.has_asked_peers, true) || cx.is_tick) {
            for (peer, _) in follower.peers(cx.me.node) {
                cx.send(peer, Body::Seeking);
            }
        }
        if self.call.is_some() {
            return;
        }
        let should_read = !std::mem::replace(&mut search.has_read, true) || cx.is_tick;
        let call = self.claim(follower, standing, cx).or(should_read.then_some(LeaseCall::Read));
        self.call = call.map(|call| (cx.call_lease(call, STORE_TIMEOUT), cx.now));
    }

    fn claim(&mut self, follower: &Follower, standing: Standing, cx: &Context) -> Option<LeaseCall> {
        if !follower.info().has(Role::Master) || follower.info().presence != Presence::Live {
            return None;
        }
        let search = self.search.as_ref()?;
        let sighting = search.sighting.as_ref()?;
        let reason = self.reason_to_take(search, sighting, follower, standing, cx)?;
        let holder = sighting.lease.as_ref().and_then(|lease| lease.value.holder);
        let epoch = Epoch(cx.epoch.0 + 1);
        let lease = Lease {
            holder: Some(cx.me),
            holder_name: follower.info().name.clone(),
            epoch,
            party: 1 + self.peers_who(false, holder),
        };
        let expected = sighting.lease.as_ref().map(|lease| lease.version.clone());
        let ousts = holder.filter(|_| reason == Reason::Unreachable).map(|holder| holder.node);
        self.claim = Some(Claim { epoch, ousts });
        Some(LeaseCall::Write { lease, expected })
    }

    fn reason_to_take(
        &self,
        search: &Search,
        sighting: &Sighting,
        follower: &Follower,
        standing: Standing,
        cx: &Context,
    ) -> Option<Reason> {
        let lease = sighting.lease.as_ref().map(|lease| &lease.value);
        // A Lease from an earlier epoch was restored from a backup, or made by a node that knew no better.
        let held = lease.filter(|lease| lease.epoch >= cx.epoch).and_then(|lease| Some((lease.holder?, lease.party)));
        let Some((holder, party)) = held.filter(|(holder, _)| holder.node != cx.me.node) else {
            return Some(Reason::Vacant);
        };
        if standing == Standing::Stalled {
            return (sighting.unchanged_for >= STALLED_LEASE_EXPIRY).then_some(Reason::Stalled);
        }
        let supporters = self.peers_who(false, Some(holder));
        let is_only_witness =
            !follower.peers(cx.me.node).any(|(peer, info)| info.is_live() && peer.node != holder.node);
        let is_dead = search
            .refused
            .is_some_and(|(refused, renewals)| refused == holder && renewals < RENEWALS_THAT_DISPROVE_DEATH)
            && (supporters > 0 || (is_only_witness && cx.now >= self.backoff_until));
        let is_silent = follower.target().is_none_or(|(_, heard_at)| cx.now.since(heard_at) >= SILENCE);
        let has_expired = sighting.unchanged_for >= LEASE_EXPIRY && self.peers_who(true, None) == 0;
        let is_in_minority = 1 + supporters > party;
        (is_dead || (is_silent && (has_expired || is_in_minority))).then_some(Reason::Unreachable)
    }

    fn peers_who(&self, hear_master: bool, except: Option<Holder>) -> u32 {
        let others = self.opinions.iter().filter(|(peer, _)| except.is_none_or(|except| except.node != **peer));
        others.filter(|(_, (hears, _))| *hears == hear_master).count() as u32
    }
}

impl Search {
    fn sight(&mut self, reply: &LeaseReply, sent_at: Moment, now: Moment) {
        let Ok(lease) = reply else {
            // The holder could not renew while the API was down, so that time proves nothing.
            self.sighting = None;
            return;
        };
        match &mut self.sighting {
            Some(sighting) if sighting.lease == *lease => {
                sighting.unchanged_for = sent_at.since(sighting.first_seen_at)
            }
            earlier => {
                if let Some((_, renewals)) = self.refused.as_mut().filter(|_| earlier.is_some()) {
                    *renewals += 1;
                }
                *earlier = Some(Sighting { lease: lease.clone(), first_seen_at: now, unchanged_for: Duration::ZERO });
            }
        }
    }
}
