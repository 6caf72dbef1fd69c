//! The one budget on which requests draw for the memory that they take, so that overload is refused and kills nothing.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::units::format_bytes;
use crate::{ApiError, ErrorKind};

/// Memory is drawn in whole steps, rounded down, so that most requests never touch what all threads share.
const STEP_BYTES: usize = 16 << 10;
/// One part in this many is kept for small requests, so that large ones cannot shut them out.
const KEPT_ONE_IN: usize = 8;
const SMALL_REQUEST_BYTES: usize = 1 << 20;

/// Memory is the process's, so its budget is too. It has no limit until it is given one.
pub static REQUEST_MEMORY: Budget = Budget::new(usize::MAX);

#[derive(Debug)]
pub struct Budget {
    limit_bytes: AtomicUsize,
    /// What the process was last seen to have left.
    room_bytes: AtomicUsize,
    used_bytes: AtomicUsize,
    refusals: AtomicU64,
}

impl Budget {
    const fn new(limit_bytes: usize) -> Self {
        Self {
            limit_bytes: AtomicUsize::new(limit_bytes),
            room_bytes: AtomicUsize::new(usize::MAX),
            used_bytes: AtomicUsize::new(0),
            refusals: AtomicU64::new(0),
        }
    }

    pub fn set_limit(&self, bytes: usize) {
        self.limit_bytes.store(bytes, Relaxed);
    }

    /// Holds large requests back while memory that no request accounts for leaves less than the limit.
    pub fn set_room(&self, bytes: usize) {
        self.room_bytes.store(bytes, Relaxed);
    }

    pub fn limit_bytes(&self) -> usize {
        self.limit_bytes.load(Relaxed)
    }

    pub fn used_bytes(&self) -> usize {
        self.used_bytes.load(Relaxed)
    }

    pub fn refusals(&self) -> u64 {
        self.refusals.load(Relaxed)
    }

    /// Draws `more` for a request that will then have `total`.
    #[cold]
    fn draw(&self, more: usize, total: usize) -> Result<(), ApiError> {
        let limit = self.limit_bytes();
        let (ceiling, room) = match total {
            ..=SMALL_REQUEST_BYTES => (limit, usize::MAX),
            _ => (limit - limit / KEPT_ONE_IN, self.room_bytes.load(Relaxed)),
        };
        let within = |used: usize| used.checked_add(more).filter(|&used| used <= ceiling.min(room));
        if total <= ceiling && self.used_bytes.try_update(Relaxed, Relaxed, within).is_ok() {
            return Ok(());
        }
        self.refusals.fetch_add(1, Relaxed);
        let shown = |bytes| format_bytes(bytes as u64);
        Err(match total > ceiling {
            true => ErrorKind::TooLarge.because(format!(
                "the request needs more memory than the [{}] that one may have of the node's [--request-memory]: \
                 send or ask for less at once",
                shown(ceiling)
            )),
            false => ErrorKind::Rejected.because(format!(
                "the node has too little of its [--request-memory] of [{}] free: try again later",
                shown(limit)
            )),
        })
    }
}

/// What one piece of work has taken of [`REQUEST_MEMORY`]. Dropping it gives that back.
#[derive(Debug)]
pub struct Reservation {
    budget: &'static Budget,
    bytes: AtomicUsize,
}

impl Default for Reservation {
    fn default() -> Self {
        Self { budget: &REQUEST_MEMORY, bytes: AtomicUsize::new(0) }
    }
}

impl Reservation {
    pub fn of(bytes: usize) -> Result<Self, ApiError> {
        let reservation = Self::default();
        reservation.grow(bytes).map(|()| reservation)
    }

    /// For memory that is taken already, and that a refusal would not free. It makes others wait instead.
    pub fn overdrawn(bytes: usize) -> Self {
        REQUEST_MEMORY.used_bytes.fetch_add(drawn(bytes), Relaxed);
        Self { budget: &REQUEST_MEMORY, bytes: AtomicUsize::new(bytes) }
    }

    /// Fails with `Rejected` while others have the memory, and with `TooLarge` if it could never be had. One thread
    /// at a time may change a reservation.
    #[inline]
    pub fn grow(&self, bytes: usize) -> Result<(), ApiError> {
        let before = self.bytes();
        let total = before.saturating_add(bytes);
        if drawn(total) > drawn(before) {
            self.budget.draw(drawn(total) - drawn(before), total)?;
        }
        self.bytes.store(total, Relaxed);
        Ok(())
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn release(&self) {
        let held = drawn(self.bytes.swap(0, Relaxed));
        if held > 0 {
            self.budget.used_bytes.fetch_sub(held, Relaxed);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.release();
    }
}

/// Tells from the bytes of a request, before they are parsed, about how much memory serving it will take. A byte costs
/// little, and each value that it is parsed into much more, so the marks between values are counted.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    byte: usize,
    /// A line's end in JSON lines. In Protocol Buffers, the length of a short field.
    control: usize,
    comma: usize,
    bracket: usize,
    /// Each word may be a new term.
    space: usize,
}

/// Bytes that are only held, such as those that are yet to be unpacked.
pub const BYTES: Cost = Cost { byte: 1, control: 0, comma: 0, bracket: 0, space: 0 };
/// Documents stay slices of their request, and each item has an answer.
pub const DOCUMENTS: Cost = Cost { byte: 4, control: 576, comma: 48, bracket: 16, space: 24 };
/// Anything else is parsed into a tree, and then into its types.
pub const TREES: Cost = Cost { byte: 4, control: 128, comma: 192, bracket: 448, space: 24 };

impl Cost {
    /// The parts of a text add up to the whole.
    pub fn of(self, text: &[u8]) -> usize {
        let marks = text.chunks(CHUNK_BYTES).map(|chunk| {
            count(chunk, |byte| byte < b' ') * self.control
                + count(chunk, |byte| byte == b' ') * self.space
                + count(chunk, |byte| byte == b',') * self.comma
                + count(chunk, |byte| byte == b'{' || byte == b'[') * self.bracket
        });
        self.least(text.len()) + marks.sum::<usize>()
    }

    /// For a text of which only the length is known.
    pub fn least(self, length: usize) -> usize {
        length.saturating_mul(self.byte)
    }

    /// For one item of a bulk, apart from its document.
    pub fn item_bytes(self) -> usize {
        2 * self.control
    }
}

/// A count that fits in a byte lets the compiler look at many bytes at once.
const CHUNK_BYTES: usize = 224;

fn count(chunk: &[u8], is_mark: impl Fn(u8) -> bool) -> usize {
    chunk.iter().map(|&byte| u8::from(is_mark(byte))).sum::<u8>().into()
}

#[inline]
fn drawn(bytes: usize) -> usize {
    bytes - bytes % STEP_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_says_whether_trying_again_can_help_and_small_requests_still_fit() {
        static BUDGET: Budget = Budget::new(16 << 20);
        let reserve = |mebibytes: usize| {
            let reservation = Reservation { budget: &BUDGET, bytes: AtomicUsize::new(0) };
            reservation.grow(mebibytes << 20).map(|()| reservation).map_err(|error| error.status().0)
        };
        assert_eq!(reserve(15).err(), Some(413));
        let large = reserve(13).unwrap();
        assert_eq!(reserve(2).err(), Some(429));
        let small = [reserve(1).unwrap(), reserve(1).unwrap(), reserve(1).unwrap()];
        assert_eq!(reserve(1).err(), Some(429));
        assert_eq!(large.grow(usize::MAX).unwrap_err().kind, ErrorKind::TooLarge);
        drop((large, small));
        assert_eq!((BUDGET.used_bytes(), BUDGET.refusals()), (0, 4));
        BUDGET.set_room(0);
        assert_eq!((reserve(2).err(), reserve(1).err()), (Some(429), None));
    }
}
