//! Encodes the postings of a field's terms, one term at a time.

use std::io::{self, Write};

use bitpacking::{BitPacker, BitPacker4x};
use skerry_model::mapping::IndexOptions;
use skerry_storage::codec::put_varint;

use super::impacts::{Impact, Impacts};
use super::positions::PositionsWriter;
use super::{BLOCK_DOCS, packed_bytes};
use crate::segment::{DocId, Norms};

pub struct PostingsWriter<'a> {
    has_freqs: bool,
    norms: Option<&'a Norms>,
    packer: BitPacker4x,
    positions: Option<PositionsWriter>,
    total_tokens: u64,

    // The block being filled.
    docs: [DocId; BLOCK_DOCS],
    freqs: [u32; BLOCK_DOCS],
    filled: usize,

    // The term so far.
    skips: Vec<Skip>,
    blocks: Vec<u8>,
    impacts: Vec<Impact>,
    tokens: u64,

    header: Vec<u8>,
    frontier: Impacts,
}

struct Skip {
    last_doc: DocId,
    offset: u32,
    first_position: u64,
    impacts_end: u32,
}

impl<'a> PostingsWriter<'a> {
    pub fn new(options: IndexOptions, norms: Option<&'a Norms>) -> Self {
        Self {
            has_freqs: options >= IndexOptions::Freqs,
            norms,
            packer: BitPacker4x::new(),
            positions: (options == IndexOptions::Positions).then(PositionsWriter::default),
            total_tokens: 0,
            docs: [0; _],
            freqs: [0; _],
            filled: 0,
            skips: Vec::new(),
            blocks: Vec::new(),
            impacts: Vec::new(),
            tokens: 0,
            header: Vec::new(),
            frontier: Impacts::default(),
        }
    }

    /// Whether the current term has no documents.
    pub fn is_empty(&self) -> bool {
        self.filled == 0 && self.skips.is_empty()
    }

    /// Of all finished terms.
    pub fn total_tokens(&self) -> u64 {
        self.total_tokens
    }

    #[inline]
    pub fn add_doc(&mut self, doc: DocId, freq: u32) {
        (self.docs[self.filled], self.freqs[self.filled]) = (doc, freq);
        self.filled += 1;
        if self.filled == BLOCK_DOCS {
            self.close_block();
        }
    }

    #[inline]
    pub fn add_position_deltas(&mut self, deltas: &[u32]) {
        if let Some(positions) = &mut self.positions {
            positions.add(deltas);
        }
    }

    pub fn finish_term(&mut self, out: &mut impl Write) -> io::Result<()> {
        self.header.clear();
        put_varint(&mut self.header, (self.skips.len() * BLOCK_DOCS + self.filled) as u64);
        if self.filled > 0 {
            self.close_block();
        }
        if let Some(positions) = &mut self.positions {
            let start = self.blocks.len();
            positions.drain_into(&mut self.blocks);
            put_varint(&mut self.header, (self.blocks.len() - start) as u64);
        }
        if !self.skips.is_empty() {
            self.put_skips();
        }
        out.write_all(&self.header)?;
        out.write_all(&self.blocks)?;
        self.blocks.clear();
        self.total_tokens += std::mem::take(&mut self.tokens);
        Ok(())
    }

    fn close_block(&mut self) {
        let (count, previous) = (self.filled, self.skips.last().map(|skip| skip.last_doc));
        if count == BLOCK_DOCS || previous.is_some() {
            self.note_skip();
        }
        let freqs = self.freqs[..count].iter();
        self.tokens += if self.has_freqs { freqs.map(|&freq| u64::from(freq)).sum() } else { count as u64 };
        if count == BLOCK_DOCS {
            self.pack_block(previous);
        } else {
            self.put_short_block(previous);
        }
        self.filled = 0;
    }

    fn note_skip(&mut self) {
        if self.has_freqs {
            for (&doc, &freq) in self.docs[..self.filled].iter().zip(&self.freqs) {
                self.frontier.add(freq, self.norms.map_or(1, |norms| norms.get(doc)));
            }
            self.frontier.drain_into(&mut self.impacts);
        }
        self.skips.push(Skip {
            last_doc: self.docs[self.filled - 1],
            offset: self.blocks.len() as u32,
            first_position: self.tokens,
            impacts_end: self.impacts.len() as u32,
        });
    }

    fn pack_block(&mut self, previous: Option<DocId>) {
        let mut packed = [0; BLOCK_DOCS * size_of::<u32>()];
        let doc_bits = self.packer.num_bits_strictly_sorted(previous, &self.docs);
        let extra_freqs = self.has_freqs.then(|| self.freqs.map(|freq| freq - 1));
        let freq_bits = extra_freqs.as_ref().map_or(0, |extra| self.packer.num_bits(extra));
        self.blocks.extend([doc_bits, freq_bits]);
        self.packer.compress_strictly_sorted(previous, &self.docs, &mut packed, doc_bits);
        self.blocks.extend_from_slice(&packed[..packed_bytes(doc_bits)]);
        if let Some(extra) = &extra_freqs {
            self.packer.compress(extra, &mut packed, freq_bits);
            self.blocks.extend_from_slice(&packed[..packed_bytes(freq_bits)]);
        }
    }

    fn put_short_block(&mut self, previous: Option<DocId>) {
        let mut previous = previous.unwrap_or(0);
        for (&doc, &freq) in self.docs[..self.filled].iter().zip(&self.freqs) {
            let is_single = freq == 1 || !self.has_freqs;
            put_varint(&mut self.blocks, u64::from(doc - previous) << 1 | u64::from(is_single));
            if !is_single {
                put_varint(&mut self.blocks, freq.into());
            }
            previous = doc;
        }
    }

    fn put_skips(&mut self) {
        let Self { header, skips, impacts, frontier, .. } = self;
        header.extend(skips.iter().flat_map(|skip| skip.last_doc.to_le_bytes()));
        header.extend(skips.iter().flat_map(|skip| skip.offset.to_le_bytes()));
        if self.positions.is_some() {
            header.extend(skips.iter().flat_map(|skip| skip.first_position.to_le_bytes()));
        }
        if self.has_freqs {
            impacts.iter().for_each(|&[freq, norm]| frontier.add(freq.into(), norm));
            frontier.drain_into(impacts);
            let ends = skips.iter().map(|skip| skip.impacts_end).chain([impacts.len() as u32]);
            header.extend(ends.flat_map(u32::to_le_bytes));
            header.extend_from_slice(impacts.as_flattened());
        }
        skips.clear();
        impacts.clear();
    }
}
