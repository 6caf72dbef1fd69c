//! Runs aggregations over one shard.
//!
//! Each aggregation has one collector, however many buckets lie around it. With every document comes its *owner*: the
//! number of the enclosing bucket, which is 0 at the top level. A collector keeps its state in arrays by owner.

mod block;
mod buckets;
mod build;
mod keyers;
mod metrics;
mod ordinals;
mod selection;
mod source;
mod table;
mod term_filter;

use skerry_dsl::{Aggregation, Bucketing, Query};
use skerry_model::ErrorKind;
use skerry_model::memory::Reservation;
use skerry_query::{Doc, ShardContext};

use self::block::{Block, Owners};
use crate::partial::{Partial, Partials, Shape};
use crate::{Matches, Result};

/// What the aggregations of one search may take on one shard.
const MAX_MEMORY_BYTES: usize = 256 << 20;
/// A search may take this much for a moment without asking the node's budget, which all threads share.
const UNBUDGETED_BYTES: usize = 1 << 20;

/// Computes a shard's part in the results. `query` is what `top_hits` highlights and explains by, and `visible` the
/// filter of the alias that was searched, which even `global` stays within.
pub fn collect(
    aggregations: &[Aggregation],
    query: &Query,
    visible: Option<&Query>,
    shard: &ShardContext,
    matches: &Matches,
) -> Result<Partials> {
    let (mut partials, memory) = (Partials::default(), Reservation::default());
    let is_global = |aggregation: &Aggregation| aggregation.bucketing() == Some(&Bucketing::Global);
    for group in Aggregation::collected(aggregations).chunk_by(|a, b| is_global(a) == is_global(b)) {
        let all = Query::default();
        let everything = is_global(&group[0]).then(|| Matches::of(visible.unwrap_or(&all), group, shard));
        let everything = everything.transpose()?;
        let matches = everything.as_ref().unwrap_or(matches);
        run(group, Context { shard: *shard, query, matches, memory: &memory, path: None }, &mut partials)?;
    }
    Ok(partials)
}

fn run<'a>(aggregations: &'a [Aggregation], context: Context<'a>, partials: &mut Partials) -> Result<()> {
    let built = aggregations.iter().map(|aggregation| build::collector(aggregation, context));
    let (mut collectors, shapes): (Vec<_>, Vec<_>) = built.collect::<Result<_>>()?;
    let mut active: Vec<_> = collectors.iter_mut().collect();
    let goes_on = || !context.shard.interrupt.should_stop();
    while !active.is_empty() {
        for segment in (0..context.shard.snapshot.segments().len()).take_while(|_| goes_on()) {
            let mut reading = Vec::new();
            for collector in &mut active {
                if !(context.matches.is_whole(segment) && collector.collect_whole(segment)?) {
                    reading.push(collector);
                }
            }
            context.matches.for_each_block(segment, |docs| {
                let block = Block::of_distinct(segment, docs, Owners::One(0));
                reading.iter_mut().try_for_each(|collector| collector.collect(&block))?;
                Ok(!reading.is_empty() && goes_on())
            })?;
        }
        for collector in std::mem::take(&mut active) {
            if collector.settle(&[0])? == Progress::NeedsPass {
                active.push(collector);
            }
        }
    }
    partials.shapes.extend(shapes);
    collectors.iter_mut().try_for_each(|collector| collector.partial(0).map(|partial| partials.results.push(partial)))
}

type Built<'a> = (Box<dyn Collector + 'a>, Shape);

trait Collector {
    fn collect(&mut self, block: &Block) -> Result<()>;

    /// At the top level, takes every document of a segment without reading them. False if it must be given blocks.
    fn collect_whole(&mut self, _segment: usize) -> Result<bool> {
        Ok(false)
    }

    /// Ends a pass. Only these owners will be asked about, and only their documents come in later passes.
    fn settle(&mut self, _owners: &[u32]) -> Result<Progress> {
        Ok(Progress::Done)
    }

    /// What an order reads after the first pass: at the end of a path of single buckets, a metric or else a count.
    fn value(&mut self, owner: u32, buckets: &[usize], metric: Option<MetricAt>) -> Result<Option<f64>> {
        debug_assert!(buckets.is_empty());
        metric.map(|(_, metric, key)| Ok(self.partial(owner)?.value(metric, key))).transpose()
    }

    fn partial(&mut self, owner: u32) -> Result<Partial>;
}

type MetricAt<'a> = (usize, &'a skerry_dsl::Metric, Option<&'a str>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Progress {
    NeedsPass,
    Done,
}

#[derive(Clone, Copy)]
struct Context<'a> {
    shard: ShardContext<'a>,
    query: &'a Query,
    matches: &'a Matches,
    memory: &'a Reservation,
    /// The nested objects that the documents are, unless they are top-level ones.
    path: Option<&'a str>,
}

impl Context<'_> {
    /// Accounts for memory that is about to be taken, and is held until the shard answers.
    fn spend(&self, bytes: usize) -> Result<()> {
        self.check_limit(bytes).and_then(|()| self.memory.grow(bytes))
    }

    /// Checks that memory can be taken for a moment.
    #[inline]
    fn afford(&self, bytes: usize) -> Result<()> {
        self.check_limit(bytes)?;
        if bytes < UNBUDGETED_BYTES { Ok(()) } else { Reservation::of(bytes).map(drop) }
    }

    #[inline]
    fn check_limit(&self, bytes: usize) -> Result<()> {
        if self.memory.bytes().saturating_add(bytes) <= MAX_MEMORY_BYTES {
            return Ok(());
        }
        Err(ErrorKind::TooManyBuckets.because(format!(
            "the aggregations need more than {} MiB on one shard. Ask for fewer buckets, or page through them with \
             [composite]",
            MAX_MEMORY_BYTES >> 20
        )))
    }

    /// Checks that one block can have so many values or keys, each of which passes through a few buffers.
    #[inline]
    fn afford_entries(&self, count: usize) -> Result<()> {
        self.afford(count * 32)
    }

    fn grow<T>(&self, states: &mut Vec<T>, len: usize, new: impl FnMut() -> T) -> Result<()> {
        if len > states.len() {
            self.spend((len - states.len()) * size_of::<T>())?;
            states.resize_with(len, new);
        }
        Ok(())
    }

    /// Replaces `out` with the score of each document. A nested one has that of its top-level document.
    fn scores(&self, segment: usize, docs: &[Doc], out: &mut Vec<f32>) -> Result<()> {
        out.clear();
        if self.path.is_none() {
            out.extend(docs.iter().map(|&doc| self.matches.score(segment, doc)));
        } else {
            let roots = self.shard.snapshot.segments()[segment].level(None)?;
            out.extend(docs.iter().map(|&doc| self.matches.score(segment, roots.parent_of(doc))));
        }
        Ok(())
    }
}
