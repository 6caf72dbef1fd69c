//! Writes dates as text.

use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::pattern::{Item, Part, ZoneStyle};
use super::zone::format_offset;
use super::{Instant, NANOS_PER_MILLI, Zone};

pub(super) fn epoch(instant: Instant, decimals: u32) -> String {
    let nanos = i128::from(instant.millis) * i128::from(NANOS_PER_MILLI) + i128::from(instant.finer);
    let (unit, width) = (10_u128.pow(decimals + 6), decimals as usize + 6);
    let sign = if nanos < 0 { "-" } else { "" };
    let (whole, fraction) = (nanos.unsigned_abs() / unit, nanos.unsigned_abs() % unit);
    match fraction {
        0 => format!("{sign}{whole}"),
        _ => format!("{sign}{whole}.{fraction:0width$}").trim_end_matches('0').to_owned(),
    }
}

/// `None` if the instant is beyond the calendar.
pub(super) fn pattern(items: &[Item], Instant { millis, finer }: Instant, zone: &Zone) -> Option<String> {
    Some(Moment { wall_clock: zone.wall_clock(millis)?, finer, offset: zone.offset_at(millis), zone }.items(items))
}

struct Moment<'a> {
    wall_clock: DateTime,
    /// The nanoseconds past the wall clock's millisecond.
    finer: u32,
    offset: Offset,
    zone: &'a Zone,
}

impl Moment<'_> {
    fn items(&self, items: &[Item]) -> String {
        items.iter().map(|item| self.item(item)).collect()
    }

    fn item(&self, item: &Item) -> String {
        match item {
            Item::Literal(literal) => literal.to_string(),
            Item::DecimalMark => ".".to_owned(),
            Item::Number { part, width, .. } => {
                let value = self.part(*part);
                format!("{value:0width$}", width = width + usize::from(value < 0))
            }
            Item::ShortYear(part) => format!("{:02}", self.part(*part).rem_euclid(100)),
            Item::Name { part, names } => names[self.part(*part) as usize - 1].to_owned(),
            Item::Fraction { width, kept_zeros, .. } => {
                let mut digits = format!("{:03}{:06}", self.wall_clock.millisecond(), self.finer);
                digits.truncate(digits.trim_end_matches('0').len().max(*kept_zeros).min(*width));
                digits
            }
            Item::Zone(style) => self.zone(*style),
            Item::Optional(items) => self.items(items),
        }
    }

    fn zone(&self, style: ZoneStyle) -> String {
        match (style, self.zone.name()) {
            (ZoneStyle::Name, Some(name)) => name.to_owned(),
            (ZoneStyle::Name | ZoneStyle::Any, _) => {
                self.zone(ZoneStyle::Offset { separator: ":", zulu: true, short: false })
            }
            (ZoneStyle::Offset { zulu: true, .. }, _) if self.offset == Offset::UTC => "Z".to_owned(),
            (ZoneStyle::Offset { separator, short, .. }, _) => {
                let text = format_offset(self.offset, separator);
                text.strip_suffix("00").filter(|_| short).unwrap_or(&text).to_owned()
            }
        }
    }

    fn part(&self, part: Part) -> i16 {
        let at = self.wall_clock;
        match part {
            Part::Year => at.year(),
            Part::WeekYear => at.date().iso_week_date().year(),
            Part::Month => at.month().into(),
            Part::Week => at.date().iso_week_date().week().into(),
            Part::DayOfYear => at.day_of_year(),
            Part::Day => at.day().into(),
            Part::Weekday => at.weekday().to_monday_one_offset().into(),
            Part::HalfOfDay => (at.hour() / 12 + 1).into(),
            Part::Hour => at.hour().into(),
            Part::ClockHour => ((at.hour() + 11) % 12 + 1).into(),
            Part::Minute => at.minute().into(),
            Part::Second => at.second().into(),
        }
    }
}
