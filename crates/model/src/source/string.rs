//! JSON's strings and their escapes.

use std::borrow::Cow;

use super::Reader;
use crate::ApiError;

/// Room for this much of a string with escapes is made at once, so that it seldom has to move as it grows.
const USUAL_TEXT_BYTES: usize = 1024;

impl<'a> Reader<'a> {
    /// Reads the string whose opening quote is next.
    pub(super) fn string(&mut self) -> Result<Cow<'a, str>, ApiError> {
        self.at += 1;
        let plain = self.plain_run();
        if self.take(b'"') {
            return Ok(plain.into());
        }
        let mut unescaped = String::with_capacity(plain.len() + self.rest().len().min(USUAL_TEXT_BYTES));
        unescaped.push_str(plain);
        while self.take(b'\\') {
            unescaped.push(self.escape().ok_or_else(|| self.fault("invalid escape in a string"))?);
            unescaped.push_str(self.plain_run());
        }
        if self.take(b'"') {
            Ok(unescaped.into())
        } else {
            Err(self.fault("a string is not closed, or has an unescaped control character"))
        }
    }

    fn plain_run(&mut self) -> &'a str {
        let start = self.at;
        self.at += plain_length(self.rest());
        &self.text[start..self.at]
    }

    fn escape(&mut self) -> Option<char> {
        let unescaped = match self.peek()? {
            byte @ (b'"' | b'\\' | b'/') => char::from(byte),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => return self.unicode_escape(),
            _ => return None,
        };
        self.at += 1;
        Some(unescaped)
    }

    /// Half a surrogate pair becomes U+FFFD, as it does in Lucene.
    fn unicode_escape(&mut self) -> Option<char> {
        let first = code_unit(self.rest())?;
        self.at += "uXXXX".len();
        let second = self.rest().strip_prefix(b"\\").and_then(code_unit);
        let decoded = char::decode_utf16([first].into_iter().chain(second)).next()?;
        let unescaped = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
        self.at += (unescaped.len_utf16() - 1) * "\\uXXXX".len();
        Some(unescaped)
    }
}

fn code_unit(escape: &[u8]) -> Option<u16> {
    let digits = escape.strip_prefix(b"u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
}

/// How many bytes come before the first quote, backslash or control character. It looks at eight at a time.
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    // Sets the top bit of the first byte that is less than `limit`, and of none before it.
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let special = below(word, b' ') | equal(word, b'"') | equal(word, b'\\');
        if special != 0 {
            return index * 8 + special.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\')).count()
}
