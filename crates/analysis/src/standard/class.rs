//! What each character means to the standard tokenizer.

use std::ops::RangeInclusive;

use icu_properties::props::{EmojiModifier, ExtendedPictographic, LineBreak, Script, WordBreak};
use icu_properties::{CodePointMapData, CodePointSetData};

/// Lucene follows Unicode 12.1, in which all of these were pictographs. Later versions dropped some, such as `★`.
const FORMER_PICTOGRAPHS: [RangeInclusive<char>; 18] = [
    '\u{2388}'..='\u{2388}',
    '\u{2600}'..='\u{2605}',
    '\u{2607}'..='\u{2612}',
    '\u{2614}'..='\u{2685}',
    '\u{2690}'..='\u{2705}',
    '\u{2708}'..='\u{2712}',
    '\u{2763}'..='\u{2767}',
    '\u{1f000}'..='\u{1f0ff}',
    '\u{1f10d}'..='\u{1f10f}',
    '\u{1f12f}'..='\u{1f12f}',
    '\u{1f16c}'..='\u{1f171}',
    '\u{1f1ad}'..='\u{1f1e5}',
    '\u{1f260}'..='\u{1f3fa}',
    '\u{1f400}'..='\u{1f53d}',
    '\u{1f546}'..='\u{1f64f}',
    '\u{1f680}'..='\u{1f6ff}',
    '\u{1f7d5}'..='\u{1f7ff}',
    '\u{1fa00}'..='\u{1faff}',
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Letter,
    HebrewLetter,
    Digit,
    Katakana,
    /// Such as `_`: it joins any of the above.
    Connector,
    /// Such as `:`.
    BetweenLetters,
    /// Such as `,`.
    BetweenDigits,
    /// Such as `.`.
    BetweenEither,
    SingleQuote,
    DoubleQuote,
    /// An accent or an invisible character, which belongs to whatever it follows.
    Mark,
    /// Half of a flag.
    RegionalIndicator,
    Other,
}

pub(super) fn class_of(character: char) -> Class {
    match CodePointMapData::<WordBreak>::new().get(character) {
        WordBreak::ALetter => Class::Letter,
        WordBreak::HebrewLetter => Class::HebrewLetter,
        WordBreak::Numeric => Class::Digit,
        WordBreak::Katakana => Class::Katakana,
        WordBreak::ExtendNumLet => Class::Connector,
        WordBreak::MidLetter => Class::BetweenLetters,
        WordBreak::MidNum => Class::BetweenDigits,
        WordBreak::MidNumLet => Class::BetweenEither,
        WordBreak::SingleQuote => Class::SingleQuote,
        WordBreak::DoubleQuote => Class::DoubleQuote,
        WordBreak::Extend | WordBreak::Format | WordBreak::ZWJ => Class::Mark,
        WordBreak::RegionalIndicator => Class::RegionalIndicator,
        _ => Class::Other,
    }
}

/// Han and Hiragana, in which each character is a token.
pub(super) fn stands_alone(character: char) -> bool {
    matches!(CodePointMapData::<Script>::new().get(character), Script::Han | Script::Hiragana)
}

/// Thai, Lao, Khmer and the like, whose words only a dictionary could tell apart. A run of them is one token.
pub(super) fn is_unspaced(character: char) -> bool {
    CodePointMapData::<LineBreak>::new().get(character) == LineBreak::ComplexContext
}

pub(super) fn is_pictograph(character: char) -> bool {
    CodePointSetData::new::<ExtendedPictographic>().contains(character)
        || FORMER_PICTOGRAPHS.iter().any(|range| range.contains(&character))
}

pub(super) fn is_skin_tone(character: char) -> bool {
    CodePointSetData::new::<EmojiModifier>().contains(character)
}

/// Lucene's name for the type of a word that the tokenizer found.
pub(crate) fn kind_of(word: &str) -> &'static str {
    if word.is_ascii() {
        return if word.bytes().any(|byte| byte.is_ascii_alphabetic()) { "<ALPHANUM>" } else { "<NUM>" };
    }
    let script = |character| CodePointMapData::<Script>::new().get(character);
    let first = word.chars().find(|character| *character != '\u{200d}').unwrap_or_default();
    let bases = || word.chars().filter(|character| class_of(*character) != Class::Mark);
    let is_letter = |character| matches!(class_of(character), Class::Letter | Class::HebrewLetter | Class::Katakana);
    let is_emoji = is_pictograph(first) || is_skin_tone(first) || class_of(first) == Class::RegionalIndicator;
    match script(first) {
        _ if word.ends_with('\u{20e3}') || (is_emoji && !bases().skip(1).any(is_letter)) => "<EMOJI>",
        Script::Han => "<IDEOGRAPHIC>",
        Script::Hiragana => "<HIRAGANA>",
        _ if is_unspaced(first) => "<SOUTHEAST_ASIAN>",
        _ if bases().all(|character| script(character) == Script::Hangul) => "<HANGUL>",
        _ if bases().all(|character| class_of(character) == Class::Katakana) => "<KATAKANA>",
        _ if bases().any(is_letter) => "<ALPHANUM>",
        _ => "<NUM>",
    }
}
