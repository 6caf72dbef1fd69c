//! What shard copies measure about themselves.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::ShardId;

macro_rules! figures {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Sizes as they are now, and totals since the copy was opened. Those of several copies add up.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Figures {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl AddAssign for Figures {
            fn add_assign(&mut self, other: Self) {
                $(self.$name += other.$name;)*
            }
        }
    };
}

figures! {
    /// Documents that a search sees.
    docs,
    /// Documents that are deleted and still take room.
    deleted_docs,
    segments,
    store_bytes,
    log_operations,
    log_bytes,
    /// Entries of a primary's log that the follower furthest behind has not fsynced.
    replication_lag,
    index_total,
    /// The time that a primary took over batches of writes, until they were committed.
    index_micros,
    delete_total,
    noop_update_total,
    get_found_total,
    get_missing_total,
    get_micros,
    query_total,
    query_micros,
    /// Query phases that stopped early because nobody waited for them any more.
    query_cancelled_total,
    fetch_total,
    fetch_micros,
    /// Scrolls and points in time that hold the copy.
    open_contexts,
    /// Copies that are open and do not serve searches yet.
    recovering,
    refresh_total,
    refresh_micros,
    flush_total,
    flush_micros,
    merge_total,
    merge_micros,
    /// Of the log.
    fsync_total,
    fsync_micros,
    request_cache_hits,
    request_cache_misses,
}

impl Sum for Figures {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, figures| {
            sum += figures;
            sum
        })
    }
}

/// One node's copy of a shard.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyStats {
    pub shard: ShardId,
    pub figures: Figures,
}
