//! A reader of JSON for document sources. Unlike `serde_json`, it hands over each number as it was written, which
//! keywords, dates and exact integers need, and it refuses duplicate keys.

mod string;
#[cfg(test)]
mod tests;
mod tree;

use std::borrow::Cow;

use serde_json::Value;

pub(crate) use tree::{Members, Tree};

use crate::{ApiError, ErrorKind};

/// Bounds recursion, and leaves room for an answer around the source within `serde_json`'s own limit of 128.
const MAX_NESTING: usize = 100;
const MAX_KEY_BYTES: usize = 50_000;

/// A string, number or boolean.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scalar<'a> {
    pub kind: ScalarKind,
    /// A string's content, or anything else as it was written.
    pub text: Cow<'a, str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScalarKind {
    String,
    /// A number with neither fraction nor exponent.
    Integer,
    Decimal,
    Boolean,
}

impl<'a> Scalar<'a> {
    pub fn from_json(json: &'a Value) -> Option<Self> {
        let (kind, text) = match json {
            Value::String(text) => (ScalarKind::String, text.into()),
            Value::Number(number) if number.is_f64() => (ScalarKind::Decimal, number.to_string().into()),
            Value::Number(number) => (ScalarKind::Integer, number.to_string().into()),
            Value::Bool(flag) => (ScalarKind::Boolean, flag.to_string().into()),
            Value::Null | Value::Array(_) | Value::Object(_) => return None,
        };
        Some(Self { kind, text })
    }

    /// As [`from_json`](Self::from_json), but anything else is refused.
    pub fn single(json: &'a Value) -> Result<Self, ApiError> {
        let refuse = || ErrorKind::IllegalArgument.because(format!("expected a single value, not [{json}]"));
        Self::from_json(json).ok_or_else(refuse)
    }

    pub fn into_owned(self) -> Scalar<'static> {
        Scalar { kind: self.kind, text: self.text.into_owned().into() }
    }
}

/// The start of a value. After `Object` call [`Reader::members`], and after `Array` [`Reader::elements`].
pub(crate) enum Token<'a> {
    Object,
    Array,
    Null,
    Scalar(Scalar<'a>),
}

pub(crate) struct Reader<'a> {
    text: &'a str,
    at: usize,
    nesting: usize,
    /// The keys read so far in each object that is still open.
    keys: Vec<Cow<'a, str>>,
}

impl<'a> Reader<'a> {
    /// Reads a source, which must be one object. `read_members` is called just after its opening brace.
    pub fn read_object<T>(
        source: &'a [u8],
        read_members: impl FnOnce(&mut Self) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        let text = str::from_utf8(source).map_err(|error| malformed("invalid UTF-8", error.valid_up_to()))?;
        let mut reader = Self { text, at: 0, nesting: 0, keys: Vec::with_capacity(16) };
        reader.expect(b'{', "expected an object")?;
        let read = read_members(&mut reader)?;
        match reader.peek_past_space() {
            None => Ok(read),
            Some(_) => Err(reader.fault("found extra data after the object")),
        }
    }

    pub fn token(&mut self) -> Result<Token<'a>, ApiError> {
        let scalar = |kind, text: &'a str| Token::Scalar(Scalar { kind, text: text.into() });
        match self.peek_past_space() {
            Some(b'"') => Ok(Token::Scalar(Scalar { kind: ScalarKind::String, text: self.string()? })),
            Some(b'-' | b'0'..=b'9') => self.number().map(|(kind, text)| scalar(kind, text)),
            _ if self.take(b'{') => Ok(Token::Object),
            _ if self.take(b'[') => Ok(Token::Array),
            _ if self.take_word("null") => Ok(Token::Null),
            _ if self.take_word("true") => Ok(scalar(ScalarKind::Boolean, "true")),
            _ if self.take_word("false") => Ok(scalar(ScalarKind::Boolean, "false")),
            _ => Err(self.fault("expected a value")),
        }
    }

    /// Reads the rest of an object. `read_value` is given each key, and must read that key's value.
    pub fn members(
        &mut self,
        mut read_value: impl FnMut(&mut Self, &Cow<'a, str>) -> Result<(), ApiError>,
    ) -> Result<(), ApiError> {
        let first_key = self.keys.len();
        self.sequence(b'}', |reader| {
            let key = reader.key()?;
            read_value(reader, &key)?;
            reader.keys.push(key);
            Ok(())
        })?;
        let keys = &mut self.keys[first_key..];
        // Lengths mostly differ, which spares comparing the bytes.
        keys.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(malformed(&format!("Duplicate field '{}' in the object that ends", pair[0]), self.at));
        }
        self.keys.truncate(first_key);
        Ok(())
    }

    /// Reads the rest of an array. `read_value` must read one value each time.
    pub fn elements(&mut self, read_value: impl FnMut(&mut Self) -> Result<(), ApiError>) -> Result<(), ApiError> {
        self.sequence(b']', read_value)
    }

    /// Passes over the rest of the value that `token` starts, still checking it.
    pub fn skip(&mut self, token: &Token<'_>) -> Result<(), ApiError> {
        match token {
            Token::Object => self.members(|reader, _| reader.raw_value().map(drop)),
            Token::Array => self.elements(|reader| reader.raw_value().map(drop)),
            Token::Null | Token::Scalar(_) => Ok(()),
        }
    }

    /// The next value, as it was written.
    pub fn raw_value(&mut self) -> Result<&'a str, ApiError> {
        self.peek_past_space();
        let start = self.at;
        let token = self.token()?;
        self.skip(&token)?;
        Ok(&self.text[start..self.at])
    }

    /// Whether the next value is an object or an array.
    pub fn is_at_container(&mut self) -> bool {
        matches!(self.peek_past_space(), Some(b'{' | b'['))
    }

    pub fn is_at_object(&mut self) -> bool {
        self.peek_past_space() == Some(b'{')
    }

    fn sequence(
        &mut self,
        closer: u8,
        mut read_item: impl FnMut(&mut Self) -> Result<(), ApiError>,
    ) -> Result<(), ApiError> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(self.fault(&format!("objects and arrays are nested more than {MAX_NESTING} deep")));
        }
        let mut has_more = self.peek_past_space() != Some(closer);
        while has_more {
            read_item(self)?;
            self.peek_past_space();
            has_more = self.take(b',');
        }
        self.nesting -= 1;
        self.expect(closer, "expected a comma or a closing bracket")
    }

    fn key(&mut self) -> Result<Cow<'a, str>, ApiError> {
        if self.peek_past_space() != Some(b'"') {
            return Err(self.fault("expected a field name in double quotes"));
        }
        let key = self.string()?;
        if key.len() > MAX_KEY_BYTES {
            return Err(self.fault(&format!("a field name is longer than {MAX_KEY_BYTES} bytes")));
        }
        self.expect(b':', "expected a colon")?;
        Ok(key)
    }

    fn number(&mut self) -> Result<(ScalarKind, &'a str), ApiError> {
        let start = self.at;
        self.take(b'-');
        if !self.take(b'0') {
            self.digits()?;
        }
        let end_of_integer = self.at;
        if self.take(b'.') {
            self.digits()?;
        }
        if self.take(b'e') || self.take(b'E') {
            self.at += usize::from(matches!(self.peek(), Some(b'+' | b'-')));
            self.digits()?;
        }
        let kind = if self.at == end_of_integer { ScalarKind::Integer } else { ScalarKind::Decimal };
        Ok((kind, &self.text[start..self.at]))
    }

    fn digits(&mut self) -> Result<(), ApiError> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.fault("expected a digit")) } else { Ok(()) }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn peek_past_space(&mut self) -> Option<u8> {
        while matches!(self.peek(), Some(b' ' | b'\n' | b'\r' | b'\t')) {
            self.at += 1;
        }
        self.peek()
    }

    fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    fn take_word(&mut self, word: &str) -> bool {
        let is_next = self.rest().starts_with(word.as_bytes());
        self.at += if is_next { word.len() } else { 0 };
        is_next
    }

    fn expect(&mut self, byte: u8, fault: &str) -> Result<(), ApiError> {
        self.peek_past_space();
        if self.take(byte) { Ok(()) } else { Err(self.fault(fault)) }
    }

    fn fault(&self, fault: &str) -> ApiError {
        malformed(fault, self.at)
    }
}

#[cold]
fn malformed(fault: &str, at: usize) -> ApiError {
    ErrorKind::MalformedJson.because(format!("{fault} at byte {at}"))
}
