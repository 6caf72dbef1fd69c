//! What a member of a cluster needs beyond a cluster of one: a way to its peers, the Kubernetes API, and its zone.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::OptionFuture;
use skerry_cluster::store::Stores;
use skerry_kubernetes::CredentialsSecret;
use skerry_node::{Network, Node};

use super::flags::{Flags, Membership};
use super::{bind, security};

const ZONE_POLL_INTERVAL: Duration = Duration::from_secs(2);

pub async fn network(flags: &Flags, cluster: &str) -> Result<Network> {
    let tls = OptionFuture::from(flags.tls_dir.as_deref().map(|it| security::transport_tls(it, cluster)))
        .await
        .transpose()?;
    let listener = bind("transport", flags.member.transport)?;
    let advertise = SocketAddr::new(flags.member.advertised_ip(), listener.local_addr()?.port());
    Ok(Network { listener, advertise, tls })
}

pub async fn stores(member: &Membership, cluster: &str) -> Result<(Stores, CredentialsSecret)> {
    let client = kube::Client::try_default().await;
    let client = client.context("a member needs the Kubernetes API: set KUBECONFIG, or run it in a pod")?;
    let namespace = member.namespace.as_deref().unwrap_or(client.default_namespace()).to_owned();
    Ok((
        skerry_kubernetes::stores(client.clone(), &namespace, cluster),
        CredentialsSecret::new(client, &namespace, cluster),
    ))
}

/// The file is missing or empty until the operator has labelled the pod.
pub async fn read_zone(path: &Path) -> Option<String> {
    let text = tokio::fs::read_to_string(path).await.ok()?;
    Some(text.trim().to_owned()).filter(|zone| !zone.is_empty())
}

/// A pod never changes zone, so this ends when it knows one.
pub async fn follow_zone_file(path: PathBuf, node: Node) {
    loop {
        if let Some(zone) = read_zone(&path).await {
            return node.set_zone(Some(zone));
        }
        tokio::time::sleep(ZONE_POLL_INTERVAL).await;
    }
}
