//! A cursor over one term's postings, by document or by block.

use std::ops::Range;

use bitpacking::{BitPacker, BitPacker4x};
use skerry_model::mapping::IndexOptions;
use skerry_storage::codec::take_varint;

use super::impacts::{self, Impact};
use super::positions::PositionsReader;
use super::{BLOCK_DOCS, packed_bytes};
use crate::segment::{DocId, END, Norms};

/// A seek compares this many documents at once.
const STRIDE: usize = 16;

/// It starts at the first document and only moves forward, until it is at [`END`]. Deleted documents are included.
#[derive(Clone)]
pub struct Postings<'a> {
    doc_freq: u32,
    skips: Skips<'a>,
    blocks: &'a [u8],
    norms: Option<&'a Norms>,
    packer: BitPacker4x,

    block: usize,
    /// Padded with [`END`] after the first `len`.
    docs: [DocId; BLOCK_DOCS + STRIDE],
    freqs: [u32; BLOCK_DOCS],
    len: usize,
    cursor: usize,
    /// The block's frequencies and their width, until they are first needed.
    packed_freqs: Option<(&'a [u8], u8)>,
    /// A place in the block at or before the cursor, and how many positions the block has before it.
    counted: (usize, u64),

    positions: Option<PositionsReader<'a>>,
}

/// All empty if the term has less than one full block.
#[derive(Clone, Copy, Default)]
struct Skips<'a> {
    last_docs: &'a [[u8; 4]],
    offsets: &'a [[u8; 4]],
    first_positions: &'a [[u8; 8]],
    impact_ends: &'a [[u8; 4]],
    impacts: &'a [Impact],
}

impl<'a> Skips<'a> {
    fn take(input: &mut &'a [u8], blocks: usize, options: IndexOptions) -> Self {
        let (last_docs, offsets) = (take_table(input, blocks), take_table(input, blocks));
        let first_positions = take_table(input, if options == IndexOptions::Positions { blocks } else { 0 });
        let impact_ends = take_table(input, if options >= IndexOptions::Freqs { blocks + 1 } else { 0 });
        let impacts = take_table(input, impact_ends.last().map_or(0, |&end| u32::from_le_bytes(end) as usize));
        Self { last_docs, offsets, first_positions, impact_ends, impacts }
    }

    /// The run after the last block's is the whole term's.
    #[inline]
    fn impacts(&self, run: usize) -> &'a [Impact] {
        if self.impact_ends.is_empty() {
            return &[[1, 1]];
        }
        let end = |run: usize| u32::from_le_bytes(self.impact_ends[run]) as usize;
        &self.impacts[run.checked_sub(1).map_or(0, end)..end(run)]
    }
}

fn take_table<'a, const N: usize>(input: &mut &'a [u8], entries: usize) -> &'a [[u8; N]] {
    input.split_off(..entries * N).unwrap_or_default().as_chunks().0
}

#[inline]
fn take_number(input: &mut &[u8]) -> u32 {
    take_varint(input).unwrap_or(0) as u32
}

/// Documents fit signed numbers, which every processor compares many at a time.
#[inline]
fn count_below(docs: &[DocId], target: DocId) -> usize {
    let target = target.min(END).cast_signed();
    docs.iter().map(|doc| u32::from(doc.cast_signed() < target)).sum::<u32>() as usize
}

impl<'a> Postings<'a> {
    pub(crate) fn open(mut bytes: &'a [u8], options: IndexOptions, norms: Option<&'a Norms>) -> Self {
        let input = &mut bytes;
        let doc_freq = take_number(input);
        let positions = (options == IndexOptions::Positions).then(|| {
            let length = take_number(input) as usize;
            PositionsReader::new(&input[input.len() - length..])
        });
        let blocks = (doc_freq as usize).div_ceil(BLOCK_DOCS);
        let skips =
            if doc_freq as usize >= BLOCK_DOCS { Skips::take(input, blocks, options) } else { Skips::default() };
        let mut postings = Self {
            doc_freq,
            skips,
            blocks: input,
            norms,
            packer: BitPacker4x::new(),
            block: 0,
            docs: [END; _],
            freqs: [1; _],
            len: 0,
            cursor: 0,
            packed_freqs: None,
            counted: (0, 0),
            positions,
        };
        postings.load(0);
        postings
    }

    #[inline]
    pub fn doc_freq(&self) -> u32 {
        self.doc_freq
    }

    #[inline]
    pub fn doc(&self) -> DocId {
        self.docs[self.cursor % BLOCK_DOCS]
    }

    /// How often the current document has the term, or 1 if the field does not record that.
    #[inline]
    pub fn freq(&mut self) -> u32 {
        self.unpack_freqs();
        self.freqs[self.cursor % BLOCK_DOCS]
    }

    #[inline]
    pub fn advance(&mut self) -> DocId {
        self.advance_by(1)
    }

    /// Moves past some of [`Self::docs`], and into the next block if that is all of them.
    #[inline]
    pub fn advance_by(&mut self, count: usize) -> DocId {
        self.cursor += count;
        if self.cursor >= self.len { self.next_block() } else { self.doc() }
    }

    pub fn next_block(&mut self) -> DocId {
        self.load(self.block + 1);
        self.doc()
    }

    /// Moves to the first document at or after a target, which may be the current one.
    #[inline(always)]
    pub fn seek(&mut self, target: DocId) -> DocId {
        if self.doc() >= target {
            return self.doc();
        }
        let ahead = &self.docs[self.cursor % BLOCK_DOCS..][..STRIDE];
        if ahead[STRIDE - 1] >= target {
            // Words that mostly come together move in step, which a branch predicts and a count has to wait for.
            self.cursor += if ahead[1] >= target { 1 } else { count_below(ahead, target) };
            if self.cursor < self.len {
                return self.doc();
            }
        }
        self.leap(target)
    }

    fn leap(&mut self, target: DocId) -> DocId {
        if self.len > 0 && self.docs[(self.len - 1) % BLOCK_DOCS] < target {
            self.load(self.block_of(target));
        }
        if self.len == 0 {
            self.cursor = 0;
            return END;
        }
        let strides = self.docs[..BLOCK_DOCS].as_chunks::<STRIDE>().0;
        let stride = strides[..strides.len() - 1].iter().filter(|stride| stride[STRIDE - 1] < target).count();
        self.cursor = stride * STRIDE + count_below(&strides[stride], target);
        self.doc()
    }

    /// The current block's documents, from the current one on. Empty only at the end.
    #[inline]
    pub fn docs(&self) -> &[DocId] {
        &self.docs[self.cursor..self.len]
    }

    /// [`Self::docs`], and the frequency in each.
    #[inline]
    pub fn docs_and_freqs(&mut self) -> (&[DocId], &[u32]) {
        self.unpack_freqs();
        (self.docs(), &self.freqs[self.cursor..self.len])
    }

    /// Replaces `out` with the term's positions in the current document, or with nothing if the field has none.
    pub fn positions(&mut self, out: &mut Vec<u32>) {
        let range = self.position_range(1);
        let mut position = 0;
        let mut add = |delta: &u32| {
            position += delta;
            position
        };
        out.clear();
        let Some(reader) = &mut self.positions else { return };
        match reader.in_one_block(range.clone()) {
            Some(&[only]) => return out.push(only),
            Some(deltas) => return out.extend(deltas.iter().map(add)),
            None => {}
        }
        out.resize(range.len(), 0);
        reader.read(range.start, out);
        out.iter_mut().for_each(|delta| *delta = add(delta));
    }

    /// Replaces `out` with the encoded positions of the first few of [`Self::docs`].
    pub(crate) fn position_deltas(&mut self, docs: usize, out: &mut Vec<u32>) {
        let range = self.position_range(docs);
        let Some(reader) = &mut self.positions else { return out.clear() };
        out.resize(range.len(), 0);
        reader.read(range.start, out);
    }

    /// Where the positions of the first few of [`Self::docs`] lie among the term's.
    #[inline(always)]
    fn position_range(&mut self, docs: usize) -> Range<usize> {
        if self.len == 0 {
            return 0..0;
        }
        self.unpack_freqs();
        let count = |docs: Range<usize>| match self.freqs[docs] {
            [only] => u64::from(only),
            ref freqs => freqs.iter().map(|&freq| u64::from(freq)).sum(),
        };
        self.counted = (self.cursor, self.counted.1 + count(self.counted.0..self.cursor));
        let block_start = self.skips.first_positions.get(self.block).map_or(0, |&first| u64::from_le_bytes(first));
        let start = (block_start + self.counted.1) as usize;
        start..start + count(self.cursor..self.cursor + docs) as usize
    }

    #[inline]
    pub fn block_count(&self) -> usize {
        (self.doc_freq as usize).div_ceil(BLOCK_DOCS)
    }

    /// The current block's number, which is [`Self::block_count`] at the end.
    #[inline]
    pub fn block(&self) -> usize {
        self.block
    }

    /// The block that [`Self::seek`] would stop in, found without unpacking any.
    pub fn block_of(&self, target: DocId) -> usize {
        if self.skips.last_docs.is_empty() {
            return usize::from(self.len == 0 || self.docs[self.len - 1] < target);
        }
        let (ahead, is_before) =
            (&self.skips.last_docs[self.block..], |&last: &[u8; 4]| u32::from_le_bytes(last) < target);
        let mut reach = 2;
        while ahead.get(reach).is_some_and(is_before) {
            reach *= 4;
        }
        self.block + ahead[..reach.min(ahead.len())].partition_point(is_before)
    }

    /// The last document of the current block or a later one, or [`END`] past the last block.
    #[inline]
    pub fn block_last_doc(&self, block: usize) -> DocId {
        match self.skips.last_docs.get(block) {
            Some(&last) => u32::from_le_bytes(last),
            None if block == self.block && self.len > 0 => self.docs[self.len - 1],
            None => END,
        }
    }

    /// A bound on `score(freq, norm)` over the current block or a later one, or 0 past the last block. The function
    /// must not fall as the frequency rises, nor rise with the norm. A field without norms has 1 for each.
    #[inline]
    pub fn block_max_score(&self, block: usize, score: impl Fn(u32, u8) -> f32) -> f32 {
        if block >= self.block_count() {
            return 0.0;
        }
        if !self.skips.last_docs.is_empty() {
            return impacts::max_score(self.skips.impacts(block), score);
        }
        let norm = |doc| self.norms.map_or(1, |norms| norms.get(doc));
        self.docs[..self.len].iter().zip(&self.freqs).map(|(&doc, &freq)| score(freq, norm(doc))).fold(0.0, f32::max)
    }

    /// As [`Self::block_max_score`], over all the blocks that are left.
    pub fn max_score(&self, score: impl Fn(u32, u8) -> f32) -> f32 {
        match self.skips.last_docs.len() {
            0 => self.block_max_score(0, score),
            blocks => impacts::max_score(self.skips.impacts(blocks), score),
        }
    }

    fn load(&mut self, block: usize) {
        self.block = block.min(self.block_count());
        self.len = (self.doc_freq as usize).saturating_sub(block * BLOCK_DOCS).min(BLOCK_DOCS);
        (self.cursor, self.counted, self.packed_freqs) = (0, (0, 0), None);
        if self.len == 0 {
            self.docs[0] = END;
            return;
        }
        let previous = block.checked_sub(1).map(|before| u32::from_le_bytes(self.skips.last_docs[before]));
        let offset = self.skips.offsets.get(block).map_or(0, |&offset| u32::from_le_bytes(offset));
        let bytes = &self.blocks[offset as usize..];
        if self.len < BLOCK_DOCS {
            return self.load_short_block(previous.unwrap_or(0), bytes);
        }
        let (doc_bits, freq_bits, packed) = (bytes[0], bytes[1], &bytes[2..]);
        self.packer.decompress_strictly_sorted(previous, packed, &mut self.docs[..BLOCK_DOCS], doc_bits);
        self.packed_freqs = Some((&packed[packed_bytes(doc_bits)..], freq_bits));
    }

    fn load_short_block(&mut self, mut previous: DocId, mut bytes: &[u8]) {
        for (doc, freq) in self.docs[..self.len].iter_mut().zip(&mut self.freqs) {
            let code = take_number(&mut bytes);
            previous += code >> 1;
            (*doc, *freq) = (previous, if code & 1 == 1 { 1 } else { take_number(&mut bytes) });
        }
        self.docs[self.len..].fill(END);
    }

    #[inline]
    fn unpack_freqs(&mut self) {
        if let Some((packed, bits)) = self.packed_freqs {
            self.packed_freqs = None;
            self.packer.decompress(packed, &mut self.freqs, bits);
            self.freqs.iter_mut().for_each(|freq| *freq += 1);
        }
    }
}
