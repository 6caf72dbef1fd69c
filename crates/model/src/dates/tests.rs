use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// 2015-03-04T00:24:05.060Z, a Wednesday.
const MOMENT: i64 = 1_425_428_645_060;

fn format(text: &str) -> DateFormat {
    DateFormat::parse(text).unwrap()
}

fn iso(millis: i64) -> String {
    DateFormat::default().format(millis, &Zone::UTC)
}

fn evaluate(text: &str, zone: &str, rounding: Rounding) -> Result<String, ApiError> {
    let context = DateContext { now_ms: MOMENT, format: None, time_zone: Some(&Zone::parse(zone)?) };
    context.evaluate(text, &DateFormat::default(), rounding).map(iso)
}

#[test]
fn the_default_format_reads_iso_dates_of_any_precision_and_milliseconds() {
    for (text, expected) in [
        ("2015", "2015-01-01T00:00:00.000Z"),
        ("2015-03", "2015-03-01T00:00:00.000Z"),
        ("2015-03-04T", "2015-03-04T00:00:00.000Z"),
        ("2015-03-04T10+0100", "2015-03-04T09:00:00.000Z"),
        ("2015-03-04T10:11:12,5-01:30", "2015-03-04T11:41:12.500Z"),
        ("2015-03-04T10:11:12.123999999Z", "2015-03-04T10:11:12.123Z"),
        ("2015-03-04T10:00:00Europe/Oslo", "2015-03-04T09:00:00.000Z"),
        ("9999-12-31T23:59:59Z", "9999-12-31T23:59:59.000Z"),
        ("-0001-01-01", "-0001-01-01T00:00:00.000Z"),
        ("20150", "1970-01-01T00:00:20.150Z"),
        ("-1.5", "1969-12-31T23:59:59.998Z"),
        ("9223372036854775807", "9223372036854775807"),
    ] {
        assert_eq!(DateFormat::default().millis(text).map(iso).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn the_default_format_refuses_what_elasticsearch_does() {
    for text in [
        "",
        "1e3",
        "2015-1-1",
        "2015-02-30",
        "2015-01-01Z",
        "2015-01-01 10:00:00",
        "2015-01-01t10:00:00z",
        "2015-01-01T24:00:00Z",
        "2015-01-01T10:00:60Z",
        "2015-01-01T10:00:00.Z",
        "2015-01-01T10:00:00.1234567891Z",
        "2015-01-01T10:00:00+19:00",
        "now",
    ] {
        assert!(DateFormat::default().millis(text).is_err(), "{text}");
    }
}

#[test]
fn a_format_reads_what_it_writes() {
    for (name, text) in [
        ("epoch_second", "1425428645.06"),
        ("basic_date_time", "20150304T002405.060Z"),
        ("strict_ordinal_date_time", "2015-063T00:24:05.060Z"),
        ("week_date_time", "2015-W10-3T00:24:05.060Z"),
        ("yyyyMMddHHmmssSSS||epoch_millis", "20150304002405060"),
        ("8yyyy-MM-dd[ HH:mm:ss.SSSSSS]X", "2015-03-04 00:24:05.060000Z"),
        ("EEE, dd MMM yyyy HH:mm:ss.SS Z", "Wed, 04 Mar 2015 00:24:05.06 +0000"),
        ("MMMM d ''yy, h 'o''clock' a m s SSS", "March 4 '15, 12 o'clock AM 24 5 060"),
    ] {
        assert_eq!(format(name).format(MOMENT, &Zone::UTC), text);
        assert_eq!(format(name).millis(text), Ok(MOMENT), "{name}");
    }
}

#[test]
fn only_lenient_formats_do_without_leading_zeros() {
    assert_eq!(format("date").millis("2015-3-4"), format("strict_date").millis("2015-03-04"));
    assert!(format("strict_date").millis("2015-3-4").is_err());
    assert!(format("yyyy-MM-dd").millis("2015-3-4").is_err());
}

#[test]
fn a_bad_format_is_refused_with_its_fault() {
    for (text, fault) in [("nope", "[n]"), ("yyyy||", "empty"), ("yyyy'T", "quote"), ("ddd", "[ddd]"), ("yyyy]", "[]]")]
    {
        assert!(DateFormat::parse(text).unwrap_err().reason.contains(fault), "{text}");
    }
}

#[test]
fn dates_are_written_in_the_zone_asked_for() {
    let written = |zone| DateFormat::default().format(MOMENT, &Zone::parse(zone).unwrap());
    assert_eq!(written("America/St_Johns"), "2015-03-03T20:54:05.060-03:30");
    assert_eq!(written("UTC+2"), "2015-03-04T02:24:05.060+02:00");
    assert!(Zone::parse("Mars/Olympus").is_err());
}

#[test]
fn date_math_rounds_down_to_the_first_millisecond_and_up_to_the_last() {
    for (text, down, up) in [
        ("now", "2015-03-04T00:24:05.060Z", "2015-03-04T00:24:05.060Z"),
        ("now-1d/d", "2015-03-03T00:00:00.000Z", "2015-03-03T23:59:59.999Z"),
        ("now/w", "2015-03-02T00:00:00.000Z", "2015-03-08T23:59:59.999Z"),
        ("now+y/M", "2016-03-01T00:00:00.000Z", "2016-03-31T23:59:59.999Z"),
        ("2016-01-31||+1M", "2016-02-29T00:00:00.000Z", "2016-02-29T00:00:00.000Z"),
        ("2015-03", "2015-03-01T00:00:00.000Z", "2015-03-01T23:59:59.999Z"),
        ("2015-03-04T10:11:12Z", "2015-03-04T10:11:12.000Z", "2015-03-04T10:11:12.999Z"),
    ] {
        assert_eq!(evaluate(text, "Z", Rounding::Down).unwrap(), down, "{text}");
        assert_eq!(evaluate(text, "Z", Rounding::Up).unwrap(), up, "{text}");
    }
}

#[test]
fn date_math_follows_the_zones_clock_changes() {
    for (text, zone, expected) in [
        ("2015-03-28T12:00||+1d", "Europe/Oslo", "2015-03-29T10:00:00.000Z"),
        ("2015-03-28T12:00||+24h", "Europe/Oslo", "2015-03-29T11:00:00.000Z"),
        ("2015-03-29T02:30:00.000", "Europe/Oslo", "2015-03-29T01:30:00.000Z"),
        ("2015-10-25T01:30:00Z||/h", "Europe/Oslo", "2015-10-25T01:59:59.999Z"),
        ("2018-11-04T12:00||/d", "America/Sao_Paulo", "2018-11-05T01:59:59.999Z"),
        ("now/h", "Asia/Kathmandu", "2015-03-04T01:14:59.999Z"),
        ("1425428645060", "+05:30", "2015-03-04T00:24:05.060Z"),
    ] {
        assert_eq!(evaluate(text, zone, Rounding::Up).unwrap(), expected, "{text}");
    }
}

#[test]
fn bad_date_math_is_a_parse_error() {
    for text in ["now*2d", "now+1", "now+1x", "now/2d", "now+99999y", "now+99999999999999999999s", "soon||+1d"] {
        assert_eq!(evaluate(text, "Z", Rounding::Down).unwrap_err().kind, ErrorKind::Parse, "{text}");
    }
}

#[test]
fn formats_and_zones_survive_the_wire() {
    let sent = (format("yyyy||epoch_second"), ["-03:30", "Europe/Oslo", "UTC"].map(|zone| Zone::parse(zone).unwrap()));
    assert_eq!(sent, rmp_serde::from_slice(&rmp_serde::to_vec_named(&sent).unwrap()).unwrap());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_shortcut_and_the_pattern_both_read_back_any_instant(millis in -62_167_219_200_000..253_402_300_800_000_i64) {
        prop_assert_eq!(read::utc_timestamp(&iso(millis), Rounding::Down), Some(millis));
        prop_assert_eq!(format("strict_date_time").millis(&iso(millis)), Ok(millis));
    }

    #[test]
    fn rounding_down_never_passes_rounding_up(
        text in "(now|[0-9-]{1,20}\\|\\||2015-10-25T0[0-9:Z+é]{1,6}\\|\\|)([+-][0-9]{0,18}[dhms])?(/[yMwdhms])?"
    ) {
        let context = DateContext { now_ms: MOMENT, format: None, time_zone: Some(&Zone::parse("Europe/Oslo").unwrap()) };
        let evaluate = |rounding| context.evaluate(&text, &DateFormat::default(), rounding);
        if let (Ok(down), Ok(up)) = (evaluate(Rounding::Down), evaluate(Rounding::Up)) {
            prop_assert!(down <= up);
        }
    }
}
