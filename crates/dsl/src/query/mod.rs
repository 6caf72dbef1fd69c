//! The query DSL. Literals stay JSON scalars, since only a shard's mapping can say what they mean.

mod compound;
mod functions;
mod geo;
mod like;
mod minimum_should_match;
mod parser;
mod terms;
#[cfg(test)]
mod tests;
mod text;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::{ApiError, ErrorKind};

pub use self::compound::*;
pub use self::functions::*;
pub use self::geo::*;
pub use self::like::*;
pub use self::minimum_should_match::MinimumShouldMatch;
pub use self::terms::*;
pub use self::text::*;

/// How deep compound queries may nest.
pub const MAX_QUERY_DEPTH: usize = 30;
/// How many clauses a query may have, counting each word of a `match` in each of its fields.
pub const MAX_CLAUSES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub kind: QueryKind,
    /// Multiplies the score.
    pub boost: f32,
    /// `_name`, by which a hit says that it matched this clause.
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum QueryKind {
    MatchAll,
    MatchNone,
    Match(Box<MatchQuery>),
    MultiMatch(Box<MultiMatchQuery>),
    QueryString(Box<QueryStringQuery>),
    MoreLikeThis(Box<MoreLikeThisQuery>),
    Term {
        field: String,
        value: Value,
    },
    Terms {
        field: String,
        values: Vec<Value>,
    },
    /// Becomes `Terms` before it reaches a shard.
    TermsLookup(Box<TermsLookup>),
    TermsSet(Box<TermsSetQuery>),
    Pattern(PatternQuery),
    Fuzzy(FuzzyQuery),
    Range(Box<RangeQuery>),
    Exists {
        field: String,
    },
    Ids(Vec<String>),
    Geo(GeoQuery),
    Bool(BoolQuery),
    DisMax {
        queries: Vec<Query>,
        tie_breaker: f32,
    },
    Boosting {
        positive: Box<Query>,
        negative: Box<Query>,
        negative_boost: f32,
    },
    ConstantScore(Box<Query>),
    Nested(Box<NestedQuery>),
    FunctionScore(Box<FunctionScoreQuery>),
    RankFeature {
        field: String,
        curve: FeatureCurve,
    },
    DistanceFeature(Box<DistanceFeatureQuery>),
}

/// How a document got its score, or why it does not match.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub is_match: bool,
    pub value: f32,
    pub description: String,
    pub details: Vec<Explanation>,
}

impl Explanation {
    /// Of a match.
    pub fn of(value: f32, description: impl Into<String>, details: Vec<Self>) -> Self {
        Self { is_match: true, value, description: description.into(), details }
    }

    pub fn no_match(description: impl Into<String>, details: Vec<Self>) -> Self {
        Self { is_match: false, ..Self::of(0.0, description, details) }
    }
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

/// Lists the queries directly inside another, by shared or by mutable reference.
macro_rules! children {
    ($kind:expr, $iter:ident, $($borrow:tt)+) => {
        match $kind {
            QueryKind::Bool(BoolQuery { must, filter, should, must_not, .. }) => {
                [must, filter, should, must_not].into_iter().flatten().collect()
            }
            QueryKind::DisMax { queries, .. } => queries.$iter().collect(),
            QueryKind::Boosting { positive, negative, .. } => vec![positive, negative],
            QueryKind::ConstantScore(filter) => vec![filter],
            QueryKind::Nested(nested) => vec![$($borrow)+ nested.query],
            QueryKind::FunctionScore(scored) => {
                let filters = scored.functions.$iter().flat_map(|function| $($borrow)+ function.filter);
                filters.chain([$($borrow)+ scored.query]).collect()
            }
            _ => Vec::new(),
        }
    };
}

impl Query {
    /// The queries directly inside this one.
    pub fn children(&self) -> Vec<&Query> {
        children!(&self.kind, iter, &)
    }

    pub fn children_mut(&mut self) -> Vec<&mut Query> {
        children!(&mut self.kind, iter_mut, &mut)
    }

    /// Each query that has a `_name`, with that name. Those inside `nested` name nested documents, and are left out.
    pub fn named(&self) -> Vec<(&str, &Query)> {
        let inner = if matches!(self.kind, QueryKind::Nested(_)) { Vec::new() } else { self.children() };
        let own = self.name.as_deref().map(|name| (name, self));
        inner.into_iter().flat_map(Query::named).chain(own).collect()
    }

    /// What a `nested` query has under `inner_hits`.
    pub(crate) fn with_inner_hits(&self) -> Option<(&NestedQuery, &Value)> {
        let QueryKind::Nested(nested) = &self.kind else { return None };
        Some((nested, nested.inner_hits.as_ref()?))
    }

    /// Whether it names documents that must be fetched before a shard can run it.
    pub fn has_lookups(&self) -> bool {
        match &self.kind {
            QueryKind::TermsLookup(_) => true,
            QueryKind::MoreLikeThis(query) => {
                query.like.iter().chain(&query.unlike).any(|example| matches!(example, Example::Stored(_)))
            }
            _ => self.children().into_iter().any(Query::has_lookups),
        }
    }

    /// Checks what holds of every query, however it was built.
    pub(crate) fn validate(&self, depth: usize) -> Result<(), ApiError> {
        check_depth(depth)?;
        check_boost("boost", self.boost)?;
        match &self.kind {
            QueryKind::DisMax { tie_breaker, .. } => check_tie_breaker(Some(*tie_breaker))?,
            QueryKind::MultiMatch(query) => query.validate()?,
            QueryKind::Geo(query) => query.shape.validate()?,
            QueryKind::QueryString(query) => query.fields.validate()?,
            QueryKind::Boosting { negative_boost, .. } => check_boost("negative_boost", *negative_boost)?,
            _ => {}
        }
        self.children().into_iter().try_for_each(|child| child.validate(depth + 1))
    }
}

fn invalid(reason: impl Into<String>) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}

fn check_depth(depth: usize) -> Result<(), ApiError> {
    if depth > MAX_QUERY_DEPTH {
        return Err(invalid(format!("the query is nested deeper than the limit of [{MAX_QUERY_DEPTH}]")));
    }
    Ok(())
}

fn check_boost(name: &str, boost: f32) -> Result<(), ApiError> {
    if boost >= 0.0 && boost.is_finite() {
        return Ok(());
    }
    Err(invalid(format!("[{name}] must be finite and not negative, found [{boost}]")))
}

fn check_tie_breaker(tie_breaker: Option<f32>) -> Result<(), ApiError> {
    match tie_breaker {
        Some(found) if !(0.0..=1.0).contains(&found) => {
            Err(invalid(format!("[tie_breaker] must be from 0 to 1, found [{found}]")))
        }
        _ => Ok(()),
    }
}
