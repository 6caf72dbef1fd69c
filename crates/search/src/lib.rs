//! Queries and aggregations over a shard's segments, and the merging of their results.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skerry_analysis::Schema;
use skerry_dsl::{SearchRequest, SearchResponse, ShardSummary};
use skerry_engine::Snapshot;
use skerry_model::ApiError;

/// One shard, as one search sees it. Both phases must be given the same snapshot.
#[derive(Clone, Copy)]
pub struct ShardContext<'a> {
    pub index_name: &'a str,
    /// The shard's place among all that the search covers, by index name and then number. It breaks ties.
    pub ordinal: u32,
    pub snapshot: &'a Snapshot,
    pub schema: &'a Schema,
    /// The coordinator's time, so that `now` means the same on every shard.
    pub now_ms: u64,
}

/// Where a document is within one snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DocAddress {
    pub segment: u32,
    pub doc: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShardResult {}

impl ShardResult {
    /// Whether the fetch phase may come back to this shard.
    pub fn has_hits(&self) -> bool {
        todo!()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fetched {}

#[derive(Debug)]
pub struct Merged {}

impl Merged {
    /// What to fetch, by shard ordinal.
    pub fn addresses(&self) -> BTreeMap<u32, Vec<DocAddress>> {
        todo!()
    }

    /// Takes what `fetch` returned for `addresses`. The hits of a shard that is missing there are left out.
    pub fn into_response(
        self,
        _fetched: BTreeMap<u32, Vec<Fetched>>,
        _shards: ShardSummary,
        _took_ms: u64,
    ) -> SearchResponse {
        todo!()
    }
}

pub fn query_shard(_request: &SearchRequest, _shard: &ShardContext) -> Result<ShardResult, ApiError> {
    todo!()
}

pub fn merge(_request: &SearchRequest, _results: Vec<ShardResult>) -> Result<Merged, ApiError> {
    todo!()
}

pub fn fetch(
    _request: &SearchRequest,
    _shard: &ShardContext,
    _addresses: &[DocAddress],
) -> Result<Vec<Fetched>, ApiError> {
    todo!()
}
