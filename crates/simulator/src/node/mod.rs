//! One process: the real control plane and shard copies, with a driver like the real node's around them.

mod coordinator;
mod copy;
mod indexer;
mod shards;
mod transfer;

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use skerry_cluster::command::Command;
use skerry_cluster::control::{self, ControlPlane, Effect, Saved};
use skerry_cluster::state::{ClusterState, NodeInfo};
use skerry_cluster::time::Moment;
use skerry_model::{CopyId, MappingVersion, NodeId, RunId, ShardId};

use self::coordinator::Coordinator;
pub use self::copy::{OpenCopy, Work};
use self::shards::Shards;
use crate::api::{ApiCall, Call};
use crate::coverage::Path;
use crate::disk::Disk;
use crate::network::{Attempt, Caller, Packet, address_of, host_at};
use crate::request::{Answer, Request, RequestId};
use crate::world::{Device, Event, HostId, World};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(2);

/// What outlives a process.
pub struct Volume {
    pub node: NodeId,
    pub saved: Saved,
    pub copies: BTreeMap<(ShardId, CopyId), Disk>,
    pub refuses_records: bool,
}

impl Volume {
    pub fn empty(node: NodeId) -> Self {
        Self { node, saved: Saved::default(), copies: BTreeMap::new(), refuses_records: false }
    }
}

pub enum Input {
    Wake,
    Packet(HostId, NodeId, Packet),
    Control(control::Event),
    Submit(Command),
    Save(Saved),
    /// The copies learn of a new state a little after the rest of the node.
    Reconcile,
    Work {
        shard: ShardId,
        opening: RunId,
        work: Work,
    },
    Request(RequestId, Rc<Request>),
    Retry(RequestId),
    Expired(Attempt),
}

/// All that a process can reach while it handles one input.
pub struct Context<'a> {
    pub world: &'a mut World,
    pub volume: &'a mut Volume,
    pub host: HostId,
    pub run: RunId,
    pub now: Moment,
    pub state: Arc<ClusterState>,
    pub attached: bool,
    /// For the master.
    pub commands: Vec<Command>,
}

impl Context<'_> {
    fn later(&mut self, delay: Duration, input: Input) {
        self.world.schedule(delay, Event::Input(self.host, self.run, input));
    }

    fn after(&mut self, device: Device, input: Input) {
        let delay = self.world.latency(self.host, device);
        self.later(delay, input);
    }

    fn send(&mut self, node: NodeId, packet: Packet) {
        if let Some(address) = self.state.nodes.get(&node).and_then(|info| info.address) {
            self.send_to((host_at(address), node), packet);
        }
    }

    fn send_to(&mut self, to: (HostId, NodeId), packet: Packet) {
        self.world.transmit((self.host, self.volume.node), to, packet);
    }

    fn reply(&mut self, caller: Caller, answer: Answer) {
        self.send_to((caller.host, caller.node), Packet::Reply(caller.attempt, answer));
    }

    fn mapping_version(&self, shard: ShardId) -> Option<MappingVersion> {
        self.state.indices.get(&shard.index).map(|index| index.mapping_version)
    }

    fn hit(&mut self, path: Path) {
        self.world.checker.coverage.hit(path);
    }

    fn note(&self, text: fmt::Arguments) {
        self.world.note(format_args!("h{} {text}", self.host));
    }
}

pub struct Process {
    pub run: RunId,
    pub state: Arc<ClusterState>,
    pub shards: Shards,
    /// It has handed over what it could, and is ready to stop.
    pub has_left: bool,
    plane: ControlPlane,
    coordinator: Coordinator,
    started_at: Duration,
    /// Its clock's seconds in each true one.
    clock_rate: f64,
    wake_at: Option<Moment>,
}

impl Process {
    pub fn start(world: &mut World, volume: &Volume, info: NodeInfo, clock_rate: f64) -> Self {
        Self {
            run: info.run,
            state: Arc::default(),
            shards: Shards::default(),
            has_left: false,
            plane: ControlPlane::new(volume.node, info, volume.saved.clone(), world.rng.u64(..), Moment::default()),
            coordinator: Coordinator::default(),
            started_at: world.now,
            clock_rate,
            wake_at: None,
        }
    }

    fn now(&self, world: &World) -> Moment {
        Moment((world.now - self.started_at).mul_f64(self.clock_rate))
    }

    pub fn is_attached(&self, world: &World) -> bool {
        self.now(world) < self.plane.attached_until()
    }

    fn context<'a>(&self, world: &'a mut World, volume: &'a mut Volume, host: HostId) -> Context<'a> {
        let (now, attached, state) = (self.now(world), self.is_attached(world), self.state.clone());
        Context { world, volume, host, run: self.run, now, state, attached, commands: Vec::new() }
    }

    pub fn handle(&mut self, world: &mut World, volume: &mut Volume, host: HostId, input: Input) {
        let cx = &mut self.context(world, volume, host);
        self.take(cx, input);
        for command in std::mem::take(&mut cx.commands) {
            cx.note(format_args!("asks for {command:?}"));
            let id = control::RequestId(cx.world.draw_number());
            self.control(cx, control::Event::Submit { id, command, timeout: COMMAND_TIMEOUT });
        }
        let due = self.shards.next_deadline().into_iter().fold(self.plane.next_deadline(), Moment::min);
        if self.wake_at.is_none_or(|armed| due < armed) {
            self.wake_at = Some(due);
            // Rounding must not wake it early.
            cx.later(due.since(cx.now).div_f64(self.clock_rate) + Duration::from_micros(1), Input::Wake);
        }
    }

    /// A process that was killed says nothing, so the caller cuts it off first.
    pub fn end(mut self, world: &mut World, volume: &mut Volume, host: HostId) {
        let cx = &mut self.context(world, volume, host);
        self.control(cx, control::Event::Stop);
        self.shards.close(cx);
    }

    fn take(&mut self, cx: &mut Context, input: Input) {
        match input {
            Input::Wake => {
                self.wake_at.take_if(|armed| *armed <= cx.now);
                if self.plane.next_deadline() <= cx.now {
                    self.control(cx, control::Event::Timer);
                }
                self.shards.on_deadline(cx);
            }
            Input::Packet(host, node, packet) => self.receive(cx, (host, node), packet),
            Input::Control(event) => self.control(cx, event),
            Input::Submit(command) => cx.commands.push(command),
            Input::Save(change) => save(cx, change),
            Input::Reconcile => self.shards.reconcile(cx),
            Input::Work { shard, opening, work } => self.work(cx, shard, opening, work),
            Input::Request(id, request) => self.coordinator.on_request(cx, id, request),
            Input::Retry(id) => self.coordinator.attempt(cx, id),
            Input::Expired(attempt) => self.coordinator.on_expired(cx, attempt),
        }
    }

    fn work(&mut self, cx: &mut Context, shard: ShardId, opening: RunId, work: Work) {
        self.shards.step(cx, shard, |copy, cx| if copy.run == opening { copy.on_work(cx, work) } else { Ok(()) });
    }

    fn receive(&mut self, cx: &mut Context, (host, node): (HostId, NodeId), packet: Packet) {
        match packet {
            Packet::Control(message) => self.control(cx, control::Event::Received(message)),
            Packet::Replicate { shard, from, to, message } => {
                cx.note(format_args!("hears from h{host} for {shard}: {message:?}"));
                self.shards.step(cx, shard, |copy, cx| {
                    if copy.id == to { copy.machine.on_message(cx.now, node, from, message) } else { Ok(()) }
                });
            }
            Packet::Fetch { shard, opening, number, manifest } => {
                let mut contents = None;
                self.shards.step(cx, shard, |copy, _| copy.offered(manifest).map(|offered| contents = offered));
                cx.send_to((host, node), Packet::Files { shard, opening, number, contents });
            }
            Packet::Files { shard, opening, number, contents } => {
                self.work(cx, shard, opening, Work::Fetched(number, contents));
            }
            Packet::Request { attempt, term, request } => {
                let caller = Caller { host, node, attempt };
                if self.shards.open_copy(request.shard).is_none() {
                    return cx.reply(caller, Answer::Refused("it has no open copy".to_owned()));
                }
                self.shards.step(cx, request.shard, |copy, cx| copy.on_request(cx, caller, term, &request.kind));
            }
            Packet::Lend { source, target } => self.shards.step(cx, source, |copy, cx| {
                copy.disk.verify()?;
                if copy.machine.is_primary() && cx.state.awaits_seed(target) {
                    let contents = copy.machine.segments().contents.clone();
                    cx.send_to((host, node), Packet::Lent { source, target, contents });
                }
                Ok(())
            }),
            Packet::Lent { source, target, contents } => self.shards.on_lent(cx, target, source.number, contents),
            Packet::Pull { source, target, opening, number, share, after } => {
                self.shards.step(cx, source, |copy, cx| {
                    let pulled = copy.machine.pull(&share, source.number, after)?;
                    cx.send_to((host, node), Packet::Pulled { target, opening, number, pulled });
                    Ok(())
                })
            }
            Packet::Pulled { target, opening, number, pulled } => {
                self.work(cx, target, opening, Work::Pulled(number, pulled));
            }
            Packet::Reply(attempt, answer) => self.coordinator.on_reply(cx, attempt, answer),
            Packet::Refusal(attempt) => {
                self.control(cx, control::Event::Refused { node, address: address_of(host) });
                if let Some(attempt) = attempt {
                    self.coordinator.on_reply(cx, attempt, Answer::Refused("its port is closed".to_owned()));
                }
            }
        }
    }

    fn control(&mut self, cx: &mut Context, event: control::Event) {
        for effect in self.plane.handle(cx.now, event) {
            match effect {
                Effect::Send { to, address, message } => cx.send_to((host_at(address), to), Packet::Control(message)),
                Effect::CallLease { id, call, timeout } => call_api(cx, id, Call::Lease(call), timeout),
                Effect::CallState { id, call, timeout } => call_api(cx, id, Call::State(call), timeout),
                Effect::Persist(change) => cx.after(Device::Files, Input::Save(change)),
                Effect::Show(state) => {
                    (self.state, cx.state) = (state.clone(), state);
                    cx.after(Device::Processor, Input::Reconcile);
                }
                Effect::Answer { result: Err(error), .. } => cx.note(format_args!("is refused: {error}")),
                Effect::Answer { .. } => {}
                Effect::Left => self.has_left = true,
                Effect::Inform(text) | Effect::Warn(text) => cx.note(format_args!("logs: {text}")),
            }
        }
    }
}

fn call_api(cx: &mut Context, id: control::CallId, call: Call, timeout: Duration) {
    cx.world.call_api(ApiCall { host: cx.host, node: cx.volume.node, run: cx.run, id: Some(id), call }, timeout);
}

fn save(cx: &mut Context, change: Saved) {
    let result = if cx.volume.refuses_records { Err("the disk failed".to_owned()) } else { Ok(()) };
    if result.is_ok() {
        for new in &change.records {
            cx.world.checker.on_persisted(cx.volume.saved.records.iter().find(|old| old.key() == new.key()), new);
        }
        cx.volume.saved = Saved::combined([std::mem::take(&mut cx.volume.saved), change]);
    }
    cx.after(Device::Processor, Input::Control(control::Event::Persisted(result)));
}
