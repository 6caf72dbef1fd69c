//! One shard copy's part in replication, as a state machine: [`ShardCopy`].
//!
//! The primary checks versions, logs, and streams its log to the followers. An entry is *committed* once it is
//! fsynced on every copy that *counts*: the in-sync set, and any copy on its way into it. Only committed entries
//! are indexed, and only by the primary, so a failover rolls back logs and never an index. Followers copy the
//! primary's segments, one manifest at a time.
//!
//! Every copy keeps the entries that its segments lack in memory: its *tail*. The tail answers version checks and
//! realtime GETs, and is all that a primary ever streams from. A follower that needs older entries takes a newer
//! manifest instead, so recovery, relocation and ordinary following are the same step.
//!
//! Messages may be lost, delayed or repeated. Time only decides when to try again or give up.

mod batch;
mod copy;
mod follower;
mod in_sync;
mod local;
mod policy;
mod primary;
mod progress;
mod protocol;
mod storage;
mod tail;
mod transfer;
mod versions;
mod waiters;

pub use batch::{Batch, Planned};
pub use copy::{Identity, Lookup, ShardCopy};
pub use policy::Policy;
pub use protocol::{Append, Effect, Message, Offer, Outcome, Refusal, Status, Ticket};
pub use storage::{CopyLog, Fault, Segments};
