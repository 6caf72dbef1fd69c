//! Plans the queries that take literals as they are: `term`, `terms`, `range` and `exists`.

use std::ops::{Bound, RangeInclusive};
use std::rc::Rc;

use serde_json::Value;
use skerry_dsl::RangeQuery;
use skerry_engine::{Snapshot, metadata};
use skerry_model::dates::{DateFormat, Zone};
use skerry_model::mapping::{Field, FieldId, FieldKind, encode_i64};
use skerry_model::names::wildcard_match;
use skerry_model::{ApiError, ErrorKind};

use super::planner::{Boost, Planner, cannot_plan, constant};
use super::{Filter, Node};
use crate::bm25::{Bm25, FieldScoring};
use crate::columns::is_metadata;
use crate::scalar::literal_text;
use crate::scorer::{MAX_WINDOW, ValueSet, Window};

/// What the name of a field stands for in one index.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Field(&'a Field),
    Id,
    Index,
    Routing,
    Unmapped,
}

impl<'a> Planner<'a> {
    pub fn target(&self, path: &str) -> Result<Target<'a>, ApiError> {
        match (path, self.shard.schema.mapping.field(path)) {
            (_, Some(field)) if is_searchable(field) => Ok(Target::Field(field)),
            (_, Some(_)) => Err(cannot_plan(format_args!("Cannot search on field [{path}] since it is not indexed."))),
            ("_id", _) => Ok(Target::Id),
            ("_index", _) => Ok(Target::Index),
            ("_routing", _) => Ok(Target::Routing),
            _ if is_metadata(path) => Err(cannot_plan(format_args!("Skerry does not support searching on [{path}]"))),
            _ => Ok(Target::Unmapped),
        }
    }

    pub fn term(&mut self, target: Target, value: &Value, boost: Boost) -> Result<Node<'a>, ApiError> {
        match (target, boost) {
            (Target::Routing, _) => self.scored_term(metadata::ROUTING, false, &literal_text(value), boost),
            (Target::Field(field), _) if field.indexed && !field.kind.is_numeric() => {
                self.scored_term(field.id, field.norms, &literal_text(value), boost)
            }
            (Target::Field(field), Some(boost)) if field.indexed && field.kind == FieldKind::Boolean => {
                let Some(range) = self.values_of(field, value)? else { return Ok(Node::Nothing) };
                let score = boolean_score(self.shard.snapshot, field.id, *range.start() == encode_i64(1), boost)?;
                Ok(numbers(field, vec![range], Some(score)))
            }
            _ => self.terms(target, std::slice::from_ref(value), boost),
        }
    }

    pub fn terms(&self, target: Target, values: &[Value], boost: Boost) -> Result<Node<'a>, ApiError> {
        let limit = self.shard.schema.settings.max_terms_count as usize;
        if values.len() > limit {
            return Err(cannot_plan(format_args!(
                "The number of terms [{}] used in the Terms Query request has exceeded the allowed maximum of [{limit}]. \
                 This maximum can be set by changing the [index.max_terms_count] index level setting.",
                values.len()
            )));
        }
        let texts = || values.iter().map(|value| literal_text(value).into_owned());
        let filter = match target {
            Target::Field(field) if field.kind.is_numeric() => {
                let ranges = values.iter().filter_map(|value| self.values_of(field, value).transpose());
                return Ok(numbers(field, ranges.collect::<Result<_, _>>()?, boost));
            }
            Target::Field(field) => Filter::Terms(field.id, texts().collect()),
            Target::Routing => Filter::Terms(metadata::ROUTING, texts().collect()),
            Target::Id => Filter::Ids(texts().collect()),
            Target::Index if texts().any(|pattern| wildcard_match(&pattern, self.shard.index_name)) => Filter::All,
            Target::Index | Target::Unmapped => return Ok(Node::Nothing),
        };
        Ok(constant(filter, boost))
    }

    fn values_of(&self, field: &Field, literal: &Value) -> Result<Option<RangeInclusive<u64>>, ApiError> {
        field.kind.term_range(literal, &self.shard.dates()).map_err(|error| bad_literal(field, &error))
    }

    pub fn range(&mut self, query: &RangeQuery, boost: Boost) -> Result<Node<'a>, ApiError> {
        let (lower, upper) = (query.lower.as_ref(), query.upper.as_ref());
        let format = query.format.as_deref().map(DateFormat::parse).transpose()?;
        let time_zone = query.time_zone.as_deref().map(Zone::parse).transpose()?;
        if (lower, upper) == (Bound::Unbounded, Bound::Unbounded) {
            return self.exists(&query.field, boost);
        }
        let id = match self.target(&query.field)? {
            Target::Field(field) if field.kind.is_numeric() => {
                let mut dates = self.shard.dates();
                (dates.format, dates.time_zone) = (format.as_ref(), time_zone.as_ref());
                let range = field.kind.range(lower, upper, &dates).map_err(|error| bad_literal(field, &error))?;
                return Ok(numbers(field, range.into_iter().collect(), boost));
            }
            Target::Field(field) => field.id,
            Target::Routing => metadata::ROUTING,
            Target::Unmapped => return Ok(Node::Nothing),
            Target::Id | Target::Index => {
                return Err(cannot_plan(format_args!("Field [{}] does not support range queries", query.field)));
            }
        };
        let text = |literal| literal_text(literal).into_owned();
        Ok(constant(Filter::TermRange(id, lower.map(text), upper.map(text)), boost))
    }

    pub fn exists(&mut self, pattern: &str, boost: Boost) -> Result<Node<'a>, ApiError> {
        let fields = match is_metadata(pattern).then(|| self.target(pattern)).transpose()? {
            Some(Target::Routing) => vec![metadata::ROUTING],
            Some(_) => return Ok(constant(Filter::All, boost)),
            None => {
                let fields = self.shard.schema.mapping.fields_within(pattern).into_iter();
                fields.filter(|field| is_searchable(field)).map(|field| field.id).collect()
            }
        };
        self.add_clauses(fields.len().saturating_sub(1))?;
        Ok(if fields.is_empty() { Node::Nothing } else { constant(Filter::Exists(fields), boost) })
    }
}

fn is_searchable(field: &Field) -> bool {
    field.indexed || field.doc_values
}

fn numbers<'a>(field: &Field, ranges: Vec<RangeInclusive<u64>>, boost: Boost) -> Node<'a> {
    if ranges.is_empty() {
        Node::Nothing
    } else {
        constant(Filter::Numbers(field.id, Rc::new(ValueSet::new(ranges))), boost)
    }
}

fn bad_literal(field: &Field, error: &ApiError) -> ApiError {
    let reason = format!("[{}] is of type [{}]: {error}", field.path, field.kind.name());
    if error.kind == ErrorKind::Parse { ErrorKind::Parse.because(reason) } else { cannot_plan(reason) }
}

/// How many documents have a boolean field, and how many have it false and true.
#[derive(Default)]
struct BooleanStatistics {
    docs: u64,
    doc_freqs: [u64; 2],
}

/// Elasticsearch indexes a boolean as a term, so the rarer value scores higher.
fn boolean_score(snapshot: &Snapshot, field: FieldId, value: bool, boost: f32) -> Result<f32, ApiError> {
    let statistics = snapshot.derived(field, || {
        let (mut statistics, mut found) = (BooleanStatistics::default(), Vec::new());
        for segment in snapshot.segments() {
            let Some(column) = segment.column(field)? else { continue };
            statistics.docs += u64::from(column.docs().count());
            for window in (Window { start: 0, end: segment.max_doc() }).split(MAX_WINDOW) {
                for (encoded, doc_freq) in [0, 1].map(encode_i64).into_iter().zip(&mut statistics.doc_freqs) {
                    column.docs_in_range(encoded..=encoded, window.start..window.end, &mut found);
                    *doc_freq += found.len() as u64;
                }
            }
        }
        Ok::<_, ApiError>(statistics)
    })?;
    let scoring = FieldScoring::new(statistics.docs.max(1), statistics.doc_freqs.iter().sum::<u64>().max(1), false);
    Ok(Bm25::new(Rc::new(scoring), [statistics.doc_freqs[usize::from(value)]], boost).score(1.0, 1))
}
