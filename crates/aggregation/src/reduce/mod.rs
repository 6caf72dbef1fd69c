//! Makes the answer from the shards' partial results.

mod fixed;
mod histograms;
mod metrics;
mod paths;
mod pipelines;
mod terms;

use std::borrow::Cow;

use serde_json::Value;
use skerry_dsl::{Aggregation, AggregationKind, AggregationResult, Bucket, Bucketing, Members, ResultBody};
use skerry_model::ErrorKind;

use crate::partial::{Encoding, Partial, PartialBucket, PartialBuckets, Partials, Shape};
use crate::{Result, invalid};

/// Empty buckets cost the shards nothing, so what is within them needs a bound of its own.
const MAX_VALUES: usize = 4 << 20;

/// Takes the shards in order. Without any, there are no results. They may have up to `max_buckets` buckets in all.
pub fn reduce(
    aggregations: &[Aggregation],
    shards: Vec<Partials>,
    max_buckets: usize,
) -> Result<Vec<AggregationResult>> {
    let mut shards = shards.into_iter().filter(|shard| !shard.shapes.is_empty());
    let Some(mut all) = shards.next() else { return Ok(Vec::new()) };
    for shard in shards {
        unify(aggregations, &mut all.shapes, shard.shapes)?;
        Partial::merge_all(&mut all.results, shard.results);
    }
    Reducer { max_buckets, buckets: 0, values: 0 }.level(aggregations, &all.shapes, all.results)
}

/// Settles on one shape for indices that map a field differently, or not at all. The first that maps it decides.
fn unify(aggregations: &[Aggregation], shapes: &mut [Shape], others: Vec<Shape>) -> Result<()> {
    for ((aggregation, shape), other) in aggregations.iter().zip(shapes).zip(others) {
        let is_mapped = |shape: &Shape| shape.fields.iter().any(|field| field.is_mapped);
        if !is_mapped(shape) && is_mapped(&other) {
            shape.bounds = other.bounds;
        }
        for (field, mut other) in shape.fields.iter_mut().zip(other.fields) {
            if !field.is_mapped && (other.is_mapped || field.encoding.is_none()) {
                std::mem::swap(field, &mut other);
            }
            field.encoding = match (field.encoding, other.encoding) {
                (Some(a), Some(b)) if a == b || aggregation.bucketing().is_none() => Some(a),
                (Some(Encoding::Term), Some(_)) | (Some(_), Some(Encoding::Term)) => {
                    return Err(invalid(format!(
                        "Can't merge aggregation [{}]: its field holds strings in some indices and numbers in others. \
                         If some lack the field, give its [value_type]",
                        aggregation.name
                    )));
                }
                (Some(_), Some(_)) => Some(Encoding::Double),
                (one, other) => one.or(other),
            };
        }
        unify(&aggregation.children, &mut shape.children, other.children)?;
    }
    Ok(())
}

struct Reducer {
    max_buckets: usize,
    buckets: usize,
    values: usize,
}

/// An aggregation, with what the mappings make of it.
#[derive(Clone, Copy)]
struct Node<'a> {
    aggregation: &'a Aggregation,
    shape: &'a Shape,
}

/// A result that lacks only its name and `meta`.
struct Answer {
    type_name: Cow<'static, str>,
    members: Members,
    body: ResultBody,
}

impl Answer {
    fn of_members(type_name: impl Into<Cow<'static, str>>, members: Members) -> Self {
        Self { type_name: type_name.into(), members, body: ResultBody::None }
    }

    fn of_buckets(type_name: &'static str, buckets: Vec<Bucket>, is_keyed: bool) -> Self {
        Self { type_name: type_name.into(), members: Vec::new(), body: ResultBody::Buckets { buckets, is_keyed } }
    }

    fn named(self, aggregation: &Aggregation) -> AggregationResult {
        let Self { type_name, members, body } = self;
        AggregationResult { name: aggregation.name.clone(), type_name, meta: aggregation.meta.clone(), members, body }
    }
}

fn member(name: &'static str, value: impl Into<Value>) -> (Cow<'static, str>, Value) {
    (name.into(), value.into())
}

fn size(value: &Value) -> usize {
    match value {
        Value::Array(elements) => elements.len(),
        Value::Object(members) => members.len(),
        _ => 1,
    }
}

impl Reducer {
    /// The results within one bucket. Partial results that are absent count as empty.
    fn level(
        &mut self,
        aggregations: &[Aggregation],
        shapes: &[Shape],
        partials: Vec<Partial>,
    ) -> Result<Vec<AggregationResult>> {
        let (mut results, mut partials) = (Vec::with_capacity(aggregations.len()), partials.into_iter());
        for (aggregation, shape) in aggregations.iter().zip(shapes) {
            let answer = match (&aggregation.kind, partials.next().unwrap_or_default()) {
                (AggregationKind::Metric(metric), partial) => metrics::answer(metric, shape.format(), partial)?,
                (AggregationKind::Buckets(bucketing), partial) => {
                    let partial =
                        if let Partial::Buckets(buckets) = partial { buckets } else { PartialBuckets::default() };
                    self.buckets(bucketing, Node { aggregation, shape }, partial)?
                }
                (AggregationKind::Pipeline(_), _) => break,
            };
            self.values += 1 + answer.members.iter().map(|(_, value)| size(value)).sum::<usize>();
            results.push(answer.named(aggregation));
        }
        self.values += 2 * (aggregations.len() - results.len());
        if self.values > MAX_VALUES {
            let reason = format!("the aggregations would have more than [{MAX_VALUES}] values. Ask for fewer buckets");
            return Err(ErrorKind::TooManyBuckets.because(reason));
        }
        pipelines::add_summaries(aggregations, &mut results)?;
        Ok(results)
    }

    fn buckets(&mut self, bucketing: &Bucketing, node: Node, mut partial: PartialBuckets) -> Result<Answer> {
        PartialBucket::combine(&mut partial.buckets);
        let mut answer = match bucketing {
            Bucketing::Terms(terms) => self.terms(terms, node, partial)?,
            Bucketing::RareTerms { max_doc_count, .. } => self.rare_terms(*max_doc_count, node, partial.buckets)?,
            Bucketing::Composite(composite) => self.composite(composite, node, partial.buckets)?,
            Bucketing::Histogram(histogram) => self.histogram(histogram, node, partial.buckets)?,
            Bucketing::AutoDateHistogram { values, buckets, minimum } => {
                self.auto_date_histogram(&values.time_zone, *buckets, *minimum, node, partial)?
            }
            Bucketing::Ranges(ranges) => self.ranges(ranges, node, partial.buckets)?,
            Bucketing::Filters { filters, is_named, is_keyed, other_key } => {
                let names = filters.iter().map(|(name, _)| name).chain(other_key);
                self.filters(names, *is_named, *is_keyed, node, partial.buckets)?
            }
            Bucketing::AdjacencyMatrix { filters, separator } => {
                self.adjacency_matrix(filters, separator, node, partial.buckets)?
            }
            Bucketing::Filter(_) => self.single("filter", node, partial.buckets)?,
            Bucketing::Missing(_) => self.single("missing", node, partial.buckets)?,
            Bucketing::Global => self.single("global", node, partial.buckets)?,
            Bucketing::Sampler { .. } => self.single("sampler", node, partial.buckets)?,
            Bucketing::Nested(_) => self.single("nested", node, partial.buckets)?,
            Bucketing::ReverseNested(_) => self.single("reverse_nested", node, partial.buckets)?,
        };
        if let ResultBody::Buckets { buckets, .. } = &mut answer.body {
            self.run_pipelines(bucketing, node, buckets)?;
        }
        Ok(answer)
    }

    /// Finishes one of an aggregation's many buckets.
    fn bucket(
        &mut self,
        node: Node,
        partial: PartialBucket,
        label: Option<String>,
        members: Members,
    ) -> Result<Bucket> {
        self.make_room(1)?;
        self.buckets += 1;
        let aggregations = self.level(&node.aggregation.children, &node.shape.children, partial.children)?;
        Ok(Bucket { label, members, doc_count: partial.count, aggregations })
    }

    fn make_room(&self, buckets: usize) -> Result<()> {
        if self.buckets + buckets <= self.max_buckets {
            return Ok(());
        }
        Err(ErrorKind::TooManyBuckets.because(format!(
            "Trying to create too many buckets. Must be less than or equal to: [{}]. Ask for fewer, page through them \
             with [composite], or change the [search.max_buckets] cluster setting",
            self.max_buckets
        )))
    }
}
