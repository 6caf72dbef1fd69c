//! Feeds the control plane its events and performs its effects. It decides nothing.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skerry_cluster::command::Outcome;
use skerry_cluster::control::{CallId, ControlPlane, Effect, Event, Message, RequestId, Saved};
use skerry_cluster::state::ClusterState;
use skerry_cluster::store::{LeaseCall, MemoryStore, StateCall, Stores};
use skerry_cluster::time::Moment;
use skerry_model::ApiError;
use skerry_transport::{Lane, Peer, Transport};
use tokio::sync::{broadcast, mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{Duration, Instant, sleep_until};

use super::journal::Journal;

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Envelope(pub Message);

impl skerry_transport::Message for Envelope {
    const NAME: &'static str = "control";
    const LANE: Lane = Lane::Control;
}

pub(super) type Reply = oneshot::Sender<Result<Outcome, ApiError>>;

/// An event, and who waits for the answer if it submits a command.
pub(super) type Input = (Event, Option<Reply>);

pub(super) enum Platform {
    /// A laptop node's volume is its store: a record counts once it is saved there, like any node's.
    Alone(MemoryStore),
    Shared(Stores),
}

/// What the rest of the node sees.
pub(super) struct Outputs {
    pub state: watch::Sender<Arc<ClusterState>>,
    pub attached_until: watch::Sender<Moment>,
    pub has_left: watch::Sender<bool>,
}

pub(super) struct Driver {
    plane: ControlPlane,
    origin: Instant,
    platform: Platform,
    transport: Transport,
    journal: Arc<Mutex<Journal>>,
    outputs: Outputs,
    replies: HashMap<RequestId, Reply>,
    ready: VecDeque<Event>,
    running: JoinSet<Event>,
}

impl Driver {
    pub fn new(
        plane: ControlPlane,
        origin: Instant,
        platform: Platform,
        transport: Transport,
        journal: Journal,
        outputs: Outputs,
    ) -> Self {
        let (journal, replies, ready, running) =
            (Arc::new(Mutex::new(journal)), HashMap::new(), VecDeque::new(), JoinSet::new());
        Self { plane, origin, platform, transport, journal, outputs, replies, ready, running }
    }

    /// Shows the saved state. A laptop node waits for nobody, so it goes on until its shards have their terms.
    pub async fn start(&mut self) {
        self.handle(Event::Timer);
        while matches!(self.platform, Platform::Alone(_))
            && let Some(Ok(event)) = self.running.join_next().await
        {
            self.handle(event);
        }
    }

    pub async fn run(mut self, mut inputs: mpsc::Receiver<Input>, mut refusals: broadcast::Receiver<Peer>) {
        loop {
            let event = tokio::select! {
                Some(Ok(event)) = self.running.join_next() => event,
                Ok(Peer { id: Some(node), address }) = refusals.recv() => Event::Refused { node, address },
                input = inputs.recv() => input.map_or(Event::Stop, |input| self.accept(input)),
                () = sleep_until(self.origin + self.plane.next_deadline().0) => Event::Timer,
            };
            let is_last = matches!(event, Event::Stop);
            self.handle(event);
            if is_last {
                // The data directory is unlocked once `inputs` closes, so no save may still be running by then.
                return self.running.shutdown().await;
            }
        }
    }

    fn accept(&mut self, (event, reply): Input) -> Event {
        if let (Event::Submit { id, .. }, Some(reply)) = (&event, reply) {
            self.replies.insert(*id, reply);
        }
        event
    }

    fn handle(&mut self, event: Event) {
        self.ready.push_back(event);
        while let Some(event) = self.ready.pop_front() {
            for effect in self.plane.handle(Moment(self.origin.elapsed()), event) {
                self.perform(effect);
            }
        }
        let until = self.plane.attached_until();
        self.outputs.attached_until.send_if_modified(|known| std::mem::replace(known, until) != until);
    }

    fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Send { to, address, message } => {
                self.transport.send(&Peer { id: Some(to), address }, Envelope(message))
            }
            Effect::CallLease { id, call, timeout } => self.call_lease(id, call, timeout),
            Effect::CallState { id, call, timeout } => self.call_state(id, call, timeout),
            Effect::Persist(change) => self.persist(change),
            Effect::Show(state) => drop(self.outputs.state.send_replace(state)),
            Effect::Answer { id, result } => drop(self.replies.remove(&id).map(|reply| reply.send(result))),
            Effect::Left => self.outputs.has_left.send_modify(|has_left| *has_left = true),
            Effect::Inform(text) if matches!(self.platform, Platform::Alone(_)) => tracing::debug!("{text}"),
            Effect::Inform(text) => tracing::info!("{text}"),
            Effect::Warn(text) => tracing::warn!("{text}"),
        }
    }

    fn call_lease(&mut self, id: CallId, call: LeaseCall, timeout: Duration) {
        match &mut self.platform {
            Platform::Alone(store) => self.ready.push_back(Event::LeaseReply(id, Ok(store.call_lease(call)))),
            Platform::Shared(stores) => {
                let store = stores.lease.clone();
                self.running.spawn(async move { Event::LeaseReply(id, store.call(call, timeout).await) });
            }
        }
    }

    fn call_state(&mut self, id: CallId, call: StateCall, timeout: Duration) {
        match &mut self.platform {
            Platform::Alone(store) => self.ready.push_back(Event::StateReply(id, Ok(store.call_state(call)))),
            Platform::Shared(stores) => {
                let store = stores.state.clone();
                self.running.spawn(async move { Event::StateReply(id, store.call(call, timeout).await) });
            }
        }
    }

    fn persist(&mut self, change: Saved) {
        let journal = self.journal.clone();
        self.running
            .spawn_blocking(move || Event::Persisted(journal.lock().append(change).map_err(|error| error.to_string())));
    }
}
