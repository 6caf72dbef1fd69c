//! Processors that turn one value into another.

use std::cmp::Ordering;
use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::digest;
use serde_json::{Number, Value};

use super::{Change, each_string, each_value, transform};
use crate::condition::compare_numbers;
use crate::document::{Path, text_of};
use crate::options::{Options, not_present, required};
use crate::regex::{Regex, Replacement};
use crate::{Result, illegal};

#[derive(Clone, Copy, Debug)]
pub(super) enum Type {
    Integer,
    Long,
    Float,
    Double,
    Boolean,
    Ip,
    String,
    Auto,
}

impl Type {
    pub fn read(self, text: &str) -> Result<Value> {
        let name = || format!("{self:?}").to_lowercase();
        self.try_read(text).ok_or_else(|| illegal(format!("unable to convert [{text:.200}] to {}", name())))
    }

    fn try_read(self, text: &str) -> Option<Value> {
        let decimal = |text: &str| Number::from_f64(text.trim().parse().ok()?).map(Value::from);
        match self {
            Self::Integer => i32::try_from(Self::Long.try_read(text)?.as_i64()?).ok().map(Value::from),
            Self::Long if text.starts_with("0x") || text.starts_with("-0x") => {
                i64::from_str_radix(&text.replacen("0x", "", 1), 16).ok().map(Value::from)
            }
            Self::Long => text.parse::<i64>().ok().map(Value::from),
            // By way of its shortest text, so that 0.1 does not become 0.10000000149.
            Self::Float => decimal(&text.trim().parse::<f32>().ok()?.to_string()),
            Self::Double => decimal(text),
            Self::Boolean => text.to_ascii_lowercase().parse::<bool>().ok().map(Value::from),
            Self::Ip => text.parse::<IpAddr>().ok().map(|_| text.into()),
            Self::String => Some(text.into()),
            Self::Auto => {
                [Self::Boolean, Self::Long, Self::Float, Self::String].iter().find_map(|it| it.try_read(text))
            }
        }
    }
}

pub(super) fn convert(options: &mut Options) -> Result<Change> {
    use Type::*;
    let numbers = [("integer", Integer), ("long", Long), ("float", Float), ("double", Double)];
    let types = [numbers, [("boolean", Boolean), ("ip", Ip), ("string", String), ("auto", Auto)]];
    let wanted = required("type", options.choice("type", types.as_flattened())?)?;
    each_value(options, move |value, _| match wanted {
        Auto if !value.is_string() => Ok(value.clone()),
        _ => wanted.read(&text_of(value)),
    })
}

pub(super) fn gsub(options: &mut Options) -> Result<Change> {
    let pattern = options.required("pattern", Regex::java)?;
    let replacement = options.required("replacement", |text| Replacement::parse(text, &pattern))?;
    each_string(options, move |text| pattern.replace_all(text, &replacement).map(Value::from))
}

pub(super) fn split(options: &mut Options) -> Result<Change> {
    let (separator, keeps_trailing) = (options.required("separator", Regex::java)?, options.flag("preserve_trailing")?);
    transform(options, move |value, input| {
        let text = value.as_str().ok_or_else(|| input.mismatch(value, "string"))?;
        let mut parts = separator.split(text, usize::MAX)?;
        while !keeps_trailing && !text.is_empty() && parts.pop_if(|last| last.is_empty()).is_some() {}
        Ok(parts.into())
    })
}

pub(super) fn join(options: &mut Options) -> Result<Change> {
    let separator = options.required_text("separator")?;
    transform(options, move |value, input| {
        let elements = value.as_array().ok_or_else(|| input.mismatch(value, "array"))?;
        Ok(elements.iter().map(text_of).collect::<Vec<_>>().join(&separator).into())
    })
}

pub(super) fn sort(options: &mut Options) -> Result<Change> {
    let is_descending = options.choice("order", &[("asc", false), ("desc", true)])?.unwrap_or(false);
    transform(options, move |value, input| {
        let mut elements = value.as_array().ok_or_else(|| input.mismatch(value, "array"))?.clone();
        // One order for the whole array: whole numbers and fractions, compared pair by pair, would not make one.
        let order: fn(&Value, &Value) -> Ordering = if elements.iter().all(Value::is_i64) {
            |one, other| compare_numbers(one, other).unwrap_or(Ordering::Equal)
        } else if elements.iter().all(Value::is_number) {
            |one, other| one.as_f64().partial_cmp(&other.as_f64()).unwrap_or(Ordering::Equal)
        } else {
            |one, other| text_of(one).cmp(&text_of(other))
        };
        elements.sort_by(|one, other| if is_descending { order(other, one) } else { order(one, other) });
        Ok(elements.into())
    })
}

pub(super) fn fingerprint(options: &mut Options) -> Result<Change> {
    let mut fields = options.required_list("fields", Path::parse)?;
    fields.sort_by_key(Path::to_string);
    let target = options.parsed_or("target_field", "fingerprint", Path::parse)?;
    let (salt, ignores_missing) = (options.text("salt")?.unwrap_or_default(), options.flag("ignore_missing")?);
    let methods =
        [("SHA-1", &digest::SHA1_FOR_LEGACY_USE_ONLY), ("SHA-256", &digest::SHA256), ("SHA-512", &digest::SHA512)];
    let method = options.choice("method", &methods)?.unwrap_or(methods[0].1);
    Ok(Box::new(move |document| {
        let (mut hash, mut has_values) = (digest::Context::new(method), false);
        hash.update(salt.as_bytes());
        for field in &fields {
            match document.get(field).filter(|value| !value.is_null()) {
                Some(value) => feed(value, &mut hash),
                None if ignores_missing => continue,
                None => return Err(not_present(field)),
            }
            has_values = true;
        }
        if has_values { document.set(&target, BASE64_STANDARD.encode(hash.finish()).into()) } else { Ok(()) }
    }))
}

/// Each name and plain value follows a zero byte, in the form that Elasticsearch gives it.
fn feed(value: &Value, hash: &mut digest::Context) {
    let bytes = match value {
        Value::Array(elements) => return elements.iter().for_each(|element| feed(element, hash)),
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(name, _)| *name);
            for (name, member) in members {
                feed(&name.as_str().into(), hash);
                feed(member, hash);
            }
            return;
        }
        Value::String(text) => text.as_bytes().to_vec(),
        Value::Bool(truth) => vec![if *truth { 1 } else { 2 }],
        Value::Null => Vec::new(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => {
                i32::try_from(whole).map_or_else(|_| whole.to_le_bytes().to_vec(), |it| it.to_le_bytes().to_vec())
            }
            None => number.as_f64().unwrap_or_default().to_le_bytes().to_vec(),
        },
    };
    hash.update(&[0]);
    hash.update(&bytes);
}
