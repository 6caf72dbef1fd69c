//! The Secret in which a cluster's nodes share the hashes of passwords and API keys.

use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client};
use skerry_cluster::store::{StoreError, Version};

use super::{metadata, unavailable, unless_outdated, version_of, within};

const KEY: &str = "credentials.json";
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct CredentialsSecret {
    api: Api<Secret>,
    cluster: String,
}

impl CredentialsSecret {
    /// It makes no request.
    pub fn new(client: Client, namespace: &str, cluster: &str) -> Self {
        Self { api: Api::namespaced(client, namespace), cluster: cluster.to_owned() }
    }

    fn name(&self) -> String {
        format!("{}-credentials", self.cluster)
    }

    /// The contents, which may be empty, and the version if the Secret exists.
    pub async fn read(&self) -> Result<(Vec<u8>, Option<Version>), StoreError> {
        let secret = within(TIMEOUT, async { self.api.get_opt(&self.name()).await.map_err(unavailable) }).await?;
        let version = secret.as_ref().map(|secret| version_of(&secret.metadata));
        Ok((secret.and_then(|secret| secret.data?.remove(KEY)).unwrap_or_default().0, version))
    }

    /// False if the Secret is no longer at the `expected` version.
    pub async fn write(&self, contents: Vec<u8>, expected: Option<Version>) -> Result<bool, StoreError> {
        let exists = expected.is_some();
        let secret = Secret {
            metadata: metadata(&self.cluster, self.name(), expected),
            data: Some([(KEY.to_owned(), ByteString(contents))].into()),
            ..Secret::default()
        };
        within(TIMEOUT, async {
            let written = match exists {
                true => self.api.patch(&self.name(), &PatchParams::default(), &Patch::Merge(&secret)).await,
                false => self.api.create(&PostParams::default(), &secret).await,
            };
            Ok(unless_outdated(written, exists)?.is_some())
        })
        .await
    }
}
