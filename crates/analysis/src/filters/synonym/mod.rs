//! Puts synonyms beside the phrases that they stand for, or in their place.

mod rules;

use std::collections::VecDeque;
use std::ops::Range;

use skerry_model::ApiError;

use super::{Filter, Role};
use crate::analyzer::Chain;
use crate::params::Params;
use crate::stream::{Attributes, Stream};
use rules::{Node, Rules};

pub(super) fn filter(params: &Params, before: &Chain, is_graph: bool) -> Result<Filter, ApiError> {
    let rules = Rules::parse(params, before)?;
    let apply = if is_graph { as_graph } else { overlaid };
    Ok(Filter::whole(Role::Synonyms, move |_, tokens, out| apply(&rules, tokens, out)))
}

fn synonym(start: usize, end: usize) -> Attributes {
    Attributes { kind: "SYNONYM", ..Attributes::word(start..end.max(start)) }
}

/// Each synonym is a path of its own from the start of the phrase to its end.
fn as_graph(rules: &Rules, tokens: &Stream, out: &mut Stream) {
    let mut index = 0;
    // How far the last token given reaches beyond the position after its own.
    let mut overhang = 0;
    while index < tokens.len() {
        out.hole += std::mem::take(&mut overhang);
        match rules.longest_match(tokens, index) {
            Some((count, rule)) => {
                overhang = push_paths(rule, tokens, index..index + count, out);
                index += count;
            }
            None => {
                let (text, token) = tokens.get(index);
                out.push(text, token);
                index += 1;
            }
        }
    }
    out.hole += overhang;
}

fn push_paths(rule: &Node, tokens: &Stream, matched: Range<usize>, out: &mut Stream) -> u32 {
    let whole = synonym(tokens.get(matched.start).1.start, tokens.get(matched.end - 1).1.end);
    let mut paths: Vec<Vec<_>> =
        rule.synonyms.iter().map(|phrase| phrase.iter().map(|word| (word.as_str(), whole)).collect()).collect();
    if rule.keeps_original {
        paths.push(matched.map(|index| tokens.get(index)).collect());
    }
    let last_node = paths.iter().map(|path| path.len() as u32 - 1).sum::<u32>() + 1;
    let (mut edges, mut nodes) = (Vec::new(), 0);
    for path in &paths {
        let mut from = 0;
        for (place, &(text, token)) in path.iter().enumerate() {
            let is_last = place + 1 == path.len();
            nodes += u32::from(!is_last);
            let to = if is_last { last_node } else { nodes };
            edges.push((from, text, Attributes { length: to - from, ..token }));
            from = to;
        }
    }
    edges.sort_by_key(|(from, ..)| *from);
    let mut taken = 0;
    for (from, text, token) in edges {
        out.push(text, Attributes { increment: from + 1 - taken, ..token });
        taken = from + 1;
    }
    last_node - taken
}

/// The words of a synonym lie over the tokens from the start of the phrase on, however many the phrase has.
fn overlaid(rules: &Rules, tokens: &Stream, out: &mut Stream) {
    /// A word for some coming position, with its length and where it ends if that is not where the token there does.
    type Waiting<'a> = (&'a str, u32, Option<usize>);
    let mut waiting: VecDeque<Vec<Waiting>> = VecDeque::new();
    let (mut matched_until, mut keeps_original) = (0, true);
    let mut index = 0;
    while index < tokens.len() || !waiting.is_empty() {
        if index >= matched_until {
            keeps_original = true;
            if let Some((count, rule)) = rules.longest_match(tokens, index) {
                (matched_until, keeps_original) = (index + count, rule.keeps_original);
                let alone = (if keeps_original { count as u32 } else { 1 }, Some(tokens.get(matched_until - 1).1.end));
                for phrase in &rule.synonyms {
                    waiting.resize(waiting.len().max(phrase.len()), Vec::new());
                    let (length, end) = if phrase.len() == 1 { alone } else { (1, None) };
                    phrase.iter().zip(&mut waiting).for_each(|(word, slot)| slot.push((word, length, end)));
                }
            }
        }
        let (text, token) = tokens.get(index.min(tokens.len() - 1));
        let mut increment = 1;
        if keeps_original && index < tokens.len() {
            out.push(text, token);
            increment = 0;
        }
        for (word, length, end) in waiting.pop_front().unwrap_or_default() {
            let increment = std::mem::take(&mut increment);
            out.push(word, Attributes { increment, length, ..synonym(token.start, end.unwrap_or(token.end)) });
        }
        index += 1;
    }
}
