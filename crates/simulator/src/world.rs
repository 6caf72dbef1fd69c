//! What every part of a simulation shares: the time, the dice, the queue of events and the judge.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use skerry_cluster::replication::Policy;
use skerry_model::{NodeId, RunId};

use crate::Options;
use crate::api::{Api, ApiCall};
use crate::check::Checker;
use crate::faults::Fault;
use crate::network::{Network, Packet};
use crate::node::Input;
use crate::request::{Answer, Request, RequestId};

/// A pod's place: its name and address outlive its processes and its volumes.
pub type HostId = usize;

/// Each breaks one invariant from outside the state machines, to show that the checks would notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Sabotage {
    /// The API takes a write whatever version it names (invariant 1)
    BlindWrites,
    /// A primary is told that it alone is in sync (invariant 4)
    AcknowledgeAlone,
    /// An fsync of the log does nothing (invariant 4)
    SkipFsync,
    /// A stale copy is promoted, and nobody has accepted the loss (invariants 4 and 5)
    PromoteStale,
    /// A coordinator sends a write again when it has had no answer (invariant 9)
    RetryUnknown,
    /// The target of a reshard leaves out its sources' deletes (invariants 13 and 14)
    ForgetDeletes,
}

pub enum Event {
    /// It is dropped if that run of the process has ended.
    Input(HostId, RunId, Input),
    Arrival {
        from: (HostId, NodeId),
        to: (HostId, NodeId),
        packet: Packet,
    },
    Api(ApiCall),
    Fault(Fault),
}

#[derive(Clone, Copy)]
pub enum Device {
    Processor,
    Log,
    Files,
    Indexer,
}

/// A client's request, and what came of it.
pub struct Exchange {
    pub request: Rc<Request>,
    pub answer: Option<(Duration, Answer)>,
}

pub struct World {
    pub now: Duration,
    pub rng: Rng,
    pub policy: Policy,
    pub network: Network,
    pub api: Api,
    pub checker: Checker,
    /// By request id.
    pub exchanges: Vec<Exchange>,
    /// The host whose disk is slow.
    pub slow_host: Option<HostId>,
    pub options: Options,
    events: BTreeMap<(Duration, u64), Box<Event>>,
    numbers: u64,
}

impl World {
    pub fn new(rng: Rng, policy: Policy, options: Options) -> Self {
        Self {
            now: Duration::ZERO,
            rng,
            policy,
            network: Network::default(),
            api: Api::default(),
            checker: Checker::default(),
            exchanges: Vec::new(),
            slow_host: None,
            options,
            events: BTreeMap::new(),
            numbers: 0,
        }
    }

    pub fn schedule(&mut self, delay: Duration, event: Event) {
        let order = self.draw_number();
        self.events.insert((self.now + delay, order), Box::new(event));
    }

    /// Moves the time on to the next event, or to `limit` if that comes first.
    pub fn next_event(&mut self, limit: Duration) -> Option<Event> {
        let next = self.events.first_entry().filter(|next| next.key().0 <= limit).map(|next| next.remove_entry());
        self.now = next.as_ref().map_or(limit, |((at, _), _)| *at);
        next.map(|(_, event)| *event)
    }

    pub fn take_fault(&mut self) -> Option<Fault> {
        match *self.events.extract_if(.., |_, event| matches!(**event, Event::Fault(_))).next()?.1 {
            Event::Fault(fault) => Some(fault),
            _ => None,
        }
    }

    /// Never the same twice.
    pub fn draw_number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    pub fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Each order of magnitude between the two is as likely as the next.
    pub fn span(&mut self, least_ms: f64, most_ms: f64) -> Duration {
        Duration::from_secs_f64(least_ms * (most_ms / least_ms).powf(self.rng.f64()) / 1000.0)
    }

    pub fn latency(&mut self, host: HostId, device: Device) -> Duration {
        let usual = match device {
            Device::Processor => return self.span(0.01, 1.0),
            Device::Log => self.span(0.2, 5.0),
            Device::Files | Device::Indexer => self.span(1.0, 20.0),
        };
        if self.slow_host == Some(host) { usual * 200 } else { usual }
    }

    pub fn is_sabotaged(&self, sabotage: Sabotage) -> bool {
        self.options.sabotage == Some(sabotage)
    }

    pub fn answer(&mut self, host: HostId, id: RequestId, answer: Answer) {
        self.note(format_args!("h{host} answers {id}: {answer:?}"));
        self.checker.on_answered(self.exchanges[id.0].request.shard, id, &answer);
        self.exchanges[id.0].answer = Some((self.now, answer));
    }

    pub fn note(&self, text: fmt::Arguments) {
        if self.options.trace {
            println!("{:9.4} {text}", self.now.as_secs_f64());
        }
    }
}
