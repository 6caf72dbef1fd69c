//! Where an aggregation's values come from, and how they become the keys of buckets.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::ApiError;
use skerry_model::dates::Zone;
use skerry_model::geo::{GeoPoint, MAX_GEOHASH_LENGTH, distance_meters, geohash_length_within};
use skerry_model::units::parse_duration;

use super::invalid;
use super::options::Options;
use crate::params::Param;

const MAX_TILE_ZOOM: u32 = 29;

/// A field, as an aggregation reads and shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ValuesSource {
    pub field: String,
    /// The value of documents that have none.
    pub missing: Option<Value>,
    /// A date format or a decimal pattern, as the field's type has it.
    pub format: Option<String>,
    pub time_zone: Zone,
    /// The type to assume in an index that lacks the field.
    pub value_type: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeySource {
    pub values: ValuesSource,
    pub grouping: Grouping,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Grouping {
    /// Each value is a key.
    Value,
    Interval {
        width: f64,
        offset: f64,
    },
    Date {
        interval: DateInterval,
        offset_ms: i64,
    },
    /// Points outside `bounds`, which are its top left and bottom right, are left out.
    Cell {
        grid: Grid,
        precision: u32,
        bounds: Option<[(f64, f64); 2]>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grid {
    Geohash,
    Geotile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateInterval {
    Calendar(CalendarUnit),
    FixedMillis(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CalendarUnit {
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl CalendarUnit {
    pub(super) const NAMES: [(&str, &str, Self); 8] = [
        ("second", "1s", Self::Second),
        ("minute", "1m", Self::Minute),
        ("hour", "1h", Self::Hour),
        ("day", "1d", Self::Day),
        ("week", "1w", Self::Week),
        ("month", "1M", Self::Month),
        ("quarter", "1q", Self::Quarter),
        ("year", "1y", Self::Year),
    ];

    fn named(text: &str) -> Option<Self> {
        Self::NAMES.iter().find(|&&(long, short, _)| text == long || text == short).map(|&(.., unit)| unit)
    }

    /// The usual length. A month counts as a twelfth of 365 days.
    pub fn millis(self) -> i64 {
        const DAY: i64 = 86_400_000;
        [1000, 60_000, 3_600_000, DAY, 7 * DAY, 365 * DAY / 12, 365 * DAY / 4, 365 * DAY][self as usize]
    }
}

impl DateInterval {
    /// A calendar unit, or else a duration.
    pub(super) fn parse(param: Param) -> Result<Self, ApiError> {
        CalendarUnit::named(&param.text()?).map_or_else(|| Self::fixed(param), |unit| Ok(Self::Calendar(unit)))
    }

    fn fixed(param: Param) -> Result<Self, ApiError> {
        match parse_duration(param.name, &param.text()?)?.as_millis() {
            0 => Err(invalid(format!("[{}] must be at least a millisecond", param.name))),
            millis => Ok(Self::FixedMillis(millis as i64)),
        }
    }

    fn calendar(param: Param) -> Result<Self, ApiError> {
        let text = param.text()?;
        CalendarUnit::named(&text).map(Self::Calendar).ok_or_else(|| {
            invalid(format!(
                "The supplied interval [{text:.100}] could not be parsed as a calendar interval: it takes one \
                 second, minute, hour, day, week, month, quarter or year. Use [fixed_interval] for other lengths"
            ))
        })
    }

    pub fn millis(self) -> i64 {
        match self {
            Self::Calendar(unit) => unit.millis(),
            Self::FixedMillis(millis) => millis,
        }
    }
}

impl ValuesSource {
    pub(super) fn parse(options: &mut Options) -> Result<Self, ApiError> {
        let time_zone = options.optional("time_zone", |param| match param.value.as_i64() {
            Some(hours) => Zone::parse(&format!("{hours:+03}")),
            None => Zone::parse(&param.text()?),
        })?;
        Ok(Self {
            field: options.required("field")?.text()?,
            missing: options.take("missing").map(|param| param.value.clone()).filter(|value| !value.is_null()),
            format: options.optional("format", Param::text)?,
            time_zone: time_zone.unwrap_or_default(),
            value_type: options.optional("value_type", Param::text)?,
        })
    }
}

impl KeySource {
    /// Parses the options that the aggregation of this name shares with the source of a composite.
    pub(super) fn parse(name: &str, options: &mut Options) -> Result<Self, ApiError> {
        let grouping = match name {
            "histogram" => Grouping::Interval {
                width: match options.required("interval")?.number()? {
                    width if width > 0.0 => width,
                    _ => return Err(options.refuse("needs [interval] to be greater than 0")),
                },
                offset: options.optional("offset", Param::number)?.unwrap_or(0.0),
            },
            "date_histogram" => Grouping::Date {
                interval: parse_date_interval(options)?,
                offset_ms: options.optional("offset", parse_offset)?.unwrap_or(0),
            },
            "geohash_grid" => parse_cell(Grid::Geohash, options)?,
            "geotile_grid" => parse_cell(Grid::Geotile, options)?,
            _ => Grouping::Value,
        };
        Ok(Self { values: ValuesSource::parse(options)?, grouping })
    }
}

fn parse_date_interval(options: &mut Options) -> Result<DateInterval, ApiError> {
    match (options.take("calendar_interval"), options.take("fixed_interval"), options.take("interval")) {
        (Some(calendar), None, None) => DateInterval::calendar(calendar),
        (None, Some(fixed), None) => DateInterval::fixed(fixed),
        (None, None, Some(either)) => match either.value.as_u64() {
            Some(millis @ 1..0x1_0000_0000_0000) => Ok(DateInterval::FixedMillis(millis as i64)),
            _ => DateInterval::parse(either),
        },
        _ => Err(options.refuse("needs either [calendar_interval] or [fixed_interval]")),
    }
}

fn parse_offset(param: Param) -> Result<i64, ApiError> {
    if let Some(millis) = param.value.as_i64().filter(|millis| millis.unsigned_abs() < 1 << 48) {
        return Ok(millis);
    }
    let text = param.text()?;
    let millis = parse_duration("offset", text.strip_prefix(['+', '-']).unwrap_or(&text))?.as_millis() as i64;
    Ok(if text.starts_with('-') { -millis } else { millis })
}

fn parse_cell(grid: Grid, options: &mut Options) -> Result<Grouping, ApiError> {
    let (default, allowed) =
        if grid == Grid::Geohash { (5, 1..=MAX_GEOHASH_LENGTH.into()) } else { (7, 0..=MAX_TILE_ZOOM) };
    let precision = match options.take("precision") {
        Some(param) if grid == Grid::Geohash && param.number().is_err() => geohash_length_within(
            distance_meters(&param.text()?).ok_or_else(|| param.expected("a length or a distance"))?,
        )
        .into(),
        Some(param) => param.count()?,
        None => default,
    };
    if !allowed.contains(&precision) {
        let (least, most) = allowed.into_inner();
        return Err(options.refuse(format_args!("needs [precision] between {least} and {most}, found [{precision}]")));
    }
    let bounds = options.optional("bounds", |param| Options::within(param, parse_box))?;
    Ok(Grouping::Cell { grid, precision, bounds })
}

fn parse_box(options: &mut Options) -> Result<[(f64, f64); 2], ApiError> {
    let mut corner = |name| options.optional(name, |param| GeoPoint::parse(param.value));
    let corners = (corner("top_left")?, corner("bottom_right")?, corner("top_right")?, corner("bottom_left")?);
    let [top, left, bottom, right] = match corners {
        (Some(upper), Some(lower), None, None) => [upper.lat, upper.lon, lower.lat, lower.lon],
        (None, None, Some(upper), Some(lower)) => [upper.lat, lower.lon, lower.lat, upper.lon],
        _ => {
            let mut edge = |name| options.required(name)?.number();
            [edge("top")?, edge("left")?, edge("bottom")?, edge("right")?]
        }
    };
    if top < bottom {
        return Err(options.refuse("has its top below its bottom"));
    }
    Ok([(top, left), (bottom, right)])
}
