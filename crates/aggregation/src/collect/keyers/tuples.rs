//! Keys from several fields at once. A document has one for each combination of its values.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use indexmap::IndexSet;
use skerry_dsl::{Composite, CompositeSource, Order};
use skerry_query::Doc;

use super::{Keyer, ValueKeyer, decode_any};
use crate::collect::Context;
use crate::collect::block::{Block, Entries, Layout, Owners};
use crate::key::Key;
use crate::{Result, invalid};

/// How many combinations of values one document may have.
const MAX_COMBINATIONS: usize = 1 << 20;
const RECENT_SLOT_BITS: u32 = 11;
/// The rank of a missing value that sorts first. Its negative sorts last.
const MISSING_FIRST: i128 = -(1 << 100);

/// Where a key comes in a field's order: twice the key, or the negative of that if the field descends.
type Rank = i128;

struct Part<'a> {
    keyer: ValueKeyer<'a>,
    sign: i128,
    /// Absent if documents without a value are left out.
    missing: Option<Rank>,
    keys: Entries,
}

impl Part<'_> {
    #[inline]
    fn rank(&self, key: u64) -> Rank {
        self.sign * 2 * i128::from(key)
    }

    fn keys_within(&self, ranks: &RangeInclusive<Rank>) -> RangeInclusive<u64> {
        let (from, to) = (*ranks.start(), *ranks.end());
        let (from, to) = if self.sign > 0 { (from, to) } else { (-to, -from) };
        let (first, last) = (((from + 1) >> 1).max(0), (to >> 1).min(u64::MAX.into()));
        if first <= last { first as u64..=last as u64 } else { RangeInclusive::new(1, 0) }
    }
}

struct Parts<'a>(Vec<Part<'a>>, Recent);

/// The keys that some combinations were given, by their packed parts. Most documents repeat a recent combination.
#[derive(Default)]
struct Recent {
    slots: Vec<(u64, Option<u32>)>,
    packed: Vec<u64>,
}

impl Parts<'_> {
    fn key_count(&self) -> u64 {
        self.0.iter().map(|part| part.keyer.key_count()).fold(1, u64::saturating_mul)
    }

    /// Passes on the key, if any, of each combination of each document, with the document's place. `key_of` may be
    /// spared a combination that it has seen.
    fn for_each(
        &mut self,
        block: &Block,
        mut key_of: impl FnMut(&[Rank]) -> Result<Option<u32>>,
        mut each: impl FnMut(usize, u32) -> Result<()>,
    ) -> Result<()> {
        for part in &mut self.0 {
            part.keyer.keys(block, &mut part.keys)?;
            part.keys.unshare(block.docs.len());
        }
        let mut tuple = vec![0; self.0.len()];
        if self.key_count() < u64::MAX && self.0.iter().all(|part| part.keys.layout == Layout::OneEach) {
            let Recent { slots, packed } = &mut self.1;
            slots.resize(1 << RECENT_SLOT_BITS, (u64::MAX, None));
            packed.clear();
            packed.resize(block.docs.len(), 0);
            for Part { keyer, keys, .. } in &self.0 {
                let count = keyer.key_count();
                packed.iter_mut().zip(&keys.values).for_each(|(packed, key)| *packed = *packed * count + key);
            }
            return packed.iter().enumerate().try_for_each(|(place, &packed)| {
                let slot = &mut slots[(packed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_SLOT_BITS)) as usize];
                if slot.0 != packed {
                    tuple.iter_mut().zip(&self.0).for_each(|(rank, part)| *rank = part.rank(part.keys.values[place]));
                    *slot = (packed, key_of(&tuple)?);
                }
                slot.1.map_or(Ok(()), |key| each(place, key))
            });
        }
        self.0.iter_mut().for_each(|part| part.keys.list(block.docs.len()));
        let (mut cursors, mut choices) = (vec![0; self.0.len()], Vec::new());
        for place in 0..block.docs.len() {
            choices.clear();
            choices.extend(self.0.iter().zip(&mut cursors).map(|(part, cursor)| (part, part.keys.of(place, cursor))));
            let counts = choices.iter().map(|(part, keys)| keys.len().max(part.missing.is_some().into()));
            let combinations = counts.fold(1, usize::saturating_mul);
            if combinations > MAX_COMBINATIONS {
                return Err(invalid(format!(
                    "a document has more than [{MAX_COMBINATIONS}] combinations of these fields"
                )));
            }
            for mut combination in 0..combinations {
                for (rank, (part, keys)) in tuple.iter_mut().zip(&choices) {
                    *rank = match keys {
                        [] => part.missing.unwrap_or_default(),
                        [only] => part.rank(*only),
                        _ => part.rank(keys[combination % keys.len()]),
                    };
                    if keys.len() > 1 {
                        combination /= keys.len();
                    }
                }
                key_of(&tuple)?.map_or(Ok(()), |key| each(place, key))?;
            }
        }
        Ok(())
    }

    fn decode<'t>(&self, tuples: impl Iterator<Item = &'t [Rank]> + Clone) -> Result<Vec<Key>> {
        let mut lists: Vec<Vec<Key>> = tuples.clone().map(|_| Vec::with_capacity(self.0.len())).collect();
        for (index, part) in self.0.iter().enumerate() {
            let keys = tuples.clone().map(|tuple| tuple[index]);
            let keys = keys.map(|rank| (Some(rank) != part.missing).then(|| (rank * part.sign / 2) as u64));
            let mut decoded = decode_any(&part.keyer, keys.clone().flatten())?.into_iter();
            for (list, key) in lists.iter_mut().zip(keys) {
                list.push(key.and_then(|_| decoded.next()).unwrap_or(Key::Null));
            }
        }
        Ok(lists.into_iter().map(Key::List).collect())
    }
}

/// `multi_terms`. Combinations are numbered as they first come.
pub struct MultiTerms<'a> {
    context: Context<'a>,
    parts: Parts<'a>,
    seen: IndexSet<Box<[Rank]>, foldhash::fast::RandomState>,
}

impl<'a> MultiTerms<'a> {
    pub fn new(keyers: Vec<ValueKeyer<'a>>, context: Context<'a>) -> Self {
        let part = |keyer| Part { keyer, sign: 1, missing: None, keys: Entries::default() };
        Self {
            context,
            parts: Parts(keyers.into_iter().map(part).collect(), Recent::default()),
            seen: IndexSet::default(),
        }
    }
}

impl Keyer for MultiTerms<'_> {
    fn keys(&mut self, block: &Block, out: &mut Entries) -> Result<()> {
        out.clear();
        let key_of = |tuple: &[Rank]| {
            let key = match self.seen.get_index_of(tuple) {
                Some(key) => key,
                None => self.context.spend(size_of_val(tuple) + 64).map(|()| self.seen.insert_full(tuple.into()).0)?,
            };
            Ok(Some(key as u32))
        };
        self.parts.for_each(block, key_of, |place, key| {
            out.push(place, key.into());
            self.context.afford_entries(out.values.len())
        })
    }

    fn key_count(&self) -> u64 {
        self.parts.key_count()
    }

    fn decode(&self, keys: &[u64]) -> Result<Vec<Key>> {
        self.parts.decode(keys.iter().map(|&key| &*self.seen[key as usize]))
    }

    fn compare(&self, a: u64, b: u64) -> Ordering {
        self.seen[a as usize].cmp(&self.seen[b as usize])
    }
}

/// `composite`. The survey finds the page's combinations, so that memory depends on its size alone.
pub struct CompositePage<'a> {
    context: Context<'a>,
    parts: Parts<'a>,
    after: Option<Vec<Rank>>,
    size: usize,
    best: BTreeSet<Box<[Rank]>>,
    /// The same in order, once the survey ends. The key of each is its place.
    page: Vec<Box<[Rank]>>,
    /// The documents whose first field is within reach of the page, and their places.
    docs: Vec<Doc>,
    places: Vec<u32>,
}

impl<'a> CompositePage<'a> {
    pub fn new(request: &Composite, keyers: Vec<ValueKeyer<'a>>, context: Context<'a>) -> Result<Self> {
        let missing_rank =
            |source: &CompositeSource| if source.is_missing_first { MISSING_FIRST } else { -MISSING_FIRST };
        let part = |(keyer, source): (_, &CompositeSource)| Part {
            keyer,
            sign: if source.order == Order::Ascending { 1 } else { -1 },
            missing: source.missing_bucket.then(|| missing_rank(source)),
            keys: Entries::default(),
        };
        let parts: Vec<_> = keyers.into_iter().zip(&request.sources).map(part).collect();
        let rank = |(part, value): (&Part, &serde_json::Value)| match part.missing {
            _ if !value.is_null() => {
                Ok(part.sign * if part.keyer.source.shape.encoding.is_some() { part.keyer.locate(value)? } else { 0 })
            }
            Some(missing) => Ok(missing),
            None => Err(invalid("[after] can have a null only for a source with [missing_bucket]")),
        };
        let after = request.after.as_ref().map(|after| parts.iter().zip(after).map(rank).collect()).transpose()?;
        let (best, page, docs, places) = Default::default();
        Ok(Self {
            context,
            parts: Parts(parts, Recent::default()),
            after,
            size: request.size as usize,
            best,
            page,
            docs,
            places,
        })
    }

    /// Finds the documents whose first field lies between `after` and a last rank, which rules most out cheaply.
    fn narrow(&mut self, block: &Block, last: Option<Rank>) -> Result<()> {
        let reach = self.after.as_ref().map_or(MISSING_FIRST, |after| after[0])..=last.unwrap_or(-MISSING_FIRST);
        let first = &mut self.parts.0[0];
        first.keyer.keys(block, &mut first.keys)?;
        let wanted = first.keys_within(&reach);
        let is_within = |key: &u64| (wanted.start() <= key) & (key <= wanted.end());
        let (keys, places) = (&first.keys, 0..block.docs.len() as u32);
        self.places.clear();
        match keys.layout {
            Layout::Shared if is_within(&keys.values[0]) => self.places.extend(places),
            Layout::Shared => {}
            Layout::OneEach => {
                self.places.resize(keys.values.len(), 0);
                let kept = places.zip(&keys.values).fold(0, |kept, (place, key)| {
                    self.places[kept] = place;
                    kept + usize::from(is_within(key))
                });
                self.places.truncate(kept);
            }
            Layout::Listed => {
                let (mut cursor, takes_missing) = (0, first.missing.is_some_and(|missing| reach.contains(&missing)));
                self.places.extend(places.filter(|&place| match keys.of(place as usize, &mut cursor) {
                    [] => takes_missing,
                    keys => keys.iter().any(is_within),
                }));
            }
        }
        self.docs.clear();
        self.docs.extend(self.places.iter().map(|&place| block.docs[place as usize]));
        Ok(())
    }
}

impl Keyer for CompositePage<'_> {
    fn needs_survey(&self) -> bool {
        true
    }

    fn survey(&mut self, block: &Block) -> Result<()> {
        self.narrow(block, self.best.last().filter(|_| self.best.len() == self.size).map(|last| last[0]))?;
        if self.docs.is_empty() {
            return Ok(());
        }
        // A combination that has once been offered is either on the page or will never be.
        let offer = |tuple: &[Rank]| {
            let is_full = self.best.len() == self.size;
            let is_late = is_full && self.best.last().is_some_and(|last| *tuple >= **last);
            if is_late || self.after.as_ref().is_some_and(|after| *tuple <= **after) || self.best.contains(tuple) {
                return Ok(None);
            }
            let mut room = if is_full { self.best.pop_last() } else { None }.unwrap_or_else(|| tuple.into());
            room.copy_from_slice(tuple);
            self.best.insert(room);
            self.context.spend(if is_full { 0 } else { size_of_val(tuple) + 64 }).map(|()| None)
        };
        self.parts.for_each(&Block::new(block.segment, &self.docs, Owners::One(0)), offer, |_, _| Ok(()))
    }

    fn finish_survey(&mut self) {
        self.page = std::mem::take(&mut self.best).into_iter().collect();
        self.parts.1 = Recent::default();
    }

    fn keys(&mut self, block: &Block, out: &mut Entries) -> Result<()> {
        out.clear();
        let Some(last) = self.page.last().map(|last| last[0]) else { return Ok(()) };
        self.narrow(block, Some(last))?;
        if self.docs.is_empty() {
            return Ok(());
        }
        let key_of = |tuple: &[Rank]| Ok(self.page.binary_search_by(|it| (**it).cmp(tuple)).ok().map(|key| key as u32));
        self.parts.for_each(&Block::new(block.segment, &self.docs, Owners::One(0)), key_of, |index, key| {
            out.push(self.places[index] as usize, key.into());
            self.context.afford_entries(out.values.len())
        })
    }

    fn key_count(&self) -> u64 {
        self.size as u64
    }

    fn decode(&self, keys: &[u64]) -> Result<Vec<Key>> {
        self.parts.decode(keys.iter().map(|&key| &*self.page[key as usize]))
    }
}
