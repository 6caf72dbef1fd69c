//! Walks a dictionary with an automaton, leaping over the terms that it cannot accept.

use std::ops::Bound;

use skerry_engine::{FieldReader, Term, TermCursor};
use skerry_model::ApiError;

use super::Automaton;

/// Stepping over this many terms costs about as much as looking one up.
const MAX_STEPS_BEFORE_LEAP: usize = 48;

/// The terms that start with a prefix, and whose rest an automaton accepts.
pub struct Scan<'a, 's> {
    reader: &'a FieldReader,
    cursor: TermCursor<'a>,
    prefix: &'s [u8],
    automaton: Option<&'s dyn Automaton>,
    /// No term before this one is accepted.
    wanted: Vec<u8>,
    /// The start of the last term that was run, and the state before each of its bytes and after the last.
    walked: Vec<u8>,
    states: Vec<u32>,
}

impl<'a, 's> Scan<'a, 's> {
    pub(super) fn new(
        reader: &'a FieldReader,
        prefix: &'s [u8],
        automaton: Option<&'s dyn Automaton>,
    ) -> Result<Self, ApiError> {
        let cursor = reader.terms(Bound::Included(prefix), Bound::Unbounded)?;
        let states = automaton.iter().map(|automaton| automaton.start()).collect();
        Ok(Self { reader, cursor, prefix, automaton, wanted: Vec::new(), walked: Vec::new(), states })
    }

    pub fn key(&self) -> &[u8] {
        self.cursor.key()
    }

    pub fn advance(&mut self) -> Result<Option<Term<'a>>, ApiError> {
        let mut steps = 0;
        while let Some(term) = self.cursor.advance() {
            let Some(rest) = self.cursor.key().strip_prefix(self.prefix) else { break };
            let Some(automaton) = self.automaton else { return Ok(Some(term)) };
            if rest < &self.wanted[..] {
                steps += 1;
                if steps == MAX_STEPS_BEFORE_LEAP {
                    let target = [self.prefix, &self.wanted].concat();
                    self.cursor = self.reader.terms(Bound::Included(&target), Bound::Unbounded)?;
                }
                continue;
            }
            steps = 0;
            let shared = self.walked.iter().zip(rest).take_while(|(a, b)| a == b).count();
            self.walked.truncate(shared);
            self.states.truncate(shared + 1);
            let mut state = self.states[shared];
            for &byte in &rest[shared..] {
                let Some(next) = automaton.step(state, byte) else { break };
                self.walked.push(byte);
                self.states.push(next);
                state = next;
            }
            if self.walked.len() == rest.len() {
                self.wanted.clear();
                if automaton.accepts(state) {
                    return Ok(Some(term));
                }
                continue;
            }
            // The next term that can be accepted differs from this one as late, and by as little, as it can.
            let turn = self.states.iter().zip(rest).enumerate().rev().find_map(|(index, (&state, &byte))| {
                let next = (byte..u8::MAX).map(|byte| byte + 1).find(|&byte| automaton.step(state, byte).is_some());
                Some((index, next?))
            });
            let Some((index, byte)) = turn else { break };
            self.wanted.clear();
            self.wanted.extend(rest[..index].iter().chain([&byte]));
        }
        self.cursor = TermCursor::default();
        Ok(None)
    }
}
