//! Ingest pipelines: what happens to a document between its request and its shard. Nothing here does I/O.
//!
//! A [`Pipeline`] is compiled once from its JSON. [`ingest`] takes one document through the pipelines that apply to it,
//! and finds them, and the [`Plugin`]s that they use, in a [`Catalog`].

mod condition;
mod document;
mod options;
mod pipeline;
mod plugin;
mod processors;
mod regex;
mod run;
mod simulate;
mod template;
#[cfg(test)]
mod tests;

use skerry_model::{ApiError, ErrorKind};

pub use document::Metadata;
pub use pipeline::{Figures, Pipeline};
pub use plugin::Plugin;
pub use processors::grok_patterns;
pub use run::{Catalog, Event, IndexPipelines, NO_PIPELINE, ingest, no_such_pipeline};
pub use simulate::simulate;

type Result<T> = std::result::Result<T, ApiError>;
type Object = serde_json::Map<String, serde_json::Value>;

fn illegal(reason: impl Into<String>) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}
