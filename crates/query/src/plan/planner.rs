//! Turns clauses into a plan, by the shard's statistics.

use std::rc::Rc;

use foldhash::HashMap;
use skerry_dsl::NestedScoreMode;
use skerry_engine::Snapshot;
use skerry_model::ApiError;
use skerry_model::mapping::{Field, FieldKind, encode_i64};

use super::{Bool, Covering, Function, Node, ShardTerm, Words, at_level};
use crate::ShardContext;
use crate::bm25::{Bm25, FieldScoring};
use crate::clause::{Blend, Clause, FieldRef, Filter, Join, Occur, PhraseClause, TermClause};
use crate::scorer::{MAX_WINDOW, NO_FLOOR, ValueSet, Window};
use crate::statistics::{FieldTotals, Statistics};
use crate::translate::{BOOLEAN_TERMS, cannot_plan};

/// Leaves room for every clause's score to be added up without overflow.
const MAX_BOOST: f32 = 1e30;

/// The product of the boosts around a clause, or `None` where scores are not needed.
type Boost = Option<f32>;
type Planned<'a> = Result<Node<'a>, ApiError>;

pub struct Planner<'a> {
    shard: ShardContext<'a>,
    terms: HashMap<(FieldRef<'a>, String), Rc<ShardTerm<'a>>>,
    scorings: HashMap<FieldRef<'a>, Rc<FieldScoring>>,
}

impl<'a> Planner<'a> {
    pub fn new(shard: ShardContext<'a>) -> Self {
        Self { shard, terms: HashMap::default(), scorings: HashMap::default() }
    }

    /// The figures of every term that it has looked up.
    pub fn into_statistics(self) -> Result<Statistics, ApiError> {
        let mut statistics = Statistics::default();
        for ((field, text), term) in self.terms {
            if !statistics.0.contains_key(&field.path) {
                statistics.0.insert(field.path.clone(), own_totals(self.shard.snapshot, &field)?);
            }
            statistics.0.entry(field.path.clone()).or_default().doc_freqs.insert(text, term.doc_freq);
        }
        Ok(statistics)
    }

    pub fn node(&mut self, clause: &Clause<'a>, boost: Boost) -> Planned<'a> {
        match clause {
            Clause::Nothing => Ok(Node::Nothing),
            Clause::Filter(filter) => Ok(Node::Filter(filter.clone(), boost.unwrap_or(0.0))),
            Clause::Term(term) => {
                self.look_up(&term.field, &term.text).and_then(|term| self.term(term.doc_freq, term, boost))
            }
            Clause::Synonyms(field, texts) => self.synonyms(field, texts, boost),
            Clause::Phrase(phrase) => self.phrase(phrase, boost),
            Clause::Blended(terms, blend) => self.blended(terms, *blend, boost),
            Clause::Bool(clauses, minimum) => self.bool(clauses, *minimum, boost),
            Clause::DisMax(clauses, tie_breaker) => Ok(dis_max(self.nodes(clauses, boost)?, *tie_breaker, boost)),
            Clause::Boost(inner, own) => self.boosted(inner, *own, boost),
            Clause::Constant(inner) => Ok(constant(self.node(inner, None)?, boost)),
            Clause::Covering(clauses, field) => self.covering(clauses, field, boost),
            Clause::Nested(inner, join) => self.nested(inner, join, boost),
            Clause::Function(query, _, scoring) if boost.is_none() && scoring.min_score == NO_FLOOR => {
                self.node(query, None)
            }
            Clause::Function(query, filters, scoring) => {
                let filters = filters.iter().map(|filter| self.node(filter.as_ref().unwrap_or(&Clause::ALL), None));
                let filters = filters.collect::<Result<_, _>>()?;
                let query = self.node(query, boost.or(Some(1.0)))?;
                let node = Node::Function(Function { query, filters, scoring: scoring.clone() }.into());
                Ok(if boost.is_some() { node } else { Node::Constant(node.into(), 0.0) })
            }
            Clause::Feature(feature) => Ok(match boost {
                Some(boost) => Node::Feature(feature.clone(), boost),
                None => Node::Filter(Filter::Exists(vec![feature.field.clone()]), 0.0),
            }),
        }
    }

    fn nodes(&mut self, clauses: &[Clause<'a>], boost: Boost) -> Result<Vec<Node<'a>>, ApiError> {
        clauses.iter().map(|clause| self.node(clause, boost)).collect()
    }

    fn boosted(&mut self, clause: &Clause<'a>, own: f32, outer: Boost) -> Planned<'a> {
        let boost = outer.map(|outer| outer * own);
        if boost.is_some_and(|boost| boost > MAX_BOOST || boost.is_nan()) {
            return Err(cannot_plan(format_args!("its boosts multiply to more than [{MAX_BOOST:e}]")));
        }
        let mut node = self.node(clause, boost)?;
        if let Node::Bool(bool) = &mut node {
            bool.is_boosted |= boost.is_some();
        }
        Ok(node)
    }

    fn bool(&mut self, clauses: &[(Occur, Clause<'a>)], minimum: usize, boost: Boost) -> Planned<'a> {
        let mut bool = Bool { minimum, ..Bool::default() };
        let has_required = clauses.iter().any(|(occur, _)| matches!(occur, Occur::Must | Occur::Filter));
        for (occur, clause) in clauses {
            match occur {
                Occur::Must => bool.required.push(self.node(clause, boost)?),
                Occur::Filter => bool.required.push(self.node(clause, None)?),
                Occur::Should if has_required && boost.is_none() && minimum == 0 => {}
                Occur::Should => bool.optional.push(self.node(clause, boost)?),
                Occur::MustNot => bool.excluded.push(self.node(clause, None)?),
            }
        }
        Ok(bool.simplified())
    }

    fn covering(&mut self, clauses: &[Clause<'a>], field: &FieldRef<'a>, boost: Boost) -> Planned<'a> {
        let ones = self.nodes(clauses, None)?.into_iter().map(|node| constant(node, Some(1.0)));
        let (count, any) = (any_of(ones.collect()), any_of(self.nodes(clauses, boost)?));
        Ok(Node::Covering(Covering { any, count, minimum_field: field.clone() }.into()))
    }

    fn nested(&mut self, clause: &Clause<'a>, join: &Join, boost: Boost) -> Planned<'a> {
        let boost = boost.filter(|_| join.mode != NestedScoreMode::None);
        let mode = if boost.is_some() { join.mode } else { NestedScoreMode::None };
        Ok(match self.node(&at_level(clause.clone(), &join.path), boost)? {
            Node::Nothing => Node::Nothing,
            children => Node::Nested(children.into(), Join { mode, ..join.clone() }),
        })
    }

    fn term(&mut self, doc_freq: u64, term: Rc<ShardTerm<'a>>, boost: Boost) -> Planned<'a> {
        if term.field.kind == FieldKind::Boolean {
            let value = encode_i64((term.text == BOOLEAN_TERMS[1]).into());
            let score = self.bm25(&term.field, [doc_freq].into(), boost)?.map_or(0.0, |bm25| bm25.score(1.0, 1));
            return Ok(Node::Filter(
                Filter::Numbers(term.field.clone(), Rc::new(ValueSet::new(vec![value..=value]))),
                score,
            ));
        }
        if term.by_segment.iter().all(Option::is_none) {
            return Ok(Node::Nothing);
        }
        let bm25 = self.bm25(&term.field, [doc_freq].into(), boost)?;
        Ok(Node::Term(term, bm25))
    }

    /// Leaves out the terms that no document has.
    fn known_terms(&mut self, field: &FieldRef<'a>, texts: &[String]) -> Result<Vec<Rc<ShardTerm<'a>>>, ApiError> {
        let mut terms = texts.iter().map(|text| self.look_up(field, text)).collect::<Result<Vec<_>, _>>()?;
        terms.retain(|term| term.doc_freq > 0);
        Ok(terms)
    }

    fn synonyms(&mut self, field: &FieldRef<'a>, texts: &[String], boost: Boost) -> Planned<'a> {
        let terms = self.known_terms(field, texts)?;
        if terms.len() < 2 || boost.is_none() {
            let nodes = terms.into_iter().map(|term| self.term(term.doc_freq, term, boost));
            return Ok(any_of(nodes.collect::<Result<_, _>>()?));
        }
        let bm25 = self.bm25(field, terms.iter().map(|term| term.doc_freq).max().into_iter().collect(), boost)?;
        Ok(Node::Words(Words { distinct: vec![terms], words: vec![(0, 0)], slop: 0 }, bm25))
    }

    fn phrase(&mut self, phrase: &PhraseClause<'a>, boost: Boost) -> Planned<'a> {
        let in_order = phrase.places.iter().map(|(_, texts)| self.known_terms(&phrase.field, texts));
        let in_order = in_order.collect::<Result<Vec<_>, _>>()?;
        if in_order.iter().any(Vec::is_empty) {
            return Ok(Node::Nothing);
        }
        let rarity = |terms: &Vec<Rc<ShardTerm<'a>>>| {
            (terms.iter().map(|term| term.doc_freq).sum::<u64>(), terms.iter().map(Rc::as_ptr).collect::<Vec<_>>())
        };
        let mut distinct = in_order.clone();
        distinct.sort_by_cached_key(rarity);
        distinct.dedup_by_key(|terms| rarity(terms));
        let indices = in_order.iter().map(|terms| distinct.partition_point(|other| rarity(other) < rarity(terms)));
        let words = indices.zip(phrase.places.iter().map(|(offset, _)| *offset)).collect();
        let bm25 = self.bm25(&phrase.field, in_order.iter().flatten().map(|term| term.doc_freq).collect(), boost)?;
        Ok(Node::Words(Words { distinct, words, slop: phrase.slop }, bm25))
    }

    fn blended(&mut self, clauses: &[(TermClause<'a>, f32)], blend: Blend, boost: Boost) -> Planned<'a> {
        let terms = clauses.iter().map(|(term, _)| self.look_up(&term.field, &term.text));
        let terms = terms.collect::<Result<Vec<_>, _>>()?;
        let mut doc_freqs: Vec<_> = terms.iter().map(|term| term.doc_freq).collect();
        doc_freqs.sort_unstable_by(|a, b| b.cmp(a));
        doc_freqs.dedup();
        let mut nodes = Vec::new();
        for (term, (_, own)) in terms.into_iter().zip(clauses) {
            let doc_freq = match blend {
                Blend::Spellings => doc_freqs[0],
                // The field where a word is commonest is the one it most likely belongs to, and wins a tie.
                Blend::Fields { .. } => {
                    let rank = doc_freqs.partition_point(|&other| other > term.doc_freq) as u64;
                    (doc_freqs[0] + rank).min(self.scoring(&term.field)?.doc_count)
                }
            };
            nodes.push(self.term(doc_freq, term, boost.map(|boost| (boost * own).min(MAX_BOOST)))?);
        }
        Ok(dis_max(nodes, if let Blend::Fields { tie_breaker } = blend { tie_breaker } else { 1.0 }, boost))
    }

    fn shared_totals(&self, field: &Field) -> Option<&'a FieldTotals> {
        self.shard.statistics?.0.get(&field.path)
    }

    fn look_up(&mut self, field: &FieldRef<'a>, text: &str) -> Result<Rc<ShardTerm<'a>>, ApiError> {
        let key = (field.clone(), text.to_owned());
        if let Some(term) = self.terms.get(&key) {
            return Ok(term.clone());
        }
        let segments = self.shard.snapshot.segments().iter();
        let by_segment = segments.map(|segment| segment.field(&**field).map(|reader| reader?.term(text.as_bytes())));
        let by_segment = by_segment.collect::<Result<Vec<_>, _>>()?;
        let doc_freq = match self.shared_totals(field).and_then(|totals| totals.doc_freqs.get(text)) {
            Some(&doc_freq) => doc_freq,
            None if field.kind == FieldKind::Boolean => own_totals(self.shard.snapshot, field)?.doc_freqs[text],
            None => by_segment.iter().flatten().map(|term| u64::from(term.doc_freq())).sum(),
        };
        let term = ShardTerm { field: field.clone(), text: text.to_owned(), by_segment, doc_freq };
        Ok(self.terms.entry(key).or_insert(Rc::new(term)).clone())
    }

    fn scoring(&mut self, field: &FieldRef<'a>) -> Result<Rc<FieldScoring>, ApiError> {
        if let Some(scoring) = self.scorings.get(field) {
            return Ok(scoring.clone());
        }
        let sizes = |totals: &FieldTotals| (totals.doc_count, totals.total_tokens);
        let (docs, tokens) = match self.shared_totals(field) {
            Some(totals) => sizes(totals),
            None => sizes(&own_totals(self.shard.snapshot, field)?),
        };
        let scoring = FieldScoring::new(docs, tokens, field.norms, self.shard.schema.settings.similarity(field));
        Ok(self.scorings.entry(field.clone()).or_insert(Rc::new(scoring)).clone())
    }

    fn bm25(&mut self, field: &FieldRef<'a>, doc_freqs: Rc<[u64]>, boost: Boost) -> Result<Option<Bm25>, ApiError> {
        boost.map(|boost| Ok(Bm25::new(self.scoring(field)?, doc_freqs, boost))).transpose()
    }
}

fn any_of(optional: Vec<Node>) -> Node {
    Bool { optional, ..Bool::default() }.simplified()
}

fn dis_max(mut nodes: Vec<Node>, tie_breaker: f32, boost: Boost) -> Node {
    nodes.retain(|node| !node.is_nothing());
    if nodes.len() < 2 || tie_breaker == 1.0 || boost.is_none() {
        any_of(nodes)
    } else {
        Node::DisMax(nodes, tie_breaker)
    }
}

fn constant(filter: Node, boost: Boost) -> Node {
    match (filter, boost) {
        (Node::Filter(filter, _), Some(score)) => Node::Filter(filter, score),
        (filter @ Node::Nothing, _) | (filter, None) => filter,
        (filter, Some(score)) => Node::Constant(filter.into(), score),
    }
}

fn own_totals(snapshot: &Snapshot, field: &Field) -> Result<FieldTotals, ApiError> {
    if field.kind == FieldKind::Boolean {
        return snapshot.derived(field, || boolean_totals(snapshot, field)).map(|totals| (*totals).clone());
    }
    let mut totals = FieldTotals::default();
    for segment in snapshot.segments() {
        let statistics = segment.field(field)?.map(|reader| reader.statistics()).unwrap_or_default();
        totals.doc_count += u64::from(statistics.doc_count);
        totals.total_tokens += statistics.total_tokens;
    }
    Ok(totals)
}

/// Elasticsearch indexes a boolean as a term, so the rarer value scores higher.
fn boolean_totals(snapshot: &Snapshot, field: &Field) -> Result<FieldTotals, ApiError> {
    let (mut doc_count, mut doc_freqs, mut found) = (0, [0; 2], Vec::new());
    for segment in snapshot.segments() {
        let Some(column) = segment.column(field)? else { continue };
        doc_count += u64::from(column.docs().count());
        for window in (Window { start: 0, end: segment.max_doc() }).split(MAX_WINDOW) {
            for (encoded, doc_freq) in [0, 1].map(encode_i64).into_iter().zip(&mut doc_freqs) {
                column.docs_in_range(encoded..=encoded, window.start..window.end, &mut found);
                *doc_freq += found.len() as u64;
            }
        }
    }
    let total_tokens = doc_freqs.iter().sum();
    Ok(FieldTotals {
        doc_count,
        total_tokens,
        doc_freqs: BOOLEAN_TERMS.map(str::to_owned).into_iter().zip(doc_freqs).collect(),
    })
}
