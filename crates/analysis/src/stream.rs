//! The tokens that pass from one step of an analyzer to the next.

use std::ops::Range;

/// All that a token has beside its text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attributes {
    pub increment: u32,
    pub length: u32,
    /// Offsets in the original text, in bytes.
    pub start: usize,
    pub end: usize,
    pub kind: &'static str,
    /// Stemmers leave a keyword alone.
    pub is_keyword: bool,
}

impl Attributes {
    pub fn word(offsets: Range<usize>) -> Self {
        Self { increment: 1, length: 1, start: offsets.start, end: offsets.end, kind: "word", is_keyword: false }
    }

    /// For a token at the same position as the one before it.
    pub fn stacked(self) -> Self {
        Self { increment: 0, ..self }
    }
}

/// What a token counts for against a stream's limit, beside its text.
const TOKEN_COST: usize = 16;
/// A stream gives back the memory of a rare large text.
const KEPT_TOKENS: usize = 1 << 16;

/// The texts share one buffer, so a stream that is used again allocates nothing.
#[derive(Debug, Default)]
pub(crate) struct Stream {
    texts: String,
    tokens: Vec<(Range<usize>, Attributes)>,
    /// Positions left empty since the last token. The next token's increment takes them in.
    pub hole: u32,
    /// Some chains make far more than they take. Once the stream is this large, it drops what it is given.
    pub limit: usize,
    pub has_overflowed: bool,
}

impl Stream {
    pub fn reset(&mut self, limit: usize, has_overflowed: bool) {
        self.texts.clear();
        self.tokens.clear();
        self.texts.shrink_to(KEPT_TOKENS * TOKEN_COST);
        self.tokens.shrink_to(KEPT_TOKENS);
        (self.hole, self.limit, self.has_overflowed) = (0, limit, has_overflowed);
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    pub fn get(&self, index: usize) -> (&str, Attributes) {
        let (span, attributes) = &self.tokens[index];
        (&self.texts[span.clone()], *attributes)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Attributes)> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Each token with its position.
    pub fn positioned(&self) -> impl Iterator<Item = (u32, &str, Attributes)> {
        self.iter().scan(0u32, |taken, (text, attributes)| {
            *taken = taken.saturating_add(attributes.increment).max(1);
            Some((*taken - 1, text, attributes))
        })
    }

    /// How many positions the stream takes up, with the hole at its end.
    pub fn positions(&self) -> u32 {
        self.positioned().last().map_or(0, |(position, ..)| position + 1).saturating_add(self.hole)
    }

    pub fn push(&mut self, text: &str, attributes: Attributes) {
        self.push_with(attributes, |texts| texts.push_str(text));
    }

    /// Adds a token whose text is what `write` appends.
    pub fn push_with(&mut self, mut attributes: Attributes, write: impl FnOnce(&mut String)) {
        let is_full = |stream: &Self| stream.texts.len() + stream.len() * TOKEN_COST > stream.limit;
        let start = self.texts.len();
        if !is_full(self) {
            write(&mut self.texts);
        }
        if is_full(self) {
            self.has_overflowed = true;
            return;
        }
        attributes.increment = attributes.increment.saturating_add(std::mem::take(&mut self.hole));
        self.tokens.push((start..self.texts.len(), attributes));
    }

    /// Leaves a hole where a token would have been.
    pub fn skip(&mut self, attributes: Attributes) {
        self.hole = self.hole.saturating_add(attributes.increment);
    }

    pub fn map_offsets(&mut self, map: impl Fn(usize) -> usize) {
        for (_, token) in &mut self.tokens {
            (token.start, token.end) = (map(token.start), map(token.end));
        }
    }
}
