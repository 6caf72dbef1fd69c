//! Runs Skerry clusters on Kubernetes.
//!
//! `cluster`, `index` and `config` each follow one kind of resource. A pass over a resource observes, plans with pure
//! functions, applies steps that are safe to repeat, and says in the status how far the resource is from its spec. So
//! the operator may die at any point, and the next pass goes on from what it finds.

mod admin;
mod cluster;
mod conditions;
mod config;
mod context;
mod controller;
mod directory;
mod drift;
mod election;
mod index;
mod monitoring;

pub use context::Settings;
pub use controller::run;
