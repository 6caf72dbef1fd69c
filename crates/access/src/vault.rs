//! The hashes of passwords and keys, each under a random id that is never used again.
//!
//! Members share them through a Secret. Every node also keeps them on its volume, so that logins outlast an outage of
//! the Kubernetes API, and the loss of the Secret. A hash is stored before any record names it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skerry_cluster::state::{ClusterState, ResourceKind};
use skerry_kubernetes::CredentialsSecret;
use skerry_model::{ApiError, ErrorKind};
use skerry_storage::{OsFileSystem, read_record, write_record};
use tokio::sync::{Mutex, watch};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::now_ms;
use crate::secret::random_text;

/// A hash that no record names is kept this long, since its record may be on its way.
const UNNAMED_GRACE_MS: i64 = 10 * 60 * 1000;
/// How long a login waits for a hash that this node has yet to fetch.
const FETCH_PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(3);
const MAX_CONFLICTS: usize = 10;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub hash: String,
    pub created_ms: i64,
}

pub(crate) type Entries = BTreeMap<String, Entry>;

pub struct Vault {
    file: PathBuf,
    secret: Option<CredentialsSecret>,
    entries: watch::Sender<Entries>,
    writing: Arc<Mutex<()>>,
}

impl Vault {
    /// `secret` is `None` for a laptop node.
    pub fn open(data_dir: &Path, secret: Option<CredentialsSecret>) -> Result<Self, ApiError> {
        let directory = data_dir.join("credentials");
        DirBuilder::new().recursive(true).mode(0o700).create(&directory).map_err(failed)?;
        let file = directory.join("hashes");
        let entries = read_record(&OsFileSystem, &file).map_err(failed)?.unwrap_or_default();
        Ok(Self { file, secret, entries: watch::Sender::new(entries), writing: Arc::default() })
    }

    pub(crate) fn held(&self, id: &str) -> Option<String> {
        self.entries.borrow().get(id).map(|entry| entry.hash.clone())
    }

    pub(crate) async fn hash(&self, id: &str) -> Result<String, ApiError> {
        if let Some(hash) = self.held(id) {
            return Ok(hash);
        }
        timeout(FETCH_PATIENCE, self.entries.subscribe().wait_for(|entries| entries.contains_key(id))).await.ok();
        self.held(id)
            .ok_or_else(|| ErrorKind::MasterNotDiscovered.because("this node has yet to learn these credentials"))
    }

    /// Stores a hash, drops those that are no longer needed, and returns the new one's id.
    pub(crate) async fn add(&self, hash: String, state: &ClusterState) -> Result<String, ApiError> {
        let (id, entry) = (random_text(15)?, Entry { hash, created_ms: now_ms() });
        self.reconcile(&named_in(state), Some((&id, &entry))).await.map(|()| id)
    }

    /// Fetches hashes as records come to name them. It makes no call while none is missing.
    pub(crate) async fn follow(&self, mut states: watch::Receiver<Arc<ClusterState>>) {
        // Once after a start, in case the Secret has lost what this node has.
        let mut has_reconciled = false;
        loop {
            let named = named_in(&states.borrow_and_update().clone());
            let is_complete = || named.iter().all(|id| self.entries.borrow().contains_key(id));
            let is_settled = named.is_empty() || (has_reconciled && is_complete());
            if !is_settled {
                match self.reconcile(&named, None).await {
                    Ok(()) => has_reconciled = true,
                    Err(error) => tracing::warn!(%error, "cannot fetch the hashes of credentials"),
                }
                if !(has_reconciled && is_complete()) {
                    timeout(RETRY, states.changed()).await.ok();
                    sleep(RETRY / 30).await;
                    continue;
                }
            }
            if states.changed().await.is_err() {
                return;
            }
        }
    }

    async fn reconcile(&self, named: &BTreeSet<String>, new: Option<(&String, &Entry)>) -> Result<(), ApiError> {
        let turn = self.writing.clone().lock_owned().await;
        let own = self.entries.borrow().clone();
        let entries = match &self.secret {
            Some(secret) => share(secret, |shared| merged(shared, &own, named, new)).await?,
            None => merged(&own, &own, named, new),
        };
        if entries == own {
            return Ok(());
        }
        let (file, held) = (self.file.clone(), self.entries.clone());
        let keep = move || {
            // Held to the end, even if the request that began this is dropped.
            let _turn = turn;
            write_record(&OsFileSystem, &file, &entries).map(|()| drop(held.send_replace(entries)))
        };
        spawn_blocking(keep).await.map_err(failed)?.map_err(failed)
    }
}

/// Changes the Secret by compare-and-swap, and returns what it then holds.
async fn share(secret: &CredentialsSecret, change: impl Fn(&Entries) -> Entries) -> Result<Entries, ApiError> {
    let unavailable =
        |error| ErrorKind::MasterNotDiscovered.because(format!("cannot use the credentials Secret: {error}"));
    for _ in 0..MAX_CONFLICTS {
        let (bytes, version) = secret.read().await.map_err(unavailable)?;
        // The parser's own message could quote a hash.
        let shared = match bytes.is_empty() {
            true => Entries::new(),
            false => serde_json::from_slice(&bytes).map_err(|_| failed("the Secret is damaged: empty it"))?,
        };
        let entries = change(&shared);
        let bytes = serde_json::to_vec(&entries).map_err(failed)?;
        if entries == shared || secret.write(bytes, version).await.map_err(unavailable)? {
            return Ok(entries);
        }
    }
    Err(ErrorKind::Rejected.because("too many credentials are being changed at once"))
}

/// Only a node that adds a hash drops any, since only it is sure to know the present records.
pub(crate) fn merged(
    shared: &Entries,
    own: &Entries,
    named: &BTreeSet<String>,
    new: Option<(&String, &Entry)>,
) -> Entries {
    let is_needed = |(id, entry): &(&String, &Entry)| {
        named.contains(*id) || new.is_none_or(|(_, new)| new.created_ms - entry.created_ms < UNNAMED_GRACE_MS)
    };
    let restored = own.iter().filter(|(id, _)| named.contains(*id));
    shared.iter().filter(is_needed).chain(restored).chain(new).map(|(id, entry)| (id.clone(), entry.clone())).collect()
}

/// A user names the hash of its password, and a key that still works has its hash's id for a name.
fn named_in(state: &ClusterState) -> BTreeSet<String> {
    let passwords = state.resources(ResourceKind::User).filter_map(|(_, user)| user.body["password"].as_str());
    let keys = state.resources(ResourceKind::ApiKey).filter(|(_, key)| key.body["invalidation"].is_null());
    passwords.chain(keys.map(|(id, _)| id)).map(str::to_owned).collect()
}

fn failed(error: impl std::fmt::Display) -> ApiError {
    ErrorKind::Internal.because(format!("cannot keep the hashes of credentials: {error}"))
}
