//! Keeps the copies on this node in step with the cluster state: starts, tells, stops and deletes them.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use skerry_cluster::state::{ClusterState, IndexRecord};
use skerry_model::{ApiError, IndexUuid, ShardId};
use tokio::sync::watch;
use tokio::time::timeout;

use super::ShardError;
use super::context::Context;
use super::directory::CopyKey;
use super::live_copy::LiveCopy;
use super::supervisor::{Assignment, Phase, Supervisor};

/// How long a request waits for a copy that is being opened, before it is tried elsewhere.
const OPENING_TIMEOUT: Duration = Duration::from_secs(5);

/// A copy that the state gives this node. Dropping it stops the copy.
struct Slot {
    key: CopyKey,
    assignment: watch::Sender<Assignment>,
    phase: watch::Receiver<Phase>,
}

/// Held by whoever works in a copy's directory: its supervisor, or the job that deletes it.
type DirectoryTurn = Arc<tokio::sync::Mutex<()>>;

#[derive(Default)]
struct Reconciled {
    state: Arc<ClusterState>,
    /// The directories of the copies in `slots`.
    assigned: HashMap<CopyKey, DirectoryTurn>,
    /// The other directories on the volume.
    unassigned: HashMap<CopyKey, DirectoryTurn>,
}

pub(super) struct Registry {
    me: Weak<Self>,
    context: Arc<Context>,
    slots: RwLock<HashMap<IndexUuid, HashMap<ShardId, Slot>>>,
    reconciled: Mutex<Reconciled>,
}

impl Registry {
    pub async fn start(context: Arc<Context>) -> Result<Arc<Self>, ApiError> {
        let listing = context.clone();
        let found = context.pools.upkeep.run(move || listing.directories.list()).await??;
        let unassigned = found.into_iter().map(|key| (key, DirectoryTurn::default())).collect();
        let reconciled = Mutex::new(Reconciled { unassigned, ..Reconciled::default() });
        let registry = Arc::new_cyclic(|me| Self {
            me: me.clone(),
            context: context.clone(),
            slots: RwLock::default(),
            reconciled,
        });
        let (following, mut states) = (registry.clone(), context.control.watch());
        context.spawn(&context.stopping, async move {
            following.reconcile();
            while states.changed().await.is_ok() {
                following.reconcile();
            }
        });
        Ok(registry)
    }

    fn with_slot<T>(&self, shard: ShardId, look: impl FnOnce(&Slot) -> T) -> Option<T> {
        self.slots.read().get(&shard.index)?.get(&shard).map(look)
    }

    pub fn open_copy(&self, shard: ShardId) -> Option<Arc<LiveCopy>> {
        self.with_slot(shard, |slot| slot.phase.borrow().copy())?
    }

    pub fn open_copies(&self) -> Vec<Arc<LiveCopy>> {
        self.slots.read().values().flat_map(HashMap::values).filter_map(|slot| slot.phase.borrow().copy()).collect()
    }

    pub async fn copy(&self, shard: ShardId) -> Result<Arc<LiveCopy>, ShardError> {
        if let Some(copy) = self.open_copy(shard) {
            return Ok(copy);
        }
        // The request may have been routed by a state that is newer than the last one acted on.
        self.reconcile();
        let refused = |why: &str| ShardError::Refused(why.to_owned());
        let mut phase =
            self.with_slot(shard, |slot| slot.phase.clone()).ok_or_else(|| refused("this node holds no copy"))?;
        timeout(OPENING_TIMEOUT, phase.wait_for(|phase| !matches!(phase, Phase::Opening))).await.ok();
        match &*phase.borrow() {
            Phase::Open(copy) => Ok(copy.clone()),
            Phase::Opening => Err(refused("this copy is being opened")),
            Phase::Down(why) => Err(refused(why)),
        }
    }

    fn reconcile(&self) {
        let mut reconciled = self.reconciled.lock();
        let state = self.context.control.state();
        let before = std::mem::replace(&mut reconciled.state, state.clone());
        if Arc::ptr_eq(&before, &state) {
            return;
        }
        let same_nodes = Arc::ptr_eq(&before.nodes, &state.nodes);
        for (uuid, index) in &state.indices {
            if !(same_nodes && before.indices.get(uuid).is_some_and(|before| Arc::ptr_eq(before, index))) {
                self.assign(&mut reconciled, *uuid, self.assignments(&state, index));
            }
        }
        for &uuid in before.indices.keys().filter(|uuid| !state.indices.contains_key(uuid)) {
            self.assign(&mut reconciled, uuid, HashMap::new());
        }
        for (key, turn) in reconciled.unassigned.extract_if(|key, _| state.may_delete(key.shard, key.copy)) {
            self.delete(key, turn);
        }
    }

    fn assignments(&self, state: &ClusterState, index: &IndexRecord) -> HashMap<CopyKey, Assignment> {
        let on_this_node = index.all_shards().filter_map(|(shard, record)| {
            let key = CopyKey { shard, copy: record.any_copy_on(self.context.control.node_id())? };
            Some((key, Assignment::new(state, index, shard, record)))
        });
        on_this_node.collect()
    }

    /// Makes an index's slots those that are wanted.
    fn assign(&self, reconciled: &mut Reconciled, index: IndexUuid, wanted: HashMap<CopyKey, Assignment>) {
        let mut all_slots = self.slots.write();
        let slots = all_slots.entry(index).or_default();
        for (_, Slot { key, .. }) in slots.extract_if(|_, slot| !wanted.contains_key(&slot.key)) {
            self.context.forget_schema(key.shard);
            reconciled.unassigned.extend(reconciled.assigned.remove_entry(&key));
        }
        for (key, assignment) in wanted {
            if let Some(slot) = slots.get(&key.shard) {
                slot.assignment.send_if_modified(|current| std::mem::replace(current, assignment) != *current);
                continue;
            }
            let turn = reconciled.unassigned.remove(&key).unwrap_or_default();
            reconciled.assigned.insert(key, turn.clone());
            let (assignment, assignments) = watch::channel(assignment);
            let (phases, phase) = watch::channel(Phase::Opening);
            slots.insert(key.shard, Slot { key, assignment, phase });
            let supervisor =
                Supervisor { context: self.context.clone(), registry: self.me.clone(), key, assignments, phases };
            self.context.tasks.spawn(async move {
                let _turn = turn.lock().await;
                supervisor.run().await;
            });
        }
        if slots.is_empty() {
            all_slots.remove(&index);
        }
    }

    fn delete(&self, key: CopyKey, turn: DirectoryTurn) {
        let context = self.context.clone();
        self.context.tasks.spawn(async move {
            let _turn = turn.lock().await;
            let removed = context.pools.upkeep.clone().run(move || context.directories.remove(key)).await;
            if let Err(error) = removed.and_then(|removed| Ok(removed?)) {
                tracing::warn!(copy = %key, %error, "could not delete a copy: the next start tries again");
            }
        });
    }
}
