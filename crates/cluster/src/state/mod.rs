//! What the master records and every node follows.

mod shard;

pub use shard::{CopyRecord, Primary, ShardChange, ShardRecord};
