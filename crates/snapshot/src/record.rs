//! What a repository holds about each snapshot. These types are a stored format.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_cluster::state::{DataStream, ResourceKind};
use skerry_model::alias::Aliases;
use skerry_model::manifest::{FileRef, Manifest};
use skerry_model::mapping::Mapping;
use skerry_model::settings::{FlatSettings, IndexSettings};
use skerry_model::{IndexUuid, SnapshotId};

#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub begun: Begun,
    /// `None` while it runs, and if it was interrupted.
    pub ended: Option<Ended>,
}

/// Written first. A snapshot exists for as long as this does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Begun {
    pub id: SnapshotId,
    pub name: String,
    pub started_ms: u64,
    /// The task that takes it, whose node can tell whether it still does.
    pub task: String,
    /// The release of Skerry that took it.
    pub version: String,
    pub has_cluster_state: bool,
    pub metadata: Option<Value>,
}

/// Written last, and never replaced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    pub state: State,
    pub ended_ms: u64,
    /// Why it failed.
    pub reason: Option<String>,
    pub indices: BTreeMap<String, IndexSummary>,
    pub streams: BTreeMap<String, StoredStream>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    #[default]
    InProgress,
    Success,
    /// Some shards are missing from it.
    Partial,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexSummary {
    pub uuid: IndexUuid,
    pub shards: u32,
    pub stored_shards: u32,
    pub failures: Vec<ShardFailure>,
    /// All of its files, and those of them that this snapshot had to copy.
    pub total: Tally,
    pub added: Tally,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardFailure {
    pub shard: u32,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub files: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredStream {
    pub stream: DataStream,
    pub aliases: Aliases,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexContents {
    pub created_ms: u64,
    pub settings: Arc<IndexSettings>,
    /// With the numbers that its fields have in the segments.
    pub mapping: Arc<Mapping>,
    pub aliases: Aliases,
    pub routing_shards: u32,
    /// By number. `None` for one that could not be stored.
    pub shards: Vec<Option<ShardContents>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardContents {
    pub manifest: Arc<Manifest>,
    /// Each of the manifest's files.
    pub files: Vec<StoredFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredFile {
    pub file: FileRef,
    /// The snapshot that copied it, which may since have been deleted.
    pub copied_by: SnapshotId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterContents {
    pub settings: FlatSettings,
    pub resources: Vec<(ResourceKind, String, Value)>,
}

impl Snapshot {
    pub fn state(&self) -> State {
        self.ended.as_ref().map_or(State::InProgress, |ended| ended.state)
    }

    /// How it ended, if it can be restored.
    pub fn usable(&self) -> Option<&Ended> {
        self.ended.as_ref().filter(|ended| matches!(ended.state, State::Success | State::Partial))
    }

    /// The policy that took it.
    pub fn policy(&self) -> Option<&str> {
        self.begun.metadata.as_ref()?["policy"].as_str()
    }
}

impl Ended {
    pub fn failed(reason: impl Into<String>, now_ms: u64) -> Self {
        Self { state: State::Failed, ended_ms: now_ms, reason: Some(reason.into()), ..Self::default() }
    }

    /// Counts the shards: all, those that are stored, and those that failed.
    pub fn shard_counts(&self) -> [u32; 3] {
        let sum = |count: fn(&IndexSummary) -> u32| self.indices.values().map(count).sum();
        [sum(|it| it.shards), sum(|it| it.stored_shards), sum(|it| it.failures.len() as u32)]
    }
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::InProgress => "IN_PROGRESS",
            Self::Success => "SUCCESS",
            Self::Partial => "PARTIAL",
            Self::Failed => "FAILED",
        }
    }
}

impl IndexSummary {
    pub fn awaiting(uuid: IndexUuid, shards: u32) -> Self {
        Self { uuid, shards, stored_shards: 0, failures: Vec::new(), total: Tally::default(), added: Tally::default() }
    }

    pub fn count(&mut self, shard: &ShardContents, snapshot: SnapshotId) {
        self.stored_shards += 1;
        for stored in &shard.files {
            let one = Tally { files: 1, bytes: stored.file.length };
            if stored.copied_by == snapshot { self.add(one) } else { self.total += one }
        }
    }

    pub fn add(&mut self, written: Tally) {
        self.total += written;
        self.added += written;
    }
}

impl IndexContents {
    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        self.shards.iter().flatten().flat_map(|shard| &shard.files)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        *self = Self { files: self.files + other.files, bytes: self.bytes + other.bytes };
    }
}
