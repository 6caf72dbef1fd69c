//! Paths such as `sales>by_type['hat']>price.avg`, by which orders and pipelines name a number.

use serde::{Deserialize, Serialize};
use skerry_model::ApiError;

use super::{Aggregation, AggregationKind, invalid};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BucketsPath {
    pub text: String,
    /// Never empty.
    pub steps: Vec<PathStep>,
}

/// An aggregation, and one of its buckets or values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathStep {
    pub name: String,
    pub key: Option<String>,
}

impl BucketsPath {
    pub(super) fn parse(text: &str) -> Result<Self, ApiError> {
        let count = text.split('>').count();
        let steps = text.split('>').enumerate().map(|(place, step)| {
            let step = step.trim();
            let (name, key) = match (step.split_once('['), step.rsplit_once('.')) {
                (Some((name, rest)), _) => (name, Some(rest.strip_suffix(']')?.trim_matches('\''))),
                (None, Some((name, key))) if place + 1 == count => (name, Some(key)),
                _ => (step, None),
            };
            (!name.is_empty()).then(|| PathStep { name: name.to_owned(), key: key.map(str::to_owned) })
        });
        let steps = steps.collect::<Option<_>>().ok_or_else(|| invalid(format!("Invalid path [{text:.200}]")))?;
        Ok(Self { text: text.to_owned(), steps })
    }

    /// Checks that some steps lead from a bucket with these aggregations to one number. An order is settled before
    /// any pipeline runs, and can only pass through single buckets.
    pub(super) fn check(&self, steps: &[PathStep], within: &[Aggregation], is_order: bool) -> Result<(), ApiError> {
        let refuse = |fault: String| Err(invalid(format!("Invalid aggregation path [{}]: {fault}", self.text)));
        let Some((PathStep { name, key }, rest)) = steps.split_first() else {
            return refuse("it must go on to a metric or to [_count]".to_owned());
        };
        if rest.is_empty() && (name == "_count" || (name == "_key" && !is_order)) {
            return Ok(());
        }
        let Some(found) = within.iter().find(|aggregation| aggregation.name == *name) else {
            return refuse(format!("there is no aggregation named [{name}]"));
        };
        let key = key.as_deref();
        let has_value = match &found.kind {
            AggregationKind::Metric(metric) => metric.has_value(key),
            AggregationKind::Pipeline(_) if is_order => {
                return refuse(format!("[{name}] is a pipeline, which runs after ordering. Use [bucket_sort]"));
            }
            AggregationKind::Pipeline(pipeline) => pipeline.has_value(key),
            AggregationKind::Buckets(bucketing) => {
                let is_single = bucketing.is_single_bucket();
                let counts_buckets = matches!(rest, [last] if last.name == "_bucket_count");
                return match key {
                    _ if is_order && matches!(**bucketing, super::Bucketing::Sampler { .. }) => {
                        refuse(format!("Skerry does not support ordering by the sampler [{name}]"))
                    }
                    None | Some("doc_count" | "_count") if is_single && rest.is_empty() => Ok(()),
                    None if is_single => self.check(rest, &found.children, is_order),
                    Some(child) if is_single && rest.is_empty() => {
                        self.check(&[PathStep { name: child.to_owned(), key: None }], &found.children, is_order)
                    }
                    _ if is_single || is_order => refuse(format!("[{name}] is not a metric or a single bucket")),
                    None if counts_buckets => Ok(()),
                    Some("_bucket_count") if rest.is_empty() => Ok(()),
                    Some(_) => self.check(rest, &found.children, is_order),
                    None => refuse(format!("[{name}] has many buckets. Choose one, as in [{name}['key']]")),
                };
            }
        };
        match key {
            _ if !rest.is_empty() => refuse(format!("[{name}] has no aggregations within it")),
            _ if has_value => Ok(()),
            Some(key) => refuse(format!("[{name}] has no value named [{key}]")),
            None => refuse(format!("[{name}] is not one number. Name one of its values, as in [{name}.avg]")),
        }
    }
}
