//! A new shard's first segments, made from its share of other shards' documents.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use skerry_analysis::Schema;
use skerry_model::Term;
use skerry_model::document::ParsedDocument;
use skerry_model::log::Change;
use skerry_model::manifest::Manifest;
use skerry_storage::Result;

use crate::buffer::Buffer;
use crate::merge::merge_segments;
use crate::segment::{self, DocId, HashedId, Segment, metadata};
use crate::tombstones::{self, Tombstones};
use crate::{Snapshot, Store};

/// Documents that are analysed again become a segment at this size.
const MAX_BUFFER_BYTES: usize = 48 << 20;

/// Says whether a document with this routing hash is wanted.
pub type Wanted<'a> = &'a dyn Fn(i32) -> bool;

pub struct Seed {
    store: Arc<Store>,
    term: Term,
    segments: Vec<Segment>,
    tombstones: Tombstones,
    buffer: Buffer,
    docs: u64,
}

impl Seed {
    pub fn new(store: Arc<Store>, term: Term) -> Self {
        Self {
            store,
            term,
            segments: Vec::new(),
            tombstones: Tombstones::default(),
            buffer: Buffer::default(),
            docs: 0,
        }
    }

    pub fn docs(&self) -> u64 {
        self.docs
    }

    pub fn written_bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.file().reference.length).sum()
    }

    /// Rewrites the wanted documents of one shard's segments as one segment, without analysing them.
    pub fn cut(&mut self, segments: &[Segment], wanted: Wanted, cancelled: &AtomicBool) -> Result<()> {
        let segment = self.merge_wanted(segments, wanted, segment::EXTENSION, cancelled)?;
        self.docs += segment.as_ref().map_or(0, |segment| u64::from(segment.live_docs()));
        self.segments.extend(segment);
        Ok(())
    }

    /// Keeps the versions of the wanted ids that a shard has deleted lately.
    pub fn keep_deletions(&mut self, source: &Snapshot, wanted: Wanted, cancelled: &AtomicBool) -> Result<()> {
        for table in source.tombstones.tables().chunks(1) {
            if let Some(table) = self.merge_wanted(table, wanted, tombstones::EXTENSION, cancelled)? {
                self.tombstones.push(table, &self.store.files, self.term)?;
            }
        }
        Ok(())
    }

    fn merge_wanted(
        &self,
        segments: &[Segment],
        wanted: Wanted,
        extension: &str,
        cancelled: &AtomicBool,
    ) -> Result<Option<Segment>> {
        let (files, mut narrowed) = (&self.store.files, Vec::new());
        for segment in segments {
            narrowed.extend(segment.without(&segment.routed_by(&|hash| !wanted(hash))?, files, self.term)?);
        }
        let merge = || merge_segments(&narrowed, files.create(self.term, extension), cancelled);
        (!narrowed.is_empty()).then(merge).transpose()
    }

    /// Analyses a document again. Call [`end_segment`](Self::end_segment) before one of another shard.
    pub fn add(&mut self, change: &Change, parsed: &ParsedDocument, schema: &Schema) -> Result<()> {
        if let Some(source) = change.source() {
            self.buffer.add_document(change, source, parsed, schema);
            self.docs += 1;
        }
        if self.buffer.bytes() >= MAX_BUFFER_BYTES { self.end_segment() } else { Ok(()) }
    }

    pub fn end_segment(&mut self) -> Result<()> {
        if self.buffer.len() > 0 {
            let file = self.store.files.create(self.term, segment::EXTENSION);
            self.segments.push(std::mem::take(&mut self.buffer).write(file)?.0);
        }
        self.store.files.sweep();
        Ok(())
    }

    /// An id that two documents have. They came from different shards, so one of them has a routing value.
    pub fn repeated_id(&self) -> Result<Option<String>> {
        for (place, segment) in self.segments.iter().enumerate() {
            if segment.field(metadata::ROUTING)?.is_none() {
                continue;
            }
            let others = || self.segments[..place].iter().chain(&self.segments[place + 1..]);
            let is_repeated = |doc: &DocId| {
                let id = HashedId::new(segment.id_bytes(*doc));
                others().any(|other| other.find_hashed(id).is_some())
            };
            if let Some(doc) = segment.kept().filter(|&doc| segment.is_alive(doc)).find(is_repeated) {
                return Ok(Some(segment.id(doc)?.to_owned()));
            }
        }
        Ok(None)
    }

    /// Makes the segments durable, under a manifest that is complete but for its files.
    pub fn finish(&self, manifest: Manifest) -> Result<Arc<Snapshot>> {
        let snapshot = Snapshot::new(manifest, self.segments.clone(), self.tombstones.clone());
        self.store.flush(&snapshot).map(|()| Arc::new(snapshot))
    }
}

impl Segment {
    /// The live documents whose routing hash is wanted.
    pub fn routed_by(&self, wanted: Wanted) -> Result<Vec<DocId>> {
        let hashes = self.metadata(metadata::ROUTING_HASH)?.values();
        Ok(self
            .kept()
            .filter(|&doc| self.is_alive(doc) && wanted((hashes.get_val(doc) as u32).cast_signed()))
            .collect())
    }
}
