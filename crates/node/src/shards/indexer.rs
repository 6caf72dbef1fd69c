//! Turns a primary's committed entries into segments, and merges them. It lives for one term.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use skerry_cluster::replication::Fault;
use skerry_engine::{Merge, Snapshot, Writer};
use skerry_model::Term;
use skerry_model::document::ParsedDocument;
use skerry_model::log::LogEntry;
use tokio::sync::oneshot;

use super::context::wall_clock_ms;
use super::disk::{DiskSegments, fault};
use super::live_copy::LiveCopy;
use super::merging::MergeGoal;
use super::serial::Serial;

/// Two, so that small segments do not pile up behind one long merge.
const MAX_MERGES: usize = 2;

pub(super) struct Indexer {
    /// Bounded by the copy's tail, which holds every entry that waits here.
    jobs: Serial,
    /// Only `jobs` takes this lock, so nothing waits for it.
    writer: Mutex<Writer>,
    merges: AtomicUsize,
    stopped: AtomicBool,
}

impl Indexer {
    pub fn new(copy: &LiveCopy, base: Arc<Snapshot>, term: Term) -> Arc<Self> {
        Arc::new(Self {
            jobs: Serial::new(copy.context.pools.index.clone()),
            writer: Mutex::new(Writer::new(copy.store.clone(), base, term)),
            merges: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        })
    }

    /// Skips the jobs that wait, and cancels the merges.
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    /// A document that comes unparsed was logged before this primary started.
    pub fn apply(self: &Arc<Self>, copy: &Arc<LiveCopy>, entries: Vec<(LogEntry, Option<ParsedDocument>)>) {
        let backlog = Backlog::new(copy, entries.iter().map(|(entry, _)| entry.weight_bytes()).sum());
        self.queue(copy, move |_, copy, writer| {
            let gone = || Fault::Unavailable("its index is gone".to_owned());
            let schema = copy.context.schema(copy.key.shard).ok_or_else(gone)?;
            entries.into_iter().for_each(|(entry, document)| writer.apply(&entry, document, &schema));
            drop(backlog);
            Ok(())
        });
    }

    pub fn refresh(self: &Arc<Self>, copy: &Arc<LiveCopy>) {
        self.queue(copy, |indexer, copy, writer| {
            let snapshot = copy.counters.refreshes.time(|| writer.refresh(wall_clock_ms())).map_err(fault)?;
            indexer.publish(copy, writer, snapshot);
            Ok(())
        });
    }

    fn queue(
        self: &Arc<Self>,
        copy: &Arc<LiveCopy>,
        job: impl FnOnce(&Arc<Self>, &Arc<LiveCopy>, &mut Writer) -> Result<(), Fault> + Send + 'static,
    ) {
        let (indexer, copy) = (self.clone(), copy.clone());
        self.jobs.push(move || {
            if !indexer.stopped.load(Relaxed) {
                copy.run(|| job(&indexer, &copy, &mut indexer.writer.lock()));
            }
        });
    }

    fn publish(self: &Arc<Self>, copy: &Arc<LiveCopy>, writer: &mut Writer, snapshot: Arc<Snapshot>) {
        copy.step(|running, now| running.machine.on_published(now, DiskSegments(snapshot)));
        self.start_merges(copy, || writer.plan_merge());
    }

    /// Starts the merges that come next on the way to a goal. The answer is whether any merge is under way.
    pub fn force_merge(self: &Arc<Self>, copy: &Arc<LiveCopy>, goal: MergeGoal) -> oneshot::Receiver<bool> {
        let (answer, is_merging) = oneshot::channel();
        self.queue(copy, move |indexer, copy, writer| {
            indexer.start_merges(copy, || match goal {
                MergeGoal::Usual => writer.plan_merge(),
                MergeGoal::NoDeletes => writer.plan_forced_merge(usize::MAX, true),
                MergeGoal::AtMostSegments(count) => writer.plan_forced_merge(count, false),
            });
            answer.send(indexer.merges.load(Relaxed) > 0).ok();
            Ok(())
        });
        is_merging
    }

    fn start_merges(self: &Arc<Self>, copy: &Arc<LiveCopy>, mut plan: impl FnMut() -> Option<Merge>) {
        while self.merges.load(Relaxed) < MAX_MERGES
            && let Some(merge) = plan()
        {
            self.merges.fetch_add(1, Relaxed);
            let indexer = self.clone();
            copy.run_on(&copy.context.pools.merge, move |copy| indexer.merge(copy, merge));
        }
    }

    fn merge(self: &Arc<Self>, copy: &Arc<LiveCopy>, merge: Merge) -> Result<(), Fault> {
        let merged = match copy.counters.merges.time(|| merge.run(&self.stopped)) {
            Err(skerry_storage::Error::Cancelled) => return Ok(()),
            merged => merged.map_err(fault)?,
        };
        self.queue(copy, |indexer, copy, writer| {
            let snapshot = writer.finish_merge(merged).map_err(fault)?;
            indexer.merges.fetch_sub(1, Relaxed);
            indexer.publish(copy, writer, snapshot);
            Ok(())
        });
        Ok(())
    }
}

/// Counts entries in the copy's backlog until they are indexed or skipped.
struct Backlog {
    copy: Arc<LiveCopy>,
    bytes: u64,
}

impl Backlog {
    fn new(copy: &Arc<LiveCopy>, bytes: u64) -> Self {
        copy.backlog_bytes.send_modify(|backlog| *backlog += bytes);
        Self { copy: copy.clone(), bytes }
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        self.copy.backlog_bytes.send_modify(|backlog| *backlog -= self.bytes);
    }
}
