//! Finds and scores the documents that a query matches in a shard. Everything here blocks.
//!
//! A query is translated into clauses by the shard's mapping, and those become a [`Plan`] by its statistics. That
//! gives [`Matches`] for each segment, a [`Batch`] at a time.

mod automaton;
mod bits;
mod bm25;
mod cache;
mod clause;
pub mod columns;
mod functions;
mod geo;
mod matches;
mod plan;
pub mod scalar;
mod scorer;
mod shard;
mod sought;
mod statistics;
mod translate;

pub use automaton::{Fuzzy, Pattern};
pub use bits::Bits;
pub use cache::{FilterCacheFigures, clear_filter_cache, filter_cache_figures};
pub use matches::Matches;
pub use plan::Plan;
pub use scorer::{Batch, Doc, END, MAX_WINDOW, NO_FLOOR, NO_MATCH, Window};
pub use shard::{DocAddress, Interrupt, ShardContext};
pub use sought::{Sought, Word, sought_words};
pub use statistics::Statistics;
