//! Translates typed queries. The decoder has already bounded their depth.

use std::ops::Bound;

use serde_json::Value;
use skerry_dsl::{BoolQuery, MatchQuery, Operator, PhraseQuery, Query, QueryKind, RangeQuery};
use skerry_model::ApiError;
use skerry_model::api::invalid_request;
use skerry_proto::v1;
use skerry_proto::v1::query::Kind;
use skerry_proto::v1::range_query::{Lower, Upper};

use super::convert;

pub fn query(given: v1::Query) -> Result<Query, ApiError> {
    let mut query = given.kind.map_or_else(|| Ok(Query::default()), unboosted)?;
    query.boost *= given.boost.unwrap_or(1.0);
    Ok(query)
}

fn unboosted(kind: Kind) -> Result<Query, ApiError> {
    Ok(Query::from(match kind {
        Kind::Json(text) => return Query::parse(&convert::json("json", &text)?),
        Kind::MatchAll(_) => QueryKind::MatchAll,
        Kind::Match(given) => QueryKind::Match(match_query(given)?),
        Kind::MatchPhrase(v1::MatchPhraseQuery { field, query, slop, analyzer }) => {
            let (field, query) = (named(field)?, query.into());
            QueryKind::MatchPhrase(PhraseQuery { field, query, slop, analyzer, ..PhraseQuery::default() })
        }
        Kind::Term(given) => QueryKind::Term { field: named(given.field)?, value: given.value.into() },
        Kind::Terms(given) => {
            QueryKind::Terms { field: named(given.field)?, values: given.values.into_iter().map(Value::from).collect() }
        }
        Kind::Range(given) => QueryKind::Range(range(given)?),
        Kind::Exists(given) => QueryKind::Exists { field: named(given.field)? },
        Kind::Ids(given) => QueryKind::Ids(given.values),
        Kind::Bool(given) => QueryKind::Bool(bool_query(given)?),
    }))
}

/// A field that was left out would otherwise match nothing, without a word.
pub fn named(field: String) -> Result<String, ApiError> {
    Some(field).filter(|name| !name.is_empty()).ok_or_else(|| invalid_request("field is missing"))
}

fn match_query(given: v1::MatchQuery) -> Result<MatchQuery, ApiError> {
    Ok(MatchQuery {
        field: named(given.field)?,
        query: given.query.into(),
        operator: match convert::known("operator", given.operator)? {
            v1::Operator::Unspecified | v1::Operator::Or => Operator::Or,
            v1::Operator::And => Operator::And,
        },
        minimum_should_match: convert::parsed(&given.minimum_should_match)?,
        analyzer: given.analyzer,
        ..MatchQuery::default()
    })
}

fn range(given: v1::RangeQuery) -> Result<RangeQuery, ApiError> {
    let lower = match given.lower {
        Some(Lower::Gt(value)) => Bound::Excluded(value.into()),
        Some(Lower::Gte(value)) => Bound::Included(value.into()),
        None => Bound::Unbounded,
    };
    let upper = match given.upper {
        Some(Upper::Lt(value)) => Bound::Excluded(value.into()),
        Some(Upper::Lte(value)) => Bound::Included(value.into()),
        None => Bound::Unbounded,
    };
    Ok(RangeQuery { field: named(given.field)?, lower, upper, format: given.format, time_zone: given.time_zone })
}

fn bool_query(given: v1::BoolQuery) -> Result<BoolQuery, ApiError> {
    let clauses = |clauses: Vec<v1::Query>| clauses.into_iter().map(query).collect::<Result<_, _>>();
    Ok(BoolQuery {
        must: clauses(given.must)?,
        filter: clauses(given.filter)?,
        should: clauses(given.should)?,
        must_not: clauses(given.must_not)?,
        minimum_should_match: convert::parsed(&given.minimum_should_match)?,
    })
}
