//! The bytes of a log file: a header, then records, then perhaps zeros.
//!
//! A record is the length of its body, the body's checksum, and the body, whose first byte is its kind.

use std::path::Path;

use bytes::Bytes;
use skerry_model::log::{Change, Content, LogEntry, LogPoint, Operation, Stamp};
use skerry_model::{MappingVersion, Position, SeqNo, Term};

use crate::codec::{put_text, put_varint, take_array, take_text, take_u32, take_u64, take_varint};
use crate::{Error, Result};

const MAGIC: [u8; 4] = *b"SKLG";
const FORMAT: u32 = 1;
pub const HEADER_BYTES: usize = 33;
const FRAME_BYTES: usize = 8;

const SYNCED: u8 = 1;
const TERM_MARKER: u8 = 2;
const SOURCE: u8 = 3;
const DELETED: u8 = 4;
const FOLLOWED: u8 = 5;
const SYNCED_BODY_BYTES: u32 = 9;

#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// The entry before this file's first.
    pub base: LogPoint,
    /// The log was reset here, and any older file is left over.
    pub starts_log: bool,
    /// Seeds the checksums, so that neither a document nor another file's bytes can pass for a record.
    pub salt: u32,
}

pub enum Record {
    Entry(LogEntry),
    /// Written after an fsync, to tell damage to what it covered from a write that was torn.
    Synced,
}

impl Header {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = [MAGIC, FORMAT.to_le_bytes(), self.salt.to_le_bytes()].concat();
        out.extend(self.base.term.0.to_le_bytes());
        out.extend(self.base.position.0.to_le_bytes());
        out.push(self.starts_log.into());
        out.extend(crc32fast::hash(&out).to_le_bytes());
        out
    }

    pub fn decode(path: &Path, contents: &[u8]) -> Result<Self> {
        let parse = || {
            let (mut input, checksum) = contents.get(..HEADER_BYTES)?.split_last_chunk()?;
            (crc32fast::hash(input) == u32::from_le_bytes(*checksum) && take_array(&mut input)? == MAGIC)
                .then_some(())?;
            let (format, salt) = (take_u32(&mut input)?, take_u32(&mut input)?);
            let base = LogPoint { term: Term(take_u64(&mut input)?), position: Position(take_u64(&mut input)?) };
            Some((format, Self { base, starts_log: input == [1], salt }))
        };
        let (format, header) = parse().ok_or_else(|| Error::damaged(path, "its header has a wrong checksum"))?;
        Error::check_format(path, format, FORMAT).map(|()| header)
    }

    pub fn put_entry(&self, out: &mut Vec<u8>, entry: &LogEntry) {
        self.put_record(out, |out| {
            out.push(match &entry.operation {
                Operation::TermMarker => TERM_MARKER,
                Operation::Change(Change { content: Content::Source { .. }, .. }) => SOURCE,
                Operation::Change(Change { content: Content::Deleted { .. }, .. }) => DELETED,
                Operation::Followed { .. } => FOLLOWED,
            });
            put_varint(out, entry.point.term.0);
            put_varint(out, entry.point.position.0);
            match &entry.operation {
                Operation::TermMarker => {}
                Operation::Change(change) => put_change(out, change),
                Operation::Followed { source, through } => {
                    put_varint(out, u64::from(*source));
                    put_varint(out, through.0);
                }
            }
        });
    }

    /// The record which says that the file is durable up to an offset.
    pub fn synced_record(&self, offset: u64) -> Vec<u8> {
        let mut out = Vec::new();
        self.put_record(&mut out, |out| out.extend([SYNCED].into_iter().chain(offset.to_le_bytes())));
        out
    }

    fn put_record(&self, out: &mut Vec<u8>, put_body: impl FnOnce(&mut Vec<u8>)) {
        let start = out.len();
        out.extend([0; FRAME_BYTES]);
        put_body(out);
        let (frame, body) = out[start..].split_at_mut(FRAME_BYTES);
        frame[..4].copy_from_slice(&(body.len() as u32).to_le_bytes());
        frame[4..].copy_from_slice(&self.checksum(body).to_le_bytes());
    }

    fn checksum(&self, body: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.salt);
        hasher.update(body);
        hasher.finalize()
    }

    /// The body of the record at the front, if it is whole.
    fn body<'a>(&self, mut input: &'a [u8]) -> Option<&'a [u8]> {
        let (length, checksum) = (take_u32(&mut input)?, take_u32(&mut input)?);
        input.get(..length as usize).filter(|body| !body.is_empty() && self.checksum(body) == checksum)
    }

    /// The record at an offset and the offset after it, or `None` if no whole record is there.
    pub fn record_at(&self, path: &Path, bytes: &Bytes, offset: usize) -> Result<Option<(Record, usize)>> {
        let Some(body) = self.body(&bytes[offset..]) else { return Ok(None) };
        // Later releases may add kinds without changing the layout of the file.
        Error::check_format(path, if body[0] > FOLLOWED { FORMAT + 1 } else { FORMAT }, FORMAT)?;
        let record = decode(bytes, body).ok_or_else(|| Error::damaged(path, "a record makes no sense"))?;
        Ok(Some((record, offset + FRAME_BYTES + body.len())))
    }

    /// The highest offset that any record in these bytes calls durable, even one that follows garbage.
    pub fn synced_offset(&self, bytes: &[u8]) -> u64 {
        let length = SYNCED_BODY_BYTES.to_le_bytes();
        let bodies = memchr::memmem::find_iter(bytes, &length).filter_map(|start| self.body(&bytes[start..]));
        bodies.filter_map(|body| take_u64(&mut body.strip_prefix(&[SYNCED])?)).max().unwrap_or(0)
    }
}

fn put_change(out: &mut Vec<u8>, change: &Change) {
    put_text(out, Some(&change.id));
    put_text(out, change.routing.as_deref());
    let Stamp { version, seq_no, primary_term } = change.stamp;
    for number in [version, seq_no.0, primary_term.0, change.replaces.into()] {
        put_varint(out, number);
    }
    match &change.content {
        Content::Deleted { at_ms } => put_varint(out, *at_ms),
        Content::Source { source, mapping_version } => {
            put_varint(out, mapping_version.0);
            out.extend_from_slice(source);
        }
    }
}

fn decode(owner: &Bytes, mut body: &[u8]) -> Option<Record> {
    let input = &mut body;
    let [kind] = take_array(input)?;
    if kind == SYNCED {
        return Some(Record::Synced);
    }
    let point = LogPoint { term: Term(take_varint(input)?), position: Position(take_varint(input)?) };
    if kind == TERM_MARKER {
        return Some(Record::Entry(LogEntry { point, operation: Operation::TermMarker }));
    }
    if kind == FOLLOWED {
        let (source, through) = (take_varint(input)?.try_into().ok()?, Position(take_varint(input)?));
        return Some(Record::Entry(LogEntry { point, operation: Operation::Followed { source, through } }));
    }
    let (id, routing) = (take_text(input)??.to_owned(), take_text(input)?.map(str::to_owned));
    let (version, seq_no, primary_term) = (take_varint(input)?, SeqNo(take_varint(input)?), Term(take_varint(input)?));
    let replaces = take_varint(input)? == 1;
    let content = match (kind, take_varint(input)?) {
        (DELETED, at_ms) => Content::Deleted { at_ms },
        (SOURCE, version) => {
            Content::Source { source: owner.slice_ref(input), mapping_version: MappingVersion(version) }
        }
        _ => return None,
    };
    let change = Change { id, routing, stamp: Stamp { version, seq_no, primary_term }, replaces, content };
    Some(Record::Entry(LogEntry { point, operation: Operation::Change(change) }))
}
