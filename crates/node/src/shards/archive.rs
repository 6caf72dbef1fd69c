//! A primary's part in a snapshot: it copies the files that the repository lacks.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use skerry_engine::Snapshot;
use skerry_model::{ApiError, ShardId, SnapshotId};
use skerry_snapshot::{PART_BYTES, Repository, RepositorySettings, ShardContents, StoredFile};
use skerry_transport::{Call, Lane};

use super::ShardError;
use super::context::Context;
use super::live_copy::LiveCopy;
use super::registry::Registry;

/// Stores every write that the shard had acknowledged when this was sent.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoreShard {
    pub shard: ShardId,
    pub repository: RepositorySettings,
    pub snapshot: SnapshotId,
    /// What the repository already holds of the shard.
    pub stored: Vec<StoredFile>,
}

impl Call for StoreShard {
    const NAME: &'static str = "snapshot.store";
    const LANE: Lane = Lane::Request;
    type Reply = Result<ShardContents, ShardError>;
}

/// Asks whether a node reaches a repository, and sees there what the sender has written.
#[derive(Serialize, Deserialize)]
pub(crate) struct FindProbe(pub RepositorySettings, pub Option<u64>);

impl Call for FindProbe {
    const NAME: &'static str = "snapshot.probe";
    const LANE: Lane = Lane::Request;
    type Reply = Result<(), ApiError>;
}

pub(super) fn serve(context: &Context, registry: Weak<Registry>) {
    context.transport.on_call(move |_, call: StoreShard| store(registry.clone(), call));
    let repositories = context.repositories.clone();
    context.transport.on_call(move |_, FindProbe(settings, probe)| {
        let repositories = repositories.clone();
        async move { repositories.open(settings).await?.find_probe(probe).await }
    });
}

async fn store(registry: Weak<Registry>, call: StoreShard) -> Result<ShardContents, ShardError> {
    let copy = registry.upgrade().ok_or_else(ShardError::closed)?.copy(call.shard).await?;
    let _turn = copy.context.uploads.acquire().await;
    let repository = copy.context.repositories.open(call.repository).await?;
    copy.refresh().await?;
    let segments = copy.summary().snapshot.clone();
    let (manifest, mut files) = (segments.manifest().clone(), Vec::new());
    for file in manifest.files() {
        let known = call.stored.iter().find(|stored| stored.file == *file).cloned();
        let stored = known.clone().unwrap_or_else(|| StoredFile { file: file.clone(), copied_by: call.snapshot });
        if known.is_none() {
            // A copy that is closed must let go of its files.
            let upload = copy.closed.run_until_cancelled(upload(&copy, &segments, &stored, &repository));
            upload.await.ok_or_else(ShardError::closed)??;
        }
        files.push(stored);
    }
    Ok(ShardContents { manifest, files })
}

async fn upload(
    copy: &Arc<LiveCopy>,
    segments: &Snapshot,
    stored: &StoredFile,
    repository: &Repository,
) -> Result<(), ShardError> {
    let Context { pools, upload_pace, .. } = &*copy.context;
    let (mut rest, mut checksum) = (segments.file(&stored.file).unwrap_or_default(), crc32fast::Hasher::new());
    for number in 0..stored.parts() {
        let mapped = rest.split_to(rest.len().min(PART_BYTES as usize));
        upload_pace.take(mapped.len(), || repository.settings.snapshot_bytes_per_second).await;
        // Copied here, so that no async thread waits for a page of the mapped file.
        let read = move || {
            let part = Bytes::copy_from_slice(&mapped);
            checksum.update(&part);
            (part, checksum)
        };
        let part;
        (part, checksum) = pools.upkeep.run(read).await?;
        repository.put_part(stored, number, part).await?;
    }
    if checksum.finalize() == stored.file.checksum {
        return Ok(());
    }
    // This closes the copy, and the snapshot turns to the one that takes over.
    let (copy, damage) = (copy.clone(), skerry_storage::Error::damaged(&stored.file.name, "its checksum is wrong"));
    pools.disk.run(move || copy.checked(Err(damage))).await?
}
