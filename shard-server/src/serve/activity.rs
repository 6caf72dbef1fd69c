//! What a connection is doing, so that one whose client has stalled can be closed. A request pays no timer for this.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::work::MIN_BYTES_PER_SECOND;

#[derive(Default)]
pub struct Activity {
    started: AtomicU64,
    answered: AtomicU64,
    /// Whether anything has come since the last answer.
    has_read: AtomicBool,
    /// Its pings and settings come between requests, so they prove nothing.
    is_http2: AtomicBool,
    written_bytes: AtomicU64,
    is_blocked: AtomicBool,
}

/// A request that is being answered.
pub struct Running(Arc<Activity>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.answered.fetch_add(1, Relaxed);
        self.0.has_read.store(false, Relaxed);
    }
}

/// A connection at one moment.
#[derive(Clone, Copy, Default)]
pub struct Look {
    started: u64,
    is_running: bool,
    awaits_headers: bool,
    written_bytes: u64,
    is_blocked: bool,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Busy,
    Idle,
    /// The client does not finish its headers, or does not take its answer.
    Stalled,
}

impl Activity {
    pub fn start_request(self: &Arc<Self>) -> Running {
        self.started.fetch_add(1, Relaxed);
        Running(self.clone())
    }

    pub fn look(&self) -> Look {
        let started = self.started.load(Relaxed);
        let is_running = started != self.answered.load(Relaxed);
        Look {
            started,
            is_running,
            awaits_headers: !is_running
                && !self.is_http2.load(Relaxed)
                && (started == 0 || self.has_read.load(Relaxed)),
            written_bytes: self.written_bytes.load(Relaxed),
            is_blocked: self.is_blocked.load(Relaxed),
        }
    }

    fn wrote(&self, outcome: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        self.is_blocked.store(outcome.is_pending(), Relaxed);
        if let Poll::Ready(Ok(bytes)) = outcome {
            self.written_bytes.fetch_add(bytes as u64, Relaxed);
        }
        outcome
    }
}

impl Look {
    pub fn since(self, before: Self, between: Duration) -> Verdict {
        let is_same_request = self.started == before.started;
        let least_bytes = (between.as_secs_f64() * MIN_BYTES_PER_SECOND as f64) as u64;
        let reads_slowly =
            self.is_blocked && before.is_blocked && self.written_bytes - before.written_bytes <= least_bytes;
        if reads_slowly || (is_same_request && self.awaits_headers && before.awaits_headers) {
            Verdict::Stalled
        } else if is_same_request && !self.is_running {
            Verdict::Idle
        } else {
            Verdict::Busy
        }
    }
}

/// A stream that reports to its connection's [`Activity`].
pub struct Watched<S> {
    stream: S,
    activity: Arc<Activity>,
    is_new: bool,
}

impl<S> Watched<S> {
    pub fn new(stream: S, activity: Arc<Activity>) -> Self {
        Self { stream, activity, is_new: true }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let outcome = Pin::new(&mut self.stream).poll_read(context, buffer);
        if let read @ [_, ..] = &buffer.filled()[before..] {
            self.activity.has_read.store(true, Relaxed);
            if std::mem::take(&mut self.is_new) {
                self.activity.is_http2.store(read.starts_with(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), Relaxed);
            }
        }
        outcome
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.activity.wrote(outcome)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.activity.wrote(outcome)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_client_that_owes_something_for_a_whole_period_has_stalled() {
        let idle = Look { started: 1, ..Look::default() };
        let (partial, running) = (Look { awaits_headers: true, ..idle }, Look { is_running: true, ..idle });
        let blocked = |written_bytes| Look { is_blocked: true, written_bytes, ..idle };
        for (case, before, now, verdict) in [
            ("kept alive", idle, idle, Verdict::Idle),
            ("headers have just begun", idle, partial, Verdict::Idle),
            ("headers go on", partial, partial, Verdict::Stalled),
            ("the next request's headers", partial, Look { started: 2, ..partial }, Verdict::Busy),
            ("a long search", running, running, Verdict::Busy),
            ("an answer that trickles", blocked(5), blocked(900), Verdict::Stalled),
            ("an answer that flows", blocked(5), blocked(90_000), Verdict::Idle),
        ] {
            assert_eq!(now.since(before, Duration::from_secs(1)), verdict, "{case}");
        }
    }
}
