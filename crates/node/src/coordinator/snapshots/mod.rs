//! Listing and deleting snapshots. Any node does any of this: the repository's own layout keeps it safe.

mod policies;
mod repositories;
mod restore;
mod take;

use std::time::Duration;

use futures::future::join_all;
use skerry_model::names::{is_explicit, is_listed};
use skerry_model::{ApiError, ErrorKind};
use skerry_snapshot::{Begun, Ended, INTERRUPTED, Repository, Snapshot, State, Tally};

pub(crate) use self::policies::run_snapshot_policies;
pub use self::restore::Restored;
use super::wall_clock_ms;
use crate::Node;
use crate::tasks::{TaskAction, TaskRequest};

/// For a snapshot that is deleted while it runs to stop.
const CANCEL_PATIENCE: Duration = Duration::from_secs(30);

impl Node {
    /// Oldest first. One that is running has its progress so far in `ended`. `_current` selects those.
    pub async fn snapshots(&self, repository: &str, wanted: &[String]) -> Result<Vec<Snapshot>, ApiError> {
        let opened = self.repository(repository).await?;
        let mut snapshots = opened.snapshots().await?;
        let names: Vec<_> = wanted.iter().filter(|name| *name != "_current").cloned().collect();
        let is_named = |it: &Snapshot| (wanted.is_empty() || !names.is_empty()) && is_listed(&names, &it.begun.name);
        snapshots.retain(|it| is_named(it) || (it.ended.is_none() && names.len() < wanted.len()));
        for snapshot in snapshots.iter_mut().filter(|it| it.ended.is_none()) {
            snapshot.ended = Some(match self.progress_of(&snapshot.begun).await {
                Some(progress) => progress,
                // It may have ended since it was listed.
                None => opened.snapshot(snapshot.begun.id).await?.and_then(|it| it.ended).unwrap_or_else(interrupted),
            });
        }
        snapshots.retain(|it| is_named(it) || it.state() == State::InProgress);
        Ok(snapshots)
    }

    /// One that is running is stopped first.
    pub async fn delete_snapshots(&self, repository: &str, wanted: &[String]) -> Result<(), ApiError> {
        let opened = self.repository(repository).await?;
        opened.check_writable()?;
        let snapshots = opened.snapshots().await?;
        wanted
            .iter()
            .filter(|name| is_explicit(name))
            .try_for_each(|name| find(repository, &snapshots, name).map(drop))?;
        let doomed = snapshots.iter().filter(|it| !wanted.is_empty() && is_listed(wanted, &it.begun.name));
        self.delete_from(&opened, &doomed.collect::<Vec<_>>()).await
    }

    async fn delete_from(&self, repository: &Repository, doomed: &[&Snapshot]) -> Result<(), ApiError> {
        let state = self.current_state().await?;
        for index in state.indices.values() {
            let restored =
                index.restoring.as_ref().and_then(|from| doomed.iter().find(|it| it.begun.id == from.snapshot));
            if let Some(Snapshot { begun, .. }) = restored {
                let reason = format!("snapshot [{}] is being restored as index [{}]", begun.name, index.name);
                return Err(ErrorKind::SnapshotInUse.because(reason));
            }
        }
        for snapshot in doomed {
            if let Some(id) = snapshot.begun.task.parse().ok().filter(|_| snapshot.ended.is_none()) {
                let (action, wait) = (TaskAction::Cancel, Some(CANCEL_PATIENCE));
                let cancel = TaskRequest { action, id: Some(id), wait, ..TaskRequest::default() };
                self.unrestricted().tasks(&cancel, &[], None).await.ok();
            }
            repository.delete(snapshot.begun.id).await?;
        }
        if !doomed.is_empty() {
            self.tidy(repository).await;
        }
        Ok(())
    }

    /// Deletes the files that no snapshot needs, and counts them.
    pub async fn clean_up_repository(&self, repository: &str) -> Result<Tally, ApiError> {
        let busy = || ErrorKind::SnapshotInUse.because("the repository cannot be cleaned up while a snapshot runs");
        self.sweep(&self.repository(repository).await?).await?.ok_or_else(busy)
    }

    /// A sweep that nobody asked for. What it leaves, the next one takes.
    async fn tidy(&self, repository: &Repository) {
        if let Err(error) = self.sweep(repository).await {
            tracing::warn!(%error, "could not delete the files that no snapshot needs");
        }
    }

    /// `None` while a snapshot runs, which sweeps when it has ended.
    async fn sweep(&self, repository: &Repository) -> Result<Option<Tally>, ApiError> {
        let is_idle = |snapshots: Vec<Snapshot>| async move {
            let unended = snapshots.iter().filter(|it| it.ended.is_none());
            let asked: Vec<_> = unended.map(|it| self.progress_of(&it.begun)).collect();
            join_all(asked).await.iter().all(Option::is_none)
        };
        repository.sweep(wall_clock_ms(), is_idle).await
    }

    /// `None` if no node of this cluster is taking it. A node that does not answer may be.
    async fn progress_of(&self, begun: &Begun) -> Option<Ended> {
        let request = TaskRequest { id: Some(begun.task.parse().ok()?), ..TaskRequest::default() };
        match self.unrestricted().tasks(&request, &[], None).await.and_then(|mut nodes| nodes.remove(0).1) {
            Ok(tasks) => {
                let running = tasks.into_iter().find(|task| task.outcome.is_none())?;
                Some(serde_json::from_value(running.status).unwrap_or_default())
            }
            Err(error) => (error.kind != ErrorKind::ResourceNotFound).then(Ended::default),
        }
    }

    async fn repository(&self, name: &str) -> Result<Repository, ApiError> {
        self.0.repositories.named(&*self.current_state().await?, name).await
    }
}

/// Nobody knows when it ended.
fn interrupted() -> Ended {
    Ended::failed(INTERRUPTED, 0)
}

fn find<'a>(repository: &str, snapshots: &'a [Snapshot], name: &str) -> Result<&'a Snapshot, ApiError> {
    let found = snapshots.iter().find(|snapshot| snapshot.begun.name == name);
    found.ok_or_else(|| ErrorKind::SnapshotMissing.because(format!("[{repository}:{name}] is missing")))
}

fn find_usable<'a>(
    repository: &str,
    snapshots: &'a [Snapshot],
    name: &str,
) -> Result<(&'a Begun, &'a Ended), ApiError> {
    let snapshot = find(repository, snapshots, name)?;
    let unusable = || ErrorKind::SnapshotRestore.because(format!("[{repository}:{name}] has failed or is unfinished"));
    Ok((&snapshot.begun, snapshot.usable().ok_or_else(unusable)?))
}
