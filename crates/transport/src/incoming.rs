//! The listening side: accepts connections, delivers their messages and answers their calls.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use skerry_model::NodeId;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use crate::frame::{Connection, Encoded, Frame, Kind};
use crate::transport::Shared;

/// More calls than this at once on one connection are declined.
const MAX_RUNNING_CALLS: usize = 8192;
/// How long a closing node lets its running calls finish and its peers hang up.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// Accepting fails when file descriptors run out, which trying again at once would not cure.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(crate) async fn listen(shared: Arc<Shared>, listener: TcpListener) {
    while let Some(accepted) = shared.closing.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) => drop(shared.tasks.spawn(serve(shared.clone(), socket))),
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection from a node");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn serve(shared: Arc<Shared>, socket: TcpStream) {
    let address = socket.peer_addr().ok();
    let (connection, from) = match shared.closing.run_until_cancelled(shared.identity.accept(socket)).await {
        Some(Ok(accepted)) => accepted,
        Some(Err(error)) => return tracing::debug!(?address, %error, "turned a connection away"),
        None => return,
    };
    let mut session = Session { shared: &shared, connection, from, work: JoinSet::new(), running: HashMap::new() };
    let overdue = async {
        shared.closing.cancelled().await;
        sleep(CLOSE_TIMEOUT).await;
    };
    tokio::select! {
        Err(error) = session.run() => tracing::debug!(%from, %error, "a connection ended"),
        () = overdue => {}
    }
}

/// One accepted connection. Dropping it cancels its calls, since nobody could hear their replies.
struct Session<'a> {
    shared: &'a Shared,
    connection: Connection,
    from: NodeId,
    work: JoinSet<(u64, Encoded)>,
    running: HashMap<u64, AbortHandle>,
}

impl Session<'_> {
    /// Runs until the other end hangs up.
    async fn run(&mut self) -> io::Result<()> {
        let mut closing = std::pin::pin!(self.shared.closing.cancelled());
        loop {
            tokio::select! {
                frame = self.connection.reader.next() => self.take(frame?).await?,
                Some(done) = self.work.join_next() => self.reply(done.ok()).await?,
                () = &mut closing, if self.work.is_empty() => return self.say_goodbye().await,
            }
        }
    }

    async fn take(&mut self, frame: Frame) -> io::Result<()> {
        match frame.kind {
            Kind::Message => self.shared.handlers.deliver(self.from, frame),
            Kind::Cancel => self.running.remove(&frame.call).iter().for_each(AbortHandle::abort),
            Kind::Call => {
                if let Err(declined) = self.start(frame) {
                    self.connection.writer.send(&declined).await?;
                }
            }
            _ => return Err(frame.unexpected()),
        }
        Ok(())
    }

    fn start(&mut self, frame: Frame) -> Result<(), Encoded> {
        let call = frame.call;
        if self.shared.closing.is_cancelled() {
            return Err(Encoded::notice(Kind::Declined, call, "the node is shutting down"));
        }
        if self.running.len() >= MAX_RUNNING_CALLS {
            return Err(Encoded::notice(Kind::Declined, call, "the node is running too many calls"));
        }
        let answer = self.shared.handlers.answer(self.from, frame)?;
        self.running.insert(call, self.work.spawn(async move { (call, answer.await) }));
        Ok(())
    }

    /// Writes a reply, and any others that are ready, in one go. A cancelled call has none.
    async fn reply(&mut self, first: Option<(u64, Encoded)>) -> io::Result<()> {
        let mut done = Some(first);
        while let Some(finished) = done {
            if let Some((call, reply)) = finished {
                self.running.remove(&call);
                self.connection.writer.write(&reply).await?;
            }
            done = self.work.try_join_next().map(Result::ok);
        }
        self.connection.writer.flush().await
    }

    /// Closing a socket with unread data resets it, and the goodbye would be lost: so the peer hangs up first.
    async fn say_goodbye(&mut self) -> io::Result<()> {
        self.connection.writer.send(&Encoded::notice(Kind::Goodbye, 0, "")).await?;
        loop {
            timeout(CLOSE_TIMEOUT, self.connection.reader.next()).await??;
        }
    }
}
