//! Everything that a plan and a status are made from.

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use skerry_kubernetes::{NodePool, SearchCluster};

use super::step::{ClaimAction, PodAction, Step};
use crate::cluster::names::{Names, claim_of};
use crate::cluster::observe::{Observed, ObservedClaim};
use crate::cluster::report::{Holdings, Member, Report};
use crate::conditions::Obstacle;

pub struct Situation<'a> {
    pub cluster: &'a SearchCluster,
    pub names: Names,
    pub observed: &'a Observed,
    pub report: Result<&'a Report, Obstacle>,
    pub now: Timestamp,
}

impl<'a> Situation<'a> {
    pub fn new(
        cluster: &'a SearchCluster,
        observed: &'a Observed,
        report: &'a Result<Report, String>,
        now: Timestamp,
    ) -> Self {
        let report =
            report.as_ref().map_err(|why| Obstacle::new("NoMaster", format!("no pod reports a master: {why}")));
        Self { cluster, names: Names::of(cluster), observed, report, now }
    }

    /// The pods that the spec asks for.
    pub fn wanted_pods(&self) -> impl Iterator<Item = (&'a NodePool, String)> {
        self.cluster.spec.node_pools.iter().flat_map(|pool| self.names.pods(pool).map(move |pod| (pool, pod)))
    }

    pub fn stateful_set(&self, pool: &NodePool) -> Option<&'a Value> {
        self.observed.objects.get(&self.names.stateful_set(pool))
    }

    pub fn claim(&self, pod: &str) -> Option<&'a ObservedClaim> {
        self.observed.claims.get(&claim_of(pod))
    }

    /// The address tells a pod from an earlier one of the same name, which the master may still list.
    pub fn member(&self, pod: &str) -> Option<&'a Member> {
        let ip = self.observed.pods.get(pod)?.ip?;
        self.report.as_ref().ok()?.members.iter().find(|member| member.name == pod && member.ip == ip)
    }

    pub fn holdings(&self, pod: &str) -> Option<&'a Holdings> {
        self.report.as_ref().ok()?.nodes.get(pod)
    }

    pub fn is_ready(&self, pod: &str) -> bool {
        self.observed.pods.get(pod).is_some_and(|pod| pod.is_ready)
    }

    pub fn has_joined(&self, pod: &str) -> bool {
        self.is_ready(pod) && self.member(pod).is_some()
    }

    pub fn could_lead(&self, pod: &str) -> bool {
        self.member(pod).is_some_and(|member| member.roles.contains('m'))
    }

    pub fn on_pod(&self, pod: &str, action: PodAction) -> Option<Step> {
        Some(Step::Pod { name: pod.into(), uid: self.observed.pods.get(pod)?.uid.clone(), action })
    }

    pub fn on_claim(&self, pod: &str, action: ClaimAction) -> Option<Step> {
        Some(Step::Claim { name: claim_of(pod), version: self.claim(pod)?.version.clone(), action })
    }
}
