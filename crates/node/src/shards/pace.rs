//! Shares a rate of bytes among all the transfers of one kind on a node.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// When the transfers have used up the bandwidth that they have taken so far.
pub(super) struct Pace(Mutex<Instant>);

impl Pace {
    pub fn new() -> Self {
        Self(Mutex::new(Instant::now()))
    }

    /// Waits for a turn, and has the next one pay for these bytes. A rate of zero is no limit.
    pub async fn take(&self, bytes: usize, bytes_per_second: u64) {
        if bytes_per_second == 0 {
            return;
        }
        let turn = {
            let mut paid_until = self.0.lock();
            let turn = Instant::now().max(*paid_until);
            *paid_until = turn + Duration::from_secs_f64(bytes as f64 / bytes_per_second as f64);
            turn
        };
        sleep_until(turn).await;
    }
}
