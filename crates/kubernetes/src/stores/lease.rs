//! The master's Lease. Its timestamps are for people: nodes time it on their own clocks.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease as LeaseObject, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use serde::{Deserialize, Serialize};
use skerry_cluster::state::Epoch;
use skerry_cluster::store::{Holder, Lease, LeaseCall, LeaseReply, LeaseStore, Reply, Stored, Version};

use super::{metadata, unavailable, unless_outdated, version_of, within};

const ANNOTATION: &str = "skerry.dev/master";

pub(super) struct Leases {
    pub api: Api<LeaseObject>,
    pub cluster: String,
}

/// What a Lease has no field for.
#[derive(Default, Serialize, Deserialize)]
struct Annotation {
    holder: Option<Holder>,
    epoch: Epoch,
    party: u32,
}

impl LeaseStore for Leases {
    fn call(&self, call: LeaseCall, timeout: Duration) -> Reply<'_, LeaseReply> {
        Box::pin(within(timeout, async move {
            match call {
                LeaseCall::Read => self.read().await,
                LeaseCall::Write { lease, expected } => self.write(lease, expected).await,
            }
        }))
    }
}

impl Leases {
    fn name(&self) -> String {
        format!("{}-master", self.cluster)
    }

    async fn read(&self) -> LeaseReply {
        Ok(self.api.get_opt(&self.name()).await.map_err(unavailable)?.as_ref().map(decode))
    }

    /// A patch leaves alone the labels and the owner that the operator gave the object.
    async fn write(&self, lease: Lease, expected: Option<Version>) -> LeaseReply {
        let exists = expected.is_some();
        let object = encode(&self.cluster, self.name(), lease, expected);
        let written = match exists {
            true => self.api.patch(&self.name(), &PatchParams::default(), &Patch::Merge(&object)).await,
            false => self.api.create(&PostParams::default(), &object).await,
        };
        match unless_outdated(written, exists)? {
            Some(object) => Ok(Some(decode(&object))),
            None => self.read().await,
        }
    }
}

fn encode(cluster: &str, name: String, lease: Lease, expected: Option<Version>) -> LeaseObject {
    let Lease { holder, holder_name, epoch, party } = lease;
    let annotation = serde_json::json!(Annotation { holder, epoch, party }).to_string();
    let mut metadata = metadata(cluster, name, expected);
    metadata.annotations = Some(BTreeMap::from([(ANNOTATION.to_owned(), annotation)]));
    let spec = LeaseSpec {
        holder_identity: Some(holder.map(|_| holder_name).unwrap_or_default()),
        lease_transitions: epoch.0.try_into().ok(),
        // This is what makes every renewal a new version.
        renew_time: Some(MicroTime(Timestamp::now())),
        ..LeaseSpec::default()
    };
    LeaseObject { metadata, spec: Some(spec) }
}

/// A Lease that no member wrote, or whose holder a person has cleared, is free.
fn decode(object: &LeaseObject) -> Stored<Lease> {
    let annotation = object.annotations().get(ANNOTATION).and_then(|json| serde_json::from_str(json).ok());
    let Annotation { holder, epoch, party } = annotation.unwrap_or_default();
    let holder_name = object.spec.as_ref().and_then(|spec| spec.holder_identity.clone()).unwrap_or_default();
    let holder = holder.filter(|_| !holder_name.is_empty());
    Stored { value: Lease { holder, holder_name, epoch, party }, version: version_of(&object.metadata) }
}

#[cfg(test)]
mod tests {
    use skerry_model::{NodeId, RunId};

    use super::*;

    #[test]
    fn a_lease_names_its_pod_and_is_written_on_condition_of_its_version() {
        let holder = Some(Holder { node: NodeId(1), run: RunId(2), address: "10.0.0.7:9300".parse().ok() });
        let lease = Lease { holder, holder_name: "demo-data-0".to_owned(), epoch: Epoch(7), party: 3 };
        let version = Version("41".to_owned());
        let object = encode("demo", "demo-master".to_owned(), lease.clone(), Some(version.clone()));
        assert_eq!(object.spec.as_ref().unwrap().holder_identity.as_deref(), Some("demo-data-0"));
        assert_eq!(decode(&object), Stored { value: lease, version });
    }

    #[test]
    fn the_empty_lease_that_the_operator_makes_is_free() {
        assert_eq!(decode(&LeaseObject::default()).value, Lease::default());
    }
}
