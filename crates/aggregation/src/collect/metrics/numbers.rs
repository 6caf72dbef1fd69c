//! Metrics over numbers.

use skerry_dsl::{DistributionMethod, Statistic, ValuesSource};

use super::Fold;
use crate::collect::block::{Block, Entries, Layout, Owners};
use crate::collect::source::{Source, Wants};
use crate::collect::{Collector, Context};
use crate::partial::Partial;
use crate::sketch::Distribution;
use crate::stats::{Stats, Sum};
use crate::{Result, invalid};

/// Keeps only the parts of [`Stats`] that its statistic shows.
pub struct Statistics {
    sums: bool,
    extremes: bool,
    squares: bool,
    numbers: Vec<f64>,
}

impl Statistics {
    pub fn new(statistic: Statistic) -> Self {
        Self {
            sums: !matches!(statistic, Statistic::Min | Statistic::Max),
            extremes: !matches!(statistic, Statistic::Sum | Statistic::Avg),
            squares: matches!(statistic, Statistic::ExtendedStats { .. }),
            numbers: Vec::new(),
        }
    }
}

impl Fold for Statistics {
    type State = Stats;

    fn start(&self) -> Stats {
        Stats::default()
    }

    fn add(&mut self, states: &mut [Stats], owners: Owners, values: &[u64], source: &Source) -> Result<usize> {
        source.numbers(values, &mut self.numbers);
        match owners {
            Owners::One(owner) => {
                let stats = &mut states[owner as usize];
                stats.count += values.len() as u64;
                if self.sums {
                    stats.sum.add_all(&self.numbers, |number| number);
                }
                if self.squares {
                    stats.squares.add_all(&self.numbers, |number| number * number);
                }
                if self.extremes {
                    stats.stretch_over(&self.numbers);
                }
            }
            Owners::Each(owners) => {
                for (&owner, &number) in owners.iter().zip(&self.numbers) {
                    let stats = &mut states[owner as usize];
                    stats.count += 1;
                    if self.sums {
                        stats.sum.add(number);
                    }
                    if self.squares {
                        stats.squares.add(number * number);
                    }
                    if self.extremes {
                        stats.stretch(number);
                    }
                }
            }
        }
        Ok(0)
    }

    fn partial(stats: &Stats) -> Partial {
        Partial::Stats(*stats)
    }
}

pub struct ValueCount;

impl Fold for ValueCount {
    type State = u64;

    fn start(&self) -> u64 {
        0
    }

    fn add(&mut self, counts: &mut [u64], owners: Owners, values: &[u64], _source: &Source) -> Result<usize> {
        match owners {
            Owners::One(owner) => counts[owner as usize] += values.len() as u64,
            Owners::Each(owners) => owners.iter().for_each(|&owner| counts[owner as usize] += 1),
        }
        Ok(0)
    }

    fn partial(&count: &u64) -> Partial {
        Partial::Stats(Stats { count, ..Stats::default() })
    }
}

pub struct Distributions {
    method: DistributionMethod,
    numbers: Vec<f64>,
}

impl Distributions {
    pub fn new(method: DistributionMethod) -> Self {
        Self { method, numbers: Vec::new() }
    }
}

impl Fold for Distributions {
    type State = Distribution;

    fn start(&self) -> Distribution {
        Distribution::new(self.method)
    }

    fn add(&mut self, states: &mut [Distribution], owners: Owners, values: &[u64], source: &Source) -> Result<usize> {
        source.numbers(values, &mut self.numbers);
        if matches!(self.method, DistributionMethod::Hdr { .. }) && self.numbers.iter().any(|&number| number < 0.0) {
            return Err(invalid("[hdr] takes no negative values. Use [tdigest] for this field"));
        }
        Ok(match owners {
            Owners::One(owner) => states[owner as usize].add(&self.numbers),
            Owners::Each(owners) => {
                owners.iter().zip(&self.numbers).map(|(&owner, &number)| states[owner as usize].add(&[number])).sum()
            }
        })
    }

    fn partial(distribution: &Distribution) -> Partial {
        Partial::Distribution(distribution.clone())
    }
}

pub struct WeightedAverage<'a> {
    context: Context<'a>,
    /// The values and then the weights, each with what was last read of it.
    fields: [(Source<'a>, Entries, Vec<f64>); 2],
    /// By owner: the sum of the weighted values, and that of the weights.
    sums: Vec<[Sum; 2]>,
}

impl<'a> WeightedAverage<'a> {
    pub fn new(value: &ValuesSource, weight: &ValuesSource, context: Context<'a>) -> Result<Self> {
        let open = |values| {
            Source::new(values, Wants::Numbers, context).map(|source| (source, Entries::default(), Vec::new()))
        };
        Ok(Self { context, fields: [open(value)?, open(weight)?], sums: Vec::new() })
    }
}

impl Collector for WeightedAverage<'_> {
    fn collect(&mut self, block: &Block) -> Result<()> {
        for (source, entries, numbers) in &mut self.fields {
            source.read(block, entries)?;
            source.numbers(&entries.values, numbers);
        }
        self.context.grow(&mut self.sums, block.owners.end(), Default::default)?;
        let mut add = |place: usize, value: f64, weight: f64| {
            let [weighted, weights] = &mut self.sums[block.owners.at(place) as usize];
            weighted.add(value * weight);
            weights.add(weight);
        };
        let [(_, values, numbers), (_, weights, factors)] = &mut self.fields;
        if values.layout == Layout::OneEach && weights.layout == Layout::OneEach {
            numbers.iter().zip(&*factors).enumerate().for_each(|(place, (&value, &weight))| add(place, value, weight));
            return Ok(());
        }
        values.list(block.docs.len());
        weights.list(block.docs.len());
        let (mut start, mut cursor) = (0, 0);
        for run in values.places.chunk_by(|a, b| a == b) {
            let place = run[0] as usize;
            match weights.of(place, &mut cursor) {
                [] => {}
                [_] => numbers[start..][..run.len()].iter().for_each(|&value| add(place, value, factors[cursor - 1])),
                _ => return Err(invalid("[weighted_avg] met a document with more than one weight")),
            }
            start += run.len();
        }
        Ok(())
    }

    fn partial(&mut self, owner: u32) -> Result<Partial> {
        Ok(self.sums.get(owner as usize).map_or(Partial::Empty, |sums| Partial::Means(sums.to_vec())))
    }
}
