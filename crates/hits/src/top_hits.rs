//! The best hits of each of many buckets: those of an aggregation, or the nested documents of other hits.

use serde::{Deserialize, Serialize};
use skerry_dsl::{Hit, Hits, InnerHits, Query, Sort, TotalHits};
use skerry_model::ApiError;
use skerry_query::{Doc, ShardContext};

use crate::collector::Collector;
use crate::limits::check_inner_hits;
use crate::merge::page_of;
use crate::{Fetcher, Ranked};

pub struct TopHits<'a> {
    options: InnerHits,
    scope: Option<String>,
    shard: ShardContext<'a>,
    collector: Collector<'a>,
    /// By bucket: how many documents it has, and their best score.
    totals: Vec<(u64, Option<f32>)>,
    fetcher: Option<Fetcher<'a>>,
}

/// One shard's hits for one bucket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BucketHits {
    matches: u64,
    max_score: Option<f32>,
    hits: Vec<(Hit, Ranked)>,
}

impl<'a> TopHits<'a> {
    pub fn new(options: &InnerHits, shard: &ShardContext<'a>) -> Result<Self, ApiError> {
        Self::within(None, options, shard)
    }

    /// For the nested documents of one path, or for top-level ones if there is none.
    pub fn within(scope: Option<&str>, options: &InnerHits, shard: &ShardContext<'a>) -> Result<Self, ApiError> {
        check_inner_hits(options, &shard.schema.settings)?;
        if options.collapse.is_some() {
            return Err(crate::illegal("[collapse] within [inner_hits] needs a [collapse] around them"));
        }
        let size = options.from as usize + options.size as usize;
        let collector = Collector::new(&options.sort, size, options.track_scores, scope, shard)?;
        let (options, scope) = (options.clone(), scope.map(str::to_owned));
        Ok(Self { options, scope, shard: *shard, collector, totals: Vec::new(), fetcher: None })
    }

    pub fn needs_scores(&self) -> bool {
        self.collector.needs_scores()
    }

    /// Takes strictly ascending documents. `scores` may be empty unless they are needed.
    pub fn collect(&mut self, bucket: usize, segment: usize, docs: &[Doc], scores: &[f32]) -> Result<(), ApiError> {
        if bucket >= self.totals.len() {
            self.totals.resize(bucket + 1, (0, None));
        }
        let (matches, max_score) = &mut self.totals[bucket];
        *matches += docs.len() as u64;
        if self.options.track_scores || Sort::is_relevance(&self.options.sort) {
            *max_score = scores.iter().copied().chain(*max_score).reduce(f32::max);
        }
        self.collector.collect(bucket, segment, docs, scores)
    }

    /// Fetches a bucket's hits. `query`, which they are highlighted and explained by, must always be the same.
    pub fn finish(&mut self, bucket: usize, query: &Query) -> Result<BucketHits, ApiError> {
        let fetcher = match &mut self.fetcher {
            Some(fetcher) => fetcher,
            slot => slot.insert(Fetcher::within(self.scope.as_deref(), &self.options.fetch, &[query], &self.shard)?),
        };
        let ranked = self.collector.finish(bucket)?;
        let hits = fetcher.fetch(&ranked.iter().map(|hit| hit.address).collect::<Vec<_>>())?;
        let (matches, max_score) = self.totals.get(bucket).copied().unwrap_or_default();
        Ok(BucketHits { matches, max_score, hits: hits.into_iter().zip(ranked).collect() })
    }
}

impl BucketHits {
    /// Roughly the memory that they take.
    pub fn size_bytes(&self) -> usize {
        self.hits.iter().map(|pair| size_of_val(pair) + pair.0.source.as_ref().map_or(0, |source| source.len())).sum()
    }

    /// Takes them in the order of their shards.
    pub fn merge(options: &InnerHits, shards: Vec<Self>) -> Result<Hits, ApiError> {
        let total = TotalHits { value: shards.iter().map(|shard| shard.matches).sum(), is_exact: true };
        let max_score = shards.iter().filter_map(|shard| shard.max_score).reduce(f32::max).filter(|_| options.size > 0);
        let hits = shards.into_iter().flat_map(|shard| shard.hits).collect();
        let page = page_of(hits, &options.sort, options.from, options.size)?.into_iter();
        let hits = page.map(|(hit, ranked)| ranked.complete(hit, !Sort::is_relevance(&options.sort))).collect();
        Ok(Hits { total: Some(total), max_score, hits })
    }
}
