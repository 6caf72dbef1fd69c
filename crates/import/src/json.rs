//! Splits JSON lines and JSON arrays into documents, whose text is passed on as it was written.

use std::collections::BTreeMap;
use std::io::{BufRead, Cursor, Read};

use anyhow::{Result, bail};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::input::{Format, Input, NOT_UTF8, Text};
use crate::table::is_data;
use crate::{Contents, MAX_ROW_BYTES, Row, Rows};

/// How many documents are searched for values that will not get the type that was meant.
const DOCUMENTS_SEARCHED: usize = 100;
const EXCERPT_CHARS: usize = 12;

pub fn contents(input: &Input, format: Format) -> Result<Contents> {
    let head = input.head()?;
    refuse_bulk_body(&head)?;
    let first_rows = rows(Box::new(Cursor::new(head)), format).map_while(Result::ok).take(DOCUMENTS_SEARCHED);
    let notes =
        doubt(first_rows.filter_map(|row| serde_json::from_str(&row.document.ok()?).ok())).into_iter().collect();
    Ok(Contents { rows: rows(input.text()?, format), mapping: None, notes })
}

fn rows(text: Text, format: Format) -> Rows {
    let mut reader = Reader { text, line: 1, in_array: false };
    let next = if format == Format::Jsonl { Reader::next_line } else { Reader::next_value };
    Box::new(std::iter::from_fn(move || next(&mut reader).transpose()))
}

/// Names the fields that hold mostly numbers or dates, but whose first value makes them text.
fn doubt(documents: impl Iterator<Item = Value>) -> Option<String> {
    let mut fields = BTreeMap::<String, Vec<Value>>::new();
    documents.for_each(|document| add_values(&mut fields, "", document));
    let is_mapped_as_date = |text: &str| matches!(text.as_bytes(), [_, _, _, _, b'-' | b'/', _, _, b'-' | b'/', ..]);
    let describe = |(name, values): (&String, &Vec<Value>)| {
        let first = values.first()?.as_str().filter(|text| !is_mapped_as_date(text))?;
        let data = values.iter().filter(|value| value.as_str().is_none_or(is_data)).count();
        let is_meant = data == values.len() || values.iter().any(|value| !value.is_string());
        is_meant.then(|| format!("{name} ({})", Value::from(first)))
    };
    let doubtful: Vec<_> = fields.iter().filter_map(describe).collect();
    let advice = "To search them as numbers or dates, create the index with a mapping first.";
    (!doubtful.is_empty())
        .then(|| format!("A first value in quotes makes these text: {}. {advice}", doubtful.join(", ")))
}

fn add_values(fields: &mut BTreeMap<String, Vec<Value>>, path: &str, value: Value) {
    match value {
        Value::Object(members) => {
            let dot = if path.is_empty() { "" } else { "." };
            members.into_iter().for_each(|(key, value)| add_values(fields, &format!("{path}{dot}{key}"), value));
        }
        Value::Array(values) => values.into_iter().for_each(|value| add_values(fields, path, value)),
        Value::Null => {}
        leaf => fields.entry(path.to_owned()).or_default().push(leaf),
    }
}

/// Files made for `_bulk` look like JSON lines, but their action lines are not documents.
fn refuse_bulk_body(head: &[u8]) -> Result<()> {
    type Action = BTreeMap<String, BTreeMap<String, IgnoredAny>>;
    let Some(Ok(first)) = serde_json::Deserializer::from_slice(head).into_iter::<Action>().next() else {
        return Ok(());
    };
    let is_action = |(name, fields): (&String, &BTreeMap<String, IgnoredAny>)| {
        matches!(name.as_str(), "index" | "create") && fields.keys().all(|field| field.starts_with('_'))
    };
    if first.len() == 1 && first.iter().all(is_action) {
        bail!("line 1 is a bulk action, not a document: send this file to /_bulk as it is");
    }
    Ok(())
}

struct Reader {
    text: Text,
    line: u64,
    in_array: bool,
}

impl Reader {
    fn next_line(&mut self) -> Result<Option<Row>> {
        if self.skip_while(|byte| byte.is_ascii_whitespace())?.is_none() {
            return Ok(None);
        }
        let (line, mut bytes) = (self.line, Vec::new());
        self.line += 1;
        if (&mut self.text).take(MAX_ROW_BYTES).read_until(b'\n', &mut bytes)? as u64 == MAX_ROW_BYTES {
            self.text.skip_until(b'\n')?;
            return Ok(Some(Row { line, document: Err(format!("is longer than {} MiB", MAX_ROW_BYTES >> 20)) }));
        }
        Ok(Some(row(line, bytes)))
    }

    fn next_value(&mut self) -> Result<Option<Row>> {
        loop {
            match (self.skip_while(|byte| byte.is_ascii_whitespace() || byte == b',')?, self.in_array) {
                (None, false) => return Ok(None),
                (None, true) => bail!("line {}: the file ends before its array does", self.line),
                (Some(b'['), false) | (Some(b']'), true) => self.in_array = !self.in_array,
                (Some(_), _) => return Ok(Some(row(self.line, self.take_value()?))),
            }
            self.text.consume(1);
        }
    }

    /// Returns the first byte that is not skipped, which stays unread.
    fn skip_while(&mut self, skipped: impl Fn(u8) -> bool) -> Result<Option<u8>> {
        loop {
            match self.text.fill_buf()?.first().copied() {
                Some(byte) if skipped(byte) => self.line += u64::from(byte == b'\n'),
                other => return Ok(other),
            }
            self.text.consume(1);
        }
    }

    /// Only finds where the value ends, so that one bad document does not cost the rest of the array.
    fn take_value(&mut self) -> Result<Vec<u8>> {
        let (mut value, mut nesting) = (Vec::new(), Nesting::default());
        loop {
            let buffer = self.text.fill_buf()?;
            if buffer.is_empty() || value.len() as u64 > MAX_ROW_BYTES {
                bail!("line {}: the value that starts here never ends; is a quote or a bracket missing?", self.line);
            }
            let end = nesting.end_within(buffer);
            let length = end.unwrap_or(buffer.len());
            value.extend_from_slice(&buffer[..length]);
            self.text.consume(length);
            if end.is_some() {
                self.line += memchr::memchr_iter(b'\n', &value).count() as u64;
                return Ok(value);
            }
        }
    }
}

#[derive(Default)]
struct Nesting {
    started: bool,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    /// How many of the bytes belong to the value, if it ends among them.
    fn end_within(&mut self, bytes: &[u8]) -> Option<usize> {
        for (at, &byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                // No string holds a line break, so a missing quote spoils one line only.
                b'\n' if self.in_string => self.in_string = false,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                b',' | b']' | b'\n' if self.depth == 0 && self.started => return Some(at),
                b'}' | b']' if self.depth <= 1 => return Some(at + 1),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
            self.started = true;
        }
        None
    }
}

fn row(line: u64, bytes: Vec<u8>) -> Row {
    let document = String::from_utf8(bytes).map_err(|_| NOT_UTF8.to_owned()).and_then(|text| {
        let text = text.trim_ascii();
        if let Err(error) = serde_json::from_str::<IgnoredAny>(text) {
            let place = format!(" at line {} column {}", error.line(), error.column());
            let (above, column) = (error.line().saturating_sub(1), error.column().saturating_sub(1));
            let rest = text.lines().nth(above).and_then(|line| line.get(column..)).unwrap_or_default();
            let excerpt: String = rest.chars().take(EXCERPT_CHARS).collect();
            let (cause, line) = (error.to_string(), line + above as u64);
            return Err(format!("is not JSON: {} on line {line}, at [{excerpt}]", cause.trim_end_matches(&place)));
        }
        if !text.starts_with('{') {
            return Err("is not a JSON object".to_owned());
        }
        Ok(text.lines().map(str::trim_ascii).collect())
    });
    Row { line, document }
}
