//! Splits tokens at punctuation, at changes of case, and between letters and digits.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use icu_properties::props::GeneralCategory;
use skerry_model::ApiError;

use super::{Filter, Role};
use crate::params::{Params, split_rule, unescape};
use crate::stream::{Attributes, Stream};
use crate::text::{Words, boundaries, category};

/// A character's class is a set of these, and a delimiter's is empty.
const LOWER: u8 = 1;
const UPPER: u8 = 2;
const DIGIT: u8 = 4;
const ALPHA: u8 = LOWER | UPPER;

struct Delimiter {
    is_graph: bool,
    /// The classes of the parts that become tokens, and of those that are joined to their like.
    generated: u8,
    catenated: u8,
    catenates_all: bool,
    preserves_original: bool,
    splits_on_case: bool,
    splits_on_numerics: bool,
    stems_possessive: bool,
    adjusts_offsets: bool,
    ignores_keywords: bool,
    protected: Words,
    classes: HashMap<char, u8>,
}

/// A token to give: some of the word's parts, joined.
struct Piece {
    parts: Range<usize>,
    nodes: Range<u32>,
}

pub(super) fn filter(params: &Params, is_graph: bool) -> Result<Filter, ApiError> {
    let class = |key, default, class| params.flag(key, default).map(|is_set| if is_set { class } else { 0 });
    let delimiter = Delimiter {
        is_graph,
        generated: class("generate_word_parts", true, ALPHA)? | class("generate_number_parts", true, DIGIT)?,
        catenated: class("catenate_words", false, ALPHA)? | class("catenate_numbers", false, DIGIT)?,
        catenates_all: params.flag("catenate_all", false)?,
        preserves_original: params.flag("preserve_original", false)?,
        splits_on_case: params.flag("split_on_case_change", true)?,
        splits_on_numerics: params.flag("split_on_numerics", true)?,
        stems_possessive: params.flag("stem_english_possessive", true)?,
        adjusts_offsets: params.flag("adjust_offsets", true)?,
        ignores_keywords: params.flag("ignore_keywords", false)?,
        protected: Words::new(params.list("protected_words").unwrap_or_default(), false),
        classes: type_table(params)?,
    };
    Ok(Filter::whole(Role::Plain, move |source, tokens, out| {
        tokens.iter().for_each(|(text, token)| delimiter.split(source, text, token, out));
    }))
}

fn type_table(params: &Params) -> Result<HashMap<char, u8>, ApiError> {
    let mut classes = HashMap::default();
    for rule in params.rules("type_table").unwrap_or_default() {
        let malformed = || params.error(format!("[type_table] has an invalid rule: [{rule}]"));
        let (character, name) = split_rule(&rule, params)?;
        let class = match name {
            "LOWER" => LOWER,
            "UPPER" => UPPER,
            "ALPHA" => ALPHA,
            "DIGIT" => DIGIT,
            "ALPHANUM" => ALPHA | DIGIT,
            "SUBWORD_DELIM" => 0,
            _ => return Err(malformed()),
        };
        classes.insert(unescape(character, params)?.parse().map_err(|_| malformed())?, class);
    }
    Ok(classes)
}

impl Delimiter {
    fn class(&self, character: char) -> u8 {
        use GeneralCategory::*;
        self.classes.get(&character).copied().unwrap_or_else(|| match category(character) {
            _ if character.len_utf16() > 1 => ALPHA | DIGIT,
            LowercaseLetter => LOWER,
            UppercaseLetter => UPPER,
            TitlecaseLetter | ModifierLetter | OtherLetter | NonspacingMark | EnclosingMark | SpacingMark => ALPHA,
            DecimalNumber => DIGIT,
            LetterNumber | OtherNumber if character > '\u{ff}' => DIGIT,
            _ => 0,
        })
    }

    fn breaks(&self, last: u8, next: u8) -> bool {
        match (last & ALPHA != 0, next & ALPHA != 0) {
            _ if next == 0 => true,
            _ if last & next != 0 => false,
            (true, true) => self.splits_on_case && last & UPPER == 0,
            _ => self.splits_on_numerics,
        }
    }

    /// Each part of a word, and whether it is of letters or of digits.
    fn parts(&self, word: &str) -> Vec<(Range<usize>, u8)> {
        let (mut parts, mut at) = (Vec::new(), 0);
        while let Some(skipped) = word[at..].find(|next| self.class(next) != 0) {
            let start = at + skipped;
            let first = word[start..].chars().next().map_or(0, |first| self.class(first));
            let mut last = first;
            let length = word[start..].find(|next| {
                let class = self.class(next);
                let breaks = self.breaks(last, class);
                last = if breaks { last } else { class };
                breaks
            });
            at = length.map_or(word.len(), |length| start + length);
            parts.push((start..at, if first & ALPHA == 0 { first } else { first | ALPHA }));
            let after_possessive = word[at..].strip_prefix('\'').and_then(|rest| rest.strip_prefix(['s', 'S']));
            let ends_there = after_possessive.is_some_and(|rest| !rest.starts_with(|next| self.class(next) != 0));
            if self.stems_possessive && last & ALPHA != 0 && ends_there {
                at += 2;
            }
        }
        parts
    }

    /// The tokens that the parts make, and how many positions they take.
    fn pieces(&self, parts: &[(Range<usize>, u8)]) -> (Vec<Piece>, u32) {
        if parts.len() == 1 {
            return (vec![Piece { parts: 0..1, nodes: 0..1 }], 1);
        }
        let (mut pieces, mut node, mut index, mut last_joined) = (Vec::new(), 0, 0, 0);
        for run in parts.chunk_by(|(_, left), (_, right)| left & right != 0) {
            let (first_node, first_index, class) = (node, index, run[0].1);
            index += run.len();
            let is_generated = class & self.generated != 0;
            for part in (first_index..index).filter(|_| is_generated) {
                pieces.push(Piece { parts: part..part + 1, nodes: node..node + 1 });
                node += 1;
            }
            if class & self.catenated != 0 {
                node = node.max(first_node + 1);
                last_joined = run.len();
                if run.len() > 1 || !is_generated {
                    pieces.push(Piece { parts: first_index..index, nodes: first_node..node });
                }
            }
        }
        if self.catenates_all && parts.len() > last_joined {
            node = node.max(1);
            pieces.push(Piece { parts: 0..parts.len(), nodes: 0..node });
        }
        if self.is_graph {
            pieces.sort_by_key(|piece| (piece.parts.start, Reverse(piece.parts.end)));
        } else {
            pieces.sort_by_key(|piece| piece.parts.start);
        }
        (pieces, node)
    }

    fn split(&self, source: &str, word: &str, token: Attributes, out: &mut Stream) {
        let is_spared = self.protected.contains(word) || (self.ignores_keywords && token.is_keyword);
        let parts = if is_spared { Vec::new() } else { self.parts(word) };
        if is_spared || matches!(&parts[..], [(only, _)] if only.len() == word.len()) {
            return out.push(word, token);
        }
        let (pieces, nodes) = self.pieces(&parts);
        if self.is_graph || self.preserves_original || !pieces.is_empty() || token.increment > 1 {
            out.skip(token);
        }
        let length = |nodes: u32| if self.is_graph { nodes.max(1) } else { 1 };
        if self.preserves_original {
            out.push(word, Attributes { length: length(nodes), ..token.stacked() });
        }
        // A part has offsets of its own only while the token is as long as the text that it came from.
        let original = &source[token.start..token.end];
        let is_aligned = self.adjusts_offsets && original.chars().count() == word.chars().count();
        let places: Vec<_> = boundaries(word).zip(boundaries(original)).collect();
        let offset = |at: usize| token.start + places[places.partition_point(|(place, _)| *place < at)].1;
        let mut node = 0;
        for piece in pieces {
            let joined = &parts[piece.parts];
            let (start, end) = match is_aligned {
                true => (offset(joined[0].0.start), offset(joined[joined.len() - 1].0.end)),
                false => (token.start, token.end),
            };
            let (increment, length) = (piece.nodes.start.saturating_sub(node), length(piece.nodes.len() as u32));
            node = node.max(piece.nodes.start);
            out.push_with(Attributes { increment, length, start, end, ..token }, |text| {
                text.extend(joined.iter().map(|(part, _)| &word[part.clone()]));
            });
        }
    }
}
