//! Bounds on the work that REST and gRPC do for one request.

mod intake;
pub mod meters;

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderName};
use skerry_model::memory::Reservation;

pub use self::intake::{Intake, MIN_BYTES_PER_SECOND};

pub const OPAQUE_ID: HeaderName = HeaderName::from_static("x-opaque-id");
/// Logs get no more of it.
const MAX_OPAQUE_ID_BYTES: usize = 256;
/// The largest REST body, after decompression, and the largest gRPC message.
pub const MAX_REQUEST_BYTES: usize = 100 << 20;
/// Parsing or writing this much takes about a millisecond.
const MAX_INLINE_BYTES: usize = 512 << 10;
/// A smaller answer goes straight into the socket's buffer.
const MAX_UNCOUNTED_ANSWER_BYTES: usize = 64 << 10;

/// Does work on so many bytes, first moving this thread's other tasks away if it would hold them up.
pub fn sized<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes <= MAX_INLINE_BYTES { work() } else { tokio::task::block_in_place(work) }
}

/// The client's own name for a request, if it gave one that is text.
pub fn opaque_id(headers: &HeaderMap) -> Option<Arc<str>> {
    let id = headers.get(OPAQUE_ID)?.to_str().ok()?;
    Some(id[..id.len().min(MAX_OPAQUE_ID_BYTES)].into())
}

/// Has an answer count against the node's memory until its client has taken it.
pub fn counted(answer: Bytes) -> Bytes {
    struct Counted {
        answer: Bytes,
        _memory: Reservation,
    }
    impl AsRef<[u8]> for Counted {
        fn as_ref(&self) -> &[u8] {
            &self.answer
        }
    }
    match answer.len() {
        ..=MAX_UNCOUNTED_ANSWER_BYTES => answer,
        length => Bytes::from_owner(Counted { answer, _memory: Reservation::overdrawn(length) }),
    }
}

/// The parser's own message, which does not say what its limit is.
pub fn describe(error: &serde_json::Error) -> String {
    error.to_string().replacen("recursion limit exceeded", "the JSON's nesting reaches the limit of [128] levels", 1)
}
