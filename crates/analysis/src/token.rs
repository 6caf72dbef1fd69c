//! What analysis gives.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub text: &'a str,
    /// Counts from 0 in each text, and never falls. Synonyms share a position, and a stop word leaves a hole.
    pub position: u32,
    /// Where in the original text the token came from, in bytes. Both ends lie between characters.
    pub offsets: Range<usize>,
}

/// A token as an edge of a graph, from node `position` to node `position + position_length`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnedToken {
    pub text: String,
    pub position: u32,
    /// The step from the token before, or from -1: 0 for a synonym, and over 1 after a hole.
    pub position_increment: u32,
    /// Over 1 where the token stands beside a path of several others, as `ny` does beside `new york`.
    pub position_length: u32,
    /// As in [`Token::offsets`].
    pub offsets: Range<usize>,
    /// Lucene's name for the token's type, such as `<ALPHANUM>` or `SYNONYM`.
    pub kind: &'static str,
}
