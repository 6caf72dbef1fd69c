//! The aggregations that are computed from finished buckets.

use std::cmp::Ordering;

use serde_json::Value;
use skerry_dsl::{
    Aggregation, AggregationResult, Bucket, Bucketing, BucketsPath, GapPolicy, MovingModel, Order, Pipeline,
    PipelineKind, Series, Statistic, Summary,
};

use super::histograms::Step;
use super::metrics::{at_points, single, statistics};
use super::{Answer, Node, Reducer, member, paths};
use crate::Result;
use crate::format::Format;
use crate::key::Key;
use crate::partial::PartialBucket;
use crate::stats::Stats;

fn pipelines(aggregations: &[Aggregation]) -> impl Iterator<Item = (&Aggregation, &Pipeline)> {
    aggregations.iter().filter_map(|aggregation| Some((aggregation, aggregation.pipeline()?)))
}

/// Adds the results of the pipelines that sum up one of their siblings.
pub fn add_summaries(siblings: &[Aggregation], results: &mut Vec<AggregationResult>) -> Result<()> {
    for (aggregation, pipeline) in pipelines(siblings) {
        let PipelineKind::Summary(path, summary) = &pipeline.kind else { continue };
        let (buckets, steps) = paths::buckets(results, &path.steps).unwrap_or_default();
        let valued = buckets.iter().filter_map(|bucket| Some((bucket, paths::value(bucket, steps, pipeline.gaps)?)));
        let (buckets, values): (Vec<_>, Vec<_>) = valued.unzip();
        let answer = summarise(summary, &buckets, values, &Format::decimal(pipeline.format.as_deref())?);
        results.push(answer.named(aggregation));
    }
    Ok(())
}

fn summarise(summary: &Summary, buckets: &[&Bucket], mut values: Vec<f64>, format: &Format) -> Answer {
    let statistic = match summary {
        Summary::Statistic(statistic) => *statistic,
        Summary::Percentiles(percents) => {
            values.sort_by(f64::total_cmp);
            let place = |percent: f64| (percent / 100.0 * (values.len() as f64 - 1.0)).round() as usize;
            let answers: Vec<_> =
                percents.points.iter().map(|&one| values.get(place(one)).copied().unwrap_or(f64::NAN)).collect();
            return Answer::of_members("percentiles_bucket", at_points(percents, &answers, format));
        }
    };
    let stats = Stats::of(&values);
    let mut members = statistics(&stats, statistic, format);
    let type_name = match statistic {
        Statistic::Min | Statistic::Max => {
            let holders = buckets.iter().zip(&values).filter(|&(_, &value)| value == stats.value(statistic, None));
            members.push(member("keys", Value::from_iter(holders.map(|(bucket, _)| paths::label(bucket)))));
            "bucket_metric_value"
        }
        Statistic::Sum | Statistic::Avg => "simple_value",
        Statistic::Stats => "stats_bucket",
        Statistic::ExtendedStats { .. } => "extended_stats_bucket",
    };
    Answer::of_members(type_name, members)
}

impl Reducer {
    /// Runs the pipelines that add to an aggregation's buckets, or sort them.
    pub(super) fn run_pipelines(&mut self, bucketing: &Bucketing, node: Node, buckets: &mut Vec<Bucket>) -> Result<()> {
        for (aggregation, pipeline) in pipelines(&node.aggregation.children) {
            let (path, series) = match &pipeline.kind {
                PipelineKind::Summary(..) => continue,
                PipelineKind::Series(path, series) => (path, series),
                PipelineKind::BucketSort { sort, from, size } => {
                    sort_buckets(buckets, sort, pipeline.gaps);
                    buckets.drain(..buckets.len().min(*from as usize));
                    buckets.truncate(size.map_or(usize::MAX, |size| size as usize));
                    continue;
                }
            };
            let gaps = if *series == Series::CumulativeSum { GapPolicy::InsertZeros } else { pipeline.gaps };
            let values: Vec<_> = buckets.iter().map(|bucket| paths::value(bucket, &path.steps, gaps)).collect();
            let outputs = follow(series, &values);
            if let Bucketing::Histogram(histogram) = bucketing {
                let step = Step::of(histogram);
                while buckets.len() < outputs.len() {
                    let key = step.after(&buckets.last().map_or(Key::Null, key_of));
                    buckets.push(self.interval(node, PartialBucket::empty(key), histogram.is_keyed)?);
                }
            }
            let (format, mut last_key) = (Format::decimal(pipeline.format.as_deref())?, f64::NAN);
            for (bucket, output) in buckets.iter_mut().zip(outputs) {
                let key = key_of(bucket).as_f64();
                let answer = output.map(|output| series_answer(series, output, key - last_key, &format));
                bucket.aggregations.extend(answer.map(|answer| answer.named(aggregation)));
                last_key = key;
            }
        }
        Ok(())
    }
}

fn key_of(bucket: &Bucket) -> Key {
    let key = paths::get(&bucket.members, "key").unwrap_or(&Value::Null);
    key.as_i64().map_or_else(|| Key::Double(key.as_f64().unwrap_or(f64::NAN)), Key::Long)
}

fn series_answer(series: &Series, output: f64, width: f64, format: &Format) -> Answer {
    let mut members = single(output, format);
    let Series::Derivative { unit_ms } = series else { return Answer::of_members("simple_value", members) };
    if let Some(unit_ms) = unit_ms {
        let normalized = single(output / (width / *unit_ms as f64), format).into_iter();
        members.extend(normalized.map(|(name, value)| (format!("normalized_{name}").into(), value)));
    }
    Answer::of_members("derivative", members)
}

/// The output for each bucket that gets one, and then for any that are predicted. NaN is shown as null.
fn follow(series: &Series, values: &[Option<f64>]) -> Vec<Option<f64>> {
    let back = |place: usize, lag: u32| place.checked_sub(lag as usize).map(|earlier| values[earlier]);
    let places = 0..values.len();
    match *series {
        Series::Derivative { .. } => {
            let or_nan = |value: Option<f64>| value.unwrap_or(f64::NAN);
            places.map(|place| Some(or_nan(values[place]) - or_nan(back(place, 1)?))).collect()
        }
        Series::SerialDiff { lag } => places.map(|place| Some(values[place]? - back(place, lag)??)).collect(),
        Series::CumulativeSum => {
            let add = |sum: &mut f64, value: &Option<f64>| {
                *sum += value.unwrap_or(0.0);
                Some(Some(*sum))
            };
            values.iter().scan(0.0, add).collect()
        }
        Series::MovingAvg { window, model, predict } => {
            let (mut seen, mut outputs) = (Vec::new(), Vec::new());
            let forecast =
                |seen: &[f64], ahead| forecast(model, &seen[seen.len().saturating_sub(window as usize)..], ahead);
            for value in values {
                outputs.push(value.and_then(|_| forecast(&seen, 0)));
                seen.extend(value);
            }
            if let Some(last) = values.iter().rposition(Option::is_some).filter(|_| predict > 0) {
                outputs.truncate(last + 1);
                outputs.extend((0..predict).map(|ahead| forecast(&seen, ahead)));
            }
            outputs
        }
    }
}

/// What a model expects so many buckets after the one that follows a window.
fn forecast(model: MovingModel, window: &[f64], ahead: u32) -> Option<f64> {
    let (&first, rest) = window.split_first()?;
    let count = window.len() as f64;
    Some(match model {
        MovingModel::Simple => window.iter().sum::<f64>() / count,
        // Elasticsearch's weights add up to one more than they should.
        MovingModel::Linear => {
            window.iter().zip(1..).map(|(value, weight)| value * f64::from(weight)).sum::<f64>()
                / (count * (count + 1.0) / 2.0 + 1.0)
        }
        MovingModel::Ewma { alpha } => rest.iter().fold(first, |level, value| value * alpha + level * (1.0 - alpha)),
        MovingModel::Holt { alpha, beta } => {
            let (level, trend) = rest.iter().fold((first, 0.0), |(level, trend), value| {
                let next = alpha * value + (1.0 - alpha) * (level + trend);
                (next, beta * (next - level) + (1.0 - beta) * trend)
            });
            level + f64::from(ahead) * trend
        }
    })
}

/// A gap that is skipped sorts last.
fn sort_buckets(buckets: &mut Vec<Bucket>, sort: &[(BucketsPath, Order)], gaps: GapPolicy) {
    let sort_key = |bucket: &Bucket, path: &BucketsPath| match (path.text.as_str(), paths::get(&bucket.members, "key"))
    {
        ("_key", Some(Value::Number(_))) => Some(key_of(bucket)),
        ("_key", _) => Some(Key::Term(paths::label(bucket).as_bytes().into())),
        _ => paths::value(bucket, &path.steps, gaps).map(Key::Double),
    };
    let keys = |bucket: &Bucket| Vec::from_iter(sort.iter().map(|(path, _)| sort_key(bucket, path)));
    let mut keyed: Vec<_> = buckets.drain(..).map(|bucket| (keys(&bucket), bucket)).collect();
    keyed.sort_by(|(a, _), (b, _)| {
        let mut orderings = sort.iter().zip(a.iter().zip(b)).map(|((_, order), pair)| match pair {
            (Some(a), Some(b)) => order.apply(a.cmp(b)),
            (a, b) => a.is_none().cmp(&b.is_none()),
        });
        orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    });
    buckets.extend(keyed.into_iter().map(|(_, bucket)| bucket));
}
