//! Numbers the terms of a field across all of a shard's segments, so that they can be counted without being read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use skerry_engine::{FieldReader, Snapshot};
use skerry_model::ApiError;
use skerry_model::mapping::Field;
use xxhash_rust::xxh3::xxh3_64;

use crate::Result;

/// A term's ordinal is its place among the shard's terms, and one more that stands for a missing value.
pub struct Ordinals<'a> {
    readers: Vec<Option<&'a FieldReader>>,
    maps: Arc<Maps>,
    /// The missing value and its ordinal, unless some segment has it as a term.
    extra: Option<(u64, Vec<u8>)>,
}

/// Kept with the snapshot.
#[derive(Default)]
struct Maps {
    /// The place of each of a segment's terms. Empty for a segment that has all of them.
    by_segment: Vec<Vec<u32>>,
    count: u64,
}

/// The hash of the term at each place. Kept with the snapshot.
#[derive(Default)]
pub struct TermHashes(Vec<u64>);

impl<'a> Ordinals<'a> {
    pub fn new(field: Option<&Field>, snapshot: &'a Snapshot) -> Result<Self> {
        let Some(field) = field else { return Ok(Self { readers: Vec::new(), maps: Arc::default(), extra: None }) };
        let readers = snapshot.segments().iter().map(|segment| Ok(segment.field(field)?));
        let readers = readers.collect::<Result<Vec<_>>>()?;
        let maps = snapshot.derived(field, || Maps::build(&readers))?;
        Ok(Self { readers, maps, extra: None })
    }

    pub fn count(&self) -> u64 {
        self.maps.count + u64::from(self.extra.is_some())
    }

    /// Gives the missing value an ordinal.
    pub fn add_missing(&mut self, term: Vec<u8>) -> u64 {
        let (place, is_known) = self.search(&term);
        self.extra = (!is_known).then_some((place, term));
        place
    }

    /// The ordinal of the first term that is not less than this one.
    pub fn first_from(&self, term: &[u8]) -> u64 {
        self.search(term).0 + u64::from(self.extra.as_ref().is_some_and(|(_, missing)| **missing < *term))
    }

    /// How many of a segment's documents have each of its terms, if that is quicker to read than their values are.
    pub fn doc_freqs(&self, segment: usize, values: u32) -> Option<Vec<(u64, u64)>> {
        /// Reading a term costs about as much as counting this many values.
        const VALUES_PER_TERM: u64 = 4;
        let reader = (*self.readers.get(segment)?).filter(|it| it.term_count() * VALUES_PER_TERM <= values.into())?;
        let (mut terms, mut ordinals) = (reader.terms(Unbounded, Unbounded), Vec::from_iter(0..reader.term_count()));
        self.translate(segment, &mut ordinals);
        Some(ordinals.into_iter().zip(std::iter::from_fn(|| Some(terms.advance()?.doc_freq().into()))).collect())
    }

    /// The place that a term has or would have, and whether it has it.
    fn search(&self, term: &[u8]) -> (u64, bool) {
        let (mut place, mut is_known) = (self.maps.count, false);
        for (reader, map) in self.segments() {
            let own = reader.ordinals(Included(term), Included(term));
            if own.start < reader.term_count() {
                place = place.min(map.get(own.start as usize).map_or(own.start, |&place| place.into()));
            }
            is_known |= !own.is_empty();
        }
        (place, is_known)
    }

    fn segments(&self) -> impl Iterator<Item = (&'a FieldReader, &Vec<u32>)> {
        self.readers.iter().zip(&self.maps.by_segment).filter_map(|(reader, map)| Some(((*reader)?, map)))
    }

    /// Replaces a segment's own ordinals with the shard's.
    pub fn translate(&self, segment: usize, ordinals: &mut [u64]) {
        if let Some(map) = self.maps.by_segment.get(segment).filter(|map| !map.is_empty()) {
            ordinals.iter_mut().for_each(|ordinal| *ordinal = map[*ordinal as usize].into());
        }
        if let Some((extra, _)) = self.extra {
            ordinals.iter_mut().for_each(|ordinal| *ordinal += u64::from(*ordinal >= extra));
        }
    }

    /// The place of an ordinal's term, or else the missing value that it stands for.
    #[inline]
    fn place(&self, ordinal: u64) -> std::result::Result<u64, &[u8]> {
        match &self.extra {
            Some((extra, term)) if ordinal == *extra => Err(term),
            Some((extra, _)) => Ok(ordinal - u64::from(ordinal > *extra)),
            None => Ok(ordinal),
        }
    }

    /// The terms of ascending, distinct ordinals.
    pub fn terms(&self, ordinals: &[u64]) -> Result<Vec<Vec<u8>>> {
        let mut terms = vec![Vec::new(); ordinals.len()];
        let mut wanted = Vec::with_capacity(ordinals.len());
        for (index, &ordinal) in ordinals.iter().enumerate() {
            match self.place(ordinal) {
                Ok(place) => wanted.push((index, place)),
                Err(missing) => terms[index] = missing.to_vec(),
            }
        }
        for (reader, map) in self.segments().filter(|(reader, _)| reader.term_count() > 0) {
            let (mut indexes, mut own) = (Vec::new(), Vec::new());
            wanted.retain(|&(index, place)| {
                let found = if map.is_empty() { Ok(place as usize) } else { map.binary_search(&(place as u32)) };
                indexes.extend(found.map(|_| index));
                own.extend(found.map(|ordinal| ordinal as u64));
                found.is_err()
            });
            let mut indexes = indexes.into_iter();
            reader.terms_of_ordinals(&own, |term| indexes.next().map_or((), |index| terms[index] = term.to_vec()))?;
        }
        Ok(terms)
    }

    pub fn hashes(&self, field: Option<&Field>, snapshot: &Snapshot) -> Result<Arc<TermHashes>> {
        let Some(field) = field else { return Ok(Arc::default()) };
        snapshot.derived(field, || {
            let mut hashes = vec![0; self.maps.count as usize];
            for (reader, map) in self.segments() {
                let (mut cursor, mut own) = (reader.terms(Unbounded, Unbounded), 0);
                while cursor.advance().is_some() {
                    hashes[map.get(own).map_or(own, |&place| place as usize)] = xxh3_64(cursor.key());
                    own += 1;
                }
            }
            Ok(TermHashes(hashes))
        })
    }

    #[inline]
    pub fn hash(&self, ordinal: u64, hashes: &TermHashes) -> u64 {
        self.place(ordinal).map_or_else(xxh3_64, |place| hashes.0[place as usize])
    }
}

impl Maps {
    fn build(readers: &[Option<&FieldReader>]) -> std::result::Result<Self, ApiError> {
        let mut maps = Self { by_segment: vec![Vec::new(); readers.len()], count: 0 };
        let holders = readers.iter().enumerate().filter_map(|(segment, reader)| Some((segment, (*reader)?)));
        let holders: Vec<_> = holders.filter(|(_, reader)| reader.term_count() > 0).collect();
        if let [(_, only)] = holders[..] {
            return Ok(Self { count: only.term_count(), ..maps });
        }
        let (mut cursors, mut heads) = (Vec::new(), BinaryHeap::new());
        for (segment, reader) in holders {
            let mut cursor = reader.terms(Unbounded, Unbounded);
            heads.extend(cursor.advance().map(|_| Reverse((cursor.key().to_vec(), cursors.len()))));
            maps.by_segment[segment].reserve_exact(reader.term_count() as usize);
            cursors.push((segment, cursor));
        }
        let mut last = Vec::new();
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((term, index)) = &mut *head;
            let (segment, cursor) = &mut cursors[*index];
            if maps.count == 0 || *term != last {
                maps.count += 1;
                std::mem::swap(term, &mut last);
            }
            let place = u32::try_from(maps.count - 1).map_err(|_| crate::invalid("the field has too many terms"))?;
            maps.by_segment[*segment].push(place);
            match cursor.advance() {
                Some(_) => cursor.key().clone_into(term),
                None => drop(std::collections::binary_heap::PeekMut::pop(head)),
            }
        }
        maps.by_segment.iter_mut().filter(|map| map.len() as u64 == maps.count).for_each(|map| *map = Vec::new());
        Ok(maps)
    }
}
