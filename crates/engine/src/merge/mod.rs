//! Rewrites neighbouring segments as one, in order and without their deleted documents.

mod field;
pub mod policy;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use skerry_model::Term;
use skerry_model::manifest::FileRef;
use skerry_storage::{Error, Result};

use crate::files::{FileWriter, Files};
use crate::segment::{self, DocId, IdList, SectionWriter, Segment, StoredWriter};

/// A planned merge. It runs without the writer, which goes on taking entries and refreshing.
pub struct Merge {
    inputs: Vec<Segment>,
    /// While this is held, the writer plans no other merge of the same segments.
    claim: Arc<[FileRef]>,
    files: Arc<Files>,
    term: Term,
}

/// A merge's output, for its writer to take. Dropping it abandons the merge.
pub struct Merged {
    merge: Merge,
    output: Segment,
}

impl Merge {
    pub(crate) fn new(inputs: Vec<Segment>, files: Arc<Files>, term: Term) -> Self {
        Self { claim: inputs.iter().map(|input| input.file().reference.clone()).collect(), inputs, files, term }
    }

    pub(crate) fn claim(&self) -> &Arc<[FileRef]> {
        &self.claim
    }

    /// How much there is to read, to which the time taken is roughly proportional.
    pub fn input_bytes(&self) -> u64 {
        self.claim.iter().map(|file| file.length).sum()
    }

    /// Stops with [`Error::Cancelled`] soon after the flag is set.
    pub fn run(self, cancelled: &AtomicBool) -> Result<Merged> {
        let output = merge_segments(&self.inputs, self.files.create(self.term, segment::EXTENSION), cancelled)?;
        Ok(Merged { merge: self, output })
    }
}

impl Merged {
    /// The current segments with the output in place of the inputs, less what has been deleted from those since.
    pub(crate) fn replace_inputs(self, current: &[Segment]) -> Result<Vec<Segment>> {
        let Merge { inputs, claim, files, term } = &self.merge;
        let (mut deleted, mut base) = (Vec::new(), 0);
        for input in inputs {
            // A segment leaves the list when its last document is deleted.
            let now = current.iter().find(|segment| segment.file().reference == input.file().reference);
            if now.is_none_or(|now| now.kept_docs() < input.kept_docs()) {
                let is_deleted = |doc| now.is_none_or(|now| !now.is_kept(doc));
                deleted.extend((base..).zip(input.kept()).filter(|&(_, doc)| is_deleted(doc)).map(|(new, _)| new));
            }
            base += input.kept_docs();
        }
        let mut output = self.output.without(&deleted, files, *term)?;
        let replace = |segment: &Segment| {
            if claim.contains(&segment.file().reference) { output.take() } else { Some(segment.clone()) }
        };
        Ok(current.iter().filter_map(replace).collect())
    }
}

/// A segment being merged, and the numbers that its documents get.
struct Input<'a> {
    segment: &'a Segment,
    base: DocId,
    /// Each document's place among the live ones. Empty if all are live.
    places: Vec<DocId>,
}

impl<'a> Input<'a> {
    fn new(segment: &'a Segment, base: DocId) -> Self {
        let mut places = vec![0; if segment.deleted_docs() > 0 { segment.max_doc() as usize } else { 0 }];
        if !places.is_empty() {
            (0..).zip(segment.kept()).for_each(|(place, doc)| places[doc as usize] = place);
        }
        Self { segment, base, places }
    }

    #[inline]
    fn has_deletes(&self) -> bool {
        !self.places.is_empty()
    }

    #[inline]
    fn new_doc(&self, doc: DocId) -> Option<DocId> {
        if !self.has_deletes() {
            return Some(self.base + doc);
        }
        self.segment.is_kept(doc).then(|| self.base + self.places[doc as usize])
    }
}

pub fn merge_segments(segments: &[Segment], file: FileWriter, cancelled: &AtomicBool) -> Result<Segment> {
    let check_cancelled = || if cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) };
    let verify = || segments.iter().try_for_each(|segment| check_cancelled().and_then(|()| segment.file().verify()));
    verify()?;
    let mut out = if segments.iter().any(Segment::has_stored) {
        let mut stored = StoredWriter::new(file)?;
        segments.iter().try_for_each(|segment| stored.add_segment(segment, check_cancelled))?;
        stored.finish()?
    } else {
        SectionWriter::new(file)
    };
    let (inputs, max_doc) = merge_ids(segments, &mut out)?;
    for id in segments.iter().flat_map(Segment::field_ids).collect::<BTreeSet<_>>() {
        check_cancelled()?;
        field::merge(&inputs, id, max_doc, &mut out, check_cancelled)?;
    }
    // Pages may have been read from the disk again meanwhile, and damage must not get a fresh checksum.
    verify()?;
    Segment::new(out.finish()?)
}

fn merge_ids<'a>(segments: &'a [Segment], out: &mut SectionWriter) -> Result<(Vec<Input<'a>>, DocId)> {
    let (mut inputs, mut ids) = (Vec::new(), IdList::default());
    for segment in segments {
        inputs.push(Input::new(segment, ids.len()));
        segment.kept().for_each(|doc| ids.push(segment.id_bytes(doc)));
    }
    ids.write(out)?;
    Ok((inputs, ids.len()))
}
