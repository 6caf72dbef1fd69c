//! Depends on every library, so that building one crate beside it reuses the whole workspace's build.
