//! Tells a running cluster which pods to empty, and asks it how it is, through its REST API.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use skerry_kubernetes::SearchCluster;

use super::credentials::Credentials;
use super::names::{HTTP_PORT, Names};
use super::observe::Observed;
use crate::admin::{Admin, Failure};

/// One pod may be cut off from the master, but a pass must not wait for every pod of a large cluster.
const MAX_PODS_ASKED: usize = 3;
const POD_TIMEOUT: Duration = Duration::from_secs(5);
/// Listing shards asks every node, and one may be silent.
const LISTING_TIMEOUT: Duration = Duration::from_secs(1);

/// The cluster as its master saw it during this pass.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub health: String,
    /// The nodes that are in touch with the master.
    pub members: Vec<Member>,
    /// By name, those that are gone too.
    pub nodes: BTreeMap<String, Holdings>,
    /// Why the shards would not fit without the pods that are to be emptied.
    pub drain_refusal: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Member {
    pub name: String,
    pub ip: IpAddr,
    /// `*` for the master.
    pub master: String,
    /// A letter for each role, `m` for master.
    #[serde(rename = "node.role")]
    pub roles: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Holdings {
    /// It takes no new copy.
    pub draining: bool,
    pub copies: u64,
    /// The shards whose only live in-sync copy is here, and that will have another.
    pub blocked_by: Vec<Shard>,
    /// The shards whose only copy is here, and that can have no other.
    pub downtime: Vec<Shard>,
    /// One of its shards, if it is draining.
    #[serde(skip)]
    pub example: Option<Shard>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Shard {
    pub index: String,
    pub shard: u32,
    pub reason: Option<String>,
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}][{}]", self.index, self.shard)
    }
}

#[derive(Deserialize)]
struct Disruption {
    nodes: BTreeMap<String, Holdings>,
}

impl Report {
    pub fn master(&self) -> Option<&str> {
        self.members.iter().find(|member| member.master == "*").map(|member| member.name.as_str())
    }

    /// Whether every shard is served, so that a pod that is away holds nothing irreplaceable.
    pub fn has_every_primary(&self) -> bool {
        matches!(self.health.as_str(), "green" | "yellow")
    }
}

/// Returns the first ready pod that follows a master and its answer, or the reason why there is none.
pub async fn ask(
    cluster: &SearchCluster,
    observed: &Observed,
    credentials: &Credentials,
    draining: &BTreeSet<String>,
) -> Result<(Admin, Report), String> {
    let mut ready: Vec<_> =
        observed.pods.iter().filter(|(_, pod)| pod.is_ready).filter_map(|(name, pod)| Some((name, pod.ip?))).collect();
    let last_master = cluster.status.as_ref().and_then(|status| status.master.as_ref());
    ready.sort_by_key(|(name, _)| Some(*name) != last_master);
    let (dns_name, login) = (Names::of(cluster).internal_dns_name(), [&*credentials.username, &credentials.password]);
    let mut failure = "no pod is ready".to_owned();
    for (name, ip) in ready.into_iter().take(MAX_PODS_ASKED) {
        let exchange = async {
            let admin =
                Admin::new(&dns_name, SocketAddr::new(ip, HTTP_PORT), &credentials.authority.certificate, login)?;
            let report = ask_pod(&admin, draining).await?;
            Ok::<_, Failure>((admin, report))
        };
        match tokio::time::timeout(POD_TIMEOUT, exchange).await {
            Ok(Ok((admin, report))) if report.master().is_some() => return Ok((admin, report)),
            Ok(Ok(_)) | Err(_) => failure = format!("{name} knows of no master"),
            Ok(Err(error)) => failure = format!("asking {name}: {error}"),
        }
    }
    Err(failure)
}

async fn ask_pod(admin: &Admin, draining: &BTreeSet<String>) -> Result<Report, Failure> {
    // Members first, so that a pod counts as back only if the shards below are judged with it back.
    let members = admin.get("/_cat/nodes?format=json&h=name,ip,master,node.role").await?;
    let holdings = async || admin.get::<Disruption>("/_cluster/disruption").await.map(|answer| answer.nodes);
    let (mut nodes, mut drain_refusal) = (holdings().await?, None);
    // The whole set is sent, so nothing is left behind when the spec changes or the operator dies.
    if !draining.is_empty() || nodes.values().any(|node| node.draining) {
        let answer = admin.put("/_cluster/drain", &json!({ "nodes": draining })).await?;
        (nodes, drain_refusal) = (holdings().await?, answer["refused"].as_str().map(String::from));
        name_examples(admin, &mut nodes).await;
    }
    let health: Value = admin.get("/_cluster/health").await?;
    Ok(Report { health: health["status"].as_str().unwrap_or("red").into(), members, nodes, drain_refusal })
}

/// They only improve a message, so a failure is no failure of the report.
async fn name_examples(admin: &Admin, nodes: &mut BTreeMap<String, Holdings>) {
    let listing = admin.get::<Vec<Value>>("/_cat/shards?format=json&h=index,shard,node");
    let Ok(Ok(rows)) = tokio::time::timeout(LISTING_TIMEOUT, listing).await else { return };
    for (name, node) in nodes.iter_mut().filter(|(_, node)| node.draining) {
        node.example = rows.iter().filter(|row| row["node"] == **name).find_map(|row| {
            Some(Shard {
                index: row["index"].as_str()?.into(),
                shard: row["shard"].as_str()?.parse().ok()?,
                reason: None,
            })
        });
    }
}
