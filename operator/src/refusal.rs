//! The reasons for which the operator leaves a cluster as it is, rather than follow its spec.

use kube::Resource;
use serde_json::Value;
use skerry_kubernetes::{NodePool, PoolRole, SearchCluster};

use crate::drift::same_quantity;
use crate::names::{CLUSTER_LABEL, DATA_LABEL, DATA_VOLUME, Key, Names, POOL_LABEL};
use crate::observe::Observed;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{object} already exists and belongs to {owner}: remove it, or give this cluster another name")]
    NameTaken { object: String, owner: String },
    #[error(
        "pool {pool} cannot shrink from {from} pods to {to}, since their shards would be lost: set replicas to {from}"
    )]
    DataPoolShrunk { pool: String, from: i64, to: i64 },
    #[error("pool {pool} cannot be removed, since its shards would be lost: put it back")]
    DataPoolRemoved { pool: String },
    #[error("pool {pool} cannot give up the data role, since its shards would be lost: put the role back")]
    DataRoleRemoved { pool: String },
    #[error("the storage of pool {pool} cannot be changed: set {field} back to {value}")]
    StorageChanged { pool: String, field: &'static str, value: String },
}

/// Finds an object that the cluster needs and may not take.
pub fn name_conflict(cluster: &SearchCluster, observed: &Observed) -> Option<Refusal> {
    let names = Names::of(cluster);
    let pools = &cluster.spec.node_pools;
    let object = names.all(pools).into_iter().find_map(|key| {
        let owner = other_owner(observed.objects.get(&key)?, &names.cluster)?;
        Some(Refusal::NameTaken { object: key.to_string(), owner })
    });
    // Volumes outlive their cluster, and `a` with the pool `b-c` claims the same ones as `a-b` with the pool `c`.
    let mut claims = pools.iter().flat_map(|pool| names.pods(pool)).map(|pod| format!("{DATA_VOLUME}-{pod}"));
    object.or_else(|| {
        claims.find_map(|claim| {
            let owner = format!("SearchCluster {}", observed.foreign_claims.get(&claim)?);
            Some(Refusal::NameTaken { object: format!("PersistentVolumeClaim {claim}"), owner })
        })
    })
}

/// Finds a change to a pool that would lose data, or that a StatefulSet cannot make.
pub fn unsafe_change(cluster: &SearchCluster, observed: &Observed) -> Option<Refusal> {
    let names = Names::of(cluster);
    own_stateful_sets(&names, observed).find_map(|(key, set)| {
        let labels = &set["metadata"]["labels"];
        let holds_data = labels[DATA_LABEL] != "false";
        match cluster.spec.node_pools.iter().find(|pool| names.stateful_set(pool) == *key) {
            Some(pool) => data_loss(pool, set).filter(|_| holds_data).or_else(|| storage_change(pool, set)),
            None if holds_data && set["spec"]["replicas"] != 0 => {
                Some(Refusal::DataPoolRemoved { pool: labels[POOL_LABEL].as_str()?.to_owned() })
            }
            None => None,
        }
    })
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

fn data_loss(pool: &NodePool, set: &Value) -> Option<Refusal> {
    let (from, to) = (set["spec"]["replicas"].as_i64()?, i64::from(pool.replicas));
    if from > 0 && !pool.roles.contains(&PoolRole::Data) {
        return Some(Refusal::DataRoleRemoved { pool: pool.name.clone() });
    }
    (to < from).then(|| Refusal::DataPoolShrunk { pool: pool.name.clone(), from, to })
}

fn storage_change(pool: &NodePool, set: &Value) -> Option<Refusal> {
    let claim = &set["spec"]["volumeClaimTemplates"][0]["spec"];
    let size = claim["resources"]["requests"]["storage"].as_str()?;
    let class = claim["storageClassName"].as_str();
    let (field, value) = if !same_quantity(size, &pool.storage.size.0) {
        ("size", size)
    } else if class != pool.storage.storage_class_name.as_deref() {
        ("storageClassName", class.unwrap_or("null"))
    } else {
        return None;
    };
    Some(Refusal::StorageChanged { pool: pool.name.clone(), field, value: value.to_owned() })
}
