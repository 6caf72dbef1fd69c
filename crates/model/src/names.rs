//! Index names, and the patterns that match names.

use std::borrow::Cow;

use crate::dates::{DateContext, DateFormat, Rounding, Zone};
use crate::{ApiError, ErrorKind};

const MAX_INDEX_NAME_BYTES: usize = 255;
const FORBIDDEN_IN_INDEX_NAMES: [char; 12] = ['\\', '/', '*', '?', '"', '<', '>', '|', ' ', ',', '#', ':'];

/// Checks the name of an index that is to be created.
pub fn validate_index_name(name: &str) -> Result<(), ApiError> {
    fault_in_lowercase(name).map_or(Ok(()), |fault| {
        Err(ErrorKind::InvalidIndexName.because(format!("Invalid index name [{name}], {fault}")).in_index(name))
    })
}

pub fn validate_alias_name(name: &str) -> Result<(), ApiError> {
    let refusal = |fault| ErrorKind::InvalidAliasName.because(format!("Invalid alias name [{name}]: {fault}"));
    fault_in(name).map(refusal).map_or(Ok(()), Err)
}

pub fn validate_snapshot_name(name: &str) -> Result<(), ApiError> {
    let refusal = |fault| ErrorKind::InvalidSnapshotName.because(format!("Invalid snapshot name [{name}], {fault}"));
    fault_in_lowercase(name).map(refusal).map_or(Ok(()), Err)
}

/// Of a repository or a policy.
pub fn validate_plain_name(name: &str) -> Result<(), ApiError> {
    let refusal = |fault| ErrorKind::IllegalArgument.because(format!("Invalid name [{name}], {fault}"));
    fault_in(name).map(refusal).map_or(Ok(()), Err)
}

fn fault_in_lowercase(name: &str) -> Option<String> {
    fault_in(name).or_else(|| (name.to_lowercase() != name).then(|| "must be lowercase".to_owned()))
}

fn fault_in(name: &str) -> Option<String> {
    Some(if name.is_empty() {
        "must not be empty".to_owned()
    } else if let Some(found) = name.chars().find(|c| FORBIDDEN_IN_INDEX_NAMES.contains(c) || c.is_control()) {
        format!("must not contain {found:?}")
    } else if name.starts_with(['_', '-', '+']) {
        "must not start with '_', '-', or '+'".to_owned()
    } else if name.len() > MAX_INDEX_NAME_BYTES {
        format!("index name is too long, ({} > {MAX_INDEX_NAME_BYTES})", name.len())
    } else if name == "." || name == ".." {
        "must not be '.' or '..'".to_owned()
    } else {
        return None;
    })
}

/// Works out a name such as `<logs-{now/d{yyyy.MM.dd|+01:00}}>`. Any other name stands for itself.
pub fn evaluate_date_math(name: &str, now_ms: i64) -> Result<Cow<'_, str>, ApiError> {
    let Some(inner) = name.strip_prefix('<').and_then(|name| name.strip_suffix('>')) else { return Ok(name.into()) };
    let invalid = || ErrorKind::Parse.because(format!("invalid dynamic name expression [{name}]: unmatched brace"));
    let (mut evaluated, mut rest) = (String::new(), inner);
    while let Some(at) = rest.find(['\\', '{', '}']) {
        evaluated.push_str(&rest[..at]);
        let after = &rest[at + 1..];
        rest = match &rest[at..=at] {
            "{" => {
                let (inside, after) = after.split_once('}').ok_or_else(invalid)?;
                let (math, style, after) = match inside.split_once('{') {
                    Some((math, style)) => (math, style, after.strip_prefix('}').ok_or_else(invalid)?),
                    None => (inside, "uuuu.MM.dd", after),
                };
                evaluated.push_str(&formatted_date(math, style, now_ms)?);
                after
            }
            "}" => return Err(invalid()),
            _ => {
                let mut chars = after.chars();
                evaluated.extend(chars.next());
                chars.as_str()
            }
        };
    }
    Ok((evaluated + rest).into())
}

fn formatted_date(math: &str, style: &str, now_ms: i64) -> Result<String, ApiError> {
    let (format, zone) = match style.split_once('|') {
        Some((format, zone)) => (DateFormat::parse(format)?, Zone::parse(zone)?),
        None => (DateFormat::parse(style)?, Zone::UTC),
    };
    let context = DateContext { now_ms, format: None, time_zone: Some(&zone) };
    Ok(format.format(context.evaluate(math, &format, Rounding::Down)?, &zone))
}

/// Whether `text` matches a pattern in which `*` stands for any run of characters. It never backtracks.
pub fn wildcard_match(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(prefix).and_then(|text| text.strip_suffix(suffix));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

/// Whether a list of names and patterns, in which a leading `-` excludes, selects a name. An empty one selects all.
pub fn is_listed(list: &[String], name: &str) -> bool {
    let verdict = |given: &String| match given.strip_prefix('-') {
        Some(excluded) => wildcard_match(excluded, name).then_some(false),
        None => (given == "_all" || wildcard_match(given, name)).then_some(true),
    };
    list.iter().rev().find_map(verdict).unwrap_or(list.is_empty())
}

/// Whether an entry of such a list stands for exactly one name.
pub fn is_explicit(given: &str) -> bool {
    given != "_all" && !given.contains('*') && !given.starts_with('-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_index_names_are_valid() {
        for name in ["logs-2027.01.02", ".hidden", "a+b", "größe", "日本語", &"x".repeat(255)] {
            assert_eq!(validate_index_name(name), Ok(()), "{name}");
        }
    }

    #[test]
    fn an_invalid_index_name_is_refused_with_its_fault() {
        for (name, fault) in [
            ("", "empty"),
            ("Logs", "lowercase"),
            ("É", "lowercase"),
            ("a b", "contain ' '"),
            ("a/b", "contain '/'"),
            ("a:b", "contain ':'"),
            ("a\nb", "contain '\\n'"),
            ("_all", "start with"),
            ("..", "'.' or '..'"),
            (&"é".repeat(128), "too long"),
        ] {
            let error = validate_index_name(name).unwrap_err();
            assert_eq!(error.kind, ErrorKind::InvalidIndexName);
            assert!(error.reason.contains(fault), "{error}");
        }
    }

    #[test]
    fn date_math_in_a_name_is_worked_out() {
        let late_on_new_years_eve = 1_798_759_800_000;
        for (name, expected) in [
            ("logs-{now}", Some("logs-{now}")),
            ("<logs-{now/d}-1>", Some("logs-2026.12.31-1")),
            ("<{now-1M{yyyy.MM}}-{now/d{dd|+01:00}}>", Some("2026.11-01")),
            (r"<a\{b\}>", Some("a{b}")),
            ("<a{now>", None),
            ("<a{now{yyyy}>", None),
            ("<a}>", None),
        ] {
            assert_eq!(evaluate_date_math(name, late_on_new_years_eve).ok().as_deref(), expected, "{name}");
        }
    }

    #[test]
    fn a_star_matches_any_run_of_characters() {
        for (pattern, text) in [("*", ""), ("a*", "a"), ("*b", "a.b"), ("a**c", "abc"), ("a*b*c", "acbbc"), ("a", "a")]
        {
            assert!(wildcard_match(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("a*a", "a"), ("a*b*b", "ab"), ("*b*a*", "ab"), ("a", "ab"), ("a?", "ab"), ("", "a")] {
            assert!(!wildcard_match(pattern, text), "{pattern} {text}");
        }
    }
}
