//! The placer on its own, with copies that do at once whatever a plan asks of them.

use std::time::Duration;

use proptest::prelude::{ProptestConfig, prop, prop_assert_eq, proptest};
use serde_json::Value;
use skerry_model::RunId;
use skerry_model::mapping::Mapping;

use super::*;
use crate::state::{
    ClusterState, DiskLevel, DiskUsage, HealthStatus, NodeInfo, Presence, Role, SettingsUpdate, ShardChange,
};

const INDEX: IndexUuid = IndexUuid(0);

struct Cluster {
    state: ClusterState,
    placer: Placer,
    now: Moment,
    rng: Rng,
}

fn node(number: u64) -> NodeInfo {
    NodeInfo::new(format!("n{number}"), None, RunId(number))
}

impl Cluster {
    fn of(nodes: impl IntoIterator<Item = NodeInfo>) -> Self {
        let state = ClusterState { nodes: Arc::new((0..).map(NodeId).zip(nodes).collect()), ..ClusterState::default() };
        Self { state, placer: Placer::default(), now: Moment::default(), rng: Rng::with_seed(1) }
    }

    fn with_index(mut self, settings: Value) -> Self {
        let (uuid, settings) = (IndexUuid(self.state.indices.len() as u128), IndexSettings::parse(&settings).unwrap());
        let index = IndexRecord::new(uuid, format!("index{}", uuid.0), settings, Mapping::default(), 0);
        Arc::make_mut(&mut self.state.catalog).names.insert(index.name.clone(), uuid);
        self.state.indices.insert(uuid, Arc::new(index));
        self.settle();
        self
    }

    fn change_node(&mut self, number: u64, change: impl FnOnce(&mut NodeInfo)) {
        change(Arc::make_mut(&mut self.state.nodes).entry(NodeId(number)).or_insert_with(|| node(number)));
    }

    fn change_settings(&mut self, settings: Value) {
        let index = Arc::make_mut(self.state.indices.get_mut(&INDEX).unwrap());
        index.settings = Arc::new(index.settings.updated(&settings).unwrap());
    }

    /// Edits each index in turn, and says whether that changed any.
    fn edit(&mut self, edit: impl Fn(&mut Placer, &mut IndexRecord, &Fleet, &mut Rng)) -> bool {
        let before = self.state.clone();
        let fleet = Fleet { now: self.now, ..Fleet::of(&before) };
        for (&uuid, index) in &mut self.state.indices {
            edit(&mut self.placer, Arc::make_mut(index), &fleet, &mut self.rng);
            self.placer.track(uuid, Some(index.clone()));
        }
        self.state != before
    }

    fn plan(&mut self) -> bool {
        self.edit(|placer, index, fleet, rng| placer.plan(index, fleet, rng))
    }

    fn obey(&mut self) -> bool {
        self.edit(|placer, index, fleet, _| {
            for (id, shard) in index.clone().shards().filter(|(_, shard)| fleet.has_live_primary(shard)) {
                let live = shard.copies.iter().filter(|(_, copy)| fleet.is_live(copy.node));
                let (term, members) = (shard.term, live.map(|(&copy, _)| copy).collect());
                let change = match shard.successor {
                    Some(to) => ShardChange::HandOver { term, to },
                    None if members == shard.in_sync => continue,
                    None => ShardChange::SetInSync { term, version: shard.in_sync_version, members },
                };
                placer.change_shard(index, id, &change, fleet);
            }
        })
    }

    fn settle(&mut self) {
        assert!((0..200).any(|_| !(self.plan() | self.obey())), "the copies never stop moving");
    }

    fn shards(&self) -> impl Iterator<Item = &ShardRecord> {
        self.state.indices.values().flat_map(|index| &index.layout.shards)
    }

    fn shard(&self) -> &ShardRecord {
        self.shards().next().unwrap()
    }

    /// By node.
    fn copies(&self) -> Vec<usize> {
        let on = |node| self.shards().filter(|shard| shard.copy_on(node).is_some()).count();
        self.state.nodes.keys().copied().map(on).collect()
    }

    fn primaries(&self) -> Vec<usize> {
        let on = |node| self.shards().filter(|shard| shard.primary_node() == Some(node)).count();
        self.state.nodes.keys().copied().map(on).collect()
    }

    fn explain_last_copy(&self) -> String {
        let index = &self.state.indices[&INDEX];
        let status = *self.state.copy_statuses(index, self.shard()).last().unwrap();
        explain(&self.state, index, self.shard(), status).summary
    }

    fn drain(&mut self, names: &[&str]) -> Option<String> {
        Arc::make_mut(&mut self.state.catalog).draining = names.iter().map(|&name| name.to_owned()).collect();
        self.placer.drain_obstacle(&Fleet::of(&self.state))
    }
}

fn counts(shards: u32, replicas: u32) -> Value {
    json!({ "number_of_shards": shards, "number_of_replicas": replicas })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn planning_twice_changes_nothing_and_the_cluster_comes_to_rest(
        places in prop::collection::vec((0..3u8, 0..4u8), 1..7),
        indices in prop::collection::vec((1..7u32, 0..3u32), 1..4),
        upsets in prop::collection::vec((0..8u64, 0..5u8), 0..5),
    ) {
        let placed = |(number, (zone, host)): (u64, (u8, u8))| {
            NodeInfo { zone: Some(zone.to_string()), host: Some(format!("{zone}.{host}")), ..node(number) }
        };
        let mut cluster = Cluster::of((0..).zip(places).map(placed));
        for (shards, replicas) in indices {
            cluster = cluster.with_index(counts(shards, replicas));
        }
        for (number, upset) in upsets {
            cluster.change_node(number, |info| match upset {
                0 => info.presence = Presence::Gone,
                1 => info.presence = Presence::Leaving,
                2 => info.disk = DiskLevel::PastHighWatermark,
                _ => info.presence = Presence::Live,
            });
            cluster.now = cluster.now + Duration::from_secs(40);
            cluster.edit(|placer, index, fleet, rng| {
                placer.plan(index, fleet, rng);
                let once = index.clone();
                placer.plan(index, fleet, rng);
                assert_eq!(*index, once);
            });
            cluster.settle();
        }
        for shard in cluster.shards() {
            let nodes: BTreeSet<_> = shard.holders().map(|(_, node)| node).collect();
            prop_assert_eq!(nodes.len(), shard.copies.len());
        }
    }
}

#[test]
fn copies_and_primaries_are_spread_evenly_and_follow_a_node_that_joins() {
    let mut cluster = Cluster::of((0..3).map(node)).with_index(counts(12, 1));
    assert_eq!((cluster.copies(), cluster.primaries()), (vec![8; 3], vec![4; 3]));
    cluster.change_node(3, |_| {});
    cluster.plan();
    assert_eq!(cluster.state.health().relocating, 2, "cluster_concurrent_rebalance");
    cluster.settle();
    assert_eq!((cluster.copies(), cluster.primaries()), (vec![6; 4], vec![3; 4]));
}

#[test]
fn the_copies_of_a_shard_share_neither_a_zone_nor_a_host() {
    let by_zone = |number: u64| NodeInfo { zone: Some((number / 3).to_string()), ..node(number) };
    let by_host = |number: u64| NodeInfo { host: Some((number / 3).to_string()), ..node(number) };
    for nodes in [[0, 1, 2, 3].map(by_zone), [0, 1, 2, 3].map(by_host)] {
        assert_eq!(Cluster::of(nodes).with_index(counts(6, 1)).copies(), [2, 2, 2, 6]);
    }
}

#[test]
fn large_copies_are_spread_before_small_ones() {
    let mut cluster = Cluster::of([node(0)]);
    for _ in 0..4 {
        cluster = cluster.with_index(counts(1, 0));
    }
    let ids = cluster.state.indices.values().map(|index| index.shard_id(0));
    cluster.placer.resize(ids.zip([40 << 30, 40 << 30, 1, 1]), |_| true);
    cluster.change_node(1, |_| {});
    cluster.settle();
    let nodes: Vec<_> = cluster.shards().map(ShardRecord::primary_node).collect();
    assert_ne!(nodes[0], nodes[1]);
}

#[test]
fn a_node_that_has_left_gets_a_grace_period_before_its_copies_are_rebuilt() {
    let mut cluster = Cluster::of((0..3).map(node)).with_index(counts(1, 1));
    cluster.change_node(0, |info| info.presence = Presence::Gone);
    cluster.now = Moment(Duration::from_secs(59));
    cluster.settle();
    assert_eq!((cluster.copies(), cluster.primaries()), (vec![1, 1, 0], vec![0, 1, 0]));
    assert!(cluster.explain_last_copy().starts_with("Its node has left: [n0]. It has 1m to return"));
    cluster.now = Moment(Duration::from_secs(60));
    assert!(cluster.placer.take_due(cluster.now).contains(&INDEX));
    cluster.settle();
    assert_eq!((cluster.copies(), cluster.state.health().status), (vec![0, 1, 1], HealthStatus::Green));
}

#[test]
fn a_disk_past_the_low_watermark_gets_no_copy_and_one_past_the_high_loses_its_own() {
    let mut cluster = Cluster::of((0..2).map(node)).with_index(counts(1, 0));
    cluster.change_node(1, |info| info.disk = DiskLevel::PastLowWatermark);
    cluster.change_settings(json!({ "number_of_replicas": 1 }));
    cluster.settle();
    assert!(cluster.explain_last_copy().contains("[n1]: its disk is past the low watermark"));
    cluster.change_settings(json!({ "number_of_replicas": 0 }));
    cluster.change_node(0, |info| info.disk = DiskLevel::PastHighWatermark);
    cluster.change_node(2, |_| {});
    cluster.settle();
    assert_eq!(cluster.copies(), [0, 0, 1]);
}

#[test]
fn a_node_builds_only_a_few_copies_at_once() {
    let mut cluster = Cluster::of([node(0)]).with_index(counts(9, 1));
    cluster.change_node(1, |_| {});
    cluster.plan();
    assert_eq!(cluster.state.health().initializing, 4);
}

#[test]
fn replicas_expand_with_the_data_nodes_and_do_not_shrink_for_a_restart() {
    let coordinating = NodeInfo { roles: [].into(), ..node(2) };
    let mut cluster =
        Cluster::of([node(0), node(1), coordinating]).with_index(json!({ "auto_expand_replicas": "0-all" }));
    assert_eq!(cluster.copies(), [1, 1, 0]);
    cluster.change_node(3, |_| {});
    cluster.settle();
    cluster.change_node(1, |info| info.presence = Presence::Gone);
    cluster.settle();
    assert_eq!(cluster.copies(), [1, 1, 0, 1]);
    cluster.now = Moment(Duration::from_secs(60));
    cluster.settle();
    assert_eq!((cluster.copies(), cluster.state.health().status), (vec![1, 0, 0, 1], HealthStatus::Green));
}

#[test]
fn an_index_lives_in_the_first_of_its_tiers_that_has_a_node() {
    let in_tier = |(number, tier): (u64, &str)| NodeInfo { tier: Some(tier.to_owned()), ..node(number) };
    let preferring = |tiers| json!({ "number_of_replicas": 0, "routing.allocation.include._tier_preference": tiers });
    let mut cluster = Cluster::of((0..).zip(["warm", "hot"]).map(in_tier)).with_index(preferring("data_hot"));
    assert_eq!(cluster.copies(), [0, 1]);
    cluster.change_settings(preferring("data_cold,data_warm,data_hot"));
    cluster.settle();
    assert_eq!(cluster.copies(), [1, 0]);
}

#[test]
fn filters_and_limits_move_copies_and_explain_those_that_have_no_place() {
    let mut cluster = Cluster::of((0..3).map(node)).with_index(counts(3, 0));
    let update = SettingsUpdate::parse(&json!({ "persistent": { "cluster.routing.allocation.exclude._name": "n0" } }));
    let catalog = Arc::make_mut(&mut cluster.state.catalog);
    catalog.settings = catalog.settings.updated(&update.unwrap()).unwrap();
    cluster.change_settings(json!({ "routing.allocation.require._name": "*1", "number_of_replicas": 1 }));
    cluster.settle();
    assert_eq!(cluster.copies()[1], 3);
    cluster.change_settings(json!({ "number_of_replicas": 0 }));
    cluster.settle();
    assert_eq!(cluster.copies(), [0, 3, 0]);
    cluster.change_settings(json!({ "number_of_replicas": 1 }));
    let summary = cluster.explain_last_copy();
    assert!(
        summary.contains("[n0]: the cluster's filters") && summary.contains("[n2]: the index's filters"),
        "{summary}"
    );

    let limited = json!({ "number_of_shards": 3, "routing.allocation.total_shards_per_node": 2 });
    assert_eq!(Cluster::of((0..2).map(node)).with_index(limited).copies(), [2, 2]);
}

#[test]
fn a_drain_is_refused_when_the_copies_or_their_bytes_would_not_fit() {
    let mut cluster = Cluster::of((0..3).map(node)).with_index(counts(3, 1));
    let refusal = cluster.drain(&["n1", "n2"]).unwrap();
    assert_eq!(refusal, "index [index0] needs 2 copies of each shard, and 1 of the other nodes can hold one");
    assert_eq!(cluster.drain(&["n2", "unknown"]), None);

    let ids: Vec<_> = cluster.state.indices[&INDEX].shards().map(|(id, _)| (id, 8 << 30)).collect();
    cluster.placer.resize(ids, |_| true);
    let mut fleet = Fleet::of(&cluster.state);
    let disk = Some(DiskUsage { total_bytes: 100 << 30, available_bytes: 17 << 30 });
    fleet.sites.values_mut().for_each(|site| site.disk = disk);
    assert!(cluster.placer.drain_obstacle(&fleet).unwrap().starts_with("16gb must move"));

    cluster.settle();
    assert_eq!(cluster.copies(), [3, 3, 0]);
    cluster.drain(&[]);
    cluster.settle();
    assert_eq!(cluster.copies(), [2, 2, 2]);
}

#[test]
fn a_node_may_stop_unless_waiting_would_keep_a_shard_serving() {
    let mut cluster = Cluster::of((0..2).map(node)).with_index(counts(1, 1)).with_index(counts(2, 0));
    let dependents = |cluster: &Cluster, name: &str| {
        let Disruption { blocked_by, downtime, .. } = disruptions(&cluster.state).remove(name).unwrap();
        (blocked_by.into_iter().map(|it| format!("{} {}", it.index, it.reason)).collect::<Vec<_>>(), downtime.len())
    };
    assert_eq!(dependents(&cluster, "n0"), (vec![], 1));
    cluster.change_node(1, |info| info.presence = Presence::Gone);
    cluster.settle();
    assert_eq!(dependents(&cluster, "n0").0, ["index0 its other copy, on node [n1], is not in the cluster"]);
    assert_eq!(dependents(&cluster, "n1"), (vec![], 0));
    cluster.change_node(1, |info| info.presence = Presence::Live);
    assert_eq!(dependents(&cluster, "n0").0, ["index0 its other copy, on node [n1], is still catching up"]);
    assert_eq!(dependents(&Cluster::of([node(0)]).with_index(counts(1, 1)), "n0"), (vec![], 1));
}

#[test]
fn through_an_upgrade_no_primary_writes_a_format_that_one_of_its_copies_cannot_read() {
    let mut cluster = Cluster::of((0..4).map(node)).with_index(counts(8, 2));
    for number in 0..4 {
        let steps: [fn(&mut NodeInfo); 3] = [
            |info| info.presence = Presence::Leaving,
            |info| info.presence = Presence::Gone,
            |info| (info.presence, info.file_format) = (Presence::Live, info.file_format + 1),
        ];
        for step in steps {
            cluster.change_node(number, step);
            cluster.settle();
            let format = |node| cluster.state.nodes[&node].file_format;
            for shard in cluster.shards() {
                let mut staying =
                    shard.holders().filter(|(_, node)| cluster.state.nodes[node].presence == Presence::Live);
                assert!(staying.all(|(_, node)| format(node) >= format(shard.primary_node().unwrap())));
            }
        }
    }
    assert_eq!(cluster.primaries(), [2; 4]);
}

#[test]
fn a_search_node_gets_read_only_copies_of_the_indices_that_it_names() {
    let searching = NodeInfo { roles: [Role::Search].into(), search_indices: vec!["*1".to_owned()], ..node(1) };
    let mut cluster = Cluster::of([node(0), searching]).with_index(counts(1, 0)).with_index(counts(2, 0));
    let read_only = |cluster: &Cluster| cluster.shards().map(|shard| shard.search_copies.len()).collect::<Vec<_>>();
    assert_eq!((read_only(&cluster), cluster.copies()), (vec![0, 1, 1], vec![3, 0]));
    cluster.change_node(0, |info| info.presence = Presence::Gone);
    cluster.settle();
    assert_eq!(cluster.state.health().active_primaries, 0);
    cluster.change_node(1, |info| info.search_indices.clear());
    cluster.settle();
    assert_eq!(read_only(&cluster), [0, 0, 0]);
}
