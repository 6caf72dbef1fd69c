//! Clusters for tests, on a Kubernetes and a Skerry that are a few maps.

use std::net::Ipv4Addr;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use skerry_kubernetes::{SearchCluster, SearchClusterStatus};

use super::credentials::Credentials;
use super::names::{DATA_LABEL, Key, Kind, claim_of, pod_name};
use super::observe::{Observed, ObservedClaim, ObservedPod};
use super::plan::{ClaimAction, Plan, PodAction, Situation, Step, draining, plan};
use super::report::{Holdings, Member, Report};
use super::status::status;
use crate::drift::{amount, digest};

pub const BROKEN_IMAGE: &str = "skerry:broken";

pub fn day(number: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + number * 86_400).unwrap()
}

pub fn cluster(name: &str, pools: Value) -> SearchCluster {
    let metadata = json!({ "name": name, "namespace": "shop", "uid": format!("uid-of-{name}"), "generation": 1 });
    serde_json::from_value(json!({ "metadata": metadata, "spec": { "nodePools": pools } })).unwrap()
}

pub fn demo() -> SearchCluster {
    demo_with("replicas", json!(3))
}

/// With one field of its pool replaced.
pub fn demo_with(field: &str, value: Value) -> SearchCluster {
    let mut pool = json!({ "name": "data", "replicas": 3, "storage": { "size": "1Gi" } });
    pool[field] = value;
    cluster("demo", json!([pool]))
}

#[derive(Clone)]
pub struct World {
    pub observed: Observed,
    pub report: Result<Report, String>,
    pub now: Timestamp,
    pods_made: u32,
}

impl World {
    pub fn empty() -> Self {
        Self { observed: Observed::default(), report: Ok(Report::default()), now: day(0), pods_made: 0 }
    }

    /// What there is to see once `cluster` has been applied and has come to rest.
    pub fn running(cluster: &SearchCluster) -> Self {
        let mut world = Self::empty();
        world.settle(cluster);
        world
    }

    pub fn object(&mut self, kind: Kind, name: &str) -> &mut Value {
        self.observed.objects.entry(Key { kind, name: name.into() }).or_default()
    }

    pub fn pod(&mut self, name: &str) -> &mut ObservedPod {
        self.observed.pods.get_mut(name).unwrap()
    }

    pub fn report(&mut self) -> &mut Report {
        self.report.as_mut().unwrap()
    }

    pub fn holdings(&mut self, pod: &str) -> &mut Holdings {
        self.report().nodes.get_mut(pod).unwrap()
    }

    /// The pod cannot be scheduled, and the master has lost touch with it.
    pub fn strand(&mut self, name: &str) {
        let pod = self.pod(name);
        (pod.is_ready, pod.host, pod.ip, pod.unschedulable_since) = (false, None, None, Some(day(0)));
        pod.obstacle = Some("Unschedulable".into());
        self.report().members.retain(|member| member.name != name);
    }

    /// As a pass does, this first tells the cluster what to drain.
    pub fn plan(&mut self, cluster: &SearchCluster) -> Plan {
        let draining = draining(cluster, &self.observed);
        for (name, node) in self.report.iter_mut().flat_map(|report| &mut report.nodes) {
            node.draining = draining.contains(name);
        }
        let credentials = Credentials::renew(cluster, &self.observed, "cluster.local", self.now).unwrap();
        plan(&Situation::new(cluster, &self.observed, &self.report, self.now), &credentials, "skerry:default")
    }

    pub fn status(&mut self, cluster: &SearchCluster) -> SearchClusterStatus {
        let plan = self.plan(cluster);
        status(&Situation::new(cluster, &self.observed, &self.report, self.now), &plan).0
    }

    /// Makes one pass, lets Kubernetes follow, and returns the steps.
    pub fn pass(&mut self, cluster: &SearchCluster) -> Vec<String> {
        let steps = self.plan(cluster).steps;
        let described = steps.iter().map(Step::to_string).collect();
        steps.into_iter().for_each(|step| self.take(step));
        self.run_stateful_sets();
        described
    }

    /// Makes passes, between which shards leave draining pods one by one, until nothing happens.
    pub fn settle(&mut self, cluster: &SearchCluster) -> Vec<String> {
        let mut steps = Vec::new();
        for _ in 0..100 {
            let taken = self.pass(cluster);
            let nodes = self.report().nodes.values_mut();
            let moved = nodes.filter(|node| node.draining && node.copies > 0).map(|node| node.copies -= 1).count();
            if taken.is_empty() && moved == 0 {
                return steps;
            }
            steps.extend(taken);
        }
        panic!("no rest after {steps:?}");
    }

    fn take(&mut self, step: Step) {
        let Observed { objects, pods, claims, .. } = &mut self.observed;
        match step {
            Step::Create { key, object } | Step::Update { key, object, .. } => drop(objects.insert(key, object)),
            Step::Delete { key, .. } => drop(objects.remove(&key)),
            Step::Pod { name, action, .. } => match action {
                PodAction::SetZone(_) => self.pod(&name).has_zone = true,
                PodAction::RefreshSecrets(fingerprint) => self.pod(&name).credentials_fingerprint = Some(fingerprint),
                PodAction::Evict { .. } | PodAction::Delete => drop(pods.remove(&name)),
            },
            Step::Claim { name, action, .. } => {
                let claim = claims.get_mut(&name).unwrap();
                match action {
                    ClaimAction::Expand(size) => *claim = bound_claim(&size),
                    ClaimAction::MarkDrained => claim.is_marked_drained = true,
                    ClaimAction::Unmark => claim.is_marked_drained = false,
                    ClaimAction::Delete => drop(claims.remove(&name)),
                }
            }
        }
    }

    fn run_stateful_sets(&mut self) {
        let mut wanted = Vec::new();
        for (key, set) in self.observed.objects.iter_mut().filter(|(key, _)| key.kind == Kind::StatefulSet) {
            set["status"]["updateRevision"] = json!(digest(&set["spec"]["template"]));
            let ordinals = 0..set["spec"]["replicas"].as_i64().unwrap() as i32;
            wanted.extend(ordinals.map(|ordinal| (pod_name(&key.name, ordinal), set.clone())));
        }
        self.observed.pods.retain(|name, _| wanted.iter().any(|(wanted, _)| wanted == name));
        let Ok(report) = &mut self.report else { return };
        report.members.retain(|member| self.observed.pods.contains_key(&member.name));
        for (name, set) in wanted {
            if !self.observed.pods.contains_key(&name) {
                self.start_pod(name, &set);
            }
        }
        let report = self.report();
        let is_led = report.master().is_some();
        if let Some(heir) = report.members.iter_mut().find(|member| !is_led && member.roles == "m") {
            (heir.master, report.health) = ("*".into(), "green".into());
        }
    }

    fn start_pod(&mut self, name: String, set: &Value) {
        self.pods_made += 1;
        let (ip, template) = (Ipv4Addr::from(self.pods_made).into(), &set["spec"]["template"]);
        let (is_ready, holds_data) =
            (!template.to_string().contains(BROKEN_IMAGE), template["metadata"]["labels"][DATA_LABEL] == "true");
        let pod = ObservedPod {
            revision: digest(template),
            host: Some("host".into()),
            ip: Some(ip),
            holds_data,
            is_ready,
            obstacle: (!is_ready).then(|| "ImagePullBackOff".into()),
            ..ObservedPod::default()
        };
        self.observed.pods.insert(name.clone(), pod);
        if let Some(size) = set["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"].as_str()
        {
            self.observed.claims.entry(claim_of(&name)).or_insert(bound_claim(size));
        }
        let roles = if template.to_string().contains("--roles=master") { "m" } else { "-" }.into();
        let report = self.report();
        report.nodes.entry(name.clone()).or_default().copies = if holds_data { 2 } else { 0 };
        report.members.extend(is_ready.then(|| Member { name, ip, master: "-".into(), roles }));
    }
}

fn bound_claim(size: &str) -> ObservedClaim {
    ObservedClaim { requested_bytes: amount(size).unwrap(), capacity_bytes: amount(size), ..ObservedClaim::default() }
}
