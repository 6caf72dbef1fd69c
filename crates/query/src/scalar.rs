//! The literals of requests.

use std::borrow::Cow;

use serde_json::Value;

/// A literal as a term: numbers and booleans are taken as they were written.
pub fn literal_text(literal: &Value) -> Cow<'_, str> {
    literal.as_str().map_or_else(|| literal.to_string().into(), Cow::Borrowed)
}
