//! Queries that take their literals as they are, without splitting them into words.

use std::ops::Bound;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::ApiError;

use super::parser::{Parsed, Parser, flags, list, set, unless_null};
use super::{MinimumShouldMatch, QueryKind, StoredDocument, invalid};
use crate::params::{Param, malformed, required};

/// Takes the values for a `terms` query from a document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TermsLookup {
    pub field: String,
    pub document: StoredDocument,
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TermsSetQuery {
    pub field: String,
    pub terms: Vec<Value>,
    pub minimum: TermsSetMinimum,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TermsSetMinimum {
    Field(String),
    Fixed(MinimumShouldMatch),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatternQuery {
    pub field: String,
    pub value: String,
    pub syntax: PatternSyntax,
    /// Of ASCII letters.
    pub ignores_case: bool,
    pub rewrite: Rewrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PatternSyntax {
    Exact,
    Prefix,
    Wildcard,
    Regexp(RegexpOptions),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RegexpOptions {
    /// The optional operators that are on.
    pub flags: u16,
    pub max_states: u32,
}

impl RegexpOptions {
    pub const INTERSECTION: u16 = 1;
    pub const COMPLEMENT: u16 = 2;
    pub const EMPTY: u16 = 4;
    pub const ANYSTRING: u16 = 8;
    pub const INTERVAL: u16 = 32;
}

impl Default for RegexpOptions {
    fn default() -> Self {
        Self { flags: u16::MAX, max_states: 10_000 }
    }
}

/// How the terms that fit a pattern are scored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rewrite {
    #[default]
    Constant,
    /// Each as a `term` query.
    Scoring,
    /// Only the best few, each as a `term` query.
    Top(u32),
    /// Only the best few, each by its likeness alone.
    TopByBoost(u32),
    /// Only the best few, each as if it were as common as the commonest.
    TopBlended(u32),
}

impl FromStr for Rewrite {
    type Err = ApiError;

    fn from_str(text: &str) -> Result<Self, ApiError> {
        let name = text.trim_end_matches(|c: char| c.is_ascii_digit());
        Ok(match (name, text[name.len()..].parse().ok()) {
            ("constant_score" | "constant_score_blended" | "constant_score_boolean", None) => Self::Constant,
            ("scoring_boolean", None) => Self::Scoring,
            ("top_terms_", Some(size)) => Self::Top(size),
            ("top_terms_boost_", Some(size)) => Self::TopByBoost(size),
            ("top_terms_blended_freqs_", Some(size)) => Self::TopBlended(size),
            _ => return Err(invalid(format!("Failed to parse rewrite_method [{text}]"))),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FuzzyQuery {
    pub field: String,
    pub value: String,
    pub fuzziness: Fuzziness,
    pub options: FuzzyOptions,
}

/// How many edits a word may need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fuzziness {
    Edits(u8),
    /// One edit from the first length on, and two from the second.
    Auto(u32, u32),
}

impl Default for Fuzziness {
    fn default() -> Self {
        Self::Auto(3, 6)
    }
}

impl Fuzziness {
    pub fn edits(self, word: &str) -> u8 {
        match (self, word.chars().count()) {
            (Self::Edits(edits), _) => edits,
            (Self::Auto(one, two), length) => u8::from(length >= one as usize) + u8::from(length >= two as usize),
        }
    }
}

impl FromStr for Fuzziness {
    type Err = ApiError;

    fn from_str(text: &str) -> Result<Self, ApiError> {
        let parsed = match text.to_ascii_uppercase().strip_prefix("AUTO") {
            Some("") => Some(Self::default()),
            Some(lengths) => lengths.strip_prefix(':').and_then(|lengths| {
                let (one, two) = lengths.split_once(',')?;
                let (one, two) = (one.parse().ok()?, two.parse().ok()?);
                (one <= two).then_some(Self::Auto(one, two))
            }),
            None => text.parse().ok().filter(|edits| *edits >= 0.0).map(|edits: f32| Self::Edits(edits.min(2.0) as u8)),
        };
        parsed.ok_or_else(|| invalid(format!("[fuzziness] must be 0, 1, 2, AUTO or like AUTO:3,6, found [{text}]")))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FuzzyOptions {
    pub prefix_length: u32,
    pub max_expansions: u32,
    pub transpositions: bool,
    pub rewrite: Option<Rewrite>,
}

impl Default for FuzzyOptions {
    fn default() -> Self {
        Self { prefix_length: 0, max_expansions: 50, transpositions: true, rewrite: None }
    }
}

impl FuzzyOptions {
    /// Takes an option whose name may have `fuzzy_` before it.
    pub(super) fn take(&mut self, param: Param) -> Result<bool, ApiError> {
        match param.name.trim_start_matches("fuzzy_") {
            "prefix_length" => set(&mut self.prefix_length, param.count()?),
            "max_expansions" if param.count()? == 0 => Err(param.expected("above 0")),
            "max_expansions" => set(&mut self.max_expansions, param.count()?),
            "transpositions" => set(&mut self.transpositions, param.flag()?),
            "rewrite" => set(&mut self.rewrite, unless_null(param, |param| param.text()?.parse())?),
            _ => Ok(false),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RangeQuery {
    pub field: String,
    pub lower: Bound<Value>,
    pub upper: Bound<Value>,
    pub format: Option<String>,
    pub time_zone: Option<String>,
    pub relation: Relation,
}

impl RangeQuery {
    pub fn new(field: String, lower: Bound<Value>, upper: Bound<Value>) -> Self {
        Self { field, lower, upper, format: None, time_zone: None, relation: Relation::default() }
    }
}

/// How the range that a document holds must lie to that of the query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Relation {
    #[default]
    Intersects,
    Contains,
    Within,
}

const RELATIONS: &[(&str, Relation)] =
    &[("intersects", Relation::Intersects), ("contains", Relation::Contains), ("within", Relation::Within)];

const REGEXP_FLAGS: &[(&str, u16)] = &[
    ("INTERSECTION", RegexpOptions::INTERSECTION),
    ("COMPLEMENT", RegexpOptions::COMPLEMENT),
    ("EMPTY", RegexpOptions::EMPTY),
    ("ANYSTRING", RegexpOptions::ANYSTRING),
    ("INTERVAL", RegexpOptions::INTERVAL),
];

impl Parser {
    pub(super) fn term(&mut self, body: Param) -> Parsed {
        let mut ignores_case = false;
        let (field, value) = self.field_and_literal(body, &["value", "term"], |param| match param.name {
            "case_insensitive" => set(&mut ignores_case, param.flag()?),
            _ => Ok(false),
        })?;
        Ok(match value {
            Value::String(value) if ignores_case => {
                let (syntax, rewrite) = (PatternSyntax::Exact, Rewrite::Constant);
                QueryKind::Pattern(PatternQuery { field, value, syntax, ignores_case, rewrite })
            }
            value => QueryKind::Term { field, value },
        })
    }

    pub(super) fn terms(&mut self, body: Param) -> Parsed {
        let mut query = None;
        self.each(body, |param| {
            let field = param.name.to_owned();
            let kind = match param.value {
                _ if query.is_some() => return Err(malformed("[terms] takes one field")),
                Value::Array(_) => QueryKind::Terms { field, values: list(param, Param::scalar)? },
                Value::Object(_) => QueryKind::TermsLookup(lookup(field, param)?.into()),
                _ => return Err(param.expected("an array")),
            };
            set(&mut query, Some(kind))
        })?;
        query.ok_or_else(|| malformed("[terms] needs a field with an array of values"))
    }

    pub(super) fn terms_set(&mut self, body: Param) -> Parsed {
        let (field, mut terms, mut minimum) = (body.only_member("field")?, None, None);
        self.each_of(body.name, field, |param| match param.name {
            "terms" => set(&mut terms, Some(list(param, Param::scalar)?)),
            "minimum_should_match_field" => set(&mut minimum, Some(TermsSetMinimum::Field(param.text()?))),
            "minimum_should_match" => set(&mut minimum, Some(TermsSetMinimum::Fixed(param.text()?.parse()?))),
            _ => Ok(false),
        })?;
        let terms = required(terms, body.name, "terms")?;
        let minimum = required(minimum, body.name, "minimum_should_match_field")?;
        Ok(QueryKind::TermsSet(TermsSetQuery { field: field.name.to_owned(), terms, minimum }.into()))
    }

    pub(super) fn pattern(&mut self, body: Param, mut syntax: PatternSyntax) -> Parsed {
        let (mut ignores_case, mut rewrite) = (false, None);
        let (field, value) =
            self.field_and_literal(body, &["value", body.name], |param| match (param.name, &mut syntax) {
                ("case_insensitive", _) => set(&mut ignores_case, param.flag()?),
                ("rewrite", _) => set(&mut rewrite, unless_null(param, |param| param.text()?.parse())?),
                ("flags", PatternSyntax::Regexp(_)) if param.value == "" => Ok(true),
                ("flags" | "flags_value", PatternSyntax::Regexp(options)) => {
                    set(&mut options.flags, flags(param, REGEXP_FLAGS)?)
                }
                ("max_determinized_states", PatternSyntax::Regexp(options)) => {
                    set(&mut options.max_states, param.count()?)
                }
                _ => Ok(false),
            })?;
        let value = Param::new(body.name, "value", &value).text()?;
        Ok(QueryKind::Pattern(PatternQuery {
            field,
            value,
            syntax,
            ignores_case,
            rewrite: rewrite.unwrap_or_default(),
        }))
    }

    pub(super) fn fuzzy(&mut self, body: Param) -> Parsed {
        let (mut fuzziness, mut options) = <(Fuzziness, FuzzyOptions)>::default();
        let (field, value) = self.field_and_literal(body, &["value", "term"], |param| match param.name {
            "fuzziness" => set(&mut fuzziness, param.text()?.parse()?),
            _ => options.take(param),
        })?;
        Ok(QueryKind::Fuzzy(FuzzyQuery {
            field,
            value: Param::new("fuzzy", "value", &value).text()?,
            fuzziness,
            options,
        }))
    }

    pub(super) fn range(&mut self, body: Param) -> Parsed {
        let field = body.only_member("field")?;
        let mut query = RangeQuery::new(field.name.to_owned(), Bound::Unbounded, Bound::Unbounded);
        // Each end's value, and whether it is included.
        let (mut lower, mut upper) = ((None, true), (None, true));
        self.each_of("range", field, |param| match param.name {
            "gt" | "gte" => set(&mut lower, (unless_null(param, Param::scalar)?, param.name == "gte")),
            "lt" | "lte" => set(&mut upper, (unless_null(param, Param::scalar)?, param.name == "lte")),
            "from" => set(&mut lower.0, unless_null(param, Param::scalar)?),
            "to" => set(&mut upper.0, unless_null(param, Param::scalar)?),
            "include_lower" => set(&mut lower.1, param.flag()?),
            "include_upper" => set(&mut upper.1, param.flag()?),
            "format" => set(&mut query.format, Some(param.text()?)),
            "time_zone" => set(&mut query.time_zone, Some(param.text()?)),
            "relation" => set(&mut query.relation, param.choice(RELATIONS)?),
            _ => Ok(false),
        })?;
        [query.lower, query.upper] = [lower, upper].map(|(value, is_included)| {
            value.map_or(Bound::Unbounded, if is_included { Bound::Included } else { Bound::Excluded })
        });
        Ok(QueryKind::Range(query.into()))
    }

    pub(super) fn exists(&mut self, body: Param) -> Parsed {
        let mut field = None;
        self.each(body, |param| if param.name == "field" { set(&mut field, Some(param.text()?)) } else { Ok(false) })?;
        Ok(QueryKind::Exists { field: required(field.filter(|name| !name.is_empty()), "exists", "field")? })
    }

    pub(super) fn ids(&mut self, body: Param) -> Parsed {
        let mut ids = Vec::new();
        self.each(
            body,
            |param| if param.name == "values" { set(&mut ids, list(param, Param::text)?) } else { Ok(false) },
        )?;
        Ok(QueryKind::Ids(ids))
    }
}

fn lookup(field: String, body: Param) -> Result<TermsLookup, ApiError> {
    let (mut index, mut id, mut path, mut routing) = (None, None, None, None);
    for param in body.members_of("terms")? {
        match param.name {
            "index" => index = Some(param.text()?),
            "id" => id = Some(param.text()?),
            "path" => path = Some(param.text()?),
            "routing" => routing = unless_null(param, Param::text)?,
            _ => return Err(param.refuse("query store type")),
        }
    }
    let (index, id) = (Some(required(index, "terms", "index")?), required(id, "terms", "id")?);
    Ok(TermsLookup { field, document: StoredDocument { index, id, routing }, path: required(path, "terms", "path")? })
}
