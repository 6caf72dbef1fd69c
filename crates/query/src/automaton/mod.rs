//! Finds the terms of a dictionary that fit a pattern, or are spelled nearly like a word.

mod expression;
mod scan;
mod syntax;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::fmt::{Display, Formatter};
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use levenshtein_automata::{DFA, Distance, LevenshteinAutomatonBuilder, SINK_STATE};
use skerry_dsl::{FuzzyOptions, PatternSyntax, RegexpOptions};
use skerry_engine::FieldReader;
use skerry_model::{ApiError, ErrorKind};

use self::expression::{Dfa, Expressions};
pub use self::scan::Scan;

/// The automaton of a longer word would take milliseconds to build.
const MAX_FUZZY_CHARS: usize = 255;

/// A deterministic automaton over the bytes of a term.
pub trait Automaton {
    fn start(&self) -> u32;

    /// `None` if nothing that starts this way is accepted.
    fn step(&self, state: u32, byte: u8) -> Option<u32>;

    fn accepts(&self, state: u32) -> bool;
    /// Whether no term that ends with this byte is accepted, and running it would find none to leap over either.
    fn ignores_ending(&self, _last: u8) -> bool {
        false
    }
    /// The least byte above this one with which a step can be taken.
    fn next_byte(&self, state: u32, after: u8) -> Option<u8>;
}

/// A prefix, a wildcard pattern, or a regular expression in Lucene's syntax.
pub struct Pattern {
    source: (String, PatternSyntax, bool),
    /// Absent for a plain prefix, which is a range of terms.
    dfa: Option<Dfa>,
}

impl Pattern {
    /// Case is ignored in ASCII letters alone.
    pub fn new(text: &str, syntax: PatternSyntax, ignores_case: bool) -> Result<Self, ApiError> {
        let source = (text.to_owned(), syntax, ignores_case);
        let options = match syntax {
            PatternSyntax::Prefix if !ignores_case => return Ok(Self { source, dfa: None }),
            PatternSyntax::Regexp(options) => options,
            _ => RegexpOptions::default(),
        };
        let mut expressions = Expressions::new(options.max_states);
        let dfa =
            syntax::parse(text, syntax, ignores_case, &mut expressions).and_then(|root| expressions.determinize(root));
        let refuse =
            |fault| ErrorKind::QueryShard.because(format!("failed to create query: in [{text:.100}], {fault}"));
        Ok(Self { source, dfa: Some(dfa.map_err(refuse)?) })
    }

    /// A regular expression with all of Lucene's operators.
    pub fn regexp(text: &str) -> Result<Self, ApiError> {
        Self::new(text, PatternSyntax::Regexp(RegexpOptions::default()), false)
    }

    pub(crate) fn states(&self) -> usize {
        self.dfa.as_ref().map_or(0, Dfa::states)
    }

    pub fn matches(&self, term: &[u8]) -> bool {
        let Some(dfa) = &self.dfa else { return term.starts_with(self.source.0.as_bytes()) };
        term.iter().try_fold(dfa.start(), |state, &byte| dfa.step(state, byte)).is_some_and(|state| dfa.accepts(state))
    }

    pub(crate) fn scan<'a>(&self, reader: &'a FieldReader) -> Scan<'a, '_> {
        match &self.dfa {
            Some(dfa) => Scan::new(reader, &[], Some(dfa)),
            None => Scan::new(reader, self.source.0.as_bytes(), None),
        }
    }
}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.source.hash(state);
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        match &self.source {
            (text, PatternSyntax::Prefix, _) => write!(f, "{text}*"),
            (text, PatternSyntax::Regexp(_), _) => write!(f, "/{text}/"),
            (text, ..) => text.fmt(f),
        }
    }
}

/// The terms within a few edits of a word.
pub struct Fuzzy {
    /// The start of the word, which takes no edits.
    prefix: String,
    rest: DFA,
    /// By state, once it is asked for: a bit for each byte with which a step can be taken.
    steps: Vec<OnceCell<[u128; 2]>>,
    length: usize,
}

impl Fuzzy {
    pub fn new(word: &str, edits: u8, options: FuzzyOptions) -> Result<Self, ApiError> {
        macro_rules! builders {
            ($($edits:literal)*) => {
                [$([
                    LazyLock::new(|| LevenshteinAutomatonBuilder::new($edits, false)),
                    LazyLock::new(|| LevenshteinAutomatonBuilder::new($edits, true)),
                ]),*]
            };
        }
        static BUILDERS: [[LazyLock<LevenshteinAutomatonBuilder>; 2]; 3] = builders!(0 1 2);
        let length = word.chars().count();
        if length > MAX_FUZZY_CHARS {
            let reason = format!("a fuzzy word may have at most [{MAX_FUZZY_CHARS}] characters, found [{length}]");
            return Err(ErrorKind::QueryShard.because(reason));
        }
        let prefix: String = word.chars().take(options.prefix_length as usize).collect();
        let builder = &BUILDERS[usize::from(edits.min(2))][usize::from(options.transpositions)];
        let rest = builder.build_dfa(&word[prefix.len()..]);
        Ok(Self { steps: vec![OnceCell::new(); rest.num_states()], rest, prefix, length })
    }

    pub fn scan<'a>(&self, reader: &'a FieldReader) -> Scan<'a, '_> {
        Scan::new(reader, self.prefix.as_bytes(), Some(self))
    }

    pub(crate) fn matches(&self, term: &str) -> bool {
        term.strip_prefix(&self.prefix).is_some_and(|rest| matches!(self.rest.eval(rest), Distance::Exact(_)))
    }

    /// One for the word itself, less the share of the shorter of the two that must be edited.
    pub fn likeness(&self, term: &str) -> f32 {
        match self.rest.eval(&term.as_bytes()[self.prefix.len()..]).to_u8() {
            0 => 1.0,
            edits => 1.0 - f32::from(edits) / self.length.min(term.chars().count()) as f32,
        }
    }
}

impl Automaton for Fuzzy {
    fn start(&self) -> u32 {
        self.rest.initial_state()
    }

    #[inline]
    fn step(&self, state: u32, byte: u8) -> Option<u32> {
        Some(self.rest.transition(state, byte)).filter(|&next| next != SINK_STATE)
    }

    fn accepts(&self, state: u32) -> bool {
        matches!(self.rest.distance(state), Distance::Exact(_))
    }

    fn next_byte(&self, state: u32, after: u8) -> Option<u8> {
        let bit = |byte: u8| u128::from(self.step(state, byte).is_some()) << (byte % 128);
        let halves = || [0..=127, 128..=u8::MAX].map(|bytes| bytes.map(bit).sum());
        let ([low, high], from) = (*self.steps[state as usize].get_or_init(halves), after.checked_add(1)?);
        let first = |bits: u128, from: u8| {
            Some(bits >> (from % 128)).filter(|&bits| bits != 0).map(|bits| from + bits.trailing_zeros() as u8)
        };
        if from < 128 { first(low, from).or_else(|| first(high, 128)) } else { first(high, from) }
    }
}
