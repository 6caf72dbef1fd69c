//! Waiting for the cluster state to change.

use std::sync::Arc;
use std::time::Duration;

use skerry_cluster::state::ClusterState;
use skerry_model::NodeId;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

pub(super) type States = watch::Receiver<Arc<ClusterState>>;

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// A node that shuts down says so before its last replies have arrived.
const LAST_REPLIES: Duration = Duration::from_millis(500);
/// Keeps a client's absurd timeout from overflowing the clock.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

/// Paces a request's attempts. A refusal is usually cured by the next state, so that ends a pause at once; the
/// timer is for when it is the other node that has yet to see that state.
pub(super) struct Retries {
    states: States,
    deadline: Instant,
    pause: Duration,
}

impl Retries {
    pub fn new(states: States, limit: Duration) -> Self {
        Self { states, deadline: Instant::now() + limit.min(LONGEST_WAIT), pause: FIRST_PAUSE }
    }

    /// The state to make the next attempt by.
    pub fn state(&mut self) -> Arc<ClusterState> {
        self.states.borrow_and_update().clone()
    }

    pub fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Waits until another attempt is due. False if the time is up.
    pub async fn pause(&mut self) -> bool {
        if self.remaining().is_zero() {
            return false;
        }
        match timeout_at(self.deadline.min(Instant::now() + self.pause), self.states.changed()).await {
            Ok(Ok(())) => self.pause = FIRST_PAUSE,
            Ok(Err(_)) => return false,
            Err(_) => self.pause = LONGEST_PAUSE.min(self.pause * 2),
        }
        true
    }
}

/// Returns once the state meets the condition, which may be never.
pub(super) async fn until(mut states: States, mut condition: impl FnMut(&ClusterState) -> bool) {
    if states.wait_for(|state| condition(state)).await.is_err() {
        std::future::pending().await
    }
}

/// Whether the state met the condition in time.
pub(super) async fn within(limit: Duration, states: States, condition: impl FnMut(&ClusterState) -> bool) -> bool {
    timeout(limit, until(states, condition)).await.is_ok()
}

/// Returns once no reply can be expected from the node's present run.
pub(super) async fn until_gone(states: States, node: NodeId) {
    let live_run = |state: &ClusterState| state.nodes.get(&node).filter(|info| info.is_live()).map(|info| info.run);
    let run = live_run(&states.borrow());
    until(states, |state| run.is_none() || live_run(state) != run).await;
    sleep(LAST_REPLIES).await;
}
