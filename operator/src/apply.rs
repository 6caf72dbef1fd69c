//! Makes a pass's writes to the Kubernetes API.

use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;
use skerry_kubernetes::{SearchCluster, SearchClusterStatus};

use crate::names::{Names, ZONE_LABEL};
use crate::observe::api;
use crate::plan::Step;

pub async fn take_step(client: &Client, names: &Names, step: &Step) -> kube::Result<()> {
    match step {
        // Not forced: if something else made the object since it was observed, it stays theirs.
        Step::Create { key, object } => {
            api(client, names, key.kind).patch(&key.name, &manager(names), &Patch::Apply(object)).await?;
        }
        Step::Update { key, object, version } => {
            let mut object = object.clone();
            object["metadata"]["resourceVersion"] = json!(version);
            api(client, names, key.kind).patch(&key.name, &manager(names).force(), &Patch::Apply(object)).await?;
        }
        Step::Delete { key, version } => {
            let unchanged = Preconditions { resource_version: Some(version.clone()), uid: None };
            api(client, names, key.kind)
                .delete(&key.name, &DeleteParams::background().preconditions(unchanged))
                .await?;
        }
        Step::SetZone { pod, uid, zone } => {
            let label = json!({
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": { "name": pod, "uid": uid, "labels": { ZONE_LABEL: zone } },
            });
            let pods = Api::<Pod>::namespaced(client.clone(), &names.namespace);
            pods.patch_metadata(pod, &manager(names), &Patch::Apply(label)).await?;
        }
    }
    Ok(())
}

pub async fn write_status(client: &Client, cluster: &SearchCluster, status: &SearchClusterStatus) -> kube::Result<()> {
    let names = Names::of(cluster);
    let object = json!({
        "apiVersion": SearchCluster::api_version(&()),
        "kind": SearchCluster::kind(&()),
        "metadata": { "name": names.cluster, "resourceVersion": cluster.resource_version() },
        "status": status,
    });
    let clusters = Api::<SearchCluster>::namespaced(client.clone(), &names.namespace);
    clusters.patch_status(&names.cluster, &manager(&names).force(), &Patch::Apply(object)).await.map(drop)
}

/// Each cluster is its own field manager, so that of two clusters that race for a name, the second gets a conflict.
fn manager(names: &Names) -> PatchParams {
    PatchParams::apply(&format!("skerry-operator/{}", names.cluster))
}
