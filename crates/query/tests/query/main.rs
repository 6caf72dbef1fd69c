#![allow(clippy::unwrap_used)]

mod fast_paths;
mod model;
mod queries;
mod shard;
