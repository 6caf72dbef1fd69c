//! One term's positions, each less the one before it in the same document.
//!
//! ```text
//! number of full blocks    varint
//! their widths in bits     one byte each
//! full blocks              128 packed numbers each
//! the rest                 varints
//! ```

use bitpacking::{BitPacker, BitPacker4x};
use skerry_storage::codec::{put_varint, take_varint};

use super::{BLOCK_DOCS, packed_bytes};

const BLOCK: usize = BLOCK_DOCS;

#[derive(Default)]
pub struct PositionsWriter {
    widths: Vec<u8>,
    packed: Vec<u8>,
    /// Less than a block, between calls.
    rest: Vec<u32>,
}

impl PositionsWriter {
    #[inline]
    pub fn add(&mut self, deltas: &[u32]) {
        self.rest.extend_from_slice(deltas);
        if self.rest.len() >= BLOCK {
            self.pack();
        }
    }

    fn pack(&mut self) {
        let (packer, mut packed) = (BitPacker4x::new(), [0; BLOCK * size_of::<u32>()]);
        for block in self.rest.as_chunks::<BLOCK>().0 {
            let width = packer.num_bits(block);
            let length = packer.compress(block, &mut packed, width);
            self.widths.push(width);
            self.packed.extend_from_slice(&packed[..length]);
        }
        self.rest.drain(..self.rest.len() / BLOCK * BLOCK);
    }

    /// Appends the term's positions, and starts afresh.
    #[inline]
    pub fn drain_into(&mut self, out: &mut Vec<u8>) {
        put_varint(out, self.widths.len() as u64);
        if !self.widths.is_empty() {
            out.append(&mut self.widths);
            out.append(&mut self.packed);
        }
        self.rest.drain(..).for_each(|delta| put_varint(out, delta.into()));
    }
}

/// It is quickest when each read starts at or after the last.
#[derive(Clone)]
pub struct PositionsReader<'a> {
    widths: &'a [u8],
    bytes: &'a [u8],
    /// A block, or just past the last one the rest, and where in `bytes` it starts.
    block: (usize, usize),
    /// How many numbers of the rest have been read, and the bytes that they took.
    in_rest: (usize, usize),
    /// The block that was last unpacked.
    unpacked: Option<(usize, Box<[u32; BLOCK]>)>,
}

impl<'a> PositionsReader<'a> {
    #[inline]
    pub fn new(mut bytes: &'a [u8]) -> Self {
        let blocks = take_varint(&mut bytes).unwrap_or(0) as usize;
        let widths = bytes.split_off(..blocks).unwrap_or_default();
        Self { widths, bytes, block: (0, 0), in_rest: (0, 0), unpacked: None }
    }

    /// Fills `out` with the numbers from an index on.
    pub fn read(&mut self, mut index: usize, mut out: &mut [u32]) {
        while index / BLOCK < self.widths.len() && !out.is_empty() {
            let from = &self.unpack(index / BLOCK)[index % BLOCK..];
            let count = from.len().min(out.len());
            out[..count].copy_from_slice(&from[..count]);
            (index, out) = (index + count, &mut out[count..]);
        }
        if !out.is_empty() {
            self.read_rest(index - self.widths.len() * BLOCK, out);
        }
    }

    /// Some numbers, without a copy, if they lie in one full block.
    #[inline]
    pub fn in_one_block(&mut self, range: std::ops::Range<usize>) -> Option<&[u32]> {
        let (block, start) = (range.start / BLOCK, range.start % BLOCK);
        (block < self.widths.len()).then(|| self.unpack(block).get(start..start + range.len()))?
    }

    #[inline]
    fn unpack(&mut self, block: usize) -> &[u32; BLOCK] {
        let bytes = self.unpacked.as_ref().is_none_or(|(held, _)| *held != block).then(|| self.bytes_of(block));
        let (held, numbers) = self.unpacked.get_or_insert_with(|| (block, Box::new([0; BLOCK])));
        if let Some(bytes) = bytes {
            *held = block;
            BitPacker4x::new().decompress(bytes, &mut numbers[..], self.widths[block]);
        }
        numbers
    }

    fn read_rest(&mut self, index: usize, out: &mut [u32]) {
        let rest = self.bytes_of(self.widths.len());
        let (passed, start) = if self.in_rest.0 <= index { self.in_rest } else { (0, 0) };
        let mut input = &rest[start..];
        let mut next = || take_varint(&mut input).unwrap_or(0) as u32;
        (passed..index).for_each(|_| _ = next());
        out.fill_with(next);
        self.in_rest = (index + out.len(), rest.len() - input.len());
    }

    #[inline]
    fn bytes_of(&mut self, block: usize) -> &'a [u8] {
        let (from, start) = if self.block.0 <= block { self.block } else { (0, 0) };
        let bits: usize = self.widths[from..block].iter().map(|&width| usize::from(width)).sum();
        self.block = (block, start + bits * packed_bytes(1));
        &self.bytes[self.block.1..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_run_of_positions_reads_back_in_any_order() {
        let (mut rng, mut writer) = (fastrand::Rng::with_seed(1), PositionsWriter::default());
        for count in [1, 127, 128, 129, 256, 700] {
            let deltas: Vec<u32> = (0..count).map(|index| rng.u32(..) >> (index / BLOCK * 7).min(31)).collect();
            deltas.chunks(rng.usize(1..300)).for_each(|chunk| writer.add(chunk));
            let mut bytes = Vec::new();
            writer.drain_into(&mut bytes);
            let mut reader = PositionsReader::new(&bytes);
            for _ in 0..200 {
                let start = rng.usize(..count);
                let mut found = vec![0; rng.usize(..=count - start)];
                reader.read(start, &mut found);
                assert_eq!(found, deltas[start..][..found.len()]);
            }
        }
    }
}
