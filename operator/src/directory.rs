//! How to reach each cluster. Passes over clusters find it out, for the passes over their indices and configs.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kube::ResourceExt;
use parking_lot::Mutex;
use skerry_kubernetes::SearchCluster;

use crate::admin::Admin;

/// For how long a cluster is left alone while some of its pods have not joined. One of them may bring back an index
/// that seems to be missing, and a new index should spread over all of them.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Directory {
    by_cluster_uid: Mutex<HashMap<String, Entry>>,
}

struct Entry {
    admin: Admin,
    usable_from: Instant,
}

impl Directory {
    pub fn insert(&self, cluster: &SearchCluster, admin: Admin, have_all_joined: bool) {
        let (mut entries, uid) = (self.by_cluster_uid.lock(), cluster.uid().unwrap_or_default());
        let usable_from = Instant::now() + if have_all_joined { Duration::ZERO } else { PATIENCE };
        let usable_from = entries.get(&uid).map_or(usable_from, |earlier| earlier.usable_from.min(usable_from));
        entries.insert(uid, Entry { admin, usable_from });
    }

    pub fn get(&self, cluster_uid: &str) -> Option<Admin> {
        let entries = self.by_cluster_uid.lock();
        entries.get(cluster_uid).filter(|entry| entry.usable_from <= Instant::now()).map(|entry| entry.admin.clone())
    }

    pub fn keep_only(&self, cluster_uids: &[String]) {
        self.by_cluster_uid.lock().retain(|uid, _| cluster_uids.contains(uid));
    }
}
