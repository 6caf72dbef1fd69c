//! Ranks and counts a shard's matches, and looks at as few of them as that allows.

use serde::{Deserialize, Serialize};
use skerry_dsl::{SearchRequest, Sort, TrackTotalHits};
use skerry_engine::BOUNDS_BLOCK_DOCS;
use skerry_model::ApiError;
use skerry_query::{Batch, Doc, MAX_WINDOW, NO_FLOOR, ShardContext, Window};

use crate::collector::{BoundedBlock, Collector};
use crate::rescore::rescore;
use crate::selection::{Selected, SelectedMatches};
use crate::{Ranked, Selection};

/// How many times more blocks each round of a sorted search visits than the one before.
const ROUND_GROWTH: usize = 4;
/// So few matches of a segment are ranked sooner than its best blocks are found.
const FEW_MATCHES: u64 = 1024;

/// What one shard has to offer to a page.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShardHits {
    /// Exact, or else some number above what the request counts up to.
    pub matches: u64,
    pub max_score: Option<f32>,
    pub ranked: Vec<Ranked>,
}

/// A count that stops once it is past its limit.
struct Tally {
    found: u64,
    limit: Option<u64>,
}

impl Tally {
    /// How many more matches it takes to reach the limit, or `None` if counting is over.
    fn wanted(&self) -> Option<u64> {
        self.limit?.checked_sub(self.found)
    }
}

struct Finder<'a> {
    shard: ShardContext<'a>,
    selected: Selected<'a>,
    collector: Collector<'a>,
    tally: Tally,
    batch: Batch,
}

/// `after` is the last hit that a scroll took from this shard. `counted` is the number of matches, if it is known.
pub fn find<'a>(
    request: &SearchRequest,
    selection: Selection<'a>,
    after: Option<&Ranked>,
    counted: Option<u64>,
    shard: &ShardContext<'a>,
) -> Result<ShardHits, ApiError> {
    let page_end = if request.size == 0 { 0 } else { request.from as usize + request.size as usize };
    let windows = request.rescore.iter().filter(|_| page_end > 0).map(|rescore| rescore.window_size as usize);
    let size = windows.fold(page_end, usize::max);
    let collector = collector_for(request, size, after, shard)?;
    if let Some(matches) = counted.filter(|&matches| matches == 0 || size == 0) {
        return Ok(ShardHits { matches, ..ShardHits::default() });
    }
    let limit = match request.track_total_hits {
        TrackTotalHits::UpTo(limit) => Some(limit.into()),
        TrackTotalHits::All => Some(u64::MAX),
        TrackTotalHits::Off => None,
    };
    let tally = Tally { found: counted.unwrap_or(0), limit: limit.filter(|_| counted.is_none()) };
    let selected = selection.plan(shard, size > 0 && collector.needs_scores())?;
    let mut finder = Finder { shard: *shard, selected, collector, tally, batch: Batch::default() };
    finder.count_from_statistics();

    let by_relevance = request.sort.first().is_none_or(|first| *first == Sort::RELEVANCE);
    let mut max_score = None;
    match size {
        0 => (0..shard.snapshot.segments().len()).try_for_each(|segment| finder.count(segment))?,
        _ if request.track_scores && !by_relevance => max_score = finder.sweep(false)?,
        _ if finder.collector.leads_with_score() => drop(finder.sweep(true)?),
        _ => finder.visit_best_blocks(size)?,
    }
    let mut ranked = finder.collector.finish(0)?;
    request.rescore.iter().try_for_each(|rescorer| rescore(&mut ranked, rescorer, shard))?;
    ranked.truncate(page_end);
    if by_relevance {
        max_score = ranked.first().and_then(|best| best.score);
    }
    Ok(ShardHits { matches: finder.tally.found, max_score, ranked })
}

fn collector_for<'a>(
    request: &SearchRequest,
    size: usize,
    after: Option<&Ranked>,
    shard: &ShardContext<'a>,
) -> Result<Collector<'a>, ApiError> {
    let mut collector = Collector::new(&request.sort, size, request.track_scores, None, shard)?;
    if let Some(collapse) = &request.collapse {
        collector.collapse_on(&collapse.field)?;
    }
    match (after, &request.search_after) {
        (Some(hit), _) => collector.start_after_hit(hit),
        (None, Some(values)) => collector.start_after_values(values)?,
        (None, None) => {}
    }
    Ok(collector)
}

impl<'a> Finder<'a> {
    fn count_from_statistics(&mut self) {
        if let (Some(plan), Some(wanted)) = (self.selected.whole_plan(), self.tally.wanted())
            && wanted < u64::MAX
            && plan.least_count() > wanted
        {
            self.tally.found = wanted + 1;
        }
    }

    /// Counts a segment without visiting its matches, if that can be done or counting is over.
    fn count_quickly(&mut self, segment: usize) -> Result<bool, ApiError> {
        let Some(wanted) = self.tally.wanted() else { return Ok(true) };
        let count = self.selected.whole_plan().map(|plan| plan.quick_count(segment, wanted)).transpose()?.flatten();
        self.tally.found += count.unwrap_or(0);
        Ok(count.is_some())
    }

    fn count(&mut self, segment: usize) -> Result<(), ApiError> {
        if !self.count_quickly(segment)?
            && let Some(mut matches) = self.selected.matches(segment)?
        {
            self.count_rest(&mut matches);
        }
        Ok(())
    }

    fn count_rest(&mut self, matches: &mut SelectedMatches) {
        while self.tally.wanted().is_some() && matches.next(NO_FLOOR, &mut self.batch) {
            self.tally.found += self.batch.docs.len() as u64;
        }
    }

    /// Goes through the matches in order, and counts them in the same pass. Once they no longer need counting, it
    /// `may_skip` those that score too little. Otherwise it returns the best score.
    fn sweep(&mut self, may_skip: bool) -> Result<Option<f32>, ApiError> {
        let mut max_score = None;
        for segment in 0..self.shard.snapshot.segments().len() {
            let Some(mut matches) = self.selected.matches(segment)? else { continue };
            let is_counted = self.count_quickly(segment)?;
            loop {
                let counts = !is_counted && self.tally.wanted().is_some();
                let floor = if may_skip && !counts { self.collector.floor(segment)? } else { NO_FLOOR };
                if !matches.next(floor, &mut self.batch) {
                    break;
                }
                let Batch { docs, scores } = &self.batch;
                self.tally.found += if counts { docs.len() as u64 } else { 0 };
                if !may_skip {
                    max_score = scores.iter().copied().chain(max_score).reduce(f32::max);
                }
                self.collector.collect(0, segment, docs, scores)?;
            }
        }
        Ok(max_score)
    }

    /// Sorts by a field, starting where its least and greatest values promise most.
    fn visit_best_blocks(&mut self, size: usize) -> Result<(), ApiError> {
        let mut segments = Vec::new();
        for segment in 0..self.shard.snapshot.segments().len() {
            segments.push((self.collector.bounds(segment)?, segment));
        }
        // The ordinals of different segments do not compare, but then any order is as good.
        segments.sort_by_key(|(bounds, _)| *bounds.start());
        for (bounds, segment) in segments {
            if !self.collector.admits(segment)?(&bounds, 0) {
                self.count(segment)?;
                continue;
            }
            let (found_before, was_counting) = (self.tally.found, self.tally.wanted().is_some());
            let is_counted = self.count_quickly(segment)?;
            let Some(mut matches) = self.selected.matches(segment)? else { continue };
            let may_be_few = was_counting && self.tally.found - found_before <= FEW_MATCHES;
            match may_be_few.then(|| self.gather_few(&mut matches, !is_counted)).flatten() {
                Some(all) => self.collector.collect(0, segment, &all.docs, &all.scores)?,
                None => self.visit_segment(segment, matches, size)?,
            }
        }
        Ok(())
    }

    /// All of a segment's matches, unless they turn out to be many. Either way it `counts` them, if asked to.
    fn gather_few(&mut self, matches: &mut SelectedMatches, counts: bool) -> Option<Batch> {
        let mut all = Batch::default();
        while matches.next(NO_FLOOR, &mut self.batch) {
            self.tally.found += if counts { self.batch.docs.len() as u64 } else { 0 };
            if (all.docs.len() + self.batch.docs.len()) as u64 > FEW_MATCHES {
                if counts {
                    self.count_rest(matches);
                }
                return None;
            }
            all.docs.extend_from_slice(&self.batch.docs);
            all.scores.extend_from_slice(&self.batch.scores);
        }
        Some(all)
    }

    /// Each round takes the most promising blocks that are left.
    fn visit_segment(&mut self, segment: usize, mut matches: SelectedMatches, size: usize) -> Result<(), ApiError> {
        let max_doc = self.shard.snapshot.segments()[segment].max_doc();
        let mut blocks = self.collector.block_bounds(segment)?;
        let mut round_size = size.div_ceil(BOUNDS_BLOCK_DOCS as usize);
        while !self.shard.interrupt.should_stop() {
            let mut admits = self.collector.admits(segment)?;
            blocks.retain(|(bounds, start)| admits(bounds, *start));
            if blocks.is_empty() {
                break;
            }
            let taken = round_size.min(blocks.len());
            blocks.select_nth_unstable_by_key(taken - 1, promise);
            for neighbours in in_visiting_order(&mut blocks[..taken]) {
                let mut admitted = neighbours.iter().filter(|(bounds, start)| admits(bounds, *start));
                let Some(&(_, start)) = admitted.next() else { continue };
                let last = admitted.next_back().map_or(start, |&(_, last)| last);
                if self.shard.interrupt.should_stop() {
                    break;
                }
                matches.collect(Window { start, end: max_doc.min(last + BOUNDS_BLOCK_DOCS) }, &mut self.batch);
                self.collector.collect(0, segment, &self.batch.docs, &self.batch.scores)?;
                admits = self.collector.admits(segment)?;
            }
            blocks.drain(..taken);
            round_size = round_size.saturating_mul(ROUND_GROWTH);
        }
        Ok(())
    }
}

fn promise((bounds, start): &BoundedBlock) -> (u64, Doc) {
    (*bounds.start(), *start)
}

/// Joins neighbours into windows. Scattered ones ascend, which is how matches come quickest. Long runs mean that the
/// field is in order, as time is, and then the first window with matches rules out the rest.
fn in_visiting_order(blocks: &mut [BoundedBlock]) -> Vec<&[BoundedBlock]> {
    const WINDOW_BLOCKS: usize = (MAX_WINDOW / BOUNDS_BLOCK_DOCS) as usize;
    blocks.sort_unstable_by_key(|(_, start)| *start);
    let runs = blocks.chunk_by(|a, b| a.1 + BOUNDS_BLOCK_DOCS == b.1);
    let mut windows: Vec<_> = runs.flat_map(|run| run.chunks(WINDOW_BLOCKS)).collect();
    if windows.len() * WINDOW_BLOCKS <= 2 * blocks.len() {
        windows.sort_by_cached_key(|window| window.iter().map(promise).min());
    }
    windows
}
