//! Marks the words that a query looks for.

use serde_json::Value;
use skerry_dsl::{Highlight, Query};
use skerry_model::ApiError;
use skerry_query::ShardContext;

pub(crate) struct Highlighters<'a>(&'a [Highlight]);

impl<'a> Highlighters<'a> {
    pub fn new(options: &[Highlight], _: Option<&Query>, _: &ShardContext<'a>) -> Result<Self, ApiError> {
        if options.is_empty() { Ok(Self(&[])) } else { Err(crate::illegal("Skerry does not support [highlight]")) }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn highlight(&self, _: &Value, _: &Value, _: &str) -> Result<Vec<(String, Vec<String>)>, ApiError> {
        Ok(Vec::new())
    }
}
