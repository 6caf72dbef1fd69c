//! `top_hits`: hands each owner's documents to the collector of hits.

use skerry_dsl::InnerHits;
use skerry_hits::TopHits;
use skerry_query::Doc;

use crate::Result;
use crate::collect::block::Block;
use crate::collect::{Collector, Context, Progress};
use crate::partial::Partial;

/// Roughly what a candidate takes while it is collected.
const CANDIDATE_BYTES: usize = 64;
/// The collector turns most of a long list away at a glance, so documents wait until they are this many in all.
const MAX_WAITING_DOCS: usize = 32_768;

pub struct BestHits<'a> {
    context: Context<'a>,
    hits: TopHits<'a>,
    page_size: usize,
    owners: Vec<Owner>,
    /// The documents that wait are of this segment and these owners, and are this many.
    segment: usize,
    waiting: Vec<u32>,
    waiting_docs: usize,
    scores: Vec<f32>,
}

#[derive(Default)]
struct Owner {
    /// How many candidates it can hold so far.
    held: usize,
    waiting: Vec<Doc>,
}

impl<'a> BestHits<'a> {
    pub fn new(options: &InnerHits, context: Context<'a>) -> Result<Self> {
        let hits = TopHits::within(context.path, options, &context.shard)?;
        let page_size = options.from as usize + options.size as usize;
        let (owners, segment, waiting, waiting_docs, scores) = Default::default();
        Ok(Self { context, hits, page_size, owners, segment, waiting, waiting_docs, scores })
    }

    fn offer_waiting(&mut self) -> Result<()> {
        self.waiting_docs = 0;
        for number in self.waiting.drain(..) {
            let owner = &mut self.owners[number as usize];
            let docs = std::mem::take(&mut owner.waiting);
            let more = docs.len().min(self.page_size - owner.held);
            owner.held += more;
            self.context.spend(more * CANDIDATE_BYTES)?;
            if self.hits.needs_scores() {
                self.context.scores(self.segment, &docs, &mut self.scores)?;
            }
            self.hits.collect(number as usize, self.segment, &docs, &self.scores)?;
        }
        Ok(())
    }
}

impl Collector for BestHits<'_> {
    fn collect(&mut self, block: &Block) -> Result<()> {
        if block.segment != self.segment || self.waiting_docs >= MAX_WAITING_DOCS {
            self.offer_waiting()?;
        }
        self.context.grow(&mut self.owners, block.owners.end(), Owner::default)?;
        for (place, &doc) in block.docs.iter().enumerate() {
            let number = block.owners.at(place);
            let docs = &mut self.owners[number as usize].waiting;
            if docs.is_empty() {
                self.waiting.push(number);
            }
            docs.push(doc);
        }
        (self.segment, self.waiting_docs) = (block.segment, self.waiting_docs + block.docs.len());
        Ok(())
    }

    fn settle(&mut self, _owners: &[u32]) -> Result<Progress> {
        self.offer_waiting().map(|()| Progress::Done)
    }

    fn partial(&mut self, owner: u32) -> Result<Partial> {
        let hits = self.hits.finish(owner as usize, self.context.query)?;
        self.context.spend(hits.size_bytes())?;
        Ok(Partial::Hits(vec![hits]))
    }
}
