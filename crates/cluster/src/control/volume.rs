//! A node's own copy of the records. It shows a record only once that is on its disk, and never an older one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skerry_model::NodeId;

use super::Effect;
use super::context::Context;
use super::timing::SAVE_PATIENCE;
use crate::state::{Catalog, ClusterState, Epoch, NodeInfo, Presence, Record, RecordKey};
use crate::time::Moment;

/// What a volume holds of the control plane, or a change to that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub records: Vec<Record>,
    /// Where to look for a master when the API is down.
    pub nodes: Option<Arc<BTreeMap<NodeId, NodeInfo>>>,
}

impl Saved {
    /// What a volume holds after these changes, oldest first: the last of each record, but for deleted indices.
    pub fn combined(changes: impl IntoIterator<Item = Saved>) -> Saved {
        let (mut records, mut nodes) = (Records::default(), None);
        for change in changes {
            records.extend(change.records);
            nodes = change.nodes.or(nodes);
        }
        Saved { records: records.0.into_values().collect(), nodes }
    }
}

/// The newest record under each key. A catalog removes the records of the indices that it has buried, and
/// those of the resources that it does not name.
#[derive(Clone, Default)]
pub(super) struct Records(BTreeMap<RecordKey, Record>);

impl Records {
    pub fn get(&self, key: RecordKey) -> Option<&Record> {
        self.0.get(&key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        self.0.values()
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.get(RecordKey::Catalog).and_then(Record::as_catalog).cloned().unwrap_or_default()
    }

    pub fn extend(&mut self, records: impl IntoIterator<Item = Record>) {
        for record in records {
            if let Some(catalog) = record.as_catalog() {
                let named: BTreeSet<_> = catalog.resources.ids().collect();
                self.0.retain(|key, _| match key {
                    RecordKey::Catalog => true,
                    RecordKey::Index(uuid) => !catalog.tombstones.contains_key(uuid),
                    RecordKey::Resource(id) => named.contains(id),
                });
            }
            self.0.insert(record.key(), record);
        }
    }
}

/// Names an update among those of all masters.
pub(super) type Mark = (Epoch, u64);

pub(super) struct Volume {
    /// Every record that was accepted, on disk or not.
    newest: Records,
    durable: Records,
    unsaved: Saved,
    saving: Option<Saving>,
    accepted: Mark,
    shown: Mark,
    state: ClusterState,
    is_changed: bool,
}

struct Saving {
    change: Saved,
    mark: Mark,
    started_at: Moment,
    has_failed: bool,
    awaits_retry: bool,
}

impl Volume {
    pub fn new(saved: Saved) -> Self {
        let mut nodes = Arc::unwrap_or_clone(saved.nodes.unwrap_or_default());
        nodes.values_mut().for_each(|node| node.presence = Presence::Gone);
        let mut volume = Self {
            newest: Records::default(),
            durable: Records::default(),
            unsaved: Saved::default(),
            saving: None,
            accepted: Mark::default(),
            shown: Mark::default(),
            state: ClusterState { nodes: Arc::new(nodes), ..ClusterState::default() },
            is_changed: true,
        };
        volume.newest.extend(saved.records.clone());
        volume.show(saved.records);
        volume
    }

    pub fn records(&self) -> &Records {
        &self.newest
    }

    pub fn state(&self) -> &ClusterState {
        &self.state
    }

    /// The last update of which everything is shown.
    pub fn shown(&self) -> Mark {
        self.shown
    }

    pub fn is_stuck(&self, now: Moment) -> bool {
        self.saving.as_ref().is_some_and(|saving| saving.has_failed || now.since(saving.started_at) > SAVE_PATIENCE)
    }

    /// Takes a record, unless the one that is held knows more. Says whether the node now has nothing newer.
    pub fn accept(&mut self, record: Record) -> bool {
        match self.newest.get(record.key()) {
            Some(held) if held.revision() == record.revision() => return true,
            Some(held) if !record.covers(held) => return false,
            _ => {}
        }
        self.newest.extend([record.clone()]);
        self.unsaved.records.retain(|unsaved| unsaved.key() != record.key());
        self.unsaved.records.push(record);
        true
    }

    /// Notes that all of an update was accepted.
    pub fn mark(&mut self, mark: Mark) {
        self.accepted = mark;
        if self.unsaved.records.is_empty() {
            match &mut self.saving {
                Some(saving) if !saving.change.records.is_empty() => saving.mark = mark,
                _ => self.shown = mark,
            }
        }
    }

    /// Who is live shows at once, since no promise rests on it.
    pub fn set_nodes(&mut self, nodes: Arc<BTreeMap<NodeId, NodeInfo>>) {
        let whereabouts = |nodes: &BTreeMap<NodeId, NodeInfo>| -> Vec<_> {
            nodes.iter().filter_map(|(&id, node)| Some((id, node.address?))).collect()
        };
        if whereabouts(&nodes) != whereabouts(&self.state.nodes) {
            self.unsaved.nodes = Some(nodes.clone());
        }
        self.is_changed |= nodes != self.state.nodes;
        self.state.nodes = nodes;
    }

    pub fn set_master(&mut self, master: Option<NodeId>, epoch: Epoch) {
        let epoch = master.map_or(self.state.epoch, |_| epoch);
        self.is_changed |= (master, epoch) != (self.state.master, self.state.epoch);
        (self.state.master, self.state.epoch) = (master, epoch);
    }

    pub fn on_persisted(&mut self, result: Result<(), String>, cx: &mut Context) {
        let Some(mut saving) = self.saving.take() else { return };
        match result {
            Ok(()) => {
                self.shown = self.shown.max(saving.mark);
                self.show(saving.change.records);
            }
            Err(reason) => {
                if !saving.has_failed {
                    cx.warn(format!("cannot store the cluster's state: {reason}"));
                }
                (saving.has_failed, saving.awaits_retry) = (true, true);
                self.saving = Some(saving);
            }
        }
    }

    /// Shows what has changed, and saves everything that has come in since the last save in one.
    pub fn flush(&mut self, cx: &mut Context) {
        if std::mem::take(&mut self.is_changed) {
            self.state.version += 1;
            cx.effects.push(Effect::Show(Arc::new(self.state.clone())));
        }
        match &mut self.saving {
            Some(saving) if saving.awaits_retry && cx.is_tick => {
                saving.awaits_retry = false;
                cx.effects.push(Effect::Persist(saving.change.clone()));
            }
            None if !self.unsaved.records.is_empty() || self.unsaved.nodes.is_some() => {
                let change = std::mem::take(&mut self.unsaved);
                cx.effects.push(Effect::Persist(change.clone()));
                let (mark, started_at) = (self.accepted, cx.now);
                self.saving = Some(Saving { change, mark, started_at, has_failed: false, awaits_retry: false });
            }
            _ => {}
        }
    }

    fn show(&mut self, records: Vec<Record>) {
        self.is_changed |= !records.is_empty();
        self.durable.extend(records.iter().cloned());
        let state = &mut self.state;
        if records.iter().any(|record| record.as_index().is_none()) {
            state.catalog = self.durable.catalog();
            let named = state.catalog.names.values().filter_map(|&uuid| self.durable.get(RecordKey::Index(uuid)));
            state.indices = named.filter_map(Record::as_index).map(|index| (index.uuid, index.clone())).collect();
            let held = |id| Some((id, self.durable.get(RecordKey::Resource(id))?.as_resource()?.clone()));
            state.resources = Arc::new(state.catalog.resources.ids().filter_map(held).collect());
            return;
        }
        for index in records.iter().filter_map(Record::as_index) {
            if state.indices.contains_key(&index.uuid) || state.catalog.name_of(index.uuid).is_some() {
                state.indices.insert(index.uuid, index.clone());
            }
        }
    }
}
