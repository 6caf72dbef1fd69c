//! Counts distinct values. Where the possible ones are few, each is marked with a bit and hashed only at the end.

use std::sync::Arc;

use skerry_dsl::ValuesSource;

use crate::Result;
use crate::collect::block::{Block, Entries, Owners, set_bits};
use crate::collect::ordinals::TermHashes;
use crate::collect::source::{Source, Wants};
use crate::collect::{Built, Collector, Context};
use crate::partial::{Partial, Shape};
use crate::sketch::Distinct;

/// The marks are scanned at the end, so there may be only a word of them for each match.
const MIN_MARK_WORDS: usize = 1 << 10;
const MAX_MARK_WORDS: usize = 1 << 21;

pub struct Cardinality<'a> {
    context: Context<'a>,
    source: Source<'a>,
    hashes: Arc<TermHashes>,
    threshold: u32,
    least: u64,
    row_words: usize,
    /// This many owners have a row of marks, and the others a set.
    marked_owners: usize,
    marks: Vec<u64>,
    sets: Vec<Distinct>,
    entries: Entries,
    owners: Vec<u32>,
}

impl<'a> Cardinality<'a> {
    pub fn build(values: &ValuesSource, threshold: u32, context: Context<'a>) -> Result<Built<'a>> {
        let source = Source::new(values, Wants::Identities, context)?;
        let (least, most) = source.bounds().into_inner();
        let row_words = ((most - least) / 64) as usize + 1;
        let marked_owners = context.matches.count().clamp(MIN_MARK_WORDS, MAX_MARK_WORDS) / row_words;
        let (hashes, shape) = (source.term_hashes()?, Shape::of(source.shape.clone()));
        let (marks, sets, entries, owners) = Default::default();
        let collector =
            Self { context, source, hashes, threshold, least, row_words, marked_owners, marks, sets, entries, owners };
        Ok((Box::new(collector), shape))
    }
}

impl Collector for Cardinality<'_> {
    fn collect(&mut self, block: &Block) -> Result<()> {
        self.source.read(block, &mut self.entries)?;
        let end = block.owners.end();
        self.context.grow(&mut self.marks, end.min(self.marked_owners) * self.row_words, || 0)?;
        self.context.grow(&mut self.sets, end.saturating_sub(self.marked_owners), || Distinct::new(self.threshold))?;
        let (owners, least) = (self.entries.owners(block, &mut self.owners), self.least);
        let mark = |row: &mut [u64], value: u64| row[((value - least) / 64) as usize] |= 1 << ((value - least) % 64);
        if let Owners::One(owner) = owners
            && end <= self.marked_owners
        {
            let row = &mut self.marks[owner as usize * self.row_words..];
            self.entries.values.iter().for_each(|&value| mark(row, value));
            return Ok(());
        }
        let mut growth = 0;
        for (place, &value) in self.entries.values.iter().enumerate() {
            let owner = owners.at(place) as usize;
            match owner.checked_sub(self.marked_owners) {
                None => mark(&mut self.marks[owner * self.row_words..], value),
                Some(set) => growth += self.sets[set].add(self.source.identity(value, &self.hashes)),
            }
        }
        self.context.spend(growth)
    }

    fn partial(&mut self, owner: u32) -> Result<Partial> {
        if let Some(set) = (owner as usize).checked_sub(self.marked_owners) {
            return Ok(self.sets.get(set).cloned().map_or(Partial::Empty, Partial::Distinct));
        }
        let Some(row) = self.marks.chunks(self.row_words).nth(owner as usize) else { return Ok(Partial::Empty) };
        let count = row.iter().map(|word| word.count_ones() as usize).sum();
        let hashes = set_bits(row).map(|place| self.source.identity(self.least + place, &self.hashes));
        Ok(Partial::Distinct(Distinct::of(hashes, count, self.threshold)))
    }
}
