//! Skerry's names, mappings, requests and answers, as types. Nothing here does I/O.

pub mod alias;
pub mod api;
pub mod dates;
pub mod document;
pub mod error;
pub mod geo;
pub mod ids;
pub mod json;
pub mod log;
pub mod manifest;
pub mod mapping;
pub mod memory;
pub mod names;
pub mod routing;
pub mod settings;
mod source;
pub mod units;
pub mod write;

pub use error::{ApiError, ErrorKind};
pub use ids::*;
