//! A field's terms: a sorted dictionary, which leads to each term's postings.

use std::borrow::Cow;
use std::ops::{Bound, Range};
use std::sync::Arc;

use skerry_model::mapping::{FieldId, IndexOptions};
use skerry_storage::codec::{put_varint, take_varint};
use skerry_storage::{AtPath, Result};
use tantivy::directory::OwnedBytes;

use super::dictionary::{Cursor, Dictionary, DictionaryWriter};
use super::postings::{Postings, PostingsWriter};
use super::sections::{SectionWriter, Sections, Tag};
use super::{DocId, Norms};
use crate::files::SealedFile;

const POSTINGS: Tag = *b"post";
const DICTIONARY: Tag = *b"dict";
const STATISTICS: Tag = *b"stat";

/// By their codes on disk.
const INDEX_OPTIONS: [IndexOptions; 3] = [IndexOptions::Docs, IndexOptions::Freqs, IndexOptions::Positions];

/// The dictionary is written after the postings, and waits in a scratch file if it outgrows this.
const DICTIONARY_MEMORY_BYTES: usize = 4 << 20;

/// What BM25 needs of a field. As in Lucene, deleted documents count until they are merged away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FieldStatistics {
    /// The documents with at least one term.
    pub doc_count: u32,
    /// The sum of all frequencies, which are 1 where they are not recorded.
    pub total_tokens: u64,
}

#[derive(Clone)]
pub struct Terms {
    file: Arc<SealedFile>,
    dictionary: Dictionary,
    postings: OwnedBytes,
    /// For one key of a field that has keys: the key and a zero byte. Only the terms that start so are seen, less it.
    prefix: Vec<u8>,
    /// Where the terms that are seen lie in the dictionary.
    seen: Range<u64>,
    pub options: IndexOptions,
    pub statistics: FieldStatistics,
}

impl Terms {
    pub fn open(sections: &Sections, id: FieldId) -> Result<Option<Self>> {
        let Some(summary) = sections.get(id, STATISTICS) else { return Ok(None) };
        let file = sections.file.clone();
        let (options, statistics) = parse_summary(&summary).ok_or_else(|| file.damaged("its statistics are wrong"))?;
        let dictionary = Dictionary::open(sections.require(id, DICTIONARY)?);
        let dictionary = dictionary.ok_or_else(|| file.damaged("a dictionary is cut short"))?;
        let (postings, seen) = (sections.require(id, POSTINGS)?, 0..dictionary.count);
        Ok(Some(Self { file, dictionary, postings, prefix: Vec::new(), seen, options, statistics }))
    }

    pub fn of_key(&self, key: &[u8]) -> Self {
        let prefix = [key, &[0]].concat();
        let seen = self.ordinals(Bound::Included(&prefix), Bound::Excluded(&[key, &[1]].concat()));
        Self { prefix, seen, ..self.clone() }
    }

    pub fn count(&self) -> u64 {
        self.seen.end - self.seen.start
    }

    /// A term as the dictionary has it.
    fn whole<'a>(&self, term: &'a [u8]) -> Cow<'a, [u8]> {
        if self.prefix.is_empty() { term.into() } else { [&self.prefix, term].concat().into() }
    }

    pub fn get<'a>(&'a self, term: &[u8], norms: Option<&'a Norms>) -> Option<Term<'a>> {
        self.dictionary.find(&self.whole(term)).1.map(|postings| self.term_at(postings, norms))
    }

    #[inline]
    fn term_at<'a>(&'a self, postings: Range<u64>, norms: Option<&'a Norms>) -> Term<'a> {
        Term { terms: self, norms, start: postings.start as usize, end: postings.end as usize }
    }

    pub fn range<'a>(&'a self, lower: Bound<&[u8]>, upper: Bound<&[u8]>, norms: Option<&'a Norms>) -> TermCursor<'a> {
        let Range { start, end } = self.ordinals(lower, upper);
        let cursor = self.dictionary.cursor(self.seen.start + start..self.seen.start + end);
        TermCursor(Some(Stream { terms: self, norms, cursor }))
    }

    pub fn ordinals(&self, lower: Bound<&[u8]>, upper: Bound<&[u8]>) -> Range<u64> {
        let start = match lower {
            Bound::Included(term) => self.around(term).start,
            Bound::Excluded(term) => self.around(term).end,
            Bound::Unbounded => 0,
        };
        let end = match upper {
            Bound::Included(term) => self.around(term).end,
            Bound::Excluded(term) => self.around(term).start,
            Bound::Unbounded => self.count(),
        };
        start..end.max(start)
    }

    /// The term's ordinal as a range, which is empty if the term is absent.
    fn around(&self, term: &[u8]) -> Range<u64> {
        let among_seen = |ordinal: u64| ordinal.clamp(self.seen.start, self.seen.end) - self.seen.start;
        let (ordinal, postings) = self.dictionary.find(&self.whole(term));
        among_seen(ordinal)..among_seen(ordinal + u64::from(postings.is_some()))
    }

    pub fn of_ordinals(&self, ordinals: &[u64], mut each: impl FnMut(&[u8])) -> Result<()> {
        let mut cursor = self.dictionary.cursor(0..self.seen.end);
        ordinals.iter().try_for_each(|ordinal| {
            let term = cursor.term_at(self.seen.start + ordinal).map(|term| &term[self.prefix.len()..]);
            term.map(&mut each).ok_or_else(|| self.file.damaged("a column names a term that its dictionary lacks"))
        })
    }

    pub(super) fn checked<T>(&self, result: std::io::Result<T>) -> Result<T> {
        result.map_err(|error| self.file.damaged(error))
    }
}

fn parse_summary(mut input: &[u8]) -> Option<(IndexOptions, FieldStatistics)> {
    let options = *INDEX_OPTIONS.get(take_varint(&mut input)? as usize)?;
    let (doc_count, total_tokens) = (take_varint(&mut input)? as u32, take_varint(&mut input)?);
    Some((options, FieldStatistics { doc_count, total_tokens }))
}

/// A term that a segment has.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    terms: &'a Terms,
    norms: Option<&'a Norms>,
    start: usize,
    end: usize,
}

impl<'a> Term<'a> {
    /// How many documents have the term, deleted ones included.
    pub fn doc_freq(&self) -> u32 {
        take_varint(&mut &self.terms.postings[self.start..self.end]).unwrap_or(0) as u32
    }

    pub fn postings(&self) -> Postings<'a> {
        Postings::open(&self.terms.postings[self.start..self.end], self.terms.options, self.norms)
    }
}

/// Steps through terms in order. The default has none.
#[derive(Default)]
pub struct TermCursor<'a>(Option<Stream<'a>>);

struct Stream<'a> {
    terms: &'a Terms,
    norms: Option<&'a Norms>,
    cursor: Cursor<'a>,
}

impl<'a> TermCursor<'a> {
    /// Moves to the next term, whose bytes are then in [`Self::key`].
    #[inline(always)]
    pub fn advance(&mut self) -> Option<Term<'a>> {
        let Stream { terms, norms, cursor } = self.0.as_mut()?;
        cursor.step().then(|| terms.term_at(cursor.postings(), *norms))
    }

    /// Moves to the first term that is not less than a target, which must be greater than the current one.
    pub fn seek(&mut self, target: &[u8]) -> Option<Term<'a>> {
        let Stream { terms, norms, cursor } = self.0.as_mut()?;
        cursor.seek(&terms.whole(target)).then(|| terms.term_at(cursor.postings(), *norms))
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        self.0.as_ref().and_then(|open| open.cursor.term().get(open.terms.prefix.len()..)).unwrap_or_default()
    }

    /// After [`Self::advance`]: the key has at least this many bytes in common with that of the term before.
    #[inline]
    pub fn kept(&self) -> usize {
        self.0.as_ref().map_or(0, |open| open.cursor.kept().saturating_sub(open.terms.prefix.len()))
    }
}

/// Takes terms in order: for each, its documents in order and their positions, and then the term itself.
pub struct TermsWriter<'a> {
    out: &'a mut SectionWriter,
    section_start: u64,
    options: IndexOptions,
    postings: PostingsWriter<'a>,
    dictionary: DictionaryWriter,
}

impl<'a> TermsWriter<'a> {
    pub(super) fn new(out: &'a mut SectionWriter, options: IndexOptions, norms: Option<&'a Norms>) -> Self {
        let dictionary = DictionaryWriter::new(out.file.files().scratch(DICTIONARY_MEMORY_BYTES));
        Self {
            section_start: out.file.position(),
            out,
            options,
            postings: PostingsWriter::new(options, norms),
            dictionary,
        }
    }

    pub fn has_positions(&self) -> bool {
        self.options == IndexOptions::Positions
    }

    #[inline]
    pub fn add_doc(&mut self, doc: DocId, freq: u32) {
        self.postings.add_doc(doc, freq);
    }

    /// Each position is given less the one before it in the same document.
    #[inline]
    pub fn add_position_deltas(&mut self, deltas: &[u32]) {
        self.postings.add_position_deltas(deltas);
    }

    /// Returns whether the term was kept. One without documents is not.
    pub fn finish_term(&mut self, term: &[u8]) -> Result<bool> {
        if self.postings.is_empty() {
            return Ok(false);
        }
        let file = &mut self.out.file;
        let start = file.position() - self.section_start;
        self.postings.finish_term(file).at(file.path())?;
        self.dictionary.add(term, start..file.position() - self.section_start)?;
        Ok(true)
    }

    pub(super) fn finish(self, id: FieldId, doc_count: u32) -> Result<()> {
        self.out.end_section(id, POSTINGS);
        self.dictionary.finish(&mut self.out.file)?;
        self.out.end_section(id, DICTIONARY);
        let mut summary = Vec::new();
        let code = INDEX_OPTIONS.partition_point(|&options| options < self.options);
        for number in [code as u64, doc_count.into(), self.postings.total_tokens()] {
            put_varint(&mut summary, number);
        }
        self.out.put_section(id, STATISTICS, &summary)
    }
}
