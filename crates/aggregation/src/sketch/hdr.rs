//! Percentiles to a fixed number of significant digits, with the answers of HdrHistogram.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// Counts numbers that are not negative by their exponent and the first bits of their mantissa, which make a *cell*.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hdr {
    dropped_bits: u32,
    counts: HashMap<u64, u64>,
}

impl Hdr {
    pub fn new(digits: u32) -> Self {
        let kept_bits = 10_u32.pow(digits).next_power_of_two().ilog2();
        Self { dropped_bits: MANTISSA_BITS - kept_bits, counts: HashMap::default() }
    }

    pub fn add(&mut self, numbers: &[f64]) -> usize {
        let before = self.counts.len();
        for number in numbers {
            *self.counts.entry(number.abs().to_bits() >> self.dropped_bits).or_default() += 1;
        }
        (self.counts.len() - before) * 32
    }

    pub fn merge(&mut self, other: Self) {
        other.counts.into_iter().for_each(|(cell, count)| *self.counts.entry(cell).or_default() += count);
    }

    /// Each cell in order, with the count up to its end.
    fn cumulative(&self) -> (Vec<(u64, u64)>, f64) {
        let mut cells: Vec<_> = self.counts.iter().map(|(&cell, &count)| (cell, count)).collect();
        cells.sort_unstable();
        let mut total = 0;
        for (_, count) in &mut cells {
            total += *count;
            *count = total;
        }
        (cells, total as f64)
    }

    pub fn percentiles(&self, percents: impl Iterator<Item = f64>) -> Vec<f64> {
        let (cells, total) = self.cumulative();
        let start = |cell: u64| f64::from_bits(cell << self.dropped_bits);
        // A cell's greatest value lies below the next cell by the width of the finest one.
        let finest = cells.iter().find(|(cell, _)| *cell > 0).map_or(0.0, |&(cell, _)| start(cell + 1) - start(cell));
        let at = |percent: f64| {
            let wanted = (percent.next_down() / 100.0 * total).ceil() as u64;
            match cells.get(cells.partition_point(|&(_, count)| count < wanted)) {
                None => f64::NAN,
                Some(&(cell, _)) if cell == 0 || percent == 0.0 => start(cell),
                Some(&(cell, _)) => start(cell + 1) - finest,
            }
        };
        percents.map(at).collect()
    }

    pub fn ranks(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let (cells, total) = self.cumulative();
        let of = |value: f64| {
            let end = cells.partition_point(|&(cell, _)| value >= 0.0 && cell <= value.to_bits() >> self.dropped_bits);
            100.0 * cells[..end].last().map_or(0.0, |&(_, count)| count as f64) / total
        };
        values.map(of).collect()
    }
}
