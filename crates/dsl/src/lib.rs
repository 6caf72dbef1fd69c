//! A search as types: the request with its query, sorts and aggregations, and the response.

mod aggregation;
mod json;
mod minimum_should_match;
mod params;
mod query;
mod query_parser;
mod request;
mod response;
mod sort;
#[cfg(test)]
mod tests;

pub use aggregation::*;
pub use json::JsonOptions;
pub use minimum_should_match::MinimumShouldMatch;
pub use query::*;
pub use request::*;
pub use response::*;
pub use sort::*;
