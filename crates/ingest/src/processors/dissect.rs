//! `dissect`: cuts a string at fixed delimiters.

use skerry_model::ErrorKind;

use super::Change;
use crate::Result;
use crate::document::Path;
use crate::options::Options;

struct Key {
    name: String,
    role: Role,
    /// Among the keys that append to one field.
    order: u32,
    /// Whether repeats of the delimiter are passed over.
    is_padded: bool,
    delimiter: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Value,
    Skip,
    Append,
    /// `*`: its text names the field that the `&` key of the same name fills.
    FieldName,
    FieldValue,
}

impl Key {
    fn parse(text: &str) -> Option<Self> {
        let (key, delimiter) = text.split_once('}')?;
        let (key, is_padded) = key.strip_suffix("->").map_or((key, false), |key| (key, true));
        let role = match key.chars().next() {
            None | Some('?') => Role::Skip,
            Some('+') => Role::Append,
            Some('*') => Role::FieldName,
            Some('&') => Role::FieldValue,
            Some(_) => Role::Value,
        };
        let name = if role == Role::Value { key } else { key.get(1..).unwrap_or_default() };
        let (name, order) = match name.split_once('/') {
            Some((name, order)) if role == Role::Append => (name, order.parse().ok()?),
            _ => (name, 0),
        };
        let key = Self { name: name.to_owned(), role, order, is_padded, delimiter: delimiter.to_owned() };
        (role == Role::Skip || !name.is_empty()).then_some(key)
    }
}

/// Where a field's name comes from, and the keys whose texts make its value.
struct Output {
    name: Name,
    keys: Vec<usize>,
}

enum Name {
    Fixed(Path),
    OfKey(usize),
}

fn outputs(keys: &[Key]) -> Option<Vec<Output>> {
    let mut outputs = Vec::new();
    for (at, key) in keys.iter().enumerate() {
        let namesakes = |roles: &[Role]| -> Vec<usize> {
            (0..keys.len()).filter(|&other| keys[other].name == key.name && roles.contains(&keys[other].role)).collect()
        };
        match key.role {
            Role::Skip => {}
            Role::FieldName => _ = namesakes(&[Role::FieldValue]).first()?,
            Role::FieldValue => {
                outputs.push(Output { name: Name::OfKey(*namesakes(&[Role::FieldName]).first()?), keys: vec![at] });
            }
            Role::Value | Role::Append => {
                let appends = !namesakes(&[Role::Append]).is_empty();
                let mut parts = if appends { namesakes(&[Role::Value, Role::Append]) } else { vec![at] };
                if parts[0] == at {
                    parts.sort_by_key(|&part| keys[part].order);
                    outputs.push(Output { name: Name::Fixed(Path::parse(&key.name).ok()?), keys: parts });
                }
            }
        }
    }
    Some(outputs).filter(|outputs| !outputs.is_empty())
}

/// The text of each key.
fn cut<'a>(mut text: &'a str, keys: &[Key]) -> Option<Vec<&'a str>> {
    let mut texts = Vec::with_capacity(keys.len());
    for key in keys {
        let is_last = texts.len() + 1 == keys.len();
        let (taken, rest) =
            if is_last && key.delimiter.is_empty() { (text, "") } else { text.split_once(&key.delimiter)? };
        texts.push(taken);
        text = if key.is_padded { rest.trim_start_matches(&key.delimiter) } else { rest };
    }
    Some(texts)
}

pub(super) fn dissect(options: &mut Options) -> Result<Change> {
    const MAX_KEYS: usize = 1000;
    let (input, pattern) = (options.input()?, options.required_text("pattern")?);
    let separator = options.text("append_separator")?.unwrap_or_default();
    let mut pieces = pattern.split("%{");
    let prefix = pieces.next().unwrap_or_default().to_owned();
    let keys = pieces.map(Key::parse).collect::<Option<Vec<_>>>().filter(|keys| keys.len() <= MAX_KEYS);
    let Some((outputs, keys)) = keys.and_then(|keys| Some((outputs(&keys)?, keys))) else {
        return Err(ErrorKind::DissectPattern.because(format!("Unable to parse pattern: {pattern}")));
    };
    Ok(Box::new(move |document| {
        let Some(text) = input.text(document)?.map(str::to_owned) else { return Ok(()) };
        let Some(texts) = text.strip_prefix(&prefix).and_then(|text| cut(text, &keys)) else {
            let reason = format!("Unable to find match for dissect pattern: {pattern} against source: {text:.500}");
            return Err(ErrorKind::DissectMismatch.because(reason));
        };
        for output in &outputs {
            let value = output.keys.iter().map(|&key| texts[key]).collect::<Vec<_>>().join(&separator).into();
            match &output.name {
                Name::Fixed(path) => document.set(path, value)?,
                Name::OfKey(key) => document.set(&Path::parse(texts[*key])?, value)?,
            }
        }
        Ok(())
    }))
}
