//! Opening a connection: socket options, TLS, and the greeting in which each end says who it is.

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skerry_model::NodeId;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::frame::{Connection, Encoded, Kind, Stream};
use crate::{Peer, Tls};

/// The protocol that this release speaks, and the oldest that it understands.
const PROTOCOL: u32 = 1;
const OLDEST_PROTOCOL: u32 = 1;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);
/// A connection whose packets go unacknowledged for this long is dropped. Left alone, TCP would back off for
/// minutes, and a healed partition would stay felt for as long.
const DEAD_LINK_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Hello {
    protocol: u32,
    oldest_protocol: u32,
    cluster: String,
    node: NodeId,
}

/// Who this node is, and how it proves it.
pub(crate) struct Identity {
    hello: Hello,
    tls: Option<Tls>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum DialError {
    /// Nothing listens at the address, or something other than the peer does.
    #[error("{0}")]
    Absent(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Identity {
    pub fn new(cluster: &str, node: NodeId, tls: Option<Tls>) -> Self {
        let hello = Hello { protocol: PROTOCOL, oldest_protocol: OLDEST_PROTOCOL, cluster: cluster.to_owned(), node };
        Self { hello, tls }
    }

    pub fn node(&self) -> NodeId {
        self.hello.node
    }

    pub async fn dial(&self, peer: Peer) -> Result<Connection, DialError> {
        let socket = match within(CONNECT_TIMEOUT, TcpStream::connect(peer.address)).await {
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                return Err(DialError::Absent(error.to_string()));
            }
            socket => configured(socket?)?,
        };
        let greeting = async {
            match &self.tls {
                Some(tls) => self.greet(tls.connect(socket).await?).await,
                None => self.greet(socket).await,
            }
        };
        let (connection, theirs) = within(HANDSHAKE_TIMEOUT, greeting).await?;
        check(&self.hello, &theirs, peer.id).map_err(DialError::Absent)?;
        Ok(connection)
    }

    pub async fn accept(&self, socket: TcpStream) -> io::Result<(Connection, NodeId)> {
        let socket = configured(socket)?;
        let greeting = async {
            match &self.tls {
                Some(tls) => self.greet(tls.accept(socket).await?).await,
                None => self.greet(socket).await,
            }
        };
        let (connection, theirs) = within(HANDSHAKE_TIMEOUT, greeting).await?;
        check(&self.hello, &theirs, None).map_err(io::Error::other)?;
        Ok((connection, theirs.node))
    }

    async fn greet(&self, stream: impl Stream + 'static) -> io::Result<(Connection, Hello)> {
        let mut connection = Connection::new(Box::new(stream));
        connection.writer.send(&Encoded::new(Kind::Hello, 0, "", &self.hello).map_err(io::Error::other)?).await?;
        let frame = connection.reader.next().await?;
        if frame.kind != Kind::Hello {
            return Err(frame.unexpected());
        }
        connection.reader.allow_large_frames();
        Ok((connection, frame.decode().map_err(io::Error::other)?))
    }
}

fn check(ours: &Hello, theirs: &Hello, expected: Option<NodeId>) -> Result<(), String> {
    if theirs.cluster != ours.cluster {
        return Err(format!("it belongs to cluster [{}], not [{}]", theirs.cluster, ours.cluster));
    }
    if theirs.protocol < ours.oldest_protocol || ours.protocol < theirs.oldest_protocol {
        return Err(format!("it speaks protocol {}, and this node {}", theirs.protocol, ours.protocol));
    }
    if expected.is_some_and(|node| node != theirs.node) {
        return Err(format!("node {} now has its address", theirs.node));
    }
    Ok(())
}

fn configured(socket: TcpStream) -> io::Result<TcpStream> {
    socket.set_nodelay(true)?;
    let options = SockRef::from(&socket);
    options.set_tcp_keepalive(&TcpKeepalive::new().with_time(DEAD_LINK_TIMEOUT).with_interval(CONNECT_TIMEOUT))?;
    #[cfg(target_os = "linux")]
    options.set_tcp_user_timeout(Some(DEAD_LINK_TIMEOUT))?;
    Ok(socket)
}

async fn within<T>(limit: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(limit, work).await?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_talk_only_if_each_understands_the_other() {
        let speaking =
            |oldest_protocol, protocol| Hello { protocol, oldest_protocol, cluster: "c".into(), node: NodeId(1) };
        for (theirs, agreed) in [
            (speaking(2, 3), true),
            (speaking(1, 2), true),
            (speaking(3, 4), true),
            (speaking(1, 1), false),
            (speaking(4, 5), false),
        ] {
            assert_eq!(check(&speaking(2, 3), &theirs, None).is_ok(), agreed, "{theirs:?}");
        }
    }
}
