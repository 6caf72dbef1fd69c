//! Turns text into the terms that Skerry indexes and searches.

mod analyzer;
mod registry;
mod schema;
mod standard;
mod token;

pub use analyzer::{Analyzer, Scratch};
pub use registry::Analyzers;
pub use schema::Schema;
pub use token::{OwnedToken, Token};
