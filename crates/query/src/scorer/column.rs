//! Documents with a value in some ranges, found in a column. Each block's least and greatest value spare most reads.

use std::ops::RangeInclusive;
use std::rc::Rc;

use skerry_engine::{BOUNDS_BLOCK_DOCS, Column, SORTED_RUN_ROWS};

use super::sorted::SortedMatches;
use super::{Batch, Doc, END, Gap, Scorer, Window, verdict};
use crate::columns::read_dense;

/// Scanning a block costs about as much as handling this share of its documents as matches.
const SCAN_DENSITY: f32 = 0.25;

/// Ranges of encoded values, in order and apart.
#[derive(Hash)]
pub struct ValueSet(Vec<RangeInclusive<u64>>);

impl ValueSet {
    pub fn new(mut ranges: Vec<RangeInclusive<u64>>) -> Self {
        ranges.sort_unstable_by_key(|range| *range.start());
        ranges.dedup_by(|later, earlier| {
            let touches = *later.start() <= earlier.end().saturating_add(1);
            if touches {
                *earlier = *earlier.start()..=*earlier.end().max(later.end());
            }
            touches
        });
        Self(ranges)
    }

    pub fn ranges(&self) -> &[RangeInclusive<u64>] {
        &self.0
    }

    /// The ranges that overlap `values`.
    #[inline]
    pub fn overlapping(&self, values: &RangeInclusive<u64>) -> &[RangeInclusive<u64>] {
        let from = &self.0[self.0.partition_point(|range| range.end() < values.start())..];
        &from[..from.partition_point(|range| range.start() <= values.end())]
    }

    #[inline]
    fn contains(&self, value: u64) -> bool {
        self.0.get(self.0.partition_point(|range| *range.end() < value)).is_some_and(|range| *range.start() <= value)
    }
}

/// What a block's bounds say of its documents.
enum Coverage {
    None,
    All,
    /// The matches are those with a value in this range.
    Range(RangeInclusive<u64>),
    /// The matches are among those with a value in this range.
    Within(RangeInclusive<u64>),
}

/// Scores 0.
pub struct ColumnScorer<'a> {
    column: &'a Column,
    set: Rc<ValueSet>,
    sorted: Option<SortedMatches<'a>>,
    max_doc: Doc,
    gap: Gap,
    found: Vec<Doc>,
    values: Vec<u64>,
}

impl<'a> ColumnScorer<'a> {
    pub fn new(column: &'a Column, set: Rc<ValueSet>, max_doc: Doc) -> Self {
        let sorted = SortedMatches::new(column, &set);
        Self { column, set, sorted, max_doc, gap: Gap::default(), found: Vec::new(), values: Vec::new() }
    }

    /// How many documents match, or some number of them above `limit`, if the column's index can tell.
    pub fn count(mut self, limit: u64) -> Option<u64> {
        Some(self.sorted.as_mut().filter(|_| !self.column.is_multi_valued())?.count(&self.set, limit))
    }

    fn coverage(&self, doc: Doc) -> Coverage {
        let bounds = self.column.block_bounds(doc / BOUNDS_BLOCK_DOCS);
        match self.set.overlapping(&bounds) {
            _ if bounds.is_empty() => Coverage::None,
            [] => Coverage::None,
            [only] if only.start() <= bounds.start() && bounds.end() <= only.end() && self.column.docs().is_all() => {
                Coverage::All
            }
            [only] => Coverage::Range(only.clone()),
            [first, .., last] => Coverage::Within(*first.start()..=*last.end()),
        }
    }

    fn matches(&self, doc: Doc) -> bool {
        self.column.values_of(doc).any(|value| self.set.contains(value))
    }

    /// Probes documents of one block.
    fn probe_block(&mut self, docs: &[Doc], scores: &mut [f32]) {
        if let Some(sorted) = self.sorted.as_mut().filter(|_| self.column.dense().is_some())
            && let Some(marks) = sorted.marks(docs[0] / SORTED_RUN_ROWS, docs.len(), &self.set)
        {
            let verdicts = docs.iter().map(|doc| verdict(marks.contains(doc % SORTED_RUN_ROWS)));
            return scores.iter_mut().zip(verdicts).for_each(|(score, verdict)| *score = verdict);
        }
        match (self.coverage(docs[0]), self.column.dense()) {
            (Coverage::None, _) => scores.fill(verdict(false)),
            (Coverage::All, _) => scores.fill(verdict(true)),
            (Coverage::Range(range), Some(dense)) => {
                read_dense(dense, docs, &mut self.values);
                let (least, width) = (*range.start(), range.end() - range.start());
                let verdicts = self.values.iter().map(|value| verdict(value.wrapping_sub(least) <= width));
                scores.iter_mut().zip(verdicts).for_each(|(score, verdict)| *score = verdict);
            }
            _ => docs.iter().zip(scores).for_each(|(&doc, score)| *score = verdict(self.matches(doc))),
        }
    }
}

fn rows_in(column: &Column, docs: Window) -> Window {
    let rows = column.rows_of_run(docs.start..docs.end);
    Window { start: rows.start, end: rows.end }
}

impl Scorer for ColumnScorer<'_> {
    fn first_possible(&mut self, from: Doc) -> Doc {
        if from >= self.max_doc {
            return END;
        }
        let mut gap = self.gap;
        let first = gap.end_from(from, || {
            let rest = Window { start: self.column.docs().next_from(from).min(self.max_doc), end: self.max_doc };
            let mut blocks = rest.split(BOUNDS_BLOCK_DOCS).filter(|block| !block.is_empty());
            blocks.find(|block| !matches!(self.coverage(block.start), Coverage::None)).map_or(END, |block| block.start)
        });
        self.gap = gap;
        first
    }

    fn density(&mut self, window: Window, _: f32) -> f32 {
        if let Some(sorted) = &mut self.sorted {
            return sorted.estimate(rows_in(self.column, window), &self.set) / window.len() as f32;
        }
        let work = window.split(BOUNDS_BLOCK_DOCS).map(|block| match self.coverage(block.start) {
            Coverage::None => 0.0,
            Coverage::All => block.len() as f32,
            Coverage::Range(range) if range.start() == range.end() => SCAN_DENSITY * block.len() as f32,
            // Values are seldom even enough for the range's width to tell how many match.
            Coverage::Range(_) | Coverage::Within(_) => (SCAN_DENSITY + 0.5) * block.len() as f32,
        });
        work.sum::<f32>() / window.len() as f32 * (self.column.docs().count() as f32 / self.max_doc as f32)
    }

    fn collect(&mut self, window: Window, _: f32, out: &mut Batch) {
        out.docs.clear();
        if let Some(sorted) = &mut self.sorted
            && sorted.append(rows_in(self.column, window), &self.set, &mut out.docs)
        {
            self.column.docs_of_rows(window.start, &mut out.docs);
            return out.score_all(0.0);
        }
        out.docs.clear();
        for block in window.split(BOUNDS_BLOCK_DOCS) {
            match self.coverage(block.start) {
                Coverage::None => {}
                Coverage::All => out.docs.extend(block.start..block.end),
                Coverage::Range(range) => {
                    self.column.docs_in_range(range, block.start..block.end, &mut self.found);
                    out.docs.extend_from_slice(&self.found);
                }
                Coverage::Within(range) => {
                    self.column.docs_in_range(range, block.start..block.end, &mut self.found);
                    out.docs.extend(self.found.iter().filter(|&&doc| self.matches(doc)));
                }
            }
        }
        out.score_all(0.0);
    }

    fn probe(&mut self, docs: &[Doc], scores: &mut [f32]) {
        let mut first = 0;
        while let Some(&doc) = docs.get(first) {
            let block = doc / BOUNDS_BLOCK_DOCS;
            let end = first + docs[first..].partition_point(|doc| doc / BOUNDS_BLOCK_DOCS == block);
            self.probe_block(&docs[first..end], &mut scores[first..end]);
            first = end;
        }
    }
}
