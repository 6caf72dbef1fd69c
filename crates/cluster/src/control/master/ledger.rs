//! The master's calls to the state store: one write at a time for each record, repeated until its fate is known.

use std::collections::BTreeMap;

use crate::control::CallId;
use crate::control::context::Context;
use crate::control::timing::{AUDIT_PERIOD, LIST_TIMEOUT, QUIET, STORE_TIMEOUT};
use crate::state::{Epoch, Record, RecordKey};
use crate::store::{StateCall, StateReply, StoreError, Stored};
use crate::time::Moment;

const MAX_CONCURRENT_WRITES: usize = 16;
/// A conflict that reading again does not resolve must not turn into a flood of reads.
const MAX_LISTS_IN_A_TICK: u32 = 2;

pub(super) struct Ledger {
    /// What the store holds, as far as this master knows.
    stored: BTreeMap<RecordKey, Stored<Record>>,
    /// The write of each record that has one under way, or under None the reading of them all.
    calls: BTreeMap<Option<RecordKey>, Call>,
    audit: Option<CallId>,
    audited_at: Moment,
    lists_in_this_tick: u32,
    is_loaded: bool,
    is_failing: bool,
}

struct Call {
    call: StateCall,
    /// None while it waits to be tried again.
    id: Option<CallId>,
    started_at: Moment,
}

pub(super) enum Settled {
    Loaded,
    Written(Record),
    /// The record was not what the master thought, so everything will be read again.
    Conflict(RecordKey),
    Refused(RecordKey, String),
    /// A later master has written.
    Superseded(Epoch),
}

impl Ledger {
    pub fn new(now: Moment) -> Self {
        let (stored, calls) = (BTreeMap::new(), BTreeMap::new());
        Self { stored, calls, audit: None, audited_at: now, lists_in_this_tick: 0, is_loaded: false, is_failing: false }
    }

    pub fn get(&self, key: RecordKey) -> Option<&Record> {
        self.stored.get(&key).map(|stored| &stored.value)
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.stored.values().map(|stored| &stored.value)
    }

    pub fn is_loaded(&self) -> bool {
        self.is_loaded
    }

    pub fn is_listing(&self) -> bool {
        self.calls.contains_key(&None)
    }

    pub fn has_room(&self) -> bool {
        self.is_loaded && self.calls.len() < MAX_CONCURRENT_WRITES
    }

    pub fn is_writing(&self, key: RecordKey) -> bool {
        self.calls.contains_key(&Some(key))
    }

    pub fn is_stalled(&self, now: Moment) -> bool {
        self.calls.values().any(|call| now.since(call.started_at) >= QUIET)
    }

    /// Stops writing until every record has been read again.
    pub fn reload(&mut self) {
        self.is_loaded = false;
    }

    pub fn write(&mut self, record: Record, cx: &mut Context) {
        let (key, expected) = (record.key(), self.stored.get(&record.key()).map(|stored| stored.version.clone()));
        self.start(Some(key), StateCall::Write { record, expected }, cx);
    }

    pub fn delete(&mut self, key: RecordKey, cx: &mut Context) {
        if let Some(stored) = self.stored.get(&key) {
            self.start(Some(key), StateCall::Delete { key, expected: stored.version.clone() }, cx);
        }
    }

    fn start(&mut self, lane: Option<RecordKey>, call: StateCall, cx: &mut Context) {
        // An audit that overlaps a write could not tell what to expect.
        self.audit = None;
        let mut call = Call { call, id: None, started_at: cx.now };
        call.send(cx);
        self.calls.insert(lane, call);
    }

    pub fn advance(&mut self, cx: &mut Context) {
        if cx.is_tick {
            self.lists_in_this_tick = 0;
            self.calls.values_mut().filter(|call| call.id.is_none()).for_each(|call| call.send(cx));
        }
        if !self.calls.is_empty() || self.lists_in_this_tick == MAX_LISTS_IN_A_TICK {
            return;
        }
        if !self.is_loaded {
            self.lists_in_this_tick += 1;
            self.start(None, StateCall::List, cx);
        } else if cx.now.since(self.audited_at) >= AUDIT_PERIOD {
            self.audited_at = cx.now;
            self.audit = Some(cx.call_state(StateCall::Read(RecordKey::Catalog), STORE_TIMEOUT));
        }
    }

    pub fn on_reply(&mut self, id: CallId, reply: StateReply, cx: &mut Context) -> Option<Settled> {
        let newest = reply.iter().flatten().map(|stored| stored.value.revision().epoch).max();
        if let Some(epoch) = newest.filter(|epoch| *epoch > cx.epoch) {
            return Some(Settled::Superseded(epoch));
        }
        if self.audit.take_if(|audit| *audit == id).is_some() {
            let known = self.stored.get(&RecordKey::Catalog).map(|stored| &stored.version);
            self.is_loaded &= reply.ok()?.first().map(|stored| &stored.version) == known;
            return None;
        }
        let (&lane, call) = self.calls.iter_mut().find(|(_, call)| call.id == Some(id))?;
        let was_failing = std::mem::replace(&mut self.is_failing, reply.is_err());
        match (reply, lane) {
            (Ok(records), _) => {
                let call = self.calls.remove(&lane)?.call;
                self.settle(call, records)
            }
            (Err(StoreError::Refused(reason)), Some(key)) => {
                self.calls.remove(&lane);
                Some(Settled::Refused(key, reason))
            }
            (Err(error), _) => {
                if !was_failing {
                    cx.warn(format!("cannot reach the cluster's records: {error}"));
                }
                call.id = None;
                None
            }
        }
    }

    fn settle(&mut self, call: StateCall, mut records: Vec<Stored<Record>>) -> Option<Settled> {
        match call {
            StateCall::Write { record, .. } => {
                // This also recognises an earlier try whose answer was lost.
                let Some(stored) = records.pop().filter(|stored| stored.value.revision() == record.revision()) else {
                    self.reload();
                    return Some(Settled::Conflict(record.key()));
                };
                self.stored.insert(record.key(), Stored { value: record.clone(), version: stored.version });
                Some(Settled::Written(record))
            }
            StateCall::Delete { key, .. } => {
                self.stored.remove(&key);
                self.is_loaded &= records.is_empty();
                None
            }
            StateCall::List | StateCall::Read(_) => {
                self.stored = records.into_iter().map(|stored| (stored.value.key(), stored)).collect();
                self.is_loaded = true;
                Some(Settled::Loaded)
            }
        }
    }
}

impl Call {
    fn send(&mut self, cx: &mut Context) {
        // A call that hangs holds up failover, so a reading gets more time only once it has shown that it needs it.
        let patience = (STORE_TIMEOUT + cx.now.since(self.started_at)).min(LIST_TIMEOUT);
        let timeout = if self.call == StateCall::List { patience } else { STORE_TIMEOUT };
        self.id = Some(cx.call_state(self.call.clone(), timeout));
    }
}
