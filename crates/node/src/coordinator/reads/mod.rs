//! Reading from a set of shards: one call for each node, another copy when one fails, and no long wait for a node
//! that has frozen.

mod progress;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::StreamExt;
use futures::future::{BoxFuture, select_all};
use futures::stream::FuturesUnordered;
use skerry_cluster::state::ClusterState;
use skerry_model::api::CopyPreference;
use skerry_model::{ApiError, NodeId, ShardId};
use skerry_transport::CallError;
use tokio::time::{sleep, timeout};

use self::progress::Progress;
pub(super) use self::progress::Setback;
use super::copies::Chooser;
use super::waiting::{Retries, States};
use super::{Loads, READ_PATIENCE};
use crate::Node;
use crate::serving::calls::{PerShard, Ping};

/// A node that has not answered for this long is pinged, and is silent if the ping takes as long again. Asking
/// another copy on time alone would run every heavy search twice.
const PING_AFTER: Duration = Duration::from_millis(150);

/// For each shard, the node that answered and what it said.
pub(super) type Answers<T> = Vec<Result<(NodeId, T), ApiError>>;

/// One read, and what it needs to know of the cluster.
pub(super) struct Read<'a> {
    states: States,
    loads: &'a Loads,
    local: NodeId,
    preference: &'a CopyPreference,
    surroundings: &'a dyn Surroundings,
}

/// What a read asks of its node, apart from the calls themselves.
trait Surroundings: Sync {
    fn is_attached(&self) -> bool;

    /// Returns when the node replies, or is known not to.
    fn ping(&self, node: NodeId) -> BoxFuture<'_, ()>;
}

impl Surroundings for Node {
    fn is_attached(&self) -> bool {
        self.0.control.is_attached()
    }

    fn ping(&self, node: NodeId) -> BoxFuture<'_, ()> {
        Box::pin(async move { drop(self.ask(node, Ping).await) })
    }
}

impl Node {
    pub(super) fn read<'a>(&'a self, preference: &'a CopyPreference) -> Read<'a> {
        let control = &self.0.control;
        Read { states: control.watch(), loads: &self.0.loads, local: control.node_id(), preference, surroundings: self }
    }
}

impl Read<'_> {
    pub fn chooser<'a>(&'a self, state: &'a ClusterState) -> Chooser<'a> {
        Chooser { state, preference: self.preference, local: self.local }
    }

    /// `ask` calls one node about some of the shards, which it is given by their positions in `shards`.
    pub async fn from<T, F>(&self, shards: &[ShardId], ask: impl Fn(NodeId, &[usize]) -> F) -> Answers<T>
    where
        F: Future<Output = Result<PerShard<T>, CallError>>,
    {
        self.avoiding(&[], shards, ask).await
    }

    /// Turns to the `avoided` nodes only for shards that have no other copy to offer.
    pub async fn avoiding<T, F>(
        &self,
        avoided: &[NodeId],
        shards: &[ShardId],
        ask: impl Fn(NodeId, &[usize]) -> F,
    ) -> Answers<T>
    where
        F: Future<Output = Result<PerShard<T>, CallError>>,
    {
        let mut reads: Vec<_> = shards.iter().map(|&shard| Progress::new(shard, avoided.to_vec())).collect();
        let mut retries = Retries::new(self.states.clone(), READ_PATIENCE);
        let mut calls = FuturesUnordered::new();
        let mut may_wait = true;
        loop {
            for (node, positions) in self.assign(&retries.state(), &mut reads, may_wait) {
                let (in_flight, reply) = (self.loads.begin(node), ask(node, &positions));
                calls.push(async move { (node, positions, reply.await, in_flight) });
            }
            if reads.iter().all(Progress::is_done) {
                return reads.into_iter().map(Progress::into_outcome).collect();
            }
            let relied_on = reads.iter().flat_map(Progress::relies_on).filter(|&node| node != self.local).collect();
            tokio::select! {
                biased;
                Some((node, positions, reply, _)) = calls.next() => {
                    for (at, answer) in positions.iter().zip(per_shard(reply, positions.len())) {
                        reads[*at].on_answer(node, answer);
                    }
                }
                in_time = retries.pause(), if reads.iter().any(Progress::is_hopeful) => {
                    may_wait = in_time;
                    reads.iter_mut().filter(|read| in_time && read.is_hopeful()).for_each(Progress::start_over);
                }
                node = self.first_to_fall_silent(relied_on) => reads.iter_mut().for_each(|read| read.on_silence(node)),
            }
        }
    }

    /// Finds a copy for each read that needs one.
    fn assign<T>(
        &self,
        state: &ClusterState,
        reads: &mut [Progress<T>],
        may_wait: bool,
    ) -> BTreeMap<NodeId, Vec<usize>> {
        let chooser = self.chooser(state);
        let mut random = fastrand::Rng::new();
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for (position, read) in reads.iter_mut().enumerate().filter(|(_, read)| read.needs_a_copy()) {
            match chooser.choose(read.shard, &read.tried, |node| self.loads.expected_wait(node), &mut random) {
                Some(node) => {
                    read.on_asked(node);
                    by_node.entry(node).or_default().push(position);
                }
                None if state.is_replaced(read.shard) => read.on_replaced(),
                // A node that is behind may only think that there is no copy.
                None => {
                    read.on_no_copy(chooser.awaits_promotion(read.shard) || !self.surroundings.is_attached(), may_wait)
                }
            }
        }
        by_node
    }

    async fn first_to_fall_silent(&self, nodes: BTreeSet<NodeId>) -> NodeId {
        if nodes.is_empty() {
            return std::future::pending().await;
        }
        select_all(nodes.into_iter().map(|node| Box::pin(self.until_silent(node)))).await.0
    }

    pub async fn until_silent(&self, node: NodeId) -> NodeId {
        loop {
            sleep(PING_AFTER).await;
            if timeout(PING_AFTER, self.surroundings.ping(node)).await.is_err() {
                return node;
            }
        }
    }
}

/// One answer for each of the `count` shards that a call named.
pub(super) fn per_shard<T>(reply: Result<PerShard<T>, CallError>, count: usize) -> Vec<Result<T, Setback>> {
    let error = match reply {
        Ok(answers) if answers.len() == count => return answers.into_iter().map(|answer| Ok(answer?)).collect(),
        Ok(answers) => CallError::Unknown(format!("a node answered for {} shards of {count}", answers.len())),
        Err(error) => error,
    };
    (0..count).map(|_| Err(error.clone().into())).collect()
}
