//! `skerry serve`: starts a node, serves REST and gRPC, and stops without failing a request.

mod activity;
mod flags;
mod listener;
mod member;
mod security;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::OptionFuture;
use skerry_access::{Access, Vault};
use skerry_cluster::store::Stores;
use skerry_model::memory::REQUEST_MEMORY;
use skerry_node::vitals::{self, HttpPort};
use skerry_node::{ControlConfig, Node, NodeConfig};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub use self::flags::{Addresses, Flags};
pub use self::listener::Handler;
use self::listener::Listeners;
use crate::grpc::Grpc;
use crate::rest::Rest;

const LAPTOP_CLUSTER_NAME: &str = "skerry";
const LAPTOP_NODE_NAME: &str = "local";
/// How many connections may wait to be accepted.
const BACKLOG: u32 = 4096;
/// How long requests get to finish when the node stops.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Server {
    /// With the ports that were chosen for any that was given as 0.
    pub addresses: Addresses,
    node: Node,
    listeners: Listeners,
    stopping: CancellationToken,
    signals: [Signal; 2],
}

impl Server {
    /// Everything that can be refused is tried before the data directory is touched.
    pub async fn start(flags: Flags) -> Result<Self> {
        flags.check()?;
        let signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
        let tls = OptionFuture::from(flags.tls_dir.as_deref().map(security::acceptors)).await.transpose()?;
        let admin = OptionFuture::from(flags.credentials_dir.as_deref().map(security::admin)).await.transpose()?;
        let (http, grpc) = (bind("http", flags.addresses.http)?, bind("grpc", flags.addresses.grpc)?);
        let addresses = Addresses { http: http.local_addr()?, grpc: grpc.local_addr()? };

        let shared = flags.member.cluster.as_deref().map(|cluster| member::stores(&flags.member, cluster));
        let (stores, secret) = OptionFuture::from(shared).await.transpose()?.unzip();
        let node = Node::start(node_config(&flags, stores).await?).await;
        let node = node.with_context(|| format!("cannot start a node in {}", flags.data.display()))?;
        let access = match admin {
            Some(admin) => Access::guarded(node.clone(), admin, Vault::open(&flags.data, secret)?),
            None => Access::open(),
        };
        if let Some(path) = flags.member.zone_file {
            tokio::spawn(member::follow_zone_file(path, node.clone()));
        }

        let (limits, stopping) = (&flags.limits, CancellationToken::new());
        let (memory_bytes, client_timeout) =
            (vitals::memory().map_or(u64::MAX, |it| it.total_bytes), limits.client_timeout);
        REQUEST_MEMORY.set_limit(limits.request_memory(memory_bytes));
        vitals::watch_memory(memory_bytes).context("cannot start a thread")?;
        let listeners = Listeners::new(tls, limits.max_connections(memory_bytes), client_timeout);
        listeners.serve(grpc, Grpc::new(&node, access.clone(), &stopping, client_timeout).await?);
        let (reported_version, port) = (flags.reported_version, HttpPort::new(addresses.http));
        node.serve_vitals(flags.data.clone(), port.clone());
        listeners.serve(
            http,
            Arc::new(Rest {
                node: node.clone(),
                access,
                port,
                reported_version,
                client_timeout,
                stopping: stopping.clone(),
            }),
        );
        tracing::info!(http = %addresses.http, grpc = %addresses.grpc, tls = flags.tls_dir.is_some(), "serving");
        Ok(Self { addresses, node, listeners, stopping, signals })
    }

    /// A second signal cuts the orderly stop short, which loses nothing that was acknowledged.
    pub async fn run_until_signal(self) -> Result<()> {
        let Self { node, listeners, stopping, signals: [mut terminate, mut interrupt], .. } = self;
        let mut next_signal = async || {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        next_signal().await;
        tracing::info!("stopping");
        stopping.cancel();
        tokio::select! {
            () = stop(&node, &listeners) => Ok(()),
            () = next_signal() => anyhow::bail!("stopped at once by a second signal"),
        }
    }
}

async fn stop(node: &Node, listeners: &Listeners) {
    node.leave().await;
    if tokio::time::timeout(DRAIN_TIMEOUT, listeners.close()).await.is_err() {
        tracing::warn!("some requests did not finish within {DRAIN_TIMEOUT:?}");
    }
    node.shutdown().await;
    tracing::info!("stopped");
}

async fn node_config(flags: &Flags, stores: Option<Stores>) -> Result<NodeConfig> {
    let member = &flags.member;
    let network =
        OptionFuture::from(member.cluster.as_deref().map(|it| member::network(flags, it))).await.transpose()?;
    let zone = match &member.zone_file {
        Some(path) => member::read_zone(path).await,
        None => member.zone.clone(),
    };
    let control = ControlConfig {
        data_dir: flags.data.clone(),
        node_name: flags.node_name.as_deref().unwrap_or(LAPTOP_NODE_NAME).to_owned(),
        roles: member.roles.clone(),
        zone,
        host: member.host_name.clone(),
        tier: member.tier.clone(),
        search_indices: member.search_indices.clone(),
        stores,
    };
    Ok(NodeConfig {
        cluster_name: member.cluster.as_deref().unwrap_or(LAPTOP_CLUSTER_NAME).to_owned(),
        network,
        control,
        snapshot_root: flags
            .snapshot_root
            .clone()
            .or_else(|| member.cluster.is_none().then(|| flags.data.join("snapshots"))),
    })
}

fn bind(flag: &str, address: SocketAddr) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address} (choose another address with --{flag})"))
}
