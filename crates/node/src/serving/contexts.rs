//! The snapshots that scrolls and points in time keep.
//!
//! Each node that has some of a context's shards holds their snapshots, whatever then becomes of the copies. One of
//! those nodes, the *home*, also keeps the context's record, so that any node can coordinate its next search.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use skerry_dsl::TotalHits;
use skerry_model::{ApiError, ErrorKind, IndexUuid, NodeId, ShardId};

use super::calls::{AdvanceContext, ReleaseContexts, Search, SearchedShard};

/// Random, so that it cannot be guessed.
pub(crate) type ContextId = uuid::Uuid;

/// What every node of a context knows about it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub id: ContextId,
    pub owner: Option<String>,
    pub is_scroll: bool,
    /// How long it is kept after each use.
    pub keep_alive: Duration,
    /// How many of its kind a node may have.
    pub max_open: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ContextRecord {
    pub terms: Terms,
    /// The indices, aliases and data streams that it was opened on, which its user must still be allowed to read.
    pub names: Arc<Vec<String>>,
    pub shards: Vec<SearchedShard>,
    /// By ordinal: the node that holds each shard, or why none does.
    pub holders: Arc<HashMap<u32, Result<NodeId, ApiError>>>,
    pub scroll: Option<Scroll>,
}

/// What stays the same from one page of a scroll to the next.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Scroll {
    pub search: Search,
    pub allow_partial_results: bool,
    pub total: Option<TotalHits>,
    pub max_score: Option<f32>,
}

pub(super) struct Contexts<T>(HashMap<ContextId, Context<T>>);

struct Context<T> {
    terms: Terms,
    last_used: Instant,
    shards: HashMap<ShardId, T>,
    record: Option<ContextRecord>,
}

pub(crate) fn missing() -> ApiError {
    ErrorKind::SearchContextMissing
        .because("No search context found: it has expired or was cleared, or its node or its index is gone")
}

impl<T: Clone> Contexts<T> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    pub fn holding(&self, shard: ShardId) -> usize {
        self.0.values().filter(|context| context.shards.contains_key(&shard)).count()
    }

    pub fn hold(&mut self, terms: &Terms, shard: ShardId, reader: T, now: Instant) -> Result<(), ApiError> {
        self.open(terms, now)?.shards.insert(shard, reader);
        Ok(())
    }

    pub fn keep(&mut self, record: ContextRecord, now: Instant) -> Result<(), ApiError> {
        let context = self.open(&record.terms, now)?;
        (context.record, context.last_used) = (Some(record), now);
        Ok(())
    }

    fn open(&mut self, terms: &Terms, now: Instant) -> Result<&mut Context<T>, ApiError> {
        let alike = self.0.values().filter(|other| other.terms.is_scroll == terms.is_scroll && other.is_alive(now));
        if !self.0.contains_key(&terms.id) && alike.count() >= terms.max_open as usize {
            let (kind, limit) = (if terms.is_scroll { "scroll" } else { "pit" }, terms.max_open);
            return Err(ErrorKind::Rejected.because(format!(
                "Trying to create too many {kind} contexts. Must be less than or equal to: [{limit}]. Close those that \
                 are done, or change the [search.max_open_{kind}_context] setting."
            )));
        }
        let new = || Context { terms: terms.clone(), last_used: now, shards: HashMap::new(), record: None };
        Ok(self.0.entry(terms.id).or_insert_with(new))
    }

    fn touch(&mut self, id: ContextId, keep_alive: Option<Duration>, now: Instant) -> Option<&mut Context<T>> {
        let context = self.0.get_mut(&id).filter(|context| context.is_alive(now))?;
        (context.last_used, context.terms.keep_alive) = (now, keep_alive.unwrap_or(context.terms.keep_alive));
        Some(context)
    }

    pub fn reader(
        &mut self,
        id: ContextId,
        shard: ShardId,
        keep_alive: Option<Duration>,
        now: Instant,
    ) -> Result<T, ApiError> {
        self.touch(id, keep_alive, now).and_then(|context| context.shards.get(&shard).cloned()).ok_or_else(missing)
    }

    pub fn record(&mut self, id: ContextId, now: Instant) -> Option<ContextRecord> {
        self.touch(id, None, now)?.record.clone()
    }

    pub fn advance(&mut self, mut call: AdvanceContext, now: Instant) {
        let record = self.touch(call.context, call.keep_alive, now).and_then(|context| context.record.as_mut());
        for shard in record.into_iter().flat_map(|record| &mut record.shards) {
            shard.scope.after = call.last_hits.remove(&shard.ordinal).or(shard.scope.after.take());
        }
    }

    /// Returns the snapshots, which are best dropped without a lock held.
    pub fn release(&mut self, which: &ReleaseContexts) -> Vec<T> {
        self.remove(|context| match which {
            ReleaseContexts::One(id) => context.terms.id == *id,
            ReleaseContexts::Scrolls(owner) => context.terms.is_scroll && context.terms.owner == *owner,
        })
    }

    /// Releases what has not been used in time, and the shards of indices that are gone.
    pub fn expire(&mut self, now: Instant, is_deleted: impl Fn(IndexUuid) -> bool) -> Vec<T> {
        let mut released = self.remove(|context| !context.is_alive(now));
        for context in self.0.values_mut() {
            released.extend(context.shards.extract_if(|shard, _| is_deleted(shard.index)).map(|(_, reader)| reader));
        }
        released
    }

    fn remove(&mut self, is_unwanted: impl Fn(&Context<T>) -> bool) -> Vec<T> {
        self.0
            .extract_if(|_, context| is_unwanted(context))
            .flat_map(|(_, context)| context.shards.into_values())
            .collect()
    }
}

impl<T> Context<T> {
    fn is_alive(&self, now: Instant) -> bool {
        now.duration_since(self.last_used) <= self.terms.keep_alive.max(MIN_KEEP_ALIVE)
    }
}

/// A context that is asked to live for a moment must still outlast its own first search.
const MIN_KEEP_ALIVE: Duration = Duration::from_secs(1);
