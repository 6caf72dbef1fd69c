//! Lucene's standard analyzer: the words of Unicode's UAX #29 and the emoji of UTS #51, in lower case.

mod class;
mod scanner;
#[cfg(test)]
mod tests;

use std::ops::Range;

use crate::Token;
use crate::text::push_lower_case;
pub(crate) use class::kind_of;
use scanner::longest_token;

/// In UTF-16 code units. A longer word is split.
pub(crate) const MAX_TOKEN_LENGTH: usize = 255;

pub(crate) fn analyze(text: &str, lowered: &mut String, mut emit: impl FnMut(Token<'_>)) -> u32 {
    let mut position = 0;
    let mut from = 0;
    while let Some(Word { offsets, is_lower_case }) = next_word(text, from, MAX_TOKEN_LENGTH) {
        from = offsets.end;
        let word = &text[offsets.clone()];
        emit(Token { text: if is_lower_case { word } else { lower_case(word, lowered) }, position, offsets });
        position += 1;
    }
    position
}

/// Where the first word at or after `from` is.
pub(crate) fn find_word(text: &str, from: usize, max_length: usize) -> Option<Range<usize>> {
    next_word(text, from, max_length).map(|word| word.offsets)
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
#[inline(always)]
fn next_word(text: &str, from: usize, max_length: usize) -> Option<Word> {
    let bytes = text.as_bytes();
    let role = |at: usize| bytes.get(at).map_or(0, |byte| ROLES[usize::from(*byte)]);
    let mut start = from;
    loop {
        start += bytes[start..].iter().position(|byte| ROLES[usize::from(*byte)] & !JOINER != 0)?;
        let (mut end, mut cases) = (start, 0);
        while role(end) & (LOWER | UPPER) != 0 && end - start < max_length {
            cases |= role(end);
            end += 1;
        }
        if role(end) == 0 || (role(end) == JOINER && role(end + 1) & !JOINER == 0) {
            return Some(Word { offsets: start..end, is_lower_case: cases == LOWER });
        }
        match scan(&text[start..], max_length) {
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
fn scan(text: &str, max_length: usize) -> Scanned {
    // No code unit takes more than three bytes of UTF-8.
    let mut scanned = longest_token(&text[..text.ceil_char_boundary(3 * max_length)]);
    if matches!(scanned, Scanned::Token(length) if length > max_length) {
        let mut units = 0;
        let beyond = text.char_indices().find(|(at, next)| {
            units += next.len_utf16();
            units > max_length && *at > 0
        });
        scanned = longest_token(&text[..beyond.map_or(text.len(), |(at, _)| at)]);
    }
    scanned
}

fn lower_case<'a>(word: &str, lowered: &'a mut String) -> &'a str {
    lowered.clear();
    push_lower_case(word, lowered);
    lowered
}
