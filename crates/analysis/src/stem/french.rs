//! Jacques Savoy's stemmers for French.

use super::Word;
use crate::text::is_letter;

const ACCENTS: [(&str, char); 6] = [("àáâ", 'a'), ("ô", 'o'), ("èéê", 'e'), ("ùû", 'u'), ("î", 'i'), ("ç", 'c')];

pub(super) fn minimal(word: &mut Word) {
    if word.length() < 6 || word.swap_first(&[(0, "aux", "al"), (0, "x", "")]) {
        return;
    }
    for ending in ["s", "r", "e", "é"] {
        word.swap(0, ending, "");
    }
    undouble_end(word);
}

pub(super) fn light(word: &mut Word) {
    word.swap_first(&[(5, "eaux", "eau"), (5, "aux", "al"), (5, "x", "")]);
    word.swap(3, "x", "");
    word.swap(3, "s", "");
    remove_suffix(word);
    if word.length() > 4 {
        word.fold(&ACCENTS);
        let mut letters: Vec<char> = word.text().chars().collect();
        letters.dedup_by(|next, last| next == last && is_letter(*next));
        word.set(&String::from_iter(letters));
    }
    word.swap(4, "ie", "");
    if word.length() > 4 {
        for ending in ["r", "e", "e"] {
            word.swap(0, ending, "");
        }
        undouble_end(word);
    }
}

fn undouble_end(word: &mut Word) {
    word.cut(usize::from(word.back(0) == word.back(1) && is_letter(word.back(0))));
}

#[rustfmt::skip]
fn remove_suffix(word: &mut Word) {
    if word.swap_first(&[(9, "issement", "ir"), (8, "issant", "ir")]) {
        return;
    }
    if word.swap(6, "ement", "e") {
        word.swap(3, "ive", "if");
        return;
    }
    if word.swap_first(&[
        (11, "ficatrice", "fier"), (10, "ficateur", "fier"), (9, "catrice", "quer"), (8, "cateur", "quer"),
        (8, "atrice", "er"), (7, "ateur", "er"),
    ]) {
        return;
    }
    word.swap(6, "trice", "teur");
    if word.swap_first(&[
        (5, "ième", ""), (7, "teuse", "ter"), (6, "teur", "ter"), (5, "euse", "eu"), (8, "ère", "er"), (7, "ive", "if"),
        (4, "folle", "fou"), (4, "molle", "mou"), (9, "nnelle", "n"), (9, "nnel", "n"),
    ]) {
        return;
    }
    word.swap(4, "ète", "et");
    word.swap(8, "ique", "");
    if word.swap(9, "isation", "") {
        word.swap(5, "ual", "uel");
        return;
    }
    word.swap_first(&[(8, "esse", "e"), (7, "inage", "in"), (8, "ation", ""), (8, "ition", "")]);
}
