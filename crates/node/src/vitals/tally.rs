//! Counts events and the time that they took, without a lock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

#[derive(Default)]
pub(crate) struct Tally {
    count: AtomicU64,
    micros: AtomicU64,
}

impl Tally {
    pub fn add(&self, took: Duration) {
        self.count.fetch_add(1, Relaxed);
        self.micros.fetch_add(took.as_micros() as u64, Relaxed);
    }

    /// Work that fails is not counted.
    pub fn time<T, E>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let started = Instant::now();
        work().inspect(|_| self.add(started.elapsed()))
    }

    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    pub fn micros(&self) -> u64 {
        self.micros.load(Relaxed)
    }
}
