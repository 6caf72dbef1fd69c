//! Ranks and counts a shard's matches, and looks at as few of them as that allows.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use skerry_dsl::{SearchRequest, Sort, TrackTotalHits};
use skerry_engine::BOUNDS_BLOCK_DOCS;
use skerry_model::ApiError;
use skerry_query::{Batch, MAX_WINDOW, NO_FLOOR, ShardContext, Window};

use crate::collector::Collector;
use crate::rescore::rescore;
use crate::selection::{Selected, SelectedMatches};
use crate::{Ranked, Selection};

/// How many times more blocks each round of a sorted search visits than the one before.
const ROUND_GROWTH: usize = 4;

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
        0 => (0..shard.snapshot.segments().len()).try_for_each(|segment| finder.count(segment).map(drop))?,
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

    /// Returns the matches if it had to open them.
    fn count(&mut self, segment: usize) -> Result<Option<SelectedMatches<'a>>, ApiError> {
        if self.count_quickly(segment)? {
            return Ok(None);
        }
        let Some(mut matches) = self.selected.matches(segment)? else { return Ok(None) };
        while self.tally.wanted().is_some() && matches.next(NO_FLOOR, &mut self.batch) {
            self.tally.found += self.batch.docs.len() as u64;
        }
        Ok(Some(matches))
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
            segments.push((self.collector.bounds(segment, None)?, segment));
        }
        // The ordinals of different segments do not compare, but then any order is as good.
        segments.sort_by_key(|(bounds, _)| *bounds.start());
        for (bounds, segment) in segments {
            let (found_before, was_counting) = (self.tally.found, self.tally.wanted().is_some());
            let opened = self.count(segment)?;
            if (was_counting && self.tally.found == found_before) || !self.collector.admits(segment)?(&bounds, 0) {
                continue;
            }
            if let Some(matches) = opened.map_or_else(|| self.selected.matches(segment), |opened| Ok(Some(opened)))? {
                self.visit_segment(segment, matches, size)?;
            }
        }
        Ok(())
    }

    /// Each round takes the most promising blocks that are left, in ascending order, which is how matches come quickest.
    fn visit_segment(&mut self, segment: usize, mut matches: SelectedMatches, size: usize) -> Result<(), ApiError> {
        let max_doc = self.shard.snapshot.segments()[segment].max_doc();
        let bounded = |block| Ok((self.collector.bounds(segment, Some(block))?, block * BOUNDS_BLOCK_DOCS));
        let blocks = (0..max_doc.div_ceil(BOUNDS_BLOCK_DOCS)).map(bounded);
        let mut blocks = blocks.collect::<Result<Vec<(RangeInclusive<u64>, _)>, ApiError>>()?;
        let mut round_size = size.div_ceil(BOUNDS_BLOCK_DOCS as usize);
        while !self.shard.interrupt.should_stop() {
            let mut admits = self.collector.admits(segment)?;
            blocks.retain(|(bounds, start)| admits(bounds, *start));
            if blocks.is_empty() {
                break;
            }
            let taken = round_size.min(blocks.len());
            blocks.select_nth_unstable_by_key(taken - 1, |(bounds, start)| (*bounds.start(), *start));
            blocks[..taken].sort_unstable_by_key(|(_, start)| *start);
            let mut round = blocks.drain(..taken).peekable();
            while let Some((_, start)) = round.find(|(bounds, start)| admits(bounds, *start)) {
                let mut end = start + BOUNDS_BLOCK_DOCS;
                while end - start < MAX_WINDOW
                    && round.next_if(|(bounds, next)| *next == end && admits(bounds, end)).is_some()
                {
                    end += BOUNDS_BLOCK_DOCS;
                }
                if self.shard.interrupt.should_stop() {
                    break;
                }
                matches.collect(Window { start, end: end.min(max_doc) }, &mut self.batch);
                self.collector.collect(0, segment, &self.batch.docs, &self.batch.scores)?;
                admits = self.collector.admits(segment)?;
            }
            round_size = round_size.saturating_mul(ROUND_GROWTH);
        }
        Ok(())
    }
}
