//! `filter_path` and `pretty`. Both work on a finished answer's text, so that numbers keep every digit.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use skerry_model::names::wildcard_match;

/// Dotted paths in which `*` stands for part of a name and `**` for any names. One with a leading `-` excludes.
pub fn filter(json: Vec<u8>, patterns: &[String]) -> serde_json::Result<Vec<u8>> {
    let (excludes, includes): (Vec<_>, Vec<_>) = patterns.iter().partition(|pattern| pattern.starts_with('-'));
    let mut json = json;
    for (patterns, keep_matches) in [(excludes, false), (includes, true)] {
        if patterns.is_empty() {
            continue;
        }
        let paths: Vec<Vec<_>> = patterns.iter().map(|it| it.trim_start_matches('-').split('.').collect()).collect();
        let mut pass = Pass { keep_matches, out: Vec::with_capacity(json.len()) };
        let text = serde_json::from_slice::<&RawValue>(&json)?.get();
        if !pass.value(text, &paths.iter().map(Vec::as_slice).collect::<Vec<_>>())? {
            pass.out = if text.starts_with('[') { b"[]" } else { b"{}" }.to_vec();
        }
        json = pass.out;
    }
    Ok(json)
}

/// The names that a pattern has still to match.
type Path<'a> = &'a [&'a str];

struct Pass {
    keep_matches: bool,
    out: Vec<u8>,
}

impl Pass {
    /// Writes what is kept of a value, and returns whether that is anything.
    fn value(&mut self, json: &str, paths: &[Path]) -> serde_json::Result<bool> {
        let is_match = paths.iter().any(|path| path.is_empty());
        match json.as_bytes().first() {
            Some(b'{') if !is_match && !paths.is_empty() => {
                let members = serde_json::Deserializer::from_str(json).deserialize_map(Members)?;
                self.container(*b"{}", members, |pass, (name, value)| {
                    serde_json::to_writer(&mut pass.out, &name)?;
                    pass.out.push(b':');
                    let rest = name.split('.').fold(paths.to_vec(), |paths, name| advance(&paths, name));
                    pass.value(value.get(), &rest)
                })
            }
            Some(b'[') if !is_match && !paths.is_empty() => {
                let elements: Vec<&RawValue> = serde_json::from_str(json)?;
                self.container(*b"[]", elements, |pass, element| pass.value(element.get(), paths))
            }
            _ if is_match == self.keep_matches => {
                self.out.extend_from_slice(json.as_bytes());
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    fn container<T>(
        &mut self,
        [open, close]: [u8; 2],
        parts: Vec<T>,
        write: impl Fn(&mut Self, T) -> serde_json::Result<bool>,
    ) -> serde_json::Result<bool> {
        let (was_empty, mut kept_any) = (parts.is_empty(), false);
        self.out.push(open);
        for part in parts {
            let before = self.out.len();
            self.out.extend(kept_any.then_some(b','));
            if write(self, part)? {
                kept_any = true;
            } else {
                self.out.truncate(before);
            }
        }
        self.out.push(close);
        Ok(kept_any || (was_empty && !self.keep_matches))
    }
}

/// What remains of each path after one more name.
fn advance<'a>(paths: &[Path<'a>], name: &str) -> Vec<Path<'a>> {
    let mut remaining = Vec::new();
    for &path in paths {
        let after_stars = &path[path.iter().take_while(|part| **part == "**").count()..];
        if after_stars.len() < path.len() && !after_stars.is_empty() {
            remaining.push(path);
        }
        match after_stars {
            [] => remaining.push(after_stars),
            [pattern, rest @ ..] if wildcard_match(pattern, name) => remaining.push(rest),
            _ => {}
        }
    }
    remaining.sort_unstable();
    remaining.dedup();
    remaining
}

/// Reads an object's members in order, leaving their values as text.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

/// Indents valid JSON as Elasticsearch does.
pub fn pretty(json: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(json.len() * 2);
    let new_line =
        |out: &mut Vec<u8>, depth: usize| out.extend([b'\n'].iter().chain(std::iter::repeat_n(&b' ', 2 * depth)));
    let (mut depth, mut in_string, mut escaped, mut just_opened) = (0, false, false, false);
    for &byte in json {
        if in_string {
            (in_string, escaped) = (escaped || byte != b'"', !escaped && byte == b'\\');
            out.push(byte);
            continue;
        }
        match byte {
            _ if byte.is_ascii_whitespace() => continue,
            b'}' | b']' if just_opened => out.push(b' '),
            b'}' | b']' => new_line(&mut out, depth - 1),
            b':' => out.push(b' '),
            _ if just_opened => new_line(&mut out, depth),
            _ => {}
        }
        out.push(byte);
        just_opened = matches!(byte, b'{' | b'[');
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b',' => new_line(&mut out, depth),
            b':' => out.push(b' '),
            _ => in_string = byte == b'"',
        }
    }
    out.push(b'\n');
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rest::params::split_list;

    #[test]
    fn filter_path_keeps_what_its_patterns_name() {
        let json =
            r#"{"took":1,"items":[{"index":{"status":201,"n":1.10}},{"delete":{"status":404}}],"a.b":{},"c":[]}"#;
        for (patterns, expected) in [
            ("took", r#"{"took":1}"#),
            ("t*k,c", r#"{"took":1,"c":[]}"#),
            ("items.*.status", r#"{"items":[{"index":{"status":201}},{"delete":{"status":404}}]}"#),
            ("**.n", r#"{"items":[{"index":{"n":1.10}}]}"#),
            ("items.delete.**", r#"{"items":[{"delete":{"status":404}}]}"#),
            ("a.b", r#"{"a.b":{}}"#),
            ("took.deeper,missing", "{}"),
            ("-items,-c.x", r#"{"took":1,"a.b":{},"c":[]}"#),
            ("items,-**.status", r#"{"items":[{"index":{"n":1.10}}]}"#),
        ] {
            let filtered = filter(json.into(), &split_list(patterns)).unwrap();
            assert_eq!(String::from_utf8(filtered).unwrap(), expected, "{patterns}");
        }
    }

    #[test]
    fn pretty_changes_nothing_but_the_space_between_tokens() {
        let expected = "{\n  \"a\" : [\n    1.10,\n    \"x\\\\\",\n    \"\\\",{\"\n  ],\n  \"b\" : { }\n}\n";
        assert_eq!(pretty(br#"{"a": [1.10,"x\\","\",{"],"b":{}}"#), expected.as_bytes());
    }
}
