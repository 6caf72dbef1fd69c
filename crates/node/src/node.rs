//! Starting and stopping a node.
#![expect(unused_variables)]

use std::time::Duration;

use serde_json::Value;
use skerry_model::ApiError;
use skerry_model::api::*;
use skerry_model::search::{SearchRequest, SearchResponse, ShardSummary};
use skerry_transport::Network;

use crate::control::ControlConfig;
use crate::reports::*;

pub struct NodeConfig {
    pub cluster_name: String,
    /// `None` for a laptop node.
    pub network: Option<Network>,
    /// The node creates and locks its `data_dir`.
    pub control: ControlConfig,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Node {}

impl Node {
    pub async fn start(config: NodeConfig) -> Result<Self, ApiError> {
        todo!()
    }
    /// Hands over primaries and the Lease. The node goes on answering requests.
    pub async fn leave(&self) {
        todo!()
    }
    /// Call it after `leave`, once the last client has been answered.
    pub async fn shutdown(&self) {
        todo!()
    }
    pub fn set_zone(&self, zone: Option<String>) {
        todo!()
    }
    pub fn about(&self) -> About {
        todo!()
    }

    /// Fails as a whole only if it is empty or an item is invalid.
    pub async fn bulk(&self, items: Vec<WriteItem>, options: WriteOptions) -> Result<BulkResponse, ApiError> {
        todo!()
    }
    pub async fn write(&self, item: WriteItem, options: WriteOptions) -> Result<WriteOutcome, ApiError> {
        todo!()
    }
    pub async fn get(&self, item: GetItem, options: &GetOptions) -> GetOutcome {
        todo!()
    }
    pub async fn multi_get(&self, items: Vec<GetItem>, options: &GetOptions) -> Result<Vec<GetOutcome>, ApiError> {
        todo!()
    }
    /// It calls `request.validate()`. A count is a search for `SearchRequest::counting(query)`.
    pub async fn search(
        &self,
        scope: &SearchScope,
        request: std::sync::Arc<SearchRequest>,
    ) -> Result<SearchResponse, ApiError> {
        todo!()
    }

    pub async fn create_index(&self, request: CreateIndex) -> Result<IndexCreated, ApiError> {
        todo!()
    }
    /// Serves GET and HEAD of an index, its mapping and its settings.
    pub async fn describe_indices(&self, indices: &IndexSelector) -> Result<Vec<IndexDescription>, ApiError> {
        todo!()
    }
    /// These return whether every live node acknowledged the change.
    pub async fn delete_indices(&self, indices: &IndexSelector, timeout: Duration) -> Result<bool, ApiError> {
        todo!()
    }
    pub async fn put_mapping(
        &self,
        indices: &IndexSelector,
        mapping: &Value,
        timeout: Duration,
    ) -> Result<bool, ApiError> {
        todo!()
    }
    pub async fn put_settings(
        &self,
        indices: &IndexSelector,
        settings: &Value,
        preserve_existing: bool,
        timeout: Duration,
    ) -> Result<bool, ApiError> {
        todo!()
    }
    pub async fn refresh(&self, indices: &IndexSelector) -> Result<ShardSummary, ApiError> {
        todo!()
    }
    pub async fn flush(&self, indices: &IndexSelector) -> Result<ShardSummary, ApiError> {
        todo!()
    }
    pub async fn stats(&self, indices: &IndexSelector) -> Result<StatsResponse, ApiError> {
        todo!()
    }

    pub async fn health(&self, request: &HealthRequest) -> Result<ClusterHealth, ApiError> {
        todo!()
    }
    /// The live nodes, by name. Fails with `MasterNotDiscovered` if this node has no master.
    pub async fn nodes(&self) -> Result<Vec<NodeReport>, ApiError> {
        todo!()
    }
    pub async fn cluster_settings(&self) -> Result<StoredSettings, ApiError> {
        todo!()
    }
    pub async fn put_cluster_settings(&self, update: SettingsUpdate, timeout: Duration) -> Result<bool, ApiError> {
        todo!()
    }
    /// Without a name, explains the first unassigned copy.
    pub async fn explain_allocation(&self, copy: Option<&CopyName>) -> Result<AllocationExplanation, ApiError> {
        todo!()
    }
    pub async fn reroute(&self, commands: Vec<Reroute>, timeout: Duration) -> Result<bool, ApiError> {
        todo!()
    }
}
