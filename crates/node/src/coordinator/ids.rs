//! Ids for documents that come without one.

use std::sync::atomic::{AtomicU64, Ordering};

/// Safe in a URL, and in ASCII order, so that ids sort as their numbers do.
const ALPHABET: &[u8; 64] = b"-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";
const CHARACTERS: u32 = 20;
const PROCESS_BITS: u32 = 56;
const SEQUENCE_BITS: u32 = 20;

/// An id is 120 bits: 44 of milliseconds, 56 drawn when the process started, and 20 of sequence. A primary does not
/// look for an older document with such an id, so none may ever repeat, whatever the clock does.
pub(crate) struct IdGenerator {
    process: u64,
    /// The milliseconds and sequence of the last id.
    last: AtomicU64,
}

impl IdGenerator {
    pub fn new(random: u64) -> Self {
        Self { process: random >> (u64::BITS - PROCESS_BITS), last: AtomicU64::new(0) }
    }

    pub fn next(&self, now_ms: u64) -> String {
        self.last.fetch_max(now_ms << SEQUENCE_BITS, Ordering::Relaxed);
        let tick = u128::from(self.last.fetch_add(1, Ordering::Relaxed));
        let (millis, sequence) = (tick >> SEQUENCE_BITS, tick % (1 << SEQUENCE_BITS));
        let bits = ((millis << PROCESS_BITS | u128::from(self.process)) << SEQUENCE_BITS) | sequence;
        (0..CHARACTERS).rev().map(|place| char::from(ALPHABET[(bits >> (6 * place)) as usize % 64])).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW_MS: u64 = 1_800_000_000_000;

    #[test]
    fn ids_rise_even_when_the_clock_stands_still_or_goes_back() {
        let generator = IdGenerator::new(u64::MAX);
        let ids = [NOW_MS, NOW_MS, NOW_MS + 1, NOW_MS - 5_000, NOW_MS + 64].map(|now_ms| generator.next(now_ms));
        assert!(ids.is_sorted_by(|earlier, later| earlier < later), "{ids:?}");
        assert!(ids.iter().all(|id| id.len() == 20), "{ids:?}");
    }

    #[test]
    fn processes_differ_at_the_same_instant_and_sort_by_time_otherwise() {
        let id = |random, now_ms| IdGenerator::new(random).next(now_ms);
        assert_ne!(id(1 << 8, NOW_MS), id(2 << 8, NOW_MS));
        assert!(id(u64::MAX, NOW_MS) < id(0, NOW_MS + 1));
    }
}
