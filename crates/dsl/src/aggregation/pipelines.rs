//! The aggregations that read the results of others.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::ApiError;

use super::options::Options;
use super::{BucketsPath, DateInterval, MAX_BUCKETS, Points, Statistic};
use crate::Order;
use crate::params::Param;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    pub kind: PipelineKind,
    pub gaps: GapPolicy,
    pub format: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PipelineKind {
    /// One result from all the buckets of a sibling.
    Summary(BucketsPath, Summary),
    /// A result in each bucket of the enclosing histogram.
    Series(BucketsPath, Series),
    BucketSort {
        sort: Vec<(BucketsPath, Order)>,
        from: u32,
        size: Option<u32>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Summary {
    Statistic(Statistic),
    Percentiles(Points),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Series {
    Derivative { unit_ms: Option<i64> },
    CumulativeSum,
    SerialDiff { lag: u32 },
    MovingAvg { window: u32, model: MovingModel, predict: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum MovingModel {
    Simple,
    Linear,
    Ewma { alpha: f64 },
    Holt { alpha: f64, beta: f64 },
}

/// What becomes of a bucket without documents, or without a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GapPolicy {
    Skip,
    InsertZeros,
    /// Skips only where there is no value.
    KeepValues,
}

impl Pipeline {
    /// `None` if there is no pipeline of this name.
    pub(super) fn parse(name: &str, options: &mut Options) -> Result<Option<Self>, ApiError> {
        let kind = if name == "bucket_sort" {
            parse_bucket_sort(options)?
        } else if let Some(summary) = Summary::parse(name, options)? {
            PipelineKind::Summary(parse_path(options)?, summary)
        } else if let Some(series) = Series::parse(name, options)? {
            PipelineKind::Series(parse_path(options)?, series)
        } else {
            return Ok(None);
        };
        let policies = [
            ("skip", GapPolicy::Skip),
            ("insert_zeros", GapPolicy::InsertZeros),
            ("keep_values", GapPolicy::KeepValues),
        ];
        let gaps = options.optional("gap_policy", |param| param.choice(&policies))?.unwrap_or(GapPolicy::Skip);
        Ok(Some(Self { kind, gaps, format: options.optional("format", Param::text)? }))
    }

    pub(super) fn paths(&self) -> Vec<&BucketsPath> {
        match &self.kind {
            PipelineKind::Summary(path, _) | PipelineKind::Series(path, _) => vec![path],
            PipelineKind::BucketSort { sort, .. } => sort.iter().map(|(path, _)| path).collect(),
        }
    }

    pub(super) fn has_value(&self, key: Option<&str>) -> bool {
        match &self.kind {
            PipelineKind::Summary(_, Summary::Statistic(statistic)) => statistic.has_value(key),
            PipelineKind::Summary(_, Summary::Percentiles(percents)) => {
                key.and_then(|key| key.parse().ok()).is_some_and(|percent| percents.points.contains(&percent))
            }
            PipelineKind::Series(_, Series::Derivative { .. }) if key == Some("normalized_value") => true,
            PipelineKind::Series(..) => matches!(key, None | Some("value")),
            PipelineKind::BucketSort { .. } => false,
        }
    }
}

fn parse_path(options: &mut Options) -> Result<BucketsPath, ApiError> {
    match options.required("buckets_path")?.elements().collect::<Vec<_>>()[..] {
        [only] => BucketsPath::parse(&only.text()?),
        _ => Err(options.refuse("takes one [buckets_path]")),
    }
}

impl Summary {
    fn parse(name: &str, options: &mut Options) -> Result<Option<Self>, ApiError> {
        match name.strip_suffix("_bucket") {
            Some("percentiles") => Ok(Some(Self::Percentiles(Points::percents(options)?))),
            Some(name) => Ok(Statistic::parse(name, options)?.map(Self::Statistic)),
            None => Ok(None),
        }
    }
}

impl Series {
    fn parse(name: &str, options: &mut Options) -> Result<Option<Self>, ApiError> {
        Ok(Some(match name {
            "derivative" => {
                Self::Derivative { unit_ms: options.optional("unit", DateInterval::parse)?.map(DateInterval::millis) }
            }
            "cumulative_sum" => Self::CumulativeSum,
            "serial_diff" => Self::SerialDiff { lag: options.positive("lag")?.unwrap_or(1) },
            "moving_avg" => {
                options.optional("minimize", |param| param.must_be(false))?;
                let window = options.positive("window")?.unwrap_or(5);
                let predict = options.positive("predict")?.unwrap_or(0);
                if window.max(predict) as usize > MAX_BUCKETS {
                    return Err(options.refuse(format_args!("takes a [window] and [predict] up to {MAX_BUCKETS}")));
                }
                Self::MovingAvg { window, model: MovingModel::parse(options)?, predict }
            }
            _ => return Ok(None),
        }))
    }
}

impl MovingModel {
    fn parse(options: &mut Options) -> Result<Self, ApiError> {
        let (given, none) = (options.take("model"), Value::Object(Default::default()));
        let name = given.map(Param::text).transpose()?;
        let settings = options.take("settings").unwrap_or(Param::new("moving_avg", "settings", &none));
        Options::within(settings, |settings| {
            let mut share = |name, default| settings.number(name, default, "from 0 to 1", |x| (0.0..=1.0).contains(&x));
            match name.as_deref() {
                None | Some("simple") => Ok(Self::Simple),
                Some("linear") => Ok(Self::Linear),
                Some("ewma") => Ok(Self::Ewma { alpha: share("alpha", 0.3)? }),
                Some("holt") => Ok(Self::Holt { alpha: share("alpha", 0.3)?, beta: share("beta", 0.1)? }),
                Some(other) => Err(crate::params::unsupported(format_args!("the [{other}] model of [moving_avg]"))),
            }
        })
    }
}

fn parse_bucket_sort(options: &mut Options) -> Result<PipelineKind, ApiError> {
    let mut sort = Vec::new();
    for element in options.take("sort").into_iter().flat_map(Param::elements) {
        if let Value::String(path) = element.value {
            sort.push((BucketsPath::parse(path)?, Order::Ascending));
            continue;
        }
        for key in element.members_of("sort")? {
            let order = match key.value {
                Value::Object(_) => Options::within(key, |options| options.optional("order", Order::parse))?,
                _ => Some(Order::parse(key)?),
            };
            sort.push((BucketsPath::parse(key.name)?, order.unwrap_or(Order::Ascending)));
        }
    }
    let (from, size) = (options.count("from", 0)?, options.positive("size")?);
    if sort.len() > crate::MAX_SORT_KEYS || (sort.is_empty() && from == 0 && size.is_none()) {
        return Err(
            options.refuse(format_args!("needs [from], [size] or up to {} keys in [sort]", crate::MAX_SORT_KEYS))
        );
    }
    Ok(PipelineKind::BucketSort { sort, from, size })
}
