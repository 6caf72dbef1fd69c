//! Java's regular expressions.

use std::ops::Range;

use fancy_regex::{Captures, Regex};
use skerry_model::ApiError;

use crate::params::Params;

/// Java's names for classes of ASCII.
const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
    "Space",
];

/// Replacing stops once it has added this much to one text.
const MAX_GROWTH_BYTES: usize = 64 << 20;

/// Matching takes linear time, unless the pattern looks around or refers back. Such a search has a budget of steps,
/// and finds nothing more once that is spent.
pub(crate) struct Pattern(Regex);

impl Pattern {
    /// Honours the component's `flags`.
    pub fn new(source: &str, params: &Params) -> Result<Self, ApiError> {
        let (mut modes, mut is_unicode, mut is_literal) = (String::new(), false, false);
        for flag in params.text("flags").unwrap_or_default().split('|').map(str::trim) {
            match flag.to_ascii_uppercase().as_str() {
                "CASE_INSENSITIVE" => modes += "(?i)",
                "MULTILINE" => modes += "(?m)",
                "DOTALL" => modes += "(?s)",
                "COMMENTS" => modes += "(?x)",
                "UNICODE_CHARACTER_CLASS" | "UNICODE_CHAR_CLASS" => is_unicode = true,
                "LITERAL" => is_literal = true,
                "" | "UNICODE_CASE" | "UNIX_LINES" => {}
                _ => return Err(params.error(format!("Skerry does not support the regex flag [{flag}]"))),
            }
        }
        let body = match source.strip_prefix("(?U)") {
            _ if is_literal => fancy_regex::escape(source).into_owned(),
            Some(rest) => translate(rest, true),
            None => translate(source, is_unicode),
        };
        let regex = Regex::new(&(modes + &body));
        regex.map(Self).map_err(|error| params.error(format!("has an invalid pattern [{source}]: {error}")))
    }

    /// The number of groups, with the whole match.
    pub fn groups(&self) -> usize {
        self.0.captures_len()
    }

    pub fn matches(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        self.0.find_iter(text).map_while(Result::ok).map(|found| found.range())
    }

    pub fn captures<'t>(&self, text: &'t str) -> impl Iterator<Item = Captures<'t, str>> {
        self.0.captures_iter(text).map_while(Result::ok)
    }
}

/// Java's `\w`, `\d` and `\s` mean ASCII alone, and it has some names and escapes of its own.
fn translate(source: &str, is_unicode: bool) -> String {
    let (mut out, mut rest) = (String::new(), source);
    while let Some((plain, escape)) = rest.split_once('\\') {
        out += plain;
        let mut after = escape.chars();
        let letter = after.next().unwrap_or('\\');
        rest = after.as_str();
        let not = if letter.is_ascii_uppercase() { "^" } else { "" };
        let named = rest.strip_prefix('{').and_then(|braced| braced.split_once('}'));
        match (letter, named) {
            ('w' | 'W', _) if !is_unicode => out += &format!("[{not}0-9A-Za-z_]"),
            ('d' | 'D', _) if !is_unicode => out += &format!("[{not}0-9]"),
            ('s' | 'S', _) if !is_unicode => out += &format!("[{not}\\x20\\t-\\r]"),
            ('h' | 'H', _) => out += &format!("[{not}\\t\\p{{Zs}}]"),
            ('p' | 'P', Some((name, beyond))) if !is_unicode && POSIX_CLASSES.contains(&name) => {
                out += &format!("[{not}[:{}:]]", name.to_ascii_lowercase());
                rest = beyond;
            }
            ('Q', _) => {
                let (quoted, beyond) = rest.split_once("\\E").unwrap_or((rest, ""));
                out += &fancy_regex::escape(quoted);
                rest = beyond;
            }
            ('<' | '>', _) => out.push(letter),
            _ => out.extend(['\\', letter]),
        }
    }
    out + rest
}

/// A pattern, and what takes the place of its matches.
pub(crate) struct Replacer {
    pattern: Pattern,
    pieces: Vec<Piece>,
}

enum Piece {
    Literal(char),
    Group(usize),
}

impl Replacer {
    pub fn new(params: &Params) -> Result<Self, ApiError> {
        let pattern = Pattern::new(params.required("pattern")?, params)?;
        let replacement = params.text("replacement").unwrap_or_default();
        let malformed =
            || params.error(format!("has a replacement that names no group of its pattern: [{replacement}]"));
        let (mut pieces, mut rest) = (Vec::new(), replacement.chars());
        while let Some(next) = rest.next() {
            pieces.push(match next {
                '\\' => Piece::Literal(rest.next().unwrap_or('\\')),
                '$' => {
                    let (group, after) = group_reference(rest.as_str(), &pattern).ok_or_else(malformed)?;
                    rest = after.chars();
                    Piece::Group(group)
                }
                _ => Piece::Literal(next),
            });
        }
        Ok(Self { pattern, pieces })
    }

    /// Each match, and its replacement.
    pub fn replacements(&self, text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
        let mut allowance = MAX_GROWTH_BYTES + text.len();
        self.pattern.captures(text).map_while(move |captures| {
            let mut replacement = String::new();
            for piece in &self.pieces {
                if replacement.len() > allowance {
                    break;
                }
                match piece {
                    Piece::Literal(character) => replacement.push(*character),
                    Piece::Group(group) => replacement += captures.get(*group).map_or("", |found| found.as_str()),
                }
            }
            let had_room = allowance > 0;
            allowance = allowance.saturating_sub(replacement.len());
            had_room.then_some((captures.get(0)?.range(), replacement))
        })
    }
}

/// Reads what follows a `$`: a name in braces, or as many digits as name a group.
fn group_reference<'a>(text: &'a str, pattern: &Pattern) -> Option<(usize, &'a str)> {
    if let Some((name, rest)) = text.strip_prefix('{').and_then(|braced| braced.split_once('}')) {
        return Some((pattern.0.capture_names().position(|known| known == Some(name))?, rest));
    }
    (1..=2).rev().find_map(|digits| {
        let (number, rest) = text.split_at_checked(digits)?;
        Some((number.parse().ok().filter(|group| *group < pattern.groups())?, rest))
    })
}
