//! Builds a plan's scorer for one segment. There is none when nothing in the segment can match.

use std::rc::Rc;

use skerry_engine::{FieldReader, Norms, Segment};
use skerry_model::ApiError;
use skerry_model::mapping::Field;

use super::{Bool, Covering, Function, Node, ShardTerm, Words};
use crate::Interrupt;
use crate::bm25::Bm25;
use crate::clause::Filter;
use crate::functions::{Feature, Tally};
use crate::scorer::{
    BoxedScorer, Conjunction, ConstantScorer, Cursor, DisMax, Disjunction, Doc, Helpers, NO_MATCH, NestedScorer,
    PhraseScorer, Rescored, Role, TermScorer, Union,
};

pub type Built<'a> = Result<Option<BoxedScorer<'a>>, ApiError>;

#[derive(Clone, Copy)]
pub struct InSegment<'a> {
    /// The segment's place in the snapshot.
    pub number: usize,
    pub segment: &'a Segment,
    pub interrupt: &'a Interrupt,
}

impl<'a> InSegment<'a> {
    pub fn scorer(self, node: &Node<'a>) -> Built<'a> {
        let max_doc = self.segment.max_doc();
        match node {
            Node::Nothing => Ok(None),
            Node::Filter(filter, 0.0) => self.filter(filter),
            Node::Filter(filter, score) => Ok(constant(self.filter(filter)?, *score)),
            Node::Constant(inner, score) => Ok(constant(self.scorer(inner)?, *score)),
            Node::Term(term, bm25) => {
                let Some(found) = term.by_segment[self.number] else { return Ok(None) };
                Ok(Some(Box::new(TermScorer::new(found, self.norms(&term.field)?, bm25.clone(), max_doc))))
            }
            Node::Words(words, bm25) => self.words(words, bm25),
            Node::Bool(bool) => self.bool(bool),
            Node::DisMax(nodes, tie_breaker) => {
                let mut clauses = self.scorers(nodes)?;
                Ok(if clauses.len() > 1 { Some(Box::new(DisMax::new(clauses, *tie_breaker))) } else { clauses.pop() })
            }
            Node::Covering(covering) => self.covering(covering),
            Node::Nested(children, join) => {
                let Some(children) = self.scorer(children)? else { return Ok(None) };
                Ok(Some(Box::new(NestedScorer::new(
                    children,
                    self.segment.level(join.parent.as_deref())?,
                    join.mode,
                    max_doc,
                ))))
            }
            Node::Function(function) => self.function(function),
            Node::Feature(feature, boost) => self.feature(feature.clone(), *boost),
        }
    }

    fn scorers(self, nodes: &[Node<'a>]) -> Result<Vec<BoxedScorer<'a>>, ApiError> {
        nodes.iter().filter_map(|node| self.scorer(node).transpose()).collect()
    }

    pub fn norms(self, field: &Field) -> Result<Option<&'a Norms>, ApiError> {
        Ok(self.segment.field(field)?.and_then(FieldReader::norms))
    }

    fn cursors(self, terms: &[Rc<ShardTerm<'a>>]) -> impl Iterator<Item = Cursor<'a>> {
        terms.iter().filter_map(move |term| term.by_segment[self.number]).map(Cursor::new)
    }

    fn words(self, words: &Words<'a>, bm25: &Option<Bm25>) -> Built<'a> {
        if words.distinct.iter().any(|terms| terms.iter().all(|term| term.by_segment[self.number].is_none())) {
            return Ok(None);
        }
        if words.distinct.iter().any(|terms| terms.len() > 1) {
            return Ok(Some(Box::new(self.any_words(words, bm25.clone())?)));
        }
        let cursors = words.distinct.iter().flat_map(|terms| self.cursors(terms)).collect();
        let norms = self.norms(&words.distinct[0][0].field)?;
        Ok(Some(Box::new(PhraseScorer::new(
            cursors,
            &words.words,
            words.slop,
            norms,
            bm25.clone(),
            self.segment.max_doc(),
        ))))
    }

    /// A scorer that allows for several terms in each place.
    pub fn any_words(self, words: &Words<'a>, bm25: Option<Bm25>) -> Result<PhraseScorer<'a, Union<'a>>, ApiError> {
        let unions = words.distinct.iter().map(|terms| Union::new(self.cursors(terms).collect())).collect();
        let norms = self.norms(&words.distinct[0][0].field)?;
        let mut scorer = PhraseScorer::new(unions, &words.words, words.slop, norms, bm25, self.segment.max_doc());
        let mut seen = foldhash::HashSet::default();
        if !words.distinct.iter().flatten().all(|term| seen.insert(Rc::as_ptr(term))) {
            scorer.share_terms();
        }
        Ok(scorer)
    }

    fn bool(self, bool: &Bool<'a>) -> Built<'a> {
        let mut clauses = Vec::new();
        // Terms go first: where one is absent, no filter need be worked out.
        let (terms, others): (Vec<_>, Vec<_>) = bool.required.iter().partition(|node| matches!(node, Node::Term(..)));
        for node in terms.into_iter().chain(others) {
            let Some(scorer) = self.scorer(node)? else { return Ok(None) };
            clauses.push((Role::Required, scorer));
        }
        match at_least(bool.minimum.max(1), self.scorers(&bool.optional)?) {
            None if bool.minimum > 0 => return Ok(None),
            None => {}
            Some(optional) => {
                // Lucene rounds the sum of the required clauses before it adds that of the optional ones.
                clauses = all_of(clauses).map(|required| (Role::Required, required)).into_iter().collect();
                clauses.push((if bool.minimum > 0 { Role::Required } else { Role::Optional }, optional));
            }
        }
        clauses.extend(self.scorers(&bool.excluded)?.into_iter().map(|scorer| (Role::Excluded, scorer)));
        Ok(all_of(clauses))
    }

    fn covering(self, covering: &Covering<'a>) -> Built<'a> {
        let (field, mut counts) = (covering.minimum_field.clone(), Vec::new());
        let Some((any, column)) = self.scorer(&covering.any)?.zip(self.segment.column(&*field)?) else {
            return Ok(None);
        };
        let rescore = move |docs: &[Doc], scores: &mut [f32], helpers: &mut Helpers<'a>| {
            probe(&mut helpers[0], docs, &mut counts);
            for ((&doc, score), &count) in docs.iter().zip(scores).zip(&counts) {
                if column.first(doc).is_none_or(|needed| f64::from(count) < field.kind.as_f64(needed).trunc()) {
                    *score = NO_MATCH;
                }
            }
        };
        Ok(Some(Rescored::boxed(any, vec![self.scorer(&covering.count)?], |bound| bound, rescore)))
    }

    fn function(self, function: &Function<'a>) -> Built<'a> {
        let Some(query) = self.scorer(&function.query)? else { return Ok(None) };
        let filters = function.filters.iter().map(|filter| self.scorer(filter)).collect::<Result<_, _>>()?;
        let (scoring, bounding) = (function.scoring.clone(), function.scoring.clone());
        let bound: Vec<_> = scoring.functions.iter().map(|each| each.bind(self.segment)).collect::<Result<_, _>>()?;
        let most = scoring.most(&bound);
        let (mut tallies, mut applies) = (Vec::<Result<Tally, ApiError>>::new(), Vec::new());
        let rescore = move |docs: &[Doc], scores: &mut [f32], filters: &mut Helpers<'a>| {
            tallies.resize(docs.len(), Ok(Tally::default()));
            for ((function, bound), filter) in scoring.functions.iter().zip(&bound).zip(filters) {
                probe(filter, docs, &mut applies);
                for ((&doc, outcome), &verdict) in docs.iter().zip(&mut tallies).zip(&applies) {
                    if let Ok(tally) = outcome
                        && verdict != NO_MATCH
                        && scoring.wants_more(*tally)
                        && let Err(fault) = function.value(bound, doc).map(|value| scoring.add(tally, function, value))
                    {
                        *outcome = Err(fault);
                    }
                }
            }
            for (score, tally) in scores.iter_mut().zip(tallies.drain(..)) {
                *score = match tally.and_then(|tally| scoring.score(tally, *score)) {
                    Ok(new) if new < scoring.min_score => NO_MATCH,
                    Ok(new) => new,
                    Err(fault) => self.interrupt.unscorable(fault),
                };
            }
        };
        Ok(Some(Rescored::boxed(query, filters, move |query_bound| bounding.bound(most, query_bound), rescore)))
    }

    fn feature(self, feature: Rc<Feature<'a>>, boost: f32) -> Built<'a> {
        let holders = self.filter(&Filter::Exists(vec![feature.field.clone()]))?;
        let Some((holders, column)) = holders.zip(self.segment.column(&*feature.field)?) else { return Ok(None) };
        let bound = feature.bound(column, boost);
        let rescore = move |docs: &[Doc], scores: &mut [f32], _: &mut Helpers<'a>| {
            docs.iter().zip(scores).for_each(|(&doc, score)| *score = feature.score(column, doc, boost));
        };
        Ok(Some(Rescored::boxed(holders, Vec::new(), move |_| bound, rescore)))
    }
}

fn probe(scorer: &mut Option<BoxedScorer>, docs: &[Doc], scores: &mut Vec<f32>) {
    scores.clear();
    scores.resize(docs.len(), NO_MATCH);
    if let Some(scorer) = scorer {
        scorer.probe(docs, scores);
    }
}

fn constant(filter: Option<BoxedScorer>, score: f32) -> Option<BoxedScorer> {
    filter.map(|filter| Box::new(ConstantScorer { filter, score }) as _)
}

fn all_of(mut clauses: Vec<(Role, BoxedScorer)>) -> Option<BoxedScorer> {
    if clauses.len() < 2 { clauses.pop().map(|(_, only)| only) } else { Some(Box::new(Conjunction::new(clauses))) }
}

pub fn at_least(minimum: usize, mut clauses: Vec<BoxedScorer>) -> Option<BoxedScorer> {
    match clauses.len() {
        count if count < minimum => None,
        1 => clauses.pop(),
        _ => Some(Box::new(Disjunction::new(clauses, minimum))),
    }
}
