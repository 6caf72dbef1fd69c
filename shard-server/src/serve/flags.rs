//! The flags of `skerry serve`.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use skerry_model::{ApiError, units};
use skerry_node::reports::Role;

#[derive(clap::Args)]
pub struct Addresses {
    /// Where to serve REST
    #[arg(long, env = "SKERRY_HTTP", value_name = "IP:PORT", default_value = "127.0.0.1:9200")]
    pub http: SocketAddr,
    /// Where to serve gRPC
    #[arg(long, env = "SKERRY_GRPC", value_name = "IP:PORT", default_value = "127.0.0.1:9400")]
    pub grpc: SocketAddr,
}

#[derive(clap::Parser)]
pub struct Flags {
    /// The directory that holds the node's identity and its shards
    #[arg(long, env = "SKERRY_DATA", value_name = "DIR", default_value = "data")]
    pub data: PathBuf,
    #[command(flatten)]
    pub addresses: Addresses,
    /// A directory with tls.crt and tls.key, and for a member ca.crt; needed off loopback
    #[arg(long, env = "SKERRY_TLS_DIR", value_name = "DIR")]
    pub tls_dir: Option<PathBuf>,
    /// A directory with the files username and password; needed off loopback
    #[arg(long, env = "SKERRY_CREDENTIALS_DIR", value_name = "DIR")]
    pub credentials_dir: Option<PathBuf>,
    /// The directory that holds file repositories, which members must share [default: DATA/snapshots; for a member none]
    #[arg(long, env = "SKERRY_SNAPSHOT_ROOT", value_name = "DIR")]
    pub snapshot_root: Option<PathBuf>,
    /// The node's name [default: local; a member must have one]
    #[arg(long, env = "SKERRY_NODE_NAME", value_name = "NAME")]
    pub node_name: Option<String>,
    /// The Elasticsearch version that clients are told
    #[arg(long, env = "SKERRY_REPORTED_VERSION", value_name = "VERSION", default_value = "8.19.0")]
    pub reported_version: String,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub member: Membership,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The memory that all requests together may take [default: 40% of the container's or the machine's]
    #[arg(long, env = "SKERRY_REQUEST_MEMORY", value_name = "SIZE", value_parser = size)]
    request_memory: Option<u64>,
    /// How many clients' connections may be open [default: one for each 256 KiB of memory, and at most 10,000]
    #[arg(long, env = "SKERRY_MAX_CONNECTIONS", value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    max_connections: Option<u32>,
    /// How long a client may stall while it sends a request or reads an answer
    #[arg(long, env = "SKERRY_CLIENT_TIMEOUT", value_name = "TIME", default_value = "30s", value_parser = time)]
    pub client_timeout: Duration,
}

impl Limits {
    /// Buffers of writes, merges, caches and the program itself have the rest of the node's memory.
    pub fn request_memory(&self, memory_bytes: u64) -> usize {
        usize::try_from(self.request_memory.unwrap_or(memory_bytes / 5 * 2)).unwrap_or(usize::MAX)
    }

    pub fn max_connections(&self, memory_bytes: u64) -> usize {
        self.max_connections.map_or((memory_bytes / (256 << 10)).min(10_000), u64::from) as usize
    }
}

fn size(text: &str) -> Result<u64, ApiError> {
    units::parse_bytes("--request-memory", text)
}

fn time(text: &str) -> Result<Duration> {
    let time = units::parse_duration("--client-timeout", text)?;
    ensure!(!time.is_zero(), "it must be more than zero");
    Ok(time)
}

#[derive(clap::Args)]
#[command(next_help_heading = "Members of a cluster")]
pub struct Membership {
    /// The cluster to join, through the Kubernetes API that KUBECONFIG or the pod's account names
    #[arg(long, env = "SKERRY_CLUSTER", value_name = "NAME", requires = "node_name")]
    pub cluster: Option<String>,
    /// The namespace of the cluster's Lease and records [default: the Kubernetes configuration's]
    #[arg(long, env = "SKERRY_NAMESPACE", requires = "cluster")]
    pub namespace: Option<String>,
    /// Where to listen for other members
    #[arg(
        long,
        env = "SKERRY_TRANSPORT",
        value_name = "IP:PORT",
        default_value = "127.0.0.1:9300",
        requires = "cluster"
    )]
    pub transport: SocketAddr,
    /// The address that other members dial [default: that of --transport]
    #[arg(long, env = "SKERRY_ADVERTISE", value_name = "IP", requires = "cluster")]
    pub advertise: Option<IpAddr>,
    /// What the node does; with none it only coordinates requests
    #[arg(long, env = "SKERRY_ROLES", default_value = "master,data,ingest", value_parser = roles, requires = "cluster")]
    pub roles: BTreeSet<Role>,
    /// The Kubernetes node that it runs on; copies of a shard avoid sharing one
    #[arg(long, env = "SKERRY_HOST_NAME", value_name = "NAME")]
    pub host_name: Option<String>,
    /// The zone that it runs in; copies of a shard are spread over zones
    #[arg(long, env = "SKERRY_ZONE", conflicts_with = "zone_file")]
    pub zone: Option<String>,
    /// A file that holds the zone, or will
    #[arg(long, env = "SKERRY_ZONE_FILE", value_name = "FILE")]
    pub zone_file: Option<PathBuf>,
    /// The tier of its storage, such as hot
    #[arg(long, env = "SKERRY_TIER")]
    pub tier: Option<String>,
    /// With the role search and not data: the indices of which it keeps read-only copies
    #[arg(long, env = "SKERRY_SEARCH_INDICES", value_name = "PATTERNS", value_delimiter = ',', default_value = "*")]
    pub search_indices: Vec<String>,
}

fn roles(list: &str) -> Result<BTreeSet<Role>, String> {
    let role = |name| Role::ALL.into_iter().find(|role| role.name() == name).ok_or(name);
    let roles: Result<_, _> = list.split(',').filter(|name| !name.is_empty()).map(role).collect();
    roles.map_err(|name| format!("[{name}] is not one of {}", Role::ALL.map(Role::name).join(", ")))
}

impl Flags {
    /// Refuses flags under which another machine could reach the node without TLS and credentials, or its peers could
    /// not reach it at all.
    pub fn check(&self) -> Result<()> {
        let addresses =
            [("http", self.addresses.http), ("grpc", self.addresses.grpc), ("transport", self.member.transport)];
        let exposed = addresses.into_iter().find(|(_, address)| !address.ip().is_loopback());
        let needed = [("--tls-dir", &self.tls_dir), ("--credentials-dir", &self.credentials_dir)];
        let missing: Vec<_> = needed.into_iter().filter(|(_, given)| given.is_none()).map(|(flag, _)| flag).collect();
        if let Some((flag, address)) = exposed.filter(|_| !missing.is_empty()) {
            bail!("--{flag} {address} is not a loopback address, so the node needs {}", missing.join(" and "));
        }
        if self.member.advertised_ip().is_unspecified() {
            bail!("other members cannot dial {}: pass --advertise with this node's address", self.member.transport);
        }
        Ok(())
    }
}

impl Membership {
    pub fn advertised_ip(&self) -> IpAddr {
        self.advertise.unwrap_or(self.transport.ip())
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn parse(flags: &str) -> Result<Flags> {
        let flags = Flags::try_parse_from(["serve"].into_iter().chain(flags.split_whitespace()))?;
        flags.check().map(|()| flags)
    }

    #[test]
    fn flags_that_would_expose_or_strand_a_node_are_refused() {
        let member = "--cluster c --node-name n";
        for (flags, fault) in [
            ("--http 0.0.0.0:9200", "needs --tls-dir and --credentials-dir"),
            ("--grpc [::]:9400 --tls-dir t", "needs --credentials-dir"),
            (&format!("{member} --transport 192.0.2.1:9300 --credentials-dir c"), "needs --tls-dir"),
            (&format!("{member} --transport 0.0.0.0:9300 --tls-dir t --credentials-dir c"), "pass --advertise"),
            (&format!("{member} --roles boss"), "[boss] is not one of"),
            ("--cluster c", "--node-name"),
            ("--roles data", "--cluster"),
        ] {
            let error = parse(flags).err().unwrap().to_string();
            assert!(error.contains(fault), "{flags}: {error}");
        }
    }

    #[test]
    fn a_node_has_the_default_roles_unless_it_is_given_others() {
        assert_eq!(parse("").unwrap().member.roles, Role::DEFAULT.into());
        assert_eq!(parse("--cluster c --node-name n --roles=").unwrap().member.roles, BTreeSet::new());
    }
}
