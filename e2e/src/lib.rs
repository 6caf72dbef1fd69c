//! What the tests on a real Kubernetes share. They drive it as a user does, with `kubectl` and `helm`, and any step
//! that goes wrong panics. `e2e/README.md` says how to run them.

pub mod browser;
mod cluster;
mod connection;
mod faults;
mod history;
pub mod operator;
mod processes;
mod s3;
mod tools;

pub use cluster::Cluster;
pub use connection::{Connection, ShardCopy};
pub use faults::Faults;
pub use history::{History, Load};
pub use processes::{ADMIN, Processes};
pub use s3::ObjectStorage;
pub use tools::{command, free_addresses, is_long_run, run, setting, try_run, wait_for};
