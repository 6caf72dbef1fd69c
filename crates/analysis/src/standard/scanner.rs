//! The standard tokenizer's grammar. Each rule returns the text after its match, and the longest match wins.

use super::Scanned;
use super::class::{Class, class_of, is_pictograph, is_skin_tone, is_unspaced, stands_alone};

const JOINER: char = '\u{200d}';
const AS_TEXT: char = '\u{fe0e}';
const AS_EMOJI: char = '\u{fe0f}';
const KEYCAP: char = '\u{20e3}';

/// The token that `text` starts with, or else how much of it starts none. `text` is not empty.
pub(super) fn longest_token(text: &str) -> Scanned {
    let rests = [word(text), keycap(text)];
    let rarer_rests = match text.as_bytes()[0].is_ascii() {
        true => [None; 4],
        false => [ideograph(text), unspaced_run(text), emoji(text), flag(text)],
    };
    match rests.into_iter().chain(rarer_rests).flatten().map(str::len).min() {
        Some(rest) => Scanned::Token(text.len() - rest),
        None => Scanned::Skip(barren_length(text)),
    }
}

/// A run of underscores or joiners that starts no token is skipped at once, so that it takes linear time. Only its
/// end can be near enough to a word or an emoji to become part of it.
fn barren_length(text: &str) -> usize {
    let first = text.chars().next().unwrap_or_default();
    let after_run = text.trim_start_matches(first);
    let run = text.len() - after_run.len();
    let out_of_reach = match after_run.bytes().next() {
        Some(b' ') => run,
        _ => text.floor_char_boundary(run.saturating_sub(super::MAX_TOKEN_LENGTH * first.len_utf8())),
    };
    out_of_reach.max(first.len_utf8())
}

/// One character's class, and the text after it and its marks.
fn unit(text: &str) -> Option<(Class, &str)> {
    let mut characters = text.chars();
    let class = class_of(characters.next()?);
    Some((class, skip_marks(characters.as_str())))
}

fn is_mark(character: char) -> bool {
    !character.is_ascii() && class_of(character) == Class::Mark
}

fn skip_marks(text: &str) -> &str {
    text.trim_start_matches(is_mark)
}

fn word(text: &str) -> Option<&str> {
    use Class::*;
    let (mut rest, mut last, mut is_word) = (text, Connector, false);
    while let Some((class, after)) = unit(rest) {
        (last, rest) = match (last, class) {
            (_, Connector) | (Connector | Katakana, Katakana) => (class, after),
            (Katakana, _) => break,
            (_, Letter | HebrewLetter | Digit) => (class, after),
            (HebrewLetter, SingleQuote) => (class, after),
            _ => match unit(after) {
                Some((next, beyond)) if bridges(last, class, next) => (next, beyond),
                _ => break,
            },
        };
        is_word |= last != Connector;
    }
    is_word.then_some(rest)
}

/// Whether punctuation stays inside a word, as in `can't` and `1,000.5`.
fn bridges(before: Class, punctuation: Class, after: Class) -> bool {
    use Class::*;
    matches!(
        (before, punctuation, after),
        (Letter | HebrewLetter, BetweenLetters | BetweenEither | SingleQuote, Letter | HebrewLetter)
            | (Digit, BetweenDigits | BetweenEither | SingleQuote, Digit)
            | (HebrewLetter, DoubleQuote, HebrewLetter)
    )
}

fn ideograph(text: &str) -> Option<&str> {
    text.strip_prefix(stands_alone).map(skip_marks)
}

fn unspaced_run(text: &str) -> Option<&str> {
    Some(text.strip_prefix(is_unspaced)?.trim_start_matches(|next| is_unspaced(next) || is_mark(next)))
}

fn flag(text: &str) -> Option<&str> {
    let indicator = |text| unit(text).filter(|(class, _)| *class == Class::RegionalIndicator).map(|(_, rest)| rest);
    indicator(indicator(text)?)
}

fn keycap(text: &str) -> Option<&str> {
    let after_key = text.strip_prefix(|key| matches!(key, '0'..='9' | '#' | '*'))?;
    let after_marks = skip_emoji_marks(after_key);
    let has_cap = after_key[..after_key.len() - after_marks.len()].contains(KEYCAP);
    let as_emoji = after_marks.strip_prefix(AS_EMOJI).and_then(|rest| rest.strip_prefix(KEYCAP));
    as_emoji.map(skip_emoji_marks).or(has_cap.then_some(after_marks))
}

/// Pictographs, with joiners between them.
fn emoji(text: &str) -> Option<&str> {
    let mut rest = text.strip_prefix(is_skin_tone).map(skip_emoji_marks).or_else(|| pictograph(text))?;
    // The joiner has been passed as one of the last pictograph's marks, unless a selector came before it.
    while rest.starts_with(JOINER) || text[..text.len() - rest.len()].ends_with(JOINER) {
        let Some(further) = pictograph(rest) else { break };
        rest = further;
    }
    Some(rest)
}

fn pictograph(text: &str) -> Option<&str> {
    let rest = skip_emoji_marks(text.trim_start_matches(JOINER).strip_prefix(is_pictograph)?);
    Some(rest.strip_prefix(AS_EMOJI).unwrap_or(rest))
}

fn skip_emoji_marks(text: &str) -> &str {
    text.trim_start_matches(|next| is_mark(next) && next != AS_TEXT && next != AS_EMOJI)
}
