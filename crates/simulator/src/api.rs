//! The Kubernetes API: the real compare-and-swap store, behind calls that fail, hang, or land after their timeout.

use std::collections::BTreeSet;
use std::time::Duration;

use skerry_cluster::control::{self, CallId};
use skerry_cluster::state::{Record, RecordKey};
use skerry_cluster::store::{LeaseCall, MemoryStore, StateCall, StateReply, StoreError};
use skerry_model::{NodeId, RunId};

use crate::coverage::Path;
use crate::node::Input;
use crate::world::{Event, HostId, Sabotage, World};

#[derive(Default)]
pub struct Api {
    pub store: MemoryStore,
    pub backup: MemoryStore,
    pub is_down: bool,
    pub cut_hosts: BTreeSet<HostId>,
    /// One call in this many gets no answer.
    pub mishap_odds: Option<u32>,
    pub rollback: Option<Rollback>,
    pub record_writes: u64,
    /// A master that could not know of a rollback has written. No protocol can be safe from then on.
    pub has_fooled_a_master: bool,
}

/// The store has gone back in time, and its catalog does not say so yet.
pub struct Rollback {
    /// The nodes whose volumes show it.
    pub witnesses: BTreeSet<NodeId>,
    pub restorations_before: u64,
}

#[derive(Clone, Debug)]
pub enum Call {
    Lease(LeaseCall),
    State(StateCall),
}

pub struct ApiCall {
    pub host: HostId,
    pub node: NodeId,
    pub run: RunId,
    /// `None` once the caller has been told that the call failed.
    pub id: Option<CallId>,
    pub call: Call,
}

impl Api {
    pub fn restorations(&self) -> u64 {
        let catalog = self.store.records.get(&RecordKey::Catalog).and_then(|stored| stored.value.as_catalog());
        catalog.map_or(0, |catalog| catalog.restorations)
    }
}

impl World {
    pub fn call_api(&mut self, mut call: ApiCall, timeout: Duration) {
        let is_cut = self.api.is_down || self.api.cut_hosts.contains(&call.host);
        let is_unlucky = self.api.mishap_odds.is_some_and(|odds| self.one_in(odds));
        let mut delay = self.span(1.0, 10.0);
        if let Some(id) = call.id.take_if(|_| is_cut || is_unlucky) {
            let error = StoreError::Unavailable("no answer".to_owned());
            let failure = match call.call {
                Call::Lease(_) => control::Event::LeaseReply(id, Err(error)),
                Call::State(_) => control::Event::StateReply(id, Err(error)),
            };
            let noticed_after = self.pick(&[delay, timeout]);
            self.schedule(noticed_after, Event::Input(call.host, call.run, Input::Control(failure)));
            if is_cut || self.one_in(2) {
                return;
            }
            self.checker.coverage.hit(Path::ApiReplyLost);
            delay = self.span(1.0, 10_000.0);
        }
        self.schedule(delay, Event::Api(call));
    }

    pub fn serve_api(&mut self, ApiCall { host, node, run, id, call }: ApiCall) {
        let reply = match call {
            Call::Lease(call) => {
                let lease = self.api.store.call_lease(call);
                id.map(|id| control::Event::LeaseReply(id, Ok(lease)))
            }
            Call::State(call) => {
                let records = self.serve_state(host, node, call);
                id.map(|id| control::Event::StateReply(id, records))
            }
        };
        if let Some(reply) = reply {
            let delay = self.span(1.0, 10.0);
            self.schedule(delay, Event::Input(host, run, Input::Control(reply)));
        }
    }

    fn serve_state(&mut self, host: HostId, node: NodeId, call: StateCall) -> StateReply {
        let StateCall::Write { record, mut expected } = call else { return Ok(self.api.store.call_state(call)) };
        let old = self.api.store.records.get(&record.key()).cloned();
        let version = old.as_ref().map(|old| old.version.clone());
        if self.is_sabotaged(Sabotage::BlindWrites) {
            expected.clone_from(&version);
        }
        if expected == version {
            self.note_write(host, &record);
            let api = &mut self.api;
            let restorations = api.restorations();
            api.rollback.take_if(|rollback| rollback.restorations_before < restorations);
            let is_unaware = api.rollback.as_ref().is_some_and(|rollback| !rollback.witnesses.contains(&node));
            api.has_fooled_a_master |= is_unaware && record.as_index().is_some();
            api.record_writes += 1;
            if !api.has_fooled_a_master {
                self.checker.on_recorded(old.as_ref().map(|old| &old.value), &record);
            }
        }
        Ok(self.api.store.call_state(StateCall::Write { record, expected }))
    }

    fn note_write(&self, host: HostId, record: &Record) {
        match record {
            Record::Index(index) => {
                for (id, shard) in index.all_shards() {
                    self.note(format_args!("h{host} records {id} at {:?}: {shard:?}", index.revision));
                }
                let stages = index.reshard.as_ref().map(|reshard| &reshard.stages);
                self.note(format_args!("h{host} records stages {stages:?} after {:?}", index.last_reshard));
            }
            other => self.note(format_args!("h{host} records {other:?}")),
        }
    }
}
