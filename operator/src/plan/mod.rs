//! Decides what to change. Once the steps are taken, planning again yields none.

#[cfg(test)]
mod tests;

use std::fmt;

use serde_json::Value;
use skerry_kubernetes::SearchCluster;

use crate::credentials::Credentials;
use crate::drift::covers;
use crate::names::{Key, Kind, Names};
use crate::objects;
use crate::observe::Observed;
use crate::refusal::{Refusal, name_conflict, own_stateful_sets, unsafe_change};

pub struct Plan {
    pub steps: Vec<Step>,
    /// Why the steps will not bring the cluster to its spec.
    pub refusal: Option<Refusal>,
}

/// A write. Each names the version of the object that it was planned on, and fails on any other.
pub enum Step {
    Create {
        key: Key,
        object: Value,
    },
    Update {
        key: Key,
        object: Value,
        version: String,
    },
    Delete {
        key: Key,
        version: String,
    },
    /// A pod cannot read its Kubernetes node's labels, so the operator copies the zone to it.
    SetZone {
        pod: String,
        uid: String,
        zone: String,
    },
}

impl Step {
    pub fn changes_a_pool(&self) -> bool {
        match self {
            Self::Create { key, .. } | Self::Update { key, .. } | Self::Delete { key, .. } => {
                key.kind == Kind::StatefulSet
            }
            Self::SetZone { .. } => false,
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create { key, .. } => write!(f, "create {key}"),
            Self::Update { key, .. } => write!(f, "update {key}"),
            Self::Delete { key, .. } => write!(f, "delete {key}"),
            Self::SetZone { pod, zone, .. } => write!(f, "label Pod {pod} with zone {zone}"),
        }
    }
}

pub fn plan(cluster: &SearchCluster, observed: &Observed, credentials: &Credentials, default_image: &str) -> Plan {
    // These come first, so that pods are not kept waiting for a zone by a write that fails.
    let mut steps: Vec<_> = missing_zones(observed).collect();
    if let Some(conflict) = name_conflict(cluster, observed) {
        return Plan { steps, refusal: Some(conflict) };
    }
    let mut wanted = objects::wanted(cluster, credentials, default_image);
    let refusal = unsafe_change(cluster, observed);
    let names = Names::of(cluster);
    let mut deletions = Vec::new();
    if refusal.is_some() {
        // The pools change together or not at all, since one may be meant to replace another.
        wanted.retain(|key, _| key.kind != Kind::StatefulSet);
    } else {
        let unwanted = own_stateful_sets(&names, observed).filter(|(key, _)| !wanted.contains_key(key));
        deletions.extend(unwanted.map(|(key, set)| Step::Delete { key: key.clone(), version: version(set) }));
    }
    steps.extend(wanted.into_iter().filter_map(|(key, object)| write(observed, key, object)));
    steps.extend(deletions);
    Plan { steps, refusal }
}

fn write(observed: &Observed, key: Key, object: Value) -> Option<Step> {
    match observed.objects.get(&key) {
        None => Some(Step::Create { key, object }),
        Some(live) if covers(live, &object) => None,
        Some(live) => Some(Step::Update { key, object, version: version(live) }),
    }
}

fn missing_zones(observed: &Observed) -> impl Iterator<Item = Step> {
    observed.pods.iter().filter(|(_, pod)| !pod.has_zone).filter_map(|(name, pod)| {
        let zone = observed.zones.get(pod.host.as_ref()?)?;
        Some(Step::SetZone { pod: name.clone(), uid: pod.uid.clone(), zone: zone.clone() })
    })
}

fn version(object: &Value) -> String {
    object["metadata"]["resourceVersion"].as_str().unwrap_or_default().to_owned()
}
