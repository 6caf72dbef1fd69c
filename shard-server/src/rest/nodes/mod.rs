//! `_nodes` and `_cluster/stats`, which ask every node. A figure that Skerry does not measure is left out.

mod info;
mod past;
mod stats;
mod summary;

use serde_json::{Map, Value, json};
use skerry_model::ApiError;
use skerry_node::reports::NodeReport;
use skerry_node::vitals::Vitals;
use skerry_node::{Node, NodeAnswer};

pub use self::info::info;
pub use self::past::{history, slow_log};
pub use self::stats::stats;
pub use self::summary::{cluster_stats, pending_changes, pending_tasks};
use super::Request;
use super::cat::ip_of;
use super::params::{invalid, split_list};
use super::state::node_json;

/// What the nodes that the path selects have told.
pub struct Survey<T = Vitals> {
    pub answers: Vec<(NodeReport, T)>,
    failures: Vec<Value>,
    cluster_name: String,
}

impl<T> Survey<T> {
    fn of(node: &Node, told: Vec<NodeAnswer<T>>) -> Self {
        let (mut answers, mut failures) = (Vec::new(), Vec::new());
        for (report, answer) in told {
            match answer {
                Ok(answer) => answers.push((report, answer)),
                Err(error) => failures
                    .push(json!({ "type": "failed_node_exception", "reason": error.reason, "node_id": report.id })),
            }
        }
        Self { answers, failures, cluster_name: node.about().cluster_name }
    }

    fn head(&self) -> Value {
        let (successful, failed) = (self.answers.len(), self.failures.len());
        let mut nodes = json!({ "total": successful + failed, "successful": successful, "failed": failed });
        if failed > 0 {
            nodes["failures"] = self.failures.clone().into();
        }
        json!({ "_nodes": nodes, "cluster_name": self.cluster_name })
    }
}

impl Survey {
    pub async fn take(request: &mut Request) -> Result<Self, ApiError> {
        // A node that is silent for a few seconds is reported as failed.
        request.params.duration("timeout")?;
        let node = request.node()?;
        Ok(Self::of(node, node.vitals(&split_list(&request.path.id)).await?))
    }

    /// The answer, with the members that `describe` gives for each node.
    fn by_node(&self, describe: impl Fn(&NodeReport, &Vitals) -> Vec<(&'static str, Value)>) -> Value {
        let mut nodes = Map::new();
        for (node, vitals) in &self.answers {
            let mut json = node_json(node);
            json["host"] = json!(ip_of(node));
            json["ip"] = json!(ip_of(node));
            json["attributes"] = attributes(node).into_iter().collect();
            for (name, member) in describe(node, vitals) {
                json[name] = member;
            }
            drop_nulls(&mut json);
            nodes.insert(node.id.to_string(), json);
        }
        let mut json = self.head();
        json["nodes"] = nodes.into();
        json
    }
}

pub fn attributes(node: &NodeReport) -> Vec<(&'static str, String)> {
    let all = [("zone", &node.info.zone), ("tier", &node.info.tier), ("host", &node.info.host)];
    all.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect()
}

fn drop_nulls(json: &mut Value) {
    if let Value::Object(members) = json {
        members.retain(|_, member| !member.is_null());
        members.values_mut().for_each(drop_nulls);
    }
}

/// The sections that a path asks for. None at all means every one.
struct Sections(Vec<String>);

impl Sections {
    /// `known` has Elasticsearch's names, separated by spaces. Those that Skerry lacks may be asked for.
    fn parse(list: &str, known: &str) -> Result<Self, ApiError> {
        let names = split_list(list);
        match names.iter().find(|name| *name != "_all" && !known.split(' ').any(|it| it == name.as_str())) {
            Some(unknown) => Err(invalid("metric", unknown, &format!("one of [{}]", known.replace(' ', ", ")))),
            None => Ok(Self(names)),
        }
    }

    fn has(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|wanted| wanted == name || wanted == "_all")
    }
}
