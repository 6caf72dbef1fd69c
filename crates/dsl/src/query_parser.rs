//! Parses the query DSL.

use std::ops::Bound;

use serde_json::Value;

use crate::params::{Param, is_listed, malformed, required, unsupported};
use crate::{BoolQuery, MatchQuery, Operator, PhraseQuery, Query, QueryKind, RangeQuery, ZeroTerms};
use skerry_model::{ApiError, ErrorKind};

const UNSUPPORTED_QUERIES: &str = "boosting combined_fields common constant_score dis_max distance_feature \
    field_masking_span function_score fuzzy geo_bounding_box geo_distance geo_grid geo_polygon geo_shape has_child \
    has_parent intervals knn match_bool_prefix match_phrase_prefix more_like_this multi_match nested parent_id \
    percolate pinned prefix query_string rank_feature regexp rule script script_score semantic shape \
    simple_query_string span_containing span_field_masking span_first span_multi span_near span_not span_or span_term \
    span_within sparse_vector terms_set text_expansion type wildcard wrapper";

const ZERO_TERMS: &[(&str, ZeroTerms)] = &[("none", ZeroTerms::None), ("all", ZeroTerms::All)];

impl Query {
    /// Parses what a request has under `query`.
    pub fn parse(value: &Value) -> Result<Self, ApiError> {
        parse_query(Param::new("search", "query", value))
    }
}

fn parse_query(param: Param) -> Result<Query, ApiError> {
    let body = param.only_member("query type")?;
    let mut parser = Parser { boost: 1.0 };
    let kind = match body.name {
        "match_all" => parser.without_parameters(body, QueryKind::MatchAll),
        "match_none" => parser.without_parameters(body, QueryKind::MatchNone),
        "match" => parser.match_words(body),
        "match_phrase" => parser.match_phrase(body),
        "term" => parser.term(body),
        "terms" => parser.terms(body),
        "range" => parser.range(body),
        "exists" => parser.exists(body),
        "ids" => parser.ids(body),
        "bool" => parser.bool(body),
        name if is_listed(name, UNSUPPORTED_QUERIES) => Err(unsupported(format_args!("the [{name}] query"))),
        name => Err(malformed(format!("unknown query [{name}]"))),
    }?;
    Ok(Query { kind, boost: parser.boost, name: None })
}

/// Parses the body of one query, and keeps the parameters that every query has.
struct Parser {
    boost: f32,
}

impl Parser {
    fn common(&mut self, param: Param) -> Result<(), ApiError> {
        if param.name != "boost" {
            return Err(param.refuse("_name"));
        }
        self.boost = param.number()? as f32;
        Ok(())
    }

    fn without_parameters(&mut self, body: Param, kind: QueryKind) -> Result<QueryKind, ApiError> {
        body.members_of(body.name)?.try_for_each(|param| self.common(param))?;
        Ok(kind)
    }

    fn match_words(&mut self, body: Param) -> Result<QueryKind, ApiError> {
        let mut query = MatchQuery::default();
        (query.field, query.query) = field_and_literal(body, "query", |param| {
            match param.name {
                "operator" => query.operator = param.choice(&[("or", Operator::Or), ("and", Operator::And)])?,
                "minimum_should_match" => query.minimum_should_match = Some(param.text()?.parse()?),
                "analyzer" => query.analyzer = Some(param.text()?),
                "zero_terms_query" => query.zero_terms = param.choice(ZERO_TERMS)?,
                "lenient" => query.lenient = param.flag()?,
                // These only tune fuzziness and synonyms. Clients send them with their defaults.
                "prefix_length" | "max_expansions" => drop(param.count()?),
                "fuzzy_transpositions" | "auto_generate_synonyms_phrase_query" => drop(param.flag()?),
                "fuzziness" | "fuzzy_rewrite" | "cutoff_frequency" => return Err(param.unsupported()),
                _ => self.common(param)?,
            }
            Ok(())
        })?;
        Ok(QueryKind::Match(query))
    }

    fn match_phrase(&mut self, body: Param) -> Result<QueryKind, ApiError> {
        let mut query = PhraseQuery::default();
        (query.field, query.query) = field_and_literal(body, "query", |param| {
            match param.name {
                "slop" => query.slop = param.count()?,
                "analyzer" => query.analyzer = Some(param.text()?),
                "zero_terms_query" => query.zero_terms = param.choice(ZERO_TERMS)?,
                _ => self.common(param)?,
            }
            Ok(())
        })?;
        Ok(QueryKind::MatchPhrase(query))
    }

    fn term(&mut self, body: Param) -> Result<QueryKind, ApiError> {
        let (field, value) = field_and_literal(body, "value", |param| match param.name {
            "case_insensitive" => param.must_be(false),
            _ => self.common(param),
        })?;
        Ok(QueryKind::Term { field, value })
    }

    fn terms(&mut self, body: Param) -> Result<QueryKind, ApiError> {
        let mut query = None;
        for param in body.members_of("terms")? {
            match param.value {
                Value::Object(_) => return Err(unsupported(format_args!("a terms lookup, as on [{}]", param.name))),
                Value::Array(_) if query.is_some() => return Err(malformed("[terms] takes one field")),
                Value::Array(_) => {
                    let values = param.elements().map(Param::scalar).collect::<Result<_, _>>()?;
                    query = Some(QueryKind::Terms { field: param.name.to_owned(), values });
                }
                _ if matches!(param.name, "boost" | "_name") => self.common(param)?,
                _ => return Err(param.expected("an array")),
            }
        }
        query.ok_or_else(|| malformed("[terms] needs a field with an array of values"))
    }

    fn range(&mut self, body: Param) -> Result<QueryKind, ApiError> {
        let field = body.only_member("field")?;
        let (mut lower, mut upper) = (RangeEnd::default(), RangeEnd::default());
        let (mut format, mut time_zone) = (None, None);
        for param in field.members_of("range")? {
            match param.name {
                "gt" | "gte" => lower = RangeEnd { value: nullable(param)?, is_excluded: param.name == "gt" },
                "lt" | "lte" => upper = RangeEnd { value: nullable(param)?, is_excluded: param.name == "lt" },
                "from" => lower.value = nullable(param)?,
                "to" => upper.value = nullable(param)?,
                "include_lower" => lower.is_excluded = !param.flag()?,
                "include_upper" => upper.is_excluded = !param.flag()?,
                "format" => format = Some(param.text()?),
                "time_zone" => time_zone = Some(param.text()?),
                // The three relations differ only on fields that hold ranges.
                "relation" => param.choice(&[("intersects", ()), ("contains", ()), ("within", ())])?,
                _ => self.common(param)?,
            }
        }
        let field = field.name.to_owned();
        Ok(QueryKind::Range(RangeQuery { field, lower: lower.bound(), upper: upper.bound(), format, time_zone }))
    }

    fn exists(&mut self, body: Param) -> Result<QueryKind, ApiError> {
        let mut field = None;
        for param in body.members_of("exists")? {
            match param.name {
                "field" => field = Some(param.text()?),
                _ => self.common(param)?,
            }
        }
        Ok(QueryKind::Exists { field: required(field, "exists", "field")? })
    }

    fn ids(&mut self, body: Param) -> Result<QueryKind, ApiError> {
        let mut ids = Vec::new();
        for param in body.members_of("ids")? {
            match param.name {
                "values" => ids = param.elements().map(Param::text).collect::<Result<_, _>>()?,
                _ => self.common(param)?,
            }
        }
        Ok(QueryKind::Ids(ids))
    }

    fn bool(&mut self, body: Param) -> Result<QueryKind, ApiError> {
        let clauses = |param: Param| param.elements().map(parse_query).collect::<Result<Vec<_>, _>>();
        let mut query = BoolQuery::default();
        for param in body.members_of("bool")? {
            match param.name {
                "must" => query.must = clauses(param)?,
                "filter" => query.filter = clauses(param)?,
                "should" => query.should = clauses(param)?,
                "must_not" => query.must_not = clauses(param)?,
                "minimum_should_match" if param.value.is_null() => {}
                "minimum_should_match" => query.minimum_should_match = Some(param.text()?.parse()?),
                "adjust_pure_negative" => param.must_be(true)?,
                _ => self.common(param)?,
            }
        }
        Ok(QueryKind::Bool(query))
    }
}

/// Reads `{field: literal}` or `{field: {key: literal, ...}}`, and passes on the other parameters of the long form.
fn field_and_literal(
    body: Param,
    key: &str,
    mut other: impl FnMut(Param) -> Result<(), ApiError>,
) -> Result<(String, Value), ApiError> {
    let field = body.only_member("field")?;
    if field.name.is_empty() || field.value.is_null() {
        return Err(ErrorKind::IllegalArgument.because(format!("[{}] needs a field and a value", body.name)));
    }
    if !field.value.is_object() {
        return Ok((field.name.to_owned(), field.scalar()?));
    }
    let mut literal = None;
    for param in field.members_of(body.name)? {
        if param.name == key { literal = Some(param.scalar()?) } else { other(param)? }
    }
    Ok((field.name.to_owned(), required(literal, body.name, key)?))
}

fn nullable(param: Param) -> Result<Option<Value>, ApiError> {
    (!param.value.is_null()).then(|| param.scalar()).transpose()
}

#[derive(Default)]
struct RangeEnd {
    value: Option<Value>,
    is_excluded: bool,
}

impl RangeEnd {
    fn bound(self) -> Bound<Value> {
        match self.value {
            None => Bound::Unbounded,
            Some(value) if self.is_excluded => Bound::Excluded(value),
            Some(value) => Bound::Included(value),
        }
    }
}
