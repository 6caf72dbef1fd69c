//! Simplifies compound queries. It follows Lucene's rewrites, since they decide where scores are rounded.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use foldhash::HashMap;

use super::{Bool, Node};

impl<'a> Bool<'a> {
    pub(super) fn simplified(mut self) -> Node<'a> {
        let is_nothing = Node::is_nothing;
        if self.required.is_empty() {
            self.minimum = self.minimum.max(1);
        }
        self.optional.retain(|clause| !is_nothing(clause));
        self.excluded.retain(|clause| !is_nothing(clause));
        if self.required.iter().any(is_nothing) || self.minimum > self.optional.len() {
            return Node::Nothing;
        }
        if self.minimum <= 1 {
            self.inline_disjunctions();
            merge_repeated_terms(&mut self.optional);
        }
        if self.minimum == self.optional.len() {
            self.required.append(&mut self.optional);
            self.minimum = 0;
        }
        self.inline_conjunctions();
        merge_repeated_terms(&mut self.required);
        if self.required.len() == 1 && self.optional.is_empty() && self.excluded.is_empty() {
            return self.required.remove(0);
        }
        Node::Bool(self)
    }

    /// Whether it matches what any one of its optional clauses does.
    pub(super) fn is_disjunction(&self) -> bool {
        self.required.is_empty() && self.excluded.is_empty() && self.minimum == 1
    }

    fn inline_disjunctions(&mut self) {
        for clause in std::mem::take(&mut self.optional) {
            match clause {
                Node::Bool(inner) if inner.is_disjunction() && !inner.is_boosted => {
                    self.optional.extend(inner.optional)
                }
                other => self.optional.push(other),
            }
        }
    }

    fn inline_conjunctions(&mut self) {
        for clause in std::mem::take(&mut self.required) {
            match clause {
                Node::Bool(inner) if inner.optional.is_empty() && !inner.is_boosted => {
                    self.required.extend(inner.required);
                    self.excluded.extend(inner.excluded);
                }
                other => self.required.push(other),
            }
        }
    }
}

/// Turns the clauses that score one term into a single one, with the sum of their boosts.
fn merge_repeated_terms(clauses: &mut Vec<Node>) {
    if clauses.len() < 2 {
        return;
    }
    let mut boosts = HashMap::default();
    clauses.retain(|clause| {
        let Node::Term(term, Some(bm25)) = clause else { return true };
        let entry = boosts.entry((Rc::as_ptr(term), bm25.idf().to_bits()));
        let is_first = matches!(entry, Entry::Vacant(_));
        *entry.or_insert(0.0) += f64::from(bm25.boost());
        is_first
    });
    for clause in clauses {
        if let Node::Term(term, bm25) = clause {
            *bm25 = bm25.take().map(|bm25| {
                let boost = boosts[&(Rc::as_ptr(term), bm25.idf().to_bits())];
                bm25.with_boost(boost as f32)
            });
        }
    }
}
