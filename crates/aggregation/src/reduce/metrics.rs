//! The answers of metrics.

use serde_json::{Map, Value, json};
use skerry_dsl::{
    DistributionMethod, DistributionQuestion, Members, Metric, Points, ResultBody, Statistic, java_double,
};
use skerry_hits::BucketHits;

use super::{Answer, member};
use crate::Result;
use crate::format::{Format, json_number};
use crate::partial::Partial;
use crate::stats::Stats;

const BASIC: [&str; 4] = ["min", "max", "avg", "sum"];
const EXTENDED: [&str; 7] = [
    "sum_of_squares",
    "variance",
    "variance_population",
    "variance_sampling",
    "std_deviation",
    "std_deviation_population",
    "std_deviation_sampling",
];
const DEVIATION_BOUNDS: [&str; 6] =
    ["upper", "lower", "upper_population", "lower_population", "upper_sampling", "lower_sampling"];

pub fn answer(metric: &Metric, format: &Format, mut partial: Partial) -> Result<Answer> {
    let count = |partial: &mut Partial| vec![member("value", partial.value(metric, None) as u64)];
    Ok(match metric {
        Metric::Statistic(_, statistic) => {
            Answer::of_members(statistic.name(), statistics(&partial.stats(), *statistic, format))
        }
        Metric::ValueCount(_) => Answer::of_members("value_count", count(&mut partial)),
        Metric::Cardinality { .. } => Answer::of_members("cardinality", count(&mut partial)),
        Metric::WeightedAvg { .. } => Answer::of_members("weighted_avg", single(partial.value(metric, None), format)),
        Metric::Distribution { question: DistributionQuestion::MedianAbsoluteDeviation, .. } => {
            Answer::of_members("median_absolute_deviation", single(partial.value(metric, None), format))
        }
        Metric::Distribution {
            method,
            question: question @ (DistributionQuestion::Percentiles(points) | DistributionQuestion::Ranks(points)),
            ..
        } => {
            let answers = match partial {
                Partial::Distribution(mut distribution) => distribution.answers(question, &points.points),
                _ => vec![f64::NAN; points.points.len()],
            };
            let method = if matches!(method, DistributionMethod::Hdr { .. }) { "hdr" } else { "tdigest" };
            let asked =
                if matches!(question, DistributionQuestion::Ranks(_)) { "percentile_ranks" } else { "percentiles" };
            Answer::of_members(format!("{method}_{asked}"), at_points(points, &answers, format))
        }
        Metric::GeoBounds { wrap_longitude, .. } => Answer::of_members("geo_bounds", bounds(&partial, *wrap_longitude)),
        Metric::GeoCentroid(_) => Answer::of_members("geo_centroid", centroid(&partial)),
        Metric::TopHits(options) => {
            let shards = if let Partial::Hits(shards) = partial { shards } else { Vec::new() };
            Answer {
                body: ResultBody::Hits(BucketHits::merge(options, shards)?),
                ..Answer::of_members("top_hits", Vec::new())
            }
        }
    })
}

/// One number, or null where there is none.
pub fn single(value: f64, format: &Format) -> Members {
    let mut members = vec![member("value", value)];
    members
        .extend(value.is_finite().then(|| format.number(value)).flatten().map(|text| member("value_as_string", text)));
    members
}

pub fn statistics(stats: &Stats, statistic: Statistic, format: &Format) -> Members {
    let is_extended = match statistic {
        Statistic::Stats => false,
        Statistic::ExtendedStats { .. } => true,
        _ => return single(stats.value(statistic, None), format),
    };
    let value = |name: &str| stats.value(statistic, Some(name));
    let number = |name: &str| if stats.count > 0 || name == "sum" { json_number(value(name)) } else { Value::Null };
    let text = |name: &str| Value::from(format.number(value(name)));
    let is_formatted = stats.count > 0 && format.number(0.0).is_some();
    let bounds = |show: &dyn Fn(&str) -> Value| {
        Map::from_iter(DEVIATION_BOUNDS.map(|name| (name.to_owned(), show(&format!("std_{name}")))))
    };
    let mut members = vec![member("count", stats.count)];
    let names = || BASIC.into_iter().chain(EXTENDED.into_iter().filter(|_| is_extended));
    members.extend(names().map(|name| member(name, number(name))));
    members.extend(is_extended.then(|| member("std_deviation_bounds", bounds(&number))));
    if is_formatted {
        members.extend(names().map(|name| (format!("{name}_as_string").into(), text(name))));
        members.extend(is_extended.then(|| member("std_deviation_bounds_as_string", bounds(&text))));
    }
    members
}

pub fn at_points(points: &Points, answers: &[f64], format: &Format) -> Members {
    let answered = points.points.iter().zip(answers).map(|(&point, &answer)| (point, single(answer, format)));
    let values = if points.is_keyed {
        let named = answered.flat_map(|(point, members)| {
            members.into_iter().map(move |(name, value)| (name.replacen("value", &java_double(point), 1), value))
        });
        Value::from_iter(named)
    } else {
        answered.map(|(point, members)| Value::from_iter([member("key", point)].into_iter().chain(members))).collect()
    };
    vec![member("values", values)]
}

fn bounds(partial: &Partial, wraps: bool) -> Members {
    let Partial::Extents(extents) = partial else { return Vec::new() };
    let [latitudes, west, east] = &**extents;
    if latitudes.min > latitudes.max {
        return Vec::new();
    }
    let (least, most) = (west.min.min(east.min), west.max.max(east.max));
    let has_both = west.min.is_finite() && east.min.is_finite();
    let is_narrower_across = has_both && (180.0 - east.min) + (west.max + 180.0) < most - least;
    let (left, right) = if wraps && is_narrower_across { (east.min, west.max) } else { (least, most) };
    let corners =
        json!({"top_left": {"lat": latitudes.max, "lon": left}, "bottom_right": {"lat": latitudes.min, "lon": right}});
    vec![member("bounds", corners)]
}

fn centroid(partial: &Partial) -> Members {
    match partial {
        Partial::Means(sums)
            if let [lat, lon, count] = sums[..]
                && count.value > 0.0 =>
        {
            let location = json!({"lat": lat.value / count.value, "lon": lon.value / count.value});
            vec![member("location", location), member("count", count.value as u64)]
        }
        _ => vec![member("count", 0)],
    }
}
