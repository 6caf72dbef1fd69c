//! A query made concrete for one shard: each term looked up once, and each weight fixed.

mod boolean;
mod count;
mod explain;
mod filters;
mod planner;
mod scorers;

use std::rc::Rc;

use skerry_dsl::{Explanation, Query};
use skerry_engine::Term;
use skerry_model::ApiError;

pub use self::planner::Planner;
use self::scorers::InSegment;
use crate::bm25::Bm25;
use crate::clause::{Clause, FieldRef, Filter, Join, Occur};
use crate::functions::{Feature, FunctionScore};
use crate::translate::translate;
use crate::{Batch, DocAddress, Matches, NO_FLOOR, ShardContext};

pub struct Plan<'a> {
    clause: Clause<'a>,
    root: Node<'a>,
    shard: ShardContext<'a>,
    is_nested: bool,
}

impl<'a> Plan<'a> {
    /// Plans a query over top-level documents. Unless it `needs_scores`, the scores that it gives mean nothing.
    pub fn new(query: &Query, shard: &ShardContext<'a>, needs_scores: bool) -> Result<Self, ApiError> {
        Self::within(None, query, shard, needs_scores)
    }

    /// Plans a query over the nested documents of one path, or over top-level ones if there is none.
    pub fn within(
        path: Option<&str>,
        query: &Query,
        shard: &ShardContext<'a>,
        needs_scores: bool,
    ) -> Result<Self, ApiError> {
        let mut clause = translate(query, shard, path)?;
        if let Some(path) = path {
            clause = at_level(clause, path);
        }
        let root = Planner::new(*shard).node(&clause, needs_scores.then_some(1.0))?;
        Ok(Self { clause, root, shard: *shard, is_nested: path.is_some() })
    }

    fn in_segment(&self, number: usize) -> InSegment<'a> {
        InSegment { number, segment: &self.shard.snapshot.segments()[number], interrupt: self.shard.interrupt }
    }

    /// The matches in one of the snapshot's segments. `None` if there can be none.
    pub fn matches(&self, segment: usize) -> Result<Option<Matches<'a>>, ApiError> {
        let at = self.in_segment(segment);
        Ok(at.scorer(&self.root)?.map(|scorer| Matches::new(scorer, at.segment, at.interrupt, self.is_nested)))
    }

    /// Whether it is sure to match every live document of every segment.
    pub fn matches_all(&self) -> bool {
        matches!(self.root, Node::Filter(Filter::All, _))
    }

    /// Whether it is sure to match every document of a segment, none of which is deleted or nested.
    pub fn matches_whole(&self, number: usize) -> bool {
        let segment = &self.shard.snapshot.segments()[number];
        self.root.least_count(number, segment) == segment.max_doc()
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
    pub fn explain(&self, address: DocAddress) -> Result<Explanation, ApiError> {
        let explanation = self.in_segment(address.segment as usize).explain(&self.root, address.doc)?;
        self.shard.interrupt.inspect(&[explanation.value]);
        self.shard.interrupt.check().map(|()| explanation)
    }

    /// The query in Lucene's notation, as `_validate/query` shows it.
    pub fn describe(&self) -> String {
        self.clause.to_string()
    }
}

fn at_level<'a>(clause: Clause<'a>, path: &str) -> Clause<'a> {
    Clause::Bool(vec![(Occur::Must, clause), (Occur::Filter, Clause::Filter(Filter::Level(path.to_owned())))], 0)
}

/// Where a `Bm25` is absent, the node only filters, and scores 0.
pub enum Node<'a> {
    Nothing,
    Filter(Filter<'a>, f32),
    Term(Rc<ShardTerm<'a>>, Option<Bm25>),
    Words(Words<'a>, Option<Bm25>),
    Bool(Bool<'a>),
    DisMax(Vec<Node<'a>>, f32),
    /// Gives a score to the matches of a node that only filters.
    Constant(Box<Node<'a>>, f32),
    Covering(Box<Covering<'a>>),
    Nested(Box<Node<'a>>, Join),
    Function(Box<Function<'a>>),
    /// With its boost.
    Feature(Rc<Feature<'a>>, f32),
}

impl Node<'_> {
    fn is_nothing(&self) -> bool {
        matches!(self, Self::Nothing)
    }
}

/// A term, in each segment of the shard.
pub struct ShardTerm<'a> {
    field: FieldRef<'a>,
    text: String,
    by_segment: Vec<Option<Term<'a>>>,
    /// To score by. It may count the documents of other shards.
    doc_freq: u64,
}

/// A phrase, or one word with its synonyms.
pub struct Words<'a> {
    /// The distinct words, rarest first, each as the terms that may stand for it.
    distinct: Vec<Vec<Rc<ShardTerm<'a>>>>,
    /// Each word as an index into `distinct`, and its offset in the phrase.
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

pub struct Covering<'a> {
    any: Node<'a>,
    /// Scores how many of the clauses match.
    count: Node<'a>,
    minimum_field: FieldRef<'a>,
}

pub struct Function<'a> {
    query: Node<'a>,
    /// For each function.
    filters: Vec<Node<'a>>,
    scoring: Rc<FunctionScore<'a>>,
}
