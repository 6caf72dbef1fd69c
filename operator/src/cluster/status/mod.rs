//! Turns what a pass saw and did into the `SearchCluster`'s status.

#[cfg(test)]
mod tests;

use kube::runtime::events::{Event, EventType};
use skerry_kubernetes::SearchClusterStatus;

use super::plan::{Plan, Situation};
use crate::conditions::{self, Conditions, READY, Verdict, event, list, obstacle};

const APPLIED: &str = "Applied";

/// The status, and the verdict behind its `Ready` condition.
pub fn status(situation: &Situation, plan: &Plan) -> (SearchClusterStatus, Verdict) {
    let pods: Vec<_> = situation.wanted_pods().map(|(_, pod)| pod).collect();
    let absent: Vec<_> = pods.iter().filter(|pod| !situation.has_joined(pod)).cloned().collect();
    let ready = (plan.applied.clone())
        .and_then(|()| all_ready(situation, &pods))
        .and_then(|()| all_joined(situation, &absent))
        .and_then(|()| plan.settled.clone())
        .and_then(|()| none_left_over(situation, &pods));
    let (cluster, report) = (situation.cluster, situation.report.as_ref().ok());
    let earlier = cluster.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let conditions = Conditions { earlier, generation: cluster.metadata.generation, now: situation.now };
    let status = SearchClusterStatus {
        observed_generation: cluster.metadata.generation,
        conditions: vec![
            conditions.judge(APPLIED, &plan.applied, "the operator follows all of the spec"),
            conditions.judge(READY, &ready, "every pod runs the spec, is ready and has joined the master"),
        ],
        health: report.map(|report| report.health.clone()),
        master: report.and_then(|report| report.master()).map(String::from),
        pods: pods.len() as i32,
        joined_pods: (pods.len() - absent.len()) as i32,
    };
    (status, ready)
}

fn all_ready(situation: &Situation, pods: &[String]) -> Verdict {
    let describe = |name: &String| match situation.observed.pods.get(name) {
        None => Some(format!("{name} (not created)")),
        Some(pod) if pod.is_ready => None,
        Some(pod) => Some(format!("{name} ({})", pod.obstacle.as_deref().unwrap_or("not ready"))),
    };
    let unready: Vec<_> = pods.iter().filter_map(describe).collect();
    if unready.is_empty() { Ok(()) } else { obstacle("PodsNotReady", format!("waiting for {}", list(&unready))) }
}

fn all_joined(situation: &Situation, absent: &[String]) -> Verdict {
    situation.report.clone()?;
    if absent.is_empty() {
        Ok(())
    } else {
        obstacle("PodsNotJoined", format!("waiting for {} to join the master", list(absent)))
    }
}

fn none_left_over(situation: &Situation, wanted: &[String]) -> Verdict {
    let others: Vec<_> = situation.observed.pods.keys().filter(|pod| !wanted.contains(pod)).cloned().collect();
    if others.is_empty() { Ok(()) } else { obstacle("Updating", format!("waiting for {} to stop", list(&others))) }
}

/// The events that tell the cluster's story in `kubectl describe`.
pub fn events(earlier: &SearchClusterStatus, status: &SearchClusterStatus) -> Vec<Event> {
    let mut events = Vec::new();
    if let Some(master) = status.master.as_ref().filter(|_| status.master != earlier.master) {
        events.push(event(EventType::Normal, "MasterElected", &format!("{master} is master")));
    }
    if let Some(health) = status.health.as_ref().filter(|_| status.health != earlier.health) {
        let severity = if health == "red" { EventType::Warning } else { EventType::Normal };
        events.push(event(severity, "HealthChanged", &format!("health is {health}")));
    }
    events.extend(conditions::transition(&earlier.conditions, &status.conditions));
    events
}
