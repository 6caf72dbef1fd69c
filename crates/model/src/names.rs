//! Index names, and the patterns that match names.

use crate::{ApiError, ErrorKind};

const MAX_INDEX_NAME_BYTES: usize = 255;
const FORBIDDEN_IN_INDEX_NAMES: [char; 12] = ['\\', '/', '*', '?', '"', '<', '>', '|', ' ', ',', '#', ':'];

/// Checks the name of an index that is to be created.
pub fn validate_index_name(name: &str) -> Result<(), ApiError> {
    let fault = if name.is_empty() {
        "must not be empty".to_owned()
    } else if let Some(found) = name.chars().find(|c| FORBIDDEN_IN_INDEX_NAMES.contains(c) || c.is_control()) {
        format!("must not contain {found:?}")
    } else if name.starts_with(['_', '-', '+']) {
        "must not start with '_', '-', or '+'".to_owned()
    } else if name.len() > MAX_INDEX_NAME_BYTES {
        format!("index name is too long, ({} > {MAX_INDEX_NAME_BYTES})", name.len())
    } else if name == "." || name == ".." {
        "must not be '.' or '..'".to_owned()
    } else if name.to_lowercase() != name {
        "must be lowercase".to_owned()
    } else {
        return Ok(());
    };
    Err(ErrorKind::InvalidIndexName.because(format!("Invalid index name [{name}], {fault}")).in_index(name))
}

/// Whether `text` matches a pattern in which `*` stands for any run of characters. It never backtracks.
pub fn wildcard_match(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(prefix).and_then(|text| text.strip_suffix(suffix));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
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
