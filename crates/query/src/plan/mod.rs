//! A query made concrete for one shard: analysed, with each term looked up once, and with its weights fixed.

mod boolean;
mod count;
mod leaves;
mod planner;
mod scorers;

use std::ops::Bound;
use std::rc::Rc;

use skerry_dsl::{Explanation, Query};
use skerry_engine::Term;
use skerry_model::ApiError;
use skerry_model::mapping::FieldId;

use crate::bm25::Bm25;
use crate::scorer::ValueSet;
use crate::{Batch, DocAddress, Matches, NO_FLOOR, ShardContext};

pub struct Plan<'a> {
    root: Node<'a>,
    shard: ShardContext<'a>,
}

impl<'a> Plan<'a> {
    /// Plans a query over top-level documents. Unless it `needs_scores`, the scores that it gives mean nothing.
    pub fn new(query: &Query, shard: &ShardContext<'a>, needs_scores: bool) -> Result<Self, ApiError> {
        Ok(Self { root: planner::plan(query, shard, needs_scores)?, shard: *shard })
    }

    /// Plans a query over the nested documents of one path, or over top-level ones if there is none.
    pub fn within(
        _path: Option<&str>,
        _query: &Query,
        _shard: &ShardContext<'a>,
        _needs_scores: bool,
    ) -> Result<Self, ApiError> {
        todo!()
    }

    /// The matches in one of the snapshot's segments. `None` if there can be none.
    pub fn matches(&self, segment: usize) -> Result<Option<Matches<'a>>, ApiError> {
        let reader = &self.shard.snapshot.segments()[segment];
        Ok(self.root.scorer(segment, reader)?.map(|scorer| Matches::new(scorer, reader, self.shard.interrupt)))
    }

    /// Whether it is sure to match every live document of every segment.
    pub fn matches_all(&self) -> bool {
        matches!(self.root, Node::Constant(Filter::All, _))
    }

    /// How many documents match in a segment. It may stop at any number above `limit`.
    pub fn count(&self, segment: usize, limit: u64) -> Result<u64, ApiError> {
        if let Some(count) = self.quick_count(segment, limit)? {
            return Ok(count);
        }
        let Some(mut matches) = self.matches(segment)? else { return Ok(0) };
        let (mut batch, mut count) = (Batch::default(), 0);
        while count <= limit && matches.next(NO_FLOOR, &mut batch) {
            count += batch.docs.len() as u64;
        }
        Ok(count)
    }

    /// As [`Self::count`], where counting apart and then searching with a floor beats counting while scoring.
    pub fn quick_count(&self, segment: usize, limit: u64) -> Result<Option<u64>, ApiError> {
        Ok(self.root.quick_count(segment, &self.shard.snapshot.segments()[segment], limit))
    }

    /// A number of matches that the shard is sure to have, from its statistics alone.
    pub fn least_count(&self) -> u64 {
        let segments = self.shard.snapshot.segments().iter().enumerate();
        segments.map(|(number, segment)| u64::from(self.root.least_count(number, segment))).sum()
    }

    /// How a document got its score, or why it does not match.
    pub fn explain(&self, _address: DocAddress) -> Result<Explanation, ApiError> {
        todo!()
    }

    /// The query in Lucene's notation, as `_validate/query` shows it.
    pub fn describe(&self) -> String {
        todo!()
    }
}

/// Where a `Bm25` is absent, the clause only filters, and scores 0.
pub enum Node<'a> {
    Nothing,
    Constant(Filter, f32),
    Term(Rc<ShardTerm<'a>>, Option<Bm25>),
    Phrase(Phrase<'a>, Option<Bm25>),
    Bool(Bool<'a>),
}

pub enum Filter {
    All,
    Exists(Vec<FieldId>),
    Ids(Vec<String>),
    Numbers(FieldId, Rc<ValueSet>),
    Terms(FieldId, Vec<String>),
    TermRange(FieldId, Bound<String>, Bound<String>),
}

/// A term, in each segment of the shard.
pub struct ShardTerm<'a> {
    field: FieldId,
    by_segment: Vec<Option<Term<'a>>>,
    doc_freq: u64,
}

pub struct Phrase<'a> {
    /// Distinct, and rarest first.
    terms: Vec<Rc<ShardTerm<'a>>>,
    /// Each word as an index into `terms`, and its offset in the phrase.
    words: Vec<(usize, u32)>,
    slop: u32,
}

#[derive(Default)]
pub struct Bool<'a> {
    required: Vec<Node<'a>>,
    optional: Vec<Node<'a>>,
    /// How many optional clauses must match. In a plan, it is at least 1 unless some clause is required.
    minimum: usize,
    excluded: Vec<Node<'a>>,
    /// Lucene rounds a boosted query's score on its own, so such a query is not merged into its parent.
    is_boosted: bool,
}
