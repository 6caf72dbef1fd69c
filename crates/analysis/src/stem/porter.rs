//! Porter's stemmer of 1980, with its author's later rules for `-bli` and `-logi`, as in Lucene.

use super::Word;

#[rustfmt::skip]
const DOUBLE_SUFFIXES: [(&str, &str); 21] = [
    ("ational", "ate"), ("tional", "tion"), ("enci", "ence"), ("anci", "ance"), ("izer", "ize"), ("bli", "ble"),
    ("alli", "al"), ("entli", "ent"), ("eli", "e"), ("ousli", "ous"), ("ization", "ize"), ("ation", "ate"),
    ("ator", "ate"), ("alism", "al"), ("iveness", "ive"), ("fulness", "ful"), ("ousness", "ous"), ("aliti", "al"),
    ("iviti", "ive"), ("biliti", "ble"), ("logi", "log"),
];

const DERIVATIONS: [(&str, &str); 7] =
    [("icate", "ic"), ("ative", ""), ("alize", "al"), ("iciti", "ic"), ("ical", "ic"), ("ful", ""), ("ness", "")];

const LAST_SUFFIXES: [&str; 19] = [
    "al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ment", "ent", "ion", "ou", "ism", "ate", "iti",
    "ous", "ive", "ize",
];

/// What the rules ask about a stem.
#[derive(Default)]
struct Shape {
    /// How many times a consonant follows a vowel.
    measure: u32,
    has_vowel: bool,
    /// One bit for each letter, the last lowest, which is set for a consonant.
    consonants: u32,
    /// Consonant, vowel, consonant, and the last is not `w`, `x` or `y`.
    ends_short: bool,
}

fn shape(stem: &str) -> Shape {
    let mut shape = Shape::default();
    for letter in stem.chars() {
        let follows_consonant = shape.consonants & 1 == 1;
        let is_vowel = matches!(letter, 'a' | 'e' | 'i' | 'o' | 'u') || (letter == 'y' && follows_consonant);
        shape.measure += u32::from(!is_vowel && !follows_consonant && shape.has_vowel);
        shape.has_vowel |= is_vowel;
        shape.consonants = shape.consonants << 1 | u32::from(!is_vowel);
    }
    shape.ends_short = shape.consonants & 0b111 == 0b101 && !stem.ends_with(['w', 'x', 'y']);
    shape
}

/// The shape of what comes before `suffix`, if the word has it.
fn before(word: &Word, suffix: &str) -> Option<Shape> {
    word.text().strip_suffix(suffix).map(shape)
}

pub(super) fn stem(word: &mut Word) {
    if word.length() <= 2 {
        return;
    }
    word.swap_first(&[(0, "sses", "ss"), (0, "ies", "i"), (0, "ss", "ss"), (0, "s", "")]);
    remove_inflection(word);
    if before(word, "y").is_some_and(|stem| stem.has_vowel) {
        word.swap(0, "y", "i");
    }
    for rules in [&DOUBLE_SUFFIXES[..], &DERIVATIONS] {
        if let Some((suffix, with)) = rules.iter().find(|(suffix, _)| word.ends(suffix))
            && before(word, suffix).is_some_and(|stem| stem.measure > 0)
        {
            word.swap(0, suffix, with);
        }
    }
    if let Some(suffix) = LAST_SUFFIXES.iter().find(|suffix| word.ends(suffix))
        && before(word, suffix).is_some_and(|stem| stem.measure > 1)
        && (*suffix != "ion" || matches!(word.back(3), 's' | 't'))
    {
        word.swap(0, suffix, "");
    }
    if before(word, "e").is_some_and(|stem| stem.measure > 1 || (stem.measure == 1 && !stem.ends_short)) {
        word.cut(1);
    }
    if word.ends("ll") && shape(word.text()).measure > 1 {
        word.cut(1);
    }
}

/// `-ed` and `-ing`.
fn remove_inflection(word: &mut Word) {
    if let Some(stem) = before(word, "eed") {
        return word.cut(usize::from(stem.measure > 0));
    }
    let found = ["ed", "ing"].into_iter().find_map(|suffix| Some((suffix, before(word, suffix)?)));
    let Some((suffix, stem)) = found.filter(|(_, stem)| stem.has_vowel) else { return };
    word.swap(0, suffix, "");
    if word.back(0) == word.back(1) && stem.consonants & 1 == 1 {
        word.cut(usize::from(!matches!(word.back(0), 'l' | 's' | 'z')));
    } else if ["at", "bl", "iz"].iter().any(|end| word.ends(end)) || (stem.measure == 1 && stem.ends_short) {
        word.swap(0, "", "e");
    }
}
