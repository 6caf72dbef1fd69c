//! What a coordinator asks of the nodes that hold shard copies. A node acts on its own copies only, and never
//! passes a request on.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skerry_dsl::{SearchRequest, SearchResponse};
use skerry_model::api::CopyStats;
use skerry_model::log::StoredDocument;
use skerry_model::{IndexUuid, ShardId};
use skerry_search::{DocAddress, Fetched, ShardResult};
use skerry_transport::{Call, Lane, Message};

use crate::shards::{ShardError, ShardWrite, ShardWritten};

/// One answer for each shard that a call named, in its order.
pub(crate) type PerShard<T> = Vec<Result<T, ShardError>>;

macro_rules! calls {
    ($($call:ty, $name:literal -> $reply:ty;)*) => {
        $(impl Call for $call {
            const NAME: &'static str = $name;
            const LANE: Lane = Lane::Request;
            type Reply = $reply;
        })*
    };
}

calls! {
    ShardWrite, "shards/write" -> Result<ShardWritten, ShardError>;
    GetDocuments, "shards/get" -> PerShard<Vec<Option<StoredDocument>>>;
    RefreshShards, "shards/refresh" -> PerShard<()>;
    FlushShards, "shards/flush" -> PerShard<()>;
    MeasureCopies, "shards/stats" -> Vec<CopyStats>;
    SearchShard, "search/whole" -> PerShard<SearchResponse>;
    QueryShards, "search/query" -> PerShard<ShardResult>;
    FetchHits, "search/fetch" -> PerShard<Vec<Fetched>>;
    Ping, "ping" -> ();
}

#[derive(Serialize, Deserialize)]
pub(crate) struct GetDocuments {
    pub ids: Vec<(ShardId, Vec<String>)>,
    pub realtime: bool,
}

/// Goes to the shards' primaries.
#[derive(Serialize, Deserialize)]
pub(crate) struct RefreshShards(pub Vec<ShardId>);

#[derive(Serialize, Deserialize)]
pub(crate) struct FlushShards(pub Vec<ShardId>);

#[derive(Serialize, Deserialize)]
pub(crate) struct MeasureCopies(pub BTreeSet<IndexUuid>);

/// Tells a node that is busy from one that is frozen.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ping;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SearchId(pub u64);

/// What every shard of one search is told.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Search {
    pub id: SearchId,
    pub request: Arc<SearchRequest>,
    pub now_ms: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SearchedShard {
    pub id: ShardId,
    pub index_name: String,
    /// Its place among the search's shards.
    pub ordinal: u32,
}

/// Both phases of a search that covers one shard.
#[derive(Serialize, Deserialize)]
pub(crate) struct SearchShard {
    pub search: Search,
    pub shard: SearchedShard,
}

/// The node holds the snapshots that gave hits, until [`FetchHits`] or [`ReleaseSearch`].
#[derive(Serialize, Deserialize)]
pub(crate) struct QueryShards {
    pub search: Search,
    pub shards: Vec<SearchedShard>,
}

/// Names each shard by its ordinal.
#[derive(Serialize, Deserialize)]
pub(crate) struct FetchHits {
    pub search: SearchId,
    pub hits: Vec<(u32, Vec<DocAddress>)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ReleaseSearch(pub SearchId);

impl Message for ReleaseSearch {
    const NAME: &'static str = "search/release";
    const LANE: Lane = Lane::Request;
}
