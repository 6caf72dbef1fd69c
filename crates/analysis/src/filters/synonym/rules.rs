//! Reads synonyms in Solr's and WordNet's formats.

use std::sync::Arc;

use foldhash::HashMap;
use skerry_model::ApiError;

use crate::analyzer::{Chain, Scratch};
use crate::filters::Role;
use crate::params::Params;
use crate::stream::Stream;
use crate::text::lower_case;

/// How many pairs of a phrase and its synonym one filter may hold. A rule of n phrases makes about n² pairs.
const MAX_PAIRS: usize = 2_000_000;

pub(super) type Phrase = Arc<[String]>;

/// A tree with a word on each edge.
pub(super) struct Rules {
    nodes: Vec<Node>,
    ignores_case: bool,
}

#[derive(Default)]
pub(super) struct Node {
    next: HashMap<String, usize>,
    pub synonyms: Vec<Phrase>,
    pub keeps_original: bool,
}

impl Rules {
    /// Each phrase is analysed by the steps before the filter, so that it has the form in which text will arrive.
    pub fn parse(params: &Params, before: &Chain) -> Result<Self, ApiError> {
        let mut rules = Self { nodes: vec![Node::default()], ignores_case: params.flag("ignore_case", false)? };
        let expands = params.flag("expand", true)?;
        let is_lenient = params.flag("lenient", params.flag("updateable", false)?)?;
        let reader = before.filtered(|filter| filter.role != Role::Synonyms);
        let (mut scratch, mut pairs) = (Scratch::default(), 0);
        for sides in sides_of_rules(params)? {
            let mut read = |side: &Vec<String>| -> Result<Vec<Phrase>, ApiError> {
                let mut phrases = Vec::new();
                for text in side {
                    match phrase(reader.run(text, &mut scratch)) {
                        Some(phrase) => phrases.push(phrase),
                        None if is_lenient => {}
                        None => {
                            let problem = format!("an earlier filter removes some or all of [{text}]; see [lenient]");
                            return Err(params.error(format!("failed to build synonyms: {problem}")));
                        }
                    }
                }
                Ok(phrases)
            };
            let from = read(&sides[0])?;
            let to = match sides.get(1) {
                Some(side) => read(side)?,
                None => from.iter().take(if expands { usize::MAX } else { 1 }).cloned().collect(),
            };
            pairs += from.len() * to.len();
            if pairs > MAX_PAIRS {
                return Err(params.error(format!("has more than {MAX_PAIRS} pairs of synonyms")));
            }
            let keeps_original = expands && sides.len() == 1;
            for (index, phrase) in from.iter().enumerate() {
                let others = to.iter().enumerate().filter(|(other, _)| !keeps_original || *other != index);
                rules.add(phrase, others.map(|(_, synonym)| synonym), keeps_original);
            }
        }
        for node in &mut rules.nodes {
            let mut seen = foldhash::HashSet::default();
            node.synonyms.retain(|synonym| seen.insert(synonym.clone()));
        }
        Ok(rules)
    }

    fn add<'a>(&mut self, phrase: &[String], synonyms: impl Iterator<Item = &'a Phrase>, keeps_original: bool) {
        let mut at = 0;
        for word in phrase {
            let fresh = self.nodes.len();
            let word = if self.ignores_case { lower_case(word) } else { word.clone() };
            at = *self.nodes[at].next.entry(word).or_insert(fresh);
            if at == fresh {
                self.nodes.push(Node::default());
            }
        }
        self.nodes[at].synonyms.extend(synonyms.cloned());
        self.nodes[at].keeps_original |= keeps_original;
    }

    /// The longest phrase with synonyms that starts at the token `start`, and how many tokens it has.
    pub fn longest_match(&self, tokens: &Stream, start: usize) -> Option<(usize, &Node)> {
        let (mut node, mut longest) = (&self.nodes[0], None);
        for index in start..tokens.len() {
            let word = tokens.get(index).0;
            let next = if self.ignores_case { node.next.get(&lower_case(word)) } else { node.next.get(word) };
            let Some(next) = next else { break };
            node = &self.nodes[*next];
            if !node.synonyms.is_empty() {
                longest = Some((index + 1 - start, node));
            }
        }
        longest
    }
}

/// The first token at each position, unless there are none or one is missing between them.
fn phrase(tokens: &Stream) -> Option<Phrase> {
    let is_whole = tokens.len() > 0 && tokens.iter().all(|(_, token)| token.increment <= 1);
    is_whole.then(|| tokens.iter().filter(|(_, token)| token.increment == 1).map(|(word, _)| word.to_owned()).collect())
}

/// Each rule has one side, of phrases that mean the same, or two, of phrases and their replacements.
fn sides_of_rules(params: &Params) -> Result<Vec<Vec<Vec<String>>>, ApiError> {
    let given = params.rules("synonyms")?;
    let lines =
        given.iter().flat_map(|rule| rule.lines()).filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let malformed = |line: &str| params.error(format!("failed to build synonyms: invalid rule [{line}]"));
    match params.text("format").map(str::to_ascii_lowercase).as_deref() {
        None | Some("solr") => lines.map(|line| solr_rule(line).ok_or_else(|| malformed(line))).collect(),
        Some("wordnet") => {
            let entries = lines.map(|line| wordnet_entry(line).ok_or_else(|| malformed(line)));
            let entries = entries.collect::<Result<Vec<_>, _>>()?;
            let sets = entries.chunk_by(|(left, _), (right, _)| left == right);
            Ok(sets.map(|set| vec![set.iter().map(|(_, phrase)| phrase.clone()).collect()]).collect())
        }
        Some(format) => Err(params.error(format!("[format] must be solr or wordnet: [{format}]"))),
    }
}

fn solr_rule(line: &str) -> Option<Vec<Vec<String>>> {
    let (mut sides, mut side, mut phrase) = (Vec::new(), Vec::new(), String::new());
    let mut rest = line.chars().chain([',']).peekable();
    while let Some(next) = rest.next() {
        let ends_side = next == '=' && rest.next_if_eq(&'>').is_some();
        if ends_side || next == ',' {
            side.extend(Some(phrase.trim().to_owned()).filter(|phrase| !phrase.is_empty()));
            phrase.clear();
        } else {
            phrase.extend(if next == '\\' { rest.next() } else { Some(next) });
        }
        if ends_side {
            sides.push(std::mem::take(&mut side));
        }
    }
    sides.push(side);
    (sides.len() <= 2).then_some(sides)
}

/// The set and the phrase of a line such as `s(100000001,1,'abstain',v,1,0).`
fn wordnet_entry(line: &str) -> Option<(&str, String)> {
    let (set, rest) = line.split_once(',')?;
    Some((set, rest.split_once('\'')?.1.rsplit_once('\'')?.0.replace("''", "'")))
}
