//! Which copy of a shard a read goes to.

#[cfg(test)]
mod tests;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use skerry_cluster::state::{ClusterState, Presence, ShardRecord};
use skerry_model::api::CopyPreference;
use skerry_model::names::wildcard_match;
use skerry_model::{ApiError, ErrorKind, NodeId, ShardId};

/// What one request's choices depend on.
pub(super) struct Chooser<'a> {
    pub state: &'a ClusterState,
    pub preference: &'a CopyPreference,
    pub local: NodeId,
}

#[derive(Clone, Copy)]
struct Candidate {
    node: NodeId,
    is_primary: bool,
    is_read_only: bool,
}

impl Chooser<'_> {
    /// The nodes that may serve the read.
    pub fn nodes(&self, shard: ShardId) -> impl Iterator<Item = NodeId> {
        self.candidates(shard).map(|copy| copy.node)
    }

    /// Picks among the copies that are not yet `tried`. The preference comes first; among equals, the chance of each
    /// falls with the square of its expected wait, so that reads spread over the quick and seldom meet the slow.
    pub fn choose(
        &self,
        shard: ShardId,
        tried: &[NodeId],
        expected_wait: impl Fn(NodeId) -> Duration,
        random: &mut fastrand::Rng,
    ) -> Option<NodeId> {
        let untried = || self.candidates(shard).filter(|copy| !tried.contains(&copy.node));
        let rank = |copy: &Candidate| self.rank(*copy, !tried.is_empty());
        let best = untried().map(|copy| rank(&copy)).min()?;
        let equals = || untried().filter(|copy| rank(copy) == best).map(|copy| copy.node);
        if let CopyPreference::Session(session) = self.preference {
            return equals().max_by_key(|node| stable_hash((session, shard, node)));
        }
        if equals().nth(1).is_none() {
            return equals().next();
        }
        let mut total = 0.0;
        equals().fold(None, |chosen, node| {
            let weight = expected_wait(node).as_secs_f64().powi(-2);
            total += weight;
            if random.f64() * total <= weight { Some(node) } else { chosen }
        })
    }

    /// Whether a shard with no copy to ask is about to have one, since a replica is being promoted.
    pub fn awaits_promotion(&self, id: ShardId) -> bool {
        *self.preference == CopyPreference::OnlyPrimary && has_serving_copy(self.state, id)
    }

    /// A preference for nodes that hold no copy is a mistake, not an outage.
    pub fn check(&self, index_name: &str, id: ShardId) -> Result<(), ApiError> {
        let criteria = match self.preference {
            CopyPreference::OnlyLocal => "_local".to_owned(),
            CopyPreference::OnlyNodes(nodes) => nodes.join(","),
            _ => return Ok(()),
        };
        let mut holders = self.state.shard(id).into_iter().flat_map(ShardRecord::holders);
        if holders.any(|(_, node)| self.allows(Candidate { node, is_primary: false, is_read_only: false })) {
            return Ok(());
        }
        let reason = format!("no data nodes with criteria [{criteria}] found for shard: [{index_name}][{}]", id.number);
        Err(ErrorKind::IllegalArgument.because(reason))
    }

    /// A read-only copy may lag, so it serves only those who chose that by asking its node.
    fn candidates(&self, id: ShardId) -> impl Iterator<Item = Candidate> {
        let copies = self.state.shard(id).into_iter().flat_map(|shard| {
            let own = shard.search_copies.values().filter(|&&node| node == self.local);
            own.map(|&node| Candidate { node, is_primary: false, is_read_only: true }).chain(serving(self.state, shard))
        });
        copies.filter(|&copy| self.allows(copy))
    }

    fn allows(&self, copy: Candidate) -> bool {
        match self.preference {
            CopyPreference::OnlyLocal => copy.node == self.local,
            CopyPreference::OnlyPrimary => copy.is_primary,
            CopyPreference::OnlyReplicas => !copy.is_primary,
            CopyPreference::OnlyNodes(nodes) => self.is_among(copy.node, nodes),
            _ => true,
        }
    }

    /// Lower is better. Once a copy has failed the primary is next, since it can answer what a replica cannot.
    fn rank(&self, copy: Candidate, is_retry: bool) -> impl Ord + use<> {
        let is_preferred = match self.preference {
            CopyPreference::Local => copy.node == self.local,
            CopyPreference::PrimaryFirst => copy.is_primary,
            CopyPreference::ReplicasFirst => !copy.is_primary,
            CopyPreference::NodesFirst(nodes) => self.is_among(copy.node, nodes),
            _ => true,
        };
        let is_leaving = self.state.nodes.get(&copy.node).is_some_and(|node| node.presence == Presence::Leaving);
        (!is_preferred, is_retry && !copy.is_primary, !copy.is_read_only, is_leaving)
    }

    fn is_among(&self, node: NodeId, patterns: &[String]) -> bool {
        let name = self.state.nodes.get(&node).map_or("", |info| &info.name);
        patterns.iter().any(|pattern| match pattern.as_str() {
            "_local" => node == self.local,
            _ => wildcard_match(pattern, name) || pattern.parse() == Ok(node),
        })
    }
}

pub(super) fn has_serving_copy(state: &ClusterState, id: ShardId) -> bool {
    state.shard(id).is_some_and(|shard| serving(state, shard).next().is_some())
}

/// The live copies that hold every acknowledged write. A new shard's primary does before it is recorded so.
fn serving(state: &ClusterState, shard: &ShardRecord) -> impl Iterator<Item = Candidate> {
    let primary = state.live_primary(shard);
    shard.copies.iter().filter_map(move |(id, copy)| {
        let is_primary = shard.is_primary(*id) && primary.is_some();
        let serves = is_primary || (shard.in_sync.contains(id) && state.is_live(copy.node));
        serves.then_some(Candidate { node: copy.node, is_primary, is_read_only: false })
    })
}

fn stable_hash(key: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish()
}
