//! Bounds on the work that REST and gRPC do for one request.

/// The largest REST body, after decompression, and the largest gRPC message.
pub const MAX_REQUEST_BYTES: usize = 100 << 20;
/// Parsing or writing this much takes about a millisecond.
const MAX_INLINE_BYTES: usize = 512 << 10;

/// Does work on so many bytes, first moving this thread's other tasks away if it would hold them up.
pub fn sized<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes <= MAX_INLINE_BYTES { work() } else { tokio::task::block_in_place(work) }
}
