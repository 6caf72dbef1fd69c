//! A segment: one immutable file of documents, and another that says which of them are deleted.

mod alive;
mod bits;
mod column;
mod derived;
mod dictionary;
mod field;
mod field_docs;
mod ids;
mod nested;
mod norms;
mod postings;
mod sections;
mod sorted;
mod stored;
mod terms;

use std::sync::{Arc, OnceLock};

use skerry_model::log::Stamp;
use skerry_model::manifest::{FileRef, SegmentRef};
use skerry_model::mapping::FieldId;
pub use skerry_model::mapping::metadata;
use skerry_model::{SeqNo, Term as PrimaryTerm};
use skerry_storage::Result;

use self::alive::Alive;
use self::bits::Bits;
pub use self::bits::Level;
pub use self::column::{BOUNDS_BLOCK_DOCS, Column, ColumnRows};
pub use self::derived::FieldAddress;
use self::derived::get_or_try_init;
pub use self::field::{FieldReader, FieldWriter};
pub use self::field_docs::FieldDocs;
use self::ids::Ids;
pub use self::ids::{HashedId, IdList};
use self::nested::Nesting;
pub use self::norms::{Norms, length_of_norm, norm_of_length};
pub use self::postings::{BLOCK_DOCS, Postings};
pub use self::sections::SectionWriter;
use self::sections::Sections;
pub use self::sorted::{SORTED_RUN_ROWS, SortedRows};
pub use self::stored::{Stored, StoredReader, StoredWriter};
pub use self::terms::{FieldStatistics, Term, TermCursor, TermsWriter};
use crate::files::{Files, SealedFile};

pub const EXTENSION: &str = "seg";

/// A document's number within its segment.
pub type DocId = u32;

/// Stands for "no more documents". It is above every real number, and leaves room to add to it.
pub const END: DocId = i32::MAX as DocId;

/// Cheap to clone. A document is kept until it is deleted, and alive if it is kept and not nested.
#[derive(Clone)]
pub struct Segment {
    contents: Arc<Contents>,
    nesting: Option<Arc<Nesting>>,
    kept: Option<Arc<Alive>>,
    /// `None` if every document is alive.
    alive: Option<Arc<Bits>>,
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
        let contents = Arc::new(Contents { ids: Ids::open(&sections)?, sections, fields });
        let flat = Self { contents, nesting: None, kept: None, alive: None };
        Ok(Self { nesting: Nesting::of(&flat)?.map(Arc::new), ..flat }.keeping(None))
    }

    fn keeping(&self, kept: Option<Alive>) -> Self {
        let alive = match (kept.as_ref().map(|kept| &kept.bits), self.nesting.as_ref().map(|nesting| &nesting.roots)) {
            (Some(kept), Some(roots)) => {
                Some(Arc::new(Bits::new(kept.words.iter().zip(&roots.words).map(|(a, b)| a & b).collect())))
            }
            (kept, roots) => kept.or(roots).cloned(),
        };
        Self { kept: kept.map(Arc::new), alive, ..self.clone() }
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
        if segment.kept.as_ref().map(|kept| &kept.file.reference) != reference.deletes.as_ref() {
            let open = |deletes| Alive::open(find(deletes)?, segment.max_doc());
            segment = segment.keeping(reference.deletes.as_ref().map(open).transpose()?);
        }
        Ok(segment)
    }

    /// How many documents there are, deleted and nested ones included.
    #[inline]
    pub fn max_doc(&self) -> DocId {
        self.contents.ids.len()
    }

    /// How many documents a search can return: those that are neither deleted nor nested.
    pub fn live_docs(&self) -> u32 {
        self.alive.as_ref().map_or(self.max_doc(), |alive| alive.count)
    }

    /// Bit `doc % 64` of word `doc / 64` is set if the document is neither deleted nor nested. `None` if none is.
    #[inline]
    pub fn alive(&self) -> Option<&[u64]> {
        self.alive.as_ref().map(|alive| &alive.words[..])
    }

    #[inline]
    pub fn is_alive(&self, doc: DocId) -> bool {
        self.alive.as_ref().is_none_or(|alive| alive.contains(doc))
    }

    /// Whether a document, nested or not, is not deleted.
    #[inline]
    pub fn is_kept(&self, doc: DocId) -> bool {
        self.kept.as_ref().is_none_or(|kept| kept.bits.contains(doc))
    }

    /// Tells this segment from every other, on any node and at any time. Deletes do not change it.
    pub fn name(&self) -> &str {
        &self.file().reference.name
    }

    /// `None` if no document here has the field.
    pub fn field<'a>(&self, field: impl Into<FieldAddress<'a>>) -> Result<Option<&FieldReader>> {
        self.field_at(field.into())
    }

    fn field_at(&self, FieldAddress { id, key, is_feature }: FieldAddress) -> Result<Option<&FieldReader>> {
        let Contents { sections, fields, .. } = &*self.contents;
        let Ok(index) = fields.binary_search_by_key(&id, |&(id, _)| id) else { return Ok(None) };
        let open = || FieldReader::open(sections, id, self.max_doc()).map(Box::new);
        let reader = get_or_try_init(&fields[index].1, open)?;
        key.map_or(Ok(Some(reader)), |key| reader.of_key(key, is_feature))
    }

    /// The field's column. A field that has only terms gets one of their ordinals, built in memory on first use.
    pub fn column<'a>(&self, field: impl Into<FieldAddress<'a>>) -> Result<Option<&Column>> {
        self.field(field)?.map_or(Ok(None), FieldReader::any_column)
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

    pub fn kept_docs(&self) -> u32 {
        self.kept.as_ref().map_or(self.max_doc(), |kept| kept.bits.count)
    }

    pub(crate) fn deleted_docs(&self) -> u32 {
        self.max_doc() - self.kept_docs()
    }

    pub(crate) fn kept(&self) -> impl Iterator<Item = DocId> {
        (0..self.max_doc()).filter(|&doc| self.is_kept(doc))
    }

    /// This segment with more documents deleted, and all that is nested in them, or `None` if that leaves it empty.
    pub(crate) fn without(&self, docs: &[DocId], files: &Arc<Files>, term: PrimaryTerm) -> Result<Option<Self>> {
        if docs.is_empty() {
            return Ok(Some(self.clone()));
        }
        let mut words = self.kept.as_ref().map_or_else(|| Bits::all(self.max_doc()), |kept| kept.bits.words.clone());
        let roots = self.roots();
        for &root in docs.iter().filter(|&&doc| roots.contains(doc)) {
            (roots.descendants(root).start..=root).for_each(|doc| words[doc as usize / 64] &= !(1 << (doc % 64)));
        }
        if words.iter().all(|&word| word == 0) {
            return Ok(None);
        }
        Ok(Some(self.keeping(Some(Alive::write(words, files.create(term, alive::EXTENSION))?))))
    }

    pub(crate) fn file(&self) -> &Arc<SealedFile> {
        &self.contents.sections.file
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Arc<SealedFile>> {
        [self.file()].into_iter().chain(self.kept.as_ref().map(|kept| &kept.file))
    }

    pub(crate) fn reference(&self) -> SegmentRef {
        let deletes = self.kept.as_ref().map(|kept| kept.file.reference.clone());
        SegmentRef { file: self.file().reference.clone(), deletes }
    }
}
