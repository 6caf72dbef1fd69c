//! Translates typed queries. The decoder has already bounded their depth.

use std::ops::Bound;

use serde_json::Value;
use skerry_dsl::{
    BoolQuery, FuzzyOptions, FuzzyQuery, GeoQuery, GeoShape, MatchKind, MatchQuery, MultiMatchKind, MultiMatchQuery,
    NestedQuery, NestedScoreMode, Operator, PatternQuery, PatternSyntax, Query, QueryKind, QueryStringQuery,
    RangeQuery, SearchedFields, TextOptions,
};
use skerry_model::ApiError;
use skerry_model::api::invalid_request;
use skerry_model::geo::GeoPoint;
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
        Kind::Match(given) => match_words(given)?,
        Kind::MatchPhrase(given) => phrase(given, MatchKind::Phrase)?,
        Kind::MatchPhrasePrefix(given) => phrase(given, MatchKind::PhrasePrefix)?,
        Kind::MultiMatch(given) => multi_match(given)?,
        Kind::QueryString(given) => query_string(given, None)?,
        Kind::SimpleQueryString(given) => query_string(given, Some(u16::MAX))?,
        Kind::Prefix(given) => pattern(given, PatternSyntax::Prefix)?,
        Kind::Wildcard(given) => pattern(given, PatternSyntax::Wildcard)?,
        Kind::Regexp(given) => pattern(given, PatternSyntax::Regexp(Default::default()))?,
        Kind::Fuzzy(v1::FuzzyQuery { field, value, fuzziness, prefix_length }) => QueryKind::Fuzzy(FuzzyQuery {
            field: named(field)?,
            value,
            fuzziness: convert::parsed(&fuzziness)?.unwrap_or_default(),
            options: FuzzyOptions { prefix_length, ..FuzzyOptions::default() },
        }),
        Kind::DisMax(given) => QueryKind::DisMax { queries: clauses(given.queries)?, tie_breaker: given.tie_breaker },
        Kind::ConstantScore(filter) => QueryKind::ConstantScore(query(*filter)?.into()),
        Kind::Nested(given) => nested(*given)?,
        Kind::GeoDistance(v1::GeoDistanceQuery { field, center, meters }) => {
            geo(field, GeoShape::Circle { center: point("center", center)?, meters })?
        }
        Kind::GeoBoundingBox(given) => {
            let (top_left, bottom_right) =
                (point("top_left", given.top_left)?, point("bottom_right", given.bottom_right)?);
            geo(given.field, GeoShape::Box { top_left, bottom_right })?
        }
        Kind::Term(given) => QueryKind::Term { field: named(given.field)?, value: given.value.into() },
        Kind::Terms(given) => {
            QueryKind::Terms { field: named(given.field)?, values: given.values.into_iter().map(Value::from).collect() }
        }
        Kind::Range(given) => QueryKind::Range(range(given)?.into()),
        Kind::Exists(given) => QueryKind::Exists { field: named(given.field)? },
        Kind::Ids(given) => QueryKind::Ids(given.values),
        Kind::Bool(given) => QueryKind::Bool(bool_query(given)?),
    }))
}

/// A field that was left out would otherwise match nothing, without a word.
pub fn named(field: String) -> Result<String, ApiError> {
    Some(field).filter(|name| !name.is_empty()).ok_or_else(|| invalid_request("field is missing"))
}

fn clauses(given: Vec<v1::Query>) -> Result<Vec<Query>, ApiError> {
    given.into_iter().map(query).collect()
}

fn text_options(operator: i32, minimum_should_match: &str, fuzziness: &str) -> Result<TextOptions, ApiError> {
    Ok(TextOptions {
        operator: match convert::known("operator", operator)? {
            v1::Operator::Unspecified | v1::Operator::Or => Operator::Or,
            v1::Operator::And => Operator::And,
        },
        minimum_should_match: convert::parsed(minimum_should_match)?,
        fuzziness: convert::parsed(fuzziness)?,
        ..TextOptions::default()
    })
}

fn match_words(given: v1::MatchQuery) -> Result<QueryKind, ApiError> {
    let options = text_options(given.operator, &given.minimum_should_match, &given.fuzziness)?;
    let (field, options) = (named(given.field)?, TextOptions { analyzer: given.analyzer, ..options });
    Ok(QueryKind::Match(MatchQuery { field, query: given.query.into(), kind: MatchKind::Words, options }.into()))
}

fn phrase(given: v1::MatchPhraseQuery, kind: MatchKind) -> Result<QueryKind, ApiError> {
    let options = TextOptions { slop: given.slop, analyzer: given.analyzer, ..TextOptions::default() };
    Ok(QueryKind::Match(MatchQuery { field: named(given.field)?, query: given.query.into(), kind, options }.into()))
}

fn searched(fields: &[String]) -> Result<SearchedFields, ApiError> {
    let boosts = fields.iter().map(|field| SearchedFields::boosted(field)).collect::<Result<_, _>>()?;
    Ok(SearchedFields { boosts, ..SearchedFields::default() })
}

fn multi_match(given: v1::MultiMatchQuery) -> Result<QueryKind, ApiError> {
    use v1::multi_match_query::Type;
    let kind = match convert::known("type", given.r#type)? {
        Type::Unspecified | Type::BestFields => MultiMatchKind::BestFields,
        Type::MostFields => MultiMatchKind::MostFields,
        Type::CrossFields => MultiMatchKind::CrossFields,
        Type::Phrase => MultiMatchKind::Phrase,
        Type::PhrasePrefix => MultiMatchKind::PhrasePrefix,
        Type::BoolPrefix => MultiMatchKind::BoolPrefix,
    };
    let fields = SearchedFields { kind, tie_breaker: given.tie_breaker, ..searched(&given.fields)? };
    let options = text_options(given.operator, &given.minimum_should_match, &given.fuzziness)?;
    Ok(QueryKind::MultiMatch(MultiMatchQuery { query: given.query.into(), fields, options }.into()))
}

fn query_string(given: v1::QueryStringQuery, simple_flags: Option<u16>) -> Result<QueryKind, ApiError> {
    let (fields, options) = (searched(&given.fields)?, text_options(given.default_operator, "", "")?);
    let query = QueryStringQuery { query: given.query, simple_flags, fields, options, ..QueryStringQuery::default() };
    Ok(QueryKind::QueryString(query.into()))
}

fn pattern(given: v1::PatternQuery, syntax: PatternSyntax) -> Result<QueryKind, ApiError> {
    let (field, value, ignores_case) = (named(given.field)?, given.value, given.case_insensitive);
    Ok(QueryKind::Pattern(PatternQuery { field, value, syntax, ignores_case, rewrite: Default::default() }))
}

fn nested(given: v1::NestedQuery) -> Result<QueryKind, ApiError> {
    use v1::nested_query::ScoreMode;
    let score_mode = match convert::known("score_mode", given.score_mode)? {
        ScoreMode::Unspecified | ScoreMode::Avg => NestedScoreMode::Avg,
        ScoreMode::Max => NestedScoreMode::Max,
        ScoreMode::Min => NestedScoreMode::Min,
        ScoreMode::Sum => NestedScoreMode::Sum,
        ScoreMode::None => NestedScoreMode::None,
    };
    let query = query(*given.query.unwrap_or_default())?;
    Ok(QueryKind::Nested(NestedQuery { path: given.path, query, score_mode, ..NestedQuery::default() }.into()))
}

fn point(name: &str, given: Option<v1::GeoPoint>) -> Result<GeoPoint, ApiError> {
    let v1::GeoPoint { lat, lon } = given.ok_or_else(|| invalid_request(format_args!("{name} is missing")))?;
    GeoPoint { lat, lon }.checked()
}

fn geo(field: String, shape: GeoShape) -> Result<QueryKind, ApiError> {
    Ok(QueryKind::Geo(GeoQuery { field: named(field)?, shape, ignore_unmapped: false }))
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
    Ok(RangeQuery {
        format: given.format,
        time_zone: given.time_zone,
        ..RangeQuery::new(named(given.field)?, lower, upper)
    })
}

fn bool_query(given: v1::BoolQuery) -> Result<BoolQuery, ApiError> {
    Ok(BoolQuery {
        must: clauses(given.must)?,
        filter: clauses(given.filter)?,
        should: clauses(given.should)?,
        must_not: clauses(given.must_not)?,
        minimum_should_match: convert::parsed(&given.minimum_should_match)?,
    })
}
