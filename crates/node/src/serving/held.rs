//! The snapshots that searches hold between their query and their fetch.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use skerry_model::{ApiError, ErrorKind, NodeId};

use super::calls::SearchId;

const MAX_HELD_SHARDS: usize = 50_000;
/// Coordinators release what they hold. This is for those that die first.
const KEEP_ALIVE: Duration = Duration::from_secs(300);

/// A search, and the node that coordinates it.
pub(super) type Holder = (NodeId, SearchId);

pub(super) struct Held<T> {
    searches: HashMap<Holder, Holding<T>>,
    shards: usize,
}

struct Holding<T> {
    since: Instant,
    by_ordinal: HashMap<u32, T>,
}

impl<T> Held<T> {
    pub fn new() -> Self {
        Self { searches: HashMap::new(), shards: 0 }
    }

    pub fn hold(&mut self, holder: Holder, ordinal: u32, shard: T, now: Instant) -> Result<(), ApiError> {
        if self.shards >= MAX_HELD_SHARDS {
            let reason = format!("searches are already holding the limit of {MAX_HELD_SHARDS} shards on this node");
            return Err(ErrorKind::Rejected.because(reason));
        }
        let holding = self.searches.entry(holder).or_insert_with(|| Holding { since: now, by_ordinal: HashMap::new() });
        self.shards += usize::from(holding.by_ordinal.insert(ordinal, shard).is_none());
        Ok(())
    }

    pub fn release(&mut self, holder: Holder) -> HashMap<u32, T> {
        let released = self.searches.remove(&holder).map(|holding| holding.by_ordinal).unwrap_or_default();
        self.shards -= released.len();
        released
    }

    /// Releases what has been held for too long, or for a coordinator that is gone.
    pub fn expire(&mut self, now: Instant, is_live: impl Fn(NodeId) -> bool) {
        self.searches.retain(|&(node, _), holding| is_live(node) && now.duration_since(holding.since) < KEEP_ALIVE);
        self.shards = self.searches.values().map(|holding| holding.by_ordinal.len()).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: Holder = (NodeId(1), SearchId(7));
    const SECOND: Holder = (NodeId(2), SearchId(7));

    #[test]
    fn past_the_bound_nothing_is_held_until_something_is_released() {
        let (mut held, now) = (Held::new(), Instant::now());
        (0..MAX_HELD_SHARDS as u32).for_each(|ordinal| held.hold(FIRST, ordinal, (), now).unwrap());
        assert_eq!(held.hold(SECOND, 0, (), now).unwrap_err().kind, ErrorKind::Rejected);
        assert_eq!(held.release(FIRST).len(), MAX_HELD_SHARDS);
        assert_eq!(held.hold(SECOND, 0, (), now), Ok(()));
    }

    #[test]
    fn what_a_coordinator_leaves_behind_is_released_when_it_is_gone_or_the_time_is_up() {
        let (mut held, start) = (Held::new(), Instant::now());
        held.hold(FIRST, 0, (), start).unwrap();
        held.hold(SECOND, 0, (), start).unwrap();
        held.expire(start + KEEP_ALIVE / 2, |node| node == FIRST.0);
        assert_eq!((held.shards, held.searches.contains_key(&FIRST)), (1, true));
        held.expire(start + KEEP_ALIVE, |_| true);
        assert_eq!(held.shards, 0);
    }
}
