//! A segment: one immutable file of documents, and another that says which of them are deleted.

mod alive;
mod column;
mod field;
mod field_docs;
mod ids;
mod norms;
mod postings;
mod sections;
mod stored;
mod terms;

use std::sync::{Arc, OnceLock};

use skerry_model::log::Stamp;
use skerry_model::manifest::{FileRef, SegmentRef};
use skerry_model::mapping::FieldId;
use skerry_model::{SeqNo, Term as PrimaryTerm};
use skerry_storage::Result;

use self::alive::Alive;
pub use self::column::{BOUNDS_BLOCK_DOCS, Column, ColumnRows};
pub use self::field::{FieldReader, FieldWriter};
pub use self::field_docs::FieldDocs;
use self::ids::Ids;
pub use self::ids::{HashedId, IdList};
pub use self::norms::{Norms, length_of_norm, norm_of_length};
pub use self::postings::{BLOCK_DOCS, Postings};
pub use self::sections::SectionWriter;
use self::sections::Sections;
pub use self::stored::{Stored, StoredReader, StoredWriter};
pub use self::terms::{FieldStatistics, Term, TermCursor, TermsWriter};
use crate::files::{Files, SealedFile};

pub const EXTENSION: &str = "seg";

/// A document's number within its segment.
pub type DocId = u32;

/// Stands for "no more documents". It is above every real number, and leaves room to add to it.
pub const END: DocId = i32::MAX as DocId;

/// The fields that the engine adds. Their numbers count down from the highest, and their columns hold plain numbers.
pub mod metadata {
    use skerry_model::mapping::FieldId;

    pub const VERSION: FieldId = FieldId(u32::MAX);
    pub const SEQ_NO: FieldId = FieldId(u32::MAX - 1);
    pub const PRIMARY_TERM: FieldId = FieldId(u32::MAX - 2);
    /// The routing hash, as an unsigned 32-bit number.
    pub const ROUTING_HASH: FieldId = FieldId(u32::MAX - 3);
    /// Terms without a column, in documents that were given a routing value.
    pub const ROUTING: FieldId = FieldId(u32::MAX - 4);
    pub(crate) const DELETED_AT: FieldId = FieldId(u32::MAX - 5);
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Segment {
    contents: Arc<Contents>,
    alive: Option<Arc<Alive>>,
}

struct Contents {
    sections: Sections,
    ids: Ids,
    /// Sorted. A field is opened when it is first used, which keeps wide and idle segments small.
    fields: Box<[(FieldId, OnceLock<Box<FieldReader>>)]>,
}

impl Segment {
    pub(crate) fn new(file: Arc<SealedFile>) -> Result<Self> {
        let sections = Sections::open(file)?;
        let fields = sections.fields_with(field_docs::TAG).map(|id| (id, OnceLock::new())).collect();
        Ok(Self { contents: Arc::new(Contents { ids: Ids::open(&sections)?, sections, fields }), alive: None })
    }

    /// Opens only what none of the given segments already has open.
    pub(crate) fn open(
        reference: &SegmentRef,
        already_open: &[Self],
        find: impl Fn(&FileRef) -> Result<Arc<SealedFile>>,
    ) -> Result<Self> {
        let mut segment = match already_open.iter().find(|segment| segment.file().reference == reference.file) {
            Some(segment) => segment.clone(),
            None => Self::new(find(&reference.file)?)?,
        };
        if segment.alive.as_ref().map(|alive| &alive.file.reference) != reference.deletes.as_ref() {
            let open = |deletes| Alive::open(find(deletes)?, segment.max_doc()).map(Arc::new);
            segment.alive = reference.deletes.as_ref().map(open).transpose()?;
        }
        Ok(segment)
    }

    /// How many documents there are, deleted ones included.
    #[inline]
    pub fn max_doc(&self) -> DocId {
        self.contents.ids.len()
    }

    pub fn live_docs(&self) -> u32 {
        self.alive.as_ref().map_or(self.max_doc(), |alive| alive.count)
    }

    pub fn deleted_docs(&self) -> u32 {
        self.max_doc() - self.live_docs()
    }

    /// Bit `doc % 64` of word `doc / 64` is set if the document is live. `None` if all are.
    #[inline]
    pub fn alive(&self) -> Option<&[u64]> {
        self.alive.as_ref().map(|alive| &alive.words[..])
    }

    #[inline]
    pub fn is_alive(&self, doc: DocId) -> bool {
        self.alive().is_none_or(|words| words[doc as usize / 64] >> (doc % 64) & 1 == 1)
    }

    /// `None` if no document here has the field.
    pub fn field(&self, id: FieldId) -> Result<Option<&FieldReader>> {
        let Contents { sections, fields, .. } = &*self.contents;
        let Ok(index) = fields.binary_search_by_key(&id, |&(id, _)| id) else { return Ok(None) };
        let reader = &fields[index].1;
        if reader.get().is_none() {
            let opened = FieldReader::open(sections, id, self.max_doc())?;
            reader.get_or_init(|| Box::new(opened));
        }
        Ok(reader.get().map(|reader| &**reader))
    }

    pub fn column(&self, id: FieldId) -> Result<Option<&Column>> {
        Ok(self.field(id)?.and_then(FieldReader::column))
    }

    /// The live document with this id.
    pub fn find(&self, id: &str) -> Option<DocId> {
        self.find_hashed(HashedId::new(id.as_bytes()))
    }

    pub fn id(&self, doc: DocId) -> Result<&str> {
        str::from_utf8(self.id_bytes(doc)).map_err(|error| self.file().damaged(error))
    }

    pub fn stamp(&self, doc: DocId) -> Result<Stamp> {
        let number = |field| self.metadata(field).map(|column| column.values().get_val(doc));
        Ok(Stamp {
            version: number(metadata::VERSION)?,
            seq_no: SeqNo(number(metadata::SEQ_NO)?),
            primary_term: PrimaryTerm(number(metadata::PRIMARY_TERM)?),
        })
    }

    /// A reader of sources. It keeps the last block that it unpacked, so fetch neighbours through one reader.
    pub fn stored(&self) -> Result<StoredReader<'_>> {
        StoredReader::open(&self.contents.sections)
    }

    pub(crate) fn has_stored(&self) -> bool {
        stored::size_bytes(&self.contents.sections) > 0
    }

    #[inline]
    pub(crate) fn find_hashed(&self, id: HashedId) -> Option<DocId> {
        self.contents.ids.find(id).filter(|&doc| self.is_alive(doc))
    }

    pub(crate) fn id_bytes(&self, doc: DocId) -> &[u8] {
        self.contents.ids.get(doc)
    }

    pub(crate) fn metadata(&self, id: FieldId) -> Result<&Column> {
        self.column(id)?.ok_or_else(|| self.file().damaged("it lacks a column of metadata"))
    }

    pub(crate) fn field_ids(&self) -> impl Iterator<Item = FieldId> {
        self.contents.fields.iter().map(|&(id, _)| id)
    }

    pub(crate) fn live(&self) -> impl Iterator<Item = DocId> {
        (0..self.max_doc()).filter(|&doc| self.is_alive(doc))
    }

    /// This segment with more documents deleted, or `None` if that leaves it empty.
    pub(crate) fn without(&self, docs: &[DocId], files: &Arc<Files>, term: PrimaryTerm) -> Result<Option<Self>> {
        if docs.is_empty() {
            return Ok(Some(self.clone()));
        }
        let mut words = self.alive().map_or_else(|| alive::all(self.max_doc()), Vec::from);
        docs.iter().for_each(|&doc| words[doc as usize / 64] &= !(1 << (doc % 64)));
        if words.iter().all(|&word| word == 0) {
            return Ok(None);
        }
        let alive = Alive::write(words, files.create(term, alive::EXTENSION))?;
        Ok(Some(Self { contents: self.contents.clone(), alive: Some(Arc::new(alive)) }))
    }

    pub(crate) fn file(&self) -> &Arc<SealedFile> {
        &self.contents.sections.file
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Arc<SealedFile>> {
        [self.file()].into_iter().chain(self.alive.as_ref().map(|alive| &alive.file))
    }

    pub(crate) fn reference(&self) -> SegmentRef {
        let deletes = self.alive.as_ref().map(|alive| alive.file.reference.clone());
        SegmentRef { file: self.file().reference.clone(), deletes }
    }
}
