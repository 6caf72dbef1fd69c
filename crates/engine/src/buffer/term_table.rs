//! Numbers a field's terms in the order in which they first appear.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

const HEAD_BYTES: usize = 8;
/// Fewer terms than this, or terms that agree for longer, are sorted by comparing them whole.
const MIN_RESORTED_TERMS: usize = 8;
const MAX_RESORTED_BYTES: usize = 256;

#[derive(Default)]
pub struct TermTable {
    entries: HashTable<Entry>,
    hasher: RandomState,
    terms: Terms,
}

/// Most words fit in `head`, so finding or sorting them touches no other memory.
#[derive(Clone, Copy)]
struct Entry {
    head: u64,
    length: u32,
    number: u32,
}

#[derive(Default)]
struct Terms {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Terms {
    #[inline]
    fn get(&self, entry: &Entry) -> &[u8] {
        &self.bytes[self.starts[entry.number as usize]..][..entry.length as usize]
    }
}

impl TermTable {
    pub fn len(&self) -> usize {
        self.terms.starts.len()
    }

    pub fn bytes(&self) -> usize {
        self.terms.bytes.len() + self.len() * (2 * size_of::<Entry>() + size_of::<usize>())
    }

    #[inline]
    pub fn intern(&mut self, term: &[u8]) -> u32 {
        let (head, length) = (head(term), term.len() as u32);
        let hash = hash(&self.hasher, head, term);
        let is_term = |entry: &Entry| {
            entry.head == head && entry.length == length && (term.len() <= HEAD_BYTES || self.terms.get(entry) == term)
        };
        match self.entries.find(hash, is_term) {
            Some(entry) => entry.number,
            None => self.insert(hash, Entry { head, length, number: self.len() as u32 }, term),
        }
    }

    fn insert(&mut self, term_hash: u64, entry: Entry, term: &[u8]) -> u32 {
        self.terms.starts.push(self.terms.bytes.len());
        self.terms.bytes.extend_from_slice(term);
        self.entries.insert_unique(term_hash, entry, |entry| hash(&self.hasher, entry.head, self.terms.get(entry)));
        entry.number
    }

    /// Each term's number and bytes, in the order of the bytes.
    pub fn sorted(&self) -> Vec<(u32, &[u8])> {
        let mut entries: Vec<Entry> = self.entries.iter().copied().collect();
        self.sort(&mut entries, 0);
        entries.iter().map(|entry| (entry.number, self.terms.get(entry))).collect()
    }

    /// Sorts entries whose terms agree up to `start`, and whose heads hold the bytes from there. Taking eight bytes at
    /// a time reads each term once for each step, however many terms share a long prefix, as URLs do.
    fn sort(&self, entries: &mut [Entry], start: usize) {
        entries.sort_unstable_by_key(|entry| entry.head.swap_bytes());
        let next = start + HEAD_BYTES;
        for same_head in entries.chunk_by_mut(|a, b| a.head == b.head).filter(|run| run.len() > 1) {
            if same_head.len() < MIN_RESORTED_TERMS || next >= MAX_RESORTED_BYTES {
                same_head.sort_unstable_by_key(|entry| self.terms.get(entry));
                continue;
            }
            same_head.iter_mut().for_each(|entry| entry.head = head(self.terms.get(entry).get(next..).unwrap_or(&[])));
            self.sort(same_head, next);
        }
    }
}

#[inline]
fn hash(state: &RandomState, head: u64, term: &[u8]) -> u64 {
    let mut hasher = state.build_hasher();
    if term.len() <= HEAD_BYTES {
        hasher.write_u64(head);
    } else {
        hasher.write(term);
    }
    hasher.finish()
}

/// The first eight bytes, padded with zeros, as a little-endian number. Overlapping loads avoid a loop.
#[inline]
fn head(term: &[u8]) -> u64 {
    if let Some(&bytes) = term.first_chunk() {
        return u64::from_le_bytes(bytes);
    }
    if let (Some(&first), Some(&last)) = (term.first_chunk(), term.last_chunk()) {
        return u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (term.len() - 4));
    }
    let byte = |index: usize| term.get(index).map_or(0, |&byte| u64::from(byte) << (8 * index));
    byte(0) | byte(term.len() / 2) | byte(term.len().saturating_sub(1))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn terms_that_differ_only_in_length_or_late_bytes_are_told_apart_and_sorted() {
        let (mut rng, mut table, mut expected) = (fastrand::Rng::with_seed(1), TermTable::default(), BTreeMap::new());
        for _ in 0..20_000 {
            let term: Vec<u8> = (0..rng.usize(..30)).map(|_| if rng.u8(..8) == 0 { 200 } else { 0 }).collect();
            let (number, next) = (table.intern(&term), expected.len() as u32);
            assert_eq!(number, *expected.entry(term).or_insert(next));
        }
        assert!(table.sorted().into_iter().eq(expected.iter().map(|(term, &number)| (number, &term[..]))));
    }
}
