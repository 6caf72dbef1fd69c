//! Queries that combine others.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::parser::{Parsed, Parser, float, list, set, unless_null};
use super::{MinimumShouldMatch, Query, QueryKind};
use crate::params::{Param, required};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BoolQuery {
    pub must: Vec<Query>,
    pub filter: Vec<Query>,
    pub should: Vec<Query>,
    pub must_not: Vec<Query>,
    pub minimum_should_match: Option<MinimumShouldMatch>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NestedQuery {
    pub path: String,
    pub query: Query,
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

impl Parser {
    pub(super) fn bool(&mut self, body: Param) -> Parsed {
        let (mut query, inner) = (BoolQuery::default(), self.inner());
        self.each(body, |param| match param.name {
            "must" => set(&mut query.must, list(param, inner)?),
            "filter" => set(&mut query.filter, list(param, inner)?),
            "should" => set(&mut query.should, list(param, inner)?),
            "must_not" => set(&mut query.must_not, list(param, inner)?),
            "minimum_should_match" => set(&mut query.minimum_should_match, unless_null(param, |p| p.text()?.parse())?),
            "adjust_pure_negative" => param.must_be(true).map(|()| true),
            _ => Ok(false),
        })?;
        Ok(QueryKind::Bool(query))
    }

    pub(super) fn dis_max(&mut self, body: Param) -> Parsed {
        let (mut queries, mut tie_breaker, inner) = (None, 0.0, self.inner());
        self.each(body, |param| match param.name {
            "queries" => set(&mut queries, Some(list(param, inner)?)),
            "tie_breaker" => set(&mut tie_breaker, float(param)?),
            _ => Ok(false),
        })?;
        Ok(QueryKind::DisMax { queries: required(queries, "dis_max", "queries")?, tie_breaker })
    }

    pub(super) fn boosting(&mut self, body: Param) -> Parsed {
        let (mut positive, mut negative, mut negative_boost, inner) = (None, None, None, self.inner());
        self.each(body, |param| match param.name {
            "positive" => set(&mut positive, Some(inner(param)?.into())),
            "negative" => set(&mut negative, Some(inner(param)?.into())),
            "negative_boost" => set(&mut negative_boost, Some(float(param)?)),
            _ => Ok(false),
        })?;
        Ok(QueryKind::Boosting {
            positive: required(positive, "boosting", "positive")?,
            negative: required(negative, "boosting", "negative")?,
            negative_boost: required(negative_boost, "boosting", "negative_boost")?,
        })
    }

    pub(super) fn constant_score(&mut self, body: Param) -> Parsed {
        let (mut filter, inner) = (None, self.inner());
        self.each(body, |param| match param.name {
            "filter" => set(&mut filter, Some(inner(param)?.into())),
            _ => Ok(false),
        })?;
        Ok(QueryKind::ConstantScore(required(filter, "constant_score", "filter")?))
    }

    pub(super) fn nested(&mut self, body: Param) -> Parsed {
        use NestedScoreMode as Mode;
        let modes =
            [("avg", Mode::Avg), ("max", Mode::Max), ("min", Mode::Min), ("sum", Mode::Sum), ("none", Mode::None)];
        let (mut nested, mut path, mut query, inner) = (NestedQuery::default(), None, None, self.inner());
        self.each(body, |param| match param.name {
            "path" => set(&mut path, Some(param.text()?)),
            "query" => set(&mut query, Some(inner(param)?)),
            "score_mode" => set(&mut nested.score_mode, param.choice(&modes)?),
            "ignore_unmapped" => set(&mut nested.ignore_unmapped, param.flag()?),
            "inner_hits" => set(&mut nested.inner_hits, Some(param.object()?.clone().into())),
            _ => Ok(false),
        })?;
        (nested.path, nested.query) = (required(path, "nested", "path")?, required(query, "nested", "query")?);
        Ok(QueryKind::Nested(nested.into()))
    }
}
