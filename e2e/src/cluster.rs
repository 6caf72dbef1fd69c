//! The `demo` cluster of the quick start, in a namespace of its own.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::connection::Connection;
use crate::operator;
use crate::tools::{command, run, try_run, wait_for};

const LOG_LINES_SHOWN: u32 = 150;

/// Tests share the Kubernetes cluster, unless they break it.
static KUBERNETES: RwLock<()> = RwLock::new(());

enum Turn {
    Shared { _guard: RwLockReadGuard<'static, ()> },
    Exclusive { _guard: RwLockWriteGuard<'static, ()> },
}

/// Dropping it removes the namespace, after printing its state and logs if the test has failed.
pub struct Cluster {
    pub namespace: String,
    turn: Turn,
}

impl Cluster {
    /// Makes the namespace and installs the operator, but applies no cluster yet.
    pub fn prepare(test: &str) -> Self {
        Self::new(test, Turn::Shared { _guard: KUBERNETES.read().unwrap_or_else(PoisonError::into_inner) })
    }

    pub fn start(test: &str) -> Self {
        let cluster = Self::prepare(test);
        cluster.apply_demo();
        cluster
    }

    /// Waits until no other test runs, starts the cluster, and stops the operator until it is dropped.
    pub fn start_alone(test: &str) -> Self {
        let cluster =
            Self::new(test, Turn::Exclusive { _guard: KUBERNETES.write().unwrap_or_else(PoisonError::into_inner) });
        cluster.apply_demo();
        operator::scale(0);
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
        self.await_reason("demo", "Ready");
    }

    /// Waits until the Ready condition of a SearchCluster's current spec has this reason, and returns its message.
    #[track_caller]
    pub fn await_reason(&self, name: &str, reason: &str) -> String {
        wait_for(&format!("{name} to be {reason}"), || {
            let cluster = self.get(&format!("searchcluster/{name}"));
            let mut conditions = cluster["status"]["conditions"].as_array().into_iter().flatten();
            let ready = conditions.find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null);
            let is_reached =
                ready["reason"] == reason && ready["observedGeneration"] == cluster["metadata"]["generation"];
            ready["message"].as_str().filter(|_| is_reached).map(String::from).ok_or_else(|| ready.to_string())
        })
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
        let entry = |name: &str| {
            let bytes = BASE64_STANDARD.decode(secret["data"][name].as_str().expect("the Secret has the entry"));
            String::from_utf8(bytes.expect("a Secret holds base64")).expect("the entry is text")
        };
        (format!("{}:{}", entry("username"), entry("password")), entry("ca.crt"))
    }

    fn print_state(&self) {
        let logs = format!("logs --prefix --tail={LOG_LINES_SHOWN} --request-timeout=10s -l app.kubernetes.io/name");
        for arguments in [
            "get searchclusters,pods,leases,searchstates -o wide".to_owned(),
            "events".to_owned(),
            logs.clone(),
            format!("{logs} -n {}", operator::NAMESPACE),
        ] {
            let (Ok(output) | Err(output)) = self.try_kubectl(&arguments, "");
            println!("--- kubectl {arguments}\n{output}");
        }
    }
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
