//! Aggregations over a shard's columns, and the merging of their results.

use serde::{Deserialize, Serialize};
use skerry_dsl::{Aggregation, AggregationResult, Query};
use skerry_model::{ApiError, ErrorKind};
use skerry_query::ShardContext;

pub struct Matches;

impl Matches {
    pub fn new(_: &[Aggregation]) -> Self {
        Self
    }

    pub fn needs_scores(&self) -> bool {
        false
    }

    pub fn add(&mut self, _: u32, _: &[u32], _: &[f32]) {}
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Partials {}

pub fn collect(
    _: &[Aggregation],
    _: &Query,
    _: Option<&Query>,
    _: &ShardContext,
    _: &Matches,
) -> Result<Partials, ApiError> {
    Err(ErrorKind::IllegalArgument.because("Skerry does not support aggregations"))
}

pub fn reduce(_: &[Aggregation], _: Vec<Partials>) -> Result<Vec<AggregationResult>, ApiError> {
    Ok(Vec::new())
}
