//! What clients ask of a node and what it answers. REST and gRPC both translate to and from these types.

mod documents;
mod indices;
mod scope;
mod stats;

use std::time::Duration;

pub use documents::*;
pub use indices::*;
pub use scope::*;
pub use stats::*;

/// How long a write waits for its shard, unless it says otherwise.
pub const DEFAULT_WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a request waits for the master, or for the cluster to reach some state, unless it says otherwise.
pub const DEFAULT_ADMIN_TIMEOUT: Duration = Duration::from_secs(30);
