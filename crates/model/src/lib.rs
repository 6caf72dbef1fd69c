//! Skerry's names, mappings, requests and answers, as types. Nothing here does I/O.

pub mod error;
pub mod ids;
pub mod log;
pub mod manifest;
pub mod routing;
pub mod write;

pub use error::{ApiError, ErrorKind};
pub use ids::*;
