//! Documents and their values, many at a time.

use skerry_query::{Doc, Window};

/// Some documents of one segment. They never descend, and each comes once for each of its owners. It is never empty.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub segment: usize,
    pub docs: &'a [Doc],
    pub owners: Owners<'a>,
    /// Whether each document is the one after the last.
    pub is_run: bool,
}

#[derive(Clone, Copy)]
pub enum Owners<'a> {
    One(u32),
    Each(&'a [u32]),
}

impl<'a> Block<'a> {
    pub fn new(segment: usize, docs: &'a [Doc], owners: Owners<'a>) -> Self {
        let block = Self::of_distinct(segment, docs, owners);
        Self { is_run: block.is_run && docs.is_sorted_by(|a, b| a < b), ..block }
    }

    pub fn of_distinct(segment: usize, docs: &'a [Doc], owners: Owners<'a>) -> Self {
        Self { segment, docs, owners, is_run: Window::filled_by(docs).is_some() }
    }
}

impl<'a> Owners<'a> {
    pub fn of(owners: &'a [u32]) -> Self {
        match owners {
            [first, rest @ ..] if rest.iter().all(|owner| owner == first) => Self::One(*first),
            _ => Self::Each(owners),
        }
    }

    #[inline]
    pub fn at(self, place: usize) -> u32 {
        match self {
            Self::One(owner) => owner,
            Self::Each(owners) => owners[place],
        }
    }

    /// The length of an array that has a place for each.
    pub fn end(self) -> usize {
        match self {
            Self::One(owner) => owner as usize + 1,
            Self::Each(owners) => owners.iter().fold(0, |most, &owner| owner.max(most)) as usize + 1,
        }
    }
}

/// The values or keys of a block's documents, in the order of the documents.
#[derive(Default)]
pub struct Entries {
    pub layout: Layout,
    pub values: Vec<u64>,
    /// For each value that is [listed](Layout::Listed), the place of its document in the block.
    pub places: Vec<u32>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Layout {
    /// There is one value, and every document has it.
    Shared,
    OneEach,
    #[default]
    Listed,
}

impl Entries {
    pub fn clear(&mut self) {
        self.layout = Layout::Listed;
        self.values.clear();
        self.places.clear();
    }

    #[inline]
    pub fn push(&mut self, place: usize, value: u64) {
        self.places.push(place as u32);
        self.values.push(value);
    }

    pub fn share(&mut self, value: u64) {
        self.clear();
        self.layout = Layout::Shared;
        self.values.push(value);
    }

    /// Gives each of so many documents its own copy of a shared value.
    pub fn unshare(&mut self, docs: usize) {
        if self.layout == Layout::Shared {
            self.values.resize(docs, self.values[0]);
            self.layout = Layout::OneEach;
        }
    }

    pub fn list(&mut self, docs: usize) {
        self.unshare(docs);
        if std::mem::take(&mut self.layout) == Layout::OneEach {
            self.places.clear();
            self.places.extend(0..docs as u32);
        }
    }

    /// Keeps the listed entries that pass a test of their place and value.
    pub fn retain(&mut self, mut keep: impl FnMut(u32, u64) -> bool) {
        let mut kept = 0;
        for index in 0..self.values.len() {
            let (place, value) = (self.places[index], self.values[index]);
            (self.places[kept], self.values[kept]) = (place, value);
            kept += usize::from(keep(place, value));
        }
        self.places.truncate(kept);
        self.values.truncate(kept);
    }

    /// Of one value for each document, drops those that equal this.
    pub fn drop_all(&mut self, unwanted: u64) {
        if self.values.contains(&unwanted) {
            self.list(self.values.len());
            self.retain(|_, value| value != unwanted);
        }
    }

    /// Leaves each document with ascending, distinct values.
    pub fn make_distinct(&mut self) {
        if self.layout != Layout::Listed || self.places.is_sorted_by(|a, b| a < b) {
            return;
        }
        let mut start = 0;
        for run in self.places.chunk_by(|a, b| a == b) {
            self.values[start..start + run.len()].sort_unstable();
            start += run.len();
        }
        let mut last = None;
        self.retain(|place, value| last.replace((place, value)) != Some((place, value)));
    }

    /// The owner of each value, unless that is shared.
    pub fn owners<'a>(&self, block: &Block<'a>, buffer: &'a mut Vec<u32>) -> Owners<'a> {
        match block.owners {
            Owners::Each(owners) if self.layout == Layout::Listed => {
                buffer.clear();
                buffer.extend(self.places.iter().map(|&place| owners[place as usize]));
                Owners::Each(buffer)
            }
            owners => owners,
        }
    }

    /// The listed values of the document at a place. `cursor` starts at 0, and places are asked for in order.
    #[inline]
    pub fn of(&self, place: usize, cursor: &mut usize) -> &[u64] {
        let start = *cursor + self.places[*cursor..].iter().take_while(|&&other| (other as usize) < place).count();
        *cursor = start + self.places[start..].iter().take_while(|&&other| other as usize == place).count();
        &self.values[start..*cursor]
    }
}

/// The places of the bits that are set in some words.
pub fn set_bits(words: &[u64]) -> impl Iterator<Item = u64> {
    words.iter().zip((0..).step_by(64)).flat_map(|(&word, base): (_, u64)| {
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(move |rest| base + u64::from(rest.trailing_zeros()))
    })
}
