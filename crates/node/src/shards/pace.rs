//! Shares a rate of bytes among all the transfers of one kind on a node.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// When the last turn was taken, and for how many bytes.
pub(super) struct Pace(Mutex<(Instant, usize)>);

impl Pace {
    pub fn new() -> Self {
        Self(Mutex::new((Instant::now(), 0)))
    }

    /// Waits until the last turn is paid for. That is at this caller's rate, so a transfer that was slow and is given
    /// up leaves no debt. A rate of zero is no limit.
    pub async fn take(&self, bytes: usize, bytes_per_second: u64) {
        if bytes_per_second > 0 {
            let mut last = self.0.lock().await;
            sleep_until(last.0 + Duration::from_secs_f64(last.1 as f64 / bytes_per_second as f64)).await;
            *last = (Instant::now(), bytes);
        }
    }
}
