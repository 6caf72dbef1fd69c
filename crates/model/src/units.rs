//! Durations and byte sizes, as Elasticsearch writes them.

use std::time::Duration;

use crate::{ApiError, ErrorKind};

/// Each unit in nanoseconds, largest first.
const TIME_UNITS: [(&str, u64); 7] = [
    ("d", 86_400_000_000_000),
    ("h", 3_600_000_000_000),
    ("m", 60_000_000_000),
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
    ("micros", 1_000),
    ("nanos", 1),
];
const BYTE_UNITS: [(&str, u64); 6] =
    [("pb", 1 << 50), ("tb", 1 << 40), ("gb", 1 << 30), ("mb", 1 << 20), ("kb", 1 << 10), ("b", 1)];

/// Reads a duration such as `30s`, given for the setting or parameter `name`. It is at most 584 years, so adding it
/// to the present cannot overflow.
pub fn parse_duration(name: &str, text: &str) -> Result<Duration, ApiError> {
    let refuse = |fault| {
        ErrorKind::IllegalArgument
            .because(format!("failed to parse setting [{name}] with value [{text}] as a time value: {fault}"))
    };
    let (number, unit) = split_unit(text);
    if number == "0" && unit.is_empty() {
        return Ok(Duration::ZERO);
    }
    // `1M` would be a month to a reader, so it is not taken for a minute.
    let known = TIME_UNITS.iter().find(|(suffix, _)| suffix.eq_ignore_ascii_case(unit) && unit != "M");
    let (_, nanos) = known.ok_or_else(|| refuse("unit is missing or unrecognized"))?;
    let count: u64 = number.parse().map_err(|_| refuse("it must be a whole number, and not negative"))?;
    count.checked_mul(*nanos).map(Duration::from_nanos).ok_or_else(|| refuse("it is too long"))
}

/// Like [`parse_duration`], where `-1` means never.
pub fn parse_optional_duration(name: &str, text: &str) -> Result<Option<Duration>, ApiError> {
    if split_unit(text).0 == "-1" { Ok(None) } else { parse_duration(name, text).map(Some) }
}

/// Reads a size such as `512mb` or `1.5g`, given for the setting or parameter `name`.
pub fn parse_bytes(name: &str, text: &str) -> Result<u64, ApiError> {
    let refuse = |fault| {
        ErrorKind::IllegalArgument
            .because(format!("failed to parse setting [{name}] with value [{text}] as a size in bytes: {fault}"))
    };
    let (number, unit) = split_unit(text);
    if number == "0" && unit.is_empty() {
        return Ok(0);
    }
    let unit = byte_unit(unit).ok_or_else(|| refuse("unit is missing or unrecognized"))?;
    let bytes = number.parse::<f64>().map_err(|_| refuse("it is not a number"))? * unit as f64;
    if (0.0..i64::MAX as f64).contains(&bytes) { Ok(bytes as u64) } else { Err(refuse("it is out of range")) }
}

/// Bytes a second, as a plain number or a size. No limit is zero, and may be given as `-1` or not at all.
pub fn parse_rate(name: &str, text: &str) -> Result<u64, ApiError> {
    if matches!(text, "" | "-1") { Ok(0) } else { text.parse().or_else(|_| parse_bytes(name, text)) }
}

/// The bytes in a unit such as `kb` or `k`.
pub fn byte_unit(unit: &str) -> Option<u64> {
    let is_named = |name: &str| name.eq_ignore_ascii_case(unit) || name[..1].eq_ignore_ascii_case(unit);
    BYTE_UNITS.iter().find(|(name, _)| is_named(name)).map(|(_, bytes)| *bytes)
}

/// Writes a duration for people, such as `1.5s`.
pub fn format_duration(duration: Duration) -> String {
    in_largest_unit(duration.as_nanos(), &TIME_UNITS).unwrap_or_else(|| "0s".to_owned())
}

/// Writes a size for people, such as `4.2kb`.
pub fn format_bytes(bytes: u64) -> String {
    in_largest_unit(bytes.into(), &BYTE_UNITS).unwrap_or_else(|| "0b".to_owned())
}

fn split_unit(text: &str) -> (&str, &str) {
    let text = text.trim();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    (number.trim_end(), &text[number.len()..])
}

fn in_largest_unit(amount: u128, units: &[(&str, u64)]) -> Option<String> {
    let (suffix, size) = units.iter().find(|(_, size)| amount >= u128::from(*size))?;
    let tenths = amount * 10 / u128::from(*size);
    Some(match tenths % 10 {
        0 => format!("{}{suffix}", tenths / 10),
        tenth => format!("{}.{tenth}{suffix}", tenths / 10),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_whole_number_and_a_unit() {
        for (text, millis) in [("0", 0), ("250ms", 250), ("30S", 30_000), (" 2 m ", 120_000), ("1d", 86_400_000)] {
            assert_eq!(parse_duration("timeout", text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "5", "1.5s", "-2s", "-1", "1M", "1w", "s", "999999999d"] {
            assert!(parse_duration("timeout", text).unwrap_err().reason.contains("[timeout]"), "{text}");
        }
    }

    #[test]
    fn minus_one_means_never() {
        assert_eq!(parse_optional_duration("interval", "-1"), Ok(None));
        assert_eq!(parse_optional_duration("interval", "-1ms"), Ok(None));
        assert_eq!(parse_optional_duration("interval", "1s"), Ok(Some(Duration::from_secs(1))));
    }

    #[test]
    fn sizes_take_short_and_long_units() {
        for (text, bytes) in [("0", 0), ("7b", 7), ("2k", 2048), ("1.5KB", 1536), ("40mb", 40 << 20)] {
            assert_eq!(parse_bytes("size", text), Ok(bytes), "{text}");
        }
        for text in ["", "5", "-1b", "1x", "99999pb", "mb"] {
            assert!(parse_bytes("size", text).is_err(), "{text}");
        }
    }

    #[test]
    fn amounts_are_written_in_their_largest_unit_with_one_truncated_decimal() {
        assert_eq!([0, 1023, 1024, 2047, 5 << 30].map(format_bytes), ["0b", "1023b", "1kb", "1.9kb", "5gb"]);
        let durations = [0, 999, 1500, 90_000].map(Duration::from_millis);
        assert_eq!(durations.map(format_duration), ["0s", "999ms", "1.5s", "1.5m"]);
    }
}
