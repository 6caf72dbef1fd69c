//! `top_hits`: hands each owner's documents to the collector of hits.

use skerry_dsl::InnerHits;
use skerry_hits::TopHits;
use skerry_query::Doc;

use crate::Result;
use crate::collect::block::{Block, Owners};
use crate::collect::{Collector, Context};
use crate::partial::Partial;

/// Roughly what a candidate takes while it is collected.
const CANDIDATE_BYTES: usize = 64;

pub struct BestHits<'a> {
    context: Context<'a>,
    hits: TopHits<'a>,
    page_size: usize,
    /// By owner: how many candidates it can hold so far.
    held: Vec<usize>,
    by_owner: Vec<(u32, Doc)>,
    docs: Vec<Doc>,
    scores: Vec<f32>,
}

impl<'a> BestHits<'a> {
    pub fn new(options: &InnerHits, context: Context<'a>) -> Result<Self> {
        let hits = TopHits::within(context.path, options, &context.shard)?;
        let (held, by_owner, docs, scores) = Default::default();
        Ok(Self {
            context,
            hits,
            page_size: options.from as usize + options.size as usize,
            held,
            by_owner,
            docs,
            scores,
        })
    }

    fn offer(&mut self, owner: u32, segment: usize, docs: &[Doc]) -> Result<()> {
        let held = &mut self.held[owner as usize];
        let more = docs.len().min(self.page_size - *held);
        *held += more;
        self.context.spend(more * CANDIDATE_BYTES)?;
        if self.hits.needs_scores() {
            self.context.scores(segment, docs, &mut self.scores)?;
        }
        self.hits.collect(owner as usize, segment, docs, &self.scores)
    }
}

impl Collector for BestHits<'_> {
    fn collect(&mut self, block: &Block) -> Result<()> {
        self.context.grow(&mut self.held, block.owners.end(), || 0)?;
        let owners = match block.owners {
            Owners::One(owner) => return self.offer(owner, block.segment, block.docs),
            Owners::Each(owners) => owners,
        };
        let (mut by_owner, mut docs) = (std::mem::take(&mut self.by_owner), std::mem::take(&mut self.docs));
        by_owner.clear();
        by_owner.extend(owners.iter().copied().zip(block.docs.iter().copied()));
        by_owner.sort_unstable_by_key(|&(owner, doc)| u64::from(owner) << 32 | u64::from(doc));
        for run in by_owner.chunk_by(|a, b| a.0 == b.0) {
            docs.clear();
            docs.extend(run.iter().map(|&(_, doc)| doc));
            self.offer(run[0].0, block.segment, &docs)?;
        }
        (self.by_owner, self.docs) = (by_owner, docs);
        Ok(())
    }

    fn partial(&mut self, owner: u32) -> Result<Partial> {
        let hits = self.hits.finish(owner as usize, self.context.query)?;
        self.context.spend(hits.size_bytes())?;
        Ok(Partial::Hits(vec![hits]))
    }
}
