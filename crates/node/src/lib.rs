//! A running node: drives the state machines and coordinates requests.

pub mod control;
mod coordinator;
mod identity;
mod ingest;
mod lifecycle;
mod node;
pub mod pools;
pub mod reports;
mod repositories;
mod serving;
pub mod shards;
pub mod tasks;
pub mod templates;
pub mod vitals;

pub use control::ControlConfig;
pub use coordinator::{
    AliasAction, BackingChange, ByQuery, Change, Changed, Destination, IndexRoutes, NodeTasks, Permit, PlannedQuery,
    ResolvedNames, RolledOver, Rollover, RolloverCondition, SearchRoutes, StreamDescription,
};
pub use coordinator::{NodeAnswer, Resize, Restored};
pub use node::{Node, NodeConfig, request_span};
pub use skerry_ingest::grok_patterns;
pub use skerry_transport::{Network, Tls};
