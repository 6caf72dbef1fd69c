//! Runs whole clusters in one thread, under faults drawn from a seed, and checks what they promise.
//!
//! Every decision is made by the state machines of `skerry-cluster`, as in a real node. This crate supplies what
//! surrounds them: clocks, disks, a network, the Kubernetes API, clients and an administrator. A seed decides
//! everything, so a failure can be replayed.

mod admin;
mod api;
mod check;
mod coverage;
mod disk;
mod faults;
mod network;
mod node;
mod request;
mod settle;
mod setup;
mod simulation;
#[cfg(test)]
mod tests;
mod workload;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use coverage::Coverage;
pub use world::Sabotage;

use simulation::Simulation;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Prints what happens.
    pub trace: bool,
    pub sabotage: Option<Sabotage>,
}

/// Runs one seed. The error is the first promise that was broken.
pub fn run(seed: u64, options: Options) -> Result<Coverage, String> {
    let story = || {
        let mut simulation = Simulation::drawn(seed, options);
        simulation.storm();
        simulation.settle();
        simulation.world.checker.coverage
    };
    catch_unwind(AssertUnwindSafe(story)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        text.unwrap_or("it panicked").to_owned()
    })
}
