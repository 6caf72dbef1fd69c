//! The aggregations that sort documents into buckets.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::ApiError;
use skerry_model::geo::{GeoPoint, distance_unit_meters};

use super::options::Options;
use super::{BucketsPath, CalendarUnit, KeySource, MAX_BUCKETS, ValuesSource, invalid};
use crate::params::{Param, malformed};
use crate::{Order, Query};

/// An adjacency matrix has a bucket for each pair of its filters.
const MAX_ADJACENCY_FILTERS: usize = 100;
/// How many fields may make up the key of one bucket.
const MAX_KEY_PARTS: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "it is always boxed")]
pub enum Bucketing {
    /// `terms`, `multi_terms` and the geo grids.
    Terms(TermsAggregation),
    RareTerms {
        source: KeySource,
        max_doc_count: u32,
        filter: TermFilter,
    },
    Histogram(Histogram),
    AutoDateHistogram {
        values: ValuesSource,
        buckets: u32,
        minimum: CalendarUnit,
    },
    Ranges(RangesAggregation),
    Composite(Composite),
    /// Named filters are sorted by name, and anonymous ones are named by their places.
    Filters {
        filters: Vec<(String, Query)>,
        is_named: bool,
        is_keyed: bool,
        other_key: Option<String>,
    },
    AdjacencyMatrix {
        filters: Vec<(String, Query)>,
        separator: String,
    },
    Filter(Query),
    Missing(ValuesSource),
    Global,
    Sampler {
        shard_size: u32,
    },
    Nested(String),
    ReverseNested(Option<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TermsAggregation {
    pub sources: Vec<KeySource>,
    pub size: u32,
    /// How many buckets each shard sends. At least `size`.
    pub shard_size: u32,
    pub min_doc_count: u32,
    pub shard_min_doc_count: u32,
    /// It ends with the key, so that no buckets tie.
    pub order: Vec<(BucketOrder, Order)>,
    pub show_term_doc_count_error: bool,
    pub filter: TermFilter,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BucketOrder {
    Count,
    Key,
    Path(BucketsPath),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TermFilter {
    pub include: Option<TermSet>,
    pub exclude: Option<TermSet>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TermSet {
    Regexp(String),
    Values(Vec<Value>),
    Partition { number: u32, count: u32 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    pub source: KeySource,
    pub min_doc_count: u32,
    pub order: Vec<(BucketOrder, Order)>,
    pub is_keyed: bool,
    /// The least and greatest value, here and in `hard_bounds`.
    pub extended_bounds: [Option<Value>; 2],
    pub hard_bounds: [Option<Value>; 2],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RangesAggregation {
    pub values: ValuesSource,
    pub of: RangesOf,
    pub ranges: Vec<BucketRange>,
    pub is_keyed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RangesOf {
    Numbers,
    Dates,
    Addresses,
    Distances { lat: f64, lon: f64, unit_meters: f64, is_plane: bool },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BucketRange {
    pub key: Option<String>,
    pub from: Option<Value>,
    pub to: Option<Value>,
    /// A block of addresses, in place of the bounds.
    pub mask: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Composite {
    pub sources: Vec<CompositeSource>,
    pub size: u32,
    /// A value for each source.
    pub after: Option<Vec<Value>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CompositeSource {
    pub name: String,
    pub source: KeySource,
    pub order: Order,
    /// Whether documents without a value get a bucket.
    pub missing_bucket: bool,
    pub is_missing_first: bool,
}

impl Bucketing {
    pub fn is_single_bucket(&self) -> bool {
        use Bucketing::*;
        matches!(self, Filter(_) | Missing(_) | Global | Sampler { .. } | Nested(_) | ReverseNested(_))
    }

    pub fn order(&self) -> &[(BucketOrder, Order)] {
        match self {
            Self::Terms(TermsAggregation { order, .. }) | Self::Histogram(Histogram { order, .. }) => order,
            _ => &[],
        }
    }

    /// `None` if there is no bucket aggregation of this name.
    pub(super) fn parse(name: &str, options: &mut Options) -> Result<Option<Self>, ApiError> {
        Ok(Some(match name {
            "terms" | "multi_terms" => Self::Terms(TermsAggregation::parse(name, options)?),
            "geohash_grid" | "geotile_grid" => Self::Terms(TermsAggregation::parse_grid(name, options)?),
            "rare_terms" => parse_rare_terms(options)?,
            "histogram" | "date_histogram" => Self::Histogram(Histogram::parse(name, options)?),
            "auto_date_histogram" => parse_auto_date_histogram(options)?,
            "range" => Self::Ranges(RangesAggregation::parse(RangesOf::Numbers, options)?),
            "date_range" => Self::Ranges(RangesAggregation::parse(RangesOf::Dates, options)?),
            "ip_range" => Self::Ranges(RangesAggregation::parse(RangesOf::Addresses, options)?),
            "geo_distance" => Self::Ranges(RangesAggregation::parse(parse_distances(options)?, options)?),
            "composite" => Self::Composite(Composite::parse(options)?),
            "filters" => parse_filters(options)?,
            "adjacency_matrix" => parse_adjacency_matrix(options)?,
            "filter" => Self::Filter(Query::parse(options.take_all())?),
            "missing" => Self::Missing(ValuesSource::parse(options)?),
            "global" => Self::Global,
            "sampler" => Self::Sampler { shard_size: options.positive("shard_size")?.unwrap_or(100) },
            "nested" => Self::Nested(options.required("path")?.text()?),
            "reverse_nested" => Self::ReverseNested(options.optional("path", Param::text)?),
            _ => return Ok(None),
        }))
    }
}

impl TermsAggregation {
    fn parse(name: &str, options: &mut Options) -> Result<Self, ApiError> {
        let parse_source = |options: &mut Options| KeySource::parse("terms", options);
        let (sources, filter) = if name == "terms" {
            (vec![parse_source(options)?], TermFilter::parse(options)?)
        } else {
            let sources = options.required("terms")?.elements().map(|source| Options::within(source, parse_source));
            let sources = sources.collect::<Result<Vec<_>, _>>()?;
            if !(2..=MAX_KEY_PARTS).contains(&sources.len()) {
                return Err(options.refuse(format_args!("needs from 2 to {MAX_KEY_PARTS} [terms]")));
            }
            (sources, TermFilter::default())
        };
        options.hint("execution_hint", &["map", "global_ordinals"])?;
        options.hint("collect_mode", &["depth_first", "breadth_first"])?;
        let size = options.positive("size")?.unwrap_or(10);
        let order = parse_order(options, (BucketOrder::Count, Order::Descending))?;
        // A shard's first keys are exact, but its most frequent ones need not be those of all shards together.
        let suggested = if order[0].0 == BucketOrder::Key { size } else { with_margin(size) };
        Ok(Self {
            sources,
            size,
            shard_size: options.positive("shard_size")?.unwrap_or(suggested).max(size),
            min_doc_count: options.count("min_doc_count", 1)?,
            shard_min_doc_count: options.count("shard_min_doc_count", 0)?,
            order,
            show_term_doc_count_error: options.flag("show_term_doc_count_error", false)?,
            filter,
        })
    }

    fn parse_grid(name: &str, options: &mut Options) -> Result<Self, ApiError> {
        let size = options.positive("size")?.unwrap_or(10_000);
        Ok(Self {
            sources: vec![KeySource::parse(name, options)?],
            size,
            shard_size: options.positive("shard_size")?.unwrap_or(with_margin(size)).max(size),
            min_doc_count: 1,
            shard_min_doc_count: 0,
            order: vec![(BucketOrder::Count, Order::Descending), (BucketOrder::Key, Order::Descending)],
            show_term_doc_count_error: false,
            filter: TermFilter::default(),
        })
    }
}

fn with_margin(size: u32) -> u32 {
    size + size / 2 + 10
}

fn parse_order(options: &mut Options, default: (BucketOrder, Order)) -> Result<Vec<(BucketOrder, Order)>, ApiError> {
    let mut order = Vec::new();
    for element in options.take("order").into_iter().flat_map(Param::elements) {
        for criterion in element.members_of("order")? {
            let by = match criterion.name {
                "_count" => BucketOrder::Count,
                "_key" | "_term" | "_time" => BucketOrder::Key,
                path => BucketOrder::Path(BucketsPath::parse(path)?),
            };
            order.push((by, Order::parse(criterion)?));
        }
    }
    if order.len() > MAX_KEY_PARTS {
        return Err(options.refuse(format_args!("takes at most {MAX_KEY_PARTS} criteria in [order]")));
    }
    if order.is_empty() {
        order.push(default);
    }
    if order.iter().all(|(by, _)| *by != BucketOrder::Key) {
        order.push((BucketOrder::Key, Order::Ascending));
    }
    Ok(order)
}

impl TermFilter {
    fn parse(options: &mut Options) -> Result<Self, ApiError> {
        let include = options.optional("include", TermSet::parse)?;
        match (&include, options.optional("exclude", TermSet::parse)?) {
            (Some(TermSet::Partition { .. }), Some(_)) | (_, Some(TermSet::Partition { .. })) => {
                Err(options.refuse("takes a partition only as [include], and then no [exclude]"))
            }
            (_, exclude) => Ok(Self { include, exclude }),
        }
    }
}

impl TermSet {
    fn parse(param: Param) -> Result<Self, ApiError> {
        match param.value {
            Value::String(pattern) => Ok(Self::Regexp(pattern.clone())),
            Value::Array(_) => param.elements().map(Param::scalar).collect::<Result<_, _>>().map(Self::Values),
            _ => Options::within(param, |options| {
                let number = options.required("partition")?.count()?;
                match options.required("num_partitions")?.count()? {
                    count if number < count => Ok(Self::Partition { number, count }),
                    _ => Err(options.refuse("needs [partition] to be less than [num_partitions]")),
                }
            }),
        }
    }
}

fn parse_rare_terms(options: &mut Options) -> Result<Bucketing, ApiError> {
    // The counts are exact, which meets any precision.
    options.number("precision", 0.0, "of at least 0.00001", |precision| precision >= 0.00001)?;
    let max_doc_count = options.positive("max_doc_count")?.unwrap_or(1);
    if max_doc_count > 100 {
        return Err(options.refuse("needs [max_doc_count] to be at most 100"));
    }
    let source = KeySource::parse("terms", options)?;
    Ok(Bucketing::RareTerms { source, max_doc_count, filter: TermFilter::parse(options)? })
}

impl Histogram {
    fn parse(name: &str, options: &mut Options) -> Result<Self, ApiError> {
        let mut bounds = |name| {
            let parse = |param| Options::within(param, |bounds| Ok([bounds.bound("min")?, bounds.bound("max")?]));
            options.optional(name, parse).map(Option::unwrap_or_default)
        };
        Ok(Self {
            extended_bounds: bounds("extended_bounds")?,
            hard_bounds: bounds("hard_bounds")?,
            source: KeySource::parse(name, options)?,
            min_doc_count: options.count("min_doc_count", 0)?,
            order: parse_order(options, (BucketOrder::Key, Order::Ascending))?,
            is_keyed: options.flag("keyed", false)?,
        })
    }
}

fn parse_auto_date_histogram(options: &mut Options) -> Result<Bucketing, ApiError> {
    use CalendarUnit::*;
    let units = CalendarUnit::NAMES.into_iter().filter(|(.., unit)| !matches!(unit, Week | Quarter));
    let units: Vec<_> = units.map(|(name, _, unit)| (name, unit)).collect();
    let minimum = options.optional("minimum_interval", |param| param.choice(&units))?.unwrap_or(Second);
    let buckets = options.positive("buckets")?.unwrap_or(10);
    // Up to 30 short intervals are collected for each bucket of the answer.
    let most = MAX_BUCKETS as u32 / 30;
    if buckets > most {
        return Err(options.refuse(format_args!("needs [buckets] to be at most {most}")));
    }
    Ok(Bucketing::AutoDateHistogram { values: ValuesSource::parse(options)?, buckets, minimum })
}

impl RangesAggregation {
    fn parse(of: RangesOf, options: &mut Options) -> Result<Self, ApiError> {
        let parse_range = |range: &mut Options| {
            Ok(BucketRange {
                key: range.take("key").filter(|key| !key.value.is_null()).map(Param::text).transpose()?,
                from: range.bound("from")?,
                to: range.bound("to")?,
                mask: if of == RangesOf::Addresses { range.optional("mask", Param::text)? } else { None },
            })
        };
        let ranges = options.required("ranges")?.elements().map(|range| Options::within(range, parse_range));
        let ranges = ranges.collect::<Result<Vec<_>, _>>()?;
        if !(1..=MAX_BUCKETS).contains(&ranges.len()) {
            return Err(options.refuse(format_args!("needs from 1 to {MAX_BUCKETS} [ranges]")));
        }
        Ok(Self { values: ValuesSource::parse(options)?, of, ranges, is_keyed: options.flag("keyed", false)? })
    }
}

fn parse_distances(options: &mut Options) -> Result<RangesOf, ApiError> {
    let GeoPoint { lat, lon } = GeoPoint::parse(options.required("origin")?.value)?;
    let unit = |param: Param| distance_unit_meters(&param.text()?).ok_or_else(|| param.expected("a unit of distance"));
    let is_plane = options.optional("distance_type", |param| param.choice(&[("arc", false), ("plane", true)]))?;
    let unit_meters = options.optional("unit", unit)?.unwrap_or(1.0);
    Ok(RangesOf::Distances { lat, lon, unit_meters, is_plane: is_plane.unwrap_or(false) })
}

impl Composite {
    fn parse(options: &mut Options) -> Result<Self, ApiError> {
        let sources = options.required("sources")?.elements().map(CompositeSource::parse);
        let sources = sources.collect::<Result<Vec<_>, _>>()?;
        if !(1..=MAX_KEY_PARTS).contains(&sources.len()) {
            return Err(options.refuse(format_args!("needs from 1 to {MAX_KEY_PARTS} [sources]")));
        }
        let mut names = std::collections::HashSet::new();
        if let Some(repeated) = sources.iter().find(|source| !names.insert(&source.name)) {
            return Err(options.refuse(format_args!("has two sources named [{}]", repeated.name)));
        }
        let parse_after = |after: &mut Options| -> Result<Vec<_>, ApiError> {
            sources.iter().map(|source| Ok(after.required(&source.name)?.value.clone())).collect()
        };
        let after = options.take("after").filter(|after| !after.value.is_null());
        let after = after.map(|after| Options::within(after, parse_after)).transpose()?;
        Ok(Self { size: options.positive("size")?.unwrap_or(10), after, sources })
    }
}

impl CompositeSource {
    fn parse(element: Param) -> Result<Self, ApiError> {
        let named = element.only_member("source")?;
        let body = named.only_member("type")?;
        if !matches!(body.name, "terms" | "histogram" | "date_histogram" | "geotile_grid") {
            return Err(malformed(format!("[{}] cannot be a source of [composite]", body.name)));
        }
        Options::within(body, |options| {
            let order = options.optional("order", Order::parse)?.unwrap_or(Order::Ascending);
            let missing_bucket = options.flag("missing_bucket", false)?;
            let places = [("first", Some(true)), ("last", Some(false)), ("default", None)];
            let is_missing_first = options.optional("missing_order", |param| param.choice(&places))?.flatten();
            if is_missing_first.is_some() && !missing_bucket {
                return Err(options.refuse("takes [missing_order] only with [missing_bucket]"));
            }
            Ok(Self {
                name: named.name.to_owned(),
                source: KeySource::parse(body.name, options)?,
                order,
                missing_bucket,
                is_missing_first: is_missing_first.unwrap_or(order == Order::Ascending),
            })
        })
    }
}

fn parse_filters(options: &mut Options) -> Result<Bucketing, ApiError> {
    let given = options.required("filters")?;
    let is_named = !given.value.is_array();
    let filters = if is_named {
        parse_named_filters(given)?
    } else {
        given
            .elements()
            .enumerate()
            .map(|(place, filter)| Ok((place.to_string(), Query::parse(filter.value)?)))
            .collect::<Result<_, ApiError>>()?
    };
    if !(1..=MAX_BUCKETS).contains(&filters.len()) {
        return Err(options.refuse(format_args!("needs from 1 to {MAX_BUCKETS} [filters]")));
    }
    let other_key = options.optional("other_bucket_key", Param::text)?;
    let has_other = options.flag("other_bucket", other_key.is_some())?;
    let other_key = has_other.then(|| other_key.unwrap_or_else(|| "_other_".to_owned()));
    Ok(Bucketing::Filters { filters, is_named, is_keyed: options.flag("keyed", true)? && is_named, other_key })
}

fn parse_named_filters(given: Param) -> Result<Vec<(String, Query)>, ApiError> {
    let filters = given.members_of("filters")?.map(|named| Ok((named.name.to_owned(), Query::parse(named.value)?)));
    let mut filters = filters.collect::<Result<Vec<_>, ApiError>>()?;
    filters.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(filters)
}

fn parse_adjacency_matrix(options: &mut Options) -> Result<Bucketing, ApiError> {
    let filters = parse_named_filters(options.required("filters")?)?;
    if !(1..=MAX_ADJACENCY_FILTERS).contains(&filters.len()) {
        return Err(invalid(format!("[adjacency_matrix] needs from 1 to {MAX_ADJACENCY_FILTERS} [filters]")));
    }
    let separator = options.optional("separator", Param::text)?.unwrap_or_else(|| "&".to_owned());
    Ok(Bucketing::AdjacencyMatrix { filters, separator })
}
