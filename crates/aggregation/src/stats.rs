//! Counts, sums and extremes of numbers, and what follows from them.

use serde::{Deserialize, Serialize};
use skerry_dsl::Statistic;

/// Many numbers are worked through in this many independent lanes, which the processor overlaps.
const LANES: usize = 8;

/// Kahan's summation, which carries along what each addition rounds away.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sum {
    pub value: f64,
    lost: f64,
}

impl Sum {
    #[inline]
    pub fn add(&mut self, number: f64) {
        let corrected = number + self.lost;
        let sum = self.value + corrected;
        self.lost = if sum.is_finite() { corrected - (sum - self.value) } else { 0.0 };
        self.value = sum;
    }

    /// Adds a term for each number.
    #[inline]
    pub fn add_all(&mut self, numbers: &[f64], term: impl Fn(f64) -> f64) {
        let (rows, rest) =
            if numbers.len() >= LANES * LANES { numbers.as_chunks::<LANES>() } else { (&[][..], numbers) };
        if !rows.is_empty() {
            let lanes = rows.iter().fold([0.0; LANES], |sums, row| std::array::from_fn(|n| sums[n] + term(row[n])));
            lanes.into_iter().for_each(|lane| self.add(lane));
        }
        rest.iter().for_each(|&number| self.add(term(number)));
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stats {
    pub count: u64,
    pub sum: Sum,
    pub squares: Sum,
    pub min: f64,
    pub max: f64,
}

impl Default for Stats {
    fn default() -> Self {
        Self { count: 0, sum: Sum::default(), squares: Sum::default(), min: f64::INFINITY, max: f64::NEG_INFINITY }
    }
}

impl Stats {
    pub fn of(numbers: &[f64]) -> Self {
        let mut stats = Self { count: numbers.len() as u64, ..Self::default() };
        stats.sum.add_all(numbers, |number| number);
        stats.squares.add_all(numbers, |number| number * number);
        stats.stretch_over(numbers);
        stats
    }

    #[inline]
    pub fn stretch(&mut self, number: f64) {
        // Unlike `f64::min`, these are one instruction each. No column holds a NaN.
        self.min = if number < self.min { number } else { self.min };
        self.max = if number > self.max { number } else { self.max };
    }

    pub fn stretch_over(&mut self, numbers: &[f64]) {
        let (rows, rest) = numbers.as_chunks::<LANES>();
        let (mut mins, mut maxes) = ([self.min; LANES], [self.max; LANES]);
        for row in rows {
            mins = std::array::from_fn(|n| if row[n] < mins[n] { row[n] } else { mins[n] });
            maxes = std::array::from_fn(|n| if row[n] > maxes[n] { row[n] } else { maxes[n] });
        }
        (self.min, self.max) = (mins.into_iter().fold(self.min, f64::min), maxes.into_iter().fold(self.max, f64::max));
        rest.iter().for_each(|&number| self.stretch(number));
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.sum.add(other.sum.value);
        self.squares.add(other.squares.value);
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }

    /// One of a statistic's values, by the name that a path gives it.
    pub fn value(&self, statistic: Statistic, name: Option<&str>) -> f64 {
        let name = name.filter(|&name| name != "value").unwrap_or(statistic.name());
        let (count, sum) = (self.count as f64, self.sum.value);
        let freedom = if name.ends_with("_sampling") { count - 1.0 } else { count };
        let variance = match (self.squares.value - sum * sum / count) / freedom {
            _ if freedom <= 0.0 => f64::NAN,
            ..0.0 => 0.0,
            variance => variance,
        };
        let sigma = if let Statistic::ExtendedStats { sigma } = statistic { sigma } else { 0.0 };
        match name.trim_end_matches("_sampling").trim_end_matches("_population") {
            "count" => count,
            "min" => self.min,
            "max" => self.max,
            "sum" => sum,
            "avg" => sum / count,
            "sum_of_squares" => self.squares.value,
            "variance" => variance,
            "std_deviation" => variance.sqrt(),
            "std_upper" => sum / count + variance.sqrt() * sigma,
            "std_lower" => sum / count - variance.sqrt() * sigma,
            _ => f64::NAN,
        }
    }
}
