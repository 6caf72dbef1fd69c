//! Starting, watching, throttling and cancelling a reshard.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use skerry_analysis::Schema;
use skerry_cluster::command::Command;
use skerry_cluster::reshard::{Plan, ReshardCommand};
use skerry_cluster::state::{ClusterState, Ending, IndexRecord};
use skerry_model::api::{DEFAULT_ADMIN_TIMEOUT, Figures, Purpose, invalid_request};
use skerry_model::{ApiError, ErrorKind, NodeId, ShardId};

use super::{waiting, wall_clock_ms};
use crate::Node;
use crate::reports::{Fraction, ReshardPhase, ReshardStatus};

/// The primaries' figures, of both layouts.
type Measured = HashMap<ShardId, Figures>;

impl Node {
    /// One that is waited for fails if it ends without a switch.
    pub async fn reshard(&self, name: &str, plan: Plan, wait: bool) -> Result<ReshardStatus, ApiError> {
        if plan.shards.is_none() && plan.mappings.is_none() && plan.settings.as_object().is_none_or(|it| it.is_empty())
        {
            return Err(invalid_request("[number_of_shards], [mappings] or [settings] is required"));
        }
        let (state, index) = self.index_to(Purpose::Manage, name).await?;
        let target = plan.target_of(&index)?;
        Schema::check(&target.mapping, &target.settings)?;
        let source_bytes = total(&index, &self.measure_primaries(&state, &index).await).store_bytes;
        let start = ReshardCommand::Start(Plan { source_bytes, started_ms: wall_clock_ms(), ..plan });
        self.submit(Command::Reshard(index.uuid, start), DEFAULT_ADMIN_TIMEOUT).await?;
        let current = |state: &ClusterState| state.indices.get(&index.uuid).cloned();
        let started = current(&self.0.control.state()).map(|index| index.newest_layout());
        if wait {
            let is_running = |index: Arc<IndexRecord>| index.target().map(|target| target.layout.id) == started;
            waiting::until(self.0.control.watch(), |state| !current(state).is_some_and(is_running)).await;
        }
        let status = self.reshard_status(name).await?;
        match status.phase {
            ReshardPhase::Aborted(reason) if wait => {
                Err(ErrorKind::IllegalArgument.because(format!("the reshard was aborted: {reason}")))
            }
            ReshardPhase::Cancelled if wait => Err(ErrorKind::ReshardInProgress.because("the reshard was cancelled")),
            _ => Ok(status),
        }
    }

    /// Zero is no limit.
    pub async fn throttle_reshard(&self, name: &str, bytes_per_second: u64) -> Result<bool, ApiError> {
        self.steer(name, ReshardCommand::Throttle { bytes_per_second }).await
    }

    pub async fn cancel_reshard(&self, name: &str) -> Result<bool, ApiError> {
        self.steer(name, ReshardCommand::Cancel).await
    }

    async fn steer(&self, name: &str, command: ReshardCommand) -> Result<bool, ApiError> {
        let (_, index) = self.index_to(Purpose::Manage, name).await?;
        self.submit(Command::Reshard(index.uuid, command), DEFAULT_ADMIN_TIMEOUT).await
    }

    /// Of the reshard that is running, or else of the last.
    pub async fn reshard_status(&self, name: &str) -> Result<ReshardStatus, ApiError> {
        let (state, index) = self.index_to(Purpose::Monitor, name).await?;
        Ok(status(&index, &self.measure_primaries(&state, &index).await, wall_clock_ms()))
    }

    async fn index_to(&self, purpose: Purpose, name: &str) -> Result<(Arc<ClusterState>, Arc<IndexRecord>), ApiError> {
        let state = self.current_state().await?;
        let index = self.resolver(&state).one(name, purpose)?.index.clone();
        Ok((state, index))
    }

    /// A shard whose primary does not answer is left out.
    async fn measure_primaries(&self, state: &ClusterState, index: &IndexRecord) -> Measured {
        let mut by_node = HashMap::<NodeId, Vec<ShardId>>::new();
        for (id, node) in index.all_shards().filter_map(|(id, shard)| Some((id, state.live_primary(shard)?))) {
            by_node.entry(node).or_default().push(id);
        }
        let answers = join_all(by_node.iter().map(|(&node, shards)| self.measure_on(node, shards.clone()))).await;
        let of_primaries = |(node, copies): (NodeId, Result<Measured, ApiError>)| {
            let led = &by_node[&node];
            copies.unwrap_or_default().into_iter().filter(move |(id, _)| led.contains(id))
        };
        answers.into_iter().flat_map(of_primaries).collect()
    }
}

fn total(index: &IndexRecord, measured: &Measured) -> Figures {
    let mut total = Figures::default();
    index.shards().filter_map(|(id, _)| measured.get(&id)).for_each(|figures| total += *figures);
    total
}

fn status(index: &IndexRecord, measured: &Measured, now_ms: u64) -> ReshardStatus {
    let (whole, shards) = (total(index, measured), index.layout.division().shards);
    let report = |phase, (from_shards, to_shards), done: Figures, time_left| ReshardStatus {
        phase,
        from_shards,
        to_shards,
        documents: Fraction { done: done.docs, total: whole.docs },
        bytes: Fraction { done: done.store_bytes, total: whole.store_bytes },
        time_left,
    };
    let Some(reshard) = &index.reshard else {
        let counts = index.last_reshard.as_ref().map_or((shards, shards), |last| (last.from_shards, last.to_shards));
        let (phase, done) = match index.last_reshard.as_ref().map(|last| &last.ending) {
            None => (ReshardPhase::None, Figures::default()),
            Some(Ending::Switched) => (ReshardPhase::Done, whole),
            Some(Ending::Cancelled) => (ReshardPhase::Cancelled, Figures::default()),
            Some(Ending::Aborted(reason)) => (ReshardPhase::Aborted(reason.clone()), Figures::default()),
        };
        return report(phase, counts, done, None);
    };
    let (target, done) = (&reshard.target, total(&reshard.target, measured));
    let phase = match target.layout.shards.iter().any(|shard| target.awaits_seed(shard)) {
        true => ReshardPhase::Building,
        false if index.seal().holds() => ReshardPhase::Sealing,
        false => ReshardPhase::Following,
    };
    let elapsed = Duration::from_millis(now_ms.saturating_sub(reshard.started_ms));
    let time_left = (phase == ReshardPhase::Building && done.docs > 0)
        .then(|| elapsed.mul_f64(whole.docs.saturating_sub(done.docs) as f64 / done.docs as f64));
    report(phase, (shards, target.layout.division().shards), done, time_left)
}
