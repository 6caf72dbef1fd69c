//! Aggregations as they are requested and as they are answered.

mod buckets;
mod keys;
mod metrics;
mod options;
mod path;
mod pipelines;
mod result;
mod validate;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::{ApiError, ErrorKind};

pub use buckets::*;
pub use keys::*;
pub use metrics::*;
pub use path::*;
pub use pipelines::*;
pub use result::*;

use self::options::Options;
use crate::params::{Param, is_listed, malformed, unsupported};

/// How many buckets a response may have, unless `search.max_buckets` says otherwise.
pub const MAX_BUCKETS: usize = 65_536;
/// How many aggregations a request may have, at all depths together.
pub const MAX_AGGREGATIONS: usize = 1024;

const UNSUPPORTED: &str = "boxplot bucket_correlation bucket_count_ks_test bucket_script bucket_selector \
    categorize_text change_point children cumulative_cardinality diversified_sampler frequent_item_sets geo_line \
    geohex_grid inference ip_prefix matrix_stats moving_fn moving_percentiles normalize parent random_sampler rate \
    scripted_metric significant_terms significant_text string_stats t_test time_series top_metrics \
    variable_width_histogram";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aggregation {
    pub name: String,
    pub kind: AggregationKind,
    /// Computed within each bucket. Pipelines come last, each after those that it reads.
    pub children: Vec<Aggregation>,
    /// Returned as it came.
    pub meta: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AggregationKind {
    Buckets(Box<Bucketing>),
    Metric(Box<Metric>),
    Pipeline(Box<Pipeline>),
}

impl Aggregation {
    /// The filters of some aggregations, at any depth.
    pub fn queries_mut(aggregations: &mut [Self]) -> Vec<&mut crate::Query> {
        let mut queries = Vec::new();
        for Self { kind, children, .. } in aggregations {
            if let AggregationKind::Buckets(bucketing) = kind {
                match &mut **bucketing {
                    Bucketing::Filter(query) => queries.push(query),
                    Bucketing::Filters { filters, .. } | Bucketing::AdjacencyMatrix { filters, .. } => {
                        queries.extend(filters.iter_mut().map(|(_, query)| query));
                    }
                    _ => {}
                }
            }
            queries.extend(Self::queries_mut(children));
        }
        queries
    }

    /// Parses what a request has under `aggs`.
    pub fn parse_all(value: &Value) -> Result<Vec<Self>, ApiError> {
        let named = Param::new("search", "aggs", value).members_of("aggs")?;
        if value.as_object().is_some_and(|all| all.len() > MAX_AGGREGATIONS) {
            return Err(validate::too_many_aggregations());
        }
        validate::in_order_of_evaluation(named.map(Self::parse).collect::<Result<_, _>>()?)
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
                return Err(malformed(format!("aggregation [{name}] has a second definition, [{}]", param.name)));
            }
        }
        let kind = kind.ok_or_else(|| malformed(format!("Missing definition for aggregation [{name}]")))?;
        Ok(Self { name: name.to_owned(), kind, children: children.unwrap_or_default(), meta })
    }

    /// Those that read documents, which is all but the pipelines.
    pub fn collected(aggregations: &[Self]) -> &[Self] {
        &aggregations[..aggregations.partition_point(|aggregation| aggregation.pipeline().is_none())]
    }

    /// Whether a shard can add to the results although the query matches nothing in it.
    pub fn sees_unmatched(aggregations: &[Self]) -> bool {
        let sees = |aggregation: &Self| match aggregation.bucketing() {
            Some(Bucketing::Terms(terms)) => terms.min_doc_count == 0,
            other => matches!(other, Some(Bucketing::Global)),
        };
        aggregations.iter().any(|aggregation| aggregation.any(&sees))
    }

    pub fn bucketing(&self) -> Option<&Bucketing> {
        if let AggregationKind::Buckets(bucketing) = &self.kind { Some(bucketing) } else { None }
    }

    pub fn metric(&self) -> Option<&Metric> {
        if let AggregationKind::Metric(metric) = &self.kind { Some(metric) } else { None }
    }

    pub fn pipeline(&self) -> Option<&Pipeline> {
        if let AggregationKind::Pipeline(pipeline) = &self.kind { Some(pipeline) } else { None }
    }

    /// Whether this aggregation, or one at any depth within it, passes a test.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.any(test))
    }
}

impl AggregationKind {
    fn parse(body: Param) -> Result<Self, ApiError> {
        let name = body.name;
        if is_listed(name, UNSUPPORTED) {
            return Err(unsupported(format_args!("the [{name}] aggregation")));
        }
        let mut options = Options::of(body)?;
        let kind = if let Some(bucketing) = Bucketing::parse(name, &mut options)? {
            Self::Buckets(Box::new(bucketing))
        } else if let Some(metric) = Metric::parse(name, &mut options)? {
            Self::Metric(Box::new(metric))
        } else if let Some(pipeline) = Pipeline::parse(name, &mut options)? {
            Self::Pipeline(Box::new(pipeline))
        } else {
            return Err(malformed(format!("Unknown aggregation type [{name}]")));
        };
        options.finish().map(|()| kind)
    }
}

fn invalid(reason: impl Into<String>) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}
