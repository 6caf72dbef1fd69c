//! The documents that a shard's aggregations run over, kept so that they can be passed over more than once.

use skerry_dsl::{Aggregation, Bucketing, Metric, Query};
use skerry_engine::BOUNDS_BLOCK_DOCS;
use skerry_query::{Batch, Bits, Doc, END, NO_FLOOR, Plan, ShardContext, Window};

use crate::Result;

/// Fewer documents than this wait for more, so that the cost of each block is shared widely.
const MIN_BLOCK_DOCS: usize = 256;

/// It takes a bit for each document of a segment with matches, and a score too if an aggregation ranks them.
pub struct Matches {
    segments: Vec<SegmentMatches>,
    needs_scores: bool,
}

struct SegmentMatches {
    max_doc: Doc,
    count: Doc,
    /// Absent if there are none, and perhaps if all match.
    docs: Option<Bits>,
    scores: Vec<f32>,
}

impl Matches {
    pub fn new(aggregations: &[Aggregation], shard: &ShardContext) -> Self {
        let ranks = |aggregation: &Aggregation| match (aggregation.metric(), aggregation.bucketing()) {
            (Some(Metric::TopHits(hits)), _) => hits.needs_scores(),
            (_, bucketing) => matches!(bucketing, Some(Bucketing::Sampler { .. })),
        };
        let empty = |max_doc| SegmentMatches { max_doc, count: 0, docs: None, scores: Vec::new() };
        Self {
            segments: shard.snapshot.segments().iter().map(|segment| empty(segment.max_doc())).collect(),
            needs_scores: aggregations.iter().any(|aggregation| aggregation.any(&ranks)),
        }
    }

    /// All the matches of a query.
    pub fn of(query: &Query, aggregations: &[Aggregation], shard: &ShardContext) -> Result<Self> {
        let mut all = Self::new(aggregations, shard);
        let (plan, mut batch) = (Plan::new(query, shard, all.needs_scores)?, Batch::default());
        for segment in 0..all.segments.len() {
            if !all.needs_scores && plan.matches_whole(segment) {
                all.add_whole(segment);
                continue;
            }
            let Some(mut matches) = plan.matches(segment)? else { continue };
            while matches.next(NO_FLOOR, &mut batch) {
                all.add(segment, &batch.docs, &batch.scores);
            }
        }
        Ok(all)
    }

    pub fn needs_scores(&self) -> bool {
        self.needs_scores
    }

    /// Takes live documents that ascend. `scores` is read only if they are [needed](Self::needs_scores).
    pub fn add(&mut self, segment: usize, docs: &[Doc], scores: &[f32]) {
        let matches = &mut self.segments[segment];
        matches.docs.get_or_insert_with(|| Bits::new(matches.max_doc)).insert_all(docs);
        if self.needs_scores {
            if matches.scores.is_empty() {
                matches.scores = vec![0.0; matches.max_doc as usize];
            }
            docs.iter().zip(scores).for_each(|(&doc, &score)| matches.scores[doc as usize] = score);
        }
        matches.count += docs.len() as Doc;
    }

    /// Takes every document of a segment, without scores.
    pub fn add_whole(&mut self, segment: usize) {
        self.segments[segment].count = self.segments[segment].max_doc;
    }

    pub fn count(&self) -> usize {
        self.segments.iter().map(|segment| segment.count as usize).sum()
    }

    pub(crate) fn is_whole(&self, segment: usize) -> bool {
        self.segments[segment].count == self.segments[segment].max_doc
    }

    pub(crate) fn score(&self, segment: usize, doc: Doc) -> f32 {
        self.segments[segment].scores.get(doc as usize).copied().unwrap_or(0.0)
    }

    /// Passes on a segment's documents in order, until `each` returns false. Where most match, a block is one of those
    /// for which columns keep bounds.
    pub(crate) fn for_each_block(&self, segment: usize, mut each: impl FnMut(&[Doc]) -> Result<bool>) -> Result<()> {
        let (matches, is_whole) = (&self.segments[segment], self.is_whole(segment));
        let docs = matches.docs.as_ref().filter(|_| !is_whole);
        let first_from = |doc| docs.map_or(if is_whole { doc } else { END }, |docs| docs.first_from(doc));
        let (mut block, mut start) = (Vec::new(), first_from(0));
        while start < matches.max_doc {
            let end = matches.max_doc.min((start + 1).next_multiple_of(BOUNDS_BLOCK_DOCS));
            match docs {
                Some(docs) => docs.append_to(Window { start, end }, &mut block),
                None => block.extend(start..end),
            }
            start = first_from(end);
            if block.len() >= MIN_BLOCK_DOCS || start >= matches.max_doc {
                if !each(&block)? {
                    break;
                }
                block.clear();
            }
        }
        Ok(())
    }
}
