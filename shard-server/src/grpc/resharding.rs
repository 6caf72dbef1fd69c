//! The messages of resharding.

use skerry_model::ApiError;
use skerry_model::units::parse_rate;
use skerry_node::reports::{ReshardPlan, ReshardStatus};
use skerry_proto::v1;

use super::convert;

pub fn plan(request: &v1::ReshardRequest) -> Result<ReshardPlan, ApiError> {
    Ok(ReshardPlan {
        shards: request.number_of_shards,
        settings: convert::json("settings", &request.settings)?,
        mappings: request.mappings.as_ref().map(|text| convert::json("mappings", text)).transpose()?,
        bytes_per_second: rate(&request.max_bytes_per_second)?,
        ..ReshardPlan::default()
    })
}

pub fn rate(text: &str) -> Result<u64, ApiError> {
    parse_rate("max_bytes_per_second", text)
}

pub fn status(status: ReshardStatus) -> v1::ReshardStatus {
    v1::ReshardStatus {
        phase: status.phase.name().to_owned(),
        reason: status.phase.reason().map(str::to_owned),
        from_shards: status.from_shards,
        to_shards: status.to_shards,
        documents_done: status.documents.done,
        documents_total: status.documents.total,
        bytes_done: status.bytes.done,
        bytes_total: status.bytes.total,
        time_left_ms: status.time_left.map(|left| left.as_millis() as u64),
    }
}
