//! Builds the first copy of a shard from a snapshot's files.

use std::sync::Arc;

use skerry_cluster::state::Restoring;
use skerry_engine::{Snapshot, Store};
use skerry_model::manifest::Manifest;
use skerry_model::{ApiError, MappingVersion};
use skerry_snapshot::{Repository, StoredFile};
use tokio_util::sync::DropGuard;

use super::context::Context;
use super::directory::CopyKey;
use super::seeding::{Setback, first_manifest};

/// Shared with the jobs, which may outlive the task that started them.
struct Target {
    context: Arc<Context>,
    store: Arc<Store>,
    _on_release: DropGuard,
}

/// Leaves a durable copy to be opened. Whether it ends or is dropped, the guard is held for as long as its files are in use.
pub(super) async fn restore(
    context: &Arc<Context>,
    key: CopyKey,
    from: &Restoring,
    _on_release: DropGuard,
) -> Result<(), Setback> {
    let _turn = context.builds.acquire().await;
    let repository =
        context.repositories.named(&context.control.state(), &from.repository).await.map_err(unreadable)?;
    let index = repository.index(from.snapshot, from.index).await.map_err(unreadable)?;
    let contents = index.shards.into_iter().nth(key.shard.number as usize).flatten();
    let (stored, files) = contents.map(|contents| (contents.manifest, contents.files)).unwrap_or_default();

    let creating = context.clone();
    let create = move || creating.directories.create(key).map(|store| Target { context: creating, store, _on_release });
    let target = Arc::new(context.pools.upkeep.run(create).await??);
    for file in &files {
        target.fetch(&repository, file).await?;
    }
    // The index has the snapshot's mapping from its first version on.
    let manifest = Manifest {
        mapping_version: MappingVersion(1),
        next_seq_no: stored.next_seq_no,
        segments: stored.segments.clone(),
        tombstones: stored.tombstones.clone(),
        ..first_manifest()
    };
    let finish = move || {
        let segments = target.store.install(manifest.into(), &Snapshot::default())?;
        target.store.flush(&segments)?;
        target.context.directories.mark_whole(key)
    };
    Ok(context.pools.upkeep.run(finish).await??)
}

impl Target {
    async fn fetch(self: &Arc<Self>, repository: &Repository, stored: &StoredFile) -> Result<(), Setback> {
        let Context { pools, restore_pace, .. } = &*self.context;
        let mut incoming = (self.store.receive(&stored.file), self.clone());
        for number in 0..stored.parts() {
            let part = repository.part(stored, number).await.map_err(unreadable)?;
            restore_pace.take(part.len(), || repository.settings.restore_bytes_per_second).await;
            incoming = pools.upkeep.run(move || incoming.0.write(&part).map(|()| incoming)).await??;
        }
        let finish = move || {
            let (incoming, _target) = incoming;
            incoming.finish()
        };
        pools.upkeep.run(finish).await?.map_err(|error| match error.is_damage() {
            true => Setback::Impossible(format!("the repository's copy of [{}] is damaged", stored.file.name)),
            false => error.into(),
        })
    }
}

/// The master shows the reason, and has the copy tried again after a pause that grows.
fn unreadable(error: ApiError) -> Setback {
    Setback::Impossible(error.to_string())
}
