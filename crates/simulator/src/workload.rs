//! The clients. They contend for a few documents, so that most requests depend on one another.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use skerry_cluster::state::IndexRecord;
use skerry_model::ShardId;
use skerry_model::routing::{Division, default_routing_shards, routing_hash};
use skerry_model::write::{Action, Condition, RefreshPolicy, Write};

use crate::request::{Kind, Request, set_mark, source, write};
use crate::world::World;

pub const MAX_SHARDS: u32 = 3;
/// At every count of shards up to the most, each shard has one of these or more.
pub static DOCUMENTS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let by_place: BTreeMap<_, _> = ('a'..='z').map(String::from).map(|id| (places(&id), id)).collect();
    by_place.into_values().collect()
});
const MAX_WRITES_IN_A_REQUEST: usize = 3;

/// The shard of a routing value at each count.
pub fn places(routing: &str) -> [u32; MAX_SHARDS as usize] {
    let (hash, routing_shards) = (routing_hash(routing), default_routing_shards(1));
    std::array::from_fn(|below| Division { routing_shards, shards: below as u32 + 1 }.shard_of_hash(hash))
}

pub fn documents_of(index: &IndexRecord, shard: ShardId) -> Vec<&'static str> {
    DOCUMENTS.iter().map(String::as_str).filter(|id| index.layout.division().shard_of(id) == shard.number).collect()
}

pub fn draw_request(world: &mut World, index: &IndexRecord) -> Request {
    let shard = index.shard_id(world.rng.u32(..index.settings.number_of_shards));
    let documents = documents_of(index, shard);
    let kind = match world.rng.u8(..100) {
        0..50 => {
            let count = if world.one_in(4) { world.rng.usize(..MAX_WRITES_IN_A_REQUEST) + 1 } else { 1 };
            let writes = (0..count).map(|_| draw_write(world, shard, &documents)).collect();
            let (no, now, later) = (RefreshPolicy::No, RefreshPolicy::Immediate, RefreshPolicy::WaitFor);
            Kind::Write(writes, world.pick(&[no, no, no, no, no, now, now, later]))
        }
        50..80 => Kind::Get(world.pick(&documents).to_owned()),
        80..94 => Kind::Search,
        94..98 => Kind::Refresh,
        _ => Kind::Flush,
    };
    let only_local = matches!(kind, Kind::Get(_) | Kind::Search) && world.one_in(2);
    Request { shard, kind, only_local }
}

fn draw_write(world: &mut World, shard: ShardId, documents: &[&str]) -> Write {
    let id = world.pick(documents);
    let mark = world.rng.u8(..2);
    let source = source(world.draw_number(), mark);
    let changes_ago = world.pick(&[0, 0, 1]);
    let stamp = world.checker.stamp(shard, id, changes_ago);
    let unchanged = stamp.map_or(Condition::None, |stamp| Condition::Unchanged {
        seq_no: stamp.seq_no,
        primary_term: stamp.primary_term,
    });
    let version = stamp.map_or(0, |stamp| stamp.version) + world.rng.u64(..3);
    let (action, condition) = match world.rng.u8(..12) {
        0..3 => (Action::Index(source), Condition::None),
        3 => (Action::Create(source), Condition::None),
        4 => (Action::Delete, Condition::None),
        5 => (set_mark(mark, None), Condition::None),
        6 => (set_mark(mark, Some(source)), Condition::None),
        7 => (Action::Index(source), unchanged),
        8 => (set_mark(mark, None), unchanged),
        9 => (Action::Delete, unchanged),
        10 => (Action::Index(source), Condition::VersionAbove(version)),
        _ => (Action::Index(source), Condition::VersionAtLeast(version)),
    };
    write(id, action, condition)
}
