//! `simple_query_string`, which makes what it can of any text.

use skerry_dsl::simple_flags::*;
use skerry_dsl::{Fuzziness, MAX_QUERY_DEPTH};

use super::Analysed;
use super::query_string::Leaves;
use crate::clause::{Clause, Occur};

/// Operators bind from the left, so each change of operator makes the query one deeper.
const MAX_OPERATOR_CHANGES: usize = 100;

pub fn parse<'a>(leaves: &Leaves<'_, 'a>, flags: u16) -> Analysed<'a> {
    if leaves.query.query.trim() == "*" {
        return Ok(Some(Clause::ALL));
    }
    let mut chars = leaves.query.query.chars();
    let symbols = std::iter::from_fn(|| {
        let c = chars.next()?;
        let flag = match c {
            '\\' if flags & ESCAPE != 0 => return chars.next().map(Symbol::Plain),
            '+' => AND,
            '|' => OR,
            '-' => NOT,
            '*' => PREFIX,
            '"' => PHRASE,
            '(' | ')' => PRECEDENCE,
            '~' => FUZZY | NEAR,
            ' ' | '\t' | '\n' | '\r' => WHITESPACE,
            _ => 0,
        };
        Some(if flags & flag != 0 { Symbol::Special(c) } else { Symbol::Plain(c) })
    });
    Parser { leaves, flags, operator_changes: 0 }.group(&without_unpaired(symbols.collect()), 0)
}

#[derive(Clone, Copy, PartialEq)]
enum Symbol {
    Plain(char),
    /// An operator that is on, and is not escaped.
    Special(char),
}
use Symbol::{Plain, Special};

/// An opening parenthesis that is never closed only parts words.
fn without_unpaired(mut symbols: Vec<Symbol>) -> Vec<Symbol> {
    let mut open = Vec::new();
    for (index, symbol) in symbols.iter().enumerate() {
        match symbol {
            Special('(') => open.push(index),
            Special(')') => drop(open.pop()),
            _ => {}
        }
    }
    open.into_iter().for_each(|index| symbols[index] = Special(' '));
    symbols
}

fn text(symbols: &[Symbol]) -> String {
    symbols.iter().map(|(Plain(c) | Special(c))| *c).collect()
}

fn take_word<'s>(rest: &mut &'s [Symbol]) -> &'s [Symbol] {
    let length = rest.iter().position(|symbol| matches!(symbol, Special(c) if !"-*~".contains(*c)));
    rest.split_off(..length.unwrap_or(rest.len())).unwrap_or_default()
}

/// The number after a `~`.
fn distance(symbols: &[Symbol]) -> u32 {
    if symbols.is_empty() { 2 } else { text(symbols).parse().unwrap_or(0) }
}

struct Parser<'t, 'a> {
    leaves: &'t Leaves<'t, 'a>,
    flags: u16,
    operator_changes: usize,
}

impl<'a> Parser<'_, 'a> {
    fn group(&mut self, mut rest: &[Symbol], depth: usize) -> Analysed<'a> {
        let (mut clauses, mut joined_by) = (Vec::new(), None);
        let (mut operator, mut is_negated) = (None, false);
        while let Some((&first, after)) = rest.split_first() {
            if depth > MAX_QUERY_DEPTH || self.operator_changes > MAX_OPERATOR_CHANGES {
                return Err(self.leaves.unparsable("its operators and parentheses nest too deeply"));
            }
            let found = match first {
                Special('(') => self.parenthesised(&mut rest, depth)?,
                Special('"') => self.phrase(&mut rest)?,
                Plain(_) | Special('*' | '~') => self.word(take_word(&mut rest))?,
                Special(c) => {
                    (rest, is_negated) = (after, c == '-' && !is_negated);
                    if matches!(c, '+' | '|') && !clauses.is_empty() {
                        operator.get_or_insert(if c == '+' { Occur::Must } else { Occur::Should });
                    }
                    continue;
                }
            };
            let (Some(mut clause), was_negated) = (found, std::mem::take(&mut is_negated)) else { continue };
            if was_negated {
                clause = Clause::Bool(vec![(Occur::MustNot, clause), (Occur::Should, Clause::ALL)], 0);
            }
            let occur = operator.take().unwrap_or(self.leaves.query.options.operator.into());
            if let Some(before) = joined_by.filter(|before| *before != occur) {
                clauses = vec![Clause::group(before, clauses)];
                self.operator_changes += 1;
            }
            joined_by = (!clauses.is_empty()).then_some(occur);
            clauses.push(clause);
        }
        Ok(match joined_by {
            Some(occur) => Some(Clause::group(occur, clauses)),
            None => clauses.pop(),
        })
    }

    fn parenthesised(&mut self, rest: &mut &[Symbol], depth: usize) -> Analysed<'a> {
        let mut open = 0;
        let closing = rest.iter().position(|&symbol| {
            open += i32::from(symbol == Special('(')) - i32::from(symbol == Special(')'));
            open == 0
        });
        let inside = &rest[1..closing.unwrap_or(1)];
        *rest = &rest[closing.unwrap_or(0) + 1..];
        self.group(inside, depth + 1)
    }

    fn phrase(&self, rest: &mut &[Symbol]) -> Analysed<'a> {
        *rest = &rest[1..];
        let Some(length) = rest.iter().position(|&symbol| symbol == Special('"')) else { return Ok(None) };
        let phrase = text(&rest[..length]);
        *rest = &rest[length + 1..];
        let has_slop = self.flags & NEAR != 0 && rest.first() == Some(&Special('~'));
        let slop = if has_slop { distance(&take_word(rest)[1..]) } else { 0 };
        if phrase.is_empty() { Ok(None) } else { self.leaves.phrase(None, &phrase, slop) }
    }

    fn word(&self, word: &[Symbol]) -> Analysed<'a> {
        let tilde = word.iter().skip(1).position(|&symbol| symbol == Special('~')).filter(|_| self.flags & FUZZY != 0);
        match (tilde.map(|index| (&word[..=index], distance(&word[index + 2..]))), word) {
            (Some((word, 0)), _) => self.leaves.words(None, &text(word)),
            (Some((word, edits)), _) => self.leaves.fuzzy(None, &text(word), Fuzziness::Edits(edits.min(2) as u8)),
            (None, [prefix @ .., Special('*')]) if !prefix.is_empty() => self.leaves.prefix(None, &text(prefix)),
            (None, _) => self.leaves.words(None, &text(word)),
        }
    }
}
