//! The aggregations that sum up the documents of a bucket.

use serde::{Deserialize, Serialize};
use skerry_model::ApiError;

use super::ValuesSource;
use super::options::Options;
use crate::InnerHits;
use crate::params::{Param, is_listed};

/// How many percentiles one aggregation may ask for.
const MAX_POINTS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Metric {
    Statistic(ValuesSource, Statistic),
    ValueCount(ValuesSource),
    WeightedAvg {
        value: ValuesSource,
        weight: ValuesSource,
        format: Option<String>,
    },
    /// The count is exact up to the threshold.
    Cardinality {
        values: ValuesSource,
        threshold: u32,
    },
    Distribution {
        values: ValuesSource,
        method: DistributionMethod,
        question: DistributionQuestion,
    },
    GeoBounds {
        values: ValuesSource,
        wrap_longitude: bool,
    },
    GeoCentroid(ValuesSource),
    TopHits(Box<InnerHits>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Statistic {
    Min,
    Max,
    Sum,
    Avg,
    Stats,
    ExtendedStats { sigma: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DistributionMethod {
    TDigest { compression: f64 },
    Hdr { digits: u32 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DistributionQuestion {
    Percentiles(Points),
    Ranks(Points),
    MedianAbsoluteDeviation,
}

/// The percents or the values that are asked about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Points {
    pub points: Vec<f64>,
    pub is_keyed: bool,
}

impl Metric {
    /// `None` if there is no metric of this name.
    pub(super) fn parse(name: &str, options: &mut Options) -> Result<Option<Self>, ApiError> {
        if let Some(statistic) = Statistic::parse(name, options)? {
            return Ok(Some(Self::Statistic(ValuesSource::parse(options)?, statistic)));
        }
        Ok(Some(match name {
            "value_count" => Self::ValueCount(ValuesSource::parse(options)?),
            "weighted_avg" => {
                options.hint("value_type", &["double", "float", "long", "integer", "number", "numeric"])?;
                Self::WeightedAvg {
                    value: Options::within(options.required("value")?, ValuesSource::parse)?,
                    weight: Options::within(options.required("weight")?, ValuesSource::parse)?,
                    format: options.optional("format", Param::text)?,
                }
            }
            "cardinality" => {
                let hints = [
                    "direct",
                    "ordinals",
                    "global_ordinals",
                    "segment_ordinals",
                    "save_memory_heuristic",
                    "save_time_heuristic",
                ];
                options.hint("execution_hint", &hints)?;
                let threshold = options.count("precision_threshold", 3000)?.min(40_000);
                Self::Cardinality { values: ValuesSource::parse(options)?, threshold }
            }
            "percentiles" | "percentile_ranks" | "median_absolute_deviation" => parse_distribution(name, options)?,
            "geo_bounds" => {
                let wrap_longitude = options.flag("wrap_longitude", true)?;
                Self::GeoBounds { values: ValuesSource::parse(options)?, wrap_longitude }
            }
            "geo_centroid" => Self::GeoCentroid(ValuesSource::parse(options)?),
            "top_hits" => Self::TopHits(Box::new(InnerHits::parse(name, options.take_all())?)),
            _ => return Ok(None),
        }))
    }

    /// Whether a path can end in this metric with this key.
    pub(super) fn has_value(&self, key: Option<&str>) -> bool {
        match self {
            Self::Statistic(_, statistic) => statistic.has_value(key),
            Self::Distribution {
                question: DistributionQuestion::Percentiles(_) | DistributionQuestion::Ranks(_),
                ..
            } => key.is_some_and(|key| key.parse::<f64>().is_ok()),
            Self::GeoBounds { .. } | Self::GeoCentroid(_) | Self::TopHits(_) => false,
            _ => matches!(key, None | Some("value")),
        }
    }
}

impl Statistic {
    pub(super) fn parse(name: &str, options: &mut Options) -> Result<Option<Self>, ApiError> {
        Ok(Some(match name {
            "min" => Self::Min,
            "max" => Self::Max,
            "sum" => Self::Sum,
            "avg" => Self::Avg,
            "stats" => Self::Stats,
            "extended_stats" => {
                Self::ExtendedStats { sigma: options.number("sigma", 2.0, "of at least 0", |sigma| sigma >= 0.0)? }
            }
            _ => return Ok(None),
        }))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Min => "min",
            Self::Max => "max",
            Self::Sum => "sum",
            Self::Avg => "avg",
            Self::Stats => "stats",
            Self::ExtendedStats { .. } => "extended_stats",
        }
    }

    pub(super) fn has_value(self, key: Option<&str>) -> bool {
        const BASIC: &str = "count min max avg sum";
        const EXTENDED: &str = "sum_of_squares variance variance_population variance_sampling std_deviation \
            std_deviation_population std_deviation_sampling std_upper std_lower std_upper_population \
            std_lower_population std_upper_sampling std_lower_sampling";
        match self {
            Self::Stats => key.is_some_and(|key| is_listed(key, BASIC)),
            Self::ExtendedStats { .. } => key.is_some_and(|key| is_listed(key, BASIC) || is_listed(key, EXTENDED)),
            _ => matches!(key, None | Some("value")),
        }
    }
}

impl Points {
    pub(super) fn percents(options: &mut Options) -> Result<Self, ApiError> {
        let given = options.take("percents");
        let percents = Self::parse(given, options)?;
        match percents.points.iter().find(|percent| !(0.0..=100.0).contains(*percent)) {
            Some(percent) => Err(options.refuse(format_args!("needs [percents] from 0 to 100, found [{percent}]"))),
            None => Ok(percents),
        }
    }

    fn parse(given: Option<Param>, options: &mut Options) -> Result<Self, ApiError> {
        let mut points = match given {
            Some(given) => given.elements().map(Param::number).collect::<Result<_, _>>()?,
            None => vec![1.0, 5.0, 25.0, 50.0, 75.0, 95.0, 99.0],
        };
        if !(1..=MAX_POINTS).contains(&points.len()) {
            let name = given.map_or("", |given| given.name);
            return Err(options.refuse(format_args!("needs from 1 to {MAX_POINTS} [{name}]")));
        }
        points.sort_by(f64::total_cmp);
        points.dedup();
        Ok(Self { points, is_keyed: options.flag("keyed", true)? })
    }
}

fn parse_distribution(name: &str, options: &mut Options) -> Result<Metric, ApiError> {
    let question = match name {
        "percentiles" => DistributionQuestion::Percentiles(Points::percents(options)?),
        "percentile_ranks" => DistributionQuestion::Ranks(Points::parse(Some(options.required("values")?), options)?),
        _ => DistributionQuestion::MedianAbsoluteDeviation,
    };
    let digest = |options: &mut Options, default, test| {
        options.hint("execution_hint", &["default", "high_accuracy"])?;
        let compression = options.number("compression", default, "above 0", test)?;
        Ok(DistributionMethod::TDigest { compression })
    };
    let method = if question == DistributionQuestion::MedianAbsoluteDeviation {
        digest(options, 1000.0, |compression| compression > 0.0)?
    } else {
        match (options.take("tdigest"), options.take("hdr")) {
            (None, None) => DistributionMethod::TDigest { compression: 100.0 },
            (Some(given), None) => {
                Options::within(given, |given| digest(given, 100.0, |compression| compression >= 0.0))?
            }
            (None, Some(given)) => Options::within(given, |given| {
                let name = "number_of_significant_value_digits";
                let digits = given.number(name, 3.0, "from 0 to 5", |digits| (0.0..=5.0).contains(&digits))?;
                Ok(DistributionMethod::Hdr { digits: digits as u32 })
            })?,
            (Some(_), Some(_)) => return Err(options.refuse("takes either [tdigest] or [hdr]")),
        }
    };
    Ok(Metric::Distribution { values: ValuesSource::parse(options)?, method, question })
}
