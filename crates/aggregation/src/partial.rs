//! What a shard sends the coordinator, and how two of those become one.

use serde::{Deserialize, Serialize};
use skerry_dsl::{Aggregation, DistributionQuestion, Metric, PathStep};
use skerry_hits::BucketHits;

use crate::format::Format;
use crate::key::Key;
use crate::sketch::{Distinct, Distribution};
use crate::stats::{Stats, Sum};

/// The error bound when the order allows none.
pub const UNBOUNDED: i64 = -1;

/// One shard's part in the results of a search's aggregations.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Partials {
    /// One of each for every aggregation but the pipelines.
    pub(crate) shapes: Vec<Shape>,
    pub(crate) results: Vec<Partial>,
}

/// What an index's mapping makes of an aggregation, whatever the documents.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shape {
    /// One for each field that the aggregation shows.
    pub fields: Vec<FieldShape>,
    /// The ends of each range, or a histogram's extended bounds. An open end is null.
    pub bounds: Vec<[Key; 2]>,
    pub children: Vec<Shape>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FieldShape {
    pub is_mapped: bool,
    /// Absent if no document can have a value.
    pub encoding: Option<Encoding>,
    pub format: Format,
}

/// What the numbers in a column stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Encoding {
    Long,
    Unsigned,
    Double,
    Term,
    Point,
}

impl Shape {
    pub fn of(field: FieldShape) -> Self {
        Self { fields: vec![field], ..Self::default() }
    }

    pub fn format(&self) -> &Format {
        self.fields.first().map_or(&Format::Raw, |field| &field.format)
    }
}

/// An aggregation's state within one bucket.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Partial {
    /// It saw no documents.
    #[default]
    Empty,
    Stats(Stats),
    /// Sums of which some are divided by the last: the weights, or the number of points.
    Means(Vec<Sum>),
    Distinct(Distinct),
    Distribution(Distribution),
    /// Of latitudes, of western longitudes and of eastern ones.
    Extents(Box<[Stats; 3]>),
    Hits(Vec<BucketHits>),
    Buckets(PartialBuckets),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PartialBuckets {
    /// A key can come more than once, until they are [combined](PartialBucket::combine).
    pub buckets: Vec<PartialBucket>,
    /// The documents of the buckets that were left out.
    pub other_count: u64,
    /// The most documents that one of those can have, or [`UNBOUNDED`].
    pub error: i64,
    /// Whether this comes of more than one shard.
    pub is_merged: bool,
    /// The longest unit that a shard chose for an `auto_date_histogram`.
    pub auto_unit: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartialBucket {
    pub key: Key,
    pub count: u64,
    /// The part of the error bound that comes from shards that did send this bucket.
    pub known_error: i64,
    /// Empty if the bucket is.
    pub children: Vec<Partial>,
}

impl Partial {
    pub fn merge(&mut self, other: Self) {
        match (self, other) {
            (empty @ Self::Empty, other) => *empty = other,
            (Self::Stats(stats), Self::Stats(other)) => stats.merge(&other),
            (Self::Means(sums), Self::Means(others)) => sums.iter_mut().zip(others).for_each(|(a, b)| a.add(b.value)),
            (Self::Distinct(distinct), Self::Distinct(other)) => distinct.merge(other),
            (Self::Distribution(distribution), Self::Distribution(other)) => distribution.merge(other),
            (Self::Extents(all), Self::Extents(others)) => all.iter_mut().zip(&*others).for_each(|(a, b)| a.merge(b)),
            (Self::Hits(hits), Self::Hits(others)) => hits.extend(others),
            (Self::Buckets(buckets), Self::Buckets(other)) => buckets.merge(other),
            _ => {}
        }
    }

    pub fn merge_all(partials: &mut Vec<Self>, others: Vec<Self>) {
        partials.resize_with(partials.len().max(others.len()), Self::default);
        partials.iter_mut().zip(others).for_each(|(partial, other)| partial.merge(other));
    }

    pub fn stats(&self) -> Stats {
        if let Self::Stats(stats) = self { *stats } else { Stats::default() }
    }

    /// A metric's value, or one of them by its key.
    pub fn value(&mut self, metric: &Metric, key: Option<&str>) -> f64 {
        match (metric, self) {
            (Metric::Statistic(_, statistic), partial) => partial.stats().value(*statistic, key),
            (Metric::ValueCount(_), partial) => partial.stats().count as f64,
            (_, Self::Means(sums)) => sums[0].value / sums[1].value,
            (_, Self::Distinct(distinct)) => distinct.count() as f64,
            (Metric::Cardinality { .. }, _) => 0.0,
            (Metric::Distribution { question, .. }, Self::Distribution(distribution)) => {
                let point = key.filter(|_| *question != DistributionQuestion::MedianAbsoluteDeviation);
                distribution.answers(question, &[point.and_then(|key| key.parse().ok()).unwrap_or(0.0)])[0]
            }
            _ => f64::NAN,
        }
    }
}

impl PartialBuckets {
    fn merge(&mut self, other: Self) {
        self.buckets.extend(other.buckets);
        self.other_count += other.other_count;
        self.error = if self.error.min(other.error) == UNBOUNDED { UNBOUNDED } else { self.error + other.error };
        self.is_merged = true;
        self.auto_unit = self.auto_unit.max(other.auto_unit);
    }
}

impl PartialBucket {
    pub fn empty(key: Key) -> Self {
        Self { key, count: 0, known_error: 0, children: Vec::new() }
    }

    /// Sorts buckets by key, and makes one of those that share it.
    pub fn combine(buckets: &mut Vec<Self>) {
        buckets.sort_by(|a, b| a.key.cmp(&b.key));
        buckets.dedup_by(|later, first| {
            let is_same = later.key == first.key;
            if is_same {
                first.count += later.count;
                first.known_error += later.known_error;
                Partial::merge_all(&mut first.children, std::mem::take(&mut later.children));
            }
            is_same
        });
    }

    /// The number that an order's path names within this bucket.
    pub fn value(&mut self, path: &OrderPath) -> f64 {
        let mut bucket = self;
        for &child in &path.buckets {
            let Some(Partial::Buckets(single)) = bucket.children.get_mut(child) else { return path.of_nothing() };
            Self::combine(&mut single.buckets);
            let Some(only) = single.buckets.first_mut() else { return path.of_nothing() };
            bucket = only;
        }
        let Some((child, metric, key)) = path.metric else { return bucket.count as f64 };
        bucket.children.get_mut(child).map_or_else(|| path.of_nothing(), |partial| partial.value(metric, key))
    }
}

/// A validated path in an order, with each aggregation as its place among its siblings.
#[derive(Default)]
pub struct OrderPath<'a> {
    /// The single buckets that it passes through.
    pub buckets: Vec<usize>,
    /// Absent if it ends in the last bucket's count.
    pub metric: Option<(usize, &'a Metric, Option<&'a str>)>,
}

impl<'a> OrderPath<'a> {
    pub fn new(steps: &'a [PathStep], mut within: &'a [Aggregation]) -> Self {
        let mut path = Self::default();
        let mut steps = steps.iter().map(|step| (step.name.as_str(), step.key.as_deref()));
        let mut next = steps.next();
        while let Some((name, key)) = next
            && let Some(child) = within.iter().position(|aggregation| aggregation.name == name)
        {
            if let Some(metric) = within[child].metric() {
                path.metric = Some((child, metric, key));
                break;
            }
            path.buckets.push(child);
            within = &within[child].children;
            next = key.map(|name| (name, None)).or_else(|| steps.next());
        }
        path
    }

    /// The aggregation that it starts with, unless it only counts.
    pub fn first(&self) -> Option<usize> {
        self.buckets.first().copied().or(self.metric.map(|(child, ..)| child))
    }

    pub fn of_nothing(&self) -> f64 {
        self.metric.map_or(0.0, |(_, metric, key)| Partial::Empty.value(metric, key))
    }
}

/// Buckets without a value go last in either order.
pub fn compare_values(a: f64, b: f64, order: skerry_dsl::Order) -> std::cmp::Ordering {
    a.partial_cmp(&b).map_or_else(|| a.is_nan().cmp(&b.is_nan()), |ascending| order.apply(ascending))
}
