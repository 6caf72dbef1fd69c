//! `skerry.v1.Admin`.

use std::collections::BTreeMap;

use serde_json::Value;
use skerry_dsl::ShardSummary;
use skerry_model::ApiError;
use skerry_model::api::invalid_request;
use skerry_model::api::{CreateIndex, DEFAULT_ADMIN_TIMEOUT as TIMEOUT, Figures, IndexDescription, IndexSelector};
use skerry_node::reports::{
    ClusterHealth, CopyName, CopyReport, HealthRequest, HealthStatus, IndexStats, NodeDecision, NodeReport, Reroute,
    SettingsUpdate, StartFrom,
};
use skerry_proto::v1::{self, admin_server::Admin};
use tonic::Request;

use super::{Answer, Services, answer, convert, names, resharding};

#[tonic::async_trait]
impl Admin for Services {
    async fn create_index(&self, request: Request<v1::CreateIndexRequest>) -> Answer<v1::CreateIndexResponse> {
        answer(async {
            let created = self.node.create_index(create_index(request.into_inner())?).await?;
            let (acknowledged, shards_acknowledged) = (created.acknowledged, created.shards_acknowledged);
            Ok(v1::CreateIndexResponse { acknowledged, shards_acknowledged })
        })
        .await
    }

    async fn get_indices(&self, request: Request<v1::IndicesRequest>) -> Answer<v1::GetIndicesResponse> {
        answer(async {
            let described = self.node.describe_indices(&selector(request)?).await?;
            Ok(v1::GetIndicesResponse { indices: described.into_iter().map(index).collect() })
        })
        .await
    }

    async fn delete_indices(&self, request: Request<v1::IndicesRequest>) -> Answer<v1::Acknowledgement> {
        acknowledge(async { self.node.delete_indices(&explicit(selector(request)?)?, TIMEOUT).await }).await
    }

    async fn put_mapping(&self, request: Request<v1::ChangeIndicesRequest>) -> Answer<v1::Acknowledgement> {
        acknowledge(async {
            let (indices, mapping) = change(request)?;
            self.node.put_mapping(&indices, &mapping, TIMEOUT).await
        })
        .await
    }

    async fn put_settings(&self, request: Request<v1::ChangeIndicesRequest>) -> Answer<v1::Acknowledgement> {
        acknowledge(async {
            let (indices, settings) = change(request)?;
            Ok(self.node.put_settings(&indices, &settings, false, TIMEOUT).await?.acknowledged)
        })
        .await
    }

    async fn change_aliases(&self, request: Request<v1::ChangeAliasesRequest>) -> Answer<v1::Acknowledgement> {
        acknowledge(async {
            let actions = request.into_inner().actions.into_iter().map(names::action).collect::<Result<Vec<_>, _>>()?;
            self.node.change_aliases(&actions, TIMEOUT).await
        })
        .await
    }

    async fn get_aliases(&self, request: Request<v1::IndicesRequest>) -> Answer<v1::GetAliasesResponse> {
        answer(async {
            let found = self.node.aliases(&selector(request)?).await?.into_iter();
            let indices = found.map(|(index, aliases)| (index, v1::Aliases { aliases: names::aliases(aliases) }));
            Ok(v1::GetAliasesResponse { indices: indices.collect() })
        })
        .await
    }

    async fn put_template(&self, request: Request<v1::PutTemplateRequest>) -> Answer<v1::Acknowledgement> {
        let v1::PutTemplateRequest { kind, name, json, create } = request.into_inner();
        acknowledge(async {
            let (kind, body) = (names::template_kind(kind)?, convert::json("json", &json)?);
            self.node.put_template((kind, &name), &body, create, TIMEOUT).await
        })
        .await
    }

    async fn get_templates(&self, request: Request<v1::TemplatesRequest>) -> Answer<v1::GetTemplatesResponse> {
        let given = request.into_inner();
        answer(async {
            let found = self.node.templates(names::template_kind(given.kind)?, &given.names).await?.into_iter();
            Ok(v1::GetTemplatesResponse { templates: found.map(|(name, body)| (name, body.to_string())).collect() })
        })
        .await
    }

    async fn delete_templates(&self, request: Request<v1::TemplatesRequest>) -> Answer<v1::Acknowledgement> {
        let given = request.into_inner();
        acknowledge(async {
            self.node.delete_templates(names::template_kind(given.kind)?, &given.names, TIMEOUT).await
        })
        .await
    }

    async fn simulate_index(&self, request: Request<v1::SimulateIndexRequest>) -> Answer<v1::SimulateIndexResponse> {
        answer(async { self.node.simulate_index(&request.into_inner().index, None).await.map(names::simulation) }).await
    }

    async fn refresh(&self, request: Request<v1::IndicesRequest>) -> Answer<v1::ShardsResponse> {
        answer(async { self.node.refresh(&selector(request)?).await.map(shards_response) }).await
    }

    async fn flush(&self, request: Request<v1::IndicesRequest>) -> Answer<v1::ShardsResponse> {
        answer(async { self.node.flush(&selector(request)?).await.map(shards_response) }).await
    }

    async fn stats(&self, request: Request<v1::IndicesRequest>) -> Answer<v1::StatsResponse> {
        answer(async {
            let stats = self.node.stats(&selector(request)?).await?;
            let indices = stats.indices.into_iter().map(index_stats).collect();
            Ok(v1::StatsResponse { shards: Some(convert::shards(stats.shards)), indices })
        })
        .await
    }

    async fn analyze(&self, request: Request<v1::AnalyzeRequest>) -> Answer<v1::AnalyzeResponse> {
        answer(super::analyze::analyze(&self.node, request.into_inner())).await
    }

    async fn reshard(&self, request: Request<v1::ReshardRequest>) -> Answer<v1::ReshardStatus> {
        let request = request.into_inner();
        answer(async {
            let plan = resharding::plan(&request)?;
            self.node.reshard(&request.index, plan, request.wait_for_completion).await.map(resharding::status)
        })
        .await
    }

    async fn get_reshard(&self, request: Request<v1::ReshardedIndex>) -> Answer<v1::ReshardStatus> {
        answer(async { self.node.reshard_status(&request.get_ref().index).await.map(resharding::status) }).await
    }

    async fn throttle_reshard(&self, request: Request<v1::ThrottleReshardRequest>) -> Answer<v1::Acknowledgement> {
        let v1::ThrottleReshardRequest { index, max_bytes_per_second } = request.into_inner();
        acknowledge(async { self.node.throttle_reshard(&index, resharding::rate(&max_bytes_per_second)?).await }).await
    }

    async fn cancel_reshard(&self, request: Request<v1::ReshardedIndex>) -> Answer<v1::Acknowledgement> {
        acknowledge(self.node.cancel_reshard(&request.get_ref().index)).await
    }

    async fn health(&self, request: Request<v1::HealthRequest>) -> Answer<v1::HealthResponse> {
        answer(async { self.node.health(&health_request(request.into_inner())?).await.map(health_response) }).await
    }

    async fn list_nodes(&self, _: Request<v1::ListNodesRequest>) -> Answer<v1::ListNodesResponse> {
        answer(async { Ok(v1::ListNodesResponse { nodes: self.node.nodes().await?.into_iter().map(node).collect() }) })
            .await
    }

    async fn get_cluster_settings(&self, _: Request<v1::GetClusterSettingsRequest>) -> Answer<v1::ClusterSettings> {
        answer(async {
            let stored = self.node.cluster_settings().await?;
            Ok(v1::ClusterSettings { persistent: stored.persistent, transient: stored.transient })
        })
        .await
    }

    async fn put_cluster_settings(&self, request: Request<v1::ClusterSettings>) -> Answer<v1::Acknowledgement> {
        let changes = |settings: BTreeMap<String, String>| {
            settings.into_iter().map(|(name, text)| (name, Some(text).filter(|text| !text.is_empty()))).collect()
        };
        let given = request.into_inner();
        let update = SettingsUpdate { persistent: changes(given.persistent), transient: changes(given.transient) };
        acknowledge(self.node.put_cluster_settings(update, TIMEOUT)).await
    }

    async fn explain_allocation(
        &self,
        request: Request<v1::ExplainAllocationRequest>,
    ) -> Answer<v1::ExplainAllocationResponse> {
        let v1::ExplainAllocationRequest { index, shard, primary, current_node } = request.into_inner();
        let name = (!index.is_empty()).then_some(CopyName { index, shard, primary, current_node });
        answer(async {
            let explained = self.node.explain_allocation(name.as_ref()).await?;
            Ok(v1::ExplainAllocationResponse {
                index: explained.index,
                copy: Some(copy(explained.copy)),
                explanation: explained.summary,
                nodes: explained.nodes.into_iter().map(decision).collect(),
            })
        })
        .await
    }

    async fn move_copy(&self, request: Request<v1::MoveCopyRequest>) -> Answer<v1::Acknowledgement> {
        let v1::MoveCopyRequest { index, shard, from_node, to_node } = request.into_inner();
        acknowledge(self.node.reroute(vec![Reroute::Move { index, shard, from_node, to_node }], TIMEOUT)).await
    }

    async fn allocate_primary(&self, request: Request<v1::AllocatePrimaryRequest>) -> Answer<v1::Acknowledgement> {
        let v1::AllocatePrimaryRequest { index, shard, node, empty, accept_data_loss } = request.into_inner();
        let start_from = if empty { StartFrom::Empty } else { StartFrom::StaleCopy };
        let command = Reroute::AllocatePrimary { index, shard, node, start_from, accept_data_loss };
        acknowledge(self.node.reroute(vec![command], TIMEOUT)).await
    }
}

async fn acknowledge(change: impl Future<Output = Result<bool, ApiError>>) -> Answer<v1::Acknowledgement> {
    answer(async { Ok(v1::Acknowledgement { acknowledged: change.await? }) }).await
}

fn selector(request: Request<v1::IndicesRequest>) -> Result<IndexSelector, ApiError> {
    let given = request.into_inner();
    convert::selector(given.indices, given.index_options)
}

/// A field that was forgotten must not change every index.
fn explicit(indices: IndexSelector) -> Result<IndexSelector, ApiError> {
    Some(indices).filter(|it| !it.expressions.is_empty()).ok_or_else(|| invalid_request("indices is missing"))
}

fn change(request: Request<v1::ChangeIndicesRequest>) -> Result<(IndexSelector, Value), ApiError> {
    let given = request.into_inner();
    Ok((explicit(convert::selector(given.indices, given.index_options)?)?, convert::json("json", &given.json)?))
}

fn create_index(given: v1::CreateIndexRequest) -> Result<CreateIndex, ApiError> {
    let alias = |(name, given)| Ok((name, names::terms(given)?));
    Ok(CreateIndex {
        aliases: given.aliases.into_iter().map(alias).collect::<Result<_, ApiError>>()?,
        settings: convert::json("settings", &given.settings)?,
        mappings: convert::json("mappings", &given.mappings)?,
        wait_for_active_shards: convert::parsed(&given.wait_for_active_shards)?,
        timeout: convert::timeout(&given.timeout, TIMEOUT)?,
        ..CreateIndex::named(given.index)
    })
}

fn index(index: IndexDescription) -> v1::Index {
    let (settings, mappings) = (index.shown_settings(), index.mapping.to_json().to_string());
    v1::Index {
        name: index.name,
        uuid: index.uuid.to_string(),
        settings,
        mappings,
        aliases: names::aliases(index.aliases),
        closed: index.closed,
        data_stream: index.data_stream,
    }
}

fn shards_response(shards: ShardSummary) -> v1::ShardsResponse {
    v1::ShardsResponse { shards: Some(convert::shards(shards)) }
}

fn index_stats(stats: IndexStats) -> v1::IndexStats {
    v1::IndexStats {
        primaries: Some(figures(stats.primaries())),
        total: Some(figures(stats.total())),
        name: stats.index.name,
        health: health_status(stats.health).into(),
        copies: stats.copies.into_iter().map(copy).collect(),
    }
}

fn figures(figures: Figures) -> v1::Figures {
    v1::Figures {
        docs: figures.docs,
        deleted_docs: figures.deleted_docs,
        segments: figures.segments,
        store_bytes: figures.store_bytes,
        log_bytes: figures.log_bytes,
        index_total: figures.index_total,
        delete_total: figures.delete_total,
        get_total: figures.get_found_total + figures.get_missing_total,
        query_total: figures.query_total,
    }
}

fn copy(copy: CopyReport) -> v1::ShardCopy {
    v1::ShardCopy {
        shard: copy.shard,
        primary: copy.primary,
        state: copy.state.name().to_owned(),
        node: copy.node.map(|node| node.info.name),
        figures: copy.figures.map(figures),
    }
}

fn health_request(given: v1::HealthRequest) -> Result<HealthRequest, ApiError> {
    Ok(HealthRequest {
        indices: convert::selector(given.indices, None)?,
        local: false,
        timeout: convert::timeout(&given.timeout, TIMEOUT)?,
        wait_for_status: match convert::known("wait_for_status", given.wait_for_status)? {
            v1::HealthStatus::Unspecified => None,
            v1::HealthStatus::Green => Some(HealthStatus::Green),
            v1::HealthStatus::Yellow => Some(HealthStatus::Yellow),
            v1::HealthStatus::Red => Some(HealthStatus::Red),
        },
        wait_for_nodes: convert::parsed(&given.wait_for_nodes)?,
        wait_for_active_shards: convert::parsed(&given.wait_for_active_shards)?,
        wait_for_no_relocating_shards: given.wait_for_no_relocating_shards,
        wait_for_no_initializing_shards: given.wait_for_no_initializing_shards,
    })
}

fn health_response(cluster: ClusterHealth) -> v1::HealthResponse {
    v1::HealthResponse {
        cluster_name: cluster.cluster_name,
        status: health_status(cluster.health.status).into(),
        timed_out: cluster.timed_out,
        nodes: cluster.nodes,
        data_nodes: cluster.data_nodes,
        active_primary_shards: cluster.health.active_primaries,
        active_shards: cluster.health.active,
        relocating_shards: cluster.health.relocating,
        initializing_shards: cluster.health.initializing,
        unassigned_shards: cluster.health.unassigned,
    }
}

fn health_status(status: HealthStatus) -> v1::HealthStatus {
    match status {
        HealthStatus::Green => v1::HealthStatus::Green,
        HealthStatus::Yellow => v1::HealthStatus::Yellow,
        HealthStatus::Red => v1::HealthStatus::Red,
    }
}

fn node(NodeReport { id, is_master, info }: NodeReport) -> v1::Node {
    v1::Node {
        id: id.to_string(),
        name: info.name,
        master: is_master,
        roles: info.roles.iter().map(|role| role.name().to_owned()).collect(),
        address: info.address.map(|address| address.to_string()),
        zone: info.zone,
        host: info.host,
        tier: info.tier,
    }
}

fn decision(NodeDecision { node, can_hold, reason }: NodeDecision) -> v1::NodeDecision {
    v1::NodeDecision { node: node.info.name, can_hold, reason }
}
