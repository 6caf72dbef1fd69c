//! Every period of the control plane. None of them bears on safety.

use std::time::Duration;

use crate::time::Moment;

/// Heartbeats go out, failed calls are tried again and timers are checked once in each.
pub const TICK: Duration = Duration::from_millis(500);
/// A node that has missed two heartbeats is quiet. That costs it nothing yet, but its peers start to prepare.
pub const QUIET: Duration = Duration::from_millis(1250);
/// A node that is silent for this long is gone.
pub const SILENCE: Duration = Duration::from_secs(3);

pub const LEASE_RENEWAL: Duration = Duration::from_millis(900);
/// A Lease that was seen unchanged for this long, and whose holder nobody hears, is free.
pub const LEASE_EXPIRY: Duration = Duration::from_millis(2250);
/// The same for a holder that is heard but has changes that it cannot write. It is longer than a renewal that
/// hangs and the next one together, so that the API's return does not move the Lease.
pub const STALLED_LEASE_EXPIRY: Duration = Duration::from_secs(4);
pub const RENEWAL_TIMEOUT: Duration = Duration::from_secs(2);
pub const STORE_TIMEOUT: Duration = Duration::from_secs(5);
/// Reading every record of a large cluster takes a while.
pub const LIST_TIMEOUT: Duration = Duration::from_secs(30);
/// How often an idle master checks that the API still has its catalog.
pub const AUDIT_PERIOD: Duration = Duration::from_secs(10);

/// For how long a deposed master does not take the Lease back on nothing but its own refused connection.
pub const DEPOSED_BACKOFF: Duration = Duration::from_secs(30);
/// For how long a master that has lost most of its peers leaves them time to take the Lease, before it concludes
/// that they are dead and it is not the one cut off.
pub const MINORITY_HOLD: Duration = Duration::from_secs(4);
/// For how long a node that went silent and came back is given no primary that could stay where it is.
pub const PROBATION: Duration = Duration::from_secs(30);
/// When a node that is gone, and holds no copy, is forgotten.
pub const FORGET_AFTER: Duration = Duration::from_secs(600);

/// A request with no answer is sent again, in case a broken connection lost either.
pub const RESEND_PERIOD: Duration = Duration::from_secs(2);
/// How long the answer to a user's command waits for every node to show its result.
pub const ACKNOWLEDGE_WAIT: Duration = Duration::from_secs(5);
/// A node whose disk takes this long to store a record stops its heartbeats, so that its shards fail over.
pub const SAVE_PATIENCE: Duration = Duration::from_secs(15);
/// How long a node that shuts down tries to hand over.
pub const LEAVE_PATIENCE: Duration = Duration::from_secs(10);

/// Tells the time for which this process was running. A process that was paused, or starved of CPU, has not been
/// listening, so that time must not count as anyone's silence.
#[derive(Default)]
pub struct Clock {
    last_reading: Moment,
    paused: Duration,
    next_tick: Moment,
}

impl Clock {
    pub fn starting_at(now: Moment) -> Self {
        Self { last_reading: now, paused: Duration::ZERO, next_tick: now }
    }

    /// The running time, and whether a tick has come.
    pub fn read(&mut self, now: Moment) -> (Moment, bool) {
        self.paused += now.since(self.last_reading).saturating_sub(TICK);
        self.last_reading = now;
        let is_tick = now >= self.next_tick;
        if is_tick {
            self.next_tick = now + TICK;
        }
        (Moment(now.0.saturating_sub(self.paused)), is_tick)
    }

    pub fn next_tick(&self) -> Moment {
        self.next_tick
    }
}
