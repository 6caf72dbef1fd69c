//! The processors that only change a document. Each is a function from its options to that change.

mod dates;
mod dissect;
mod fields;
mod formats;
mod grok;
mod routing;
mod user_agent;
mod values;

use serde_json::Value;

pub use self::grok::grok_patterns;
pub(crate) use self::routing::reroute;
use crate::Result;
use crate::document::Document;
use crate::options::{Input, Options};

pub(crate) type Change = Box<dyn Fn(&mut Document) -> Result<()> + Send + Sync>;

pub(crate) fn compiler(kind: &str) -> Option<fn(&mut Options) -> Result<Change>> {
    Some(match kind {
        "append" => fields::append,
        "bytes" => |options| each_string(options, |text| Ok(skerry_model::units::parse_bytes("bytes", text)?.into())),
        "convert" => values::convert,
        "csv" => formats::csv,
        "date" => dates::date,
        "date_index_name" => dates::date_index_name,
        "dissect" => dissect::dissect,
        "dot_expander" => fields::dot_expander,
        "fail" => fields::fail,
        "fingerprint" => values::fingerprint,
        "grok" => grok::grok,
        "gsub" => values::gsub,
        "html_strip" => |options| each_string(options, |text| Ok(skerry_analysis::strip_html(text).into())),
        "join" => values::join,
        "json" => formats::json,
        "kv" => formats::key_values,
        "lowercase" => |options| each_string(options, |text| Ok(text.to_lowercase().into())),
        "remove" => fields::remove,
        "rename" => fields::rename,
        "set" => fields::set,
        "sort" => values::sort,
        "split" => values::split,
        "trim" => |options| each_string(options, |text| Ok(text.trim_matches(|it| it <= ' ').into())),
        "uppercase" => |options| each_string(options, |text| Ok(text.to_uppercase().into())),
        "uri_parts" => formats::uri_parts,
        "urldecode" => |options| each_string(options, |text| Ok(formats::url_decoded(&text.replace('+', " "))?.into())),
        "user_agent" => user_agent::user_agent,
        _ => return None,
    })
}

/// Sets `target_field` to what a function makes of `field`.
fn transform(
    options: &mut Options,
    apply: impl Fn(&Value, &Input) -> Result<Value> + Send + Sync + 'static,
) -> Result<Change> {
    let input = options.input()?;
    let target = options.target(&input)?;
    Ok(Box::new(move |document| {
        let Some(value) = input.value(document)? else { return Ok(()) };
        let value = apply(value, &input)?;
        document.set(&target, value)
    }))
}

/// Like [`transform`], for one value or each of an array's.
fn each_value(
    options: &mut Options,
    apply: impl Fn(&Value, &Input) -> Result<Value> + Send + Sync + 'static,
) -> Result<Change> {
    transform(options, move |value, input| match value {
        Value::Array(elements) => elements.iter().map(|element| apply(element, input)).collect(),
        one => apply(one, input),
    })
}

fn each_string(options: &mut Options, apply: impl Fn(&str) -> Result<Value> + Send + Sync + 'static) -> Result<Change> {
    each_value(options, move |value, input| apply(value.as_str().ok_or_else(|| input.mismatch(value, "string"))?))
}
