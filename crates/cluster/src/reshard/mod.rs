//! Resharding: a new layout is built beside the old one, and takes its place in one write of the index's record.
//!
//! 1. *Build.* Each target's first primary makes its share of the sources' segments into its own.
//! 2. *Follow.* It pulls the sources' committed logs and logs its share of them, with its progress: [`Share`].
//! 3. *Seal.* Once every target has caught up, the record seals the sources. A source tells its targets where its
//!    log ends only when all its copies have that record, so from then on none serves a read or a write.
//! 4. *Switch.* Once every target has committed and serves those logs to their ends, the record names the new
//!    layout. If that takes too long the record lifts the seal instead, and following goes on.
//!
//! The old layout is whole until the switch, so a target that is lost is simply built again.

mod commands;
mod share;
mod steering;
#[cfg(test)]
mod tests;

pub(crate) use commands::abort;
pub use commands::{Plan, Report, ReshardCommand};
pub use share::{Collision, Pulled, Share, next_report};
pub(crate) use steering::Steering;
