//! Follows a pipeline's path through finished results.

use std::borrow::Cow;

use serde_json::Value;
use skerry_dsl::{AggregationResult, Bucket, GapPolicy, Members, PathStep, ResultBody, java_double};

pub fn get<'a>(members: &'a Members, name: &str) -> Option<&'a Value> {
    members.iter().find(|(other, _)| other == name).map(|(_, value)| value)
}

/// The key of a bucket as text, by which paths choose it and `max_bucket` names it.
pub fn label(bucket: &Bucket) -> Cow<'_, str> {
    match (&bucket.label, get(&bucket.members, "key_as_string").or_else(|| get(&bucket.members, "key"))) {
        (Some(text), _) | (None, Some(Value::String(text))) => text.into(),
        (None, Some(key)) => key.as_f64().filter(|_| key.is_f64()).map_or_else(|| key.to_string(), java_double).into(),
        (None, None) => "".into(),
    }
}

/// The number that a path names within a bucket. `None` is a gap that is skipped.
pub fn value(bucket: &Bucket, steps: &[PathStep], gaps: GapPolicy) -> Option<f64> {
    let is_count = steps.is_empty() || matches!(steps, [only] if only.name == "_count");
    let found = number(bucket, steps).filter(|number| number.is_finite());
    match gaps {
        GapPolicy::KeepValues => found,
        _ if is_count || bucket.doc_count > 0 && found.is_some() => found,
        GapPolicy::InsertZeros => Some(0.0),
        GapPolicy::Skip => None,
    }
}

fn number(bucket: &Bucket, steps: &[PathStep]) -> Option<f64> {
    let Some((step, rest)) = steps.split_first() else { return Some(bucket.doc_count as f64) };
    let key = step.key.as_deref();
    let result = match step.name.as_str() {
        "_count" => return Some(bucket.doc_count as f64),
        "_key" => return get(&bucket.members, "key")?.as_f64(),
        name => find(&bucket.aggregations, name)?,
    };
    match (&result.body, key) {
        (ResultBody::Single(single), None | Some("doc_count" | "_count")) => number(single, rest),
        (ResultBody::Single(single), Some(name)) => number(single, &[PathStep { name: name.to_owned(), key: None }]),
        (ResultBody::Buckets { buckets, .. }, None | Some("_bucket_count")) => Some(buckets.len() as f64),
        (ResultBody::Buckets { buckets, .. }, Some(key)) => number(buckets.iter().find(|one| label(one) == key)?, rest),
        _ => metric(&result.members, key.unwrap_or("value")),
    }
}

fn metric(members: &Members, key: &str) -> Option<f64> {
    let value = match get(members, "values") {
        Some(Value::Array(values)) => &values.iter().find(|one| one["key"].as_f64() == key.parse().ok())?["value"],
        Some(values) => values.get(java_double(key.parse().ok()?))?,
        None => get(members, key).or_else(|| get(members, "std_deviation_bounds")?.get(key.strip_prefix("std_")?))?,
    };
    value.as_f64()
}

fn find<'a>(results: &'a [AggregationResult], name: &str) -> Option<&'a AggregationResult> {
    results.iter().find(|result| result.name == name)
}

/// The buckets that a sibling pipeline sums up, and the rest of its path.
pub fn buckets<'a, 'p>(
    results: &'a [AggregationResult],
    steps: &'p [PathStep],
) -> Option<(&'a [Bucket], &'p [PathStep])> {
    let (step, rest) = steps.split_first()?;
    match (&find(results, &step.name)?.body, &step.key) {
        (ResultBody::Single(single), _) => buckets(&single.aggregations, rest),
        (ResultBody::Buckets { buckets: all, .. }, Some(key)) if !rest.is_empty() => {
            buckets(&all.iter().find(|one| label(one) == **key)?.aggregations, rest)
        }
        (ResultBody::Buckets { buckets, .. }, _) => Some((buckets, rest)),
        _ => None,
    }
}
