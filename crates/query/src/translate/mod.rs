//! Translates a query of the DSL into a [`Clause`], by one shard's mapping and analyzers.

mod expand;
mod fields;
mod graph;
mod like;
mod query_string;
mod simple_query_string;
mod terms;
mod text;
mod tokens;

use std::cell::Cell;
use std::fmt::Display;
use std::rc::Rc;

use skerry_dsl::{BoolQuery, FunctionScoreQuery, GeoQuery, MAX_CLAUSES, NestedQuery, Query, QueryKind};
use skerry_model::mapping::{Field, FieldKind};
use skerry_model::{ApiError, ErrorKind};

pub use self::terms::BOOLEAN_TERMS;
use crate::ShardContext;
use crate::clause::{Clause, FieldRef, Filter, Join, Occur};
use crate::columns::is_metadata;
use crate::functions::{Feature, FunctionScore};
use crate::geo::Area;

pub type Translated<'a> = Result<Clause<'a>, ApiError>;
/// `None` if analysis left no words. Unlike a clause that matches nothing, that is left out of a query string.
type Analysed<'a> = Result<Option<Clause<'a>>, ApiError>;

/// `scope` is the nested object whose documents the query is about.
pub fn translate<'a>(query: &Query, shard: &ShardContext<'a>, scope: Option<&str>) -> Translated<'a> {
    Translator { shard: *shard, clauses: Cell::new(0) }.query(query, scope)
}

pub fn cannot_plan(reason: impl Display) -> ApiError {
    ErrorKind::QueryShard.because(format!("failed to create query: {reason}"))
}

/// Says that a field's type has no such query.
pub fn wrong_type(field: &Field, query: &str, types: &str) -> ApiError {
    let (path, own) = (&field.path, field.type_name);
    cannot_plan(format_args!(
        "Can only use {query} queries on {types} fields - not on [{path}] which is of type [{own}]"
    ))
}

struct Translator<'a> {
    shard: ShardContext<'a>,
    clauses: Cell<usize>,
}

/// What the name of a field stands for in one index.
#[derive(Clone)]
enum Target<'a> {
    Field(FieldRef<'a>),
    Id,
    Index,
    Unmapped,
}

impl<'a> Translator<'a> {
    fn query(&self, query: &Query, scope: Option<&str>) -> Translated<'a> {
        let inner = |query| self.query(query, scope);
        let clause = match &query.kind {
            QueryKind::Bool(query) => self.bool(query, scope),
            QueryKind::DisMax { queries, tie_breaker } => {
                let clauses = queries.iter().map(inner).collect::<Result<_, _>>()?;
                Ok(Clause::best_of(clauses, *tie_breaker).unwrap_or(Clause::Nothing))
            }
            QueryKind::Boosting { positive, negative, negative_boost } => {
                let demotion = Rc::new(FunctionScore::weight(*negative_boost));
                Ok(Clause::Function(inner(positive)?.into(), vec![Some(inner(negative)?)], demotion))
            }
            QueryKind::ConstantScore(filter) => Ok(Clause::Constant(inner(filter)?.into())),
            QueryKind::Nested(query) => self.nested(query, scope),
            QueryKind::FunctionScore(query) => self.function_score(query, scope),
            leaf => self.leaf(leaf),
        };
        Ok(clause?.boosted(query.boost))
    }

    fn leaf(&self, kind: &QueryKind) -> Translated<'a> {
        let counted = self.clauses.get();
        let clause = match kind {
            QueryKind::MatchAll => Ok(Clause::ALL),
            QueryKind::Match(query) => self.match_text(query),
            QueryKind::MultiMatch(query) => self.multi_match(query),
            QueryKind::QueryString(query) => self.query_string(query),
            QueryKind::MoreLikeThis(query) => self.more_like_this(query),
            QueryKind::Term { field, value } => self.term(&self.target(field), value),
            QueryKind::Terms { field, values } => self.terms(&self.target(field), values),
            QueryKind::TermsLookup(_) => Err(cannot_plan("Skerry does not support a terms lookup here")),
            QueryKind::TermsSet(query) => self.terms_set(query),
            QueryKind::Pattern(query) => self.pattern(&self.target(&query.field), query),
            QueryKind::Fuzzy(query) => {
                self.fuzzy(&self.target(&query.field), &query.value, query.fuzziness, query.options)
            }
            QueryKind::Range(query) => self.range(&self.target(&query.field), query),
            QueryKind::Exists { field } => self.exists(field),
            QueryKind::Ids(ids) => self.check_terms_count(ids.len()).map(|()| Clause::Filter(Filter::Ids(ids.clone()))),
            QueryKind::Geo(query) => self.geo(query),
            QueryKind::RankFeature { field, curve } => {
                self.feature(field, |field| Feature::rank(field, *curve, self.shard.snapshot))
            }
            QueryKind::DistanceFeature(query) => {
                self.feature(&query.field, |field| Feature::distance(field, query, &self.shard))
            }
            _ => Ok(Clause::Nothing),
        };
        self.count(usize::from(self.clauses.get() == counted)).and(clause)
    }

    fn target(&self, name: &str) -> Target<'a> {
        match (name, self.field(name)) {
            (_, Some(field)) => Target::Field(field),
            ("_id", _) => Target::Id,
            ("_index", _) => Target::Index,
            _ => Target::Unmapped,
        }
    }

    fn field(&self, name: &str) -> Option<FieldRef<'a>> {
        self.shard.schema.mapping.resolve(name).map(FieldRef::from)
    }

    /// Counts clauses towards the limit.
    fn count(&self, clauses: usize) -> Result<(), ApiError> {
        self.clauses.set(self.clauses.get().saturating_add(clauses));
        if self.is_too_large() {
            return Err(cannot_plan(format_args!("it has more clauses and words than the limit of [{MAX_CLAUSES}]")));
        }
        Ok(())
    }

    fn is_too_large(&self) -> bool {
        self.clauses.get() > MAX_CLAUSES
    }

    /// Makes a value that does not suit its field match nothing, if the query is lenient.
    fn forgive(&self, is_lenient: bool, clause: Translated<'a>) -> Translated<'a> {
        match clause {
            Err(error)
                if is_lenient
                    && matches!(error.kind, ErrorKind::QueryShard | ErrorKind::Parse)
                    && !self.is_too_large() =>
            {
                Ok(Clause::Nothing)
            }
            other => other,
        }
    }

    fn bool(&self, query: &BoolQuery, scope: Option<&str>) -> Translated<'a> {
        let BoolQuery { must, filter, should, must_not, minimum_should_match } = query;
        let mut clauses = Vec::new();
        for (occur, queries) in
            [(Occur::Must, must), (Occur::MustNot, must_not), (Occur::Should, should), (Occur::Filter, filter)]
        {
            for query in queries {
                clauses.push((occur, self.query(query, scope)?));
            }
        }
        if clauses.is_empty() {
            return self.count(1).map(|()| Clause::ALL);
        }
        let only_excludes = clauses.len() == must_not.len();
        Ok(Clause::bool(clauses).at_least(minimum_should_match.as_ref().filter(|_| !only_excludes)))
    }

    fn nested(&self, query: &NestedQuery, scope: Option<&str>) -> Translated<'a> {
        let (mapping, path) = (&self.shard.schema.mapping, &query.path);
        if !mapping.is_nested(path) {
            return match mapping.objects().any(|(object, _)| object == path) {
                true => {
                    Err(cannot_plan(format_args!("[nested] nested object under path [{path}] is not of nested type")))
                }
                false if query.ignore_unmapped => Ok(Clause::Nothing),
                false => Err(cannot_plan(format_args!("[nested] failed to find nested object under path [{path}]"))),
            };
        }
        let inner = self.query(&query.query, Some(path))?;
        if scope.is_some_and(|outer| !path.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'))) {
            return Ok(Clause::Nothing);
        }
        let join = Join { path: path.clone(), parent: scope.map(str::to_owned), mode: query.score_mode };
        Ok(Clause::Nested(inner.into(), join))
    }

    fn function_score(&self, query: &FunctionScoreQuery, scope: Option<&str>) -> Translated<'a> {
        self.count(query.functions.len())?;
        let filters = query.functions.iter().map(|function| {
            let filter = function.filter.as_ref().filter(|filter| filter.kind != QueryKind::MatchAll);
            filter.map(|filter| self.query(filter, scope)).transpose()
        });
        let filters = filters.collect::<Result<_, _>>()?;
        let scoring = Rc::new(FunctionScore::new(query, &self.shard)?);
        Ok(Clause::Function(self.query(&query.query, scope)?.into(), filters, scoring))
    }

    fn feature(&self, name: &str, build: impl FnOnce(FieldRef<'a>) -> Result<Feature<'a>, ApiError>) -> Translated<'a> {
        self.field(name).map_or(Ok(Clause::Nothing), |field| Ok(Clause::Feature(Rc::new(build(field)?))))
    }

    fn geo(&self, query: &GeoQuery) -> Translated<'a> {
        match self.field(&query.field) {
            Some(field) if field.kind != FieldKind::GeoPoint => Err(wrong_type(&field, "geo", "geo_point")),
            Some(field) => {
                Ok(Clause::Filter(Filter::Geo(searchable(&field)?, Rc::new(Area::new(query.shape.clone())))))
            }
            None if query.ignore_unmapped => Ok(Clause::Nothing),
            None => Err(cannot_plan(format_args!("failed to find geo field [{}]", query.field))),
        }
    }

    fn exists(&self, pattern: &str) -> Translated<'a> {
        let fields: Vec<_> = match self.target(pattern) {
            Target::Id | Target::Index => return Ok(Clause::ALL),
            Target::Field(field) => vec![field],
            Target::Unmapped if is_metadata(pattern) => {
                return Err(cannot_plan(format_args!("The [{pattern}] field is not searchable")));
            }
            Target::Unmapped => {
                self.shard.schema.mapping.fields_within(pattern).into_iter().map(FieldRef::Mapped).collect()
            }
        };
        let fields: Vec<_> = fields.into_iter().filter(|field| field.is_recorded()).collect();
        self.count(fields.len())?;
        Ok(if fields.is_empty() { Clause::Nothing } else { Clause::Filter(Filter::Exists(fields)) })
    }
}

fn searchable<'a>(field: &FieldRef<'a>) -> Result<FieldRef<'a>, ApiError> {
    if field.is_searchable() {
        return Ok(field.clone());
    }
    Err(cannot_plan(format_args!(
        "Cannot search on field [{}] since it is not indexed nor has doc values.",
        field.path
    )))
}
