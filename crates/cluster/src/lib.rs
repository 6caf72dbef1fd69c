//! Cluster state, election, placement and replication as pure state machines.
//!
//! Nothing here reads a clock, a socket or a disk. Events and the time go in, and effects come out for a driver
//! to perform: a real node, or the simulator.

pub mod command;
pub mod control;
pub mod placement;
pub mod replication;
pub mod reshard;
pub mod state;
pub mod store;
pub mod time;
