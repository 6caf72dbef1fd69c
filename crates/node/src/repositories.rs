//! Opens the snapshot repositories that the cluster's state names.

use std::path::PathBuf;

use skerry_cluster::state::{ClusterState, ResourceKind};
use skerry_model::{ApiError, ErrorKind};
use skerry_snapshot::{Repository, RepositorySettings};

#[derive(Clone)]
pub(crate) struct Repositories {
    /// Holds the file repositories. Without it there are none.
    pub root: Option<PathBuf>,
}

impl Repositories {
    pub async fn open(&self, settings: RepositorySettings) -> Result<Repository, ApiError> {
        Repository::open(settings, self.root.as_deref()).await
    }

    pub async fn named(&self, state: &ClusterState, name: &str) -> Result<Repository, ApiError> {
        let stored = state.resource(ResourceKind::SnapshotRepository, name).ok_or_else(|| repository_missing(name))?;
        self.open(RepositorySettings::parse(&stored.body)?.0).await
    }
}

pub(crate) fn repository_missing(name: &str) -> ApiError {
    ErrorKind::RepositoryMissing.because(format!("[{name}] missing"))
}
