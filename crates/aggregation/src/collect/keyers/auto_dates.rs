//! `auto_date_histogram`: each owner's dates are rounded by a unit that suits their span.

use skerry_dsl::CalendarUnit;
use skerry_model::dates::Zone;
use skerry_model::mapping::{decode_i64, encode_i64};

use super::Keyer;
use crate::Result;
use crate::collect::Context;
use crate::collect::block::{Block, Entries, Owners};
use crate::collect::source::Source;
use crate::key::Key;
use crate::rounding::{AUTO_UNITS, AutoUnit, Rounder};

pub struct AutoDates<'a> {
    context: Context<'a>,
    source: Source<'a>,
    buckets: u32,
    minimum: CalendarUnit,
    /// One for each unit.
    rounders: Vec<Rounder>,
    /// By owner: its first and last date, and then the unit for those.
    spans: Vec<[u64; 2]>,
    units: Vec<u8>,
    entries: Entries,
    owners: Vec<u32>,
}

impl<'a> AutoDates<'a> {
    pub fn new(source: Source<'a>, zone: &Zone, buckets: u32, minimum: CalendarUnit, context: Context<'a>) -> Self {
        let rounders = AUTO_UNITS.iter().map(|unit| Rounder::new(unit.rounding(zone))).collect();
        let (spans, units, entries, owners) = Default::default();
        Self { context, source, buckets, minimum, rounders, spans, units, entries, owners }
    }
}

impl Keyer for AutoDates<'_> {
    fn needs_survey(&self) -> bool {
        true
    }

    fn survey(&mut self, block: &Block) -> Result<()> {
        match self.source.exact_bounds(block).filter(|_| matches!(block.owners, Owners::One(_))) {
            Some(ends) => ends[..].clone_into(&mut self.entries.values),
            None => self.source.read(block, &mut self.entries)?,
        }
        self.source.make_instants(&mut self.entries.values);
        self.context.grow(&mut self.spans, block.owners.end(), || [u64::MAX, 0])?;
        let owners = self.entries.owners(block, &mut self.owners);
        for (place, &date) in self.entries.values.iter().enumerate() {
            let span = &mut self.spans[owners.at(place) as usize];
            *span = [span[0].min(date), span[1].max(date)];
        }
        Ok(())
    }

    fn finish_survey(&mut self) {
        let length = |[first, last]: [u64; 2]| i64::try_from(last.saturating_sub(first)).unwrap_or(i64::MAX);
        self.units =
            self.spans.iter().map(|&span| AutoUnit::for_span(length(span), self.buckets, self.minimum) as u8).collect();
    }

    fn keys(&mut self, block: &Block, out: &mut Entries) -> Result<()> {
        let unit_of = |owner: u32| self.units.get(owner as usize).map_or(AUTO_UNITS.len() - 1, |&unit| unit.into());
        if let (Owners::One(owner), Some(mut ends)) = (block.owners, self.source.block_bounds(block)) {
            self.source.make_instants(&mut ends);
            let [first, last] = ends.map(|end| self.rounders[unit_of(owner)].start(decode_i64(end)));
            if first == last {
                out.share(encode_i64(first));
                return Ok(());
            }
        }
        self.source.read(block, out)?;
        self.source.make_instants(&mut out.values);
        let owners = out.owners(block, &mut self.owners);
        for (place, date) in out.values.iter_mut().enumerate() {
            *date = encode_i64(self.rounders[unit_of(owners.at(place))].start(decode_i64(*date)));
        }
        out.make_distinct();
        Ok(())
    }

    fn key_count(&self) -> u64 {
        u64::MAX
    }

    fn decode(&self, keys: &[u64]) -> Result<Vec<Key>> {
        Ok(keys.iter().map(|&key| Key::Long(decode_i64(key))).collect())
    }

    fn auto_unit(&self, owner: u32) -> usize {
        self.units.get(owner as usize).map_or(0, |&unit| unit.into())
    }
}
