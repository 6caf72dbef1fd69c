//! Makes a pass's writes to the Kubernetes API.

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::api::{DeleteParams, EvictParams, Patch, PatchParams, Preconditions};
use kube::runtime::events::EventType;
use kube::{Api, Client};
use serde_json::{Value, json};
use skerry_kubernetes::SearchCluster;

use super::names::{CREDENTIALS_ANNOTATION, DRAINED_ANNOTATION, Names, ZONE_LABEL};
use super::observe::api;
use super::plan::{ClaimAction, PodAction, Step};
use crate::conditions::event;
use crate::context::{Context, Error, OPERATOR};

/// Takes the steps in order, up to the first that the API refuses, and returns why it did.
pub async fn take_steps(context: &Context, cluster: &SearchCluster, steps: &[Step]) -> Result<Option<String>, Error> {
    let names = Names::of(cluster);
    for step in steps {
        let cause = match take_step(&context.client, &names, step).await {
            Ok(()) => {
                let (type_, reason) = classify(step);
                context.record_write(cluster, event(type_, reason, &step.to_string())).await;
                continue;
            }
            // A disruption budget holds an eviction back for now, or the API is busy.
            Err(kube::Error::Api(status)) if status.code == 429 => return Ok(None),
            Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => {
                return Err(Error::Outdated);
            }
            Err(kube::Error::Api(status)) => status.message,
            Err(error) => error.to_string(),
        };
        return Ok(Some(format!("cannot {step}: {cause}")));
    }
    Ok(None)
}

fn classify(step: &Step) -> (EventType, &'static str) {
    match step {
        Step::Create { .. } => (EventType::Normal, "Created"),
        Step::Delete { .. } | Step::Claim { action: ClaimAction::Delete, .. } => (EventType::Normal, "Deleted"),
        Step::Pod { action: PodAction::Evict { downtime }, .. } if !downtime.is_empty() => {
            (EventType::Warning, "Downtime")
        }
        Step::Pod { action: PodAction::Evict { .. } | PodAction::Delete, .. } => (EventType::Normal, "Replacing"),
        Step::Update { .. } | Step::Claim { .. } | Step::Pod { .. } => (EventType::Normal, "Updated"),
    }
}

async fn take_step(client: &Client, names: &Names, step: &Step) -> kube::Result<()> {
    // Each cluster is its own field manager, so that of two clusters that race for a name, the second gets a conflict.
    let manager = PatchParams::apply(&format!("{OPERATOR}/{}", names.cluster));
    match step {
        // Not forced: if something else made the object since it was observed, it stays theirs.
        Step::Create { key, object } => {
            api(client, names, key.kind).patch(&key.name, &manager, &Patch::Apply(object)).await.map(drop)
        }
        Step::Update { key, object, version } => {
            let mut object = object.clone();
            object["metadata"]["resourceVersion"] = json!(version);
            api(client, names, key.kind).patch(&key.name, &manager.force(), &Patch::Apply(object)).await.map(drop)
        }
        Step::Delete { key, version } => {
            api(client, names, key.kind).delete(&key.name, &if_at(version)).await.map(drop)
        }
        Step::Pod { name, uid, action } => {
            change_pod(Api::namespaced(client.clone(), &names.namespace), name, uid, action).await
        }
        Step::Claim { name, version, action } => {
            change_claim(Api::namespaced(client.clone(), &names.namespace), name, version, action).await
        }
    }
}

async fn change_pod(pods: Api<Pod>, name: &str, uid: &str, action: &PodAction) -> kube::Result<()> {
    let same_pod =
        DeleteParams::default().preconditions(Preconditions { uid: Some(uid.into()), resource_version: None });
    let mut metadata = match action {
        PodAction::Delete => return pods.delete(name, &same_pod).await.map(drop),
        PodAction::Evict { .. } => {
            let params = EvictParams { delete_options: Some(same_pod), ..EvictParams::default() };
            return pods.evict(name, &params).await.map(drop);
        }
        PodAction::SetZone(zone) => json!({ "labels": { ZONE_LABEL: zone } }),
        PodAction::RefreshSecrets(fingerprint) => json!({ "annotations": { CREDENTIALS_ANNOTATION: fingerprint } }),
    };
    metadata["uid"] = json!(uid);
    match pods.patch_metadata(name, &PatchParams::default(), &Patch::Merge(json!({ "metadata": metadata }))).await {
        // The UID cannot change, so the API calls the patch invalid if the pod has been replaced.
        Err(kube::Error::Api(status)) if status.code == 422 && status.message.contains("metadata.uid") => Ok(()),
        patched => patched.map(drop),
    }
}

async fn change_claim(
    claims: Api<PersistentVolumeClaim>,
    name: &str,
    version: &str,
    action: &ClaimAction,
) -> kube::Result<()> {
    let mark = |value: Value| json!({ "metadata": { "annotations": { DRAINED_ANNOTATION: value } } });
    let mut patch = match action {
        ClaimAction::Delete => return claims.delete(name, &if_at(version)).await.map(drop),
        ClaimAction::MarkDrained => mark("true".into()),
        ClaimAction::Unmark => mark(Value::Null),
        ClaimAction::Expand(size) => json!({ "spec": { "resources": { "requests": { "storage": size } } } }),
    };
    patch["metadata"]["resourceVersion"] = json!(version);
    claims.patch_metadata(name, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)
}

fn if_at(version: &str) -> DeleteParams {
    DeleteParams::background().preconditions(Preconditions { resource_version: Some(version.into()), uid: None })
}
