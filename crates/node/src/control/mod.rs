//! Drives the control plane, and is the rest of the node's way to it.

mod driver;
mod journal;
mod pending;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use skerry_cluster::command::{Command, Outcome};
use skerry_cluster::control::{ControlPlane, Event, RequestId, timed_out};
use skerry_cluster::state::{ClusterState, NodeInfo, Role};
use skerry_cluster::store::{MemoryStore, Stores};
use skerry_cluster::time::Moment;
use skerry_model::{ApiError, ErrorKind, NodeId, RunId, ShardId};
use skerry_storage::{AtPath, FileSystem, OsFileSystem};
use skerry_transport::Transport;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use driver::{Driver, Envelope, Input, Outputs, Platform};
use journal::Journal;
use pending::Pending;

use crate::vitals::{PendingChange, disk_usage};

/// Past this, commands wait their turn and messages are dropped, which the protocol allows for.
const MAX_QUEUED_EVENTS: usize = 16_384;
const DISK_CHECK_PERIOD: Duration = Duration::from_secs(10);

pub struct ControlConfig {
    /// Already locked by this process.
    pub data_dir: PathBuf,
    pub node_name: String,
    pub roles: BTreeSet<Role>,
    pub zone: Option<String>,
    pub host: Option<String>,
    pub tier: Option<String>,
    pub search_indices: Vec<String>,
    /// None for a laptop node, whose volume is its store.
    pub stores: Option<Stores>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Control(Arc<Shared>);

struct Shared {
    node: NodeId,
    run: RunId,
    /// The zero of this process's [`Moment`]s.
    origin: Instant,
    inputs: mpsc::Sender<Input>,
    next_request: AtomicU64,
    pending: Pending,
    state: watch::Receiver<Arc<ClusterState>>,
    attached_until: watch::Receiver<Moment>,
    has_left: watch::Receiver<bool>,
}

impl Control {
    /// Returns once `state()` shows what the volume holds. A laptop node is by then its own master.
    pub async fn start(config: ControlConfig, transport: Transport) -> Result<Self, ApiError> {
        let ControlConfig { data_dir, node_name, roles, zone, host, tier, search_indices, stores } = config;
        let (dir, is_member) = (data_dir.join("state"), stores.is_some());
        let journal = spawn_blocking(move || open_journal(&dir, is_member)).await;
        let journal = journal.map_err(|error| ErrorKind::Internal.because(error.to_string()))??;
        let saved = journal.saved();
        let platform =
            stores.map_or_else(|| Platform::Alone(MemoryStore::holding(saved.records.clone())), Platform::Shared);

        let (node, run, origin) = (transport.node_id(), RunId(random()), Instant::now());
        let address = is_member.then(|| transport.local_peer().address);
        let info = NodeInfo { roles, zone, host, tier, search_indices, ..NodeInfo::new(node_name, address, run) };
        let plane = ControlPlane::new(node, info, saved, random(), Moment::default());

        let (inputs, receiver) = mpsc::channel(MAX_QUEUED_EVENTS);
        let sender = inputs.clone();
        transport.on_message(move |_, Envelope(message)| drop(sender.try_send((Event::Received(message), None))));
        let refusals = transport.unreachable();
        tokio::spawn(measure_disk(data_dir, inputs.clone()));

        let outputs =
            Outputs { state: Default::default(), attached_until: Default::default(), has_left: Default::default() };
        let (state, attached_until, has_left) =
            (outputs.state.subscribe(), outputs.attached_until.subscribe(), outputs.has_left.subscribe());
        let mut driver = Driver::new(plane, origin, platform, transport, journal, outputs);
        driver.start().await;
        tokio::spawn(driver.run(receiver, refusals));
        let (next_request, pending) = (AtomicU64::default(), Pending::default());
        Ok(Self(Arc::new(Shared { node, run, origin, inputs, next_request, pending, state, attached_until, has_left })))
    }

    pub fn state(&self) -> Arc<ClusterState> {
        self.0.state.borrow().clone()
    }

    /// Its `changed` fails once the node has stopped.
    pub fn watch(&self) -> watch::Receiver<Arc<ClusterState>> {
        let mut watch = self.0.state.clone();
        watch.mark_unchanged();
        watch
    }

    pub fn node_id(&self) -> NodeId {
        self.0.node
    }

    pub fn run_id(&self) -> RunId {
        self.0.run
    }

    /// Has the master carry out a command, whichever node that is or becomes, and returns once this node's state
    /// shows the result. A command that times out may still take effect.
    pub async fn submit(&self, command: Command, timeout: Duration) -> Result<Outcome, ApiError> {
        let (id, (reply, answer)) =
            (RequestId(self.0.next_request.fetch_add(1, Ordering::Relaxed)), oneshot::channel());
        let _listed = self.0.pending.add(id.0, &command);
        let exchange = async {
            self.0.inputs.send((Event::Submit { id, command, timeout }, Some(reply))).await.ok();
            answer.await.unwrap_or_else(|_| Err(ErrorKind::MasterNotDiscovered.because("this node is shutting down")))
        };
        let answer = tokio::time::timeout(timeout, exchange).await;
        answer.unwrap_or_else(|_| Err(timed_out(timeout, self.state().master.is_some())))
    }

    pub fn pending(&self) -> Vec<PendingChange> {
        self.0.pending.list()
    }

    /// False once this node may have missed changes: it has not heard from a working master lately.
    pub fn is_attached(&self) -> bool {
        self.is_before(*self.0.attached_until.borrow())
    }

    /// Waits until [`is_attached`](Self::is_attached), and says whether it came to that in time.
    pub async fn attached(&self, timeout: Duration) -> bool {
        if self.is_attached() {
            return true;
        }
        let mut until = self.0.attached_until.clone();
        let attached = tokio::time::timeout(timeout, until.wait_for(|until| self.is_before(*until))).await;
        attached.is_ok_and(|until| until.is_ok())
    }

    fn is_before(&self, moment: Moment) -> bool {
        Moment(self.0.origin.elapsed()) < moment
    }

    /// The size in bytes of every copy on this node, for placement. If one report is lost, the next makes up for it.
    pub fn report_copies(&self, sizes: BTreeMap<ShardId, u64>) {
        self.0.inputs.try_send((Event::CopiesMeasured(sizes), None)).ok();
    }

    /// Costs nothing when the zone is the same, so it can be called after every look at where the zone is kept.
    pub fn set_zone(&self, zone: Option<String>) {
        self.0.inputs.try_send((Event::ZoneChanged(zone), None)).ok();
    }

    /// Hands over this node's primaries and then the Lease, as far as anyone can take them. The node stays in the
    /// cluster, to finish its requests, until [`stop`](Self::stop).
    pub async fn leave(&self) {
        self.0.inputs.send((Event::Leave, None)).await.ok();
        self.0.has_left.clone().wait_for(|has_left| *has_left).await.ok();
    }

    /// Tells the cluster that this node is gone. Call it just before closing the shards.
    pub async fn stop(&self) {
        self.0.inputs.send((Event::Stop, None)).await.ok();
        self.0.inputs.closed().await;
    }
}

fn random() -> u64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    high ^ low
}

/// A member whose records are damaged sets them aside and gets them from its master. A laptop node has no others.
fn open_journal(dir: &Path, is_member: bool) -> skerry_storage::Result<Journal> {
    match Journal::open(Arc::new(OsFileSystem), dir) {
        Err(error) if is_member && error.is_damage() => {
            let aside = dir.with_extension(format!("damaged-{:016x}", random()));
            tracing::warn!(%error, aside = %aside.display(), "setting this node's copy of the cluster's state aside");
            OsFileSystem.rename(dir, &aside).at(dir)?;
            Journal::open(Arc::new(OsFileSystem), dir)
        }
        opened => opened,
    }
}

async fn measure_disk(dir: PathBuf, inputs: mpsc::Sender<Input>) {
    loop {
        let dir = dir.clone();
        if let Ok(Some(usage)) = spawn_blocking(move || disk_usage(&dir)).await {
            inputs.send((Event::DiskMeasured(usage), None)).await.ok();
        }
        if tokio::time::timeout(DISK_CHECK_PERIOD, inputs.closed()).await.is_ok() {
            return;
        }
    }
}
