//! The inverter. It logs one field's values as they come, and turns the log into postings with a counting sort.

use std::ops::Range;

use skerry_analysis::{Analyzer, Scratch};
use skerry_model::mapping::{Field, FieldId, FieldKind, IndexOptions};
use skerry_storage::Result;

use super::term_table::TermTable;
use crate::segment::{ColumnRows, DocId, FieldWriter, SectionWriter, TermsWriter, norm_of_length};

/// What a segment keeps of a field.
#[derive(Clone, Copy)]
pub struct Options {
    postings: Option<IndexOptions>,
    norms: bool,
    column: bool,
    position_gap: u32,
}

impl Options {
    pub const NUMBERS: Self = Self { postings: None, norms: false, column: true, position_gap: 0 };
    pub const TERMS: Self = Self { postings: Some(IndexOptions::Docs), norms: false, column: false, position_gap: 0 };

    pub fn of(field: &Field) -> Self {
        if !field.kind.has_ordinals() {
            return Self::NUMBERS;
        }
        Self {
            postings: Some(field.index_options),
            // Norms also tell a text without tokens from one with, which the field's statistics need.
            norms: field.norms || field.kind == FieldKind::Text,
            column: field.doc_values && field.kind != FieldKind::Text,
            position_gap: field.position_increment_gap,
        }
    }
}

pub struct FieldBuffer {
    options: Options,
    /// The documents that have the field, and where each one's part of `numbers` or `tokens` starts.
    docs: Vec<DocId>,
    starts: Vec<u32>,
    numbers: Vec<u64>,
    terms: TermTable,
    tokens: Vec<Token>,
    /// Where the current document's next value starts.
    next_position: u32,
}

#[derive(Clone, Copy)]
struct Token {
    term: u32,
    position: u32,
}

impl FieldBuffer {
    pub fn new(options: Options) -> Self {
        let (docs, starts, numbers, terms, tokens) = Default::default();
        Self { options, docs, starts, numbers, terms, tokens, next_position: 0 }
    }

    /// Only a suggestion that analyses to nothing leaves its field so.
    pub fn is_empty(&self) -> bool {
        self.docs.is_empty()
    }

    #[inline]
    pub fn add_number(&mut self, doc: DocId, number: u64) {
        self.enter(doc);
        self.numbers.push(number);
    }

    #[inline]
    pub fn add_keyword(&mut self, doc: DocId, term: &[u8]) {
        self.enter(doc);
        self.tokens.push(Token { term: self.terms.intern(term), position: self.next_position });
        self.skip_positions(1);
    }

    pub fn add_text(&mut self, doc: DocId, text: &str, analyzer: &Analyzer, scratch: &mut Scratch) {
        self.enter(doc);
        let (start, mut reached) = (self.next_position, 0);
        let positions = analyzer.analyze(text, scratch, |token| {
            reached = token.position.max(reached);
            let position = start.saturating_add(reached);
            self.tokens.push(Token { term: self.terms.intern(token.text.as_bytes()), position });
        });
        self.skip_positions(positions.max(reached));
    }

    #[inline]
    fn enter(&mut self, doc: DocId) {
        if self.docs.last() != Some(&doc) {
            self.docs.push(doc);
            self.starts.push(self.value_count());
            self.next_position = 0;
        }
    }

    fn skip_positions(&mut self, used: u32) {
        self.next_position = self.next_position.saturating_add(used).saturating_add(self.options.position_gap);
    }

    fn value_count(&self) -> u32 {
        (self.numbers.len() + self.tokens.len()) as u32
    }

    pub fn bytes(&self) -> usize {
        2 * size_of_val(&self.docs[..]) + self.value_count() as usize * size_of::<Token>() + self.terms.bytes()
    }

    /// Each document's part of `numbers` or `tokens`.
    fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        let ends = self.starts.iter().copied().skip(1).chain([self.value_count()]);
        self.starts.iter().zip(ends).map(|(&start, end)| start as usize..end as usize)
    }

    pub fn write(&self, out: &mut SectionWriter, id: FieldId, max_doc: DocId) -> Result<()> {
        let norms = self.options.norms.then(|| self.norms());
        let mut writer = FieldWriter::new(out, id, max_doc, &self.docs, norms)?;
        let Some(postings) = self.options.postings else {
            let mut rows = ColumnRows::default();
            if self.numbers.len() == self.docs.len() {
                rows.push_each(self.numbers.iter().copied());
            } else {
                self.spans().for_each(|span| rows.push_sorted(self.numbers[span].iter().copied()));
            }
            return writer.write_column(&rows);
        };
        let sorted = self.terms.sorted();
        writer.write_terms(postings, |terms| self.invert(&sorted, terms))?;
        if self.options.column { writer.write_column(&self.ordinals(&sorted)) } else { Ok(()) }
    }

    /// As in Lucene, tokens that share a position count as one, and a field without frequencies counts each term once.
    fn norms(&self) -> Vec<u8> {
        let length = |tokens: &[Token]| {
            if self.options.postings != Some(IndexOptions::Docs) {
                let shared = tokens.iter().zip(tokens.iter().skip(1)).filter(|(a, b)| a.position == b.position);
                return tokens.len() - shared.count();
            }
            let mut terms: Vec<u32> = tokens.iter().map(|token| token.term).collect();
            terms.sort_unstable();
            terms.chunk_by(|a, b| a == b).count()
        };
        self.spans().map(|span| norm_of_length(length(&self.tokens[span]) as u32)).collect()
    }

    fn invert(&self, sorted: &[(u32, &[u8])], writer: &mut TermsWriter) -> Result<()> {
        // By term number: first its count, then where its next occurrence goes, and so at last where they end.
        let mut cursors = vec![0u32; sorted.len()];
        self.tokens.iter().for_each(|token| cursors[token.term as usize] += 1);
        let mut total = 0;
        for &(term, _) in sorted {
            total += std::mem::replace(&mut cursors[term as usize], total);
        }
        let mut occurrences: Vec<(DocId, u32)> = vec![(0, 0); self.tokens.len()];
        for (&doc, span) in self.docs.iter().zip(self.spans()) {
            for token in &self.tokens[span] {
                let cursor = &mut cursors[token.term as usize];
                occurrences[*cursor as usize] = (doc, token.position);
                *cursor += 1;
            }
        }
        let (mut start, mut deltas) = (0, Vec::new());
        for &(term, bytes) in sorted {
            let end = cursors[term as usize] as usize;
            add_occurrences(&occurrences[start..end], &mut deltas, writer);
            writer.finish_term(bytes)?;
            start = end;
        }
        Ok(())
    }

    fn ordinals(&self, sorted: &[(u32, &[u8])]) -> ColumnRows {
        let mut ordinals = vec![0; sorted.len()];
        (0u32..).zip(sorted).for_each(|(ordinal, &(term, _))| ordinals[term as usize] = ordinal);
        let mut rows = ColumnRows::default();
        let ordinal = |token: &Token| u64::from(ordinals[token.term as usize]);
        if self.tokens.len() == self.docs.len() {
            rows.push_each(self.tokens.iter().map(ordinal));
        } else {
            self.spans().for_each(|span| rows.push_distinct(self.tokens[span].iter().map(ordinal)));
        }
        rows
    }
}

fn add_occurrences(occurrences: &[(DocId, u32)], deltas: &mut Vec<u32>, writer: &mut TermsWriter) {
    for in_doc in occurrences.chunk_by(|a, b| a.0 == b.0) {
        writer.add_doc(in_doc[0].0, in_doc.len() as u32);
    }
    if writer.has_positions() {
        deltas.clear();
        deltas.push(occurrences[0].1);
        let pairs = occurrences.iter().zip(&occurrences[1..]);
        deltas.extend(pairs.map(|(before, this)| this.1 - if before.0 == this.0 { before.1 } else { 0 }));
        writer.add_position_deltas(deltas);
    }
}
