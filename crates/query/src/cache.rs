//! The node's cache of filters that are costly to work out and come more than once.
//!
//! An entry is about one segment, which never changes, and includes its deleted documents. So none is ever stale.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use skerry_engine::Segment;

use crate::bits::Bits;
use crate::clause::Filter;
use crate::scorer::Doc;

const CAPACITY_BYTES: u64 = 32 << 20;
const ENTRY_OVERHEAD_BYTES: u64 = 96;
/// How many filters are remembered as having come once.
const SIGHTINGS: usize = 8192;
/// A smaller segment is searched about as quickly as the cache is, and is soon merged away.
const MIN_SEGMENT_DOCS: Doc = 2048;

/// A keyed digest of a filter and a segment's name, too long for two to be equal by chance or by design.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key([u64; 2]);

#[derive(Clone)]
struct BySize;

impl Weighter<Key, Arc<Bits>> for BySize {
    fn weight(&self, _: &Key, bits: &Arc<Bits>) -> u64 {
        ENTRY_OVERHEAD_BYTES + bits.size_bytes() as u64
    }
}

struct FilterCache {
    hashers: [RandomState; 2],
    sighted: Cache<Key, ()>,
    matches: Cache<Key, Arc<Bits>, BySize>,
    hits: AtomicU64,
    misses: AtomicU64,
}

static CACHE: LazyLock<FilterCache> = LazyLock::new(|| FilterCache {
    hashers: Default::default(),
    sighted: Cache::new(SIGHTINGS),
    // With few items expected the cache has few parts, each large enough for the bits of a large segment.
    matches: Cache::with_weighter(128, CAPACITY_BYTES, BySize),
    hits: AtomicU64::new(0),
    misses: AtomicU64::new(0),
});

pub enum Lookup {
    Found(Arc<Bits>),
    /// It has come before, so its matches are worth keeping.
    Wanted(Key),
    Unwanted,
}

pub fn look_up(filter: &Filter, segment: &Segment) -> Lookup {
    if segment.max_doc() < MIN_SEGMENT_DOCS {
        return Lookup::Unwanted;
    }
    let key = Key(CACHE.hashers.each_ref().map(|hasher| hasher.hash_one((segment.name(), filter))));
    if let Some(bits) = CACHE.matches.get(&key) {
        CACHE.hits.fetch_add(1, Relaxed);
        return Lookup::Found(bits);
    }
    CACHE.misses.fetch_add(1, Relaxed);
    if CACHE.sighted.remove(&key).is_some() {
        return Lookup::Wanted(key);
    }
    CACHE.sighted.insert(key, ());
    Lookup::Unwanted
}

pub fn keep(key: Key, bits: Arc<Bits>) {
    CACHE.matches.insert(key, bits);
}

/// Of every index, since a key does not tell which it is about.
pub fn clear_filter_cache() {
    CACHE.matches.clear();
}

/// Each filter is looked up once for each segment.
#[derive(Clone, Copy, Debug)]
pub struct FilterCacheFigures {
    pub hits: u64,
    pub misses: u64,
    pub bytes: u64,
}

pub fn filter_cache_figures() -> FilterCacheFigures {
    FilterCacheFigures {
        hits: CACHE.hits.load(Relaxed),
        misses: CACHE.misses.load(Relaxed),
        bytes: CACHE.matches.weight(),
    }
}
