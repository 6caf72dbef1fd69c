//! A manifest lists the files that hold exactly the operations up to one committed log position.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::log::LogPoint;
use crate::{MappingVersion, Position, SeqNo, Term};

/// Orders a shard's manifests. The primary of `term` wrote this one, and raises `generation` with each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ManifestId {
    pub term: Term,
    pub generation: u64,
}

/// The default is the manifest of an empty shard.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub id: ManifestId,
    /// The last log entry that the files hold.
    pub point: LogPoint,
    /// The oldest mapping that can read the files.
    pub mapping_version: MappingVersion,
    /// One more than the highest `_seq_no` up to `point`.
    pub next_seq_no: SeqNo,
    /// Oldest documents first.
    pub segments: Vec<SegmentRef>,
    /// The files that keep the versions of recently deleted ids, oldest first.
    pub tombstones: Vec<FileRef>,
    pub followed: Followed,
}

/// How far the target of a reshard holds the log of each of its sources, by their numbers.
pub type Followed = BTreeMap<u32, Position>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentRef {
    pub file: FileRef,
    /// Which of its documents are deleted, if any are.
    pub deletes: Option<FileRef>,
}

impl Manifest {
    pub fn files(&self) -> impl Iterator<Item = &FileRef> {
        let segments = self.segments.iter().flat_map(|segment| [&segment.file].into_iter().chain(&segment.deletes));
        segments.chain(&self.tombstones)
    }
}

/// An immutable file. Two copies hold the same file only if all three parts agree.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileRef {
    pub name: String,
    pub length: u64,
    pub checksum: u32,
}
