//! Reads a request's body, within a limit, and parses it.

use std::borrow::Cow;
use std::io::Read;
use std::str::FromStr;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use flate2::read::MultiGzDecoder;
use http::{HeaderMap, header};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::error::Category;
use serde_json::value::RawValue;
use skerry_model::memory::{BYTES, Cost, Reservation};
use skerry_model::{ApiError, ErrorKind, units};
use tokio::time::timeout;

use super::params::{self, unsupported};
use crate::work::{Intake, MAX_REQUEST_BYTES, describe, sized};

/// Memory is set aside for at most this much of a body that has been announced but has not arrived.
const MAX_RESERVED_BYTES: usize = 16 << 20;
/// The most that deflate can pack into one byte.
const MAX_GZIP_RATIO: usize = 1032;
const UNPACKED_AT_ONCE_BYTES: u64 = 256 << 10;
/// How long the rest of a refused body may pause.
const DISCARD_PATIENCE: Duration = Duration::from_secs(3);

/// None of these is a type that a web page may send to another site without asking it first.
const MEDIA_TYPES: [&str; 5] = [
    "application/json",
    "application/x-ndjson",
    "application/ndjson",
    "application/vnd.elasticsearch+json",
    "application/vnd.elasticsearch+x-ndjson",
];

/// `memory` grows by what the body will cost to serve.
pub async fn read(
    headers: &HeaderMap,
    incoming: Incoming,
    memory: &Reservation,
    cost: Cost,
    timeout: Duration,
) -> Result<Bytes, ApiError> {
    let encoding = headers.get(header::CONTENT_ENCODING).map(|value| value.as_bytes().to_ascii_lowercase());
    let is_packed = matches!(encoding.as_deref(), Some(b"gzip" | b"x-gzip"));
    let arriving = if is_packed { BYTES } else { cost };
    let mut intake = Intake::new(incoming, memory, arriving, timeout);
    let body = match collect(&mut intake, arriving).await {
        Ok(body) if body.is_empty() => return Ok(body),
        Ok(body) => body,
        Err(refusal) if refusal.kind == ErrorKind::Timeout => return Err(refusal),
        Err(refusal) => {
            discard(intake.into_inner(), timeout);
            return Err(refusal);
        }
    };
    check_media_type(headers)?;
    match encoding.as_deref() {
        _ if is_packed => sized(body.len() * MAX_GZIP_RATIO, || gunzip(&body, memory, cost)),
        None | Some(b"identity") => Ok(body),
        Some(other) => Err(unsupported(&format!("the Content-Encoding [{}]", String::from_utf8_lossy(other)))),
    }
}

async fn collect(intake: &mut Intake<&Reservation>, cost: Cost) -> Result<Bytes, ApiError> {
    let announced = usize::try_from(intake.size_hint().lower()).unwrap_or(usize::MAX);
    check_length(announced)?;
    // Only tried, so that a body that has no chance takes nothing from the others, and a mere promise holds nothing.
    Reservation::of(cost.least(announced))?;
    // Always a copy: a document is kept as a slice of its body, which must not pin the connection's larger buffer.
    let mut body = BytesMut::with_capacity(announced.min(MAX_RESERVED_BYTES));
    while let Some(frame) = intake.frame().await {
        if let Some(data) = frame?.data_ref() {
            check_length(body.len() + data.len())?;
            body.extend_from_slice(data);
        }
    }
    Ok(body.freeze())
}

/// Reads on while the refusal is sent. Most clients send all of a body before they read, and would otherwise see only a
/// broken connection.
pub fn discard(mut incoming: Incoming, at_most: Duration) {
    let drain = async move { while let Ok(Some(Ok(_))) = timeout(DISCARD_PATIENCE, incoming.frame()).await {} };
    tokio::spawn(timeout(at_most, drain));
}

fn gunzip(packed: &[u8], memory: &Reservation, cost: Cost) -> Result<Bytes, ApiError> {
    let (mut decoder, mut body) = (MultiGzDecoder::new(packed), Vec::new());
    loop {
        let read = decoder.by_ref().take(UNPACKED_AT_ONCE_BYTES).read_to_end(&mut body);
        match read.map_err(|error| ErrorKind::Parse.because(format!("the request body is not gzip: {error}")))? {
            0 => return Ok(body.into_boxed_slice().into()),
            read => check_length(body.len()).and_then(|()| memory.grow(cost.of(&body[body.len() - read..])))?,
        }
    }
}

fn check_length(length: usize) -> Result<(), ApiError> {
    if length <= MAX_REQUEST_BYTES {
        return Ok(());
    }
    let limit = units::format_bytes(MAX_REQUEST_BYTES as u64);
    Err(ErrorKind::TooLarge.because(format!("the request body is larger than the limit of [{limit}]")))
}

fn check_media_type(headers: &HeaderMap) -> Result<(), ApiError> {
    let given = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let media_type = given.split(';').next().unwrap_or_default().trim();
    if MEDIA_TYPES.iter().any(|known| known.eq_ignore_ascii_case(media_type)) {
        return Ok(());
    }
    Err(ErrorKind::MediaType.because(format!("Content-Type header [{given}] is not supported: send application/json")))
}

/// Parses JSON into a type whose `deny_unknown_fields` refuses, by name, any key that would not be honoured.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, ApiError> {
    // Serde would also take a struct's fields from an array.
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(ErrorKind::MalformedJson.because("expected a JSON object"));
    }
    sized(json.len(), || serde_json::from_slice(json)).map_err(|error| {
        let kind = if error.classify() == Category::Data { ErrorKind::Parse } else { ErrorKind::MalformedJson };
        kind.because(describe(&error))
    })
}

/// The same, for a part of a body that is already parsed.
pub fn from_value<T: DeserializeOwned>(json: Value) -> Result<T, ApiError> {
    serde_json::from_value(json).map_err(|error| ErrorKind::Parse.because(error.to_string()))
}

/// A string, or a number taken as the text in which it was written: clients send ids and versions either way.
pub struct Text<'a>(pub Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        match json.as_bytes() {
            [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => Ok(Self(json[1..json.len() - 1].into())),
            [b'"', ..] => serde_json::from_str(json).map(|text: String| Self(text.into())).map_err(D::Error::custom),
            [b'{' | b'[', ..] => Err(D::Error::custom("expected a string or a number")),
            _ => Ok(Self(json.into())),
        }
    }
}

impl Text<'_> {
    pub fn owned(self) -> String {
        self.0.into_owned()
    }
}

pub fn number<T: FromStr>(name: &str, text: Option<Text>) -> Result<Option<T>, ApiError> {
    text.map(|Text(text)| params::number(name, &text)).transpose()
}
