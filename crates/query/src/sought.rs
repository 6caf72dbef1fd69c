//! The words that a query looks for, which a highlighter marks.

use std::ops::RangeBounds;
use std::rc::Rc;

use skerry_dsl::Query;
use skerry_model::ApiError;
use skerry_model::mapping::FieldId;

use crate::ShardContext;
use crate::clause::{Clause, FieldRef, Filter, Occur};
use crate::translate::translate;

/// A phrase, or a single word if it has one place.
#[derive(Clone)]
pub struct Sought {
    pub field: FieldId,
    /// Each place's offset in the phrase, and the words of which any may stand there. Offsets ascend from 0.
    pub places: Vec<(u32, Vec<Word>)>,
    pub slop: u32,
    pub boost: f32,
}

#[derive(Clone)]
pub enum Word {
    Term(String),
    /// A prefix, a wildcard, a regular expression or a range.
    Pattern(Rc<dyn Fn(&str) -> bool>),
}

impl Word {
    pub fn matches(&self, token: &str) -> bool {
        match self {
            Self::Term(term) => term == token,
            Self::Pattern(accepts) => accepts(token),
        }
    }
}

/// All that the query looks for, in any field, apart from what it excludes.
pub fn sought_words(query: &Query, shard: &ShardContext) -> Result<Vec<Sought>, ApiError> {
    let mut all = Vec::new();
    gather(&translate(query, shard, None)?, 1.0, &mut all);
    Ok(all)
}

fn gather(clause: &Clause, boost: f32, all: &mut Vec<Sought>) {
    let terms = |texts: &[String]| texts.iter().cloned().map(Word::Term).collect::<Vec<_>>();
    let mut add =
        |field: &FieldRef, words| all.push(Sought { field: field.id, places: vec![(0, words)], slop: 0, boost });
    match clause {
        Clause::Term(term) => add(&term.field, vec![Word::Term(term.text.clone())]),
        Clause::Synonyms(field, texts) => add(field, terms(texts)),
        Clause::Blended(blended, _) => {
            blended.iter().for_each(|(term, _)| add(&term.field, vec![Word::Term(term.text.clone())]));
        }
        Clause::Filter(Filter::Terms(field, texts)) => {
            add(field, texts.iter().map(|text| Word::Term(field.kind.term_text(text).into_owned())).collect());
        }
        Clause::Filter(Filter::Pattern(field, pattern)) => {
            let pattern = pattern.clone();
            add(field, vec![Word::Pattern(Rc::new(move |token| pattern.matches(token.as_bytes())))]);
        }
        Clause::Filter(Filter::TermRange(field, lower, upper)) => {
            let range = (lower.clone(), upper.clone());
            add(field, vec![Word::Pattern(Rc::new(move |token| range.contains(&token.as_bytes().to_vec())))]);
        }
        Clause::Phrase(phrase) => {
            let places = phrase.places.iter().map(|(offset, texts)| (*offset, terms(texts))).collect();
            all.push(Sought { field: phrase.field.id, places, slop: phrase.slop, boost });
        }
        Clause::Bool(clauses, _) => {
            let wanted = clauses.iter().filter(|(occur, _)| *occur != Occur::MustNot);
            wanted.for_each(|(_, clause)| gather(clause, boost, all));
        }
        Clause::DisMax(clauses, _) | Clause::Covering(clauses, _) => {
            clauses.iter().for_each(|clause| gather(clause, boost, all))
        }
        Clause::Boost(inner, own) => gather(inner, boost * own, all),
        Clause::Constant(inner) | Clause::Nested(inner, _) | Clause::Function(inner, ..) => gather(inner, boost, all),
        Clause::Nothing | Clause::Filter(_) | Clause::Feature(_) => {}
    }
}
