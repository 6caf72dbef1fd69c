//! Queries whose text is analysed into words.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::ApiError;

use super::parser::{Known, Parsed, Parser, flags, float, list, set, unless_null};
use super::{Fuzziness, FuzzyOptions, MinimumShouldMatch, Query, QueryKind, RegexpOptions, Rewrite};
use super::{check_boost, check_tie_breaker, invalid};
use crate::params::{Param, malformed, required};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MatchQuery {
    pub field: String,
    pub query: Value,
    pub kind: MatchKind,
    pub options: TextOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum MatchKind {
    #[default]
    Words,
    Phrase,
    /// A phrase whose last word is a prefix.
    PhrasePrefix,
    /// Words of which the last is a prefix.
    BoolPrefix,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextOptions {
    pub operator: Operator,
    pub minimum_should_match: Option<MinimumShouldMatch>,
    pub analyzer: Option<String>,
    pub zero_terms: ZeroTerms,
    /// A value that does not fit the field matches nothing, instead of failing. The default when all fields are searched.
    pub lenient: Option<bool>,
    pub slop: u32,
    pub fuzziness: Option<Fuzziness>,
    pub fuzzy: FuzzyOptions,
    /// Whether the words of one synonym may lie apart.
    pub splits_synonyms: bool,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MultiMatchQuery {
    pub query: Value,
    pub fields: SearchedFields,
    pub options: TextOptions,
}

/// Several fields, and how their scores combine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SearchedFields {
    /// Names or patterns, with their boosts. None stands for the index's default fields.
    pub boosts: Vec<(String, f32)>,
    pub kind: MultiMatchKind,
    pub tie_breaker: Option<f32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum MultiMatchKind {
    #[default]
    BestFields,
    MostFields,
    CrossFields,
    Phrase,
    PhrasePrefix,
    BoolPrefix,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueryStringQuery {
    pub query: String,
    /// For `simple_query_string`, the operators that are on.
    pub simple_flags: Option<u16>,
    pub fields: SearchedFields,
    /// `slop` is that of phrases without their own, and `fuzziness` that of a bare `~`.
    pub options: TextOptions,
    pub quote_analyzer: Option<String>,
    pub quote_field_suffix: Option<String>,
    pub analyze_wildcard: bool,
    pub refuses_leading_wildcard: bool,
    /// Whether phrases close up the holes that stop words leave.
    pub ignores_holes: bool,
    /// Whether no character of the query is an operator.
    pub escape: bool,
    pub regexp: RegexpOptions,
    pub rewrite: Rewrite,
    pub time_zone: Option<String>,
}

/// The operators of `simple_query_string`.
pub mod simple_flags {
    pub const AND: u16 = 1;
    pub const NOT: u16 = 2;
    pub const OR: u16 = 4;
    pub const PREFIX: u16 = 8;
    pub const PHRASE: u16 = 16;
    pub const PRECEDENCE: u16 = 32;
    pub const ESCAPE: u16 = 64;
    pub const WHITESPACE: u16 = 128;
    pub const FUZZY: u16 = 256;
    pub const NEAR: u16 = 512;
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

const OPERATORS: &[(&str, Operator)] = &[("or", Operator::Or), ("and", Operator::And)];
const ZERO_TERMS: &[(&str, ZeroTerms)] = &[("none", ZeroTerms::None), ("all", ZeroTerms::All)];
const MULTI_MATCH_KINDS: &[(&str, MultiMatchKind)] = &[
    ("best_fields", MultiMatchKind::BestFields),
    ("most_fields", MultiMatchKind::MostFields),
    ("cross_fields", MultiMatchKind::CrossFields),
    ("phrase", MultiMatchKind::Phrase),
    ("phrase_prefix", MultiMatchKind::PhrasePrefix),
    ("bool_prefix", MultiMatchKind::BoolPrefix),
];

impl Query {
    pub fn from_url(params: UrlQuery) -> Result<Self, ApiError> {
        let mut query = QueryStringQuery { query: params.q.to_owned(), ..Default::default() };
        query.fields.boosts.extend(params.df.map(|field| (field.to_owned(), 1.0)));
        if let Some(operator) = params.default_operator {
            query.options.operator = Param::new("search", "default_operator", &operator.into()).choice(OPERATORS)?;
        }
        query.options.analyzer = params.analyzer.map(str::to_owned);
        (query.options.lenient, query.analyze_wildcard) = (params.lenient, params.analyze_wildcard);
        Ok(QueryKind::QueryString(query.into()).into())
    }
}

impl TextOptions {
    fn take(&mut self, param: Param) -> Known {
        match param.name {
            "operator" | "default_operator" => set(&mut self.operator, param.choice(OPERATORS)?),
            "minimum_should_match" => set(&mut self.minimum_should_match, unless_null(param, |p| p.text()?.parse())?),
            "analyzer" => set(&mut self.analyzer, Some(param.text()?)),
            "zero_terms_query" => set(&mut self.zero_terms, param.choice(ZERO_TERMS)?),
            "lenient" => set(&mut self.lenient, Some(param.flag()?)),
            "slop" | "phrase_slop" => set(&mut self.slop, param.count()?),
            "fuzziness" => set(&mut self.fuzziness, Some(param.text()?.parse()?)),
            "auto_generate_synonyms_phrase_query" => set(&mut self.splits_synonyms, !param.flag()?),
            "rewrite" | "transpositions" => Ok(false),
            _ => self.fuzzy.take(param),
        }
    }
}

impl MultiMatchQuery {
    pub(super) fn validate(&self) -> Result<(), ApiError> {
        use MultiMatchKind::*;
        let Self { fields, options, .. } = self;
        if options.fuzziness.is_some() && matches!(fields.kind, CrossFields | Phrase | PhrasePrefix) {
            return Err(malformed("[fuzziness] is not allowed for the types cross_fields, phrase and phrase_prefix"));
        }
        if options.slop > 0 && fields.kind == BoolPrefix {
            return Err(malformed("[slop] not allowed for type [bool_prefix]"));
        }
        fields.validate()
    }
}

impl SearchedFields {
    /// Reads `title` or `title^3`.
    pub fn boosted(text: &str) -> Result<(String, f32), ApiError> {
        let (name, boost) = text.split_once('^').unwrap_or((text, "1"));
        let boost = boost.parse().map_err(|_| invalid(format!("the boost of field [{text}] is not a number")))?;
        Ok((name.to_owned(), boost))
    }

    pub(super) fn validate(&self) -> Result<(), ApiError> {
        self.boosts.iter().try_for_each(|(_, boost)| check_boost("boost", *boost))?;
        check_tie_breaker(self.tie_breaker)
    }

    fn take(&mut self, param: Param) -> Known {
        match param.name {
            "fields" => set(&mut self.boosts, list(param, |field| Self::boosted(&field.text()?))?),
            "type" => set(&mut self.kind, param.choice(MULTI_MATCH_KINDS)?),
            "tie_breaker" => set(&mut self.tie_breaker, Some(float(param)?)),
            _ => Ok(false),
        }
    }
}

impl Parser {
    pub(super) fn match_text(&mut self, body: Param, kind: MatchKind) -> Parsed {
        let mut options = TextOptions::default();
        let (field, query) = self.field_and_literal(body, &["query"], |param| match (param.name, kind) {
            ("default_operator" | "phrase_slop", _) | ("slop", MatchKind::Words | MatchKind::BoolPrefix) => Ok(false),
            ("slop" | "analyzer" | "zero_terms_query", _)
            | ("max_expansions", MatchKind::PhrasePrefix)
            | (_, MatchKind::Words | MatchKind::BoolPrefix) => options.take(param),
            _ => Ok(false),
        })?;
        Ok(QueryKind::Match(MatchQuery { field, query, kind, options }.into()))
    }

    pub(super) fn multi_match(&mut self, body: Param) -> Parsed {
        let (mut query, mut fields, mut options) = (None, SearchedFields::default(), TextOptions::default());
        self.each(body, |param| match param.name {
            "query" => set(&mut query, Some(param.scalar()?)),
            "default_operator" | "phrase_slop" => Ok(false),
            _ => Ok(fields.take(param)? || options.take(param)?),
        })?;
        Ok(QueryKind::MultiMatch(
            MultiMatchQuery { query: required(query, body.name, "query")?, fields, options }.into(),
        ))
    }

    pub(super) fn query_string(&mut self, body: Param) -> Parsed {
        let (mut query, mut default_field) = (QueryStringQuery::default(), None);
        self.any_query_string(body, &mut query, |query, param| match param.name {
            "default_field" => set(&mut default_field, Some(param.text()?)),
            "quote_analyzer" => set(&mut query.quote_analyzer, Some(param.text()?)),
            "allow_leading_wildcard" => set(&mut query.refuses_leading_wildcard, !param.flag()?),
            "enable_position_increments" => set(&mut query.ignores_holes, !param.flag()?),
            "escape" => set(&mut query.escape, param.flag()?),
            "max_determinized_states" => set(&mut query.regexp.max_states, param.count()?),
            "rewrite" => set(&mut query.rewrite, unless_null(param, |p| p.text()?.parse())?.unwrap_or_default()),
            "time_zone" => set(&mut query.time_zone, Some(param.text()?)),
            "type" | "tie_breaker" => query.fields.take(param),
            "phrase_slop" | "fuzziness" | "fuzzy_rewrite" => query.options.take(param),
            _ => Ok(false),
        })?;
        if default_field.is_some() && !query.fields.boosts.is_empty() {
            return Err(invalid("cannot use [fields] parameter in conjunction with [default_field]"));
        }
        query.fields.boosts.extend(default_field.map(|field| (field, 1.0)));
        Ok(QueryKind::QueryString(query.into()))
    }

    pub(super) fn simple_query_string(&mut self, body: Param) -> Parsed {
        use simple_flags::*;
        let names =
            ["AND", "NOT", "OR", "PREFIX", "PHRASE", "PRECEDENCE", "ESCAPE", "WHITESPACE", "FUZZY", "NEAR", "SLOP"];
        let bits = [AND, NOT, OR, PREFIX, PHRASE, PRECEDENCE, ESCAPE, WHITESPACE, FUZZY, NEAR, NEAR];
        let named: Vec<_> = names.into_iter().zip(bits).collect();
        let mut query = QueryStringQuery { simple_flags: Some(u16::MAX), ..Default::default() };
        self.any_query_string(body, &mut query, |query, param| match param.name {
            "flags" => set(&mut query.simple_flags, Some(flags(param, &named)?)),
            _ => Ok(false),
        })?;
        Ok(QueryKind::QueryString(query.into()))
    }

    /// Reads the parameters that the two kinds of query string share, and passes on the rest.
    fn any_query_string(
        &mut self,
        body: Param,
        query: &mut QueryStringQuery,
        mut own: impl FnMut(&mut QueryStringQuery, Param) -> Known,
    ) -> Result<(), ApiError> {
        let mut text = None;
        self.each(body, |param| match param.name {
            "query" => set(&mut text, Some(param.text()?)),
            "fields" => query.fields.take(param),
            "analyze_wildcard" => set(&mut query.analyze_wildcard, param.flag()?),
            "quote_field_suffix" => set(&mut query.quote_field_suffix, unless_null(param, Param::text)?),
            "default_operator" | "minimum_should_match" | "analyzer" | "lenient" => query.options.take(param),
            "fuzzy_prefix_length" | "fuzzy_max_expansions" | "fuzzy_transpositions" => query.options.take(param),
            "auto_generate_synonyms_phrase_query" => query.options.take(param),
            _ => own(query, param),
        })?;
        query.query = required(text, body.name, "query")?;
        Ok(())
    }
}
