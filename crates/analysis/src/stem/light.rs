//! Stemmers that remove little more than number and gender. Most are Jacques Savoy's.

use super::Word;

const ACCENTS: [(&str, char); 5] = [("àáâä", 'a'), ("òóôö", 'o'), ("èéêë", 'e'), ("ùúûü", 'u'), ("ìíîï", 'i')];

pub(super) fn unpossessed(word: &str) -> &str {
    word.strip_suffix(['s', 'S']).and_then(|rest| rest.strip_suffix(['\'', '’', '＇'])).unwrap_or(word)
}

/// Donna Harman's S-stemmer.
pub(super) fn minimal_english(word: &mut Word) {
    let is_spared = |word: &Word| ["us", "ss", "ies", "aes", "oes", "ees"].iter().any(|end| word.ends(end));
    if !(!matches!(word.back(3), 'a' | 'e') && word.swap(3, "ies", "y") || is_spared(word)) {
        word.swap(2, "s", "");
    }
}

pub(super) fn german(word: &mut Word) {
    let takes_s = |letter| "bdfghklmnt".contains(letter);
    word.fold(&[("äàáâ", 'a'), ("öòóô", 'o'), ("ïìíî", 'i'), ("üùúû", 'u')]);
    if !word.swap_first(&[(5, "ern", ""), (4, "em", ""), (4, "en", ""), (4, "er", ""), (4, "es", ""), (3, "e", "")])
        && takes_s(word.back(1))
    {
        word.swap(3, "s", "");
    }
    if !word.swap_first(&[(5, "est", ""), (4, "er", ""), (4, "en", "")]) && takes_s(word.back(2)) {
        word.swap(4, "st", "");
    }
}

pub(super) fn minimal_german(word: &mut Word) {
    if word.length() >= 5 {
        word.fold(&[("ä", 'a'), ("ö", 'o'), ("ü", 'u')]);
        let _ = word.swap_first(&[(6, "nen", ""), (5, "en", ""), (5, "se", ""), (5, "es", ""), (5, "er", "")])
            || word.swap_first(&[(0, "n", ""), (0, "s", ""), (0, "r", ""), (0, "e", "")]);
    }
}

pub(super) fn italian(word: &mut Word) {
    if word.length() >= 6 {
        word.fold(&ACCENTS);
        word.cut(match (word.back(1), word.back(0)) {
            ('i' | 'h', 'e' | 'i') | ('i', 'a' | 'o') => 2,
            (_, 'e' | 'i' | 'a' | 'o') => 1,
            _ => 0,
        });
    }
}

#[rustfmt::skip]
pub(super) fn spanish(word: &mut Word) {
    if word.length() >= 5 {
        word.fold(&ACCENTS);
        word.swap_first(&[
            (0, "o", ""), (0, "a", ""), (0, "e", ""), (0, "eses", "es"), (0, "ces", "z"), (0, "os", ""), (0, "as", ""),
            (0, "es", ""),
        ]);
    }
}

#[rustfmt::skip]
pub(super) fn portuguese(word: &mut Word) {
    if word.length() < 4 {
        return;
    }
    word.swap_first(&[
        (4, "res", "r"), (4, "ses", "s"), (4, "les", "l"), (4, "zes", "z"), (3, "ns", "m"), (4, "eis", "el"),
        (4, "éis", "el"), (4, "ais", "al"), (4, "óis", "ol"), (4, "is", "il"), (3, "ões", "ão"), (3, "ães", "ão"),
        (6, "mente", ""), (3, "s", ""),
    ]);
    word.swap_first(&[
        (7, "inha", "inho"), (7, "iaca", "iaco"), (7, "eira", "eiro"), (6, "osa", "oso"), (6, "ica", "ico"),
        (6, "ida", "ido"), (6, "ada", "ado"), (6, "iva", "ivo"), (6, "ama", "amo"), (6, "ona", "ão"), (6, "ora", "or"),
        (6, "esa", "ês"), (6, "na", "no"),
    ]);
    word.swap_first(&[(4, "e", ""), (4, "a", ""), (4, "o", "")]);
    word.fold(&ACCENTS);
    word.fold(&[("ã", 'a'), ("õ", 'o'), ("ç", 'c')]);
}

/// Larkey's light10: one prefix, and then each of the suffixes in turn.
pub(super) fn arabic(word: &mut Word) {
    let prefixes = [("ال", 3), ("وال", 4), ("بال", 4), ("كال", 4), ("فال", 4), ("لل", 3), ("و", 3)];
    let found =
        prefixes.iter().find(|(prefix, longer_than)| word.text().starts_with(prefix) && word.length() > *longer_than);
    if let Some((prefix, _)) = found {
        word.buffer.drain(word.start..word.start + prefix.len());
    }
    for suffix in ["ها", "ان", "ات", "ون", "ين", "يه", "ية", "ه", "ة", "ي"] {
        word.swap(suffix.chars().count() + 1, suffix, "");
    }
}
