//! Runs the history checker that `SKERRY_E2E_HISTORY` names: it keeps a load on an index, and then compares what
//! the index holds with what was acknowledged.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::processes::Processes;
use crate::tools::{command, run, setting};

const FIXED_DOCUMENTS: u32 = 4000;
const LONGEST_RUN: Duration = Duration::from_secs(300);

pub struct History {
    checker: Child,
    output: Lines<BufReader<ChildStdout>>,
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

    /// Returns once the load is on. `launcher` is the words, if any, that run the checker elsewhere.
    pub fn start(
        cluster: &Cluster,
        connection: &Connection,
        launcher: &str,
        index: &str,
        length: Duration,
        request_timeout: Duration,
    ) -> Self {
        let mut checker = checker(launcher, index, length, request_timeout);
        checker.arg("--user").args(&connection.login).arg("--ca").arg(connection.ca_file.path());
        // Not the Service: a pod that is cut off has to go on getting requests.
        checker.args(cluster.pods("/status/podIP").values().map(|ip| format!("https://{ip}:9200")));
        Self::spawn(checker, index)
    }

    /// Returns once the load is on, which lasts until [`stop`](Self::stop).
    pub fn start_on(processes: &Processes, index: &str) -> Self {
        let mut checker = checker("", index, LONGEST_RUN, Duration::from_secs(1));
        checker.args(processes.urls());
        Self::spawn(checker, index)
    }

    pub fn stop(self) -> Self {
        run(&format!("kill -INT {}", self.checker.id()));
        self
    }

    fn spawn(mut checker: Command, index: &str) -> Self {
        let mut checker = checker.stdout(Stdio::piped()).spawn().expect("the history checker can start");
        let output = BufReader::new(checker.stdout.take().expect("stdout is piped")).lines();
        let mut history = Self { checker, output };
        let is_running = history.output.by_ref().map_while(Result::ok).any(|line| line == "running");
        assert!(is_running, "the history checker could not load {index}");
        history
    }

    /// Waits for the verdict, and returns the checker's figures if nothing was lost, resurrected or miscounted.
    #[track_caller]
    pub fn expect_clean(mut self, during: &str) -> Value {
        let figures = self.output.by_ref().map_while(Result::ok).last().unwrap_or_default();
        println!("{during}: {figures}");
        assert!(self.checker.wait().is_ok_and(|status| status.success()), "the history of {during} is not clean");
        serde_json::from_str(&figures).expect("the checker's last line is JSON")
    }
}

fn checker(launcher: &str, index: &str, length: Duration, request_timeout: Duration) -> Command {
    command(&format!(
        "{launcher} {} --index {index} --documents {FIXED_DOCUMENTS} --seconds {} --timeout {}",
        setting("SKERRY_E2E_HISTORY"),
        length.as_secs(),
        request_timeout.as_secs(),
    ))
}

impl Drop for History {
    fn drop(&mut self) {
        // It has already exited, unless the test failed.
        self.checker.kill().and_then(|()| self.checker.wait()).ok();
    }
}
