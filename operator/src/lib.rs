//! Runs Skerry clusters on Kubernetes.
//!
//! Each pass over a `SearchCluster` has four steps, and keeps nothing for the next pass:
//!
//! 1. `observe` reads its objects, and asks the cluster who has joined it.
//! 2. `plan` compares them with what `objects` wants, and returns the steps to take or the reason to take none.
//! 3. `apply` takes the steps. Each is safe to repeat.
//! 4. `status` says how far the cluster is from its spec.

mod apply;
mod certificates;
mod controller;
mod credentials;
mod drift;
mod events;
#[cfg(test)]
mod fixtures;
mod names;
mod objects;
mod observe;
mod plan;
mod refusal;
mod report;
mod status;

pub use controller::{Settings, run};
