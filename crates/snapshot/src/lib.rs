//! Snapshot repositories, what they hold, and the policies that fill them.
//!
//! This crate knows a repository's layout and makes the decisions. The node brings the shards' files.

mod location;
mod options;
mod policy;
mod record;
mod repository;
mod restore;
#[cfg(test)]
mod tests;

pub use location::RepositorySettings;
pub use options::{RestoreOptions, TakeOptions};
pub use policy::{Attempt, Policy, PolicyStats, StoredPolicy};
pub use record::{
    Begun, ClusterContents, Ended, IndexContents, IndexSummary, ShardContents, ShardFailure, Snapshot, State,
    StoredFile, StoredStream, Tally,
};
pub use repository::{INTERRUPTED, Inventory, PART_BYTES, Repository};
pub use restore::{RestoredIndex, Selection};

fn invalid(reason: impl Into<String>) -> skerry_model::ApiError {
    skerry_model::ErrorKind::IllegalArgument.because(reason)
}

/// Parses a body into a type that refuses unknown keys by name.
fn parse<T: serde::de::DeserializeOwned>(json: &serde_json::Value) -> Result<T, skerry_model::ApiError> {
    T::deserialize(json).map_err(|error| skerry_model::ErrorKind::Parse.because(error.to_string()))
}
