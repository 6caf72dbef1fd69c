//! Removes HTML's tags, comments and scripts, and decodes its entities.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;

use crate::text::Words;

/// These vanish, so that `<b>F</b>ern` stays one word. Any other tag becomes a line break.
const INLINE_TAGS: [&str; 31] = [
    "a", "abbr", "acronym", "b", "basefont", "bdo", "big", "cite", "code", "dfn", "em", "font", "i", "img", "input",
    "kbd", "label", "q", "s", "samp", "select", "small", "span", "strike", "strong", "sub", "sup", "textarea", "tt",
    "u", "var",
];

/// How many `<` a tag's quoted values may hold.
const MAX_QUOTED_OPENINGS: u32 = 64;
const CDATA: &str = "<![CDATA[";

static ENTITIES: LazyLock<HashMap<&str, u32>> = LazyLock::new(|| {
    let lines = include_str!("../../data/html_entities.txt").lines();
    lines.filter_map(|line| line.split_once(' ')).filter_map(|(name, code)| Some((name, code.parse().ok()?))).collect()
});

pub(super) fn strip(text: &str, kept_tags: &Words, mut replace: impl FnMut(Range<usize>, &str)) {
    let mut at = 0;
    while let Some(skipped) = text[at..].find(['<', '&']) {
        let start = at + skipped;
        let rest = &text[start..];
        let mut buffer = [0; 4];
        let found = match rest.as_bytes()[0] {
            b'&' => entity(rest).map(|(length, character)| (length, &*character.encode_utf8(&mut buffer))),
            _ if rest.starts_with(CDATA) => {
                replace(start..start + CDATA.len(), "");
                let Some(end) = rest.find("]]>") else { return };
                at = start + end + 3;
                replace(start + end..at, "");
                continue;
            }
            _ => markup(rest, kept_tags),
        };
        at = start + found.map_or(1, |(length, _)| length);
        if let Some((_, with)) = found {
            replace(start..at, with);
        }
    }
}

fn entity(text: &str) -> Option<(usize, char)> {
    let body = &text[1..];
    let digits = body.strip_prefix('#').unwrap_or(body);
    let rest = digits.trim_start_matches(|next: char| next.is_ascii_alphanumeric());
    let name = &body[..body.len() - rest.len()];
    let code = match name.strip_prefix('#') {
        Some(number) => match number.strip_prefix(['x', 'X']) {
            Some(hexadecimal) => u32::from_str_radix(hexadecimal, 16).ok()?,
            None => number.parse().ok()?,
        },
        None => *ENTITIES.get(name)?,
    };
    let semicolon = match rest.chars().next() {
        Some(';') => 1,
        None => 0,
        Some(_) => return None,
    };
    Some((1 + name.len() + semicolon, char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)))
}

/// The length of the markup that `text` starts with, and what takes its place.
fn markup(text: &str, kept_tags: &Words) -> Option<(usize, &'static str)> {
    let through = |end: &str| text.find(end).map_or(text.len(), |at| at + end.len());
    if text.starts_with("<!--") {
        return Some((through("-->"), ""));
    }
    if text.starts_with("<!") || text.starts_with("<?") {
        return Some((through(">"), ""));
    }
    let named = text.strip_prefix("</").unwrap_or(&text[1..]).trim_ascii_start();
    let attributes = named.trim_start_matches(|next: char| next.is_alphanumeric() || "_:.-".contains(next));
    let name = &named[..named.len() - attributes.len()];
    if !name.starts_with(char::is_alphabetic) || kept_tags.contains(name) {
        return None;
    }
    let length = text.len() - attributes.len() + tag_length(attributes)?;
    let is = |tag: &&str| name.eq_ignore_ascii_case(tag);
    if ["script", "style"].iter().any(is) && !text.starts_with("</") {
        let closes = |at: &usize| text.get(at + 2..at + 2 + name.len()).is_some_and(|tag| is(&tag));
        let closing = text.match_indices("</").map(|(at, _)| at).find(closes);
        return Some((closing.and_then(|at| Some(at + text[at..].find('>')? + 1)).unwrap_or(text.len()), "\n"));
    }
    Some((length, if INLINE_TAGS.iter().any(is) { "" } else { "\n" }))
}

/// Up to and with the `>` that ends a tag. Giving up at a `<` keeps the whole search linear.
fn tag_length(attributes: &str) -> Option<usize> {
    let (mut quote, mut last, mut quoted_openings) = (None, b' ', 0);
    for (at, byte) in attributes.bytes().enumerate() {
        match (quote, byte) {
            (Some(open), _) if byte == open => quote = None,
            (Some(_), b'<') if quoted_openings < MAX_QUOTED_OPENINGS => quoted_openings += 1,
            (_, b'<') => return None,
            (Some(_), _) => {}
            (None, b'"' | b'\'') if last == b'=' => quote = Some(byte),
            (None, b'>') => return Some(at + 1),
            (None, _) => {}
        }
        if !byte.is_ascii_whitespace() {
            last = byte;
        }
    }
    None
}

/// The text without its markup.
pub fn strip_html(text: &str) -> String {
    let (mut stripped, mut copied) = (String::with_capacity(text.len()), 0);
    strip(text, &Words::default(), |range, with| {
        stripped.extend([&text[copied..range.start], with]);
        copied = range.end;
    });
    stripped + &text[copied..]
}
