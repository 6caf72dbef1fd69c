//! When a pod may be stopped, by a roll or by `kubectl drain`: one at a time, and judged shard by shard.

use serde_json::Value;
use skerry_kubernetes::PoolRole;

use super::{PodAction, Situation, Step, scaling};
use crate::cluster::objects::Budget;
use crate::conditions::{Obstacle, Verdict, obstacle};

/// Why no pod with the master or data role may be stopped now.
pub fn hold(situation: &Situation) -> Verdict {
    // With no other pod there is nothing to wait for.
    if situation.observed.pods.len() == 1 && situation.wanted_pods().count() == 1 {
        return Ok(());
    }
    let report = situation.report.clone()?;
    let pods = || situation.observed.pods.iter().filter(|(name, _)| situation.member(name).is_some());
    if let Some((name, _)) = pods().find(|(name, pod)| pod.is_terminating && is_guarded(situation, name)) {
        return obstacle("Updating", format!("{name} is stopping"));
    }
    if let Some((name, shard)) = report.nodes.iter().find_map(|(name, node)| Some((name, node.blocked_by.first()?))) {
        let reason = shard.reason.as_deref().unwrap_or("it has no other in-sync copy");
        return obstacle("WaitingForShard", format!("{name} cannot stop yet because of shard {shard}: {reason}"));
    }
    let eligible: Vec<_> = pods().filter(|(name, _)| situation.could_lead(name)).collect();
    let mut standby = situation.wanted_pods().filter(|(pool, _)| pool.has(PoolRole::Master));
    match (&eligible[..], standby.find(|(_, pod)| situation.member(pod).is_none())) {
        ([(only, _)], Some((_, absent))) => {
            obstacle("Updating", format!("only {only} can be master until {absent} joins"))
        }
        _ => Ok(()),
    }
}

fn is_guarded(situation: &Situation, pod: &str) -> bool {
    let is_wanted_stateful = || situation.wanted_pods().any(|(pool, name)| name == pod && pool.is_stateful());
    situation.observed.pods.get(pod).is_some_and(|pod| pod.holds_data)
        || situation.could_lead(pod)
        || is_wanted_stateful()
}

/// A pod that is away is left out, so that once its shards are safe elsewhere it blocks no other eviction.
pub fn budget(situation: &Situation, hold: &Verdict) -> Budget {
    let is_present =
        |pod: &str| situation.member(pod).is_some() || (situation.report.is_err() && situation.is_ready(pod));
    let present = situation.observed.pods.keys().filter(|pod| is_present(pod) && is_guarded(situation, pod));
    let mut pods: Vec<_> = present.cloned().collect();
    if pods.is_empty() {
        pods.extend(situation.wanted_pods().filter(|(pool, _)| pool.is_stateful()).map(|(_, pod)| pod));
    }
    Budget { pods, may_lose_one: hold.is_ok() }
}

/// Replaces the pods that were made from an earlier template.
pub fn roll(situation: &Situation, hold: Verdict, is_draining: bool, steps: &mut Vec<Step>) -> Verdict {
    let mut outdated = outdated_pods(situation)?;
    // A pod that does not work has nothing to hand over. This is how reverting a broken image repairs a roll.
    let strays = outdated.iter().filter(|pod| situation.member(pod).is_none());
    let (running, mut broken): (Vec<_>, Vec<_>) = strays.partition(|pod| situation.is_ready(pod));
    // One that runs but has not joined may be about to, so those go one at a time.
    if situation.report.is_ok() && situation.observed.pods.values().all(|pod| !pod.is_terminating) {
        broken.extend(running.first());
    }
    if let Some(first) = broken.first() {
        steps.extend(broken.iter().filter_map(|pod| situation.on_pod(pod, PodAction::Delete)));
        return obstacle("Updating", format!("replacing {first}"));
    }
    // The master goes last, so that the Lease moves once.
    let master = situation.report.as_ref().ok().and_then(|report| report.master());
    outdated.sort_by_key(|pod| (!situation.is_ready(pod), Some(pod.as_str()) != master));
    let Some(next) = outdated.pop() else { return Ok(()) };
    if is_draining {
        return obstacle("Updating", format!("{next} is replaced once the drain has ended"));
    }
    hold?;
    let pool_of_next = situation.wanted_pods().find(|(_, pod)| *pod == next).map(|(pool, _)| &pool.name);
    let mut needed = situation.wanted_pods().filter(|(pool, _)| pool.is_stateful() || Some(&pool.name) == pool_of_next);
    if let Some((_, absent)) = needed.find(|(_, pod)| *pod != next && !situation.has_joined(pod)) {
        return obstacle("Updating", format!("{next} is replaced once {absent} is ready and has joined"));
    }
    let downtime = situation.holdings(&next).iter().flat_map(|node| &node.downtime).map(ToString::to_string).collect();
    steps.extend(situation.on_pod(&next, PodAction::Evict { downtime }));
    obstacle("Updating", format!("replacing {next}, as soon as every PodDisruptionBudget allows"))
}

/// The wanted ones, and any other that is down: it may have to come back in order to be drained.
fn outdated_pods(situation: &Situation) -> Result<Vec<String>, Obstacle> {
    let mut outdated = Vec::new();
    for pool in &situation.cluster.spec.node_pools {
        let Some(set) = situation.stateful_set(pool) else { continue };
        let key = situation.names.stateful_set(pool);
        let Some(revision) = wanted_revision(set) else {
            return obstacle("Updating", format!("waiting for Kubernetes to take up {key}"));
        };
        let pods = (0..).zip(scaling::pods(&key.name, 0, scaling::replicas(set)));
        let due = pods.filter(|(ordinal, name)| {
            let is_outdated =
                situation.observed.pods.get(name).is_some_and(|pod| pod.revision != revision && !pod.is_terminating);
            is_outdated && (*ordinal < pool.replicas || !situation.is_ready(name))
        });
        outdated.extend(due.map(|(_, name)| name));
    }
    Ok(outdated)
}

fn wanted_revision(set: &Value) -> Option<&str> {
    let is_current = set["status"]["observedGeneration"].as_i64() >= set["metadata"]["generation"].as_i64();
    set["status"]["updateRevision"].as_str().filter(|_| is_current)
}
