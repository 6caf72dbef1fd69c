//! Collects, sorts, merges and fetches the hits of a search. Everything here blocks.
//!
//! A [`Selection`] says which documents of a shard match. [`find`] ranks and counts them, [`merge`] makes one page of
//! all the shards' rankings, and a [`Fetcher`] reads the hits on that page.

mod collector;
mod fetch;
mod find;
mod highlight;
mod limits;
mod merge;
mod rescore;
mod selection;
mod sort;
pub mod suggest;
mod top_hits;

pub use fetch::Fetcher;
pub use fetch::fields::stored_fields;
pub use find::{ShardHits, find};
pub use limits::check_limits;
pub use merge::{Page, merge};
pub use selection::Selection;
pub use sort::Ranked;
pub use top_hits::{BucketHits, TopHits};

fn illegal(reason: impl Into<String>) -> skerry_model::ApiError {
    skerry_model::ErrorKind::IllegalArgument.because(reason)
}
