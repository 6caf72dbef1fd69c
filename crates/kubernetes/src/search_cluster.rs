//! The `SearchCluster` resource. The comments on its fields are what `kubectl explain` shows.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::LocalObjectReference;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schemas::{any_object, quantities, quantity};

/// The pods of a cluster, and the image that they run.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "skerry.dev",
    version = "v1alpha1",
    kind = "SearchCluster",
    namespaced,
    category = "skerry",
    doc = "A Skerry cluster. Deleting it keeps its volumes, and applying it again brings its data back.",
    status = "SearchClusterStatus",
    printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Health", type_ = "string", json_path = ".status.health"),
    printcolumn(name = "Pods", type_ = "integer", json_path = ".status.pods"),
    printcolumn(name = "Joined", type_ = "integer", json_path = ".status.joinedPods"),
    printcolumn(name = "Master", type_ = "string", json_path = ".status.master"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    validation = Rule::new("self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')")
        .message("the name is also a Service's: it must start with a letter and hold no dot"),
    validation = Rule::new("self.spec.nodePools.all(pool, size(self.metadata.name) + size(pool.name) <= 51)")
        .message("the names of the cluster and of a pool make a StatefulSet's: together they may have 51 characters")
)]
#[serde(rename_all = "camelCase")]
pub struct SearchClusterSpec {
    /// The image that the pods run. Defaults to the operator's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub image: Option<String>,

    /// Secrets in this namespace with which to pull the image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<LocalObjectReference>,

    /// The certificates of REST, gRPC and the links between pods. By default the operator issues and renews them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,

    /// Groups of identical pods. Each becomes a StatefulSet named CLUSTER-POOL.
    #[schemars(length(min = 1, max = 32))]
    #[x_kube(
        merge_strategy = ListMerge::Map(vec!["name".into()]),
        validation = Rule::new("self.exists(pool, pool.replicas > 0 && 'master' in pool.roles)")
            .message("at least one pod needs the master role"),
        validation = Rule::new("self.exists(pool, pool.replicas > 0 && 'data' in pool.roles)")
            .message("at least one pod needs the data role")
    )]
    pub node_pools: Vec<NodePool>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    /// A Secret in this namespace with `tls.crt`, `tls.key` and optionally `ca.crt`, such as cert-manager writes. REST
    /// and gRPC serve that certificate, and follow its renewals. The links between pods keep the operator's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub secret_name: Option<String>,

    /// How long the certificate that the operator issues lasts, in minutes, hours or days. Defaults to `365d`. It is
    /// renewed when a third is left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^[1-9][0-9]{0,3}[mhd]$"))]
    pub certificate_lifetime: Option<String>,
}

/// A group of identical pods.
#[derive(KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[x_kube(
    validation = Rule::new("!has(self.searchIndices) || 'search' in self.roles")
        .message("searchIndices needs the search role"),
    validation = Rule::new("!('search' in self.roles && 'data' in self.roles)")
        .message("a pool holds either data or read-only copies: give it the data role or the search role")
)]
#[serde(rename_all = "camelCase")]
pub struct NodePool {
    /// The pool's name, which is part of the names of its pods and volumes.
    #[schemars(length(max = 50), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,

    /// The number of pods. Pods that are no longer wanted are emptied of their shards first.
    #[schemars(range(min = 0, max = 1000))]
    pub replicas: i32,

    /// What the pods do: a `master` may be elected to lead the cluster, `data` holds shards, `ingest` prepares
    /// documents, and `search` holds read-only copies. With an empty list they only coordinate requests.
    #[serde(default = "default_roles")]
    #[schemars(length(max = 4))]
    #[x_kube(merge_strategy = ListMerge::Set)]
    pub roles: Vec<PoolRole>,

    /// The indices of which each pod with the search role holds a read-only copy, as names or patterns such as
    /// `logs-*`. Defaults to all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 100), inner(length(max = 255), pattern(r"^[^, $]+$")))]
    pub search_indices: Vec<String>,

    /// A name for the pool's class of hardware, such as `hot` or `warm`. An index chooses among tiers with the
    /// setting `index.routing.allocation.include._tier_preference`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-a-z0-9_]*[a-z0-9])?$"))]
    pub tier: Option<String>,

    /// The volume of each pod. Defaults to 10Gi with the master or data role, and otherwise to an `emptyDir`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,

    /// The CPU and memory of each pod. Defaults to a request for 100m of CPU and 256Mi of memory, with no limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,

    /// A pod template (`metadata` and `spec`) that is laid over the operator's. Containers, volumes and variables
    /// are matched by name, and the server's container is `skerry`. With other containers in the pod, the server runs
    /// as a native sidecar, which starts before them and stops after them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub pod_template: Option<serde_json::Value>,
}

impl NodePool {
    pub fn has(&self, role: PoolRole) -> bool {
        self.roles.contains(&role)
    }

    /// Whether the cluster depends on what the pods keep.
    pub fn is_stateful(&self) -> bool {
        self.has(PoolRole::Master) || self.has(PoolRole::Data)
    }

    /// The volume that each pod claims, if any.
    pub fn claimed_storage(&self) -> Option<Storage> {
        self.storage.clone().or_else(|| self.is_stateful().then(Storage::default))
    }
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PoolRole {
    Master,
    Data,
    Ingest,
    Search,
}

impl PoolRole {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Master => "master",
            Self::Data => "data",
            Self::Ingest => "ingest",
            Self::Search => "search",
        }
    }
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    /// The size to claim, such as `100Gi`. It can grow if the StorageClass allows that, but not shrink.
    #[schemars(schema_with = "quantity")]
    pub size: Quantity,

    /// The StorageClass to claim from. Defaults to the Kubernetes cluster's default class. To change it, add a pool with
    /// the new class and remove this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage_class_name: Option<String>,

    /// For local disks: once a pod has been unschedulable for this long, such as `15m`, its volume is deleted so that
    /// it can start elsewhere. That happens only while every shard has a primary on another pod. By default it never
    /// happens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^[1-9][0-9]{0,3}[smhd]$"))]
    pub replace_after: Option<String>,
}

impl Default for Storage {
    fn default() -> Self {
        Self { size: Quantity("10Gi".into()), storage_class_name: None, replace_after: None }
    }
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    /// What the scheduler sets aside for a pod, such as `{cpu: 2, memory: 4Gi}`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "quantities")]
    pub requests: BTreeMap<String, Quantity>,

    /// The most that a pod may use.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "quantities")]
    pub limits: BTreeMap<String, Quantity>,
}

/// What the operator last saw. Nothing depends on it, so it may be lost.
#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SearchClusterStatus {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// `Applied` is true when the cluster's Kubernetes objects match the spec. `Ready` is true when, besides, every
    /// pod runs that spec, is ready, and has joined a master.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,

    /// `green` when every shard has all its copies, `yellow` when a replica is missing, and `red` when a primary is.
    /// Absent while the cluster does not answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<String>,

    /// The pod that is master.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub master: Option<String>,

    /// The number of pods that the spec asks for.
    #[serde(default)]
    pub pods: i32,

    /// The number of pods that are ready and have joined the master.
    #[serde(default)]
    pub joined_pods: i32,
}

fn default_roles() -> Vec<PoolRole> {
    vec![PoolRole::Master, PoolRole::Data, PoolRole::Ingest]
}
