//! Processors that read a date.

use skerry_model::dates::{DateFormat, Instant, Rounding, Zone};

use super::Change;
use crate::document::{Document, Path, text_of};
use crate::options::{Input, Options, bad_option};
use crate::template::{Template, Templated};
use crate::{Result, illegal};

const ISO: &str = "yyyy-MM-dd'T'HH:mm:ss.SSSXXX";
/// A TAI64 label counts seconds from here, and was ten ahead of UTC in 1970.
const TAI64_EPOCH: i64 = (1 << 62) + 10;

enum Layout {
    Whole(DateFormat),
    /// Such as syslog's. It is read with the present year in front, which the second format writes.
    Yearless(DateFormat, DateFormat),
    Tai64,
}

impl Layout {
    fn parse(text: &str) -> Result<Self> {
        let has_letter = |letters: &[char]| text.split('\'').step_by(2).any(|unquoted| unquoted.contains(letters));
        let format = match text {
            "ISO8601" => "iso8601",
            "UNIX" => "epoch_second",
            "UNIX_MS" => "epoch_millis",
            "TAI64N" => return Ok(Self::Tai64),
            _ if has_letter(&['M', 'H']) && !has_letter(&['y', 'u', 'Y']) => {
                return Ok(Self::Yearless(DateFormat::parse(&format!("yyyy {text}"))?, DateFormat::parse("yyyy ")?));
            }
            _ => text,
        };
        DateFormat::parse(format).map(Self::Whole)
    }

    fn read(&self, text: &str, zone: &Zone, now_ms: i64) -> Option<Instant> {
        match self {
            Self::Whole(format) => format.read(text, zone, Rounding::Down),
            Self::Yearless(format, year) => format.read(&(year.format(now_ms, zone) + text), zone, Rounding::Down),
            Self::Tai64 => {
                let (seconds, nanos) = text.trim_start_matches('@').split_at_checked(16)?;
                let seconds = i64::from_str_radix(seconds, 16).ok()?.checked_sub(TAI64_EPOCH)?;
                let nanos = u32::from_str_radix(nanos, 16).ok()?;
                Some(Instant::of_nanos(seconds.checked_mul(1_000_000_000)?.checked_add(nanos.into())?))
            }
        }
    }
}

struct Reader {
    input: Input,
    layouts: Vec<Layout>,
    zone: Templated<Zone>,
}

impl Reader {
    fn new(options: &mut Options, name: &str, formats: &[String]) -> Result<Self> {
        let locale = options.text("locale")?.unwrap_or_default().to_lowercase();
        let is_regional = locale.starts_with("en-") || locale.starts_with("en_");
        // A region has its own first day of the week.
        let counts_weeks = formats.iter().any(|format| format.contains("ww"));
        if !(matches!(&*locale, "" | "root" | "en" | "english") || is_regional && !counts_weeks) {
            return Err(bad_option(
                "locale",
                format_args!("Skerry has only English names and ISO weeks, not [{locale}]"),
            ));
        }
        let layouts = formats.iter().map(|format| Layout::parse(format)).collect::<Result<_>>();
        Ok(Self {
            input: options.input()?,
            layouts: layouts.map_err(|error| bad_option(name, error))?,
            zone: options.parsed_or("timezone", "UTC", |text| Templated::new(text, Zone::parse))?,
        })
    }

    fn read(&self, document: &Document) -> Result<Option<(Instant, Zone)>> {
        let Some(value) = self.input.value(document)? else { return Ok(None) };
        let (text, zone) = (text_of(value), self.zone.get(document)?.into_owned());
        let instant = self.layouts.iter().find_map(|layout| layout.read(&text, &zone, document.now_ms));
        Ok(Some((instant.ok_or_else(|| illegal(format!("unable to parse date [{text:.200}]")))?, zone)))
    }
}

pub(super) fn date(options: &mut Options) -> Result<Change> {
    let formats = options.required_list("formats", |text| Ok(text.to_owned()))?;
    let reader = Reader::new(options, "formats", &formats)?;
    let target = options.parsed_or("target_field", "@timestamp", Path::parse)?;
    let output = options.parsed_or("output_format", ISO, DateFormat::parse)?;
    Ok(Box::new(move |document| match reader.read(document)? {
        Some((instant, zone)) => document.set(&target, output.write(instant, &zone).into()),
        None => Ok(()),
    }))
}

pub(super) fn date_index_name(options: &mut Options) -> Result<Change> {
    let formats = options.texts("date_formats")?.unwrap_or_else(|| vec!["ISO8601".to_owned()]);
    let reader = Reader::new(options, "date_formats", &formats)?;
    let prefix = options.parsed_or("index_name_prefix", "", Template::parse)?;
    let rounding = options.required("date_rounding", Template::parse)?;
    let format =
        options.parsed_or("index_name_format", "yyyy-MM-dd", |text| Templated::new(text, DateFormat::parse))?;
    Ok(Box::new(move |document| {
        let Some((instant, zone)) = reader.read(document)? else { return Ok(()) };
        let context = skerry_model::dates::DateContext { now_ms: instant.millis, format: None, time_zone: Some(&zone) };
        let format = format.get(document)?;
        let start = context.evaluate(&format!("now/{}", rounding.render(document)?), &format, Rounding::Down)?;
        document.set_index(prefix.render(document)?.into_owned() + &format.format(start, &zone));
        Ok(())
    }))
}
