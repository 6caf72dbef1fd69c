//! Finds and scores the documents that a query matches in a shard. Everything here blocks.
//!
//! A [`Plan`] is a query made concrete for one shard. It gives [`Matches`] for each segment, a [`Batch`] at a time.

mod bits;
mod bm25;
pub mod columns;
mod matches;
mod plan;
pub mod scalar;
mod scorer;
mod shard;
mod sought;
mod statistics;

pub use bits::Bits;
pub use matches::Matches;
pub use plan::Plan;
pub use scorer::{Batch, Doc, END, MAX_WINDOW, NO_FLOOR, NO_MATCH, Window};
pub use shard::{DocAddress, Interrupt, ShardContext};
pub use sought::{Sought, Word, sought_words};
pub use statistics::Statistics;
