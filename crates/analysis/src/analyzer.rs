//! Runs an analyzer.

use std::borrow::Cow;

use crate::{OwnedToken, Token, standard};

#[derive(Debug)]
pub struct Analyzer {
    is_keyword: bool,
}

/// Memory that analysis reuses from one text to the next.
#[derive(Debug, Default)]
pub struct Scratch {
    lowered: String,
}

impl Analyzer {
    /// Unicode's word boundaries, in lower case, as Lucene's `StandardAnalyzer` has them.
    pub fn standard() -> &'static Self {
        &Self { is_keyword: false }
    }

    /// The whole text as one term, unchanged.
    pub fn keyword() -> &'static Self {
        &Self { is_keyword: true }
    }

    /// Passes each token to `emit`, and returns how many positions the text took up. The next value of an array
    /// starts that many, plus the field's `position_increment_gap`, further on.
    pub fn analyze(&self, text: &str, scratch: &mut Scratch, mut emit: impl FnMut(Token<'_>)) -> u32 {
        if self.is_keyword {
            emit(Token { text, position: 0, offsets: 0..text.len() });
            return 1;
        }
        standard::analyze(text, &mut scratch.lowered, emit)
    }

    /// The token graph of a query's text. Shingles and bigrams, which a query must not follow as paths, have length 1.
    pub fn tokens(&self, text: &str) -> Vec<OwnedToken> {
        let mut tokens = Vec::new();
        self.analyze(text, &mut Scratch::default(), |Token { text, position, offsets }| {
            let text = text.to_owned();
            tokens.push(OwnedToken {
                text,
                position,
                position_increment: 1,
                position_length: 1,
                offsets,
                kind: "word",
            });
        });
        tokens
    }

    /// Applies only the steps that work character by character, and does not split. This is the whole work of a
    /// normalizer, and all that the text of a prefix, wildcard, fuzzy or range query gets.
    pub fn normalize<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.is_keyword { text.into() } else { text.to_lowercase().into() }
    }
}
