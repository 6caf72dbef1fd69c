//! Pools grow at once. They shrink, go or give up the data role only on this pass's proof that their pods are empty.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde_json::Value;
use skerry_kubernetes::{NodePool, PoolRole, SearchCluster, Storage};

use super::{ClaimAction, Plan, Situation, Step, version};
use crate::cluster::names::{DATA_LABEL, Names, pod_name};
use crate::cluster::objects::{Shape, serves_clients};
use crate::cluster::observe::Observed;
use crate::cluster::ownership::own_stateful_sets;
use crate::conditions::{Verdict, obstacle};

/// The pods that can hold shards and that the spec does not want to.
pub fn draining(cluster: &SearchCluster, observed: &Observed) -> BTreeSet<String> {
    let names = Names::of(cluster);
    let sets = own_stateful_sets(&names, observed).filter(|(_, set)| holds_data(set));
    let mut pods: BTreeSet<_> = sets.flat_map(|(key, set)| pods(&key.name, 0, replicas(set))).collect();
    pods.extend(observed.pods.iter().filter(|(_, pod)| pod.holds_data).map(|(name, _)| name.clone()));
    let data_pools = cluster.spec.node_pools.iter().filter(|pool| pool.has(PoolRole::Data));
    &pods - &data_pools.flat_map(|pool| names.pods(pool)).collect()
}

pub struct Scaling {
    pub pools: Vec<Shape>,
    /// Of the StatefulSets of pools that have left the spec.
    pub removals: Vec<Step>,
    /// Whether shards are on their way off some pod.
    pub is_draining: bool,
}

pub fn scale(situation: &Situation, plan: &mut Plan) -> Scaling {
    let (names, pools) = (&situation.names, &situation.cluster.spec.node_pools);
    let mut scaling = Scaling { pools: Vec::new(), removals: Vec::new(), is_draining: false };
    for pool in pools {
        scaling.pools.extend(match situation.stateful_set(pool) {
            Some(set) => reshape(situation, pool, set, plan),
            None => Some(Shape { pool: pool.clone(), claim: pool.claimed_storage() }),
        });
    }
    for (key, set) in own_stateful_sets(names, situation.observed) {
        if pools.iter().all(|pool| names.stateful_set(pool) != *key)
            && release(situation, set, pods(&key.name, 0, replicas(set)), plan)
        {
            scaling.removals.push(Step::Delete { key: key.clone(), version: version(set) });
        }
    }
    let holdings = situation.report.iter().flat_map(|report| report.nodes.values());
    scaling.is_draining = holdings.into_iter().any(|node| node.draining && node.copies > 0)
        && situation.report.as_ref().is_ok_and(|report| report.drain_refusal.is_none());
    scaling
}

/// None if the StatefulSet has to stay as it is.
fn reshape(situation: &Situation, wanted: &NodePool, set: &Value, plan: &mut Plan) -> Option<Shape> {
    let (name, mut pool, claim) = (situation.names.stateful_set(wanted).name, wanted.clone(), claim(set));
    if let Some(storage) = wanted.claimed_storage()
        && claim.as_ref().is_none_or(|claim| claim.storage_class_name != storage.storage_class_name)
    {
        let advice = "put it back, or add a pool with the new storage and remove this one";
        plan.note(obstacle("ChangeRefused", format!("the storage of pool {} can only grow: {advice}", pool.name)));
        claim.as_ref()?;
    }
    if !release(situation, set, pods(&name, pool.replicas, replicas(set)), plan) {
        pool.replicas = replicas(set);
    }
    if holds_data(set) && !pool.has(PoolRole::Data) {
        let emptied = pods(&name, 0, replicas(set)).try_for_each(|pod| check_empty(situation, &pod));
        if emptied.is_err() {
            pool.roles.retain(|role| *role != PoolRole::Search);
            pool.roles.push(PoolRole::Data);
            pool.search_indices.clear();
        }
        plan.note(emptied);
    }
    Some(Shape { pool, claim })
}

/// Says whether these pods of a StatefulSet may all go now, and if so marks their claims for deletion.
fn release(situation: &Situation, set: &Value, pods: impl Iterator<Item = String>, plan: &mut Plan) -> bool {
    let pods: Vec<_> = pods.collect();
    let verdict = pods.iter().try_for_each(|pod| {
        if holds_data(set) {
            check_empty(situation, pod)?;
        }
        check_replaceable(situation, pod)
    });
    let may_go = verdict.is_ok();
    plan.note(verdict);
    let unmarked =
        pods.iter().filter(|pod| may_go && situation.claim(pod).is_some_and(|claim| !claim.is_marked_drained));
    plan.steps.extend(unmarked.filter_map(|pod| situation.on_claim(pod, ClaimAction::MarkDrained)));
    may_go
}

fn check_empty(situation: &Situation, pod: &str) -> Verdict {
    let is_placed = situation.observed.pods.get(pod).is_some_and(|pod| pod.host.is_some());
    if !is_placed && situation.claim(pod).is_none_or(|claim| claim.capacity_bytes.is_none()) {
        return Ok(());
    }
    let report = situation.report.clone()?;
    if let Some(refusal) = &report.drain_refusal {
        // A pod that is still starting may make the room.
        let is_final = situation.wanted_pods().all(|(_, pod)| situation.has_joined(&pod));
        let reason = if is_final { "ChangeRefused" } else { "Draining" };
        return obstacle(reason, format!("{pod} stays, since its shards would not fit elsewhere: {refusal}"));
    }
    match situation.holdings(pod) {
        Some(node) if node.copies > 0 || !node.draining => {
            let example = node.example.as_ref().map(|shard| format!(", such as {shard}")).unwrap_or_default();
            obstacle("Draining", format!("{pod} still holds {} shard copies{example}", node.copies))
        }
        // The master cannot tell what is on the volume of a pod that is away.
        _ if situation.member(pod).is_none() && !report.has_every_primary() => {
            obstacle("Draining", format!("{pod} is away, and may hold the only copy of a shard that has no primary"))
        }
        _ => Ok(()),
    }
}

/// A working pod goes only once others can lead the cluster and serve its clients.
fn check_replaceable(situation: &Situation, pod: &str) -> Verdict {
    if !situation.is_ready(pod) {
        return Ok(());
    }
    situation.report.clone()?;
    let staying: Vec<_> = situation.wanted_pods().filter(|(_, pod)| situation.has_joined(pod)).collect();
    let has_master = staying.iter().any(|(_, pod)| situation.could_lead(pod));
    if has_master && staying.iter().any(|(pool, _)| serves_clients(pool)) {
        return Ok(());
    }
    obstacle("Draining", format!("{pod} stays until the pods that replace it have joined"))
}

fn claim(set: &Value) -> Option<Storage> {
    let claim = &set["spec"]["volumeClaimTemplates"][0]["spec"];
    Some(Storage {
        size: Quantity(claim["resources"]["requests"]["storage"].as_str()?.into()),
        storage_class_name: claim["storageClassName"].as_str().map(String::from),
        replace_after: None,
    })
}

fn holds_data(set: &Value) -> bool {
    set["metadata"]["labels"][DATA_LABEL] != "false"
}

pub(super) fn replicas(set: &Value) -> i32 {
    set["spec"]["replicas"].as_i64().and_then(|replicas| replicas.try_into().ok()).unwrap_or(0)
}

pub(super) fn pods(set: &str, from: i32, to: i32) -> impl Iterator<Item = String> {
    (from..to).map(move |ordinal| pod_name(set, ordinal))
}
