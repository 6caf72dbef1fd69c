//! A running node: drives the state machines and coordinates requests.

pub mod control;
mod coordinator;
mod identity;
mod node;
pub mod pools;
pub mod reports;
mod serving;
pub mod shards;
pub mod tasks;
pub mod templates;

pub use control::ControlConfig;
pub use coordinator::Resize;
pub use coordinator::{
    AliasAction, BackingChange, ByQuery, Change, Changed, Destination, IndexRoutes, NodeTasks, Permit, PlannedQuery,
    ResolvedNames, RolledOver, Rollover, RolloverCondition, SearchRoutes, StreamDescription,
};
pub use node::{Node, NodeConfig};
pub use skerry_transport::{Network, Tls};
