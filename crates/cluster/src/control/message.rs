//! What the control planes of two nodes say to each other. Any message may be lost, late or repeated.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skerry_model::{ApiError, NodeId, RunId, ShardId};

use super::RequestId;
use crate::command::{Command, Outcome};
use crate::state::{DiskUsage, Epoch, NodeInfo, Record, RecordKey, Revision};
use crate::store::Holder;
use crate::time::Moment;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub(super) sender: Holder,
    /// The highest epoch that the sender knows of.
    pub(super) epoch: Epoch,
    pub(super) body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Body {
    /// The sender is not the master, and hears none.
    Seeking,
    /// The sender is this master, or hears it.
    MasterIs(Holder),
    ToMaster(ToMaster),
    ToMember(RunId, ToMember),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum ToMaster {
    /// Starts a session, or mends one that has missed an update.
    Join {
        info: Box<NodeInfo>,
        revisions: Vec<(RecordKey, Revision)>,
    },
    Heartbeat(Heartbeat),
    Disk(DiskUsage),
    Sizes(Vec<(ShardId, u64)>),
    Request {
        id: RequestId,
        command: Command,
        timeout: Duration,
    },
    Goodbye,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Heartbeat {
    pub sent: Moment,
    /// The latest reading of the master's clock that the member has received.
    pub echo: Moment,
    /// The last update that is on the member's disk.
    pub shown: u64,
    /// The member's records that know something that the master's do not.
    pub newer: Vec<Record>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum ToMember {
    /// Answers a join with every record that differs, and names those that only the member has.
    Welcome {
        update: Update,
        sent: Moment,
        lacking: Vec<RecordKey>,
    },
    Update(Update),
    Pulse(Pulse),
    /// The result shows in the update of this version.
    Answer {
        id: RequestId,
        result: Result<Outcome, ApiError>,
        version: u64,
    },
    /// The master has no session with the member.
    Dropped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Update {
    /// Counts the updates of one master.
    pub version: u64,
    pub nodes: Option<Arc<BTreeMap<NodeId, NodeInfo>>>,
    pub records: Vec<Record>,
}

/// Answers a heartbeat.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pulse {
    pub sent: Moment,
    /// When the heartbeat was sent, so that a pulse that waited in a socket does not pass for news.
    pub echo: Moment,
    pub version: u64,
    /// The master has reason to think that it is the only one.
    pub is_sure: bool,
    /// It has changes that the API does not take.
    pub is_stalled: bool,
}
