//! One term's documents, frequencies and positions.
//!
//! ```text
//! doc_freq                     varint
//! length of positions          varint, if there are positions
//! if doc_freq >= 128, for each block:
//!     last documents           u32 each
//!     offsets of the blocks    u32 each
//!     first positions          u64 each, if there are positions
//!     ends of the impacts      u32 each and one for the whole term, if there are frequencies
//!     impacts                  two bytes each
//! full blocks                  the widths in bits, then 128 packed gaps and 128 packed frequencies less one
//! the rest                     varints: the gap doubled, plus 1 if the frequency is 1 and otherwise followed by it
//! positions                    see positions.rs
//! ```

mod impacts;
mod positions;
mod reader;
mod writer;

use bitpacking::{BitPacker, BitPacker4x};

pub use self::reader::Postings;
pub use self::writer::PostingsWriter;

pub const BLOCK_DOCS: usize = BitPacker4x::BLOCK_LEN;

fn packed_bytes(bits: u8) -> usize {
    BitPacker4x::compressed_block_size(bits)
}
