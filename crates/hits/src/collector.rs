//! Keeps the best documents of a shard, in one ranking or in one for each bucket.
//!
//! Within a segment a candidate is a *row* of cells: one for each key, then one with its number in the shard and its
//! score, then its group if hits are collapsed. Rows compare as slices do. The *bar* is the row to beat.

use std::ops::RangeInclusive;
use std::rc::Rc;

use foldhash::{HashMap, HashMapExt};
use serde_json::Value;
use skerry_dsl::{Order, Sort, SortValue};
use skerry_engine::BOUNDS_BLOCK_DOCS;
use skerry_model::ApiError;
use skerry_model::mapping::decode_f64;
use skerry_query::{Batch, Doc, DocAddress, NO_FLOOR, ShardContext};

use crate::sort::{Key, KeyReader, Ranked, keep_best_of_groups, keys_of};

/// A ranking no longer than this has its bar raised after each batch. A longer one waits until its rows have doubled.
const MAX_EAGER_SIZE: usize = 256;

/// A range that holds the first cells of one block of a segment's documents, and the first of those.
pub(crate) type BoundedBlock = (RangeInclusive<u64>, Doc);

pub(crate) struct Collector<'a> {
    layout: Layout<'a>,
    /// Opened on first use.
    segments: Vec<Option<SegmentKeys<'a>>>,
    rankings: Vec<Ranking>,
    /// A batch's cells by key, and those of its documents that the first key lets through.
    cells: Vec<Vec<u64>>,
    hopeful: Batch,
}

struct Layout<'a> {
    shard: ShardContext<'a>,
    sorts: Vec<Sort>,
    keys: Vec<Rc<Key<'a>>>,
    group: Option<Rc<Key<'a>>>,
    size: usize,
    keeps_scores: bool,
    /// Whether cells mean the same in every segment, as numbers do and ordinals do not.
    is_portable: bool,
    /// For each segment, how many documents those before it have.
    bases: Vec<Doc>,
    /// The sort values, and the cell that follows them, which a hit must come after.
    after: Option<(Vec<SortValue>, u64)>,
}

struct SegmentKeys<'a> {
    /// The keys, and then the group.
    readers: Vec<KeyReader<'a>>,
    after: Option<Vec<u64>>,
}

#[derive(Default)]
struct Ranking {
    /// The best of the segments that are done, in order.
    best: Vec<Ranked>,
    /// The segment by whose readers the rest is to be understood.
    segment: Option<usize>,
    rows: Vec<u64>,
    bar: Option<Vec<u64>>,
}

impl<'a> Collector<'a> {
    /// Keeps `size` documents, which are those of the nested path `scope` if there is one.
    pub fn new(
        sorts: &[Sort],
        size: usize,
        tracks_scores: bool,
        scope: Option<&str>,
        shard: &ShardContext<'a>,
    ) -> Result<Self, ApiError> {
        let sorts = keys_of(sorts).to_vec();
        let keys = sorts.iter().map(|sort| Key::new(sort, scope, shard).map(Rc::new)).collect::<Result<Vec<_>, _>>()?;
        let segments = shard.snapshot.segments();
        let bases = segments.iter().scan(0, |base, it| Some(std::mem::replace(base, *base + it.max_doc()))).collect();
        let keeps_scores = tracks_scores || keys.iter().any(|key| key.is_score());
        let is_portable = keys.iter().all(|key| key.is_number());
        Ok(Self {
            layout: Layout {
                shard: *shard,
                sorts,
                keys,
                group: None,
                size,
                keeps_scores,
                is_portable,
                bases,
                after: None,
            },
            segments: segments.iter().map(|_| None).collect(),
            rankings: Vec::new(),
            cells: Vec::new(),
            hopeful: Batch::default(),
        })
    }

    pub fn collapse_on(&mut self, field: &str) -> Result<(), ApiError> {
        let group = Key::of_groups(field, &self.layout.shard)?;
        self.layout.is_portable &= group.is_number();
        self.layout.group = Some(Rc::new(group));
        Ok(())
    }

    /// Leaves out the documents that sort before these values, or the same.
    pub fn start_after_values(&mut self, literals: &[Value]) -> Result<(), ApiError> {
        let values = self.layout.keys.iter().zip(literals).map(|(key, literal)| key.parse(literal, &self.layout.shard));
        self.layout.after = Some((values.collect::<Result<_, _>>()?, u64::MAX));
        Ok(())
    }

    /// Goes on from a hit that the same sort gave on the same snapshot.
    pub fn start_after_hit(&mut self, hit: &Ranked) {
        self.layout.after = Some((hit.sort.clone(), self.layout.place(hit.address) | u64::from(u32::MAX)));
    }

    pub fn needs_scores(&self) -> bool {
        self.layout.keeps_scores
    }

    pub fn leads_with_score(&self) -> bool {
        self.layout.keys[0].is_score()
    }

    /// The score that a document must exceed to enter the first ranking, if documents come in ascending order.
    pub fn floor(&mut self, segment: usize) -> Result<f32, ApiError> {
        let (layout, _, ranking) = self.enter(0, segment)?;
        let leads_with_best = layout.keys[0].is_score() && layout.sorts[0].order == Order::Descending;
        Ok(match ranking.bar.as_ref().filter(|_| leads_with_best).map(|bar| decode_f64(!bar[0]) as f32) {
            None => NO_FLOOR,
            Some(score) if layout.keys.len() == 1 => score,
            // A later key may yet settle a tie.
            Some(score) => score.next_down(),
        })
    }

    /// A range that holds the first cells of a segment's documents.
    pub fn bounds(&mut self, segment: usize) -> Result<RangeInclusive<u64>, ApiError> {
        Ok(open(&mut self.segments, &self.layout, segment)?.readers[0].bounds(None))
    }

    pub fn block_bounds(&mut self, segment: usize) -> Result<Vec<BoundedBlock>, ApiError> {
        let reader = &open(&mut self.segments, &self.layout, segment)?.readers[0];
        let blocks = 0..self.layout.shard.snapshot.segments()[segment].max_doc().div_ceil(BOUNDS_BLOCK_DOCS);
        Ok(blocks.map(|block| (reader.bounds(Some(block)), block * BOUNDS_BLOCK_DOCS)).collect())
    }

    /// Tells whether documents from a given one on, whose first cells are within some bounds, can enter the first ranking.
    pub fn admits(&mut self, segment: usize) -> Result<impl Fn(&RangeInclusive<u64>, Doc) -> bool + use<>, ApiError> {
        let (layout, keys, ranking) = self.enter(0, segment)?;
        let start = layout.place(DocAddress { segment: segment as u32, doc: 0 });
        let after = keys.after.as_ref().map_or(0, |after| after[0]);
        let tie_breaker = |bar: &[u64]| if layout.keys.len() == 1 { bar[1] } else { u64::MAX };
        let bar = ranking.bar.as_ref().map_or((u64::MAX, u64::MAX), |bar| (bar[0], tie_breaker(bar)));
        Ok(move |cells: &RangeInclusive<u64>, first: Doc| {
            *cells.end() >= after && (*cells.start(), start + (u64::from(first) << 32)) < bar
        })
    }

    /// Takes strictly ascending documents. `scores` may be empty unless they are needed.
    pub fn collect(&mut self, bucket: usize, segment: usize, docs: &[Doc], scores: &[f32]) -> Result<(), ApiError> {
        if self.layout.size == 0 || docs.is_empty() {
            return Ok(());
        }
        let (mut cells, mut hopeful) = (std::mem::take(&mut self.cells), std::mem::take(&mut self.hopeful));
        let (layout, keys, ranking) = self.enter(bucket, segment)?;
        cells.resize_with(keys.readers.len(), Vec::new);
        let least = keys.after.as_ref().map_or(0, |after| after[0]);
        let mut greatest = ranking.bar.as_ref().map_or(u64::MAX, |bar| bar[0]);
        keys.readers[0].ignore_beyond(greatest);
        keys.readers[0].read(docs, scores, &mut cells[0])?;
        if layout.group.is_none() && docs.len() > 2 * layout.size {
            greatest = bar_among(&cells[0], least, greatest, layout.size);
        }
        hopeful.clear();
        let first_cells = &mut cells[0][..];
        for (at, &doc) in docs.iter().enumerate() {
            if (least..=greatest).contains(&first_cells[at]) {
                first_cells[hopeful.docs.len()] = first_cells[at];
                hopeful.docs.push(doc);
                hopeful.scores.push(scores.get(at).copied().unwrap_or_default());
            }
        }
        for (reader, cells) in keys.readers.iter_mut().zip(&mut cells).skip(1) {
            reader.read(&hopeful.docs, &hopeful.scores, cells)?;
        }
        ranking.add(layout, keys.after.as_deref(), segment, &hopeful, &cells);
        (self.cells, self.hopeful) = (cells, hopeful);
        Ok(())
    }

    /// Takes a bucket's hits out, in order.
    pub fn finish(&mut self, bucket: usize) -> Result<Vec<Ranked>, ApiError> {
        let Some(ranking) = self.rankings.get_mut(bucket) else { return Ok(Vec::new()) };
        ranking.leave_segment(&self.layout, &self.segments)?;
        let mut best = std::mem::take(&mut ranking.best);
        for hit in &mut best {
            self.layout.keys.iter().zip(&mut hit.sort).for_each(|(key, value)| key.apply_format(value));
        }
        Ok(best)
    }

    fn enter(
        &mut self,
        bucket: usize,
        segment: usize,
    ) -> Result<(&Layout<'a>, &mut SegmentKeys<'a>, &mut Ranking), ApiError> {
        if bucket >= self.rankings.len() {
            self.rankings.resize_with(bucket + 1, Ranking::default);
        }
        let (layout, ranking) = (&self.layout, &mut self.rankings[bucket]);
        let is_new = ranking.segment.is_none_or(|last| last != segment && !layout.is_portable);
        if is_new {
            ranking.leave_segment(layout, &self.segments)?;
        }
        let keys = open(&mut self.segments, layout, segment)?;
        if is_new {
            let last = ranking.best.last().filter(|_| ranking.best.len() == layout.size);
            ranking.bar = last.map(|last| row_of(&keys.readers, &last.sort, layout.place(last.address)));
            ranking.segment = Some(segment);
        }
        Ok((layout, keys, ranking))
    }
}

/// Lowers `greatest` to the last cell that can make it, if many can. Those equal to `least` may yet be turned away.
fn bar_among(cells: &[u64], least: u64, greatest: u64, size: usize) -> u64 {
    let mut within: Vec<_> = cells.iter().copied().filter(|&cell| least < cell && cell <= greatest).collect();
    if within.len() > 2 * size { *within.select_nth_unstable(size - 1).1 } else { greatest }
}

fn open<'s, 'a>(
    segments: &'s mut [Option<SegmentKeys<'a>>],
    layout: &Layout<'a>,
    segment: usize,
) -> Result<&'s mut SegmentKeys<'a>, ApiError> {
    match &mut segments[segment] {
        Some(keys) => Ok(keys),
        slot => {
            let reader = |key: &Rc<Key<'a>>| KeyReader::new(key.clone(), &layout.shard, segment, layout.bases[segment]);
            let readers = layout.keys.iter().chain(&layout.group).map(reader).collect::<Result<Vec<_>, _>>()?;
            let after = layout.after.as_ref().map(|(values, last)| row_of(&readers, values, *last));
            Ok(slot.insert(SegmentKeys { readers, after }))
        }
    }
}

fn row_of(readers: &[KeyReader], values: &[SortValue], last: u64) -> Vec<u64> {
    readers.iter().zip(values).map(|(reader, value)| reader.cell_of(value)).chain([last]).collect()
}

impl Layout<'_> {
    fn place(&self, address: DocAddress) -> u64 {
        u64::from(self.bases[address.segment as usize] + address.doc) << 32
    }

    fn address(&self, place: u64) -> DocAddress {
        let number = (place >> 32) as Doc;
        let segment = self.bases.partition_point(|&base| base <= number) - 1;
        DocAddress { segment: segment as u32, doc: number - self.bases[segment] }
    }

    fn width(&self) -> usize {
        self.keys.len() + 1 + usize::from(self.group.is_some())
    }
}

impl Ranking {
    fn add(&mut self, layout: &Layout, after: Option<&[u64]>, segment: usize, batch: &Batch, cells: &[Vec<u64>]) {
        let (keys, group) = cells.split_at(layout.keys.len());
        let before = self.rows.len();
        for (at, (&doc, score)) in batch.docs.iter().zip(&batch.scores).enumerate() {
            let start = self.rows.len();
            self.rows.extend(keys.iter().map(|cells| cells[at]));
            self.rows.push(layout.place(DocAddress { segment: segment as u32, doc }) | u64::from(score.to_bits()));
            let row = &self.rows[start..];
            if self.bar.as_deref().is_none_or(|bar| row < bar) && after.is_none_or(|after| row > after) {
                self.rows.extend(group.iter().map(|cells| cells[at]));
            } else {
                self.rows.truncate(start);
            }
        }
        let is_patient = layout.size > MAX_EAGER_SIZE && self.bar.is_some();
        if self.rows.len() > before && self.rows.len() >= layout.width() * layout.size * (1 + usize::from(is_patient)) {
            self.trim(layout);
        }
    }

    /// Drops the rows that can no longer make it, and raises the bar.
    fn trim(&mut self, layout: &Layout) {
        let mut rows: Vec<&[u64]> = self.rows.chunks_exact(layout.width()).collect();
        if layout.group.is_some() {
            let mut best = HashMap::with_capacity(layout.size.min(rows.len()));
            for row in rows.drain(..) {
                best.entry(row[row.len() - 1]).and_modify(|best| *best = row.min(*best)).or_insert(row);
            }
            rows.extend(best.into_values());
        }
        if rows.len() >= layout.size {
            self.bar = Some(rows.select_nth_unstable(layout.size - 1).1[..=layout.keys.len()].to_vec());
            rows.truncate(layout.size);
        }
        self.rows = rows.concat();
    }

    /// Turns the rows into hits, since their cells mean nothing in another segment.
    fn leave_segment(&mut self, layout: &Layout, segments: &[Option<SegmentKeys>]) -> Result<(), ApiError> {
        let Some(segment) = self.segment.take().filter(|_| !self.rows.is_empty()) else { return Ok(()) };
        let Some(SegmentKeys { readers, .. }) = &segments[segment] else { return Ok(()) };
        self.trim(layout);
        let (keys, group) = readers.split_at(layout.keys.len());
        let mut rows: Vec<&[u64]> = self.rows.chunks_exact(layout.width()).collect();
        rows.sort_unstable();
        for row in rows {
            let place = row[keys.len()];
            self.best.push(Ranked {
                address: layout.address(place),
                score: layout.keeps_scores.then_some(f32::from_bits(place as u32)),
                sort: keys.iter().zip(row).map(|(key, &cell)| key.value_of(cell)).collect::<Result<_, _>>()?,
                group: group.first().map(|group| group.value_of(row[row.len() - 1])).transpose()?,
            });
        }
        self.rows = Vec::new();
        self.best.sort_by(|a, b| a.compare(b, &layout.sorts).then(a.address.cmp(&b.address)));
        if layout.group.is_some() {
            keep_best_of_groups(&mut self.best, |hit| hit);
        }
        self.best.truncate(layout.size);
        Ok(())
    }
}
