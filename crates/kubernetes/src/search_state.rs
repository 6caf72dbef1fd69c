//! The resource that holds one of a cluster's state records.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One record of a Skerry cluster's state: its catalog of names, or one index. Only the cluster's master writes
/// it. Every node keeps a copy on its volume, from which the master restores a record that was deleted.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "skerry.dev",
    version = "v1alpha1",
    kind = "SearchState",
    namespaced,
    doc = "One record of a Skerry cluster's state. The cluster's master writes it; do not edit it.",
    printcolumn = r#"{"name": "Cluster", "type": "string", "jsonPath": ".metadata.labels.skerry\\.dev/cluster"}"#,
    printcolumn = r#"{"name": "Index", "type": "string", "jsonPath": ".spec.index"}"#,
    printcolumn = r#"{"name": "Counter", "type": "integer", "jsonPath": ".spec.counter"}"#,
    printcolumn = r#"{"name": "Epoch", "type": "integer", "jsonPath": ".spec.epoch"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
pub struct SearchStateSpec {
    /// The format of `data`.
    pub format: i32,
    /// The record: JSON, compressed with gzip and encoded as base64.
    pub data: String,
    /// The name of the index that the record describes, for display. The catalog has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<String>,
    /// How often the record has been written, for display.
    pub counter: i64,
    /// The epoch of the master that wrote it, for display.
    pub epoch: i64,
}
