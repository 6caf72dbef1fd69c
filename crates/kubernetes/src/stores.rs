//! A cluster's Lease and records in the Kubernetes API.

mod credentials;
mod lease;
mod records;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::api::ObjectMeta;
use kube::{Api, Client};
use skerry_cluster::store::{StoreError, Stores, Version};

pub use credentials::CredentialsSecret;

/// Marks what belongs to a cluster, with its name.
pub const CLUSTER_LABEL: &str = "skerry.dev/cluster";

/// The stores of the cluster of this name in this namespace. It makes no request.
pub fn stores(client: Client, namespace: &str, cluster: &str) -> Stores {
    let cluster = cluster.to_owned();
    let lease = lease::Leases { api: Api::namespaced(client.clone(), namespace), cluster: cluster.clone() };
    let state = records::Records { api: Api::namespaced(client, namespace), cluster };
    Stores { lease: Arc::new(lease), state: Arc::new(state) }
}

/// The API refuses a write with this metadata unless the object is still at the `expected` version.
fn metadata(cluster: &str, name: String, expected: Option<Version>) -> ObjectMeta {
    ObjectMeta {
        name: Some(name),
        labels: Some(BTreeMap::from([(CLUSTER_LABEL.to_owned(), cluster.to_owned())])),
        resource_version: expected.map(|version| version.0),
        ..ObjectMeta::default()
    }
}

fn version_of(metadata: &ObjectMeta) -> Version {
    Version(metadata.resource_version.clone().unwrap_or_default())
}

/// The object that a conditional write left, or None if the condition did not hold.
fn unless_outdated<T>(written: kube::Result<T>, did_exist: bool) -> Result<Option<T>, StoreError> {
    match written {
        Ok(object) => Ok(Some(object)),
        Err(kube::Error::Api(status)) if status.code == 409 || (did_exist && status.is_not_found()) => Ok(None),
        Err(error) => Err(unavailable(error)),
    }
}

fn unavailable(error: kube::Error) -> StoreError {
    StoreError::Unavailable(match error {
        kube::Error::Api(status) => format!("the Kubernetes API answered {}: {}", status.code, status.message.trim()),
        error => error.to_string(),
    })
}

async fn within<T>(timeout: Duration, call: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    let timed_out = |_| StoreError::Unavailable(format!("the Kubernetes API did not answer within {timeout:?}"));
    tokio::time::timeout(timeout, call).await.map_err(timed_out)?
}
