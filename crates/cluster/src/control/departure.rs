//! A planned shutdown: primaries first, then the Lease, and never a wait for what cannot happen.

use super::context::Context;
use super::follower::{Follower, Standing};
use super::timing::{LEAVE_PATIENCE, QUIET};
use crate::state::{Presence, Role, ShardRecord};
use crate::time::Moment;

pub(super) struct Departure {
    started_at: Moment,
    served_at: Moment,
}

#[derive(PartialEq, Eq)]
pub(super) enum Step {
    Wait,
    ReleaseLease,
    Done,
}

impl Departure {
    pub fn new(now: Moment) -> Self {
        Self { started_at: now, served_at: now }
    }

    pub fn next_step(&mut self, follower: &Follower, cx: &Context) -> Step {
        let is_served = follower.standing(cx.now) == Standing::Served;
        if is_served {
            self.served_at = cx.now;
        }
        let (state, me) = (follower.volume.state(), cx.me.node);
        let mut staying = follower.peers(me).map(|(_, peer)| peer).filter(|peer| peer.presence == Presence::Live);
        let is_alone = follower.peers(me).all(|(_, peer)| peer.presence != Presence::Live);
        if is_alone || cx.now.since(self.served_at) >= QUIET || cx.now.since(self.started_at) >= LEAVE_PATIENCE {
            return Step::Done;
        }
        let stays = |node| node != me && state.nodes.get(&node).is_some_and(|node| node.presence == Presence::Live);
        let can_hand_over = |shard: &ShardRecord| {
            shard.primary_node() == Some(me)
                && !state.catalog.doubts(shard)
                && shard.copies.iter().any(|(id, copy)| shard.in_sync.contains(id) && stays(copy.node))
        };
        if !is_served
            || stays_listed(follower, cx)
            || state.indices.values().flat_map(|index| index.all_shards()).any(|(_, shard)| can_hand_over(shard))
        {
            Step::Wait
        } else if follower.master() == Some(cx.me) && staying.any(|peer| peer.has(Role::Master)) {
            Step::ReleaseLease
        } else {
            Step::Done
        }
    }
}

/// Until the master shows the node as leaving, it may still give it a primary.
fn stays_listed(follower: &Follower, cx: &Context) -> bool {
    follower.volume.state().nodes.get(&cx.me.node).is_some_and(|me| me.presence == Presence::Live)
}
