//! Chooses the parser for a query by its name. Each family of queries has its parsers beside its types.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use skerry_model::ApiError;

use super::{MatchKind, PatternSyntax, Query, QueryKind, check_depth, invalid};
use crate::params::{Param, is_listed, malformed, required, unsupported};

const UNSUPPORTED_QUERIES: &str = "combined_fields common field_masking_span geo_grid geo_shape has_child has_parent \
    hybrid intervals knn neural parent_id percolate pinned rule script script_score semantic shape span_containing \
    span_field_masking span_first span_multi span_near span_not span_or span_term span_within sparse_vector \
    text_expansion type weighted_tokens";

pub(super) type Parsed = Result<QueryKind, ApiError>;

impl Query {
    /// Parses what a request has under `query`.
    pub fn parse(value: &Value) -> Result<Self, ApiError> {
        let query = parse_query(Param::new("search", "query", value), 1)?;
        query.validate(1).map(|()| query)
    }
}

fn parse_query(param: Param, depth: usize) -> Result<Query, ApiError> {
    check_depth(depth)?;
    let body = param.only_member("query type")?;
    let mut parser = Parser { boost: 1.0, name: None, depth };
    let kind = match body.name {
        "match_all" => parser.each(body, |_| Ok(false)).map(|()| QueryKind::MatchAll),
        "match_none" => parser.each(body, |_| Ok(false)).map(|()| QueryKind::MatchNone),
        "match" => parser.match_text(body, MatchKind::Words),
        "match_phrase" => parser.match_text(body, MatchKind::Phrase),
        "match_phrase_prefix" => parser.match_text(body, MatchKind::PhrasePrefix),
        "match_bool_prefix" => parser.match_text(body, MatchKind::BoolPrefix),
        "multi_match" => parser.multi_match(body),
        "query_string" => parser.query_string(body),
        "simple_query_string" => parser.simple_query_string(body),
        "more_like_this" => parser.more_like_this(body),
        "term" => parser.term(body),
        "terms" => parser.terms(body),
        "terms_set" => parser.terms_set(body),
        "prefix" => parser.pattern(body, PatternSyntax::Prefix),
        "wildcard" => parser.pattern(body, PatternSyntax::Wildcard),
        "regexp" => parser.pattern(body, PatternSyntax::Regexp(Default::default())),
        "fuzzy" => parser.fuzzy(body),
        "range" => parser.range(body),
        "exists" => parser.exists(body),
        "ids" => parser.ids(body),
        "geo_distance" => parser.geo_distance(body),
        "geo_bounding_box" => parser.geo_bounding_box(body),
        "geo_polygon" => parser.geo_polygon(body),
        "bool" => parser.bool(body),
        "dis_max" => parser.dis_max(body),
        "boosting" => parser.boosting(body),
        "constant_score" => parser.constant_score(body),
        "nested" => parser.nested(body),
        "function_score" => parser.function_score(body),
        "rank_feature" => parser.rank_feature(body),
        "distance_feature" => parser.distance_feature(body),
        "wrapper" => return wrapper(body, depth),
        name if is_listed(name, UNSUPPORTED_QUERIES) => Err(unsupported(format_args!("the [{name}] query"))),
        name => Err(malformed(format!("unknown query [{name}]"))),
    }?;
    Ok(Query { kind, boost: parser.boost, name: parser.name })
}

fn wrapper(body: Param, depth: usize) -> Result<Query, ApiError> {
    let param = body.only_member("query")?;
    if param.name != "query" {
        return Err(param.refuse(""));
    }
    let bytes = BASE64_STANDARD.decode(param.text()?).map_err(|_| param.expected("base64"))?;
    let json = serde_json::from_slice(&bytes).map_err(|_| param.expected("JSON in base64"))?;
    parse_query(Param::new("wrapper", "query", &json), depth + 1)
}

/// Parses the body of one query, and keeps the parameters that every query has.
pub(super) struct Parser {
    boost: f32,
    name: Option<String>,
    depth: usize,
}

/// Whether a parameter was one that the query has.
pub(super) type Known = Result<bool, ApiError>;

impl Parser {
    /// A parser for the queries inside this one.
    pub fn inner(&self) -> impl Fn(Param) -> Result<Query, ApiError> + Copy + use<> {
        let depth = self.depth + 1;
        move |param| parse_query(param, depth)
    }

    /// Passes on each parameter of a query, other than those that all queries have.
    pub fn each<'a>(&mut self, body: Param<'a>, own: impl FnMut(Param<'a>) -> Known) -> Result<(), ApiError> {
        self.each_of(body.name, body, own)
    }

    pub fn each_of<'a>(
        &mut self,
        clause: &'a str,
        body: Param<'a>,
        mut own: impl FnMut(Param<'a>) -> Known,
    ) -> Result<(), ApiError> {
        for param in body.members_of(clause)? {
            // A field may have either name, and then has an array or an object.
            let is_scalar = !param.value.is_array() && !param.value.is_object();
            match param.name {
                "boost" if is_scalar => self.boost = param.number()? as f32,
                "_name" if is_scalar => self.name = Some(param.text()?),
                _ if own(param)? => {}
                _ => return Err(param.refuse("cutoff_frequency minimum_should_match_script script_score value_type")),
            }
        }
        Ok(())
    }

    /// Reads `{field: literal}` or `{field: {key: literal, ...}}`, and passes on the long form's other parameters.
    pub fn field_and_literal<'a>(
        &mut self,
        body: Param<'a>,
        keys: &[&str],
        mut own: impl FnMut(Param<'a>) -> Known,
    ) -> Result<(String, Value), ApiError> {
        let field = body.only_member("field")?;
        if field.name.is_empty() || field.value.is_null() {
            return Err(invalid(format!("[{}] needs a field and a value", body.name)));
        }
        if !field.value.is_object() {
            return Ok((field.name.to_owned(), field.scalar()?));
        }
        let mut literal = None;
        self.each_of(body.name, field, |param| {
            if keys.contains(&param.name) { set(&mut literal, Some(param.scalar()?)) } else { own(param) }
        })?;
        Ok((field.name.to_owned(), required(literal, body.name, keys[0])?))
    }
}

/// Takes a parameter.
pub(super) fn set<T>(slot: &mut T, value: T) -> Known {
    *slot = value;
    Ok(true)
}

pub(super) fn unless_null<'a, T>(
    param: Param<'a>,
    read: impl FnOnce(Param<'a>) -> Result<T, ApiError>,
) -> Result<Option<T>, ApiError> {
    (!param.value.is_null()).then(|| read(param)).transpose()
}

pub(super) fn list<'a, T>(
    param: Param<'a>,
    read: impl FnMut(Param<'a>) -> Result<T, ApiError>,
) -> Result<Vec<T>, ApiError> {
    param.elements().map(read).collect()
}

pub(super) fn float(param: Param) -> Result<f32, ApiError> {
    Ok(param.number()? as f32)
}

/// Reads names joined by `|` as a set of bits. `ALL` and `NONE` are among the names.
pub(super) fn flags(param: Param, names: &[(&str, u16)]) -> Result<u16, ApiError> {
    if let Some(bits) = param.value.as_i64() {
        return Ok(bits as u16);
    }
    param.text()?.split('|').map(str::trim).filter(|name| !name.is_empty()).try_fold(0, |bits, name| {
        let found =
            names.iter().chain(&[("ALL", u16::MAX), ("NONE", 0)]).find(|flag| flag.0.eq_ignore_ascii_case(name));
        Ok(bits | found.ok_or_else(|| invalid(format!("[{name}] is not a known flag")))?.1)
    })
}
