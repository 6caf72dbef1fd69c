//! Says how a document got its score. Each value is the one that the search itself computes.

use skerry_dsl::{Combine, Explanation};
use skerry_model::ApiError;

use super::scorers::InSegment;
use super::{Bool, Function, Node, Words};
use crate::bm25::Bm25;
use crate::clause::{Clause, Join, PhraseClause};
use crate::functions::Tally;
use crate::scorer::{Doc, NO_MATCH, norm_of};

type Explained = Result<Explanation, ApiError>;

impl<'a> InSegment<'a> {
    fn score(self, node: &Node<'a>, doc: Doc) -> Result<Option<f32>, ApiError> {
        let mut score = [NO_MATCH];
        if let Some(mut scorer) = self.scorer(node)? {
            scorer.probe(&[doc], &mut score);
        }
        Ok(Some(score[0]).filter(|&score| score != NO_MATCH))
    }

    pub fn explain(self, node: &Node<'a>, doc: Doc) -> Explained {
        let Some(score) = self.score(node, doc)? else { return self.explain_miss(node, doc) };
        let leaf = |description: String| Ok(Explanation::of(score, description, Vec::new()));
        let boosted = |text: String| if score == 1.0 || score == 0.0 { text } else { format!("{text}^{score:?}") };
        match node {
            Node::Nothing => self.explain_miss(node, doc),
            Node::Filter(filter, _) => leaf(boosted(filter.to_string())),
            Node::Constant(inner, _) => leaf(boosted(format!("ConstantScore({})", summary(inner)))),
            Node::Term(term, Some(bm25)) => {
                let words = Words { distinct: vec![vec![term.clone()]], words: vec![(0, 0)], slop: 0 };
                self.explain_words(&words, bm25, doc)
            }
            Node::Words(words, Some(bm25)) => self.explain_words(words, bm25, doc),
            Node::Term(..) | Node::Words(..) => leaf(format!("match on required clause, {}", summary(node))),
            Node::Bool(bool) => Ok(Explanation::of(
                score,
                "sum of:",
                self.explain_matches(bool.required.iter().chain(&bool.optional), doc)?,
            )),
            Node::DisMax(nodes, 0.0) => Ok(Explanation::of(score, "max of:", self.explain_matches(nodes, doc)?)),
            Node::DisMax(nodes, tie_breaker) => {
                let description = format!("max plus {tie_breaker:?} times others of:");
                Ok(Explanation::of(score, description, self.explain_matches(nodes, doc)?))
            }
            Node::Covering(covering) => self.explain(&covering.any, doc),
            Node::Nested(children, join) => self.explain_nested(children, join, score, doc),
            Node::Function(function) => self.explain_function(function, score, doc),
            Node::Feature(feature, _) => leaf(feature.to_string()),
        }
    }

    fn explain_matches<'n>(
        self,
        nodes: impl IntoIterator<Item = &'n Node<'a>>,
        doc: Doc,
    ) -> Result<Vec<Explanation>, ApiError>
    where
        'a: 'n,
    {
        let all = nodes.into_iter().map(|node| self.explain(node, doc));
        all.filter(|explained| !explained.as_ref().is_ok_and(|explanation| !explanation.is_match)).collect()
    }

    fn explain_miss(self, node: &Node<'a>, doc: Doc) -> Explained {
        let description = match node {
            Node::Nothing | Node::Term(..) => "no matching term".to_owned(),
            Node::Bool(bool) => return self.explain_failed_bool(bool, doc),
            _ => format!("{} doesn't match id {doc}", summary(node)),
        };
        Ok(Explanation::no_match(description, Vec::new()))
    }

    fn explain_failed_bool(self, bool: &Bool<'a>, doc: Doc) -> Explained {
        let mut details = Vec::new();
        for (nodes, is_wanted, fault) in
            [(&bool.required, true, "no match on required"), (&bool.excluded, false, "match on prohibited")]
        {
            for node in nodes {
                let explanation = self.explain(node, doc)?;
                if explanation.is_match != is_wanted {
                    details
                        .push(Explanation::no_match(format!("{fault} clause ({})", summary(node)), vec![explanation]));
                }
            }
        }
        if !details.is_empty() {
            return Ok(Explanation::no_match("Failure to meet condition(s) of required/prohibited clause(s)", details));
        }
        let description = format!("Failure to match minimum number of optional clauses: {}", bool.minimum);
        Ok(Explanation::no_match(description, self.explain_matches(&bool.optional, doc)?))
    }

    fn explain_words(self, words: &Words<'a>, bm25: &Bm25, doc: Doc) -> Explained {
        let norm = norm_of(self.norms(&words.distinct[0][0].field)?, doc);
        let score = bm25.explain(self.any_words(words, None)?.frequency_in(doc), norm);
        let description = format!("weight({} in {doc}) [PerFieldSimilarity], result of:", words.clause());
        Ok(Explanation::of(score.value, description, vec![score]))
    }

    fn explain_nested(self, children: &Node<'a>, join: &Join, score: f32, doc: Doc) -> Explained {
        let range = self.segment.level(join.parent.as_deref())?.descendants(doc);
        let (docs, mut best, mut count) = (range.clone().collect::<Vec<_>>(), (NO_MATCH, range.start), 0);
        let mut scores = vec![NO_MATCH; docs.len()];
        if let Some(mut scorer) = self.scorer(children)? {
            crate::scorer::probe_all(&mut *scorer, &docs, &mut scores);
        }
        for child in scores.into_iter().zip(docs).filter(|(score, _)| *score != NO_MATCH) {
            (best, count) = (if child.0 > best.0 { child } else { best }, count + 1);
        }
        let (first, last, mode) = (range.start, range.end - 1, join.mode);
        let description =
            format!("Score based on {count} child docs in range from {first} to {last}, using score mode {mode:?}");
        Ok(Explanation::of(score, description, vec![self.explain(children, best.1)?]))
    }

    fn explain_function(self, node: &Function<'a>, score: f32, doc: Doc) -> Explained {
        let (scoring, mut tally, mut applied) = (&node.scoring, Tally::default(), Vec::new());
        for (function, filter) in scoring.functions.iter().zip(&node.filters) {
            if scoring.wants_more(tally) && self.score(filter, doc)?.is_some() {
                let value = function.value(&function.bind(self.segment)?, doc)?;
                scoring.add(&mut tally, function, value);
                applied.push(Explanation::of(
                    value as f32,
                    format!("{function}, where {}", summary(filter)),
                    Vec::new(),
                ));
            }
        }
        let description = match scoring.boost_mode {
            Combine::Multiply => "function score, product of:",
            Combine::Sum => "function score, sum of:",
            Combine::Avg => "function score, avg of:",
            Combine::Max => "function score, max of:",
            Combine::Min => "function score, min of:",
            Combine::First => "function score, the last of:",
        };
        let functions = Explanation::of(scoring.factor(tally) as f32, "functions, combined from:", applied);
        Ok(Explanation::of(score, description, vec![self.explain(&node.query, doc)?, functions]))
    }
}

impl<'a> Words<'a> {
    fn clause(&self) -> Clause<'a> {
        let field = self.distinct[0][0].field.clone();
        let place = |&(word, offset): &(usize, u32)| {
            (offset, self.distinct[word].iter().map(|term| term.text.clone()).collect::<Vec<_>>())
        };
        let mut places: Vec<_> = self.words.iter().map(place).collect();
        match &mut places[..] {
            [(_, texts)] if texts.len() == 1 => {
                Clause::Term(crate::clause::TermClause { field, text: texts.remove(0) })
            }
            [(_, texts)] => Clause::Synonyms(field, std::mem::take(texts)),
            _ => Clause::Phrase(PhraseClause { field, places, slop: self.slop }),
        }
    }
}

/// Names a node by what it looks for.
fn summary(node: &Node) -> String {
    let each =
        |sign: &str, nodes: &[Node]| nodes.iter().map(|node| format!("{sign}{}", summary(node))).collect::<Vec<_>>();
    match node {
        Node::Nothing => Clause::Nothing.to_string(),
        Node::Filter(filter, _) => filter.to_string(),
        Node::Term(term, _) => format!("{}:{}", term.field.path, term.text),
        Node::Words(words, _) => words.clause().to_string(),
        Node::Bool(bool) => {
            format!(
                "({})",
                [each("+", &bool.required), each("", &bool.optional), each("-", &bool.excluded)].concat().join(" ")
            )
        }
        Node::DisMax(nodes, _) => format!("({})", each("", nodes).join(" | ")),
        Node::Constant(inner, _) | Node::Nested(inner, _) => summary(inner),
        Node::Covering(covering) => summary(&covering.any),
        Node::Function(function) => summary(&function.query),
        Node::Feature(feature, _) => feature.to_string(),
    }
}
