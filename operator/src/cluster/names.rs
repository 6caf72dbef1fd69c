//! The names, labels and ports of a cluster's Kubernetes objects.

use std::fmt;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Secret, Service, ServiceAccount};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::ResourceExt;
use kube::api::ApiResource;
use skerry_kubernetes::NodePool;

pub const CLUSTER_LABEL: &str = "skerry.dev/cluster";
pub const POOL_LABEL: &str = "skerry.dev/pool";
/// On the pods to which the cluster's Service sends requests.
pub const SERVING_LABEL: &str = "skerry.dev/serves-clients";
/// On the pods that hold shards, and their StatefulSets.
pub const DATA_LABEL: &str = "skerry.dev/holds-data";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
/// On the claim of a pod that was seen to hold no shard, from just before the pod is removed.
pub const DRAINED_ANNOTATION: &str = "skerry.dev/drained";
/// Changing it makes the kubelet bring the pod's Secrets up to date at once, and not within a minute or two.
pub const CREDENTIALS_ANNOTATION: &str = "skerry.dev/credentials-fingerprint";

pub const HTTP_PORT: u16 = 9200;
pub const TRANSPORT_PORT: u16 = 9300;
pub const GRPC_PORT: u16 = 9400;

/// The name of the volume claim template, with which the name of each claim starts.
pub const DATA_VOLUME: &str = "data";

pub fn claim_of(pod: &str) -> String {
    format!("{DATA_VOLUME}-{pod}")
}

pub fn pod_name(stateful_set: &str, ordinal: i32) -> String {
    format!("{stateful_set}-{ordinal}")
}

/// The kinds of object that a cluster owns, in the order in which they must exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Secret,
    ServiceAccount,
    Role,
    RoleBinding,
    Lease,
    Service,
    PodDisruptionBudget,
    StatefulSet,
}

impl Kind {
    pub fn resource(self) -> ApiResource {
        match self {
            Self::Secret => ApiResource::erase::<Secret>(&()),
            Self::ServiceAccount => ApiResource::erase::<ServiceAccount>(&()),
            Self::Role => ApiResource::erase::<Role>(&()),
            Self::RoleBinding => ApiResource::erase::<RoleBinding>(&()),
            Self::Lease => ApiResource::erase::<Lease>(&()),
            Self::Service => ApiResource::erase::<Service>(&()),
            Self::PodDisruptionBudget => ApiResource::erase::<PodDisruptionBudget>(&()),
            Self::StatefulSet => ApiResource::erase::<StatefulSet>(&()),
        }
    }
}

/// Identifies an object in the cluster's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: Kind,
    pub name: String,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.resource().kind, self.name)
    }
}

pub struct Names {
    pub cluster: String,
    pub namespace: String,
}

impl Names {
    pub fn of(cluster: &impl ResourceExt) -> Self {
        Self { cluster: cluster.name_any(), namespace: cluster.namespace().unwrap_or_default() }
    }

    pub fn authority_secret(&self) -> Key {
        self.key(Kind::Secret, "ca")
    }

    pub fn tls_secret(&self) -> Key {
        self.key(Kind::Secret, "tls")
    }

    pub fn admin_secret(&self) -> Key {
        self.key(Kind::Secret, "admin")
    }

    /// Where the nodes keep the hashes of passwords and API keys.
    pub fn hashes_secret(&self) -> Key {
        self.key(Kind::Secret, "credentials")
    }

    pub fn budget(&self) -> Key {
        Key { kind: Kind::PodDisruptionBudget, name: self.cluster.clone() }
    }

    /// The name by which nodes and the operator call a node. For it, a node never shows the user's own certificate.
    pub fn internal_dns_name(&self) -> String {
        format!("{}.transport.skerry.internal", self.cluster)
    }

    pub fn service_account(&self) -> Key {
        self.key(Kind::ServiceAccount, "node")
    }

    pub fn role(&self) -> Key {
        self.key(Kind::Role, "node")
    }

    pub fn role_binding(&self) -> Key {
        self.key(Kind::RoleBinding, "node")
    }

    pub fn lease(&self) -> Key {
        self.key(Kind::Lease, "master")
    }

    pub fn service(&self) -> Key {
        Key { kind: Kind::Service, name: self.cluster.clone() }
    }

    pub fn headless_service(&self) -> Key {
        self.key(Kind::Service, "nodes")
    }

    pub fn stateful_set(&self, pool: &NodePool) -> Key {
        self.key(Kind::StatefulSet, &pool.name)
    }

    pub fn pods(&self, pool: &NodePool) -> impl Iterator<Item = String> + use<> {
        let set = self.stateful_set(pool).name;
        (0..pool.replicas).map(move |ordinal| pod_name(&set, ordinal))
    }

    /// Every object that a cluster with these pools needs.
    pub fn all(&self, pools: &[NodePool]) -> Vec<Key> {
        let shared = [
            self.authority_secret(),
            self.tls_secret(),
            self.admin_secret(),
            self.hashes_secret(),
            self.budget(),
            self.service_account(),
            self.role(),
            self.role_binding(),
            self.lease(),
            self.service(),
            self.headless_service(),
        ];
        shared.into_iter().chain(pools.iter().map(|pool| self.stateful_set(pool))).collect()
    }

    /// The names by which clients and peers reach a node, all of which its certificate must hold.
    pub fn dns_names(&self, cluster_domain: &str) -> Vec<String> {
        let Self { cluster, namespace } = self;
        let headless = self.headless_service().name;
        let mut names = vec![self.internal_dns_name(), "localhost".into()];
        names.extend([cluster.clone(), headless.clone()]);
        for suffix in [namespace.clone(), format!("{namespace}.svc"), format!("{namespace}.svc.{cluster_domain}")] {
            names.extend([cluster, &headless, &format!("*.{headless}")].map(|host| format!("{host}.{suffix}")));
        }
        names
    }

    fn key(&self, kind: Kind, suffix: &str) -> Key {
        Key { kind, name: format!("{}-{suffix}", self.cluster) }
    }
}
