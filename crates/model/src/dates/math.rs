//! Date math, such as `now-1d/d` and `2027-01-31||+1M`.

use jiff::Span;
use jiff::civil::DateTime;

use super::{DateFormat, Instant, Rounding, Zone};
use crate::{ApiError, ErrorKind};

/// How a query wants its dates read.
#[derive(Clone, Copy, Debug, Default)]
pub struct DateContext<'a> {
    pub now_ms: i64,
    /// Used in place of the field's format.
    pub format: Option<&'a DateFormat>,
    /// The zone of dates that name none, and of rounding.
    pub time_zone: Option<&'a Zone>,
}

impl DateContext<'_> {
    /// The millisecond that a query's date stands for.
    pub fn evaluate(&self, text: &str, field_format: &DateFormat, rounding: Rounding) -> Result<i64, ApiError> {
        self.instant(text, field_format, rounding).map(|instant| instant.millis)
    }

    /// The instant that a query's date stands for.
    pub(crate) fn instant(
        &self,
        text: &str,
        field_format: &DateFormat,
        rounding: Rounding,
    ) -> Result<Instant, ApiError> {
        let format = self.format.unwrap_or(field_format);
        let zone = self.time_zone.unwrap_or(&Zone::UTC);
        let read = |date, rounding| format.read(date, zone, rounding).ok_or_else(|| invalid(format.misfit(date)));
        let (mut instant, mut math) = match (text.strip_prefix("now"), text.split_once("||")) {
            (Some(math), _) => (Instant::of_millis(self.now_ms), math),
            (None, Some((anchor, math))) => (read(anchor, Rounding::Down)?, math),
            (None, None) => return read(text, rounding),
        };
        let refuse = |fault| invalid(format!("{fault} in date math [{text:.100}]"));
        while !math.is_empty() {
            let step;
            (step, math) = Step::parse(math).map_err(refuse)?;
            let millis = step.apply(instant.millis, zone, rounding);
            let millis = millis.ok_or_else(|| refuse("the date is out of range".to_owned()))?;
            instant = if let Step::Round(_) = step {
                Instant::rounded(millis, rounding)
            } else {
                Instant { millis, ..instant }
            };
        }
        Ok(instant)
    }

    /// A document's date with date math. It cannot use `now`, since the document must index alike whenever it is read.
    pub(crate) fn anchored(&self, text: &str, format: &DateFormat) -> Result<i64, ApiError> {
        if text.starts_with("now") {
            return Err(invalid("Skerry does not support [now] in a document".to_owned()));
        }
        self.evaluate(text, format, Rounding::Down)
    }
}

#[derive(Clone, Copy)]
enum Step {
    Add(i64, Unit),
    Round(Unit),
}

#[derive(Clone, Copy)]
enum Unit {
    Year,
    Month,
    Week,
    Day,
    /// An hour, minute or second, whose length does not depend on the calendar.
    Millis(i64),
}

impl Step {
    /// Reads one step, and returns what follows it. The error is what is wrong with it.
    fn parse(math: &str) -> Result<(Self, &str), String> {
        let operand = math.strip_prefix(['+', '-', '/']).ok_or("operator not supported")?;
        let (digits, rest) = operand.split_at(operand.bytes().take_while(u8::is_ascii_digit).count());
        let count: i64 = if digits.is_empty() { 1 } else { digits.parse().map_err(|_| "a number is too large")? };
        let unit = match rest.chars().next().ok_or("a unit is missing")? {
            'y' => Unit::Year,
            'M' => Unit::Month,
            'w' => Unit::Week,
            'd' => Unit::Day,
            'h' | 'H' => Unit::Millis(3_600_000),
            'm' => Unit::Millis(60_000),
            's' => Unit::Millis(1000),
            other => return Err(format!("unit [{other}] not supported")),
        };
        let step = match &math[..1] {
            "+" => Self::Add(count, unit),
            "-" => Self::Add(-count, unit),
            _ if count == 1 => Self::Round(unit),
            _ => return Err("rounding `/` can only be used on single unit types".to_owned()),
        };
        Ok((step, &rest[1..]))
    }

    fn apply(self, millis: i64, zone: &Zone, rounding: Rounding) -> Option<i64> {
        match (self, rounding) {
            (Self::Add(count, unit), _) => unit.add(count, millis, zone),
            (Self::Round(unit), Rounding::Down) => unit.start(millis, zone),
            (Self::Round(unit), Rounding::Up) => {
                // A day that begins late, because clocks skipped midnight, still ends at the next midnight.
                let in_next = unit.add(1, unit.start(millis, zone)?, zone)?;
                Some(unit.start(in_next, zone)? - 1)
            }
        }
    }
}

impl Unit {
    fn add(self, count: i64, millis: i64, zone: &Zone) -> Option<i64> {
        let span = match self {
            Self::Year => Span::new().try_years(count),
            Self::Month => Span::new().try_months(count),
            Self::Week => Span::new().try_weeks(count),
            Self::Day => Span::new().try_days(count),
            Self::Millis(length) => return millis.checked_add(count.checked_mul(length)?),
        };
        let moved = zone.wall_clock(millis)?.checked_add(span.ok()?).ok()?;
        Some(zone.instant(moved, Some(zone.offset_at(millis))))
    }

    fn start(self, millis: i64, zone: &Zone) -> Option<i64> {
        let wall_clock = zone.wall_clock(millis)?;
        let date = wall_clock.date();
        let first_day = match self {
            Self::Year => date.first_of_year(),
            Self::Month => date.first_of_month(),
            Self::Week => date.iso_week_date().first_of_week().ok()?.date(),
            Self::Day => date,
            Self::Millis(length) => {
                let since_midnight = wall_clock.duration_since(date.into()).as_millis() as i64;
                return Some(millis - since_midnight % length);
            }
        };
        Some(zone.instant(DateTime::from(first_day), None))
    }
}

fn invalid(reason: String) -> ApiError {
    ErrorKind::Parse.because(reason)
}
