//! The network between hosts. It keeps order in fair weather, and otherwise loses, delays and repeats.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use skerry_cluster::replication::Refusal;
use skerry_cluster::reshard::{Pulled, Share};
use skerry_cluster::{control, replication};
use skerry_model::manifest::ManifestId;
use skerry_model::{CopyId, NodeId, Position, RunId, ShardId, Term};

use crate::disk::Contents;
use crate::request::{Answer, Request, RequestId};
use crate::world::{Event, HostId, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub request: RequestId,
    pub number: u32,
}

/// Who waits for a copy's answer.
#[derive(Clone, Copy)]
pub struct Caller {
    pub host: HostId,
    pub node: NodeId,
    pub attempt: Attempt,
}

#[derive(Clone, Debug)]
pub enum Packet {
    Control(control::Message),
    Replicate {
        shard: ShardId,
        from: CopyId,
        to: CopyId,
        message: replication::Message,
    },
    Fetch {
        shard: ShardId,
        opening: RunId,
        number: u64,
        manifest: ManifestId,
    },
    Files {
        shard: ShardId,
        opening: RunId,
        number: u64,
        contents: Option<Contents>,
    },
    Request {
        attempt: Attempt,
        term: Term,
        request: Rc<Request>,
    },
    Lend {
        source: ShardId,
        target: ShardId,
    },
    Lent {
        source: ShardId,
        target: ShardId,
        contents: Contents,
    },
    Pull {
        source: ShardId,
        target: ShardId,
        opening: RunId,
        number: u64,
        share: Share,
        after: Position,
    },
    Pulled {
        target: ShardId,
        opening: RunId,
        number: u64,
        pulled: Result<Pulled, Refusal>,
    },
    Reply(Attempt, Answer),
    /// The sender's port is closed, or another node has it. The attempt that found that out was not delivered.
    Refusal(Option<Attempt>),
}

#[derive(Default)]
pub struct Network {
    /// From the first host to the second, nothing arrives.
    pub cuts: BTreeSet<(HostId, HostId)>,
    /// One packet in this many is lost, as many are delayed, and as many repeated.
    pub mishap_odds: Option<u32>,
    /// When the last packet on each link arrives.
    busy_until: BTreeMap<(HostId, HostId), Duration>,
}

pub fn address_of(host: HostId) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, host as u16).into()
}

pub fn host_at(address: SocketAddr) -> HostId {
    address.port().into()
}

impl World {
    pub fn transmit(&mut self, from: (HostId, NodeId), to: (HostId, NodeId), packet: Packet) {
        let link = (from.0, to.0);
        let odds = self.network.mishap_odds.filter(|_| from.0 != to.0);
        let [is_lost, is_late, is_repeated] = [(); 3].map(|()| odds.is_some_and(|odds| self.one_in(odds)));
        if is_lost || self.network.cuts.contains(&link) {
            return;
        }
        // The transport never sends a call twice, and nothing would recognise one that it did.
        if is_repeated && !matches!(packet, Packet::Request { .. }) {
            let delay = self.span(1.0, 10_000.0);
            self.schedule(delay, Event::Arrival { from, to, packet: packet.clone() });
        }
        let delay = if is_late { self.span(1.0, 10_000.0) } else { self.turn_on(link) };
        self.schedule(delay, Event::Arrival { from, to, packet });
    }

    fn turn_on(&mut self, link: (HostId, HostId)) -> Duration {
        let unhindered = self.now + self.span(0.1, 2.0);
        let busy_until = self.network.busy_until.entry(link).or_default();
        *busy_until = unhindered.max(*busy_until);
        *busy_until - self.now
    }
}
