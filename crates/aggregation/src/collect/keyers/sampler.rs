//! `sampler`: the documents of each owner that score highest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use skerry_model::mapping::encode_f64;
use skerry_query::Doc;

use super::Keyer;
use crate::Result;
use crate::collect::Context;
use crate::collect::block::{Block, Entries};

/// Better documents are less: they score higher, or else come first.
type Rank = (Reverse<u64>, usize, Doc);

pub struct Sampler<'a> {
    context: Context<'a>,
    size: usize,
    /// By owner.
    best: Vec<BinaryHeap<Rank>>,
    scores: Vec<f32>,
}

impl<'a> Sampler<'a> {
    pub fn new(size: u32, context: Context<'a>) -> Self {
        Self { context, size: size as usize, best: Vec::new(), scores: Vec::new() }
    }
}

fn ranks(block: &Block, scores: &[f32]) -> impl Iterator<Item = (usize, Rank)> {
    let rank = |(&score, &doc): (&f32, &Doc)| (Reverse(encode_f64(score.into())), block.segment, doc);
    scores.iter().zip(block.docs).map(rank).enumerate()
}

impl Keyer for Sampler<'_> {
    fn needs_survey(&self) -> bool {
        true
    }

    fn survey(&mut self, block: &Block) -> Result<()> {
        self.context.scores(block.segment, block.docs, &mut self.scores)?;
        self.context.grow(&mut self.best, block.owners.end(), BinaryHeap::new)?;
        for (place, rank) in ranks(block, &self.scores) {
            let best = &mut self.best[block.owners.at(place) as usize];
            if best.len() < self.size {
                self.context.spend(2 * size_of::<Rank>())?;
                best.push(rank);
            } else if let Some(mut worst) = best.peek_mut().filter(|worst| rank < **worst) {
                *worst = rank;
            }
        }
        Ok(())
    }

    fn keys(&mut self, block: &Block, out: &mut Entries) -> Result<()> {
        self.context.scores(block.segment, block.docs, &mut self.scores)?;
        out.clear();
        for (place, rank) in ranks(block, &self.scores) {
            let worst = self.best.get(block.owners.at(place) as usize).and_then(BinaryHeap::peek);
            if worst.is_some_and(|worst| rank <= *worst) {
                out.push(place, 0);
            }
        }
        Ok(())
    }
}
