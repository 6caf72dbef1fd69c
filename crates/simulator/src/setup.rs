//! The cluster that a seed stands for.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use skerry_cluster::replication::Policy;
use skerry_cluster::state::Role;

pub struct Setup {
    /// For each host.
    pub roles: Vec<BTreeSet<Role>>,
    pub index_settings: Value,
    pub policy: Policy,
    /// Whether the processes' clocks run at different speeds.
    pub clocks_drift: bool,
}

impl Setup {
    /// Members with every default.
    pub fn plain(members: usize, shards: u32, replicas: u32) -> Self {
        Self {
            roles: vec![Role::DEFAULT.into(); members],
            index_settings: json!({ "number_of_shards": shards, "number_of_replicas": replicas }),
            policy: Policy::default(),
            clocks_drift: false,
        }
    }

    pub fn draw(rng: &mut Rng) -> Self {
        let members = [1, 2, 2, 3, 3, 3, 3, 4, 5][rng.usize(..9)];
        let mut setup = Self::plain(members, rng.u32(1..=2), rng.u32(..=2).max(rng.u32(..2)).min(members as u32 - 1));
        setup.index_settings["unassigned.node_left.delayed_timeout"] = ["0s", "3s", "20s"][rng.usize(..3)].into();
        match rng.u8(..8) {
            0 => setup.roles.push([Role::Search].into()),
            1 => setup.roles.push([Role::Master].into()),
            2 => setup.roles[1..].iter_mut().for_each(|roles| *roles = [Role::Data].into()),
            _ => {}
        }
        Self { policy: draw_policy(rng), clocks_drift: rng.u8(..4) == 0, ..setup }
    }
}

/// An entry weighs some 150 bytes, so a short run meets every one of these bounds.
fn draw_policy(rng: &mut Rng) -> Policy {
    let scale = rng.u64(1..=3);
    Policy {
        refresh_interval: [Some(100), Some(1000), None][rng.usize(..3)].map(Duration::from_millis),
        flush_delay: Duration::from_millis([100, 2000, 60_000][rng.usize(..3)]),
        index_bytes: 200 * scale,
        refresh_bytes: 600 * scale,
        flush_bytes: 1200 * scale,
        max_tail_bytes: 1800 * scale,
        max_pinned_bytes: 1200 * scale,
        append_bytes: 200 * scale,
        window_bytes: 600 * scale,
        ..Policy::default()
    }
}
