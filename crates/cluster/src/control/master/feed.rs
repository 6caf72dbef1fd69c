//! What the master has told its members, and the numbered updates that tell them more.

use std::collections::BTreeMap;
use std::sync::Arc;

use skerry_model::NodeId;

use crate::control::message::{ToMember, Update};
use crate::control::volume::Records;
use crate::state::{NodeInfo, Record, RecordKey, Revision};
use crate::time::Moment;

pub(super) struct Feed {
    version: u64,
    records: Records,
    nodes: Arc<BTreeMap<NodeId, NodeInfo>>,
    unsent_records: Vec<Record>,
    has_unsent_nodes: bool,
}

impl Feed {
    pub fn new(records: Records, nodes: BTreeMap<NodeId, NodeInfo>) -> Self {
        Self { version: 1, records, nodes: Arc::new(nodes), unsent_records: Vec::new(), has_unsent_nodes: false }
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn records(&self) -> &Records {
        &self.records
    }

    pub fn publish(&mut self, record: &Record) {
        if self.records.get(record.key()).is_none_or(|published| published.revision() != record.revision()) {
            self.records.extend([record.clone()]);
            self.unsent_records.push(record.clone());
        }
    }

    pub fn publish_nodes(&mut self, nodes: BTreeMap<NodeId, NodeInfo>) {
        if nodes != *self.nodes {
            (self.nodes, self.has_unsent_nodes) = (Arc::new(nodes), true);
        }
    }

    /// Everything that was published since the last update.
    pub fn take_update(&mut self) -> Option<Update> {
        let nodes = std::mem::take(&mut self.has_unsent_nodes).then(|| self.nodes.clone());
        if nodes.is_none() && self.unsent_records.is_empty() {
            return None;
        }
        self.version += 1;
        Some(Update { version: self.version, nodes, records: std::mem::take(&mut self.unsent_records) })
    }

    /// What a node that holds these revisions needs, to be where the last update left the others.
    pub fn welcome(&self, revisions: Vec<(RecordKey, Revision)>, sent: Moment) -> ToMember {
        let mut held: BTreeMap<_, _> = revisions.into_iter().collect();
        let differs = |record: &&Record| held.remove(&record.key()) != Some(record.revision());
        let records = self.records.iter().filter(differs).cloned().collect();
        let update = Update { version: self.version, nodes: Some(self.nodes.clone()), records };
        ToMember::Welcome { update, sent, lacking: held.into_keys().collect() }
    }
}
