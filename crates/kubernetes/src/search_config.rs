//! The `SearchConfig` resource. The comments on its fields are what `kubectl explain` shows.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::DeletionPolicy;
use crate::schemas::{any_object, named_objects};

/// What a cluster should hold, by name, each as the JSON that REST takes. What is removed from here is deleted from the
/// cluster, and what was never here is left alone.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "skerry.dev",
    version = "v1alpha1",
    kind = "SearchConfig",
    namespaced,
    category = "skerry",
    doc = "Settings, templates, pipelines, policies, roles and users of a Skerry cluster. A cluster may have several.",
    status = "SearchConfigStatus",
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "Status", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct SearchConfigSpec {
    /// The SearchCluster in this namespace to configure. It cannot be changed.
    #[schemars(length(max = 63), pattern(r"^[a-z]([-a-z0-9]*[a-z0-9])?$"))]
    #[x_kube(validation = Rule::new("self == oldSelf").message("cluster cannot be changed: make another SearchConfig"))]
    pub cluster: String,

    /// Persistent cluster settings, as for `PUT _cluster/settings`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub settings: Option<Value>,

    /// Each as for `PUT _snapshot/NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "named_objects")]
    pub snapshot_repositories: BTreeMap<String, Value>,

    /// Each as for `PUT _slm/policy/NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "named_objects")]
    pub snapshot_policies: BTreeMap<String, Value>,

    /// Each as for `PUT _ilm/policy/NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "named_objects")]
    pub lifecycle_policies: BTreeMap<String, Value>,

    /// Each as for `PUT _ingest/plugin/NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "named_objects")]
    pub plugins: BTreeMap<String, Value>,

    /// Each as for `PUT _ingest/pipeline/NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "named_objects")]
    pub pipelines: BTreeMap<String, Value>,

    /// Each as for `PUT _component_template/NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "named_objects")]
    pub component_templates: BTreeMap<String, Value>,

    /// Each as for `PUT _index_template/NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "named_objects")]
    pub index_templates: BTreeMap<String, Value>,

    /// Each as for `PUT _security/role/NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "named_objects")]
    pub roles: BTreeMap<String, Value>,

    /// Each as for `PUT _security/user/NAME`, with `passwordSecretRef` in place of `password`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub users: BTreeMap<String, User>,

    /// What deleting this resource does to the things that it declares. Defaults to `Delete`, so that a user who is
    /// removed from Git loses access.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct User {
    /// Where the password is. The user follows changes to it.
    #[serde(rename = "passwordSecretRef")]
    pub password_secret_ref: SecretKey,

    /// The names of the user's roles.
    pub roles: Vec<String>,

    /// The person's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub full_name: Option<String>,

    /// The person's email address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,

    /// Whether the user may log in. Defaults to true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,

    /// Any JSON to keep with the user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub metadata: Option<Value>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SecretKey {
    /// A Secret in this namespace.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,

    /// The entry of that Secret.
    #[serde(default = "default_key")]
    pub key: String,
}

fn default_key() -> String {
    "password".into()
}

/// What the operator last saw and did.
#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SearchConfigStatus {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// `Ready` is true once the cluster holds everything that the spec declares.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,

    /// What the operator has applied, as KIND/NAME, with a digest of what it sent (passwords aside) and what the cluster
    /// then showed. If this is lost, what has left the spec stays in the cluster.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub applied: BTreeMap<String, String>,
}
