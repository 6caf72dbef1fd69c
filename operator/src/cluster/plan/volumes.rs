//! Expands volumes, and deletes those that hold nothing that is needed. Any other volume is kept for good.

use std::collections::BTreeSet;

use skerry_kubernetes::Storage;
use skerry_model::units::parse_duration;

use super::{ClaimAction, Plan, PodAction, Situation, Step, scaling};
use crate::cluster::names::claim_of;
use crate::cluster::ownership::own_stateful_sets;
use crate::conditions::{Verdict, obstacle};
use crate::drift::amount;

pub fn tend(situation: &Situation, plan: &mut Plan) {
    plan.steps.extend(drained_claims(situation));
    for (pool, pod) in situation.wanted_pods() {
        let Some((storage, claim)) = pool.claimed_storage().zip(situation.claim(&pod)) else { continue };
        if claim.is_marked_drained {
            continue;
        }
        if is_lost(situation, &pod, &storage) {
            plan.steps.extend(situation.on_claim(&pod, ClaimAction::Delete));
            plan.steps.extend(situation.on_pod(&pod, PodAction::Delete));
        } else {
            let sized = resize(situation, &pod, &storage, &mut plan.steps);
            plan.note(sized);
        }
    }
}

/// The spec wants these pods after all, so their volumes will take shards again.
pub fn outdated_marks(situation: &Situation) -> impl Iterator<Item = Step> {
    let marked = situation.wanted_pods().filter(|(_, pod)| situation.claim(pod).is_some_and(|it| it.is_marked_drained));
    marked.filter_map(|(_, pod)| situation.on_claim(&pod, ClaimAction::Unmark))
}

fn drained_claims(situation: &Situation) -> impl Iterator<Item = Step> {
    let sets = own_stateful_sets(&situation.names, situation.observed);
    let pods = sets.flat_map(|(key, set)| scaling::pods(&key.name, 0, scaling::replicas(set)));
    let pods = pods.chain(situation.observed.pods.keys().cloned()).chain(situation.wanted_pods().map(|(_, pod)| pod));
    let in_use: BTreeSet<_> = pods.map(|pod| claim_of(&pod)).collect();
    let spent = situation
        .observed
        .claims
        .iter()
        .filter(move |(name, claim)| claim.is_marked_drained && !in_use.contains(*name));
    spent.map(|(name, claim)| Step::Claim {
        name: name.clone(),
        version: claim.version.clone(),
        action: ClaimAction::Delete,
    })
}

/// Whether the pod has waited long enough for the node that its volume ties it to, and no shard depends on it.
fn is_lost(situation: &Situation, pod: &str, storage: &Storage) -> bool {
    let patience = storage.replace_after.as_deref().and_then(|text| parse_duration("replaceAfter", text).ok());
    let since =
        situation.observed.pods.get(pod).filter(|pod| !pod.is_terminating).and_then(|pod| pod.unschedulable_since);
    let is_overdue = since
        .zip(patience)
        .is_some_and(|(since, patience)| since.checked_add(patience).is_ok_and(|due| due <= situation.now));
    is_overdue
        && situation.claim(pod).is_some_and(|claim| claim.capacity_bytes.is_some())
        && situation.report.as_ref().is_ok_and(|report| report.has_every_primary())
}

/// A StatefulSet goes on claiming the size that it was made with, so a later pod's claim is expanded here too.
fn resize(situation: &Situation, pod: &str, storage: &Storage, steps: &mut Vec<Step>) -> Verdict {
    let (size, name) = (&storage.size.0, claim_of(pod));
    let Some((claim, wanted)) = situation.claim(pod).zip(amount(size)) else { return Ok(()) };
    let Some(capacity) = claim.capacity_bytes else { return Ok(()) };
    if claim.requested_bytes > wanted.ceil() {
        return obstacle("ChangeRefused", format!("{name} is larger than {size}, and a volume cannot shrink"));
    }
    if claim.requested_bytes < wanted.floor() {
        steps.extend(situation.on_claim(pod, ClaimAction::Expand(size.clone())));
    }
    if capacity < wanted.floor() {
        obstacle("ExpandingVolumes", format!("waiting for {name} to grow to {size}"))
    } else {
        Ok(())
    }
}
