//! The dialling side: one lane to one peer, with what waits to be written and the calls that wait for replies.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep, sleep_until};

use crate::frame::{Connection, Encoded, Frame, Kind, Reader, Writer};
use crate::handshake::DialError;
use crate::transport::Shared;
use crate::{CallError, Lane, Peer};

/// With this much waiting for a slow peer, further messages are dropped and further calls are not sent.
const MAX_QUEUED_BYTES: usize = 128 << 20;
/// The least time between two dials of one link.
const REDIAL_PAUSE: Duration = Duration::from_millis(10);
/// A dying process may still accept a dial or two before its port refuses them.
const DIALS_AFTER_A_DROP: u32 = 3;
/// How long a closing node goes on writing what it has queued.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Link {
    traffic: Mutex<Traffic>,
    queued: Notify,
}

#[derive(Default)]
struct Traffic {
    /// Frames to write, each with its call if it is one.
    queue: VecDeque<(Option<u64>, Encoded)>,
    queued_bytes: usize,
    calls: HashMap<u64, Waiting>,
}

struct Waiting {
    reply: oneshot::Sender<Result<Frame, CallError>>,
    /// Set before the first byte is written.
    sent: bool,
}

/// A call under way. Dropping it withdraws the call, or cancels it if it has been sent.
pub(crate) struct Pending {
    link: Arc<Link>,
    call: u64,
    reply: oneshot::Receiver<Result<Frame, CallError>>,
}

impl Traffic {
    fn has_room(&self) -> bool {
        self.queued_bytes < MAX_QUEUED_BYTES
    }

    fn push(&mut self, call: Option<u64>, frame: Encoded) {
        self.queued_bytes += frame.size_bytes();
        self.queue.push_back((call, frame));
    }

    fn pop(&mut self) -> Option<Encoded> {
        loop {
            let (call, frame) = self.queue.pop_front()?;
            self.queued_bytes -= frame.size_bytes();
            match call.map(|call| self.calls.get_mut(&call)) {
                Some(Some(waiting)) => waiting.sent = true,
                Some(None) => continue,
                None => {}
            }
            return Some(frame);
        }
    }
}

impl Link {
    pub fn send(&self, frame: Encoded) {
        let mut traffic = self.traffic.lock();
        if traffic.has_room() {
            traffic.push(None, frame);
            self.queued.notify_one();
        }
    }

    pub fn call(self: &Arc<Self>, call: u64, frame: Encoded) -> Result<Pending, CallError> {
        let mut traffic = self.traffic.lock();
        if !traffic.has_room() {
            return Err(CallError::NotSent("too much is already waiting to be sent to the node".to_owned()));
        }
        let (sender, reply) = oneshot::channel();
        traffic.calls.insert(call, Waiting { reply: sender, sent: false });
        traffic.push(Some(call), frame);
        self.queued.notify_one();
        Ok(Pending { link: self.clone(), call, reply })
    }

    pub fn is_idle(&self) -> bool {
        self.traffic.lock().queue.is_empty()
    }

    /// Keeps the link connected for as long as the peer is there or something waits to be sent to it.
    pub async fn run(self: Arc<Self>, shared: Arc<Shared>, peer: Peer, lane: Lane) {
        let overdue = async {
            shared.closing.cancelled().await;
            if !self.is_idle() {
                sleep(FLUSH_TIMEOUT).await;
            }
        };
        tokio::select! {
            biased;
            () = self.keep_connected(&shared, peer, lane) => {}
            () = overdue => {}
        }
        self.abandon(&"this node is shutting down", CallError::Unknown);
    }

    async fn keep_connected(&self, shared: &Shared, peer: Peer, lane: Lane) {
        let mut dials_owed = 1;
        while !shared.closing.is_cancelled() || !self.is_idle() {
            if dials_owed == 0 && shared.retire_if_idle(peer, lane) {
                return;
            }
            let next_dial = Instant::now() + REDIAL_PAUSE;
            match shared.identity.dial(peer).await {
                Ok(connection) => {
                    self.carry(shared, peer, connection).await;
                    dials_owed = DIALS_AFTER_A_DROP;
                }
                Err(error) => {
                    tracing::debug!(%peer, ?lane, %error, "cannot connect");
                    self.abandon(&format_args!("cannot connect to node {peer}: {error}"), CallError::NotSent);
                    dials_owed = dials_owed.saturating_sub(1);
                    if matches!(error, DialError::Absent(_)) {
                        shared.report_unreachable(peer);
                        dials_owed = 0;
                    }
                }
            }
            sleep_until(next_dial).await;
        }
    }

    async fn carry(&self, shared: &Shared, peer: Peer, connection: Connection) {
        let Connection { mut reader, mut writer } = connection;
        tokio::select! {
            biased;
            ended = self.read_replies(&mut reader) => match ended {
                Ok(()) => self.abandon(&format_args!("node {peer} is shutting down"), CallError::NotSent),
                Err(error) => self.lose(peer, &error),
            },
            ended = self.write_queue(shared, &mut writer) => if let Err(error) = ended {
                self.lose(peer, &error);
            },
        }
    }

    /// Ends well only on a goodbye.
    async fn read_replies(&self, reader: &mut Reader) -> io::Result<()> {
        loop {
            let frame = reader.next().await?;
            let call = frame.call;
            let outcome = match frame.kind {
                Kind::Reply => Ok(frame),
                Kind::Declined => Err(CallError::NotSent(frame.text())),
                Kind::Broken => Err(CallError::Unknown(frame.text())),
                Kind::Goodbye => return Ok(()),
                _ => return Err(frame.unexpected()),
            };
            if let Some(waiting) = self.traffic.lock().calls.remove(&call) {
                waiting.reply.send(outcome).ok();
            }
        }
    }

    /// Ends well only when this node is closing and everything is written.
    async fn write_queue(&self, shared: &Shared, writer: &mut Writer) -> io::Result<()> {
        let mut closing = std::pin::pin!(shared.closing.cancelled());
        loop {
            while let Some(frame) = self.next_frame() {
                writer.write(&frame).await?;
            }
            writer.flush().await?;
            tokio::select! {
                biased;
                () = self.queued.notified() => {}
                () = &mut closing => return Ok(()),
            }
        }
    }

    fn next_frame(&self) -> Option<Encoded> {
        self.traffic.lock().pop()
    }

    fn lose(&self, peer: Peer, error: &io::Error) {
        self.abandon(&format_args!("lost the connection to node {peer}: {error}"), CallError::Unknown);
    }

    /// Drops what is queued and fails every call, those that were sent with `if_sent`.
    fn abandon(&self, reason: &dyn std::fmt::Display, if_sent: fn(String) -> CallError) {
        let traffic = std::mem::take(&mut *self.traffic.lock());
        for waiting in traffic.calls.into_values() {
            let error = if waiting.sent { if_sent } else { CallError::NotSent };
            waiting.reply.send(Err(error(reason.to_string()))).ok();
        }
    }
}

impl Pending {
    pub async fn reply(mut self) -> Result<Frame, CallError> {
        (&mut self.reply).await.unwrap_or_else(|_| Err(CallError::Unknown("this node is shutting down".to_owned())))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let mut traffic = self.link.traffic.lock();
        if traffic.calls.remove(&self.call).is_some_and(|waiting| waiting.sent) {
            traffic.push(None, Encoded::notice(Kind::Cancel, self.call, ""));
            self.link.queued.notify_one();
        }
    }
}
