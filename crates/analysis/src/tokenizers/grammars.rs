//! Tokenizers that take the longest match of a set of patterns.

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::{BuildError, Regex};
use regex_automata::{Anchored, Input, MatchKind};
use skerry_model::ApiError;

use super::{Split, push, push_as, push_between};
use crate::params::Params;
use crate::standard;
use crate::stream::{Attributes, Stream};

struct Longest(Regex);

impl Longest {
    fn new(pattern: &str) -> Result<Self, Box<BuildError>> {
        Ok(Self(Regex::builder().configure(Regex::config().match_kind(MatchKind::All)).build(pattern)?))
    }

    /// Where the longest match that starts with `window` ends.
    fn end(&self, text: &str, window: Range<usize>) -> Option<usize> {
        Some(self.0.search_half(&Input::new(text).range(window).anchored(Anchored::Yes))?.offset())
    }
}

/// Types of token and their patterns. Of two matches that are equally long, the earlier type wins.
struct Grammar(Vec<(&'static str, Longest)>);

impl Grammar {
    fn new(rules: &[(&'static str, String)]) -> Self {
        Self(rules.iter().map(|(kind, rule)| (*kind, Longest::new(rule).expect("the grammar is valid"))).collect())
    }

    fn longest(&self, text: &str, window: Range<usize>) -> Option<(&'static str, usize)> {
        let matches = self.0.iter().rev().filter_map(|(kind, rule)| Some((*kind, rule.end(text, window.clone())?)));
        matches.max_by_key(|(_, end)| *end)
    }
}

pub(super) fn simple_pattern(params: &Params, splits: bool) -> Result<Split, ApiError> {
    let source = params.text("pattern").unwrap_or_default();
    let invalid = |error: &BuildError| params.error(format!("has an invalid pattern [{source}]: {error}"));
    let pattern = format!("(?s){source}");
    let first = Regex::new(&pattern).map_err(|error| invalid(&error))?;
    let longest = Longest::new(&pattern).map_err(|error| invalid(&error))?;
    Ok(Box::new(move |text, out| {
        let mut from = 0;
        let matches = std::iter::from_fn(|| {
            loop {
                let start = first.find(Input::new(text).range(from..))?.start();
                let end = longest.end(text, start..text.len())?;
                if end > start {
                    from = end;
                    return Some(start..end);
                }
                from = start + text[start..].chars().next()?.len_utf8();
            }
        });
        if splits { push_between(text, matches, out) } else { matches.for_each(|span| push(text, span, out)) }
    }))
}

static ADDRESSES: LazyLock<Grammar> = LazyLock::new(|| {
    let label = "[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?";
    let top_level = "(?i-u:a[cdefgilmoqrstuwxz]|b[abd-jmnorstvwyz]|c[acdf-ik-oru-z]|d[ejkmoz]|e[cegr-u]|f[ijkmor]|\
        g[abd-ilmnp-uwy]|h[kmnrtu]|i[del-oq-t]|j[emop]|k[eghimnprwyz]|l[abcikr-vy]|m[acdeghk-z]|n[acefgilopruz]|om|\
        p[ae-hk-nrstwy]|qa|r[eosuw]|s[a-eg-or-vxyz]|t[cdfghj-ortvwz]|u[agksyz]|v[aceginu]|w[fs]|y[et]|z[amw]|\
        com|org|net|edu|gov|mil|int|info|biz|name|pro|aero|asia|coop|jobs|mobi|museum|travel|app|dev|blog|cloud|\
        club|email|live|news|online|page|shop|site|store|tech|top|xyz)";
    let domain = format!(r"({label}\.)+{top_level}");
    let host = format!(r"({label}(\.{label})*|\[[0-9A-Fa-f:.]+\])");
    let plain = r"[-._~!$&'()*+,;=:@%/A-Za-z0-9]";
    let tail = format!(r"(:[0-9]{{1,5}})?(/{plain}*)?(\?({plain}|\?)*)?(#({plain}|\?)*)?");
    let login = r"([-._~!$&'()*+,;=:%A-Za-z0-9]+@)?";
    let atom = r"[-A-Za-z0-9!#$%&'*+/=?^_`{|}~]+";
    Grammar::new(&[
        ("<URL>", format!(r"((?i-u:https?|ftp)://{login}{host}|(?i-u:file)://({host})?|{domain}(?-u:\b)){tail}")),
        ("<EMAIL>", format!(r"{atom}(\.{atom})*@({domain}|\[[0-9.]+\])")),
    ])
});

pub(super) fn words_and_addresses(text: &str, max_length: usize, out: &mut Stream) {
    let mut from = 0;
    while let Some(word) = standard::find_word(text, from, max_length) {
        let window = word.start..text.floor_char_boundary(word.start + max_length);
        let address = ADDRESSES.longest(text, window).filter(|(_, end)| *end >= word.end);
        let (kind, end) = address.unwrap_or_else(|| (standard::kind_of(&text[word.clone()]), word.end));
        push_as(kind, text, word.start..end, out);
        from = end;
    }
}

static CLASSIC: LazyLock<Grammar> = LazyLock::new(|| {
    let ideograph = r"[\x{3040}-\x{312f}\x{31f0}-\x{31ff}\x{3300}-\x{337f}\x{3400}-\x{4dbf}\x{4e00}-\x{9fff}\x{f900}-\x{faff}\x{ff65}-\x{ff9f}]";
    let letter = format!(r"[\p{{L}}--{ideograph}]");
    let word = format!(r"[{letter}\d\x{{e00}}-\x{{e59}}]+");
    let numbered = format!(r"[{letter}\d]*\d[{letter}\d]*");
    let mark = "[-_/.,]";
    // In a product number or an address, every other part has a digit.
    let alternating = format!("({mark}{word}{mark}{numbered})");
    Grammar::new(&[
        ("<ALPHANUM>", word.clone()),
        ("<APOSTROPHE>", format!("{letter}+('{letter}+)+")),
        ("<ACRONYM>", format!(r"{letter}\.({letter}\.)+")),
        ("<COMPANY>", format!("{letter}+[&@]{letter}+")),
        ("<EMAIL>", format!("{word}([-._]{word})*@{word}([-.]{word})+")),
        ("<HOST>", format!(r"{word}(\.{word})+")),
        ("<NUM>", format!("({word}{mark})?{numbered}{alternating}*({mark}{word})?")),
        ("<CJ>", ideograph.to_owned()),
    ])
});

pub(super) fn classic(text: &str, max_length: usize, out: &mut Stream) {
    // A token that is too long is dropped, so the window need only show that it is.
    let reach = 4 * max_length.max(standard::MAX_TOKEN_LENGTH) + 4;
    let mut from = 0;
    while let Some(skipped) = text[from..].find(char::is_alphanumeric) {
        let start = from + skipped;
        let Some((kind, end)) = CLASSIC.longest(text, start..text.floor_char_boundary(start + reach)) else {
            from = text.ceil_char_boundary(start + 1);
            continue;
        };
        if text[start..end].chars().count() > max_length {
            out.skip(Attributes::word(start..end));
        } else {
            push_as(kind, text, start..end, out);
        }
        from = end;
    }
}
