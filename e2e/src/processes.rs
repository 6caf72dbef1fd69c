//! Nodes started by hand on loopback, from the binary that `SKERRY_E2E_BINARY` names, so that a test can signal them
//! and reach their files.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Child;
use std::thread;

use tempfile::TempDir;

use crate::cluster::Turn;
use crate::connection::Connection;
use crate::tools::{command, free_addresses, run, setting, wait_for};
use crate::{operator, s3};

/// The user and password of [`Processes::guarded_members`].
pub const ADMIN: (&str, &str) = ("admin", "the admin's password");
const LOG_LINES_SHOWN: usize = 80;

/// Dropping it kills the nodes, after printing their logs if the test has failed.
pub struct Processes {
    /// Where members keep their Lease and records. A laptop node has none.
    namespace: Option<String>,
    is_guarded: bool,
    directory: TempDir,
    nodes: Vec<Process>,
    _turn: Turn,
}

struct Process {
    /// Of REST, gRPC and the transport.
    addresses: [SocketAddr; 3],
    child: Option<Child>,
}

impl Processes {
    pub fn laptop() -> Self {
        Self::new(None, 1, false, Turn::shared())
    }

    /// Three members, named `node-0` to `node-2`.
    pub fn members(test: &str) -> Self {
        Self::three(test, false)
    }

    /// The same, but they ask for the password of [`ADMIN`].
    pub fn guarded_members(test: &str) -> Self {
        Self::three(test, true)
    }

    fn three(test: &str, is_guarded: bool) -> Self {
        let (namespace, turn) = (format!("{}-{test}", operator::NAMESPACE), Turn::shared());
        // The chart brings the CRDs.
        operator::install_time();
        run(&format!("kubectl delete namespace {namespace} --ignore-not-found"));
        operator::make_restricted_namespace(&namespace);
        Self::new(Some(namespace), 3, is_guarded, turn)
    }

    fn new(namespace: Option<String>, count: usize, is_guarded: bool, turn: Turn) -> Self {
        let nodes = (0..count).map(|_| Process { addresses: free_addresses(), child: None }).collect();
        let directory = TempDir::new().expect("a directory can be made");
        for (file, text) in [("username", ADMIN.0), ("password", ADMIN.1)] {
            fs::write(directory.path().join(file), text).expect("a temporary file can be written");
        }
        let mut processes = Self { namespace, is_guarded, directory, nodes, _turn: turn };
        (0..count).for_each(|node| processes.start(node));
        processes
    }

    pub fn data_dir(&self, node: usize) -> PathBuf {
        self.directory.path().join(format!("node-{node}"))
    }

    fn log_file(&self, node: usize) -> PathBuf {
        self.data_dir(node).with_extension("log")
    }

    /// Returns once the node answers.
    pub fn start(&mut self, node: usize) {
        let [http, grpc, transport] = self.nodes[node].addresses;
        let mut serve = command(&format!("{} serve --http {http} --grpc {grpc}", setting("SKERRY_E2E_BINARY")));
        if let Some(namespace) = &self.namespace {
            let member =
                format!("--cluster test --namespace {namespace} --node-name node-{node} --transport {transport}");
            serve.args(member.split(' '));
        }
        if self.is_guarded {
            serve.arg("--credentials-dir").arg(self.directory.path());
        }
        serve.arg("--snapshot-root").arg(self.directory.path().join("snapshots")).envs(s3::CREDENTIALS);
        let log = File::options().create(true).append(true).open(self.log_file(node)).expect("a log can be made");
        serve.arg("--data").arg(self.data_dir(node)).stdout(log.try_clone().expect("a file can be shared")).stderr(log);
        self.nodes[node].child = Some(serve.spawn().expect("skerry can start"));
        let connection = self.connect(node);
        wait_for("the node to answer", || connection.try_call("GET /", ""));
    }

    /// Sends a signal such as `STOP`.
    pub fn signal(&self, node: usize, signal: &str) {
        let child = self.nodes[node].child.as_ref().expect("the node is running");
        run(&format!("kill -{signal} {}", child.id()));
    }

    /// Sends a signal such as `KILL`, and waits for the node to exit.
    pub fn stop(&mut self, node: usize, signal: &str) {
        match &mut self.nodes[node].child {
            // At once, for tests that aim at a short phase.
            Some(child) if signal == "KILL" => child.kill().expect("the node can be killed"),
            _ => self.signal(node, signal),
        }
        self.nodes[node].child.take().map(|mut child| child.wait());
    }

    pub fn connect(&self, node: usize) -> Connection {
        let [http, grpc, _] = self.nodes[node].addresses;
        let mut connection = Connection::local(&http.to_string(), &grpc.to_string());
        connection.login = self.is_guarded.then(|| format!("{}:{}", ADMIN.0, ADMIN.1));
        connection
    }

    pub fn urls(&self) -> impl Iterator<Item = String> {
        self.nodes.iter().map(|node| format!("http://{}", node.addresses[0]))
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        for mut child in self.nodes.iter_mut().filter_map(|node| node.child.take()) {
            child.kill().and_then(|()| child.wait()).ok();
        }
        for node in (0..self.nodes.len()).filter(|_| thread::panicking()) {
            let log = fs::read_to_string(self.log_file(node)).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            println!("node-{node}:\n{}", lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n"));
        }
        if let Some(namespace) = &self.namespace {
            command(&format!("kubectl delete namespace {namespace} --wait=false")).output().ok();
        }
    }
}
