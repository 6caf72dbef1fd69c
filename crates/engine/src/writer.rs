//! Turns a shard's committed log into snapshots. Only a primary has a writer.

use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Duration;

use skerry_analysis::Schema;
use skerry_model::document::{ParsedDocument, reparse_document};
use skerry_model::log::{Change, Content, LogEntry, LogPoint};
use skerry_model::manifest::{FileRef, Followed, Manifest, ManifestId};
use skerry_model::{MappingVersion, SeqNo, Term};
use skerry_storage::Result;

use crate::buffer::Buffer;
use crate::merge::policy::{self, Candidate};
use crate::merge::{Merge, Merged};
use crate::segment::{self, DocId, HashedId, IdList, Segment};
use crate::tombstones::{self, Tombstones};
use crate::{Snapshot, Store};

/// A call that fails changes nothing, and may be tried again.
pub struct Writer {
    store: Arc<Store>,
    term: Term,
    snapshot: Arc<Snapshot>,
    applied: Progress,
    pending: Option<Box<Pending>>,
    /// Unknown until an entry brings a schema.
    gc_deletes: Option<Duration>,
    /// The inputs of each merge that is neither finished nor dropped.
    merging: Vec<Weak<[FileRef]>>,
}

#[derive(Clone)]
struct Progress {
    point: LogPoint,
    mapping_version: MappingVersion,
    next_seq_no: SeqNo,
    followed: Followed,
}

impl Progress {
    fn of(&Manifest { point, mapping_version, next_seq_no, ref followed, .. }: &Manifest) -> Self {
        Self { point, mapping_version, next_seq_no, followed: followed.clone() }
    }
}

/// What has been applied since the last refresh.
#[derive(Default)]
struct Pending {
    documents: Buffer,
    tombstones: Buffer,
    /// The ids whose documents were replaced or deleted. They are looked up only at the refresh, by when a merge
    /// may have moved those documents.
    removed_ids: IdList,
    /// How many documents were buffered at each removal. It does not touch later ones.
    removed_before: Vec<DocId>,
}

impl Writer {
    pub fn new(store: Arc<Store>, base: Arc<Snapshot>, term: Term) -> Self {
        let applied = Progress::of(base.manifest());
        Self { store, term, snapshot: base, applied, pending: None, gc_deletes: None, merging: Vec::new() }
    }

    /// Takes the next committed entry. If its document comes parsed, the schema must have all of its fields.
    pub fn apply(&mut self, entry: &LogEntry, parsed: Option<ParsedDocument>, schema: &Schema) {
        debug_assert_eq!(entry.point.position, self.applied.point.position.next());
        self.applied.point = entry.point;
        self.applied.followed.extend(entry.followed());
        self.gc_deletes = Some(schema.settings.gc_deletes);
        if let Some(change) = entry.change() {
            self.applied.next_seq_no = self.applied.next_seq_no.max(change.stamp.seq_no.next());
            self.applied.mapping_version = self.applied.mapping_version.max(schema.version);
            self.pending.get_or_insert_default().add(change, parsed, schema);
        }
    }

    /// The memory that a refresh would free.
    pub fn buffered_bytes(&self) -> u64 {
        self.pending.as_ref().map_or(0, |pending| pending.bytes() as u64)
    }

    /// The last snapshot that this writer made, or its base.
    pub fn snapshot(&self) -> &Arc<Snapshot> {
        &self.snapshot
    }

    /// Makes every applied entry searchable, though not durable, and forgets deletions older than `gc_deletes`.
    pub fn refresh(&mut self, now_ms: u64) -> Result<Arc<Snapshot>> {
        let mut tombstones = self.snapshot.tombstones.clone();
        if let Some(gc_deletes) = self.gc_deletes {
            tombstones.expire_before(now_ms.saturating_sub(gc_deletes.as_millis() as u64))?;
        }
        let segments = match &self.pending {
            Some(pending) => self.segments_with(pending)?,
            None => self.snapshot.segments().to_vec(),
        };
        if let Some(pending) = self.pending.as_ref().filter(|pending| pending.tombstones.len() > 0) {
            let (table, _) = pending.tombstones.write(self.store.files.create(self.term, tombstones::EXTENSION))?;
            tombstones.push(table, &self.store.files, self.term)?;
        }
        self.pending = None;
        Ok(self.publish(self.applied.clone(), segments, tombstones))
    }

    fn segments_with(&self, pending: &Pending) -> Result<Vec<Segment>> {
        let (files, removed) = (&self.store.files, pending.removed_ids.iter().map(HashedId::new).collect::<Vec<_>>());
        let mut segments = Vec::with_capacity(self.snapshot.segments().len() + 1);
        for segment in self.snapshot.segments() {
            let deleted: Vec<DocId> = removed.iter().filter_map(|&id| segment.find_hashed(id)).collect();
            segments.extend(segment.without(&deleted, files, self.term)?);
        }
        if pending.documents.len() > 0 {
            let (segment, mut deleted) = pending.documents.write(files.create(self.term, segment::EXTENSION))?;
            let removals = removed.iter().zip(&pending.removed_before);
            deleted.extend(removals.filter_map(|(&id, &before)| segment.find_hashed(id).filter(|&doc| doc < before)));
            segments.extend(segment.without(&deleted, files, self.term)?);
        }
        Ok(segments)
    }

    /// The most useful merge of segments that no other merge has. Dropping it gives them back.
    pub fn plan_merge(&mut self) -> Option<Merge> {
        self.plan(policy::choose)
    }

    /// The next merge that `_forcemerge` needs. It is done when there is none and nothing [is merging](Self::is_merging).
    pub fn plan_forced_merge(&mut self, max_segments: usize, only_expunge_deletes: bool) -> Option<Merge> {
        self.plan(|segments| policy::force(segments, if only_expunge_deletes { usize::MAX } else { max_segments }))
    }

    pub fn is_merging(&self) -> bool {
        self.merging.iter().any(|claim| claim.strong_count() > 0)
    }

    fn plan(&mut self, choose: impl FnOnce(&[Candidate]) -> Option<Range<usize>>) -> Option<Merge> {
        self.merging.retain(|claim| claim.strong_count() > 0);
        let claims: Vec<_> = self.merging.iter().filter_map(Weak::upgrade).collect();
        let candidate = |segment: &Segment| Candidate {
            bytes: segment.file().reference.length,
            live_docs: segment.kept_docs(),
            deleted_docs: segment.deleted_docs(),
            is_merging: claims.iter().any(|claim| claim.contains(&segment.file().reference)),
        };
        let chosen = choose(&self.snapshot.segments().iter().map(candidate).collect::<Vec<_>>())?;
        let merge = Merge::new(self.snapshot.segments()[chosen].to_vec(), self.store.files.clone(), self.term);
        self.merging.push(Arc::downgrade(merge.claim()));
        Some(merge)
    }

    /// Swaps a merge's inputs for its output. Entries applied since the last refresh stay invisible.
    pub fn finish_merge(&mut self, merged: Merged) -> Result<Arc<Snapshot>> {
        let segments = merged.replace_inputs(self.snapshot.segments())?;
        Ok(self.publish(Progress::of(self.snapshot.manifest()), segments, self.snapshot.tombstones.clone()))
    }

    fn publish(&mut self, progress: Progress, segments: Vec<Segment>, tombstones: Tombstones) -> Arc<Snapshot> {
        let Progress { point, mapping_version, next_seq_no, followed } = progress;
        let id = ManifestId { term: self.term, generation: self.snapshot.manifest().id.generation + 1 };
        let manifest = Manifest { id, point, mapping_version, next_seq_no, followed, ..Manifest::default() };
        self.snapshot = Arc::new(Snapshot::new(manifest, segments, tombstones));
        self.store.files.sweep();
        self.snapshot.clone()
    }
}

impl Pending {
    fn add(&mut self, change: &Change, parsed: Option<ParsedDocument>, schema: &Schema) {
        if change.replaces {
            self.removed_ids.push(change.id.as_bytes());
            self.removed_before.push(self.documents.len());
        }
        match &change.content {
            Content::Deleted { at_ms } => self.tombstones.add_tombstone(change, *at_ms),
            Content::Source { source, .. } => {
                let parsed = parsed.unwrap_or_else(|| reparse_document(&schema.mapping, &schema.settings, source));
                self.documents.add_document(change, source, &parsed, schema);
            }
        }
    }

    fn bytes(&self) -> usize {
        let removals = self.removed_ids.bytes() + size_of_val(&self.removed_before[..]);
        self.documents.bytes() + self.tombstones.bytes() + removals
    }
}
