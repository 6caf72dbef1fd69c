//! What a coordinator asks of the nodes that hold shard copies. A node acts on its own copies only, and never
//! passes a request on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use skerry_dsl::{Explanation, Hit, SearchRequest, SearchResponse};
use skerry_model::api::CopyStats;
use skerry_model::log::StoredDocument;
use skerry_model::{ApiError, IndexUuid, ShardId};
use skerry_search::{DocAddress, Ranked, ShardResult, ShardScope, Statistics};
use skerry_transport::{Call, Lane, Message};

use super::contexts::{ContextId, ContextRecord, Terms};
use crate::shards::{CopyDetails, MergeGoal, ShardError, ShardWrite, ShardWritten};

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
    MergeShards, "shards/merge" -> PerShard<()>;
    ClearCaches, "shards/clear_caches" -> PerShard<()>;
    DescribeCopies, "shards/details" -> Vec<(ShardId, CopyDetails)>;
    MeasureCopies, "shards/stats" -> Vec<CopyStats>;
    SearchShard, "search/whole" -> PerShard<SearchResponse>;
    QueryShards, "search/query" -> PerShard<ShardResult>;
    FetchHits, "search/fetch" -> PerShard<Vec<Hit>>;
    GatherStatistics, "search/statistics" -> PerShard<Statistics>;
    ExplainHit, "search/explain" -> PerShard<Option<(Explanation, Hit)>>;
    DescribeQuery, "search/describe" -> PerShard<String>;
    HoldShards, "contexts/hold" -> PerShard<()>;
    KeepRecord, "contexts/keep" -> Result<(), ApiError>;
    LoadRecord, "contexts/load" -> Option<ContextRecord>;
    AdvanceContext, "contexts/advance" -> ();
    ReleaseContexts, "contexts/release" -> u32;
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

#[derive(Serialize, Deserialize)]
pub(crate) struct DescribeCopies(pub BTreeSet<IndexUuid>);

/// Goes to the shards' primaries.
#[derive(Serialize, Deserialize)]
pub(crate) struct MergeShards(pub Vec<ShardId>, pub MergeGoal);

#[derive(Serialize, Deserialize)]
pub(crate) struct ClearCaches(pub Vec<ShardId>);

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
    /// Those of all the shards, to score with.
    pub statistics: Option<Arc<Statistics>>,
    /// Whose snapshots to search, rather than the newest, and a new time for which to keep them.
    pub context: Option<(ContextId, Option<Duration>)>,
    /// The start of what the client wrote, for the slow log.
    #[serde(default)]
    pub text: Bytes,
    #[serde(default)]
    pub opaque_id: Option<Arc<str>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SearchedShard {
    pub id: ShardId,
    pub index_name: String,
    /// Its place among the search's shards.
    pub ordinal: u32,
    pub scope: ShardScope,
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

#[derive(Serialize, Deserialize)]
pub(crate) struct GatherStatistics {
    pub search: Search,
    pub shards: Vec<SearchedShard>,
}

/// How the search's query scores one document, if the shard has it.
#[derive(Serialize, Deserialize)]
pub(crate) struct ExplainHit {
    pub search: Search,
    pub shard: SearchedShard,
    pub id: String,
}

/// The search's query as each shard plans it.
#[derive(Serialize, Deserialize)]
pub(crate) struct DescribeQuery {
    pub search: Search,
    pub shards: Vec<SearchedShard>,
}

/// Adds the newest snapshots of some shards to a context.
#[derive(Serialize, Deserialize)]
pub(crate) struct HoldShards {
    pub terms: Terms,
    pub shards: Vec<ShardId>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct KeepRecord(pub ContextRecord);

#[derive(Serialize, Deserialize)]
pub(crate) struct LoadRecord(pub ContextId);

/// Notes, in a context's record, that it was used: a new time to keep it for, and each shard's last hit by its ordinal.
#[derive(Serialize, Deserialize)]
pub(crate) struct AdvanceContext {
    pub context: ContextId,
    pub keep_alive: Option<Duration>,
    pub last_hits: BTreeMap<u32, Ranked>,
}

/// The reply is how many shards were released.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum ReleaseContexts {
    One(ContextId),
    /// Every scroll of one owner.
    Scrolls(Option<String>),
}
