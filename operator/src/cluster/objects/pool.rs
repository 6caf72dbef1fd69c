//! The StatefulSet of one node pool.

use k8s_openapi::api::core::v1::LocalObjectReference;
use serde_json::{Value, json};
use skerry_kubernetes::{NodePool, PoolRole, Storage};

use super::overlay::overlay;
use crate::cluster::names::{
    CLUSTER_LABEL, DATA_LABEL, DATA_VOLUME, GRPC_PORT, HTTP_PORT, Names, POOL_LABEL, SERVING_LABEL, TRANSPORT_PORT,
    ZONE_LABEL,
};

const SERVER: &str = "skerry";
const NON_ROOT_ID: u32 = 65532;
const DATA_DIR: &str = "/data";
const TLS_DIR: &str = "/etc/skerry/tls";
const CREDENTIALS_DIR: &str = "/etc/skerry/credentials";
const POD_INFO_DIR: &str = "/etc/skerry/pod";
const ACCOUNT_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Time for every kube-proxy to stop sending to a pod, before the pod gets SIGTERM.
const PRE_STOP_SECONDS: u32 = 5;
/// Time for a node to hand over its primaries and finish its requests.
const TERMINATION_GRACE_SECONDS: u32 = 120;
/// A node with many shards may take long to open them.
const STARTUP_SECONDS: u32 = 1800;

/// What the pools of one cluster have in common.
pub struct Shared<'a> {
    pub names: &'a Names,
    pub image: &'a str,
    pub image_pull_secrets: &'a [LocalObjectReference],
}

/// A pool as it can be for now, on its way to the spec.
#[derive(Clone, Debug)]
pub struct Shape {
    pub pool: NodePool,
    /// What the StatefulSet claims for each pod, which cannot change once it exists.
    pub claim: Option<Storage>,
}

/// Dedicated masters are spared clients, and so are the read-only copies that an application keeps for itself.
pub fn serves_clients(pool: &NodePool) -> bool {
    let containers = pool.pod_template.iter().filter_map(|template| template["spec"]["containers"].as_array());
    let hosts_an_application = containers.flatten().any(|container| container["name"] != SERVER);
    pool.roles != [PoolRole::Master] && !(pool.has(PoolRole::Search) && hosts_an_application)
}

pub fn stateful_set(shared: &Shared, shape: &Shape) -> Value {
    let Shape { pool, claim } = shape;
    let selector = json!({ "matchLabels": { CLUSTER_LABEL: shared.names.cluster, POOL_LABEL: pool.name } });
    let labels = json!({ POOL_LABEL: pool.name, DATA_LABEL: pool.has(PoolRole::Data).to_string() });
    let mut own_labels = labels.clone();
    own_labels[CLUSTER_LABEL] = json!(shared.names.cluster);
    own_labels[SERVING_LABEL] = json!(serves_clients(pool).to_string());

    let mut template = json!({ "metadata": { "labels": {} }, "spec": pod(shared, shape, &selector) });
    super::label(&mut template["metadata"]["labels"], &shared.names.cluster);
    if let Some(given) = &pool.pod_template {
        overlay(&mut template, given);
    }
    overlay(&mut template, &json!({ "metadata": { "labels": own_labels } }));
    make_sidecar(&mut template);
    json!({
        "metadata": { "labels": labels },
        "spec": {
            "replicas": pool.replicas,
            "serviceName": shared.names.headless_service().name,
            "podManagementPolicy": "Parallel",
            // The operator replaces the pods, when their shards allow it.
            "updateStrategy": { "type": "OnDelete" },
            // `kubectl scale` must not be able to delete data.
            "persistentVolumeClaimRetentionPolicy": { "whenDeleted": "Retain", "whenScaled": "Retain" },
            "selector": selector,
            "template": template,
            "volumeClaimTemplates": claim.iter().map(claim_template).collect::<Vec<_>>(),
        },
    })
}

/// Beside other containers the server is a native sidecar: they start once it answers, and it stops after them. It
/// comes after the user's init containers, which may have to prepare its volume.
fn make_sidecar(template: &mut Value) {
    let containers = template.pointer_mut("/spec/containers").and_then(Value::as_array_mut);
    let Some(containers) = containers.filter(|containers| containers.len() > 1) else { return };
    let Some(position) = containers.iter().position(|container| container["name"] == SERVER) else { return };
    let mut server = containers.remove(position);
    server["restartPolicy"] = json!("Always");
    overlay(template, &json!({ "spec": { "initContainers": [server] } }));
}

fn claim_template(storage: &Storage) -> Value {
    let mut spec =
        json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": storage.size } } });
    if let Some(class) = &storage.storage_class_name {
        spec["storageClassName"] = json!(class);
    }
    json!({ "metadata": { "name": DATA_VOLUME }, "spec": spec })
}

fn pod(shared: &Shared, Shape { pool, claim }: &Shape, selector: &Value) -> Value {
    let mut volumes = volumes(shared.names);
    volumes.extend(claim.is_none().then(|| json!({ "name": DATA_VOLUME, "emptyDir": {} })));
    json!({
        "serviceAccountName": shared.names.service_account().name,
        // Only the server gets the account's token, not an application beside it.
        "automountServiceAccountToken": false,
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
        "volumes": volumes,
    })
}

fn container(shared: &Shared, pool: &NodePool) -> Value {
    let field = |name, path| json!({ "name": name, "valueFrom": { "fieldRef": { "fieldPath": path } } });
    let resources = match &pool.resources {
        Some(resources) => json!(resources),
        None => json!({ "requests": { "cpu": "100m", "memory": "256Mi" } }),
    };
    json!({
        "name": SERVER,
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
            { "name": "account", "mountPath": ACCOUNT_DIR, "readOnly": true },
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
    if !pool.search_indices.is_empty() {
        flags.push(format!("--search-indices={}", pool.search_indices.join(",")));
    }
    flags
}

fn probe(path: &str, period_seconds: u32, failure_threshold: u32) -> Value {
    json!({
        "httpGet": { "path": path, "port": HTTP_PORT, "scheme": "HTTPS" },
        "periodSeconds": period_seconds,
        "timeoutSeconds": 5,
        "failureThreshold": failure_threshold,
    })
}

fn volumes(names: &Names) -> Vec<Value> {
    let own = |path, field: &str| json!({ "items": [{ "path": path, "fieldRef": { "fieldPath": field } }] });
    vec![
        json!({ "name": "tls", "secret": { "secretName": names.tls_secret().name, "defaultMode": 0o440 } }),
        json!({ "name": "credentials", "secret": { "secretName": names.admin_secret().name, "defaultMode": 0o440 } }),
        json!({ "name": "pod-info", "downwardAPI": own("zone", &format!("metadata.labels['{ZONE_LABEL}']")) }),
        json!({ "name": "account", "projected": { "sources": [
            { "serviceAccountToken": { "path": "token" } },
            { "configMap": { "name": "kube-root-ca.crt", "items": [{ "key": "ca.crt", "path": "ca.crt" }] } },
            { "downwardAPI": own("namespace", "metadata.namespace") },
        ]}}),
    ]
}
