//! A client of one Service or pod, over REST and gRPC.

use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::tls::TlsInfo;
use reqwest::{Certificate, Client, Method};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::runtime::{self, Runtime};

use crate::cluster::Cluster;
use crate::tools::{command, try_run, wait_for};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
const UNSENT: &str = "not sent: ";
const DOCUMENTS_PER_BULK: usize = 5000;

/// A row of `_cat/shards`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct ShardCopy {
    pub shard: String,
    pub prirep: String,
    pub state: String,
    pub node: Option<String>,
}

pub struct Connection {
    /// `username:password`, or nothing for an anonymous client.
    pub login: Option<String>,
    pub(crate) ca_file: NamedTempFile,
    route: Route,
    client: Client,
    runtime: Runtime,
}

impl Connection {
    pub(crate) fn open(cluster: &Cluster, object: &str, dns_name: &str) -> Self {
        let route = match env::var_os("SKERRY_E2E_IN_NETWORK") {
            Some(_) => Route::direct(&format!("{dns_name}.{}.svc", cluster.namespace)),
            None => Route::forwarded(&cluster.namespace, object),
        };
        let (login, ca) = cluster.admin();
        Self::new(route, Some(login), Some(ca))
    }

    /// To a node on loopback, which speaks plain text and asks for no password.
    pub(crate) fn local(rest: &str, grpc: &str) -> Self {
        Self::new(Route { rest: format!("http://{rest}"), grpc: grpc.to_owned(), forwarder: None }, None, None)
    }

    fn new(route: Route, login: Option<String>, ca: Option<String>) -> Self {
        // Another test may have installed it already.
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but it is the provider that kube and rcgen use"
        )]
        rustls::crypto::ring::default_provider().install_default().ok();
        let ca_file = NamedTempFile::new().expect("a temporary file can be made");
        fs::write(&ca_file, ca.as_deref().unwrap_or_default()).expect("a temporary file can be written");
        let client = Client::builder()
            .tls_certs_only(Certificate::from_pem_bundle(ca.unwrap_or_default().as_bytes()).expect("ca.crt is PEM"))
            .tls_info(true)
            .no_proxy()
            // A kept connection would pin a Service to one pod, and outlive that pod.
            .pool_max_idle_per_host(0)
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT);
        Self {
            login,
            ca_file,
            route,
            client: client.build().expect("the client's settings are valid"),
            runtime: runtime::Builder::new_current_thread().enable_all().build().expect("a runtime can start"),
        }
    }

    /// Sends a request such as `GET /_cat/nodes`, and returns the status and body of any answer.
    pub fn send(&self, request: &str, body: &str) -> Result<(u16, Value), String> {
        let (method, path) = request.split_once(' ').expect("a request is a method and a path");
        let method = Method::from_bytes(method.as_bytes()).expect("the method is valid");
        let mut request = self.client.request(method, format!("{}{path}", self.route.rest));
        if let Some(authorization) = self.authorization() {
            request = request.header("authorization", authorization);
        }
        let exchange = async {
            let response = request.header("content-type", "application/json").body(body.to_owned()).send().await?;
            reqwest::Result::Ok((response.status().as_u16(), response.json().await?))
        };
        let describe = |error: reqwest::Error| format!("{}{error:?}", if error.is_connect() { UNSENT } else { "" });
        self.runtime.block_on(exchange).map_err(describe)
    }

    /// The certificate that the node shows, as DER.
    pub fn certificate(&self) -> Result<Vec<u8>, String> {
        let probe = async { self.client.get(format!("{}/_skerry/live", self.route.rest)).send().await };
        let response = self.runtime.block_on(probe).map_err(|error| format!("{error:?}"))?;
        let shown = response.extensions().get::<TlsInfo>().and_then(TlsInfo::peer_certificate);
        Ok(shown.expect("the connection uses TLS").to_vec())
    }

    pub fn url(&self) -> &str {
        &self.route.rest
    }

    pub fn try_call(&self, request: &str, body: &str) -> Result<Value, String> {
        match self.send(request, body)? {
            (200 | 201, answer) => Ok(answer),
            (status, answer) => Err(format!("{status} {answer}")),
        }
    }

    /// Tries again while it cannot connect, since a Service follows its pods with a delay.
    #[track_caller]
    pub fn call(&self, request: &str, body: &str) -> Value {
        let answer = wait_for("a connection", || match self.try_call(request, body) {
            Err(error) if error.starts_with(UNSENT) => Err(error),
            answer => Ok(answer),
        });
        answer.unwrap_or_else(|error| panic!("{request}: {error}"))
    }

    /// Waits until a request is answered with this status.
    #[track_caller]
    pub fn await_status(&self, request: &str, expected: u16) {
        wait_for(&format!("{request} to answer {expected}"), || {
            let (status, answer) = self.send(request, "")?;
            if status == expected { Ok(()) } else { Err(format!("{status} {answer}")) }
        });
    }

    /// Calls a method with `grpcurl`, which learns the schema by reflection.
    pub fn grpc(&self, method: &str, request: &Value) -> Result<Value, String> {
        let mut grpcurl = command("grpcurl -d @ -cacert");
        grpcurl.arg(self.ca_file.path());
        if let Some(authorization) = self.authorization() {
            grpcurl.arg("-H").arg(format!("authorization: {authorization}"));
        }
        let answer = try_run(grpcurl.args([&self.route.grpc, method]), &request.to_string())?;
        Ok(serde_json::from_str(&answer).expect("grpcurl prints JSON"))
    }

    /// Creates an index of three primaries, and waits until all their copies have started.
    pub fn create_index(&self, index: &str, replicas: u32, properties: Value) {
        let settings = json!({ "number_of_shards": 3, "number_of_replicas": replicas });
        let body = json!({ "settings": settings, "mappings": { "properties": properties } });
        // The Service gets its endpoints a moment after the pods are ready.
        self.await_green();
        self.call(&format!("PUT /{index}"), &body.to_string());
        self.await_green();
    }

    /// Indexes JSON documents and makes them searchable.
    pub fn load(&self, index: &str, documents: &[impl AsRef<str>]) {
        for batch in documents.chunks(DOCUMENTS_PER_BULK) {
            let body: String =
                batch.iter().flat_map(|document| ["{\"index\":{}}\n", document.as_ref(), "\n"]).collect();
            let answer = self.call(&format!("POST /{index}/_bulk"), &body);
            let mut items = answer["items"].as_array().expect("a bulk answer has items").iter();
            assert_eq!(items.find(|item| item["index"]["status"] != 201), None);
        }
        self.call(&format!("POST /{index}/_refresh"), "");
    }

    /// Waits until the cluster is green, with three nodes and no copy on the move.
    #[track_caller]
    pub fn await_green(&self) {
        self.await_green_with(3);
    }

    #[track_caller]
    pub fn await_green_with(&self, nodes: usize) {
        wait_for("green health", || {
            let health = self.try_call("GET /_cluster/health", "")?;
            let is_still = health["relocating_shards"] == 0 && health["initializing_shards"] == 0;
            let is_green = health["status"] == "green" && health["number_of_nodes"] == nodes;
            if is_green && is_still { Ok(()) } else { Err(health.to_string()) }
        });
    }

    /// The number of documents, once every shard answers.
    #[track_caller]
    pub fn count(&self, index: &str) -> usize {
        wait_for("every shard to answer", || {
            let answer = self.try_call(&format!("GET /{index}/_count"), "")?;
            let is_complete = answer["_shards"]["successful"] == answer["_shards"]["total"];
            answer["count"]
                .as_u64()
                .filter(|_| is_complete)
                .map(|count| count as usize)
                .ok_or_else(|| answer.to_string())
        })
    }

    pub fn placement(&self, index: &str) -> Vec<ShardCopy> {
        let rows = self.call(&format!("GET /_cat/shards/{index}?format=json&h=shard,prirep,state,node"), "");
        let mut copies: Vec<ShardCopy> = serde_json::from_value(rows).expect("_cat/shards lists copies");
        copies.sort();
        copies
    }

    /// The name of the master's pod.
    #[track_caller]
    pub fn master(&self) -> String {
        wait_for("a master", || {
            let nodes = self.try_call("GET /_cat/nodes?format=json", "")?;
            let master = nodes.as_array().into_iter().flatten().find(|node| node["master"] == "*");
            master.and_then(|node| node["name"].as_str()).map(String::from).ok_or_else(|| nodes.to_string())
        })
    }

    fn authorization(&self) -> Option<String> {
        self.login.as_ref().map(|login| format!("Basic {}", BASE64_STANDARD.encode(login)))
    }
}

/// The URL of REST, and the `host:port` of gRPC.
struct Route {
    rest: String,
    grpc: String,
    forwarder: Option<Child>,
}

impl Route {
    fn direct(host: &str) -> Self {
        Self { rest: format!("https://{host}:9200"), grpc: format!("{host}:9400"), forwarder: None }
    }

    fn forwarded(namespace: &str, object: &str) -> Self {
        let mut kubectl =
            command(&format!("kubectl -n {namespace} port-forward --address 127.0.0.1 {object} :9200 :9400"));
        let mut forwarder = kubectl.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("kubectl can start");
        let mut output = BufReader::new(forwarder.stdout.take().expect("stdout is piped"));
        let [rest, grpc] = [(); 2].map(|()| {
            // "Forwarding from 127.0.0.1:40123 -> 9200"
            let line = output.by_ref().lines().next().and_then(Result::ok).expect("kubectl forwards the port");
            line.split(' ').nth(2).expect("kubectl prints the address").to_owned()
        });
        // It prints a line for each connection, and dies if nobody reads.
        thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        Self { rest: format!("https://{rest}"), grpc, forwarder: Some(forwarder) }
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        if let Some(forwarder) = &mut self.forwarder {
            // It has already exited if its pod is gone.
            forwarder.kill().and_then(|()| forwarder.wait()).ok();
        }
    }
}
