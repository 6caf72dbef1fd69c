//! Dates and times as spreadsheets write them.

use std::ops::Range;

use jiff::SignedDuration;
use jiff::civil::{Date, Time};

use super::number::is_digits;

const NAMED_MONTH_FORMATS: [&str; 6] = ["%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%b %d %y"];
const TIME_FORMATS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
/// The years 1990 to 2039, as a spreadsheet counts days.
pub const LIKELY_SERIALS: Range<f64> = 32_874.0..51_136.0;
/// From March 1900, before which spreadsheets disagree, to the end of 9999.
const SERIALS: Range<f64> = 61.0..2_958_466.0;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum DateOrder {
    /// 1 February
    DayFirst,
    /// 2 January
    MonthFirst,
}

/// The cell in ISO 8601, if it is a date with or without a time.
pub fn to_iso(cell: &str, order: DateOrder) -> Option<String> {
    let Some(colon) = cell.find(':') else {
        return date(cell, order).map(|date| date.to_string());
    };
    let split = cell[..colon].rfind([' ', 'T'])?;
    let (clock, zone) = split_zone(&cell[split + 1..])?;
    let time = TIME_FORMATS.iter().find_map(|format| Time::strptime(format, clock).ok())?;
    Some(format!("{}T{time}{zone}", date(&cell[..split], order)?))
}

/// A spreadsheet's count of days in ISO 8601, to the nearest second.
pub fn serial_to_iso(cell: &str) -> Option<String> {
    let days = cell.replace(',', ".").parse().ok().filter(|days| SERIALS.contains(days))?;
    let elapsed = SignedDuration::from_secs((days * 86_400.0).round() as i64);
    let moment = jiff::civil::date(1899, 12, 30).at(0, 0, 0, 0).checked_add(elapsed).ok()?;
    Some(if is_digits(cell) { moment.date().to_string() } else { moment.to_string() })
}

fn date(text: &str, order: DateOrder) -> Option<Date> {
    let parts: Vec<_> = text.split(['-', '/', '.', ',', ' ']).filter(|part| !part.is_empty()).collect();
    let [first, second, third] = parts[..] else { return None };
    let parse = |format| Date::strptime(format, parts.join(" ")).ok();
    if !is_digits(first) || !is_digits(second) {
        let formats = if third.len() == 4 { &NAMED_MONTH_FORMATS[..4] } else { &NAMED_MONTH_FORMATS[4..] };
        return formats.iter().copied().find_map(parse);
    }
    let separator = text[first.len()..].chars().next()?;
    let is_padded = second.len() == 2 && first.len() >= 2 && third.len() >= 2;
    // Unpadded dots are more often versions, and short dashed groups more often codes.
    match (separator, first.len(), third.len(), order) {
        ('-' | '/', 4, 1 | 2, _) => parse("%Y %m %d"),
        ('.', 4, 2, _) if is_padded => parse("%Y %m %d"),
        ('.', _, 4, _) | ('-' | '/', _, 4, DateOrder::DayFirst) => parse("%d %m %Y"),
        ('-' | '/', _, 4, DateOrder::MonthFirst) => parse("%m %d %Y"),
        ('/', _, 2, DateOrder::DayFirst) => parse("%d %m %y"),
        ('/', _, 2, DateOrder::MonthFirst) => parse("%m %d %y"),
        _ => None,
    }
}

/// The time of day, and its zone as `Z`, `+hh:mm` or nothing.
fn split_zone(text: &str) -> Option<(&str, String)> {
    if let Some(clock) = ["Z", "UTC", "GMT"].iter().find_map(|name| text.strip_suffix(name)) {
        return Some((clock.trim_end(), "Z".to_owned()));
    }
    let Some(sign) = text.find(['+', '-']) else { return Some((text, String::new())) };
    let digits = format!("{:0<4}", text[sign + 1..].replace(':', ""));
    let is_offset = digits.len() == 4 && is_digits(&digits) && digits.as_str() <= "1800" && &digits[2..] < "60";
    is_offset.then(|| (text[..sign].trim_end(), format!("{}{}:{}", &text[sign..=sign], &digits[..2], &digits[2..])))
}
