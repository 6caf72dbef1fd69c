//! Where copies go, and which of them leads.

mod explain;

pub use explain::{Explanation, NodeVerdict, explain};
