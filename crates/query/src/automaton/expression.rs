//! Regular expressions over bytes, made into automata by Brzozowski's derivatives.
//!
//! Lucene's syntax has intersection and complement, which no regex library offers and derivatives get for free.

use foldhash::HashMap;
use indexmap::IndexSet;
use regex_syntax::utf8::Utf8Sequences;

use super::Automaton;

/// An expression's number. Equal expressions have the same.
pub type Id = u32;
pub const NOTHING: Id = 0;
pub const EMPTY: Id = 1;

const MAX_RECURSION: usize = 600;
/// However many states a query allows itself.
const MAX_STATES: u32 = 100_000;
/// How many steps may go into each allowed state.
const WORK_PER_STATE: usize = 200;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Expression {
    Empty,
    Bytes(u8, u8),
    Then(Id, Id),
    /// From the first count to the second, of which `u32::MAX` is no limit.
    Repeat(Id, u32, u32),
    /// Sorted and distinct, as is `All`. That keeps the number of derivatives finite.
    Any(Vec<Id>),
    All(Vec<Id>),
    Not(Id),
}

pub struct Expressions {
    all: IndexSet<Expression, foldhash::fast::RandomState>,
    /// Whether each matches the empty text.
    nullable: Vec<bool>,
    derivatives: HashMap<(Id, u8), Id>,
    max_states: usize,
    work: usize,
}

impl Expressions {
    pub fn new(max_states: u32) -> Self {
        let all = [Expression::Any(Vec::new()), Expression::Empty].into_iter().collect();
        let max_states = max_states.min(MAX_STATES) as usize;
        Self { all, nullable: vec![false, true], derivatives: HashMap::default(), max_states, work: 0 }
    }

    fn intern(&mut self, expression: Expression) -> Id {
        let nullable = |id: &Id| self.nullable[*id as usize];
        let is_nullable = match &expression {
            Expression::Empty => true,
            Expression::Bytes(..) => false,
            Expression::Then(first, second) => nullable(first) && nullable(second),
            Expression::Repeat(_, least, _) => *least == 0,
            Expression::Any(parts) => parts.iter().any(nullable),
            Expression::All(parts) => parts.iter().all(nullable),
            Expression::Not(inner) => !nullable(inner),
        };
        let (id, is_new) = self.all.insert_full(expression);
        self.nullable.extend(is_new.then_some(is_nullable));
        id as Id
    }

    pub fn chars(&mut self, first: char, last: char) -> Id {
        let encodings = Utf8Sequences::new(first, last).map(|sequence| {
            let bytes = sequence.as_slice().iter().map(|range| self.intern(Expression::Bytes(range.start, range.end)));
            let bytes = bytes.collect();
            self.sequence(bytes)
        });
        let encodings = encodings.collect();
        self.any(encodings)
    }

    pub fn any_char(&mut self) -> Id {
        self.chars('\0', char::MAX)
    }

    pub fn any_text(&mut self) -> Id {
        let any_char = self.any_char();
        self.repeat(any_char, 0, u32::MAX)
    }

    pub fn sequence(&mut self, parts: Vec<Id>) -> Id {
        parts.into_iter().rev().fold(EMPTY, |rest, part| self.then(part, rest))
    }

    pub fn then(&mut self, first: Id, second: Id) -> Id {
        match (first, second) {
            (NOTHING, _) | (_, NOTHING) => NOTHING,
            (EMPTY, only) | (only, EMPTY) => only,
            _ => self.intern(Expression::Then(first, second)),
        }
    }

    pub fn repeat(&mut self, inner: Id, least: u32, most: u32) -> Id {
        match (least, most) {
            _ if least > most => NOTHING,
            (_, 0) => EMPTY,
            _ => self.intern(Expression::Repeat(inner, if self.nullable[inner as usize] { 0 } else { least }, most)),
        }
    }

    pub fn any(&mut self, parts: Vec<Id>) -> Id {
        self.set(parts, Expression::Any, |part| if let Expression::Any(inner) = part { Some(inner) } else { None })
    }

    pub fn all(&mut self, parts: Vec<Id>) -> Id {
        if parts.contains(&NOTHING) {
            return NOTHING;
        }
        self.set(parts, Expression::All, |part| if let Expression::All(inner) = part { Some(inner) } else { None })
    }

    fn set(
        &mut self,
        parts: Vec<Id>,
        make: fn(Vec<Id>) -> Expression,
        same: fn(&Expression) -> Option<&Vec<Id>>,
    ) -> Id {
        let flattened =
            parts.iter().flat_map(|id| same(&self.all[*id as usize]).map_or(std::slice::from_ref(id), |inner| inner));
        let mut parts: Vec<Id> = flattened.copied().collect();
        self.work += parts.len();
        parts.sort_unstable();
        parts.dedup();
        if let [only] = parts[..] { only } else { self.intern(make(parts)) }
    }

    /// The texts, or the single characters, that are `within` and do not match.
    pub fn except(&mut self, within: Id, excluded: Id) -> Id {
        let not = self.intern(Expression::Not(excluded));
        self.all(vec![within, not])
    }

    /// What may follow a byte.
    fn derive(&mut self, id: Id, byte: u8, depth: usize) -> Option<Id> {
        self.work += 1;
        if let Some(&known) = self.derivatives.get(&(id, byte)) {
            return Some(known);
        }
        if depth > MAX_RECURSION || self.work > WORK_PER_STATE * self.max_states.max(1000) {
            return None;
        }
        let derivative = match self.all[id as usize].clone() {
            Expression::Bytes(first, last) if (first..=last).contains(&byte) => return Some(EMPTY),
            Expression::Empty | Expression::Bytes(..) => return Some(NOTHING),
            Expression::Then(first, second) => {
                let within = self.derive(first, byte, depth + 1)?;
                let past = if self.nullable[first as usize] { self.derive(second, byte, depth + 1)? } else { NOTHING };
                let within = self.then(within, second);
                self.any(vec![within, past])
            }
            Expression::Repeat(inner, least, most) => {
                let within = self.derive(inner, byte, depth + 1)?;
                let rest = self.repeat(inner, least.saturating_sub(1), most - u32::from(most != u32::MAX));
                self.then(within, rest)
            }
            Expression::Any(parts) => self.derive_each(parts, byte, depth).map(|parts| self.any(parts))?,
            Expression::All(parts) => self.derive_each(parts, byte, depth).map(|parts| self.all(parts))?,
            Expression::Not(inner) => {
                self.derive(inner, byte, depth + 1).map(|inner| self.intern(Expression::Not(inner)))?
            }
        };
        self.derivatives.insert((id, byte), derivative);
        Some(derivative)
    }

    fn derive_each(&mut self, mut parts: Vec<Id>, byte: u8, depth: usize) -> Option<Vec<Id>> {
        for part in &mut parts {
            *part = self.derive(*part, byte, depth + 1)?;
        }
        Some(parts)
    }

    pub fn determinize(mut self, root: Id) -> Result<Dfa, String> {
        // Bytes that no expression tells apart share a column of the table.
        let mut starts = vec![0];
        for expression in &self.all {
            if let Expression::Bytes(first, last) = *expression {
                starts.extend([first].into_iter().chain(last.checked_add(1)));
            }
        }
        starts.sort_unstable();
        starts.dedup();
        let columns: [u8; 256] =
            std::array::from_fn(|byte| (starts.partition_point(|&start| usize::from(start) <= byte) - 1) as u8);
        let mut states: IndexSet<Id, foldhash::fast::RandomState> = [NOTHING].into_iter().collect();
        let (start, mut table) = (states.insert_full(root).0 as u32, Vec::new());
        let too_complex = format!("more than [{}] states would be needed: it is too complex", self.max_states);
        while let Some(&state) = states.get_index(table.len() / starts.len()) {
            for &byte in &starts {
                let next = self.derive(state, byte, 0).filter(|_| states.len() <= self.max_states * STATES_PER_CHAR);
                table.push(states.insert_full(next.ok_or(&too_complex)?).0 as u32);
            }
        }
        let accepting: Vec<_> = states.iter().map(|&state| self.nullable[state as usize]).collect();
        // A pattern that starts with `.*` stays where it is on some byte, dies on no letter, and has to see every term.
        let on_ascii = &table[start as usize * starts.len()..][..=usize::from(columns[127])];
        let sees_all = on_ascii.contains(&start) && !on_ascii.contains(&0);
        let ends = |column: usize| table[column..].iter().step_by(starts.len()).any(|&next| accepting[next as usize]);
        let ignored = Vec::from_iter((0..starts.len()).map(|column| sees_all && !ends(column)));
        let ignored_endings = columns.map(|column| ignored[usize::from(column)]);
        Ok(Dfa { start, columns, width: starts.len(), starts, table, accepting, ignored_endings })
    }
}

/// Lucene counts states over characters. Telling where each one ends in UTF-8 takes this many times more.
const STATES_PER_CHAR: usize = 8;

/// State 0 accepts nothing, whatever follows.
pub struct Dfa {
    start: u32,
    columns: [u8; 256],
    width: usize,
    /// The first byte of each column.
    starts: Vec<u8>,
    table: Vec<u32>,
    accepting: Vec<bool>,
    ignored_endings: [bool; 256],
}

impl Dfa {
    pub fn states(&self) -> usize {
        self.accepting.len()
    }
}

impl Automaton for Dfa {
    fn start(&self) -> u32 {
        self.start
    }

    #[inline]
    fn step(&self, state: u32, byte: u8) -> Option<u32> {
        Some(self.table[state as usize * self.width + usize::from(self.columns[usize::from(byte)])])
            .filter(|&next| next != 0)
    }

    fn accepts(&self, state: u32) -> bool {
        self.accepting[state as usize]
    }

    #[inline]
    fn ignores_ending(&self, last: u8) -> bool {
        self.ignored_endings[usize::from(last)]
    }

    fn next_byte(&self, state: u32, after: u8) -> Option<u8> {
        let from = after.checked_add(1)?;
        let later_columns = &self.starts[usize::from(self.columns[usize::from(from)]) + 1..];
        [from].iter().chain(later_columns).copied().find(|&byte| self.step(state, byte).is_some())
    }
}
