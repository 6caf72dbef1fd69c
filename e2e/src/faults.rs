//! Breaks the Kubernetes cluster, through the command that `SKERRY_E2E_FAULTS` names.

use crate::tools::{command, run, setting, try_run};

/// Dropping it mends what it broke.
pub struct Faults {
    program: String,
    dead_nodes: Vec<String>,
}

impl Faults {
    pub fn from_environment() -> Self {
        Self { program: setting("SKERRY_E2E_FAULTS"), dead_nodes: Vec::new() }
    }

    /// Drops the traffic between a Kubernetes node and these others. The API and the tests still reach all of them.
    pub fn partition(&mut self, node: &str, peers: &[&str]) {
        run(&format!("{} partition {node} {}", self.program, peers.join(" ")));
    }

    /// Cuts a node from the API, and so from the tests too, but not from other nodes.
    pub fn cut_from_api(&mut self, node: &str) {
        self.partition(node, &["control"]);
    }

    pub fn kill(&mut self, node: &str) {
        self.dead_nodes.push(node.to_owned());
        run(&format!("{} kill-node {node}", self.program));
    }

    /// The words that run a command in a node's network.
    pub fn on_node(&self, node: &str) -> String {
        format!("{} exec --node {node}", self.program)
    }

    pub fn mend(&mut self) -> Result<(), String> {
        let starts = self.dead_nodes.drain(..).map(|node| format!("start-node {node}"));
        let mut verbs = ["heal".to_owned()].into_iter().chain(starts);
        verbs.try_for_each(|verb| try_run(&mut command(&format!("{} {verb}", self.program)), "").map(drop))
    }
}

impl Drop for Faults {
    fn drop(&mut self) {
        if let Err(error) = self.mend() {
            println!("the Kubernetes cluster stays broken: {error}");
        }
    }
}
