use kube::runtime::events::EventType;
use serde_json::json;

use super::*;
use crate::events;
use crate::fixtures::{day, demo, running};
use crate::report::Member;

/// Everything that a status is made from, for a cluster that is well.
struct Seen {
    observed: Observed,
    report: Result<Report, String>,
    outcome: Outcome,
}

impl Seen {
    fn well() -> Self {
        let observed = running(&demo());
        let members = observed.pods.iter().map(|(name, pod)| Member {
            name: name.clone(),
            ip: pod.ip.unwrap(),
            master: if name == "demo-data-1" { "*" } else { "-" }.into(),
        });
        let report = Ok(Report { health: "green".into(), members: members.collect() });
        Self { observed, report, outcome: Outcome::Settled }
    }

    fn pod(&mut self) -> &mut crate::observe::ObservedPod {
        self.observed.pods.get_mut("demo-data-2").unwrap()
    }

    fn set(&mut self) -> &mut Value {
        self.observed.objects.get_mut(&Names::of(&demo()).stateful_set(&demo().spec.node_pools[0])).unwrap()
    }

    fn status_after(&self, earlier: Option<SearchClusterStatus>, now: Timestamp) -> SearchClusterStatus {
        status(&SearchCluster { status: earlier, ..demo() }, &self.observed, &self.report, &self.outcome, now)
    }
}

#[test]
fn a_cluster_whose_pods_have_all_joined_is_ready() {
    let status = Seen::well().status_after(None, day(0));
    assert!(is_ready(&status) && is_applied(&status));
    assert_eq!(ready_condition(&status).unwrap().observed_generation, Some(1));
    assert_eq!((status.master.as_deref(), status.health.as_deref()), (Some("demo-data-1"), Some("green")));
    assert_eq!((status.pods, status.joined_pods), (3, 3));
}

#[test]
fn a_cluster_that_is_not_ready_says_why() {
    type Fault = fn(&mut Seen);
    let cases: [(Fault, &str, &str); 10] = [
        (|seen| drop(seen.observed.pods.remove("demo-data-2")), "PodsNotReady", "demo-data-2 (not created)"),
        (
            |seen| (seen.pod().is_ready, seen.pod().obstacle) = (false, Some("ImagePullBackOff".into())),
            "PodsNotReady",
            "demo-data-2 (ImagePullBackOff)",
        ),
        (|seen| drop(seen.report.as_mut().unwrap().members.pop()), "PodsNotJoined", "demo-data-2"),
        (|seen| seen.pod().ip = Some([10, 9, 9, 9].into()), "PodsNotJoined", "demo-data-2"),
        (|seen| seen.report = Err("503".into()), "NoMaster", "503"),
        (|seen| seen.set()["status"]["updatedReplicas"] = json!(2), "Updating", "StatefulSet demo-data"),
        (|seen| seen.set()["metadata"]["generation"] = json!(2), "Updating", "StatefulSet demo-data"),
        (|seen| seen.outcome = Outcome::Changed, "Updating", "just been applied"),
        (|seen| seen.outcome = Outcome::Failed("over quota".into()), "ApplyFailed", "over quota"),
        (
            |seen| seen.outcome = Outcome::Refused(Refusal::DataPoolRemoved { pool: "hot".into() }),
            "ChangeRefused",
            "pool hot cannot be removed",
        ),
    ];
    for (fault, reason, detail) in cases {
        let mut seen = Seen::well();
        fault(&mut seen);
        let status = seen.status_after(None, day(0));
        let ready = ready_condition(&status).unwrap();
        assert_eq!((ready.status.as_str(), ready.reason.as_str()), ("False", reason));
        assert!(ready.message.contains(detail), "{}", ready.message);
    }
}

#[test]
fn the_status_of_a_settled_cluster_does_not_change_with_time() {
    let seen = Seen::well();
    let first = seen.status_after(None, day(0));
    assert_eq!(seen.status_after(Some(first.clone()), day(1)), first);
}

#[test]
fn an_unready_pod_is_a_warning_only_once_the_cluster_has_been_ready() {
    let story = |earlier: &SearchClusterStatus, status| -> Vec<_> {
        events::of_status(earlier, status).into_iter().map(|event| (event.type_, event.reason)).collect()
    };
    let mut seen = Seen::well();
    let ready = seen.status_after(None, day(0));
    seen.pod().is_ready = false;
    let unready = seen.status_after(Some(ready.clone()), day(1));
    assert_eq!(story(&ready, &unready), [(EventType::Warning, "PodsNotReady".into())]);
    let starting = ["MasterElected", "HealthChanged", "PodsNotReady"].map(|reason| (EventType::Normal, reason.into()));
    assert_eq!(story(&SearchClusterStatus::default(), &unready), starting);
}
