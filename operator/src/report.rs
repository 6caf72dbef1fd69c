//! Asks a running cluster about itself, through its REST API.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use reqwest::{Certificate, Client};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::credentials::Credentials;
use crate::names::HTTP_PORT;
use crate::observe::Observed;

/// One pod may be cut off from the master, but a pass must not wait for every pod of a large cluster.
const MAX_PODS_ASKED: usize = 3;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

/// The cluster as its master sees it.
#[derive(Clone, Debug)]
pub struct Report {
    pub health: String,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Member {
    pub name: String,
    pub ip: IpAddr,
    /// `*` for the master.
    pub master: String,
}

impl Report {
    pub fn master(&self) -> Option<&str> {
        self.members.iter().find(|member| member.master == "*").map(|member| member.name.as_str())
    }
}

/// Returns the first answer from a ready pod that follows a master, or the reason why there is none.
pub async fn ask(cluster: &str, observed: &Observed, credentials: &Credentials) -> Result<Report, String> {
    let ready = observed.pods.iter().filter(|(_, pod)| pod.is_ready).filter_map(|(name, pod)| Some((name, pod.ip?)));
    let mut failure = "no pod is ready".to_owned();
    for (name, ip) in ready.take(MAX_PODS_ASKED) {
        match ask_pod(cluster, ip, credentials).await {
            Ok(report) if report.master().is_some() => return Ok(report),
            Ok(_) => failure = format!("{name} knows of no master"),
            Err(error) => failure = format!("asking {name}: {:#}", anyhow::Error::from(error.without_url())),
        }
    }
    Err(failure)
}

async fn ask_pod(cluster: &str, ip: IpAddr, credentials: &Credentials) -> reqwest::Result<Report> {
    #[derive(Deserialize)]
    struct Health {
        status: String,
    }

    // The certificate names the Service and not the pod's address.
    let client = Client::builder()
        .tls_certs_only([Certificate::from_pem(credentials.authority.certificate.as_bytes())?])
        .resolve(cluster, SocketAddr::new(ip, HTTP_PORT))
        .no_proxy()
        .timeout(REQUEST_TIMEOUT)
        .build()?;
    let base = format!("https://{cluster}:{HTTP_PORT}");
    let health: Health = get(&client, format!("{base}/_cluster/health"), credentials).await?;
    let members = get(&client, format!("{base}/_cat/nodes?format=json&h=name,ip,master"), credentials).await?;
    Ok(Report { health: health.status, members })
}

async fn get<T: DeserializeOwned>(client: &Client, url: String, credentials: &Credentials) -> reqwest::Result<T> {
    // A password that was set from a file may end in a line break, which the nodes drop too.
    let [username, password] =
        [&credentials.username, &credentials.password].map(|text| text.trim_end_matches(['\r', '\n']));
    client.get(url).basic_auth(username, Some(password)).send().await?.error_for_status()?.json().await
}
