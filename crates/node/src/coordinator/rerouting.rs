//! Sends writes to their shard, or to the shards of the layout that has replaced it meanwhile.

use std::collections::BTreeMap;

use futures::future::join_all;
use skerry_cluster::state::IndexRecord;
use skerry_model::api::WriteOptions;
use skerry_model::write::Write;
use skerry_model::{ApiError, ShardId};

use super::primary::Delivery;
use super::{in_request_order, is_replaced, shard_for};
use crate::Node;
use crate::shards::{ShardWrite, ShardWritten};

impl Node {
    pub(super) async fn send_writes(
        &self,
        index: &IndexRecord,
        shard: ShardId,
        writes: &[Write],
        options: WriteOptions,
    ) -> Result<ShardWritten, ApiError> {
        let refresh = options.refresh;
        let send = |node, term| {
            let opaque_id = self.opaque_id().cloned();
            self.ask(node, ShardWrite { shard, term, writes: writes.to_vec(), refresh, opaque_id })
        };
        let sent = Delivery { index, shard, options }.run(self.0.control.watch(), send).await;
        if !is_replaced(&sent) {
            return sent;
        }
        let state = self.0.control.state();
        let index = state.indices.get(&shard.index).ok_or_else(|| ApiError::index_not_found(&index.name))?;
        let mut parts = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for (position, write) in writes.iter().enumerate() {
            let part = parts.entry(shard_for(index, write.routing.as_ref().unwrap_or(&write.id))).or_default();
            part.extend([(position, write.clone())]);
        }
        let sends = parts.iter().map(|(&shard, (_, writes))| Box::pin(self.send_writes(index, shard, writes, options)));
        let (mut results, mut copies_in_sync) = (Vec::new(), u32::MAX);
        for ((positions, _), sent) in parts.values().zip(join_all(sends).await) {
            match sent {
                Ok(written) => {
                    copies_in_sync = copies_in_sync.min(written.copies_in_sync);
                    results.extend(positions.iter().copied().zip(written.results));
                }
                Err(error) => results.extend(positions.iter().map(|&position| (position, Err(error.clone())))),
            }
        }
        Ok(ShardWritten { results: in_request_order(results), copies_in_sync })
    }
}
