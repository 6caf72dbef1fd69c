//! The hosts, and the loop that gives each its events.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;
use skerry_cluster::state::{ClusterState, NodeInfo, Role};
use skerry_model::{NodeId, RunId};

use crate::Options;
use crate::check::label;
use crate::coverage::Path;
use crate::network::{Packet, address_of};
use crate::node::{Input, Process, Volume};
use crate::request::{Kind, Request, RequestId};
use crate::setup::Setup;
use crate::world::{Event, Exchange, HostId, World};

/// No run needs nearly as many, so more means that something spins.
const MAX_EVENTS: u64 = 2_000_000;

pub struct Host {
    pub roles: BTreeSet<Role>,
    pub volume: Volume,
    pub process: Option<Process>,
    /// While the process is frozen, what waits for it.
    pub backlog: Option<Vec<Input>>,
    /// Without power, its port does not even refuse.
    pub is_off: bool,
}

pub struct Simulation {
    pub world: World,
    pub hosts: Vec<Host>,
    pub index_settings: Value,
    clocks_drift: bool,
    events: u64,
}

pub fn name_of(host: HostId) -> String {
    format!("h{host}")
}

impl Simulation {
    pub fn drawn(seed: u64, options: Options) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self::new(Setup::draw(&mut rng), rng, options)
    }

    /// Starts every host, and returns once the cluster has an index.
    pub fn new(setup: Setup, rng: Rng, options: Options) -> Self {
        let Setup { roles, index_settings, policy, clocks_drift } = setup;
        let world = World::new(rng, policy, options);
        world.note(format_args!("{roles:?} {index_settings} {:?}", world.policy));
        let mut simulation = Self { hosts: Vec::new(), world, index_settings, clocks_drift, events: 0 };
        for (host, roles) in roles.into_iter().enumerate() {
            let volume = Volume::empty(simulation.new_node_id(host));
            simulation.hosts.push(Host { roles, volume, process: None, backlog: None, is_off: false });
            simulation.start(host);
        }
        simulation.create_index("main");
        simulation.run_for(Duration::from_secs(1));
        simulation
    }

    /// It ends in its host's number, for whoever reads a trace.
    pub fn new_node_id(&mut self, host: HostId) -> NodeId {
        NodeId(u64::from(self.world.rng.u32(..)) << 4 | host as u64)
    }

    pub fn start(&mut self, id: HostId) {
        let (world, host) = (&mut self.world, &mut self.hosts[id]);
        if host.process.is_some() {
            return;
        }
        let info = NodeInfo {
            roles: host.roles.clone(),
            zone: Some(format!("zone-{}", id % 3)),
            search_indices: vec!["*".to_owned()],
            ..NodeInfo::new(name_of(id), Some(address_of(id)), RunId(world.rng.u64(..)))
        };
        let clock_rate = if self.clocks_drift { 0.7 + world.rng.f64() * 0.7 } else { 1.0 };
        (host.process, host.is_off) = (Some(Process::start(world, &host.volume, info, clock_rate)), false);
        self.deliver(id, Input::Wake);
    }

    /// Ends a process. Unless the host has lost its power, its peers find its port closed at once.
    pub fn stop(&mut self, id: HostId, says_goodbye: bool) {
        let (peers, world) = (0..self.hosts.len(), &mut self.world);
        let Host { volume, process, backlog, is_off, .. } = &mut self.hosts[id];
        let Some(process) = process.take() else { return };
        let cuts = world.network.cuts.clone();
        world.network.cuts.extend(peers.clone().filter(|_| !says_goodbye).map(|peer| (id, peer)));
        process.end(world, volume, id);
        (world.network.cuts, *backlog) = (cuts, None);
        let (from, is_off) = ((id, volume.node), *is_off);
        for peer in peers.filter(|&peer| peer != id && !is_off) {
            self.refuse(from, (peer, self.hosts[peer].volume.node), Packet::Refusal(None));
        }
    }

    fn refuse(&mut self, from: (HostId, NodeId), to: (HostId, NodeId), refusal: Packet) {
        if !self.world.network.cuts.contains(&(to.0, from.0)) {
            self.world.transmit(from, to, refusal);
        }
    }

    pub fn run_for(&mut self, span: Duration) {
        self.run_until(span, |_| false);
    }

    /// Says whether the condition came to hold within the span.
    pub fn run_until(&mut self, span: Duration, is_met: impl Fn(&Self) -> bool) -> bool {
        let limit = self.world.now + span;
        while !self.world.api.has_fooled_a_master
            && let Some(event) = self.world.next_event(limit)
        {
            self.events += 1;
            assert!(self.events < MAX_EVENTS, "no progress: the cluster never comes to rest");
            match event {
                Event::Input(host, run, input) => {
                    if self.hosts[host].process.as_ref().is_some_and(|process| process.run == run) {
                        self.deliver(host, input);
                    }
                }
                Event::Arrival { from, to, packet } => self.arrive(from, to, packet),
                Event::Api(call) => self.world.serve_api(call),
                Event::Fault(fault) => self.inflict(fault),
            }
            if is_met(self) {
                return true;
            }
        }
        false
    }

    fn arrive(&mut self, from: (HostId, NodeId), to: (HostId, NodeId), packet: Packet) {
        let host = &self.hosts[to.0];
        match packet {
            _ if host.process.is_some() && host.volume.node == to.1 => {
                self.deliver(to.0, Input::Packet(from.0, from.1, packet));
            }
            _ if host.is_off => {}
            Packet::Refusal(_) | Packet::Reply(..) | Packet::Files { .. } => {}
            Packet::Request { attempt, .. } => self.refuse(to, from, Packet::Refusal(Some(attempt))),
            _ => self.refuse(to, from, Packet::Refusal(None)),
        }
    }

    pub fn deliver(&mut self, id: HostId, input: Input) {
        let Host { volume, process: Some(process), backlog, .. } = &mut self.hosts[id] else { return };
        if let Some(backlog) = backlog {
            return backlog.push(input);
        }
        let was_master = process.state.master == Some(volume.node);
        process.handle(&mut self.world, volume, id, input);
        let (has_left, is_master) = (process.has_left, process.state.master == Some(volume.node));
        if is_master && !was_master {
            let has_rival = self.masters().count() > 1;
            self.world.checker.coverage.hit(if has_rival { Path::TwoMasters } else { Path::MasterElected });
        }
        if has_left {
            self.stop(id, true);
        }
    }

    /// The hosts that take themselves for the master.
    pub fn masters(&self) -> impl Iterator<Item = HostId> {
        let leads = |host: &Host| host.process.as_ref().is_some_and(|it| it.state.master == Some(host.volume.node));
        (0..self.hosts.len()).filter(move |&id| leads(&self.hosts[id]))
    }

    /// Empty while the host's process is not running.
    pub fn state_of(&self, host: HostId) -> Arc<ClusterState> {
        self.hosts[host].process.as_ref().map(|process| process.state.clone()).unwrap_or_default()
    }

    pub fn any_host(&mut self) -> HostId {
        self.world.rng.usize(..self.hosts.len())
    }

    pub fn request(&mut self, host: HostId, mut request: Request) -> RequestId {
        let id = RequestId(self.world.exchanges.len());
        if let Kind::Write(writes, _) = &mut request.kind {
            writes.iter_mut().enumerate().for_each(|(place, write)| write.routing = Some(label(id, place, &write.id)));
        }
        let request = Rc::new(request);
        self.world.note(format_args!("h{host} is sent {id}: {request:?}"));
        self.world.checker.on_invoked(id, request.clone());
        self.world.exchanges.push(Exchange { request: request.clone(), answer: None });
        self.deliver(host, Input::Request(id, request));
        id
    }
}
