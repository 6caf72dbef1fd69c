//! One file of the log, and where its entries lie.

use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use skerry_model::Position;
use skerry_model::log::{LogEntry, TermHistory};

use super::format::{HEADER_BYTES, Header, Record};
use crate::{AtPath, Error, File, Result};

/// Reads begin at remembered offsets, about this far apart.
const CHUNK_BYTES: u64 = 32 << 10;

pub struct LogFile {
    pub number: u64,
    pub path: PathBuf,
    pub header: Header,
    /// The first position of each chunk, and its offset.
    chunks: Vec<(Position, u64)>,
    /// The offset after the last entry.
    pub end: u64,
}

impl LogFile {
    pub fn new(directory: &Path, number: u64, header: Header) -> Self {
        Self { number, path: Self::path(directory, number), header, chunks: Vec::new(), end: HEADER_BYTES as u64 }
    }

    pub fn path(directory: &Path, number: u64) -> PathBuf {
        directory.join(format!("{number:016x}.log"))
    }

    pub fn number_of(name: &str) -> Option<u64> {
        u64::from_str_radix(name.strip_suffix(".log")?, 16).ok()
    }

    pub fn note_entry(&mut self, position: Position, offsets: Range<u64>) {
        if self.chunks.last().is_none_or(|&(_, start)| offsets.start - start >= CHUNK_BYTES) {
            self.chunks.push((position, offsets.start));
        }
        self.end = offsets.end;
    }

    /// Notes every entry up to the first record that is not whole, which must lie past all that was synced.
    pub fn scan(&mut self, contents: &Bytes, history: &mut TermHistory) -> Result<()> {
        if self.header.base != history.last() {
            return Err(Error::damaged(&self.path, "the entries before it are missing"));
        }
        let mut offset = HEADER_BYTES;
        while let Some((record, next)) = self.header.record_at(&self.path, contents, offset)? {
            if let Record::Entry(LogEntry { point, .. }) = record {
                if point.position != history.last().position.next() {
                    return Err(Error::damaged(&self.path, format!("entry {} is out of order", point.position)));
                }
                history.push(point);
                self.note_entry(point.position, offset as u64..next as u64);
            }
            offset = next;
        }
        if self.header.synced_offset(&contents[offset..]) > offset as u64 {
            return Err(self.bad_record(offset as u64));
        }
        Ok(())
    }

    /// The entries from a position in this file to the end of its chunk, each with its offset.
    pub fn read_chunk(&self, file: &dyn File, from: Position) -> Result<Vec<(u64, LogEntry)>> {
        let following = self.chunks.partition_point(|&(first, _)| first <= from);
        let &(_, start) = self.chunks[..following].last().ok_or(Error::OutOfRange(from))?;
        let end = self.chunks.get(following).map_or(self.end, |&(_, offset)| offset);
        let mut bytes = vec![0; (end - start) as usize];
        file.read_at(start, &mut bytes).at(&self.path)?;
        let (bytes, mut offset, mut entries) = (Bytes::from(bytes), 0, Vec::new());
        while offset < bytes.len() {
            let record_start = start + offset as u64;
            let found = self.header.record_at(&self.path, &bytes, offset)?;
            let (record, next) = found.ok_or_else(|| self.bad_record(record_start))?;
            match record {
                Record::Entry(entry) if entry.point.position >= from => entries.push((record_start, entry)),
                _ => {}
            }
            offset = next;
        }
        if entries.is_empty() { Err(Error::OutOfRange(from)) } else { Ok(entries) }
    }

    pub fn forget_from(&mut self, offset: u64) {
        self.chunks.retain(|&(_, start)| start < offset);
        self.end = offset;
    }

    fn bad_record(&self, offset: u64) -> Error {
        Error::damaged(&self.path, format!("the record at byte {offset} has a wrong checksum"))
    }
}
