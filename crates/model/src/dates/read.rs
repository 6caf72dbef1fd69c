//! Reads dates from text.

use jiff::civil::{Date, DateTime, ISOWeekDate, Time, Weekday};

use super::pattern::{Item, Part, ZoneStyle};
use super::{Instant, NANOS_PER_MILLI, Rounding, Zone};

/// Reads `2027-01-02T03:04:05Z`, with or without milliseconds. Most dates are written so, and need no pattern.
pub(super) fn utc_timestamp(text: &str, rounding: Rounding) -> Option<i64> {
    let (main, tail) = text.as_bytes().split_first_chunk::<19>()?;
    let millisecond = match (tail, rounding) {
        (b"Z", Rounding::Down) => 0,
        ([b'.', digits @ .., b'Z'], _) if digits.len() == 3 => decimal(digits)?,
        _ => return None,
    };
    if [main[4], main[7], main[10], main[13], main[16]] != *b"--T::" {
        return None;
    }
    let pair = |at: usize| decimal(&main[at..at + 2]).map(|number| number as i8);
    let date = Date::new(decimal(&main[..4])?, pair(5)?, pair(8)?).ok()?;
    let time = Time::new(pair(11)?, pair(14)?, pair(17)?, 0).ok()?;
    Some(Zone::UTC.instant(date.to_datetime(time), None) + i64::from(millisecond))
}

/// Reads a count since 1970, whose first `decimals` decimal places are still whole milliseconds.
pub(super) fn epoch(text: &str, decimals: u32, rounding: Rounding) -> Option<Instant> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if whole.starts_with('+') || fraction.len() > 9 || !fraction.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let unit = 10_i64.pow(decimals);
    let start = whole.parse::<i64>().ok()?.checked_mul(unit)?;
    if fraction.is_empty() {
        let millis = start.checked_add(if rounding == Rounding::Up { unit - 1 } else { 0 })?;
        return Some(Instant::rounded(millis, rounding));
    }
    let sign = if whole.starts_with('-') { -1 } else { 1 };
    let nanos = sign * fraction.parse::<i64>().ok()? * unit * NANOS_PER_MILLI;
    let past = Instant::of_nanos(nanos.div_euclid(10_i64.pow(fraction.len() as u32)));
    Some(Instant { millis: start.checked_add(past.millis)?, ..past })
}

/// Reads a date in `zone`, unless it names its own.
pub(super) fn pattern(items: &[Item], text: &str, zone: &Zone, rounding: Rounding) -> Option<Instant> {
    let mut reading = Reading { rest: text, parts: [None; Part::COUNT], nanosecond: None, zone: None };
    reading.items(items).filter(|()| reading.rest.is_empty())?;
    let wall_clock = DateTime::from_parts(reading.date()?, reading.time(rounding)?);
    let past = Instant::of_nanos(reading.nanosecond.unwrap_or(if rounding == Rounding::Up { 999_999_999 } else { 0 }));
    Some(Instant { millis: reading.zone.as_ref().unwrap_or(zone).instant(wall_clock, None) + past.millis, ..past })
}

#[derive(Clone)]
struct Reading<'a> {
    rest: &'a str,
    parts: [Option<i16>; Part::COUNT],
    nanosecond: Option<i64>,
    zone: Option<Zone>,
}

impl<'a> Reading<'a> {
    fn items(&mut self, items: &[Item]) -> Option<()> {
        items.iter().try_for_each(|item| self.item(item))
    }

    fn item(&mut self, item: &Item) -> Option<()> {
        match item {
            Item::Literal(literal) => self.rest = self.rest.strip_prefix(*literal)?,
            Item::DecimalMark => self.rest = self.rest.strip_prefix(['.', ','])?,
            Item::Number { part, least_digits, most_digits, .. } => {
                let is_negative = *part == Part::Year && self.rest.starts_with('-');
                self.take(is_negative.into());
                let number = decimal(self.digits(*least_digits, *most_digits)?)?;
                self.set(*part, if is_negative { -number } else { number });
            }
            Item::ShortYear(part) => {
                let year = 2000 + decimal(self.digits(2, 2)?)?;
                self.set(*part, year);
            }
            Item::Name { part, names } => {
                let index = names.iter().position(|name| self.rest.starts_with(name))?;
                self.take(names[index].len());
                self.set(*part, index as i16 + 1);
            }
            Item::Fraction { least_digits, most_digits, .. } => {
                let digits = self.digits(*least_digits, *most_digits)?;
                let fraction = digits.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0'));
                self.nanosecond = Some(fraction * 10_i64.pow(9 - digits.len() as u32));
            }
            Item::Zone(style) => self.zone = Some(self.zone(*style)?),
            Item::Optional(items) => {
                let before = self.clone();
                if self.items(items).is_none() {
                    *self = before;
                }
            }
        }
        Some(())
    }

    fn zone(&mut self, style: ZoneStyle) -> Option<Zone> {
        let is_numeric = self.rest.starts_with(['+', '-']);
        let belongs = |byte: &u8| match is_numeric {
            true => byte.is_ascii_digit() || *byte == b':',
            false => byte.is_ascii_alphanumeric() || b"/_+-:".contains(byte),
        };
        let sign = usize::from(is_numeric);
        let text = self.take(sign + self.rest.bytes().skip(sign).take_while(belongs).count());
        let fits = match style {
            ZoneStyle::Offset { zulu, .. } if !is_numeric => zulu && text == "Z",
            ZoneStyle::Offset { separator, short, .. } => text.len() == 5 + separator.len() || short && text.len() == 3,
            ZoneStyle::Any | ZoneStyle::Name => text == "Z" || text.len() > 2,
        };
        if fits { Zone::find(text) } else { None }
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<&'a [u8]> {
        let count = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        (count >= least).then(|| self.take(count).as_bytes())
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn set(&mut self, part: Part, value: i16) {
        self.parts[part as usize] = Some(value);
    }

    fn part(&self, part: Part) -> Option<i16> {
        self.parts[part as usize]
    }

    /// For the parts that have two digits at most.
    fn small_part(&self, part: Part) -> Option<i8> {
        self.part(part).map(|value| value as i8)
    }

    /// Whichever way a date is rounded, a missing month or day is the first.
    fn date(&self) -> Option<Date> {
        let or_first = |part| self.small_part(part).unwrap_or(1);
        let weekday = Weekday::from_monday_one_offset(or_first(Part::Weekday)).ok()?;
        let year = self.part(Part::Year).unwrap_or(1970);
        let date = match (self.part(Part::WeekYear), self.part(Part::DayOfYear)) {
            (Some(week_year), _) => ISOWeekDate::new(week_year, or_first(Part::Week), weekday).ok()?.date(),
            (None, Some(day)) => Date::new(year, 1, 1).ok()?.with().day_of_year(day).build().ok()?,
            (None, None) => Date::new(year, or_first(Part::Month), or_first(Part::Day)).ok()?,
        };
        (self.part(Part::Weekday).is_none() || date.weekday() == weekday).then_some(date)
    }

    fn time(&self, rounding: Rounding) -> Option<Time> {
        let hour = match self.small_part(Part::ClockHour) {
            Some(hour @ 1..=12) => Some(hour % 12 + 12 * (self.small_part(Part::HalfOfDay).unwrap_or(1) - 1)),
            Some(_) => return None,
            None => self.small_part(Part::Hour),
        };
        let or_end = |value: Option<i8>, last| value.unwrap_or(if rounding == Rounding::Up { last } else { 0 });
        let (minute, second) = (self.small_part(Part::Minute), self.small_part(Part::Second));
        Time::new(or_end(hour, 23), or_end(minute, 59), or_end(second, 59), 0).ok()
    }
}

/// The value of four digits or fewer.
fn decimal(digits: &[u8]) -> Option<i16> {
    digits.iter().try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + i16::from(digit - b'0')))
}
