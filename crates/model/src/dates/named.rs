//! Elasticsearch's named date formats, each spelt as a pattern.

use super::Layout;
use super::pattern::{Dialect, compile};

const ISO: &str = "yyyy[-MM[-dd]]['T'[HH[:mm[:ss[.SSS]]][XXX]]]";

/// Each of these also has a `strict_` form, in which numbers must have their leading zeros.
const WITH_STRICT_FORM: [(&str, &str); 31] = [
    ("date_optional_time", ISO),
    ("date_optional_time_nanos", "yyyy[-MM[-dd]]['T'[HH[:mm[:ss[.SSSSSSSSS]]][XXX]]]"),
    ("date", "yyyy-MM-dd"),
    ("date_time", "yyyy-MM-dd'T'HH:mm:ss[.SSS]XXX"),
    ("date_time_no_millis", "yyyy-MM-dd'T'HH:mm:ssXXX"),
    ("date_hour", "yyyy-MM-dd'T'HH"),
    ("date_hour_minute", "yyyy-MM-dd'T'HH:mm"),
    ("date_hour_minute_second", "yyyy-MM-dd'T'HH:mm:ss"),
    ("date_hour_minute_second_fraction", "yyyy-MM-dd'T'HH:mm:ss.SSS"),
    ("date_hour_minute_second_millis", "yyyy-MM-dd'T'HH:mm:ss.SSS"),
    ("hour", "HH"),
    ("hour_minute", "HH:mm"),
    ("hour_minute_second", "HH:mm:ss"),
    ("hour_minute_second_fraction", "HH:mm:ss.SSS"),
    ("hour_minute_second_millis", "HH:mm:ss.SSS"),
    ("ordinal_date", "yyyy-DDD"),
    ("ordinal_date_time", "yyyy-DDD'T'HH:mm:ss[.SSS]XXX"),
    ("ordinal_date_time_no_millis", "yyyy-DDD'T'HH:mm:ssXXX"),
    ("time", "HH:mm:ss.SSSXXX"),
    ("time_no_millis", "HH:mm:ssXXX"),
    ("t_time", "'T'HH:mm:ss.SSSXXX"),
    ("t_time_no_millis", "'T'HH:mm:ssXXX"),
    ("week_date", "YYYY-'W'ww-e"),
    ("week_date_time", "YYYY-'W'ww-e'T'HH:mm:ss.SSSXXX"),
    ("week_date_time_no_millis", "YYYY-'W'ww-e'T'HH:mm:ssXXX"),
    ("weekyear", "YYYY"),
    ("weekyear_week", "YYYY-'W'ww"),
    ("weekyear_week_day", "YYYY-'W'ww-e"),
    ("year", "yyyy"),
    ("year_month", "yyyy-MM"),
    ("year_month_day", "yyyy-MM-dd"),
];

/// With no separators, these can only be read strictly.
const BASIC: [(&str, &str); 13] = [
    ("basic_date", "yyyyMMdd"),
    ("basic_date_time", "yyyyMMdd'T'HHmmss.SSSXXX"),
    ("basic_date_time_no_millis", "yyyyMMdd'T'HHmmssXXX"),
    ("basic_ordinal_date", "yyyyDDD"),
    ("basic_ordinal_date_time", "yyyyDDD'T'HHmmss.SSSXXX"),
    ("basic_ordinal_date_time_no_millis", "yyyyDDD'T'HHmmssXXX"),
    ("basic_time", "HHmmss.SSSXXX"),
    ("basic_time_no_millis", "HHmmssXXX"),
    ("basic_t_time", "'T'HHmmss.SSSXXX"),
    ("basic_t_time_no_millis", "'T'HHmmssXXX"),
    ("basic_week_date", "YYYY'W'wwe"),
    ("basic_week_date_time", "YYYY'W'wwe'T'HHmmss.SSSXXX"),
    ("basic_week_date_time_no_millis", "YYYY'W'wwe'T'HHmmssXXX"),
];

/// Compiles one format: a name, or else a Java pattern. The error is what is wrong with it.
pub(super) fn layout(format: &str) -> Result<Layout, String> {
    // Elasticsearch 6 marked Java's patterns with an 8, and mappings from then still have it.
    let format = format.strip_prefix('8').unwrap_or(format);
    let (name, dialect) = format.strip_prefix("strict_").map_or((format, Dialect::Lenient), |n| (n, Dialect::Strict));
    let find = |table: &[(&str, &'static str)]| table.iter().find(|entry| entry.0 == name).map(|entry| entry.1);
    let items = match (format, find(&WITH_STRICT_FORM), find(&BASIC)) {
        ("", ..) => return Err("a format cannot be empty".to_owned()),
        ("epoch_millis", ..) => return Ok(Layout::Epoch { decimals: 0 }),
        ("epoch_second", ..) => return Ok(Layout::Epoch { decimals: 3 }),
        ("iso8601", ..) => compile(ISO, Dialect::Strict),
        (_, Some(pattern), _) => compile(pattern, dialect),
        (_, _, Some(pattern)) => compile(pattern, Dialect::Strict),
        _ => compile(format, Dialect::Java),
    };
    items.map(Layout::Pattern)
}

/// Whether a format reads ISO 8601's timestamps.
pub(super) fn is_iso(format: &str) -> bool {
    format.contains("date_optional_time")
}
