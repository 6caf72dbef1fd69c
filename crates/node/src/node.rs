//! Starting and stopping a node. Its operations are in [`crate::coordinator`].

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use skerry_model::{ApiError, ErrorKind};
use skerry_storage::DirectoryLock;
use skerry_transport::{Network, Transport};
use tokio::task::spawn_blocking;
use tokio_util::task::AbortOnDropHandle;

use crate::control::{Control, ControlConfig};
use crate::coordinator::{IdGenerator, Loads, Permit, wall_clock_ms};
use crate::ingest::Ingester;
use crate::pools::Pools;
use crate::reports::About;
use crate::repositories::Repositories;
use crate::shards::Shards;
use crate::tasks::Tasks;
use crate::vitals::Records;
use crate::{identity, serving};

pub struct NodeConfig {
    pub cluster_name: String,
    /// `None` for a laptop node.
    pub network: Option<Network>,
    /// The node creates and locks its `data_dir`.
    pub control: ControlConfig,
    /// The directory that file repositories must stay inside. Without one they are refused.
    pub snapshot_root: Option<PathBuf>,
}

/// A running node, which coordinates any request for the whole cluster. Cheap to clone.
#[derive(Clone)]
pub struct Node(pub(crate) Arc<Parts>, pub(crate) Option<Client>);

/// For whom a handle acts, unless it is the node's own.
#[derive(Clone, Default)]
pub(crate) struct Client {
    /// `None` for one who may do anything.
    permit: Option<Arc<dyn Permit>>,
    opaque_id: Option<Arc<str>>,
}

pub(crate) struct Parts {
    pub cluster_name: String,
    pub node_name: String,
    pub control: Control,
    pub transport: Transport,
    pub pools: Pools,
    pub ingester: Arc<Ingester>,
    pub ids: IdGenerator,
    pub loads: Loads,
    pub tasks: Arc<Tasks>,
    pub repositories: Repositories,
    pub shards: Shards,
    pub records: Records,
    /// Let go at shutdown, however many handles remain.
    held: Mutex<Option<(DirectoryLock, AbortOnDropHandle<()>)>>,
}

impl Node {
    /// Returns once the node can take requests. A member goes on to join its cluster in the background.
    pub async fn start(config: NodeConfig) -> Result<Self, ApiError> {
        let NodeConfig { cluster_name, network, control, snapshot_root } = config;
        // Each shard keeps its log open, and a shell's usual soft limit is 1,024 files.
        let open_files = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: open_files.maximum, ..open_files }).ok();
        let (data_dir, node_name) = (control.data_dir.clone(), control.node_name.clone());
        let (directory, cluster) = (data_dir.clone(), control.stores.is_some().then(|| cluster_name.clone()));
        let (id, lock) = spawn_blocking(move || identity::claim(&directory, cluster)).await.map_err(cannot_start)??;

        let pools = Pools::start().map_err(cannot_start)?;
        let transport = Transport::start(&cluster_name, id, network);
        let control = Control::start(control, transport.clone()).await?;
        let repositories = Repositories { root: snapshot_root };
        let shards =
            Shards::start(&data_dir, control.clone(), transport.clone(), pools.clone(), repositories.clone()).await?;
        let upkeep = serving::start(&transport, control.clone(), shards.clone(), pools.clone());

        let (ids, loads) = (IdGenerator::new(identity::random_u64()), Loads::default());
        let tasks = Tasks::start(&transport, id, wall_clock_ms());
        let ingester = Ingester::start(&transport, control.clone(), pools.ingest.clone());
        let held = Mutex::new(Some((lock, upkeep)));
        let parts = Arc::new(Parts {
            cluster_name,
            node_name,
            control,
            transport,
            pools,
            ingester,
            ids,
            loads,
            tasks,
            repositories,
            shards,
            records: Records::default(),
            held,
        });
        tokio::spawn(crate::coordinator::run_lifecycles(Arc::downgrade(&parts)));
        tokio::spawn(crate::coordinator::run_snapshot_policies(Arc::downgrade(&parts)));
        Ok(Self(parts, None))
    }

    /// A handle on the same node that can reach only the names that the permit allows.
    #[must_use]
    pub fn restricted(&self, permit: Arc<dyn Permit>) -> Self {
        Self(self.0.clone(), Some(Client { permit: Some(permit), opaque_id: self.opaque_id().cloned() }))
    }

    /// A handle whose searches and writes carry their client's `X-Opaque-Id` to the nodes that do them.
    #[must_use]
    pub fn tagged(mut self, opaque_id: Option<Arc<str>>) -> Self {
        self.1.get_or_insert_default().opaque_id = opaque_id;
        self
    }

    pub fn opaque_id(&self) -> Option<&Arc<str>> {
        self.1.as_ref()?.opaque_id.as_ref()
    }

    pub(crate) fn permit(&self) -> Option<&dyn Permit> {
        self.1.as_ref()?.permit.as_deref()
    }

    /// For a step that the node takes on its own account.
    pub(crate) fn unrestricted(&self) -> Self {
        Self(self.0.clone(), None)
    }

    /// Hands over primaries and the Lease. The node goes on answering requests.
    pub async fn leave(&self) {
        self.0.control.leave().await;
    }

    /// Call it after [`leave`](Self::leave), once the last client has been answered.
    pub async fn shutdown(&self) {
        self.0.control.stop().await;
        self.0.shards.close().await;
        self.0.transport.close().await;
        self.0.held.lock().take();
    }

    pub fn set_zone(&self, zone: Option<String>) {
        self.0.control.set_zone(zone);
    }

    pub fn about(&self) -> About {
        let cluster_uuid = Some(self.0.control.state().catalog.cluster_uuid.clone()).filter(|uuid| !uuid.is_empty());
        About { node_name: self.0.node_name.clone(), cluster_name: self.0.cluster_name.clone(), cluster_uuid }
    }
}

fn cannot_start(error: impl std::error::Error) -> ApiError {
    ErrorKind::Internal.because(format!("cannot start the node's threads: {error}"))
}

/// Names the client's request in whatever is logged within it.
pub fn request_span(opaque_id: Option<&str>) -> tracing::Span {
    // At the gravest level, so that no filter keeps an event and drops its span.
    opaque_id.map_or_else(tracing::Span::none, |opaque_id| tracing::error_span!("request", opaque_id))
}
