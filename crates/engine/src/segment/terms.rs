//! A field's terms: tantivy's sorted dictionary, which leads to each term's postings.

use std::borrow::Cow;
use std::ops::{Bound, Range};
use std::sync::Arc;

use skerry_model::mapping::{FieldId, IndexOptions};
use skerry_storage::codec::{put_varint, take_varint};
use skerry_storage::{AtPath, Result};
use tantivy::directory::OwnedBytes;
use tantivy_sstable::value::RangeValueWriter;
use tantivy_sstable::{Dictionary, RangeSSTable, Streamer, TermOrdHit};

use super::postings::{Postings, PostingsWriter};
use super::sections::{SectionWriter, Sections, Tag};
use super::{DocId, Norms};
use crate::files::{FileWriter, SealedFile};

const POSTINGS: Tag = *b"post";
const DICTIONARY: Tag = *b"dict";
const STATISTICS: Tag = *b"stat";

/// By their codes on disk.
const INDEX_OPTIONS: [IndexOptions; 3] = [IndexOptions::Docs, IndexOptions::Freqs, IndexOptions::Positions];

/// A lookup scans one block of the dictionary, so blocks are small.
const BLOCK_BYTES: usize = 256;
/// Long terms get larger blocks: a scan costs by the term, and indexing each block costs more than writing it.
const MIN_TERMS_PER_BLOCK: usize = 24;
const MAX_BLOCK_BYTES: usize = 4000;
/// A dictionary with fewer terms keeps tantivy's large blocks. It then seldom needs an index of them, whose builder
/// would be most of the cost of a small refresh.
const MIN_TERMS_FOR_SMALL_BLOCKS: usize = 256;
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
    dictionary: Dictionary<RangeSSTable>,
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
        let dictionary =
            Dictionary::<RangeSSTable>::from_bytes(sections.require(id, DICTIONARY)?).map_err(|e| file.damaged(e))?;
        let (postings, seen) = (sections.require(id, POSTINGS)?, 0..dictionary.num_terms() as u64);
        Ok(Some(Self { file, dictionary, postings, prefix: Vec::new(), seen, options, statistics }))
    }

    pub fn of_key(&self, key: &[u8]) -> Result<Self> {
        let prefix = [key, &[0]].concat();
        let seen = self.ordinals(Bound::Included(&prefix), Bound::Excluded(&[key, &[1]].concat()))?;
        Ok(Self { prefix, seen, ..self.clone() })
    }

    pub fn count(&self) -> u64 {
        self.seen.end - self.seen.start
    }

    /// A term as the dictionary has it.
    fn whole<'a>(&self, term: &'a [u8]) -> Cow<'a, [u8]> {
        if self.prefix.is_empty() { term.into() } else { [&self.prefix, term].concat().into() }
    }

    pub fn get<'a>(&'a self, term: &[u8], norms: Option<&'a Norms>) -> Result<Option<Term<'a>>> {
        Ok(self.checked(self.dictionary.get(self.whole(term)))?.map(|range| self.term_at(&range, norms)))
    }

    fn term_at<'a>(&'a self, range: &Range<u64>, norms: Option<&'a Norms>) -> Term<'a> {
        Term { terms: self, norms, start: range.start as usize, end: range.end as usize }
    }

    pub fn range<'a>(
        &'a self,
        lower: Bound<&[u8]>,
        upper: Bound<&[u8]>,
        norms: Option<&'a Norms>,
    ) -> Result<TermCursor<'a>> {
        // tantivy panics if the bounds are the wrong way round.
        if let (Bound::Included(low) | Bound::Excluded(low), Bound::Included(high) | Bound::Excluded(high)) =
            (lower, upper)
            && low > high
        {
            return Ok(TermCursor::default());
        }
        let from = match lower {
            Bound::Included(term) => self.dictionary.range().ge(self.whole(term)),
            Bound::Excluded(term) => self.dictionary.range().gt(self.whole(term)),
            Bound::Unbounded if self.prefix.is_empty() => self.dictionary.range(),
            Bound::Unbounded => self.dictionary.range().ge(&self.prefix),
        };
        let between = match (upper, self.prefix.split_last()) {
            (Bound::Included(term), _) => from.le(self.whole(term)),
            (Bound::Excluded(term), _) => from.lt(self.whole(term)),
            (Bound::Unbounded, Some((_, key))) => from.lt([key, &[1]].concat()),
            (Bound::Unbounded, None) => from,
        };
        Ok(TermCursor(Some(Stream { terms: self, norms, stream: self.checked(between.into_stream())? })))
    }

    pub fn ordinals(&self, lower: Bound<&[u8]>, upper: Bound<&[u8]>) -> Result<Range<u64>> {
        let start = match lower {
            Bound::Included(term) => self.around(term)?.start,
            Bound::Excluded(term) => self.around(term)?.end,
            Bound::Unbounded => 0,
        };
        let end = match upper {
            Bound::Included(term) => self.around(term)?.end,
            Bound::Excluded(term) => self.around(term)?.start,
            Bound::Unbounded => self.count(),
        };
        Ok(start..end.max(start))
    }

    /// The term's ordinal as a range, which is empty if the term is absent.
    fn around(&self, term: &[u8]) -> Result<Range<u64>> {
        let among_seen = |ordinal: u64| ordinal.clamp(self.seen.start, self.seen.end) - self.seen.start;
        Ok(match self.checked(self.dictionary.term_ord_or_next(self.whole(term)))? {
            TermOrdHit::Exact(ordinal) => among_seen(ordinal)..among_seen(ordinal + 1),
            TermOrdHit::Next(ordinal) => among_seen(ordinal)..among_seen(ordinal),
        })
    }

    pub fn of_ordinals(&self, ordinals: &[u64], mut each: impl FnMut(&[u8])) -> Result<()> {
        let ordinals: Cow<[u64]> = match self.seen.start {
            0 => ordinals.into(),
            first => ordinals.iter().map(|ordinal| ordinal + first).collect(),
        };
        let each = |term: &[u8]| each(term.get(self.prefix.len()..).unwrap_or_default());
        let found_all = self.checked(self.dictionary.sorted_ords_to_term_cb(&ordinals, each))?;
        if found_all { Ok(()) } else { Err(self.file.damaged("a column names a term that its dictionary lacks")) }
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
    stream: Streamer<'a, RangeSSTable>,
}

impl<'a> TermCursor<'a> {
    /// Moves to the next term, whose bytes are then in [`Self::key`].
    pub fn advance(&mut self) -> Option<Term<'a>> {
        let Stream { terms, norms, stream } = self.0.as_mut()?;
        stream.advance().then(|| terms.term_at(stream.value(), *norms))
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |open| &open.stream.key()[open.terms.prefix.len()..])
    }
}

/// Takes terms in order: for each, its documents in order and their positions, and then the term itself.
pub struct TermsWriter<'a> {
    out: &'a mut SectionWriter,
    section_start: u64,
    options: IndexOptions,
    postings: PostingsWriter<'a>,
    dictionary: tantivy_sstable::Writer<FileWriter, RangeValueWriter>,
    /// How many terms have come since the size of its blocks was last chosen, and their bytes.
    recent: (usize, usize),
}

impl<'a> TermsWriter<'a> {
    pub(super) fn new(
        out: &'a mut SectionWriter,
        options: IndexOptions,
        norms: Option<&'a Norms>,
        max_terms: usize,
    ) -> Self {
        let mut dictionary = tantivy_sstable::Writer::new(out.file.files().scratch(DICTIONARY_MEMORY_BYTES));
        if max_terms >= MIN_TERMS_FOR_SMALL_BLOCKS {
            dictionary.set_block_len(BLOCK_BYTES);
        }
        Self {
            section_start: out.file.position(),
            out,
            options,
            postings: PostingsWriter::new(options, norms),
            dictionary,
            recent: (0, 0),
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
        self.dictionary.insert(term, &(start..file.position() - self.section_start)).at(file.path())?;
        self.recent = (self.recent.0 + 1, self.recent.1 + term.len());
        if self.recent.0 == MIN_TERMS_FOR_SMALL_BLOCKS {
            // A block stores only what each term does not share with the last, which is about half of it.
            let stored_bytes = std::mem::take(&mut self.recent).1 / MIN_TERMS_FOR_SMALL_BLOCKS / 2;
            self.dictionary.set_block_len((stored_bytes * MIN_TERMS_PER_BLOCK).clamp(BLOCK_BYTES, MAX_BLOCK_BYTES));
        }
        Ok(true)
    }

    pub(super) fn finish(self, id: FieldId, doc_count: u32) -> Result<()> {
        self.out.end_section(id, POSTINGS);
        let mut dictionary = self.dictionary.finish().at(self.out.file.path())?;
        self.out.put_section(id, DICTIONARY, &dictionary.contents()?)?;
        let mut summary = Vec::new();
        let code = INDEX_OPTIONS.partition_point(|&options| options < self.options);
        for number in [code as u64, doc_count.into(), self.postings.total_tokens()] {
            put_varint(&mut summary, number);
        }
        self.out.put_section(id, STATISTICS, &summary)
    }
}
