//! Decides what to change. Once the steps are taken and nothing else has happened, planning again yields none.

mod disruption;
mod scaling;
mod situation;
mod step;
#[cfg(test)]
mod tests;
mod volumes;

use serde_json::Value;

pub use self::scaling::draining;
pub use self::situation::Situation;
pub use self::step::{ClaimAction, PodAction, Step};
use super::credentials::Credentials;
use super::names::{Key, Kind};
use super::objects;
use super::observe::Observed;
use super::ownership::check_names;
use crate::conditions::{Verdict, obstacle};
use crate::drift::covers;

pub struct Plan {
    pub steps: Vec<Step>,
    /// Why some of the spec will not be followed.
    pub applied: Verdict,
    /// What is still on its way to the spec, and what it waits for.
    pub settled: Verdict,
}

impl Plan {
    /// Keeps the first obstacle of each sort.
    fn note(&mut self, verdict: Verdict) {
        let is_refusal = verdict.as_ref().is_err_and(|obstacle| obstacle.needs_a_person());
        let noted = if is_refusal { &mut self.applied } else { &mut self.settled };
        if noted.is_ok() {
            *noted = verdict;
        }
    }

    fn writes(&self, kind: Kind) -> bool {
        self.steps.iter().any(|step| {
            matches!(step, Step::Create { key, .. } | Step::Update { key, .. } | Step::Delete { key, .. } if key.kind == kind)
        })
    }
}

pub fn plan(situation: &Situation, credentials: &Credentials, default_image: &str) -> Plan {
    let Situation { cluster, observed, .. } = *situation;
    // These come first, so that no write that fails can keep them waiting.
    let steps = volumes::outdated_marks(situation).chain(missing_zones(situation)).collect();
    let mut plan = Plan { steps, applied: check_names(cluster, observed), settled: Ok(()) };
    if plan.applied.is_err() {
        return plan;
    }
    plan.note(credentials.public_verdict.clone());

    let scaling = scaling::scale(situation, &mut plan);
    let hold = disruption::hold(situation);
    let budget = disruption::budget(situation, &hold);
    let wanted = objects::wanted(cluster, credentials, default_image, &scaling.pools, &budget);
    plan.steps.extend(wanted.into_iter().filter_map(|(key, object)| write(observed, key, object)));
    plan.steps.extend(scaling.removals);

    // A later pass does this, by when the kubelets have heard of the Secrets' change.
    if !plan.writes(Kind::Secret) {
        plan.steps.extend(stale_secrets(situation, &credentials.fingerprint()));
    }
    if plan.writes(Kind::StatefulSet) {
        plan.note(obstacle("Updating", "the spec has just been applied"));
    } else {
        let rolled = disruption::roll(situation, hold, scaling.is_draining, &mut plan.steps);
        plan.note(rolled);
    }
    // These come last, since a StorageClass that cannot expand must not hold up anything else.
    volumes::tend(situation, &mut plan);
    plan
}

fn write(observed: &Observed, key: Key, object: Value) -> Option<Step> {
    match observed.objects.get(&key) {
        None => Some(Step::Create { key, object }),
        Some(live) if covers(live, &object) => None,
        Some(live) => Some(Step::Update { key, object, version: version(live) }),
    }
}

fn missing_zones(situation: &Situation) -> impl Iterator<Item = Step> {
    situation.observed.pods.iter().filter(|(_, pod)| !pod.has_zone).filter_map(|(name, pod)| {
        situation.on_pod(name, PodAction::SetZone(situation.observed.zones.get(pod.host.as_ref()?)?.clone()))
    })
}

fn stale_secrets(situation: &Situation, fingerprint: &str) -> impl Iterator<Item = Step> {
    let stale = situation
        .observed
        .pods
        .iter()
        .filter(move |(_, pod)| pod.credentials_fingerprint.as_deref() != Some(fingerprint) && !pod.is_terminating);
    stale.filter_map(|(name, _)| situation.on_pod(name, PodAction::RefreshSecrets(fingerprint.into())))
}

fn version(object: &Value) -> String {
    object["metadata"]["resourceVersion"].as_str().unwrap_or_default().to_owned()
}
