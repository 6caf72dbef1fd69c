//! A running node: drives the state machines and coordinates requests.

pub mod control;
mod node;
pub mod pools;
pub mod reports;
pub mod shards;

pub use control::ControlConfig;
pub use node::{Node, NodeConfig};
pub use skerry_transport::{Network, Tls};
