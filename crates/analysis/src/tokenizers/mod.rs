//! Tokenizers split a text into its first tokens.

mod grammars;
mod path;

use std::ops::Range;

use skerry_model::ApiError;

use crate::grams::GramSizes;
use crate::params::{Params, unescape};
use crate::pattern::Pattern;
use crate::registry::Limits;
use crate::standard::{self, MAX_TOKEN_LENGTH};
use crate::stream::{Attributes, Stream};
use crate::text::{character_class, is_letter, is_whitespace, push_lower_case};

type Split = Box<dyn Fn(&str, &mut Stream) + Send + Sync>;

pub(crate) struct Tokenizer {
    pub name: String,
    pub split: Split,
}

impl Tokenizer {
    pub fn new(params: &Params, limits: &Limits) -> Result<Self, ApiError> {
        let max_length = params.number("max_token_length", MAX_TOKEN_LENGTH, 1..=1 << 20)?;
        let split: Split = match params.kind()? {
            "standard" => Box::new(move |text, out| words(text, max_length, out)),
            "keyword" => return Ok(Self { name: params.name.clone(), ..Self::keyword() }),
            "whitespace" => by_runs(max_length, |character| !is_whitespace(character)),
            "letter" => by_runs(max_length, is_letter),
            "lowercase" => Box::new(move |text, out| {
                for run in runs(text, max_length, is_letter) {
                    out.push_with(Attributes::word(run.clone()), |token| push_lower_case(&text[run], token));
                }
            }),
            "char_group" => char_group(params, max_length)?,
            "ngram" | "nGram" => grams(params, GramSizes::anywhere(params, limits)?)?,
            "edge_ngram" | "edgeNGram" => grams(params, GramSizes::at_start(params)?)?,
            "pattern" => pattern(params)?,
            "simple_pattern" => grammars::simple_pattern(params, false)?,
            "simple_pattern_split" => grammars::simple_pattern(params, true)?,
            "path_hierarchy" | "PathHierarchy" => path::hierarchy(params)?,
            "uax_url_email" => Box::new(move |text, out| grammars::words_and_addresses(text, max_length, out)),
            "classic" => Box::new(move |text, out| grammars::classic(text, max_length, out)),
            kind => return Err(params.error(format!("Skerry has no tokenizer [{kind}]"))),
        };
        Ok(Self { name: params.name.clone(), split })
    }

    pub fn keyword() -> Self {
        Self { name: "keyword".to_owned(), split: Box::new(|text, out| push(text, 0..text.len(), out)) }
    }

    pub fn whitespace() -> Self {
        Self { name: "whitespace".to_owned(), split: by_runs(MAX_TOKEN_LENGTH, |character| !is_whitespace(character)) }
    }

    pub fn standard() -> Self {
        Self { name: "standard".to_owned(), split: Box::new(|text, out| words(text, MAX_TOKEN_LENGTH, out)) }
    }
}

fn push(text: &str, span: Range<usize>, out: &mut Stream) {
    out.push(&text[span.clone()], Attributes::word(span));
}

fn push_as(kind: &'static str, text: &str, span: Range<usize>, out: &mut Stream) {
    out.push(&text[span.clone()], Attributes { kind, ..Attributes::word(span) });
}

/// Gives the pieces that lie between `separators`, unless they are empty.
fn push_between(text: &str, separators: impl Iterator<Item = Range<usize>>, out: &mut Stream) {
    let mut start = 0;
    for separator in separators.chain(std::iter::once(text.len()..text.len())) {
        if separator.start > start {
            push(text, start..separator.start, out);
        }
        start = separator.end;
    }
}

fn words(text: &str, max_length: usize, out: &mut Stream) {
    let mut from = 0;
    while let Some(word) = standard::find_word(text, from, max_length) {
        from = word.end;
        push_as(standard::kind_of(&text[word.clone()]), text, word, out);
    }
}

/// The runs of characters that belong in a token, split when they reach `max_length` UTF-16 code units.
fn runs(text: &str, max_length: usize, belongs: impl Fn(char) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(&belongs)?;
        let mut units = 0;
        let length = text[start..].find(|next: char| {
            let is_full = units >= max_length;
            units += next.len_utf16();
            is_full || !belongs(next)
        });
        end = length.map_or(text.len(), |length| start + length);
        Some(start..end)
    })
}

fn by_runs(max_length: usize, belongs: impl Fn(char) -> bool + Send + Sync + 'static) -> Split {
    Box::new(move |text, out| runs(text, max_length, &belongs).for_each(|run| push(text, run, out)))
}

#[derive(Default)]
struct Characters {
    classes: Vec<fn(char) -> bool>,
    listed: String,
}

impl Characters {
    fn contains(&self, character: char) -> bool {
        self.classes.iter().any(|class| class(character)) || self.listed.contains(character)
    }
}

fn char_group(params: &Params, max_length: usize) -> Result<Split, ApiError> {
    let mut separators = Characters::default();
    for item in params.rules("tokenize_on_chars")? {
        let literal = if item.len() > 1 { unescape(&item, params)? } else { item };
        match character_class(&literal) {
            Some(class) => separators.classes.push(class),
            None if literal.chars().count() == 1 => separators.listed += &literal,
            None => return Err(params.error(format!("[tokenize_on_chars] has no character or class [{literal}]"))),
        }
    }
    Ok(by_runs(max_length, move |character| !separators.contains(character)))
}

fn grams(params: &Params, sizes: GramSizes) -> Result<Split, ApiError> {
    let names = params.list("token_chars").unwrap_or_default();
    let mut kept = Characters::default();
    for name in &names {
        match character_class(name) {
            Some(class) => kept.classes.push(class),
            None if name == "custom" => kept.listed += params.required("custom_token_chars")?,
            None => return Err(params.error(format!("[token_chars] has no class [{name}]"))),
        }
    }
    Ok(Box::new(move |text, out| {
        for run in runs(text, usize::MAX, |character| names.is_empty() || kept.contains(character)) {
            sizes.each(&text[run.clone()], |gram| push(text, run.start + gram.start..run.start + gram.end, out));
        }
    }))
}

fn pattern(params: &Params) -> Result<Split, ApiError> {
    let pattern = Pattern::new(params.text("pattern").unwrap_or(r"\W+"), params)?;
    if matches!(params.text("group"), None | Some("-1")) {
        return Ok(Box::new(move |text, out| push_between(text, pattern.matches(text), out)));
    }
    let group = params.number("group", 0, 0..=pattern.groups() - 1)?;
    Ok(Box::new(move |text, out| {
        let spans = pattern.captures(text).filter_map(|captures| Some(captures.get(group)?.range()));
        spans.filter(|span| !span.is_empty()).for_each(|span| push(text, span, out));
    }))
}
