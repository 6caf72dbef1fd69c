//! Cluster states for the tests of the coordinator's decisions.

use std::sync::Arc;

use skerry_cluster::state::{ClusterState, CopyRecord, IndexRecord, NodeInfo, Presence, Primary, ShardRecord};
use skerry_model::mapping::Mapping;
use skerry_model::settings::IndexSettings;
use skerry_model::{CopyId, IndexUuid, LayoutId, NodeId, RunId, ShardId, Term};

pub const A: NodeId = NodeId(0xa);
pub const B: NodeId = NodeId(0xb);
pub const C: NodeId = NodeId(0xc);
pub const RUN: RunId = RunId(1);
/// The one shard of the first index.
pub const SHARD: ShardId = ShardId { index: IndexUuid(0), layout: LayoutId(0), number: 0 };

/// Three live nodes, and indices whose one shard has its primary on A and replicas in sync on B and C.
pub fn with_indices(names: &[&str]) -> ClusterState {
    let nodes =
        [(A, "node-a"), (B, "node-b"), (C, "node-c")].map(|(id, name)| (id, NodeInfo::new(name.to_owned(), None, RUN)));
    let mut state = ClusterState { master: Some(A), nodes: Arc::new(nodes.into()), ..ClusterState::default() };
    let settings = IndexSettings::parse(&serde_json::json!({"number_of_replicas": 2})).unwrap();
    for (uuid, &name) in (0..).map(IndexUuid).zip(names) {
        let mut index = IndexRecord::new(uuid, name.to_owned(), settings.clone(), Mapping::default(), 0);
        index.layout.shards[0] = ShardRecord {
            term: Term(1),
            primary: Some(Primary { copy: copy_on(A), run: RUN }),
            copies: [A, B, C].map(|node| (copy_on(node), CopyRecord::on(node))).into(),
            in_sync: [A, B, C].map(copy_on).into(),
            ..ShardRecord::default()
        };
        Arc::make_mut(&mut state.catalog).names.insert(name.to_owned(), uuid);
        state.indices.insert(uuid, Arc::new(index));
    }
    state
}

pub fn healthy() -> ClusterState {
    with_indices(&["index"])
}

pub fn copy_on(node: NodeId) -> CopyId {
    CopyId(node.0)
}

pub fn with_shard(mut state: ClusterState, change: impl FnOnce(&mut ShardRecord)) -> ClusterState {
    change(&mut Arc::make_mut(state.indices.get_mut(&SHARD.index).unwrap()).layout.shards[0]);
    state
}

pub fn with_presence(mut state: ClusterState, node: NodeId, presence: Presence) -> ClusterState {
    Arc::make_mut(&mut state.nodes).get_mut(&node).unwrap().presence = presence;
    state
}

pub fn promoting(state: ClusterState, node: NodeId) -> ClusterState {
    with_shard(state, |shard| {
        shard.term = shard.term.next();
        shard.primary = Some(Primary { copy: copy_on(node), run: RUN });
    })
}
