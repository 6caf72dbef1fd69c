//! Turns a query into a plan, by the shard's mapping and statistics.

use std::rc::Rc;

use foldhash::HashMap;
use serde_json::Value;
use skerry_analysis::{Analyzer, Scratch};
use skerry_dsl::{BoolQuery, MAX_CLAUSES, MatchQuery, Operator, PhraseQuery, Query, QueryKind, ZeroTerms};
use skerry_model::mapping::{FieldId, FieldKind, IndexOptions};
use skerry_model::{ApiError, ErrorKind};

use super::leaves::Target;
use super::{Bool, Filter, Node, Phrase, ShardTerm};
use crate::ShardContext;
use crate::bm25::{Bm25, FieldScoring};
use crate::scalar::literal_text;

/// Leaves room for every clause's score to be added up without overflow.
const MAX_BOOST: f32 = 1e30;

/// The product of the boosts around a clause, or `None` where scores are not needed.
pub(super) type Boost = Option<f32>;

pub fn plan<'a>(query: &Query, shard: &ShardContext<'a>, needs_scores: bool) -> Result<Node<'a>, ApiError> {
    let mut planner = Planner { shard: *shard, clauses: 0, terms: HashMap::default(), scorings: HashMap::default() };
    planner.query(query, needs_scores.then_some(1.0))
}

pub(super) struct Planner<'a> {
    pub shard: ShardContext<'a>,
    clauses: usize,
    terms: HashMap<(FieldId, String), Rc<ShardTerm<'a>>>,
    scorings: HashMap<FieldId, Rc<FieldScoring>>,
}

pub(super) fn constant<'a>(filter: Filter, boost: Boost) -> Node<'a> {
    Node::Constant(filter, boost.unwrap_or(0.0))
}

pub(super) fn cannot_plan(reason: impl std::fmt::Display) -> ApiError {
    ErrorKind::QueryShard.because(format!("failed to create query: {reason}"))
}

fn too_many_clauses() -> ApiError {
    cannot_plan(format_args!("it has more clauses and words than the limit of [{MAX_CLAUSES}]"))
}

impl<'a> Planner<'a> {
    fn query(&mut self, query: &Query, outer: Boost) -> Result<Node<'a>, ApiError> {
        self.add_clauses(1)?;
        let boost = outer.map(|outer| outer * query.boost);
        if boost > Some(MAX_BOOST) {
            return Err(cannot_plan(format_args!("its boosts multiply to more than [{MAX_BOOST:e}]")));
        }
        let mut plan = match &query.kind {
            QueryKind::MatchAll => constant(Filter::All, boost),
            QueryKind::MatchNone => Node::Nothing,
            QueryKind::Match(query) => self.match_words(query, boost)?,
            QueryKind::MatchPhrase(query) => self.match_phrase(query, boost)?,
            QueryKind::Term { field, value } => self.term(self.target(field)?, value, boost)?,
            QueryKind::Terms { field, values } => self.terms(self.target(field)?, values, boost)?,
            QueryKind::Range(query) => self.range(query, boost)?,
            QueryKind::Exists { field } => self.exists(field, boost)?,
            QueryKind::Ids(ids) => constant(Filter::Ids(ids.clone()), boost),
            QueryKind::Bool(query) => self.bool(query, boost)?,
            QueryKind::Nested(_) => todo!(),
        };
        if let Node::Bool(bool) = &mut plan {
            bool.is_boosted |= boost != outer;
        }
        Ok(plan)
    }

    pub fn add_clauses(&mut self, count: usize) -> Result<(), ApiError> {
        self.clauses += count;
        if self.clauses > MAX_CLAUSES { Err(too_many_clauses()) } else { Ok(()) }
    }

    fn bool(&mut self, query: &BoolQuery, boost: Boost) -> Result<Node<'a>, ApiError> {
        let mut plan_all = |clauses: &[Query], boost| -> Result<Vec<_>, ApiError> {
            clauses.iter().map(|clause| self.query(clause, boost)).collect()
        };
        let mut bool = Bool {
            required: plan_all(&query.must, boost)?,
            optional: plan_all(&query.should, boost)?,
            excluded: plan_all(&query.must_not, None)?,
            minimum: query.minimum_should_match.as_ref().map_or(0, |minimum| minimum.of(query.should.len())),
            is_boosted: false,
        };
        bool.required.extend(plan_all(&query.filter, None)?);
        match (bool.required.is_empty(), bool.optional.is_empty()) {
            (true, true) if bool.excluded.is_empty() => return Ok(constant(Filter::All, boost)),
            (true, true) => bool.required.push(constant(Filter::All, None)),
            (false, false) if boost.is_none() && bool.minimum == 0 => bool.optional.clear(),
            _ => {}
        }
        Ok(bool.simplified())
    }

    fn match_words(&mut self, query: &MatchQuery, boost: Boost) -> Result<Node<'a>, ApiError> {
        let target = self.target(&query.field)?;
        let words = self.analyze(target, query.analyzer.as_deref(), &query.query)?;
        let mut clauses = Vec::new();
        for (word, _) in &words {
            clauses.push(self.term(target, word, boost)?);
        }
        if clauses.len() < 2 {
            return Ok(clauses.pop().unwrap_or_else(|| without_words(query.zero_terms, boost)));
        }
        let mut bool = match query.operator {
            Operator::Or => Bool { optional: clauses, ..Bool::default() },
            Operator::And => Bool { required: clauses, ..Bool::default() },
        };
        bool.minimum = query.minimum_should_match.as_ref().map_or(0, |minimum| minimum.of(bool.optional.len()));
        Ok(bool.simplified())
    }

    fn match_phrase(&mut self, query: &PhraseQuery, boost: Boost) -> Result<Node<'a>, ApiError> {
        let target = self.target(&query.field)?;
        let words = self.analyze(target, query.analyzer.as_deref(), &query.query)?;
        let field = match (&words[..], target) {
            ([], _) => return Ok(without_words(query.zero_terms, boost)),
            ([(word, _)], _) => return self.term(target, word, boost),
            (_, Target::Field(field))
                if field.kind == FieldKind::Text && field.index_options == IndexOptions::Positions =>
            {
                field
            }
            _ => return Err(cannot_plan(format_args!("[{}] has no positions, which a phrase needs", query.field))),
        };
        let in_order = words.iter().map(|(word, _)| self.look_up(field.id, &literal_text(word)));
        let in_order = in_order.collect::<Result<Vec<_>, _>>()?;
        if in_order.iter().any(|term| term.doc_freq == 0) {
            return Ok(Node::Nothing);
        }
        let rarity = |term: &Rc<ShardTerm<'a>>| (term.doc_freq, Rc::as_ptr(term));
        let mut terms = in_order.clone();
        terms.sort_unstable_by_key(rarity);
        terms.dedup_by_key(|term| rarity(term));
        let indices = in_order.iter().map(|term| terms.partition_point(|other| rarity(other) < rarity(term)));
        let words = indices.zip(words.iter().map(|&(_, position)| position)).collect();
        let bm25 = self.bm25(field.id, field.norms, in_order.iter().map(|term| term.doc_freq), boost)?;
        Ok(Node::Phrase(Phrase { terms, words, slop: query.slop }, bm25))
    }

    /// The words of a literal, with their positions. Only text is analysed, unless the query names an analyzer.
    fn analyze(
        &mut self,
        target: Target,
        analyzer: Option<&str>,
        literal: &Value,
    ) -> Result<Vec<(Value, u32)>, ApiError> {
        let schema = self.shard.schema;
        let analyzer: &Analyzer = match (target, analyzer) {
            (Target::Field(_), Some(name)) => schema.analyzers.analyzer(name)?,
            (Target::Field(field), None) if field.kind == FieldKind::Text => schema.search_analyzer(field),
            _ => return Ok(vec![(literal.clone(), 0)]),
        };
        let mut words = Vec::new();
        analyzer.analyze(&literal_text(literal), &mut Scratch::default(), |token| {
            if words.len() <= MAX_CLAUSES {
                words.push((token.text.into(), token.position));
            }
        });
        self.add_clauses(words.len().saturating_sub(1))?;
        Ok(words)
    }

    pub fn scored_term(
        &mut self,
        field: FieldId,
        uses_norms: bool,
        text: &str,
        boost: Boost,
    ) -> Result<Node<'a>, ApiError> {
        let term = self.look_up(field, text)?;
        if term.doc_freq == 0 {
            return Ok(Node::Nothing);
        }
        let bm25 = self.bm25(field, uses_norms, [term.doc_freq], boost)?;
        Ok(Node::Term(term, bm25))
    }

    fn look_up(&mut self, field: FieldId, text: &str) -> Result<Rc<ShardTerm<'a>>, ApiError> {
        let key = (field, text.to_owned());
        if let Some(term) = self.terms.get(&key) {
            return Ok(term.clone());
        }
        let segments = self.shard.snapshot.segments().iter();
        let by_segment =
            segments.map(|segment| segment.field(field)?.map_or(Ok(None), |reader| reader.term(text.as_bytes())));
        let by_segment = by_segment.collect::<Result<Vec<_>, _>>()?;
        let doc_freq = by_segment.iter().flatten().map(|term| u64::from(term.doc_freq())).sum();
        Ok(self.terms.entry(key).or_insert(Rc::new(ShardTerm { field, by_segment, doc_freq })).clone())
    }

    fn bm25(
        &mut self,
        field: FieldId,
        uses_norms: bool,
        doc_freqs: impl IntoIterator<Item = u64>,
        boost: Boost,
    ) -> Result<Option<Bm25>, ApiError> {
        let Some(boost) = boost else { return Ok(None) };
        if !self.scorings.contains_key(&field) {
            let (mut docs, mut tokens) = (0, 0);
            for segment in self.shard.snapshot.segments() {
                let statistics = segment.field(field)?.map(|reader| reader.statistics()).unwrap_or_default();
                docs += u64::from(statistics.doc_count);
                tokens += statistics.total_tokens;
            }
            self.scorings.insert(field, Rc::new(FieldScoring::new(docs, tokens, uses_norms)));
        }
        Ok(Some(Bm25::new(self.scorings[&field].clone(), doc_freqs, boost)))
    }
}

fn without_words<'a>(zero_terms: ZeroTerms, boost: Boost) -> Node<'a> {
    match zero_terms {
        ZeroTerms::None => Node::Nothing,
        ZeroTerms::All => constant(Filter::All, boost),
    }
}
