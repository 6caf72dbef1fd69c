//! Filters that make different spellings of a word the same.

use std::sync::LazyLock;

use foldhash::HashMap;
use skerry_model::ApiError;
use unicode_normalization::char::{decompose_canonical, is_combining_mark};

use super::{Filter, Role};
use crate::params::Params;
use crate::text::{Words, is_digit, push_lower_case};

/// Each line of the file has some ASCII, and then all the characters that fold to it.
static ASCII_FOLDS: LazyLock<HashMap<char, &str>> = LazyLock::new(|| {
    let lines = include_str!("../../data/ascii_folding.txt").lines().filter_map(|line| line.split_once(' '));
    lines.flat_map(|(ascii, others)| others.chars().map(move |other| (other, ascii))).collect()
});

const FRENCH_ARTICLES: &str = "l m t qu n s j d c jusqu quoiqu lorsqu puisqu";

pub(super) fn lower_case(params: &Params) -> Result<Filter, ApiError> {
    Ok(match params.text("language").map(str::to_ascii_lowercase).as_deref() {
        None => Filter::normalizing(push_lower_case),
        Some("turkish") => {
            Filter::normalizing(|text, out| push_lower_case(&text.replace("I\u{307}", "i").replace('I', "ı"), out))
        }
        Some("greek") => Filter::normalizing(|text, out| out.extend(text.chars().map(greek_lower_case))),
        Some(language) => return Err(params.error(format!("Skerry does not support lower case for [{language}]"))),
    })
}

/// Greek letters lose their accents too.
fn greek_lower_case(letter: char) -> char {
    let mut lowered = letter.to_lowercase().next().unwrap_or(letter);
    if ('\u{390}'..='\u{3ce}').contains(&lowered) {
        decompose_canonical(lowered, |part| lowered = if is_combining_mark(part) { lowered } else { part });
    }
    if lowered == 'ς' { 'σ' } else { lowered }
}

/// A letter whose capital is several letters, such as `ß`, stays as it is.
pub(super) fn upper_case(text: &str, out: &mut String) {
    for letter in text.chars() {
        let capital = letter.to_uppercase();
        if capital.len() == 1 { out.extend(capital) } else { out.push(letter) }
    }
}

pub(super) fn ascii(preserves_original: bool) -> Filter {
    Filter::per_token(Role::Normalizes, move |text, token, out| {
        if text.is_ascii() || !text.chars().any(|character| ASCII_FOLDS.contains_key(&character)) {
            return out.push(text, token);
        }
        out.push_with(token, |folded| {
            for character in text.chars() {
                match ASCII_FOLDS.get(&character) {
                    Some(ascii) => *folded += ascii,
                    None => folded.push(character),
                }
            }
        });
        if preserves_original {
            out.push(text, token.stacked());
        }
    })
}

/// Unicode has each script's digits in a row from 0 to 9.
pub(super) fn digits(text: &str, out: &mut String) {
    out.extend(text.chars().map(|character| {
        let in_row = ('\0'..=character).rev().take_while(|earlier| is_digit(*earlier)).count() as u32;
        in_row.checked_sub(1).and_then(|place| char::from_digit(place % 10, 10)).unwrap_or(character)
    }));
}

/// Umlauts become plain vowels, whether they are written `ü` or `ue`.
pub(super) fn german(text: &str, out: &mut String) {
    #[derive(Clone, Copy, PartialEq)]
    enum After {
        Consonant,
        Vowel,
        /// A vowel that an `e` would make an umlaut.
        Base,
    }
    let mut after = After::Consonant;
    for letter in text.chars() {
        match letter {
            'e' if after == After::Base => {}
            'ä' => out.push('a'),
            'ö' => out.push('o'),
            'ü' => out.push('u'),
            'ß' => *out += "ss",
            _ => out.push(letter),
        }
        after = match letter {
            'a' | 'o' => After::Base,
            'u' if after == After::Consonant => After::Base,
            'u' | 'e' | 'i' | 'q' | 'y' | 'ä' | 'ö' | 'ü' => After::Vowel,
            _ => After::Consonant,
        };
    }
}

/// One form of alef, yeh and heh, with no stretching and no vowel marks.
pub(super) fn arabic(text: &str, out: &mut String) {
    out.extend(text.chars().filter_map(|letter| match letter {
        '\u{622}' | '\u{623}' | '\u{625}' => Some('\u{627}'),
        '\u{649}' => Some('\u{64a}'),
        '\u{629}' => Some('\u{647}'),
        '\u{640}' | '\u{64b}'..='\u{652}' => None,
        _ => Some(letter),
    }));
}

pub(super) fn elision(params: &Params) -> Result<Filter, ApiError> {
    let articles = match params.list("articles") {
        Some(articles) => Words::new(articles, params.flag("articles_case", false)?),
        None => Words::new(FRENCH_ARTICLES.split(' ').map(str::to_owned), true),
    };
    Ok(Filter::normalizing(move |text, out| {
        let elided = text.split_once(['\'', '’']).filter(|(article, _)| articles.contains(article));
        *out += elided.map_or(text, |(_, word)| word);
    }))
}
