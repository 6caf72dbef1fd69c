//! A search as types: the request with its query, sorts and aggregations, and the response.

mod aggregation;
mod decimal;
mod fetch;
mod highlight;
mod json;
mod params;
mod query;
mod request;
mod rescore;
mod response;
mod sort;
mod suggest;
#[cfg(test)]
mod tests;

pub use aggregation::*;
pub use decimal::{DecimalFormat, java_double};
pub use fetch::*;
pub use highlight::*;
pub use json::JsonOptions;
pub use query::*;
pub use request::*;
pub use rescore::*;
pub use response::*;
pub use sort::*;
pub use suggest::*;
