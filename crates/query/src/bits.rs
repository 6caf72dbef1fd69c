//! A set of documents, as one bit for each.

use skerry_engine::Postings;

use crate::scorer::{Doc, END, Window};

#[derive(Clone, Debug, Default)]
pub struct Bits(Vec<u64>);

impl Bits {
    pub fn new(capacity: Doc) -> Self {
        Self(vec![0; capacity.div_ceil(64) as usize])
    }

    #[inline]
    pub fn insert(&mut self, doc: Doc) {
        self.0[doc as usize / 64] |= 1 << (doc % 64);
    }

    /// Adds documents that ascend strictly.
    pub fn insert_all(&mut self, docs: &[Doc]) {
        match Window::filled_by(docs) {
            Some(window) => word_masks(window).for_each(|(word, mask)| self.0[word] |= mask),
            None => docs.iter().for_each(|&doc| self.insert(doc)),
        }
    }

    #[inline]
    pub fn contains(&self, doc: Doc) -> bool {
        has_bit(&self.0, doc)
    }

    pub fn size_bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }

    pub fn count(&self, window: Window) -> u32 {
        count_bits(&self.0, window)
    }

    /// Empties the set, and counts the members that were also in `mask`, if there is one.
    pub fn drain_count(&mut self, mask: Option<&[u64]>) -> u32 {
        let words = self.0.iter_mut().map(std::mem::take);
        match mask {
            Some(mask) => words.zip(mask).map(|(bits, mask)| (bits & mask).count_ones()).sum(),
            None => words.map(u64::count_ones).sum(),
        }
    }

    /// Moves postings on to `end`, adding their documents less `base`.
    pub fn insert_postings(&mut self, postings: &mut Postings, base: Doc, end: Doc) {
        while postings.doc() < end {
            let count = postings.docs().partition_point(|&doc| doc < end);
            postings.docs()[..count].iter().for_each(|doc| self.insert(doc - base));
            postings.advance_by(count);
        }
    }

    pub fn first_from(&self, from: Doc) -> Doc {
        let rest = Window { start: from, end: from.max(self.0.len() as Doc * 64) };
        let found = word_masks(rest).map(|(word, mask)| (word, self.0[word] & mask)).find(|&(_, bits)| bits != 0);
        found.map_or(END, |(word, bits)| word as Doc * 64 + bits.trailing_zeros())
    }

    pub fn append_to(&self, window: Window, out: &mut Vec<Doc>) {
        word_masks(window).for_each(|(word, mask)| append_bits(self.0[word] & mask, word as Doc * 64, out));
    }

    /// Empties the set into `out`, adding `base` to each member.
    pub fn drain_into(&mut self, base: Doc, out: &mut Vec<Doc>) {
        for (word, bits) in self.0.iter_mut().enumerate() {
            append_bits(std::mem::take(bits), base + word as Doc * 64, out);
        }
    }
}

pub fn count_bits(words: &[u64], window: Window) -> u32 {
    word_masks(window).map(|(word, mask)| (words[word] & mask).count_ones()).sum()
}

#[inline]
pub fn has_bit(words: &[u64], doc: Doc) -> bool {
    words[doc as usize / 64] >> (doc % 64) & 1 == 1
}

#[inline]
fn append_bits(mut bits: u64, base: Doc, out: &mut Vec<Doc>) {
    if bits == u64::MAX {
        return out.extend(base..base + 64);
    }
    while bits != 0 {
        out.push(base + bits.trailing_zeros());
        bits &= bits - 1;
    }
}

/// The words that a window touches, each with the bits that are inside it.
fn word_masks(window: Window) -> impl Iterator<Item = (usize, u64)> {
    let end_word = if window.start < window.end { window.end.div_ceil(64) } else { 0 };
    (window.start / 64..end_word).map(move |word| {
        let (below, above) = (window.start.saturating_sub(word * 64), (word * 64 + 64).saturating_sub(window.end));
        (word as usize, (u64::MAX << below) & (u64::MAX >> above))
    })
}
