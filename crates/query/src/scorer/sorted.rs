//! Finds the rows with a value in some ranges through a column's sorted index, one run at a time.

use skerry_engine::{Column, SORTED_RUN_ROWS, SortedRows};

use super::{ValueSet, Window};
use crate::bits::Bits;

/// Looking more ranges up in a run would cost as much as scanning it.
const MAX_RANGES: usize = 512;

/// A run's rows are looked up when it is first asked about. Marking them takes a step for each, so that waits until
/// scanning the column instead would have cost as much: a search that ends early may never need it.
pub(super) struct SortedMatches<'a> {
    column: &'a Column,
    runs: Vec<Option<Run<'a>>>,
}

struct Run<'a> {
    found: Vec<SortedRows<'a>>,
    count: usize,
    /// How many rows have been asked about.
    asked: usize,
    marks: Option<Bits>,
}

impl<'a> SortedMatches<'a> {
    pub fn new(column: &'a Column, set: &ValueSet) -> Option<Self> {
        column.sorted_run(0).filter(|_| set.ranges().len() <= MAX_RANGES)?;
        Some(Self { column, runs: (0..column.values().num_vals().div_ceil(SORTED_RUN_ROWS)).map(|_| None).collect() })
    }

    fn run(&mut self, number: u32, set: &ValueSet) -> &mut Run<'a> {
        self.runs[number as usize].get_or_insert_with(|| {
            let mut rest = self.column.sorted_run(number);
            let found: Vec<_> = set.ranges().iter().filter_map(|range| Some(rest.as_mut()?.take(range))).collect();
            Run { count: found.iter().map(|rows| rows.places().len()).sum(), found, asked: 0, marks: None }
        })
    }

    /// How many rows match, or some number of them above `limit`.
    pub fn count(&mut self, set: &ValueSet, limit: u64) -> u64 {
        let runs = 0..self.runs.len() as u32;
        runs.fold(0, |count, run| if count > limit { count } else { count + self.run(run, set).count as u64 })
    }

    /// Roughly how many of some rows match.
    pub fn estimate(&mut self, rows: Window, set: &ValueSet) -> f32 {
        let all = self.column.values().num_vals();
        let in_part = |part: Window| {
            let run = part.start / SORTED_RUN_ROWS;
            let run_rows = SORTED_RUN_ROWS.min(all - run * SORTED_RUN_ROWS);
            part.len() as f32 * self.run(run, set).count as f32 / run_rows as f32
        };
        rows.split(SORTED_RUN_ROWS).filter(|part| !part.is_empty()).map(in_part).sum()
    }

    /// The matches of a run by their places in it, unless it is cheaper to read the rows that are `asked` about.
    pub fn marks(&mut self, run: u32, asked: usize, set: &ValueSet) -> Option<&Bits> {
        let run = self.run(run, set);
        run.asked += asked;
        if run.marks.is_none() && 2 * run.asked >= run.count {
            let marks = run.marks.insert(Bits::new(SORTED_RUN_ROWS));
            run.found.iter().for_each(|rows| rows.places().for_each(|place| marks.insert(place)));
        }
        run.marks.as_ref()
    }

    /// Appends those of some rows that match. False if they are better scanned, and then `out` is of no use.
    pub fn append(&mut self, rows: Window, set: &ValueSet, out: &mut Vec<u32>) -> bool {
        rows.split(SORTED_RUN_ROWS).filter(|part| !part.is_empty()).all(|part| {
            let (run, before) = (part.start / SORTED_RUN_ROWS, out.len());
            let Some(marks) = self.marks(run, part.len(), set) else { return false };
            let first_row = run * SORTED_RUN_ROWS;
            marks.append_to(Window { start: part.start - first_row, end: part.end - first_row }, out);
            out[before..].iter_mut().for_each(|place| *place += first_row);
            true
        })
    }
}
