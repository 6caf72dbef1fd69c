//! The query DSL. Literals stay JSON scalars, since only a shard's mapping can say what they mean.

use std::ops::Bound;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::MinimumShouldMatch;
use skerry_model::{ApiError, ErrorKind};

/// How deep compound queries may nest.
pub const MAX_QUERY_DEPTH: usize = 30;
/// How many clauses a query may have, counting each word of a `match`.
pub const MAX_CLAUSES: usize = 4096;
/// How many values a `terms` or `ids` query may list.
pub const MAX_TERMS: usize = 65_536;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub kind: QueryKind,
    /// Multiplies the score.
    pub boost: f32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum QueryKind {
    MatchAll,
    MatchNone,
    Match(MatchQuery),
    MatchPhrase(PhraseQuery),
    Term { field: String, value: Value },
    Terms { field: String, values: Vec<Value> },
    Range(RangeQuery),
    Exists { field: String },
    Ids(Vec<String>),
    Bool(BoolQuery),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MatchQuery {
    pub field: String,
    pub query: Value,
    pub operator: Operator,
    pub minimum_should_match: Option<MinimumShouldMatch>,
    pub analyzer: Option<String>,
    pub zero_terms: ZeroTerms,
    /// A value that does not fit the field matches nothing, instead of failing the search.
    pub lenient: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PhraseQuery {
    pub field: String,
    pub query: Value,
    pub slop: u32,
    pub analyzer: Option<String>,
    pub zero_terms: ZeroTerms,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    #[default]
    Or,
    And,
}

/// What matches when analysis leaves no words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ZeroTerms {
    #[default]
    None,
    All,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RangeQuery {
    pub field: String,
    pub lower: Bound<Value>,
    pub upper: Bound<Value>,
    pub format: Option<String>,
    pub time_zone: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BoolQuery {
    pub must: Vec<Query>,
    pub filter: Vec<Query>,
    pub should: Vec<Query>,
    pub must_not: Vec<Query>,
    pub minimum_should_match: Option<MinimumShouldMatch>,
}

impl From<QueryKind> for Query {
    fn from(kind: QueryKind) -> Self {
        Self { kind, boost: 1.0 }
    }
}

impl Default for Query {
    fn default() -> Self {
        QueryKind::MatchAll.into()
    }
}

impl Query {
    pub(super) fn validate(&self, depth: usize) -> Result<(), ApiError> {
        let refuse = |reason: String| Err(ErrorKind::IllegalArgument.because(reason));
        if depth > MAX_QUERY_DEPTH {
            return refuse(format!("the query is nested deeper than the limit of [{MAX_QUERY_DEPTH}]"));
        }
        if !(self.boost >= 0.0 && self.boost.is_finite()) {
            return refuse(format!("[boost] must be finite and not negative, found [{}]", self.boost));
        }
        let values = match &self.kind {
            QueryKind::Terms { values, .. } => values.len(),
            QueryKind::Ids(ids) => ids.len(),
            QueryKind::Bool(BoolQuery { must, filter, should, must_not, .. }) => {
                let mut clauses = [must, filter, should, must_not].into_iter().flatten();
                return clauses.try_for_each(|clause| clause.validate(depth + 1));
            }
            _ => 0,
        };
        if values > MAX_TERMS {
            return refuse(format!(
                "The number of terms [{values}] used in the Terms Query request has exceeded the allowed maximum of \
                 [{MAX_TERMS}]"
            ));
        }
        Ok(())
    }
}
