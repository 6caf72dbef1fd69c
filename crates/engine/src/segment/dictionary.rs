//! A sorted list of terms, each with the place of its postings.
//!
//! ```text
//! blocks     16 terms each: where the first one's postings start, and then for each term
//!              how many bytes it keeps of the one before, and how many it adds    one byte, or 0xff and two varints
//!              the bytes that it adds
//!              the length of its postings                                         varint
//! heads      for each block: the first 8 bytes of its first term, and its offset  8 + 4 bytes
//! terms      how many there are                                                   8 bytes
//! ```

use std::cmp::Ordering;
use std::ops::Range;

use skerry_storage::codec::{put_varint, take_varint};
use skerry_storage::{AtPath, Result};
use tantivy::directory::OwnedBytes;

use crate::files::FileWriter;

const BLOCK_TERMS: u64 = 16;
const LONG_LENGTHS: u8 = 0xff;
/// A short suffix is copied as this many bytes, which is one instruction and not a call.
const COPIED_BYTES: usize = 16;

type Head = [u8; 12];

/// Sorts as the term does, unless two are equal.
fn first_bytes(term: &[u8]) -> u64 {
    term.iter().zip((0..8).rev()).fold(0, |bytes, (&byte, place)| bytes | u64::from(byte) << (8 * place))
}

#[inline]
fn common_length(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

pub struct DictionaryWriter {
    blocks: FileWriter,
    heads: Vec<u8>,
    count: u64,
    last: Vec<u8>,
    entry: Vec<u8>,
}

impl DictionaryWriter {
    pub fn new(scratch: FileWriter) -> Self {
        Self { blocks: scratch, heads: Vec::new(), count: 0, last: Vec::new(), entry: Vec::new() }
    }

    /// Terms must ascend, and their postings follow each other.
    pub fn add(&mut self, term: &[u8], postings: Range<u64>) -> Result<()> {
        self.entry.clear();
        if self.count.is_multiple_of(BLOCK_TERMS) {
            let offset = u32::try_from(self.blocks.position()).map_err(std::io::Error::other).at(self.blocks.path())?;
            self.heads.extend(first_bytes(term).to_le_bytes().into_iter().chain(offset.to_le_bytes()));
            put_varint(&mut self.entry, postings.start);
            self.last.clear();
        }
        let kept = common_length(&self.last, term);
        let added = &term[kept..];
        if kept < 15 && added.len() < 16 {
            self.entry.push((kept << 4 | added.len()) as u8);
        } else {
            self.entry.push(LONG_LENGTHS);
            [kept, added.len()].into_iter().for_each(|length| put_varint(&mut self.entry, length as u64));
        }
        self.entry.extend_from_slice(added);
        put_varint(&mut self.entry, postings.end - postings.start);
        term.clone_into(&mut self.last);
        self.count += 1;
        self.blocks.put(&self.entry)
    }

    pub fn finish(mut self, out: &mut FileWriter) -> Result<()> {
        [&self.blocks.contents()?[..], &self.heads, &self.count.to_le_bytes()].iter().try_for_each(|part| out.put(part))
    }
}

#[derive(Clone)]
pub struct Dictionary {
    blocks: OwnedBytes,
    heads: OwnedBytes,
    pub count: u64,
}

impl Dictionary {
    pub fn open(bytes: OwnedBytes) -> Option<Self> {
        let (body, &count) = bytes.split_last_chunk()?;
        let count = u64::from_le_bytes(count);
        let heads = body.len().checked_sub((count.div_ceil(BLOCK_TERMS) as usize).checked_mul(size_of::<Head>())?)?;
        Some(Self { blocks: bytes.slice(0..heads), heads: bytes.slice(heads..body.len()), count })
    }

    fn entries(&self) -> Entries<'_> {
        let (blocks, heads) = (&self.blocks[..], self.heads.as_chunks().0);
        Entries { blocks, heads, rest: blocks, next: 0, end: self.count, postings: 0..0 }
    }

    /// The term's ordinal and postings, or else the ordinal that it would have.
    pub fn find(&self, term: &[u8]) -> (u64, Option<Range<u64>>) {
        let mut entries = self.entries();
        match entries.seek(term, 0) {
            Some((_, order)) => (entries.next - 1, order.is_eq().then_some(entries.postings)),
            None => (self.count, None),
        }
    }

    /// It starts before the first of the ordinals.
    pub fn cursor(&self, ordinals: Range<u64>) -> Cursor<'_> {
        let entries = Entries { end: ordinals.end.min(self.count), ..self.entries() };
        let mut cursor = Cursor { entries, bytes: Vec::new(), length: 0, kept: 0 };
        cursor.skip_to(ordinals.start);
        cursor
    }
}

/// A term, as a change to the one before it.
#[derive(Clone, Copy)]
struct Entry<'a> {
    kept: usize,
    added: usize,
    /// The added bytes, and all that follows them in the dictionary.
    onward: &'a [u8],
}

#[derive(Clone)]
struct Entries<'a> {
    blocks: &'a [u8],
    heads: &'a [Head],
    rest: &'a [u8],
    /// The ordinals of the entry in `rest`, and of the first that is not to be read.
    next: u64,
    end: u64,
    /// Those of the entry that was last read.
    postings: Range<u64>,
}

impl<'a> Entries<'a> {
    #[inline(always)]
    fn read(&mut self) -> Option<Entry<'a>> {
        if self.next >= self.end {
            return None;
        }
        let rest = &mut self.rest;
        let start = if self.next.is_multiple_of(BLOCK_TERMS) { take_varint(rest)? } else { self.postings.end };
        let (kept, added) = match *rest.split_off_first()? {
            LONG_LENGTHS => (take_varint(rest)? as usize, take_varint(rest)? as usize),
            lengths => (usize::from(lengths >> 4), usize::from(lengths & 15)),
        };
        let onward = *rest;
        *rest = onward.get(added..)?;
        self.postings = start..start + take_varint(rest)?;
        self.next += 1;
        Some(Entry { kept, added, onward })
    }

    fn enter(&mut self, block: usize) {
        let [.., a, b, c, d] = self.heads[block];
        (self.rest, self.next) =
            (&self.blocks[u32::from_le_bytes([a, b, c, d]) as usize..], block as u64 * BLOCK_TERMS);
    }

    /// How many of the blocks from `first` on start at or before the target.
    fn blocks_up_to(&self, first: usize, target: &[u8]) -> usize {
        let (ahead, wanted) = (self.heads.get(first..).unwrap_or_default(), first_bytes(target));
        let is_reached = |head: &Head| {
            let [start @ .., _, _, _, _] = *head;
            let start = u64::from_le_bytes(start);
            if start != wanted {
                return start < wanted;
            }
            let mut block = Entries { heads: std::slice::from_ref(head), end: 1, ..self.clone() };
            block.enter(0);
            block.read().is_some_and(|entry| entry.onward[..entry.added] <= *target)
        };
        // A scan mostly leaps a short way.
        let mut reach = if first == 0 { ahead.len() } else { 0 };
        while ahead.get(reach).is_some_and(is_reached) {
            reach = reach * 4 + 2;
        }
        ahead[..reach.min(ahead.len())].partition_point(is_reached)
    }

    /// Reads on to the first term that is not less than a target, and tells how they compare. The bytes that it keeps
    /// are the target's. The last term that was read is less, and has `matched` bytes in common with the target.
    #[inline]
    fn seek(&mut self, target: &[u8], mut matched: usize) -> Option<(Entry<'a>, Ordering)> {
        let first = self.next.div_ceil(BLOCK_TERMS) as usize;
        if let passed @ 1.. = self.blocks_up_to(first, target) {
            self.enter(first + passed - 1);
        }
        // A copy can stay in registers.
        let mut entries = self.clone();
        let found = loop {
            let Some(entry) = entries.read() else { break None };
            // A term that keeps more still has the byte that made the last one less.
            if entry.kept <= matched {
                let (added, wanted) = (&entry.onward[..entry.added], &target[entry.kept..]);
                let common = common_length(added, wanted);
                match added.get(common).cmp(&wanted.get(common)) {
                    Ordering::Less => matched = entry.kept + common,
                    order => break Some((entry, order)),
                }
            }
        };
        *self = entries;
        found
    }
}

/// Moves forward through the terms.
pub struct Cursor<'a> {
    entries: Entries<'a>,
    /// The term is the first `length` of them.
    bytes: Vec<u8>,
    length: usize,
    kept: usize,
}

impl Cursor<'_> {
    #[inline]
    pub fn term(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    /// After a step: the term has at least this many bytes in common with the one before it.
    #[inline]
    pub fn kept(&self) -> usize {
        self.kept
    }

    #[inline]
    pub fn postings(&self) -> Range<u64> {
        self.entries.postings.clone()
    }

    #[inline(always)]
    fn apply(&mut self, Entry { kept, added, onward }: Entry) {
        (self.kept, self.length) = (kept, kept + added);
        if self.bytes.len() < self.length + COPIED_BYTES {
            self.bytes.resize(2 * (self.length + COPIED_BYTES), 0);
        }
        match onward.first_chunk::<COPIED_BYTES>().filter(|_| added <= COPIED_BYTES) {
            Some(chunk) => self.bytes[kept..kept + COPIED_BYTES].copy_from_slice(chunk),
            None => self.bytes[kept..kept + added].copy_from_slice(&onward[..added]),
        }
    }

    /// False at the end.
    #[inline(always)]
    pub fn step(&mut self) -> bool {
        self.entries.read().map(|entry| self.apply(entry)).is_some()
    }

    /// Moves to the first term that is not less than a target, which is greater than the current one.
    pub fn seek(&mut self, target: &[u8]) -> bool {
        let matched = common_length(self.term(), target);
        let Some((entry, _)) = self.entries.seek(target, matched) else { return false };
        self.apply(entry);
        (matched..entry.kept).for_each(|at| self.bytes[at] = target[at]);
        true
    }

    /// Makes the next step lead to an ordinal, unless that has been passed.
    pub fn skip_to(&mut self, ordinal: u64) {
        if ordinal >= self.entries.end {
            self.entries.next = self.entries.end;
        } else if ordinal / BLOCK_TERMS * BLOCK_TERMS > self.entries.next {
            self.entries.enter((ordinal / BLOCK_TERMS) as usize);
        }
        while self.entries.next < ordinal && self.step() {}
    }

    /// The term of an ordinal that is not before the current one.
    pub fn term_at(&mut self, ordinal: u64) -> Option<&[u8]> {
        self.skip_to(ordinal);
        let is_current = self.entries.next == ordinal + 1;
        (is_current || self.step()).then(|| self.term())
    }
}
