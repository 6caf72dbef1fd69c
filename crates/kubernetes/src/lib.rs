//! Skerry's resource types, and the Lease and state store in the Kubernetes API.

mod search_state;
mod stores;

pub use search_state::{SearchState, SearchStateSpec};
pub use stores::stores;
