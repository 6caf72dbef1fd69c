//! Turns text into the terms that Skerry indexes and searches.
//!
//! An [`Analyzer`] is a chain: character filters, one tokenizer, then token filters. [`Analyzers`] builds an index's
//! chains from its settings, and a [`Schema`] knows which one each field uses.

mod analyzer;
mod built_in;
mod char_filters;
mod filters;
mod grams;
mod inspect;
mod params;
mod pattern;
mod registry;
mod schema;
mod standard;
mod stem;
mod stream;
#[cfg(test)]
mod tests;
mod text;
mod token;
mod tokenizers;

pub use analyzer::{Analyzer, Scratch};
pub use char_filters::html::strip_html;
pub use inspect::{Analysis, AnalyzeRequest, AnalyzedToken};
pub use registry::Analyzers;
pub use schema::Schema;
pub use token::{OwnedToken, Token};
