//! Suggests corrections and completions.

use skerry_dsl::{Query, SearchRequest, Suggester, Suggestion};
use skerry_model::ApiError;
use skerry_query::ShardContext;

pub fn suggest(request: &SearchRequest, _: Option<&Query>, _: &ShardContext) -> Result<Vec<Suggestion>, ApiError> {
    if request.suggest.is_empty() { Ok(Vec::new()) } else { Err(crate::illegal("Skerry does not support [suggest]")) }
}

pub fn merge(_: &[Suggester], found: Vec<Suggestion>) -> Vec<Suggestion> {
    found
}
