//! A cluster's Lease and records in the Kubernetes API.

use skerry_cluster::store::Stores;

/// The stores of the cluster of this name in this namespace. It makes no request.
pub fn stores(_client: kube::Client, _namespace: &str, _cluster: &str) -> Stores {
    todo!()
}
