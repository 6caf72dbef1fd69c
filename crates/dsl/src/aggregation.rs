//! Aggregations as they are requested.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Order;
use crate::params::{Param, is_listed, malformed, unsupported};
use skerry_model::{ApiError, ErrorKind};

/// How many buckets a response may have.
pub const MAX_BUCKETS: usize = 65_536;
/// How many aggregations a request may have, at all depths together.
pub const MAX_AGGREGATIONS: usize = 1024;

const UNSUPPORTED_AGGREGATIONS: &str = "adjacency_matrix auto_date_histogram avg avg_bucket boxplot bucket_script \
    bucket_selector bucket_sort cardinality children composite cumulative_cardinality cumulative_sum date_histogram \
    date_range derivative diversified_sampler extended_stats extended_stats_bucket filter filters geo_bounds \
    geo_centroid geo_distance geohash_grid geohex_grid geotile_grid global histogram ip_prefix ip_range matrix_stats \
    max max_bucket median_absolute_deviation min min_bucket missing moving_avg moving_fn multi_terms nested parent \
    percentile_ranks percentiles percentiles_bucket random_sampler range rare_terms rate reverse_nested sampler \
    scripted_metric serial_diff significant_terms significant_text stats stats_bucket string_stats sum sum_bucket \
    top_hits top_metrics value_count variable_width_histogram weighted_avg";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aggregation {
    pub name: String,
    pub kind: AggregationKind,
    /// Computed within each bucket.
    pub children: Vec<Aggregation>,
    /// Returned as it came.
    pub meta: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AggregationKind {
    Terms(TermsAggregation),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TermsAggregation {
    pub field: String,
    pub size: u32,
    pub shard_size: Option<u32>,
    pub min_doc_count: u32,
    pub shard_min_doc_count: u32,
    /// The value of documents that have none.
    pub missing: Option<Value>,
    /// Buckets that tie on all of these go by ascending key.
    pub order: Vec<(BucketOrder, Order)>,
    pub show_term_doc_count_error: bool,
    /// How the keys of a date field are written.
    pub format: Option<String>,
    /// The type to assume in an index that lacks the field.
    pub value_type: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BucketOrder {
    Count,
    Key,
}

impl Aggregation {
    /// Parses what a request has under `aggs`.
    pub fn parse_all(value: &Value) -> Result<Vec<Self>, ApiError> {
        Param::new("search", "aggs", value).members_of("aggs")?.map(Self::parse).collect()
    }

    fn parse(named: Param) -> Result<Self, ApiError> {
        let name = named.name;
        if name.is_empty() || name.contains(['[', ']', '>']) {
            return Err(malformed(format!("invalid aggregation name [{name}]: it cannot be empty or hold [, ] or >")));
        }
        let (mut kind, mut children, mut meta) = (None, None, None);
        for param in named.members_of(name)? {
            let is_repeated = match param.name {
                "aggs" | "aggregations" => children.replace(Self::parse_all(param.value)?).is_some(),
                "meta" => meta.replace(Value::Object(param.object()?.clone())).is_some(),
                _ => kind.replace(AggregationKind::parse(param)?).is_some(),
            };
            if is_repeated {
                return Err(malformed(format!("aggregation [{name}] defines [{}] twice", param.name)));
            }
        }
        let kind = kind.ok_or_else(|| malformed(format!("Missing definition for aggregation [{name}]")))?;
        Ok(Self { name: name.to_owned(), kind, children: children.unwrap_or_default(), meta })
    }

    pub(super) fn validate_all(aggregations: &[Self]) -> Result<(), ApiError> {
        if Self::count(aggregations) > MAX_AGGREGATIONS {
            let reason = format!("the search has more aggregations than the limit of [{MAX_AGGREGATIONS}]");
            return Err(ErrorKind::IllegalArgument.because(reason));
        }
        aggregations.iter().try_for_each(Self::validate)
    }

    pub fn sees_unmatched(aggregations: &[Self]) -> bool {
        !aggregations.is_empty()
    }

    fn count(aggregations: &[Self]) -> usize {
        aggregations.iter().map(|aggregation| 1 + Self::count(&aggregation.children)).sum()
    }

    pub(super) fn validate(&self) -> Result<(), ApiError> {
        let AggregationKind::Terms(terms) = &self.kind;
        for (name, size) in [("size", Some(terms.size)), ("shard_size", terms.shard_size)] {
            if size == Some(0) {
                let reason = format!("[{name}] must be greater than 0. Found [0] in [{}]", self.name);
                return Err(ErrorKind::IllegalArgument.because(reason));
            }
        }
        self.children.iter().try_for_each(Self::validate)
    }
}

impl AggregationKind {
    fn parse(body: Param) -> Result<Self, ApiError> {
        match body.name {
            "terms" => TermsAggregation::parse(body).map(Self::Terms),
            name if is_listed(name, UNSUPPORTED_AGGREGATIONS) => {
                Err(unsupported(format_args!("the [{name}] aggregation")))
            }
            name => Err(malformed(format!("Unknown aggregation type [{name}]"))),
        }
    }
}

impl TermsAggregation {
    /// The ten most frequent values of a field.
    pub fn on(field: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            size: 10,
            shard_size: None,
            min_doc_count: 1,
            shard_min_doc_count: 0,
            missing: None,
            order: vec![(BucketOrder::Count, Order::Descending)],
            show_term_doc_count_error: false,
            format: None,
            value_type: None,
        }
    }

    fn parse(body: Param) -> Result<Self, ApiError> {
        let mut terms = Self::on("");
        for param in body.members_of("terms")? {
            match param.name {
                "field" => terms.field = param.text()?,
                "size" => terms.size = param.count()?,
                "shard_size" => terms.shard_size = Some(param.count()?),
                "min_doc_count" => terms.min_doc_count = param.count()?,
                "shard_min_doc_count" => terms.shard_min_doc_count = param.count()?,
                "missing" => terms.missing = Some(param.scalar()?),
                "order" => terms.order = param.elements().map(parse_bucket_order).collect::<Result<_, _>>()?,
                "show_term_doc_count_error" => terms.show_term_doc_count_error = param.flag()?,
                "format" => terms.format = Some(param.text()?),
                "value_type" => terms.value_type = Some(param.text()?),
                // These choose among Elasticsearch's ways of reaching the same answer.
                "execution_hint" => param.choice(&[("map", ()), ("global_ordinals", ())])?,
                "collect_mode" => param.choice(&[("depth_first", ()), ("breadth_first", ())])?,
                _ => return Err(param.refuse("exclude include script time_zone")),
            }
        }
        if terms.field.is_empty() {
            return Err(ErrorKind::IllegalArgument.because("the [terms] aggregation needs a [field]"));
        }
        Ok(terms)
    }
}

fn parse_bucket_order(element: Param) -> Result<(BucketOrder, Order), ApiError> {
    let criterion = element.only_member("key")?;
    let by = match criterion.name {
        "_count" => BucketOrder::Count,
        "_key" => BucketOrder::Key,
        name => return Err(unsupported(format_args!("ordering buckets by [{name}]: use [_count] or [_key]"))),
    };
    Ok((by, Order::parse(criterion)?))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scalar {
    Null,
    Long(i64),
    Float(f32),
    Double(f64),
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AggregationResult {}

impl AggregationResult {
    pub fn write_all(_: &[Self], _: crate::JsonOptions, out: &mut Vec<u8>) {
        out.extend_from_slice(b"{}");
    }
}
