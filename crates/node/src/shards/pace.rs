//! Shares a rate of bytes among all the transfers of one kind on a node.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

/// How soon a change of the rate is noticed.
const RATE_POLL: Duration = Duration::from_millis(100);

/// When the last turn was taken, and for how many bytes.
pub(super) struct Pace(Mutex<(Instant, usize)>);

impl Pace {
    pub fn new() -> Self {
        Self(Mutex::new((Instant::now(), 0)))
    }

    /// Waits until the last turn is paid for. That is at this caller's present rate, so a transfer that was slow leaves
    /// no debt once it is given up or its rate is raised. A rate of zero is no limit.
    pub async fn take(&self, bytes: usize, bytes_per_second: impl Fn() -> u64) {
        if bytes_per_second() == 0 {
            return;
        }
        let mut last = self.0.lock().await;
        while let Ok(price) = Duration::try_from_secs_f64(last.1 as f64 / bytes_per_second() as f64)
            && let Some(wait) = price.checked_sub(last.0.elapsed()).filter(|wait| !wait.is_zero())
        {
            sleep(wait.min(RATE_POLL)).await;
        }
        *last = (Instant::now(), bytes);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn a_transfer_that_waits_goes_on_once_its_rate_is_raised_or_lifted() {
        for raised in [0, u64::MAX] {
            let (pace, looks) = (Pace::new(), Cell::new(0));
            pace.take(1 << 30, || 1).await;
            pace.take(1, || if looks.replace(looks.get() + 1) < 2 { 1 } else { raised }).await;
            assert_eq!(looks.get(), 3);
        }
    }
}
