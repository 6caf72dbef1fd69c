//! The phases of a search: the query of each shard, the merge of their results, and the fetch of one page.

mod fetch;
mod merge;
mod query;

pub use fetch::{explain, fetch};
pub use merge::{Merged, merge};
pub use query::{ShardResult, ShardScope, query_shard};
pub use skerry_hits::{Ranked, stored_fields};
pub use skerry_query::{
    DocAddress, Interrupt, Plan, ShardContext, Statistics, clear_filter_cache, filter_cache_figures,
};
