//! Buckets that hold the documents that pass a test.

use skerry_dsl::Query;
use skerry_query::{Doc, Matches, NO_MATCH, Plan};

use super::Keyer;
use crate::Result;
use crate::collect::Context;
use crate::collect::block::{Block, Entries, Layout};
use crate::collect::source::Source;

/// The key of a filter is its place.
pub struct Filters<'a> {
    context: Context<'a>,
    plans: Vec<Plan<'a>>,
    extra: Extra,
    /// The segment that was last seen, and each filter's matches in it.
    open: Option<usize>,
    matches: Vec<Option<Matches<'a>>>,
    distinct: Vec<Doc>,
    scores: Vec<f32>,
    /// For each 64 filters, a word for each distinct document with a bit for each of them.
    passed: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extra {
    None,
    /// One more key, for the documents that pass no filter.
    Other,
    /// Of n filters, the pair i and j has the key i * n + j, and a filter alone is a pair with itself.
    Pairs,
}

impl<'a> Filters<'a> {
    pub fn new(queries: impl Iterator<Item = &'a Query>, extra: Extra, context: Context<'a>) -> Result<Self> {
        let plans = queries.map(|query| Plan::within(context.path, query, &context.shard, false));
        let (matches, distinct, scores, passed) = Default::default();
        Ok(Self { context, plans: plans.collect::<Result<_>>()?, extra, open: None, matches, distinct, scores, passed })
    }

    fn test(&mut self, block: &Block, row_words: usize) -> Result<()> {
        if self.open != Some(block.segment) {
            self.matches = self.plans.iter().map(|plan| plan.matches(block.segment)).collect::<Result<_>>()?;
            self.open = Some(block.segment);
        }
        block.docs.clone_into(&mut self.distinct);
        self.distinct.dedup();
        self.passed.clear();
        self.passed.resize(self.distinct.len() * row_words, 0);
        for (filter, matches) in self.matches.iter_mut().enumerate() {
            let Some(matches) = matches else { continue };
            matches.probe(&self.distinct, &mut self.scores);
            for (word, &score) in self.passed[filter / 64 * self.distinct.len()..].iter_mut().zip(&self.scores) {
                *word |= u64::from(score != NO_MATCH) << (filter % 64);
            }
        }
        Ok(())
    }
}

impl Keyer for Filters<'_> {
    fn keys(&mut self, block: &Block, out: &mut Entries) -> Result<()> {
        let count = self.plans.len() as u64;
        let row_words = self.plans.len().div_ceil(64);
        self.test(block, row_words)?;
        let is_apart = || self.passed.iter().fold(0, |extra, passed| extra | passed & passed.wrapping_sub(1)) == 0;
        if row_words == 1 && self.extra != Extra::Pairs && self.distinct.len() == block.docs.len() && is_apart() {
            // No document passes two filters, so no branch need depend on the outcome.
            out.values.clear();
            out.values.extend(self.passed.iter().map(|passed| count.min(passed.trailing_zeros().into())));
            out.layout = Layout::OneEach;
            if self.extra != Extra::Other {
                out.drop_all(count);
            }
            return Ok(());
        }
        let (mut row, mut filters) = (0, Vec::new());
        out.clear();
        for (place, &doc) in block.docs.iter().enumerate() {
            row += usize::from(self.distinct[row] != doc);
            filters.clear();
            for word in 0..row_words {
                let mut passed = self.passed[word * self.distinct.len() + row];
                while passed != 0 {
                    filters.push(word as u64 * 64 + u64::from(passed.trailing_zeros()));
                    passed &= passed - 1;
                }
            }
            match self.extra {
                Extra::Other if filters.is_empty() => out.push(place, count),
                Extra::Pairs => (filters.iter().enumerate())
                    .for_each(|(index, a)| filters[index..].iter().for_each(|b| out.push(place, a * count + b))),
                _ => filters.iter().for_each(|&filter| out.push(place, filter)),
            }
            self.context.afford_entries(out.values.len())?;
        }
        Ok(())
    }

    fn key_count(&self) -> u64 {
        let count = self.plans.len() as u64;
        match self.extra {
            Extra::None => count,
            Extra::Other => count + 1,
            Extra::Pairs => count * count,
        }
    }
}

pub struct Missing<'a> {
    source: Source<'a>,
    values: Entries,
}

impl<'a> Missing<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self { source, values: Entries::default() }
    }
}

impl Keyer for Missing<'_> {
    fn keys(&mut self, block: &Block, out: &mut Entries) -> Result<()> {
        out.clear();
        if self.source.block_bounds(block).is_some() {
            return Ok(());
        }
        self.source.read(block, &mut self.values)?;
        if self.values.layout == Layout::Listed {
            let mut cursor = 0;
            (0..block.docs.len())
                .filter(|&place| self.values.of(place, &mut cursor).is_empty())
                .for_each(|place| out.push(place, 0));
        }
        Ok(())
    }
}

pub struct Everything;

impl Keyer for Everything {
    fn keys(&mut self, _block: &Block, out: &mut Entries) -> Result<()> {
        out.share(0);
        Ok(())
    }
}
