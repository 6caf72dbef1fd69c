//! The terms of a `completion` field, one for each input and context:
//! the analysed input, 0, the weight in four bytes, the input, and perhaps 0, a context's name, 0 and its value.

use skerry_analysis::{Analyzer, OwnedToken};
use skerry_model::mapping::{CompletionOptions, Suggestion};

const SEPARATOR: u8 = 0x1f;
/// Synonyms multiply the ways to spell an input.
const MAX_KEYS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompletionEntry<'a> {
    pub key: &'a [u8],
    pub weight: u32,
    pub input: &'a str,
    /// The context's name and value.
    pub context: Option<(&'a str, &'a str)>,
}

impl<'a> CompletionEntry<'a> {
    pub fn of_term(term: &'a [u8]) -> Option<Self> {
        let (key, rest) = term.split_at(term.iter().position(|&byte| byte == 0)?);
        let (weight, rest) = rest[1..].split_first_chunk()?;
        let mut parts = str::from_utf8(rest).ok()?.splitn(3, '\0');
        Some(Self {
            key,
            weight: u32::from_be_bytes(*weight),
            input: parts.next()?,
            context: parts.next().zip(parts.next()),
        })
    }
}

/// What the terms of the inputs that begin with this text begin with.
pub fn completion_key(analyzer: &Analyzer, text: &str, options: &CompletionOptions) -> Vec<u8> {
    keys(analyzer, text, options).into_iter().next().unwrap_or_default()
}

pub(crate) fn terms(analyzer: &Analyzer, suggestion: &Suggestion, options: &CompletionOptions) -> Vec<Vec<u8>> {
    let Suggestion { input, weight, contexts } = suggestion;
    let mut endings: Vec<String> = contexts.iter().map(|(name, value)| format!("{input}\0{name}\0{value}")).collect();
    if endings.is_empty() {
        endings.push(input.clone());
    }
    let keys = keys(analyzer, input, options);
    let term = |key: &[u8], ending: &String| [key, &[0], &weight.to_be_bytes(), ending.as_bytes()].concat();
    keys.iter().flat_map(|key| endings.iter().map(|ending| term(key, ending))).collect()
}

/// Each path through the text's tokens, joined.
fn keys(analyzer: &Analyzer, text: &str, options: &CompletionOptions) -> Vec<Vec<u8>> {
    let tokens = analyzer.tokens(text);
    let (mut finished, mut paths) = (Vec::new(), vec![(0, Vec::new())]);
    while let Some((from, mut key)) = paths.pop() {
        let ahead = &tokens[tokens.partition_point(|token| token.position < from)..];
        let Some(first) = ahead.first() else {
            finished.push(key);
            continue;
        };
        if options.preserve_separators {
            let holes = if options.preserve_position_increments { first.position - from } else { 0 };
            key.resize(key.len() + holes as usize + usize::from(from > 0), SEPARATOR);
        }
        let follow = |token: &OwnedToken, mut key: Vec<u8>| {
            key.extend_from_slice(token.text.as_bytes());
            (token.position + token.position_length.max(1), key)
        };
        let others = ahead[1..].iter().take_while(|token| token.position == first.position);
        let room = MAX_KEYS - 1 - finished.len() - paths.len();
        paths.extend(others.take(room).map(|token| follow(token, key.clone())));
        paths.push(follow(first, key));
    }
    finished.retain(|key| !key.is_empty());
    finished
}
