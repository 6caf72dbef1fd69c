//! Messages and calls between nodes.
//!
//! Each module declares what it sends by implementing [`Call`] or [`Message`], and registers its own handlers. A
//! node dials one connection for each peer and [`Lane`]; calls and messages go out on it, and replies come back.
//!
//! The transport never sends anything twice. When a call fails, [`CallError`] says whether its handler may have run.

mod frame;
mod handlers;
mod handshake;
mod incoming;
mod link;
mod tls;
mod transport;

#[cfg(test)]
mod tests;

use std::fmt;
use std::net::SocketAddr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skerry_model::NodeId;

pub use tls::{Tls, TlsError};
pub use transport::{Network, Transport};

/// A request that has a reply. Calls run side by side, in no particular order.
pub trait Call: Serialize + DeserializeOwned + Send + 'static {
    /// Names the call on the wire, so it must be unique and never change.
    const NAME: &'static str;
    const LANE: Lane;
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}

/// A notice that has no reply. Any message may be lost; those of one lane arrive in order while its connection lasts.
pub trait Message: Serialize + DeserializeOwned + Send + 'static {
    /// Names the message on the wire, so it must be unique and never change.
    const NAME: &'static str;
    const LANE: Lane;
}

/// Each lane has its own connection, so that a heartbeat never waits behind a segment file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    Control,
    Replication,
    Request,
    Files,
}

/// Where to reach a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Peer {
    /// Addresses are reused. When this is set, another node at the address is treated as nobody.
    pub id: Option<NodeId>,
    pub address: SocketAddr,
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.id {
            Some(id) => write!(f, "{id} at {}", self.address),
            None => self.address.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// The handler did not run, and never will.
    #[error("{0}")]
    NotSent(String),
    /// The handler may have run, or may still.
    #[error("{0}")]
    Unknown(String),
}
