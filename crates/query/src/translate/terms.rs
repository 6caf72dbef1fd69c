//! The queries that take literals as they are: `term`, `terms`, `terms_set` and `range`.

use std::borrow::Cow;
use std::ops::{Bound, RangeInclusive};
use std::rc::Rc;

use serde_json::Value;
use skerry_dsl::{RangeQuery, Relation, TermsSetMinimum, TermsSetQuery};
use skerry_model::dates::{DateContext, DateFormat, Zone};
use skerry_model::mapping::{Field, FieldKind, encode_i64, ip_block};
use skerry_model::names::wildcard_match;
use skerry_model::{ApiError, ErrorKind};

use super::{Target, Translated, Translator, cannot_plan, searchable};
use crate::clause::{Clause, FieldRef, Filter, Occur, TermClause};
use crate::columns::field_with_values;
use crate::scalar::literal_text;
use crate::scorer::ValueSet;

/// The terms that a boolean field scores by, for false and for true.
pub const BOOLEAN_TERMS: [&str; 2] = ["F", "T"];

/// Whether a term of the field scores by how rare it is.
pub fn is_ranked(field: &Field) -> bool {
    has_words(field) && field.indexed && !matches!(field.type_name, "constant_keyword" | "wildcard")
}

pub fn has_words(field: &Field) -> bool {
    matches!(field.kind, FieldKind::Text | FieldKind::Keyword)
}

impl<'a> Translator<'a> {
    pub fn term(&self, target: &Target<'a>, value: &Value) -> Translated<'a> {
        self.count(1)?;
        let (field, text) = match target {
            Target::Field(field) if is_ranked(field) => {
                (field, self.normalized(field, &literal_text(value)).into_owned())
            }
            Target::Field(field) if field.indexed && field.kind == FieldKind::Boolean => {
                let Some(range) = self.values_of(field, value)? else { return Ok(Clause::Nothing) };
                (field, BOOLEAN_TERMS[usize::from(*range.start() == encode_i64(1))].to_owned())
            }
            _ => return self.terms(target, std::slice::from_ref(value)),
        };
        Ok(Clause::Term(TermClause { field: field.clone(), text }))
    }

    /// A keyword's normalizer applies to the literals of every query.
    pub fn normalized<'t>(&self, field: &Field, text: &'t str) -> Cow<'t, str> {
        if field.normalizer.is_some() { self.shard.schema.analyzer(field).normalize(text) } else { text.into() }
    }

    pub fn check_terms_count(&self, count: usize) -> Result<(), ApiError> {
        let limit = self.shard.schema.settings.max_terms_count as usize;
        if count <= limit {
            return Ok(());
        }
        Err(ErrorKind::IllegalArgument.because(format!(
            "The number of terms [{count}] used in the Terms Query request has exceeded the allowed maximum of \
             [{limit}]. This maximum can be set by changing the [index.max_terms_count] index level setting."
        )))
    }

    pub fn terms(&self, target: &Target<'a>, values: &[Value]) -> Translated<'a> {
        self.check_terms_count(values.len())?;
        let mut texts = values.iter().map(literal_text);
        let field = match target {
            _ if values.is_empty() => return Ok(Clause::Nothing),
            Target::Field(field) => searchable(field)?,
            Target::Id => return Ok(Clause::Filter(Filter::Ids(texts.map(Cow::into_owned).collect()))),
            Target::Index if texts.any(|name| wildcard_match(&name, self.shard.index_name)) => return Ok(Clause::ALL),
            Target::Index | Target::Unmapped => return Ok(Clause::Nothing),
        };
        match &field.kind {
            kind if kind.is_numeric() => {
                let ranges = values.iter().filter_map(|value| self.values_of(&field, value).transpose());
                Ok(numbers(&field, ranges.collect::<Result<_, _>>()?))
            }
            FieldKind::Ip if texts.any(|text| text.contains('/')) => self.any_of(values, |value| {
                let block = ip_block(&literal_text(value)).map_err(|error| bad_literal(&field, &error))?;
                let [lower, upper] = [block.start(), block.end()].map(|end| Bound::Included(end.to_vec()));
                Ok(Clause::Filter(Filter::TermRange(field.clone(), lower, upper)))
            }),
            FieldKind::Range(element) => self.any_of(values, |value| {
                let bounds = (Bound::Included(value), Bound::Included(value));
                ranges(&field, element, bounds, Relation::Intersects, &self.shard.dates())
            }),
            FieldKind::Text | FieldKind::Keyword | FieldKind::Ip => {
                let terms = values.iter().map(|value| self.term_bytes(&field, value)).collect::<Result<_, _>>()?;
                Ok(Clause::Filter(Filter::Terms(field, terms)))
            }
            _ => Err(no_exact_search(&field)),
        }
    }

    fn any_of(&self, values: &[Value], each: impl Fn(&Value) -> Translated<'a>) -> Translated<'a> {
        self.count(values.len())?;
        let clauses = values.iter().map(each).collect::<Result<Vec<_>, _>>()?;
        Ok(Clause::Constant(Clause::group(Occur::Should, clauses).into()))
    }

    fn term_bytes(&self, field: &Field, literal: &Value) -> Result<Vec<u8>, ApiError> {
        if has_words(field) {
            return Ok(self.normalized(field, &literal_text(literal)).into_owned().into_bytes());
        }
        field.kind.term(literal).map_err(|error| bad_literal(field, &error))
    }

    fn values_of(&self, field: &Field, literal: &Value) -> Result<Option<RangeInclusive<u64>>, ApiError> {
        field.kind.term_range(literal, &self.shard.dates()).map_err(|error| bad_literal(field, &error))
    }

    pub fn terms_set(&self, query: &TermsSetQuery) -> Translated<'a> {
        let target = self.target(&query.field);
        let clauses = query.terms.iter().map(|value| self.term(&target, value)).collect::<Result<Vec<_>, _>>()?;
        let name = match &query.minimum {
            _ if clauses.is_empty() => return Ok(Clause::Nothing),
            TermsSetMinimum::Fixed(minimum) => return Ok(Clause::group(Occur::Should, clauses).at_least(Some(minimum))),
            TermsSetMinimum::Field(name) => name,
        };
        field_with_values(&self.shard.schema.mapping, name, "[terms_set]")?;
        let field = self.field(name).filter(|field| field.kind.is_numeric());
        let field =
            field.ok_or_else(|| cannot_plan(format_args!("[minimum_should_match_field] [{name}] is no number")))?;
        Ok(Clause::Covering(clauses, field))
    }

    pub fn range(&self, target: &Target<'a>, query: &RangeQuery) -> Translated<'a> {
        let bounds @ (lower, upper) = (query.lower.as_ref(), query.upper.as_ref());
        let format = query.format.as_deref().map(DateFormat::parse).transpose()?;
        let time_zone = query.time_zone.as_deref().map(Zone::parse).transpose()?;
        let dates = DateContext { format: format.as_ref(), time_zone: time_zone.as_ref(), ..self.shard.dates() };
        let field = match target {
            Target::Field(field) => searchable(field)?,
            Target::Unmapped => return Ok(Clause::Nothing),
            Target::Id | Target::Index => {
                return Err(cannot_plan(format_args!("Field [{}] does not support range queries", query.field)));
            }
        };
        match &field.kind {
            _ if bounds == (Bound::Unbounded, Bound::Unbounded) => Ok(Clause::Filter(Filter::Exists(vec![field]))),
            kind if kind.is_numeric() => {
                let range = kind.range(lower, upper, &dates).map_err(|error| bad_literal(&field, &error))?;
                Ok(numbers(&field, range.into_iter().collect()))
            }
            FieldKind::Range(element) => ranges(&field, element, bounds, query.relation, &dates),
            FieldKind::Text | FieldKind::Keyword | FieldKind::Ip => {
                let end = |bound| match bound {
                    Bound::Included(literal) => self.term_bytes(&field, literal).map(Bound::Included),
                    Bound::Excluded(literal) => self.term_bytes(&field, literal).map(Bound::Excluded),
                    Bound::Unbounded => Ok(Bound::Unbounded),
                };
                Ok(Clause::Filter(Filter::TermRange(field.clone(), end(lower)?, end(upper)?)))
            }
            _ => Err(no_exact_search(&field)),
        }
    }
}

fn numbers<'a>(field: &FieldRef<'a>, ranges: Vec<RangeInclusive<u64>>) -> Clause<'a> {
    if ranges.is_empty() {
        return Clause::Nothing;
    }
    Clause::Filter(Filter::Numbers(field.clone(), Rc::new(ValueSet::new(ranges))))
}

fn ranges<'a>(
    field: &FieldRef<'a>,
    element: &FieldKind,
    (lower, upper): (Bound<&Value>, Bound<&Value>),
    relation: Relation,
    dates: &DateContext,
) -> Translated<'a> {
    let range = element.wide_range(lower, upper, dates).map_err(|error| bad_literal(field, &error))?;
    Ok(range.map_or(Clause::Nothing, |range| Clause::Filter(Filter::Ranges(field.clone(), range, relation))))
}

fn no_exact_search(field: &Field) -> ApiError {
    let advice = match field.kind {
        FieldKind::GeoPoint => ": use [geo_distance] or [geo_bounding_box]",
        FieldKind::RankFeature { .. } | FieldKind::RankFeatures { .. } => ": use [rank_feature]",
        FieldKind::Completion(_) => ": use the [completion] suggester",
        _ => "",
    };
    cannot_plan(format_args!(
        "[{}] is of type [{}], which is not searched by value{advice}",
        field.path, field.type_name
    ))
}

fn bad_literal(field: &Field, error: &ApiError) -> ApiError {
    let reason = format!("[{}] is of type [{}]: {error}", field.path, field.type_name);
    if error.kind == ErrorKind::Parse { ErrorKind::Parse.because(reason) } else { cannot_plan(reason) }
}
