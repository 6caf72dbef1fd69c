//! A request's body as it arrives: it draws on the node's memory, and must keep coming.

use std::borrow::Borrow;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use skerry_model::memory::{Cost, Reservation};
use skerry_model::units::format_duration;
use skerry_model::{ApiError, ErrorKind};
use tokio::time::{Instant, Sleep, sleep};

use super::meters::SLOW_CLIENTS;

/// A client that sends or reads more slowly than this, for longer than the timeout, is given up on.
pub const MIN_BYTES_PER_SECOND: u64 = 1024;

pub struct Intake<M> {
    body: Incoming,
    memory: M,
    cost: Cost,
    timeout: Duration,
    /// Set once the body has had to be waited for.
    deadline: Option<Pin<Box<Sleep>>>,
    is_stream: bool,
}

impl<M> Intake<M> {
    pub fn new(body: Incoming, memory: M, cost: Cost, timeout: Duration) -> Self {
        Self { body, memory, cost, timeout, deadline: None, is_stream: false }
    }

    /// A stream may rest between its messages, which is whenever its reader has released the memory.
    pub fn streaming(self, is_stream: bool) -> Self {
        Self { is_stream, ..self }
    }

    pub fn into_inner(self) -> Incoming {
        self.body
    }

    fn too_slow(&self) -> ApiError {
        SLOW_CLIENTS.fetch_add(1, Relaxed);
        ErrorKind::Timeout.because(format!(
            "the request's body came at less than [{MIN_BYTES_PER_SECOND}] bytes a second for the node's \
             [--client-timeout] of [{}]",
            format_duration(self.timeout)
        ))
    }
}

impl<M: Borrow<Reservation> + Unpin> Body for Intake<M> {
    type Data = Bytes;
    type Error = ApiError;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, ApiError>>> {
        let this = self.get_mut();
        // Waiting to be told so would cost every request a timer.
        if this.body.is_end_stream() {
            return Poll::Ready(None);
        }
        let (memory, timeout) = (this.memory.borrow(), this.timeout);
        let is_resting = this.is_stream && memory.bytes() == 0;
        this.deadline.take_if(|_| is_resting);
        let frame = match Pin::new(&mut this.body).poll_frame(context) {
            Poll::Ready(Some(Ok(frame))) => frame,
            Poll::Ready(Some(Err(error))) => {
                return Poll::Ready(Some(Err(
                    ErrorKind::Parse.because(format!("cannot read the request body: {error}"))
                )));
            }
            Poll::Ready(None) => return Poll::Ready(None),
            Poll::Pending if is_resting => return Poll::Pending,
            Poll::Pending => {
                ready!(this.deadline.get_or_insert_with(|| Box::pin(sleep(timeout))).as_mut().poll(context));
                return Poll::Ready(Some(Err(this.too_slow())));
            }
        };
        let data = frame.data_ref().map_or(&[][..], |data| data);
        if let Some(deadline) = &mut this.deadline {
            let earned = Duration::from_millis(data.len() as u64 * 1000 / MIN_BYTES_PER_SECOND);
            let later = (deadline.deadline() + earned).min(Instant::now() + timeout);
            deadline.as_mut().reset(later);
        }
        Poll::Ready(Some(memory.grow(this.cost.of(data)).map(|()| frame)))
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
