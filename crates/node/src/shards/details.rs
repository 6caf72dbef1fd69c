//! What `_segments` and `_recovery` tell of a copy.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use skerry_engine::Segment;
use skerry_model::api::Figures;
use skerry_model::manifest::{Manifest, SegmentRef};
use skerry_model::{IndexUuid, ShardId};

use super::Shards;
use super::context::wall_clock_ms;
use super::live_copy::{LiveCopy, Summary};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyDetails {
    pub segments: Vec<SegmentDetails>,
    pub recovery: Recovery,
    /// What the searches that named each group in `stats` have cost.
    pub search_groups: BTreeMap<String, Figures>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentDetails {
    pub name: String,
    pub docs: u32,
    pub deleted_docs: u32,
    pub bytes: u64,
}

/// How a copy came to serve searches after it was last opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recovery {
    pub source: RecoverySource,
    pub started_ms: u64,
    pub finished_ms: Option<u64>,
    /// The files that it had at the end, or has so far, and those of them that it had from the start.
    pub files: FileCount,
    pub reused: FileCount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum RecoverySource {
    EmptyStore,
    ExistingStore,
    Peer,
    Snapshot,
    LocalShards,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileCount {
    pub files: u64,
    pub bytes: u64,
}

/// How a copy was built before it was first opened.
pub(super) struct Seeding {
    pub source: RecoverySource,
    pub started_ms: u64,
}

/// What a copy remembers of its opening.
pub(super) struct Opening {
    at_ms: u64,
    /// What it had before.
    manifest: Arc<Manifest>,
    /// Unless it follows a primary.
    source: RecoverySource,
    finished: OnceLock<Recovery>,
}

impl Opening {
    pub fn of(summary: &Summary, seeding: Option<Seeding>) -> Self {
        let manifest = summary.snapshot.manifest().clone();
        let was_empty = summary.log_entries == 0 && *manifest == Manifest::default();
        let (at_ms, manifest, source) = match seeding {
            Some(Seeding { source, started_ms }) => (started_ms, Arc::default(), source),
            None if was_empty => (wall_clock_ms(), manifest, RecoverySource::EmptyStore),
            None => (wall_clock_ms(), manifest, RecoverySource::ExistingStore),
        };
        Self { at_ms, manifest, source, finished: OnceLock::new() }
    }

    pub fn observe(&self, summary: &Summary) {
        // A primary counts as started once it is in sync: a search waits the moment until its first refresh.
        if summary.is_searchable || (summary.is_primary && summary.is_in_sync) {
            self.finished.get_or_init(|| Recovery { finished_ms: Some(wall_clock_ms()), ..self.so_far(summary) });
        }
    }

    fn so_far(&self, summary: &Summary) -> Recovery {
        let (mut files, mut reused) = (FileCount::default(), FileCount::default());
        for file in summary.snapshot.manifest().files() {
            let is_reused = self.manifest.files().any(|had| had == file);
            for count in [Some(&mut files), is_reused.then_some(&mut reused)].into_iter().flatten() {
                *count = FileCount { files: count.files + 1, bytes: count.bytes + file.length };
            }
        }
        let source = if summary.is_primary { self.source } else { RecoverySource::Peer };
        Recovery { source, started_ms: self.at_ms, finished_ms: None, files, reused }
    }
}

impl Shards {
    pub fn details(&self, is_wanted: impl Fn(IndexUuid) -> bool) -> Vec<(ShardId, CopyDetails)> {
        let copies = self.registry.open_copies().into_iter().filter(|copy| is_wanted(copy.key.shard.index));
        copies.map(|copy| (copy.key.shard, details(&copy))).collect()
    }
}

fn details(copy: &LiveCopy) -> CopyDetails {
    let summary = copy.summary().clone();
    let describe = |(segment, stored): (&Segment, &SegmentRef)| SegmentDetails {
        name: segment.name().to_owned(),
        docs: segment.kept_docs(),
        deleted_docs: segment.max_doc() - segment.kept_docs(),
        bytes: stored.file.length,
    };
    CopyDetails {
        segments: summary.snapshot.segments().iter().zip(&summary.snapshot.manifest().segments).map(describe).collect(),
        recovery: copy.opening.finished.get().copied().unwrap_or_else(|| copy.opening.so_far(&summary)),
        search_groups: BTreeMap::new(),
    }
}
