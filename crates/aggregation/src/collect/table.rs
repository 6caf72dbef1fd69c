//! Gives a number to each bucket, which is an owner and a key, and counts its documents.

use foldhash::HashMap;

use super::Context;
use super::block::Owners;
use crate::Result;

/// What a hashed bucket takes in the map and the list, with their spare capacity.
const HASHED_BUCKET_BYTES: usize = 64;

/// The first owners have a row with a number for every possible key. The buckets of the others are hashed, and take
/// the numbers after those.
pub struct Table<'a> {
    context: Context<'a>,
    key_count: u64,
    dense_owners: u32,
    pub counts: Vec<u64>,
    hashed: HashMap<(u32, u64), u32>,
    /// The hashed buckets, sorted by owner when counting ends.
    listed: Vec<(u32, Slot)>,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub number: u32,
    pub key: u64,
}

impl<'a> Table<'a> {
    /// Keys are below `key_count`, unless that is the greatest number. Rows take up to `dense_slots` numbers.
    pub fn new(key_count: u64, dense_slots: usize, context: Context<'a>) -> Self {
        let dense_owners = (dense_slots as u64 / key_count.max(1)) as u32;
        Self { context, key_count, dense_owners, counts: Vec::new(), hashed: HashMap::default(), listed: Vec::new() }
    }

    fn row(&self, owner: u32) -> usize {
        owner as usize * self.key_count as usize
    }

    fn make_rows(&mut self, owners: u32) -> Result<()> {
        let len = self.row(owners);
        self.context.grow(&mut self.counts, len, || 0)
    }

    #[inline]
    pub fn number(&mut self, owner: u32, key: u64) -> Result<u32> {
        if owner < self.dense_owners {
            self.make_rows(owner + 1)?;
            return Ok((self.row(owner) + key as usize) as u32);
        }
        match self.hashed.get(&(owner, key)) {
            Some(&number) => Ok(number),
            None => self.add_hashed(owner, key),
        }
    }

    fn add_hashed(&mut self, owner: u32, key: u64) -> Result<u32> {
        self.make_rows(self.dense_owners)?;
        self.context.spend(HASHED_BUCKET_BYTES)?;
        let number = self.counts.len() as u32;
        self.counts.push(0);
        self.hashed.insert((owner, key), number);
        self.listed.push((owner, Slot { number, key }));
        Ok(number)
    }

    /// Replaces `out` with the number of each key's bucket.
    pub fn numbers(&mut self, owners: Owners, keys: &[u64], out: &mut Vec<u32>) -> Result<()> {
        out.clear();
        let end = owners.end() as u32;
        if end <= self.dense_owners {
            self.make_rows(end)?;
            let width = self.key_count as u32;
            match owners {
                Owners::One(owner) => out.extend(keys.iter().map(|&key| owner * width + key as u32)),
                Owners::Each(owners) => {
                    out.extend(owners.iter().zip(keys).map(|(&owner, &key)| owner * width + key as u32))
                }
            }
            return Ok(());
        }
        let mut last = None;
        for (place, &key) in keys.iter().enumerate() {
            let bucket = (owners.at(place), key);
            let number = match last {
                Some((same, number)) if same == bucket => number,
                _ => self.number(bucket.0, key)?,
            };
            last = Some((bucket, number));
            out.push(number);
        }
        Ok(())
    }

    pub fn finish_counting(&mut self) {
        self.listed.sort_by_key(|&(owner, _)| owner);
    }

    /// An owner's buckets that have documents, with their counts.
    pub fn filled(&self, owner: u32) -> impl Iterator<Item = (Slot, u64)> {
        let start = if owner < self.dense_owners { self.row(owner) } else { self.counts.len() };
        let row = self.counts.get(start..).unwrap_or_default().iter().take(self.key_count as usize).enumerate();
        let dense = row.map(move |(key, &count)| (Slot { number: (start + key) as u32, key: key as u64 }, count));
        let listed = self.listed[self.listed.partition_point(|&(other, _)| other < owner)..].iter();
        let hashed = listed.take_while(move |&&(other, _)| other == owner);
        dense.chain(hashed.map(|&(_, slot)| (slot, self.counts[slot.number as usize]))).filter(|&(_, count)| count > 0)
    }
}
