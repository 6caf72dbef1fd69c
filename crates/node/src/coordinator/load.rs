//! How quickly each node has been answering this node's reads.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use skerry_model::NodeId;

/// How far each answer moves a node's average.
const NEWEST_SHARE: f64 = 0.3;
/// A node that is avoided gives no new figures, so its old ones must fade for it to be tried again.
const HALF_LIFE: Duration = Duration::from_secs(2);
/// Differences well below this are noise, and should not keep reads from spreading.
const NEGLIGIBLE: Duration = Duration::from_millis(1);
/// By now a node's figures say nothing, and the node may be long gone.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Loads(Mutex<HashMap<NodeId, Load>>);

#[derive(Clone, Copy)]
struct Load {
    average: Duration,
    measured_at: Instant,
    in_flight: u32,
}

/// A call under way. It counts however it ends, so that a node whose calls are abandoned looks as slow as it is.
pub(super) struct InFlight<'a> {
    loads: &'a Loads,
    node: NodeId,
    since: Instant,
}

impl Load {
    fn unknown(now: Instant) -> Self {
        Self { average: Duration::ZERO, measured_at: now, in_flight: 0 }
    }

    fn faded_average(&self, now: Instant) -> Duration {
        self.average.mul_f64(0.5_f64.powf(now.duration_since(self.measured_at).div_duration_f64(HALF_LIFE)))
    }

    fn expected_wait(&self, now: Instant) -> Duration {
        (self.faded_average(now) + NEGLIGIBLE) * (1 + self.in_flight)
    }

    fn record(&mut self, took: Duration, now: Instant) {
        self.average = self.faded_average(now).mul_f64(1.0 - NEWEST_SHARE) + took.mul_f64(NEWEST_SHARE);
        self.measured_at = now;
    }
}

impl Loads {
    /// Roughly how long one more read would take there. It is never zero.
    pub(super) fn expected_wait(&self, node: NodeId) -> Duration {
        self.0.lock().get(&node).map_or(NEGLIGIBLE, |load| load.expected_wait(Instant::now()))
    }

    pub(super) fn begin(&self, node: NodeId) -> InFlight<'_> {
        let since = Instant::now();
        let mut loads = self.0.lock();
        if !loads.contains_key(&node) {
            loads.retain(|_, load| load.in_flight > 0 || since.duration_since(load.measured_at) < FORGOTTEN_AFTER);
        }
        loads.entry(node).or_insert(Load::unknown(since)).in_flight += 1;
        InFlight { loads: self, node, since }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        let now = Instant::now();
        if let Some(load) = self.loads.0.lock().get_mut(&self.node) {
            load.in_flight -= 1;
            load.record(now - self.since, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_answer_is_felt_at_once_and_fades_with_time() {
        let now = Instant::now();
        let mut load = Load::unknown(now);
        load.record(Duration::from_millis(500), now);
        assert!(load.expected_wait(now) > 100 * NEGLIGIBLE);
        assert!(load.expected_wait(now + 10 * HALF_LIFE) < 2 * NEGLIGIBLE);
    }

    #[test]
    fn calls_that_have_not_returned_count_against_a_node() {
        let loads = Loads::default();
        let _calls = [loads.begin(NodeId(1)), loads.begin(NodeId(1))];
        assert_eq!(loads.expected_wait(NodeId(1)), 3 * loads.expected_wait(NodeId(2)));
    }
}
