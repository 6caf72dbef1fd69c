//! Aggregations over a shard's columns, and the merging of their results. Everything here blocks.
//!
//! A shard records its query's [`Matches`] and [`collect`]s them into [`Partials`], which the coordinator
//! [`reduce`]s. Collection runs over blocks of documents, in as many passes as it takes: an aggregation with many
//! buckets first finds those that it will keep, and only then computes what is within them.

mod cells;
mod collect;
mod format;
mod key;
mod matches;
mod partial;
mod reduce;
mod rounding;
mod sketch;
mod stats;

pub use collect::collect;
pub use matches::Matches;
pub use partial::Partials;
pub use reduce::reduce;

use skerry_model::{ApiError, ErrorKind};

type Result<T> = std::result::Result<T, ApiError>;

fn invalid(reason: impl Into<String>) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}
