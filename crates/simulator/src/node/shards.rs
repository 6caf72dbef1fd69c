//! A process's copies: opened as its state assigns them, and after a fault reported and opened again.

use std::collections::BTreeMap;
use std::time::Duration;

use skerry_cluster::command::Command;
use skerry_cluster::replication::Fault;
use skerry_cluster::state::{Primary, ShardChange};
use skerry_cluster::time::Moment;
use skerry_model::{CopyId, ShardId, Term};

use super::Context;
use super::copy::{OpenCopy, Work};
use super::transfer::Seeding;
use crate::coverage::Path;
use crate::disk::{Contents, Disk};
use crate::world::Device;

const RETRY_DELAY: Duration = Duration::from_millis(500);

enum Phase {
    Open(Box<OpenCopy>),
    /// It is opened at this moment.
    Closed(Moment),
    /// It asks its sources again at this moment.
    Seeding(Moment, Seeding),
    /// It is reported at this moment, until the master retires it.
    Lost(Moment),
}

struct Slot {
    copy: CopyId,
    spent_term: Term,
    phase: Phase,
}

#[derive(Default)]
pub struct Shards(BTreeMap<ShardId, Slot>);

impl Shards {
    pub fn open_copy(&self, shard: ShardId) -> Option<&OpenCopy> {
        match &self.0.get(&shard)?.phase {
            Phase::Open(copy) => Some(copy),
            Phase::Closed(_) | Phase::Seeding(..) | Phase::Lost(_) => None,
        }
    }

    pub fn open_copies(&self) -> impl Iterator<Item = &OpenCopy> {
        self.0.keys().filter_map(|&shard| self.open_copy(shard))
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        let deadline = |slot: &Slot| match &slot.phase {
            Phase::Open(copy) => copy.machine.next_deadline(),
            Phase::Closed(at) | Phase::Seeding(at, _) | Phase::Lost(at) => Some(*at),
        };
        self.0.values().filter_map(deadline).min()
    }

    /// Catches up with the node's state.
    pub fn reconcile(&mut self, cx: &mut Context) {
        let (state, node) = (cx.state.clone(), cx.volume.node);
        let is_taken = |shard: &ShardId, slot: &mut Slot| {
            state.shard(*shard).is_none_or(|record| record.any_copy_on(node) != Some(slot.copy))
        };
        self.0.extract_if(.., is_taken).for_each(|(_, slot)| slot.phase.close(cx));
        for (shard, record) in state.indices.values().flat_map(|index| index.all_shards()) {
            let Some(copy) = record.any_copy_on(node) else { continue };
            self.0.entry(shard).or_insert(Slot { copy, spent_term: Term(0), phase: Phase::Closed(cx.now) });
            self.step(cx, shard, |copy, cx| copy.on_record(cx, record));
        }
        let deletable: Vec<_> =
            cx.volume.copies.extract_if(.., |&(shard, copy), _| state.may_delete(shard, copy)).collect();
        for ((shard, copy), _) in deletable {
            cx.hit(Path::CopyDeleted);
            cx.world.checker.on_deleted(shard, copy);
        }
    }

    pub fn on_deadline(&mut self, cx: &mut Context) {
        for (&shard, slot) in &mut self.0 {
            match &mut slot.phase {
                Phase::Open(copy) if copy.machine.next_deadline().is_some_and(|at| at <= cx.now) => {
                    slot.step(cx, shard, |copy, cx| copy.machine.on_deadline(cx.now));
                }
                Phase::Closed(at) | Phase::Seeding(at, _) if *at <= cx.now => slot.open(cx, shard),
                Phase::Lost(at) if *at <= cx.now => {
                    *at = cx.now + RETRY_DELAY;
                    let lost = ShardChange::Lost { copy: slot.copy, reason: "its files are damaged".to_owned() };
                    cx.commands.push(Command::Shard(shard, lost));
                }
                _ => {}
            }
        }
    }

    pub fn on_lent(&mut self, cx: &mut Context, target: ShardId, source: u32, contents: Contents) {
        if let Some(Slot { phase: Phase::Seeding(at, seeding), .. }) = self.0.get_mut(&target) {
            seeding.0.insert(source, contents);
            *at = (*at).min(cx.now + cx.world.latency(cx.host, Device::Files));
        }
    }

    /// Gives a copy an event, if it is open.
    pub fn step(
        &mut self,
        cx: &mut Context,
        shard: ShardId,
        event: impl FnOnce(&mut OpenCopy, &mut Context) -> Result<(), Fault>,
    ) {
        if let Some(slot) = self.0.get_mut(&shard) {
            slot.step(cx, shard, event);
        }
    }

    pub fn close(&mut self, cx: &mut Context) {
        std::mem::take(&mut self.0).into_values().for_each(|slot| slot.phase.close(cx));
    }
}

impl Phase {
    fn close(self, cx: &mut Context) {
        if let Self::Open(copy) = self {
            copy.close(cx);
        }
    }
}

impl Slot {
    fn open(&mut self, cx: &mut Context, shard: ShardId) {
        let state = cx.state.clone();
        let Some(record) = state.shard(shard).filter(|record| record.any_copy_on(cx.volume.node) == Some(self.copy))
        else {
            self.phase = Phase::Closed(cx.now + RETRY_DELAY);
            return;
        };
        let key = (shard, self.copy);
        if state.awaits_seed(shard) {
            let seeding = match &mut self.phase {
                Phase::Seeding(_, seeding) => std::mem::take(seeding),
                _ => Seeding::default(),
            };
            let is_named = record.primary == Some(Primary { copy: self.copy, run: cx.run });
            let Some(seed) = is_named.then(|| seeding.advance(cx, shard)).flatten() else {
                self.phase = Phase::Seeding(cx.now + RETRY_DELAY / 2, seeding);
                return;
            };
            cx.hit(Path::TargetSeeded);
            let disk = Disk::default();
            disk.flush(&seed).expect("a new disk works");
            cx.volume.copies.insert(key, disk);
        }
        if record.in_sync.contains(&self.copy) && !cx.volume.copies.contains_key(&key) {
            return self.fail(cx, shard, Fault::Damaged("its files are missing".to_owned()));
        }
        let disk = cx.volume.copies.entry(key).or_default().clone();
        cx.world.checker.on_opened(shard, self.copy, &disk);
        match OpenCopy::open(cx, shard, self.copy, disk, self.spent_term) {
            Ok(copy) => {
                self.phase = Phase::Open(Box::new(copy));
                self.step(cx, shard, |copy, cx| copy.on_record(cx, record));
                self.step(cx, shard, |copy, cx| copy.on_work(cx, Work::Follow));
            }
            Err(fault) => self.fail(cx, shard, fault),
        }
    }

    fn step(
        &mut self,
        cx: &mut Context,
        shard: ShardId,
        event: impl FnOnce(&mut OpenCopy, &mut Context) -> Result<(), Fault>,
    ) {
        if let Phase::Open(copy) = &mut self.phase
            && let Err(fault) = copy.step(cx, event)
        {
            self.fail(cx, shard, fault);
        }
    }

    fn fail(&mut self, cx: &mut Context, shard: ShardId, fault: Fault) {
        cx.note(format_args!("copy {} has failed: {fault}", self.copy));
        let record = cx.state.shard(shard).cloned().unwrap_or_default();
        self.spent_term = record.term;
        let next = if let Fault::Unavailable(reason) = fault {
            cx.hit(Path::DiskFailed);
            if record.is_primary(self.copy) {
                cx.commands.push(Command::Shard(shard, ShardChange::Resign { term: record.term, reason }));
            }
            Phase::Closed(cx.now + RETRY_DELAY)
        } else {
            cx.hit(Path::CopyLost);
            cx.world.checker.on_lost(shard, self.copy, &fault);
            Phase::Lost(cx.now)
        };
        std::mem::replace(&mut self.phase, next).close(cx);
    }
}
