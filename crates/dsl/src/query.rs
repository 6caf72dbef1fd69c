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
    /// `_name`, by which a hit says that it matched this clause.
    pub name: Option<String>,
}

/// How a document got its score, or why it does not match.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub is_match: bool,
    pub value: f32,
    pub description: String,
    pub details: Vec<Explanation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NestedQuery {
    pub path: String,
    pub query: Box<Query>,
    pub score_mode: NestedScoreMode,
    pub ignore_unmapped: bool,
    pub inner_hits: Option<Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum NestedScoreMode {
    #[default]
    Avg,
    Max,
    Min,
    Sum,
    None,
}

/// The parameters of a search's URL that make a query: `q`, and those that say how to read it.
#[derive(Clone, Copy, Debug, Default)]
pub struct UrlQuery<'a> {
    pub q: &'a str,
    pub df: Option<&'a str>,
    pub default_operator: Option<&'a str>,
    pub analyzer: Option<&'a str>,
    pub lenient: Option<bool>,
    pub analyze_wildcard: bool,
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
    Nested(NestedQuery),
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
        Self { kind, boost: 1.0, name: None }
    }
}

impl Default for Query {
    fn default() -> Self {
        QueryKind::MatchAll.into()
    }
}

impl Query {
    /// The queries directly inside this one.
    pub fn children(&self) -> Vec<&Query> {
        match &self.kind {
            QueryKind::Bool(BoolQuery { must, filter, should, must_not, .. }) => {
                [must, filter, should, must_not].into_iter().flatten().collect()
            }
            QueryKind::Nested(nested) => vec![&nested.query],
            _ => Vec::new(),
        }
    }

    /// Each query that has a `_name`, with that name. Those inside `nested` name nested documents, and are left out.
    pub fn named(&self) -> Vec<(&str, &Query)> {
        let inner = if matches!(self.kind, QueryKind::Nested(_)) { Vec::new() } else { self.children() };
        let own = self.name.as_deref().map(|name| (name, self));
        inner.into_iter().flat_map(Query::named).chain(own).collect()
    }

    pub fn from_url(_params: UrlQuery) -> Result<Self, ApiError> {
        todo!()
    }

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
