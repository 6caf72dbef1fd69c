//! Date formats, time zones and date math. Time is counted in milliseconds since 1970.

mod math;
mod named;
mod pattern;
mod read;
#[cfg(test)]
mod tests;
mod write;
mod zone;

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

pub use math::DateContext;
pub use zone::{Period, Zone};

use crate::{ApiError, ErrorKind};
use pattern::Item;

const DEFAULT_FORMAT: &str = "strict_date_optional_time||epoch_millis";
const MAX_FORMAT_BYTES: usize = 1024;

/// One or more formats joined by `||`. The default is `strict_date_optional_time||epoch_millis`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct DateFormat(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    text: String,
    /// Never empty. A date is read by the first that fits it, and written by the first of all.
    layouts: Vec<Layout>,
    starts_with_iso: bool,
}

#[derive(Debug)]
enum Layout {
    /// A count since 1970, of units that have this many decimal places of milliseconds.
    Epoch {
        decimals: u32,
    },
    Pattern(Vec<Item>),
}

/// Which end is meant by a date that covers a span of time, such as a day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Down,
    Up,
}

const NANOS_PER_MILLI: i64 = 1_000_000;

/// A time to the nanosecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instant {
    pub millis: i64,
    /// The nanoseconds past that millisecond.
    finer: u32,
}

impl Instant {
    pub fn of_millis(millis: i64) -> Self {
        Self { millis, finer: 0 }
    }

    pub fn of_nanos(nanos: i64) -> Self {
        Self { millis: nanos.div_euclid(NANOS_PER_MILLI), finer: nanos.rem_euclid(NANOS_PER_MILLI) as u32 }
    }

    /// The first or the last nanosecond of a millisecond.
    fn rounded(millis: i64, rounding: Rounding) -> Self {
        Self { millis, finer: if rounding == Rounding::Up { NANOS_PER_MILLI as u32 - 1 } else { 0 } }
    }

    pub fn nanos(self) -> Option<i64> {
        self.millis.checked_mul(NANOS_PER_MILLI)?.checked_add(self.finer.into())
    }
}

impl DateFormat {
    /// Reads Elasticsearch's named formats and Java's patterns.
    pub fn parse(text: &str) -> Result<Self, ApiError> {
        let refuse = |fault| ErrorKind::IllegalArgument.because(format!("Invalid format: [{text:.100}]: {fault}"));
        if text.len() > MAX_FORMAT_BYTES {
            return Err(refuse(format!("it is longer than {MAX_FORMAT_BYTES} bytes")));
        }
        let layouts = text.split("||").map(named::layout).collect::<Result<_, _>>().map_err(refuse)?;
        let starts_with_iso = text.split("||").next().is_some_and(named::is_iso);
        Ok(Self(Arc::new(Compiled { text: text.to_owned(), layouts, starts_with_iso })))
    }

    /// Reads a document's date. It is in UTC unless it says otherwise.
    pub fn millis(&self, text: &str) -> Result<i64, ApiError> {
        self.instant(text).map(|instant| instant.millis)
    }

    pub(crate) fn instant(&self, text: &str) -> Result<Instant, ApiError> {
        self.read(text, &Zone::UTC, Rounding::Down).ok_or_else(|| ErrorKind::IllegalArgument.because(self.misfit(text)))
    }

    /// Writes a time in the first of the formats, or as a number if its year has more than four digits.
    pub fn format(&self, millis: i64, zone: &Zone) -> String {
        self.write(Instant::of_millis(millis), zone)
    }

    pub fn write(&self, instant: Instant, zone: &Zone) -> String {
        let written = match &self.0.layouts[0] {
            Layout::Epoch { decimals } => Some(write::epoch(instant, *decimals)),
            Layout::Pattern(items) => write::pattern(items, instant, zone),
        };
        written.unwrap_or_else(|| instant.millis.to_string())
    }

    /// Reads a date in `zone`, unless it names its own.
    pub fn read(&self, text: &str, zone: &Zone, rounding: Rounding) -> Option<Instant> {
        if self.0.starts_with_iso
            && let Some(millis) = read::utc_timestamp(text, rounding)
        {
            return Some(Instant::of_millis(millis));
        }
        self.0.layouts.iter().find_map(|layout| match layout {
            Layout::Epoch { decimals } => read::epoch(text, *decimals, rounding),
            Layout::Pattern(items) => read::pattern(items, text, zone, rounding),
        })
    }

    fn misfit(&self, text: &str) -> String {
        format!("failed to parse date field [{text:.100}] with format [{}]", self.0.text)
    }
}

impl Default for DateFormat {
    fn default() -> Self {
        static DEFAULT: LazyLock<DateFormat> =
            LazyLock::new(|| DateFormat::parse(DEFAULT_FORMAT).expect("the default format is valid"));
        DEFAULT.clone()
    }
}

impl PartialEq for DateFormat {
    fn eq(&self, other: &Self) -> bool {
        self.0.text == other.0.text
    }
}

impl From<DateFormat> for String {
    fn from(format: DateFormat) -> Self {
        format.0.text.clone()
    }
}

impl TryFrom<String> for DateFormat {
    type Error = ApiError;

    fn try_from(text: String) -> Result<Self, ApiError> {
        Self::parse(&text)
    }
}
