//! The threads that do the heavy work, so that the async threads stay free for sockets and heartbeats.

use std::collections::VecDeque;
use std::io;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use parking_lot::{Condvar, Mutex};
use skerry_model::{ApiError, ErrorKind};
use tokio::sync::oneshot;

use crate::vitals::PoolVitals;

/// Elasticsearch's queue sizes, which clients' back-off is tuned to.
const MAX_QUEUED_SEARCHES: usize = 1_000;
const MAX_QUEUED_WRITES: usize = 10_000;
const MAX_QUEUED_INGESTS: usize = 1_000;
/// Each copy has a few jobs at most in one of these pools.
const MAX_QUEUED_FOR_COPIES: usize = 100_000;

/// Cheap to clone. The threads end when the last clone is dropped.
#[derive(Clone)]
pub struct Pools {
    pub search: Pool,
    /// Parses documents and logs them.
    pub write: Pool,
    /// Runs pipelines. It is apart from `write`, so that a slow one holds up no write without a pipeline.
    pub ingest: Pool,
    /// Analyses documents and writes segments. It is apart from `write`, so that no write waits behind a refresh.
    pub(crate) index: Pool,
    pub(crate) merge: Pool,
    /// Short jobs that wait for the disk, above all the logs' fsyncs.
    pub(crate) disk: Pool,
    /// Long jobs that wait for the disk: opening, flushing, checking and deleting copies.
    pub(crate) upkeep: Pool,
}

impl Pools {
    pub fn start() -> io::Result<Self> {
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Ok(Self {
            // A search may wait for a page to be read from disk, and its core should not wait with it.
            search: Pool::start("search", cores * 3 / 2 + 1, MAX_QUEUED_SEARCHES)?,
            write: Pool::start("write", cores, MAX_QUEUED_WRITES)?,
            ingest: Pool::start("ingest", cores, MAX_QUEUED_INGESTS)?,
            index: Pool::start("index", cores, MAX_QUEUED_FOR_COPIES)?,
            merge: Pool::start("merge", (cores / 2).max(2), MAX_QUEUED_FOR_COPIES)?,
            disk: Pool::start("disk", (cores * 2).clamp(6, 32), MAX_QUEUED_FOR_COPIES)?,
            upkeep: Pool::start("upkeep", cores.clamp(3, 8), MAX_QUEUED_FOR_COPIES)?,
        })
    }

    pub(crate) fn vitals(&self) -> Vec<PoolVitals> {
        [&self.disk, &self.index, &self.ingest, &self.merge, &self.search, &self.upkeep, &self.write]
            .map(Pool::vitals)
            .into()
    }
}

#[derive(Clone)]
pub struct Pool(Arc<Owner>);

struct Owner {
    name: &'static str,
    threads: usize,
    max_queued: usize,
    queue: Arc<Queue>,
}

#[derive(Default)]
struct Queue {
    state: Mutex<QueueState>,
    changed: Condvar,
    completed: AtomicU64,
}

#[derive(Default)]
struct QueueState {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    closed: bool,
    started: u64,
    rejected: u64,
}

impl Pool {
    fn start(name: &'static str, threads: usize, max_queued: usize) -> io::Result<Self> {
        let owner = Owner { name, threads, max_queued, queue: Arc::default() };
        for _ in 0..threads {
            let queue = owner.queue.clone();
            thread::Builder::new().name(format!("skerry-{name}")).spawn(move || queue.work())?;
        }
        Ok(Self(Arc::new(owner)))
    }

    pub fn threads(&self) -> usize {
        self.0.threads
    }

    fn vitals(&self) -> PoolVitals {
        let Owner { name, threads, max_queued, queue } = &*self.0;
        let state = queue.state.lock();
        let completed = queue.completed.load(Relaxed);
        PoolVitals {
            name: (*name).to_owned(),
            threads: *threads as u64,
            max_queued: *max_queued as u64,
            queued: state.jobs.len() as u64,
            active: state.started.saturating_sub(completed),
            completed,
            rejected: state.rejected,
        }
    }

    /// Queues the job at once. It fails with `Rejected` if the queue is full, and with `Internal` if the job
    /// panics. If the future is dropped before the job starts, the job never does.
    pub fn run<T, F>(&self, job: F) -> impl Future<Output = Result<T, ApiError>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let name = self.0.name;
        let (sender, outcome) = oneshot::channel();
        let unless_dropped = move || {
            if !sender.is_closed() {
                sender.send(job()).ok();
            }
        };
        let queued = self.enqueue(Box::new(unless_dropped), self.0.max_queued);
        async move {
            queued?;
            outcome.await.map_err(|_| ErrorKind::Internal.because(format!("a {name} job panicked: see the node's log")))
        }
    }

    /// Queues a job that must not be refused or skipped. The caller bounds how many it has queued.
    pub(crate) fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        self.enqueue(Box::new(job), usize::MAX).ok();
    }

    fn enqueue(&self, job: Box<dyn FnOnce() + Send>, max_queued: usize) -> Result<(), ApiError> {
        let Owner { name, queue, .. } = &*self.0;
        let mut state = queue.state.lock();
        if state.jobs.len() >= max_queued {
            state.rejected += 1;
            return Err(ErrorKind::Rejected.because(format!("the {name} queue is full at {max_queued} jobs")));
        }
        state.jobs.push_back(job);
        drop(state);
        queue.changed.notify_one();
        Ok(())
    }
}

impl Queue {
    fn work(&self) {
        while let Some(job) = self.next_job() {
            // The panic hook has logged the cause, and the job's dropped channel tells its caller.
            catch_unwind(AssertUnwindSafe(job)).ok();
            self.completed.fetch_add(1, Relaxed);
        }
    }

    fn next_job(&self) -> Option<Box<dyn FnOnce() + Send>> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.jobs.is_empty() && !state.closed);
        let job = state.jobs.pop_front()?;
        state.started += 1;
        Some(job)
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.queue.state.lock().closed = true;
        self.queue.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// Keeps the pool's one thread busy until the sender is dropped.
    async fn occupy(pool: &Pool) -> (mpsc::Sender<()>, impl Future + use<>) {
        let (release, released) = mpsc::channel();
        let (start, started) = oneshot::channel();
        let job = pool.run(move || start.send(()).map(|()| released.recv()));
        started.await.unwrap();
        (release, job)
    }

    #[tokio::test]
    async fn a_panic_fails_its_job_and_spares_the_thread() {
        let pool = Pool::start("test", 1, 4).unwrap();
        assert_eq!(pool.run(|| panic!("on purpose")).await.unwrap_err().kind, ErrorKind::Internal);
        assert_eq!(pool.run(|| 7).await, Ok(7));
    }

    #[tokio::test]
    async fn a_full_queue_rejects_jobs_and_runs_those_it_took() {
        let pool = Pool::start("test", 1, 1).unwrap();
        let (release, _busy) = occupy(&pool).await;
        let taken = pool.run(|| 1);
        assert_eq!(pool.run(|| 2).await.unwrap_err().kind, ErrorKind::Rejected);
        let PoolVitals { active, queued, rejected, completed, .. } = pool.vitals();
        assert_eq!([active, queued, rejected, completed], [1, 1, 1, 0]);
        drop(release);
        assert_eq!(taken.await, Ok(1));
    }

    #[tokio::test]
    async fn a_job_that_nobody_waits_for_is_skipped() {
        let pool = Pool::start("test", 1, 4).unwrap();
        let (release, _busy) = occupy(&pool).await;
        let (ran, runs) = mpsc::channel();
        drop(pool.run(move || ran.send(())));
        drop(release);
        pool.run(|| ()).await.unwrap();
        assert!(runs.try_recv().is_err());
    }
}
