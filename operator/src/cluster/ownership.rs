//! Which objects are a cluster's own.

use kube::Resource;
use serde_json::Value;
use skerry_kubernetes::SearchCluster;

use super::names::{CLUSTER_LABEL, Key, Names, claim_of};
use super::observe::Observed;
use crate::conditions::{Verdict, obstacle};

/// Finds an object that the cluster needs and may not take.
pub fn check_names(cluster: &SearchCluster, observed: &Observed) -> Verdict {
    let names = Names::of(cluster);
    let pools = &cluster.spec.node_pools;
    let mut objects = names
        .all(pools)
        .into_iter()
        .filter_map(|key| Some((key.to_string(), other_owner(observed.objects.get(&key)?, &names.cluster)?)));
    // Volumes outlive their cluster, and `a` with the pool `b-c` claims the same ones as `a-b` with the pool `c`.
    let mut claims = pools.iter().flat_map(|pool| names.pods(pool)).map(|pod| claim_of(&pod)).filter_map(|claim| {
        let owner = format!("SearchCluster {}", observed.foreign_claims.get(&claim)?);
        Some((format!("PersistentVolumeClaim {claim}"), owner))
    });
    let Some((object, owner)) = objects.next().or_else(|| claims.next()) else { return Ok(()) };
    let advice = "remove it, or give this cluster another name";
    obstacle("NameConflict", format!("{object} already exists and belongs to {owner}: {advice}"))
}

pub fn own_stateful_sets<'a>(names: &'a Names, observed: &'a Observed) -> impl Iterator<Item = (&'a Key, &'a Value)> {
    observed.stateful_sets().filter(|(_, set)| other_owner(set, &names.cluster).is_none())
}

/// Objects are recognised by the cluster's name and not its UID, since a restored backup has other UIDs or no owners.
fn other_owner(object: &Value, cluster: &str) -> Option<String> {
    let metadata = &object["metadata"];
    let mut owners = metadata["ownerReferences"].as_array().into_iter().flatten();
    let cluster_kind = SearchCluster::kind(&());
    let (kind, name) = match owners.find(|owner| owner["controller"] == true) {
        Some(controller) => (controller["kind"].as_str(), controller["name"].as_str()),
        None => (Some(&*cluster_kind), metadata["labels"][CLUSTER_LABEL].as_str()),
    };
    match kind.zip(name) {
        Some((kind, name)) if kind == cluster_kind && name == cluster => None,
        Some((kind, name)) => Some(format!("{kind} {name}")),
        None => Some("something else".into()),
    }
}
