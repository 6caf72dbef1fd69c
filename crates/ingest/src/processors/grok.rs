//! `grok`: regular expressions built of named patterns. The standard ones are Logstash's, from the `grok` crate.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::Value;

use super::Change;
use super::values::Type;
use crate::document::Path;
use crate::options::{Options, bad_option};
use crate::regex::Regex;
use crate::{Result, illegal};

const MAX_NESTING: usize = 32;
const MAX_EXPANDED_BYTES: usize = 1 << 20;

pub fn grok_patterns() -> BTreeMap<&'static str, &'static str> {
    ::grok::patterns().iter().copied().collect()
}

/// Writes the patterns out as one expression, whose only capturing groups are `captures`, in order.
struct Expansion<'a> {
    standard: BTreeMap<&'static str, &'static str>,
    custom: &'a crate::Object,
    expression: String,
    captures: Vec<Capture>,
    /// Whether a standard pattern names a field itself, as `COMMONAPACHELOG` does.
    has_standard_names: bool,
}

enum Capture {
    Field(Path, Type),
    /// That the pattern in this position matched.
    Pattern(usize),
}

impl Expansion<'_> {
    fn open(&mut self, capture: Capture) {
        self.captures.push(capture);
        write!(self.expression, "(?<g{}>", self.captures.len()).ok();
    }

    fn open_field(&mut self, field: &str, is_standard: bool) -> Result<()> {
        let (name, kind) = field.split_once(':').unwrap_or((field, ""));
        let kind = match kind {
            "int" => Type::Integer,
            "long" => Type::Long,
            "float" => Type::Float,
            "double" => Type::Double,
            "boolean" => Type::Boolean,
            _ => Type::String,
        };
        self.has_standard_names |= is_standard;
        self.open(Capture::Field(Path::parse(name)?, kind));
        Ok(())
    }

    fn expand(&mut self, mut rest: &str, is_standard: bool, depth: usize) -> Result<()> {
        if depth > MAX_NESTING || self.expression.len() > MAX_EXPANDED_BYTES {
            return Err(illegal("a pattern refers to itself, or is too large"));
        }
        let starts_name = |text: &&str| text.starts_with(|it: char| it.is_alphanumeric() || matches!(it, '_' | '@'));
        while let Some(next) = rest.chars().next() {
            if let Some((reference, after)) =
                rest.strip_prefix("%{").filter(starts_name).and_then(|it| it.split_once('}'))
            {
                self.refer(reference, is_standard, depth)?;
                rest = after;
            } else if let Some((name, after)) =
                rest.strip_prefix("(?<").filter(starts_name).and_then(|it| it.split_once('>'))
            {
                self.open_field(name, is_standard)?;
                rest = after;
            } else {
                let escaped = rest[next.len_utf8()..].chars().next().filter(|&it| next == '\\' && it != '%');
                let (copied, after) = rest.split_at(next.len_utf8() + escaped.map_or(0, char::len_utf8));
                self.expression.push_str(copied);
                rest = after;
            }
        }
        Ok(())
    }

    fn refer(&mut self, reference: &str, is_standard: bool, depth: usize) -> Result<()> {
        let name = match reference.split_once(':') {
            Some((name, field)) => self.open_field(field, is_standard).map(|()| name)?,
            None => {
                self.expression.push_str("(?:");
                reference
            }
        };
        let custom = self.custom.get(name).and_then(Value::as_str);
        let pattern = custom.or(self.standard.get(name).copied());
        let pattern =
            pattern.ok_or_else(|| illegal(format!("Unable to find pattern [{name}] in Grok's pattern dictionary")))?;
        self.expand(pattern, custom.is_none(), depth + 1)?;
        self.expression.push(')');
        Ok(())
    }
}

pub(super) fn grok(options: &mut Options) -> Result<Change> {
    let (input, traces) = (options.input()?, options.flag("trace_match")?);
    let patterns = options.required_list("patterns", |text| Ok(text.to_owned()))?;
    let custom = options.value("pattern_definitions").map(|it| Options::of("pattern_definitions", it)).transpose()?;
    let custom = custom.map(|definitions| definitions.0).unwrap_or_default();
    // The search for a start is part of the expression, so that the limit on backtracking covers all of it.
    let expression = r"\A(?m:.*?)(?:".to_owned();
    let mut expansion = Expansion {
        standard: grok_patterns(),
        custom: &custom,
        expression,
        captures: Vec::new(),
        has_standard_names: false,
    };
    for (position, pattern) in patterns.iter().enumerate() {
        expansion.open(Capture::Pattern(position));
        expansion.expand(pattern, false, 0).map_err(|error| bad_option("patterns", error))?;
        expansion.expression.push_str(if position + 1 < patterns.len() { ")|" } else { "))" });
    }
    let Expansion { expression, captures, has_standard_names, .. } = expansion;
    if options.choice("ecs_compatibility", &[("disabled", false), ("v1", true)])? == Some(true) && has_standard_names {
        return Err(bad_option("ecs_compatibility", "Skerry's standard patterns have only their legacy field names"));
    }
    let regex = Regex::grok(&expression).map_err(|error| bad_option("patterns", error))?;
    Ok(Box::new(move |document| {
        let Some(text) = input.text(document)?.map(str::to_owned) else { return Ok(()) };
        let mismatch = || illegal(format!("Provided Grok expressions do not match field value: [{text:.500}]"));
        let found = regex.find(&text, 0)?.ok_or_else(mismatch)?;
        let mut values = Vec::with_capacity(captures.len());
        for (at, capture) in captures.iter().enumerate() {
            match (capture, found.group(at + 1)) {
                (Capture::Field(path, kind), Some(text)) => values.push((path, kind.read(text)?)),
                (Capture::Pattern(position), Some(_)) if traces => {
                    document.swap_ingest("_grok_match_index", Some(position.to_string().into()));
                }
                _ => {}
            }
        }
        // Backwards, so that of two groups for one field the first counts.
        values.into_iter().rev().try_for_each(|(path, value)| document.set(path, value))
    }))
}
