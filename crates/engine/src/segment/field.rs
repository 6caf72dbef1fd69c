//! All that a segment holds of one field.

use std::ops::{Bound, Range};
use std::sync::OnceLock;

use skerry_model::mapping::{FieldId, IndexOptions};
use skerry_storage::{AtPath, Result};

use super::derived::{Keys, get_or_try_init, uninvert};
use super::sections::{SectionWriter, Sections};
use super::terms::Terms;
use super::{Column, ColumnRows, DocId, FieldDocs, FieldStatistics, Norms, Term, TermCursor, TermsWriter};
use super::{field_docs, metadata, norms};

/// Text has terms and norms. A keyword has terms and, with doc values, a column of their ordinals: a term's ordinal
/// is its place among this segment's terms. Numbers have only a column. Deleted documents appear in all of them.
pub struct FieldReader {
    docs: FieldDocs,
    norms: Option<Norms>,
    terms: Option<Terms>,
    column: Option<Column>,
    /// For a field that has terms and no column.
    uninverted: OnceLock<Box<Column>>,
    keys: OnceLock<Keys>,
}

impl FieldReader {
    pub(super) fn open(sections: &Sections, id: FieldId, max_doc: DocId) -> Result<Self> {
        let docs = FieldDocs::open(sections.require(id, field_docs::TAG)?, max_doc);
        let docs = docs.map_err(|error| sections.file.damaged(error))?;
        Ok(Self {
            norms: sections.get(id, norms::TAG).map(|bytes| Norms::open(bytes, &docs, max_doc)),
            terms: Terms::open(sections, id)?,
            column: Column::open(sections, id, &docs)?,
            docs,
            uninverted: OnceLock::new(),
            keys: OnceLock::new(),
        })
    }

    pub(super) fn of_column(column: Column, terms: Option<Terms>) -> Self {
        let (docs, uninverted, keys) = (column.docs().clone(), OnceLock::new(), OnceLock::new());
        Self { docs, norms: None, terms, column: Some(column), uninverted, keys }
    }

    pub(super) fn of_key(&self, key: &str, is_feature: bool) -> Result<Option<&Self>> {
        let Some(terms) = &self.terms else { return Ok(None) };
        self.keys.get_or_init(|| Keys::of(terms)).reader(key, is_feature, terms, self.docs.max_doc())
    }

    pub(super) fn any_column(&self) -> Result<Option<&Column>> {
        let (None, Some(terms)) = (&self.column, self.terms.as_ref().filter(|terms| terms.count() > 0)) else {
            return Ok(self.column.as_ref());
        };
        let build = || uninvert(terms, self.docs.max_doc(), |ordinal, _| ordinal).map(Box::new);
        get_or_try_init(&self.uninverted, build).map(|column| Some(&**column))
    }

    /// What `exists` matches.
    pub fn docs(&self) -> &FieldDocs {
        &self.docs
    }

    /// Text always has norms. The mapping says whether scores are to use them.
    #[inline]
    pub fn norms(&self) -> Option<&Norms> {
        self.norms.as_ref()
    }

    /// Only a column that costs nothing to open. [`Segment::column`](super::Segment::column) also builds one.
    #[inline]
    pub fn column(&self) -> Option<&Column> {
        self.column.as_ref()
    }

    /// What the postings record, if the field has terms.
    pub fn index_options(&self) -> Option<IndexOptions> {
        self.terms.as_ref().map(|terms| terms.options)
    }

    pub fn statistics(&self) -> FieldStatistics {
        self.terms.as_ref().map(|terms| terms.statistics).unwrap_or_default()
    }

    pub fn term_count(&self) -> u64 {
        self.terms.as_ref().map_or(0, Terms::count)
    }

    pub fn term(&self, term: &[u8]) -> Option<Term<'_>> {
        self.terms.as_ref()?.get(term, self.norms())
    }

    /// The terms between two bounds, in the order of their bytes.
    pub fn terms(&self, lower: Bound<&[u8]>, upper: Bound<&[u8]>) -> TermCursor<'_> {
        self.terms.as_ref().map(|terms| terms.range(lower, upper, self.norms())).unwrap_or_default()
    }

    /// The ordinals of the terms between two bounds. If there are none, it starts where they would be.
    pub fn ordinals(&self, lower: Bound<&[u8]>, upper: Bound<&[u8]>) -> Range<u64> {
        self.terms.as_ref().map_or(0..0, |terms| terms.ordinals(lower, upper))
    }

    /// Passes on the term of each of some ascending ordinals.
    pub fn terms_of_ordinals(&self, ordinals: &[u64], each: impl FnMut(&[u8])) -> Result<()> {
        self.terms.as_ref().map_or(Ok(()), |terms| terms.of_ordinals(ordinals, each))
    }

    pub fn term_of_ordinal(&self, ordinal: u64) -> Result<Vec<u8>> {
        let mut found = Vec::new();
        self.terms_of_ordinals(&[ordinal], |term| found.extend_from_slice(term)).map(|()| found)
    }
}

pub struct FieldWriter<'a> {
    out: &'a mut SectionWriter,
    id: FieldId,
    max_doc: DocId,
    docs: &'a [DocId],
    norms: Option<Norms>,
    has_terms: bool,
}

impl<'a> FieldWriter<'a> {
    /// Writes which documents have the field, and a norm for each of them if there are norms.
    pub fn new(
        out: &'a mut SectionWriter,
        id: FieldId,
        max_doc: DocId,
        docs: &'a [DocId],
        norms: Option<Vec<u8>>,
    ) -> Result<Self> {
        let encoded_docs = FieldDocs::encode(docs, max_doc).at(out.file.path())?;
        out.put_section(id, field_docs::TAG, &encoded_docs)?;
        let Some(norms) = norms else { return Ok(Self { out, id, max_doc, docs, norms: None, has_terms: false }) };
        let field_docs = FieldDocs::open(encoded_docs, max_doc).at(out.file.path())?;
        let norms = Norms::open(Norms::encode(norms, docs, max_doc), &field_docs, max_doc);
        out.put_section(id, norms::TAG, &norms.bytes)?;
        Ok(Self { out, id, max_doc, docs, norms: Some(norms), has_terms: false })
    }

    /// Has `add_terms` add the terms in order.
    pub fn write_terms(
        &mut self,
        options: IndexOptions,
        add_terms: impl FnOnce(&mut TermsWriter) -> Result<()>,
    ) -> Result<()> {
        let docs_with_terms = match &self.norms {
            Some(norms) => norms.bytes.iter().filter(|&&norm| norm > 0).count(),
            None => self.docs.len(),
        };
        self.has_terms = true;
        let mut terms = TermsWriter::new(self.out, options, self.norms.as_ref());
        add_terms(&mut terms)?;
        terms.finish(self.id, docs_with_terms as u32)
    }

    pub fn write_column(self, rows: &ColumnRows) -> Result<()> {
        rows.write(self.out, self.id, self.docs, self.max_doc)?;
        // Terms are found by their postings, and nobody searches for a routing hash.
        if self.has_terms || self.id == metadata::ROUTING_HASH { Ok(()) } else { rows.write_sorted(self.out, self.id) }
    }
}
