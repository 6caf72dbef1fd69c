//! Walks a dictionary with an automaton, leaping over the terms that it cannot accept.

use std::ops::Bound;

use skerry_engine::{FieldReader, Term, TermCursor};

use super::Automaton;

/// The terms that start with a prefix, and whose rest an automaton accepts.
pub struct Scan<'a, 's> {
    cursor: TermCursor<'a>,
    walker: Option<&'s dyn Walker>,
    path: Path,
}

/// How far the automaton got in the last term.
pub(super) struct Path {
    prefix_length: usize,
    /// The state before each byte after the prefix. Only the first `length + 1` count.
    states: Vec<u32>,
    length: usize,
    target: Vec<u8>,
}

impl<'a, 's> Scan<'a, 's> {
    pub(super) fn new(reader: &'a FieldReader, prefix: &[u8], walker: Option<&'s dyn Walker>) -> Self {
        // No term of UTF-8 has this byte.
        let end = [prefix, &[u8::MAX]].concat();
        let cursor = reader.terms(Bound::Included(prefix), Bound::Excluded(&end));
        let states = walker.iter().map(|walker| walker.first_state()).collect();
        Self { cursor, walker, path: Path { prefix_length: prefix.len(), states, length: 0, target: Vec::new() } }
    }

    pub fn key(&self) -> &[u8] {
        self.cursor.key()
    }

    pub fn advance(&mut self) -> Option<Term<'a>> {
        let Some(walker) = self.walker else { return self.cursor.advance() };
        let found = walker.next_accepted(&mut self.cursor, &mut self.path);
        if found.is_none() {
            self.cursor = TermCursor::default();
        }
        found
    }
}

/// The loop over terms, compiled for each kind of automaton.
pub(super) trait Walker {
    fn first_state(&self) -> u32;
    fn next_accepted<'a>(&self, cursor: &mut TermCursor<'a>, path: &mut Path) -> Option<Term<'a>>;
}

impl<A: Automaton> Walker for A {
    fn first_state(&self) -> u32 {
        self.start()
    }

    fn next_accepted<'a>(&self, cursor: &mut TermCursor<'a>, path: &mut Path) -> Option<Term<'a>> {
        let Path { prefix_length, states, length, target } = path;
        let mut term = cursor.advance()?;
        let mut shared = cursor.kept();
        loop {
            while cursor.key().last().is_some_and(|&last| self.ignores_ending(last)) {
                term = cursor.advance()?;
                shared = shared.min(cursor.kept());
            }
            let rest = &cursor.key()[*prefix_length..];
            if states.len() <= rest.len() {
                states.resize(rest.len() + 1, 0);
            }
            *length = shared.saturating_sub(*prefix_length).min(*length);
            let mut state = states[*length];
            for (&byte, after) in rest[*length..].iter().zip(&mut states[*length + 1..]) {
                let Some(next) = self.step(state, byte) else { break };
                (*after, state) = (next, next);
                *length += 1;
            }
            if *length == rest.len() {
                if self.accepts(state) {
                    return Some(term);
                }
                term = cursor.advance()?;
                shared = cursor.kept();
                continue;
            }
            // The next term that can be accepted differs from this one as late, and by as little, as it can.
            let turn = |at: usize| Some((at, self.next_byte(states[at], rest[at])?));
            let (at, byte) = (0..=*length).rev().find_map(turn)?;
            cursor.key()[..*prefix_length + at].clone_into(target);
            target.push(byte);
            term = cursor.seek(target)?;
            shared = cursor.key().iter().zip(&target[..target.len() - 1]).take_while(|(a, b)| a == b).count();
        }
    }
}
