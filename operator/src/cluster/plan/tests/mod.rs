mod disruption;
mod objects;
mod scaling;

use serde_json::{Value, json};

use crate::cluster::fixtures::{BROKEN_IMAGE, World, cluster, day, demo, demo_with};
use crate::cluster::names::Kind;

const NOTHING: [&str; 0] = [];

/// Leaves out the steps that accompany every change of pods.
fn notable(mut steps: Vec<String>) -> Vec<String> {
    steps.retain(|step| !step.starts_with("refresh") && !step.contains("PodDisruptionBudget"));
    steps
}

/// What the `Ready` condition says, as `Reason: message`.
fn why_not_ready(world: &mut World, cluster: &skerry_kubernetes::SearchCluster) -> String {
    let status = world.status(cluster);
    let ready = crate::conditions::ready(&status.conditions).unwrap();
    format!("{}: {}", ready.reason, ready.message)
}
