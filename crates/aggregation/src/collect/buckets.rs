//! The collector behind every bucket aggregation: it counts what a keyer finds, and hands the documents on.

use foldhash::HashMap;
use skerry_dsl::{Aggregation, Metric};
use skerry_engine::{Column, metadata};
use skerry_query::Doc;

use super::block::{Block, Entries, Layout, Owners};
use super::keyers::Keyer;
use super::selection::{Chosen, Selection, Tally};
use super::table::Table;
use super::{Collector, Context, MetricAt, Progress};
use crate::Result;
use crate::key::Key;
use crate::partial::{Partial, PartialBucket, PartialBuckets};

const MAX_BLOCK_DOCS: usize = 2048;
/// Rows of counts are scanned when a pass ends, so there may be only so many for each match.
const DENSE_SLOTS_PER_MATCH: usize = 8;
const MIN_DENSE_SLOTS: usize = 1 << 10;
const MAX_DENSE_SLOTS: usize = 1 << 22;
/// Sub-aggregations keep some state for every number, used or not.
const MAX_DENSE_SLOTS_WITH_CHILDREN: usize = 1 << 15;
/// Up to this many keys, a second pass costs more than the work that it saves.
const MAX_KEYS_IN_ONE_PASS: u64 = 128;
const DROPPED: u32 = u32::MAX;

pub struct Buckets<'a> {
    context: Context<'a>,
    keyer: Box<dyn Keyer + 'a>,
    selection: Selection<'a>,
    table: Table<'a>,
    children: Vec<Child<'a>>,
    phase: Phase,
    /// By segment: how many documents each stands for, where any has a `_doc_count`.
    weights: Vec<Option<&'a Column>>,
    /// The buckets that the shard sends, and which of them are each owner's.
    chosen: Vec<(Chosen, Key)>,
    tallies: HashMap<u32, Tally>,
    /// The place in `chosen` of each number in the table.
    places: Vec<u32>,
    scratch: Scratch,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Surveying,
    Counting,
    /// The buckets are chosen, and passes serve only what is within them.
    Descending,
}

pub struct Child<'a> {
    pub collector: Box<dyn Collector + 'a>,
    /// It starts once the buckets are chosen, and its owners are their places rather than their numbers.
    is_deferred: bool,
    is_done: bool,
}

#[derive(Default)]
struct Scratch {
    keys: Entries,
    owners: Vec<u32>,
    numbers: Vec<u32>,
    docs: Vec<Doc>,
    places: Vec<u32>,
}

impl<'a> Buckets<'a> {
    pub fn new(
        keyer: Box<dyn Keyer + 'a>,
        selection: Selection<'a>,
        children: impl Iterator<Item = (&'a Aggregation, Box<dyn Collector + 'a>)>,
        context: Context<'a>,
    ) -> Result<Self> {
        let key_count = keyer.key_count();
        let child = |(place, (aggregation, collector)): (usize, (&Aggregation, _))| {
            let is_costly = aggregation.any(&|within| matches!(within.metric(), Some(Metric::TopHits(_))));
            let drops_many = |kept: u64| key_count > if is_costly { kept } else { MAX_KEYS_IN_ONE_PASS.max(2 * kept) };
            let is_deferred = selection.limit().is_some_and(drops_many) && !selection.reads(place);
            Child { collector, is_deferred, is_done: false }
        };
        let children: Vec<_> = children.enumerate().map(child).collect();
        let counts_alone = children.iter().all(|child| child.is_deferred);
        let most = if counts_alone { MAX_DENSE_SLOTS } else { MAX_DENSE_SLOTS_WITH_CHILDREN };
        let per_match = if counts_alone { DENSE_SLOTS_PER_MATCH } else { 1 };
        let dense_slots = (context.matches.count() * per_match).clamp(MIN_DENSE_SLOTS, most);
        let weights = context.shard.snapshot.segments().iter().map(|segment| Ok(segment.column(metadata::DOC_COUNT)?));
        Ok(Self {
            context,
            phase: if keyer.needs_survey() { Phase::Surveying } else { Phase::Counting },
            keyer,
            selection,
            table: Table::new(key_count, dense_slots, context),
            children,
            weights: weights.collect::<Result<_>>()?,
            chosen: Vec::new(),
            tallies: HashMap::default(),
            places: Vec::new(),
            scratch: Scratch::default(),
        })
    }

    /// Hands a block whose owners are numbers in the table to the children that are at work.
    fn hand_on(children: &mut [Child], deferred: bool, block: &Block) -> Result<()> {
        let mut working = children.iter_mut().filter(|child| child.is_deferred == deferred && !child.is_done);
        working.try_for_each(|child| child.collector.collect(block))
    }

    /// All of a block falls into one bucket.
    fn collect_together(&mut self, block: &Block, owner: u32, key: u64) -> Result<()> {
        let number = self.table.number(owner, key)?;
        if self.phase == Phase::Counting {
            self.table.counts[number as usize] += block.docs.len() as u64;
        } else if let Some(&place) = self.places.get(number as usize).filter(|&&place| place != DROPPED) {
            Self::hand_on(&mut self.children, true, &Block { owners: Owners::One(place), ..*block })?;
        } else {
            return Ok(());
        }
        Self::hand_on(&mut self.children, false, &Block { owners: Owners::One(number), ..*block })
    }

    fn collect_apart(&mut self, block: &Block) -> Result<()> {
        let Scratch { keys, owners, numbers, docs, places } = &mut self.scratch;
        keys.unshare(block.docs.len());
        self.table.numbers(keys.owners(block, owners), &keys.values, numbers)?;
        let weights = self.weights[block.segment].filter(|_| self.phase == Phase::Counting);
        let is_counting = self.phase == Phase::Counting;
        if is_counting && weights.is_none() {
            let counts = &mut self.table.counts[..];
            numbers.iter().for_each(|&number| counts[number as usize] += 1);
            if keys.layout == Layout::OneEach {
                return Self::hand_on(&mut self.children, false, &Block { owners: Owners::of(numbers), ..*block });
            } else if self.children.iter().all(|child| child.is_deferred) {
                return Ok(());
            }
        }
        docs.clear();
        match (self.keyer.moved_docs(), keys.layout) {
            (Some(moved), _) => docs.extend_from_slice(moved),
            (None, Layout::Listed) => docs.extend(keys.places.iter().map(|&place| block.docs[place as usize])),
            (None, _) => docs.extend_from_slice(block.docs),
        }
        if let Some(weights) = weights {
            for (&number, &doc) in numbers.iter().zip(&*docs) {
                self.table.counts[number as usize] += weights.first(doc).unwrap_or(1);
            }
        }
        if !is_counting {
            keep_chosen(&self.places, docs, numbers, places);
        }
        for start in (0..docs.len()).step_by(MAX_BLOCK_DOCS) {
            let part = start..docs.len().min(start + MAX_BLOCK_DOCS);
            let within = Block::new(block.segment, &docs[part.clone()], Owners::of(&numbers[part.clone()]));
            Self::hand_on(&mut self.children, false, &within)?;
            if !is_counting {
                Self::hand_on(&mut self.children, true, &Block { owners: Owners::of(&places[part]), ..within })?;
            }
        }
        Ok(())
    }

    fn choose(&mut self, owners: &[u32]) -> Result<()> {
        self.table.finish_counting();
        let (chosen, tallies) =
            self.selection.choose(owners, &mut self.table, &*self.keyer, &mut self.children, self.context)?;
        self.tallies = owners.iter().copied().zip(tallies).collect();
        let keys = super::keyers::decode_any(&*self.keyer, chosen.iter().map(|bucket| bucket.key))?;
        self.context.spend(keys.iter().flat_map(Key::parts).map(Key::heap_bytes).sum())?;
        self.chosen = chosen.into_iter().zip(keys).collect();
        Ok(())
    }

    /// The number and place of each chosen bucket whose sub-aggregations are wanted.
    fn parents(&self) -> impl Iterator<Item = (u32, u32)> {
        self.chosen.iter().enumerate().filter_map(|(place, (bucket, _))| Some((bucket.number?, place as u32)))
    }
}

/// Drops the documents of buckets that were not chosen, and replaces `places` with the places of the others.
fn keep_chosen(place_of: &[u32], docs: &mut Vec<Doc>, numbers: &mut [u32], places: &mut Vec<u32>) {
    places.resize(docs.len(), 0);
    let mut kept = 0;
    for index in 0..docs.len() {
        let place = place_of.get(numbers[index] as usize).copied().unwrap_or(DROPPED);
        (docs[kept], numbers[kept], places[kept]) = (docs[index], numbers[index], place);
        kept += usize::from(place != DROPPED);
    }
    docs.truncate(kept);
}

impl Collector for Buckets<'_> {
    fn collect(&mut self, block: &Block) -> Result<()> {
        if self.phase == Phase::Surveying {
            return self.keyer.survey(block);
        }
        let keys = &mut self.scratch.keys;
        self.keyer.keys(block, keys)?;
        match (keys.layout, block.owners, keys.values.first()) {
            (.., None) => Ok(()),
            (Layout::Shared, Owners::One(owner), Some(&key)) if self.weights[block.segment].is_none() => {
                self.collect_together(block, owner, key)
            }
            _ => self.collect_apart(block),
        }
    }

    fn collect_whole(&mut self, segment: usize) -> Result<bool> {
        let only_counts = self.phase == Phase::Counting
            && self.weights[segment].is_none()
            && self.children.iter().all(|child| child.is_deferred);
        let Some(counts) = only_counts.then(|| self.keyer.count_whole(segment)).flatten() else { return Ok(false) };
        for (key, count) in counts {
            let number = self.table.number(0, key)?;
            self.table.counts[number as usize] += count;
        }
        Ok(true)
    }

    fn settle(&mut self, owners: &[u32]) -> Result<Progress> {
        let ended = self.phase;
        match ended {
            Phase::Surveying => {
                self.keyer.finish_survey();
                self.phase = Phase::Counting;
                return Ok(Progress::NeedsPass);
            }
            Phase::Counting => self.choose(owners)?,
            Phase::Descending => {}
        }
        self.phase = Phase::Descending;
        self.keyer.restart();
        let (numbers, places): (Vec<_>, Vec<_>) = self.parents().unzip();
        for child in self.children.iter_mut().filter(|child| !child.is_done) {
            let has_run = ended == Phase::Descending || !child.is_deferred;
            let owners = if child.is_deferred { &places } else { &numbers };
            child.is_done = owners.is_empty() || (has_run && child.collector.settle(owners)? == Progress::Done);
        }
        if self.children.iter().all(|child| child.is_done) {
            return Ok(Progress::Done);
        }
        self.context.grow(&mut self.places, self.table.counts.len(), || DROPPED)?;
        numbers.into_iter().zip(places).for_each(|(number, place)| self.places[number as usize] = place);
        Ok(Progress::NeedsPass)
    }

    fn value(&mut self, owner: u32, buckets: &[usize], metric: Option<MetricAt>) -> Result<Option<f64>> {
        let number = self.table.number(owner, 0)?;
        match (buckets, metric) {
            ([child, rest @ ..], _) => self.children[*child].collector.value(number, rest, metric),
            ([], Some((child, ..))) => self.children[child].collector.value(number, &[], metric),
            ([], None) => Ok(Some(self.table.counts[number as usize] as f64)),
        }
    }

    fn partial(&mut self, owner: u32) -> Result<Partial> {
        let Some(Tally { places, other_count, error }) = self.tallies.remove(&owner) else { return Ok(Partial::Empty) };
        self.context.spend(places.len() * (size_of::<PartialBucket>() + self.children.len() * size_of::<Partial>()))?;
        let mut buckets = Vec::with_capacity(places.len());
        for place in places {
            let (Chosen { number, count, .. }, key) = &mut self.chosen[place];
            let mut children = Vec::new();
            if let Some(number) = *number {
                for child in &mut self.children {
                    children.push(child.collector.partial(if child.is_deferred { place as u32 } else { number })?);
                }
            }
            let key = std::mem::replace(key, Key::Null);
            buckets.push(PartialBucket { key, count: *count, known_error: error, children });
        }
        let auto_unit = self.keyer.auto_unit(owner);
        Ok(Partial::Buckets(PartialBuckets { buckets, other_count, error, is_merged: false, auto_unit }))
    }
}
