//! The results of searches without hits, which dashboards repeat. One cache serves the whole node.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use skerry_analysis::Schema;
use skerry_engine::Snapshot;
use skerry_model::api::Figures;
use skerry_model::{ApiError, ShardId};
use skerry_search::ShardResult;

use super::search::OpenShard;

const MAX_BYTES: u64 = 16 << 20;
const EXPECTED_ENTRIES: usize = 512;
/// What an entry takes apart from its request and its result.
const ENTRY_OVERHEAD_BYTES: usize = 512;

pub(super) struct ResultCache(Cache<Key, Entry, BySize>);

/// A shard, and all that it was told, encoded.
type Key = (ShardId, Vec<u8>);

/// It answers only for the very snapshot and schema that it was computed from, so a refresh outdates it at once.
#[derive(Clone)]
struct Entry {
    snapshot: Weak<Snapshot>,
    schema: Weak<Schema>,
    result: Bytes,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Key, Entry> for BySize {
    fn weight(&self, (_, request): &Key, entry: &Entry) -> u64 {
        (ENTRY_OVERHEAD_BYTES + request.len() + entry.result.len()) as u64
    }
}

impl ResultCache {
    pub fn new() -> Self {
        Self(Cache::with_weighter(EXPECTED_ENTRIES, MAX_BYTES, BySize))
    }

    pub fn forget(&self, shards: &[ShardId]) {
        self.0.retain(|(shard, _), _| !shards.contains(shard));
    }

    /// Counts a hit or a miss in `figures`.
    pub fn answer(
        &self,
        open: &OpenShard,
        figures: &mut Figures,
        query: impl FnOnce() -> Result<ShardResult, ApiError>,
    ) -> Result<ShardResult, ApiError> {
        let Some(key) = key_of(open) else { return query() };
        let (snapshot, schema) = (Arc::downgrade(&open.reader.snapshot), Arc::downgrade(&open.reader.schema));
        let current = self.0.get(&key).filter(|entry| entry.snapshot.ptr_eq(&snapshot) && entry.schema.ptr_eq(&schema));
        if let Some(result) = current.and_then(|entry| rmp_serde::from_slice(&entry.result).ok()) {
            figures.request_cache_hits += 1;
            return Ok(result);
        }
        figures.request_cache_misses += 1;
        let result = query()?;
        if let Some(encoded) = rmp_serde::to_vec(&result).ok().filter(|_| !result.timed_out) {
            self.0.insert(key, Entry { snapshot, schema, result: encoded.into_boxed_slice().into() });
        }
        Ok(result)
    }
}

/// `None` for a search that is not to be cached.
fn key_of(OpenShard { search, shard, reader }: &OpenShard) -> Option<Key> {
    let request = &search.request;
    let by_default = || reader.schema.settings.text("index.requests.cache.enable") != Some("false");
    if request.size > 0
        || search.statistics.is_some()
        || search.context.is_some()
        || !request.request_cache.unwrap_or_else(by_default)
    {
        return None;
    }
    let encoded = rmp_serde::to_vec(&(request, shard)).ok()?;
    // The time may be named in a query, an aggregation or an alias's filter. Any text that could name it is enough.
    let may_vary = ["now", "Random"].iter().any(|word| memchr::memmem::find(&encoded, word.as_bytes()).is_some());
    (!may_vary).then_some((shard.id, encoded))
}
