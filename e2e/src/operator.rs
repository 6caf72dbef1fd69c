//! The one operator that the tests share.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::tools::{command, run, setting, try_run};

pub const CHART: &str = "charts/skerry-operator";
pub const NAMESPACE: &str = "skerry-e2e";
const LABEL: &str = "app.kubernetes.io/name=skerry-operator";

static INSTALL_TIME: LazyLock<Duration> = LazyLock::new(|| {
    let image = setting("SKERRY_E2E_IMAGE");
    let (repository, tag) = image.rsplit_once(':').expect("SKERRY_E2E_IMAGE is REPOSITORY:TAG");
    make_restricted_namespace(NAMESPACE);
    // An earlier run's operator may be an earlier build under the same tag.
    run(&format!("kubectl -n {NAMESPACE} delete pods -l {LABEL}"));
    run("kubectl apply --server-side --force-conflicts -f crds");
    let start = Instant::now();
    run(&format!(
        "helm upgrade --install skerry {CHART} -n {NAMESPACE} --set image.repository={repository},image.tag={tag}"
    ));
    start.elapsed()
});

/// Installs the chart, on the first call, and returns how long `helm install` took.
pub fn install_time() -> Duration {
    *INSTALL_TIME
}

/// Starts or stops the operator.
pub fn scale(replicas: u32) {
    install_time();
    run(&format!("kubectl -n {NAMESPACE} scale deployment/skerry-operator --replicas={replicas}"));
    if replicas == 0 {
        run(&format!("kubectl -n {NAMESPACE} delete pods -l {LABEL}"));
    }
}

/// Removes the operator's pod without waiting for it. Another takes its place.
pub fn kill() {
    run(&format!("kubectl -n {NAMESPACE} delete pods -l {LABEL} --force --grace-period=0"));
}

/// What the operator serves at `/metrics`.
pub fn metrics() -> Result<String, String> {
    let pod = run(&format!("kubectl -n {NAMESPACE} get lease/skerry-operator -o jsonpath={{.spec.holderIdentity}}"));
    try_run(
        &mut command(&format!("kubectl get --raw /api/v1/namespaces/{NAMESPACE}/pods/{pod}:8080/proxy/metrics")),
        "",
    )
}

pub(crate) fn make_restricted_namespace(name: &str) {
    let labels = json!({ "pod-security.kubernetes.io/enforce": "restricted" });
    let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name, "labels": labels } });
    try_run(&mut command("kubectl apply -f -"), &namespace.to_string()).expect("a namespace can be made");
}
