//! Runs the history checker that `SKERRY_E2E_HISTORY` names: it keeps a load on an index, and then compares what
//! the index holds with what was acknowledged.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::processes::Processes;
use crate::tools::{command, is_long_run, run, setting, try_run};

const LONGEST_RUN: Duration = Duration::from_secs(900);

/// What the checker does.
#[derive(Clone, Copy)]
pub struct Load<'a> {
    pub index: &'a str,
    /// How many are loaded first, and counted by every search.
    pub documents: u32,
    /// After this long a request counts as failed.
    pub timeout_seconds: u32,
}

impl<'a> Load<'a> {
    /// For faults, where a client gives up soon and tries another node.
    pub fn impatient(index: &'a str) -> Self {
        Self { index, documents: 4000, timeout_seconds: 1 }
    }

    /// For planned changes, where no request may fail.
    pub fn patient(index: &'a str) -> Self {
        Self { timeout_seconds: 30, ..Self::impatient(index) }
    }
}

pub struct History {
    checker: Child,
    output: Lines<BufReader<ChildStdout>>,
    /// It owns the file of the authority's certificate, which the checker reads for each connection.
    _connection: Connection,
}

impl History {
    /// Creates the index with three primaries and one replica. Every field that the checker writes is mapped, since
    /// a new field needs the Kubernetes API.
    pub fn create_index(connection: &Connection, index: &str) {
        let long = json!({ "type": "long" });
        let text = json!({ "type": "text", "fields": { "keyword": { "type": "keyword" } } });
        connection.create_index(
            index,
            1,
            json!({ "fixed": long, "count": long, "value": long, "key": text, "text": text }),
        );
    }

    /// Puts the load on each pod, since one that is cut off has to go on getting requests. `launcher` is the words, if
    /// any, that run the checker elsewhere.
    pub fn on_pods(cluster: &Cluster, launcher: &str, load: Load) -> Self {
        let urls = cluster.pods("/status/podIP").into_values().map(|ip| format!("https://{ip}:9200"));
        let connection = cluster.connect();
        Self::spawn(checker(launcher, load, &connection, urls), connection)
    }

    pub fn through_service(cluster: &Cluster, load: Load) -> Self {
        let connection = cluster.connect();
        Self::spawn(checker("", load, &connection, [connection.url().to_owned()]), connection)
    }

    pub fn on_processes(processes: &Processes, load: Load) -> Self {
        let connection = processes.connect(0);
        Self::spawn(checker("", load, &connection, processes.urls()), connection)
    }

    /// Returns once the load is on.
    fn spawn(mut checker: Command, connection: Connection) -> Self {
        let mut checker = checker.stdout(Stdio::piped()).spawn().expect("the history checker can start");
        let output = BufReader::new(checker.stdout.take().expect("stdout is piped")).lines();
        let mut history = Self { checker, output, _connection: connection };
        let is_running = history.output.by_ref().map_while(Result::ok).any(|line| line == "running");
        assert!(is_running, "the history checker could not load its index");
        history
    }

    /// Ends the load, and returns the checker's figures if nothing was lost, resurrected or miscounted.
    #[track_caller]
    pub fn expect_clean(mut self, during: &str) -> Value {
        // A launcher may run the checker as its child, and pass no signal on.
        let pid = self.checker.id().to_string();
        let child = try_run(&mut command(&format!("pgrep -P {pid}")), "");
        run(&format!("kill -INT {}", child.unwrap_or(pid)));
        let figures = self.output.by_ref().map_while(Result::ok).last().unwrap_or_default();
        println!("{during}: {figures}");
        assert!(self.checker.wait().is_ok_and(|status| status.success()), "the history of {during} is not clean");
        serde_json::from_str(&figures).expect("the checker's last line is JSON")
    }

    /// Besides, no request failed and no read was stale. A short run shares its cores with the other tests, where a
    /// starved node may be taken for dead, so it lets one request in a hundred pass.
    #[track_caller]
    pub fn expect_unnoticed(self, during: &str) {
        let figures = self.expect_clean(during);
        let count = |name: &str| figures[name].as_u64().expect("the checker counts it");
        let noticed = count("failed_writes") + count("failed_searches") + count("stale_reads");
        let allowed = if is_long_run() { 0 } else { count("acknowledged") / 100 };
        assert!(noticed <= allowed, "clients noticed {during}");
    }
}

fn checker(launcher: &str, load: Load, connection: &Connection, urls: impl IntoIterator<Item = String>) -> Command {
    let Load { index, documents, timeout_seconds } = load;
    let mut checker = command(&format!(
        "{launcher} {} --index {index} --documents {documents} --timeout {timeout_seconds} --seconds {}",
        setting("SKERRY_E2E_HISTORY"),
        LONGEST_RUN.as_secs(),
    ));
    if let Some(login) = &connection.login {
        checker.args(["--user", login, "--ca"]).arg(connection.ca_file.path());
    }
    checker.args(urls);
    checker
}

impl Drop for History {
    fn drop(&mut self) {
        // It has already exited, unless the test failed.
        self.checker.kill().and_then(|()| self.checker.wait()).ok();
    }
}
