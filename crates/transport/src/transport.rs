//! The handle through which a node sends and receives.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use skerry_model::NodeId;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::frame::{Encoded, Kind};
use crate::handlers::Handlers;
use crate::handshake::Identity;
use crate::link::Link;
use crate::{Call, CallError, Lane, Message, Peer, Tls, incoming};

/// A listener that lags further behind than this misses reports, and learns from silence instead.
const MAX_UNREAD_REPORTS: usize = 256;

/// How a member of a cluster is reached.
pub struct Network {
    pub listener: TcpListener,
    /// The address that other nodes dial.
    pub advertise: SocketAddr,
    pub tls: Option<Tls>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Transport(Arc<Shared>);

pub(crate) struct Shared {
    pub identity: Identity,
    pub handlers: Handlers,
    pub closing: CancellationToken,
    pub tasks: TaskTracker,
    address: SocketAddr,
    runtime: Handle,
    links: Mutex<HashMap<(Peer, Lane), Arc<Link>>>,
    next_call: AtomicU64,
    unreachable: broadcast::Sender<Peer>,
}

impl Transport {
    /// Starts listening, on the current runtime. A node without a network can only call itself. Until a handler is
    /// registered, its calls are declined and its messages dropped.
    pub fn start(cluster: &str, node: NodeId, network: Option<Network>) -> Self {
        let (listener, address, tls) = match network {
            Some(Network { listener, advertise, tls }) => (Some(listener), advertise, tls),
            None => (None, (Ipv4Addr::LOCALHOST, 0).into(), None),
        };
        let shared = Arc::new(Shared {
            identity: Identity::new(cluster, node, tls),
            handlers: Handlers::default(),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
            address,
            runtime: Handle::current(),
            links: Mutex::default(),
            next_call: AtomicU64::new(1),
            unreachable: broadcast::Sender::new(MAX_UNREAD_REPORTS),
        });
        if let Some(listener) = listener {
            shared.tasks.spawn(incoming::listen(shared.clone(), listener));
        }
        Self(shared)
    }

    pub fn node_id(&self) -> NodeId {
        self.0.identity.node()
    }

    /// This node as others reach it. Without a network its port is zero.
    pub fn local_peer(&self) -> Peer {
        Peer { id: Some(self.node_id()), address: self.0.address }
    }

    /// The handler's future is dropped when its caller gives up or goes away.
    pub fn on_call<C: Call, F>(&self, handler: impl Fn(NodeId, C) -> F + Send + Sync + 'static)
    where
        F: Future<Output = C::Reply> + Send + 'static,
    {
        self.0.handlers.on_call(Box::new(move |from, call| Box::pin(handler(from, call))));
    }

    /// The handler must be quick: its connection waits for it. A message to oneself runs it inside `send`.
    pub fn on_message<M: Message>(&self, handler: impl Fn(NodeId, M) + Send + Sync + 'static) {
        self.0.handlers.on_message(Box::new(handler));
    }

    /// Waits for as long as the connection lasts, so the caller sets the time limit. Dropping the future cancels
    /// the call, though its handler may have run.
    pub async fn call<C: Call>(&self, peer: &Peer, call: C) -> Result<C::Reply, CallError> {
        if self.is_local(peer) {
            return self.0.handlers.call_directly(self.node_id(), call).await;
        }
        let number = self.0.next_call.fetch_add(1, Ordering::Relaxed);
        let frame = Encoded::new(Kind::Call, number, C::NAME, &call).map_err(CallError::NotSent)?;
        drop(call);
        let pending = self.with_link(*peer, C::LANE, |link| link.call(number, frame));
        let pending = pending.ok_or_else(|| CallError::NotSent("this node is shutting down".to_owned()))??;
        pending.reply().await?.decode().map_err(CallError::Unknown)
    }

    /// Queues a message without waiting. It may be called from any thread.
    pub fn send<M: Message>(&self, peer: &Peer, message: M) {
        if self.is_local(peer) {
            return self.0.handlers.deliver_directly(self.node_id(), message);
        }
        match Encoded::new(Kind::Message, 0, M::NAME, &message) {
            Ok(frame) => drop(self.with_link(*peer, M::LANE, |link| link.send(frame))),
            Err(reason) => tracing::error!(name = M::NAME, reason, "dropped a message"),
        }
    }

    /// Reports each peer whose address refuses a connection or answers as another node. A connection that drops is
    /// dialled again at once, so a process that dies is reported within milliseconds. Silence is never reported.
    pub fn unreachable(&self) -> broadcast::Receiver<Peer> {
        self.0.unreachable.subscribe()
    }

    /// Stops listening, answers the calls that are running, and tells peers that no other was run.
    pub async fn close(&self) {
        {
            let mut links = self.0.links.lock();
            self.0.closing.cancel();
            links.clear();
        }
        self.0.tasks.close();
        self.0.tasks.wait().await;
        self.0.handlers.clear();
    }

    fn is_local(&self, peer: &Peer) -> bool {
        peer.id.map_or(peer.address == self.0.address, |id| id == self.node_id())
    }

    /// The map stays locked while the link is used, so that nothing is queued on a link that has retired.
    fn with_link<T>(&self, peer: Peer, lane: Lane, act: impl FnOnce(&Arc<Link>) -> T) -> Option<T> {
        let mut links = self.0.links.lock();
        if self.0.closing.is_cancelled() {
            return None;
        }
        let link = links.entry((peer, lane)).or_insert_with(|| {
            let link = Arc::<Link>::default();
            self.0.tasks.spawn_on(link.clone().run(self.0.clone(), peer, lane), &self.0.runtime);
            link
        });
        Some(act(link))
    }
}

impl Shared {
    pub fn retire_if_idle(&self, peer: Peer, lane: Lane) -> bool {
        let mut links = self.links.lock();
        links.get(&(peer, lane)).is_some_and(|link| link.is_idle()) && links.remove(&(peer, lane)).is_some()
    }

    pub fn report_unreachable(&self, peer: Peer) {
        self.unreachable.send(peer).ok();
    }
}
