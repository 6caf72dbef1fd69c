//! An index of a column of numbers that come in no order: the rows of each run, sorted by their values.

use std::ops::RangeInclusive;

use skerry_model::mapping::FieldId;
use skerry_storage::Result;
use tantivy::columnar::ColumnValues;

use super::BOUNDS_BLOCK_DOCS;
use super::sections::{SectionWriter, Tag};

pub const TAG: Tag = *b"sort";
/// A row's place in its run takes two bytes.
pub const SORTED_RUN_ROWS: u32 = 1 << 16;
/// A shorter column is scanned in a few microseconds.
const MIN_ROWS: usize = 4096;
const SAMPLES: usize = 512;
/// Fewer values than this make few enough filters for the cache to hold, and a column far smaller than its index.
const MIN_DISTINCT_SAMPLES: usize = 16;

/// Whether an index would find values much sooner than the bounds of blocks do.
fn is_worthwhile(values: &[u64]) -> bool {
    if values.len() < MIN_ROWS {
        return false;
    }
    let mut samples: Vec<_> = values.iter().copied().step_by(values.len() / SAMPLES).collect();
    samples.sort_unstable();
    // How many of the samples lie strictly within a block's bounds tells how many searches would have to read it.
    let spanned = |block: &[u64]| {
        let (min, max) = block.iter().fold((u64::MAX, 0), |(min, max), &value| (value.min(min), value.max(max)));
        samples.partition_point(|&value| value < max).saturating_sub(samples.partition_point(|&value| value <= min))
    };
    let blocks = values.chunks(BOUNDS_BLOCK_DOCS as usize);
    let is_scattered = blocks.clone().map(spanned).sum::<usize>() > blocks.len() * samples.len() / 4;
    is_scattered && samples.chunk_by(|a, b| a == b).count() >= MIN_DISTINCT_SAMPLES
}

pub fn write(values: &[u64], out: &mut SectionWriter, id: FieldId) -> Result<()> {
    if !is_worthwhile(values) {
        return Ok(());
    }
    for run in values.chunks(SORTED_RUN_ROWS as usize) {
        let mut pairs: Vec<_> = run.iter().zip(0..).map(|(&value, row)| u128::from(value) << 16 | row).collect();
        pairs.sort_unstable();
        out.file.put(&pairs.into_iter().flat_map(|pair| (pair as u16).to_le_bytes()).collect::<Vec<_>>())?;
    }
    out.end_section(id, TAG);
    Ok(())
}

/// Some rows of one run, in the order of their values.
#[derive(Clone, Copy)]
pub struct SortedRows<'a> {
    values: &'a dyn ColumnValues,
    first_row: u32,
    places: &'a [[u8; 2]],
}

impl<'a> SortedRows<'a> {
    pub(super) fn of_run(values: &'a dyn ColumnValues, index: &'a [u8], run: u32) -> Self {
        let places = index.as_chunks().0.chunks(SORTED_RUN_ROWS as usize).nth(run as usize).unwrap_or_default();
        Self { values, first_row: run * SORTED_RUN_ROWS, places }
    }

    /// Takes out the rows with a value in a range, and drops those before them.
    pub fn take(&mut self, range: &RangeInclusive<u64>) -> Self {
        let from = &self.places[self.count_while(|value| value < *range.start())..];
        // Most ranges hold few rows.
        let mut reach = 1;
        while from.get(reach - 1).is_some_and(|place| self.value(place) <= *range.end()) {
            reach *= 8;
        }
        let length = from[..(reach - 1).min(from.len())].partition_point(|place| self.value(place) <= *range.end());
        let (places, rest) = from.split_at(length);
        self.places = rest;
        Self { places, ..*self }
    }

    /// How many have a value that passes a test, which all lesser values must pass too.
    pub fn count_while(&self, passes: impl Fn(u64) -> bool) -> usize {
        self.places.partition_point(|place| passes(self.value(place)))
    }

    fn value(&self, place: &[u8; 2]) -> u64 {
        self.values.get_val(self.first_row + u32::from(u16::from_le_bytes(*place)))
    }

    /// Each row's place in the run.
    pub fn places(self) -> impl ExactSizeIterator<Item = u32> {
        self.places.iter().map(|&place| u16::from_le_bytes(place).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_many_values_in_no_order_get_an_index() {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut column =
            |rows, value: fn(u64, u64) -> u64| Vec::from_iter((0..rows).map(|n| value(n, rng.u64(..1000))));
        for (case, values, expected) in [
            ("scattered", column(9000, |_, random| random), true),
            ("skewed", column(9000, |_, random| random.pow(6)), true),
            ("short", column(4000, |_, random| random), false),
            ("nearly ascending", column(9000, |row, random| row * 10 + random), false),
            ("few values", column(9000, |_, random| random % 7), false),
        ] {
            assert_eq!(is_worthwhile(&values), expected, "{case}");
        }
    }
}
