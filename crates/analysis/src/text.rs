//! Characters and words as Java sees them.

use foldhash::HashSet;
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};

pub(crate) fn category(character: char) -> GeneralCategory {
    CodePointMapData::<GeneralCategory>::new().get(character)
}

pub(crate) fn is_letter(character: char) -> bool {
    character.is_ascii_alphabetic()
        || (!character.is_ascii() && GeneralCategoryGroup::Letter.contains(category(character)))
}

pub(crate) fn is_digit(character: char) -> bool {
    category(character) == GeneralCategory::DecimalNumber
}

/// Spaces that do not break are not white space.
pub(crate) fn is_whitespace(character: char) -> bool {
    match character {
        '\u{1c}'..='\u{1f}' => true,
        '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}' => false,
        _ => character.is_whitespace(),
    }
}

/// The test for a name in `token_chars` or `tokenize_on_chars`.
pub(crate) fn character_class(name: &str) -> Option<fn(char) -> bool> {
    Some(match name.to_ascii_lowercase().as_str() {
        "letter" => is_letter,
        "digit" => is_digit,
        "whitespace" => is_whitespace,
        "punctuation" => |character| GeneralCategoryGroup::Punctuation.contains(category(character)),
        "symbol" => |character| GeneralCategoryGroup::Symbol.contains(category(character)),
        _ => return None,
    })
}

/// Character by character, as `Character.toLowerCase`: `İ` becomes `i`, and a final `Σ` becomes `σ`.
pub(crate) fn push_lower_case(text: &str, out: &mut String) {
    if text.is_ascii() {
        let start = out.len();
        out.push_str(text);
        out[start..].make_ascii_lowercase();
    } else {
        out.extend(text.chars().filter_map(|letter| letter.to_lowercase().next()));
    }
}

pub(crate) fn lower_case(text: &str) -> String {
    let mut lowered = String::new();
    push_lower_case(text, &mut lowered);
    lowered
}

pub(crate) fn utf16_length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}

/// The first `count` characters, or all if there are fewer.
pub(crate) fn first_characters(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// Where each character starts, and then where the text ends.
pub(crate) fn boundaries(text: &str) -> impl Iterator<Item = usize> + Clone {
    text.char_indices().map(|(at, _)| at).chain([text.len()])
}

#[derive(Debug, Default)]
pub(crate) struct Words {
    words: HashSet<String>,
    ignore_case: bool,
}

impl Words {
    pub fn new(words: impl IntoIterator<Item = String>, ignore_case: bool) -> Self {
        let words = words.into_iter().map(|word| if ignore_case { lower_case(&word) } else { word });
        Self { words: words.collect(), ignore_case }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn contains(&self, word: &str) -> bool {
        if self.ignore_case { self.words.contains(&lower_case(word)) } else { self.words.contains(word) }
    }
}
