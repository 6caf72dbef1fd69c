//! The StatefulSet of one node pool.

use k8s_openapi::api::core::v1::LocalObjectReference;
use serde_json::{Value, json};
use skerry_kubernetes::{NodePool, PoolRole};

use crate::names::{
    CLUSTER_LABEL, DATA_LABEL, DATA_VOLUME, GRPC_PORT, HTTP_PORT, Names, POOL_LABEL, SERVING_LABEL, TRANSPORT_PORT,
    ZONE_LABEL,
};

/// A node reads its Secrets once, so a change in them has to replace the pods.
const CREDENTIALS_ANNOTATION: &str = "skerry.dev/credentials-fingerprint";
const NON_ROOT_ID: u32 = 65532;
const DATA_DIR: &str = "/data";
const TLS_DIR: &str = "/etc/skerry/tls";
const CREDENTIALS_DIR: &str = "/etc/skerry/credentials";
const POD_INFO_DIR: &str = "/etc/skerry/pod";

/// Time for every kube-proxy to stop sending to a pod, before the pod gets SIGTERM.
const PRE_STOP_SECONDS: u32 = 5;
/// Time for a node to hand over its primaries and finish its requests.
const TERMINATION_GRACE_SECONDS: u32 = 120;
/// Time for a replaced pod's copies to catch up, before a roll takes the next pod.
const MIN_READY_SECONDS: u32 = 10;
/// A node with many shards may take long to open them.
const STARTUP_SECONDS: u32 = 1800;

/// What the pools of one cluster have in common.
pub struct Shared<'a> {
    pub names: &'a Names,
    pub image: &'a str,
    pub image_pull_secrets: &'a [LocalObjectReference],
    pub credentials_fingerprint: String,
}

pub fn stateful_set(shared: &Shared, pool: &NodePool) -> Value {
    let selector = json!({ "matchLabels": { CLUSTER_LABEL: shared.names.cluster, POOL_LABEL: pool.name } });
    let is_dedicated_master = pool.roles == [PoolRole::Master];
    let mut pod_labels = json!({ POOL_LABEL: pool.name, SERVING_LABEL: (!is_dedicated_master).to_string() });
    super::label(&mut pod_labels, &shared.names.cluster);
    json!({
        "metadata": {
            "labels": { POOL_LABEL: pool.name, DATA_LABEL: pool.roles.contains(&PoolRole::Data).to_string() },
        },
        "spec": {
            "replicas": pool.replicas,
            "serviceName": shared.names.headless_service().name,
            "podManagementPolicy": "Parallel",
            "minReadySeconds": MIN_READY_SECONDS,
            "persistentVolumeClaimRetentionPolicy": { "whenDeleted": "Retain", "whenScaled": "Retain" },
            "selector": selector,
            "template": {
                "metadata": {
                    "labels": pod_labels,
                    "annotations": { CREDENTIALS_ANNOTATION: shared.credentials_fingerprint },
                },
                "spec": pod(shared, pool, &selector),
            },
            "volumeClaimTemplates": [claim(pool)],
        },
    })
}

fn claim(pool: &NodePool) -> Value {
    let mut spec = json!({
        "accessModes": ["ReadWriteOnce"],
        "resources": { "requests": { "storage": pool.storage.size } },
    });
    if let Some(class) = &pool.storage.storage_class_name {
        spec["storageClassName"] = json!(class);
    }
    json!({ "metadata": { "name": DATA_VOLUME }, "spec": spec })
}

fn pod(shared: &Shared, pool: &NodePool, selector: &Value) -> Value {
    json!({
        "serviceAccountName": shared.names.service_account().name,
        "imagePullSecrets": shared.image_pull_secrets,
        // A Service named `skerry` would otherwise set SKERRY_* variables, which are flags.
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": TERMINATION_GRACE_SECONDS,
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": NON_ROOT_ID,
            "runAsGroup": NON_ROOT_ID,
            "fsGroup": NON_ROOT_ID,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": { "type": "RuntimeDefault" },
        },
        "topologySpreadConstraints": [{
            "topologyKey": ZONE_LABEL,
            "maxSkew": 1,
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": selector,
        }],
        // Not a second spread constraint: the scheduler ignores all of those on nodes that have no zone.
        "affinity": { "podAntiAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": [{
            "weight": 100,
            "podAffinityTerm": { "topologyKey": "kubernetes.io/hostname", "labelSelector": selector },
        }]}},
        "containers": [container(shared, pool)],
        "volumes": volumes(shared.names),
    })
}

fn container(shared: &Shared, pool: &NodePool) -> Value {
    let field = |name, path| json!({ "name": name, "valueFrom": { "fieldRef": { "fieldPath": path } } });
    let resources = match &pool.resources {
        Some(resources) => json!(resources),
        None => json!({ "requests": { "cpu": "100m", "memory": "256Mi" } }),
    };
    json!({
        "name": "skerry",
        "image": shared.image,
        // Even for `latest`: a restart must not change a node's version.
        "imagePullPolicy": "IfNotPresent",
        "command": ["skerry", "serve"],
        "args": flags(shared.names, pool),
        "env": [
            field("SKERRY_NODE_NAME", "metadata.name"),
            field("SKERRY_NAMESPACE", "metadata.namespace"),
            field("SKERRY_ADVERTISE", "status.podIP"),
            field("SKERRY_HOST_NAME", "spec.nodeName"),
        ],
        "ports": [
            { "name": "https", "containerPort": HTTP_PORT },
            { "name": "transport", "containerPort": TRANSPORT_PORT },
            { "name": "grpc", "containerPort": GRPC_PORT },
        ],
        "resources": resources,
        "startupProbe": probe("/_skerry/live", 1, STARTUP_SECONDS),
        "livenessProbe": probe("/_skerry/live", 10, 6),
        "readinessProbe": probe("/_skerry/ready", 3, 3),
        "lifecycle": { "preStop": { "sleep": { "seconds": PRE_STOP_SECONDS } } },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": { "drop": ["ALL"] },
        },
        "volumeMounts": [
            { "name": DATA_VOLUME, "mountPath": DATA_DIR },
            { "name": "tls", "mountPath": TLS_DIR, "readOnly": true },
            { "name": "credentials", "mountPath": CREDENTIALS_DIR, "readOnly": true },
            { "name": "pod-info", "mountPath": POD_INFO_DIR, "readOnly": true },
        ],
    })
}

fn flags(names: &Names, pool: &NodePool) -> Vec<String> {
    // Sorted, so that listing the roles in another order replaces no pod.
    let mut roles = pool.roles.clone();
    roles.sort();
    let roles: Vec<_> = roles.into_iter().map(PoolRole::as_str).collect();
    let mut flags = vec![
        format!("--cluster={}", names.cluster),
        format!("--roles={}", roles.join(",")),
        format!("--data={DATA_DIR}"),
        format!("--http=0.0.0.0:{HTTP_PORT}"),
        format!("--grpc=0.0.0.0:{GRPC_PORT}"),
        format!("--transport=0.0.0.0:{TRANSPORT_PORT}"),
        format!("--tls-dir={TLS_DIR}"),
        format!("--credentials-dir={CREDENTIALS_DIR}"),
        format!("--zone-file={POD_INFO_DIR}/zone"),
    ];
    flags.extend(pool.tier.iter().map(|tier| format!("--tier={tier}")));
    flags
}

fn probe(path: &str, period_seconds: u32, failure_threshold: u32) -> Value {
    json!({
        "httpGet": { "path": path, "port": "https", "scheme": "HTTPS" },
        "periodSeconds": period_seconds,
        "timeoutSeconds": 5,
        "failureThreshold": failure_threshold,
    })
}

fn volumes(names: &Names) -> Value {
    json!([
        { "name": "tls", "secret": { "secretName": names.tls_secret().name, "defaultMode": 0o440 } },
        { "name": "credentials", "secret": { "secretName": names.admin_secret().name, "defaultMode": 0o440 } },
        { "name": "pod-info", "downwardAPI": { "items": [
            { "path": "zone", "fieldRef": { "fieldPath": format!("metadata.labels['{ZONE_LABEL}']") } },
        ]}},
    ])
}
