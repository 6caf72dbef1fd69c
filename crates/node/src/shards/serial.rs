//! Runs jobs one at a time and in order, on a pool's threads, so that a copy needs no thread of its own.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::pools::Pool;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Clone)]
pub(super) struct Serial {
    pool: Pool,
    /// `None` while no job is running or waiting for a thread.
    waiting: Arc<Mutex<Option<VecDeque<Job>>>>,
}

impl Serial {
    pub fn new(pool: Pool) -> Self {
        Self { pool, waiting: Arc::default() }
    }

    pub fn waiting(&self) -> usize {
        self.waiting.lock().as_ref().map_or(0, VecDeque::len)
    }

    /// The caller bounds the queue, and its jobs catch their own panics.
    pub fn push(&self, job: impl FnOnce() + Send + 'static) {
        let mut waiting = self.waiting.lock();
        match &mut *waiting {
            Some(jobs) => jobs.push_back(Box::new(job)),
            None => {
                *waiting = Some(VecDeque::new());
                self.clone().start(Box::new(job));
            }
        }
    }

    /// Each job queues anew for a thread, so that a busy copy cannot keep one from the others.
    fn start(self, job: Job) {
        self.pool.clone().spawn(move || {
            job();
            let mut waiting = self.waiting.lock();
            match waiting.as_mut().and_then(VecDeque::pop_front) {
                Some(next) => self.clone().start(next),
                None => *waiting = None,
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pools::Pools;

    #[test]
    fn jobs_run_in_order_on_a_pool_of_several_threads() {
        let serial = Serial::new(Pools::start().unwrap().disk);
        let (ran, order) = std::sync::mpsc::channel();
        for n in 0..1000 {
            let ran = ran.clone();
            serial.push(move || ran.send(n).unwrap());
        }
        assert!(order.iter().take(1000).eq(0..1000));
    }
}
