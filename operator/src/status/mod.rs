//! Turns what a pass saw and did into the `SearchCluster`'s status.

#[cfg(test)]
mod tests;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use skerry_kubernetes::{SearchCluster, SearchClusterStatus};

use crate::names::Names;
use crate::observe::Observed;
use crate::refusal::Refusal;
use crate::report::Report;

const APPLIED: &str = "Applied";
const READY: &str = "Ready";
const MAX_PODS_NAMED: usize = 5;

/// What became of a pass's plan.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// The pools needed no change.
    Settled,
    /// A pool was written, so what was observed of its pods is out of date.
    Changed,
    Refused(Refusal),
    Failed(String),
}

/// Why a condition is false.
struct Obstacle {
    reason: &'static str,
    message: String,
}

fn obstacle(reason: &'static str, message: impl ToString) -> Result<(), Obstacle> {
    Err(Obstacle { reason, message: message.to_string() })
}

pub fn ready_condition(status: &SearchClusterStatus) -> Option<&Condition> {
    status.conditions.iter().find(|condition| condition.type_ == READY)
}

pub fn is_ready(status: &SearchClusterStatus) -> bool {
    ready_condition(status).is_some_and(|ready| ready.status == "True")
}

pub fn is_applied(status: &SearchClusterStatus) -> bool {
    status.conditions.iter().any(|condition| condition.type_ == APPLIED && condition.status == "True")
}

pub fn status(
    cluster: &SearchCluster,
    observed: &Observed,
    report: &Result<Report, String>,
    outcome: &Outcome,
    now: Timestamp,
) -> SearchClusterStatus {
    let names = Names::of(cluster);
    let pods: Vec<_> = cluster.spec.node_pools.iter().flat_map(|pool| names.pods(pool)).collect();
    let answer = report.as_ref().ok();
    let (joined, absent): (Vec<_>, Vec<_>) =
        pods.iter().cloned().partition(|pod| answer.is_some_and(|report| has_joined(pod, observed, report)));
    let ready = applied(outcome)
        .and_then(|()| all_ready(&pods, observed))
        .and_then(|()| rolled_out(observed, outcome))
        .and_then(|()| all_joined(&absent, report));
    SearchClusterStatus {
        observed_generation: cluster.metadata.generation,
        conditions: vec![
            condition(cluster, APPLIED, applied(outcome), "the Kubernetes objects match the spec", now),
            condition(cluster, READY, ready, "every pod is ready and has joined the master", now),
        ],
        health: answer.map(|report| report.health.clone()),
        master: answer.and_then(Report::master).map(String::from),
        pods: pods.len() as i32,
        joined_pods: joined.len() as i32,
    }
}

/// The address tells a pod from an earlier one of the same name, which the master may still list.
fn has_joined(name: &str, observed: &Observed, report: &Report) -> bool {
    let Some(pod) = observed.pods.get(name).filter(|pod| pod.is_ready) else { return false };
    report.members.iter().any(|member| member.name == name && Some(member.ip) == pod.ip)
}

fn applied(outcome: &Outcome) -> Result<(), Obstacle> {
    match outcome {
        Outcome::Settled | Outcome::Changed => Ok(()),
        Outcome::Refused(refusal @ Refusal::NameTaken { .. }) => obstacle("NameConflict", refusal),
        Outcome::Refused(refusal) => obstacle("ChangeRefused", refusal),
        Outcome::Failed(error) => obstacle("ApplyFailed", error),
    }
}

fn all_ready(pods: &[String], observed: &Observed) -> Result<(), Obstacle> {
    let describe = |name: &String| match observed.pods.get(name) {
        None => Some(format!("{name} (not created)")),
        Some(pod) if pod.is_ready => None,
        Some(pod) => Some(format!("{name} ({})", pod.obstacle.as_deref().unwrap_or("not ready"))),
    };
    let unready: Vec<_> = pods.iter().filter_map(describe).collect();
    if unready.is_empty() { Ok(()) } else { obstacle("PodsNotReady", format!("waiting for {}", list(&unready))) }
}

fn rolled_out(observed: &Observed, outcome: &Outcome) -> Result<(), Obstacle> {
    if let Outcome::Changed = outcome {
        return obstacle("Updating", "the spec has just been applied");
    }
    match observed.stateful_sets().find(|(_, set)| !is_rolled_out(set)) {
        Some((key, _)) => obstacle("Updating", format!("{key} has pods of an earlier spec")),
        None => Ok(()),
    }
}

fn is_rolled_out(set: &Value) -> bool {
    let count = |value: &Value| value.as_i64().unwrap_or(0);
    let (status, wanted) = (&set["status"], count(&set["spec"]["replicas"]));
    count(&status["observedGeneration"]) >= count(&set["metadata"]["generation"])
        && count(&status["replicas"]) == wanted
        && count(&status["updatedReplicas"]) == wanted
}

fn all_joined(absent: &[String], report: &Result<Report, String>) -> Result<(), Obstacle> {
    match report {
        Err(failure) => obstacle("NoMaster", format!("no pod reports a master: {failure}")),
        Ok(_) if absent.is_empty() => Ok(()),
        Ok(_) => obstacle("PodsNotJoined", format!("waiting for {} to join the master", list(absent))),
    }
}

fn list(pods: &[String]) -> String {
    match pods.split_at_checked(MAX_PODS_NAMED) {
        Some((named, rest)) if !rest.is_empty() => format!("{} and {} more", named.join(", "), rest.len()),
        _ => pods.join(", "),
    }
}

fn condition(
    cluster: &SearchCluster,
    name: &str,
    check: Result<(), Obstacle>,
    good: &str,
    now: Timestamp,
) -> Condition {
    let (status, reason, message) = match check {
        Ok(()) => ("True", name, good.to_owned()),
        Err(Obstacle { reason, message }) => ("False", reason, message),
    };
    let mut earlier = cluster.status.iter().flat_map(|status| &status.conditions);
    let unchanged = earlier.find(|earlier| earlier.type_ == name && earlier.status == status);
    Condition {
        type_: name.into(),
        status: status.into(),
        reason: reason.into(),
        message,
        observed_generation: cluster.metadata.generation,
        last_transition_time: unchanged.map_or(Time(now), |earlier| earlier.last_transition_time.clone()),
    }
}
