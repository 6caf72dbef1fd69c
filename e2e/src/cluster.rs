//! The `demo` cluster of the quick start, in a namespace of its own.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::connection::Connection;
use crate::operator;
use crate::tools::{command, run, try_run, wait_for};

const LOG_LINES_SHOWN: u32 = 60;
/// Lets the tests that share Kubernetes all start, before one asks to have it alone.
const HEAD_START: Duration = Duration::from_secs(2);

/// Tests share the Kubernetes cluster, unless they break it.
static KUBERNETES: RwLock<()> = RwLock::new(());

pub(crate) enum Turn {
    Shared { _guard: RwLockReadGuard<'static, ()> },
    Exclusive { _guard: RwLockWriteGuard<'static, ()> },
}

impl Turn {
    pub(crate) fn shared() -> Self {
        Self::Shared { _guard: KUBERNETES.read().unwrap_or_else(PoisonError::into_inner) }
    }

    fn exclusive() -> Self {
        thread::sleep(HEAD_START);
        Self::Exclusive { _guard: KUBERNETES.write().unwrap_or_else(PoisonError::into_inner) }
    }
}

/// Dropping it removes the namespace, after printing its state and logs if the test has failed.
pub struct Cluster {
    pub namespace: String,
    turn: Turn,
}

impl Cluster {
    /// Makes the namespace and installs the operator, but applies no cluster yet.
    pub fn prepare(test: &str) -> Self {
        Self::new(test, Turn::shared())
    }

    pub fn start(test: &str) -> Self {
        let cluster = Self::prepare(test);
        cluster.apply_demo();
        cluster
    }

    /// Waits until no other test runs, and starts the cluster. Dropping it starts the operator, if that was stopped.
    pub fn start_alone(test: &str) -> Self {
        let cluster = Self::new(test, Turn::exclusive());
        cluster.apply_demo();
        cluster
    }

    fn new(test: &str, turn: Turn) -> Self {
        let namespace = format!("{}-{test}", operator::NAMESPACE);
        run(&format!("kubectl delete namespace {namespace} --ignore-not-found"));
        operator::make_restricted_namespace(&namespace);
        operator::install_time();
        Self { namespace, turn }
    }

    /// Applies the example and waits until it is Ready.
    pub fn apply_demo(&self) {
        self.kubectl("apply -f manifests/examples/demo.yaml");
        self.await_reason("searchcluster/demo", "Ready");
    }

    /// Waits until the Ready condition of a resource's current spec has this reason, and returns its message.
    #[track_caller]
    pub fn await_reason(&self, resource: &str, reason: &str) -> String {
        wait_for(&format!("{resource} to be {reason}"), || {
            // A watch costs far less CPU than asking again and again, but it cannot tell an earlier spec's condition.
            let condition = format!(r#"jsonpath={{.status.conditions[?(@.type=="Ready")].reason}}={reason}"#);
            self.try_kubectl(&format!("wait {resource} --for={condition} --timeout=15s"), "").ok();
            let object = self.get(resource);
            let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
            let ready = conditions.find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null);
            let is_reached =
                ready["reason"] == reason && ready["observedGeneration"] == object["metadata"]["generation"];
            ready["message"].as_str().filter(|_| is_reached).map(String::from).ok_or_else(|| ready.to_string())
        })
    }

    /// Applies a resource of Skerry's, with these flags of `kubectl apply`.
    pub fn try_apply(&self, flags: &str, kind: &str, name: &str, spec: &Value) -> Result<String, String> {
        let object =
            json!({ "apiVersion": "skerry.dev/v1alpha1", "kind": kind, "metadata": { "name": name }, "spec": spec });
        self.try_kubectl(&format!("apply {flags} -f -"), &object.to_string())
    }

    /// Merges `spec` into a resource's.
    #[track_caller]
    pub fn edit(&self, resource: &str, spec: Value) {
        let arguments = format!("patch {resource} --type=merge --patch-file=/dev/stdin");
        self.try_kubectl(&arguments, &json!({ "spec": spec }).to_string()).expect("the API takes the edit");
    }

    /// Sets one field of the example's pool.
    #[track_caller]
    pub fn edit_pool(&self, field: &str, value: Value) {
        let mut pools = self.get("searchcluster/demo")["spec"]["nodePools"].take();
        pools[0][field] = value;
        self.edit("searchcluster/demo", json!({ "nodePools": pools }));
    }

    /// Creates or replaces a Secret.
    #[track_caller]
    pub fn put_secret(&self, name: &str, entries: Value) {
        let secret =
            json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": entries });
        self.try_kubectl("apply -f -", &secret.to_string()).expect("the API takes the Secret");
    }

    #[track_caller]
    pub fn secret(&self, name: &str, entry: &str) -> String {
        decode(&self.get(&format!("secret/{name}")), entry)
    }

    pub fn try_kubectl(&self, arguments: &str, input: &str) -> Result<String, String> {
        try_run(&mut command(&format!("kubectl -n {} {arguments}", self.namespace)), input)
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        run(&format!("kubectl -n {} {arguments}", self.namespace))
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {what} -o json"))).expect("kubectl prints JSON")
    }

    #[track_caller]
    pub fn list(&self, what: &str) -> Vec<Value> {
        serde_json::from_value(self.get(what)["items"].take()).expect("a list has items")
    }

    /// One field of every pod, by the pod's name.
    pub fn pods(&self, pointer: &str) -> BTreeMap<String, String> {
        let text = |pod: &Value, pointer| pod.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let pods = self.list("pods -l skerry.dev/cluster=demo");
        pods.iter().map(|pod| (text(pod, "/metadata/name"), text(pod, pointer))).collect()
    }

    pub fn lease_holder(&self) -> Value {
        self.get("lease/demo-master")["spec"]["holderIdentity"].take()
    }

    /// Connects to the Service, as the admin.
    pub fn connect(&self) -> Connection {
        Connection::open(self, "service/demo", "demo")
    }

    pub fn connect_to_pod(&self, pod: &str) -> Connection {
        Connection::open(self, &format!("pod/{pod}"), &format!("{pod}.demo-nodes"))
    }

    /// The admin's `username:password`, and the CA certificate.
    pub(crate) fn admin(&self) -> (String, String) {
        let secret = self.get("secret/demo-admin");
        let entry = |name| decode(&secret, name);
        (format!("{}:{}", entry("username"), entry("password")), entry("ca.crt"))
    }

    fn print_state(&self) {
        let logs = format!(
            "logs --prefix --all-containers --tail={LOG_LINES_SHOWN} --request-timeout=10s -l app.kubernetes.io/name"
        );
        for arguments in [
            "get skerry,pods,poddisruptionbudgets,leases,searchstates -o wide".to_owned(),
            "get skerry -o jsonpath={..conditions}".to_owned(),
            "events".to_owned(),
            logs.clone(),
            format!("{logs} -n {}", operator::NAMESPACE),
        ] {
            let (Ok(output) | Err(output)) = self.try_kubectl(&arguments, "");
            println!("--- kubectl {arguments}\n{output}");
        }
    }
}

fn decode(secret: &Value, entry: &str) -> String {
    let bytes = BASE64_STANDARD.decode(secret["data"][entry].as_str().expect("the Secret has the entry"));
    String::from_utf8(bytes.expect("a Secret holds base64")).expect("the entry is text")
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if thread::panicking() {
            self.print_state();
        }
        if let Err(error) = self.try_kubectl(&format!("delete namespace {} --wait=false", self.namespace), "") {
            println!("the namespace stays: {error}");
        }
        if let Turn::Exclusive { .. } = self.turn {
            operator::scale(1);
        }
    }
}
