//! Lucene's standard analyzer: the words of Unicode's UAX #29 and the emoji of UTS #51, in lower case.

mod class;
mod scanner;
#[cfg(test)]
mod tests;

use std::ops::Range;

use crate::Token;
use scanner::longest_token;

/// In UTF-16 code units. A longer word is split.
const MAX_TOKEN_LENGTH: usize = 255;
/// No code unit takes more than three bytes of UTF-8.
const MAX_TOKEN_BYTES: usize = 3 * MAX_TOKEN_LENGTH;

pub(crate) fn analyze(text: &str, lowered: &mut String, mut emit: impl FnMut(Token<'_>)) -> u32 {
    let mut position = 0;
    let mut from = 0;
    while let Some(Word { offsets, is_lower_case }) = next_word(text, from) {
        from = offsets.end;
        let word = &text[offsets.clone()];
        emit(Token { text: if is_lower_case { word } else { lower_case(word, lowered) }, position, offsets });
        position += 1;
    }
    position
}

struct Word {
    offsets: Range<usize>,
    /// False if it may not be.
    is_lower_case: bool,
}

const LOWER: u8 = 1;
const UPPER: u8 = 2;
/// Punctuation that joins two letters or two digits.
const JOINER: u8 = 4;
/// Only the scanner can say what this byte does.
const COMPLEX: u8 = 8;

/// What each byte means to a plain ASCII word. Digits count as lower case.
const ROLES: [u8; 256] = {
    let mut roles = [0; 256];
    let mut byte = 0;
    while byte < roles.len() {
        roles[byte] = match byte as u8 {
            b'a'..=b'z' | b'0'..=b'9' => LOWER,
            b'A'..=b'Z' => UPPER,
            b'.' | b',' | b':' | b';' | b'\'' => JOINER,
            b'_' | b'#' | b'*' | 0x80.. => COMPLEX,
            _ => 0,
        };
        byte += 1;
    }
    roles
};

/// Most words are a run of ASCII letters and digits with nothing to join them to more, and need no scanner.
#[inline]
fn next_word(text: &str, from: usize) -> Option<Word> {
    let bytes = text.as_bytes();
    let role = |at: usize| bytes.get(at).map_or(0, |byte| ROLES[usize::from(*byte)]);
    let mut start = from;
    loop {
        start += bytes[start..].iter().position(|byte| ROLES[usize::from(*byte)] & !JOINER != 0)?;
        let (mut end, mut cases) = (start, 0);
        while role(end) & (LOWER | UPPER) != 0 && end - start < MAX_TOKEN_LENGTH {
            cases |= role(end);
            end += 1;
        }
        if role(end) == 0 || (role(end) == JOINER && role(end + 1) & !JOINER == 0) {
            return Some(Word { offsets: start..end, is_lower_case: cases == LOWER });
        }
        match scan(&text[start..]) {
            Scanned::Token(length) => return Some(Word { offsets: start..start + length, is_lower_case: false }),
            Scanned::Skip(length) => start += length,
        }
    }
}

/// A length in bytes at the start of a text.
enum Scanned {
    Token(usize),
    Skip(usize),
}

/// Like Lucene, this sees only as far ahead as the longest token. `text` is not empty.
fn scan(text: &str) -> Scanned {
    let mut scanned = longest_token(&text[..text.floor_char_boundary(MAX_TOKEN_BYTES)]);
    if matches!(scanned, Scanned::Token(length) if length > MAX_TOKEN_LENGTH) {
        let mut units = 0;
        let beyond = text.char_indices().find(|(_, next)| {
            units += next.len_utf16();
            units > MAX_TOKEN_LENGTH
        });
        scanned = longest_token(&text[..beyond.map_or(text.len(), |(at, _)| at)]);
    }
    scanned
}

/// Character by character, as Java's `Character.toLowerCase`: `İ` becomes `i`, and a final `Σ` becomes `σ`.
fn lower_case<'a>(word: &str, lowered: &'a mut String) -> &'a str {
    lowered.clear();
    if word.is_ascii() {
        lowered.push_str(word);
        lowered.make_ascii_lowercase();
    } else {
        lowered.extend(word.chars().filter_map(|letter| letter.to_lowercase().next()));
    }
    lowered
}
