//! One node's control plane, with its stores and its disk in the test's hands. Whole clusters run in the simulator.

use std::collections::VecDeque;

use serde_json::json;
use skerry_model::{ErrorKind, RunId};

use super::volume::Volume;
use super::*;
use crate::state::{Catalog, Record, RecordKey, Revision, SettingsUpdate};
use crate::store::{MemoryStore, StoreError};

#[derive(Default)]
struct Surroundings {
    store: MemoryStore,
    saved: Saved,
    /// The API's error for every write of a record.
    refusal: Option<StoreError>,
    /// Writes that fail with `refusal` happen all the same.
    loses_replies: bool,
    is_disk_stuck: bool,
}

struct Node {
    plane: ControlPlane,
    around: Surroundings,
    now: Moment,
    state: Arc<ClusterState>,
    answers: Vec<Result<Outcome, ApiError>>,
    requests: u64,
}

impl Node {
    fn start(run: u64, around: Surroundings) -> Self {
        let info = NodeInfo::new("n".to_owned(), None, RunId(run << 32));
        let plane = ControlPlane::new(NodeId(1), info, around.saved.clone(), run, Moment::default());
        let mut node =
            Self { plane, around, now: Moment::default(), state: Arc::default(), answers: vec![], requests: 0 };
        node.handle(Event::Timer);
        node
    }

    fn handle(&mut self, event: Event) {
        let mut events = VecDeque::from([event]);
        while let Some(event) = events.pop_front() {
            for effect in self.plane.handle(self.now, event) {
                events.extend(self.perform(effect));
            }
        }
    }

    fn perform(&mut self, effect: Effect) -> Option<Event> {
        let Surroundings { store, saved, refusal, loses_replies, is_disk_stuck } = &mut self.around;
        match effect {
            Effect::CallLease { id, call, .. } => return Some(Event::LeaseReply(id, Ok(store.call_lease(call)))),
            Effect::CallState { id, call, .. } => {
                let error = refusal.clone().filter(|_| matches!(call, StateCall::Write { .. }));
                let records = if error.is_none() || *loses_replies { store.call_state(call) } else { Vec::new() };
                return Some(Event::StateReply(id, error.map_or(Ok(records), Err)));
            }
            Effect::Persist(_) if *is_disk_stuck => return Some(Event::Persisted(Err("it is full".to_owned()))),
            Effect::Persist(change) => {
                *saved = Saved::combined([saved.clone(), change]);
                return Some(Event::Persisted(Ok(())));
            }
            Effect::Show(state) => self.state = state,
            Effect::Answer { result, .. } => self.answers.push(result),
            _ => {}
        }
        None
    }

    fn wait(&mut self, seconds: u64) {
        let until = self.now + Duration::from_secs(seconds);
        while self.plane.next_deadline() <= until {
            self.now = self.plane.next_deadline();
            self.handle(Event::Timer);
        }
    }

    fn submit(&mut self, command: Command) {
        self.requests += 1;
        self.handle(Event::Submit { id: RequestId(self.requests), command, timeout: Duration::from_secs(10) });
    }

    fn create(&mut self, name: &str) {
        let (settings, mapping) = (Box::default(), Box::default());
        self.submit(Command::CreateIndex {
            name: name.to_owned(),
            settings,
            mapping,
            created_ms: 0,
            changes: vec![],
            documents: None,
        });
    }

    fn errors(&self) -> Vec<Option<ErrorKind>> {
        self.answers.iter().map(|answer| answer.as_ref().err().map(|error| error.kind)).collect()
    }
}

fn fresh() -> Node {
    Node::start(1, Surroundings::default())
}

#[test]
fn every_start_takes_a_new_epoch_and_gives_each_primary_a_new_term() {
    let mut node = fresh();
    node.create("a");
    let node = Node::start(2, node.around);
    assert_eq!((node.state.master, node.state.epoch), (Some(NodeId(1)), Epoch(2)));
    let shard = &node.state.index_named("a").unwrap().layout.shards[0];
    assert_eq!((shard.term.0, node.state.live_primary(shard)), (2, Some(NodeId(1))));
}

#[test]
fn a_change_is_neither_shown_nor_answered_before_it_is_on_the_volume() {
    let mut node = fresh();
    node.around.is_disk_stuck = true;
    node.create("a");
    node.wait(2);
    assert!(node.state.indices.is_empty() && node.answers.is_empty());
    node.around.is_disk_stuck = false;
    node.wait(1);
    assert_eq!((node.state.indices.len(), node.errors()), (1, vec![None]));
}

#[test]
fn a_write_whose_reply_was_lost_is_recognised_and_not_done_twice() {
    let mut node = fresh();
    (node.around.refusal, node.around.loses_replies) = (Some(StoreError::Unavailable("timeout".to_owned())), true);
    node.create("a");
    node.wait(3);
    node.around.refusal = None;
    node.wait(1);
    node.create("a");
    assert_eq!(node.errors(), [None, Some(ErrorKind::IndexAlreadyExists)]);
    assert_eq!(node.around.store.records.len(), 2);
}

#[test]
fn a_command_times_out_as_retryable_while_the_api_is_down() {
    let mut node = fresh();
    node.around.refusal = Some(StoreError::Unavailable("down".to_owned()));
    node.create("a");
    node.wait(11);
    assert_eq!(node.answers[0].as_ref().unwrap_err().status().0, 503);
}

#[test]
fn a_record_that_is_too_large_fails_its_command_and_no_other() {
    let mut node = fresh();
    node.around.refusal = Some(StoreError::Refused("too large".to_owned()));
    node.create("a");
    node.around.refusal = None;
    node.create("b");
    assert_eq!(node.errors(), [Some(ErrorKind::IllegalArgument), None]);
    assert_eq!(node.state.catalog.names.keys().collect::<Vec<_>>(), ["b"]);
}

#[test]
fn a_deleted_index_leaves_a_tombstone_and_no_record() {
    let mut node = fresh();
    node.create("a");
    let uuid = node.state.catalog.names["a"];
    node.submit(Command::DeleteIndices(vec![uuid]));
    assert!(node.state.is_deleted(uuid));
    assert_eq!(node.around.store.records.keys().collect::<Vec<_>>(), [&RecordKey::Catalog]);
}

#[test]
fn an_idle_master_notices_that_the_records_are_gone_and_writes_them_back() {
    let mut node = fresh();
    node.create("a");
    let update = SettingsUpdate::parse(&json!({ "persistent": { "cluster.routing.rebalance.enable": "none" } }));
    node.submit(Command::UpdateClusterSettings(update.unwrap()));
    let before = node.state.clone();
    node.around.store.records.clear();
    node.wait(11);
    assert_eq!(node.around.store.records.len(), 2);
    assert_eq!(
        (&node.state.catalog.names, &node.state.catalog.settings),
        (&before.catalog.names, &before.catalog.settings)
    );
    assert!(!node.state.catalog.doubts(&node.state.index_named("a").unwrap().layout.shards[0]));
}

#[test]
fn a_node_never_takes_a_record_that_knows_less_than_its_own() {
    let catalog = |counter, epoch| {
        let revision = Revision { counter, epoch: Epoch(epoch), writer: None };
        Record::Catalog(Arc::new(Catalog { revision, ..Catalog::default() }))
    };
    for (case, offered, is_taken) in [
        ("a later write", catalog(6, 2), true),
        ("an earlier write", catalog(4, 2), false),
        ("a later master that started from an old backup", catalog(4, 3), false),
        ("an earlier master", catalog(6, 1), false),
    ] {
        let mut volume = Volume::new(Saved { records: vec![catalog(5, 2)], nodes: None });
        assert_eq!(volume.accept(offered), is_taken, "{case}");
    }
}
