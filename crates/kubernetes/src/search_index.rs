//! The `SearchIndex` resource. The comments on its fields are what `kubectl explain` shows.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::{CustomResource, KubeSchema, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::schemas::{any_object, named_objects};

/// What the index should be. Whatever it leaves out may be set through REST.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "skerry.dev",
    version = "v1alpha1",
    kind = "SearchIndex",
    plural = "searchindices",
    shortname = "searchindexes",
    namespaced,
    category = "skerry",
    doc = "An index of a Skerry cluster. What cannot change in place is changed by a rolling reindex, under load.",
    status = "SearchIndexStatus",
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Health", type_ = "string", json_path = ".status.health"),
    printcolumn(name = "Primaries", type_ = "integer", json_path = ".status.primaries"),
    printcolumn(name = "Documents", type_ = "integer", json_path = ".status.documents"),
    printcolumn(name = "Size", type_ = "string", json_path = ".status.size"),
    printcolumn(name = "Progress", type_ = "string", json_path = ".status.progress"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[x_kube(
    validation = Rule::new("!has(self.primaries) || !has(self.targetShardSize)")
        .message("give either primaries or targetShardSize"),
    validation = Rule::new("!has(self.indexName) ? !has(oldSelf.indexName) : has(oldSelf.indexName) && self.indexName == oldSelf.indexName")
        .message("indexName cannot be changed: make another SearchIndex")
)]
#[serde(rename_all = "camelCase")]
pub struct SearchIndexSpec {
    /// The SearchCluster in this namespace that holds the index. It cannot be changed.
    #[schemars(length(max = 63), pattern(r"^[a-z]([-a-z0-9]*[a-z0-9])?$"))]
    #[x_kube(validation = Rule::new("self == oldSelf").message("cluster cannot be changed: make another SearchIndex"))]
    pub cluster: String,

    /// The index's name. Defaults to the resource's, and cannot be changed. An index that exists is adopted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), pattern(r##"^\.?[^-_+.A-Z\\/*?"<>|, #:][^A-Z\\/*?"<>|, #:]*$"##))]
    pub index_name: Option<String>,

    /// The number of primary shards. Changing it reshards the live index.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1024))]
    pub primaries: Option<i32>,

    /// In place of `primaries`: once the primaries are on average larger than this, such as `30Gi`, the index is
    /// resharded into ones of half that size. The count never falls by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^[1-9][0-9]{0,5}([KMGT]i|[kMGT])$"))]
    pub target_shard_size: Option<String>,

    /// The number of replicas of each primary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1024))]
    pub replicas: Option<i32>,

    /// Index settings as REST takes them, but for the numbers of shards and replicas. One that is removed from here
    /// goes back to its default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub settings: Option<Value>,

    /// Mappings as REST takes them. Changing a field's type or analyzer, or removing a field, starts a rolling
    /// reindex. Fields that were mapped dynamically or through REST are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub mappings: Option<Value>,

    /// Aliases by name, each as REST takes it, such as `{recent: {filter: {...}}, all: {}}`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "named_objects")]
    pub aliases: BTreeMap<String, Value>,

    /// What deleting this resource does to the index and its documents. Defaults to `Retain`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
}

impl SearchIndex {
    pub fn index_name(&self) -> String {
        self.spec.index_name.clone().unwrap_or_else(|| self.name_any())
    }
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeletionPolicy {
    Retain,
    Delete,
}

/// What the operator last saw and did.
#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SearchIndexStatus {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// `Ready` is true once the index is what the spec says and every shard has a primary.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,

    #[serde(flatten)]
    pub figures: IndexFigures,

    /// When the figures last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured_at: Option<Time>,

    /// What the operator has applied, by which it knows what has left the spec. If this is lost, those things stay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<AppliedIndex>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexFigures {
    /// `green` when every shard has all its copies, `yellow` when a replica is missing, and `red` when a primary is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<String>,

    /// The number of primary shards that serve the index now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub primaries: Option<i32>,

    /// The number of searchable documents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub documents: Option<i64>,

    /// The size of the primaries on disk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<String>,

    /// The phase of a rolling reindex, the share of documents that it has copied, and the time left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<String>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AppliedIndex {
    /// The names of the settings.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub settings: BTreeSet<String>,

    /// The paths of the fields.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub fields: BTreeSet<String>,

    /// A digest of the mappings, as they were sent and as the cluster then showed them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mappings: Option<String>,

    /// Such a digest for each alias.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub aliases: BTreeMap<String, String>,

    /// The rolling reindex that was last started, until the spec is reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reshard: Option<ReshardAttempt>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReshardAttempt {
    /// A digest of the parts of the spec that it is to reach.
    pub goal: String,
    /// How many have been started for that goal.
    pub number: i32,
    /// When it was started.
    pub started_at: Time,
}
