//! The source's side of building another shard: it lends its segments, and hands out its log.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skerry_cluster::replication::Refusal;
use skerry_cluster::reshard::{Pulled, Share};
use skerry_cluster::state::ClusterState;
use skerry_engine::Snapshot;
use skerry_model::manifest::{Manifest, ManifestId};
use skerry_model::{NodeId, Position, ShardId};
use skerry_transport::{Call, Lane, Transport};
use tokio::time::timeout;

use super::ShardError;
use super::context::Context;
use super::registry::Registry;

/// Longer than a busy source takes to refresh. A source that is replaced is not waited for at all.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);

/// Asks a source's primary to keep its segments, as they are now, ready to be fetched.
#[derive(Serialize, Deserialize)]
pub(super) struct Lend {
    pub source: ShardId,
    pub target: ShardId,
}

impl Call for Lend {
    const NAME: &'static str = "shard.lend";
    const LANE: Lane = Lane::Files;
    type Reply = Result<Arc<Manifest>, ShardError>;
}

#[derive(Serialize, Deserialize)]
pub(super) struct PullLog {
    pub source: ShardId,
    pub share: Share,
    pub after: Position,
}

impl Call for PullLog {
    const NAME: &'static str = "shard.pull";
    const LANE: Lane = Lane::Replication;
    /// `None` if the log no longer reaches back that far.
    type Reply = Result<Option<Pulled>, ShardError>;
}

/// The snapshots on loan, by source and target.
#[derive(Default)]
pub(super) struct Loans(Mutex<HashMap<(ShardId, ShardId), Arc<Snapshot>>>);

impl Loans {
    pub fn find(&self, source: ShardId, manifest: ManifestId) -> Option<Arc<Snapshot>> {
        let loans = self.0.lock();
        let lent = loans.iter().find(|((shard, _), lent)| *shard == source && lent.manifest().id == manifest);
        lent.map(|(_, lent)| lent.clone())
    }

    pub fn end_unneeded(&self, state: &ClusterState) {
        self.0.lock().retain(|(_, target), _| state.awaits_seed(*target));
    }
}

pub(super) fn serve(transport: &Transport, registry: Weak<Registry>) {
    let lender = registry.clone();
    transport.on_call(move |_, call: Lend| lend(lender.clone(), call));
    transport.on_call(move |_, call: PullLog| pull(registry.clone(), call));
}

async fn lend(registry: Weak<Registry>, Lend { source, target }: Lend) -> Result<Arc<Manifest>, ShardError> {
    let copy = registry.upgrade().ok_or_else(ShardError::closed)?.copy(source).await?;
    // The state that shows the target also has the source keep its log.
    if !copy.context.control.state().awaits_seed(target) {
        return Err(ShardError::Refused("this node does not know of the target".to_owned()));
    }
    copy.refresh().await?;
    let snapshot = copy.summary().snapshot.clone();
    copy.context.loans.0.lock().insert((source, target), snapshot.clone());
    Ok(snapshot.manifest().clone())
}

async fn pull(registry: Weak<Registry>, call: PullLog) -> Result<Option<Pulled>, ShardError> {
    let copy = registry.upgrade().ok_or_else(ShardError::closed)?.copy(call.source).await?;
    let pool = copy.context.pools.disk.clone();
    let read = move || copy.step(|running, _| running.machine.pull(&call.share, call.source.number, call.after));
    match pool.run(read).await?.ok_or_else(ShardError::closed)? {
        Err(Refusal::Trimmed) => Ok(None),
        pulled => Ok(Some(pulled?)),
    }
}

/// Calls a source's primary, and says which node that was. Any failure may pass.
pub(super) async fn ask_source<C, T>(context: &Context, source: ShardId, call: C) -> Result<(NodeId, T), String>
where
    C: Call<Reply = Result<T, ShardError>>,
{
    let primary = |state: &ClusterState| state.live_primary(state.shard(source)?);
    let node = primary(&context.control.state()).ok_or("the source has no primary")?;
    let peer = context.peer(node).ok_or("the source's address is not known")?;
    let mut states = context.control.watch();
    let replaced = async { drop(states.wait_for(|state| primary(state) != Some(node)).await) };
    tokio::select! {
        reply = timeout(CALL_TIMEOUT, context.transport.call(&peer, call)) => match reply {
            Ok(Ok(Ok(reply))) => Ok((node, reply)),
            Ok(Ok(Err(refusal))) => Err(refusal.to_string()),
            Ok(Err(error)) => Err(error.to_string()),
            Err(error) => Err(error.to_string()),
        },
        () = replaced => Err("the source has a new primary".to_owned()),
    }
}
