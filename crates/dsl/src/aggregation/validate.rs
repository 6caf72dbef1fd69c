//! Checks how aggregations stand to one another, which needs no mapping.

use std::collections::HashSet;

use skerry_model::ApiError;

use super::{
    Aggregation, AggregationKind, BucketOrder, Bucketing, BucketsPath, MAX_AGGREGATIONS, Metric, PipelineKind, invalid,
};

impl Aggregation {
    pub fn validate_all(aggregations: &[Self]) -> Result<(), ApiError> {
        if count(aggregations) > MAX_AGGREGATIONS {
            return Err(too_many_aggregations());
        }
        validate_level(aggregations, &mut Vec::new())
    }
}

pub fn too_many_aggregations() -> ApiError {
    invalid(format!("the search has more aggregations than the limit of [{MAX_AGGREGATIONS}]"))
}

fn count(aggregations: &[Aggregation]) -> usize {
    aggregations.iter().map(|aggregation| 1 + count(&aggregation.children)).sum()
}

/// Moves pipelines to the end, each after those that it reads.
pub fn in_order_of_evaluation(all: Vec<Aggregation>) -> Result<Vec<Aggregation>, ApiError> {
    let (mut waiting, mut ordered): (Vec<_>, Vec<_>) = all.into_iter().partition(|one| one.pipeline().is_some());
    let mut unknown: HashSet<String> = waiting.iter().map(|one| one.name.clone()).collect();
    while let Some(first) = waiting.first() {
        let is_ready = |one: &Aggregation| {
            one.pipeline().iter().flat_map(|one| one.paths()).all(|path| !unknown.contains(&path.steps[0].name))
        };
        let ready = waiting.iter().position(is_ready);
        let ready = ready.ok_or_else(|| invalid(format!("the pipeline [{}] depends on a cycle", first.name)))?;
        unknown.remove(&waiting[ready].name);
        ordered.push(waiting.remove(ready));
    }
    Ok(ordered)
}

fn validate_level<'a>(siblings: &'a [Aggregation], parents: &mut Vec<&'a Bucketing>) -> Result<(), ApiError> {
    for aggregation in siblings {
        let refuse = |fault: &str| Err(invalid(format!("aggregation [{}] {fault}", aggregation.name)));
        match &aggregation.kind {
            AggregationKind::Buckets(bucketing) => {
                if let Some(fault) = misplacement(bucketing, parents) {
                    return refuse(fault);
                }
                validate_bucketing(bucketing, &aggregation.children)?;
                parents.push(bucketing);
                validate_level(&aggregation.children, parents)?;
                parents.pop();
            }
            _ if !aggregation.children.is_empty() => return refuse("cannot accept sub-aggregations"),
            AggregationKind::Metric(metric) => {
                if let Metric::TopHits(request) = &**metric {
                    request.validate()?;
                }
            }
            AggregationKind::Pipeline(pipeline) => match (&pipeline.kind, parents.last()) {
                (PipelineKind::Summary(path, _), _) => check_summary(path, siblings)?,
                (PipelineKind::Series(..), Some(Bucketing::Histogram(parent))) if parent.min_doc_count > 0 => {
                    return refuse("needs its parent to have a [min_doc_count] of 0");
                }
                (
                    PipelineKind::Series(path, _),
                    Some(Bucketing::Histogram(_) | Bucketing::AutoDateHistogram { .. }),
                ) => {
                    path.check(&path.steps, siblings, false)?;
                }
                (PipelineKind::Series(..), _) => {
                    return refuse("must have a histogram, date_histogram or auto_date_histogram as parent");
                }
                (PipelineKind::BucketSort { sort, .. }, Some(parent)) if !parent.is_single_bucket() => {
                    sort.iter().try_for_each(|(path, _)| path.check(&path.steps, siblings, false))?;
                }
                (PipelineKind::BucketSort { .. }, _) => return refuse("must have a parent with many buckets"),
            },
        }
    }
    Ok(())
}

fn misplacement(bucketing: &Bucketing, parents: &[&Bucketing]) -> Option<&'static str> {
    use Bucketing::*;
    match bucketing {
        Global if !parents.is_empty() => Some("is global, and can only be at the top level"),
        Composite(_) if !parents.iter().all(|parent| matches!(parent, Filter(_) | Nested(_) | ReverseNested(_))) => {
            Some("is a composite, and can only be within [filter], [nested] and [reverse_nested]")
        }
        ReverseNested(_) if !parents.iter().any(|parent| matches!(parent, Nested(_))) => {
            Some("is a reverse_nested, and can only be used inside a [nested] aggregation")
        }
        _ => None,
    }
}

fn validate_bucketing(bucketing: &Bucketing, children: &[Aggregation]) -> Result<(), ApiError> {
    for (by, _) in bucketing.order() {
        if let BucketOrder::Path(path) = by {
            path.check(&path.steps, children, true)?;
        }
    }
    match bucketing {
        Bucketing::Filter(query) => query.validate(1),
        Bucketing::Filters { filters, .. } | Bucketing::AdjacencyMatrix { filters, .. } => {
            filters.iter().try_for_each(|(_, query)| query.validate(1))
        }
        _ => Ok(()),
    }
}

/// The path may pass through single buckets to the aggregation whose buckets are summed up.
fn check_summary(path: &BucketsPath, mut within: &[Aggregation]) -> Result<(), ApiError> {
    for (place, step) in path.steps.iter().enumerate() {
        let Some(found) = within.iter().find(|aggregation| aggregation.name == step.name) else { break };
        within = &found.children;
        match (found.bucketing(), step.key.as_deref()) {
            (None, _) => break,
            (Some(bucketing), _) if bucketing.is_single_bucket() => {}
            (Some(_), Some("_count")) if place + 1 == path.steps.len() => return Ok(()),
            (Some(_), Some(_)) => {}
            (Some(_), None) => return path.check(&path.steps[place + 1..], within, false),
        }
    }
    Err(invalid(format!("[buckets_path] must lead to a sibling aggregation with many buckets, not [{}]", path.text)))
}
