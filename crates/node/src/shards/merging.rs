//! `_forcemerge` on a primary. Its replicas copy the merged segments like any others.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skerry_engine::Snapshot;
use skerry_model::ShardId;

use super::{ShardError, Shards};

const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MergeGoal {
    /// Whatever the merge policy wants anyway.
    Usual,
    NoDeletes,
    AtMostSegments(usize),
}

impl Shards {
    /// Returns once every searchable copy serves the merged segments.
    pub async fn force_merge(&self, shard: ShardId, goal: MergeGoal) -> Result<(), ShardError> {
        let copy = self.registry.copy(shard).await?;
        copy.refresh().await?;
        let first = copy.summary().snapshot.clone();
        let (position, originals) = (first.manifest().point.position, names(&first));
        drop(first);
        loop {
            let stepping = copy.clone();
            let indexer = self.context.pools.write.run(move || stepping.indexer()).await?;
            let is_merging = indexer.ok_or_else(ShardError::closed)?.force_merge(&copy, goal).await;
            let now = copy.summary().snapshot.clone();
            // Under steady writes there is always more to merge, so it is enough that the first segments are.
            let is_outrun =
                now.manifest().point.position != position && names(&now).intersection(&originals).count() <= 1;
            if !is_merging.map_err(|_| ShardError::closed())? || is_outrun {
                return copy.refresh().await;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

fn names(snapshot: &Arc<Snapshot>) -> BTreeSet<String> {
    snapshot.segments().iter().map(|segment| segment.name().to_owned()).collect()
}
