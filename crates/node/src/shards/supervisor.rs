//! One copy's life on this node: opened, kept told and woken, and after a fault reported and opened again.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use skerry_cluster::command::Command;
use skerry_cluster::replication::{Fault, Identity, Policy};
use skerry_cluster::reshard::Report;
use skerry_cluster::state::{ClusterState, IndexRecord, Primary, Restoring, ShardChange, ShardRecord};
use skerry_model::{NodeId, RunId, ShardId, Term};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::context::{Context, wall_clock_ms};
use super::details::Seeding;
use super::directory::{CopyFiles, CopyKey};
use super::disk::{DiskLog, DiskSegments, fault};
use super::live_copy::{LiveCopy, Machine, without_panic};
use super::registry::Registry;
use super::seeding::Setback;
use super::{RecoverySource, following, restoring, seeding};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(16);
const SEED_RETRY: Duration = Duration::from_millis(100);
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);

/// All of the cluster state that one copy acts on.
#[derive(Clone, PartialEq)]
pub(super) struct Assignment {
    record: ShardRecord,
    dead: BTreeSet<NodeId>,
    policy: Policy,
    awaits_seed: bool,
}

impl Assignment {
    pub fn new(state: &ClusterState, index: &IndexRecord, id: ShardId, record: &ShardRecord) -> Self {
        let (dead, policy) = (state.dead_holders(record), Policy::of(index, id.layout));
        Self { record: record.clone(), dead, policy, awaits_seed: state.awaits_seed(id) }
    }
}

pub(super) enum Phase {
    Opening,
    Open(Arc<LiveCopy>),
    Down(String),
}

impl Phase {
    pub fn copy(&self) -> Option<Arc<LiveCopy>> {
        match self {
            Self::Open(copy) => Some(copy.clone()),
            Self::Opening | Self::Down(_) => None,
        }
    }
}

pub(super) struct Supervisor {
    pub context: Arc<Context>,
    pub registry: Weak<Registry>,
    pub key: CopyKey,
    /// Closed when the copy is taken from this node.
    pub assignments: watch::Receiver<Assignment>,
    pub phases: watch::Sender<Phase>,
}

impl Supervisor {
    /// Returns once the copy is no longer wanted and nothing touches its files.
    pub async fn run(mut self) {
        let (mut spent_term, mut retry) = (Term::default(), FIRST_RETRY);
        while !self.is_dismissed() {
            let opened = Instant::now();
            let Err(fault) = self.open_and_drive(spent_term).await else { return };
            if self.is_dismissed() {
                return;
            }
            tracing::error!(copy = %self.key, %fault, "a shard copy has failed");
            self.phases.send_replace(Phase::Down(fault.to_string()));
            spent_term = self.assignments.borrow().record.term;
            retry = if opened.elapsed() > LAST_RETRY { FIRST_RETRY } else { retry };
            tokio::select! {
                () = self.recover_from(fault, retry) => retry = LAST_RETRY.min(retry * 2),
                () = self.dismissed() => return,
            }
        }
    }

    fn is_dismissed(&self) -> bool {
        self.context.stopping.is_cancelled() || self.assignments.has_changed().is_err()
    }

    async fn dismissed(&self) {
        let mut assignments = self.assignments.clone();
        self.context.stopping.run_until_cancelled(assignments.wait_for(|_| false)).await;
    }

    async fn open_and_drive(&mut self, spent_term: Term) -> Result<(), Fault> {
        let source = if self.restoring().is_some() { RecoverySource::Snapshot } else { RecoverySource::LocalShards };
        let seeding = self.assignments.borrow().awaits_seed.then(|| Seeding { source, started_ms: wall_clock_ms() });
        while self.assignments.borrow().awaits_seed && !self.seed().await? {
            if self.is_dismissed() {
                return Ok(());
            }
        }
        let released = CancellationToken::new();
        let copy = self.open(spent_term, seeding, &released).await?;
        self.context.spawn(&copy.closed, following::follow(copy.clone()));
        self.phases.send_replace(Phase::Open(copy.clone()));
        self.drive(&copy).await;
        self.phases.send_replace(Phase::Down("this copy has been closed".to_owned()));
        let fault = copy.fault.get().cloned();
        self.context.pools.disk.spawn(move || copy.close(None));
        released.cancelled().await;
        fault.map_or(Ok(()), Err)
    }

    fn restoring(&self) -> Option<Restoring> {
        self.context.control.state().index_of(self.key.shard)?.restoring.clone()
    }

    /// Builds the copy from the shards or the snapshot that its own is made of, and says whether it is ready to be opened.
    async fn seed(&mut self) -> Result<bool, Fault> {
        let (context, key) = (self.context.clone(), self.key);
        let record = self.assignments.borrow_and_update().record.clone();
        if record.primary == Some(Primary { copy: key.copy, run: context.control.run_id() }) {
            let released = CancellationToken::new();
            let on_release = released.clone().drop_guard();
            let build = async {
                match self.restoring() {
                    Some(from) => restoring::restore(&context, key, &from, on_release).await,
                    None => seeding::seed(&context, &self.registry, key, record.term, on_release).await,
                }
            };
            let seeded = tokio::select! {
                seeded = build => Some(seeded),
                () = self.dismissed() => None,
            };
            released.cancelled().await;
            let is_target =
                context.control.state().share_of(key.shard).is_some_and(|(origin, _)| origin.index == key.shard.index);
            match seeded {
                None => return Ok(false),
                Some(Ok(())) => return Ok(true),
                Some(Err(Setback::Own(fault))) => return Err(fault),
                Some(Err(Setback::Passing(why))) => tracing::info!(copy = %key, why, "could not build a copy yet"),
                Some(Err(Setback::Impossible(why))) if is_target => {
                    following::report(&context, key.shard, record.term, Report::Impossible(why)).await;
                }
                Some(Err(Setback::Impossible(why))) => return Err(Fault::Damaged(why)),
            }
        }
        timeout(SEED_RETRY, self.assignments.changed()).await.ok();
        Ok(false)
    }

    async fn open(
        &mut self,
        spent_term: Term,
        seeding: Option<Seeding>,
        released: &CancellationToken,
    ) -> Result<Arc<LiveCopy>, Fault> {
        let (context, key, released) = (self.context.clone(), self.key, released.clone().drop_guard());
        let Assignment { record, dead, policy, .. } = self.assignments.borrow_and_update().clone();
        let me =
            Identity { copy: key.copy, node_run: context.control.run_id(), run: RunId(fastrand::u64(..)), spent_term };
        let open = move || {
            let CopyFiles { log, store, snapshot } =
                context.directories.open(key, record.in_sync.contains(&key.copy)).map_err(fault)?;
            let machine = Machine::open(me, DiskLog(log), DiskSegments(snapshot))?;
            let copy = Arc::new(LiveCopy::new(context, key, machine, store, seeding, released));
            copy.step(|running, now| running.machine.on_record(now, record, dead, policy));
            Ok(copy)
        };
        let opened = self.context.pools.upkeep.run(|| without_panic(open)).await;
        opened.map_err(|error| Fault::Unavailable(error.to_string()))?
    }

    /// Passes on records and deadlines until the copy fails or is no longer wanted.
    async fn drive(&mut self, copy: &Arc<LiveCopy>) {
        let mut deadlines = copy.deadline.subscribe();
        loop {
            let deadline = deadlines.borrow_and_update().map(|moment| self.context.instant(moment));
            tokio::select! {
                changed = self.assignments.changed() => {
                    if changed.is_err() {
                        return;
                    }
                    let Assignment { record, dead, policy, .. } = self.assignments.borrow_and_update().clone();
                    copy.post(|machine, now| machine.on_record(now, record, dead, policy));
                }
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    copy.deadline.send_replace(None);
                    copy.post(Machine::on_deadline);
                }
                _ = deadlines.changed() => {}
                () = copy.closed.cancelled() => return,
                () = self.context.stopping.cancelled() => return,
            }
        }
    }

    /// Returns when the copy should be opened again. One that is lost never is: the master retires it.
    async fn recover_from(&self, fault: Fault, retry: Duration) {
        let reason = fault.to_string();
        if let Fault::Unavailable(_) = fault {
            let record = self.assignments.borrow().record.clone();
            if record.is_primary(self.key.copy) {
                self.report(ShardChange::Resign { term: record.term, reason }).await;
            }
            return sleep(retry).await;
        }
        if fault == Fault::Diverged {
            self.set_aside().await;
        }
        loop {
            self.report(ShardChange::Lost { copy: self.key.copy, reason: reason.clone() }).await;
            sleep(FIRST_RETRY).await;
        }
    }

    async fn report(&self, change: ShardChange) {
        if let Err(error) = self.context.control.submit(Command::Shard(self.key.shard, change), REPORT_TIMEOUT).await {
            tracing::warn!(copy = %self.key, %error, "could not tell the master that a copy has failed");
        }
    }

    /// It must be out of the way before it is reported lost, or it would be deleted.
    async fn set_aside(&self) {
        loop {
            let (context, key) = (self.context.clone(), self.key);
            let moved = self.context.pools.upkeep.run(move || context.directories.set_aside(key)).await;
            match moved.and_then(|moved| Ok(moved?)) {
                Ok(path) => return tracing::error!(path = %path.display(), "kept a copy that its primary contradicts"),
                Err(error) => tracing::error!(copy = %key, %error, "could not set a copy aside"),
            }
            sleep(LAST_RETRY).await;
        }
    }
}
