//! Getting a batch of writes to its shard's primary, at most once.
//!
//! Each attempt names the term and layout that it was routed by, and only that term's primary takes it. A batch is
//! sent again only when the last attempt is known to have logged nothing.

#[cfg(test)]
mod tests;

use std::time::Duration;

use skerry_cluster::state::{ClusterState, DiskLevel, IndexRecord};
use skerry_model::api::WriteOptions;
use skerry_model::settings::ActiveShards;
use skerry_model::units::format_duration;
use skerry_model::write::RefreshPolicy;
use skerry_model::{ApiError, ErrorKind, NodeId, ShardId, Term};
use skerry_transport::CallError;
use tokio::time::sleep;

use super::layout_replaced;
use super::waiting::{self, Retries, States};
use crate::shards::ShardError;

/// A request's timeout is for finding a primary. However short it is, one that took the batch has this long.
const LEAST_ANSWER_TIME: Duration = Duration::from_secs(10);
/// A deposed primary that is still live soon answers by itself, mostly with a refusal, which lets the batch go on.
const DEPOSED_ANSWER_TIME: Duration = Duration::from_secs(3);

/// A batch on its way.
pub(super) struct Delivery<'a> {
    pub index: &'a IndexRecord,
    pub shard: ShardId,
    pub options: WriteOptions,
}

#[derive(Debug, PartialEq)]
enum Route {
    To(NodeId, Term),
    /// Nothing can be sent for now, for this reason.
    Wait(String),
    IndexIsGone,
    LayoutIsReplaced,
    /// The disk of the node of this name is almost full.
    Flooded(String),
}

#[derive(Debug, PartialEq)]
enum Verdict<T> {
    Done(Result<T, ApiError>),
    /// Nothing was logged, for this reason.
    Retry(String),
}

type Attempt<T> = Result<Result<T, ShardError>, CallError>;

impl Delivery<'_> {
    pub async fn run<T, F>(&self, states: States, send: impl Fn(NodeId, Term) -> F) -> Result<T, ApiError>
    where
        F: Future<Output = Attempt<T>>,
    {
        let mut retries = Retries::new(states.clone(), self.options.timeout);
        loop {
            let obstacle = match route(&retries.state(), self.shard, self.options.wait_for_active_shards) {
                Route::IndexIsGone => return Err(ApiError::index_not_found(&self.index.name)),
                Route::LayoutIsReplaced => return Err(layout_replaced()),
                Route::Flooded(node) => {
                    return Err(ErrorKind::Rejected.because(format!(
                        "index [{}] takes no writes: disk usage exceeded flood-stage watermark on node [{node}]",
                        self.index.name
                    )));
                }
                Route::Wait(reason) => reason,
                Route::To(node, term) => {
                    let attempt = tokio::select! {
                        biased;
                        attempt = send(node, term) => attempt,
                        reason = self.give_up(&states, term, &retries) => Err(CallError::Unknown(reason)),
                    };
                    match judge(attempt) {
                        Verdict::Done(result) => return result,
                        Verdict::Retry(reason) => reason,
                    }
                }
            };
            if !retries.pause().await {
                let (name, number, timeout) =
                    (&self.index.name, self.shard.number, format_duration(self.options.timeout));
                return Err(ErrorKind::UnavailableShards
                    .because(format!("[{name}][{number}] {obstacle}. Timeout: [{timeout}]")));
            }
        }
    }

    /// Returns, with the reason, once the primary of `term` should be waited for no longer.
    async fn give_up(&self, states: &States, term: Term, retries: &Retries) -> String {
        let limit = answer_time(retries.remaining(), self.options.refresh, self.index.settings.refresh_interval);
        let deposed = async {
            waiting::until(states.clone(), |state| state.shard(self.shard).is_none_or(|shard| shard.term != term))
                .await;
            sleep(DEPOSED_ANSWER_TIME).await;
        };
        match tokio::time::timeout(limit, deposed).await {
            Ok(()) => "the primary was replaced before it answered".to_owned(),
            Err(_) => "the primary did not answer in time".to_owned(),
        }
    }
}

fn route(state: &ClusterState, id: ShardId, wanted: Option<ActiveShards>) -> Route {
    let (Some(index), Some(shard)) = (state.indices.get(&id.index), state.shard(id)) else {
        return if state.is_replaced(id) { Route::LayoutIsReplaced } else { Route::IndexIsGone };
    };
    let Some(node) = state.live_primary(shard) else {
        return Route::Wait("primary shard is not active".to_owned());
    };
    let mut holders = shard.copies.values().filter_map(|copy| state.nodes.get(&copy.node));
    if let Some(full) = holders.find(|info| info.is_live() && info.disk == DiskLevel::PastFloodStage) {
        return Route::Flooded(full.name.clone());
    }
    let needed = wanted.unwrap_or(index.settings.wait_for_active_shards).required(index.wanted_copies() as u32);
    if needed > 1 {
        let active = state.shard_health(index, shard).active;
        if active < needed {
            return Route::Wait(format!("Not enough active copies (have {active}, needed {needed})"));
        }
    }
    Route::To(node, shard.term)
}

fn judge<T>(attempt: Attempt<T>) -> Verdict<T> {
    match attempt {
        Ok(Ok(written)) => Verdict::Done(Ok(written)),
        Ok(Err(ShardError::Failed(error))) => Verdict::Done(Err(error)),
        Ok(Err(ShardError::Refused(reason))) => Verdict::Retry(reason),
        Err(CallError::NotSent(reason)) => Verdict::Retry(reason),
        Err(CallError::Unknown(reason)) => {
            let reason = format!("the write may or may not have been applied: {reason}");
            Verdict::Done(Err(ErrorKind::UnknownOutcome.because(reason)))
        }
    }
}

/// How long a primary may take to answer. `wait_for` adds the wait for a refresh, which may never be due.
fn answer_time(remaining: Duration, refresh: RefreshPolicy, refresh_interval: Option<Duration>) -> Duration {
    let for_refresh = match refresh {
        RefreshPolicy::WaitFor => refresh_interval.unwrap_or(Duration::MAX),
        RefreshPolicy::No | RefreshPolicy::Immediate => Duration::ZERO,
    };
    remaining.max(LEAST_ANSWER_TIME).saturating_add(for_refresh)
}
